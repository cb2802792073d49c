/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads a fuzzer's input as a script for the applications of two FEPs. */
#ifndef UET_TEST_FUZZ_SCRIPT_H
#define UET_TEST_FUZZ_SCRIPT_H

#include "test/sim/rig.h"

struct script {
	struct rig rig;
	const uint8_t *input;
	size_t left;
	size_t scale; /* lengths go up to 1000 times this */
	struct endpoint *ends[2];
};

extern struct script script;

void script_open(const uint8_t *input, size_t len, size_t scale);
/* Adds the input's choices to `base`, and starts that side with a region. */
void script_open_end(uint32_t side, const struct setup *base);
bool script_goes_on(void);
/* Lets the FEPs settle, and closes the rig with its checks. */
void script_close(void);

/* The next byte; 0 once there is none. */
uint8_t script_take(void);
void script_post_tx(uint32_t from);
void script_post_rx(uint32_t at);
void script_fail_allocation(uint32_t side);

#endif
