/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The packets of the path test. They travel by the provider's socket backend,
 * so they have a job's ports and take a job's paths. No answer is longer than
 * its question.
 */
#ifndef UET_INFO_PING_H
#define UET_INFO_PING_H

#include "info/host.h"
#include "net/ip.h"
#include "wire/path_hdr.h"

#define UET_PING_HEAD_LEN 24
#define UET_PING_TALLY_LEN (UET_PING_HEAD_LEN + 4 * UET_BLOCK_PORTS)
#define UET_PING_NIC_LEN 40
#define UET_PING_NICS_LEN (UET_PING_HEAD_LEN + UET_MAX_RAILS * UET_PING_NIC_LEN)
#define UET_PING_MAX_ROUNDS 2000
#define UET_PING_MAX_PAIRS (UET_MAX_RAILS * UET_MAX_RAILS)
/* Either side gives up after this much silence. */
#define UET_PING_PATIENCE_NS (10 * UET_SEC)

enum uet_ping_kind {
	UET_PING_HELLO, /* its answer's number is the listener's packet limit */
	UET_PING_ECHO,
	UET_PING_COUNTED, /* an echo that the listener tallies */
	UET_PING_TALLY,	  /* its answer holds a count for each entropy value */
	UET_PING_BYE,
	UET_PING_NICS, /* its answer lists the listener's NICs; number says how
			  many */
	UET_PING_KINDS,
};

struct uet_ping_nic {
	struct uet_net_addr addr;
	char name[16]; /* not safe to print */
	bool link_up;
};

struct uet_ping {
	enum uet_ping_kind kind;
	bool answer;
	uint16_t entropy;
	uint32_t number;
	/* The caller's secret, plus a number for each pair of NICs that it
	 * tries. */
	uint64_t token;
	uint32_t len; /* of the UDP payload */
	/* Of an arrival. */
	struct uet_net_addr from;
	uint64_t arrival_ns;
	struct uet_ping_link *link;
	/* Of the answers that hold them. */
	uint32_t tally[UET_BLOCK_PORTS];
	struct uet_ping_nic nics[UET_MAX_RAILS];
};

struct uet_ping_link {
	struct uet_host *host;
	struct uet_net *net;
	struct uet_ping_nic nic;
	uint32_t ip_overhead; /* of the IP and UDP headers */
	bool refused;	      /* ICMP has said that nothing listens */
	bool unreachable;     /* the link is down, or no route leads there */
	struct uet_net_rx rx; /* what is left of the last arrival */
	uint8_t packet[UET_NET_MAX_BURST_BYTES];
};

/* A link on each NIC that an endpoint would use. The first is its home. */
struct uet_ping_links {
	uint32_t count;
	struct uet_ping_link at[UET_MAX_RAILS];
};

struct uet_path_options {
	const char *peer;
	uint32_t slot; /* the listener's */
	bool slot_given;
	uint32_t rounds;
	uint64_t wait_ns;
};

/* `slot` is the home's; NULL for the first that is free. Says why it fails. */
bool uet_ping_links_open(struct uet_ping_links *links, struct uet_host *host,
			 const struct uet_iface *home, const uint32_t *slot);
void uet_ping_links_close(struct uet_ping_links *links);
void uet_ping_send(struct uet_ping_link *link, const struct uet_net_addr *to,
		   const struct uet_ping *probe);
/* From any of `count` links. False once the time has come and all is read. */
bool uet_ping_receive(struct uet_ping_link *links, size_t count,
		      uint64_t until_ns, struct uet_ping *probe);

/* listen.c and call.c. Each returns an exit status. */
int uet_info_listen(struct uet_host *host,
		    const struct uet_path_options *options);
int uet_info_call(struct uet_host *host,
		  const struct uet_path_options *options);

#endif
