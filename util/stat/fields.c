/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The figures of a peer and its paths, as the formats share them. */
#include "stat/stat.h"

/* clang-format off */
#define FIELD(name, counts, help) \
	{#name, help, offsetof(struct fi_uet_peer_stats, name), counts}
/* clang-format on */

const struct uet_peer_field uet_peer_fields[] = {
	FIELD(sent, true, "packets sent that need an ACK, resends included"),
	FIELD(resent, true, "packets resent"),
	FIELD(received, true, "packets received, of every kind"),
	FIELD(ecn_echoes, true, "ACKs that reported an ECN mark"),
	FIELD(pdcs, false, "PDCs held"),
	FIELD(window_bytes, false, "the congestion window"),
	FIELD(in_flight_bytes, false, "sent and not yet acknowledged"),
	FIELD(backlog_bytes, false, "waiting to be sent"),
	FIELD(rtt_ns, false, "the smoothed round trip"),
	FIELD(least_rtt_ns, false, "the shortest round trip"),
	FIELD(silent_ns, false, "time since the last packet from the peer"),
};
const size_t uet_peer_field_count = UET_COUNT_OF(uet_peer_fields);

bool uet_peer_field_read(const struct uet_peer_field *field,
			 const struct uet_peer_row *peer, uint64_t *value)
{
	memcpy(value, (const char *) &peer->stats + field->offset,
	       sizeof(*value));
	if (strstr(field->name, "rtt"))
		return *value;
	return *value != FI_UET_NEVER_HEARD;
}

const char *const uet_status_names[UET_STATUS_COUNT] = {
	[UET_STATUS_UNTRIED] = "untried",
	[UET_STATUS_ACTIVE] = "active",
	[UET_STATUS_STANDBY] = "standby",
	[UET_STATUS_DOWN] = "down",
};

double uet_path_share(const struct uet_peer_row *peer,
		      const struct uet_path_record *path)
{
	double all = 0;

	for (size_t i = 0; i < peer->path_count; i++)
		all += (double) peer->paths[i].sent_bytes;
	return path->sent_bytes ? (double) path->sent_bytes / all : 0;
}
