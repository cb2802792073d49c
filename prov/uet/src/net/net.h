/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The backend interface: all that the core knows of sockets, verbs and the
 * simulated network. A backend moves packets and reads none of their bytes.
 * Every call is made under the FEP's lock, and only `close` may block.
 */
#ifndef UET_NET_NET_H
#define UET_NET_NET_H

#include <string.h>

#include "base/rng.h"
#include "base/util.h"

#define UET_UDP_PORT 4793
#define UET_UDP_HDR_LEN 8

/* Set in a slot whose low 24 bits are a QP number. */
#define UET_NET_SLOT_IS_QP (UINT32_C(1) << 24)

/* Where a FEP is. No padding, so it compares and hashes as bytes. */
struct uet_net_addr {
	uint8_t ip[16]; /* IPv4 as ::ffff:a.b.c.d */
	uint32_t slot;	/* UDP port less 4793, or a QP number */
};

/* What the packets of a burst have in common. */
struct uet_net_route {
	struct uet_net_addr peer;
	uint16_t entropy; /* below entropy_count, or a uet_net_rx's own */
	uint8_t dscp;
	bool ect; /* ECN-capable */
	/* An answer under the entropy of a uet_net_rx; its echo if strict. */
	bool reply;
};

/*
 * The bytes that the CRC and TSS cover ahead of the packet: source address,
 * destination address and a UDP header whose checksum is 0. The core writes
 * the UDP length.
 */
struct uet_net_prefix {
	uint8_t bytes[40];
	uint8_t len; /* 16 on IPv4, 40 on IPv6 */
};

struct uet_net_piece {
	const uint8_t *base;
	size_t len;
};

#define UET_NET_MAX_BURST_PACKETS 64
#define UET_NET_MAX_BURST_BYTES 65000
#define UET_NET_MAX_PIECES (2 * UET_NET_MAX_BURST_PACKETS + 1)

/*
 * The pieces, joined, cut every packet_len bytes: `packets` packets, of which
 * only the last may be shorter. Pieces need not end where packets do.
 */
struct uet_net_burst {
	struct uet_net_route route;
	uint32_t len;
	uint32_t packet_len;
	uint32_t packets;
	uint32_t piece_count;
	struct uet_net_piece pieces[UET_NET_MAX_PIECES];
};

enum uet_net_event {
	UET_NET_PACKETS,
	UET_NET_TRIMMED, /* one packet that a switch cut short */
	UET_NET_TRIMMED_LASTHOP,
	UET_NET_REFUSED, /* nothing listens at `peer`; no other field is set */
};

/* Packets from one sender, back to back as in a burst. */
struct uet_net_rx {
	enum uet_net_event event;
	struct uet_net_addr peer;
	struct uet_net_prefix prefix;
	uint16_t entropy; /* for the route of a reply */
	uint8_t dscp;
	bool marked;   /* ECN: congestion experienced */
	uint8_t *data; /* the core may overwrite it, until the next recv */
	uint32_t len;
	uint32_t packet_len;
	uint64_t arrival_ns; /* on the env's clock; 0 if not known */
};

struct uet_net;

struct uet_net_ops {
	/* Called before each send with the same route, which must honour it. */
	void (*prefix)(struct uet_net *net, const struct uet_net_route *route,
		       struct uet_net_prefix *prefix);
	/*
	 * Done with the pieces on return. What cannot leave yet is copied, and
	 * tx_blocked set; what cannot be kept either is a counted loss.
	 */
	void (*send)(struct uet_net *net, const struct uet_net_burst *burst);
	/*
	 * Fills up to `max` entries and returns how many. Also the backend's
	 * turn to finish earlier sends and clear tx_blocked.
	 */
	size_t (*recv)(struct uet_net *net, struct uet_net_rx *rx, size_t max);
	/*
	 * Before a sleep on wait_fd. False if recv must be called first;
	 * otherwise wait_fd turns readable when recv next has work.
	 */
	bool (*arm)(struct uet_net *net);
	/* Closes descriptors in a forked child: async-signal-safe. */
	void (*forget)(struct uet_net *net);
	void (*close)(struct uet_net *net);
};

struct uet_net {
	const struct uet_net_ops *ops;
	struct uet_net_addr addr;
	uint32_t max_packet_len;    /* from the TSS or PDS header to the end */
	uint32_t max_burst_packets; /* 1 to UET_NET_MAX_BURST_PACKETS */
	uint32_t entropy_count;
	/* Bytes of full packets that can wait for recv without a drop. */
	uint32_t rx_capacity;
	uint64_t link_bits_per_s; /* 0 if not known */
	/* How late the device itself may be with no congestion; mostly 0. */
	uint64_t jitter_ns;
	bool sees_trims;
	bool has_own_crc; /* the UET trailer would add nothing */
	int wait_fd;	  /* an epoll set of this backend alone */

	/* Send no data for now; ACKs and control packets still go. */
	bool tx_blocked;
	/* The last recv may have left packets behind. */
	bool rx_more;
};

static inline bool uet_net_addr_equal(const struct uet_net_addr *a,
				      const struct uet_net_addr *b)
{
	return !memcmp(a, b, sizeof(*a));
}

static inline uint64_t uet_net_addr_hash(const struct uet_net_addr *addr,
					 uint64_t salt)
{
	uint64_t words[2];

	memcpy(words, addr->ip, sizeof(words));
	return uet_mix(uet_mix(words[1] ^ salt) + words[0] + addr->slot);
}

static inline bool uet_ip_is_mapped_ipv4(const uint8_t ip[16])
{
	static const uint8_t mapped[12] = {[10] = 0xff, [11] = 0xff};

	return !memcmp(ip, mapped, sizeof(mapped));
}

static inline bool uet_net_addr_is_ipv4(const struct uet_net_addr *addr)
{
	return uet_ip_is_mapped_ipv4(addr->ip);
}

/* The rest is net/packet.c: pure helpers for the core and all backends. */

#define UET_NET_ADDR_TEXT_LEN 64

/* "10.0.0.1:4793", "[fd00::1]:4794", or "10.0.0.1 qp 17"; returns `text`. */
const char *uet_net_addr_text(const struct uet_net_addr *addr,
			      char text[UET_NET_ADDR_TEXT_LEN]);
void uet_net_prefix_fill(struct uet_net_prefix *prefix,
			 const struct uet_net_addr *from, uint16_t from_port,
			 const struct uet_net_addr *to, uint16_t to_port);
/* Copies `len` bytes from `offset` of the joined pieces. */
void uet_net_burst_copy(const struct uet_net_burst *burst, size_t offset,
			uint8_t *to, size_t len);

#endif
