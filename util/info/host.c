/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "info/host.h"

#include <net/if.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <rdma/fabric.h>

#include "runtime/system.h"

#define FEATURES_PER_BLOCK 32

static void keep_warning(struct uet_env *env, enum uet_log_level level,
			 const char *text)
{
	struct uet_host *host = uet_container_of(env, struct uet_host, env);

	if (level == UET_LOG_WARN)
		snprintf(host->warning, sizeof(host->warning), "%s", text);
}

void uet_host_init(struct uet_host *host)
{
	uet_system_env_init(&host->env);
	host->env.log = keep_warning;
	host->warning[0] = '\0';
	uet_params_default(&host->params);
}

const char *uet_host_why(const struct uet_host *host, int error)
{
	return host->warning[0] ? host->warning : strerror(-error);
}

struct uet_iface_query uet_host_query(const struct uet_host *host)
{
	return (struct uet_iface_query){
		.backend = (enum uet_backend) host->params.fep.backend,
		.filter = host->params.iface,
		.family = AF_UNSPEC,
	};
}

uint32_t uet_host_max_rails(const struct uet_host *host)
{
	return host->params.fep.strict ? 1 : host->params.rails;
}

static bool ask_ethtool(const struct uet_iface *iface, void *command)
{
	struct ifreq request = {.ifr_data = command};
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	bool answered;

	if (fd < 0)
		return false;
	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s",
		 iface->netdev);
	answered = ioctl(fd, SIOCETHTOOL, &request) >= 0;
	close(fd);
	return answered;
}

static uint32_t count_features(const struct uet_iface *iface)
{
	struct ethtool_sset_info *sets = uet_tool_calloc(
		&uet_info_tool, 1, sizeof(*sets) + sizeof(*sets->data));
	uint32_t count;

	sets->cmd = ETHTOOL_GSSET_INFO;
	sets->sset_mask = UINT64_C(1) << ETH_SS_FEATURES;
	count = ask_ethtool(iface, sets) ? sets->data[0] : 0;
	free(sets);
	return count;
}

/* Only their names are stable. Returns `count` if there is none such. */
static uint32_t find_feature(const struct uet_iface *iface, const char *feature,
			     uint32_t count)
{
	struct ethtool_gstrings *names = uet_tool_calloc(
		&uet_info_tool, 1, sizeof(*names) + count * ETH_GSTRING_LEN);
	uint32_t index = 0;

	names->cmd = ETHTOOL_GSTRINGS;
	names->string_set = ETH_SS_FEATURES;
	names->len = count;
	if (!count || !ask_ethtool(iface, names))
		index = count;
	while (index < count &&
	       strncmp((char *) names->data + index * ETH_GSTRING_LEN, feature,
		       ETH_GSTRING_LEN) != 0)
		index++;
	free(names);
	return index;
}

enum uet_offload uet_host_offload(const struct uet_iface *iface,
				  const char *feature)
{
	uint32_t count = count_features(iface);
	uint32_t index = find_feature(iface, feature, count);
	uint32_t blocks = uet_div_up(count, FEATURES_PER_BLOCK);
	uint32_t bit = UINT32_C(1) << index % FEATURES_PER_BLOCK;
	struct ethtool_gfeatures *state = uet_tool_calloc(
		&uet_info_tool, 1,
		sizeof(*state) + blocks * sizeof(*state->features));
	enum uet_offload offload = UET_OFFLOAD_ABSENT;

	state->cmd = ETHTOOL_GFEATURES;
	state->size = blocks;
	if (index < count && ask_ethtool(iface, state)) {
		const struct ethtool_get_features_block *block =
			&state->features[index / FEATURES_PER_BLOCK];

		if (block->active & bit)
			offload = UET_OFFLOAD_ON;
		else if (block->available & bit)
			offload = UET_OFFLOAD_OFF;
	}
	free(state);
	return offload;
}

bool uet_host_has_plugin(void)
{
	struct fi_info *all = NULL;
	bool found = false;

	/* This flag lists providers without asking them for an interface. */
	if (fi_getinfo(fi_version(), NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &all))
		return false;
	for (const struct fi_info *info = all; info; info = info->next)
		found |= !strcmp(info->fabric_attr->prov_name, "uet");
	fi_freeinfo(all);
	return found;
}
