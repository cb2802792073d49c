/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A live FEP, behind the CRC. */
#include "test/fuzz/fuzz.h"

static bool run(const uint8_t *data, size_t len)
{
	return fuzz_live(data, len, false);
}

const struct fuzz_target fuzz_target = {.run = run, .rounds = 1500};
