/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opening and closing nodes. */
#include "node.h"

struct node *a, *b;
struct node *open_nodes;

static const char *provider_name(void)
{
	const char *name = getenv("UET_TEST_PROVIDER");

	return name ? name : "uet";
}

bool provider_is_uet(void)
{
	return !strcmp(provider_name(), "uet");
}

struct fi_info *hints_new(void)
{
	struct fi_info *hints = fi_allocinfo();

	CHECK(hints);
	hints->fabric_attr->prov_name = strdup(provider_name());
	hints->ep_attr->type = FI_EP_RDM;
	return hints;
}

static void set_job_id(struct fi_info *hints, uint32_t job_id)
{
	const uint8_t key[] = {job_id >> 16, job_id >> 8, job_id};

	hints->ep_attr->auth_key = malloc(sizeof(key));
	CHECK(hints->ep_attr->auth_key);
	memcpy(hints->ep_attr->auth_key, key, sizeof(key));
	hints->ep_attr->auth_key_size = sizeof(key);
}

static int find_info(struct node *node, const struct node_options *options)
{
	struct fi_info *hints = hints_new();
	bool named = options->host || options->service;
	int ret;

	hints->caps =
		options->caps ? options->caps : CAPS_DATA | FI_DIRECTED_RECV;
	if (options->type)
		hints->ep_attr->type = options->type;
	if (!options->unordered)
		hints->tx_attr->msg_order = FI_ORDER_SAS | options->order;
	hints->rx_attr->msg_order = hints->tx_attr->msg_order;
	hints->domain_attr->mr_mode = options->mr_mode;
	hints->domain_attr->threading = FI_THREAD_SAFE;
	if (options->domain)
		hints->domain_attr->name = strdup(options->domain);
	if (options->job_id)
		set_job_id(hints, options->job_id);
	if (options->edit_hints)
		options->edit_hints(hints);
	ret = fi_getinfo(options->version ? options->version : API_VERSION,
			 options->host, options->service, named ? FI_SOURCE : 0,
			 hints, &node->info);
	fi_freeinfo(hints);
	if (!ret && options->insist_on_mr_mode)
		node->info->domain_attr->mr_mode = options->mr_mode;
	return ret;
}

static int open_objects(struct node *node, const struct node_options *options)
{
	struct fi_av_attr av_attr = {.type = FI_AV_TABLE};
	struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_TAGGED,
				     .wait_obj = options->wait};
	int ret = fi_fabric(node->info->fabric_attr, &node->fabric, NULL);

	if (!ret)
		ret = fi_domain(node->fabric, node->info, &node->domain, NULL);
	if (!ret)
		ret = fi_av_open(node->domain, &av_attr, &node->av, NULL);
	if (!ret)
		ret = fi_cq_open(node->domain, &cq_attr, &node->tx_cq, NULL);
	if (!ret)
		ret = fi_cq_open(node->domain, &cq_attr, &node->rx_cq, NULL);
	if (!ret)
		ret = fi_endpoint(node->domain, node->info, &node->ep, NULL);
	return ret;
}

static int enable(struct node *node, const struct node_options *options)
{
	size_t len = sizeof(node->name.bytes);
	int ret = fi_ep_bind(node->ep, &node->av->fid, 0);

	if (!ret)
		ret = fi_ep_bind(node->ep, &node->tx_cq->fid,
				 FI_TRANSMIT | options->cq_flags);
	if (!ret)
		ret = fi_ep_bind(node->ep, &node->rx_cq->fid,
				 FI_RECV | options->cq_flags);
	if (!ret && options->before_enable)
		options->before_enable(node);
	if (!ret)
		ret = fi_enable(node->ep);
	return ret ? ret : fi_getname(&node->ep->fid, node->name.bytes, &len);
}

int node_try_open(struct node *node, const struct node_options *options)
{
	int ret;

	*node = (struct node){
		.options = *options, .raw = options->raw, .next = open_nodes};
	open_nodes = node;
	ret = find_info(node, options);
	if (!ret)
		ret = open_objects(node, options);
	if (!ret)
		ret = enable(node, options);
	if (ret)
		node_close(node);
	return ret;
}

struct node *node_open(const struct node_options *options)
{
	struct node *node = scratch(sizeof(*node));

	MUST(node_try_open(node, options));
	return node;
}

/* A service selects a port of its own, if nobody on the host has that one. */
struct node *node_open_apart(const struct node_options *options)
{
	static unsigned int opened;
	struct node *node = scratch(sizeof(*node));
	struct node_options named = *options;
	int ret = -FI_EADDRINUSE;
	char service[16];

	named.service = service;
	for (int tries = 0; tries < 100 && ret == -FI_EADDRINUSE; tries++) {
		snprintf(service, sizeof(service), "%u",
			 10000 + (getpid() * 37U + opened++) % 6000);
		ret = node_try_open(node, &named);
	}
	MUST(ret);
	return node;
}

struct node *node_open_beside_a(void)
{
	return node_open(&a->options);
}

#define CLOSE_IF_OPEN(object)                           \
	do {                                            \
		if (object)                             \
			MUST(fi_close(&(object)->fid)); \
		(object) = NULL;                        \
	} while (0)

void node_close(struct node *node)
{
	struct node **link = &open_nodes;

	while (*link != node)
		link = &(*link)->next;
	*link = node->next;
	CLOSE_IF_OPEN(node->ep);
	while (node->owned_count)
		MUST(fi_close(node->owned[--node->owned_count]));
	CLOSE_IF_OPEN(node->rx_cq);
	CLOSE_IF_OPEN(node->tx_cq);
	CLOSE_IF_OPEN(node->av);
	CLOSE_IF_OPEN(node->domain);
	CLOSE_IF_OPEN(node->fabric);
	fi_freeinfo(node->info);
}

void node_close_all(void)
{
	while (open_nodes)
		node_close(open_nodes);
	scratch_release();
}

fi_addr_t node_insert(struct node *node, const struct name *name)
{
	fi_addr_t addr;

	CHECK_EQ(fi_av_insert(node->av, name->bytes, 1, &addr, 0, NULL), 1);
	return addr;
}

void node_own(struct node *node, struct fid *fid)
{
	CHECK_BELOW(node->owned_count, NODE_MAX_OWNED);
	node->owned[node->owned_count++] = fid;
}

struct fid_mr *node_expose(struct node *node, void *bytes, size_t len,
			   uint64_t access, uint64_t key)
{
	struct fid_mr *mr;

	MUST(fi_mr_reg(node->domain, bytes, len, access, 0, key, 0, &mr, NULL));
	node_own(node, &mr->fid);
	return mr;
}

/* Bound to the endpoint unless `events` is 0. */
struct fid_cntr *node_counter(struct node *node, uint64_t events)
{
	struct fi_cntr_attr attr = {.wait_obj = FI_WAIT_UNSPEC};
	struct fid_cntr *cntr;

	MUST(fi_cntr_open(node->domain, &attr, &cntr, NULL));
	node_own(node, &cntr->fid);
	if (events)
		MUST(fi_ep_bind(node->ep, &cntr->fid, events));
	return cntr;
}

uint64_t node_stat(const struct node *node, const char *name)
{
	struct fi_uet_stats_ops *ops;
	uint64_t value;

	MUST(fi_open_ops(&node->ep->fid, FI_UET_STATS_OPS, 0, (void **) &ops,
			 NULL));
	MUST(ops->read_by_name(node->ep, name, &value));
	return value;
}

static bool differ(const char *one, const char *other)
{
	return one && other && strcmp(one, other) != 0;
}

void pair_open_each(const struct node_options *for_a,
		    const struct node_options *for_b)
{
	struct node_options first = *for_a, second = *for_b;

	first.domain = getenv("UET_TEST_DOMAIN_A");
	first.host = getenv("UET_TEST_HOST_A");
	second.domain = getenv("UET_TEST_DOMAIN_B");
	second.host = getenv("UET_TEST_HOST_B");
	a = node_open(&first);
	if (differ(first.domain, second.domain) ||
	    differ(first.host, second.host))
		b = node_open(&second);
	else
		b = node_open_apart(&second);
	a->peer = node_insert(a, &b->name);
	b->peer = node_insert(b, &a->name);
}

void pair_open(const struct node_options *options)
{
	pair_open_each(options, options);
}
