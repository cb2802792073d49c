/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The backend interface: all that the core knows of sockets, verbs and the
 * simulated network. A backend moves packets and reads none of their bytes.
 *
 * Every call is made under the worker's lock, which also guards all of a
 * backend's state. Only `close` may block.
 *
 * A FEP (fabric endpoint) is found by an IP address and a slot, which tells
 * apart the FEPs that share that address. An entropy value selects one of the
 * paths through the fabric; on UDP it is carried by the source port.
 */
#ifndef UET_NET_NET_H
#define UET_NET_NET_H

#include <string.h>

#include "base/rng.h"
#include "base/util.h"

#define UET_UDP_PORT 4793
#define UET_UDP_HDR_LEN 8
/* In place of UDP's in the native encapsulation: the entropy, and 16 bits of 0.
 */
#define UET_ENTROPY_HDR_LEN 4
/* None is assigned to UET; the consortium's reference uses this one. */
#define UET_IP_PROTOCOL 253
/* Lower numbers belong to other protocols. */
#define UET_IP_PROTOCOL_MIN 146
#define UET_IP_PROTOCOL_MAX 254
#define UET_MAX_DSCP 63

/* Set in a slot whose low 24 bits are a QP number. */
#define UET_NET_SLOT_IS_QP (UINT32_C(1) << 24)
/* The slot of a FEP with the native encapsulation, which has no port. */
#define UET_NET_SLOT_NATIVE (UINT32_C(1) << 25)

/* Where a FEP is. It has no padding, so it compares and hashes as bytes. */
struct uet_net_addr {
	uint8_t ip[16]; /* IPv4 as ::ffff:a.b.c.d */
	uint32_t slot;	/* UDP port less 4793, modulo 65536; or as above */
};

/* What the packets of a burst have in common. */
struct uet_net_route {
	struct uet_net_addr peer; /* where they go */
	uint16_t entropy; /* below entropy_count, or a uet_net_rx's own */
	uint8_t dscp;	  /* their traffic class */
	bool ect;	  /* ECN-capable */
	/*
	 * They answer a uet_net_rx, whose entropy they carry. In strict mode
	 * they leave from the port that it came from.
	 */
	bool reply;
	/*
	 * They leave from the port that we listen on, whatever their entropy.
	 * A firewall that admits only replies then passes the peer's packets.
	 */
	bool mirrored;
};

/*
 * The bytes that the CRC and TSS cover ahead of the packet: source address,
 * destination address, and a UDP header whose checksum is 0 or an entropy
 * header. The core writes the UDP length.
 */
struct uet_net_prefix {
	uint8_t bytes[40]; /* in network order */
	uint8_t len;	   /* 16 on IPv4, 40 on IPv6; 4 less without UDP */
};

/* The length of each of its two addresses. */
static inline size_t uet_net_prefix_ip_len(const struct uet_net_prefix *prefix)
{
	return prefix->len < 32 ? 4 : 16;
}

static inline bool uet_net_prefix_has_udp(const struct uet_net_prefix *prefix)
{
	return !(prefix->len % UET_UDP_HDR_LEN);
}

/* Bytes that belong to someone else. */
struct uet_net_piece {
	const uint8_t *base;
	size_t len;
};

#define UET_NET_MAX_BURST_PACKETS 64
#define UET_NET_MAX_BURST_BYTES 65000
#define UET_NET_MAX_PIECES (2 * UET_NET_MAX_BURST_PACKETS + 1)

/*
 * A backend's memory for one burst, which the kernel may still read after the
 * send. It cannot say for how long, but a packet that is acknowledged on its
 * first sending has left every queue.
 */
struct uet_net_lease {
	uint8_t *bytes; /* UET_NET_MAX_BURST_BYTES */
	uint32_t holds; /* packets in it whose fate is open; the core's */
	bool tainted;	/* one of them may still be queued somewhere */
};

/*
 * The rest of a long message, in the application's memory. It stays unchanged
 * until `end_loan`, so a NIC may read it after the send has returned.
 */
struct uet_net_loan {
	uintptr_t message; /* tells it from the others on loan; 0 for none */
	struct uet_net_piece bytes;
};

#define UET_NET_MIN_LOAN (256 * UET_KIB)

/*
 * Packets for one call of `send`. Their bytes are the pieces joined together,
 * with a new packet every packet_len bytes, so only the last may be shorter.
 * Pieces need not end where packets do.
 */
struct uet_net_burst {
	struct uet_net_route route;  /* shared by all of its packets */
	uint32_t len;		     /* bytes in all pieces together */
	uint32_t packet_len;	     /* bytes in each packet but the last */
	uint32_t packets;	     /* how many that makes */
	uint32_t piece_count;	     /* entries of `pieces` in use */
	struct uet_net_lease *lease; /* that holds its only piece; or NULL */
	struct uet_net_loan loan;    /* that some of its pieces lie in */
	struct uet_net_piece pieces[UET_NET_MAX_PIECES];
};

enum uet_net_event {
	UET_NET_PACKETS,
	UET_NET_TRIMMED, /* one packet that a switch cut short */
	UET_NET_TRIMMED_LASTHOP,
	/*
	 * The rest are reports about sending to `peer`. They set no other field
	 * unless they say so, and anyone on the network can forge them.
	 */
	UET_NET_REFUSED,     /* nothing listens there, or a firewall rejects */
	UET_NET_UNREACHABLE, /* our link is down, or no route leads there */
	/* `packet_len` is the longest packet that fits; 0 if that is unknown.
	 */
	UET_NET_TOO_BIG,
	UET_NET_GONE, /* the answer to a knock: no process holds that slot */
};

/* Packets from one sender, back to back as in a burst. */
struct uet_net_rx {
	enum uet_net_event event;     /* what has come */
	struct uet_net_addr peer;     /* the sender */
	struct uet_net_prefix prefix; /* for checking the CRC or the TSS tag */
	uint16_t entropy;	      /* for the route of a reply */
	uint8_t dscp;		      /* as it arrived */
	bool marked;		      /* ECN: congestion experienced */
	bool mirrored; /* they came from the port that the sender listens on */
	uint8_t *data; /* the core may overwrite it, until the next recv */
	uint32_t len;  /* bytes at `data` */
	uint32_t packet_len; /* bytes in each packet but the last */
	uint8_t gap; /* bytes of the backend's own between two packets */
	uint64_t arrival_ns; /* on the env's clock; 0 if not known */
};

struct uet_net;

struct uet_net_ops {
	/*
	 * Gives the prefix of packets on this route. It is called before each
	 * send, which must then use the addresses and ports that it gave.
	 */
	void (*prefix)(struct uet_net *net, const struct uet_net_route *route,
		       struct uet_net_prefix *prefix);
	/*
	 * The caller may reuse the pieces once this returns. What cannot leave
	 * yet is copied, and tx_blocked is set. What cannot be kept either is
	 * dropped, and counted in tx_errors.
	 */
	void (*send)(struct uet_net *net, const struct uet_net_burst *burst);
	/*
	 * Optional. Called ahead of a burst that will be long, and that a CRC
	 * or TSS protects. NULL unless that burst is best built in a lease.
	 */
	struct uet_net_lease *(*lease)(struct uet_net *net,
				       const struct uet_net_route *route);
	/*
	 * Optional; without it no loan is made. Once this returns, nothing
	 * reads that message's memory.
	 */
	void (*end_loan)(struct uet_net *net, uintptr_t message);
	/*
	 * Fills up to `max` entries and returns how many. The backend also uses
	 * this call to finish earlier sends and clear tx_blocked.
	 */
	size_t (*recv)(struct uet_net *net, struct uet_net_rx *rx, size_t max);
	/*
	 * Called before a sleep on wait_fd. It returns false if recv must be
	 * called first. Otherwise wait_fd turns readable when recv next has
	 * work.
	 */
	bool (*arm)(struct uet_net *net);
	/*
	 * Optional. Raises rx_capacity towards this many bytes. It is called in
	 * every pass while more is wanted, so it must be cheap at its limit. A
	 * recv that brings packets may lower rx_capacity again; the room is
	 * given up unless this call follows before the next recv.
	 */
	void (*grow)(struct uet_net *net, uint64_t capacity);
	/*
	 * Optional. Asks the host of a peer that takes knocks whether that
	 * process is gone. If so, recv gives UET_NET_GONE, however many ask.
	 */
	void (*knock)(struct uet_net *net, const struct uet_net_addr *peer);
	/* Closes descriptors in a forked child: async-signal-safe. */
	void (*forget)(struct uet_net *net);
	void (*close)(struct uet_net *net);
};

/*
 * What a backend shows to the core. The backend writes every field. All but
 * rx_capacity and the last three are fixed once it is open.
 */
struct uet_net {
	const struct uet_net_ops *ops; /* the backend's calls */
	struct uet_net_addr addr;      /* where peers reach this FEP */
	uint32_t max_packet_len;    /* from the TSS or PDS header to the end */
	uint32_t max_burst_packets; /* 1 to UET_NET_MAX_BURST_PACKETS */
	uint32_t entropy_count;	    /* a route's entropy is below this */
	/*
	 * Bytes of full packets that can wait for recv without a drop. What
	 * `grow` adds is for many senders: one alone never has more room than
	 * the backend was opened with.
	 */
	uint32_t rx_capacity;
	uint64_t link_bits_per_s; /* 0 if not known */
	/* What the device claims, also a virtual one. It only ranks rails. */
	uint64_t claimed_bits_per_s;
	uint8_t subnet_bits; /* leading bits of addr.ip, of 128, on its link */
	bool can_mirror;     /* it honours a route's `mirrored` */
	bool takes_knocks; /* a peer's `knock` can tell whether it is closed */
	bool sees_trims;   /* it can tell a packet that a switch cut short */
	bool has_own_crc;  /* the UET trailer would add nothing */
	int wait_fd;	   /* an epoll set that only this backend has */

	/* Send no data for now; ACKs and control packets still go. */
	bool tx_blocked;
	/* The last recv may have left packets behind. */
	bool rx_more;
	/* Unless 0, the time as the last recv read it after its packets. */
	uint64_t read_ns;
	/* Unless 0, `recv` should be called at this time, to free memory. */
	uint64_t tidy_ns;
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

/*
 * Senders spread unevenly over several buffers, so one buffer may get this many
 * times its part. It takes over a hundred of them to want 32 MiB, and so many
 * even out better.
 */
static inline unsigned int uet_net_unevenness(uint64_t wanted_capacity)
{
	return wanted_capacity < 32 * UET_MIB ? 3 : 2;
}

/* The rest is net/packet.c: pure helpers for the core and all backends. */

#define UET_NET_ADDR_TEXT_LEN 64

/*
 * "10.0.0.1:4793", "[fd00::1]:4794" or "10.0.0.1 qp 17"; with the native
 * encapsulation "10.0.0.1" or "[fd00::1]". Returns `text`.
 */
const char *uet_net_addr_text(const struct uet_net_addr *addr,
			      char text[UET_NET_ADDR_TEXT_LEN]);
void uet_net_prefix_fill(struct uet_net_prefix *prefix,
			 const struct uet_net_addr *from, uint16_t from_port,
			 const struct uet_net_addr *to, uint16_t to_port);
void uet_net_prefix_fill_native(struct uet_net_prefix *prefix,
				const struct uet_net_addr *from,
				uint32_t entropy_hdr,
				const struct uet_net_addr *to);
/*
 * For an `rx` that has its sender's IP address, and in `data` all that followed
 * the IP header. False if that is too short for the native encapsulation.
 */
bool uet_rx_take_entropy_hdr(struct uet_net_rx *rx,
			     const struct uet_net_addr *own);
/* Copies `len` bytes from `offset` of the joined pieces. */
void uet_net_burst_copy(const struct uet_net_burst *burst, size_t offset,
			uint8_t *to, size_t len);

#endif
