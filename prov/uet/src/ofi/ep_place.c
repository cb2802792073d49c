/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Gives an endpoint its worker: the one that already feeds its queue, or else
 * one of its own.
 *
 * fi_endpoint has attached it to some FEP, so that any fault showed there. It
 * gets to its worker by taking that FEP along, if it is the only user, or by
 * changing to another FEP, if nobody knows its address yet. If it can do
 * neither it stays, which is always correct.
 */
#include "ofi/cntr.h"
#include "ofi/cq.h"
#include "ofi/ep.h"

#define MAX_GUARDS (2 + UET_COUNTERS)

/* Of its queues and then its counters, one for each binding. */
static size_t list_guards(const struct uet_ep *ep,
			  struct uet_guard *guards[MAX_GUARDS])
{
	size_t count = 0;

	if (ep->rx.cq)
		guards[count++] = &ep->rx.cq->guard;
	if (ep->tx.cq)
		guards[count++] = &ep->tx.cq->guard;
	for (size_t i = 0; i < UET_COUNTERS; i++) {
		if (ep->counters[i])
			guards[count++] = &ep->counters[i]->guard;
	}
	return count;
}

void uet_ep_set_worker(struct uet_ep *ep, struct uet_worker *to)
{
	struct uet_guard *guards[MAX_GUARDS];
	size_t count = list_guards(ep, guards);
	struct uet_worker *from = ep->worker;

	if (from == to)
		return;
	uet_roster_add(&ep->domain->roster, to);
	for (size_t i = 0; i < count; i++) {
		uet_guard_add(guards[i], to);
		uet_guard_remove(guards[i], from);
	}
	from->load -= ep->placed;
	to->load += ep->placed;
	ep->worker = to;
	uet_roster_remove(&ep->domain->roster, from);
}

/* Threads that have their own queues may still count into one counter. */
static struct uet_worker *home_of(const struct uet_ep *ep)
{
	struct uet_guard *guards[MAX_GUARDS];
	size_t count = list_guards(ep, guards);

	if (ep->rx.cq || ep->tx.cq)
		count = !!ep->rx.cq + !!ep->tx.cq;
	for (size_t i = 0; i < count; i++) {
		if (guards[i]->roster.home)
			return guards[i]->roster.home;
	}
	return ep->domain->is_serial ? ep->domain->roster.home : NULL;
}

void uet_ep_make_home(struct uet_ep *ep)
{
	struct uet_guard *guards[MAX_GUARDS];
	size_t count = list_guards(ep, guards);

	for (size_t i = 0; i < count; i++) {
		if (!guards[i]->roster.home)
			guards[i]->roster.home = ep->worker;
	}
	if (!ep->domain->roster.home)
		ep->domain->roster.home = ep->worker;
}

static void stop_growing(struct uet_crew *crew, const char *why)
{
	crew->is_full = true;
	UET_INFO(EP_CTRL, "further endpoints share the workers on %s: %s",
		 crew->workers[0]->iface.name, why);
}

/* An unused worker, a new one, or else the least used. */
static struct uet_worker *find_worker(const struct uet_ep *ep)
{
	struct uet_crew *crew = ep->domain->crew;
	struct uet_worker *best = ep->worker;
	int error;

	uet_crew_for_each(worker, crew, crew->all) {
		/* An unused one may be the one that got no FEP. */
		if (worker->load < best->load &&
		    (worker->load || !crew->is_full))
			best = worker;
	}
	if (!best->load || !uet_crew_may_grow(crew, &ep->domain->params.fep))
		return best;
	error = uet_crew_grow(crew, &best);
	if (error)
		stop_growing(crew, strerror(-error));
	return best;
}

static void take_fep_along(struct uet_ep *ep, struct uet_worker *to)
{
	struct uet_domain *domain = ep->domain;
	struct uet_failure failure;
	uint64_t held;

	if (uet_fep_prepare_move(to, &failure)) {
		stop_growing(domain->crew, failure.text);
		return;
	}
	held = uet_domain_lock(domain, to->bit);
	if (!uet_fep_move(ep->fep, to))
		uet_ep_set_worker(ep, to);
	uet_domain_unlock(domain, held);
}

/* Takes a use of a FEP on `to` that is like the endpoint's, or gives NULL. */
static struct uet_fep *get_twin(const struct uet_ep *ep, struct uet_worker *to,
				const struct uet_keys *keys)
{
	const struct uet_params params = uet_ep_params(ep);
	struct uet_fep_request request = {.params = &params,
					  .keys = keys,
					  .further = &ep->fep->rails.wanted,
					  .slot = UET_SLOT_ANY};
	struct uet_fep *fep = uet_fep_share(to->crew, to->bit, &request);

	if (fep)
		return fep;
	if (to->crew->is_full)
		return NULL;
	if (uet_slot_can_be_spared(ep->fep->net->addr.slot)) {
		if (uet_fep_open(to, &request, &fep)) {
			stop_growing(to->crew, request.failure.text);
			return NULL;
		}
		if (uet_slot_can_be_spared(fep->net->addr.slot))
			return fep;
		uet_fep_release(fep);
	}
	stop_growing(to->crew, "other processes need the address's slots");
	return NULL;
}

static void change_fep(struct uet_ep *ep, struct uet_worker *to)
{
	const struct uet_keyring *keyring = ep->fep->keyring;
	struct uet_fep *twin = NULL;
	struct uet_keys *keys;

	uet_worker_lock(ep->worker);
	keys = keyring ? uet_keys_copy(uet_keyring_keys(keyring)) : NULL;
	uet_worker_unlock(ep->worker);
	if (keys || !keyring)
		twin = get_twin(ep, to, keys);
	uet_keys_free(keys);
	if (twin)
		uet_ep_reattach(ep, twin);
}

/* A FEP whose keys fix its identity can have no twin. */
static bool may_change_fep(const struct uet_ep *ep)
{
	return !ep->placed && ep->config.naming == UET_NAME_DRAWN &&
	       !(ep->fep->keyring &&
		 uet_keyring_is_exclusive(ep->fep->keyring));
}

void uet_ep_place(struct uet_ep *ep)
{
	struct uet_domain *domain = ep->domain;
	uint64_t held = uet_domain_lock(domain, 0);
	struct uet_worker *to = home_of(ep);
	bool is_alone = ep->fep->users == 1;
	bool may_move = (is_alone || may_change_fep(ep)) &&
			!domain->params.fep.strict &&
			!uet_crew_is_forked(domain->crew);

	UET_ASSERT(uet_lock_is_held(UET_LOCK_SETUP) && !ep->enabled);
	uet_domain_unlock(domain, held);
	if (may_move && !to && !ep->placed)
		to = find_worker(ep);
	if (may_move && to && to != ep->worker) {
		if (is_alone)
			take_fep_along(ep, to);
		else
			change_fep(ep, to);
	}
	ep->worker->load += !ep->placed;
	ep->placed = true;
}
