/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_getinfo(3), with the hints of each consumer; nodes and services. */
#include <arpa/inet.h>
#include <dlfcn.h>

#include "harness/suite.h"
#include "ofi/compat.h"

#define COMM (FI_LOCAL_COMM | FI_REMOTE_COMM)
#define MR_CLASSIC (FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY)
#define MR_NCCL (MR_CLASSIC | FI_MR_LOCAL | FI_MR_ENDPOINT | FI_MR_HMEM)
#define ORDER_MPICH                                                 \
	(FI_ORDER_SAS | FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | \
	 FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW)
#define DELIVERED (FI_COMPLETION | FI_DELIVERY_COMPLETE)

static const struct consumer {
	const char *name;
	uint64_t caps; /* 0: those of the answer to no hints */
	uint64_t order, op_flags, tag_format;
	uint32_t version;
	enum fi_threading threading;
	enum fi_progress progress;
	enum fi_av_type av_type;
	int mr_mode;
} consumers[] = {
	{"Open MPI 4 mtl", FI_TAGGED | FI_DIRECTED_RECV | COMM, FI_ORDER_SAS,
	 FI_COMPLETION, 0, FI_VERSION(1, 5), FI_THREAD_DOMAIN, 0, FI_AV_MAP, 0},
	{"Open MPI 5 mtl",
	 FI_MSG | FI_TAGGED | FI_DIRECTED_RECV | FI_HMEM | COMM, FI_ORDER_SAS,
	 FI_COMPLETION, 0, FI_VERSION(1, 18), FI_THREAD_SAFE, 0, FI_AV_MAP,
	 FI_MR_ALLOCATED | FI_MR_HMEM},
	{"Open MPI btl", FI_RMA | FI_ATOMIC | FI_MSG, 0, DELIVERED, 0,
	 FI_VERSION(1, 5), 0, 0, 0, MR_CLASSIC},
	{"MPICH", 0, ORDER_MPICH, DELIVERED, UINT64_C(0x00c000007fffffff),
	 FI_VERSION(1, 19), FI_THREAD_DOMAIN, FI_PROGRESS_MANUAL, FI_AV_TABLE,
	 FI_MR_ENDPOINT},
	{"Intel MPI", 0, ORDER_MPICH, DELIVERED, 0, FI_VERSION(1, 5),
	 FI_THREAD_DOMAIN, FI_PROGRESS_MANUAL, FI_AV_MAP, MR_CLASSIC},
	{"NCCL SENDRECV", FI_MSG | FI_TAGGED | COMM, FI_ORDER_SAS, 0, 0,
	 FI_VERSION(1, 6), FI_THREAD_SAFE, 0, 0, MR_NCCL},
	{"NCCL RDMA", FI_MSG | FI_RMA | FI_HMEM | COMM, 0, 0, 0,
	 FI_VERSION(1, 20), FI_THREAD_COMPLETION, 0, 0, MR_NCCL},
};

static bool has_all(uint64_t bits, uint64_t wanted)
{
	return (bits & wanted) == wanted;
}

static uint64_t caps_without_hints(uint32_t version)
{
	struct fi_info *info;
	uint64_t caps;

	MUST(fi_getinfo(version, NULL, NULL, 0, NULL, &info));
	MUST(strcmp(info->fabric_attr->prov_name, "uet"));
	CHECK_EQ(info->ep_attr->type, FI_EP_RDM);
	caps = info->caps;
	fi_freeinfo(info);
	return caps;
}

static void no_hints_show_everything(void **state)
{
	const uint64_t all =
		CAPS_DATA | FI_DIRECTED_RECV | FI_MULTI_RECV | COMM;

	CHECK(has_all(caps_without_hints(fi_version()), all));
	/* Intel MPI asks for version 0.0. */
	CHECK(has_all(caps_without_hints(0), all));
}

static struct fi_info *hints_of(const struct consumer *consumer)
{
	struct fi_info *hints = hints_new();

	hints->caps = consumer->caps;
	/* They ask for FI_HMEM only together with a GPU and FI_MR_HMEM. */
	if (!hints->caps)
		hints->caps = caps_without_hints(fi_version()) & ~FI_HMEM;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->tx_attr->msg_order = hints->rx_attr->msg_order = consumer->order;
	hints->tx_attr->op_flags = consumer->op_flags;
	hints->ep_attr->mem_tag_format = consumer->tag_format;
	hints->domain_attr->threading = consumer->threading;
	hints->domain_attr->data_progress = consumer->progress;
	hints->domain_attr->control_progress = consumer->progress;
	hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
	hints->domain_attr->av_type = consumer->av_type;
	hints->domain_attr->mr_mode = consumer->mr_mode;
	hints->domain_attr->cq_data_size = 4;
	return hints;
}

static void check_answer(const struct fi_info *info,
			 const struct fi_info *hints)
{
	const struct fi_domain_attr *got = info->domain_attr;
	const struct fi_domain_attr *asked = hints->domain_attr;

	/* Each entry is taken for a NIC, and there is one interface. */
	CHECK(!info->next);
	CHECK(has_all(info->caps, hints->caps));
	CHECK_EQ(info->caps & CAPS_DATA, hints->caps & CAPS_DATA);
	CHECK(has_all(info->caps, info->tx_attr->caps | info->rx_attr->caps));
	CHECK(has_all(hints->mode, info->mode));
	CHECK(has_all(info->tx_attr->msg_order, hints->tx_attr->msg_order));
	CHECK(has_all(info->rx_attr->msg_order, hints->rx_attr->msg_order));
	CHECK(has_all(info->tx_attr->op_flags, hints->tx_attr->op_flags));
	CHECK(!asked->threading || got->threading == asked->threading);
	/* Also FI_AV_UNSPEC, which says that either type works. */
	CHECK_EQ(got->av_type, asked->av_type);
	CHECK(has_all(asked->mr_mode, got->mr_mode));
	CHECK(got->cq_data_size >= 4 && got->mr_key_size == 8);
	CHECK(got->max_ep_tx_ctx == 1 && got->max_ep_rx_ctx == 1);
	CHECK(info->ep_attr->max_msg_size > UINT32_MAX);
	CHECK(info->tx_attr->iov_limit >= 4 && info->rx_attr->iov_limit >= 4);
	if (hints->ep_attr->mem_tag_format)
		CHECK(info->ep_attr->mem_tag_format >> 55);
	else if (hints->caps & FI_TAGGED)
		CHECK(info->ep_attr->mem_tag_format >> 63);
}

static void each_consumer_gets_what_it_asks(void **state)
{
	for (size_t i = 0; i < UET_COUNT_OF(consumers); i++) {
		struct fi_info *hints = hints_of(&consumers[i]), *info;

		note_case("%s", consumers[i].name);
		MUST(fi_getinfo(UET_MIN(consumers[i].version, fi_version()),
				NULL, NULL, 0, hints, &info));
		check_answer(info, hints);
		fi_freeinfo(info);
		fi_freeinfo(hints);
	}
}

static void an_answer_serves_as_hints_and_copies_whole(void **state)
{
	struct fi_info *hints = hints_new(), *info, *copy, *again;

	MUST(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &info));
	copy = fi_dupinfo(info);
	fi_freeinfo(info);
	CHECK(copy && copy->nic && copy->nic->device_attr &&
	      copy->nic->link_attr && copy->nic->bus_attr);
	MUST(strcmp(copy->nic->device_attr->name, "lo"));
	MUST(strcmp(copy->fabric_attr->name, "UET"));
	CHECK_EQ(copy->nic->link_attr->state, FI_LINK_UP);
	CHECK(copy->nic->link_attr->mtu >= 1280);
	CHECK_EQ(copy->domain_attr->data_progress, FI_PROGRESS_AUTO);
	CHECK_TEXT(fi_tostr(copy, FI_TYPE_INFO), "FI_LINK_UP");
	MUST(fi_getinfo(API_VERSION, NULL, NULL, 0, copy, &again));
	CHECK_EQ(again->caps, copy->caps);
	fi_freeinfo(again);
	fi_freeinfo(copy);
	fi_freeinfo(hints);
}

static void expect_no_match(struct fi_info *hints, const char *what)
{
	struct fi_info *info;

	note_case("%s", what);
	CHECK_EQ(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &info),
		 -FI_ENODATA);
	fi_freeinfo(hints);
}

#define REFUSED(setting)                             \
	do {                                         \
		struct fi_info *hints = hints_new(); \
		hints->setting;                      \
		expect_no_match(hints, #setting);    \
	} while (0)

static void impossible_hints_find_nothing(void **state)
{
	REFUSED(ep_attr->type = FI_EP_MSG);
	REFUSED(caps = FI_MSG | FI_MULTICAST);
	REFUSED(caps = FI_COLLECTIVE);
	REFUSED(caps = FI_RMA | FI_TRIGGER);
	REFUSED(caps = FI_RMA | FI_RMA_PMEM);
	REFUSED(addr_format = FI_SOCKADDR_IB);
	REFUSED(ep_attr->protocol = FI_PROTO_IWARP);
	REFUSED(ep_attr->tx_ctx_cnt = 2);
	REFUSED(ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT);
	REFUSED(tx_attr->inject_size = 1025);
	REFUSED(tx_attr->iov_limit = 1000);
	REFUSED(tx_attr->rma_iov_limit = 2);
	REFUSED(tx_attr->op_flags = FI_COMMIT_COMPLETE);
	REFUSED(ep_attr->msg_prefix_size = 8);
	REFUSED(tx_attr->caps = FI_HMEM);
	REFUSED(domain_attr->cq_data_size = 9);
	REFUSED(domain_attr->mr_key_size = 9);
	REFUSED(domain_attr->name = strdup("absent0"));
	REFUSED(fabric_attr->name = strdup("absent"));
}

#define AT(attr, type, field)                           \
	{                                               \
#field, offsetof(struct fi_info, attr), \
			offsetof(struct type, field)    \
	}
#define TX(field) AT(tx_attr, fi_tx_attr, field)
#define RX(field) AT(rx_attr, fi_rx_attr, field)
#define EP(field) AT(ep_attr, fi_ep_attr, field)
#define DOMAIN(field) AT(domain_attr, fi_domain_attr, field)

/* Every size and count of the attributes. */
static const struct limit {
	const char *name;
	size_t attr_offset, field_offset;
} limits[] = {
	TX(inject_size),	 TX(size),
	TX(iov_limit),		 TX(rma_iov_limit),
	RX(total_buffered_recv), RX(size),
	RX(iov_limit),		 EP(max_msg_size),
	EP(msg_prefix_size),	 EP(max_order_raw_size),
	EP(max_order_war_size),	 EP(max_order_waw_size),
	EP(tx_ctx_cnt),		 EP(rx_ctx_cnt),
	EP(auth_key_size),	 DOMAIN(mr_key_size),
	DOMAIN(cq_data_size),	 DOMAIN(cq_cnt),
	DOMAIN(ep_cnt),		 DOMAIN(tx_ctx_cnt),
	DOMAIN(rx_ctx_cnt),	 DOMAIN(max_ep_tx_ctx),
	DOMAIN(max_ep_rx_ctx),	 DOMAIN(max_ep_stx_ctx),
	DOMAIN(max_ep_srx_ctx),	 DOMAIN(cntr_cnt),
	DOMAIN(mr_iov_limit),	 DOMAIN(max_err_data),
	DOMAIN(mr_cnt),
};

static size_t *limit_in(struct fi_info *info, const struct limit *limit)
{
	char *attr = *(char **) ((char *) info + limit->attr_offset);

	return (size_t *) (attr + limit->field_offset);
}

static void expect_met_or_refused(const struct limit *limit, size_t asked)
{
	struct fi_info *hints = hints_new(), *list = NULL;
	int ret;

	note_case("%s %zu", limit->name, asked);
	hints->ep_attr->type = FI_EP_UNSPEC;
	*limit_in(hints, limit) = asked;
	ret = fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &list);
	CHECK(!ret || ret == -FI_ENODATA);
	for (struct fi_info *info = list; info; info = info->next)
		CHECK(*limit_in(info, limit) >= asked);
	fi_freeinfo(list);
	fi_freeinfo(hints);
}

static void no_answer_falls_short_of_a_hint(void **state)
{
	static const size_t asked[] = {1, 5000, 100000, SIZE_MAX};

	for (size_t i = 0; i < UET_COUNT_OF(limits); i++) {
		for (size_t j = 0; j < UET_COUNT_OF(asked); j++)
			expect_met_or_refused(&limits[i], asked[j]);
	}
}

static void an_ordered_size_brings_its_order(void **state)
{
	struct fi_info *hints = hints_new(), *info;

	hints->ep_attr->max_order_waw_size = 8;
	MUST(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &info));
	CHECK_EQ(info->tx_attr->msg_order, FI_ORDER_WAW);
	CHECK_EQ(info->ep_attr->max_order_raw_size, 0);
	fi_freeinfo(info);
	fi_freeinfo(hints);
}

static int ask_for_later_limits(size_t auth_key_size, size_t keys,
				uint32_t group)
{
	struct fi_info *hints = hints_new(), *info = NULL;
	/* The version that we are linked to hides newer fields of the hints. */
	void *symbol = dlsym(RTLD_DEFAULT, "fi_getinfo");
	__typeof__(fi_getinfo) *newest_getinfo;
	int ret;

	memcpy(&newest_getinfo, &symbol, sizeof(symbol));
	hints->domain_attr->auth_key_size = auth_key_size;
	uet_domain_attr_tail(hints->domain_attr)->max_ep_auth_key = keys;
	uet_domain_attr_tail(hints->domain_attr)->max_group_id = group;
	ret = newest_getinfo(fi_version(), NULL, NULL, 0, hints, &info);
	CHECK(ret ||
	      uet_domain_attr_tail(info->domain_attr)->max_ep_auth_key >= keys);
	fi_freeinfo(info);
	fi_freeinfo(hints);
	return ret;
}

static void the_limits_of_libfabric_2_are_heeded(void **state)
{
	if (!uet_library_has(2, 0))
		skip_because("peer groups came with libfabric 2");
	MUST(ask_for_later_limits(0, 1, 0));
	MUST(ask_for_later_limits(UET_FI_AV_AUTH_KEY, 8, 0));
	CHECK_EQ(ask_for_later_limits(0, 8, 0), -FI_ENODATA);
	CHECK_EQ(ask_for_later_limits(0, 0, 8), -FI_ENODATA);
}

static bool has_tag_format(const char *profile, uint64_t format)
{
	struct fi_info *hints = hints_new(), *info = NULL;
	int ret;

	hints->ep_attr->mem_tag_format = format;
	setenv("FI_UET_PROFILE", profile, 1);
	ret = fi_getinfo(fi_version(), NULL, NULL, 0, hints, &info);
	unsetenv("FI_UET_PROFILE");
	CHECK(ret == -FI_ENODATA || info->ep_attr->mem_tag_format == format);
	fi_freeinfo(info);
	fi_freeinfo(hints);
	return !ret;
}

static void tags_have_fields_only_where_bits_can_be_ignored(void **state)
{
	CHECK(has_tag_format("hpc", 0x30ff));
	CHECK(!has_tag_format("ai-full", 0x30ff));
	CHECK(has_tag_format("ai-full", UINT64_MAX));
	CHECK(!has_tag_format("ai-base", UINT64_MAX));
	if (uet_library_has(2, 0)) {
		CHECK(has_tag_format("hpc", UET_FI_TAG_MPI));
		CHECK(!has_tag_format("ai-full", UET_FI_TAG_MPI));
		CHECK(has_tag_format("ai-full", UET_FI_TAG_CCL));
	}
}

static void utility_providers_are_not_layered_on_top(void **state)
{
	struct fi_info *list;

	MUST(fi_getinfo(API_VERSION, NULL, NULL, 0, NULL, &list));
	for (const struct fi_info *info = list; info; info = info->next)
		CHECK(!strchr(info->fabric_attr->prov_name, ';'));
	fi_freeinfo(list);
}

static struct node *open_server(const char *host, const char *service)
{
	if (!getenv("UET_LAB_INSIDE"))
		skip_because(
			"takes fixed ports, so it needs a private network");
	return NODE(.host = host, .service = service);
}

static void reach_by_name(const char *host, const char *service)
{
	struct node *server = open_server(host, service);
	struct node *client = NODE(.host = host);
	struct fi_info *hints = hints_new(), *info;

	note_case("%s port %s", host, service);
	CHECK_EQ(fi_av_insertsvc(client->av, host, service, &client->peer, 0,
				 NULL),
		 1);
	exchange(client, server, LARGE_LEN);
	MUST(fi_getinfo(API_VERSION, host, service, 0, hints, &info));
	CHECK_EQ(fi_av_insert(client->av, info->dest_addr, 1, &client->peer, 0,
			      NULL),
		 1);
	exchange(client, server, 100);
	server->peer = node_insert(server, &client->name);
	exchange(server, client, LARGE_LEN);
	fi_freeinfo(info);
	fi_freeinfo(hints);
	node_close_all();
}

static void a_server_is_reached_by_node_and_service(void **state)
{
	reach_by_name("127.0.0.1", "4793");
	reach_by_name("127.0.0.1", "47592");
	reach_by_name("localhost", "1");
}

static void ipv6_works_the_same(void **state)
{
	if (access("/proc/sys/net/ipv6", F_OK))
		skip_because("the kernel has no IPv6");
	reach_by_name("::1", "4793");
	reach_by_name("::1", "65535");
}

static void a_service_can_be_taken_once(void **state)
{
	struct node *server = open_server("127.0.0.1", "9000");
	struct node_options same = server->options;

	CHECK_EQ(node_try_open(scratch(sizeof(*server)), &same),
		 -FI_EADDRINUSE);
	node_close(server);
	node_open(&same);
}

static void a_socket_address_can_name_the_source(void **state)
{
	struct fi_info *hints = hints_new(), *info;
	struct sockaddr_in *source = calloc(1, sizeof(*source));

	CHECK(source);
	source->sin_family = AF_INET;
	source->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	hints->src_addr = source;
	hints->src_addrlen = sizeof(*source);
	MUST(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &info));
	MUST(strcmp(info->domain_attr->name, "lo"));
	fi_freeinfo(info);
	source->sin_addr.s_addr = inet_addr("192.0.2.1");
	expect_no_match(hints, "an address that the host lacks");
}

SUITE(getinfo, SUITE_OTHER, TEST(no_hints_show_everything),
      TEST(each_consumer_gets_what_it_asks),
      TEST(an_answer_serves_as_hints_and_copies_whole),
      TEST(impossible_hints_find_nothing),
      TEST(no_answer_falls_short_of_a_hint),
      TEST(an_ordered_size_brings_its_order),
      TEST(the_limits_of_libfabric_2_are_heeded),
      TEST(tags_have_fields_only_where_bits_can_be_ignored),
      TEST(utility_providers_are_not_layered_on_top),
      TEST(a_server_is_reached_by_node_and_service), TEST(ipv6_works_the_same),
      TEST(a_service_can_be_taken_once),
      TEST(a_socket_address_can_name_the_source))
