/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The fi_cq calls, and the growing and shrinking of a queue's ring. */
#include "ofi/cq.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "ofi/error.h"
#include "ofi/name.h"
#include "ofi/unsupported.h"
#include "runtime/fep.h"

/* Small, so that the entries in use stay in the cache. */
#define FIRST_SIZE 128
/* An emptied ring shrinks to this, so that ordinary bursts need no growth. */
#define KEPT_SIZE 4096
/* How many entries peers may cause, unless the queue's size is larger. */
#define PEER_LIMIT_MIN (1 << 18)
/*
 * A threshold is only a hint, and one above this is ignored. Some callers pass
 * a pointer to theirs, and would otherwise wait for entries that never come.
 */
#define THRESHOLD_MAX 65535

static const struct uet_net_addr nobody;

static struct uet_cq *cq_of(const void *fid)
{
	return uet_container_of(fid, struct uet_cq, fid);
}

/*
 * Uses mmap(), since malloc() may keep what a shrinking ring frees. Returns
 * NULL if memory has run out.
 */
static struct uet_cq_entry *ring_map(size_t count)
{
	struct uet_cq_entry *ring =
		mmap(NULL, count * sizeof(*ring), PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return ring == MAP_FAILED ? NULL : ring;
}

static size_t ring_bytes(const struct uet_cq *cq)
{
	return (cq->mask + 1) * sizeof(*cq->ring);
}

bool uet_cq_grow(struct uet_cq *cq)
{
	size_t mask = 2 * cq->mask + 1;
	struct uet_cq_entry *ring = ring_map(mask + 1);

	if (!ring) {
		cq->overrun = true;
		return false;
	}
	for (size_t i = cq->head; i != cq->tail; i++)
		ring[i & mask] = cq->ring[i & cq->mask];
	munmap(cq->ring, ring_bytes(cq));
	cq->ring = ring;
	cq->mask = mask;
	return true;
}

void uet_cq_entry_fail(struct uet_cq_entry *entry, int error, int cause,
		       const struct uet_net_addr *peer)
{
	entry->error = error;
	entry->cause = cause;
	entry->service = 0;
	entry->excess = 0;
	entry->peer = peer ? *peer : nobody;
}

void uet_cq_call_cancelled(struct uet_cq *cq, const void *context)
{
	for (size_t i = cq->head; i != cq->tail; i++) {
		struct uet_cq_entry *entry = &cq->ring[i & cq->mask];

		/* A truncated message has arrived, and must not seem to be
		 * lost. */
		if (entry->error && entry->event.op_context == context &&
		    entry->cause && entry->cause != UET_CAUSE_TRUNCATED &&
		    !entry->from_peer)
			entry->error = FI_ECANCELED;
	}
}

/* Now that there is room, tells the application that it has lost entries. */
static void report_overrun(struct uet_cq *cq)
{
	struct uet_cq_entry *entry = uet_cq_push(cq);

	cq->overrun = false;
	entry->event = (struct fi_cq_tagged_entry){0};
	uet_cq_entry_fail(entry, FI_EOVERRUN, UET_CAUSE_NO_MEMORY, NULL);
}

static void unlock_and_resume_peers(struct uet_cq *cq)
{
	uint64_t feeders = uet_guard_feeders(&cq->guard);

	cq->peers_wait = false;
	uet_guard_unlock(&cq->guard);
	uet_crew_for_each(worker, cq->domain->crew, feeders) {
		uet_worker_lock(worker);
		uet_list_for_each(at, &worker->feps)
			uet_ses_resume(uet_fep_of(at)->ses);
		uet_keeper_notify(&worker->keeper);
		uet_worker_unlock(worker);
	}
}

/* A read may have made room for peers that were refused. */
static void unlock_after_reading(struct uet_cq *cq)
{
	if (uet_unlikely(cq->peers_wait) && cq->peer_entries < cq->peer_limit)
		unlock_and_resume_peers(cq);
	else
		uet_guard_unlock(&cq->guard);
}

/*
 * Reading has made room: report an overrun, and shrink a large ring that is now
 * empty.
 */
static void after_reading(struct uet_cq *cq)
{
	if (uet_unlikely(cq->overrun))
		report_overrun(cq);
	if (uet_unlikely(cq->mask >= KEPT_SIZE) && cq->head == cq->tail &&
	    mremap(cq->ring, ring_bytes(cq), KEPT_SIZE * sizeof(*cq->ring),
		   0) != MAP_FAILED)
		cq->mask = KEPT_SIZE - 1;
}

static void put_event(enum fi_cq_format format, void *buf, size_t index,
		      const struct fi_cq_tagged_entry *event)
{
	switch (format) {
	case FI_CQ_FORMAT_TAGGED:
		((struct fi_cq_tagged_entry *) buf)[index] = *event;
		break;
	case FI_CQ_FORMAT_DATA:
		memcpy((struct fi_cq_data_entry *) buf + index, event,
		       sizeof(struct fi_cq_data_entry));
		break;
	case FI_CQ_FORMAT_MSG:
		memcpy((struct fi_cq_msg_entry *) buf + index, event,
		       sizeof(struct fi_cq_msg_entry));
		break;
	default:
		((struct fi_cq_entry *) buf)[index].op_context =
			event->op_context;
	}
}

static ssize_t pop(struct uet_cq *cq, void *buf, size_t count,
		   fi_addr_t *sources)
{
	size_t taken = 0;

	if (cq->head == cq->tail)
		return -FI_EAGAIN;
	if (uet_unlikely(cq->ring[cq->head & cq->mask].error))
		return -FI_EAVAIL;
	for (; taken < count && cq->head != cq->tail; taken++, cq->head++) {
		const struct uet_cq_entry *entry =
			&cq->ring[cq->head & cq->mask];

		if (uet_unlikely(entry->error))
			break;
		put_event(cq->format, buf, taken, &entry->event);
		if (sources)
			sources[taken] = entry->source;
		cq->peer_entries -= entry->from_peer;
	}
	if (taken)
		after_reading(cq);
	return taken;
}

static void make_progress(struct uet_guard *guard)
{
	if (!guard->sole)
		uet_guard_progress_others(guard, uet_guard_feeders(guard));
	if (guard->sole)
		uet_worker_progress(guard->sole);
}

static ssize_t cq_readfrom(struct fid_cq *fid, void *buf, size_t count,
			   fi_addr_t *sources)
{
	struct uet_cq *cq = cq_of(fid);
	ssize_t result;

	uet_guard_lock(&cq->guard);
	if (cq->head == cq->tail)
		uet_guard_poll(&cq->guard);
	else if (!count) /* how applications ask for progress alone */
		make_progress(&cq->guard);
	result = pop(cq, buf, count, sources);
	unlock_after_reading(cq);
	return result;
}

static ssize_t cq_read(struct fid_cq *fid, void *buf, size_t count)
{
	return cq_readfrom(fid, buf, count, NULL);
}

struct cq_goal {
	const struct uet_cq *cq;
	size_t entries;
	uint64_t signals; /* the queue's count when the wait began */
};

static bool goal_reached(const void *arg)
{
	const struct cq_goal *goal = arg;
	const struct uet_cq *cq = goal->cq;

	if (cq->signalled || cq->signals != goal->signals ||
	    cq->tail - cq->head >= goal->entries)
		return true;
	for (size_t i = cq->head; i != cq->tail; i++) {
		if (cq->ring[i & cq->mask].error)
			return true;
	}
	return false;
}

static ssize_t cq_sreadfrom(struct fid_cq *fid, void *buf, size_t count,
			    fi_addr_t *sources, const void *cond, int timeout)
{
	struct uet_cq *cq = cq_of(fid);
	struct cq_goal goal = {cq, 1, 0};
	uintptr_t threshold = (uintptr_t) cond;
	ssize_t result;

	if (cq->wait.kind == FI_WAIT_NONE)
		return -FI_ENOSYS;
	if (cq->has_threshold && threshold <= THRESHOLD_MAX)
		goal.entries = UET_MAX(1, UET_MIN(count, threshold));
	uet_guard_lock(&cq->guard);
	goal.signals = cq->signals;
	uet_wait_until(&cq->wait, goal_reached, &goal, timeout);
	result = pop(cq, buf, count, sources);
	/* A signal ends one wait, and this call has used it. */
	if (result == -FI_EAGAIN || goal.entries > 1)
		cq->signalled = false;
	unlock_after_reading(cq);
	return result;
}

static ssize_t cq_sread(struct fid_cq *fid, void *buf, size_t count,
			const void *cond, int timeout)
{
	return cq_sreadfrom(fid, buf, count, NULL, cond, timeout);
}

static int cq_signal(struct fid_cq *fid)
{
	struct uet_cq *cq = cq_of(fid);

	uet_guard_lock(&cq->guard);
	cq->signalled = true;
	cq->signals++;
	uet_wait_wake(&cq->wait);
	uet_guard_unlock(&cq->guard);
	return 0;
}

static size_t put_source(const struct uet_cq *cq,
			 const struct uet_cq_entry *entry, void *to,
			 size_t size)
{
	const struct uet_addr addr = {entry->peer, .initiator = entry->service};
	uint8_t name[UET_ADDR_LEN];

	uet_name_encode(&addr, cq->domain->format, name);
	size = UET_MIN(size, uet_name_len(cq->domain->format));
	memcpy(to, name, size);
	return size;
}

/* It goes to the application's buffer if it gave one, else to ours. */
static void put_error_data(struct uet_cq *cq, const struct uet_cq_entry *entry,
			   struct fi_cq_err_entry *buf)
{
	bool sized = uet_domain_api_has(cq->domain, 1, 5);
	size_t size = sized && buf->err_data ? buf->err_data_size : 0;
	bool has_peer = !uet_net_addr_equal(&entry->peer, &nobody);
	size_t written = 0;

	if (!size) {
		cq->error_text[0] = '\0';
		buf->err_data = cq->error_text;
		size = sizeof(cq->error_text);
	}
	/*
	 * A peek's miss has no text. MPI polls with peeks, and some callers
	 * leave err_data uninitialised, as other providers do not write to it.
	 */
	if (entry->cause != UET_CAUSE_NONE) {
		uet_cause_text(entry->cause, has_peer ? &entry->peer : NULL,
			       buf->err_data, size);
		written = strlen(buf->err_data) + 1;
	} else if (entry->service) {
		written = put_source(cq, entry, buf->err_data, size);
	}
	if (sized)
		buf->err_data_size = written;
}

static ssize_t cq_readerr(struct fid_cq *fid, struct fi_cq_err_entry *buf,
			  uint64_t flags)
{
	struct uet_cq *cq = cq_of(fid);
	const struct uet_cq_entry *entry;

	uet_guard_lock(&cq->guard);
	entry = &cq->ring[cq->head & cq->mask];
	if (cq->head == cq->tail || !entry->error) {
		uet_guard_unlock(&cq->guard);
		return -FI_EAGAIN;
	}
	memcpy(buf, &entry->event, sizeof(entry->event));
	buf->olen = entry->excess;
	buf->err = entry->error;
	buf->prov_errno = entry->cause;
	put_error_data(cq, entry, buf);
	if (uet_domain_api_has(cq->domain, 1, 20))
		((struct uet_cq_err_tail *) &buf->err_data_size)->src_addr =
			entry->source;
	cq->peer_entries -= entry->from_peer;
	cq->head++;
	after_reading(cq);
	unlock_after_reading(cq);
	return 1;
}

static const char *cq_strerror(struct fid_cq *fid, int prov_errno,
			       const void *err_data, char *buf, size_t len)
{
	const char *text = err_data;

	if (prov_errno == UET_CAUSE_NONE || !text || !*text)
		return buf && len ? uet_cause_text(prov_errno, NULL, buf, len)
				  : uet_cause_advice(prov_errno);
	if (!buf || !len || buf == text)
		return text;
	snprintf(buf, len, "%s", text);
	return buf;
}

int uet_cq_trywait(struct fid *fid)
{
	struct uet_cq *cq = cq_of(fid);
	int result = -FI_EAGAIN;

	uet_guard_lock(&cq->guard);
	if (cq->head == cq->tail && !cq->signalled)
		result = uet_wait_arm(&cq->wait);
	else
		cq->signalled = false;
	uet_guard_unlock(&cq->guard);
	return result;
}

static int cq_control(struct fid *fid, int command, void *arg)
{
	return uet_wait_control(&cq_of(fid)->wait, command, arg);
}

static int cq_close(struct fid *fid)
{
	struct uet_cq *cq = cq_of(fid);

	if (cq->users)
		return -FI_EBUSY;
	uet_wait_fini(&cq->wait);
	uet_guard_fini(&cq->guard);
	cq->domain->users--;
	if (cq->ring)
		munmap(cq->ring, ring_bytes(cq));
	free(cq);
	return 0;
}

static struct fi_ops cq_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = cq_close,
	.bind = uet_no_bind,
	.control = cq_control,
	.ops_open = uet_no_ops_open,
	.tostr = uet_no_tostr,
	.ops_set = uet_no_ops_set,
};

static struct fi_ops_cq cq_ops = {
	.size = sizeof(struct fi_ops_cq),
	.read = cq_read,
	.readfrom = cq_readfrom,
	.readerr = cq_readerr,
	.sread = cq_sread,
	.sreadfrom = cq_sreadfrom,
	.signal = cq_signal,
	.strerror = cq_strerror,
};

struct uet_cq *uet_cq_from(struct fid *fid, const struct uet_domain *domain)
{
	return fid->ops == &cq_fid_ops && cq_of(fid)->domain == domain
		       ? cq_of(fid)
		       : NULL;
}

int uet_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr,
		struct fid_cq **fid, void *context)
{
	struct uet_cq *cq;
	int error;

	if (!attr || attr->format > FI_CQ_FORMAT_TAGGED ||
	    attr->wait_cond > FI_CQ_COND_THRESHOLD)
		return -FI_EINVAL;
	if (attr->flags & ~FI_AFFINITY)
		return -FI_EBADFLAGS;
	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return -FI_ENOMEM;
	cq->fid = (struct fid_cq){{FI_CLASS_CQ, context, &cq_fid_ops}, &cq_ops};
	cq->domain = uet_domain_of(domain);
	cq->domain->users++;
	uet_guard_init(&cq->guard, cq->domain);
	cq->ring = ring_map(FIRST_SIZE);
	cq->mask = FIRST_SIZE - 1;
	error = uet_wait_init(&cq->wait, attr->wait_obj, &cq->guard);
	if (error || !cq->ring) {
		cq_close(&cq->fid.fid);
		return error ? error : -FI_ENOMEM;
	}
	if (attr->format == FI_CQ_FORMAT_UNSPEC)
		attr->format = FI_CQ_FORMAT_CONTEXT;
	cq->format = attr->format;
	cq->peer_limit = UET_MAX(attr->size, PEER_LIMIT_MIN);
	cq->has_threshold = attr->wait_cond == FI_CQ_COND_THRESHOLD;
	*fid = &cq->fid;
	return 0;
}
