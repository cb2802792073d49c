/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The state that limits what a FEP tells the user. Private to PDS. */
#ifndef UET_PDS_ALERT_H
#define UET_PDS_ALERT_H

#include "pds/pds.h"

#define UET_SUSPECTS 16
/* Probes are at most a second apart, so the user hears within ten seconds. */
#define UET_ALERT_AFTER_NS (7 * UET_SEC)
/* A peer that has answered before may only have paused. */
#define UET_SILENCE_ALERT_NS (60 * UET_SEC)

/* An address that has been reported, or whose packets fail their check. */
struct uet_suspect {
	struct uet_net_addr addr;
	enum uet_alert alert;
	uint32_t failures; /* packets, since first_ns */
	uint64_t first_ns; /* 0: the entry is free */
	uint64_t last_ns;
	bool reported;
};

struct uet_alerts {
	/* Each line moves this on; a line waits while it is too far ahead. */
	uint64_t spent_until_ns;
	struct uet_suspect suspects[UET_SUSPECTS]; /* by hash of the address */
};

/* A packet has failed its check. It is reported if that is no accident. */
void uet_pds_note_bad_packet(struct uet_pds *pds,
			     const struct uet_net_addr *from,
			     enum uet_alert alert);

/* A path has failed while another works. False if the line must wait. */
bool uet_pds_alert_path_down(struct uet_pds *pds,
			     const struct uet_net_addr *peer,
			     const struct uet_net_addr *local,
			     const struct uet_net_addr *remote);

#endif
