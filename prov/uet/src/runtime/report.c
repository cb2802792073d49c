/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes a FEP's report, and walks one for fi_uet_stats_ops. */
#include "runtime/report.h"

#include <errno.h>
#include <stdlib.h>

#include "net/ip.h"
#include "net/port_hdr.h"
#include "net/verbs/verbs.h"
#include "runtime/fep.h"
#include "runtime/stats.h"
#include "ses/inspect.h"
#include "wire/bytes.h"

struct writer {
	struct uet_peer_visitor visitor;
	FILE *out;
	const struct uet_rails *rails;
	uint64_t now_ns;
};

static void put(FILE *out, enum uet_record_kind kind, const void *body,
		size_t len)
{
	struct uet_record_head head = {kind, len};

	fwrite(&head, sizeof(head), 1, out);
	fwrite(body, len, 1, out);
}

/*
 * Asks the backend which UDP source port carries an entropy value. Raw mode has
 * other ports than sockets, and values may share a socket.
 */
static uint16_t source_port(struct uet_net *net,
			    const struct uet_net_addr *peer, uint16_t entropy)
{
	const struct uet_net_route route = {.peer = *peer, .entropy = entropy};
	struct uet_net_prefix prefix;

	if (net->addr.slot & UET_NET_SLOT_IS_QP)
		return 0;
	net->ops->prefix(net, &route, &prefix);
	return uet_get_be16(prefix.bytes + 2 * uet_net_prefix_ip_len(&prefix));
}

static void put_entropies(const struct writer *writer,
			  const struct uet_peer_view *view)
{
	for (uint32_t i = 0; i < view->entropy_count; i++) {
		const struct uet_entropy_counts *counts =
			&view->counts->entropies[i];
		struct fi_uet_path_stats entropy = {
			.entropy = i,
			.sent = counts->sent,
			.lost = counts->lost,
			.timed_out = counts->timed_out,
		};

		/* Asking for an unused value's port could open a socket. */
		if (!entropy.sent)
			continue;
		entropy.source_port =
			source_port(writer->rails->nets[0], view->addr, i);
		put(writer->out, UET_RECORD_ENTROPY, &entropy, sizeof(entropy));
	}
}

/* The bytes of an IP packet that a rail's max_packet_len leaves out. */
static uint32_t outer_headers_len(const struct uet_net_addr *rail)
{
	uint32_t len = UET_UDP_HDR_LEN + (uet_net_addr_is_ipv4(rail)
						  ? UET_IPV4_HDR_LEN
						  : UET_IPV6_HDR_LEN);

	if (rail->slot & UET_NET_SLOT_IS_QP)
		return len + UET_ROCE_UD_OVERHEAD + UET_UD_HDR_LEN;
	return uet_slot_is_ordinary(rail->slot) ? len : len + UET_PORT_HDR_LEN;
}

static enum uet_path_status status_of(const struct uet_peer_view *peer,
				      const struct uet_path_view *path)
{
	bool in_use =
		path->in_use && (path->sent_bytes || !peer->shares_memory);

	if (path->state == UET_PATH_LIVE)
		return in_use ? UET_STATUS_ACTIVE : UET_STATUS_STANDBY;
	return path->state == UET_PATH_DOWN ? UET_STATUS_DOWN
					    : UET_STATUS_UNTRIED;
}

static const char *iface_with(const struct uet_rails *rails,
			      const struct uet_net_addr *local)
{
	for (uint32_t i = 0; i < rails->count; i++)
		if (uet_net_addr_equal(&rails->nets[i]->addr, local))
			return rails->ifaces[i]->name;
	return "-";
}

static void put_path(const struct writer *writer,
		     const struct uet_peer_view *peer,
		     const struct uet_path_view *view)
{
	struct uet_path_record path;

	/* Its padding goes to another process. */
	memset(&path, 0, sizeof(path));
	path.local = *view->local;
	path.remote = *view->remote;
	snprintf(path.iface, sizeof(path.iface), "%s",
		 iface_with(writer->rails, view->local));
	path.sent_bytes = view->sent_bytes;
	path.rtt_ns = view->rtt_ns;
	path.mtu = view->max_packet_len + outer_headers_len(view->local);
	path.status = status_of(peer, view);
	path.mirrored = view->mirrored;
	put(writer->out, UET_RECORD_PATH, &path, sizeof(path));
}

static void put_shm_path(const struct writer *writer,
			 const struct uet_peer_view *peer)
{
	struct uet_path_record path;

	memset(&path, 0, sizeof(path));
	path.local = writer->rails->nets[0]->addr;
	path.remote = *peer->addr;
	snprintf(path.iface, sizeof(path.iface), "shm");
	path.sent_bytes = peer->counts->shm_bytes;
	path.status = peer->shares_memory ? UET_STATUS_ACTIVE : UET_STATUS_DOWN;
	put(writer->out, UET_RECORD_PATH, &path, sizeof(path));
}

static void put_peer(struct uet_peer_visitor *visitor,
		     const struct uet_peer_view *view)
{
	struct writer *writer =
		uet_container_of(visitor, struct writer, visitor);
	uint32_t slot = view->addr->slot;
	struct fi_uet_peer_stats peer = {
		.sent = view->counts->sent,
		.resent = view->counts->resent,
		.received = view->counts->received,
		.ecn_echoes = view->counts->ecn_echoes,
		.pdcs = view->pdc_count,
		.window_bytes = view->ccc.window_bytes,
		.in_flight_bytes = view->ccc.in_flight_bytes,
		.backlog_bytes = view->backlog_bytes,
		.rtt_ns = view->rtt_ns,
		.least_rtt_ns = view->least_rtt_ns,
		.silent_ns = view->heard_ns ? writer->now_ns - view->heard_ns
					    : FI_UET_NEVER_HEARD,
	};

	memcpy(peer.ip, view->addr->ip, sizeof(peer.ip));
	if (slot & UET_NET_SLOT_IS_QP)
		peer.qp = slot & ~UET_NET_SLOT_IS_QP;
	else if (slot != UET_NET_SLOT_NATIVE)
		peer.port = uet_slot_port(slot);
	put(writer->out, UET_RECORD_PEER, &peer, sizeof(peer));
	for (uint32_t i = 0; i < view->path_count; i++)
		put_path(writer, view, &view->paths[i]);
	if (view->shares_memory || view->counts->shm_bytes)
		put_shm_path(writer, view);
	put_entropies(writer, view);
}

void uet_report_write(FILE *out, const struct uet_fep *fep)
{
	struct writer writer = {
		{put_peer}, out, &fep->rails, uet_system_now_ns()};
	struct uet_record record;

	UET_ASSERT(uet_worker_is_locked(fep->worker));
	memset(&record, 0, sizeof(record));
	uet_net_addr_text(&fep->net->addr, record.fep.address);
	snprintf(record.fep.iface, sizeof(record.fep.iface), "%s",
		 fep->worker->iface.name);
	put(out, UET_RECORD_FEP, &record.fep, sizeof(record.fep));
	for (size_t i = 0; i < uet_stat_count(); i++) {
		memset(&record.counter, 0, sizeof(record.counter));
		snprintf(record.counter.name, sizeof(record.counter.name), "%s",
			 uet_stat_name(i));
		record.counter.value = uet_stat_value(&fep->env.stats, i);
		put(out, UET_RECORD_COUNTER, &record.counter,
		    sizeof(record.counter));
	}
	uet_ses_visit_peers(fep->ses, &writer.visitor);
}

static int visit_records(struct uet_net_piece rest, fi_uet_stats_visit visit,
			 void *context)
{
	struct fi_uet_peer_stats peer = {0};
	struct uet_record record;
	int ret = 0;

	while (!ret && uet_report_next(&rest, &record)) {
		if (record.kind == UET_RECORD_PEER) {
			peer = record.peer;
			ret = visit(&peer, NULL, context);
		} else if (record.kind == UET_RECORD_ENTROPY) {
			ret = visit(&peer, &record.entropy, context);
		}
	}
	return ret;
}

int uet_report_walk(const struct uet_fep *fep, fi_uet_stats_visit visit,
		    void *context)
{
	char *bytes = NULL;
	size_t len = 0;
	FILE *out = open_memstream(&bytes, &len);
	bool whole;
	int ret = -ENOMEM;

	if (!out)
		return ret;
	uet_worker_lock(fep->worker);
	uet_report_write(out, fep);
	uet_worker_unlock(fep->worker);
	whole = !ferror(out);
	if (!fclose(out) && whole && bytes)
		ret = visit_records(
			(struct uet_net_piece){(uint8_t *) bytes, len}, visit,
			context);
	free(bytes);
	return ret;
}
