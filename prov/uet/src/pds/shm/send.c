/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Writes packets into conduits. A conduit's channels take turns, a packet each.
 * Long data is not written but lent: the peer copies it from where it is.
 */
#include "pds/shm/conduit.h"

/* Several such packets fit in a ring, so the two ends copy at the same time. */
#define STRIDE (8 * UET_KIB)
/* Packets leave this much of a ring to responses and notices. */
#define SPARE_BYTES (2 * UET_KIB)
/* Below this, two copies cost less than a system call. */
#define MIN_LOAN (16 * UET_KIB)
/* It bounds how long other packets wait behind loans. */
#define MAX_LENT_BYTES (4 * UET_MIB)
#define BYTES_PER_PASS (256 * UET_KIB)
/* Datagrams keep no record of a peer, so they would try to connect each time.
 */
#define DATAGRAM_CONNECT_NS UET_MS

_Static_assert(STRIDE <= UET_PAYLOAD_MAX && STRIDE % UET_PAYLOAD_ALIGN == 0,
	       "SES can build a packet of this size");

bool uet_conduit_find_room(struct uet_conduit *conduit, size_t body_len,
			   size_t spare)
{
	uet_conduit_load_freed(conduit);
	if (uet_conduit_fits(conduit, body_len, spare))
		return true;
	conduit->full = true;
	uet_conduit_watch(conduit);
	return false;
}

static inline void count_packet(struct uet_conduit *conduit, size_t len)
{
	struct uet_stats *stats = &conduit->pds->env->stats;

	stats->tx_packets++;
	stats->tx_bytes += len;
	stats->shm_tx_packets++;
	stats->shm_tx_bytes += len;
	conduit->peer->counts.sent++;
	conduit->peer->counts.shm_bytes += len;
}

/* How many of the message's bytes from `offset` on could be lent; or 0. */
static uint32_t lendable(const struct uet_channel *channel,
			 struct uet_pds_msg *msg, uint64_t offset)
{
	uint64_t len;

	if (uet_likely(msg->length < offset + MIN_LOAN) ||
	    !channel->conduit->lends || msg->never_lent || msg->cut_short ||
	    !msg->ops->lend || channel->pdc->lane.mode == UET_MODE_RUDI)
		return 0;
	len = UET_MIN(msg->length - offset, msg->ops->lend(msg, offset));
	return len < MIN_LOAN ? 0 : UET_MIN(len, UET_SHM_MAX_LOAN);
}

/* A stride that is shorter than any payload is SES's unit, and must be kept. */
static uint32_t stride_of(const struct uet_pds_msg *msg)
{
	return msg->header_only || msg->stride < UET_PAYLOAD_MIN ? msg->stride
								 : STRIDE;
}

/* Returns the next slice's most bytes. `loan` is the same if they are lent. */
static uint32_t plan_slice(const struct uet_channel *channel,
			   struct uet_pds_msg *msg, uint32_t *loan)
{
	*loan = 0;
	/* A request's first packet is what gives its loans a place to go. */
	if (channel->pdc->role == UET_INITIATOR && !msg->next_offset)
		return lendable(channel, msg, UET_PAYLOAD_MIN) ? UET_PAYLOAD_MIN
							       : stride_of(msg);
	*loan = lendable(channel, msg, msg->next_offset);
	return *loan ? *loan : stride_of(msg);
}

/* Has SES fill the record's body, and returns the bytes that it stands for. */
static size_t build(struct uet_shm_sent *sent, uint8_t *body,
		    struct uet_shm_head *head)
{
	struct uet_conduit *conduit = sent->channel->conduit;
	struct uet_shm_lent *lent = (struct uet_shm_lent *) body;
	struct uet_pds_content content = {
		.header = sent->lent ? body + sizeof(*lent) : body};

	sent->msg->ops->build(sent->msg, &sent->slice, &content);
	head->next_hdr = content.next_hdr;
	if (uet_likely(!sent->lent)) {
		if (content.data.len)
			memcpy(body + content.header_len, content.data.base,
			       content.data.len);
		head->kind = UET_SHM_PACKET;
		head->len = content.header_len + content.data.len;
		return head->len;
	}
	UET_ASSERT(content.data_stays && content.data.len == sent->slice.len);
	lent->loan = (struct uet_shm_loan){
		.address = (uintptr_t) content.data.base,
		.len = content.data.len,
		.witness = (uintptr_t) &conduit->ours->witness,
	};
	uet_shm_store(&lent->stands, 1);
	conduit->lent_bytes += content.data.len;
	head->kind = UET_SHM_LOAN;
	head->len = sizeof(*lent) + content.header_len;
	return content.header_len + content.data.len;
}

static inline struct uet_shm_head head_for(struct uet_channel *channel)
{
	const struct uet_pds_lane *lane = &channel->pdc->lane;
	bool resumes = channel->resumes;

	/* Ids wrap, and 0 stands for none. */
	if (uet_unlikely(!channel->id))
		uet_channel_name(
			channel,
			UET_MAX(channel->conduit->last_channel_id + 1, 1));
	channel->resumes = false;
	return (struct uet_shm_head){.channel = channel->id,
				     .mode = lane->mode,
				     .reserve = lane->reserve,
				     .resumes = resumes};
}

/* `sent` says what the packet stands for, and where it is. */
static void await_answer(struct uet_conduit *conduit, struct uet_shm_sent *sent)
{
	uet_list_append(&conduit->sent, &sent->link);
	sent->channel->pdc->tx.next++;
	if (!sent->msg->unhurried)
		conduit->hurried = conduit->out.position;
}

/* False if the conduit has no room for the channel's next packet. */
static bool write_packet(struct uet_channel *channel)
{
	struct uet_conduit *conduit = channel->conduit;
	struct uet_pdc *pdc = channel->pdc;
	struct uet_pds_msg *msg =
		uet_container_of(pdc->tx.queue.next, struct uet_pds_msg, link);
	uint32_t loan, stride = plan_slice(channel, msg, &loan);
	size_t most_len =
		UET_SES_REQ_MAX_LEN +
		(loan ? sizeof(struct uet_shm_lent)
		      : UET_MIN(stride, msg->length - msg->next_offset));
	struct uet_shm_head head;
	struct uet_shm_sent *sent;
	uint8_t *body;

	if (loan && conduit->lent_bytes >= MAX_LENT_BYTES) {
		conduit->full = true;
		return false;
	}
	if (!uet_conduit_has_room(conduit, most_len, SPARE_BYTES))
		return false;
	if (uet_unlikely(msg->staged) && uet_pdc_awaits_device(pdc, msg)) {
		uet_pdc_arm_timer(pdc);
		return true;
	}
	sent = uet_pool_get(&uet_conduits_of(conduit)->sent);
	if (uet_unlikely(!sent)) {
		uet_pds_read_clock(pdc->pds);
		uet_pdc_pause_for_memory(pdc);
		uet_pdc_arm_timer(pdc);
		return true;
	}
	body = uet_shm_claim(&conduit->out, conduit->secret, most_len);
	head = head_for(channel);
	sent->channel = channel;
	sent->msg = msg;
	sent->position = conduit->out.position;
	sent->slice = uet_pdc_cut(pdc, msg, stride);
	sent->lent = loan;
	count_packet(conduit, build(sent, body, &head));
	uet_shm_publish(&conduit->out, conduit->secret, head);
	await_answer(conduit, sent);
	return true;
}

static bool can_write(const struct uet_channel *channel)
{
	return !channel->pdc->tx.paused_until_ns &&
	       uet_pdc_has_next_packet(channel->pdc);
}

/* True if it has stopped only to let others have their turn. */
static bool write_packets(struct uet_conduit *conduit)
{
	uint64_t until = conduit->out.position + BYTES_PER_PASS;
	struct uet_channel *channel;

	while ((channel = uet_list_first(&conduit->ready_channels,
					 struct uet_channel, ready_link))) {
		if (conduit->out.position >= until)
			return true;
		if (can_write(channel) && !write_packet(channel))
			break;
		uet_list_remove(&channel->ready_link);
		if (can_write(channel))
			uet_list_append(&conduit->ready_channels,
					&channel->ready_link);
	}
	return false;
}

/* As write_packets(). What it leaves otherwise, a poll makes ready again. */
static bool transmit(struct uet_conduit *conduit)
{
	uint64_t start = conduit->out.position;
	bool more;

	uet_conduit_watch(conduit);
	if (conduit->damaged || conduit->hung_up ||
	    !uet_conduit_is_trusted(conduit))
		return false;
	if (uet_unlikely(!uet_list_empty(&conduit->notifying))) {
		if (!uet_conduit_write_notices(conduit))
			return false;
		uet_conduit_report(conduit);
	}
	more = write_packets(conduit);
	if (conduit->out.position != start)
		uet_conduit_wake_sleeper(conduit, UET_WAKE_ON_RECORDS);
	return more;
}

void uet_conduits_transmit(struct uet_pds *pds)
{
	uet_list_for_each_safe(at, &pds->conduits.ready) {
		if (!transmit(uet_container_of(at, struct uet_conduit,
					       ready_link)))
			uet_list_remove(at);
	}
}

/* Whether a new message would be the next to be written, and could be now. */
static bool is_clear_ahead(const struct uet_pdc *pdc)
{
	const struct uet_channel *channel = pdc->channel;
	const struct uet_conduit *conduit = channel->conduit;

	return uet_list_empty(&pdc->tx.queue) && !pdc->tx.paused_until_ns &&
	       !pdc->tx.read_count && !pdc->close_wanted &&
	       !uet_list_linked(&conduit->ready_link) && !conduit->full &&
	       !conduit->damaged && !conduit->hung_up &&
	       uet_list_empty(&conduit->notifying);
}

uint8_t *uet_pdc_begin_express(struct uet_pdc *pdc, size_t len,
			       uint32_t max_depth)
{
	struct uet_conduit *conduit =
		pdc->channel ? pdc->channel->conduit : NULL;

	if (!conduit || !is_clear_ahead(pdc) || pdc->tx.depth > max_depth ||
	    !uet_pool_has_spare(&pdc->pds->conduits.sent) ||
	    !uet_conduit_is_trusted(conduit) ||
	    !uet_conduit_has_room(conduit, len, SPARE_BYTES))
		return NULL;
	return uet_shm_claim(&conduit->out, conduit->secret, len);
}

void uet_pdc_send_express(struct uet_pdc *pdc, uint8_t next_hdr, size_t len)
{
	struct uet_conduit *conduit = pdc->channel->conduit;
	struct uet_shm_head head = head_for(pdc->channel);

	head.kind = UET_SHM_PACKET;
	head.next_hdr = next_hdr;
	head.len = len;
	conduit->express_position = conduit->out.position;
	uet_shm_publish(&conduit->out, conduit->secret, head);
	count_packet(conduit, len);
	/* In a stream, each post would wait for its line. A reply is only
	 * slowed. */
	if (pdc->pds->conduits.sent_since_poll++)
		uet_shm_claim_line_early(&conduit->out);
}

void uet_pdc_record_express(struct uet_pdc *pdc, struct uet_pds_msg *msg)
{
	struct uet_conduit *conduit = pdc->channel->conduit;
	struct uet_shm_sent *sent = uet_pool_get(&pdc->pds->conduits.sent);

	sent->channel = pdc->channel;
	sent->msg = msg;
	sent->position = conduit->express_position;
	sent->slice = (struct uet_pds_slice){.len = msg->length, .last = true};
	sent->lent = false;
	uet_pdc_add_sent(pdc, msg);
	await_answer(conduit, sent);
	uet_conduit_watch(conduit);
	uet_conduit_wake_sleeper(conduit, UET_WAKE_ON_RECORDS);
	/* Posts to the network may have waited for the next one. */
	if (uet_unlikely(pdc->pds->batch.run.waiting))
		uet_pds_flush(pdc->pds);
}

static struct uet_conduit *conduit_for_datagram(struct uet_pds *pds,
						const struct uet_net_addr *addr)
{
	struct uet_peer *peer = uet_peer_find(pds, addr);
	struct uet_conduit *conduit;

	if (peer && peer->conduits.outbound)
		return peer->conduits.outbound;
	if (uet_pds_read_clock(pds) - pds->conduits.datagram_ns <
	    DATAGRAM_CONNECT_NS)
		return NULL;
	peer = uet_peer_get(pds, addr);
	if (!peer)
		return NULL;
	conduit = uet_conduit_to(peer);
	uet_peer_unref(peer);
	if (!conduit)
		pds->conduits.datagram_ns = pds->now_ns;
	return conduit;
}

bool uet_conduits_send_datagram(struct uet_pds *pds,
				const struct uet_net_addr *addr,
				const struct uet_ses_req *req,
				const struct uet_net_piece *data)
{
	struct uet_conduit *conduit = conduit_for_datagram(pds, addr);
	struct uet_shm_head head = {.next_hdr = UET_NEXT_HDR_REQUEST_STD,
				    .kind = UET_SHM_DATAGRAM};
	size_t most_len = UET_SES_REQ_MAX_LEN + data->len;
	uint8_t *body;

	if (!conduit)
		return false;
	uet_conduit_watch(conduit);
	if (conduit->damaged || !uet_conduit_is_trusted(conduit) ||
	    !uet_conduit_has_room(conduit, most_len, SPARE_BYTES))
		return false;
	body = uet_shm_claim(&conduit->out, conduit->secret, most_len);
	head.len = uet_ses_req_build(body, head.next_hdr, req);
	if (data->len)
		memcpy(body + head.len, data->base, data->len);
	head.len += data->len;
	count_packet(conduit, head.len);
	uet_shm_publish(&conduit->out, conduit->secret, head);
	uet_conduit_wake_sleeper(conduit, UET_WAKE_ON_RECORDS);
	return true;
}
