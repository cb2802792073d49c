/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Lists RDMA ports as interfaces. A RoCE port has an entry for each RoCEv2 GID
 * that is a routable address of its network device, so no GID index is ever
 * assumed.
 */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "net/host/netdev.h"
#include "net/verbs/lib.h"
#include "net/verbs/verbs.h"
#include "wire/bytes.h"

struct scan {
	struct uet_env *env;
	const struct uet_ibv *ibv;
	struct uet_iface_list netdevs;
	struct uet_iface_list found;
	/* Why the last port gave no entry. */
	char obstacle[UET_IFACE_NAME_LEN + 160];
};

struct port {
	struct ibv_context *context;
	struct ibv_device_attr device;
	struct ibv_port_attr attr;
	uint8_t number;
	char name[UET_IFACE_NAME_LEN];
};

static int add(struct scan *scan, const struct port *port,
	       struct uet_iface iface)
{
	struct uet_iface_list *found = &scan->found;
	struct uet_iface *grown = scan->env->alloc(
		scan->env, (found->count + 1) * sizeof(*grown));
	char link[IBV_SYSFS_PATH_MAX + 8], path[PATH_MAX];

	if (!grown)
		return -ENOMEM;
	memcpy(iface.name, port->name, sizeof(iface.name));
	iface.rdma_port = port->number;
	iface.rdma_mtu = 128U << port->attr.active_mtu;
	iface.link_up = !iface.disabled && port->attr.state == IBV_PORT_ACTIVE;
	snprintf(link, sizeof(link), "%s/device",
		 port->context->device->ibdev_path);
	if (realpath(link, path))
		uet_netdev_set_pci(&iface, strrchr(path, '/') + 1);

	if (found->count)
		memcpy(grown, found->ifaces, found->count * sizeof(*grown));
	grown[found->count++] = iface;
	uet_free(scan->env, found->ifaces);
	found->ifaces = grown;
	return 0;
}

static uint64_t infiniband_bits_per_s(const struct ibv_port_attr *attr)
{
	/* Both fields have one bit set. */
	static const uint8_t lanes[8] = {1, 4, 8, 12, 2};
	static const uint8_t lane_gbits[8] = {2, 4, 8, 10, 14, 25, 50, 100};

	if (!attr->active_width || !attr->active_speed)
		return 0;
	return UINT64_C(1000000000) * lanes[__builtin_ctz(attr->active_width)] *
	       lane_gbits[__builtin_ctz(attr->active_speed)];
}

static int add_without_ip(struct scan *scan, const struct port *port,
			  const struct ibv_gid_entry *gid)
{
	struct uet_iface iface = {
		.prefix_len = 8 * UET_IB_LID_AT,
		.mtu = UINT16_MAX,
		.bits_per_s = infiniband_bits_per_s(&port->attr),
		.numa_node = -1,
		.link_layer = UET_LINK_OTHER,
	};

	memcpy(iface.ip, gid->gid.raw, sizeof(iface.ip));
	if (port->attr.link_layer == IBV_LINK_LAYER_INFINIBAND) {
		iface.link_layer = UET_LINK_INFINIBAND;
		memcpy(iface.subnet_prefix, gid->gid.raw,
		       sizeof(iface.subnet_prefix));
		uet_put_be16(iface.ip + UET_IB_LID_AT, port->attr.lid);
	}
	return add(scan, port, iface);
}

static int add_roce(struct scan *scan, const struct port *port,
		    const struct ibv_gid_entry *gid)
{
	for (size_t i = 0; i < scan->netdevs.count; i++) {
		struct uet_iface iface = scan->netdevs.ifaces[i];

		if (iface.ifindex != gid->ndev_ifindex ||
		    memcmp(iface.ip, gid->gid.raw, sizeof(iface.ip)) != 0)
			continue;
		iface.gid_index = gid->gid_index;
		return add(scan, port, iface);
	}
	return 0;
}

static int add_gids(struct scan *scan, const struct port *port)
{
	size_t room =
		(size_t) port->attr.gid_tbl_len * port->device.phys_port_cnt +
		1;
	struct ibv_gid_entry *gids =
		scan->env->alloc(scan->env, room * sizeof(*gids));
	ssize_t count;
	int ret = 0;

	if (!gids)
		return -ENOMEM;
	count = scan->ibv->query_gid_table(port->context, gids, room, 0,
					   sizeof(*gids));
	for (ssize_t i = 0; i < count && !ret; i++) {
		if (gids[i].port_num != port->number)
			continue;
		if (gids[i].gid_type == IBV_GID_TYPE_ROCE_V2)
			ret = add_roce(scan, port, &gids[i]);
		else if (port->attr.link_layer != IBV_LINK_LAYER_ETHERNET &&
			 !gids[i].gid_index)
			ret = add_without_ip(scan, port, &gids[i]);
	}
	uet_free(scan->env, gids);
	return ret;
}

static int scan_port(struct scan *scan, struct port *port)
{
	const char *device = port->context->device->name;
	int error = uet_ibv_query_port(scan->ibv, port->context, port->number,
				       &port->attr);

	snprintf(port->name, sizeof(port->name),
		 port->number == 1 ? "%s" : "%s:%u", device, port->number);
	snprintf(scan->obstacle, sizeof(scan->obstacle), "%s %s", port->name,
		 error ? "does not answer; see the kernel's log"
		 : port->attr.state != IBV_PORT_ACTIVE
			 ? UET_VERBS_PORT_DOWN
			 : "has no routable RoCEv2 GID; give its network "
			   "interface an IP address");
	return error ? 0 : add_gids(scan, port);
}

static int scan_device(struct scan *scan, struct ibv_device *device)
{
	struct port port = {.context = scan->ibv->open_device(device)};
	int error = port.context ? scan->ibv->query_device(port.context,
							   &port.device)
				 : errno;
	int ret = 0;

	if (error)
		snprintf(scan->obstacle, sizeof(scan->obstacle),
			 "%s cannot be opened: %s; check the access to "
			 "/dev/infiniband",
			 device->name, strerror(error));
	if (!port.context)
		return 0;
	while (!error && !ret && port.number++ < port.device.phys_port_cnt)
		ret = scan_port(scan, &port);
	scan->ibv->close_device(port.context);
	return ret;
}

static bool has_enabled(const struct uet_iface_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (!list->ifaces[i].disabled)
			return true;
	return false;
}

int uet_verbs_scan(struct uet_env *env, struct uet_iface_list *list)
{
	struct scan scan = {
		.env = env,
		.ibv = uet_ibv_load(env),
		.obstacle =
			"there is no RDMA device; load the NIC's driver and "
			"install ibverbs-providers",
	};
	struct ibv_device **devices;
	int ret = scan.ibv ? uet_netdev_scan(env, &scan.netdevs) : -ENODATA;

	if (ret)
		return ret;
	devices = scan.ibv->get_device_list(NULL);
	for (size_t i = 0; devices && devices[i] && !ret; i++)
		ret = scan_device(&scan, devices[i]);
	if (devices)
		scan.ibv->free_device_list(devices);
	uet_free(env, scan.netdevs.ifaces);

	if (!ret && !has_enabled(&scan.found)) {
		uet_log(env, UET_LOG_WARN,
			"FI_UET_BACKEND=verbs, but %s, or use "
			"FI_UET_BACKEND=socket",
			scan.obstacle);
		ret = -ENODATA;
	}
	if (ret)
		uet_free(env, scan.found.ifaces);
	else
		*list = scan.found;
	return ret;
}
