/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The parts of long messages that are registered, so that the NIC reads them in
 * place. A registration never outlives its message, so the application's
 * mappings need no watching. The worker's lock guards all of this.
 */
#ifndef UET_NET_VERBS_LOANS_H
#define UET_NET_VERBS_LOANS_H

#include "net/net.h"
#include "net/verbs/lib.h"

#define UET_VERBS_WINDOWS 32
/* Windows are from UET_NET_MIN_LOAN to 16 MiB long: so many powers of two. */
#define UET_VERBS_WINDOW_SIZES 7
/* A packet's headers, its data and its trailer. */
#define UET_VERBS_GATHER_SGES 3

struct uet_verbs;

/* A part of a message on loan. */
struct uet_window {
	uintptr_t message; /* 0 in a free entry */
	struct uet_net_piece bytes;
	struct ibv_mr *mr; /* NULL if this part is copied */
	uint64_t spent_ns; /* on registering it */
	bool superseded;   /* the message has gone on to a later window */
};

/* What registering a window of one size has cost. */
struct uet_window_cost {
	uint64_t ns_per_mib; /* with its deregistration; 0 until known */
	uint32_t copied;     /* windows since it was last tried */
};

struct uet_loans {
	uint64_t room;		  /* how many more bytes may be pinned */
	uint64_t copy_ns_per_mib; /* 0 until known */
	struct uet_window_cost costs[UET_VERBS_WINDOW_SIZES];
	struct uet_window windows[UET_VERBS_WINDOWS];
};

/* Sets `room`, for a device that can gather. */
void uet_loans_allow(struct uet_verbs *nic);
/* The registered window for a burst of this loan; NULL if it is copied. */
const struct uet_window *uet_loans_window(struct uet_verbs *nic,
					  const struct uet_net_burst *burst);
/* A burst of a loan was copied in this time. */
void uet_loans_note_copy(struct uet_loans *loans, uint32_t bytes,
			 uint64_t spent_ns);
void uet_verbs_end_loan(struct uet_net *net, uintptr_t message);
void uet_loans_fini(struct uet_verbs *nic);

static inline bool uet_window_holds(const struct uet_window *window,
				    const uint8_t *base, size_t len)
{
	uintptr_t offset = (uintptr_t) base - (uintptr_t) window->bytes.base;

	return offset <= window->bytes.len && len <= window->bytes.len - offset;
}

#endif
