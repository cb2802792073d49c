/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * TSS keys as read from a file or given by the application, in memory that is
 * kept out of core dumps. A call that fails returns a negative errno and leaves
 * a message for the user in `why`.
 */
#ifndef UET_RUNTIME_KEYS_H
#define UET_RUNTIME_KEYS_H

#include "tss/domain.h"

#define UET_KEYS_WHY_LEN 768

/* The checked contents of a key file. Reading them leaves OpenSSL alone. */
struct uet_keys;

int uet_keys_read_file(const char *path, struct uet_keys **keys,
		       char why[UET_KEYS_WHY_LEN]);
/* The same text, handed over by the application. */
int uet_keys_read_text(const char *text, size_t len, struct uet_keys **keys,
		       char why[UET_KEYS_WHY_LEN]);
/* NULL when memory has run out. */
struct uet_keys *uet_keys_copy(const struct uet_keys *keys);
/* Wipes them. Takes NULL. */
void uet_keys_free(struct uet_keys *keys);
const struct uet_tss_config *uet_keys_config(const struct uet_keys *keys);
/* Absolute; NULL for the application's keys. */
const char *uet_keys_path(const struct uet_keys *keys);
/* Writes a message about the keys at `path` (or NULL). Returns -error. */
int uet_keys_fail(const char *path, int error, char why[UET_KEYS_WHY_LEN],
		  const char *format, ...)
	__attribute__((format(printf, 4, 5)));

#endif
