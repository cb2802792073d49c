/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One congestion context, driven by hand as PDS would drive it. */
#ifndef UET_TEST_CMS_RIG_H
#define UET_TEST_CMS_RIG_H

#include "cms/cms.h"
#include "sim/sim.h"
#include "test/base/unit.h"

#define PACKET 4200
#define ENTROPIES 64
/* With 100 Gb/s, the network of the specification's own figures. */
#define BASE_RTT_NS (12 * UET_US)

struct rig {
	struct uet_sim sim;
	struct uet_sim_node node;
	struct uet_cms_config config;
	struct uet_cms_link link;
	struct uet_cms cms;
	struct uet_jitter jitter;
	struct uet_ccc ccc;
	uint64_t now_ns;
};

/* cmocka's fixtures. A test adjusts config and link, then starts the rig. */
int rig_setup(void **state);
int rig_teardown(void **state);
void rig_start(struct rig *rig);
#define rig_test(test) \
	cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)

uint64_t rig_window(const struct rig *rig);
/* Sends full packets while the context allows; returns their bytes. */
uint32_t rig_fill(struct rig *rig);
/* Acknowledges bytes in flight on entropy value 0. */
void rig_ack(struct rig *rig, uint32_t bytes, uint64_t rtt_ns, bool marked);

#endif
