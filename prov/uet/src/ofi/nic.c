/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Builds, copies and prints the struct fid_nic of an fi_info. */
#include "ofi/nic.h"

#include <stdio.h>
#include <stdlib.h>

#include "ofi/provider.h"
#include "ofi/unsupported.h"

/* One block, which the strings point into. */
struct nic {
	struct fid_nic fid;
	struct fi_device_attr device;
	struct fi_bus_attr bus;
	struct fi_link_attr link;
	struct uet_iface iface;
	bool named;
	char device_id[8];
	char vendor_id[8];
	char address[18];
};

static struct nic *nic_of(const struct fid *fid)
{
	return uet_container_of(fid, struct nic, fid);
}

static int nic_close(struct fid *fid)
{
	free(nic_of(fid));
	return 0;
}

static int nic_control(struct fid *fid, int command, void *arg)
{
	struct fid_nic **copy = arg;

	if (command != FI_DUP)
		return -FI_ENOSYS;
	*copy = uet_fid_nic_create(&nic_of(fid)->iface, nic_of(fid)->named);
	return *copy ? 0 : -FI_ENOMEM;
}

/* Appends, as fi_tostr() expects. */
static int nic_tostr(const struct fid *fid, char *buf, size_t len)
{
	const struct nic *nic = nic_of(fid);
	const struct uet_pci_addr *pci = &nic->iface.pci;
	size_t used = strnlen(buf, len);
	char bus[64] = "FI_BUS_UNKNOWN";

	if (pci->known)
		snprintf(bus, sizeof(bus), "FI_BUS_PCI %04x:%02x:%02x.%x",
			 pci->domain, pci->bus, pci->device, pci->function);
	snprintf(buf + used, len - used,
		 "    nic:\n"
		 "        fi_device_attr:\n"
		 "            name: %s\n"
		 "            device_id: %s\n"
		 "            vendor_id: %s\n"
		 "            driver: %s\n"
		 "        fi_bus_attr:\n"
		 "            bus_type: %s\n"
		 "        fi_link_attr:\n"
		 "            address: %s\n"
		 "            mtu: %zu\n"
		 "            speed: %zu\n"
		 "            state: %s\n"
		 "            network_type: %s\n",
		 nic->iface.name, nic->device_id, nic->vendor_id,
		 nic->iface.driver, bus, nic->address, nic->link.mtu,
		 nic->link.speed,
		 nic->iface.link_up ? "FI_LINK_UP" : "FI_LINK_DOWN",
		 nic->link.network_type);
	return 0;
}

static struct fi_ops nic_ops = {
	.size = sizeof(struct fi_ops),
	.close = nic_close,
	.bind = uet_no_bind,
	.control = nic_control,
	.ops_open = uet_no_ops_open,
	.tostr = nic_tostr,
	.ops_set = uet_no_ops_set,
};

const struct uet_iface *uet_fid_nic_offered(const struct fid_nic *fid)
{
	if (!fid || fid->fid.ops != &nic_ops || nic_of(&fid->fid)->named)
		return NULL;
	return &nic_of(&fid->fid)->iface;
}

struct fid_nic *uet_fid_nic_create(const struct uet_iface *iface, bool named)
{
	struct nic *nic = calloc(1, sizeof(*nic));
	const uint8_t *mac = iface->mac;

	if (!nic)
		return NULL;
	nic->iface = *iface;
	nic->named = named;
	snprintf(nic->device_id, sizeof(nic->device_id), "0x%04x",
		 iface->device_id);
	snprintf(nic->vendor_id, sizeof(nic->vendor_id), "0x%04x",
		 iface->vendor_id);
	snprintf(nic->address, sizeof(nic->address),
		 "%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1], mac[2],
		 mac[3], mac[4], mac[5]);
	/* No string is NULL: some consumers follow them unchecked. */
	nic->device = (struct fi_device_attr){
		.name = nic->iface.name,
		.device_id = nic->device_id,
		.device_version = "",
		.vendor_id = nic->vendor_id,
		.driver = nic->iface.driver,
		.firmware = "",
	};
	if (iface->pci.known) {
		nic->bus.bus_type = FI_BUS_PCI;
		nic->bus.attr.pci = (struct fi_pci_attr){
			iface->pci.domain, iface->pci.bus, iface->pci.device,
			iface->pci.function};
	}
	nic->link = (struct fi_link_attr){
		.address = nic->address,
		.mtu = iface->mtu,
		.speed = iface->bits_per_s,
		.state = iface->link_up ? FI_LINK_UP : FI_LINK_DOWN,
		.network_type = iface->link_layer == UET_LINK_INFINIBAND
					? "InfiniBand"
					: "Ethernet",
	};
	nic->fid = (struct fid_nic){.fid = {FI_CLASS_NIC, NULL, &nic_ops},
				    .device_attr = &nic->device,
				    .bus_attr = &nic->bus,
				    .link_attr = &nic->link};
	return &nic->fid;
}
