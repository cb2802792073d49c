/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps each thread's struct uet_caller, as thread-specific data. */
#include "runtime/caller.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

pthread_key_t uet_caller_key = PTHREAD_KEYS_MAX;
static int key_error;

__attribute__((constructor)) static void create_key(void)
{
	key_error = -pthread_key_create(&uet_caller_key, free);
}

int uet_caller_init_error(void)
{
	return key_error;
}

static struct uet_caller *create(void)
{
	struct uet_caller *caller = calloc(1, sizeof(*caller));

	if (!caller || pthread_setspecific(uet_caller_key, caller)) {
		free(caller);
		return NULL;
	}
	caller->record = uet_lock_take_record();
	caller->nap.measure = uet_system_measure_thread;
	return caller;
}

struct uet_caller *uet_caller_self(void)
{
	struct uet_caller *caller = uet_caller_peek();

	return uet_likely(caller) ? caller : create();
}
