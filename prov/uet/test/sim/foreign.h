/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Another implementation of UET, played by the test, packet by packet, against
 * one of our endpoints. It has one PDC, as initiator or as target.
 */
#ifndef UET_TEST_SIM_FOREIGN_H
#define UET_TEST_SIM_FOREIGN_H

#include "test/sim/frame.h"
#include "test/sim/rig.h"

#define FOREIGN_MTU 4096
#define FOREIGN_INITIATOR 4242
#define FOREIGN_QUEUE 4096

struct foreign {
	struct uet_sim_node node;
	struct rig *rig;
	struct endpoint *ours;
	struct uet_addr addr; /* offers no extension */
	struct uet_tss *tss;  /* set it to seal */
	bool rod;
	uint16_t pdcid;
	/* 0 until learnt; requests carry `syn` until then. */
	uint16_t our_pdcid;
	uint32_t start_psn;

	uint32_t taken;
	uint32_t arrived;
	struct uet_sim_packet *queue[FOREIGN_QUEUE];
	uint8_t bytes[FRAME_MAX_LEN];
};

/* Its start PSN is two short of the wrap. */
void foreign_open(struct foreign *peer, struct endpoint *ours);
/* Before rig_close(). From here on it is silent. */
void foreign_close(struct foreign *peer);

struct uet_sim_packet *foreign_packet(struct foreign *peer,
				      const struct frame *frame);
void foreign_send(struct foreign *peer, const struct frame *frame);
/* The next packet from our side; its data lasts until the next call. */
struct frame foreign_next(struct foreign *peer);
/* The same, skipping all but one kind. */
struct frame foreign_next_request(struct foreign *peer);
struct frame foreign_next_control(struct foreign *peer, uint8_t ctl_type);
/* Sends, and gives the next packet. */
struct frame foreign_ask(struct foreign *peer, const struct frame *frame);
/* Lets time pass, and says how many packets are then unread. */
uint32_t foreign_listen(struct foreign *peer, uint64_t duration_ps);
void foreign_forget(struct foreign *peer);

/* As initiator; `seq` counts from the start PSN. The data is pattern(id). */
struct frame foreign_request(const struct foreign *peer, uint32_t seq,
			     uint8_t opcode, uint64_t match_bits, size_t len);
/* Packet `index` of a longer message that starts at `seq`, which is its id. */
struct frame foreign_part(const struct foreign *peer, uint32_t seq,
			  uint8_t opcode, uint64_t match_bits, size_t len,
			  uint32_t index);
struct frame foreign_control(const struct foreign *peer, uint8_t ctl_type,
			     uint32_t psn, uint32_t payload);

/* As target: a cumulative ACK with the default response. */
struct frame foreign_ack(const struct foreign *peer,
			 const struct frame *request);
/* An ACK with a guaranteed response; its CACK stops at the CLEAR_PSN. */
struct frame foreign_response(const struct foreign *peer,
			      const struct frame *request, uint8_t return_code,
			      uint32_t modified_length);
struct frame foreign_nack(const struct foreign *peer,
			  const struct frame *request, uint8_t code,
			  uint32_t payload);
/* What one request of a read asks for, out of the whole read's `bytes`. */
struct frame foreign_read_data(const struct foreign *peer,
			       const struct frame *request, uint32_t psn,
			       const uint8_t *bytes);

#endif
