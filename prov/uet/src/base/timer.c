/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The pairing heap behind the timers: a tree whose root is the earliest one,
 * and in which each timer is due no later than its children.
 */
#include "base/timer.h"

void uet_timer_init(struct uet_timer *timer,
		    void (*fire)(struct uet_timer *timer))
{
	*timer = (struct uet_timer){.due_ns = UET_NEVER, .fire = fire};
}

/* Joins two heaps. The result's own `next` and `prev` are left undefined. */
static struct uet_timer *meld(struct uet_timer *a, struct uet_timer *b)
{
	struct uet_timer *parent, *child;

	if (!a || !b)
		return a ? a : b;
	parent = b->due_ns < a->due_ns ? b : a;
	child = parent == a ? b : a;
	child->prev = parent;
	child->next = parent->child;
	if (parent->child)
		parent->child->prev = child;
	parent->child = child;
	return parent;
}

/* In pairs from the left, then from the right: this keeps the heap flat. */
static struct uet_timer *meld_siblings(struct uet_timer *first)
{
	struct uet_timer *pairs = NULL;
	struct uet_timer *root = NULL;

	while (first) {
		struct uet_timer *second = first->next;
		struct uet_timer *rest = second ? second->next : NULL;
		struct uet_timer *pair = meld(first, second);

		pair->next = pairs;
		pairs = pair;
		first = rest;
	}
	while (pairs) {
		struct uet_timer *rest = pairs->next;

		root = meld(root, pairs);
		pairs = rest;
	}
	return root;
}

void uet_timer_cancel(struct uet_timers *timers, struct uet_timer *timer)
{
	if (timer->due_ns == UET_NEVER)
		return;
	if (timer == timers->root) {
		timers->root = NULL;
	} else {
		if (timer->prev->child == timer)
			timer->prev->child = timer->next;
		else
			timer->prev->next = timer->next;
		if (timer->next)
			timer->next->prev = timer->prev;
	}
	timers->root = meld(timers->root, meld_siblings(timer->child));
	uet_timer_init(timer, timer->fire);
}

void uet_timer_arm(struct uet_timers *timers, struct uet_timer *timer,
		   uint64_t due_ns)
{
	uet_timer_cancel(timers, timer);
	timer->due_ns = due_ns;
	if (due_ns != UET_NEVER)
		timers->root = meld(timers->root, timer);
}

void uet_timers_run(struct uet_timers *timers, uint64_t now_ns, size_t limit)
{
	while (limit-- && timers->root && timers->root->due_ns <= now_ns) {
		struct uet_timer *timer = timers->root;

		uet_timer_cancel(timers, timer);
		timer->fire(timer);
	}
}
