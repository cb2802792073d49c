/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The queues of posted receives and unexpected messages, and their indexes. */
#include "ses/target/match.h"

#define MAX_UNHASHED_BITS 4

void uet_match_init(struct uet_match *match, struct uet_env *env, uint64_t salt)
{
	match->unhashed_bits = 0;
	match->next_serial = 0;
	match->salt = salt;
	uet_list_init(&match->posted);
	uet_list_init(&match->wildcards);
	uet_list_init(&match->unexpected);
	uet_hash_init(&match->posted_by_key, env);
	uet_hash_init(&match->unexpected_by_tag, env);
	uet_hash_init(&match->unexpected_by_source, env);
}

void uet_match_fini(struct uet_match *match)
{
	uet_hash_fini(&match->posted_by_key);
	uet_hash_fini(&match->unexpected_by_tag);
	uet_hash_fini(&match->unexpected_by_source);
}

/* `source` is NULL for any. */
static uint64_t hash_of(const struct uet_match *match, uint64_t tag,
			const struct uet_source *source)
{
	uint64_t hash = uet_mix((tag & ~match->unhashed_bits) + match->salt);

	return source ? uet_net_addr_hash(&source->fep,
					  hash + source->initiator)
		      : hash;
}

static uint64_t hash_of_pattern(const struct uet_match *match,
				const struct uet_pattern *pattern)
{
	return hash_of(match, pattern->tag,
		       pattern->directed ? &pattern->source : NULL);
}

static bool fits(const struct uet_pattern *pattern, uint64_t tag,
		 const struct uet_source *source, uint32_t job_id)
{
	return !((pattern->tag ^ tag) & ~pattern->ignore) &&
	       (!pattern->one_job || pattern->job_id == job_id) &&
	       (!pattern->directed ||
		!memcmp(&pattern->source, source, sizeof(*source)));
}

static void index_unexpected(struct uet_match *match,
			     struct uet_unexpected *message, bool directed)
{
	if (directed)
		uet_hash_insert(&match->unexpected_by_source,
				&message->by_source,
				hash_of(match, message->tag, &message->source));
	else
		uet_hash_insert(&match->unexpected_by_tag, &message->by_tag,
				hash_of(match, message->tag, NULL));
}

static bool is_indexed(const struct uet_unexpected *message, bool directed)
{
	return uet_list_linked(directed ? &message->by_source.link
					: &message->by_tag.link);
}

static void unindex_unexpected(struct uet_match *match,
			       struct uet_unexpected *message)
{
	uet_hash_remove(&match->unexpected_by_tag, &message->by_tag);
	uet_hash_remove(&match->unexpected_by_source, &message->by_source);
}

/* Oldest first, so that equal keys stay in order. */
static void rehash(struct uet_match *match)
{
	/* The next search indexes these again. */
	uet_list_for_each(at, &match->unexpected)
		unindex_unexpected(
			match,
			uet_container_of(at, struct uet_unexpected, link));
	uet_list_for_each(at, &match->posted) {
		struct uet_posted *posted =
			uet_container_of(at, struct uet_posted, link);

		if (!posted->hashed)
			continue;
		uet_hash_remove(&match->posted_by_key, &posted->node);
		uet_hash_insert(&match->posted_by_key, &posted->node,
				hash_of_pattern(match, &posted->pattern));
	}
}

/* Whether the hash finds all that the pattern fits; it may be made to. */
static bool can_hash(struct uet_match *match, const struct uet_pattern *pattern)
{
	uint64_t bits = match->unhashed_bits | pattern->ignore;

	if (bits == match->unhashed_bits)
		return true;
	if (__builtin_popcountll(bits) > MAX_UNHASHED_BITS)
		return false;
	match->unhashed_bits = bits;
	rehash(match);
	return true;
}

void uet_match_add_posted(struct uet_match *match, struct uet_posted *posted)
{
	posted->serial = match->next_serial++;
	posted->hashed = false;
	uet_list_init(&posted->node.link);
	uet_list_append(&match->posted, &posted->link);
}

static void index_posted(struct uet_match *match, struct uet_posted *posted)
{
	posted->hashed = can_hash(match, &posted->pattern);
	if (posted->hashed)
		uet_hash_insert(&match->posted_by_key, &posted->node,
				hash_of_pattern(match, &posted->pattern));
	else
		uet_list_append(&match->wildcards, &posted->node.link);
}

/* Those that are not indexed yet are the newest. */
static void index_all_posted(struct uet_match *match)
{
	struct uet_list *at = &match->posted;

	while (at->prev != &match->posted &&
	       !uet_list_linked(
		       &uet_container_of(at->prev, struct uet_posted, link)
				->node.link))
		at = at->prev;
	for (; at != &match->posted; at = at->next)
		index_posted(match,
			     uet_container_of(at, struct uet_posted, link));
}

void uet_match_remove_posted(struct uet_match *match, struct uet_posted *posted)
{
	uet_list_remove(&posted->link);
	if (posted->hashed)
		uet_hash_remove(&match->posted_by_key, &posted->node);
	else
		uet_list_remove(&posted->node.link);
}

/* A receive under this hash that fits and is older than `best`; else `best`. */
static struct uet_posted *older_hashed(const struct uet_match *match,
				       uint64_t hash, uint64_t tag,
				       const struct uet_source *source,
				       uint32_t job_id, struct uet_posted *best)
{
	struct uet_hash_node *node = NULL;

	while ((node = uet_hash_next(&match->posted_by_key, hash, node))) {
		struct uet_posted *posted =
			uet_container_of(node, struct uet_posted, node);

		if (best && posted->serial > best->serial)
			break;
		if (fits(&posted->pattern, tag, source, job_id))
			return posted;
	}
	return best;
}

struct uet_posted *uet_match_find_posted(struct uet_match *match, uint64_t tag,
					 const struct uet_source *source,
					 uint32_t job_id)
{
	struct uet_posted *best =
		uet_list_first(&match->posted, struct uet_posted, link);

	if (!best || fits(&best->pattern, tag, source, job_id))
		return best;
	index_all_posted(match);
	best = older_hashed(match, hash_of(match, tag, source), tag, source,
			    job_id, NULL);
	best = older_hashed(match, hash_of(match, tag, NULL), tag, source,
			    job_id, best);
	uet_list_for_each(at, &match->wildcards) {
		struct uet_posted *posted =
			uet_container_of(at, struct uet_posted, node.link);

		if (best && posted->serial > best->serial)
			break;
		if (fits(&posted->pattern, tag, source, job_id))
			return posted;
	}
	return best;
}

void uet_match_add_unexpected(struct uet_match *match,
			      struct uet_unexpected *message)
{
	uet_list_append(&match->unexpected, &message->link);
	uet_list_init(&message->by_tag.link);
	uet_list_init(&message->by_source.link);
	/* The next search is likely to index it where it did the others. */
	if (match->unexpected_by_tag.count)
		uet_hash_prefetch(&match->unexpected_by_tag,
				  hash_of(match, message->tag, NULL));
	if (match->unexpected_by_source.count)
		uet_hash_prefetch(
			&match->unexpected_by_source,
			hash_of(match, message->tag, &message->source));
}

/* Only in the table that the search needs: each costs cache misses. */
static void index_all_unexpected(struct uet_match *match, bool directed)
{
	struct uet_list *at = &match->unexpected;

	while (at->prev != &match->unexpected &&
	       !is_indexed(
		       uet_container_of(at->prev, struct uet_unexpected, link),
		       directed))
		at = at->prev;
	for (; at != &match->unexpected; at = at->next)
		index_unexpected(
			match,
			uet_container_of(at, struct uet_unexpected, link),
			directed);
}

void uet_match_remove_unexpected(struct uet_match *match,
				 struct uet_unexpected *message)
{
	uet_list_remove(&message->link);
	unindex_unexpected(match, message);
}

static struct uet_unexpected *find_hashed(const struct uet_match *match,
					  const struct uet_pattern *pattern)
{
	const struct uet_hash *table = pattern->directed
					       ? &match->unexpected_by_source
					       : &match->unexpected_by_tag;
	uint64_t hash = hash_of_pattern(match, pattern);
	struct uet_hash_node *node = NULL;

	while ((node = uet_hash_next(table, hash, node))) {
		struct uet_unexpected *message =
			pattern->directed
				? uet_container_of(node, struct uet_unexpected,
						   by_source)
				: uet_container_of(node, struct uet_unexpected,
						   by_tag);

		if (fits(pattern, message->tag, &message->source,
			 message->job_id))
			return message;
	}
	return NULL;
}

struct uet_unexpected *
uet_match_find_unexpected(struct uet_match *match,
			  const struct uet_pattern *pattern)
{
	struct uet_unexpected *oldest =
		uet_list_first(&match->unexpected, struct uet_unexpected, link);

	if (!oldest ||
	    fits(pattern, oldest->tag, &oldest->source, oldest->job_id))
		return oldest;
	if (can_hash(match, pattern)) {
		index_all_unexpected(match, pattern->directed);
		return find_hashed(match, pattern);
	}
	uet_list_for_each(at, &match->unexpected) {
		struct uet_unexpected *message =
			uet_container_of(at, struct uet_unexpected, link);

		if (fits(pattern, message->tag, &message->source,
			 message->job_id))
			return message;
	}
	return NULL;
}
