/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens a FEP's TSS domain, and rotates its keys when their source changes. */
#include "runtime/keyring.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "runtime/claim.h"
#include "runtime/key_reading.h"

/* How often the key file is read, and how often while packets fail to open. */
#define POLL_NS UET_SEC
#define URGENT_POLL_NS (100 * UET_MS)

/* Set once OpenSSL has been torn down: no keyring opens after that. */
static atomic_bool openssl_has_ended;

/* Once it is open, the worker's lock guards it. */
struct uet_keyring {
	struct uet_env *env;   /* the FEP's */
	struct uet_tss *tss;   /* the open domain */
	struct uet_keys *keys; /* a copy of those now installed */
	/* NULL unless the keys fix an identity. */
	struct uet_claim *claim;
	/* The read of the key file that is under way, or NULL. */
	struct uet_key_reading *reading;
	uint64_t polled_ns;	   /* when the last read was started */
	uint64_t polled_drop_auth; /* the FEP's drop_auth at that time */
	bool failure_logged;	   /* since the file was last good */
	/* OpenSSL is gone, so the keys can no longer change. */
	bool frozen;
};

static int open_domain(struct uet_keyring *ring)
{
	struct uet_tss_config config = *uet_keys_config(ring->keys);
	int ret = uet_claim_take(&config, &ring->claim);

	if (!ret)
		ret = uet_tss_domain_open(ring->env, &config, &ring->tss);
	uet_tss_wipe(&config, sizeof(config));
	return ret;
}

static const char *open_cause(int ret)
{
	if (ret == -EBUSY)
		return "another interface or a parent process seals with this "
		       "ssi and epoch, and nonces could repeat; use cluster "
		       "mode without them";
	if (ret == -ENOSPC)
		return "a process can use 256 keys that fix their ssi and "
		       "epoch; use cluster mode without them";
	if (ret == -ENOSYS)
		return "OpenSSL offers no AES-256-GCM or no CMAC";
	return uet_tss_open_cause(ret);
}

static int fail_for_openssl(const struct uet_keys *keys,
			    char why[UET_KEYS_WHY_LEN])
{
	return uet_keys_fail(uet_keys_path(keys), ESHUTDOWN, why,
			     "OpenSSL has been shut down in this process");
}

int uet_keyring_open(struct uet_env *env, const struct uet_keys *keys,
		     struct uet_keyring **opened, char why[UET_KEYS_WHY_LEN])
{
	struct uet_keyring *ring;
	int ret = -ENOMEM;

	if (openssl_has_ended)
		return fail_for_openssl(keys, why);
	ring = uet_zalloc(env, sizeof(*ring));
	if (ring) {
		ring->env = env;
		ring->keys = uet_keys_copy(keys);
		if (ring->keys)
			ret = open_domain(ring);
	}
	if (ret) {
		uet_keyring_close(ring);
		return uet_keys_fail(uet_keys_path(keys), -ret, why, "%s",
				     open_cause(ret));
	}
	*opened = ring;
	return 0;
}

void uet_keyring_close(struct uet_keyring *ring)
{
	if (!ring)
		return;
	uet_claim_release(ring->claim, ring->tss);
	if (!ring->frozen)
		uet_tss_domain_close(ring->tss);
	uet_key_reading_drop(ring->reading);
	uet_keys_free(ring->keys);
	uet_free(ring->env, ring);
}

struct uet_tss *uet_keyring_tss(const struct uet_keyring *ring)
{
	return ring->tss;
}

const struct uet_keys *uet_keyring_keys(const struct uet_keyring *ring)
{
	return ring->keys;
}

bool uet_keyring_is_exclusive(const struct uet_keyring *ring)
{
	return ring->claim;
}

static bool same_key(const struct uet_tss_config *a,
		     const struct uet_tss_config *b, unsigned int index)
{
	return a->has_key[index] == b->has_key[index] &&
	       !memcmp(&a->keys[index], &b->keys[index],
		       sizeof(a->keys[index]));
}

static bool same_keys(const struct uet_tss_config *a,
		      const struct uet_tss_config *b)
{
	return a->send_index == b->send_index && same_key(a, b, 0) &&
	       same_key(a, b, 1);
}

bool uet_keyring_matches(const struct uet_keyring *ring,
			 const struct uet_keys *keys)
{
	const struct uet_tss_config *have = uet_keys_config(ring->keys);
	const struct uet_tss_config *want = uet_keys_config(keys);
	const char *followed = uet_keys_path(ring->keys);
	const char *path = uet_keys_path(keys);

	if (!uet_tss_config_same_member(have, want))
		return false;
	/* The next poll catches up with a file that has just been rotated. */
	if (followed || path)
		return followed && path && !strcmp(followed, path);
	return same_keys(have, want);
}

int uet_keyring_update(struct uet_keyring *ring, const struct uet_keys *keys,
		       char why[UET_KEYS_WHY_LEN])
{
	const struct uet_tss_config *have = uet_keys_config(ring->keys);
	const struct uet_tss_config *want = uet_keys_config(keys);
	unsigned int other = !want->send_index;
	struct uet_keys *copy;

	if (ring->frozen)
		return fail_for_openssl(keys, why);
	if (!uet_tss_config_same_member(have, want))
		return uet_keys_fail(uet_keys_path(keys), EINVAL, why,
				     "only key0, key1 and send may change "
				     "while endpoints are open");
	copy = uet_keys_copy(keys);
	if (!copy)
		return uet_keys_fail(uet_keys_path(keys), ENOMEM, why, "%s",
				     strerror(ENOMEM));

	for (unsigned int index = 0; index < UET_TSS_KEY_COUNT; index++)
		if (want->has_key[index] && !same_key(have, want, index))
			uet_tss_key_install(ring->tss, index,
					    &want->keys[index]);
	uet_tss_key_switch(ring->tss, want->send_index);
	if (!want->has_key[other])
		uet_tss_key_retire(ring->tss, other);
	uet_log(ring->env, UET_LOG_INFO,
		"keys rotated: slot %u seals, slot %u %s", want->send_index,
		other, want->has_key[other] ? "also opens" : "is empty");
	uet_keys_free(ring->keys);
	ring->keys = copy;
	return 0;
}

static void log_failure_once(struct uet_keyring *ring, enum uet_log_level level,
			     const char *why)
{
	if (!ring->failure_logged)
		uet_log(ring->env, level, "the keys in use stay: %s", why);
	ring->failure_logged = true;
}

static void apply_reading(struct uet_keyring *ring)
{
	const struct uet_tss_config *have = uet_keys_config(ring->keys);
	const struct uet_keys *keys;
	char why[UET_KEYS_WHY_LEN];
	int ret = uet_key_reading_result(ring->reading, &keys, why);

	if (!ret && !(uet_tss_config_same_member(have, uet_keys_config(keys)) &&
		      same_keys(have, uet_keys_config(keys))))
		ret = uet_keyring_update(ring, keys, why);
	if (ret)
		log_failure_once(ring, UET_LOG_WARN, why);
	else
		ring->failure_logged = false;
	uet_key_reading_drop(ring->reading);
	ring->reading = NULL;
}

/*
 * The file is read whole. Time stamps can miss a change, and on NFS only an
 * open() is sure to ask the server.
 */
static void start_reading(struct uet_keyring *ring)
{
	const char *path = uet_keys_path(ring->keys);
	char why[UET_KEYS_WHY_LEN];

	if (path && !ring->frozen &&
	    uet_key_reading_start(path, &ring->reading, why))
		log_failure_once(ring, UET_LOG_ALERT, why);
}

void uet_keyring_poll(struct uet_keyring *ring, uint64_t now_ns)
{
	uint64_t drop_auth = ring->env->stats.drop_auth;
	uint64_t period_ns =
		drop_auth == ring->polled_drop_auth ? POLL_NS : URGENT_POLL_NS;

	if (uet_unlikely(ring->reading)) {
		if (!uet_key_reading_is_done(ring->reading))
			return;
		apply_reading(ring);
	}
	if (uet_likely(now_ns < ring->polled_ns + period_ns))
		return;
	ring->polled_ns = now_ns;
	ring->polled_drop_auth = drop_auth;
	start_reading(ring);
}

bool uet_keyring_is_reading(const struct uet_keyring *ring)
{
	return ring->reading;
}

void uet_keyring_freeze(struct uet_keyring *ring)
{
	ring->frozen = true;
	uet_tss_domain_freeze(ring->tss);
}

void uet_keyring_refuse_new(void)
{
	openssl_has_ended = true;
}
