/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Lists the kernel's network devices and classifies them. They are asked by
 * ioctl wherever that is possible, because in a container sysfs may show the
 * devices of another network namespace.
 */
#include "net/host/netdev.h"

#include <errno.h>
#include <fnmatch.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <linux/ethtool.h>
#include <linux/if.h>
#include <linux/if_bridge.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>

#include "net/host/address.h"
#include "net/ip.h"
#include "net/setup.h"

#define MAX_BRIDGE_PORTS 256

static long pci_number(const char *bus_id, const char *file, long absent)
{
	char path[96], text[32];
	long value = absent;
	FILE *stream;

	snprintf(path, sizeof(path), "/sys/bus/pci/devices/%s/%s", bus_id,
		 file);
	stream = fopen(path, "re");
	if (!stream)
		return absent;
	if (fgets(text, sizeof(text), stream))
		value = strtol(text, NULL, 0);
	fclose(stream);
	return value;
}

void uet_netdev_set_pci(struct uet_iface *iface, const char *bus_id)
{
	if (fnmatch("????:??:??.[0-7]", bus_id, 0))
		return;
	iface->pci = (struct uet_pci_addr){
		.known = true,
		.domain = strtoul(bus_id, NULL, 16),
		.bus = strtoul(bus_id + 5, NULL, 16),
		.device = strtoul(bus_id + 8, NULL, 16),
		.function = strtoul(bus_id + 11, NULL, 16),
	};
	iface->vendor_id = pci_number(bus_id, "vendor", 0);
	iface->device_id = pci_number(bus_id, "device", 0);
	iface->numa_node = pci_number(bus_id, "numa_node", -1);
}

static int ask(int fd, const char *name, unsigned long what, void *data,
	       struct ifreq *request)
{
	*request = (struct ifreq){.ifr_data = data};
	snprintf(request->ifr_name, sizeof(request->ifr_name), "%s", name);
	return ioctl(fd, what, request);
}

static struct ethtool_drvinfo driver_info(int fd, const char *name)
{
	struct ethtool_drvinfo info = {.cmd = ETHTOOL_GDRVINFO};
	struct ifreq request;

	(void) ask(fd, name, SIOCETHTOOL, &info, &request);
	return info;
}

static uint64_t link_bits_per_s(int fd, const char *name)
{
	struct ethtool_cmd settings = {.cmd = ETHTOOL_GSET};
	struct ifreq request;
	uint32_t mbits;

	if (ask(fd, name, SIOCETHTOOL, &settings, &request))
		return 0;
	mbits = (uint32_t) settings.speed_hi << 16 | settings.speed;
	return mbits == (uint32_t) SPEED_UNKNOWN ? 0
						 : mbits * UINT64_C(1000000);
}

/* `words` has a space after each. */
static bool starts_with_any(const char *text, const char *words)
{
	for (size_t len; (len = strcspn(words, " ")); words += len + 1)
		if (!strncmp(text, words, len))
			return true;
	return false;
}

/* Whether a port leads off the host, and not to a container or a guest. */
static bool bridge_has_uplink(int fd, const char *name)
{
	int ports[MAX_BRIDGE_PORTS] = {0};
	unsigned long args[4] = {BRCTL_GET_PORT_LIST, (unsigned long) ports,
				 MAX_BRIDGE_PORTS};
	struct ifreq request;

	if (ask(fd, name, SIOCDEVPRIVATE, args, &request) < 0)
		return false;
	for (size_t i = 0; i < MAX_BRIDGE_PORTS; i++) {
		char port[IF_NAMESIZE];
		struct ethtool_drvinfo info;

		if (!ports[i] || !if_indextoname(ports[i], port))
			continue;
		info = driver_info(fd, port);
		if (!starts_with_any(info.driver, "veth tun dummy "))
			return true;
	}
	return false;
}

static enum uet_iface_kind classify(int fd, const struct uet_iface *iface,
				    unsigned int flags, unsigned int hardware)
{
	if (flags & IFF_LOOPBACK)
		return UET_IFACE_LOOPBACK;
	/* USB Ethernet on a server is the link to its management processor. */
	if (starts_with_any(iface->name,
			    "docker virbr cni podman lxcbr lxdbr kube- "
			    "vboxnet vmnet cilium_ ") ||
	    starts_with_any(iface->driver, "cdc_ether rndis_host ") ||
	    (!strcmp(iface->driver, "bridge") &&
	     !bridge_has_uplink(fd, iface->netdev)))
		return UET_IFACE_PRIVATE;
	if (!strcmp(iface->driver, "dummy"))
		return UET_IFACE_ROUTED;
	if (flags & IFF_POINTOPOINT ||
	    (hardware != ARPHRD_ETHER && hardware != ARPHRD_INFINIBAND) ||
	    starts_with_any(iface->driver, "tun vxlan geneve ") ||
	    starts_with_any(iface->name, "wl "))
		return UET_IFACE_TUNNEL;
	return UET_IFACE_LINK;
}

static bool has_carrier(int fd, const char *name, unsigned int flags)
{
	struct ethtool_value link = {.cmd = ETHTOOL_GLINK};
	struct ifreq request;

	/* IFF_RUNNING follows the carrier up to a second late. */
	return flags & IFF_RUNNING ||
	       (!ask(fd, name, SIOCETHTOOL, &link, &request) && link.data);
}

/* False if the device has gone meanwhile. */
static bool describe_device(int fd, uint32_t ifindex, struct uet_iface *iface)
{
	struct ifreq request = {.ifr_ifindex = (int) ifindex};
	struct ethtool_drvinfo info;
	unsigned int flags;

	*iface = (struct uet_iface){.ifindex = ifindex, .numa_node = -1};
	if (ioctl(fd, SIOCGIFNAME, &request))
		return false;
	memcpy(iface->netdev, request.ifr_name, sizeof(iface->netdev));
	memcpy(iface->name, iface->netdev, sizeof(iface->netdev));
	if (ask(fd, iface->netdev, SIOCGIFFLAGS, NULL, &request))
		return false;
	flags = (uint16_t) request.ifr_flags;
	iface->disabled = !(flags & IFF_UP);
	iface->link_up =
		!iface->disabled && has_carrier(fd, iface->netdev, flags);
	if (ask(fd, iface->netdev, SIOCGIFMTU, NULL, &request))
		return false;
	iface->mtu = request.ifr_mtu;
	if (ask(fd, iface->netdev, SIOCGIFHWADDR, NULL, &request))
		return false;
	memcpy(iface->mac, request.ifr_hwaddr.sa_data, sizeof(iface->mac));

	info = driver_info(fd, iface->netdev);
	snprintf(iface->driver, sizeof(iface->driver), "%s", info.driver);
	uet_netdev_set_pci(iface, info.bus_info);
	iface->bits_per_s = link_bits_per_s(fd, iface->netdev);
	iface->kind = classify(fd, iface, flags, request.ifr_hwaddr.sa_family);
	return true;
}

/* An address may reach further than its device suggests, or less far. */
static enum uet_iface_kind kind_with(enum uet_iface_kind device,
				     const struct uet_host_address *address)
{
	bool confined = address->scope == RT_SCOPE_HOST ||
			uet_ip_in_subnet(address->ip, "169.254.0.0/16");

	if (device != UET_IFACE_LOOPBACK)
		return confined ? UET_IFACE_PRIVATE : device;
	return confined || address->scope == RT_SCOPE_LINK ||
			       uet_ip_in_subnet(address->ip, "127.0.0.0/8")
		       ? UET_IFACE_LOOPBACK
		       : UET_IFACE_ROUTED;
}

/* Only a socket can tell which VRF the process runs in. */
static bool is_in_another_vrf(const struct uet_iface *iface)
{
	union uet_sockaddr addr;
	socklen_t len = uet_sockaddr_set(&addr, iface->ip, 0);
	bool foreign;
	int fd;

	/* Nobody may bind these yet. */
	if (iface->disabled || iface->standing >= UET_STANDING_TENTATIVE)
		return false;
	fd = socket(addr.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return false;
	(void) setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){1},
			  sizeof(int));
	foreign = bind(fd, &addr.any, len) && errno == EADDRNOTAVAIL;
	close(fd);
	return foreign;
}

static bool describe(int fd, const struct uet_host_address *address,
		     struct uet_iface *iface)
{
	if (!describe_device(fd, address->ifindex, iface))
		return false;
	memcpy(iface->ip, address->ip, sizeof(iface->ip));
	memcpy(iface->label, address->label, sizeof(iface->label));
	iface->prefix_len = address->prefix_len;
	iface->standing = address->standing;
	iface->kind = kind_with(iface->kind, address);
	return true;
}

/* The smallest MTU of the links that a routed address may be reached by. */
static uint32_t uplink_mtu(int fd, const struct uet_host_addresses *addresses)
{
	uint32_t mtu = UINT32_MAX;
	struct uet_iface link;

	for (size_t i = 0; i < addresses->count; i++)
		if (describe(fd, &addresses->all[i], &link) &&
		    link.kind == UET_IFACE_LINK && link.link_up)
			mtu = UET_MIN(mtu, link.mtu);
	return mtu == UINT32_MAX ? ETH_DATA_LEN : mtu;
}

static int describe_all(struct uet_env *env,
			const struct uet_host_addresses *addresses, bool usable,
			struct uet_iface_list *list)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	uint32_t routed_mtu = 0;

	if (fd < 0)
		return -errno;
	list->ifaces =
		env->alloc(env, (addresses->count + 1) * sizeof(*list->ifaces));
	for (size_t i = 0; list->ifaces && i < addresses->count; i++) {
		const struct uet_host_address *address = &addresses->all[i];
		struct uet_iface *iface = &list->ifaces[list->count];

		if ((address->standing < UET_STANDING_LINK_LOCAL) != usable ||
		    !describe(fd, address, iface) || is_in_another_vrf(iface))
			continue;
		list->count++;
		if (iface->kind != UET_IFACE_ROUTED)
			continue;
		if (!routed_mtu)
			routed_mtu = uplink_mtu(fd, addresses);
		iface->mtu = UET_MIN(iface->mtu, routed_mtu);
	}
	close(fd);
	return list->ifaces ? 0 : -ENOMEM;
}

static int scan(struct uet_env *env, bool usable, struct uet_iface_list *list)
{
	struct uet_host_addresses addresses;
	char text[UET_SETUP_TEXT_LEN];
	int ret = uet_host_addresses(env, &addresses);

	*list = (struct uet_iface_list){0};
	if (!ret) {
		ret = describe_all(env, &addresses, usable, list);
		uet_free(env, addresses.all);
	}
	/* The caller tries again after a failure that may pass. */
	if (ret && !uet_setup_may_pass(ret))
		uet_log(env, UET_LOG_WARN,
			"cannot list the network interfaces: %s",
			uet_setup_explain(ret, text));
	return ret;
}

int uet_netdev_scan(struct uet_env *env, struct uet_iface_list *list)
{
	return scan(env, true, list);
}

int uet_netdev_scan_unusable(struct uet_env *env, struct uet_iface_list *list)
{
	return scan(env, false, list);
}
