/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One endpoint of ours and a foreign peer, for each cmocka test. */
#ifndef UET_TEST_SIM_FOREIGN_FIXTURE_H
#define UET_TEST_SIM_FOREIGN_FIXTURE_H

#include "test/sim/fixture.h"
#include "test/sim/foreign.h"

#define FOREIGN_TEST(name) \
	cmocka_unit_test_setup_teardown(name, fixture_open, foreign_finish)
/* Time for an answer to come, and too little for any timer. */
#define MOMENT_PS (30 * UET_SIM_US)

static struct endpoint *ours;
static struct foreign peer;

/* After the test's changes to `setup`. */
static inline void meet(void)
{
	ours = rig_endpoint(&rig, &setup);
	foreign_open(&peer, ours);
}

static inline int foreign_finish(void **state)
{
	foreign_close(&peer);
	return fixture_close(state);
}

static inline struct frame ask(struct frame frame)
{
	return foreign_ask(&peer, &frame);
}

static inline void tell(struct frame frame)
{
	foreign_send(&peer, &frame);
}

static inline struct region *blank_region(size_t len)
{
	return region_add(ours, (struct shape){.len = len}, false);
}

/* 0 for any other packet. */
static inline uint8_t nack_code(struct frame frame)
{
	return frame.pds.type == UET_PDS_NACK ? frame.pds.nack_code : 0;
}

#define assert_nack(packet, code) assert_int_equal(nack_code(packet), code)

/* That the receive took the foreign message with this id. */
static inline void assert_received(struct op *receive, uint32_t id, size_t len)
{
	assert_int_equal(rig_wait(receive), 0);
	assert_int_equal(receive->got.len, len);
	assert_true(memory_holds(&receive->memory, 0, pattern(id), len));
}

#endif
