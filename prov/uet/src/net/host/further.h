/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Chooses the interfaces that an endpoint uses beside its home. */
#ifndef UET_NET_HOST_FURTHER_H
#define UET_NET_HOST_FURTHER_H

#include "net/host/iface.h"
#include "wire/path_hdr.h"

/* Plain data, which may be copied. */
struct uet_further {
	/* The filter selects them, so the slower ones carry data too. */
	bool listed;
	uint32_t count;
	struct uet_iface ifaces[UET_MAX_RAILS - 1]; /* best first */
};

/*
 * Chooses among `all`, the host's addresses with the better ones first, as
 * uet_iface_list_all() gives them. `max_rails` counts the home. It asks the
 * system nothing.
 */
void uet_further_choose(const struct uet_iface *home,
			const struct uet_iface_list *all, const char *filter,
			uint32_t max_rails, struct uet_further *further);
/*
 * The same for this host; of the query, only the backend and the filter count.
 * Returns 0, or a negative errno with no interface chosen.
 */
int uet_further_find(struct uet_env *env, const struct uet_iface_query *query,
		     const struct uet_iface *home, uint32_t max_rails,
		     struct uet_further *further);
/* For people: why uet_further_choose() has left out this one of `all`. */
const char *uet_further_why_not(const struct uet_iface *iface,
				const struct uet_iface *home,
				const struct uet_iface_list *all,
				const char *filter,
				const struct uet_further *further);
/* Whether both have the same addresses, in any order, on the same terms. */
bool uet_further_equal(const struct uet_further *a,
		       const struct uet_further *b);

#endif
