/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Stands in for the verbs backend in a build without it, and says what is
 * missing.
 */
#include <errno.h>

#include "net/verbs/verbs.h"

static void explain(struct uet_env *env)
{
	uet_log(env, UET_LOG_WARN,
		"FI_UET_BACKEND=verbs, but this build has no verbs backend; "
		"install the libibverbs headers and build again");
}

int uet_verbs_scan(struct uet_env *env, struct uet_iface_list *list)
{
	explain(env);
	return -ENODATA;
}

int uet_verbs_open(struct uet_env *env, const struct uet_net_config *config,
		   struct uet_net **net)
{
	explain(env);
	return -ENODEV;
}
