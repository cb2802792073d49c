/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Judges paths by challenges, which go out in rounds: when a path is new, when
 * an answer is overdue, and for as long as a path is down.
 *
 * Silence alone proves nothing, as the peer may have paused. A path is down
 * when it stays silent while another answers. It is mirrored when it answers
 * only mirrored challenges. Both are undone by the first answer that shows
 * otherwise.
 */
#include "pds/peer.h"

/* Rounds that a path may fail before it is down, or mirrored. */
#define ROUNDS_TO_JUDGE 3
/* A peer with one path is first left to the probes of its PDCs. */
#define PROBES_BEFORE_LONE_CHECK 3
/* Rails are read in turn, so one may lag this much on a busy host. */
#define MIN_ROUND_NS (2 * UET_MS)
#define FIRST_ROUND_NS (5 * UET_MS) /* while no round trip is known */
/* A path that has healed is found within this. */
#define MAX_ROUND_NS (250 * UET_MS)
/* A path that has never answered and is not on our link may not exist. */
#define MAX_GUESS_ROUND_NS (16 * UET_SEC)
/* Routine rounds: the first, and the longest pause that a firewall allows. */
#define FIRST_ROUTINE_NS (100 * UET_MS)
#define MAX_ROUTINE_NS (15 * UET_SEC)
/* Rounds stop when the peer has been sent nothing for this long. */
#define IDLE_NS (3 * UET_SEC)
/* A shorter outage may have been a few lost packets, and is not reported. */
#define REPORT_NS (200 * UET_MS)
#define HOLD_NS (3 * UET_SEC)

/*
 * A timer that seems long overdue is taken for a stop of this process, which
 * restarts every time-out. So a deadline that has passed counts as now.
 */
static void arm_by(struct uet_pds *pds, struct uet_timer *timer,
		   uint64_t due_ns)
{
	uet_timer_arm_by(&pds->timers, timer, UET_MAX(due_ns, pds->now_ns));
}

static uint64_t doubled(uint64_t first_ns, unsigned int times, uint64_t most_ns)
{
	return UET_MIN(first_ns << UET_MIN(times, 20U), most_ns);
}

static void plan_round(struct uet_path *path, uint64_t due_ns)
{
	struct uet_peer *peer = path->peer;

	path->check.due_ns = due_ns;
	arm_by(peer->pds, &peer->set->timer, due_ns);
}

void uet_path_check(struct uet_path *path)
{
	struct uet_path_set *set = path->peer->set;

	uet_paths_note_use(set);
	if (!path->check.round_ns &&
	    (!path->index || uet_path_remote_info(path)))
		plan_round(path, set->peer->pds->now_ns);
}

void uet_paths_note_use(struct uet_path_set *set)
{
	struct uet_pds *pds = set->peer->pds;

	set->wanted_ns = pds->now_ns;
	if (uet_likely(!set->asleep))
		return;
	set->asleep = false;
	arm_by(pds, &set->timer, pds->now_ns);
}

void uet_path_check_now(struct uet_path *path)
{
	uet_path_check(path);
	/* Two ends that cannot hear each other's responses must not spin. */
	if (path->check.round_ns)
		plan_round(path,
			   UET_MIN(path->check.due_ns,
				   UET_MAX(path->check.round_ns + MAX_ROUND_NS,
					   path->peer->pds->now_ns)));
}

static void check_all(struct uet_path_set *set)
{
	for (uint8_t i = 0; i < set->count; i++)
		uet_path_check(set->paths[i]);
}

void uet_peer_doubt_paths(struct uet_peer *peer, unsigned int probes)
{
	bool has_choice = peer->set &&
			  (peer->set->count > 1 || peer->set->remote_count > 1);

	if (peer->extended &&
	    (has_choice || probes >= PROBES_BEFORE_LONE_CHECK) &&
	    uet_peer_path_set(peer))
		check_all(peer->set);
}

void uet_peer_ask_if_extended(struct uet_peer *peer)
{
	if (!peer->extended && !peer->pds->config.strict &&
	    uet_peer_path_set(peer))
		uet_path_challenge(&peer->home, peer->heard_mirrored, 0);
}

/* A live path, other than this one, that has worked since then; or NULL. */
static const struct uet_path *other_that_works(const struct uet_path *path,
					       uint64_t since_ns)
{
	const struct uet_path_set *set = path->peer->set;

	for (uint8_t i = 0; i < set->count; i++) {
		const struct uet_path *other = set->paths[i];

		if (other != path && other->state == UET_PATH_LIVE &&
		    other->proven_ns >= since_ns)
			return other;
	}
	return NULL;
}

static void take_down(struct uet_path *path)
{
	path->peer->pds->env->stats.path_failovers += path->in_use;
	uet_path_set_state(path, UET_PATH_DOWN);
}

void uet_path_on_unreachable(struct uet_path *path)
{
	struct uet_peer *peer = path->peer;

	if (!peer->set || path->state != UET_PATH_LIVE)
		return;
	if (other_that_works(path, 0))
		take_down(path);
	check_all(peer->set);
}

static uint64_t round_length(const struct uet_path *path)
{
	const struct uet_path_check *check = &path->check;
	uint64_t first_ns = UET_MAX(
		path->rtt.smoothed_ns ? uet_rtt_answer_time(&path->rtt, false)
				      : FIRST_ROUND_NS,
		MIN_ROUND_NS);
	bool guess = path->state == UET_PATH_UNTRIED &&
		     !uet_rail_is_on_link(path->net, path->remote.ip);

	/* The peer is known to answer, so nothing is gained by waiting longer.
	 */
	if (check->misses && path->state == UET_PATH_LIVE)
		return first_ns;
	return doubled(
		first_ns, check->silences,
		UET_MAX(first_ns, guess ? MAX_GUESS_ROUND_NS : MAX_ROUND_NS));
}

static void begin_round(struct uet_path *path)
{
	struct uet_path_check *check = &path->check;
	uint64_t now_ns = path->peer->pds->now_ns;

	if (path->proven_ns >= check->silent_ns) {
		check->silent_ns = now_ns;
		check->silences = 0;
		check->misses = 0;
	}
	check->round_ns = now_ns;
	uet_path_challenge(path, false, 0);
	if (path->net->can_mirror &&
	    (path->mirrored || check->silences || check->mirror_wins))
		uet_path_challenge(path, true, 0);
	if (path->mtu.trial && path->state == UET_PATH_LIVE)
		uet_path_challenge(path, path->mirrored, path->mtu.trial);
	plan_round(path, now_ns + round_length(path));
}

static void report_outage(struct uet_path *path)
{
	struct uet_peer *peer = path->peer;
	uint64_t silent_ns = path->check.silent_ns;

	/* Many networks rightly drop a detour's packets. */
	if (!path->reported && !uet_path_is_detour(path) &&
	    other_that_works(path, silent_ns + REPORT_NS))
		path->reported = uet_pds_alert_path_down(peer->pds, &peer->addr,
							 &path->net->addr,
							 &path->remote);
}

static void judge_silence(struct uet_path *path)
{
	struct uet_path_check *check = &path->check;
	struct uet_path_set *set = path->peer->set;

	if (check->silences < UINT8_MAX)
		check->silences++;
	if (path->state == UET_PATH_LIVE) {
		if (!other_that_works(path, check->silent_ns))
			uet_paths_pair(set, check->silences >= ROUNDS_TO_JUDGE);
		else if (++check->misses >= ROUNDS_TO_JUDGE)
			take_down(path);
		return;
	}
	if (path->state == UET_PATH_DOWN)
		report_outage(path);
	else if (check->silences % ROUNDS_TO_JUDGE == 0)
		uet_path_try_next_remote(path);
	/* Our proof may be stale, and only a response brings a new one. */
	if (!set->peer->lead->check.round_ns)
		plan_round(set->peer->lead, set->peer->pds->now_ns);
}

static void judge_mirroring(struct uet_path *path)
{
	struct uet_path_check *check = &path->check;

	if (path->sprayed_ns >= check->silent_ns) {
		check->mirror_wins = 0;
		path->mirrored = false;
	} else if (!path->mirrored && ++check->mirror_wins >= ROUNDS_TO_JUDGE) {
		check->mirror_wins = 0;
		check->calm = 0;
		path->mirrored = true;
		uet_path_write_off(path, 0);
	}
}

/* Whether the answers so far leave a question open. */
static bool needs_more_rounds(const struct uet_path *path)
{
	return path->state != UET_PATH_LIVE || path->mtu.trial ||
	       path->check.mirror_wins;
}

/* What may change with time: a firewall, an MTU, or what the peer knows. */
static bool needs_routine_rounds(const struct uet_path *path)
{
	const struct uet_peer *peer = path->peer;

	return path->mirrored || path->mtu.len < path->mtu.ceiling ||
	       (!path->index && !peer->set->introduced &&
		peer->pds->rail_count > 1);
}

static void end_rounds(struct uet_path *path)
{
	struct uet_path_check *check = &path->check;
	/* A peer lists its rails once our first packet has reached it. */
	uint64_t first_ns = path->mirrored || path->mtu.len < path->mtu.ceiling
				    ? FIRST_ROUTINE_NS
				    : MIN_ROUND_NS;

	check->round_ns = 0;
	check->due_ns = UET_NEVER;
	if (!needs_routine_rounds(path))
		return;
	plan_round(path,
		   path->peer->pds->now_ns +
			   doubled(first_ns, check->calm, MAX_ROUTINE_NS));
	if (check->calm < UINT8_MAX)
		check->calm++;
}

static void advance(struct uet_path *path)
{
	struct uet_path_check *check = &path->check;

	if (!check->round_ns) {
		uet_mtu_try_more(path);
	} else if (path->proven_ns < check->silent_ns) {
		judge_silence(path);
	} else {
		judge_mirroring(path);
		uet_mtu_end_round(path);
		if (!needs_more_rounds(path)) {
			end_rounds(path);
			return;
		}
	}
	begin_round(path);
}

void uet_paths_hold_peer(struct uet_path_set *set)
{
	struct uet_pds *pds = set->peer->pds;

	if (!set->held_until_ns)
		uet_peer_ref(set->peer);
	set->held_until_ns = pds->now_ns + HOLD_NS;
	arm_by(pds, &set->timer, set->held_until_ns);
}

void uet_paths_release_peer(struct uet_path_set *set)
{
	if (!set->held_until_ns)
		return;
	set->held_until_ns = 0;
	uet_peer_unref(set->peer);
}

void uet_paths_on_timer(struct uet_timer *timer)
{
	struct uet_path_set *set =
		uet_container_of(timer, struct uet_path_set, timer);
	struct uet_pds *pds = set->peer->pds;

	set->asleep = pds->now_ns - set->wanted_ns > IDLE_NS;
	for (uint8_t i = 0; i < set->count; i++) {
		struct uet_path *path = set->paths[i];

		/* A firewall forgets a mirrored path that stays quiet. */
		if (set->asleep &&
		    !(path->mirrored && path->check.silences < ROUNDS_TO_JUDGE))
			continue;
		if (path->check.due_ns <= pds->now_ns)
			advance(path);
		arm_by(pds, timer, path->check.due_ns);
	}
	if (set->held_until_ns > pds->now_ns)
		arm_by(pds, timer, set->held_until_ns);
	else
		uet_paths_release_peer(set);
}
