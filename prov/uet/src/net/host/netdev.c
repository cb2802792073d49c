/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Lists the kernel's network devices and classifies them. They are asked by
 * ioctl wherever that is possible, because in a container sysfs may show the
 * devices of another network namespace.
 */
#include "net/host/netdev.h"

#include <errno.h>
#include <fnmatch.h>
#include <ifaddrs.h>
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
#include <linux/sockios.h>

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
	    starts_with_any(iface->driver, "dummy cdc_ether rndis_host ") ||
	    uet_ip_in_subnet(iface->ip, "169.254.0.0/16") ||
	    (!strcmp(iface->driver, "bridge") &&
	     !bridge_has_uplink(fd, iface->netdev)))
		return UET_IFACE_PRIVATE;
	if (flags & IFF_POINTOPOINT ||
	    (hardware != ARPHRD_ETHER && hardware != ARPHRD_INFINIBAND) ||
	    starts_with_any(iface->driver, "tun vxlan geneve ") ||
	    starts_with_any(iface->name, "wl "))
		return UET_IFACE_TUNNEL;
	return UET_IFACE_LINK;
}

static uint8_t prefix_len(const struct sockaddr *netmask)
{
	uint8_t mask[16], bits = 0;

	if (!netmask)
		return 0;
	uet_sockaddr_get((const union uet_sockaddr *) netmask, mask);
	for (size_t i = netmask->sa_family == AF_INET ? 12 : 0; i < 16; i++)
		bits += __builtin_popcount(mask[i]);
	return bits;
}

/* False if the device has gone meanwhile. */
static bool describe(int fd, const struct ifaddrs *entry,
		     struct uet_iface *iface)
{
	struct ethtool_drvinfo info;
	struct ifreq request;

	*iface = (struct uet_iface){.numa_node = -1};
	/* An IPv4 address may be labelled, as in "eth0:1". */
	snprintf(iface->netdev, sizeof(iface->netdev), "%.*s",
		 (int) strcspn(entry->ifa_name, ":"), entry->ifa_name);
	memcpy(iface->name, iface->netdev, sizeof(iface->netdev));
	uet_sockaddr_get((const union uet_sockaddr *) entry->ifa_addr,
			 iface->ip);
	iface->prefix_len = prefix_len(entry->ifa_netmask);
	/* IFF_RUNNING follows the carrier up to a second late. */
	iface->link_up = entry->ifa_flags & (IFF_RUNNING | IFF_LOWER_UP);

	if (ask(fd, iface->netdev, SIOCGIFINDEX, NULL, &request))
		return false;
	iface->ifindex = request.ifr_ifindex;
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
	iface->kind = classify(fd, iface, entry->ifa_flags,
			       request.ifr_hwaddr.sa_family);
	return true;
}

static bool is_usable(const struct ifaddrs *entry)
{
	const union uet_sockaddr *addr =
		(const union uet_sockaddr *) entry->ifa_addr;

	if (!addr || !(entry->ifa_flags & IFF_UP))
		return false;
	return addr->any.sa_family == AF_INET ||
	       (addr->any.sa_family == AF_INET6 &&
		!uet_ip_in_subnet(addr->in6.sin6_addr.s6_addr, "fe80::/10"));
}

static int describe_all(struct uet_env *env, const struct ifaddrs *entries,
			struct uet_iface_list *list)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	size_t room = 1;

	if (fd < 0)
		return -errno;
	for (const struct ifaddrs *at = entries; at; at = at->ifa_next)
		room += is_usable(at);
	list->ifaces = env->alloc(env, room * sizeof(*list->ifaces));
	for (const struct ifaddrs *at = entries; at && list->ifaces;
	     at = at->ifa_next)
		if (is_usable(at) &&
		    describe(fd, at, &list->ifaces[list->count]))
			list->count++;
	close(fd);
	return list->ifaces ? 0 : -ENOMEM;
}

int uet_netdev_scan(struct uet_env *env, struct uet_iface_list *list)
{
	char text[UET_SETUP_TEXT_LEN];
	struct ifaddrs *entries;
	int ret;

	*list = (struct uet_iface_list){0};
	if (getifaddrs(&entries)) {
		ret = errno ? -errno : -EIO;
	} else {
		ret = describe_all(env, entries, list);
		freeifaddrs(entries);
	}
	/* The caller tries again after a failure that may pass. */
	if (ret && !uet_setup_may_pass(ret))
		uet_log(env, UET_LOG_WARN,
			"cannot list the network interfaces: %s",
			uet_setup_explain(ret, text));
	return ret;
}
