/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A set of JobIDs as a sorted array, as it is searched for each packet and
 * seldom changes.
 */
#include "ofi/jobs.h"

#include <stdlib.h>
#include <string.h>

void uet_job_set_fini(struct uet_job_set *set)
{
	free(set->ids);
}

static int compare(const void *one, const void *other)
{
	uint32_t first = *(const uint32_t *) one,
		 second = *(const uint32_t *) other;

	return (first > second) - (first < second);
}

static uint32_t *find(const struct uet_job_set *set, uint32_t job_id)
{
	return set->count ? bsearch(&job_id, set->ids, set->count,
				    sizeof(job_id), compare)
			  : NULL;
}

bool uet_job_set_has(const struct uet_job_set *set, uint32_t job_id)
{
	return find(set, job_id);
}

bool uet_job_set_add(struct uet_job_set *set, uint32_t job_id)
{
	uint32_t *ids;
	size_t at;

	if (find(set, job_id))
		return true;
	ids = reallocarray(set->ids, set->count + 1, sizeof(*ids));
	if (!ids)
		return false;
	for (at = set->count++; at && ids[at - 1] > job_id; at--)
		ids[at] = ids[at - 1];
	ids[at] = job_id;
	set->ids = ids;
	return true;
}

bool uet_job_set_copy(struct uet_job_set *set, const struct uet_job_set *from)
{
	uint32_t *ids = NULL;

	if (from->count) {
		ids = reallocarray(NULL, from->count, sizeof(*ids));
		if (!ids)
			return false;
		memcpy(ids, from->ids, from->count * sizeof(*ids));
	}
	free(set->ids);
	*set = (struct uet_job_set){ids, from->count};
	return true;
}

void uet_job_set_remove(struct uet_job_set *set, uint32_t job_id)
{
	uint32_t *at = find(set, job_id);

	if (!at)
		return;
	set->count--;
	memmove(at, at + 1, (set->ids + set->count - at) * sizeof(*at));
}
