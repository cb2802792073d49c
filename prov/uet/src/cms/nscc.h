/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* NSCC: the sender's window, driven by delay, ECN marks, trims and losses. */
#ifndef UET_CMS_NSCC_H
#define UET_CMS_NSCC_H

#include "cms/cms.h"

/* The network for which the specification states its gains. */
#define UET_NSCC_REFERENCE_BDP 150000.0F
#define UET_NSCC_REFERENCE_RTT_NS 12000.0F

/* What one ACK says about the network. */
struct uet_nscc_sample {
	uint32_t bytes;
	float delay_ns;
	bool marked;
	bool may_grow;
};

/* The specification's parameters, from the configured base RTT. */
void uet_nscc_configure(struct uet_ccc *ccc);
void uet_nscc_set_window(struct uet_nscc *nscc, double window);
/* The first steps for an ACK, which need no RTT sample. */
void uet_nscc_count(struct uet_ccc *ccc, const struct uet_cms_ack *ack);
/* The last steps, once the base RTT and average delay are up to date. */
void uet_nscc_react(struct uet_ccc *ccc, const struct uet_nscc_sample *sample,
		    uint64_t now_ns);
/* True if it set the window, or the feedback is from before it last did. */
bool uet_nscc_quick_adapt(struct uet_ccc *ccc, bool marked, uint64_t now_ns);
/* Takes a packet that is gone off the feedback still to be ignored. */
void uet_nscc_skip(struct uet_nscc *nscc, uint32_t bytes);

/* All the steps as specified. adapt.h has their counterparts. */
void uet_nscc_on_ack(struct uet_ccc *ccc, const struct uet_cms_ack *ack,
		     uint64_t now_ns);
void uet_nscc_on_loss(struct uet_ccc *ccc, bool trimmed, uint32_t bytes,
		      uint64_t now_ns);

#endif
