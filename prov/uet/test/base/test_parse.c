/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "base/parse.h"
#include "test/base/unit.h"

/* A refused text leaves the value as it was. */
#define REFUSED UINT64_C(0xdeadbeef)

struct example {
	const char *text;
	uint64_t value;
};

static void expect(bool (*parse)(const char *text, uint64_t *value),
		   const struct example *examples, size_t count)
{
	for (const struct example *e = examples; e < examples + count; e++) {
		uint64_t value = REFUSED;

		if (parse(e->text, &value) != (e->value != REFUSED) ||
		    value != e->value)
			fail_msg("\"%s\" gave %ju", e->text, (uintmax_t) value);
	}
}

static void integers(void **state)
{
	static const struct example examples[] = {
		{"0", 0},
		{" 010\n", 10},
		{"0XfF", 255},
		{"18446744073709551615", UINT64_MAX},
		{"18446744073709551616", REFUSED},
		{"0x10000000000000000", REFUSED},
		{"", REFUSED},
		{"0x", REFUSED},
		{"-1", REFUSED},
		{"1 2", REFUSED},
		{"12a", REFUSED},
		{"1.0", REFUSED},
	};

	expect(uet_parse_uint, examples, UET_COUNT_OF(examples));
}

static void sizes(void **state)
{
	static const struct example examples[] = {
		{"4096", 4096},	    {"64k", 65536},
		{"64 KiB ", 65536}, {"1.5M", 1572864},
		{".5k", 512},	    {"8GB", UINT64_C(8) << 30},
		{"2.0", 2},	    {"1.5", REFUSED},
		{"1.k", REFUSED},   {".", REFUSED},
		{"k", REFUSED},	    {"64kk", REFUSED},
		{"-1k", REFUSED},   {"17179869184g", REFUSED},
		{"1,5k", REFUSED},  {"", REFUSED},
		{"2.000", REFUSED}, {"2.000k", 2048},
	};

	expect(uet_parse_size, examples, UET_COUNT_OF(examples));
}

static bool parse_seconds(const char *text, uint64_t *ns)
{
	return uet_parse_time(text, UET_SEC, ns);
}

static void times(void **state)
{
	static const struct example examples[] = {
		{"3", 3 * UET_SEC},	{"0.25", 250 * UET_MS},
		{"250ns", 250},		{"100 US", 100 * UET_US},
		{"7\xc2\xb5s", 7000},	{"1.5ms", 1500 * UET_US},
		{"0.007s", 7 * UET_MS}, {"2min", 120 * UET_SEC},
		{"1h", 3600 * UET_SEC}, {"0.5ns", REFUSED},
		{"9999999h", REFUSED},	{"soon", REFUSED},
		{"5 s later", REFUSED},
	};

	expect(parse_seconds, examples, UET_COUNT_OF(examples));
}

static void words_and_switches(void **state)
{
	static const char *const words[] = {"ai-base", "ai", "hpc"};
	static const char *const on[] = {"1", "ON", " yes", "True "};
	static const char *const off[] = {"0", "Off", "no", "FALSE"};
	size_t index = 9;
	bool value = false;

	assert_false(uet_parse_word("ai-", words, 3, &index));
	assert_false(uet_parse_word("hpc", words, 2, &index));
	assert_int_equal(index, 9);
	assert_true(uet_parse_word(" AI ", words, 3, &index));
	assert_int_equal(index, 1);
	for (size_t i = 0; i < UET_COUNT_OF(on); i++) {
		assert_true(uet_parse_bool(on[i], &value) && value);
		assert_true(!uet_parse_bool("2", &value) && value);
		assert_true(uet_parse_bool(off[i], &value) && !value);
		assert_true(!uet_parse_bool("", &value) && !value);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(integers),
		cmocka_unit_test(sizes),
		cmocka_unit_test(times),
		cmocka_unit_test(words_and_switches),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
