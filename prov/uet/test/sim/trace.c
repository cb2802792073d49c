/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The account of a run that UET_SIM_LOG=1 asks for. */
#include <stdio.h>

#include "test/sim/frame.h"
#include "test/sim/rig.h"
#include "wire/path_hdr.h"

static void begin_line(const struct uet_sim *sim)
{
	fprintf(stderr, "%12.3f ",
		(double) uet_sim_now_ps(sim) / (double) UET_SIM_US);
}

static void print_pds(const struct frame *frame)
{
	const struct uet_pds_hdr *pds = &frame->pds;

	fprintf(stderr, "pdc %x>%x%s%s ", pds->spdcid, pds->dpdcid,
		pds->syn ? " syn" : "", pds->retx ? " retx" : "");
	if (pds->type == UET_PDS_NACK)
		fprintf(stderr, "NACK %x %s", pds->nack_psn,
			uet_nack_code_name(pds->nack_code));
	else if (pds->type == UET_PDS_CONTROL)
		fprintf(stderr, "control %u psn %x payload %x", pds->ctl_type,
			pds->psn, pds->payload);
	else if (frame_is_ack(frame))
		fprintf(stderr, "ACK %x%+d sack %+d:%jx req %u", pds->cack_psn,
			pds->ack_psn_offset, pds->sack_psn_offset,
			(uintmax_t) pds->sack_bitmap, pds->req);
	else
		fprintf(stderr, "type %u psn %x", pds->type,
			pds->psn | pds->pkt_id);
}

static void print_ses(const struct frame *frame)
{
	const struct uet_ses_req *req = &frame->req;

	if (uet_next_hdr_is_req(frame->pds.next_hdr))
		fprintf(stderr, ", op %#x msg %x key %jx, %zu at %u of %u%s",
			req->opcode, req->message_id,
			(uintmax_t) req->match_bits, frame->data_len,
			req->message_offset, req->request_length,
			req->eom ? " eom" : "");
	else if (frame->rsp.opcode != UET_SES_OP_DEFAULT_RESPONSE)
		fprintf(stderr, ", %s, %zu at %u of %u",
			uet_return_code_name(frame->rsp.return_code),
			frame->data_len, frame->rsp.message_offset,
			frame->rsp.modified_length);
}

static void print_path_packet(const uint8_t *bytes, size_t len)
{
	struct uet_probe_hdr probe;
	struct uet_piece_hdr piece;

	if (uet_probe_hdr_parse(&probe, bytes, len))
		fprintf(stderr, "%s of length %u, %u rails, proof %d, token %d",
			probe.kind == UET_PATH_CHALLENGE ? "challenge"
							 : "response",
			probe.tested_len, probe.rail_count, probe.proof != 0,
			probe.token != 0);
	else if (uet_piece_hdr_parse(&piece, bytes, len))
		fprintf(stderr, "piece %u of %u", piece.index + 1, piece.count);
}

void trace_packet(struct rig *rig, const struct uet_sim_packet *packet)
{
	uint8_t bytes[FRAME_MAX_LEN];
	struct uet_tss *tss = NULL;
	struct frame frame;
	size_t len;

	for (uint32_t i = 0; i < rig->host_count && !tss; i++)
		tss = rig->hosts[i].tss;
	begin_line(&rig->sim);
	fprintf(stderr, "%u.%u>%u.%u%s ", packet->from, packet->from_nic,
		packet->to, packet->to_nic,
		packet->mirrored ? " mirrored" : "");
	len = packet->carried ? frame_expose(packet, tss, bytes) : 0;
	if (packet->kind >= UET_NET_REFUSED) {
		fprintf(stderr, "report %d", packet->kind);
	} else if (uet_is_path_packet(bytes, len)) {
		print_path_packet(bytes, len);
	} else if (frame_parse(&frame, bytes, len)) {
		print_pds(&frame);
		print_ses(&frame);
	} else {
		fprintf(stderr, "%u unreadable bytes", packet->len);
	}
	fputc('\n', stderr);
}

void trace_op(const struct op *op, const char *event, int code)
{
	const struct endpoint *owner = op->owner;

	if (!owner->host->rig->sim.verbose)
		return;
	begin_line(&owner->host->rig->sim);
	fprintf(stderr, "operation %u of %u %s %d: ", op->id,
		owner->addr.initiator, event, code);
	if (op->is_receive)
		fprintf(stderr, "receive%s%s tag %jx ignore %jx from %u",
			op->rx.tagged ? " tagged" : "",
			op->rx.multi ? " multi" : "", (uintmax_t) op->rx.tag,
			(uintmax_t) op->rx.ignore, op->rx.source.initiator);
	else
		fprintf(stderr, "kind %d flags %#x key %jx to %u", op->tx.kind,
			op->tx.flags, (uintmax_t) op->tx.match_bits,
			op->tx.dest->initiator);
	fprintf(stderr, ", %zu bytes\n", op->len);
}

void trace_host(const struct host *host)
{
	const struct uet_ses_config *ses = &host->setup.ses;

	if (!host->rig->sim.verbose)
		return;
	begin_line(&host->rig->sim);
	fprintf(stderr,
		"node %u starts: profiles %u, strict %d, secure %d, cc %d, "
		"order %u, unexpected %zu, partial %u, reorder %zu, PDCs %u, "
		"PSNs %u, idle %ju ns, NICs %u, naming %d, memory group %u\n",
		host->node.id, ses->profiles, ses->pds.strict,
		host->setup.secure, ses->pds.cms.cc, host->setup.ep.order,
		ses->unexpected_limit, ses->max_partial, ses->pds.reorder_limit,
		ses->pds.max_pdcs, ses->pds.psn_limit,
		(uintmax_t) ses->pds.idle_timeout_ns,
		uet_sim_nic_count(&host->node), host->setup.ep.naming,
		host->node.config.memory_group);
}

void trace_links(const struct uet_sim_node *node)
{
	if (!node->sim->verbose)
		return;
	begin_line(node->sim);
	fprintf(stderr, "node %u has firewall %d", node->id,
		node->admits_only_replies);
	for (uint8_t i = 0; i < uet_sim_nic_count(node); i++)
		fprintf(stderr, "; link %d, longest %u", node->nics[i].link,
			node->nics[i].longest);
	fputc('\n', stderr);
}
