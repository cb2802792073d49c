/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Joins a target to libFuzzer. */
#include "test/fuzz/fuzz.h"

#define EXAMPLE_ONE_IN 1000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t len, size_t max_len,
			       unsigned int seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t len, size_t max_len);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	(void) fuzz_target.run(data, len);
	return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t len, size_t max_len,
			       unsigned int seed)
{
	if (fuzz_target.example && max_len >= FUZZ_MAX_LEN &&
	    seed % EXAMPLE_ONE_IN == 0)
		return fuzz_target.example(data);
	return LLVMFuzzerMutate(data, len, max_len);
}
