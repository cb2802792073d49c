/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A congestion control context: joins the window, the credit and the paths. */
#include "cms/cms.h"

#include "cms/adapt.h"
#include "cms/nscc.h"
#include "cms/paths.h"
#include "cms/rccc.h"

#define ASSUMED_BITS_PER_S UINT64_C(10000000000)
/* The most that a receiver may leave unacknowledged unless it is asked. */
#define ACK_TRIGGER_BYTES 16384

void uet_cms_config_default(struct uet_cms_config *config)
{
	*config = (struct uet_cms_config){
		.cc = UET_CC_NSCC,
		.paths = UET_PATHS_AUTO,
		.host_jitter_ns = 250 * UET_US,
	};
}

void uet_cms_init(struct uet_cms *cms, struct uet_env *env,
		  const struct uet_cms_config *config,
		  const struct uet_cms_link *link)
{
	static const struct uet_path_ops *const selectors[] = {
		[UET_PATHS_SINGLE] = &uet_paths_single,
		[UET_PATHS_OBLIVIOUS] = &uet_paths_oblivious,
		[UET_PATHS_REPS] = &uet_paths_reps,
		[UET_PATHS_AUTO] = &uet_paths_auto,
	};
	uint64_t bits_per_s =
		link->bits_per_s ? link->bits_per_s : ASSUMED_BITS_PER_S;

	*cms = (struct uet_cms){
		.env = env,
		.config = *config,
		.path_ops = selectors[config->paths],
		.rng = {env->random(env)},
		.bytes_per_ns = (float) ((double) bits_per_s / 8 / UET_SEC),
		.packet_bytes = link->packet_bytes,
		.burst_packets = UET_MAX(link->burst_packets, 1),
		.entropy_count = UET_MAX(link->entropy_count, 1),
		.rx_capacity = link->rx_capacity,
		.sees_trims = link->sees_trims,
	};
	cms->config.host_jitter_ns = UET_MAX(config->host_jitter_ns, UET_US);
	cms->brake.rate_share = 1;
	uet_list_init(&cms->active);
	uet_list_init(&cms->idle);
}

static void configure(struct uet_ccc *ccc)
{
	uet_nscc_configure(ccc);
	ccc->burst_bytes = ccc->cms->burst_packets * ccc->packet_bytes;
}

void uet_ccc_init(struct uet_ccc *ccc, struct uet_cms *cms, uint64_t now_ns)
{
	*ccc = (struct uet_ccc){
		.cms = cms,
		.packet_bytes = cms->packet_bytes,
		.nscc = {.adjusted_ns = now_ns, .decreased_ns = now_ns},
		.paths.current = uet_rng_below(&cms->rng, cms->entropy_count),
	};
	if (uet_cms_adapts(cms))
		uet_adapt_init(ccc, now_ns);
	else
		configure(ccc);
	uet_rccc_init(ccc);
}

void uet_ccc_fini(struct uet_ccc *ccc)
{
	uet_free(ccc->cms->env, ccc->paths.table);
	ccc->paths.table = NULL;
}

void uet_ccc_set_peer(struct uet_ccc *ccc, uint32_t packet_bytes,
		      uint32_t rx_capacity)
{
	bool resized = packet_bytes != ccc->packet_bytes;

	ccc->nscc.params.min_window *=
		(float) packet_bytes / (float) ccc->packet_bytes;
	ccc->packet_bytes = packet_bytes;
	ccc->peer_capacity = rx_capacity;
	if (uet_cms_adapts(ccc->cms))
		uet_adapt_tune(ccc);
	else if (resized)
		configure(ccc);
}

/* Bytes of which the window allows at least the first; not above 0 if none. */
static int64_t window_room(const struct uet_ccc *ccc)
{
	const struct uet_cms *cms = ccc->cms;
	int64_t room = (int64_t) ccc->nscc.window - ccc->in_flight;

	if (!(cms->config.cc & UET_CC_NSCC))
		return INT32_MAX;
	if (!uet_cms_adapts(cms))
		return room - ccc->packet_bytes + 1;
	return UET_MAX(room - ccc->packet_bytes / 2, !ccc->in_flight);
}

/* A burst costs a system call, so a sliver of window is left to grow. */
static int64_t least_room(const struct uet_ccc *ccc)
{
	int64_t worth =
		UET_MIN(ccc->burst_bytes, (int64_t) ccc->nscc.window / 4);

	if (!uet_cms_adapts(ccc->cms))
		return 1;
	return UET_MAX(worth - ccc->packet_bytes, 1);
}

uint32_t uet_ccc_quota(struct uet_ccc *ccc, uint64_t backlog, uint64_t now_ns)
{
	int64_t room = window_room(ccc);
	/* So that a last packet, overdrawing, is still within the burst. */
	int64_t quota = ccc->burst_bytes - ccc->packet_bytes / 2;

	ccc->paths.draining = (double) backlog < ccc->nscc.window;
	if (uet_unlikely(ccc->adapt.paced_ns)) {
		if (now_ns < ccc->adapt.paced_ns) {
			ccc->adapt.limited_rounds = 2;
			return 0;
		}
		ccc->adapt.paced_ns = 0;
	}
	if (room < quota && room < (int64_t) UET_MIN(backlog, INT32_MAX)) {
		ccc->adapt.limited_rounds = 2;
		if (room < least_room(ccc))
			return 0;
	}
	if (room <= 0)
		return 0;
	if (ccc->cms->config.cc & UET_CC_RCCC) {
		if (ccc->credit.bytes <= 0) {
			/* Or the window would get every cut and no growth. */
			if (ccc->in_flight > ccc->nscc.window / 2)
				ccc->adapt.limited_rounds = 2;
			uet_rccc_on_stall(ccc, now_ns);
			return 0;
		}
		room = UET_MIN(room, ccc->credit.bytes);
	}
	return (uint32_t) UET_MIN(room, quota);
}

uint64_t uet_ccc_deadline(const struct uet_ccc *ccc)
{
	if (ccc->adapt.paced_ns)
		return ccc->adapt.paced_ns;
	return window_room(ccc) < least_room(ccc) ? UET_NEVER
						  : ccc->credit.request_ns;
}

uint16_t uet_ccc_pick_path(struct uet_ccc *ccc, uint64_t now_ns)
{
	return ccc->cms->path_ops->pick(ccc, now_ns);
}

/* A window below one packet is one packet in several round trips. */
static void pace(struct uet_ccc *ccc, uint32_t bytes, uint64_t now_ns)
{
	float rtt_ns = UET_MAX(ccc->adapt.rtt_ns, ccc->nscc.params.target_ns);
	/* Uneven, or senders that met once would meet every time. */
	double spread = 0.75 + uet_rng_below(&ccc->cms->rng, 512) / 1024.0;

	ccc->adapt.paced_ns = now_ns + (uint64_t) (spread * rtt_ns * bytes /
						   ccc->nscc.window);
}

bool uet_ccc_on_send(struct uet_ccc *ccc, uint32_t bytes, uint64_t now_ns)
{
	enum uet_cc cc = ccc->cms->config.cc;
	bool stops = false;

	/* Time spent idle is no part of a round trip's rate. */
	if (!ccc->in_flight && !ccc->adapt.round_bytes)
		ccc->adapt.round_ns = now_ns;
	ccc->in_flight += bytes;
	if (cc & UET_CC_RCCC) {
		ccc->credit.bytes -= bytes;
		stops = ccc->credit.bytes <= 0;
	}
	if (!(cc & UET_CC_NSCC))
		return stops;
	if (uet_unlikely(ccc->nscc.window < bytes) && uet_cms_adapts(ccc->cms))
		pace(ccc, bytes, now_ns);
	return stops || ccc->nscc.window < ACK_TRIGGER_BYTES ||
	       window_room(ccc) < least_room(ccc);
}

static bool path_feedback(struct uet_ccc *ccc, uint16_t entropy,
			  enum uet_path_event event, uint64_t now_ns)
{
	const struct uet_path_ops *ops = ccc->cms->path_ops;

	return ops->feedback && entropy < ccc->cms->entropy_count &&
	       ops->feedback(ccc, entropy, event, now_ns);
}

void uet_ccc_on_delivered(struct uet_ccc *ccc, uint16_t entropy, uint32_t bytes,
			  uint64_t sent_ns, uint64_t now_ns)
{
	const struct uet_path_ops *ops = ccc->cms->path_ops;

	ccc->in_flight -= bytes;
	if (ops->delivered && entropy < ccc->cms->entropy_count)
		ops->delivered(ccc, entropy, sent_ns, now_ns);
}

void uet_ccc_on_ack(struct uet_ccc *ccc, const struct uet_cms_ack *ack,
		    uint64_t now_ns)
{
	if (uet_cms_adapts(ccc->cms))
		uet_adapt_on_ack(ccc, ack, now_ns);
	else
		uet_nscc_on_ack(ccc, ack, now_ns);
	if (ccc->cms->config.cc & UET_CC_RCCC)
		uet_rccc_on_answer(ccc);
	if (ack->has_entropy)
		path_feedback(ccc, ack->entropy,
			      ack->marked ? UET_PATH_MARKED : UET_PATH_GOOD,
			      now_ns);
}

void uet_ccc_on_loss(struct uet_ccc *ccc, enum uet_cms_loss kind,
		     uint16_t entropy, uint32_t bytes, uint64_t now_ns)
{
	bool credited = ccc->cms->config.cc & UET_CC_RCCC;
	bool adapts = uet_cms_adapts(ccc->cms);
	bool trimmed = false;
	bool excused = true;

	ccc->in_flight -= bytes;
	switch (kind) {
	case UET_CMS_LOSS_INFERRED:
		excused = path_feedback(ccc, entropy, UET_PATH_LOST, now_ns);
		break;
	case UET_CMS_LOSS_PROBED:
		path_feedback(ccc, entropy, UET_PATH_SILENT, now_ns);
		excused = adapts;
		break;
	case UET_CMS_LOSS_TRIMMED:
		excused = path_feedback(ccc, entropy, UET_PATH_TRIMMED, now_ns);
		trimmed = true;
		break;
	case UET_CMS_LOSS_TRIMMED_LASTHOP:
		path_feedback(ccc, entropy, UET_PATH_GOOD, now_ns);
		excused = credited;
		trimmed = true;
		break;
	case UET_CMS_LOSS_REFUSED:
		break;
	}
	if (credited && trimmed)
		uet_rccc_on_answer(ccc);
	if (excused)
		uet_nscc_skip(&ccc->nscc, bytes);
	else if (adapts)
		uet_adapt_on_loss(ccc, trimmed, bytes, now_ns);
	else
		uet_nscc_on_loss(ccc, trimmed, bytes, now_ns);
}

void uet_ccc_on_spurious(struct uet_ccc *ccc, uint32_t bytes)
{
	if (uet_cms_adapts(ccc->cms))
		uet_adapt_on_spurious(ccc, bytes);
}

void uet_ccc_view(const struct uet_ccc *ccc, struct uet_ccc_view *view)
{
	*view = (struct uet_ccc_view){
		.cc = ccc->cms->config.cc,
		.window_bytes = (uint64_t) ccc->nscc.window,
		.in_flight_bytes = ccc->in_flight,
		.credit_bytes = ccc->credit.bytes,
		.base_rtt_ns = (uint64_t) ccc->nscc.base_rtt_ns,
		.delay_ns = (uint64_t) ccc->nscc.avg_delay_ns,
	};
}
