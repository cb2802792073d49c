/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The state of the native encapsulation. The worker's lock guards it. */
#ifndef UET_NET_NATIVE_STATE_H
#define UET_NET_NATIVE_STATE_H

#include "base/list.h"
#include "net/host/egress.h"
#include "net/raw_socket.h"
#include "net/reports.h"

struct uet_native {
	struct uet_net net;	/* what the core sees */
	struct uet_env *env;	/* the FEP's */
	struct uet_iface iface; /* the interface and address in use */
	uint8_t protocol;	/* IP's number for UET */
	struct uet_trim_dscps trim_dscps;
	uint16_t first_entropy; /* gives each host other values */

	int claim_fd; /* keeps other processes off the address */
	struct uet_raw_reader *reader;
	/*
	 * It sends, and drops what it receives. While it exists the kernel does
	 * not tell peers that nobody listens, as it would when `reader` is
	 * full.
	 */
	int tx_fd;
	uint64_t neighbours; /* all that it has sent to, as in a uet_exit */
	uint32_t polls;	     /* calls of recv so far */
	bool armed;	     /* the owner may have slept since the last recv */
	bool warned;	     /* that packets cannot leave */

	struct uet_egress egress; /* how packets leave for each destination */
	struct uet_list stash; /* bursts that met a full socket, oldest first */
	size_t stash_bytes;    /* the memory that they take */
	struct uet_reports reports;		/* for the next recv */
	uint8_t stage[UET_NET_MAX_BURST_BYTES]; /* where pieces are joined */
};

static inline struct uet_native *uet_native_of(const struct uet_net *net)
{
	return uet_container_of(net, struct uet_native, net);
}

/* The value in the entropy header. A reply repeats its request's. */
static inline uint16_t uet_native_entropy(const struct uet_native *native,
					  const struct uet_net_route *route)
{
	return route->entropy + (route->reply ? 0 : native->first_entropy);
}

/* send.c */

/* Opens tx_fd, in place of any earlier one. Returns 0 or a negative errno. */
int uet_native_open_sender(struct uet_native *native);
void uet_native_send(struct uet_net *net, const struct uet_net_burst *burst);
void uet_native_flush(struct uet_native *native);
void uet_native_drop_stash(struct uet_native *native);
/* Turns tx_fd's ICMP errors into reports. True if there were any. */
bool uet_native_drain_errors(struct uet_native *native);

#endif
