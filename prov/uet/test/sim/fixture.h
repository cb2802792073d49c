/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A fresh rig for each cmocka test, checked for leftovers afterwards. */
#ifndef UET_TEST_SIM_FIXTURE_H
#define UET_TEST_SIM_FIXTURE_H

#include "test/base/unit.h"
#include "test/sim/rig.h"

#define TEST_WITH(name, state)                                       \
	cmocka_unit_test_prestate_setup_teardown(name, fixture_open, \
						 fixture_close, state)
#define TEST(name) TEST_WITH(name, NULL)

static struct rig rig;
static struct setup setup;

static inline int fixture_open(void **state)
{
	rig_open(&rig, 1);
	setup_default(&setup);
	return 0;
}

static inline int fixture_close(void **state)
{
	rig_close(&rig);
	return 0;
}

#endif
