/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Services, and the table behind an address vector. */
#include <stdio.h>
#include <stdlib.h>

#include <rdma/fabric.h>

#include "ofi/name.h"
#include "ofi/peers.h"
#include "test/base/unit.h"

static const uint8_t host[16] = {[10] = 0xff, 0xff, 192, 0, 2, 1};

static void expect_distinct_services(bool strict)
{
	/* Slot or resource index, then PIDonFEP. */
	bool *taken = calloc((size_t) 2 * UET_SERVICE_SLOT_COUNT << 12, 1);
	struct uet_params params;

	assert_non_null(taken);
	uet_params_default(&params);
	params.fep.strict = strict;
	for (uint32_t service = 1; service <= UINT16_MAX; service++) {
		struct uet_addr addr, again;
		uint8_t name[UET_ADDR_LEN];
		size_t column;

		uet_name_from_service(&addr, host, service, &params);
		assert_int_equal(!addr.fep.slot,
				 strict || service == UET_UDP_PORT);
		assert_false(uet_name_is_automatic(&addr));
		column = addr.fep.slot ? addr.fep.slot - UET_SERVICE_SLOT_FIRST
				       : addr.resource_index;
		assert_in_range(column, 0, UET_SERVICE_SLOT_COUNT - 1);
		assert_in_range(addr.pid_on_fep, 0, 4095);
		column = (2 * column + !addr.fep.slot) << 12 | addr.pid_on_fep;
		assert_false(taken[column]);
		taken[column] = true;

		uet_name_encode(&addr, FI_SOCKADDR_IN, name);
		assert_null(uet_name_decode(
			&again, name, uet_name_len(FI_SOCKADDR_IN), &params));
		assert_true(uet_net_addr_equal(&again.fep, &addr.fep));
		assert_int_equal(again.initiator, service);
	}
	free(taken);
}

static void services_are_distinct(void **state)
{
	expect_distinct_services(false);
	expect_distinct_services(true);
}

static void drawn_services_keep_their_slot(void **state)
{
	struct uet_params params;
	struct uet_addr addr;

	uet_params_default(&params);
	for (uint32_t i = 0; i < UET_SERVICE_SLOT_COUNT; i++) {
		uint32_t slot = UET_SERVICE_SLOT_FIRST + i;

		for (uint64_t choice = 0; choice < 1100; choice++) {
			uet_name_from_service(&addr, host,
					      uet_service_in_slot(slot, choice),
					      &params);
			assert_int_equal(addr.fep.slot, slot);
		}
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
					uet_peer_table_find(&table, &source),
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
		cmocka_unit_test(services_are_distinct),
		cmocka_unit_test(drawn_services_keep_their_slot),
		cmocka_unit_test(table_follows_a_model),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
