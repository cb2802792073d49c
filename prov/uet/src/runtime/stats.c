/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The table of the counters' names and descriptions, and their printing. */
#include "runtime/stats.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "wire/pds_hdr.h"

struct counter {
	const char *name;
	const char *help;
	size_t offset;
};

#define COUNTER(name, help) {#name, help, offsetof(struct uet_stats, name)},
#define NACK_COUNTER(name, index, help)             \
	{"rx_nack_" #name, "NACKs received: " help, \
	 offsetof(struct uet_stats, rx_nack_code[index])},

/* clang-format off */
static const struct counter counters[] = {
	UET_STATS(COUNTER)
	NACK_COUNTER(trimmed, UET_NACK_TRIMMED, "a switch trimmed the packet")
	NACK_COUNTER(trimmed_lasthop, UET_NACK_TRIMMED_LASTHOP,
		     "the last switch trimmed it")
	NACK_COUNTER(trimmed_ack, UET_NACK_TRIMMED_ACK,
		     "a switch trimmed its ACK")
	NACK_COUNTER(no_pdc, UET_NACK_NO_PDC_AVAIL, "the peer has no free PDC")
	NACK_COUNTER(no_ccc, UET_NACK_NO_CCC_AVAIL,
		     "no free congestion context")
	NACK_COUNTER(no_bitmap, UET_NACK_NO_BITMAP, "no free bitmap")
	NACK_COUNTER(no_buffer, UET_NACK_NO_PKT_BUFFER, "no free packet buffer")
	NACK_COUNTER(no_response_room, UET_NACK_NO_GTD_DEL_AVAIL,
		     "no room to keep a response")
	NACK_COUNTER(no_message_room, UET_NACK_NO_SES_MSG_AVAIL,
		     "no room to track a message")
	NACK_COUNTER(no_resource, UET_NACK_NO_RESOURCE,
		     "the peer is at a memory limit")
	NACK_COUNTER(out_of_window, UET_NACK_PSN_OOR_WINDOW,
		     "a PSN beyond the window")
	NACK_COUNTER(out_of_order, UET_NACK_ROD_OOO,
		     "an ordered packet came early")
	NACK_COUNTER(unknown_pdc, UET_NACK_INV_DPDCID,
		     "the peer knows no such PDC")
	NACK_COUNTER(header_mismatch, UET_NACK_PDC_HDR_MISMATCH,
		     "the header does not fit the PDC")
	NACK_COUNTER(closing, UET_NACK_CLOSING, "the PDC is closing")
	NACK_COUNTER(closing_in_error, UET_NACK_CLOSING_IN_ERR,
		     "the PDC is closing after an error")
	NACK_COUNTER(not_received, UET_NACK_PKT_NOT_RCVD,
		     "the packet asked about never came")
	NACK_COUNTER(response_gone, UET_NACK_GTD_RESP_UNAVAIL,
		     "the kept response is gone")
	NACK_COUNTER(ack_with_data, UET_NACK_ACK_WITH_DATA,
		     "the response needs the request again")
	NACK_COUNTER(invalid_syn, UET_NACK_INVALID_SYN, "the SYN is not valid")
	NACK_COUNTER(mode_mismatch, UET_NACK_PDC_MODE_MISMATCH,
		     "the PDC has another delivery mode")
	NACK_COUNTER(new_start_psn, UET_NACK_NEW_START_PSN,
		     "start again from a given PSN")
	NACK_COUNTER(processing, UET_NACK_RCVD_SES_PROCG,
		     "received and still being processed")
	NACK_COUNTER(unexpected_event, UET_NACK_UNEXP_EVENT,
		     "the peer met something unexpected")
	NACK_COUNTER(inferred_loss, UET_NACK_RCVR_INFER_LOSS,
		     "the peer takes the packet for lost")
	NACK_COUNTER(other, UET_STATS_NACK_CODES - 1, "experimental codes")
};
/* clang-format on */

size_t uet_stat_count(void)
{
	return UET_COUNT_OF(counters);
}

const char *uet_stat_name(size_t index)
{
	return index < uet_stat_count() ? counters[index].name : NULL;
}

const char *uet_stat_help(size_t index)
{
	return index < uet_stat_count() ? counters[index].help : NULL;
}

size_t uet_stat_find(const char *name)
{
	size_t index = 0;

	while (index < uet_stat_count() &&
	       strcmp(counters[index].name, name) != 0)
		index++;
	return index;
}

uint64_t uet_stat_value(const struct uet_stats *stats, size_t index)
{
	return *(const uint64_t *) ((const char *) stats +
				    counters[index].offset);
}

void uet_stats_print(const struct uet_stats *stats, uint32_t port,
		     void (*print)(const char *line))
{
	char line[64 * (UET_COUNT_OF(counters) + 1)];
	size_t len =
		snprintf(line, sizeof(line), "uet-stats pid=%d port=%" PRIu32,
			 (int) getpid(), port);

	for (size_t i = 0; i < uet_stat_count(); i++)
		len += snprintf(line + len, sizeof(line) - len,
				" %.40s=%" PRIu64, counters[i].name,
				uet_stat_value(stats, i));
	snprintf(line + len, sizeof(line) - len, "\n");
	print(line);
}
