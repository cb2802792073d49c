/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Headers of the semantic sublayer (SES). The PDS header's next_hdr says which
 * one follows. As with PDS headers, fields have the specification's names,
 * parsing sets absent members to 0, building ignores them, and no value is
 * checked, not even the opcode or the version. The structs are plain data,
 * which no lock of their own guards.
 */
#ifndef UET_WIRE_SES_HDR_H
#define UET_WIRE_SES_HDR_H

#include "wire/pds_hdr.h"

enum uet_ses_opcode {
	UET_SES_OP_NO_OP = 0x00,
	UET_SES_OP_WRITE = 0x01,
	UET_SES_OP_READ = 0x02,
	UET_SES_OP_ATOMIC = 0x03,
	UET_SES_OP_FETCHING_ATOMIC = 0x04,
	UET_SES_OP_SEND = 0x05,
	UET_SES_OP_RENDEZVOUS_SEND = 0x06,
	UET_SES_OP_DATAGRAM_SEND = 0x07,
	UET_SES_OP_DEFERRABLE_SEND = 0x08,
	UET_SES_OP_TAGGED_SEND = 0x09,
	UET_SES_OP_RENDEZVOUS_TSEND = 0x0a,
	UET_SES_OP_DEFERRABLE_TSEND = 0x0b,
	UET_SES_OP_DEFERRABLE_RTR = 0x0c,
	UET_SES_OP_TSEND_ATOMIC = 0x0d,
	UET_SES_OP_TSEND_FETCH_ATOMIC = 0x0e,
	UET_SES_OP_MSG_ERROR = 0x0f,
	UET_SES_OP_VENDOR_FIRST = 0x30,
	UET_SES_OP_VENDOR_LAST = 0x3e,
	UET_SES_OP_EXTENDED = 0x3f,
};

enum uet_ses_rsp_opcode {
	UET_SES_OP_DEFAULT_RESPONSE = 0x00,
	UET_SES_OP_RESPONSE = 0x01,
	UET_SES_OP_RESPONSE_W_DATA = 0x02,
	UET_SES_OP_NO_RESPONSE = 0x03,
};

enum uet_ses_list {
	UET_SES_LIST_EXPECTED = 0x00,
	UET_SES_LIST_OVERFLOW = 0x01,
};

/* clang-format off */
#define UET_RETURN_CODES(X) \
	X(NULL, 0x00) \
	X(OK, 0x01) \
	X(BAD_GENERATION, 0x02) \
	X(DISABLED, 0x03) \
	X(DISABLED_GEN, 0x04) \
	X(NO_MATCH, 0x05) \
	X(UNSUPPORTED_OP, 0x06) \
	X(UNSUPPORTED_SIZE, 0x07) \
	X(AT_INVALID, 0x08) \
	X(AT_PERM, 0x09) \
	X(AT_ATS_ERROR, 0x0a) \
	X(AT_NO_TRANS, 0x0b) \
	X(AT_OUT_OF_RANGE, 0x0c) \
	X(HOST_POISONED, 0x0d) \
	X(HOST_UNSUCCESS_CMPL, 0x0e) \
	X(AMO_UNSUPPORTED_OP, 0x0f) \
	X(AMO_UNSUPPORTED_DT, 0x10) \
	X(AMO_UNSUPPORTED_SIZE, 0x11) \
	X(AMO_UNALIGNED, 0x12) \
	X(AMO_FP_NAN, 0x13) \
	X(AMO_FP_UNDERFLOW, 0x14) \
	X(AMO_FP_OVERFLOW, 0x15) \
	X(AMO_FP_INEXACT, 0x16) \
	X(PERM_VIOLATION, 0x17) \
	X(OP_VIOLATION, 0x18) \
	X(BAD_INDEX, 0x19) \
	X(BAD_PID, 0x1a) \
	X(BAD_JOB_ID, 0x1b) \
	X(BAD_MKEY, 0x1c) \
	X(BAD_ADDR, 0x1d) \
	X(CANCELLED, 0x1e) \
	X(UNDELIVERABLE, 0x1f) \
	X(UNCOR, 0x20) \
	X(UNCOR_TRNSNT, 0x21) \
	X(TOO_LONG, 0x22) \
	X(INITIATOR_ERROR, 0x23) \
	X(DROPPED, 0x24)
/* clang-format on */

enum uet_return_code {
#define X(name, value) UET_RC_##name = (value),
	UET_RETURN_CODES(X)
#undef X
};

enum uet_amo_opcode {
	UET_AMO_MIN = 0x00,
	UET_AMO_MAX = 0x01,
	UET_AMO_SUM = 0x02,
	UET_AMO_DIFF = 0x03,
	UET_AMO_PROD = 0x04,
	UET_AMO_LOR = 0x05,
	UET_AMO_LAND = 0x06,
	UET_AMO_BOR = 0x07,
	UET_AMO_BAND = 0x08,
	UET_AMO_LXOR = 0x09,
	UET_AMO_BXOR = 0x0a,
	UET_AMO_READ = 0x0b,
	UET_AMO_WRITE = 0x0c,
	UET_AMO_CSWAP = 0x0d,
	UET_AMO_CSWAP_NE = 0x0e,
	UET_AMO_CSWAP_LE = 0x0f,
	UET_AMO_CSWAP_LT = 0x10,
	UET_AMO_CSWAP_GE = 0x11,
	UET_AMO_CSWAP_GT = 0x12,
	UET_AMO_MSWAP = 0x13,
	UET_AMO_INVAL = 0x14,
};

enum uet_amo_datatype {
	UET_AMO_DT_INT8 = 0x00,
	UET_AMO_DT_UINT8 = 0x01,
	UET_AMO_DT_INT16 = 0x02,
	UET_AMO_DT_UINT16 = 0x03,
	UET_AMO_DT_INT32 = 0x04,
	UET_AMO_DT_UINT32 = 0x05,
	UET_AMO_DT_INT64 = 0x06,
	UET_AMO_DT_UINT64 = 0x07,
	UET_AMO_DT_INT128 = 0x08,
	UET_AMO_DT_UINT128 = 0x09,
	UET_AMO_DT_FLOAT = 0x0a,
	UET_AMO_DT_DOUBLE = 0x0b,
	UET_AMO_DT_FLOAT_COMPLEX = 0x0c,
	UET_AMO_DT_DOUBLE_COMPLEX = 0x0d,
	UET_AMO_DT_LONG_DOUBLE = 0x0e,
	UET_AMO_DT_LONG_DOUBLE_COMPLEX = 0x0f,
	UET_AMO_DT_BF16 = 0x10,
	UET_AMO_DT_FP16 = 0x11,
};

enum uet_amo_control {
	UET_AMO_CTRL_CACHEABLE = 0x01,
	UET_AMO_CTRL_COHERENT = 0x02,
};

enum {
	UET_SES_REQ_SMALL_LEN = 20,
	UET_SES_REQ_MEDIUM_LEN = 32,
	UET_SES_REQ_STD_LEN = 44,
	UET_SES_RNDV_LEN = 24,
	UET_SES_AMO_LEN = 4,
	UET_SES_AMO_OPERAND_LEN = 16,
	UET_SES_AMO2_LEN = UET_SES_AMO_LEN + 2 * UET_SES_AMO_OPERAND_LEN,
	UET_SES_REQ_MAX_LEN = UET_SES_REQ_STD_LEN + UET_SES_AMO2_LEN,
	UET_SES_RSP_LEN = 12,
	UET_SES_RSP_DATA_LEN = 20,
	UET_SES_RSP_DATA_SMALL_LEN = 12,
	UET_SES_RSP_MAX_LEN = UET_SES_RSP_DATA_LEN,
	/* The most that a 14-bit length field holds. */
	UET_SES_PAYLOAD_LENGTH_MAX = 0x3fff,
};

/* What a rendezvous send adds: where the target reads the data. */
struct uet_ses_rndv {
	uint64_t read_offset;	      /* buffer_offset for the read */
	uint64_t read_memory_key;     /* match_bits for the read */
	uint32_t eager_length;	      /* bytes that are sent without a read */
	uint16_t read_pid_on_fep;     /* the endpoint to read from; 12 bits */
	uint16_t read_resource_index; /* with this index; 12 bits */
	uint8_t read_ri_generation;   /* and this generation */
};

/* What an atomic memory operation (AMO) adds. */
struct uet_ses_amo {
	uint8_t opcode;		  /* enum uet_amo_opcode */
	uint8_t datatype;	  /* enum uet_amo_datatype */
	uint8_t semantic_control; /* bits of enum uet_amo_control */
	/* With two operands. As on the wire: big-endian, zeros in front. */
	uint8_t compare_value[UET_SES_AMO_OPERAND_LEN];
	uint8_t swap_value[UET_SES_AMO_OPERAND_LEN];
};

/* A request in any of its three forms: small, medium and standard. */
struct uet_ses_req {
	uint8_t opcode; /* enum uet_ses_opcode */
	uint8_t ver;	/* the version of SES, which is 0 */
	bool dc;	/* asks for delivery-complete semantics */
	bool ie;	/* the initiator met an error, so the data is void */
	bool rel; /* relative addressing: pid_on_fep counts within job_id */
	bool hd;  /* header_data is valid; absent from the small header */
	bool eom; /* the last packet of its message */
	bool som; /* the first packet of its message */
	/* Shared by a message's packets; standard header. */
	uint16_t message_id;
	uint16_t pid_on_fep;	 /* selects the target process; 12 bits */
	uint16_t resource_index; /* selects its endpoint; 12 bits */
	/* This packet's data; 14 bits; standard header without som. */
	uint16_t payload_length;
	/* Where this packet's data belongs; standard header without som. */
	uint32_t message_offset;
	/* The whole message's length; 14 bits in small and medium headers. */
	uint32_t request_length;
	uint32_t job_id;    /* what access is checked against; 24 bits */
	uint32_t initiator; /* names the sender; absent from the small header */
	/* Where in the target's region; absent from a medium header with hd. */
	uint64_t buffer_offset;
	/* The tag or memory key; absent from the small header. */
	uint64_t match_bits;
	/* For the target's completion; standard with som, medium with hd. */
	uint64_t header_data;
	/*
	 * In a standard header these replace buffer_offset (deferrable sends)
	 * or match_bits (ready to restart).
	 */
	uint32_t initiator_restart_token;
	uint32_t target_restart_token;
	uint8_t ri_generation; /* the generation of resource_index */

	/* If uet_ses_op_has_amo(). */
	struct uet_ses_amo amo;
	/* In a standard header, if uet_ses_op_has_rndv(). */
	struct uet_ses_rndv rndv;
};

/*
 * A response in any of its three forms. A name in capitals is the only form
 * that has the field.
 */
struct uet_ses_rsp {
	uint8_t list;	/* enum uet_ses_list: whether a receive was posted */
	uint8_t opcode; /* enum uet_ses_rsp_opcode */
	uint8_t ver;	/* the version of SES, which is 0 */
	uint8_t return_code; /* enum uet_return_code */
	uint32_t job_id;     /* the request's; 24 bits */
	/*
	 * Bytes of the message that the target takes or gives; RESPONSE and
	 * RESPONSE_DATA.
	 */
	uint32_t modified_length;
	uint32_t message_offset; /* of this packet's data; RESPONSE_DATA */
	/* The request's PSN; RESPONSE_DATA_SMALL. */
	uint32_t original_request_psn;
	uint16_t message_id;		  /* the request's; RESPONSE */
	uint16_t response_message_id;	  /* its own; RESPONSE_DATA */
	uint16_t read_request_message_id; /* the request's; RESPONSE_DATA */
	/* This packet's data; 14 bits; both forms with data. */
	uint16_t payload_length;
	uint8_t ri_generation; /* the target's current one; RESPONSE */
};

static inline bool uet_next_hdr_is_req(unsigned int next_hdr)
{
	return next_hdr >= UET_NEXT_HDR_REQUEST_SMALL &&
	       next_hdr <= UET_NEXT_HDR_REQUEST_STD;
}

static inline bool uet_next_hdr_is_rsp(unsigned int next_hdr)
{
	return next_hdr >= UET_NEXT_HDR_RESPONSE &&
	       next_hdr <= UET_NEXT_HDR_RESPONSE_DATA_SMALL;
}

static inline bool uet_ses_op_has_rndv(unsigned int opcode)
{
	return opcode == UET_SES_OP_RENDEZVOUS_SEND ||
	       opcode == UET_SES_OP_RENDEZVOUS_TSEND;
}

static inline bool uet_ses_op_has_amo(unsigned int opcode)
{
	return opcode == UET_SES_OP_ATOMIC ||
	       opcode == UET_SES_OP_FETCHING_ATOMIC ||
	       opcode == UET_SES_OP_TSEND_ATOMIC ||
	       opcode == UET_SES_OP_TSEND_FETCH_ATOMIC;
}

static inline bool uet_ses_op_is_deferrable(unsigned int opcode)
{
	return opcode == UET_SES_OP_DEFERRABLE_SEND ||
	       opcode == UET_SES_OP_DEFERRABLE_TSEND;
}

static inline bool uet_amo_has_two_operands(unsigned int amo_opcode)
{
	return amo_opcode >= UET_AMO_CSWAP && amo_opcode <= UET_AMO_MSWAP;
}

/*
 * Each returns the header's length, with its extension; or 0 if next_hdr is of
 * the wrong kind or the input is cut short.
 */
size_t uet_ses_req_len(unsigned int next_hdr, const struct uet_ses_req *req);
size_t uet_ses_req_parse(struct uet_ses_req *req, unsigned int next_hdr,
			 const uint8_t *buf, size_t len);
size_t uet_ses_req_build(uint8_t *buf, unsigned int next_hdr,
			 const struct uet_ses_req *req);
size_t uet_ses_rsp_len(unsigned int next_hdr);
size_t uet_ses_rsp_parse(struct uet_ses_rsp *rsp, unsigned int next_hdr,
			 const uint8_t *buf, size_t len);
size_t uet_ses_rsp_build(uint8_t *buf, unsigned int next_hdr,
			 const struct uet_ses_rsp *rsp);

/* "OK" and so on; "RESERVED" for a code that has no standard meaning. */
const char *uet_return_code_name(unsigned int code);

#endif
