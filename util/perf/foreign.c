/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A run against a peer that has no uet_perf, such as another implementation of
 * UET. It is named by its address, and only has to expose a region.
 */
#include <rdma/fi_errno.h>
#include <rdma/fi_ext_uet.h>
#include <stdlib.h>
#include <string.h>

#include "perf/link.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"

/* NULL unless the text is a standard address in hexadecimal. */
static uint8_t *bytes_of(const char *text)
{
	const size_t digits = (size_t) 2 * FI_UET_ADDR_STANDARD_SIZE;
	uint8_t *bytes;

	if (strlen(text) != digits || strspn(text, HEX_DIGITS) != digits)
		return NULL;
	bytes = perf_alloc(FI_UET_ADDR_STANDARD_SIZE, 1);
	for (size_t i = 0; i < FI_UET_ADDR_STANDARD_SIZE; i++)
		bytes[i] = strtoul((char[]){text[2 * i], text[2 * i + 1], 0},
				   NULL, 16);
	return bytes;
}

const char *perf_foreign_name(const char *peer, struct fi_info *hints)
{
	hints->caps = FI_RMA;
	hints->addr_format = FI_UET_ADDR_STANDARD;
	hints->dest_addr = bytes_of(peer);
	if (hints->dest_addr) {
		hints->dest_addrlen = FI_UET_ADDR_STANDARD_SIZE;
		return NULL;
	}
	if (strstr(peer, "fi_addr_uet://") != peer)
		uet_tool_usage_error(
			&perf_tool,
			"--peer takes fi_addr_uet://HOST/PID/INDEX/INITIATOR "
			"or 64 hexadecimal digits, not '%s'",
			peer);
	return peer;
}

json_t *perf_foreign_run(const struct perf_options *options,
			 const struct perf_spec *spec)
{
	struct perf_link link = {.options = options};
	json_t *result = perf_spec_pack(spec);

	perf_link_open(&link, spec);
	if (fi_av_insert(link.av, link.info->dest_addr, 1, link.addresses, 0,
			 NULL) != 1)
		perf_fail("the provider refuses the peer's address");
	json_object_set_new(result, "peer", json_string(options->peer));
	spec->test->client(&link, spec, result);
	perf_link_close(&link);
	return result;
}
