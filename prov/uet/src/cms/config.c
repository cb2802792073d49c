/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Fills in the settings of congestion management. */
#include "cms/controller.h"

#define ROW(name, cc, controller) {cc, &(controller)},

static const struct {
	enum uet_cc cc;
	const struct uet_controller_ops *controller;
} table[] = {UET_CC_TABLE(ROW)};

void uet_cms_config_default(struct uet_cms_config *config)
{
	*config = (struct uet_cms_config){.paths = UET_PATHS_AUTO};
	uet_cms_config_choose(config, 0);
}

void uet_cms_config_choose(struct uet_cms_config *config, size_t row)
{
	config->cc = table[row].cc;
	config->controller = table[row].controller;
}

void uet_cms_config_as_specified(struct uet_cms_config *config,
				 uint64_t base_rtt_ns, float oversubscription)
{
	config->controller = &uet_controller_specified;
	config->base_rtt_ns = base_rtt_ns;
	config->oversubscription = oversubscription;
}
