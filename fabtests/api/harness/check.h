/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Assertions, time, test data and the host, for the API tests. */
#ifndef UET_API_CHECK_H
#define UET_API_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>
#include <unistd.h>

#include "base/rng.h"
#include "base/util.h"

#include <cmocka.h>

struct place {
	const char *file;
	int line;
};

#define HERE ((struct place){__FILE__, __LINE__})

/* Unlike cmocka's own, these also work in a thread and in a forked rank. */
_Noreturn void fail_at(struct place place, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void check_equal(struct place place, const char *what, int64_t got,
		 int64_t want);
void check_below(struct place place, const char *what, uint64_t got,
		 uint64_t limit);
void check_text(struct place place, const char *text, const char *part);

#define FAIL(...) fail_at(HERE, __VA_ARGS__)
#define CHECK(truth) ((truth) ? (void) 0 : FAIL("not true: %s", #truth))
#define CHECK_EQ(got, want) \
	check_equal(HERE, #got, (int64_t) (got), (int64_t) (want))
#define CHECK_BELOW(got, limit) check_below(HERE, #got, got, limit)
#define CHECK_TEXT(text, part) check_text(HERE, text, part)
#define MUST(call) check_equal(HERE, #call, (int64_t) (call), 0)

/* Names the case that a loop has reached, for the message of a failure. */
void note_case(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void skip_because(const char *reason);
size_t skipped_tests(void);
/* `brief` for CI, or `full` when UET_TEST_FULL is set. */
size_t sized(size_t brief, size_t full);

uint64_t now_ns(void);
uint64_t cpu_used_ns(void);
void sleep_ms(unsigned int ms);

/* Zeroed memory that lives until the test's endpoints are closed. */
void *scratch(size_t len);
void scratch_release(void);

/* Bytes that depend on the seed and on their position, beyond 4 GiB too. */
void pattern_fill(uint8_t *bytes, size_t len, uint64_t seed);
uint8_t *pattern(size_t len, uint64_t seed);
void check_pattern(struct place place, const uint8_t *bytes, size_t len,
		   uint64_t seed);
bool all_zero(const uint8_t *bytes, size_t len);
#define CHECK_PATTERN(bytes, len, seed) check_pattern(HERE, bytes, len, seed)

/* Runs a command line, which must succeed. */
void shell(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The same in two steps, for a script that runs beside the test or may fail. */
pid_t shell_start(char *script);
bool shell_succeeds(pid_t child);
/* A figure of /proc/self/status, such as "VmRSS". */
size_t memory_bytes(const char *field);
/* False under a sanitizer, whose own memory hides the provider's. */
bool memory_is_measurable(void);
/* Skips the test unless it is. */
void need_plain_memory(void);
size_t count_descriptors(void);
size_t count_threads(void);

/* Collects standard error, where libfabric logs, until it is returned. */
void log_capture(void);
const char *log_release(void);

#endif
