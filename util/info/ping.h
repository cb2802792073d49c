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

#define UET_PING_HEAD_LEN 24
#define UET_PING_TALLY_LEN (UET_PING_HEAD_LEN + 4 * UET_BLOCK_PORTS)
#define UET_PING_MAX_ROUNDS 2000
/* Either side gives up after this much silence. */
#define UET_PING_PATIENCE_NS (10 * UET_SEC)

enum uet_ping_kind {
	UET_PING_HELLO, /* its answer's number is the listener's packet limit */
	UET_PING_ECHO,
	UET_PING_COUNTED, /* an echo that the listener tallies */
	UET_PING_TALLY,	  /* its answer holds a count for each entropy value */
	UET_PING_BYE,
	UET_PING_KINDS,
};

struct uet_ping {
	enum uet_ping_kind kind;
	bool answer;
	uint16_t entropy;
	uint32_t number;
	uint64_t token; /* of this test */
	uint32_t len;	/* of the UDP payload */
	/* Of an arrival. */
	struct uet_net_addr from;
	uint64_t arrival_ns;
	uint32_t tally[UET_BLOCK_PORTS];
};

struct uet_ping_link {
	struct uet_host *host;
	struct uet_net *net;
	uint32_t ip_overhead; /* of the IP and UDP headers */
	bool refused;	      /* ICMP has said that nothing listens */
	struct uet_net_rx rx; /* what is left of the last arrival */
	uint8_t packet[UET_NET_MAX_BURST_BYTES];
};

struct uet_path_options {
	const char *peer;
	uint32_t slot; /* the listener's */
	bool slot_given;
	uint32_t rounds;
	uint64_t wait_ns;
};

/* `slot` is NULL for the first that is free. Says why it fails. */
bool uet_ping_link_open(struct uet_ping_link *link, struct uet_host *host,
			const struct uet_iface *iface, const uint32_t *slot);
void uet_ping_link_close(struct uet_ping_link *link);
void uet_ping_send(struct uet_ping_link *link, const struct uet_net_addr *to,
		   const struct uet_ping *probe);
/* False once the time has come and nothing is left to read. */
bool uet_ping_receive(struct uet_ping_link *link, uint64_t until_ns,
		      struct uet_ping *probe);

/* listen.c and measure.c. Each returns an exit status. */
int uet_info_listen(struct uet_host *host,
		    const struct uet_path_options *options);
int uet_info_measure(struct uet_host *host,
		     const struct uet_path_options *options);

#endif
