/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Paths: the ways from this FEP to a peer. Private to PDS. The lock of the
 * FEP's owner guards every struct here.
 *
 * A rail is one of our backends, mostly a NIC. A path is a rail and one of the
 * peer's addresses, with its own MTU, round trip and congestion window. The
 * home path joins the two FEPs' first addresses, which are their names. The
 * other addresses are aliases. PDCs belong to the peer, so any packet may be
 * resent on any path, and fail-over is ordinary loss recovery.
 *
 *   path.c        finds paths, and chooses those that carry data
 *   path_pair.c   decides which rails to join to which addresses
 *   path_check.c  challenges paths in rounds, and judges them by the answers
 *   path_probe.c  sends and receives challenges and responses
 *   path_mtu.c    finds the longest packet that a path carries
 *   piece.c       resends packets that have become too long for their path
 */
#ifndef UET_PDS_PATH_H
#define UET_PDS_PATH_H

#include "pds/context.h"

/* One for each rail, and a few that cross between rails. */
#define UET_MAX_PATHS 12
/* Every IP network carries this, from the TSS or PDS header to the end. */
#define UET_SURE_PACKET_LEN 512

/* Round trips as the timers see them, the peer's own delays included. */
struct uet_rtt {
	uint64_t smoothed_ns;  /* 0 before the first sample */
	uint64_t deviation_ns; /* the mean distance of samples from that */
	uint64_t latest_ns;
	uint64_t least_ns; /* without the peer's own delay */
	/* Allowance for reordering, in quarters of a round trip. */
	uint8_t slack;
	uint8_t losses_since_spurious; /* enough of them lower the slack */
	uint8_t true_losses; /* recent losses, less those that were only late */
};

/* The challenges of one path. Times are those at which challenges left. */
struct uet_path_check {
	uint64_t nonce;	   /* secret; 0 until the first challenge */
	uint64_t due_ns;   /* of the next round; UET_NEVER if none is planned */
	uint64_t round_ns; /* of the round under way; 0 if there is none */
	uint64_t silent_ns; /* of the first round since the last answer */
	uint8_t silences;   /* rounds since then */
	uint8_t misses;	    /* those of them in which another path did answer */
	uint8_t mirror_wins; /* rounds in a row that only mirroring got through
			      */
	uint8_t calm;	     /* each doubles the pause before a routine round */
};

/* The search for a path's MTU. Lengths are as in uet_net.max_packet_len. */
struct uet_path_mtu {
	uint16_t len;	  /* the longest packet that is sent */
	uint16_t ceiling; /* the longest that both NICs take */
	uint16_t too_big; /* the shortest that is known to fail; or 0 */
	uint16_t trial;	  /* the length that challenges test; or 0 */
	uint8_t misses;	  /* rounds that a short challenge passed, and not it */
	bool passed;	  /* the trial has been answered */
};

struct uet_path {
	struct uet_peer *peer;
	struct uet_net *net;	    /* of its rail */
	struct uet_net_addr remote; /* the peer's name or alias */
	uint8_t index;		    /* among the peer's; the home path has 0 */
	uint8_t rail;		    /* index into pds->rails */
	uint8_t state;		    /* enum uet_path_state */
	bool in_use;		    /* it carries data */
	bool mirrored; /* a firewall passes only mirrored packets on it */
	bool reported; /* the user has been told that it is down */
	/* Packets lost in a burst that then passed alone, since a burst passed.
	 */
	uint8_t burst_failures;
	uint64_t single_until_ns; /* it is sent no burst before this */
	uint16_t payload_mtu;	  /* the data bytes of a packet of mtu.len */
	/* `own_ccc`; or the home path's, as credit is for the whole peer. */
	struct uet_ccc *ccc;
	/* When the latest packet left that was answered on this path. */
	uint64_t proven_ns;
	uint64_t sprayed_ns; /* the same, of packets that were not mirrored */
	uint64_t sent_bytes; /* nominal, of packets that take a PSN */
	struct uet_rtt rtt;
	struct uet_ccc own_ccc;

	struct uet_path_mtu mtu;
	struct uet_path_check check;
	/* In pds->aliases once its remote address is known to be the peer's. */
	struct uet_hash_node node;
};

/*
 * A peer's paths and what it takes to manage them. A peer with one path that
 * has never been in doubt has none of this.
 */
struct uet_path_set {
	struct uet_peer *peer;
	struct uet_path
		*paths[UET_MAX_PATHS]; /* none is freed before the peer */
	uint8_t count;
	uint8_t used; /* how many are in use */

	/* The peer's rails: as it listed them, or as its address told. */
	struct uet_rail_info remotes[UET_MAX_RAILS];
	uint8_t remote_count;
	bool introduced; /* it has listed them */

	/* A rail other than its home hears only who shows one of these two. */
	uint64_t proof;	 /* its secret for us; or 0 */
	uint64_t token;	 /* stands for one of its endpoints; or 0 */
	uint64_t cookie; /* our secret for it; 0 until first needed */

	struct uet_timer timer; /* for the rounds of all paths */
	uint64_t wanted_ns;	/* when data last left or was overdue */
	bool asleep;		/* rounds have stopped for want of traffic */
	/* It holds a reference until then, for a peer with no PDC yet; or 0. */
	uint64_t held_until_ns;
};

/* path.c */

void uet_path_init(struct uet_path *path, struct uet_peer *peer, uint8_t rail,
		   const struct uet_net_addr *remote);
/* The peer's set, made if need be; NULL without memory. */
struct uet_path_set *uet_peer_path_set(struct uet_peer *peer);
void uet_peer_free_paths(struct uet_peer *peer);
/* Among the peer's paths; or NULL. */
struct uet_path *uet_path_find(const struct uet_path_set *set, uint8_t rail,
			       const struct uet_net_addr *remote);
/* An untried path. NULL if there is no room for one. */
struct uet_path *uet_path_add(struct uet_path_set *set, uint8_t rail,
			      const struct uet_net_addr *remote);
/* The path that packets from this alias to this rail belong to; or NULL. */
struct uet_path *uet_alias_find(const struct uet_pds *pds, uint8_t rail,
				const struct uet_net_addr *remote);
/* From now on, packets from its remote address count as its peer's. */
void uet_path_trust(struct uet_path *path);
/* Makes it untried again. Never for a home path. */
void uet_path_forget(struct uet_path *path);
/* Another FEP has this address now, so it is nobody's alias. */
void uet_alias_forget(struct uet_pds *pds, const struct uet_net_addr *addr);
void uet_path_set_state(struct uet_path *path, enum uet_path_state state);
/* Has its packets in flight resent, those that are longer than `len`. */
void uet_path_write_off(struct uet_path *path, uint32_t len);
/* Decides anew which paths carry data. */
void uet_paths_choose(struct uet_path_set *set);
/* The live path that follows this one, which may be itself. */
struct uet_path *uet_path_next_live(struct uet_path *path);
/* Tells its congestion context how long its packets now are. */
void uet_path_resize(struct uet_path *path);

static inline struct uet_net_addr
uet_rail_info_addr(const struct uet_rail_info *rail)
{
	struct uet_net_addr addr = {.slot = rail->slot};

	memcpy(addr.ip, rail->ip, sizeof(addr.ip));
	return addr;
}

/* A packet that left on it at `sent_ns` has been answered on it. */
static inline void uet_path_prove(struct uet_path *path, uint64_t sent_ns,
				  bool mirrored)
{
	path->proven_ns = UET_MAX(path->proven_ns, sent_ns);
	if (!mirrored)
		path->sprayed_ns = UET_MAX(path->sprayed_ns, sent_ns);
}

/* path_pair.c */

/* What the peer has said of the path's remote address; or NULL. */
const struct uet_rail_info *uet_path_remote_info(const struct uet_path *path);
/* Whether the address is on the link of this rail. */
bool uet_rail_is_on_link(const struct uet_net *net, const uint8_t ip[16]);
/* Whether the kernel sends a home path's packets by another of our rails. */
bool uet_path_is_detour(const struct uet_path *path);
/* Adds the paths that are missing; with `cross`, also those between rails. */
void uet_paths_pair(struct uet_path_set *set, bool cross);
/* Aims an untried path at another of the peer's addresses, if that may help. */
void uet_path_try_next_remote(struct uet_path *path);
/* Takes the cookie and the rails of a probe that is known to be the peer's. */
void uet_paths_learn(struct uet_path_set *set, const struct uet_probe_hdr *hdr);

/* path_check.c */

void uet_paths_on_timer(struct uet_timer *timer);
/* Starts its rounds in the next pass, unless they are under way. */
void uet_path_check(struct uet_path *path);
/* The peer has just used it, so its next round need not wait for long. */
void uet_path_check_now(struct uet_path *path);
/* An answer is overdue, for the `probes`th time: checks all paths. */
void uet_peer_doubt_paths(struct uet_peer *peer, unsigned int probes);
/*
 * For a peer whose address we were never given. One challenge goes out, which
 * only our own peers answer.
 */
void uet_peer_ask_if_extended(struct uet_peer *peer);
/* Data leaves for the peer, so rounds that had stopped go on. */
void uet_paths_note_use(struct uet_path_set *set);
/* Its rail reports that packets on it do not arrive. */
void uet_path_on_unreachable(struct uet_path *path);
/* Keeps a peer without a PDC for as long as its first packets may take. */
void uet_paths_hold_peer(struct uet_path_set *set);
void uet_paths_release_peer(struct uet_path_set *set);

/* path_probe.c */

/* `len` is the packet length to test; 0 for the shortest. */
void uet_path_challenge(struct uet_path *path, bool mirrored, uint16_t len);
void uet_pds_on_probe(struct uet_pds *pds, const struct uet_pds_input *in);

/* path_mtu.c */

/* Starts from the longest packet that both NICs take. */
void uet_mtu_reset(struct uet_path *path);
/* A packet of this length keeps getting lost. */
void uet_mtu_doubt(struct uet_path *path, uint32_t len);
/* The network says that `len` is the most; 0 if it does not say how much. */
void uet_mtu_on_too_big(struct uet_path *path, uint32_t len);
void uet_mtu_on_response(struct uet_path *path, uint16_t tested_len);
/* Plans a trial of a longer packet, if the path has lost some of its MTU. */
void uet_mtu_try_more(struct uet_path *path);
/* After a round that the path has answered: judges the trial, plans the next.
 */
void uet_mtu_end_round(struct uet_path *path);
/* A packet that was lost in a burst has arrived alone. */
void uet_path_on_burst_failure(struct uet_path *path);

/* piece.c */

/* `id` is the packet's own, and starts as 0. */
void uet_path_send_pieces(struct uet_path *path,
			  const struct uet_net_route *route,
			  const struct uet_output_packet *packet, uint32_t *id);
/* True if the piece completes its packet, which is then in in->body. */
bool uet_pds_join_piece(struct uet_pds *pds, struct uet_pds_input *in);
void uet_pds_free_pieces(struct uet_pds *pds);

/* rtt.c */
/* The time as a short probe carries it, for its answer to echo. Never 0. */
uint16_t uet_rtt_stamp(uint64_t now_ns);
/* Rounded down. */
uint64_t uet_rtt_stamp_age(uint16_t stamp, uint64_t now_ns);
void uet_rtt_sample(struct uet_rtt *rtt, uint64_t whole_ns,
		    uint64_t network_ns);
/*
 * The age at which a packet that later ones overtook counts as lost. This and
 * the next are shorter on a lossy path if `idle`: nothing else waits to go.
 */
uint64_t uet_rtt_loss_delay(const struct uet_rtt *rtt, bool idle);
/* The time within which a prompt peer answers. A round trip must be known. */
uint64_t uet_rtt_answer_time(const struct uet_rtt *rtt, bool idle);
void uet_rtt_on_early_probe(struct uet_rtt *rtt);
void uet_rtt_on_loss(struct uet_rtt *rtt);
void uet_rtt_on_spurious(struct uet_rtt *rtt);
/* The path's switches trim, so a silence is unlikely to be a loss. */
static inline void uet_rtt_on_trim(struct uet_rtt *rtt)
{
	rtt->true_losses = 0;
}

static inline bool uet_rtt_is_lossy(const struct uet_rtt *rtt)
{
	return rtt->true_losses;
}

/* Packets under one entropy value have been seen to keep their order. */
bool uet_rtt_trusts_order(const struct uet_rtt *rtt);

#endif
