/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Runs a target on a fixed series of inputs, with any compiler. */
#include <string.h>

#include "base/rng.h"
#include "test/fuzz/fuzz.h"

static size_t draw(struct uet_rng *rng, uint8_t data[FUZZ_MAX_LEN])
{
	size_t len = 1 + uet_rng_below(rng, FUZZ_MAX_LEN / 4);

	if (!fuzz_target.example) {
		for (size_t i = 0; i < len; i++)
			data[i] = (uint8_t) uet_rng_next(rng);
		return len;
	}
	len = fuzz_target.example(data);
	for (uint32_t edits = uet_rng_below(rng, 4); edits; edits--)
		data[uet_rng_below(rng, len)] = (uint8_t) uet_rng_next(rng);
	return uet_rng_below(rng, 8) ? len : 1 + uet_rng_below(rng, len);
}

int main(void)
{
	unsigned int deep = 0;

	for (unsigned int round = 0; round < fuzz_target.rounds; round++) {
		struct uet_rng rng = {uet_mix(round)};
		uint8_t data[FUZZ_MAX_LEN];
		size_t len = draw(&rng, data);
		/* Of the exact size, so that ASan sees a read past its end. */
		uint8_t *input = malloc(len);

		fuzz_check(input);
		deep += fuzz_target.run(memcpy(input, data, len), len);
		free(input);
	}
	printf("%u inputs, %u of them past the first checks\n",
	       fuzz_target.rounds, deep);
	return deep > fuzz_target.rounds / 20 ? EXIT_SUCCESS : EXIT_FAILURE;
}
