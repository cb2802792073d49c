/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Pairing messages with receives, oldest first on both sides. Receives with an
 * exact tag are found by hash, whatever their number. So are those that ignore
 * only a few bits, as Open MPI's all do: the hash leaves those bits out.
 * Nothing is hashed until a search gets past the oldest entry of its queue.
 */
#ifndef UET_SES_TARGET_MATCH_H
#define UET_SES_TARGET_MATCH_H

#include "base/hash.h"
#include "ses/addr.h"

/* Which messages a receive takes. */
struct uet_pattern {
	uint64_t tag;
	uint64_t ignore; /* bits of the tag that need not agree */
	struct uet_source source;
	uint32_t job_id;
	bool directed; /* only those from `source` */
	bool one_job;  /* only those with `job_id` */
};

/* A receive's place in matching. */
struct uet_posted {
	struct uet_list link; /* in `posted` */
	/* In `posted_by_key` if `hashed`; otherwise its link is in `wildcards`.
	 */
	struct uet_hash_node node;
	bool hashed;
	uint64_t serial; /* its place in the posting order */
	struct uet_pattern pattern;
};

/* A message's place in matching. */
struct uet_unexpected {
	struct uet_list link;		/* in `unexpected` */
	struct uet_hash_node by_tag;	/* in `unexpected_by_tag` */
	struct uet_hash_node by_source; /* in `unexpected_by_source` */
	uint64_t tag;
	struct uet_source source;
	uint32_t job_id;
};

/* One endpoint's tagged or untagged queues. The owner's lock guards them. */
struct uet_match {
	uint64_t unhashed_bits;	   /* bits of a tag that the hashes leave out */
	uint64_t next_serial;	   /* for the next receive */
	uint64_t salt;		   /* of the hashes */
	struct uet_list posted;	   /* all receives, oldest first */
	struct uet_list wildcards; /* those that are not hashed */
	struct uet_hash posted_by_key; /* the others, by tag and any source */
	struct uet_list unexpected;    /* all messages, oldest first */
	struct uet_hash unexpected_by_tag;    /* for receives from any source */
	struct uet_hash unexpected_by_source; /* by tag and source */
};

void uet_match_init(struct uet_match *match, struct uet_env *env,
		    uint64_t salt);
void uet_match_fini(struct uet_match *match);

void uet_match_add_posted(struct uet_match *match, struct uet_posted *posted);
void uet_match_remove_posted(struct uet_match *match,
			     struct uet_posted *posted);
struct uet_posted *uet_match_find_posted(struct uet_match *match, uint64_t tag,
					 const struct uet_source *source,
					 uint32_t job_id);

void uet_match_add_unexpected(struct uet_match *match,
			      struct uet_unexpected *message);
void uet_match_remove_unexpected(struct uet_match *match,
				 struct uet_unexpected *message);
struct uet_unexpected *
uet_match_find_unexpected(struct uet_match *match,
			  const struct uet_pattern *pattern);

#endif
