/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Addresses as strings, and the open objects that fi_getinfo names. */
#include <arpa/inet.h>

#include "harness/suite.h"

static void ask_for_sockaddr(struct fi_info *hints)
{
	hints->addr_format = FI_SOCKADDR;
}

static const char *text_of(const struct node *node, const void *name)
{
	size_t len = 128;

	return fi_av_straddr(node->av, name, scratch(len), &len);
}

static void reach_by_printed_address(const struct node_options *options)
{
	struct fi_info *hints = hints_new(), *info;
	const char *text;

	a = node_open(options);
	b = node_open(options);
	text = text_of(a, &b->name);
	note_case("%s", text);
	CHECK_EQ(fi_av_insertsvc(a->av, text, NULL, &a->peer, 0, NULL), 1);
	exchange(a, b, LARGE_LEN);
	hints->addr_format = a->info->addr_format;
	MUST(fi_getinfo(API_VERSION, text, NULL, 0, hints, &info));
	CHECK_EQ(fi_av_insert(a->av, info->dest_addr, 1, &a->peer, 0, NULL), 1);
	exchange(a, b, 100);
	fi_freeinfo(info);
	MUST(fi_getinfo(API_VERSION, text, NULL, FI_SOURCE, hints, &info));
	MUST(strcmp(text_of(a, info->src_addr), text));
	fi_freeinfo(info);
	fi_freeinfo(hints);
	node_close_all();
}

static void a_printed_address_reaches_its_endpoint(void **state)
{
	reach_by_printed_address(&(struct node_options){0});
	reach_by_printed_address(
		&(struct node_options){.edit_hints = ask_for_sockaddr});
}

static void a_printed_ipv6_address_does_too(void **state)
{
	if (access("/proc/sys/net/ipv6", F_OK))
		skip_because("the kernel has no IPv6");
	reach_by_printed_address(&(struct node_options){.host = "::1"});
	reach_by_printed_address(&(struct node_options){
		.host = "::1", .edit_hints = ask_for_sockaddr});
}

static void expect_entry(fi_addr_t addr, const char *text)
{
	struct name name;
	size_t len = sizeof(name);

	MUST(fi_av_lookup(a->av, addr, &name, &len));
	MUST(strcmp(text_of(a, &name), text));
}

static void each_socket_form_is_understood(void **state)
{
	static const char *const forms[] = {
		"fi_sockaddr://127.0.0.1:7000",
		"fi_sockaddr_ip://127.0.0.1:7000?qos=3",
		"fi_sockaddr_in://localhost:7000/more?a=1&b=2",
	};
	struct fi_info *hints = hints_new(), *info;
	fi_addr_t addrs[4];

	a = NODE(.edit_hints = ask_for_sockaddr);
	for (size_t i = 0; i < UET_COUNT_OF(forms); i++) {
		note_case("%s", forms[i]);
		CHECK_EQ(fi_av_insertsvc(a->av, forms[i], NULL, addrs, 0, NULL),
			 1);
		expect_entry(addrs[0], "fi_sockaddr_in://127.0.0.1:7000");
	}
	CHECK_EQ(fi_av_insertsym(a->av, forms[0], 2, NULL, 2, addrs, 0, NULL),
		 4);
	expect_entry(addrs[3], "fi_sockaddr_in://127.0.0.2:7001");

	hints->addr_format = FI_SOCKADDR;
	MUST(fi_getinfo(API_VERSION, "fi_sockaddr_in://:7000", NULL, FI_SOURCE,
			hints, &info));
	CHECK_EQ(ntohs(((struct sockaddr_in *) info->src_addr)->sin_port),
		 7000);
	fi_freeinfo(info);
	fi_freeinfo(hints);
}

static void expect_refusal(const char *node, const char *service)
{
	struct fi_info *hints = hints_new(), *info;
	fi_addr_t addr;

	note_case("%s", node);
	hints->addr_format = a->info->addr_format;
	CHECK_EQ(fi_getinfo(API_VERSION, node, service, FI_NUMERICHOST, hints,
			    &info),
		 -FI_ENODATA);
	CHECK_EQ(fi_av_insertsvc(a->av, node, service, &addr, 0, NULL),
		 -FI_EINVAL);
	fi_freeinfo(hints);
}

static void a_bad_string_is_refused(void **state)
{
	static const char *const bad[] = {
		"://",
		"fi_addr_efa://127.0.0.1:7000",
		"fi_sockaddr_in6://::1:7000",
		"fi_sockaddr_in6://[::1",
		"fi_sockaddr_in6://[::1]7000",
		"fi_addr_uet://invalid",
		"fi_addr_uet://127.0.0.1:1023/1/2/3",
		"fi_addr_uet://127.0.0.1:4793/1/2",
		"fi_addr_uet://127.0.0.1:4793/4096/2/3",
		"fi_addr_uet://127.0.0.1:4793/1/2/3/4",
		"fi_addr_uet://127.0.0.1 qp x/1/2/3",
	};

	a = NODE(0);
	for (size_t i = 0; i < UET_COUNT_OF(bad); i++)
		expect_refusal(bad[i], NULL);
	expect_refusal("fi_sockaddr_in://127.0.0.1:7000", "7000");
	a = NODE(.edit_hints = ask_for_sockaddr);
	expect_refusal("fi_addr_uet://127.0.0.1:4793/1/2/3", NULL);
}

static void expect_objects(const struct fi_info *hints, const struct node *node)
{
	struct fi_info *info;

	MUST(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &info));
	CHECK(info->fabric_attr->fabric == (node ? node->fabric : NULL));
	CHECK(info->domain_attr->domain == (node ? node->domain : NULL));
	fi_freeinfo(info);
}

static void an_answer_names_the_first_open_objects(void **state)
{
	struct fi_info *hints = hints_new(), *earlier, *info;

	expect_objects(hints, NULL);
	a = NODE(0);
	b = NODE(0);
	expect_objects(hints, a);
	MUST(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &earlier));
	hints->fabric_attr->fabric = b->fabric;
	hints->domain_attr->domain = b->domain;
	expect_objects(hints, b);

	/* An answer still serves as hints once its objects have closed. */
	node_close(a);
	expect_objects(earlier, b);
	node_close(b);
	expect_objects(earlier, NULL);
	CHECK_EQ(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &info),
		 -FI_ENODATA);
	fi_freeinfo(earlier);
	fi_freeinfo(hints);
}

SUITE(names, SUITE_OTHER, TEST(a_printed_address_reaches_its_endpoint),
      TEST(a_printed_ipv6_address_does_too),
      TEST(each_socket_form_is_understood), TEST(a_bad_string_is_refused),
      TEST(an_answer_names_the_first_open_objects))
