/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reading a key file in the background. */
#include "runtime/key_reading.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "runtime/thread.h"

struct uet_key_reading {
	/*
	 * 2 while both the thread and its starter hold it; the last one frees
	 * it. The thread owns the other fields until this falls.
	 */
	atomic_int holders;
	int error;
	struct uet_keys *keys;
	char why[UET_KEYS_WHY_LEN];
	char path[];
};

void uet_key_reading_drop(struct uet_key_reading *reading)
{
	if (!reading || --reading->holders)
		return;
	uet_keys_free(reading->keys);
	free(reading);
}

static void *read_file(void *arg)
{
	struct uet_key_reading *reading = arg;

	pthread_setname_np(pthread_self(), "uet-keys");
	reading->error =
		uet_keys_read_file(reading->path, &reading->keys, reading->why);
	uet_key_reading_drop(reading);
	return NULL;
}

int uet_key_reading_start(const char *path, struct uet_key_reading **started,
			  char why[UET_KEYS_WHY_LEN])
{
	size_t path_size = strlen(path) + 1;
	struct uet_key_reading *reading =
		calloc(1, sizeof(*reading) + path_size);
	char text[UET_SETUP_TEXT_LEN];
	int error = -ENOMEM;

	if (reading) {
		memcpy(reading->path, path, path_size);
		reading->holders = 2;
		error = uet_thread_start(NULL, read_file, reading);
	}
	if (error) {
		free(reading);
		return uet_keys_fail(path, -error, why,
				     "cannot start a thread to read it: %s",
				     uet_thread_explain(error, text));
	}
	*started = reading;
	return 0;
}

bool uet_key_reading_is_done(const struct uet_key_reading *reading)
{
	return reading->holders == 1;
}

int uet_key_reading_result(const struct uet_key_reading *reading,
			   const struct uet_keys **keys,
			   char why[UET_KEYS_WHY_LEN])
{
	*keys = reading->keys;
	memcpy(why, reading->why, UET_KEYS_WHY_LEN);
	return reading->error;
}
