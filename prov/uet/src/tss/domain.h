/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A secure domain's settings and keys, as its owner sees them.
 *
 * A secure domain is a set of FEPs, its members, that share keys. It is named
 * by its SDI (secure domain identifier), and a member by its SSI (secure source
 * identifier) or its IP address. A domain has up to two keys at a time, so that
 * one can be replaced while the other is in use.
 */
#ifndef UET_TSS_DOMAIN_H
#define UET_TSS_DOMAIN_H

#include "base/env.h"
#include "tss/tss.h"

#define UET_TSS_KEY_LEN 32
#define UET_TSS_IV_LEN 12
#define UET_TSS_KEY_COUNT 2
#define UET_TSS_MAX_SDI 0xffffff
#define UET_TSS_COUNTER_END (UINT64_C(1) << 48)
/* A new packet key every 2^24 packets. */
#define UET_TSS_REKEY_MASK UINT64_C(0xffffff000000)
#define UET_TSS_CACHE_KEYS 4096

enum uet_tss_mode {
	UET_TSS_CLUSTER, /* a packet key for each sender, from the domain key */
	UET_TSS_DIRECT,	 /* the domain key is the packet key */
	UET_TSS_SERVER,	 /* a packet key for each client, from the domain key */
	UET_TSS_CLIENT,	 /* holds only the packet key derived for it */
};

/* What tells this member's nonces from those of the others. */
enum uet_tss_source {
	UET_TSS_SSI_RANDOM, /* a server: the SSI of the client it talks to */
	UET_TSS_SSI_GIVEN,
	UET_TSS_SSI_NONE, /* the IP address; then no member has an SSI */
};

/* A domain key, or a packet key that was derived from one. */
struct uet_tss_key {
	uint8_t bytes[UET_TSS_KEY_LEN];	 /* for AES-256 */
	uint8_t iv_mask[UET_TSS_IV_LEN]; /* direct and client modes only */
};

/*
 * Plain data. It holds keys, so wipe it with uet_tss_wipe(). An open domain has
 * its own copy, which the worker's lock guards.
 */
struct uet_tss_config {
	enum uet_tss_mode mode; /* how packet keys come from the domain key */
	uint32_t sdi;		/* names the domain in each packet */
	/* Where this member's identity comes from. */
	enum uet_tss_source source;
	uint32_t ssi;	/* given, or drawn when the domain is opened */
	bool has_epoch; /* otherwise it is drawn at random (cluster mode) */
	uint16_t epoch; /* tells this run's nonces from those of earlier runs */
	bool has_counter; /* otherwise it is drawn at random */
	uint64_t counter; /* of the first packet */
	/*
	 * In cluster mode, the run of up to 32 counter bits whose change brings
	 * a new packet key.
	 */
	uint64_t rekey_mask;

	bool has_key[UET_TSS_KEY_COUNT]; /* which of `keys` are set */
	/* A key file's key0 and key1. */
	struct uet_tss_key keys[UET_TSS_KEY_COUNT];
	unsigned int send_index; /* the index of the key that seals */

	uint32_t cache_keys; /* the most packet keys kept */
	/*
	 * If set, it is called with all memory that will hold keys, including
	 * OpenSSL's, so that the owner can keep it out of core dumps.
	 */
	void (*conceal)(const void *memory, size_t size);
};

/* Cluster mode with a random identity, and no key yet. */
void uet_tss_config_init(struct uet_tss_config *config, uint32_t sdi);
/* NULL if a domain can be opened with it, otherwise what is wrong. */
const char *uet_tss_config_fault(const struct uet_tss_config *config);
/* Whether the two differ at most in their keys and in which one seals. */
bool uet_tss_config_same_member(const struct uet_tss_config *a,
				const struct uet_tss_config *b);

static inline bool uet_tss_mode_derives(enum uet_tss_mode mode)
{
	return mode == UET_TSS_CLUSTER || mode == UET_TSS_SERVER;
}

/*
 * Nothing calls OpenSSL before this does. Returns 0, -EINVAL for a faulty
 * config, -ENOMEM, -ENOSYS if OpenSSL offers no AES-256-GCM or no CMAC, or
 * -ELIBBAD if it derives wrong keys.
 */
int uet_tss_domain_open(struct uet_env *env,
			const struct uet_tss_config *config,
			struct uet_tss **tss);
/* The cause, in words, of an error of uet_tss_domain_open(). */
const char *uet_tss_open_cause(int error);
/*
 * For when OpenSSL is about to be torn down: only the packet keys derived so
 * far seal and open from here on. The domain must not be rotated or closed.
 */
void uet_tss_domain_freeze(struct uet_tss *tss);
/* Wipes every key. Takes NULL. */
void uet_tss_domain_close(struct uet_tss *tss);

/*
 * Rotation: install the new key at every member, switch every member, retire
 * the old key. The counter runs on, so no order of these repeats a nonce.
 */
void uet_tss_key_install(struct uet_tss *tss, unsigned int key_index,
			 const struct uet_tss_key *key);
/* Seals with that key from now on. False if there is none. */
bool uet_tss_key_switch(struct uet_tss *tss, unsigned int key_index);
/* Wipes that key. False if it is the one that seals. */
bool uet_tss_key_retire(struct uet_tss *tss, unsigned int key_index);

/* The counter that the next packet will carry. */
uint64_t uet_tss_counter(const struct uet_tss *tss);
size_t uet_tss_cached_keys(const struct uet_tss *tss);

/* Clears memory in a way that no compiler leaves out. */
void uet_tss_wipe(void *memory, size_t size);

#endif
