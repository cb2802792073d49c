/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What parses must build to the same length, and again to the same bytes. */
#include "test/fuzz/fuzz.h"
#include "test/sim/frame.h"
#include "wire/tss_hdr.h"

static size_t skip_tss(const uint8_t *data, size_t len)
{
	uint8_t built[UET_TSS_HDR_MAX_LEN];
	struct uet_tss_hdr tss;
	size_t used = uet_tss_hdr_parse(&tss, data, len);

	if (!used)
		return 0;
	fuzz_check(used <= len && uet_tss_hdr_build(built, &tss) == used);
	/* Only the first byte has a reserved bit. */
	fuzz_check(!memcmp(built + 1, data + 1, used - 1));
	return used;
}

static bool run(const uint8_t *data, size_t len)
{
	uint8_t first[FRAME_MAX_LEN], second[FRAME_MAX_LEN];
	size_t skipped = skip_tss(data, len);
	struct frame frame;
	size_t built;

	data += skipped;
	len = UET_MIN(len - skipped, FRAME_MAX_LEN);
	if (!frame_parse(&frame, data, len))
		return false;
	built = frame_build(&frame, first);
	/* The parser skips a field that later versions add to some ACKs. */
	if (built < len && frame_is_ack(&frame))
		return true;
	fuzz_check(built == len);
	for (size_t i = 0; i < len; i++)
		fuzz_check(!(first[i] & ~data[i]));
	fuzz_check(frame_parse(&frame, first, len));
	fuzz_check(frame_build(&frame, second) == len);
	fuzz_check(!memcmp(first, second, len));
	return true;
}

const struct fuzz_target fuzz_target = {.run = run, .rounds = 100000};
