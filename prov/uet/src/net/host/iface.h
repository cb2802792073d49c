/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The interfaces and RDMA ports that a backend can use. Safe from any thread.
 * Errors are negative errno values, logged with their cause and cure; of the
 * env, only alloc, free and log are used.
 */
#ifndef UET_NET_HOST_IFACE_H
#define UET_NET_HOST_IFACE_H

#include <sys/socket.h>

#include "net/backend.h"

/* In order of preference: the first is the likeliest to reach other hosts. */
enum uet_iface_kind {
	UET_IFACE_LINK,	  /* a NIC, or a bond, VLAN, bridge or veth to one */
	UET_IFACE_TUNNEL, /* point-to-point, overlay or wireless */
	UET_IFACE_ROUTED, /* on lo or a dummy, and reached through the others */
	UET_IFACE_PRIVATE, /* a bridge for containers */
	UET_IFACE_LOOPBACK,
};

/* How far an address can be relied on, in order of preference. */
enum uet_standing {
	UET_STANDING_STABLE,
	UET_STANDING_TEMPORARY,	 /* IPv6 privacy: it expires within days */
	UET_STANDING_FLOATING,	 /* it may move to another host */
	UET_STANDING_DEPRECATED, /* it is on its way out */
	UET_STANDING_TENTATIVE,	 /* not bindable until it is found unique */
	/* The rest are never offered. */
	UET_STANDING_LINK_LOCAL, /* in fe80::/10 */
	UET_STANDING_DUPLICATE,	 /* another host has it */
};

/* Where a NIC is on the PCI bus. */
struct uet_pci_addr {
	bool known; /* otherwise the other fields are 0 */
	uint16_t domain;
	uint8_t bus;
	uint8_t device;
	uint8_t function;
};

#define UET_IFACE_NAME_LEN 72

enum uet_link_layer {
	UET_LINK_ETHERNET,
	UET_LINK_INFINIBAND,
	UET_LINK_OTHER, /* such as EFA's: peers are addressed by GID alone */
};

/*
 * One address of an interface or RDMA port, as it was when it was listed. It is
 * plain data that never changes, so it needs no lock and may be copied.
 */
struct uet_iface {
	/* The domain's name: "eth0", "mlx5_0", or "mlx4_0:2" for port 2. */
	char name[UET_IFACE_NAME_LEN];
	char netdev[16];     /* the kernel's name; empty on InfiniBand */
	char label[16];	     /* the address's, as in "eth0:1"; may be empty */
	uint32_t ifindex;    /* the kernel's number for netdev */
	uint8_t ip[16];	     /* as in struct uet_net_addr */
	uint8_t prefix_len;  /* of 32 bits on IPv4, of 128 on IPv6 */
	uint32_t mtu;	     /* of IP packets, in bytes */
	uint64_t bits_per_s; /* 0 if not known */
	bool link_up;	     /* it has a carrier */
	bool disabled;	     /* it has been set down, and can be no home */
	enum uet_iface_kind kind;   /* for ranking it */
	enum uet_standing standing; /* of `ip` */
	uint8_t mac[6];		    /* its Ethernet address */
	char driver[32];	    /* empty if not known */
	struct uet_pci_addr pci;    /* for finding its place in the topology */
	uint16_t vendor_id;	    /* PCI's; 0 if not known */
	uint16_t device_id;	    /* PCI's; 0 if not known */
	int numa_node;		    /* -1 if not known */

	/* The rest is for the verbs backend. */
	uint32_t rdma_mtu;  /* the longest UD message, in bytes */
	uint32_t gid_index; /* of `ip` in the port's GID table */
	uint8_t rdma_port;  /* on its device, from 1 */
	enum uet_link_layer link_layer;
	uint8_t subnet_prefix[8]; /* of an InfiniBand port's GID */
};

/* Otherwise `ip` is made of its GID, and no IP route leads there. */
static inline bool uet_iface_has_ip(const struct uet_iface *iface)
{
	return iface->link_layer == UET_LINK_ETHERNET;
}

/* Which interfaces are wanted. */
struct uet_iface_query {
	enum uet_backend backend; /* the one that is to use them */
	/*
	 * FI_UET_IFACE, or NULL: names, labels, shell patterns, addresses and
	 * subnets, separated by commas. Items after a "^" are excluded instead.
	 */
	const char *filter;
	int family; /* AF_INET, AF_INET6, or AF_UNSPEC to prefer IPv4 */
	/*
	 * Other hosts must be reached. Loopback is then left out, unless the
	 * filter names it or the host has no network at all.
	 */
	bool remote;
};

struct uet_iface_list {
	struct uet_iface *ifaces;
	size_t count;
};

/*
 * Gives one entry for each interface, best first. If there is none it returns
 * -ENODATA, with a warning that names the usable ones. Release the list with
 * uet_free(env, ifaces).
 */
int uet_iface_list(struct uet_env *env, const struct uet_iface_query *query,
		   struct uet_iface_list *list);
/* Every address, also of disabled devices, best first. Release it likewise. */
int uet_iface_list_all(struct uet_env *env, enum uet_backend backend,
		       struct uet_iface_list *list);
/* The interface that has this address. -ENODATA if none passes the filter. */
int uet_iface_by_source(struct uet_env *env,
			const struct uet_iface_query *query,
			const uint8_t ip[16], struct uet_iface *iface);
/*
 * The interface and address that the kernel routes `ip` through, or else the
 * best one of that family that passes the filter. An address that may not stay
 * gives way to a better one of its interface.
 */
int uet_iface_by_destination(struct uet_env *env,
			     const struct uet_iface_query *query,
			     const uint8_t ip[16], struct uet_iface *iface);
bool uet_iface_passes(const char *filter, const struct uet_iface *iface);
/* Whether the filter asks for interfaces, and does not only exclude some. */
bool uet_iface_filter_selects(const char *filter);
/* bits_per_s, or 0 where that is made up: a veth claims 10 Gb/s. */
uint64_t uet_iface_real_bits_per_s(const struct uet_iface *iface);
/* Narrows the calling thread to its CPUs near the NIC, if it has any there. */
void uet_iface_bind_thread(const struct uet_iface *iface);

#endif
