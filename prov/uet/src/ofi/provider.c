/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The plugin's entry. libfabric runs it even when another provider is used. */
#include "ofi/provider.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

#include "ofi/engine.h"
#include "ofi/info.h"

struct fi_provider uet_provider = {
	.version = FI_VERSION(0, 1),
	.name = "uet",
	.getinfo = uet_getinfo,
	.fabric = uet_fabric_open,
	.cleanup = uet_engines_finish,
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

	/* The core hides a provider that is older than the caller's request. */
	uet_provider.fi_version = fi_version();
	uet_params_default(&defaults);
	for (size_t i = 0; i < uet_param_count; i++)
		define_param(&uet_param_table[i], &defaults);
	return &uet_provider;
}

void uet_alert(const char *format, ...)
{
	static _Atomic uint64_t last_hash;
	char text[1024];
	uint64_t hash = 0;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (fi_log_enabled(&uet_provider, FI_LOG_WARN, FI_LOG_CORE)) {
		UET_WARN(CORE, "%s", text);
		return;
	}
	/* Applications try one set of hints after another. */
	for (const char *at = text; *at; at++)
		hash = uet_mix(hash + *at);
	if (atomic_exchange(&last_hash, hash) != hash)
		fprintf(stderr, "uet: %s\n", text);
}

int uet_params_load(struct uet_params *params)
{
	char why[UET_PARAM_TEXT_LEN];

	if (uet_params_read(params, why))
		return 0;
	uet_alert("%s", why);
	return -FI_EINVAL;
}

int uet_no_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	return -FI_ENOSYS;
}

int uet_no_control(struct fid *fid, int command, void *arg)
{
	return -FI_ENOSYS;
}

int uet_no_ops_open(struct fid *fid, const char *name, uint64_t flags,
		    void **ops, void *context)
{
	return -FI_ENOSYS;
}

void uet_copy_out(void *to, size_t *len, const void *value, size_t value_len)
{
	if (to)
		memcpy(to, value, UET_MIN(*len, value_len));
	*len = value_len;
}
