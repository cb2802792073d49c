/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Between secure FEPs, each end proves that it holds the key before the other
 * reads or writes a record. An end posts a random challenge, and the other
 * seals a statement of it with TSS. The statement also names both processes, so
 * one that lacks the key cannot pass on another's proof.
 *
 * A change of our keys asks for a new proof, so a retired key loses its
 * conduits as it loses the network.
 */
#include "pds/shm/conduit.h"

#include "wire/tss_hdr.h"

/* What a proof seals. It has no padding, so it compares as bytes. */
struct statement {
	uint64_t challenge;
	uint64_t secret;
	struct uet_net_addr prover;
	uint32_t provers_role;
	uint8_t binding[UET_SHM_BINDING_LEN];
};

_Static_assert(sizeof(struct statement) + UET_TSS_HDR_MAX_LEN +
			       UET_TSS_ICV_LEN <=
		       UET_SHM_PROOF_LEN,
	       "a sealed statement fits its place");

/* No packet has port 0, so a proof is of no use on the network. */
static struct statement state(const struct uet_conduit *conduit, bool ours,
			      uint64_t challenge, struct uet_net_prefix *prefix)
{
	const struct uet_net_addr *own = &conduit->pds->net->addr;
	const struct uet_net_addr *other = &conduit->peer->addr;
	struct statement statement = {
		.challenge = challenge,
		.secret = conduit->secret,
		.prover = ours ? *own : *other,
		.provers_role = ours ? conduit->role : !conduit->role,
	};

	memcpy(statement.binding, conduit->end->binding,
	       sizeof(statement.binding));
	uet_net_prefix_fill(prefix, &statement.prover, 0, ours ? other : own,
			    0);
	uet_prefix_set_len(prefix,
			   sizeof(statement) + conduit->pds->output.overhead);
	return statement;
}

static void prove(struct uet_conduit *conduit, uint64_t challenge)
{
	struct uet_conduit_trust *trust = &conduit->trust;
	uint8_t proof[UET_SHM_PROOF_LEN] = {0};
	struct uet_net_prefix prefix;
	struct statement statement = state(conduit, true, challenge, &prefix);
	const struct uet_net_piece head = {(const uint8_t *) &statement,
					   sizeof(statement)};

	/* A TSS server can seal only once it has had its client's proof. */
	if (!uet_tss_seal(conduit->pds->output.tss, &prefix, trust->peer_id,
			  &head, &(struct uet_net_piece){0}, proof))
		return;
	memcpy(conduit->ours->proof, proof, sizeof(proof));
	uet_shm_store(&conduit->ours->proofs, ++trust->proofs_sent);
	trust->answered = challenge;
	uet_conduit_wake_peer(conduit);
}

static void grant_trust(struct uet_conduit *conduit)
{
	conduit->trust.holds = true;
	conduit->trust.has_held = true;
	uet_shm_store(&conduit->ours->witness, conduit->secret);
}

/*
 * A stranger is left to the network, which tells the user what is wrong. A peer
 * that we have worked with may be in the middle of a change of keys.
 */
static void on_false_proof(struct uet_conduit *conduit)
{
	conduit->pds->env->stats.drop_auth++;
	if (!conduit->trust.has_held)
		uet_conduit_break(conduit, UET_CAUSE_UNSEEN);
	else
		uet_pds_note_bad_packet(conduit->pds, &conduit->peer->addr,
					UET_ALERT_OTHER_KEY);
}

static void verify(struct uet_conduit *conduit)
{
	struct uet_conduit_trust *trust = &conduit->trust;
	const struct uet_output *output = &conduit->pds->output;
	uint8_t proof[UET_SHM_PROOF_LEN];
	struct uet_net_prefix prefix;
	struct statement wanted =
		state(conduit, false, trust->challenge, &prefix);

	memcpy(proof, conduit->theirs->proof, sizeof(proof));
	if (!uet_tss_open(output->tss, &prefix, proof,
			  sizeof(wanted) + output->overhead, &trust->peer_id) ||
	    memcmp(proof + uet_tss_header_len(output->tss), &wanted,
		   sizeof(wanted)) != 0) {
		on_false_proof(conduit);
		return;
	}
	grant_trust(conduit);
	uet_conduit_note_heard(conduit);
	uet_conduit_make_ready(conduit);
}

static void challenge_peer(struct uet_conduit *conduit)
{
	struct uet_conduit_trust *trust = &conduit->trust;
	struct uet_env *env = conduit->pds->env;

	trust->key_changes = uet_tss_key_changes(conduit->pds->output.tss);
	trust->holds = false;
	trust->answered = 0;
	trust->proofs_seen = uet_shm_load(&conduit->theirs->proofs);
	trust->challenge = env->random(env) | 1;
	uet_shm_store(&conduit->ours->challenge, trust->challenge);
	uet_conduit_wake_peer(conduit);
}

void uet_conduit_begin_trust(struct uet_conduit *conduit)
{
	if (conduit->pds->output.tss)
		challenge_peer(conduit);
	else
		grant_trust(conduit);
}

bool uet_conduit_advance_trust(struct uet_conduit *conduit)
{
	struct uet_conduit_trust *trust = &conduit->trust;
	uint64_t proofs, challenge;

	if (trust->key_changes != uet_tss_key_changes(conduit->pds->output.tss))
		challenge_peer(conduit);
	proofs = uet_shm_load(&conduit->theirs->proofs);
	if (!trust->holds && proofs != trust->proofs_seen) {
		trust->proofs_seen = proofs;
		verify(conduit);
	}
	challenge = uet_shm_load(&conduit->theirs->challenge);
	if (challenge && challenge != trust->answered)
		prove(conduit, challenge);
	return trust->holds;
}
