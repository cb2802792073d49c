/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A bounded cache of destinations: address handles and next hops. The least
 * recently used one is evicted first.
 *
 * On RoCE each flow label takes a handle, and making one is a system call. So a
 * host gets fewer labels as the cache fills, and a large job still fits.
 */
#include <errno.h>

#include "net/verbs/state.h"
#include "net/verbs/verbs.h"
#include "wire/bytes.h"

/*
 * Replies are few and small, so they share a few flow labels, which saves
 * address handles.
 */
#define REPLY_LABELS 8
#define HOP_LIMIT 64
/* While packets are sent, changes of the routes are looked for this often. */
#define REFRESH_NS (4 * UET_MS)

static struct uet_dest_key key_of(const struct uet_verbs *nic,
				  const struct uet_net_route *route)
{
	struct uet_dest_key key = {0};

	memcpy(key.ip, route->peer.ip, sizeof(key.ip));
	if (nic->mode->qp_type == IBV_QPT_UD && uet_iface_has_ip(&nic->iface)) {
		/* With label 0 a driver picks the source port itself. */
		key.flow_label =
			1 + (route->reply ? route->entropy % REPLY_LABELS
					  : route->entropy);
		key.tos = uet_route_tos(route);
	}
	return key;
}

static uint64_t hash_of(const struct uet_dest_key *key)
{
	struct uet_net_addr addr = {.slot = (uint32_t) key->flow_label << 8 |
					    key->tos};

	memcpy(addr.ip, key->ip, sizeof(addr.ip));
	return uet_net_addr_hash(&addr, 0);
}

void uet_dest_release(struct uet_verbs *nic, struct uet_dest *dest)
{
	if (--dest->references)
		return;
	if (dest->ah)
		nic->ibv->destroy_ah(dest->ah);
	uet_free(nic->env, dest);
}

static void evict(struct uet_verbs *nic, struct uet_dest *dest)
{
	uet_hash_remove(&nic->dests, &dest->node);
	uet_list_remove(&dest->by_use);
	uet_dest_release(nic, dest);
}

void uet_dest_clear(struct uet_verbs *nic)
{
	uet_list_for_each_safe(at, &nic->dests_by_use)
		evict(nic, uet_container_of(at, struct uet_dest, by_use));
}

static void evict_oldest(struct uet_verbs *nic)
{
	struct uet_dest *oldest =
		uet_list_first(&nic->dests_by_use, struct uet_dest, by_use);

	if (oldest)
		evict(nic, oldest);
}

static struct ibv_ah *create_ah(struct uet_verbs *nic,
				const struct uet_dest_key *key)
{
	/* Some InfiniBand ports need a GRH, and every one takes it. */
	struct ibv_ah_attr attr = {.grh = {.flow_label = key->flow_label,
					   .sgid_index = nic->iface.gid_index,
					   .hop_limit = HOP_LIMIT,
					   .traffic_class = key->tos},
				   .is_global = 1,
				   .port_num = nic->iface.rdma_port};
	char text[INET6_ADDRSTRLEN];
	struct ibv_ah *ah;
	int error;

	memcpy(attr.grh.dgid.raw, key->ip, sizeof(key->ip));
	if (nic->iface.link_layer == UET_LINK_INFINIBAND) {
		attr.dlid = uet_get_be16(key->ip + UET_IB_LID_AT);
		memcpy(attr.grh.dgid.raw, nic->iface.subnet_prefix,
		       UET_IB_GUID_AT);
	}
	ah = nic->ibv->create_ah(nic->pd, &attr);
	if (ah)
		return ah;
	error = errno;
	/* If the device has run out of handles, the retry finds one. */
	evict_oldest(nic);
	if (uet_verbs_should_warn(nic, UET_VERBS_WARN_ADDRESS))
		uet_log(nic->env, UET_LOG_WARN,
			"%s: cannot create an address handle for %s: %s; check "
			"the route and this port's GID table",
			nic->iface.name, uet_ip_text(key->ip, text),
			strerror(error));
	return NULL;
}

static struct uet_dest *create(struct uet_verbs *nic,
			       const struct uet_dest_key *key,
			       const struct uet_hop *hop)
{
	struct uet_dest fresh = {.key = *key, .references = 1}, *dest;

	memcpy(fresh.mac, hop->mac, sizeof(fresh.mac));
	if (nic->dests.count >= nic->max_dests)
		evict_oldest(nic);
	dest = nic->env->alloc(nic->env, sizeof(*dest));
	if (!dest)
		return NULL;
	*dest = fresh;
	if (nic->mode->qp_type == IBV_QPT_UD &&
	    !(dest->ah = create_ah(nic, key))) {
		uet_free(nic->env, dest);
		return NULL;
	}
	uet_hash_insert(&nic->dests, &dest->node, hash_of(key));
	uet_list_append(&nic->dests_by_use, &dest->by_use);
	return dest;
}

static struct uet_dest *cached(struct uet_verbs *nic,
			       const struct uet_dest_key *key)
{
	uint64_t hash = hash_of(key);
	struct uet_hash_node *node = NULL;

	while ((node = uet_hash_next(&nic->dests, hash, node))) {
		struct uet_dest *dest =
			uet_container_of(node, struct uet_dest, node);

		if (!memcmp(&dest->key, key, sizeof(*key))) {
			uet_list_move_to_tail(&nic->dests_by_use,
					      &dest->by_use);
			return dest;
		}
	}
	return NULL;
}

/* Asks the kernel anew. An address handle is kept if its hop is the same. */
static enum uet_hop_state renew(struct uet_verbs *nic,
				const struct uet_dest_key *key, uint64_t now_ns,
				struct uet_dest **dest)
{
	struct uet_hop hop;
	enum uet_hop_state state = uet_hops_find(&nic->hops, key->ip, &hop);
	uint32_t room = uet_udp_room(key->ip, hop.mtu);
	uint64_t half_life_ns = nic->mode->dest_life_ns / 2;

	if (*dest && (state != UET_HOP_KNOWN ||
		      memcmp((*dest)->mac, hop.mac, sizeof(hop.mac)) != 0)) {
		evict(nic, *dest);
		*dest = NULL;
	}
	if (state != UET_HOP_KNOWN)
		return state;
	if (!*dest)
		*dest = create(nic, key, &hop);
	if (!*dest)
		return UET_HOP_SOUGHT;
	/* Destinations that were made together should not expire together. */
	(*dest)->expires_ns =
		now_ns + half_life_ns + hash_of(key) % half_life_ns;
	(*dest)->generation = nic->generation;
	(*dest)->max_packet_len =
		hop.mtu ? room - UET_MIN(room, nic->udp_overhead) : UINT32_MAX;
	return UET_HOP_KNOWN;
}

/* How many flow labels a host may have, by the sixteenths of the cache in use.
 */
static uint16_t label_allowance(const struct uet_verbs *nic)
{
	static const uint8_t labels[16] = {64, 32, 16, 8, 8, 8, 4, 4,
					   4,  4,  4,  4, 2, 2, 1, 1};

	return labels[UET_MIN(16 * nic->dests.count / nic->max_dests, 15)];
}

/* Changes a key that is not cached into one that may be, or may be added. */
static struct uet_dest *share_label(struct uet_verbs *nic,
				    struct uet_dest_key *key, uint64_t now_ns)
{
	struct uet_dest *oldest =
		uet_list_first(&nic->dests_by_use, struct uet_dest, by_use);
	uint16_t allowance = label_allowance(nic);

	if (key->flow_label <= allowance)
		return NULL;
	/* One that was in use would have been renewed. */
	if (oldest && now_ns > oldest->expires_ns)
		evict(nic, oldest);
	key->flow_label = 1 + (key->flow_label - 1) % allowance;
	return cached(nic, key);
}

enum uet_hop_state uet_dest_find(struct uet_verbs *nic,
				 const struct uet_net_route *route,
				 struct uet_dest **dest)
{
	struct uet_dest_key key = key_of(nic, route);
	uint64_t now_ns = nic->env->now_ns(nic->env);

	*dest = NULL;
	if (uet_unlikely(nic->port_down))
		return UET_HOP_NONE;
	if (uet_unlikely(now_ns >= nic->refresh_ns)) {
		nic->generation += uet_hops_refresh(&nic->hops);
		nic->refresh_ns = now_ns + REFRESH_NS;
	}
	*dest = cached(nic, &key);
	if (uet_unlikely(!*dest))
		*dest = share_label(nic, &key, now_ns);
	if (uet_likely(*dest && (*dest)->generation == nic->generation &&
		       now_ns < (*dest)->expires_ns))
		return UET_HOP_KNOWN;
	return renew(nic, &key, now_ns, dest);
}
