/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What sets one kind of operation apart from the others. Each protocol defines
 * a struct uet_protocol in a file of its own, and the code that they share
 * reaches it only through that. Private to SES.
 */
#ifndef UET_SES_INITIATOR_PROTOCOL_H
#define UET_SES_INITIATOR_PROTOCOL_H

#include "ses/context.h"

struct uet_locator;
struct uet_op;

/*
 * The protocols that a post can get, in order of preference. It gets the first
 * whose `tx_kinds`, `features` and suits() all agree.
 */
/* clang-format off */
#define UET_POSTED_PROTOCOLS(X) \
	X(uet_eager_protocol) \
	X(uet_write_protocol) \
	X(uet_read_protocol) \
	X(uet_rendezvous_protocol) \
	X(uet_deferrable_protocol) \
	X(uet_atomic_protocol) \
	X(uet_fetch_protocol) \
	X(uet_datagram_protocol)
/* clang-format on */

#define UET_TX_KIND_BIT(kind) (1U << (kind))

/* `shared`, wherever it appears, is the features that both ends have. */
struct uet_protocol {
	/* UET_TX_KIND_BIT() of the posts that it takes; 0 if it is SES's own.
	 */
	uint32_t tx_kinds;
	/* What both ends must have (enum uet_feature). */
	uint32_t features;
	/* It uses op->send, and goes again if its target has no room. */
	bool is_send;
	/* It changes the target's memory anew each time that it runs. */
	bool updates;
	/* Its first message carries none of its data. */
	bool posts_no_data;
	/* Its message is op->buffer byte for byte, which PDS may thus lend. */
	bool sends_buffer;

	/* Whether to use it for a post of `len` bytes. NULL: always. */
	bool (*suits)(const struct uet_ses *ses,
		      const struct uet_tx_request *request, uint32_t shared,
		      size_t len);
	/* Takes what it needs from a post, and starts it; or returns -errno. */
	int (*post)(struct uet_op *op, const struct uet_tx_request *request,
		    uint32_t shared);
	/*
	 * Describes the next message in op->msg, just before it is queued. A
	 * packet to this peer holds up to `stride` bytes.
	 */
	void (*plan_message)(struct uet_op *op, uint16_t stride);
	/* Sets the opcode, and the fields of the header that are its own. */
	void (*fill_header)(const struct uet_op *op, struct uet_ses_req *req);
	/* The next_hdr for a message of one packet. NULL: the standard one. */
	uint8_t (*choose_short_header)(const struct uet_op *op,
				       struct uet_ses_req *req);
	/* Gives a packet its data. NULL if its packets carry none. */
	void (*add_data)(struct uet_op *op, const struct uet_pds_slice *slice,
			 struct uet_ses_req *req,
			 struct uet_pds_content *content);
	/* As uet_pds_msg_ops.is_ready. Only for one that sets msg.staged. */
	bool (*is_ready)(struct uet_op *op, uint64_t offset, size_t len);
	/* A successful response without data has come. May be NULL. */
	void (*on_response)(struct uet_op *op, const struct uet_ses_rsp *rsp);
	/* Data for this slice has come back. May be NULL. */
	void (*on_data)(struct uet_op *op, const struct uet_pds_slice *slice,
			const struct uet_net_piece *data);
	/* Where on_data() would put these bytes, or NULL. May be NULL. */
	uint8_t *(*find_place)(struct uet_op *op, uint64_t offset, size_t len);
	/* The target has answered with an error. */
	void (*on_error)(struct uet_op *op, const struct uet_ses_rsp *rsp);
	/* PDS is done with the message: send another, or end the operation. */
	void (*on_message_done)(struct uet_op *op, enum uet_cause cause);
	/*
	 * It was cancelled, and must touch the application's memory no more. It
	 * may be gone on return. NULL if op->cause sees to that.
	 */
	void (*abandon)(struct uet_op *op);
	/* Undoes its own state as the operation is freed. May be NULL. */
	void (*release)(struct uet_op *op);

	/* The rest is NULL where it does not apply. For sends: */

	/*
	 * Lets the target ask for the data. The protocols that have this can
	 * wait for their receive, and also have awaits_receive().
	 */
	void (*expose)(struct uet_op *op);
	/* Whether nothing but the lack of a receive keeps it from completing.
	 */
	bool (*awaits_receive)(const struct uet_op *op);
	/* The target has begun to read the data. */
	void (*on_pull)(struct uet_op *op);
	/* It was refused repeatedly, and should next go without its data. */
	void (*withhold_data)(struct uet_op *op);

	/* For the requests that get an inbound send's data: */

	/* Asks the sender for the data of op->retrieval.rx_msg. */
	void (*retrieve)(struct uet_op *op, const struct uet_locator *locator);
	/* Lets the sender complete, although no receive will take the data. */
	void (*decline)(struct uet_op *op, const struct uet_locator *locator,
			uint32_t fresh_token);
};

#define UET_DECLARE_PROTOCOL(name) extern const struct uet_protocol name;
UET_POSTED_PROTOCOLS(UET_DECLARE_PROTOCOL)
#undef UET_DECLARE_PROTOCOL

extern const struct uet_protocol uet_pull_protocol;
extern const struct uet_protocol uet_rtr_protocol;

/* The preferred protocol for a send that waits for its receive; or NULL. */
const struct uet_protocol *uet_protocol_that_waits(uint32_t shared);

#endif
