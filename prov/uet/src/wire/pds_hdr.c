/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses and builds the headers of the packet delivery sublayer. */
#include "wire/pds_hdr.h"

#include "wire/bytes.h"

/* Flags in the first 16 bits. Their meaning depends on the type. */
enum {
	FLAG_EXPECTED_PSN = 0x40,
	FLAG_M = 0x20,
	FLAG_ISROD = 0x20,
	FLAG_RETX = 0x10,
	FLAG_AR = 0x08,
	FLAG_P = 0x08,
	FLAG_NT = 0x08,
	FLAG_SYN = 0x04,
};

/* An ACK's next_hdr when an expected PSN follows, in UET 1.1. */
enum {
	NEXT_HDR_EXPECTED_PSN = 9
};

/* The part that requests and control packets share. */
static inline void parse_sequenced(struct uet_pds_hdr *hdr, const uint8_t *buf)
{
	uint16_t peer = uet_get_be16(buf + 10);

	hdr->retx = buf[1] & FLAG_RETX;
	hdr->ar = buf[1] & FLAG_AR;
	hdr->syn = buf[1] & FLAG_SYN;
	hdr->psn = uet_get_be32(buf + 4);
	hdr->spdcid = uet_get_be16(buf + 8);
	if (hdr->syn) {
		hdr->pdc_info = peer >> 12;
		hdr->psn_offset = peer & 0xfff;
	} else {
		hdr->dpdcid = peer;
	}
}

static inline unsigned int build_sequenced(uint8_t *buf,
					   const struct uet_pds_hdr *hdr)
{
	uet_put_be32(buf + 4, hdr->psn);
	uet_put_be16(buf + 8, hdr->spdcid);
	uet_put_be16(buf + 10,
		     hdr->syn ? hdr->pdc_info << 12 | (hdr->psn_offset & 0xfff)
			      : hdr->dpdcid);
	return hdr->retx * FLAG_RETX | hdr->ar * FLAG_AR | hdr->syn * FLAG_SYN;
}

static void parse_cc_state(struct uet_pds_hdr *hdr, const uint8_t *buf)
{
	if (hdr->cc_type == UET_CC_TYPE_NSCC) {
		hdr->service_time = uet_get_be16(buf);
		hdr->restore_cwnd = buf[2] >> 7;
		hdr->rcv_cwnd_pend = buf[2] & 0x7f;
		hdr->rcvd_bytes = uet_get_be24(buf + 3);
	} else if (hdr->cc_type == UET_CC_TYPE_CREDIT) {
		hdr->credit = uet_get_be24(buf);
	} else {
		return;
	}
	hdr->ooo_count = uet_get_be16(buf + 6);
}

static uint64_t pack_cc_state(const struct uet_pds_hdr *hdr)
{
	if (hdr->cc_type == UET_CC_TYPE_NSCC)
		return (uint64_t) hdr->service_time << 48 |
		       (uint64_t) hdr->restore_cwnd << 47 |
		       (uint64_t) (hdr->rcv_cwnd_pend & 0x7f) << 40 |
		       (uint64_t) (hdr->rcvd_bytes & 0xffffff) << 16 |
		       hdr->ooo_count;
	if (hdr->cc_type == UET_CC_TYPE_CREDIT)
		return (uint64_t) hdr->credit << 40 | hdr->ooo_count;
	return 0;
}

static void parse_ack(struct uet_pds_hdr *hdr, const uint8_t *buf)
{
	hdr->m = buf[1] & FLAG_M;
	hdr->retx = buf[1] & FLAG_RETX;
	hdr->p = buf[1] & FLAG_P;
	hdr->req = buf[1] >> 1 & 3;
	if (hdr->p)
		hdr->probe_opaque = uet_get_be16(buf + 2);
	else
		hdr->ack_psn_offset = (int16_t) uet_get_be16(buf + 2);
	hdr->cack_psn = uet_get_be32(buf + 4);
	hdr->spdcid = uet_get_be16(buf + 8);
	hdr->dpdcid = uet_get_be16(buf + 10);
	if (hdr->type == UET_PDS_ACK)
		return;

	hdr->cc_flags = buf[12] & 0xf;
	hdr->mpr = buf[13];
	hdr->sack_psn_offset = (int16_t) uet_get_be16(buf + 14);
	hdr->sack_bitmap = uet_get_be64(buf + 16);
	if (hdr->type == UET_PDS_ACK_CC) {
		hdr->cc_type = buf[12] >> 4;
		parse_cc_state(hdr, buf + 24);
	} else {
		hdr->ccx_type = buf[12] >> 4;
		memcpy(hdr->ack_ccx_state, buf + 24,
		       sizeof(hdr->ack_ccx_state));
	}
}

static unsigned int build_ack(uint8_t *buf, const struct uet_pds_hdr *hdr)
{
	uet_put_be16(buf + 2, hdr->p ? hdr->probe_opaque
				     : (uint16_t) hdr->ack_psn_offset);
	uet_put_be32(buf + 4, hdr->cack_psn);
	uet_put_be16(buf + 8, hdr->spdcid);
	uet_put_be16(buf + 10, hdr->dpdcid);
	if (hdr->type != UET_PDS_ACK) {
		bool ccx = hdr->type == UET_PDS_ACK_CCX;

		buf[12] = (ccx ? hdr->ccx_type : hdr->cc_type) << 4 |
			  (hdr->cc_flags & 0xf);
		buf[13] = hdr->mpr;
		uet_put_be16(buf + 14, (uint16_t) hdr->sack_psn_offset);
		uet_put_be64(buf + 16, hdr->sack_bitmap);
		if (ccx)
			memcpy(buf + 24, hdr->ack_ccx_state,
			       sizeof(hdr->ack_ccx_state));
		else
			uet_put_be64(buf + 24, pack_cc_state(hdr));
	}
	return hdr->m * FLAG_M | hdr->retx * FLAG_RETX | hdr->p * FLAG_P |
	       (hdr->req & 3) << 1;
}

/*
 * Other implementations may add an expected PSN to the ACK of a close, in one
 * of two forms. We have no use for it, and skip it.
 */
static size_t skip_expected_psn(struct uet_pds_hdr *hdr, const uint8_t *buf)
{
	if (hdr->next_hdr == NEXT_HDR_EXPECTED_PSN) {
		hdr->next_hdr = UET_NEXT_HDR_NONE;
		return 8;
	}
	return buf[1] & FLAG_EXPECTED_PSN ? 4 : 0;
}

static void parse_nack(struct uet_pds_hdr *hdr, const uint8_t *buf)
{
	hdr->m = buf[1] & FLAG_M;
	hdr->retx = buf[1] & FLAG_RETX;
	hdr->nt = buf[1] & FLAG_NT;
	hdr->nack_code = buf[2];
	hdr->vendor_code = buf[3];
	hdr->nack_psn = uet_get_be32(buf + 4);
	hdr->spdcid = uet_get_be16(buf + 8);
	hdr->dpdcid = uet_get_be16(buf + 10);
	hdr->payload = uet_get_be32(buf + 12);
	if (hdr->type == UET_PDS_NACK_CCX) {
		hdr->nccx_type = buf[16] >> 4;
		memcpy(hdr->nack_ccx_state, buf + 16,
		       sizeof(hdr->nack_ccx_state));
		hdr->nack_ccx_state[0] &= 0xf;
	}
}

static unsigned int build_nack(uint8_t *buf, const struct uet_pds_hdr *hdr)
{
	buf[2] = hdr->nack_code;
	buf[3] = hdr->vendor_code;
	uet_put_be32(buf + 4, hdr->nack_psn);
	uet_put_be16(buf + 8, hdr->spdcid);
	uet_put_be16(buf + 10, hdr->dpdcid);
	uet_put_be32(buf + 12, hdr->payload);
	if (hdr->type == UET_PDS_NACK_CCX) {
		memcpy(buf + 16, hdr->nack_ccx_state,
		       sizeof(hdr->nack_ccx_state));
		buf[16] = hdr->nccx_type << 4 | (buf[16] & 0xf);
	}
	return hdr->m * FLAG_M | hdr->retx * FLAG_RETX | hdr->nt * FLAG_NT;
}

static bool parse_control(struct uet_pds_hdr *hdr, const uint8_t *buf)
{
	hdr->ctl_type = hdr->next_hdr;
	hdr->next_hdr = UET_NEXT_HDR_NONE;
	hdr->isrod = buf[1] & FLAG_ISROD;
	hdr->probe_opaque = uet_get_be16(buf + 2);
	parse_sequenced(hdr, buf);
	hdr->payload = uet_get_be32(buf + 12);
	return hdr->ctl_type <= UET_CTL_NEGOTIATION;
}

size_t uet_pds_hdr_parse(struct uet_pds_hdr *hdr, const uint8_t *buf,
			 size_t len)
{
	size_t hdr_len = len ? uet_pds_hdr_len(buf[0] >> 3) : 0;

	if (!hdr_len || len < hdr_len)
		return 0;

	uet_hdr_clear(hdr, sizeof(*hdr));
	hdr->type = buf[0] >> 3;
	hdr->next_hdr = uet_get_be16(buf) >> 7 & 0xf;
	switch (hdr->type) {
	case UET_PDS_RUD_CC_REQ:
	case UET_PDS_ROD_CC_REQ:
		hdr->ccc_id = buf[12];
		hdr->credit_target = uet_get_be24(buf + 13);
		/* fall through */
	case UET_PDS_RUD_REQ:
	case UET_PDS_ROD_REQ:
		hdr->clear_psn_offset = (int16_t) uet_get_be16(buf + 2);
		parse_sequenced(hdr, buf);
		break;
	case UET_PDS_ACK:
	case UET_PDS_ACK_CC:
	case UET_PDS_ACK_CCX:
		parse_ack(hdr, buf);
		hdr_len += skip_expected_psn(hdr, buf);
		return len < hdr_len ? 0 : hdr_len;
	case UET_PDS_NACK:
	case UET_PDS_NACK_CCX:
		parse_nack(hdr, buf);
		break;
	case UET_PDS_CONTROL:
		return parse_control(hdr, buf) ? hdr_len : 0;
	case UET_PDS_RUDI_REQ:
	case UET_PDS_RUDI_RESP:
		hdr->m = buf[1] & FLAG_M;
		hdr->retx = buf[1] & FLAG_RETX;
		hdr->pkt_id = uet_get_be32(buf + 4);
		break;
	default: /* UUD has no more fields */
		break;
	}
	return hdr_len;
}

size_t uet_pds_hdr_build(uint8_t *buf, const struct uet_pds_hdr *hdr)
{
	unsigned int subtype = hdr->next_hdr;
	unsigned int flags = 0;

	switch (hdr->type) {
	case UET_PDS_RUD_CC_REQ:
	case UET_PDS_ROD_CC_REQ:
		buf[12] = hdr->ccc_id;
		uet_put_be24(buf + 13, hdr->credit_target);
		/* fall through */
	case UET_PDS_RUD_REQ:
	case UET_PDS_ROD_REQ:
		uet_put_be16(buf + 2, (uint16_t) hdr->clear_psn_offset);
		flags = build_sequenced(buf, hdr);
		break;
	case UET_PDS_ACK:
	case UET_PDS_ACK_CC:
	case UET_PDS_ACK_CCX:
		flags = build_ack(buf, hdr);
		break;
	case UET_PDS_NACK:
	case UET_PDS_NACK_CCX:
		flags = build_nack(buf, hdr);
		break;
	case UET_PDS_CONTROL:
		subtype = hdr->ctl_type;
		uet_put_be16(buf + 2, hdr->probe_opaque);
		flags = build_sequenced(buf, hdr) | hdr->isrod * FLAG_ISROD;
		uet_put_be32(buf + 12, hdr->payload);
		break;
	case UET_PDS_RUDI_REQ:
	case UET_PDS_RUDI_RESP:
		flags = hdr->m * FLAG_M | hdr->retx * FLAG_RETX;
		uet_put_be32(buf + 4, hdr->pkt_id);
		/* fall through */
	case UET_PDS_UUD_REQ:
		uet_put_be16(buf + 2, 0);
		break;
	default:
		return 0;
	}
	uet_put_be16(buf, hdr->type << 11 | (subtype & 0xf) << 7 | flags);
	return uet_pds_hdr_len(hdr->type);
}

const char *uet_nack_code_name(unsigned int code)
{
	switch (code) {
#define X(name, value) \
	case (value):  \
		return #name;
		UET_NACK_CODES(X)
#undef X
	default:
		return "RESERVED";
	}
}
