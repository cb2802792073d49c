/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Reads a conduit's records. Each is checked as a packet from the network would
 * be, and one that makes no sense ends the conduit.
 */
#include "pds/shm/conduit.h"

/* The application has completions to take by then. */
#define RECORDS_PER_PASS 64
#define BYTES_PER_PASS (256 * UET_KIB)
/* A writer with a full ring goes on as soon as this much has been read. */
#define BYTES_PER_REPORT (8 * UET_KIB)
/* More takes so long that the clock must be read again. */
#define BYTES_PER_SKIM 512
#define RESPONSE_OVERHEAD (sizeof(uint64_t) + UET_SES_RSP_MAX_LEN)

/* The record that is being read. */
struct reading {
	struct uet_conduit *conduit;
	struct uet_shm_head head;
	const uint8_t *body;
	size_t bytes; /* that it stands for */
	struct uet_pds_arrival arrival;
};

enum verdict {
	RECORD_DONE,
	RECORD_MUST_WAIT, /* our own ring has no room for its answer */
	RECORD_SENSELESS,
};

static void store_positions(struct uet_conduit *conduit)
{
	struct uet_shm_words *ours = conduit->ours;

	uet_shm_store(&ours->freed, conduit->in.position);
	/* A packet that we have skipped would otherwise pass for a success. */
	if (!uet_list_empty(&conduit->notifying))
		return;
	uet_shm_store(&ours->answered, conduit->answered);
	uet_shm_store(&ours->taken, conduit->in.position);
}

void uet_conduit_report(struct uet_conduit *conduit)
{
	if (conduit->hung_up)
		return;
	store_positions(conduit);
	uet_conduit_wake_sleeper(conduit, UET_WAKE_ON_PROGRESS);
}

/* Parses the SES header that starts `skip` bytes into the body. */
static bool parse(struct reading *reading, size_t skip, bool is_request)
{
	const struct uet_shm_head *head = &reading->head;

	return head->len >= skip &&
	       (is_request ? uet_next_hdr_is_req(head->next_hdr)
			   : uet_next_hdr_is_rsp(head->next_hdr)) &&
	       uet_arrival_parse(&reading->arrival, head->next_hdr,
				 &(struct uet_net_piece){reading->body + skip,
							 head->len - skip});
}

static void describe(struct reading *reading, enum uet_pds_mode mode,
		     struct uet_pdc *pdc)
{
	struct uet_pds_arrival *arrival = &reading->arrival;

	arrival->mode = mode;
	arrival->pdc = mode == UET_MODE_RUDI ? NULL : pdc;
	arrival->from = &reading->conduit->peer->addr;
	arrival->psn = 0;
	arrival->in_order = true;
	arrival->delayed = false;
}

static void count_packet(const struct reading *reading)
{
	struct uet_conduit *conduit = reading->conduit;
	struct uet_stats *stats = &conduit->pds->env->stats;

	stats->rx_packets++;
	stats->rx_bytes += reading->bytes;
	stats->shm_rx_packets++;
	stats->shm_rx_bytes += reading->bytes;
	conduit->peer->counts.received++;
}

/* An atomic cannot be undone, so its response needs room first. */
static bool can_answer(struct uet_conduit *conduit, enum uet_pds_mode mode)
{
	size_t most_data =
		mode == UET_MODE_RUDI ? UET_PAYLOAD_MAX : UET_ACK_DATA_FETCHED;

	if (uet_unlikely(!uet_list_empty(&conduit->notifying)) &&
	    !uet_conduit_write_notices(conduit))
		return false;
	return uet_unlikely(conduit->hung_up) ||
	       uet_conduit_has_room(conduit, RESPONSE_OVERHEAD + most_data, 0);
}

static void write_response(struct uet_conduit *conduit,
			   const struct uet_pds_reply *reply)
{
	uint8_t *body = uet_shm_claim(&conduit->out, conduit->secret,
				      RESPONSE_OVERHEAD + reply->data.len);
	struct uet_shm_head head = {.len = sizeof(uint64_t),
				    .next_hdr = reply->next_hdr,
				    .kind = UET_SHM_RESPONSE};

	memcpy(body, &conduit->in.position, sizeof(uint64_t));
	head.len += uet_ses_rsp_build(body + head.len, reply->next_hdr,
				      &reply->rsp);
	if (reply->data.len)
		memcpy(body + head.len, reply->data.base, reply->data.len);
	head.len += reply->data.len;
	uet_shm_publish(&conduit->out, conduit->secret, head);
	conduit->answered = conduit->out.position;
	uet_conduit_watch(conduit);
	uet_conduit_wake_sleeper(conduit, UET_WAKE_ON_RECORDS);
}

/*
 * Copies a loan's data to where SES will want it, and makes that the packet's
 * data. Returns the refusal if it cannot.
 */
static enum uet_shm_notice_kind fetch_loan(struct reading *reading)
{
	const struct uet_shm_lent *lent =
		(const struct uet_shm_lent *) reading->body;
	struct uet_conduit *conduit = reading->conduit;
	struct uet_pds *pds = conduit->pds;
	struct uet_shm_loan loan;
	uint8_t *place;

	memcpy(&loan, &lent->loan, sizeof(loan));
	/* The compiler must not load the length again after it was checked. */
	atomic_signal_fence(memory_order_seq_cst);
	if (loan.len > UET_SHM_MAX_LOAN || !uet_shm_load(&lent->stands))
		return UET_NOTICE_NO_PLACE;
	reading->arrival.data = (struct uet_net_piece){NULL, loan.len};
	place = pds->upper->find_place(pds->upper, &reading->arrival);
	if (!place)
		return UET_NOTICE_NO_PLACE;
	if (!pds->conduits.shm->ops->read(conduit->end, &loan, place))
		return uet_shm_load(&lent->stands) ? UET_NOTICE_UNREADABLE
						   : UET_NOTICE_NO_PLACE;
	uet_shm_fence();
	if (!uet_shm_load(&lent->stands))
		return UET_NOTICE_NO_PLACE;
	reading->arrival.data.base = place;
	reading->bytes += loan.len;
	pds->env->stats.shm_single_copy_bytes += loan.len;
	return UET_NOTICE_NONE;
}

static enum uet_shm_notice_kind deliver(struct reading *reading)
{
	struct uet_conduit *conduit = reading->conduit;
	struct uet_pds *pds = conduit->pds;
	struct uet_pds_reply reply;

	if (conduit->role == UET_INITIATOR) {
		pds->upper->read_data(pds->upper, &reading->arrival);
		return UET_NOTICE_NONE;
	}
	if (pds->upper->request(pds->upper, &reading->arrival, &reply)) {
		pds->env->stats.drop_no_room++;
		return UET_NOTICE_NO_ROOM;
	}
	if (reply.guaranteed && !conduit->hung_up)
		write_response(conduit, &reply);
	return UET_NOTICE_NONE;
}

/* NULL if the packet is to be skipped, of which the peer has been told. */
static struct uet_channel *channel_for(const struct reading *reading)
{
	struct uet_conduit *conduit = reading->conduit;
	struct uet_shm_head head = reading->head;
	struct uet_channel *channel = uet_channel_find(conduit, head.channel);

	if (uet_unlikely(!channel))
		return conduit->role == UET_TARGET &&
				       uet_seq_before(conduit->last_channel_id,
						      head.channel)
			       ? uet_channel_accept(conduit, head)
			       : NULL;
	channel->skipping &= !head.resumes;
	return channel->skipping ? NULL : channel;
}

static enum verdict take_packet(struct reading *reading)
{
	struct uet_conduit *conduit = reading->conduit;
	struct uet_shm_head head = reading->head;
	bool target = conduit->role == UET_TARGET;
	bool is_loan = head.kind == UET_SHM_LOAN;
	enum uet_shm_notice_kind refusal = UET_NOTICE_NONE;
	struct uet_channel *channel;

	if (!parse(reading, is_loan ? sizeof(struct uet_shm_lent) : 0,
		   target) ||
	    head.mode == UET_MODE_UUD || !head.channel ||
	    reading->arrival.data.len > UET_PAYLOAD_MAX)
		return RECORD_SENSELESS;
	if (target && !can_answer(conduit, head.mode))
		return RECORD_MUST_WAIT;
	channel = channel_for(reading);
	if (!channel)
		return RECORD_DONE;
	if (channel->pdc->lane.mode != head.mode ||
	    (!target && head.mode == UET_MODE_RUDI))
		return RECORD_SENSELESS;
	describe(reading, head.mode, channel->pdc);
	if (uet_unlikely(is_loan))
		refusal = fetch_loan(reading);
	if (!refusal)
		refusal = deliver(reading);
	if (uet_unlikely(refusal))
		uet_channel_refuse(channel, refusal);
	else
		count_packet(reading);
	/* Its peer is awaited while only a part of a message has come. */
	if (uet_unlikely(channel->pdc->holds))
		uet_conduit_watch(conduit);
	return RECORD_DONE;
}

static enum verdict take_datagram(struct reading *reading)
{
	struct uet_pds *pds = reading->conduit->pds;
	struct uet_pds_reply reply;

	if (!parse(reading, 0, true))
		return RECORD_SENSELESS;
	describe(reading, UET_MODE_UUD, NULL);
	count_packet(reading);
	pds->upper->request(pds->upper, &reading->arrival, &reply);
	return RECORD_DONE;
}

static enum verdict take_response(struct reading *reading)
{
	uint64_t position;

	if (reading->conduit->role != UET_INITIATOR ||
	    !parse(reading, sizeof(position), false))
		return RECORD_SENSELESS;
	memcpy(&position, reading->body, sizeof(position));
	uet_conduit_on_response(reading->conduit, position, &reading->arrival);
	return RECORD_DONE;
}

static enum verdict take_notice(struct reading *reading)
{
	struct uet_shm_notice notice;

	if (reading->head.len != sizeof(notice))
		return RECORD_SENSELESS;
	memcpy(&notice, reading->body, sizeof(notice));
	uet_conduit_on_notice(reading->conduit, reading->head.channel, &notice);
	return RECORD_DONE;
}

static enum verdict take_record(struct reading *reading)
{
	const struct uet_shm_cursor *in = &reading->conduit->in;

	if (!uet_shm_load_head(in, &reading->head))
		return RECORD_SENSELESS;
	reading->body = uet_shm_record_at(in)->body;
	reading->bytes = reading->head.len;
	switch (reading->head.kind) {
	case UET_SHM_PACKET:
	case UET_SHM_LOAN:
		return take_packet(reading);
	case UET_SHM_WRAP:
		return RECORD_DONE;
	case UET_SHM_DATAGRAM:
		return take_datagram(reading);
	case UET_SHM_RESPONSE:
		return take_response(reading);
	case UET_SHM_NOTICE:
		return take_notice(reading);
	default:
		return RECORD_SENSELESS;
	}
}

void uet_conduit_receive(struct uet_conduit *conduit)
{
	size_t bytes = 0, reported = 0, records = 0;
	struct reading reading;

	reading.conduit = conduit;
	uet_shm_store(&conduit->ours->begun, UET_NEVER);
	atomic_signal_fence(memory_order_seq_cst);
	do {
		enum verdict verdict;

		if (records++ == RECORDS_PER_PASS || bytes >= BYTES_PER_PASS) {
			uet_conduits_of(conduit)->more = true;
			break;
		}
		if (bytes - reported >= BYTES_PER_REPORT) {
			uet_conduit_report(conduit);
			reported = bytes;
		}
		verdict = take_record(&reading);
		conduit->reading_waits = verdict == RECORD_MUST_WAIT;
		if (uet_unlikely(verdict == RECORD_SENSELESS)) {
			conduit->pds->env->stats.drop_malformed++;
			uet_conduit_break(conduit, UET_CAUSE_SHM_DAMAGED);
		}
		if (uet_unlikely(verdict != RECORD_DONE || conduit->damaged))
			break;
		uet_shm_advance(&conduit->in, reading.head);
		uet_conduit_note_heard(conduit);
		bytes += reading.bytes;
	} while (uet_shm_has_record(&conduit->in, conduit->secret));
	if (bytes > BYTES_PER_SKIM)
		uet_conduits_of(conduit)->skims_left = 0;
	uet_shm_store(&conduit->ours->begun, conduit->in.position);
	uet_conduit_report(conduit);
}
