/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Chooses and caches the way out for each destination; egress.h says why. */
#include "net/host/egress.h"

#include <errno.h>

#include "net/ip.h"
#include "net/setup.h"

#define MIN_CAPACITY 16
#define MAX_CAPACITY (1U << 17)

static void forget_exits(struct uet_egress *egress)
{
	egress->generation++;
	egress->count = 0;
}

/* A device is found by our address, since its number and name may change. */
static void find_own_device(struct uet_egress *egress)
{
	uint32_t ifindex =
		uet_fib_device_with(&egress->fib, egress->ip, egress->ifindex);

	egress->has_address = ifindex;
	egress->had_address |= egress->has_address;
	if (ifindex)
		egress->ifindex = ifindex;
}

int uet_egress_open(struct uet_egress *egress, struct uet_env *env,
		    const struct uet_net_config *config)
{
	const struct uet_iface *iface = &config->iface;
	int ret;

	*egress = (struct uet_egress){.env = env,
				      .fib.fd = -1,
				      .kind = iface->kind,
				      .further = config->further,
				      .generation = 1,
				      .ifindex = iface->ifindex,
				      .capacity = MIN_CAPACITY};
	memcpy(egress->ip, iface->ip, sizeof(egress->ip));
	egress->exits = uet_zalloc(env, MIN_CAPACITY * sizeof(*egress->exits));
	egress->last = egress->exits;
	if (!egress->exits)
		return -ENOMEM;
	if (uet_ip_in_subnet(iface->ip, "127.0.0.0/8") ||
	    uet_ip_in_subnet(iface->ip, "::1"))
		return 0;
	ret = uet_fib_open(&egress->fib, uet_ip_family(iface->ip));
	if (!ret)
		find_own_device(egress);
	/* A sandbox may refuse netlink; the kernel then routes unaided. */
	return ret == -EMFILE || ret == -ENFILE || uet_setup_may_pass(ret) ? ret
									   : 0;
}

void uet_egress_close(struct uet_egress *egress)
{
	uet_fib_close(&egress->fib);
	uet_free(egress->env, egress->exits);
}

bool uet_egress_refresh(struct uet_egress *egress)
{
	uint32_t tick = uet_egress_tick();
	bool changed = egress->fib.fd >= 0 && uet_fib_take_change(&egress->fib);
	/* A link's loss is announced before its routes go, so look twice. */
	bool settled = egress->settling && tick != egress->tick;

	egress->tick = tick;
	if (!changed && !settled)
		return false;
	egress->settling = changed;
	forget_exits(egress);
	find_own_device(egress);
	return true;
}

/* Whether our device's route may stand in for the kernel's `best`. */
static bool may_pin(struct uet_egress *egress, const struct uet_fib_route *own,
		    const struct uet_fib_route *best)
{
	bool as_specific = own->table == best->table &&
			   own->prefix_len == best->prefix_len;

	if (best->ifindex == own->ifindex ||
	    (best->multipath && as_specific && own->metric == best->metric))
		return true;
	/* A default route need not lead where a narrower one does. */
	if (!as_specific && !egress->further)
		return false;
	/*
	 * Our ARP requests would draw the peer's packets to our device, whose
	 * strict filter would drop them.
	 */
	return uet_ip_family(egress->ip) != AF_INET ||
	       !uet_fib_filters_strictly(&egress->fib, own->ifindex);
}

/* Also gives the route that the packets then take. */
static enum uet_way choose(struct uet_egress *egress, const uint8_t ip[16],
			   struct uet_fib_route *route)
{
	bool routed = uet_fib_route(&egress->fib, egress->ip, ip, 0, route);
	bool wants_pin =
		egress->further ||
		(egress->kind <= UET_IFACE_TUNNEL &&
		 (route->ifindex != egress->ifindex || route->multipath));
	struct uet_fib_route own;

	if (routed && route->local)
		return UET_WAY_LOCAL;
	if (wants_pin &&
	    uet_fib_route(&egress->fib, egress->ip, ip, egress->ifindex,
			  &own) &&
	    !own.no_carrier && (!routed || may_pin(egress, &own, route))) {
		*route = own;
		return UET_WAY_PINNED;
	}
	/* Without a route we still try: a rule may match on the ports. */
	return egress->further || route->no_carrier ? UET_WAY_NONE
						    : UET_WAY_KERNEL;
}

static uint64_t neighbours_of(const struct uet_egress *egress,
			      const struct uet_fib_route *route)
{
	if (route->local)
		return 0;
	/*
	 * Several next hops hide which neighbour a packet ends up with. So does
	 * a tunnel, which another device than ours may be.
	 */
	if (route->multipath || egress->kind == UET_IFACE_TUNNEL ||
	    route->ifindex != egress->ifindex)
		return UINT64_MAX;
	return uet_fib_neighbour_bit(route->hop);
}

static void decide(struct uet_egress *egress, struct uet_exit *exit)
{
	struct uet_fib_route route;

	if (egress->has_address) {
		exit->way = choose(egress, exit->ip, &route);
		exit->ifindex = route.ifindex;
		memcpy(exit->hop, route.hop, sizeof(exit->hop));
		exit->neighbours = neighbours_of(egress, &route);
	} else if (egress->had_address || egress->further) {
		exit->way = UET_WAY_NONE;
	} else {
		/* The tables that route this process are hidden from us. */
		exit->way = memcmp(exit->ip, egress->ip, sizeof(exit->ip))
				    ? UET_WAY_KERNEL
				    : UET_WAY_LOCAL;
	}
}

static bool is_current(const struct uet_egress *egress,
		       const struct uet_exit *exit)
{
	return exit->generation == egress->generation;
}

/* The destination's entry, or the free one where it belongs. */
static struct uet_exit *place_of(const struct uet_egress *egress,
				 const uint8_t ip[16])
{
	struct uet_net_addr addr = {0};

	memcpy(addr.ip, ip, sizeof(addr.ip));
	for (uint64_t at = uet_net_addr_hash(&addr, 0);; at++) {
		struct uet_exit *exit =
			&egress->exits[at & (egress->capacity - 1)];

		if (!is_current(egress, exit) ||
		    !memcmp(exit->ip, ip, sizeof(exit->ip)))
			return exit;
	}
}

/* A table that cannot grow starts afresh. */
static void make_room(struct uet_egress *egress)
{
	struct uet_exit *old = egress->exits, *grown = NULL;
	uint32_t capacity = egress->capacity;

	if (capacity < MAX_CAPACITY)
		grown = uet_zalloc(egress->env, 2 * sizeof(*old) * capacity);
	if (!grown) {
		forget_exits(egress);
		return;
	}
	egress->exits = grown;
	egress->capacity *= 2;
	for (uint32_t i = 0; i < capacity; i++)
		if (is_current(egress, &old[i]))
			*place_of(egress, old[i].ip) = old[i];
	uet_free(egress->env, old);
}

static struct uet_exit *look_up(struct uet_egress *egress, const uint8_t ip[16])
{
	struct uet_exit *exit = place_of(egress, ip);

	if (uet_likely(is_current(egress, exit)))
		return exit;
	if (egress->count == egress->capacity / 2) {
		make_room(egress);
		exit = place_of(egress, ip);
	}
	egress->count++;
	*exit = (struct uet_exit){.generation = egress->generation};
	memcpy(exit->ip, ip, sizeof(exit->ip));
	decide(egress, exit);
	return exit;
}

struct uet_exit *uet_egress_recall(struct uet_egress *egress,
				   const uint8_t ip[16])
{
	if (!is_current(egress, egress->last) ||
	    memcmp(egress->last->ip, ip, sizeof(egress->last->ip)) != 0)
		egress->last = look_up(egress, ip);
	return egress->last;
}

struct uet_exit *uet_egress_find(struct uet_egress *egress,
				 const uint8_t ip[16])
{
	if (uet_unlikely(uet_egress_tick() != egress->tick))
		uet_egress_refresh(egress);
	uet_egress_recall(egress, ip);
	/* No packet is dropped for a reason that has passed. */
	if (uet_unlikely(egress->last->way == UET_WAY_NONE) &&
	    uet_egress_refresh(egress))
		egress->last = look_up(egress, ip);
	return egress->last;
}
