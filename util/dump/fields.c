/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Prints every field that a packet has, as name=value, in wire order. */
#include <inttypes.h>

#include "dump/packet.h"

/* Signed members print as their raw 16 bits. */
#define RAW(value) \
	_Generic((value), int16_t : (uint16_t) (value), default : (value))
#define FIELD(header, member)                         \
	printf(" " #header "." #member "=0x%" PRIx64, \
	       (uint64_t) RAW((header)->member))
#define WIDE_FIELD(header, member)                            \
	print_wide(" " #header "." #member, (header)->member, \
		   sizeof((header)->member))

static void print_bytes(const uint8_t *bytes, size_t len)
{
	static const char digits[] = "0123456789abcdef";

	for (size_t i = 0; i < len; i++) {
		putchar_unlocked(digits[bytes[i] >> 4]);
		putchar_unlocked(digits[bytes[i] & 0xf]);
	}
}

static void print_wide(const char *name, const uint8_t *bytes, size_t len)
{
	for (; len > 1 && !bytes[0]; len--)
		bytes++;
	printf("%s=0x%x", name, bytes[0]);
	print_bytes(bytes + 1, len - 1);
}

static void print_tss(const struct uet_tss_hdr *tss)
{
	printf("tss.type=0x%x", UET_PDS_TSS);
	FIELD(tss, sp);
	FIELD(tss, an);
	FIELD(tss, sdi);
	if (tss->sp)
		FIELD(tss, ssi);
	FIELD(tss, epoch);
	FIELD(tss, counter);
}

static void print_rail(const struct uet_rail_info *rail)
{
	WIDE_FIELD(rail, ip);
	FIELD(rail, slot);
	FIELD(rail, mbits_per_s);
	FIELD(rail, max_packet_len);
	FIELD(rail, listed);
}

static void print_probe(const struct uet_probe_hdr *path)
{
	printf("path.type=0x%x", UET_PDS_TYPE_PATH);
	FIELD(path, kind);
	FIELD(path, mirrored);
	FIELD(path, from_alias);
	FIELD(path, rail_count);
	FIELD(path, tested_len);
	FIELD(path, nonce);
	FIELD(path, stamp);
	FIELD(path, proof);
	FIELD(path, token);
	FIELD(path, cookie);
	WIDE_FIELD(path, ip);
	FIELD(path, slot);
	for (size_t i = 0; i < path->rail_count; i++)
		print_rail(&path->rails[i]);
}

static void print_piece(const struct uet_piece_hdr *piece)
{
	printf("path.type=0x%x path.kind=0x%x", UET_PDS_TYPE_PATH,
	       UET_PATH_PIECE);
	FIELD(piece, whole_len);
	FIELD(piece, index);
	FIELD(piece, count);
	FIELD(piece, id);
}

static void print_sequenced(const struct uet_pds_hdr *pds)
{
	bool control = pds->type == UET_PDS_CONTROL;

	if (control)
		FIELD(pds, isrod);
	FIELD(pds, retx);
	FIELD(pds, ar);
	FIELD(pds, syn);
	if (control)
		FIELD(pds, probe_opaque);
	else
		FIELD(pds, clear_psn_offset);
	FIELD(pds, psn);
	FIELD(pds, spdcid);
	if (pds->syn) {
		FIELD(pds, pdc_info);
		FIELD(pds, psn_offset);
	} else {
		FIELD(pds, dpdcid);
	}
	if (control)
		FIELD(pds, payload);
	if (pds->type == UET_PDS_RUD_CC_REQ ||
	    pds->type == UET_PDS_ROD_CC_REQ) {
		FIELD(pds, ccc_id);
		FIELD(pds, credit_target);
	}
}

static void print_ack_cc(const struct uet_pds_hdr *pds)
{
	if (pds->type == UET_PDS_ACK_CC)
		FIELD(pds, cc_type);
	else
		FIELD(pds, ccx_type);
	FIELD(pds, cc_flags);
	FIELD(pds, mpr);
	FIELD(pds, sack_psn_offset);
	FIELD(pds, sack_bitmap);
	if (pds->type == UET_PDS_ACK_CCX) {
		WIDE_FIELD(pds, ack_ccx_state);
	} else if (pds->cc_type == UET_CC_TYPE_NSCC) {
		FIELD(pds, service_time);
		FIELD(pds, restore_cwnd);
		FIELD(pds, rcv_cwnd_pend);
		FIELD(pds, rcvd_bytes);
		FIELD(pds, ooo_count);
	} else if (pds->cc_type == UET_CC_TYPE_CREDIT) {
		FIELD(pds, credit);
		FIELD(pds, ooo_count);
	}
}

static void print_ack(const struct uet_pds_hdr *pds)
{
	FIELD(pds, m);
	FIELD(pds, retx);
	FIELD(pds, p);
	FIELD(pds, req);
	if (pds->p)
		FIELD(pds, probe_opaque);
	else
		FIELD(pds, ack_psn_offset);
	FIELD(pds, cack_psn);
	FIELD(pds, spdcid);
	FIELD(pds, dpdcid);
	if (pds->type != UET_PDS_ACK)
		print_ack_cc(pds);
}

static void print_nack(const struct uet_pds_hdr *pds)
{
	FIELD(pds, m);
	FIELD(pds, retx);
	FIELD(pds, nt);
	FIELD(pds, nack_code);
	FIELD(pds, vendor_code);
	FIELD(pds, nack_psn);
	FIELD(pds, spdcid);
	FIELD(pds, dpdcid);
	FIELD(pds, payload);
	if (pds->type == UET_PDS_NACK_CCX) {
		FIELD(pds, nccx_type);
		WIDE_FIELD(pds, nack_ccx_state);
	}
}

static void print_pds(const struct uet_pds_hdr *pds)
{
	printf("pds.type=0x%x", pds->type);
	if (pds->type == UET_PDS_CONTROL)
		FIELD(pds, ctl_type);
	else
		FIELD(pds, next_hdr);

	if (uet_dump_is_request(pds) || pds->type == UET_PDS_CONTROL) {
		print_sequenced(pds);
	} else if (uet_dump_is_ack(pds)) {
		print_ack(pds);
	} else if (uet_dump_is_nack(pds)) {
		print_nack(pds);
	} else if (pds->type != UET_PDS_UUD_REQ) {
		FIELD(pds, m);
		FIELD(pds, retx);
		FIELD(pds, pkt_id);
	}
}

static void print_tokens(const struct uet_ses_req *ses)
{
	FIELD(ses, initiator_restart_token);
	FIELD(ses, target_restart_token);
}

static void print_std(const struct uet_ses_req *ses)
{
	if (uet_ses_op_is_deferrable(ses->opcode))
		print_tokens(ses);
	else
		FIELD(ses, buffer_offset);
	FIELD(ses, initiator);
	if (ses->opcode == UET_SES_OP_DEFERRABLE_RTR)
		print_tokens(ses);
	else
		FIELD(ses, match_bits);
	if (ses->som) {
		FIELD(ses, header_data);
	} else {
		FIELD(ses, payload_length);
		FIELD(ses, message_offset);
	}
	FIELD(ses, request_length);
}

static void print_rndv(const struct uet_ses_rndv *rndv)
{
	FIELD(rndv, eager_length);
	FIELD(rndv, read_ri_generation);
	FIELD(rndv, read_pid_on_fep);
	FIELD(rndv, read_resource_index);
	FIELD(rndv, read_offset);
	FIELD(rndv, read_memory_key);
}

static void print_amo(const struct uet_ses_amo *amo)
{
	FIELD(amo, opcode);
	FIELD(amo, datatype);
	FIELD(amo, semantic_control);
	if (uet_amo_has_two_operands(amo->opcode)) {
		WIDE_FIELD(amo, compare_value);
		WIDE_FIELD(amo, swap_value);
	}
}

static void print_req(unsigned int next_hdr, const struct uet_ses_req *ses)
{
	bool std = next_hdr == UET_NEXT_HDR_REQUEST_STD;

	FIELD(ses, opcode);
	FIELD(ses, ver);
	FIELD(ses, dc);
	FIELD(ses, ie);
	FIELD(ses, rel);
	if (next_hdr != UET_NEXT_HDR_REQUEST_SMALL)
		FIELD(ses, hd);
	FIELD(ses, eom);
	FIELD(ses, som);
	if (std)
		FIELD(ses, message_id);
	else
		FIELD(ses, request_length);
	FIELD(ses, ri_generation);
	FIELD(ses, job_id);
	FIELD(ses, pid_on_fep);
	FIELD(ses, resource_index);

	if (std)
		print_std(ses);
	else if (ses->hd)
		FIELD(ses, header_data);
	else
		FIELD(ses, buffer_offset);
	if (next_hdr == UET_NEXT_HDR_REQUEST_MEDIUM) {
		FIELD(ses, initiator);
		FIELD(ses, match_bits);
	}

	if (std && uet_ses_op_has_rndv(ses->opcode))
		print_rndv(&ses->rndv);
	if (uet_ses_op_has_amo(ses->opcode))
		print_amo(&ses->amo);
}

static void print_rsp(unsigned int next_hdr, const struct uet_ses_rsp *ses)
{
	FIELD(ses, list);
	FIELD(ses, opcode);
	FIELD(ses, ver);
	FIELD(ses, return_code);
	if (next_hdr == UET_NEXT_HDR_RESPONSE) {
		FIELD(ses, message_id);
		FIELD(ses, ri_generation);
		FIELD(ses, job_id);
		FIELD(ses, modified_length);
	} else if (next_hdr == UET_NEXT_HDR_RESPONSE_DATA) {
		FIELD(ses, response_message_id);
		FIELD(ses, job_id);
		FIELD(ses, read_request_message_id);
		FIELD(ses, payload_length);
		FIELD(ses, modified_length);
		FIELD(ses, message_offset);
	} else {
		FIELD(ses, payload_length);
		FIELD(ses, job_id);
		FIELD(ses, original_request_psn);
	}
}

void uet_dump_print_fields(const struct uet_dump_packet *packet)
{
	if (packet->has_tss)
		print_tss(&packet->tss);
	if (packet->has_tss && uet_dump_has_clear(packet))
		putchar(' ');
	if (packet->has_probe)
		print_probe(&packet->probe);
	if (packet->has_piece)
		print_piece(&packet->piece);
	if (packet->has_piece && packet->has_pds)
		putchar(' ');
	if (packet->has_pds)
		print_pds(&packet->pds);
	if (packet->has_req)
		print_req(packet->pds.next_hdr, &packet->req);
	if (packet->has_rsp)
		print_rsp(packet->pds.next_hdr, &packet->rsp);
	if (packet->data_len) {
		fputs(" data=", stdout);
		print_bytes(packet->data, packet->data_len);
	}
}
