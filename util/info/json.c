/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The capability card as JSON, from the tables that the provider itself reads.
 */
#include "info/host.h"

#ifdef HAVE_JANSSON

#include <jansson.h>
#include <unistd.h>

#include "net/ip.h"
#include "ses/profile.h"

#ifdef HAVE_IBVERBS
#define HAS_VERBS true
#else
#define HAS_VERBS false
#endif

static const struct {
	const char *name;
	uint8_t bit;
} profiles[] = {
	{"ai-base", UET_PROFILE_AI_BASE},
	{"ai-full", UET_PROFILE_AI_FULL},
	{"hpc", UET_PROFILE_HPC},
};

static json_t *profile_names(uint8_t bits)
{
	json_t *names = json_array();

	for (size_t i = 0; i < UET_COUNT_OF(profiles); i++) {
		if (bits & profiles[i].bit)
			json_array_append_new(names,
					      json_string(profiles[i].name));
	}
	return names;
}

/* `available`: this build and this process could use it. */
static json_t *option(bool available, bool enabled)
{
	return json_pack("{sb sb}", "available", available, "enabled",
			 available && enabled);
}

static bool may_open_raw_sockets(void)
{
	int fd = socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_RAW);

	return fd >= 0 && !close(fd);
}

static json_t *encapsulations(const struct uet_fep_params *params)
{
	enum uet_carrier carrier = uet_params_carrier(params);
	json_t *udp = option(true, carrier == UET_CARRIER_UDP);
	json_t *ip = option(may_open_raw_sockets(), carrier == UET_CARRIER_IP);

	json_object_set_new(udp, "port",
			    json_integer((json_int_t) params->udp_port));
	json_object_set_new(ip, "protocol",
			    json_integer((json_int_t) params->ip_protocol));
	return json_pack("{so so so}", "udp", udp, "ip", ip, "roce_ud",
			 option(HAS_VERBS, carrier == UET_CARRIER_VERBS_UD));
}

static json_t *profile_features(const struct uet_fep_params *params)
{
	uint32_t enabled = uet_profile_features(uet_params_profiles(params));
	json_t *features = json_object();

#define X(constant, name, of_profiles)                                       \
	json_object_set_new(features, name,                                  \
			    json_pack("{so sb}", "profiles",                 \
				      profile_names(of_profiles), "enabled", \
				      !!(enabled & UET_FEATURE_##constant)));
	UET_FEATURES(X)
#undef X
	return features;
}

static json_t *optional_features(const struct uet_params *params)
{
	const struct uet_fep_params *fep = &params->fep;
	bool sees_trims = may_open_raw_sockets() &&
			  uet_params_carrier(fep) != UET_CARRIER_VERBS_UD;
	struct uet_ses_config config;

	uet_params_ses_config(fep, &config);
	return json_pack(
		"{so so so so so so so so so so so}", "nscc",
		option(true, config.pds.cms.cc & UET_CC_NSCC), "rccc",
		option(true, config.pds.cms.cc & UET_CC_RCCC), "crc",
		option(true, fep->crc && !params->tss_key_file), "tss",
		option(true, params->tss_key_file), "trimmed_packets",
		option(sees_trims,
		       fep->trimmed_dscp || fep->trimmed_lasthop_dscp),
		"ack_per_packet", option(true, fep->ack_per_packet),
		"payload_8kib", option(true, fep->payload_mtu == 8 * UET_KIB),
		"extensions", option(true, !fep->strict), "tfc",
		option(false, false), "reserved_pdcs", option(false, false),
		"secure_start_without_round_trip", option(false, false));
}

static json_t *settings(const struct uet_params *params)
{
	char value[UET_PARAM_TEXT_LEN];
	json_t *all = json_object();

	for (size_t i = 0; i < uet_param_count; i++) {
		const struct uet_param *param = &uet_param_table[i];
		json_t *text =
			json_string(uet_param_value(param, params, value));

		/* JSON cannot hold a path that is not UTF-8. */
		json_object_set_new(all, param->variable,
				    text ? text : json_null());
	}
	return all;
}

int uet_info_json(const struct uet_host *host)
{
	const struct uet_params *params = &host->params;
	json_t *card = json_pack(
		"{ss ss ss sb so so so so so}", "transport", "UET",
		"transport_version", "1.0", "provider_version", PACKAGE_VERSION,
		"loaded_by_libfabric", uet_host_has_plugin(), "encapsulations",
		encapsulations(&params->fep), "profiles",
		profile_names(uet_params_profiles(&params->fep)), "features",
		profile_features(&params->fep), "options",
		optional_features(params), "settings", settings(params));

	if (!card) {
		uet_tool_error(&uet_info_tool, "out of memory");
		return UET_EXIT_FAILURE;
	}
	json_dumpf(card, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
	putchar('\n');
	json_decref(card);
	return UET_EXIT_OK;
}

#else

int uet_info_json(const struct uet_host *host)
{
	uet_tool_error(&uet_info_tool, "--json needs a build with jansson");
	return UET_EXIT_FAILURE;
}

#endif
