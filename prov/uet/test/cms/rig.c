/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/cms/rig.h"

#include <stdlib.h>

int rig_setup(void **state)
{
	struct rig *rig = uet_sim_zalloc(sizeof(*rig));
	struct uet_sim_node_config node;

	uet_sim_init(&rig->sim, &(struct uet_sim_config){.seed = 1});
	uet_sim_node_config_default(&node);
	uet_sim_node_add(&rig->sim, &rig->node, &node);
	uet_cms_config_default(&rig->config);
	rig->link = (struct uet_cms_link){
		.bits_per_s = node.link_bits_per_s,
		.packet_bytes = PACKET,
		.burst_packets = 1,
		.entropy_count = ENTROPIES,
	};
	rig->now_ns = UET_SEC;
	*state = rig;
	return 0;
}

int rig_teardown(void **state)
{
	struct rig *rig = *state;
	size_t leaked;

	uet_ccc_fini(&rig->ccc);
	leaked = rig->node.memory.blocks;
	uet_sim_fini(&rig->sim);
	free(rig);
	return leaked ? -1 : 0;
}

void rig_start(struct rig *rig)
{
	uet_cms_init(&rig->cms, &rig->node.env, &rig->config, &rig->link);
	uet_ccc_init(&rig->ccc, &rig->cms, &rig->jitter, rig->now_ns);
}

uint64_t rig_window(const struct rig *rig)
{
	struct uet_ccc_view view;

	uet_ccc_view(&rig->ccc, &view);
	return view.window_bytes;
}

uint32_t rig_fill(struct rig *rig)
{
	uint32_t bytes = 0;

	for (; uet_ccc_quota(&rig->ccc, UINT32_MAX, rig->now_ns);
	     bytes += PACKET)
		uet_ccc_on_send(&rig->ccc, PACKET, rig->now_ns);
	return bytes;
}

void rig_ack(struct rig *rig, uint32_t bytes, uint64_t rtt_ns, bool marked)
{
	struct uet_cms_ack ack = {
		.bytes = bytes,
		.rtt_ns = rtt_ns,
		.has_entropy = true,
		.marked = marked,
	};

	uet_ccc_on_delivered(&rig->ccc, 0, bytes, rig->now_ns - rtt_ns,
			     rig->now_ns);
	uet_ccc_on_ack(&rig->ccc, &ack, rig->now_ns);
}
