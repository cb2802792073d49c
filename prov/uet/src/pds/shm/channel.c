/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Opens and ends channels, and writes and takes the notices by which the two
 * ends agree on that. A channel opens with its first packet.
 */
#include "pds/shm/conduit.h"

/* A round trip takes a microsecond here, so pauses start below the network's.
 */
#define FIRST_PAUSE_NS (UET_REFUSAL_PAUSE_NS / 8)
#define MAX_PAUSE_DOUBLINGS 12
/* No PDC id is this large, so no packet from the network finds such a target.
 */
#define TARGET_KEY_BIT (UINT64_C(1) << 32)

static uint64_t hash_of(const struct uet_conduit *conduit, uint32_t id)
{
	return uet_mix(uet_mix(conduit->pds->hash_salt + conduit->secret) + id);
}

struct uet_channel *uet_channel_find(struct uet_conduit *conduit, uint32_t id)
{
	struct uet_hash_node *node = NULL;

	if (uet_likely(conduit->latest && conduit->latest->id == id))
		return conduit->latest;
	while ((node = uet_hash_next(&uet_conduits_of(conduit)->channels,
				     hash_of(conduit, id), node))) {
		struct uet_channel *channel =
			uet_container_of(node, struct uet_channel, node);

		if (channel->conduit == conduit && channel->id == id) {
			conduit->latest = channel;
			return channel;
		}
	}
	return NULL;
}

void uet_channel_name(struct uet_channel *channel, uint32_t id)
{
	struct uet_conduit *conduit = channel->conduit;

	channel->id = id;
	conduit->last_channel_id = id;
	uet_hash_insert(&uet_conduits_of(conduit)->channels, &channel->node,
			hash_of(conduit, id));
}

static void stop_finding(struct uet_channel *channel)
{
	struct uet_conduit *conduit = channel->conduit;

	uet_hash_remove(&uet_conduits_of(conduit)->channels, &channel->node);
	if (conduit->latest == channel)
		conduit->latest = NULL;
}

static void attach(struct uet_channel *channel, struct uet_conduit *conduit,
		   struct uet_pdc *pdc)
{
	channel->conduit = conduit;
	channel->pdc = pdc;
	uet_list_init(&channel->node.link);
	uet_list_init(&channel->ready_link);
	uet_list_init(&channel->notice_link);
	uet_list_append(&conduit->channels, &channel->link);
	pdc->channel = channel;
	pdc->tx.window = UINT32_MAX;
	pdc->confirmed = true;
	uet_pdc_set_state(pdc, UET_PDC_OPEN);
}

bool uet_channel_open(struct uet_pdc *pdc)
{
	struct uet_conduit *conduit = uet_conduit_to(pdc->peer);
	struct uet_channel *channel =
		conduit ? uet_zalloc(pdc->pds->env, sizeof(*channel)) : NULL;

	if (channel)
		attach(channel, conduit, pdc);
	return channel;
}

struct uet_channel *uet_channel_accept(struct uet_conduit *conduit,
				       struct uet_shm_head head)
{
	const struct uet_pds_lane lane = {
		.key = TARGET_KEY_BIT | head.channel,
		.mode = head.mode,
		.reserve = UET_MIN(head.reserve, UET_RESERVE_DATA),
	};
	struct uet_pds *pds = conduit->pds;
	struct uet_shm_notice refusal = {
		conduit->in.position,
		pds->shutting_down ? UET_NOTICE_CLOSED : UET_NOTICE_NO_CHANNEL};
	struct uet_channel *channel =
		pds->shutting_down ? NULL
				   : uet_zalloc(pds->env, sizeof(*channel));
	struct uet_pdc *pdc;

	conduit->last_channel_id = head.channel;
	if (!channel || uet_pdc_create(pds, &conduit->peer->addr, UET_TARGET,
				       &lane, &pdc)) {
		uet_free(pds->env, channel);
		pds->env->stats.drop_no_room += !pds->shutting_down;
		uet_conduit_write_notice(conduit, head.channel, refusal);
		return NULL;
	}
	attach(channel, conduit, pdc);
	uet_channel_name(channel, head.channel);
	return channel;
}

void uet_channel_wake(struct uet_channel *channel)
{
	struct uet_conduit *conduit = channel->conduit;

	if (!uet_list_linked(&channel->ready_link))
		uet_list_append(&conduit->ready_channels, &channel->ready_link);
	uet_conduit_make_ready(conduit);
}

static void free_channel(struct uet_channel *channel)
{
	uet_list_remove(&channel->link);
	uet_list_remove(&channel->notice_link);
	uet_free(channel->conduit->pds->env, channel);
}

/* An earlier refusal keeps its place, as the packets behind it were skipped. */
static void owe_notice(struct uet_channel *channel,
		       enum uet_shm_notice_kind kind)
{
	struct uet_conduit *conduit = channel->conduit;

	if (!channel->notice) {
		channel->notice_position = conduit->in.position;
		uet_list_move_to_tail(&conduit->notifying,
				      &channel->notice_link);
	}
	channel->notice = kind;
	uet_conduit_make_ready(conduit);
}

void uet_channel_refuse(struct uet_channel *channel,
			enum uet_shm_notice_kind kind)
{
	channel->skipping = true;
	owe_notice(channel, kind);
}

void uet_channel_ask_to_close(struct uet_channel *channel)
{
	struct uet_conduit *conduit = channel->conduit;

	channel->asks_to_close = true;
	if (!uet_list_linked(&channel->notice_link))
		uet_list_append(&conduit->notifying, &channel->notice_link);
	uet_conduit_make_ready(conduit);
}

void uet_channel_close(struct uet_channel *channel)
{
	stop_finding(channel);
	uet_list_remove(&channel->ready_link);
	channel->pdc = NULL;
	channel->asks_to_close = false;
	/* Until its refusal is written, we must not report what lies behind. */
	if ((channel->id && !channel->peer_closed) || channel->notice)
		owe_notice(channel, UET_NOTICE_CLOSED);
	else
		free_channel(channel);
}

bool uet_conduit_write_notice(struct uet_conduit *conduit, uint32_t id,
			      struct uet_shm_notice notice)
{
	if (conduit->hung_up)
		return true;
	if (!uet_conduit_has_room(conduit, sizeof(notice), 0))
		return false;
	memcpy(uet_shm_claim(&conduit->out, conduit->secret, sizeof(notice)),
	       &notice, sizeof(notice));
	uet_shm_publish(&conduit->out, conduit->secret,
			(struct uet_shm_head){.channel = id,
					      .len = sizeof(notice),
					      .kind = UET_SHM_NOTICE});
	if (notice.kind <= UET_NOTICE_CLOSED)
		conduit->answered = conduit->out.position;
	uet_conduit_watch(conduit);
	/* An initiator that awaits nothing does not poll its conduit. */
	if (conduit->role == UET_TARGET && notice.kind >= UET_NOTICE_CLOSED)
		uet_conduit_wake_peer(conduit);
	else
		uet_conduit_wake_sleeper(conduit, UET_WAKE_ON_RECORDS);
	return true;
}

static bool write_notices_of(struct uet_channel *channel)
{
	const struct uet_shm_notice owed = {channel->notice_position,
					    channel->notice};
	const struct uet_shm_notice ask = {.kind = UET_NOTICE_PLEASE_CLOSE};

	if (channel->notice &&
	    !uet_conduit_write_notice(channel->conduit, channel->id, owed))
		return false;
	channel->notice = UET_NOTICE_NONE;
	if (channel->asks_to_close &&
	    !uet_conduit_write_notice(channel->conduit, channel->id, ask))
		return false;
	channel->asks_to_close = false;
	return true;
}

bool uet_conduit_write_notices(struct uet_conduit *conduit)
{
	struct uet_channel *channel;

	while ((channel = uet_list_first(&conduit->notifying,
					 struct uet_channel, notice_link))) {
		if (!write_notices_of(channel))
			return false;
		uet_list_remove(&channel->notice_link);
		if (!channel->pdc)
			free_channel(channel);
	}
	return true;
}

/* The peer lives and will want the packet later: this never times out. */
static void back_off(struct uet_pdc *pdc)
{
	struct uet_pdc_tx *tx = &pdc->tx;

	tx->paused_until_ns =
		pdc->pds->now_ns + (FIRST_PAUSE_NS << tx->refusals);
	tx->refusals += tx->refusals < MAX_PAUSE_DOUBLINGS;
	uet_pdc_arm_timer(pdc);
}

static void on_refusal(struct uet_channel *channel,
		       const struct uet_shm_notice *notice)
{
	struct uet_conduit *conduit = channel->conduit;
	struct uet_shm_sent *refused =
		uet_conduit_oldest_at(conduit, notice->position);

	if (!refused || refused->channel != channel) {
		uet_conduit_break(conduit, UET_CAUSE_SHM_DAMAGED);
		return;
	}
	if (notice->kind == UET_NOTICE_NO_PLACE)
		refused->msg->never_lent = true;
	else if (notice->kind == UET_NOTICE_UNREADABLE)
		conduit->lends = false;
	else
		back_off(channel->pdc);
	/* The peer takes only a new id for a new channel. */
	if (notice->kind == UET_NOTICE_NO_CHANNEL) {
		stop_finding(channel);
		channel->id = 0;
	}
	conduit->pds->env->stats.shm_refused++;
	uet_channel_take_back(channel, notice->position);
	channel->resumes = true;
	uet_channel_wake(channel);
}

/* Messages that are whole from `unseen` on go again, unless that is never. */
static void end_pdc(struct uet_channel *channel, enum uet_cause cause,
		    uint64_t unseen)
{
	channel->peer_closed = true;
	if (unseen == UET_NEVER || channel->pdc->role == UET_TARGET) {
		uet_pdc_end(channel->pdc, cause);
		return;
	}
	uet_channel_take_back(channel, unseen);
	uet_pdc_end_unseen(channel->pdc, cause, UET_NEVER - 1);
}

void uet_conduit_on_notice(struct uet_conduit *conduit, uint32_t id,
			   const struct uet_shm_notice *notice)
{
	bool initiator = conduit->role == UET_INITIATOR;
	struct uet_channel *channel;

	if (notice->kind == UET_NOTICE_NONE || notice->kind > UET_NOTICE_PING ||
	    (notice->kind <= UET_NOTICE_CLOSED &&
	     !uet_conduit_complete_before(conduit, notice->position))) {
		uet_conduit_break(conduit, UET_CAUSE_SHM_DAMAGED);
		return;
	}
	channel = uet_channel_find(conduit, id);
	if (!channel)
		return;
	if (notice->kind < UET_NOTICE_CLOSED)
		on_refusal(channel, notice);
	else if (notice->kind == UET_NOTICE_CLOSED)
		end_pdc(channel,
			initiator ? UET_CAUSE_NACK + UET_NACK_INV_DPDCID
				  : UET_CAUSE_PEER_ABORTED,
			notice->position);
	else if (notice->kind == UET_NOTICE_PLEASE_CLOSE && initiator)
		uet_pdc_want_close(channel->pdc);
}

void uet_conduit_end_channels(struct uet_conduit *conduit, enum uet_cause cause,
			      uint64_t unseen, bool only_services)
{
	struct uet_channel *channel;

	while ((channel = uet_list_first(&conduit->channels, struct uet_channel,
					 link))) {
		if (!channel->pdc)
			free_channel(channel);
		else if (only_services && !channel->pdc->lane.to_service)
			end_pdc(channel, cause, UET_NEVER);
		else
			end_pdc(channel, cause, unseen);
	}
}
