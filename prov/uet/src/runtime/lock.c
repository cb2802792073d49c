/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Takes and releases locks, and records which ones each thread holds. */
#include "runtime/lock.h"

#include <limits.h>
#include <time.h>

#include "runtime/caller.h"
#include "runtime/log.h"

/*
 * A thread's record is in its struct uet_caller, if it has one. That takes
 * memory, which a lock must do without, so other threads keep it under this
 * key. It is not _Thread_local: in a plugin, glibc allocates such a variable at
 * its first use, and aborts if memory has run out.
 */
static pthread_key_t record_key = PTHREAD_KEYS_MAX;
static int key_error;

__attribute__((constructor)) static void create_key(void)
{
	key_error = -pthread_key_create(&record_key, NULL);
}

int uet_lock_init_error(void)
{
	return key_error;
}

uintptr_t uet_lock_take_record(void)
{
	uintptr_t record = (uintptr_t) pthread_getspecific(record_key);

	pthread_setspecific(record_key, NULL);
	return record;
}

static uintptr_t load_record(void)
{
	const struct uet_caller *caller = uet_caller_peek();

	return caller ? caller->record
		      : (uintptr_t) pthread_getspecific(record_key);
}

static void store_record(uintptr_t record)
{
	struct uet_caller *caller = uet_caller_peek();

	if (caller)
		caller->record = record;
	else
		pthread_setspecific(record_key, (void *) record);
}

static uintptr_t bit_of(enum uet_lock_rank rank)
{
	return (uintptr_t) 1 << rank;
}

static void enter(uintptr_t rank_bit)
{
	uintptr_t record = load_record();
	int state;

	if (record < UET_RECORD_SECTION) {
		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
		record = state == PTHREAD_CANCEL_ENABLE ? UET_RECORD_CANCELLABLE
							: 0;
	}
	store_record((record | rank_bit) + UET_RECORD_SECTION);
}

static void leave(uintptr_t rank_bit)
{
	uintptr_t record = load_record();
	int state;

	if (record >= 2 * UET_RECORD_SECTION) {
		store_record((record & ~rank_bit) - UET_RECORD_SECTION);
		return;
	}
	if (uet_unlikely(record & UET_RECORD_OWES_FLUSH)) {
		store_record(record & ~rank_bit);
		uet_log_flush();
	}
	store_record(0);
	if (record & UET_RECORD_CANCELLABLE)
		pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &state);
}

void uet_rank_enter(enum uet_lock_rank rank)
{
	UET_ASSERT((load_record() & UET_RECORD_RANKS) < bit_of(rank));
	enter(bit_of(rank));
}

void uet_rank_leave(enum uet_lock_rank rank)
{
	UET_ASSERT(uet_lock_is_held(rank));
	leave(bit_of(rank));
}

void uet_lock(pthread_mutex_t *mutex, enum uet_lock_rank rank)
{
	uet_rank_enter(rank);
	pthread_mutex_lock(mutex);
}

bool uet_lock_try(pthread_mutex_t *mutex, enum uet_lock_rank rank)
{
	UET_ASSERT(!uet_lock_is_held(rank));
	enter(bit_of(rank));
	if (!pthread_mutex_trylock(mutex))
		return true;
	leave(bit_of(rank));
	return false;
}

bool uet_lock_at_exit(pthread_mutex_t *mutex, enum uet_lock_rank rank)
{
	struct timespec until;
	bool taken;

	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_sec++;
	enter(0);
	taken = !pthread_mutex_timedlock(mutex, &until);
	if (taken)
		store_record(load_record() | bit_of(rank));
	else
		leave(0);
	return taken;
}

void uet_unlock(pthread_mutex_t *mutex, enum uet_lock_rank rank)
{
	pthread_mutex_unlock(mutex);
	uet_rank_leave(rank);
}

bool uet_lock_is_held(enum uet_lock_rank rank)
{
	return load_record() & bit_of(rank);
}

void uet_section_enter(void)
{
	enter(0);
}

void uet_section_leave(void)
{
	leave(0);
}

void uet_section_flush_log_after(void)
{
	UET_ASSERT(load_record() >= UET_RECORD_SECTION);
	store_record(load_record() | UET_RECORD_OWES_FLUSH);
}
