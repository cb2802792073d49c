/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Shares of a receiver's buffer. A receiver counts its senders and tells each
 * of them the count and its capacity, in every ACK. Each sender then keeps its
 * window within its share, so that all of them together fit.
 *
 * There are two counts. One is of those who send now, and sets the share of a
 * sender that is getting ACKs. The other sets the share of a sender that starts
 * after a pause, since in a parallel job the others tend to start at the same
 * moment. It counts all who sent bulk data in the last seconds; or all peers,
 * for a sender that has sent none yet. Before its first ACK, a sender reckons
 * with every member of its job.
 */
#include <math.h>

#include "cms/controller.h"

/* A sender of this much in an epoch needs a whole share. */
#define FULL_SENDER_BYTES (64 * UET_KIB)
/* With this much room, a sender seldom has to wake for an ACK. */
#define WANTED_SHARE_BYTES (256 * UET_KIB)
/* With many senders it is less, or the count would lag far behind. */
#define ALL_SENDERS_BYTES ((float) UET_MIB)
/* One that is starting counts in full after 1 / this of that. */
#define COUNTED_PART 4
/* An epoch has room for this many times that much from each sender. */
#define EPOCH_UNITS 8
/* A sender that has had this many windows has outlasted the others. */
#define EPOCH_SHARES 4
#define MOST_SHARE_BYTES 1e9F
#define BULK_PACKET_BYTES 1024
/* Numbers travel as logarithms, in these steps for each doubling. */
#define CAPACITY_STEPS 4
#define COUNT_STEPS 12
#define MOST_CAPACITY_CODE 127

static uint8_t encode(float value, float steps, uint8_t most)
{
	return (uint8_t) UET_MIN(steps * log2f(UET_MAX(value, 1)) + 0.5F, most);
}

static float decode(uint8_t code, float steps)
{
	return exp2f((float) code / steps);
}

void uet_cms_on_data(struct uet_cms *cms, struct uet_inflow *inflow,
		     uint32_t bytes, uint64_t now_ns)
{
	struct uet_senders *senders = &cms->senders;
	float count = uet_headcount_value(&senders->now);
	uint32_t share = (uint32_t) ((float) cms->rx_capacity / count);
	uint32_t unit;

	share = UET_MAX(share, cms->packet_bytes);
	unit = UET_MIN(UET_MIN(share, FULL_SENDER_BYTES),
		       UET_MAX((uint32_t) (ALL_SENDERS_BYTES / count),
			       cms->packet_bytes));
	uet_slow_headcount_add(&senders->recent, &inflow->recent, bytes, unit,
			       now_ns);
	senders->epoch_bytes += bytes;
	inflow->has_sent_bulk |= bytes >= BULK_PACKET_BYTES;
	if (uet_headcount_add(&senders->now, &inflow->now, bytes,
			      unit / COUNTED_PART) /
			    EPOCH_SHARES <
		    share &&
	    (float) senders->epoch_bytes < EPOCH_UNITS * (float) unit * count)
		return;
	uet_headcount_end_epoch(&senders->now);
	senders->epoch_bytes = 0;
}

/* Counts seldom change, and a logarithm would slow every ACK. */
static uint8_t encode_count(struct uet_coded_count *coded, float count)
{
	if (count != coded->count)
		*coded = (struct uet_coded_count){
			count, encode(count, COUNT_STEPS, UINT8_MAX)};
	return coded->code;
}

struct uet_crowding uet_cms_crowding(struct uet_cms *cms,
				     const struct uet_inflow *inflow,
				     size_t peers)
{
	struct uet_senders *senders = &cms->senders;
	uint8_t now = encode_count(&senders->coded_now,
				   uet_headcount_value(&senders->now));
	uint8_t next =
		inflow->has_sent_bulk
			? encode_count(&senders->coded_recent,
				       uet_headcount_value(
					       &senders->recent.headcount))
			: encode_count(&senders->coded_peers, (float) peers);

	return (struct uet_crowding){senders->capacity_code, now,
				     UET_MAX(next, now)};
}

void uet_cms_set_capacity(struct uet_cms *cms, uint32_t rx_capacity)
{
	cms->rx_capacity = rx_capacity;
	cms->senders.capacity_code =
		encode((float) rx_capacity, CAPACITY_STEPS, MOST_CAPACITY_CODE);
}

uint64_t uet_cms_wanted_capacity(const struct uet_cms *cms)
{
	float others = uet_headcount_value(&cms->senders.recent.headcount) - 1;

	return (uint64_t) (others * WANTED_SHARE_BYTES);
}

/*
 * A sender that is alone has no share. Its controller keeps it within
 * peer_capacity, which is the part of the buffers that one sender can use.
 */
static void set_rivals(struct uet_ccc *ccc, uint8_t code)
{
	struct uet_share *share = &ccc->share;
	float room = share->told.capacity
			     ? decode(share->told.capacity, CAPACITY_STEPS)
			     : (float) ccc->peer_capacity;

	share->code_in_use = code;
	share->bytes = 0;
	if (!code || room == 0)
		return;
	/* Bytes on their way, for half a round trip, need no buffer yet. */
	room += ccc->cms->bytes_per_ns * ccc->window.base_rtt_ns / 2;
	share->bytes = (uint32_t) UET_MIN(room / decode(code, COUNT_STEPS),
					  MOST_SHARE_BYTES) +
		       1;
}

void uet_ccc_expect_senders(struct uet_ccc *ccc, size_t count)
{
	if (!ccc->share.told.capacity)
		set_rivals(ccc, encode((float) count, COUNT_STEPS, UINT8_MAX));
}

void uet_ccc_on_crowding(struct uet_ccc *ccc, struct uet_crowding told,
			 uint64_t now_ns)
{
	struct uet_share *share = &ccc->share;
	struct uet_crowding before = share->told;

	share->told = told;
	share->told_ns = now_ns;
	if (told.senders != before.senders)
		share->senders = decode(told.senders, COUNT_STEPS);
	if (told.next_senders != before.next_senders)
		share->next_senders = decode(told.next_senders, COUNT_STEPS);
	/*
	 * The receiver has not yet counted the senders that wait in its buffer,
	 * so one ACK doubles a share at most.
	 */
	if (told.capacity != before.capacity ||
	    told.senders != share->code_in_use)
		set_rivals(ccc, UET_MAX(told.senders,
					share->code_in_use - COUNT_STEPS));
}

void uet_ccc_on_no_crowding(struct uet_ccc *ccc, uint64_t now_ns)
{
	struct uet_share *share = &ccc->share;

	share->told_ns = now_ns;
	if (share->code_in_use)
		set_rivals(ccc, UET_MAX(share->code_in_use - COUNT_STEPS, 0));
}

void uet_share_on_restart(struct uet_ccc *ccc, uint64_t now_ns)
{
	const struct uet_share *share = &ccc->share;

	if ((float) (now_ns - share->told_ns) >
	    ccc->window.base_rtt_ns + ccc->window.target_ns)
		set_rivals(ccc, share->told.next_senders);
}
