/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Messages and RMA of 2 to 4 GiB. The script `long` runs this. */
#include "harness/suite.h"

#define KEY 1

enum way {
	EXPECTED,
	UNEXPECTED,
	WRITE,
	READ
};

/* A busy machine may need longer for 4 GiB than the harness would wait. */
static void await_huge(struct op *op)
{
	for (int i = 0; i < 6000 && !op->done; i++)
		settle_ms(50);
	op_ok(op);
}

static void move_huge(enum way way, uint8_t *from, uint8_t *to, size_t len)
{
	struct op *tx, *rx = NULL;

	note_case("way %d, %zu bytes", way, len);
	memset(to, 0, len + 8);
	if (way == EXPECTED)
		rx = post_trecv(b, to, len + 8, 1);
	if (way == WRITE)
		tx = post_write(a, from, len, 0, KEY);
	else if (way == READ)
		tx = post_read(b, to, len, 0, KEY);
	else
		tx = post_tsend(a, from, len, 1);
	if (way == UNEXPECTED) {
		CHECK_EQ(await_arrival(b, 1, 0)->entry.len, len);
		rx = post_trecv(b, to, len + 8, 1);
	}
	await_huge(tx);
	if (rx)
		CHECK_EQ(op_ok(rx)->len, len);
	CHECK_PATTERN(to, len, 1);
	CHECK(all_zero(to + len, 8));
}

static void messages_around_4_gib_arrive_whole(void **state)
{
	static const size_t lengths[] = {(UINT64_C(1) << 31) + 1, UINT32_MAX,
					 (UINT64_C(1) << 32) + 65536};
	const size_t most = lengths[2] + 8;
	uint8_t *from = pattern(most, 1), *to = scratch(most);

	PAIR();
	node_expose(a, from, most, FI_REMOTE_READ, KEY);
	node_expose(b, to, most, FI_REMOTE_WRITE, KEY);
	for (size_t i = 0; i < UET_COUNT_OF(lengths); i++)
		for (enum way way = EXPECTED; way <= READ; way++)
			move_huge(way, from, to, lengths[i]);
}

SUITE(huge, SUITE_OTHER, TEST(messages_around_4_gib_arrive_whole))
