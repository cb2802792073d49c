/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Takes, fills, copies and returns the chunks of a FEP's transfers. */
#include "ses/staging.h"

#define FETCH_AHEAD_BYTES (2 * UET_CHUNK_BYTES)
/* So many chunks that have been sent are kept, for resends. */
#define SPENT_CHUNKS 4
/* A chunk with more separate runs of bytes is stored as it is. */
#define MAX_RUNS 64

enum role {
	FETCHED,
	SPENT, /* fetched, and read to its end */
	FILLING,
	STORED,
};

struct run {
	uint32_t start;
	uint32_t end;
};

/* A chunk, and the part of a span that it stands for. */
struct staged {
	struct uet_list link; /* in ses->staged, oldest first */
	struct uet_ses_ep *ep;
	uintptr_t id;
	struct uet_chunk *chunk;
	struct uet_span span;
	size_t start; /* in the span; a multiple of UET_CHUNK_BYTES */
	enum role role;
	enum uet_copy_state state;
	uint32_t run_count;
	struct run runs[MAX_RUNS]; /* that have been filled; none touch */
};

/* Bytes of a buffer that lie in one span and in one chunk's part of it. */
struct piece {
	const struct uet_span *span;
	size_t start; /* of that part */
	size_t at;    /* from there */
	size_t len;
};

static size_t part_len(const struct uet_span *span, size_t start)
{
	return UET_MIN(span->len - start, UET_CHUNK_BYTES);
}

static bool cut_piece(const struct uet_buffer *buffer, size_t offset,
		      size_t most, struct piece *piece)
{
	piece->span = uet_buffer_locate(buffer, &offset);
	if (!piece->span)
		return false;
	piece->at = offset % UET_CHUNK_BYTES;
	piece->start = offset - piece->at;
	piece->len =
		UET_MIN(most, part_len(piece->span, piece->start) - piece->at);
	return true;
}

static struct staged *staged_of(struct uet_list *link)
{
	return uet_container_of(link, struct staged, link);
}

static enum uet_copy_state poll_copies(struct staged *staged, bool wait)
{
	struct uet_ses_user *user = staged->ep->user;

	if (staged->state == UET_COPY_BUSY)
		staged->state = user->poll_chunk(user, staged->chunk, wait);
	return staged->state;
}

static void release(struct staged *staged)
{
	struct uet_ses_ep *ep = staged->ep;

	poll_copies(staged, true);
	ep->user->return_chunk(ep->user, staged->chunk);
	uet_list_remove(&staged->link);
	uet_free(ep->ses->env, staged);
}

static struct staged *find(const struct uet_transfer *transfer,
			   const struct piece *piece)
{
	uet_list_for_each(at, &transfer->ep->ses->staged) {
		struct staged *staged = staged_of(at);

		if (staged->id == transfer->id && staged->role != STORED &&
		    staged->start == piece->start &&
		    staged->span.base == piece->span->base &&
		    staged->span.len == piece->span->len)
			return staged;
	}
	return NULL;
}

/* A store that failed stays, until its transfer has learnt of that. */
static void release_finished(struct uet_ses *ses, size_t spent_to_keep)
{
	size_t spent = 0;

	for (struct uet_list *at = ses->staged.prev; at != &ses->staged;) {
		struct staged *staged = staged_of(at);

		at = at->prev;
		if (staged->role == SPENT
			    ? ++spent > spent_to_keep
			    : staged->role == STORED &&
				      poll_copies(staged, false) ==
					      UET_COPY_DONE)
			release(staged);
	}
}

static struct uet_chunk *take_chunk(struct uet_ses_ep *ep,
				    const struct uet_span *span)
{
	struct uet_chunk *chunk;

	release_finished(ep->ses, SPENT_CHUNKS);
	chunk = ep->user->take_chunk(ep->user, span);
	if (chunk)
		return chunk;
	release_finished(ep->ses, 0);
	return ep->user->take_chunk(ep->user, span);
}

static struct staged *add(const struct uet_transfer *transfer,
			  const struct piece *piece, enum role role)
{
	struct uet_ses_ep *ep = transfer->ep;
	struct uet_chunk *chunk = take_chunk(ep, piece->span);
	struct staged *staged =
		chunk ? uet_zalloc(ep->ses->env, sizeof(*staged)) : NULL;

	if (!staged) {
		if (chunk)
			ep->user->return_chunk(ep->user, chunk);
		return NULL;
	}
	staged->ep = ep;
	staged->id = transfer->id;
	staged->chunk = chunk;
	staged->span = *piece->span;
	staged->start = piece->start;
	staged->role = role;
	uet_list_append(&ep->ses->staged, &staged->link);
	return staged;
}

static void start_copy(struct staged *staged, struct run run, bool to_device)
{
	const struct uet_chunk_copy copy = {staged->start + run.start,
					    run.start, run.end - run.start,
					    to_device};
	struct uet_ses_user *user = staged->ep->user;

	user->start_copy(user, staged->chunk, &staged->span, &copy);
	staged->state = UET_COPY_BUSY;
}

bool uet_staging_fetch(const struct uet_transfer *transfer, size_t offset,
		       size_t len)
{
	bool ready = true;
	struct piece piece;

	for (size_t done = 0;
	     done < len + FETCH_AHEAD_BYTES &&
	     cut_piece(transfer->buffer, offset + done, SIZE_MAX, &piece);
	     done += piece.len) {
		struct staged *staged;

		if (!piece.span->device_kind)
			continue;
		staged = find(transfer, &piece);
		if (!staged) {
			staged = add(transfer, &piece, FETCHED);
			if (!staged)
				break;
			start_copy(staged,
				   (struct run){0, piece.at + piece.len},
				   false);
		}
		if (done < len && poll_copies(staged, false) == UET_COPY_BUSY)
			ready = false;
	}
	return ready;
}

static bool read_range(const struct uet_transfer *transfer, size_t offset,
		       uint8_t *to, size_t len)
{
	struct piece piece;

	for (size_t done = 0; done < len; done += piece.len) {
		struct staged *staged;

		if (!cut_piece(transfer->buffer, offset + done, len - done,
			       &piece))
			return false;
		staged = find(transfer, &piece);
		if (!staged) {
			if (!uet_buffer_read(transfer->ep->user,
					     transfer->buffer, offset + done,
					     to + done, piece.len))
				return false;
			continue;
		}
		if (poll_copies(staged, true) == UET_COPY_FAILED)
			return false;
		memcpy(to + done, staged->chunk->bytes + piece.at, piece.len);
		if (piece.at + piece.len == part_len(piece.span, piece.start))
			staged->role = SPENT;
	}
	return true;
}

bool uet_staging_gather(const struct uet_transfer *transfer, size_t offset,
			size_t len, struct uet_pds_content *content)
{
	const uint8_t *direct =
		uet_buffer_direct(transfer->buffer, offset, len);
	uint8_t *scratch = transfer->ep->ses->scratch;

	content->data = (struct uet_net_piece){direct ? direct : scratch, len};
	content->data_stays = direct;
	if (direct || read_range(transfer, offset, scratch, len))
		return true;
	memset(scratch, 0, len);
	return false;
}

static void store(struct staged *staged)
{
	if (staged->role != FILLING)
		return;
	for (uint32_t i = 0; i < staged->run_count; i++)
		start_copy(staged, staged->runs[i], true);
	staged->role = STORED;
}

/* Returns the length of the run that these bytes have become a part of. */
static uint32_t add_run(struct staged *staged, struct run run)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < staged->run_count; i++) {
		struct run other = staged->runs[i];

		if (other.end < run.start || other.start > run.end)
			staged->runs[kept++] = other;
		else
			run = (struct run){UET_MIN(run.start, other.start),
					   UET_MAX(run.end, other.end)};
	}
	staged->runs[kept] = run;
	staged->run_count = kept + 1;
	return run.end - run.start;
}

static void fill(struct staged *staged, const struct piece *piece,
		 const uint8_t *from)
{
	const struct run run = {piece->at, piece->at + piece->len};

	memcpy(staged->chunk->bytes + piece->at, from, piece->len);
	if (add_run(staged, run) == part_len(piece->span, piece->start) ||
	    staged->run_count == MAX_RUNS)
		store(staged);
}

bool uet_staging_write(const struct uet_transfer *transfer, size_t offset,
		       const uint8_t *from, size_t len)
{
	uint8_t *direct = uet_buffer_direct(transfer->buffer, offset, len);
	struct piece piece;

	if (uet_likely(direct)) {
		uet_place_bytes(direct, from, len);
		return true;
	}
	for (size_t done = 0; done < len; done += piece.len) {
		struct staged *staged = NULL;

		if (!cut_piece(transfer->buffer, offset + done, len - done,
			       &piece))
			return false;
		if (piece.span->device_kind) {
			staged = find(transfer, &piece);
			if (!staged)
				staged = add(transfer, &piece, FILLING);
		}
		if (staged)
			fill(staged, &piece, from + done);
		else if (!uet_buffer_write(transfer->ep->user, transfer->buffer,
					   offset + done, from + done,
					   piece.len))
			return false;
	}
	return true;
}

enum uet_copy_state uet_staging_finish_slowly(struct uet_ses *ses, uintptr_t id,
					      bool wait)
{
	bool failed = false;

	uet_list_for_each(at, &ses->staged) {
		if (staged_of(at)->id == id)
			store(staged_of(at));
	}
	uet_list_for_each(at, &ses->staged) {
		struct staged *staged = staged_of(at);

		if (staged->id != id || staged->role != STORED)
			continue;
		if (poll_copies(staged, wait) == UET_COPY_BUSY)
			return UET_COPY_BUSY;
		failed |= staged->state == UET_COPY_FAILED;
	}
	uet_staging_drop_slowly(ses, id);
	return failed ? UET_COPY_FAILED : UET_COPY_DONE;
}

void uet_staging_drop_slowly(struct uet_ses *ses, uintptr_t id)
{
	uet_list_for_each_safe(at, &ses->staged) {
		if (staged_of(at)->id == id)
			release(staged_of(at));
	}
}

void uet_staging_drop_all(struct uet_ses_ep *ep)
{
	uet_list_for_each_safe(at, &ep->ses->staged) {
		if (staged_of(at)->ep == ep)
			release(staged_of(at));
	}
}

void uet_ses_settle_copies(struct uet_ses_ep *ep)
{
	uet_list_for_each_safe(at, &ep->ses->staged) {
		struct staged *staged = staged_of(at);

		if (staged->ep != ep)
			continue;
		store(staged);
		if (poll_copies(staged, true) == UET_COPY_DONE ||
		    staged->role != STORED)
			release(staged);
	}
}
