/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Headers of the packet delivery sublayer (PDS). The codec knows only their
 * layout: the layer above judges whether a value makes sense.
 *
 * Fields have the specification's names. A PDC is a packet delivery context,
 * and a PSN a packet's sequence number within one. The delivery modes are RUD
 * (reliable, unordered), ROD (reliable, ordered), RUDI (reliable, unordered,
 * for idempotent operations) and UUD (unreliable, unordered).
 */
#ifndef UET_WIRE_PDS_HDR_H
#define UET_WIRE_PDS_HDR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum uet_pds_type {
	UET_PDS_TSS = 0x01,
	UET_PDS_RUD_REQ = 0x02,
	UET_PDS_ROD_REQ = 0x03,
	UET_PDS_RUDI_REQ = 0x04,
	UET_PDS_RUDI_RESP = 0x05,
	UET_PDS_UUD_REQ = 0x06,
	UET_PDS_ACK = 0x07,
	UET_PDS_ACK_CC = 0x08,
	UET_PDS_ACK_CCX = 0x09,
	UET_PDS_NACK = 0x0a,
	UET_PDS_CONTROL = 0x0b,
	UET_PDS_NACK_CCX = 0x0c,
	UET_PDS_RUD_CC_REQ = 0x0d,
	UET_PDS_ROD_CC_REQ = 0x0e,
};

enum uet_next_hdr {
	UET_NEXT_HDR_NONE = 0x00,
	UET_NEXT_HDR_REQUEST_SMALL = 0x01,
	UET_NEXT_HDR_REQUEST_MEDIUM = 0x02,
	UET_NEXT_HDR_REQUEST_STD = 0x03,
	UET_NEXT_HDR_RESPONSE = 0x04,
	UET_NEXT_HDR_RESPONSE_DATA = 0x05,
	UET_NEXT_HDR_RESPONSE_DATA_SMALL = 0x06,
};

enum uet_ctl_type {
	UET_CTL_NOOP = 0x00,
	UET_CTL_ACK_REQ = 0x01,
	UET_CTL_CLEAR_CMD = 0x02,
	UET_CTL_CLEAR_REQ = 0x03,
	UET_CTL_CLOSE_CMD = 0x04,
	UET_CTL_CLOSE_REQ = 0x05,
	UET_CTL_PROBE = 0x06,
	UET_CTL_CREDIT = 0x07,
	UET_CTL_CREDIT_REQ = 0x08,
	UET_CTL_NEGOTIATION = 0x09,
};

/* What an ACK asks of the initiator. */
enum uet_ack_req {
	UET_ACK_REQ_NONE = 0x00,
	UET_ACK_REQ_CLEAR = 0x01,
	UET_ACK_REQ_CLOSE = 0x02,
};

enum uet_cc_type {
	UET_CC_TYPE_NSCC = 0x00,
	UET_CC_TYPE_CREDIT = 0x01,
};

/* clang-format off */
#define UET_NACK_CODES(X) \
	X(TRIMMED, 0x01) \
	X(TRIMMED_LASTHOP, 0x02) \
	X(TRIMMED_ACK, 0x03) \
	X(NO_PDC_AVAIL, 0x04) \
	X(NO_CCC_AVAIL, 0x05) \
	X(NO_BITMAP, 0x06) \
	X(NO_PKT_BUFFER, 0x07) \
	X(NO_GTD_DEL_AVAIL, 0x08) \
	X(NO_SES_MSG_AVAIL, 0x09) \
	X(NO_RESOURCE, 0x0a) \
	X(PSN_OOR_WINDOW, 0x0b) \
	X(ROD_OOO, 0x0d) \
	X(INV_DPDCID, 0x0e) \
	X(PDC_HDR_MISMATCH, 0x0f) \
	X(CLOSING, 0x10) \
	X(CLOSING_IN_ERR, 0x11) \
	X(PKT_NOT_RCVD, 0x12) \
	X(GTD_RESP_UNAVAIL, 0x13) \
	X(ACK_WITH_DATA, 0x14) \
	X(INVALID_SYN, 0x15) \
	X(PDC_MODE_MISMATCH, 0x16) \
	X(NEW_START_PSN, 0x17) \
	X(RCVD_SES_PROCG, 0x18) \
	X(UNEXP_EVENT, 0x19) \
	X(RCVR_INFER_LOSS, 0x1a) \
	X(EXP_NACK_NORMAL, 0xfd) \
	X(EXP_NACK_ERR, 0xfe) \
	X(EXP_NACK_FATAL, 0xff)
/* clang-format on */

enum uet_nack_code {
#define X(name, value) UET_NACK_##name = (value),
	UET_NACK_CODES(X)
#undef X
};

enum {
	UET_PDS_UUD_LEN = 4,
	UET_PDS_RUDI_LEN = 8,
	UET_PDS_REQ_LEN = 12,
	UET_PDS_CC_REQ_LEN = 16,
	UET_PDS_ACK_LEN = 12,
	UET_PDS_ACK_CC_LEN = 32,
	UET_PDS_ACK_CCX_LEN = 40,
	UET_PDS_NACK_LEN = 16,
	UET_PDS_NACK_CCX_LEN = 32,
	UET_PDS_CONTROL_LEN = 16,
	UET_PDS_HDR_MAX_LEN = UET_PDS_ACK_CCX_LEN,
};

/*
 * Any PDS header, in host order. Parsing sets the members that the header lacks
 * to 0. Building ignores them, and cuts each value to its width. It is plain
 * data on its user's stack, so no lock guards it.
 */
struct uet_pds_hdr {
	uint8_t type;	  /* enum uet_pds_type */
	uint8_t next_hdr; /* enum uet_next_hdr; not in control packets */
	uint8_t ctl_type; /* enum uet_ctl_type; in control packets */
	bool retx; /* the packet, or the one that it answers, was resent */
	uint16_t spdcid; /* the sender's id for the PDC */
	uint16_t dpdcid; /* the receiver's id for it; absent with syn */

	/* Requests and control packets */
	uint32_t psn; /* this packet's sequence number */
	/* All credit wanted so far; 24 bits, in 256 B; with CC state. */
	uint32_t credit_target;
	/* From psn to the last PSN whose response may be forgotten. */
	int16_t clear_psn_offset;
	uint16_t psn_offset; /* psn less the first PSN; 12 bits; with syn */
	uint8_t pdc_info;    /* flags that we ignore; 4 bits; with syn */
	uint8_t ccc_id; /* the sender's congestion context; with CC state */
	bool ar;	/* asks for an ACK */
	bool syn;	/* the sender does not know dpdcid yet */

	/* ACK */
	uint32_t cack_psn; /* every packet up to this one has arrived */
	/* From cack_psn to the packet answered; absent with p. */
	int16_t ack_psn_offset;
	uint16_t probe_opaque; /* a probe's number, which its ACK echoes */
	/* The packet answered had an ECN mark; also in NACKs and RUDI. */
	bool m;
	bool p;	     /* answers a probe */
	uint8_t req; /* enum uet_ack_req */

	/* ACK_CC and ACK_CCX */
	uint8_t cc_type;	 /* enum uet_cc_type; in ACK_CC */
	uint8_t ccx_type;	 /* the format of ack_ccx_state; in ACK_CCX */
	uint8_t cc_flags;	 /* UET defines none */
	int16_t sack_psn_offset; /* from cack_psn to bit 0 of sack_bitmap */
	uint64_t sack_bitmap;	 /* a set bit is a packet that has arrived */
	uint32_t rcvd_bytes;	 /* received so far; 24 bits, in 256 B; NSCC */
	uint32_t credit;	 /* granted so far; 24 bits, in 256 B; RCCC */
	uint16_t service_time;	 /* from arrival to ACK, in 128 ns; NSCC */
	uint16_t ooo_count;	 /* packets that came out of order */
	uint8_t mpr; /* the receiver's window of PSNs, in 128 packets */
	uint8_t rcv_cwnd_pend; /* a penalty on the window; 7 bits; NSCC */
	bool restore_cwnd;     /* asks to undo that penalty; NSCC */

	/* NACK and NACK_CCX */
	bool nt; /* refuses a RUDI packet, and nack_psn is its pkt_id */
	uint32_t nack_psn;   /* the packet that is refused */
	uint32_t payload;    /* depends on nack_code, or on ctl_type */
	uint8_t nack_code;   /* enum uet_nack_code */
	uint8_t vendor_code; /* free for an implementation's use */
	uint8_t nccx_type;   /* the format of nack_ccx_state */

	bool isrod;	 /* in control packets: the PDC is ordered */
	uint32_t pkt_id; /* in RUDI: pairs a response with its request */

	/* Opaque, as on the wire. The NACK's lacks the top 4 bits. */
	union {
		uint8_t ack_ccx_state[16];
		uint8_t nack_ccx_state[16];
	};
};

/* The length of a header of this type; 0 for TSS and reserved types. */
static inline size_t uet_pds_hdr_len(unsigned int type)
{
	static const uint8_t lens[] = {
		[UET_PDS_RUD_REQ] = UET_PDS_REQ_LEN,
		[UET_PDS_ROD_REQ] = UET_PDS_REQ_LEN,
		[UET_PDS_RUDI_REQ] = UET_PDS_RUDI_LEN,
		[UET_PDS_RUDI_RESP] = UET_PDS_RUDI_LEN,
		[UET_PDS_UUD_REQ] = UET_PDS_UUD_LEN,
		[UET_PDS_ACK] = UET_PDS_ACK_LEN,
		[UET_PDS_ACK_CC] = UET_PDS_ACK_CC_LEN,
		[UET_PDS_ACK_CCX] = UET_PDS_ACK_CCX_LEN,
		[UET_PDS_NACK] = UET_PDS_NACK_LEN,
		[UET_PDS_CONTROL] = UET_PDS_CONTROL_LEN,
		[UET_PDS_NACK_CCX] = UET_PDS_NACK_CCX_LEN,
		[UET_PDS_RUD_CC_REQ] = UET_PDS_CC_REQ_LEN,
		[UET_PDS_ROD_CC_REQ] = UET_PDS_CC_REQ_LEN,
	};

	return type < sizeof(lens) ? lens[type] : 0;
}

/* Returns the bytes consumed; 0 if cut short or of unknown (control) type. */
size_t uet_pds_hdr_parse(struct uet_pds_hdr *hdr, const uint8_t *buf,
			 size_t len);

/* Writes uet_pds_hdr_len(hdr->type) bytes and returns that number. */
size_t uet_pds_hdr_build(uint8_t *buf, const struct uet_pds_hdr *hdr);

/* "TRIMMED" and so on; "RESERVED" for a code that has no meaning. */
const char *uet_nack_code_name(unsigned int code);

#endif
