/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What uet_info finds out about this host, with the provider's own code. */
#ifndef UET_INFO_HOST_H
#define UET_INFO_HOST_H

#include "common/tool.h"
#include "runtime/params.h"

extern const struct uet_tool uet_info_tool;

struct uet_host {
	struct uet_env env;
	struct uet_params params;
	/* The provider's last warning, which names a failure's cause. */
	char warning[UET_PARAM_TEXT_LEN];
};

enum uet_offload {
	UET_OFFLOAD_ABSENT, /* the device cannot, or does not say */
	UET_OFFLOAD_OFF,
	UET_OFFLOAD_ON,
};

/* As ethtool names them. */
#define UET_FEATURE_SEGMENT "tx-udp-segmentation"
#define UET_FEATURE_COALESCE "rx-gro"

/* With the default settings. */
void uet_host_init(struct uet_host *host);
/* The last warning, or else the text of a negative errno. */
const char *uet_host_why(const struct uet_host *host, int error);
struct uet_iface_query uet_host_query(const struct uet_host *host);
/* The most NICs that an endpoint uses, its home included. */
uint32_t uet_host_max_rails(const struct uet_host *host);
enum uet_offload uet_host_offload(const struct uet_iface *iface,
				  const char *feature);
/* Whether libfabric loads the provider. */
bool uet_host_has_plugin(void);

/* card.c, check.c, env.c and json.c. Each returns an exit status. */
int uet_info_card(struct uet_host *host);
int uet_info_check(struct uet_host *host);
int uet_info_env(void);
int uet_info_json(const struct uet_host *host);

#endif
