/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The application's side of receiving: post, cancel, peek, claim, complete. */
#include "ses/target/message.h"

#include <errno.h>

static struct uet_pattern pattern_of(const struct uet_rx_request *request)
{
	struct uet_pattern pattern = {.directed = request->directed,
				      .one_job = request->one_job};

	if (request->tagged) {
		pattern.tag = request->tag;
		pattern.ignore = request->ignore;
	}
	if (request->directed)
		pattern.source = request->source;
	if (request->one_job)
		pattern.job_id = request->job_id;
	return pattern;
}

static bool profile_allows(const struct uet_ses_ep *ep,
			   const struct uet_rx_request *request)
{
	uint32_t needed = request->tagged ? UET_FEATURE_TAGGED : 0;

	if (request->directed || (request->tagged && request->ignore))
		needed |= UET_FEATURE_WILDCARD;
	return !(needed & ~ep->ses->features);
}

static struct uet_receive *create_receive(struct uet_ses_ep *ep,
					  const struct uet_rx_request *request)
{
	struct uet_receive *receive = uet_pool_get(&ep->ses->receives);

	if (!receive)
		return NULL;
	receive->posted.pattern = pattern_of(request);
	receive->cookie = request->cookie;
	receive->tagged = request->tagged;
	receive->multi = request->multi;
	receive->listed = false;
	receive->cancelled = false;
	receive->unwanted = false;
	receive->users = 0;
	receive->len = uet_buffer_len(&request->buffer);
	receive->used = 0;
	receive->min_free = request->multi ? request->min_free : 0;
	uet_buffer_assign(&receive->buffer, &request->buffer);
	return receive;
}

static void start_matching(struct uet_ses_ep *ep, struct uet_receive *receive)
{
	receive->listed = true;
	uet_match_add_posted(&ep->match[receive->tagged], &receive->posted);
}

static void stop_matching(struct uet_ses_ep *ep, struct uet_receive *receive)
{
	if (receive->listed)
		uet_match_remove_posted(&ep->match[receive->tagged],
					&receive->posted);
	receive->listed = false;
}

/* Whether it can take another message after one of `len` bytes. */
static bool stays_open_after(const struct uet_receive *receive, size_t len)
{
	size_t left = receive->len - receive->used;

	return receive->multi && len < left && left - len >= receive->min_free;
}

void uet_receive_attach(struct uet_receive *receive, struct uet_rx_msg *msg)
{
	if (!stays_open_after(receive, msg->len))
		stop_matching(msg->ep, receive);
	msg->receive = receive;
	msg->offset = receive->used;
	msg->room = UET_MIN(msg->len, receive->len - receive->used);
	receive->used += msg->room;
	receive->users++;
}

static void describe(const struct uet_rx_msg *msg, struct uet_rx_done *info)
{
	*info = (struct uet_rx_done){
		.source = msg->entry.source,
		.job_id = msg->entry.job_id,
		.tag = msg->entry.tag,
		.atomic = msg->kind == UET_MESSAGE_ATOMIC,
		.data = msg->cq_data,
		.has_data = msg->cq_data_state == UET_CQ_DATA_PRESENT,
		.len = msg->len,
	};
}

static void release_receive(struct uet_ses_ep *ep, struct uet_receive *receive)
{
	if (receive->cancelled && !ep->closing) {
		const struct uet_rx_done done = {
			.cookie = receive->cookie,
			.cause = UET_CAUSE_CANCELLED,
			.tag = receive->posted.pattern.tag,
			.released = receive->multi,
		};

		ep->user->rx_done(ep->user, &done);
	}
	uet_pool_put(&ep->ses->receives, receive);
}

void uet_receive_finish(struct uet_rx_msg *msg)
{
	struct uet_receive *receive = msg->receive;
	struct uet_ses_ep *ep = msg->ep;
	bool last = !--receive->users && !receive->listed;
	struct uet_rx_done done;

	describe(msg, &done);
	done.cookie = receive->cookie;
	done.cause = msg->cause && receive->unwanted ? UET_CAUSE_CANCELLED
						     : msg->cause;
	done.len = msg->cause ? 0 : msg->room;
	done.released = receive->multi && last && !receive->cancelled;
	if (receive->len)
		done.base = receive->buffer.spans[0].base;
	if (done.base)
		done.base += msg->offset;
	if (!msg->cause && msg->room < msg->len) {
		done.cause = UET_CAUSE_TRUNCATED;
		done.excess = msg->len - msg->room;
	}
	if (!ep->closing)
		ep->user->rx_done(ep->user, &done);
	if (last)
		release_receive(ep, receive);
}

/* Whether a message of this length goes whole to one piece of host memory. */
static bool is_plain_fit(const struct uet_receive *receive, size_t len)
{
	const struct uet_span *span = receive->buffer.spans;

	return !receive->multi && (!len || (receive->len && len <= span->len &&
					    !span->device_kind));
}

bool uet_receive_take_whole(struct uet_ses_ep *ep,
			    const struct uet_pds_arrival *arrival)
{
	const struct uet_ses_req *req = &arrival->req;
	bool tagged = req->opcode == UET_SES_OP_TAGGED_SEND;
	struct uet_receive *receive;
	struct uet_posted *posted;
	struct uet_rx_done done;

	done.source = (struct uet_source){*arrival->from, req->initiator};
	done.tag = tagged ? req->match_bits : 0;
	posted = uet_match_find_posted(&ep->match[tagged], done.tag,
				       &done.source, req->job_id);
	receive = posted ? uet_container_of(posted, struct uet_receive, posted)
			 : NULL;
	if (!receive || !is_plain_fit(receive, arrival->data.len))
		return false;
	done.cookie = receive->cookie;
	done.cause = UET_CAUSE_NONE;
	done.data = req->hd ? req->header_data : 0;
	done.has_data = req->hd;
	done.job_id = req->job_id;
	done.atomic = false;
	done.released = false;
	done.base = receive->len ? receive->buffer.spans[0].base : NULL;
	done.len = arrival->data.len;
	done.excess = 0;
	uet_place_bytes(done.base, arrival->data.base, done.len);
	stop_matching(ep, receive);
	uet_pool_put(&ep->ses->receives, receive);
	ep->user->rx_done(ep->user, &done);
	uet_pds_expect_reply(ep->ses->pds, done.len);
	return true;
}

static struct uet_rx_msg *find_message(struct uet_ses_ep *ep, bool tagged,
				       const struct uet_pattern *pattern)
{
	struct uet_unexpected *entry =
		uet_match_find_unexpected(&ep->match[tagged], pattern);

	return entry ? uet_container_of(entry, struct uet_rx_msg, entry) : NULL;
}

/* A match may have queued a pull or an RTR, which should leave at once. */
static void flush_retrievals(struct uet_ses_ep *ep, bool retrieves)
{
	if (retrieves)
		uet_ses_flush(ep->ses);
}

int uet_ses_post_rx(struct uet_ses_ep *ep, const struct uet_rx_request *request)
{
	struct uet_receive *receive;
	struct uet_rx_msg *msg;
	bool retrieves = false;
	bool more = true;

	if (!profile_allows(ep, request))
		return -EOPNOTSUPP;
	receive = create_receive(ep, request);
	if (!receive)
		return -ENOMEM;
	while (more && (msg = find_message(ep, request->tagged,
					   &receive->posted.pattern))) {
		more = stays_open_after(receive, msg->len);
		if (more && !receive->listed)
			start_matching(ep, receive);
		retrieves |= msg->data_state == UET_DATA_AT_SENDER;
		uet_message_unlist(msg);
		uet_message_deliver(msg, receive);
	}
	if (more && !receive->listed)
		start_matching(ep, receive);
	uet_pds_resume(ep->ses->pds);
	flush_retrievals(ep, retrieves);
	return 0;
}

static void cancel(struct uet_ses_ep *ep, struct uet_receive *receive)
{
	stop_matching(ep, receive);
	receive->cancelled = true;
	if (!receive->users)
		release_receive(ep, receive);
}

bool uet_ses_cancel_rx(struct uet_ses_ep *ep, const void *context)
{
	for (size_t i = 0; i < UET_COUNT_OF(ep->match); i++) {
		uet_list_for_each(at, &ep->match[i].posted) {
			struct uet_receive *receive = uet_container_of(
				at, struct uet_receive, posted.link);

			if (receive->cookie.context == context) {
				cancel(ep, receive);
				return true;
			}
		}
	}
	uet_list_for_each(at, &ep->messages) {
		struct uet_receive *receive =
			uet_container_of(at, struct uet_rx_msg, entry.link)
				->receive;

		if (receive && !receive->multi &&
		    receive->cookie.context == context)
			receive->unwanted = true;
	}
	return false;
}

void uet_receive_drop_all(struct uet_ses_ep *ep)
{
	struct uet_receive *receive;

	for (size_t i = 0; i < UET_COUNT_OF(ep->match); i++) {
		while ((receive = uet_list_first(&ep->match[i].posted,
						 struct uet_receive,
						 posted.link)))
			cancel(ep, receive);
	}
}

struct uet_rx_msg *uet_ses_peek(struct uet_ses_ep *ep,
				const struct uet_rx_request *request,
				struct uet_rx_done *info)
{
	const struct uet_pattern pattern = pattern_of(request);
	struct uet_rx_msg *msg = find_message(ep, request->tagged, &pattern);

	if (!msg || (msg->cq_data_state == UET_CQ_DATA_UNKNOWN && !msg->cause))
		return NULL;
	describe(msg, info);
	info->cookie = request->cookie;
	return msg;
}

void uet_ses_claim(struct uet_rx_msg *msg)
{
	uet_message_unlist(msg);
}

static void deliver_claimed(struct uet_ses_ep *ep, struct uet_rx_msg *msg,
			    struct uet_receive *receive)
{
	bool retrieves = msg->data_state == UET_DATA_AT_SENDER;

	uet_message_deliver(msg, receive);
	flush_retrievals(ep, retrieves);
}

int uet_ses_receive_claimed(struct uet_ses_ep *ep, struct uet_rx_msg *msg,
			    const struct uet_rx_request *request)
{
	struct uet_receive *receive = create_receive(ep, request);

	if (!receive)
		return -ENOMEM;
	deliver_claimed(ep, msg, receive);
	return 0;
}

void uet_ses_discard_claimed(struct uet_ses_ep *ep, struct uet_rx_msg *msg)
{
	deliver_claimed(ep, msg, NULL);
}
