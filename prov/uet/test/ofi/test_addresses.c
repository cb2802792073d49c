/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Services, and the table behind an address vector. */
#include <stdio.h>
#include <stdlib.h>

#include <rdma/fabric.h>

#include "ofi/name.h"
#include "ofi/peers.h"
#include "test/base/unit.h"

static const uint8_t host[16] = {[10] = 0xff, 0xff, 192, 0, 2, 1};

static void expect_round_trip(const struct uet_addr *addr, uint32_t format,
			      const struct uet_params *params)
{
	uint8_t name[UET_ADDR_LEN];
	struct uet_addr again;

	uet_name_encode(addr, format, name);
	assert_null(
		uet_name_decode(&again, name, uet_name_len(format), params));
	assert_true(uet_net_addr_equal(&again.fep, &addr->fep));
	assert_int_equal(again.initiator, addr->initiator);
}

static void a_service_listens_on_its_own_port(void **state)
{
	struct uet_params params;

	uet_params_default(&params);
	for (uint32_t service = 1; service <= UINT16_MAX; service++) {
		struct uet_addr addr;

		uet_name_from_service(&addr, host, service, &params);
		assert_false(uet_name_is_automatic(&addr));
		assert_int_equal(uet_slot_port(addr.fep.slot),
				 service < 1024 ? 64512 + service : service);
		/* This tells apart the two services that share a port. */
		assert_int_equal(addr.pid_on_fep, service / 64);
		expect_round_trip(&addr, FI_SOCKADDR_IN, &params);
		expect_round_trip(&addr, FI_FORMAT_UNSPEC, &params);
	}
}

static void strict_services_share_the_standard_port(void **state)
{
	struct uet_params params;

	uet_params_default(&params);
	params.fep.strict = true;
	for (uint32_t service = 1; service <= UINT16_MAX; service++) {
		struct uet_addr addr;

		uet_name_from_service(&addr, host, service, &params);
		assert_int_equal(addr.fep.slot, 0);
		assert_int_equal(addr.pid_on_fep, service / 64);
		assert_int_equal(addr.resource_index, service % 64);
		expect_round_trip(&addr, FI_SOCKADDR_IN, &params);
		expect_round_trip(&addr, FI_FORMAT_UNSPEC, &params);
	}
}

#define PEERS 300

static size_t model_find(const uint32_t *model, uint32_t initiator)
{
	for (size_t i = 0; i < PEERS; i++) {
		if (model[i] == initiator)
			return i;
	}
	return UET_PEER_NONE;
}

/* The model holds each index's initiator, or 0. */
static void table_follows_a_model(void **state)
{
	for (uint64_t seed = 0; seed < 20; seed++) {
		struct uet_peer_table table = {0};
		struct uet_rng rng = {seed};
		uint32_t model[PEERS] = {0};

		for (uint32_t step = 0; step < 3000; step++) {
			struct uet_addr addr = {
				.initiator = 1 + uet_rng_below(&rng, PEERS)};
			struct uet_source source = uet_addr_source(&addr);
			size_t index = model_find(model, addr.initiator);

			/* Each seed builds the index at another moment. */
			if (step >= seed * 50)
				assert_int_equal(
					uet_peer_table_find(&table, &source, 0),
					index);
			if (index == UET_PEER_NONE) {
				index = model_find(model, 0);
				assert_int_equal(
					uet_peer_table_insert(&table, &addr, 0),
					index);
				model[index % PEERS] = addr.initiator;
			} else {
				assert_true(
					uet_peer_table_remove(&table, index));
				assert_false(
					uet_peer_table_remove(&table, index));
				assert_null(uet_peer_table_get(&table, index));
				model[index] = 0;
			}
		}
		uet_peer_table_fini(&table);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_service_listens_on_its_own_port),
		cmocka_unit_test(strict_services_share_the_standard_port),
		cmocka_unit_test(table_follows_a_model),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
