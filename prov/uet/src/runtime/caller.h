/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What is remembered of each of the application's threads between its calls. */
#ifndef UET_RUNTIME_CALLER_H
#define UET_RUNTIME_CALLER_H

#include "runtime/lock.h"
#include "runtime/nap.h"
#include "runtime/yield.h"

/* Only its own thread uses it. Others may compare its address. */
struct uet_caller {
	uintptr_t record;	  /* of its locks; see runtime/lock.h */
	struct uet_nap nap;	  /* tells when a poll should sleep */
	struct uet_yields yields; /* and when it should yield */
	uint64_t cancel_check_ns; /* when a poll may next be cancelled */
	uint64_t helped; /* the bit of the worker that it last helped */
};

extern pthread_key_t uet_caller_key;

/* As uet_lock_init_error(). */
int uet_caller_init_error(void);
/* The calling thread's, made at its first use. NULL if memory has run out. */
struct uet_caller *uet_caller_self(void);

/* The calling thread's, or NULL if it has none yet. */
static inline struct uet_caller *uet_caller_peek(void)
{
	return pthread_getspecific(uet_caller_key);
}

/*
 * Every post and poll takes a lock and releases it. These two are uet_lock()
 * and uet_unlock() with a short cut for that case, in which it is the thread's
 * only one. The first returns what the second needs, which may be NULL.
 */
static inline struct uet_caller *uet_caller_lock(pthread_mutex_t *mutex,
						 enum uet_lock_rank rank)
{
	struct uet_caller *caller = uet_caller_peek();
	int state;

	if (uet_unlikely(!caller || caller->record)) {
		uet_lock(mutex, rank);
		return caller;
	}
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	caller->record = UET_RECORD_SECTION | 1U << rank;
	if (state == PTHREAD_CANCEL_ENABLE)
		caller->record |= UET_RECORD_CANCELLABLE;
	pthread_mutex_lock(mutex);
	return caller;
}

static inline void uet_caller_unlock(struct uet_caller *caller,
				     pthread_mutex_t *mutex,
				     enum uet_lock_rank rank)
{
	uintptr_t usual =
		UET_RECORD_SECTION | UET_RECORD_CANCELLABLE | 1U << rank;
	int state;

	if (uet_unlikely(!caller || caller->record != usual)) {
		uet_unlock(mutex, rank);
		return;
	}
	pthread_mutex_unlock(mutex);
	caller->record = 0;
	pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &state);
}

#endif
