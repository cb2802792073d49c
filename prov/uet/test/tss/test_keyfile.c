/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Key files as editors save them and as people get them wrong. */
#include "test/tss/tss_test.h"
#include "tss/keyfile.h"

#define HALF "abababababababababababababababab"
#define KEY HALF HALF
#define START "format = 1\nsdi = 77\n"
#define GOOD START "key0 = " KEY "\n"
#define MASK "0123456789abcdef01234567"

static void assert_same(const struct uet_tss_config *a,
			const struct uet_tss_config *b)
{
	assert_true(uet_tss_config_same_member(a, b));
	assert_int_equal(a->send_index, b->send_index);
	assert_memory_equal(a->has_key, b->has_key, sizeof(a->has_key));
	assert_memory_equal(a->keys, b->keys, sizeof(a->keys));
}

static struct uet_tss_config parsed(const char *text, size_t len)
{
	struct uet_keyfile_error error;
	struct uet_tss_config config;

	if (!uet_keyfile_parse(text, len, &config, &error))
		fail_msg("line %u: %s", error.line, error.cause);
	return config;
}

static void assert_good(const char *text, size_t len)
{
	struct uet_tss_config want = cluster_config(0xab);
	struct uet_tss_config got = parsed(text, len);

	memset(want.keys[0].iv_mask, 0, UET_TSS_IV_LEN);
	assert_same(&got, &want);
}

static void spellings_read_the_same(void **state)
{
	static const char *const texts[] = {
		GOOD,
		"format = 1\r\nsdi = 77\r\nkey0 = " KEY "\r\n",
		"format = 1\rsdi = 77\rkey0 = " KEY "\r",
		"format = \"1\"\nsdi='77' # ours\nkey0 = \"" KEY "\" ",
		"\xef\xbb\xbf" GOOD,
		"\xef\xbb\xbf# caf\xc3\xa9\n" GOOD,
		"\n \n\tformat=1 \t\n\n  sdi\xc2\xa0=  0x4D # ours\nkey0=" KEY,
		"KEY0 = " HALF " ABABABABABABABAB ABABABABABABABAB\n"
		"Format = 1\nSDI = 77\nMode = CLUSTER\nSend = 0\n",
	};

	for (size_t i = 0; i < UET_COUNT_OF(texts); i++)
		assert_good(texts[i], strlen(texts[i]));
}

static void utf16_reads_the_same(void **state)
{
	for (size_t big = 0; big < 2; big++) {
		char text[2 * sizeof(GOOD)] = {0};

		text[big] = '\xff';
		text[!big] = '\xfe';
		for (size_t i = 0; GOOD[i]; i++)
			text[2 + 2 * i + big] = GOOD[i];
		assert_good(text, sizeof(text));
	}
}

static void faults_are_named(void **state)
{
	static const struct {
		const char *text;
		unsigned int line;
		const char *cause;
	} faults[] = {
		{"", 0, "no \"format = 1\" line"},
		{"format = 2\nnew = 1\n", 1, "format must be 1"},
		{KEY "\n", 1, "expected NAME = VALUE"},
		{KEY " = 1\n", 1, "unknown setting"},
		{START, 0, "no key0 or key1"},
		{"format = 1\nkey0 = " KEY, 0, "no sdi"},
		{"\r\n\r\nsdi = 0\r\n", 3, "1 to 16777215"},
		{"sdi = 16777216", 1, "1 to 16777215"},
		{"sdi = " KEY, 1, "1 to 16777215"},
		{GOOD "sdi = 77\n", 4, "already set on line 2"},
		{START "key0 = " HALF, 3, "32 hexadecimal digits"},
		{START "key0 = " KEY "a", 3, "65 hexadecimal digits"},
		{START "key0 = " KEY KEY, 3, "128 hexadecimal digits"},
		{START "key0 = " KEY KEY KEY KEY, 3, "too long"},
		{START "key0 = " HALF "g", 3, "other than hexadecimal"},
		{START "key0 = 00000000000000000000000000000000"
		       "00000000000000000000000000000000",
		 3, "all zeros"},
		{START "\x1b[2J", 3, "not printable"},
		{GOOD "key1 = " KEY, 0, "no send line"},
		{GOOD "send = 1", 0, "has no key"},
		{GOOD "send = 2", 4, "0 to 1"},
		{GOOD "mode = fast", 4, "mode must be"},
		{GOOD "ssi = 0", 4, "1 to 4294967295"},
		{GOOD "epoch = 65536", 4, "0 to 65535"},
		{GOOD "rekey_mask = 0x505", 0, "one run"},
		{GOOD "rekey_mask = 0x1ffffffff", 0, "at most 32"},
		{GOOD "mode = server\nrekey_mask = 1", 5, "only for cluster"},
		{GOOD "mode = server", 0, "needs an epoch"},
		{GOOD "mode = server\nepoch = 1\nssi = 1", 0, "no ssi"},
		{GOOD "mode = direct", 3, "needs 88"},
		{START "mode = direct\nepoch = 1\nkey0 = " KEY MASK, 0,
		 "needs an ssi"},
	};
	static const struct uet_tss_key no_key;

	for (size_t i = 0; i < UET_COUNT_OF(faults); i++) {
		struct uet_keyfile_error error;
		struct uet_tss_config config;

		assert_false(uet_keyfile_parse(faults[i].text,
					       strlen(faults[i].text), &config,
					       &error));
		if (!strstr(error.cause, faults[i].cause))
			fail_msg("%zu: %s", i, error.cause);
		assert_int_equal(error.line, faults[i].line);
		assert_null(strstr(error.cause, "abab"));
		assert_memory_equal(&config.keys[0], &no_key, sizeof(no_key));
	}
}

static void assert_round_trip(const struct uet_tss_config *config)
{
	char text[UET_KEYFILE_TEXT_LEN];
	size_t len = uet_keyfile_format(config, text);
	struct uet_tss_config again = parsed(text, len);

	assert_same(config, &again);
}

/* A damaged file is refused, or means something that can be written again. */
static void damage_is_refused_or_understood(void **state)
{
	static const char *const texts[] = {
		GOOD "ssi = none\nrekey_mask = 0\n",
		GOOD "mode = server\nepoch = 9\n",
		START "mode = client\nepoch = 65535\nssi = 4294967295\n"
		      "send = 1\nkey0 = " KEY MASK "\nkey1 = " MASK KEY "\n",
	};
	unsigned short seed[3] = {5};
	size_t understood = 0;

	for (size_t i = 0; i < 30000; i++) {
		char *text = strdup(texts[i % UET_COUNT_OF(texts)]);
		size_t len = strlen(text);
		struct uet_tss_config config = parsed(text, len);
		struct uet_keyfile_error error;

		if (i < UET_COUNT_OF(texts))
			assert_round_trip(&config);
		text[nrand48(seed) % len] = (char) nrand48(seed);
		if (uet_keyfile_parse(text, len - i % 4, &config, &error)) {
			assert_round_trip(&config);
			understood++;
		}
		free(text);
	}
	assert_in_range(understood, 100, 10000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(spellings_read_the_same),
		TEST(utf16_reads_the_same),
		TEST(faults_are_named),
		TEST(damage_is_refused_or_understood),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
