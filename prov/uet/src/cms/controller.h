/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What a congestion controller implements. A controller decides how many bytes
 * may be in flight to one peer. cms.c counts those bytes, and applies credit
 * and path selection on top.
 *
 * To add one, define its uet_controller_ops in a new file and name them in a
 * row of UET_CC_TABLE (config.h). A controller owns ccc->window,
 * ccc->burst_bytes and its private state, and may set ccc->paced_until_ns.
 */
#ifndef UET_CMS_CONTROLLER_H
#define UET_CMS_CONTROLLER_H

#include "cms/cms.h"

/* Why a packet was written off, as far as it concerns the window. */
enum uet_loss_cause {
	/* The window is not to blame: a path known to be bad, or a refusal. */
	UET_LOSS_EXCUSED,
	UET_LOSS_DROPPED, /* later packets arrived without it */
	UET_LOSS_TRIMMED, /* a full queue cut it down to its headers */
	UET_LOSS_SILENCE, /* nothing came back; the peer may only be slow */
};

struct uet_controller_ops {
	/* Sets ccc->window and ccc->burst_bytes. The state starts zeroed. */
	void (*init)(struct uet_ccc *ccc, uint64_t now_ns);
	/* Bytes that the window lets leave now; not above 0 if it is shut. */
	int64_t (*room)(const struct uet_ccc *ccc);
	/* A sender with more to send than room() waits for this much: >= 1. */
	int64_t (*least_room)(const struct uet_ccc *ccc);
	/* For these two, ccc->in_flight no longer counts the packets. */
	void (*on_ack)(struct uet_ccc *ccc, const struct uet_cms_ack *ack,
		       uint64_t now_ns);
	void (*on_loss)(struct uet_ccc *ccc, enum uet_loss_cause cause,
			uint32_t bytes, uint64_t now_ns);

	/* The rest may be NULL. */

	/* ccc->packet_bytes or ccc->peer_capacity may have changed.
	 */
	void (*on_peer_limits)(struct uet_ccc *ccc, uint32_t old_packet_bytes);
	/* A packet leaves. ccc->in_flight does not count it yet. */
	void (*on_send)(struct uet_ccc *ccc, uint32_t bytes, uint64_t now_ns);
	/* The sender would have sent more, had the window allowed it. */
	void (*on_window_limited)(struct uet_ccc *ccc);
	/* A packet that met with silence was lost, and not only late. */
	void (*on_proven_loss)(struct uet_ccc *ccc, uint32_t bytes,
			       uint64_t now_ns);
	/* A packet that was reported as dropped was only late. */
	void (*on_spurious_loss)(struct uet_ccc *ccc, uint32_t bytes);
	/* Amends the FEP's credit parameters, which suit software hosts. */
	void (*tune_credit)(const struct uet_cms *cms,
			    struct uet_credit_params *params);
};

/* For cms.c: nothing is in flight, and the peer had told of other senders. */
void uet_share_on_restart(struct uet_ccc *ccc, uint64_t now_ns);

#define UET_CONTROLLER_DECLARE(name, cc, controller) \
	extern const struct uet_controller_ops controller;
/* Several rows may name one controller. */
/* NOLINTNEXTLINE(readability-redundant-declaration) */
UET_CC_TABLE(UET_CONTROLLER_DECLARE)
/* It has no row, since a name is not enough to set it up. */
extern const struct uet_controller_ops uet_controller_specified;

/* Defines `type *name(ccc)`, which finds a controller's private state. */
#define UET_CONTROLLER_STATE(name, type)                                   \
	static inline __typeof__(type) *name(struct uet_ccc *ccc)          \
	{                                                                  \
		_Static_assert(sizeof(type) <= UET_CONTROLLER_STATE_BYTES, \
			       "the state must fit in a context");         \
		return (__typeof__(type) *) ccc->controller_state;         \
	}

#endif
