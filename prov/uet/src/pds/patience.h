/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* How long a FEP waits for an answer, and how often it may probe: patience.c.
 */
#ifndef UET_PDS_PATIENCE_H
#define UET_PDS_PATIENCE_H

#include "base/util.h"

/* Probes are never further apart, and one this late needs no budget. */
#define UET_MAX_PROBE_DELAY_NS UET_SEC

struct uet_path;
struct uet_pdc;
struct uet_pds;

/* The longest that an answer has recently taken, when it came all the same. */
struct uet_lateness {
	uint64_t peak_ns;
	uint64_t since_ns; /* when that was measured, or last halved */
};

/* A FEP's part. */
struct uet_patience {
	struct uet_lateness lateness; /* of the host that was last late */
	uint64_t refilled_ns;	      /* time has earned budget until then */
	uint64_t delivered; /* packets, since they were last turned into budget
			     */
	uint32_t job_size;  /* how many may be ahead of us at a new peer */
	uint32_t budget;    /* a probe takes UET_PROBE_PRICE of it */
};

/* A probe costs as much budget as this many delivered packets earn. */
#define UET_PROBE_PRICE 128

void uet_patience_init(struct uet_pds *pds);
/*
 * The silence on this path before a probe, after `probes` that were due.
 * `asked`: the last packet asked for an ACK.
 */
uint64_t uet_patience_delay(const struct uet_path *path, unsigned int probes,
			    bool asked);
/* How much longer to wait before a probe that is this overdue; mostly 0. */
uint64_t uet_patience_reprieve(const struct uet_pdc *pdc, uint64_t overdue_ns);
/* An answer has come `waited_ns` after its packet left. */
void uet_patience_on_answer(struct uet_path *path, uint64_t waited_ns);
/* Pays for a probe. False if it must be left out. */
bool uet_patience_allows_probe(struct uet_pdc *pdc);
/* The answer to a probe shows that something was really lost, */
void uet_patience_on_useful_probe(struct uet_pdc *pdc, struct uet_path *path);
/* or that the peer was only late. */
void uet_patience_on_needless_probe(struct uet_pdc *pdc, struct uet_path *path);

#endif
