/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An address that decodes must encode to itself, and be safe to send to. */
#include "test/fuzz/fuzz.h"
#include "test/sim/rig.h"

#define SEND_LEN 5000

static void send_to(struct uet_addr *addr)
{
	static struct rig rig;
	struct endpoint *from, *to;
	struct setup setup;
	struct op *op;

	rig_open(&rig, 0);
	setup_default(&setup);
	setup.ses.pds.peer_timeout_ns = 100 * UET_MS;
	from = rig_endpoint(&rig, &setup);
	to = rig_endpoint(&rig, &setup);
	addr->fep = to->addr.fep;
	(void) op_post(op_rx(to, false, 0, (struct shape){.len = SEND_LEN}));
	op = op_post(op_tx(from, addr, UET_TX_SEND, 0,
			   (struct shape){.len = SEND_LEN}));
	if (!op->error)
		(void) rig_wait(op);
	rig_close(&rig);
}

static bool run(const uint8_t *data, size_t len)
{
	uint8_t first[UET_ADDR_LEN], second[UET_ADDR_LEN];
	struct uet_addr addr;

	if (len < UET_ADDR_LEN || uet_addr_decode(&addr, data))
		return false;
	uet_addr_encode(&addr, first);
	fuzz_check(!uet_addr_decode(&addr, first));
	uet_addr_encode(&addr, second);
	fuzz_check(!memcmp(first, second, UET_ADDR_LEN));
	send_to(&addr);
	return true;
}

static size_t example(uint8_t data[FUZZ_MAX_LEN])
{
	struct uet_addr addr = {.fep.ip = {[10] = 0xff, 0xff, 10, 0, 0, 2},
				.payload_mtu = 4096,
				.profiles = UET_PROFILE_ALL,
				.extensions = UET_EXT_ALL};
	struct setup setup;

	setup_default(&setup);
	addr.pid_on_fep = setup.ep.pid_on_fep;
	addr.resource_index = setup.ep.resource_index;
	uet_addr_encode(&addr, data);
	return UET_ADDR_LEN;
}

const struct fuzz_target fuzz_target = {run, example, 3000};
