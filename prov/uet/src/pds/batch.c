/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Every rule that makes a packet or an ACK wait, so that it can share a system
 * call with others. A send costs about the same for one small packet as for a
 * burst, and an ACK costs as much as a message. No rule delays a lone message,
 * and none is needed for correctness.
 *
 *   Rule            What waits                    Until
 *   runs            small posts in a quick row    a full burst, or progress
 *   streams         long posts behind much data   the same
 *   gathering       announcements of long sends   1 ms, or another send
 *   short passes    data beyond a pass's share    the next pass
 *   few requests    asking for an ACK             a sixth of a window has left
 *   unhurried       the same, if nobody waits     the receiver's own timer
 *   shared ACKs     an ACK that nobody asked for  512 KiB or 100 us
 *   hold for reply  a pass's output               the application's next call
 *
 * "Last posts" exempts some posts from the first two. "Even packets" cuts a
 * message so that its packets fit in one burst. "Chatter" keeps a stream
 * from being spliced.
 *
 * The window has one more such rule: it counts as shut while its room would
 * not fill a worthwhile burst. See `least_room` in cms/controller.h.
 */
#include "pds/batch.h"

#include "pds/pdc.h"

/*
 * Last posts. An application that posts and then computes would leave its last
 * posts to the keeper, a millisecond later. A shorter timer costs too much to
 * set. But programs repeat themselves, so runs of the lengths after which it
 * has left are sent whole. That ends once it has cost about as much as such a
 * wait.
 */
#define AWAY_NS (50 * UET_US)
#define FIRST_GUESS_POSTS 16
#define MAX_ENDS_SPAN 64
#define NEEDLESS_SENDS 256

void uet_batch_init(struct uet_pds *pds)
{
	pds->batch.sends_bursts = pds->net->max_burst_packets > 1;
	pds->batch.shares_acks = pds->batch.sends_bursts && !pds->config.strict;
	pds->batch.ends = (struct uet_run_ends){
		1, FIRST_GUESS_POSTS, NEEDLESS_SENDS, .is_guess = true};
}

static void learn_end(struct uet_run_ends *ends, uint32_t length)
{
	uint32_t shortest = UET_MIN(ends->shortest, length);
	uint32_t longest = UET_MAX(ends->longest, length);

	if (!ends->sends_left || longest - shortest > MAX_ENDS_SPAN)
		shortest = longest = length;
	*ends = (struct uet_run_ends){shortest, longest, NEEDLESS_SENDS,
				      .is_guess = false};
}

static bool may_be_last(struct uet_run_ends *ends, uint32_t length,
			bool streaming)
{
	if (!ends->sends_left || (ends->is_guess && streaming) ||
	    length < ends->shortest || length > ends->longest)
		return false;
	ends->sends_left--;
	return true;
}

static void end_run(struct uet_batch *batch, uint64_t now_ns)
{
	struct uet_run *run = &batch->run;

	if (run->last_could_wait && now_ns - run->last_ns > AWAY_NS)
		learn_end(&batch->ends, run->length);
	run->last_could_wait = false;
	run->length = 0;
}

/* Runs. A request and its follow-up still leave at once; a loop does not. */
#define RUN_GAP_NS (3 * UET_US)
#define RUN_LONE_POSTS 2
#define RUN_MAX_MESSAGE (16 * UET_KIB)

/* Counts the post in its run, and returns whether it waits for the next. */
static bool joins_run(struct uet_batch *batch,
		      const struct uet_post_facts *post, uint64_t now_ns)
{
	struct uet_run *run = &batch->run;

	if (!run->length || now_ns - run->last_ns > RUN_GAP_NS ||
	    !uet_net_addr_equal(&run->peer, post->peer)) {
		end_run(batch, now_ns);
		run->peer = *post->peer;
	}
	run->length++;
	run->last_could_wait =
		!post->more &&
		(post->streaming ||
		 (run->length > RUN_LONE_POSTS && batch->sends_bursts &&
		  post->data_bytes <= RUN_MAX_MESSAGE));
	return post->more ||
	       (run->last_could_wait &&
		!may_be_last(&batch->ends, run->length, post->streaming));
}

void uet_pds_end_post(struct uet_pds *pds, const struct uet_post_facts *post)
{
	struct uet_run *run = &pds->batch.run;
	uint64_t now_ns;

	/* Shared memory takes no system call, so nothing waits for it. */
	if (!uet_list_empty(&pds->conduits.ready)) {
		uet_conduits_transmit(pds);
		if (uet_list_empty(&pds->ready_peers) && !pds->batch.held_ns &&
		    !pds->output.burst.packets)
			return;
	}
	now_ns = run->length || post->more || post->streaming
			 ? pds->env->now_ns(pds->env)
			 : 0;
	if (!joins_run(&pds->batch, post, now_ns) ||
	    ++run->waiting == UET_NET_MAX_BURST_PACKETS) {
		uet_pds_flush(pds);
	} else if (post->data_bytes &&
		   uet_pds_next_peer(pds, UET_NET_MAX_BURST_BYTES)) {
		uet_pds_send_backlogs(pds, UET_NET_MAX_BURST_BYTES);
	} else {
		run->last_ns = now_ns;
		return;
	}
	/* The time spent sending must not count as a gap between posts. */
	run->last_ns = pds->env->now_ns(pds->env);
}

/* Streams. Behind two bursts' worth of data, a short wait delays nothing. */
#define STREAM_BYTES (128 * UET_KIB)

bool uet_peer_is_streaming(const struct uet_peer *peer)
{
	return uet_cms_burst_packets(&peer->pds->cms) > 1 &&
	       peer->backlog + uet_ccc_in_flight(peer->lead->ccc) >=
		       STREAM_BYTES;
}

/*
 * Gathering. No backlog drains as fast as GATHER_BYTES_PER_NS, so the
 * announcements leave before the link runs dry.
 */
#define GATHER_BYTES_PER_NS 16
#define GATHER_MIN_BACKLOG UET_MIB
#define GATHER_MAX_NS UET_MS

void uet_batch_plan_gathering(struct uet_pdc *pdc,
			      const struct uet_pds_msg *msg)
{
	uint64_t backlog = pdc->peer->backlog;

	if (!msg->gathers) {
		pdc->tx.gather_until_ns = 0;
	} else if (uet_list_empty(&pdc->tx.queue) &&
		   backlog >= GATHER_MIN_BACKLOG) {
		pdc->tx.gather_until_ns =
			pdc->pds->now_ns +
			UET_MIN(backlog / GATHER_BYTES_PER_NS, GATHER_MAX_NS);
	}
}

/*
 * Even packets. A shorter packet ends a burst, so a message is cut into equal
 * ones, even if that takes an eighth more. Beyond a few bursts it no longer
 * matters.
 */
#define EVEN_PACKETS_UP_TO (256 * UET_KIB)
#define EVEN_EXTRA_ONE_IN 8

uint16_t uet_pds_even_stride(size_t len, uint16_t most)
{
	uint32_t least;

	if (len <= most || len > EVEN_PACKETS_UP_TO)
		return most;
	least = uet_div_up(len, most);
	for (uint32_t count = least; len % UET_PAYLOAD_ALIGN == 0 &&
				     count <= least + least / EVEN_EXTRA_ONE_IN;
	     count++)
		if (len / UET_PAYLOAD_ALIGN % count == 0 &&
		    len / count >= UET_PAYLOAD_MIN)
			return len / count;
	return uet_div_up(uet_div_up(len, least), UET_PAYLOAD_ALIGN) *
	       UET_PAYLOAD_ALIGN;
}

/*
 * Short passes. Sending stops after a few bursts, as the caller may have ACKs
 * or completions to take. It stops sooner for a while after a message has
 * come, because the next message would wait for the whole pass.
 */
#define BYTES_PER_PASS (240 * UET_KIB)
#define BYTES_PER_SHORT_PASS (96 * UET_KIB)
#define SHORT_PASSES_NS (10 * UET_MS)

size_t uet_batch_pass_bytes(const struct uet_pds *pds)
{
	return pds->now_ns - pds->batch.delivered_ns < SHORT_PASSES_NS
		       ? BYTES_PER_SHORT_PASS
		       : BYTES_PER_PASS;
}

/*
 * Chatter. A sender that is spared the kernel's copy outruns its receiver, and
 * short messages then wait behind a window of data there. So while only short
 * ones come, and often, streams are sent plainly.
 */
#define CHATTER_BYTES UET_KIB
#define CHATTER_GAP_NS UET_MS
#define CHATTER_MESSAGES 8

bool uet_batch_hears_chatter(const struct uet_pds *pds)
{
	return pds->batch.chatter >= CHATTER_MESSAGES &&
	       pds->now_ns - pds->batch.delivered_ns < SHORT_PASSES_NS;
}

/* Few requests. This many ACKs keep a window moving and its delay measured. */
#define ACKS_PER_WINDOW 6

/* Another PDC may fill the window, which this one's packets would then hold. */
static bool may_be_cut_off(const struct uet_peer *peer,
			   const struct uet_ccc *ccc)
{
	return peer->ready_pdcs.next != peer->ready_pdcs.prev &&
	       (!peer->pds->batch.shares_acks ||
		uet_ccc_in_flight(ccc) > uet_ccc_window(ccc) / 2);
}

bool uet_batch_asks_for_ack(struct uet_pdc *pdc, const struct uet_sent *sent,
			    bool window_closes, bool more)
{
	struct uet_pdc_tx *tx = &pdc->tx;
	const struct uet_ccc *ccc = uet_sent_ccc(pdc, sent);
	bool asks = window_closes || sent->transmissions > 1 ||
		    pdc->pds->config.ack_per_packet ||
		    may_be_cut_off(pdc->peer, ccc);

	tx->hurried |= !sent->msg->unhurried;
	tx->unasked_bytes += sent->size;
	if (!more)
		asks |= tx->hurried || !uet_list_empty(&tx->queue);
	else if (pdc->pds->batch.shares_acks)
		asks |= tx->unasked_bytes >= UET_ACK_TRIGGER_BYTES &&
			tx->unasked_bytes >=
				uet_ccc_window(ccc) / ACKS_PER_WINDOW;
	if (asks) {
		tx->hurried = false;
		tx->unasked_bytes = 0;
	}
	return asks;
}

/*
 * Unhurried. Nobody waits for the ACK of an inject or of a gathered
 * announcement, nor for that of a bulk read whose data is behind other reads'.
 * That changes when the queue is half full, as posts would soon be refused.
 */
#define READS_AHEAD 4

bool uet_pdc_can_skip_ack_request(const struct uet_pdc *pdc,
				  const struct uet_pds_msg *msg, bool unwatched,
				  uint32_t max_depth)
{
	bool behind_reads = pdc->lane.reserve == UET_RESERVE_DATA &&
			    pdc->tx.read_count >= READS_AHEAD;

	return (unwatched || msg->gathers || behind_reads) &&
	       pdc->tx.depth < max_depth / 2;
}

/* Shared ACKs. Only packets that came in order share one for this long. */
#define SHARED_ACK_TRIGGER_BYTES (512 * UET_KIB)

bool uet_batch_ack_is_due(const struct uet_pdc *pdc)
{
	const struct uet_pdc_ack *ack = &pdc->rx.ack;
	const struct uet_pds *pds = pdc->pds;

	if (!pds->batch.shares_acks || pdc->rx.cack != pdc->rx.high)
		return ack->bytes >= UET_ACK_TRIGGER_BYTES;
	/* A little before the timer would send it, it can follow a reply. */
	return ack->bytes >= SHARED_ACK_TRIGGER_BYTES ||
	       pds->now_ns - ack->first_ns >= UET_MAX_ACK_DELAY_NS * 3 / 4;
}

uint64_t uet_batch_ack_deadline(const struct uet_pdc *pdc)
{
	const struct uet_pdc_ack *ack = &pdc->rx.ack;

	if (!ack->pending || ack->due)
		return UET_NEVER;
	return (pdc->pds->batch.shares_acks ? ack->first_ns : ack->arrival_ns) +
	       UET_MAX_ACK_DELAY_NS;
}

/*
 * Hold for reply. An application that gets a completion mostly answers it, and
 * that answer should not wait for our ACK's system call. One that stays away
 * instead is likely to do so again, so the next passes do not wait for it.
 */
#define HOLDS_SKIPPED_AFTER_MISS 64

void uet_pds_expect_reply(struct uet_pds *pds, uint64_t len)
{
	struct uet_batch *batch = &pds->batch;

	if (len > CHATTER_BYTES ||
	    pds->now_ns - batch->delivered_ns > CHATTER_GAP_NS)
		batch->chatter = 0;
	else
		batch->chatter++;
	batch->reply_expected = true;
	batch->delivered_ns = pds->now_ns;
}

bool uet_batch_hold_for_reply(struct uet_pds *pds, bool was_streaming)
{
	struct uet_batch *batch = &pds->batch;

	if (!batch->reply_expected || !pds->config.ack_hold_ns)
		return false;
	/* Data that is new in this pass goes at once; a stream was waiting. */
	if (!was_streaming && (uet_list_empty(&pds->owing_pdcs) ||
			       !uet_list_empty(&pds->ready_peers)))
		return false;
	if (batch->holds_to_skip) {
		batch->holds_to_skip--;
		return false;
	}
	batch->held_ns = pds->now_ns;
	return true;
}

void uet_batch_end_hold(struct uet_pds *pds)
{
	struct uet_batch *batch = &pds->batch;

	if (uet_pds_read_clock(pds) - batch->held_ns > pds->config.ack_hold_ns)
		batch->holds_to_skip = HOLDS_SKIPPED_AFTER_MISS;
	batch->held_ns = 0;
}

void uet_batch_begin_pass(struct uet_pds *pds)
{
	struct uet_batch *batch = &pds->batch;

	end_run(batch,
		batch->run.last_could_wait ? pds->env->now_ns(pds->env) : 0);
	if (batch->run.waiting || batch->held_ns)
		uet_pds_flush(pds);
	batch->reply_expected = false;
}
