/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Prints the figures of one path, and names its flawed entropy values. */
#include "info/result.h"

#include <inttypes.h>
#include <stdlib.h>

/* A shortest round trip this far above twice the usual one is a queue. */
#define SLOW_MARGIN_NS (500 * UET_US)

enum flaw {
	FLAW_DEAD,
	FLAW_NARROW,
	FLAW_LOSSY,
	FLAW_LOSSY_BACK,
	FLAW_SLOW,
	FLAW_COUNT,
};

static const char *const flaw_names[FLAW_COUNT] = {
	[FLAW_DEAD] = "Dead",
	[FLAW_NARROW] = "Dead for long packets only (a smaller MTU)",
	[FLAW_LOSSY] = "Lossy",
	[FLAW_LOSSY_BACK] = "Lossy on the way back",
	[FLAW_SLOW] = "Slow",
};

static int compare_times(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *) a, y = *(const uint64_t *) b;

	return (x > y) - (x < y);
}

/* The lower quartile of the shortest round trips: half may be slow. */
uint64_t uet_path_result_usual_ns(const struct uet_path_result *result)
{
	uint64_t times[UET_BLOCK_PORTS] = {0};
	size_t count = 0;

	for (size_t i = 0; i < result->entropy_count; i++)
		if (result->entropies[i].answered)
			times[count++] = result->entropies[i].least_ns;
	qsort(times, count, sizeof(*times), compare_times);
	return times[count / 4];
}

static uint32_t shortfall(uint32_t part, uint32_t whole)
{
	return whole - UET_MIN(part, whole);
}

static bool has_flaw(const struct uet_entropy_figures *value, enum flaw flaw,
		     uint64_t slow_ns)
{
	switch (flaw) {
	case FLAW_DEAD:
		return !value->arrived && !value->passes_small;
	case FLAW_NARROW:
		return !value->arrived && value->passes_small;
	case FLAW_LOSSY:
		return value->arrived && value->arrived < value->sent;
	case FLAW_LOSSY_BACK:
		return value->answered < UET_MIN(value->arrived, value->sent);
	default:
		/* Fewer answers may all have met a busy host. */
		return value->answered >= 8 && value->least_ns > slow_ns;
	}
}

static void print_figures(const struct uet_path_result *result)
{
	printf("\n%7s %6s %6s %6s %9s %9s %9s %9s\n", "ENTROPY", "PORT", "SENT",
	       "LOST", "LOST-BACK", "LEAST-US", "MEAN-US", "MOST-US");
	for (uint32_t i = 0; i < result->entropy_count; i++) {
		const struct uet_entropy_figures *value = &result->entropies[i];

		printf("%7u %6u %6u %6u %9u", i,
		       uet_slot_block(result->self.slot) + i, value->sent,
		       shortfall(value->arrived, value->sent),
		       shortfall(value->answered,
				 UET_MIN(value->arrived, value->sent)));
		if (value->answered)
			printf(" %9.1f %9.1f %9.1f\n",
			       (double) value->least_ns / 1e3,
			       (double) value->sum_ns / value->answered / 1e3,
			       (double) value->most_ns / 1e3);
		else
			printf(" %9s %9s %9s\n", "-", "-", "-");
	}
}

/* Returns how many entropy values have it. */
static uint32_t print_flaw(const struct uet_path_result *result, enum flaw flaw,
			   uint64_t slow_ns)
{
	bool back = flaw == FLAW_LOSSY_BACK;
	const struct uet_net_addr *from = back ? &result->peer : &result->self;
	const struct uet_net_addr *to = back ? &result->self : &result->peer;
	char ip[INET6_ADDRSTRLEN], text[UET_NET_ADDR_TEXT_LEN];
	uint32_t count = 0;

	for (uint32_t i = 0; i < result->entropy_count; i++) {
		if (!has_flaw(&result->entropies[i], flaw, slow_ns))
			continue;
		if (!count++)
			printf("%s: entropy", flaw_names[flaw]);
		printf(" %" PRIu32, i);
	}
	if (!count)
		return 0;
	printf("\n  That is UDP from %s, port %u + entropy, to %s.\n",
	       uet_ip_text(from->ip, ip), uet_slot_block(from->slot),
	       uet_net_addr_text(to, text));
	if (count == result->entropy_count)
		puts("  All values suffer, so look at the hosts' own links.");
	return count;
}

static bool print_mtu(const struct uet_path_result *result)
{
	uint32_t ends = UET_MIN(result->own_mtu, result->peer_mtu);

	if (result->path_mtu >= ends)
		return true;
	printf("The path carries %u bytes, but the hosts could send %u.\n",
	       result->path_mtu, ends);
	if (result->follows_mtu)
		puts("  A job finds that out by itself. Raise the switches' "
		     "MTU for more speed.");
	else
		printf("  Strict mode does not find that out: raise the "
		       "switches' MTU, or set FI_UET_MTU=%u.\n",
		       result->path_mtu);
	return result->follows_mtu;
}

bool uet_path_result_print(const struct uet_path_result *result)
{
	uint64_t slow_ns =
		2 * uet_path_result_usual_ns(result) + SLOW_MARGIN_NS;
	char self[UET_NET_ADDR_TEXT_LEN], peer[UET_NET_ADDR_TEXT_LEN];
	bool sound;

	printf("%s reaches %s\n", uet_net_addr_text(&result->self, self),
	       uet_net_addr_text(&result->peer, peer));
	printf("Path MTU %u (this host %u, the peer %u); probes of %u bytes\n",
	       result->path_mtu, result->own_mtu, result->peer_mtu,
	       result->probe_len);
	print_figures(result);
	putchar('\n');
	sound = print_mtu(result);
	for (enum flaw flaw = 0; flaw < FLAW_COUNT; flaw++)
		sound &= !print_flaw(result, flaw, slow_ns);
	if (sound)
		printf("All %u entropy values are sound.\n",
		       result->entropy_count);
	return sound;
}
