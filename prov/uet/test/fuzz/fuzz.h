/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a fuzz target provides, to libFuzzer and to the seeded driver alike. */
#ifndef UET_TEST_FUZZ_FUZZ_H
#define UET_TEST_FUZZ_FUZZ_H

#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"

#define FUZZ_MAX_LEN 1024

#define fuzz_check(holds)                                                  \
	do {                                                               \
		if (!(holds)) {                                            \
			fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, \
				#holds);                                   \
			abort();                                           \
		}                                                          \
	} while (0)

struct fuzz_target {
	/* Aborts on a finding. True if the input got past the first checks. */
	bool (*run)(const uint8_t *data, size_t len);
	/* Writes a valid input. NULL where random bytes will do. */
	size_t (*example)(uint8_t data[FUZZ_MAX_LEN]);
	/* How many inputs the seeded driver tries. */
	unsigned int rounds;
};

extern const struct fuzz_target fuzz_target;

/* live.c: the input is a script for two FEPs and a meddler between them. */
bool fuzz_live(const uint8_t *data, size_t len, bool secure);

#endif
