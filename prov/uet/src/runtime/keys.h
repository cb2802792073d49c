/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Keys in a real process: read from a file or from the application, kept out
 * of core dumps, and followed when the file is replaced. A call that fails
 * returns a negative errno and leaves a message for the user in `why`.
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
/* Words `why` for the keys at `path` (or NULL), and returns -error. */
int uet_keys_fail(const char *path, int error, char why[UET_KEYS_WHY_LEN],
		  const char *format, ...)
	__attribute__((format(printf, 4, 5)));

/* A FEP's secure domain. Once open, it is used under its engine's lock. */
struct uet_keyring;

/* Copies what it needs of `keys`. */
int uet_keyring_open(struct uet_env *env, const struct uet_keys *keys,
		     struct uet_keyring **ring, char why[UET_KEYS_WHY_LEN]);
/* Takes NULL. */
void uet_keyring_close(struct uet_keyring *ring);
struct uet_tss *uet_keyring_tss(const struct uet_keyring *ring);
/* Whether an endpoint that was given `keys` may share this FEP. */
bool uet_keyring_matches(const struct uet_keyring *ring,
			 const struct uet_keys *keys);
/* Rotates to `keys`, which may differ only in key0, key1 and send. */
int uet_keyring_update(struct uet_keyring *ring, const struct uet_keys *keys,
		       char why[UET_KEYS_WHY_LEN]);
/*
 * Follows the key file, if there is one. Call it in each turn of progress: it
 * costs a few comparisons. Once a second, or ten times a second while the env's
 * drop_auth rises, it has another thread read the file, and a later call takes
 * the result. A file that has turned bad is logged once, and the keys stay.
 */
void uet_keyring_poll(struct uet_keyring *ring, uint64_t now_ns);
/* Whether a reading of the file has begun and no poll has taken its result. */
bool uet_keyring_is_reading(const struct uet_keyring *ring);

/*
 * For when OpenSSL is about to be torn down. A frozen ring keeps the packet
 * keys that it has, and neither rotates nor frees them.
 */
void uet_keyring_freeze(struct uet_keyring *ring);
void uet_keyring_refuse_new(void);

#endif
