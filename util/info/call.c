/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The near side of the path test. It greets the listener's home, learns its
 * other NICs, and then tests each pair that a job would join.
 */
#include <netdb.h>
#include <stdlib.h>

#include "info/measure.h"
#include "info/pairs.h"

/* The listener is known to run by then, so this allows only for loss. */
#define FURTHER_WAIT_NS (1500 * UET_MS)
#define NIC_TEXT_LEN (4 * 16 + INET6_ADDRSTRLEN)

struct outcome {
	const char *text;
	bool failed;
	uint32_t mtu; /* 0 if the pair was not measured */
	uint64_t rtt_ns;
};

struct call {
	const struct uet_path_options *options;
	struct uet_ping_links links;
	struct uet_path_test home;
	struct uet_path_test further;		 /* of one pair after another */
	struct uet_ping_nic nics[UET_MAX_RAILS]; /* the listener's */
	struct uet_nic_pairs pairs;
	struct outcome outcomes[2 * UET_MAX_RAILS];
};

/* "eth0 10.0.0.1", safe to print. Returns `text`. */
static const char *nic_text(const struct uet_ping_nic *nic,
			    char text[NIC_TEXT_LEN])
{
	char name[4 * sizeof(nic->name)], ip[INET6_ADDRSTRLEN];

	uet_tool_copy_text(name, sizeof(name), nic->name);
	snprintf(text, NIC_TEXT_LEN, "%s %s", name,
		 uet_ip_text(nic->addr.ip, ip));
	return text;
}

static bool resolve(const char *name, uint8_t ip[16])
{
	struct addrinfo hints = {.ai_socktype = SOCK_DGRAM}, *all;
	int error = getaddrinfo(name, NULL, &hints, &all);
	const struct addrinfo *chosen;
	union uet_sockaddr addr = {0};

	if (error) {
		uet_tool_error(&uet_info_tool, "%s: %s", name,
			       gai_strerror(error));
		return false;
	}
	/* IPv4 first, as for the provider. */
	for (chosen = all; chosen->ai_family != AF_INET && chosen->ai_next;)
		chosen = chosen->ai_next;
	memcpy(&addr, chosen->ai_addr,
	       UET_MIN(chosen->ai_addrlen, sizeof(addr)));
	uet_sockaddr_get(&addr, ip);
	freeaddrinfo(all);
	return true;
}

static bool open_links(struct call *call, struct uet_host *host)
{
	struct uet_iface_query query = uet_host_query(host);
	struct uet_net_addr peer = {.slot = call->options->slot};
	struct uet_iface iface;
	int error;

	if (!resolve(call->options->peer, peer.ip))
		return false;
	query.backend = UET_BACKEND_SOCKET;
	query.family = uet_ip_family(peer.ip);
	error = uet_iface_by_destination(&host->env, &query, peer.ip, &iface);
	if (error) {
		uet_tool_error(&uet_info_tool, "%s", uet_host_why(host, error));
		return false;
	}
	if (!uet_ping_links_open(&call->links, host, &iface, NULL))
		return false;
	uet_path_test_init(&call->home, &call->links.at[0], &peer,
			   host->env.random(&host->env));
	return true;
}

static const char *why_home_is_silent(const struct uet_ping_link *link)
{
	if (!link->nic.link_up)
		return "the link is down on this host";
	if (link->host->warning[0])
		return link->host->warning;
	if (link->refused)
		return "its host is up and the port closed; run `uet_info "
		       "--listen` there";
	return "run `uet_info --listen` there, and let the firewalls pass UDP "
	       "4793-5304 both ways";
}

static bool greet_home(struct call *call)
{
	struct uet_path_test *home = &call->home;
	char peer[UET_NET_ADDR_TEXT_LEN], own[NIC_TEXT_LEN];

	if (uet_net_addr_equal(&home->result.self, &home->result.peer)) {
		uet_tool_error(&uet_info_tool,
			       "nothing listens at %s, which is this host; "
			       "start `uet_info --listen` first",
			       call->options->peer);
		return false;
	}
	if (uet_path_test_greet(home, call->options->wait_ns))
		return true;
	uet_tool_error(&uet_info_tool, "%s does not answer %s: %s",
		       uet_net_addr_text(&home->result.peer, peer),
		       nic_text(&home->link->nic, own),
		       why_home_is_silent(home->link));
	return false;
}

static bool choose_pairs(struct call *call)
{
	const struct uet_ping *answer = &call->home.last[UET_PING_NICS];

	if (!uet_path_test_ask_nics(&call->home) || !answer->number) {
		uet_tool_error(&uet_info_tool,
			       "%s does not list its NICs: it has stopped, or "
			       "runs another release",
			       call->options->peer);
		return false;
	}
	memcpy(call->nics, answer->nics, sizeof(call->nics));
	call->pairs = (struct uet_nic_pairs){
		.links = &call->links,
		.nics = call->nics,
		/* Strict mode stays on one address. */
		.nic_count = call->home.link->host->params.fep.strict
				     ? 1
				     : answer->number,
	};
	uet_nic_pairs_choose(&call->pairs);
	return true;
}

static struct outcome failure(const char *text)
{
	return (struct outcome){.text = text, .failed = true};
}

static struct outcome measure(const struct call *call,
			      struct uet_path_test *test)
{
	struct outcome outcome = failure("it has stopped answering");
	char peer[UET_NET_ADDR_TEXT_LEN];

	if (!uet_path_test_measure(test, call->options->rounds)) {
		uet_tool_error(&uet_info_tool, "%s has stopped answering",
			       uet_net_addr_text(&test->result.peer, peer));
		return outcome;
	}
	if (test->home)
		putchar('\n');
	outcome.failed = !uet_path_result_print(&test->result);
	outcome.text =
		outcome.failed ? "it has the flaws named above" : "sound";
	outcome.mtu = test->result.path_mtu;
	outcome.rtt_ns = uet_path_result_usual_ns(&test->result);
	fflush(stdout);
	return outcome;
}

static bool greet_further(struct call *call, struct uet_nic_pair pair)
{
	uet_path_test_init(&call->further, &call->links.at[pair.own],
			   &call->nics[pair.theirs].addr,
			   call->home.token + pair.own * UET_MAX_RAILS +
				   pair.theirs);
	call->further.home = &call->home;
	return uet_path_test_greet(&call->further, FURTHER_WAIT_NS);
}

static struct outcome explain_silence(const struct call *call,
				      struct uet_nic_pair pair)
{
	const struct uet_ping_link *link = &call->links.at[pair.own];

	if (!link->nic.link_up)
		return failure("the link is down on this host");
	if (!call->nics[pair.theirs].link_up)
		return failure("the link is down on the peer");
	if (link->refused)
		return failure("a firewall rejects it");
	/* Networks that are kept apart on purpose are no fault. */
	if (link->unreachable && !uet_nic_pair_is_on_link(&call->pairs, pair))
		return (struct outcome){
			.text = "not used, as no route joins them"};
	return failure("no answer");
}

/* Changes the pair if its NIC reaches another of the listener's instead. */
static struct outcome test_further(struct call *call, struct uet_nic_pair *pair)
{
	struct outcome silence;

	if (greet_further(call, *pair))
		return measure(call, &call->further);
	silence = explain_silence(call, *pair);
	for (uint32_t step = 1; step < call->pairs.nic_count; step++) {
		struct uet_nic_pair other = {pair->own,
					     (pair->theirs + step) %
						     call->pairs.nic_count};

		if (uet_nic_pair_may_move(&call->pairs, *pair, other.theirs) &&
		    greet_further(call, other)) {
			*pair = other;
			return measure(call, &call->further);
		}
	}
	return silence;
}

static void print_outcomes(const struct call *call)
{
	printf("\n%-26s %-26s %5s %9s %s\n", "THIS HOST", "THE PEER", "MTU",
	       "RTT-US", "RESULT");
	for (uint32_t i = 0; i < call->pairs.count; i++) {
		const struct outcome *outcome = &call->outcomes[i];
		struct uet_nic_pair pair = call->pairs.at[i];
		char own[NIC_TEXT_LEN], theirs[NIC_TEXT_LEN];

		printf("%-26s %-26s",
		       nic_text(&call->links.at[pair.own].nic, own),
		       nic_text(&call->nics[pair.theirs], theirs));
		if (outcome->mtu)
			printf(" %5u %9.1f", outcome->mtu,
			       (double) outcome->rtt_ns / 1e3);
		else
			printf(" %5s %9s", "-", "-");
		printf(" %s%s\n", outcome->failed ? "FAILED: " : "",
		       outcome->text);
	}
}

static bool run(struct call *call)
{
	bool failed;

	if (!greet_home(call) || !choose_pairs(call))
		return false;
	call->outcomes[0] = measure(call, &call->home);
	if (!call->outcomes[0].mtu)
		return false;
	failed = call->outcomes[0].failed;
	for (uint32_t i = 1; i < call->pairs.count; i++) {
		call->outcomes[i] = test_further(call, &call->pairs.at[i]);
		failed |= call->outcomes[i].failed;
	}
	uet_path_test_leave(&call->home);
	if (call->links.count > 1 || call->pairs.nic_count > 1)
		print_outcomes(call);
	return !failed;
}

int uet_info_call(struct uet_host *host, const struct uet_path_options *options)
{
	struct call *call = uet_tool_calloc(&uet_info_tool, 1, sizeof(*call));
	bool sound = false;

	call->options = options;
	if (open_links(call, host)) {
		sound = run(call);
		uet_ping_links_close(&call->links);
	}
	free(call);
	return sound ? UET_EXIT_OK : UET_EXIT_FAILURE;
}
