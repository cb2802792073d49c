/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A set of JobIDs: an address vector's keys, or a copy made of them. */
#ifndef UET_OFI_JOBS_H
#define UET_OFI_JOBS_H

#include "base/util.h"

/* All zeros is an empty set. */
struct uet_job_set {
	uint32_t *ids; /* ascending */
	size_t count;
};

void uet_job_set_fini(struct uet_job_set *set);
bool uet_job_set_has(const struct uet_job_set *set, uint32_t job_id);
/* These two return false, with the set unchanged, when memory has run out. */
bool uet_job_set_add(struct uet_job_set *set, uint32_t job_id);
bool uet_job_set_copy(struct uet_job_set *set, const struct uet_job_set *from);
void uet_job_set_remove(struct uet_job_set *set, uint32_t job_id);

#endif
