/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The parsers of probes and pieces: what they accept is in bounds and builds.
 */
#include <string.h>

#include "test/fuzz/fuzz.h"
#include "wire/path_hdr.h"

/* Building may clear reserved bits, and changes nothing else. */
static void check_built(const uint8_t *built, const uint8_t *data, size_t len)
{
	for (size_t i = 0; i < len; i++)
		fuzz_check(!(built[i] & ~data[i]));
}

static bool run_probe(const uint8_t *data, size_t len)
{
	uint8_t first[UET_PROBE_MAX_LEN], second[UET_PROBE_MAX_LEN];
	struct uet_probe_hdr hdr;
	size_t used = uet_probe_hdr_parse(&hdr, data, len);

	if (!used)
		return false;
	fuzz_check(used <= len && hdr.rail_count <= UET_MAX_RAILS);
	fuzz_check(uet_probe_hdr_build(first, &hdr) == used);
	check_built(first, data, used);
	fuzz_check(uet_probe_hdr_parse(&hdr, first, used) == used);
	fuzz_check(uet_probe_hdr_build(second, &hdr) == used);
	fuzz_check(!memcmp(first, second, used));
	return true;
}

static bool run_piece(const uint8_t *data, size_t len)
{
	uint8_t built[UET_PIECE_HDR_LEN];
	struct uet_piece_hdr hdr;
	size_t used = uet_piece_hdr_parse(&hdr, data, len);

	if (!used)
		return false;
	fuzz_check(hdr.index < hdr.count && hdr.count <= UET_MAX_PIECES);
	fuzz_check(hdr.index * uet_piece_stride(&hdr) + len - used <=
		   hdr.whole_len);
	fuzz_check(uet_piece_hdr_build(built, &hdr) == used);
	check_built(built, data, used);
	return true;
}

static bool run(const uint8_t *data, size_t len)
{
	return run_probe(data, len) || run_piece(data, len);
}

static size_t example(uint8_t data[FUZZ_MAX_LEN])
{
	static unsigned int turn;
	const struct uet_probe_hdr probe = {.rail_count = ++turn / 2 %
							  (UET_MAX_RAILS + 1)};
	const struct uet_piece_hdr piece = {
		.whole_len = 30, .index = turn % 3, .count = 3};

	memset(data, 0, FUZZ_MAX_LEN);
	if (turn % 2)
		return uet_probe_hdr_build(data, &probe);
	return uet_piece_hdr_build(data, &piece) + uet_piece_stride(&piece);
}

const struct fuzz_target fuzz_target = {
	.run = run, .example = example, .rounds = 100000};
