/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Prints the few fields of a packet that tell its story. */
#include <inttypes.h>

#include "dump/packet.h"
#include "net/net.h"

#define NAME(prefix, name) [prefix##name] = #name

static const char *const pds_types[] = {
	NAME(UET_PDS_, RUD_REQ),    NAME(UET_PDS_, ROD_REQ),
	NAME(UET_PDS_, RUDI_REQ),   NAME(UET_PDS_, RUDI_RESP),
	NAME(UET_PDS_, UUD_REQ),    NAME(UET_PDS_, ACK),
	NAME(UET_PDS_, ACK_CC),	    NAME(UET_PDS_, ACK_CCX),
	NAME(UET_PDS_, NACK),	    NAME(UET_PDS_, CONTROL),
	NAME(UET_PDS_, NACK_CCX),   NAME(UET_PDS_, RUD_CC_REQ),
	NAME(UET_PDS_, ROD_CC_REQ),
};

static const char *const control_types[] = {
	NAME(UET_CTL_, NOOP),	    NAME(UET_CTL_, ACK_REQ),
	NAME(UET_CTL_, CLEAR_CMD),  NAME(UET_CTL_, CLEAR_REQ),
	NAME(UET_CTL_, CLOSE_CMD),  NAME(UET_CTL_, CLOSE_REQ),
	NAME(UET_CTL_, PROBE),	    NAME(UET_CTL_, CREDIT),
	NAME(UET_CTL_, CREDIT_REQ), NAME(UET_CTL_, NEGOTIATION),
};

static const char *const req_opcodes[] = {
	NAME(UET_SES_OP_, NO_OP),
	NAME(UET_SES_OP_, WRITE),
	NAME(UET_SES_OP_, READ),
	NAME(UET_SES_OP_, ATOMIC),
	NAME(UET_SES_OP_, FETCHING_ATOMIC),
	NAME(UET_SES_OP_, SEND),
	NAME(UET_SES_OP_, RENDEZVOUS_SEND),
	NAME(UET_SES_OP_, DATAGRAM_SEND),
	NAME(UET_SES_OP_, DEFERRABLE_SEND),
	NAME(UET_SES_OP_, TAGGED_SEND),
	NAME(UET_SES_OP_, RENDEZVOUS_TSEND),
	NAME(UET_SES_OP_, DEFERRABLE_TSEND),
	NAME(UET_SES_OP_, DEFERRABLE_RTR),
	NAME(UET_SES_OP_, TSEND_ATOMIC),
	NAME(UET_SES_OP_, TSEND_FETCH_ATOMIC),
	NAME(UET_SES_OP_, MSG_ERROR),
};

static const char *const rsp_opcodes[] = {
	NAME(UET_SES_OP_, DEFAULT_RESPONSE),
	NAME(UET_SES_OP_, RESPONSE),
	NAME(UET_SES_OP_, RESPONSE_W_DATA),
	NAME(UET_SES_OP_, NO_RESPONSE),
};

static void print_flag(bool set, const char *name)
{
	if (set)
		printf(" %s", name);
}

static void print_opcode(unsigned int opcode, const char *const *names,
			 unsigned int last)
{
	if (opcode <= last)
		printf(" | %s", names[opcode]);
	else
		printf(" | %s_0x%02x",
		       opcode >= UET_SES_OP_VENDOR_FIRST ? "VENDOR"
							 : "RESERVED",
		       opcode);
}

static void print_pdc(const struct uet_pds_hdr *pds)
{
	printf(" pdc=%u>", pds->spdcid);
	if (pds->syn)
		fputs("syn", stdout);
	else
		printf("%u", pds->dpdcid);
}

static void print_ack(const struct uet_pds_hdr *pds)
{
	printf(" cack=%" PRIu32, pds->cack_psn);
	if (!pds->p)
		printf(" psn=%" PRIu32, pds->cack_psn + pds->ack_psn_offset);
	if (pds->sack_bitmap)
		printf(" sack=%" PRIu32 ":0x%" PRIx64,
		       pds->cack_psn + pds->sack_psn_offset, pds->sack_bitmap);
	if (pds->cc_type == UET_CC_TYPE_CREDIT)
		printf(" credit=%" PRIu32, pds->credit);
	print_flag(pds->p, "probe");
	print_flag(pds->req == UET_ACK_REQ_CLEAR, "want-clear");
	print_flag(pds->req == UET_ACK_REQ_CLOSE, "want-close");
}

static void print_pds(const struct uet_pds_hdr *pds)
{
	fputs(pds_types[pds->type], stdout);
	if (uet_dump_is_request(pds)) {
		print_pdc(pds);
		printf(" psn=%" PRIu32, pds->psn);
	} else if (uet_dump_is_ack(pds)) {
		print_pdc(pds);
		print_ack(pds);
	} else if (uet_dump_is_nack(pds)) {
		print_pdc(pds);
		printf(" %s psn=%" PRIu32, uet_nack_code_name(pds->nack_code),
		       pds->nack_psn);
	} else if (pds->type == UET_PDS_CONTROL) {
		print_pdc(pds);
		printf(" %s psn=%" PRIu32 " payload=%" PRIu32,
		       control_types[pds->ctl_type], pds->psn, pds->payload);
	} else if (pds->type != UET_PDS_UUD_REQ) {
		printf(" id=%" PRIu32, pds->pkt_id);
	}
	print_flag(pds->ar, "ar");
	print_flag(pds->retx, "retx");
	print_flag(pds->m, "ecn-echo");
}

static void print_req(const struct uet_ses_req *req)
{
	print_opcode(req->opcode, req_opcodes, UET_SES_OP_MSG_ERROR);
	printf(" msg=%u len=%" PRIu32, req->message_id, req->request_length);
	if (req->message_offset)
		printf(" offset=%" PRIu32, req->message_offset);
	if (req->match_bits)
		printf(" match=0x%" PRIx64, req->match_bits);
	print_flag(req->som, "som");
	print_flag(req->eom, "eom");
}

static void print_rsp(const struct uet_ses_rsp *rsp)
{
	print_opcode(rsp->opcode, rsp_opcodes, UET_SES_OP_NO_RESPONSE);
	/* A response has at most one of the two ids. */
	printf(" %s msg=%u len=%" PRIu32,
	       uet_return_code_name(rsp->return_code),
	       rsp->message_id | rsp->read_request_message_id,
	       rsp->modified_length);
	if (rsp->message_offset)
		printf(" offset=%" PRIu32, rsp->message_offset);
	print_flag(rsp->list == UET_SES_LIST_OVERFLOW, "unexpected");
}

static void print_address(const char *before, const uint8_t ip[16],
			  uint32_t slot)
{
	struct uet_net_addr addr = {.slot = slot};
	char text[UET_NET_ADDR_TEXT_LEN];

	memcpy(addr.ip, ip, sizeof(addr.ip));
	printf("%s%s", before, uet_net_addr_text(&addr, text));
}

/* The stamp pairs a response with its challenge. The secrets are left out. */
static void print_probe(const struct uet_probe_hdr *probe)
{
	fputs(probe->kind == UET_PATH_CHALLENGE ? "CHALLENGE" : "RESPONSE",
	      stdout);
	print_address(" home=", probe->ip, probe->slot);
	printf(" stamp=%" PRIu64, probe->stamp);
	if (probe->tested_len)
		printf(" tests=%u", probe->tested_len);
	for (size_t i = 0; i < probe->rail_count; i++)
		print_address(i ? "," : " rails=", probe->rails[i].ip,
			      probe->rails[i].slot);
	print_flag(probe->from_alias, "from-alias");
	print_flag(probe->mirrored, "mirrored");
}

static void print_piece(const struct uet_piece_hdr *piece)
{
	printf("PIECE %u/%u id=0x%" PRIx64 " whole=%u", piece->index + 1,
	       piece->count, piece->id, piece->whole_len);
}

void uet_dump_print_brief(const struct uet_dump_packet *packet)
{
	if (packet->has_tss) {
		printf("TSS sdi=%" PRIu32, packet->tss.sdi);
		if (packet->tss.sp)
			printf(" ssi=%" PRIu32, packet->tss.ssi);
		printf(" counter=%" PRIu64 "%s", packet->tss.counter,
		       uet_dump_has_clear(packet) ? " | " : "");
	}
	if (packet->has_probe)
		print_probe(&packet->probe);
	if (packet->has_piece)
		print_piece(&packet->piece);
	if (packet->has_piece && packet->has_pds)
		fputs(" | ", stdout);
	if (packet->has_pds)
		print_pds(&packet->pds);
	if (packet->has_req)
		print_req(&packet->req);
	if (packet->has_rsp)
		print_rsp(&packet->rsp);
	if (packet->data_len)
		printf(" | %zu bytes", packet->data_len);
}
