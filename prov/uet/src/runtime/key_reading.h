/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * One read of a key file, made by a thread of its own. Nobody waits for that
 * thread, so a slow or hung file system delays a key rotation and nothing else.
 */
#ifndef UET_RUNTIME_KEY_READING_H
#define UET_RUNTIME_KEY_READING_H

#include "runtime/keys.h"

struct uet_key_reading;

/* 0, or a negative errno and `why`. */
int uet_key_reading_start(const char *path, struct uet_key_reading **reading,
			  char why[UET_KEYS_WHY_LEN]);
bool uet_key_reading_is_done(const struct uet_key_reading *reading);
/* Once it is done: what uet_keys_read_file() gave. The keys stay its own. */
int uet_key_reading_result(const struct uet_key_reading *reading,
			   const struct uet_keys **keys,
			   char why[UET_KEYS_WHY_LEN]);
/* At any time; a thread that still reads cleans up when it ends. Takes NULL. */
void uet_key_reading_drop(struct uet_key_reading *reading);

#endif
