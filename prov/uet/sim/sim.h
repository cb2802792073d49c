/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The simulated network: nodes that run the real core on virtual time, joined
 * by a model that decides what becomes of each packet. A run depends on its
 * seed alone. The simulator ends the process if the host runs out of memory.
 */
#ifndef UET_SIM_SIM_H
#define UET_SIM_SIM_H

#include "ses/ses.h"
#include "sim/cpu.h"
#include "sim/shm.h"

/* With skip_payload, a longer packet than this carries only its headers. */
#define UET_SIM_WHOLE_LEN 256
#define UET_SIM_HEADERS_LEN 112
/* A packet's UDP source port is this plus its entropy. */
#define UET_SIM_FIRST_PORT 16384
#define UET_SIM_MAX_NICS 4
/* What Linux charges a receive buffer for a packet, beyond its bytes. */
#define UET_SIM_PACKET_OVERHEAD 768

struct uet_sim;
struct uet_sim_node;

struct uet_sim_packet {
	/* These three are the model's, until it delivers the packet. */
	struct uet_sim_event event;
	struct uet_sim_packet *next;
	uint64_t scratch[2];

	struct uet_sim *sim;
	uint32_t from; /* node ids */
	uint32_t to;
	uint8_t from_nic;
	uint8_t to_nic;
	uint32_t len;	  /* from the PDS or TSS header to the end */
	uint32_t carried; /* how many of those are in `bytes` */
	enum uet_net_event kind;
	uint16_t entropy;
	uint8_t dscp;
	bool ect;
	bool marked;
	bool reply;
	bool mirrored;
	uint8_t bytes[];
};

/* The owner embeds this in its own model. */
struct uet_sim_model {
	/*
	 * Takes the packet, and sooner or later delivers or frees it. A burst
	 * comes packet by packet. It may set events, and never calls the core.
	 */
	void (*send)(struct uet_sim_model *model,
		     struct uet_sim_packet *packet);
};

struct uet_sim_config {
	uint64_t seed;
	struct uet_sim_model *model;
	/* The rest of a long packet arrives as zeros. Needs CRC and TSS off. */
	bool skip_payload;
	bool ipv6;
	/* A node's nth NIC reaches only the nth NICs of the others. */
	bool rails_apart;
	/* No two NICs are in one subnet, so addresses do not show the wiring.
	 */
	bool routed;
};

/* Points into itself: never copy or move one. */
struct uet_sim {
	struct uet_sim_config config;
	struct uet_rng rng; /* for the model and the scenario */
	struct uet_sim_node **nodes;
	uint32_t node_count;
	/* Prints what the cores log. UET_SIM_LOG=1 sets it. */
	bool verbose;
	/* Entries of the recv in progress, which the core may still read. */
	struct uet_sim_packet *lent;
	struct uet_sim_clock clock;
};

struct uet_sim_node_config {
	/* As in struct uet_net. What exceeds rx_capacity is dropped. */
	uint32_t max_packet_len;
	uint32_t max_burst_packets;
	uint32_t entropy_count;
	uint32_t rx_capacity;
	uint64_t link_bits_per_s;
	bool sees_trims;
	/*
	 * Unless 0, this decides on drops instead, as a socket's buffer does:
	 * each packet is charged its overhead too, and drop_socket_full counts
	 * them.
	 */
	size_t rx_buffer_bytes;
	/* It has the IP addresses of the node that was added this many before.
	 */
	uint32_t slot;

	/* NICs beside the first, and the speeds of any that differ from it. */
	uint8_t further_nics;
	uint64_t further_bits_per_s[UET_SIM_MAX_NICS - 1];
	bool lists_nics; /* its user wants all of them used, however slow */

	/* It shares memory with the nodes that have the same number, unless 0.
	 */
	uint32_t memory_group;
	/* After a pass that brought something, it polls this often, then
	 * sleeps. */
	uint32_t spins;

	/* Joins waiting packets of one flow, as UDP_GRO does. */
	bool coalesce;
	/* With no core running it reports a closed port, and is not silent. */
	bool refuses;
	/* From a packet's arrival to progress, and between two passes. */
	uint64_t wake_ps;
	uint64_t poll_ps;
	/* What the node's clock shows at time 0; not 0. */
	uint64_t epoch_ns;
};

struct uet_sim_memory {
	size_t blocks;
	size_t bytes;
	size_t peak_bytes;
	uint64_t attempts;
	uint64_t failures;
	/* Faults to inject, each off at 0: the attempt with this number, */
	uint64_t fail_at;
	/* and one attempt in this many. */
	uint32_t fail_one_in;
	struct uet_list all;
};

enum uet_sim_link {
	UET_SIM_LINK_UP,
	UET_SIM_LINK_DOWN,   /* and its own node is told so when it sends */
	UET_SIM_LINK_SILENT, /* it drops packets both ways and tells nobody */
	UET_SIM_LINK_DEAF,   /* it drops only those that come in */
};

/* One of a node's NICs, and the backend on it. */
struct uet_sim_nic {
	struct uet_net net;
	struct uet_sim_node *node;

	/* Faults, which a test may change at any time. */
	enum uet_sim_link link;
	uint32_t longest;   /* a hop behind it drops longer packets; or 0 */
	bool tells_longest; /* that hop says so, as by ICMP */

	uint64_t busy_until_ps; /* the model's */

	/* The simulator's own. */
	struct uet_sim_packet *rx_head;
	struct uet_sim_packet *rx_tail;
	size_t rx_bytes;
	uint32_t rx_sockets; /* each has config.rx_buffer_bytes */
	size_t rx_packets;
};

/* The owner embeds this in its own host. Never copy or move one. */
struct uet_sim_node {
	struct uet_env env;
	struct uet_sim_nic nics[UET_SIM_MAX_NICS]; /* the first is its home */
	struct uet_sim_shm shm;
	struct uet_sim *sim;
	uint32_t id;
	struct uet_sim_node_config config;
	struct uet_ses *ses; /* NULL while no core runs */
	struct uet_sim_memory memory;
	struct uet_rng rng;
	struct uet_sim_task task;
	/*
	 * A stateful firewall. It admits only mirrored packets, from the nodes
	 * that this one has sent such a packet to.
	 */
	bool admits_only_replies;
	/* What the core has logged. */
	uint64_t warnings;
	uint64_t alerts;
	char last_alert[UET_LOG_TEXT_LEN];

	/* Hooks, each optional. The application's turn after each progress: */
	void (*turn)(struct uet_sim_node *node);
	/* A scripted node's packets, which it frees, in place of a core: */
	void (*receive)(struct uet_sim_node *node,
			struct uet_sim_packet *packet);
	/* Bends the numbers of env->random: */
	uint64_t (*bias)(struct uet_sim_node *node, uint64_t random);

	/* The simulator's own. */
	struct uet_sim_event wake;
	uint64_t mirrored_to; /* a bit for each node id, modulo 64 */
	uint32_t spins_left;
	bool paused;
};

void uet_sim_init(struct uet_sim *sim, const struct uet_sim_config *config);
/* Kills every node. The model must free the packets that it still holds. */
void uet_sim_fini(struct uet_sim *sim);
/* Runs for that long; with UET_NEVER, until no event is left. */
void uet_sim_run(struct uet_sim *sim, uint64_t duration_ps);
/* Prints the seed, the time and the text, and ends the process. */
_Noreturn void uet_sim_fail(const struct uet_sim *sim, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Cleared memory of the host's, for free(). Never NULL. */
void *uet_sim_zalloc(size_t size);
/* The same, but the bytes are not cleared. */
void *uet_sim_realloc(void *memory, size_t size);

static inline uint64_t uet_sim_now_ps(const struct uet_sim *sim)
{
	return sim->clock.now_ps;
}

/* While a node works on a processor, its time is ahead of the simulation's. */
static inline uint64_t uet_sim_node_now_ps(const struct uet_sim_node *node)
{
	return UET_MAX(uet_sim_now_ps(node->sim), node->task.now_ps);
}

/* Fires one event. False if none is due by limit_ps. */
static inline bool uet_sim_step(struct uet_sim *sim, uint64_t limit_ps)
{
	return uet_sim_clock_step(&sim->clock, limit_ps);
}

/* Node n is at 10.0.0.1 + n, or at fd00::a00:1 + n; its next NIC in 10.16. */
struct uet_net_addr uet_sim_addr(const struct uet_sim *sim, uint32_t id,
				 uint8_t nic);

static inline uint8_t uet_sim_nic_count(const struct uet_sim_node *node)
{
	return 1 + node->config.further_nics;
}

/* 100 Gb/s, 4096-byte payloads, single packets, 64 entropy values. */
void uet_sim_node_config_default(struct uet_sim_node_config *config);
/* Ids count from 0. The node must outlive uet_sim_fini(). */
void uet_sim_node_add(struct uet_sim *sim, struct uet_sim_node *node,
		      const struct uet_sim_node_config *config);
/* Opens node->ses, as uet_ses_open() does. Also the restart after a kill. */
int uet_sim_node_start(struct uet_sim_node *node,
		       const struct uet_ses_config *config,
		       struct uet_tss *tss);
/* uet_ses_close(): node->memory then shows what leaked. */
void uet_sim_node_stop(struct uet_sim_node *node);
/* The process dies: all its memory goes, endpoints too, and nothing is sent. */
void uet_sim_node_kill(struct uet_sim_node *node);
/* Call after any call into node->ses that is made outside node->turn. */
void uet_sim_node_poke(struct uet_sim_node *node);
/* A paused node makes no progress, and its packets queue. */
void uet_sim_node_pause(struct uet_sim_node *node, bool paused);
/* The model's back-pressure: tx_blocked. */
void uet_sim_nic_block(struct uet_sim_nic *nic, bool blocked);
uint16_t uet_sim_packet_source_port(const struct uet_sim_packet *packet);
/* What its CRC or TSS covers first. The UDP length is not set. */
void uet_sim_packet_prefix(const struct uet_sim_packet *packet,
			   struct uet_net_prefix *prefix);

static inline struct uet_sim_nic *
uet_sim_packet_source(const struct uet_sim_packet *packet)
{
	return &packet->sim->nodes[packet->from]->nics[packet->from_nic];
}

/* For a scripted node: fill `bytes`, then uet_sim_packet_send(). */
struct uet_sim_packet *uet_sim_packet_alloc(struct uet_sim *sim, uint32_t from,
					    uint32_t to, uint32_t len);
struct uet_sim_packet *
uet_sim_packet_clone(const struct uet_sim_packet *packet);
void uet_sim_packet_free(struct uet_sim_packet *packet);
/* Hands it to the model. */
void uet_sim_packet_send(struct uet_sim_packet *packet);
/* Cuts it to `len` bytes, as a switch does. */
void uet_sim_packet_trim(struct uet_sim_packet *packet, uint32_t len,
			 bool last_hop);
/* It has reached node `to`, which takes it over. */
void uet_sim_packet_deliver(struct uet_sim_packet *packet);

#endif
