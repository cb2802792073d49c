/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Devices, ports and GID tables. */
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "net/ip.h"
#include "test/net/double/objects.h"

#undef ibv_query_port

#define MAX_DEVICES 8

struct double_state double_state;

struct device_list {
	struct ibv_device *pointers[MAX_DEVICES + 1];
	struct mock_device devices[MAX_DEVICES];
};

bool mock_fails(void)
{
	if (!double_state.failing_call || --double_state.failing_call)
		return false;
	errno = EIO;
	return true;
}

void *mock_new(size_t size)
{
	void *object = calloc(1, size);

	REQUIRE(object);
	double_state.live_objects++;
	return object;
}

int mock_delete(void *object)
{
	double_state.live_objects--;
	free(object);
	return 0;
}

static void describe(struct mock_device *device, const char *name,
		     const struct ifaddrs *entries)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	struct ifreq request = {0};

	snprintf(device->device.name, sizeof(device->device.name), "mock_%s",
		 name);
	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
	device->ifindex = if_nametoindex(name);
	REQUIRE(!ioctl(fd, SIOCGIFMTU, &request));
	device->mtu = request.ifr_mtu;
	REQUIRE(!ioctl(fd, SIOCGIFHWADDR, &request));
	memcpy(device->mac, request.ifr_hwaddr.sa_data, 6);
	close(fd);

	device->gids[0].raw[0] = 0xfe;
	device->gids[0].raw[1] = 0x80;
	memcpy(device->gids[0].raw + 10, device->mac, 6);
	device->gids[1] = device->gids[0];
	for (const struct ifaddrs *at = entries; at; at = at->ifa_next) {
		union ibv_gid gid, *pair;

		if (strcmp(at->ifa_name, name) != 0 || !at->ifa_addr ||
		    at->ifa_addr->sa_family == AF_PACKET)
			continue;
		uet_sockaddr_get((union uet_sockaddr *) at->ifa_addr, gid.raw);
		pair = &device->gids[at->ifa_addr->sa_family == AF_INET ? 4
									: 2];
		if (gid.raw[0] != 0xfe)
			pair[0] = pair[1] = gid;
	}
}

struct ibv_device **ibv_get_device_list(int *count)
{
	struct device_list *list;
	struct ifaddrs *entries;
	int found = 0;

	if (mock_fails() || getifaddrs(&entries))
		return NULL;
	list = mock_new(sizeof(*list));
	for (const struct ifaddrs *at = entries; at; at = at->ifa_next) {
		if (double_state.no_devices || found == MAX_DEVICES ||
		    at->ifa_flags & IFF_LOOPBACK || !at->ifa_addr ||
		    at->ifa_addr->sa_family != AF_PACKET ||
		    !(at->ifa_flags & IFF_BROADCAST))
			continue;
		describe(&list->devices[found], at->ifa_name, entries);
		list->pointers[found] = &list->devices[found].device;
		found++;
	}
	freeifaddrs(entries);
	if (count)
		*count = found;
	return list->pointers;
}

void ibv_free_device_list(struct ibv_device **list)
{
	mock_delete(list);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct mock_context *mock;

	if (mock_fails())
		return NULL;
	mock = mock_new(sizeof(*mock));
	mock->device = *uet_container_of(device, struct mock_device, device);
	mock->verbs.sz = sizeof(mock->verbs);
	mock->verbs.ibv_create_flow = mock_create_flow;
	mock->verbs.ibv_destroy_flow = mock_destroy_flow;
	mock->verbs.context =
		(struct ibv_context){.device = &mock->device.device,
				     .ops = mock_ops,
				     .cmd_fd = -1,
				     .async_fd = eventfd(0, EFD_CLOEXEC),
				     .num_comp_vectors = 2,
				     .abi_compat = __VERBS_ABI_IS_EXTENDED};
	return &mock->verbs.context;
}

int ibv_close_device(struct ibv_context *context)
{
	REQUIRE(!mock_context_of(context)->children);
	close(context->async_fd);
	return mock_delete(mock_context_of(context));
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	*attr = (struct ibv_device_attr){
		.max_qp_wr = 1024,
		.max_sge = 3,
		.max_ah = double_state.max_ah ? double_state.max_ah : 1 << 20,
		.phys_port_cnt = 1};
	return mock_fails() ? EIO : 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port,
		   struct _compat_ibv_port_attr *compat)
{
	const struct mock_device *device = &mock_context_of(context)->device;
	struct ibv_port_attr *attr = (struct ibv_port_attr *) compat;

	REQUIRE(port == 1);
	attr->state = double_state.port_down ? IBV_PORT_DOWN : IBV_PORT_ACTIVE;
	attr->active_mtu =
		mock_rdma_mtu(device) == 4096 ? IBV_MTU_4096 : IBV_MTU_1024;
	attr->gid_tbl_len = MOCK_GIDS;
	attr->lid = mock_lid(device);
	attr->active_width = 2;	 /* four lanes */
	attr->active_speed = 64; /* of 50 Gb/s */
	attr->link_layer = double_state.infiniband ? IBV_LINK_LAYER_INFINIBAND
						   : IBV_LINK_LAYER_ETHERNET;
	if (double_state.driver == DOUBLE_EFA) {
		attr->link_layer = IBV_LINK_LAYER_UNSPECIFIED;
		attr->lid = 0;
	}
	return mock_fails() ? EIO : 0;
}

ssize_t _ibv_query_gid_table(struct ibv_context *context,
			     struct ibv_gid_entry *entries, size_t max_entries,
			     uint32_t flags, size_t entry_size)
{
	const struct mock_device *device = &mock_context_of(context)->device;
	ssize_t count = 0;

	REQUIRE(max_entries >= MOCK_GIDS && entry_size == sizeof(*entries));
	if (mock_fails())
		return -EIO;
	for (uint32_t i = 0; i < MOCK_GIDS; i++)
		if (device->gids[i].raw[0] || device->gids[i].raw[10])
			entries[count++] = (struct ibv_gid_entry){
				device->gids[i], i, 1,
				i % 2 ? IBV_GID_TYPE_ROCE_V2
				      : IBV_GID_TYPE_ROCE_V1,
				device->ifindex};
	if (mock_has_ip())
		return count;
	entries->gid_type = IBV_GID_TYPE_IB;
	entries->ndev_ifindex = 0;
	return 1;
}

enum ibv_fork_status ibv_is_fork_initialized(void)
{
	return IBV_FORK_UNNEEDED;
}

int ibv_fork_init(void)
{
	return 0;
}

int ibv_get_async_event(struct ibv_context *context,
			struct ibv_async_event *event)
{
	REQUIRE(fcntl(context->async_fd, F_GETFL) & O_NONBLOCK);
	if (double_state.port_event) {
		double_state.port_event = false;
		*event = (struct ibv_async_event){
			.element.port_num = 1,
			.event_type = double_state.port_down
					      ? IBV_EVENT_PORT_ERR
					      : IBV_EVENT_PORT_ACTIVE};
		return 0;
	}
	errno = EAGAIN;
	return -1;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
	REQUIRE(event->event_type == IBV_EVENT_PORT_ERR ||
		event->event_type == IBV_EVENT_PORT_ACTIVE);
}
