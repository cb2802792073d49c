/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Registers long messages a window at a time, where that measures cheaper than
 * copying them. Both costs differ widely with the device and the size of pages.
 */
#include <sys/resource.h>

#include "net/verbs/state.h"

#define MAX_WINDOW (UET_NET_MIN_LOAN << (UET_VERBS_WINDOW_SIZES - 1))
/* Most locked memory is left to the application and to later endpoints. */
#define LOCKED_SHARE 8
#define COPIES_BETWEEN_TRIES 64
/* The weight of the old cost in each mean, and how far one sample can lift it.
 */
#define SMOOTHING 4

void uet_loans_allow(struct uet_verbs *nic)
{
	struct rlimit locked;

	/* Otherwise libibverbs would hide the message's pages from a fork. */
	if (nic->ibv->is_fork_initialized() == IBV_FORK_UNNEEDED &&
	    !getrlimit(RLIMIT_MEMLOCK, &locked))
		nic->loans.room = locked.rlim_cur / LOCKED_SHARE;
}

static void add_sample(uint64_t *ns_per_mib, size_t bytes, uint64_t spent_ns)
{
	uint64_t sample = UET_MAX(spent_ns * UET_MIB / bytes, 1);

	if (!*ns_per_mib || sample < *ns_per_mib / SMOOTHING)
		*ns_per_mib = sample;
	else
		*ns_per_mib = ((SMOOTHING - 1) * *ns_per_mib +
			       UET_MIN(sample, SMOOTHING * *ns_per_mib)) /
			      SMOOTHING;
}

void uet_loans_note_copy(struct uet_loans *loans, uint32_t bytes,
			 uint64_t spent_ns)
{
	add_sample(&loans->copy_ns_per_mib, bytes, spent_ns);
}

static struct uet_window_cost *cost_of(struct uet_loans *loans, size_t len)
{
	return &loans->costs[63 - __builtin_clzll(len / UET_NET_MIN_LOAN)];
}

static bool is_worth_registering(struct uet_loans *loans, size_t len)
{
	struct uet_window_cost *cost = cost_of(loans, len);

	if (len > loans->room || !loans->copy_ns_per_mib)
		return false;
	if (cost->ns_per_mib >= loans->copy_ns_per_mib &&
	    ++cost->copied < COPIES_BETWEEN_TRIES)
		return false;
	cost->copied = 0;
	return true;
}

static void register_window(struct uet_verbs *nic, struct uet_window *window)
{
	struct uet_loans *loans = &nic->loans;
	uint64_t began_ns = nic->env->now_ns(nic->env);

	window->mr = nic->ibv->reg_mr(nic->pd, (void *) window->bytes.base,
				      window->bytes.len, 0);
	window->spent_ns = nic->env->now_ns(nic->env) - began_ns;
	if (window->mr)
		loans->room -= window->bytes.len;
	else
		cost_of(loans, window->bytes.len)->ns_per_mib = UET_SEC;
}

/*
 * Packets that wait in software get their data by a copy. One that the NIC has
 * yet to send fails with its queue pair, which restarts. That is rare: its
 * message has failed, or a resend has overtaken it.
 */
static void close_window(struct uet_verbs *nic, struct uet_window *window)
{
	struct uet_loans *loans = &nic->loans;
	uint64_t began_ns = nic->env->now_ns(nic->env);

	if (window->mr) {
		uet_verbs_stop_gathering(nic, window);
		nic->ibv->dereg_mr(window->mr);
		loans->room += window->bytes.len;
		add_sample(&cost_of(loans, window->bytes.len)->ns_per_mib,
			   window->bytes.len,
			   window->spent_ns + nic->env->now_ns(nic->env) -
				   began_ns);
	}
	*window = (struct uet_window){0};
}

/* The window before the new one stays, as packets from it may be queued. */
static struct uet_window *make_way(struct uet_verbs *nic, uintptr_t message)
{
	struct uet_window *spare = NULL;

	for (size_t i = 0; i < UET_VERBS_WINDOWS; i++) {
		struct uet_window *window = &nic->loans.windows[i];

		if (window->message == message && window->mr &&
		    !window->superseded)
			window->superseded = true;
		else if (window->message == message)
			close_window(nic, window);
		if (!window->message && !spare)
			spare = window;
	}
	return spare;
}

const struct uet_window *uet_loans_window(struct uet_verbs *nic,
					  const struct uet_net_burst *burst)
{
	const struct uet_net_loan *loan = &burst->loan;
	size_t len = UET_MIN(loan->bytes.len, MAX_WINDOW);
	struct uet_window *window;

	for (size_t i = 0; i < UET_VERBS_WINDOWS; i++) {
		window = &nic->loans.windows[i];
		if (window->message == loan->message &&
		    uet_window_holds(window, loan->bytes.base,
				     UET_MIN(len, burst->len)))
			return window->mr ? window : NULL;
	}
	if (len < UET_NET_MIN_LOAN || !(window = make_way(nic, loan->message)))
		return NULL;
	*window = (struct uet_window){.message = loan->message,
				      .bytes = {loan->bytes.base, len}};
	if (is_worth_registering(&nic->loans, len))
		register_window(nic, window);
	return window->mr ? window : NULL;
}

void uet_verbs_end_loan(struct uet_net *net, uintptr_t message)
{
	struct uet_verbs *nic = uet_verbs_of(net);

	for (size_t i = 0; i < UET_VERBS_WINDOWS; i++)
		if (nic->loans.windows[i].message == message)
			close_window(nic, &nic->loans.windows[i]);
}

void uet_loans_fini(struct uet_verbs *nic)
{
	for (size_t i = 0; i < UET_VERBS_WINDOWS; i++)
		close_window(nic, &nic->loans.windows[i]);
}
