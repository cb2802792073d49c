/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A member is a further endpoint of a node's domain, with one queue for both
 * directions. The harness does not poll it, so a thread can have it to itself.
 */
#ifndef UET_API_PROCESS_MEMBER_H
#define UET_API_PROCESS_MEMBER_H

#include "common.h"

struct member {
	struct node *node; /* which closes it */
	struct fid_ep *ep;
	struct fid_cq *cq;
	struct name name;
	fi_addr_t addr; /* its own, in the node's address vector */
	bool sleeps;	/* it waits with fi_cq_sread() */
};

/* How many CPUs the calling thread may run on. */
size_t count_cpus(void);
/* Skips the test unless the process may have a second worker. */
void need_two_cpus(void);

/* A node that has no endpoint, so that it takes no worker. */
struct node *node_open_bare(const struct node_options *options);

/* The steps of member_open(). A `cq` of NULL makes a new one. */
struct member *member_create(struct node *node, struct fid_cq *cq);
void member_name(struct member *member);
void member_enable(struct member *member);
struct member *member_open(struct node *node, struct fid_cq *cq);

/* Waits for the queue's next entry. Returns its error number or 0. */
int member_next(struct member *member, void **context, fi_addr_t *source);
/* Waits for that many entries, which must be successes. */
void member_await(struct member *member, int count);
/* One checked message between two members of a node, or to the sender. */
void member_exchange(struct member *from, struct member *to);

#endif
