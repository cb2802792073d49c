/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens, drives and closes the core of a FEP. */
#include "ses/context.h"

#include <errno.h>

#include "ses/initiator/op.h"
#include "ses/target/message.h"
#include "ses/target/target.h"

#define POOL_CACHE_BYTES UET_MIB
#define PARK_NS UET_MS

void uet_ses_config_default(struct uet_ses_config *config)
{
	*config = (struct uet_ses_config){
		.profiles = UET_PROFILE_ALL,
		.carrier = UET_CARRIER_UDP,
		.eager_limit = 64 * UET_KIB,
		.unexpected_limit = 1024 * UET_MIB,
		.max_partial = 65536,
	};
	uet_pds_config_default(&config->pds);
}

void uet_ses_retry_later(struct uet_ses *ses)
{
	uet_timer_arm_by(uet_pds_timers(ses->pds), &ses->park_timer,
			 uet_ses_now(ses) + PARK_NS);
}

void uet_ses_retry_soon(struct uet_ses *ses)
{
	uet_timer_arm_by(uet_pds_timers(ses->pds), &ses->park_timer,
			 uet_ses_now(ses) + UET_COPY_POLL_NS);
}

static void on_park_timer(struct uet_timer *timer)
{
	struct uet_ses *ses =
		uet_container_of(timer, struct uet_ses, park_timer);

	uet_op_submit_parked(ses);
	uet_retrieval_start_starved(ses);
	uet_read_finish_settled(ses);
	uet_message_finish_settled(ses);
}

static uint8_t *find_place(struct uet_pds_upper *upper,
			   const struct uet_pds_arrival *arrival)
{
	if (!arrival->pdc)
		return NULL;
	return uet_next_hdr_is_req(arrival->next_hdr)
		       ? uet_partial_find_place(arrival)
		       : uet_op_find_place(arrival);
}

static void init_tables(struct uet_ses *ses)
{
	struct uet_env *env = ses->env;

	ses->hash_salt = env->random(env);
	ses->last_token = env->random(env);
	uet_hash_init(&ses->endpoints, env);
	uet_hash_init(&ses->exposed_sends, env);
	uet_hash_init(&ses->restarts, env);
	uet_hash_init(&ses->retries, env);
	uet_list_init(&ses->parked);
	uet_list_init(&ses->starved);
	uet_list_init(&ses->settling_ops);
	uet_list_init(&ses->settling_messages);
	uet_list_init(&ses->staged);
	uet_timer_init(&ses->park_timer, on_park_timer);
	uet_pool_init(&ses->ops, env, sizeof(struct uet_op), POOL_CACHE_BYTES);
	uet_pool_init(&ses->inject_buffers, env, UET_INJECT_MAX,
		      POOL_CACHE_BYTES);
	uet_pool_init(&ses->receives, env, sizeof(struct uet_receive),
		      POOL_CACHE_BYTES);
	uet_pool_init(&ses->messages, env,
		      sizeof(struct uet_rx_msg) + UET_MESSAGE_POOLED_BYTES,
		      POOL_CACHE_BYTES);
	uet_pool_init(&ses->partials, env, sizeof(struct uet_partial),
		      POOL_CACHE_BYTES / 8);
	uet_pool_init(&ses->read_responses, env,
		      sizeof(struct uet_read_response), POOL_CACHE_BYTES / 4);
}

int uet_ses_open(const struct uet_ses_config *config, struct uet_env *env,
		 struct uet_net *net, struct uet_tss *tss, struct uet_ses **ses)
{
	struct uet_ses *made = uet_zalloc(env, sizeof(*made));
	uint32_t payload_mtu;
	int err;

	if (!made)
		return -ENOMEM;
	made->upper = (struct uet_pds_upper){
		.request = uet_ses_on_request,
		.read_data = uet_ses_on_read_data,
		.find_place = find_place,
		.knows_token = uet_ses_knows_token,
		.accepts_syn = uet_ses_accepts_syn,
		.pdc_ended = uet_ses_on_pdc_ended,
		.peer_state_size = sizeof(struct uet_ses_peer),
		.pdc_state_size = sizeof(struct uet_ses_pdc),
	};
	err = uet_pds_open(&config->pds, env, net, tss, &made->upper,
			   &made->pds);
	if (!err && uet_pds_payload_mtu(made->pds) < config->plain_payload) {
		uet_pds_close(made->pds);
		err = -EMSGSIZE;
	}
	if (err) {
		uet_free(env, made);
		return err;
	}
	made->env = env;
	made->config = *config;
	made->config.profiles |= UET_PROFILE_AI_BASE;
	made->features = uet_profile_features(config->profiles);
	made->extensions = config->pds.strict ? 0 : UET_EXT_ALL;
	made->protection = uet_pds_protection(made->pds);
	payload_mtu = uet_pds_payload_mtu(made->pds);
	made->payload_mtu = config->pds.strict
				    ? uet_standard_payload(made, payload_mtu)
				    : payload_mtu;
	init_tables(made);
	*ses = made;
	return 0;
}

int uet_ses_add_rail(struct uet_ses *ses, struct uet_net *net, bool listed)
{
	return uet_pds_add_rail(ses->pds, net, listed);
}

int uet_ses_add_shm(struct uet_ses *ses, struct uet_shm *shm)
{
	return uet_pds_add_shm(ses->pds, shm);
}

bool uet_ses_arm(struct uet_ses *ses)
{
	return uet_pds_arm(ses->pds);
}

uint32_t uet_ses_shm_throng(const struct uet_ses *ses)
{
	return uet_pds_shm_throng(ses->pds);
}

bool uet_ses_arm_shm(struct uet_ses *ses)
{
	return uet_pds_arm_shm(ses->pds);
}

void uet_ses_shutdown(struct uet_ses *ses)
{
	uet_pds_shutdown(ses->pds);
}

bool uet_ses_quiet(const struct uet_ses *ses)
{
	return uet_pds_quiet(ses->pds);
}

void uet_ses_close(struct uet_ses *ses)
{
	struct uet_pool *pools[] = {&ses->ops,	    &ses->inject_buffers,
				    &ses->receives, &ses->messages,
				    &ses->partials, &ses->read_responses};
	struct uet_op *op;

	uet_timer_cancel(uet_pds_timers(ses->pds), &ses->park_timer);
	uet_pds_close(ses->pds);
	while ((op = uet_list_first(&ses->parked, struct uet_op, wait_link)))
		uet_op_free(op);
	UET_ASSERT(!ses->endpoints.count && !ses->charges.all);
	UET_ASSERT(!ses->exposed_sends.count && !ses->restarts.count);
	UET_ASSERT(uet_list_empty(&ses->staged));
	UET_ASSERT(!ses->partial_count && !ses->read_response_count);
	for (size_t i = 0; i < UET_COUNT_OF(pools); i++)
		uet_pool_fini(pools[i]);
	uet_hash_fini(&ses->endpoints);
	uet_hash_fini(&ses->exposed_sends);
	uet_hash_fini(&ses->restarts);
	uet_hash_fini(&ses->retries);
	uet_free(ses->env, ses);
}

void uet_ses_flush(struct uet_ses *ses)
{
	uet_pds_flush(ses->pds);
}

bool uet_ses_progress(struct uet_ses *ses)
{
	return uet_pds_progress(ses->pds);
}

bool uet_ses_skim(struct uet_ses *ses, bool *came)
{
	return uet_pds_skim(ses->pds, came);
}

void uet_ses_resume(struct uet_ses *ses)
{
	uet_pds_resume(ses->pds);
}

uint64_t uet_ses_deadline(const struct uet_ses *ses)
{
	return uet_pds_deadline(ses->pds);
}
