/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * TSS over an OpenSSL that is old, wrong or failing. This program defines a few
 * of the library's functions, which pass on to the real ones unless told not
 * to.
 */
#include <dlfcn.h>
#include <errno.h>
#include <openssl/err.h>
#include <openssl/evp.h>

#include "runtime/keyring.h"
#include "test/tss/tss_test.h"
#include "tss/keyfile.h"

#if OPENSSL_VERSION_NUMBER < 0x30000000
int main(void)
{
	puts("SKIP: the functions that this test replaces came with OpenSSL 3");
	return 77;
}
#else
#define REAL(function) ((__typeof__(&(function))) dlsym(RTLD_NEXT, #function))
/* The most entries that OpenSSL's error queue holds. */
#define QUEUE_LEN 15

static struct library {
	bool ignores_restart; /* as releases 3.0.0 to 3.0.2 do */
	bool miscalculates;
	size_t fail_in; /* the call that fails, from 1; 0 for none */
} library;

static bool fails(void)
{
	if (!library.fail_in || --library.fail_in)
		return false;
	ERR_raise(ERR_LIB_EVP, ERR_R_INTERNAL_ERROR);
	return true;
}

int EVP_MAC_init(EVP_MAC_CTX *ctx, const unsigned char *key, size_t keylen,
		 const OSSL_PARAM params[])
{
	if (!key && library.ignores_restart)
		return 1;
	return !fails() && REAL(EVP_MAC_init)(ctx, key, keylen, params);
}

int EVP_MAC_final(EVP_MAC_CTX *ctx, unsigned char *out, size_t *outl,
		  size_t outsize)
{
	int ok = REAL(EVP_MAC_final)(ctx, out, outl, outsize);

	if (out)
		out[0] ^= library.miscalculates;
	return ok;
}

EVP_MAC *EVP_MAC_fetch(OSSL_LIB_CTX *libctx, const char *algorithm,
		       const char *properties)
{
	return fails() ? NULL
		       : REAL(EVP_MAC_fetch)(libctx, algorithm, properties);
}

int EVP_EncryptInit_ex(EVP_CIPHER_CTX *ctx, const EVP_CIPHER *cipher,
		       ENGINE *impl, const unsigned char *key,
		       const unsigned char *iv)
{
	return !fails() && REAL(EVP_EncryptInit_ex)(ctx, cipher, impl, key, iv);
}

int EVP_DecryptFinal_ex(EVP_CIPHER_CTX *ctx, unsigned char *outm, int *outl)
{
	return !fails() && REAL(EVP_DecryptFinal_ex)(ctx, outm, outl);
}

static int reset_library(void **state)
{
	library = (struct library){0};
	ERR_clear_error();
	return no_leak(state);
}

static void an_old_release_derives_the_same_keys(void **state)
{
	struct uet_tss_config config = cluster_config(1);
	struct uet_tss *recent = domain_of(&config), *old;
	struct packet from_recent = sealed_by(recent), from_old;

	library.ignores_restart = true;
	old = domain_of(&config);
	assert_true(opens(old, from_recent));
	from_old = sealed_by(old);
	library.ignores_restart = false;
	assert_true(opens(recent, from_old));
	uet_tss_domain_close(old);
	uet_tss_domain_close(recent);
}

static void a_wrong_derivation_is_refused_by_name(void **state)
{
	struct uet_tss_config config = cluster_config(1);
	char text[UET_KEYFILE_TEXT_LEN], why[UET_KEYS_WHY_LEN];
	size_t len = uet_keyfile_format(&config, text);
	struct uet_keyring *ring;
	struct uet_keys *keys;

	assert_int_equal(uet_keys_read_text(text, len, &keys, why), 0);
	library.miscalculates = true;
	assert_int_equal(uet_keyring_open(&host.env, keys, &ring, why),
			 -ELIBBAD);
	assert_non_null(strstr(why, "CMAC fails a known-answer test"));
	uet_keys_free(keys);
}

/* A domain's whole life, with a forged packet. Any step may fail. */
static void use_a_domain(void)
{
	struct uet_tss_config config = cluster_config(1);
	struct packet packet = {
		.prefix = prefix_of("0a0000010a000002400012b9003d0000")};
	struct uet_tss *tss;

	if (uet_tss_domain_open(&host.env, &config, &tss))
		return;
	if (try_seal(tss, 0, &packet)) {
		opens(tss, packet);
		packet.bytes[packet.len - 1] ^= 1;
		assert_false(opens(tss, packet));
	}
	uet_tss_domain_close(tss);
}

/* The application has `count` errors queued, and a mark after the last. */
static void check_queue_survives(int count)
{
	for (int i = 1; i <= count; i++)
		ERR_raise(ERR_LIB_USER, i);
	ERR_set_mark();
	use_a_domain();
	assert_int_equal(ERR_GET_REASON(ERR_peek_last_error()), count);
	assert_int_equal(ERR_pop_to_mark(), count > 0);
	for (int i = 1; i <= count; i++)
		assert_int_equal(ERR_get_error(), ERR_PACK(ERR_LIB_USER, 0, i));
	assert_int_equal(ERR_get_error(), 0);
}

static void the_error_queue_stays_as_it_was(void **state)
{
	size_t failing = 0;

	check_queue_survives(QUEUE_LEN);
	/* Until a run is over before the call that was to fail. */
	while (!library.fail_in) {
		failing++;
		for (int count = 0; count <= 2; count += 2) {
			library.fail_in = failing;
			check_queue_survives(count);
		}
	}
	assert_true(failing > 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(an_old_release_derives_the_same_keys,
					  reset_library),
		cmocka_unit_test_teardown(a_wrong_derivation_is_refused_by_name,
					  reset_library),
		cmocka_unit_test_teardown(the_error_queue_stays_as_it_was,
					  reset_library),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
#endif
