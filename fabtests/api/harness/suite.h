/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Each file of tests registers one suite with SUITE(). */
#ifndef UET_API_SUITE_H
#define UET_API_SUITE_H

#include "job.h"

enum suite_kind {
	SUITE_PAIR,  /* one process; runs in any network and configuration */
	SUITE_OTHER, /* runs only when named */
};

struct suite {
	const char *name;
	enum suite_kind kind;
	const struct CMUnitTest *tests;
	size_t count;
	struct suite *next;
};

void suite_register(struct suite *suite);
int suite_teardown(void **state);
/* Of the suite that is running. */
const char *suite_name(void);

#define TEST(function) cmocka_unit_test_teardown(function, suite_teardown)

#define SUITE(name, kind, ...)                                           \
	__attribute__((constructor)) static void register_##name(void)   \
	{                                                                \
		static const struct CMUnitTest tests[] = {__VA_ARGS__};  \
		static struct suite suite = {#name, kind, tests,         \
					     UET_COUNT_OF(tests), NULL}; \
		suite_register(&suite);                                  \
	}

#endif
