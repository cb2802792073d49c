/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses and builds the headers of the semantic sublayer. */
#include "wire/ses_hdr.h"

#include "wire/bytes.h"

/* Flags in a request's second byte. */
enum {
	FLAG_DC = 0x20,
	FLAG_IE = 0x10,
	FLAG_REL = 0x08,
	FLAG_HD = 0x04,
	FLAG_EOM = 0x02,
	FLAG_SOM = 0x01,
};

enum {
	OPCODE_MASK = 0x3f,
	LENGTH_MASK = UET_SES_PAYLOAD_LENGTH_MAX,
	ID_MASK = 0xfff
};

static inline size_t req_base_len(unsigned int next_hdr)
{
	switch (next_hdr) {
	case UET_NEXT_HDR_REQUEST_SMALL:
		return UET_SES_REQ_SMALL_LEN;
	case UET_NEXT_HDR_REQUEST_MEDIUM:
		return UET_SES_REQ_MEDIUM_LEN;
	case UET_NEXT_HDR_REQUEST_STD:
		return UET_SES_REQ_STD_LEN;
	default:
		return 0;
	}
}

static inline bool has_rndv(unsigned int next_hdr, unsigned int opcode)
{
	return uet_ses_op_has_rndv(opcode) &&
	       next_hdr == UET_NEXT_HDR_REQUEST_STD;
}

static inline size_t amo_len(const struct uet_ses_amo *amo)
{
	return uet_amo_has_two_operands(amo->opcode) ? UET_SES_AMO2_LEN
						     : UET_SES_AMO_LEN;
}

size_t uet_ses_req_len(unsigned int next_hdr, const struct uet_ses_req *req)
{
	size_t len = req_base_len(next_hdr);

	if (has_rndv(next_hdr, req->opcode))
		return len + UET_SES_RNDV_LEN;
	if (len && uet_ses_op_has_amo(req->opcode))
		return len + amo_len(&req->amo);
	return len;
}

static size_t parse_rndv(struct uet_ses_rndv *rndv, const uint8_t *buf,
			 size_t len)
{
	if (len < UET_SES_RNDV_LEN)
		return 0;
	rndv->eager_length = uet_get_be32(buf);
	rndv->read_ri_generation = buf[4];
	rndv->read_pid_on_fep = uet_get_be16(buf + 5) >> 4;
	rndv->read_resource_index = uet_get_be16(buf + 6) & ID_MASK;
	rndv->read_offset = uet_get_be64(buf + 8);
	rndv->read_memory_key = uet_get_be64(buf + 16);
	return UET_SES_RNDV_LEN;
}

static size_t build_rndv(uint8_t *buf, const struct uet_ses_rndv *rndv)
{
	uet_put_be32(buf, rndv->eager_length);
	buf[4] = rndv->read_ri_generation;
	uet_put_be24(buf + 5, (uint32_t) rndv->read_pid_on_fep << 12 |
				      (rndv->read_resource_index & ID_MASK));
	uet_put_be64(buf + 8, rndv->read_offset);
	uet_put_be64(buf + 16, rndv->read_memory_key);
	return UET_SES_RNDV_LEN;
}

static size_t parse_amo(struct uet_ses_amo *amo, const uint8_t *buf, size_t len)
{
	if (len < UET_SES_AMO_LEN)
		return 0;
	amo->opcode = buf[0];
	amo->datatype = buf[1];
	amo->semantic_control = buf[2];
	if (len < amo_len(amo))
		return 0;
	if (uet_amo_has_two_operands(amo->opcode)) {
		memcpy(amo->compare_value, buf + 4, UET_SES_AMO_OPERAND_LEN);
		memcpy(amo->swap_value, buf + 20, UET_SES_AMO_OPERAND_LEN);
	}
	return amo_len(amo);
}

static size_t build_amo(uint8_t *buf, const struct uet_ses_amo *amo)
{
	buf[0] = amo->opcode;
	buf[1] = amo->datatype;
	buf[2] = amo->semantic_control;
	buf[3] = 0;
	if (uet_amo_has_two_operands(amo->opcode)) {
		memcpy(buf + 4, amo->compare_value, UET_SES_AMO_OPERAND_LEN);
		memcpy(buf + 20, amo->swap_value, UET_SES_AMO_OPERAND_LEN);
	}
	return amo_len(amo);
}

/* Both restart tokens share a 64-bit word. */
static inline void unpack_tokens(struct uet_ses_req *req, uint64_t word)
{
	req->initiator_restart_token = word >> 32;
	req->target_restart_token = (uint32_t) word;
}

static inline uint64_t pack_tokens(const struct uet_ses_req *req)
{
	return (uint64_t) req->initiator_restart_token << 32 |
	       req->target_restart_token;
}

static inline void parse_std(struct uet_ses_req *req, const uint8_t *buf)
{
	req->hd = buf[1] & FLAG_HD;
	req->message_id = uet_get_be16(buf + 2);
	if (uet_ses_op_is_deferrable(req->opcode))
		unpack_tokens(req, uet_get_be64(buf + 12));
	else
		req->buffer_offset = uet_get_be64(buf + 12);
	req->initiator = uet_get_be32(buf + 20);
	if (req->opcode == UET_SES_OP_DEFERRABLE_RTR)
		unpack_tokens(req, uet_get_be64(buf + 24));
	else
		req->match_bits = uet_get_be64(buf + 24);
	if (req->som) {
		req->header_data = uet_get_be64(buf + 32);
	} else {
		req->payload_length = uet_get_be16(buf + 34) & LENGTH_MASK;
		req->message_offset = uet_get_be32(buf + 36);
	}
	req->request_length = uet_get_be32(buf + 40);
}

static inline void build_std(uint8_t *buf, const struct uet_ses_req *req)
{
	uint64_t position = (uint64_t) (req->payload_length & LENGTH_MASK)
				    << 32 |
			    req->message_offset;

	uet_put_be16(buf + 2, req->message_id);
	uet_put_be64(buf + 12, uet_ses_op_is_deferrable(req->opcode)
				       ? pack_tokens(req)
				       : req->buffer_offset);
	uet_put_be32(buf + 20, req->initiator);
	uet_put_be64(buf + 24, req->opcode == UET_SES_OP_DEFERRABLE_RTR
				       ? pack_tokens(req)
				       : req->match_bits);
	uet_put_be64(buf + 32, req->som ? req->header_data : position);
	uet_put_be32(buf + 40, req->request_length);
}

/* The small header is the medium one's first 20 bytes, less `hd`. */
static inline void parse_short(struct uet_ses_req *req, bool medium,
			       const uint8_t *buf)
{
	req->request_length = uet_get_be16(buf + 2) & LENGTH_MASK;
	if (medium) {
		req->hd = buf[1] & FLAG_HD;
		req->initiator = uet_get_be32(buf + 20);
		req->match_bits = uet_get_be64(buf + 24);
	}
	if (req->hd)
		req->header_data = uet_get_be64(buf + 12);
	else
		req->buffer_offset = uet_get_be64(buf + 12);
}

static inline void build_short(uint8_t *buf, bool medium,
			       const struct uet_ses_req *req)
{
	uet_put_be16(buf + 2, req->request_length & LENGTH_MASK);
	uet_put_be64(buf + 12,
		     medium && req->hd ? req->header_data : req->buffer_offset);
	if (medium) {
		uet_put_be32(buf + 20, req->initiator);
		uet_put_be64(buf + 24, req->match_bits);
	}
}

size_t uet_ses_req_parse(struct uet_ses_req *req, unsigned int next_hdr,
			 const uint8_t *buf, size_t len)
{
	size_t base = req_base_len(next_hdr);
	size_t ext;

	if (!base || len < base)
		return 0;

	uet_hdr_clear(req, sizeof(*req));
	req->opcode = buf[0] & OPCODE_MASK;
	req->ver = buf[1] >> 6;
	req->dc = buf[1] & FLAG_DC;
	req->ie = buf[1] & FLAG_IE;
	req->rel = buf[1] & FLAG_REL;
	req->eom = buf[1] & FLAG_EOM;
	req->som = buf[1] & FLAG_SOM;
	req->ri_generation = buf[4];
	req->job_id = uet_get_be32(buf + 4) & 0xffffff;
	req->pid_on_fep = uet_get_be16(buf + 8) & ID_MASK;
	req->resource_index = uet_get_be16(buf + 10) & ID_MASK;
	if (next_hdr == UET_NEXT_HDR_REQUEST_STD)
		parse_std(req, buf);
	else
		parse_short(req, next_hdr == UET_NEXT_HDR_REQUEST_MEDIUM, buf);

	if (has_rndv(next_hdr, req->opcode))
		ext = parse_rndv(&req->rndv, buf + base, len - base);
	else if (uet_ses_op_has_amo(req->opcode))
		ext = parse_amo(&req->amo, buf + base, len - base);
	else
		return base;
	return ext ? base + ext : 0;
}

size_t uet_ses_req_build(uint8_t *buf, unsigned int next_hdr,
			 const struct uet_ses_req *req)
{
	size_t base = req_base_len(next_hdr);
	bool hd = req->hd && next_hdr != UET_NEXT_HDR_REQUEST_SMALL;

	if (!base)
		return 0;

	buf[0] = req->opcode & OPCODE_MASK;
	buf[1] = req->ver << 6 | req->dc * FLAG_DC | req->ie * FLAG_IE |
		 req->rel * FLAG_REL | hd * FLAG_HD | req->eom * FLAG_EOM |
		 req->som * FLAG_SOM;
	uet_put_be32(buf + 4, (uint32_t) req->ri_generation << 24 |
				      (req->job_id & 0xffffff));
	uet_put_be16(buf + 8, req->pid_on_fep & ID_MASK);
	uet_put_be16(buf + 10, req->resource_index & ID_MASK);
	if (next_hdr == UET_NEXT_HDR_REQUEST_STD)
		build_std(buf, req);
	else
		build_short(buf, next_hdr == UET_NEXT_HDR_REQUEST_MEDIUM, req);

	if (has_rndv(next_hdr, req->opcode))
		return base + build_rndv(buf + base, &req->rndv);
	if (uet_ses_op_has_amo(req->opcode))
		return base + build_amo(buf + base, &req->amo);
	return base;
}

size_t uet_ses_rsp_len(unsigned int next_hdr)
{
	_Static_assert(UET_SES_RSP_LEN == UET_SES_RSP_DATA_SMALL_LEN,
		       "one length serves both");

	if (next_hdr == UET_NEXT_HDR_RESPONSE_DATA)
		return UET_SES_RSP_DATA_LEN;
	return uet_next_hdr_is_rsp(next_hdr) ? UET_SES_RSP_LEN : 0;
}

size_t uet_ses_rsp_parse(struct uet_ses_rsp *rsp, unsigned int next_hdr,
			 const uint8_t *buf, size_t len)
{
	size_t hdr_len = uet_ses_rsp_len(next_hdr);

	if (!hdr_len || len < hdr_len)
		return 0;

	memset(rsp, 0, sizeof(*rsp));
	rsp->list = buf[0] >> 6;
	rsp->opcode = buf[0] & OPCODE_MASK;
	rsp->ver = buf[1] >> 6;
	rsp->return_code = buf[1] & 0x3f;
	rsp->job_id = uet_get_be24(buf + 5);
	if (next_hdr == UET_NEXT_HDR_RESPONSE) {
		rsp->message_id = uet_get_be16(buf + 2);
		rsp->ri_generation = buf[4];
		rsp->modified_length = uet_get_be32(buf + 8);
	} else if (next_hdr == UET_NEXT_HDR_RESPONSE_DATA) {
		rsp->response_message_id = uet_get_be16(buf + 2);
		rsp->read_request_message_id = uet_get_be16(buf + 8);
		rsp->payload_length = uet_get_be16(buf + 10) & LENGTH_MASK;
		rsp->modified_length = uet_get_be32(buf + 12);
		rsp->message_offset = uet_get_be32(buf + 16);
	} else {
		rsp->payload_length = uet_get_be16(buf + 2) & LENGTH_MASK;
		rsp->original_request_psn = uet_get_be32(buf + 8);
	}
	return hdr_len;
}

size_t uet_ses_rsp_build(uint8_t *buf, unsigned int next_hdr,
			 const struct uet_ses_rsp *rsp)
{
	if (!uet_next_hdr_is_rsp(next_hdr))
		return 0;

	buf[0] = rsp->list << 6 | (rsp->opcode & OPCODE_MASK);
	buf[1] = rsp->ver << 6 | (rsp->return_code & 0x3f);
	uet_put_be32(buf + 4, rsp->job_id & 0xffffff);
	if (next_hdr == UET_NEXT_HDR_RESPONSE) {
		uet_put_be16(buf + 2, rsp->message_id);
		buf[4] = rsp->ri_generation;
		uet_put_be32(buf + 8, rsp->modified_length);
	} else if (next_hdr == UET_NEXT_HDR_RESPONSE_DATA) {
		uet_put_be16(buf + 2, rsp->response_message_id);
		uet_put_be16(buf + 8, rsp->read_request_message_id);
		uet_put_be16(buf + 10, rsp->payload_length & LENGTH_MASK);
		uet_put_be32(buf + 12, rsp->modified_length);
		uet_put_be32(buf + 16, rsp->message_offset);
	} else {
		uet_put_be16(buf + 2, rsp->payload_length & LENGTH_MASK);
		uet_put_be32(buf + 8, rsp->original_request_psn);
	}
	return uet_ses_rsp_len(next_hdr);
}

const char *uet_return_code_name(unsigned int code)
{
	switch (code) {
#define X(name, value) \
	case (value):  \
		return #name;
		UET_RETURN_CODES(X)
#undef X
	default:
		return "RESERVED";
	}
}
