/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The variables, and the manual page against the tables that it describes. */
#include <stdio.h>
#include <stdlib.h>

#include "runtime/params.h"
#include "runtime/stats.h"
#include "test/base/unit.h"

static int clear_variables(void **state)
{
	for (size_t i = 0; i < uet_param_count; i++)
		unsetenv(uet_param_table[i].variable);
	return 0;
}

static void defaults_parse_back(void **state)
{
	char text[UET_PARAM_TEXT_LEN], why[UET_PARAM_TEXT_LEN];
	struct uet_params defaults, params;

	uet_params_default(&defaults);
	for (size_t i = 0; i < uet_param_count; i++) {
		const struct uet_param *param = &uet_param_table[i];

		if (!param->unset)
			setenv(param->variable,
			       uet_param_value(param, &defaults, text), 1);
	}
	assert_true(uet_params_read(&params, why));
	assert_memory_equal(&params, &defaults, sizeof(params));
}

static void values_reach_the_core(void **state)
{
	char why[UET_PARAM_TEXT_LEN];
	struct uet_ses_config config;
	struct uet_params params;

	setenv("FI_UET_CC", " RCCC ", 1);
	setenv("FI_UET_PROFILE", "hpc", 1);
	setenv("FI_UET_PEER_TIMEOUT", "1.5", 1);
	setenv("FI_UET_RNDV_THRESHOLD", "64k", 1);
	setenv("FI_UET_BURST", "", 1);
	assert_true(uet_params_read(&params, why));
	uet_params_ses_config(&params.fep, &config);
	assert_int_equal(config.pds.cms.cc, UET_CC_RCCC);
	assert_int_equal(config.profiles,
			 UET_PROFILE_AI_BASE | UET_PROFILE_HPC);
	assert_int_equal(config.pds.peer_timeout_ns, 1500 * UET_MS);
	assert_int_equal(config.eager_limit, 65536);
	assert_int_not_equal(config.pds.max_burst, 0);
}

static void expect_refusal(const char *variable, const char *value)
{
	char why[UET_PARAM_TEXT_LEN];
	struct uet_params params;

	setenv(variable, value, 1);
	if (uet_params_read(&params, why))
		fail_msg("%s=%s was accepted", variable, value);
	assert_non_null(strstr(why, variable));
	assert_non_null(strstr(why, "accept"));
	unsetenv(variable);
}

static void bad_values_are_named(void **state)
{
	for (size_t i = 0; i < uet_param_count; i++) {
		const char *variable = uet_param_table[i].variable;

		if (uet_param_table[i].type == UET_PARAM_TEXT)
			continue;
		expect_refusal(variable, "-1");
		expect_refusal(variable, "1 apple");
		expect_refusal(variable, "%s%n");
		expect_refusal(variable, "18446744073709551615");
	}
	expect_refusal("FI_UET_BURST", "0");
	expect_refusal("FI_UET_DSCP", "64");
	expect_refusal("FI_UET_TSS_KEY_FILE", "");
	setenv("FI_UET_DSCP", "8", 1);
	expect_refusal("FI_UET_TRIMMED_DSCP", "8");
}

static const char *read_manual(void)
{
	static char text[64 * UET_KIB];
	const char *top = getenv("UET_SRCDIR");
	FILE *file;
	size_t len;

	snprintf(text, sizeof(text), "%s/man/fi_uet.7.md", top ? top : ".");
	file = fopen(text, "r");
	assert_non_null(file);
	len = fread(text, 1, sizeof(text) - 1, file);
	fclose(file);
	text[len] = '\0';
	return text;
}

static void expect_text(const char *manual, const char *text)
{
	if (!strstr(manual, text))
		fail_msg("fi_uet(7) lacks: %s", text);
}

static size_t occurrences(const char *text, const char *part)
{
	size_t count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

static void manual_has_every_variable(void **state)
{
	char line[2 * UET_PARAM_TEXT_LEN], value[UET_PARAM_TEXT_LEN];
	const char *manual = read_manual();
	struct uet_params defaults;

	uet_params_default(&defaults);
	for (size_t i = 0; i < uet_param_count; i++) {
		const struct uet_param *param = &uet_param_table[i];

		snprintf(line, sizeof(line), "\n*%s* (default: %s)\n",
			 param->variable,
			 uet_param_value(param, &defaults, value));
		expect_text(manual, line);
	}
	assert_int_equal(occurrences(manual, "\n*FI_UET_"), uet_param_count);
}

static void manual_has_every_counter(void **state)
{
	const char *section = strstr(read_manual(), "\n# COUNTERS\n");
	char line[256];

	assert_non_null(section);
	for (size_t i = 0; i < uet_stat_count(); i++) {
		snprintf(line, sizeof(line), "\n- `%s`: ", uet_stat_name(i));
		expect_text(section, line);
		assert_int_equal(uet_stat_find(uet_stat_name(i)), i);
	}
	assert_int_equal(occurrences(section, "\n- `"), uet_stat_count());
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(defaults_parse_back, clear_variables),
		cmocka_unit_test_setup(values_reach_the_core, clear_variables),
		cmocka_unit_test_setup(bad_values_are_named, clear_variables),
		cmocka_unit_test(manual_has_every_variable),
		cmocka_unit_test(manual_has_every_counter),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
