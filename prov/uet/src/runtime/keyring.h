/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A keyring is a FEP's open TSS domain, together with the keys that it was made
 * from. It rotates the domain's keys when the application or the key file
 * supplies new ones. Errors are reported as in keys.h.
 */
#ifndef UET_RUNTIME_KEYRING_H
#define UET_RUNTIME_KEYRING_H

#include "runtime/keys.h"

/* A FEP's secure domain. Once open, it is used under its worker's lock. */
struct uet_keyring;

/* Copies what it needs of `keys`. */
int uet_keyring_open(struct uet_env *env, const struct uet_keys *keys,
		     struct uet_keyring **ring, char why[UET_KEYS_WHY_LEN]);
/* Takes NULL. */
void uet_keyring_close(struct uet_keyring *ring);
struct uet_tss *uet_keyring_tss(const struct uet_keyring *ring);
/* Those that are installed now. */
const struct uet_keys *uet_keyring_keys(const struct uet_keyring *ring);
/* Whether they fix an identity, which no second FEP may then have. */
bool uet_keyring_is_exclusive(const struct uet_keyring *ring);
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
