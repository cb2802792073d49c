/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Packets as a test writes and reads them: through src/wire, not the core. */
#ifndef UET_TEST_SIM_FRAME_H
#define UET_TEST_SIM_FRAME_H

#include "sim/sim.h"
#include "wire/ses_hdr.h"

#define FRAME_MAX_LEN 10000

struct frame {
	struct uet_pds_hdr pds;
	struct uet_ses_req req; /* as pds.next_hdr says */
	struct uet_ses_rsp rsp;
	const uint8_t *data;
	size_t data_len;
	uint16_t entropy;
	bool marked;
	size_t wire_len; /* of a received one */
};

size_t frame_build(const struct frame *frame, uint8_t bytes[FRAME_MAX_LEN]);
/* False unless all its headers are there. `data` points into `bytes`. */
bool frame_parse(struct frame *frame, const uint8_t *bytes, size_t len);

/* A packet of these bytes under a CRC, or sealed if `tss` is not NULL. */
struct uet_sim_packet *frame_protect(const struct uet_sim_nic *from,
				     const struct uet_sim_nic *to,
				     uint16_t entropy, struct uet_tss *tss,
				     const uint8_t *bytes, size_t len);
/* The reverse: gives the length, or 0 if the check fails. */
size_t frame_expose(const struct uet_sim_packet *packet, struct uet_tss *tss,
		    uint8_t bytes[FRAME_MAX_LEN]);

static inline uint32_t frame_ack_psn(const struct frame *ack)
{
	return ack->pds.cack_psn + (uint32_t) ack->pds.ack_psn_offset;
}

static inline bool frame_is_ack(const struct frame *frame)
{
	return frame->pds.type >= UET_PDS_ACK &&
	       frame->pds.type <= UET_PDS_ACK_CCX;
}

static inline bool frame_sacks(const struct frame *ack, uint32_t psn)
{
	uint32_t bit =
		psn - ack->pds.cack_psn - (uint32_t) ack->pds.sack_psn_offset;

	return bit < 64 && ack->pds.sack_bitmap >> bit & 1;
}

#endif
