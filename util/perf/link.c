/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens the libfabric endpoint of a run, and waits for its completions. */
#include "perf/link.h"

#include <netdb.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "perf/oob.h"

#define API_VERSION FI_VERSION(1, 17)
#define MAX_NAME_BYTES 256
#define POLL_BATCH 64
#define WATCH_NS (100 * UET_MS)

static void require(const char *call, ssize_t ret)
{
	if (ret < 0)
		perf_fail("%s: %s", call, fi_strerror((int) -ret));
}

static struct fi_info *make_hints(const struct perf_options *options,
				  const struct perf_spec *spec)
{
	struct fi_info *hints = fi_allocinfo();

	if (!hints)
		perf_fail("out of memory");
	hints->caps = FI_TAGGED | (spec->test->rma ? FI_RMA : 0);
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->msg_order = FI_ORDER_SAS;
	hints->rx_attr->msg_order = FI_ORDER_SAS;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR |
				      FI_MR_ALLOCATED | FI_MR_PROV_KEY |
				      FI_MR_ENDPOINT;
	hints->fabric_attr->prov_name = strdup(spec->provider);
	if (options->domain)
		hints->domain_attr->name = strdup(options->domain);
	return hints;
}

static struct fi_info *find_info(const struct perf_options *options,
				 const struct perf_spec *spec, const char *host)
{
	struct fi_info *hints = make_hints(options, spec);
	const char *node =
		options->peer ? perf_foreign_name(options->peer, hints) : host;
	struct fi_info *list;
	struct fi_info *info;
	int ret = fi_getinfo(API_VERSION, node, NULL, host ? FI_SOURCE : 0,
			     hints, &list);

	fi_freeinfo(hints);
	if (ret)
		perf_fail("provider '%s' has no endpoint for this test%s%s: %s "
			  "(see FI_PROVIDER_PATH and FI_LOG_LEVEL=info)",
			  spec->provider, host ? " on " : "", host ? host : "",
			  fi_strerror(-ret));
	/* "tcp" also matches "tcp;ofi_rxm", which is the second choice. */
	info = list;
	while (info &&
	       strcmp(info->fabric_attr->prov_name, spec->provider) != 0)
		info = info->next;
	info = fi_dupinfo(info ? info : list);
	fi_freeinfo(list);
	if (!info)
		perf_fail("out of memory");
	if (spec->bytes > info->ep_attr->max_msg_size)
		perf_fail("provider '%s' sends %zu bytes at most",
			  spec->provider, info->ep_attr->max_msg_size);
	return info;
}

static bool is_same_place(const struct fi_info *a, const struct fi_info *b)
{
	return !strcmp(a->fabric_attr->prov_name, b->fabric_attr->prov_name) &&
	       !strcmp(a->domain_attr->name, b->domain_attr->name) &&
	       a->src_addr && b->src_addr && a->src_addrlen == b->src_addrlen &&
	       !memcmp(a->src_addr, b->src_addr, a->src_addrlen);
}

/*
 * Swaps the entry for the same one as it is offered unasked, which is what MPI
 * takes. A provider keeps an endpoint whose address was named on that one NIC.
 */
static struct fi_info *as_offered(struct fi_info *named,
				  const struct perf_options *options,
				  const struct perf_spec *spec)
{
	struct fi_info *hints = make_hints(options, spec);
	struct fi_info *list = NULL, *info;

	fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &list);
	fi_freeinfo(hints);
	for (info = list; info && !is_same_place(info, named);)
		info = info->next;
	if (info)
		info = fi_dupinfo(info);
	fi_freeinfo(list);
	if (!info)
		return named;
	fi_freeinfo(named);
	return info;
}

/* The entry at the address of the set-up connection, if it can have one. */
static struct fi_info *choose_info(const struct perf_link *link,
				   const struct perf_spec *spec)
{
	const struct perf_options *options = link->options;
	struct fi_info *first = find_info(options, spec, NULL);
	char host[NI_MAXHOST];

	/* A provider such as shm would take the address for a name to share. */
	if (options->domain || options->peer ||
	    first->addr_format == FI_ADDR_STR)
		return first;
	fi_freeinfo(first);
	perf_oob_local_host(link->sockets[0], host, sizeof(host));
	return as_offered(find_info(options, spec, host), options, spec);
}

void perf_link_probe(const struct perf_options *options,
		     const struct perf_spec *spec)
{
	fi_freeinfo(find_info(options, spec, NULL));
}

void perf_link_open(struct perf_link *link, const struct perf_spec *spec)
{
	const struct perf_options *options = link->options;
	struct fi_av_attr av_attr = {.count = link->peer_count};
	struct fi_cq_attr cq_attr = {
		.format = FI_CQ_FORMAT_TAGGED,
		.size = (spec->window + 16) * UET_MAX(link->peer_count, 1) +
			1024,
		.wait_obj = options->idle == PERF_IDLE_SLEEP ? FI_WAIT_UNSPEC
							     : FI_WAIT_NONE,
	};

	link->info = choose_info(link, spec);
	require("fi_fabric",
		fi_fabric(link->info->fabric_attr, &link->fabric, NULL));
	require("fi_domain",
		fi_domain(link->fabric, link->info, &link->domain, NULL));
	av_attr.type = link->info->domain_attr->av_type;
	require("fi_av_open",
		fi_av_open(link->domain, &av_attr, &link->av, NULL));
	require("fi_cq_open",
		fi_cq_open(link->domain, &cq_attr, &link->cq, NULL));
	require("fi_endpoint",
		fi_endpoint(link->domain, link->info, &link->ep, NULL));
	require("fi_ep_bind", fi_ep_bind(link->ep, &link->av->fid, 0));
	require("fi_ep_bind",
		fi_ep_bind(link->ep, &link->cq->fid, FI_TRANSMIT | FI_RECV));
	require("fi_enable", fi_enable(link->ep));
	link->now_ns = perf_now_ns();
	link->active_ns = link->now_ns;
}

static void close_regions(const struct perf_link *link)
{
	for (struct perf_buffer *at = link->buffers; at; at = at->next)
		if (at->mr)
			require("fi_close", fi_close(&at->mr->fid));
}

void perf_link_close(struct perf_link *link)
{
	/* Receives may still be posted, unless a region holds the endpoint. */
	bool bound = link->info->domain_attr->mr_mode & FI_MR_ENDPOINT;

	if (bound)
		close_regions(link);
	require("fi_close", fi_close(&link->ep->fid));
	if (!bound)
		close_regions(link);
	while (link->buffers) {
		struct perf_buffer *buffer = link->buffers;

		link->buffers = buffer->next;
		free(buffer->data);
		free(buffer->ops);
		free(buffer);
	}
	require("fi_close", fi_close(&link->cq->fid));
	require("fi_close", fi_close(&link->av->fid));
	require("fi_close", fi_close(&link->domain->fid));
	require("fi_close", fi_close(&link->fabric->fid));
	fi_freeinfo(link->info);
}

json_t *perf_link_name(const struct perf_link *link)
{
	uint8_t bytes[MAX_NAME_BYTES];
	size_t length = sizeof(bytes);
	json_t *name = json_array();

	require("fi_getname", fi_getname(&link->ep->fid, bytes, &length));
	for (size_t i = 0; i < length; i++)
		json_array_append_new(name, json_integer(bytes[i]));
	return name;
}

void perf_link_insert(struct perf_link *link, size_t peer, const json_t *name)
{
	_Alignas(uint64_t) uint8_t bytes[MAX_NAME_BYTES + 1] = {0};

	for (size_t i = 0; i < MAX_NAME_BYTES; i++)
		bytes[i] =
			(uint8_t) json_integer_value(json_array_get(name, i));
	if (fi_av_insert(link->av, bytes, 1, &link->addresses[peer], 0, NULL) !=
	    1)
		perf_fail("the provider refuses the peer's address");
}

const struct perf_buffer *perf_link_buffer(struct perf_link *link, size_t bytes,
					   size_t op_count, uint64_t access)
{
	struct perf_buffer *buffer = perf_alloc(1, sizeof(*buffer));
	int mr_mode = link->info->domain_attr->mr_mode;

	buffer->data = perf_alloc(bytes, 1);
	buffer->ops = perf_alloc(op_count, sizeof(*buffer->ops));
	buffer->next = link->buffers;
	link->buffers = buffer;
	if (!(mr_mode & FI_MR_LOCAL) &&
	    !(access & (FI_REMOTE_READ | FI_REMOTE_WRITE)))
		return buffer;
	require("fi_mr_reg",
		fi_mr_reg(link->domain, buffer->data, bytes ? bytes : 1, access,
			  0, ++link->next_key, 0, &buffer->mr, NULL));
	if (mr_mode & FI_MR_ENDPOINT) {
		require("fi_mr_bind",
			fi_mr_bind(buffer->mr, &link->ep->fid, 0));
		require("fi_mr_enable", fi_mr_enable(buffer->mr));
	}
	buffer->desc = fi_mr_desc(buffer->mr);
	return buffer;
}

bool perf_link_posted(struct perf_link *link, const char *call, ssize_t ret)
{
	if (ret == -FI_EAGAIN)
		return false;
	require(call, ret);
	link->active_ns = link->now_ns;
	return true;
}

static _Noreturn void fail_completion(const struct perf_link *link)
{
	/* libfabric 2 knows a longer entry than 1.17's headers do. */
	struct fi_cq_err_entry error[2] = {0};

	require("fi_cq_readerr", fi_cq_readerr(link->cq, error, 0));
	perf_fail("an operation failed: %s (%s)", fi_strerror(error->err),
		  fi_cq_strerror(link->cq, error->prov_errno, error->err_data,
				 NULL, 0));
}

static bool read_completions(struct perf_link *link, bool may_sleep)
{
	struct fi_cq_tagged_entry entries[POLL_BATCH];
	ssize_t count =
		may_sleep ? fi_cq_sread(link->cq, entries, POLL_BATCH, NULL, 1)
			  : fi_cq_read(link->cq, entries, POLL_BATCH);

	link->now_ns = perf_now_ns();
	if (count == 0 || count == -FI_EAGAIN || count == -FI_ETIMEDOUT ||
	    count == -FI_EINTR)
		return false;
	if (count == -FI_EAVAIL)
		fail_completion(link);
	require("fi_cq_read", count);
	for (ssize_t i = 0; i < count; i++) {
		struct perf_op *op = entries[i].op_context;

		if (!op || !op->pending)
			perf_fail("a completion belongs to no operation");
		op->pending = false;
		op->bytes = entries[i].len;
		op->tag = entries[i].tag;
	}
	link->active_ns = link->now_ns;
	return true;
}

void perf_link_poll(struct perf_link *link)
{
	read_completions(link, false);
}

static void wait_once(struct perf_link *link)
{
	const struct perf_options *options = link->options;

	if (read_completions(link, options->idle == PERF_IDLE_SLEEP))
		return;
	if (link->now_ns - link->active_ns > options->timeout_ns)
		perf_fail("timed out: nothing completed over '%s' for %g s",
			  link->info->fabric_attr->prov_name,
			  (double) options->timeout_ns / UET_SEC);
	if (options->idle == PERF_IDLE_YIELD)
		sched_yield();
}

void perf_link_wait(struct perf_link *link)
{
	wait_once(link);
	if (link->now_ns - link->watched_ns < WATCH_NS)
		return;
	link->watched_ns = link->now_ns;
	for (size_t peer = 0; peer < link->peer_count; peer++)
		if (perf_oob_closed(link->sockets[peer]))
			perf_oob_fail_closed();
}

json_t *perf_link_receive(struct perf_link *link, size_t peer)
{
	json_t *message;

	link->now_ns = perf_now_ns();
	link->active_ns = link->now_ns;
	while (!perf_oob_readable(link->sockets[peer])) {
		wait_once(link);
		sched_yield();
	}
	message = perf_oob_receive(link->sockets[peer]);
	if (!message)
		perf_oob_fail_closed();
	link->now_ns = perf_now_ns();
	link->active_ns = link->now_ns;
	return message;
}
