/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The plugin's entry. libfabric runs it even when another provider is used. */
#include "ofi/provider.h"

#include <ctype.h>

#include "ofi/info.h"
#include "runtime/caller.h"
#include "runtime/lock.h"
#include "runtime/process.h"

/*
 * Runs in a section: a thread cancelled here could leave the lock of the host's
 * topology held.
 */
static int getinfo(uint32_t version, const char *node, const char *service,
		   uint64_t flags, const struct fi_info *hints,
		   struct fi_info **info)
{
	int error;

	uet_section_enter();
	error = uet_getinfo(version, node, service, flags, hints, info);
	uet_section_leave();
	return error;
}

static void cleanup(void)
{
	uet_section_enter();
	uet_process_finish();
	uet_log_detach();
	uet_section_leave();
}

struct fi_provider uet_provider = {
	.version = FI_VERSION(0, 1),
	.name = "uet",
	.getinfo = getinfo,
	.fabric = uet_fabric_open,
	.cleanup = cleanup,
};

static void define_param(const struct uet_param *param,
			 const struct uet_params *defaults)
{
	const char *upper = param->variable + strlen("FI_UET_");
	char accepts[UET_PARAM_TEXT_LEN], value[UET_PARAM_TEXT_LEN];
	char name[64] = "";

	for (size_t i = 0; upper[i] && i < sizeof(name) - 1; i++)
		name[i] = isupper((unsigned char) upper[i])
				  ? upper[i] - 'A' + 'a'
				  : upper[i];
	/* As strings: libfabric's own parsing takes "64k" for 64. */
	fi_param_define(&uet_provider, name, FI_PARAM_STRING,
			"%s. Accepts %s (default: %s)", param->help,
			uet_param_accepts(param, accepts),
			uet_param_value(param, defaults, value));
}

__attribute__((visibility("default"))) struct fi_provider *fi_prov_ini(void);

struct fi_provider *fi_prov_ini(void)
{
	struct uet_params defaults;

	if (uet_lock_init_error() || uet_caller_init_error()) {
		FI_WARN(&uet_provider, FI_LOG_CORE,
			"the process has no thread-specific key left\n");
		return NULL;
	}
	uet_log_attach(&uet_provider);
	/*
	 * libfabric hides a provider older than the version that is asked for.
	 */
	uet_provider.fi_version = fi_version();
	uet_params_default(&defaults);
	for (size_t i = 0; i < uet_param_count; i++)
		define_param(&uet_param_table[i], &defaults);
	return &uet_provider;
}

int uet_params_load(struct uet_params *params)
{
	char why[UET_PARAM_TEXT_LEN];

	if (uet_params_read(params, why))
		return 0;
	uet_alert("%s", why);
	return -FI_EINVAL;
}

void uet_copy_out(void *to, size_t *len, const void *value, size_t value_len)
{
	if (to)
		memcpy(to, value, UET_MIN(*len, value_len));
	*len = value_len;
}
