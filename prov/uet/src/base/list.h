/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Circular, intrusive, doubly linked lists. One type serves both as a list's
 * head and as the link inside an item.
 */
#ifndef UET_BASE_LIST_H
#define UET_BASE_LIST_H

#include "base/util.h"

struct uet_list {
	struct uet_list *next;
	struct uet_list *prev;
};

static inline void uet_list_init(struct uet_list *list)
{
	list->next = list;
	list->prev = list;
}

static inline bool uet_list_empty(const struct uet_list *list)
{
	return list->next == list;
}

/* For a link: whether it is on a list. */
static inline bool uet_list_linked(const struct uet_list *link)
{
	return link->next != link;
}

/* Puts link just before `at`, which for a head is the tail of its list. */
static inline void uet_list_append(struct uet_list *at, struct uet_list *link)
{
	link->prev = at->prev;
	link->next = at;
	at->prev->next = link;
	at->prev = link;
}

/* Harmless on an initialised link that is on no list. */
static inline void uet_list_remove(struct uet_list *link)
{
	link->prev->next = link->next;
	link->next->prev = link->prev;
	uet_list_init(link);
}

static inline void uet_list_move_to_tail(struct uet_list *list,
					 struct uet_list *link)
{
	uet_list_remove(link);
	uet_list_append(list, link);
}

/* Moves all of `from` to the tail of `to`. */
static inline void uet_list_splice(struct uet_list *to, struct uet_list *from)
{
	if (uet_list_empty(from))
		return;
	from->next->prev = to->prev;
	to->prev->next = from->next;
	from->prev->next = to;
	to->prev = from->prev;
	uet_list_init(from);
}

/* The first item of a list, or NULL. */
#define uet_list_first(list, type, member) \
	(uet_list_empty(list) ? NULL       \
			      : uet_container_of((list)->next, type, member))

/* `at` is declared here, as a struct uet_list pointer. */
#define uet_list_for_each(at, list)                                 \
	for (struct uet_list * (at) = (list)->next; (at) != (list); \
	     (at) = (at)->next)

/* The body may remove `at`, and no other link. */
#define uet_list_for_each_safe(at, list)                                     \
	for (struct uet_list * (at) = (list)->next, *at##_next = (at)->next; \
	     (at) != (list); (at) = at##_next, at##_next = (at)->next)

#endif
