/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The table of FI_UET_* variables: their defaults, their parsing, and how they
 * configure the core and the backend.
 */
#include "runtime/params.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/parse.h"
#include "net/ip.h"
#include "wire/path_hdr.h"

#define MAX_PLAIN_PAYLOAD (8 * UET_KIB)
#define MAX_TIME_NS (UET_SEC * 3600 * 24 * 365)
#define MAX_MEMORY (UET_MIB * UET_MIB)

static const char *const verbs_modes[] = {
	[UET_VERBS_UD] = "ud", [UET_VERBS_RAW] = "raw"};
static const char *const encaps[] = {
	[UET_ENCAP_UDP] = "udp", [UET_ENCAP_IP] = "ip"};
static const char *const profiles[] = {"all", "ai-base", "ai-full", "hpc"};
static const char *const algorithms[] = {UET_CC_TABLE(UET_CC_NAME)};
static const char *const selectors[] = {[UET_PATHS_SINGLE] = "single",
					[UET_PATHS_OBLIVIOUS] = "oblivious",
					[UET_PATHS_REPS] = "reps",
					[UET_PATHS_AUTO] = "auto"};

#define PARAM(name, kind, field, text)                         \
	.variable = "FI_UET_" #name, .type = UET_PARAM_##kind, \
	.offset = offsetof(struct uet_params, field), .help = (text)
#define WORDS(list) .words = (list), .max = UET_COUNT_OF(list) - 1

const struct uet_param uet_param_table[] = {
	{PARAM(IFACE, TEXT, iface,
	       "Interfaces to offer: names, labels, shell patterns, addresses "
	       "or subnets, separated by commas; those after a ^ are excluded"),
	 .unset = "the best"},
	{PARAM(RAILS, UINT, rails,
	       "Most NICs that an endpoint uses; 1 keeps it on its domain's"),
	 .min = 1, .max = UET_MAX_RAILS},
	{PARAM(BACKEND, WORD, fep.backend, "What moves the packets"),
	 WORDS(uet_backend_names)},
	{PARAM(VERBS_MODE, WORD, fep.verbs_mode,
	       "Queue pair type of the verbs backend"),
	 WORDS(verbs_modes)},
	{PARAM(ENCAP, WORD, fep.encap,
	       "What packets travel in; ip needs CAP_NET_RAW, and is strict"),
	 WORDS(encaps)},
	{PARAM(IP_PROTOCOL, UINT, fep.ip_protocol,
	       "IP protocol number, if packets travel directly in IP"),
	 .min = UET_IP_PROTOCOL_MIN, .max = UET_IP_PROTOCOL_MAX},
	{PARAM(UDP_PORT, UINT, fep.udp_port,
	       "UDP port to listen on; unless strict, the first of 512"),
	 .min = IPPORT_RESERVED, .max = UINT16_MAX},
	{PARAM(PROFILE, WORD, fep.profile, "UET profile to offer"),
	 WORDS(profiles)},
	{PARAM(STRICT, BOOL, fep.strict, "Plain UET, with no extension")},
	{PARAM(SHM, BOOL, fep.shm,
	       "Reach the ranks of this host through shared memory")},
	{PARAM(CC, WORD, fep.cc, "Congestion control"), WORDS(algorithms)},
	{PARAM(PATHS, WORD, fep.paths, "How packets are spread over routes"),
	 WORDS(selectors)},
	{PARAM(BURST, UINT, fep.burst,
	       "Most packets sent on one route in a row"),
	 .min = 1, .max = UET_NET_MAX_BURST_PACKETS},
	{PARAM(MTU, SIZE, fep.mtu,
	       "Largest IP packet, if below the link's MTU"),
	 .min = 768, .max = 64 * UET_KIB, .unset = "the link's"},
	{PARAM(PAYLOAD_MTU, SIZE, fep.payload_mtu,
	       "Data bytes in a full packet, a power of two"),
	 .min = UET_KIB, .max = MAX_PLAIN_PAYLOAD, .unset = "by the link"},
	{PARAM(MAX_ACK_DATA, SIZE, fep.max_ack_data,
	       "Longest read that is answered in an ACK; above 16 only if "
	       "strict"),
	 .max = MAX_PLAIN_PAYLOAD},
	{PARAM(ACK_PER_PACKET, BOOL, fep.ack_per_packet,
	       "Ask for an ACK of each packet")},
	{PARAM(DEFAULT_MPR, UINT, fep.default_mpr,
	       "Window of a plain peer that has not stated one, in 128 "
	       "packets"),
	 .min = 1, .max = UINT8_MAX},
	{PARAM(OFFLOAD, BOOL, fep.offload,
	       "Use the kernel's UDP segmentation and coalescing")},
	{PARAM(CRC, BOOL, fep.crc,
	       "End packets with a CRC; the same on every rank")},
	{PARAM(DSCP, UINT, dscp, "DSCP of data, unless tclass gives one"),
	 .max = UET_MAX_DSCP},
	{PARAM(CONTROL_DSCP, UINT, fep.control_dscp,
	       "DSCP of ACKs and control packets"),
	 .max = UET_MAX_DSCP},
	{PARAM(TRIMMED_DSCP, UINT, fep.trimmed_dscp,
	       "DSCP that switches give to packets they trim"),
	 .min = 1, .max = UET_MAX_DSCP, .unset = "none"},
	{PARAM(TRIMMED_LASTHOP_DSCP, UINT, fep.trimmed_lasthop_dscp,
	       "DSCP that the last switch gives to packets it trims"),
	 .min = 1, .max = UET_MAX_DSCP, .unset = "none"},
	{PARAM(PEER_TIMEOUT, TIME, fep.peer_timeout_ns,
	       "Silence after which a peer's operations fail"),
	 .min = 10 * UET_MS, .max = MAX_TIME_NS},
	{PARAM(LINGER, TIME, linger_ns,
	       "How long a closing endpoint waits for sends that make no "
	       "progress"),
	 .max = MAX_TIME_NS},
	{PARAM(NAP, BOOL, nap,
	       "Let an idle poll sleep briefly when its core is wanted")},
	{PARAM(RNDV_THRESHOLD, SIZE, fep.rndv_threshold,
	       "Longer messages wait for their receive"),
	 .max = 1024 * UET_MIB},
	{PARAM(UNEXPECTED_LIMIT, SIZE, fep.unexpected_limit,
	       "Memory for messages that come before their receive"),
	 .max = MAX_MEMORY},
	{PARAM(REORDER_LIMIT, SIZE, fep.reorder_limit,
	       "Memory for packets that come out of order"),
	 .max = MAX_MEMORY},
	{PARAM(RCVBUF, SIZE, fep.rcvbuf, "Cap on each socket's receive buffer"),
	 .min = 64 * UET_KIB, .max = 1024 * UET_MIB, .unset = "the kernel's"},
	{PARAM(JOB_ID, UINT, job_id, "JobID of endpoints with no auth_key"),
	 .max = UET_JOB_ID_MAX},
	{PARAM(ABSOLUTE, BOOL, absolute,
	       "Absolute addressing: an endpoint with no auth_key serves every "
	       "JobID")},
	{PARAM(KEY_HINTS, BOOL, key_hints,
	       "The top two bits of a memory key ask for RUDI and the "
	       "optimized header")},
	{PARAM(TSS_KEY_FILE, TEXT, tss_key_file,
	       "Key file from uet_keygen; encrypts all traffic"),
	 .unset = "none"},
	{PARAM(STATS, BOOL, fep.stats,
	       "Print the counters to stderr when a FEP closes")},
};
const size_t uet_param_count = UET_COUNT_OF(uet_param_table);

void uet_params_default(struct uet_params *params)
{
	struct uet_ses_config ses;

	uet_ses_config_default(&ses);
	*params = (struct uet_params){
		.fep.cc = 0, /* the first row of UET_CC_TABLE */
		.fep.paths = ses.pds.cms.paths,
		.fep.burst = ses.pds.max_burst,
		.fep.default_mpr = ses.pds.default_mpr,
		.fep.max_ack_data = ses.pds.max_ack_data,
		.fep.ip_protocol = UET_IP_PROTOCOL,
		.fep.udp_port = UET_UDP_PORT,
		.fep.shm = true,
		.fep.offload = true,
		.fep.crc = ses.pds.crc,
		.fep.control_dscp = ses.pds.control_dscp,
		.fep.peer_timeout_ns = ses.pds.peer_timeout_ns,
		.fep.rndv_threshold = ses.eager_limit,
		.fep.unexpected_limit = ses.unexpected_limit,
		.fep.reorder_limit = ses.pds.reorder_limit,
		.rails = UET_MAX_RAILS,
		.linger_ns = 3 * UET_SEC,
		.nap = true,
	};
}

static bool parse_number(const struct uet_param *param, const char *text,
			 uint64_t *value)
{
	size_t index = 0;
	bool valid, on = false;

	switch (param->type) {
	case UET_PARAM_BOOL:
		valid = uet_parse_bool(text, &on);
		*value = on;
		return valid;
	case UET_PARAM_WORD:
		valid = uet_parse_word(text, param->words, param->max + 1,
				       &index);
		*value = index;
		return valid;
	case UET_PARAM_SIZE:
		valid = uet_parse_size(text, value);
		break;
	case UET_PARAM_TIME:
		valid = uet_parse_time(text, UET_SEC, value);
		break;
	default:
		valid = uet_parse_uint(text, value);
	}
	return valid && *value >= param->min && *value <= param->max;
}

static bool parse(const struct uet_param *param, const char *text,
		  struct uet_params *params)
{
	char *field = (char *) params + param->offset;

	/*
	 * An empty variable counts as unset. The key file's is an error
	 * instead, so that a script's mistake cannot turn encryption off.
	 */
	if (!*text)
		return param->offset !=
		       offsetof(struct uet_params, tss_key_file);
	if (param->type != UET_PARAM_TEXT)
		return parse_number(param, text, (uint64_t *) field);
	*(const char **) field = text;
	return true;
}

/* Data and ACKs that looked trimmed would never be delivered. */
static bool dscp_is_distinct(const struct uet_params *params, uint64_t trimmed)
{
	return !trimmed ||
	       (trimmed != params->dscp && trimmed != params->fep.control_dscp);
}

/* NULL, or what is wrong with values that are each in their range. */
static const char *conflict_in(const struct uet_params *params)
{
	const struct uet_fep_params *fep = &params->fep;

	if (!dscp_is_distinct(params, fep->trimmed_dscp) ||
	    !dscp_is_distinct(params, fep->trimmed_lasthop_dscp))
		return "FI_UET_TRIMMED_DSCP and FI_UET_TRIMMED_LASTHOP_DSCP "
		       "accept neither the value of FI_UET_DSCP nor of "
		       "FI_UET_CONTROL_DSCP";
	if (fep->payload_mtu & (fep->payload_mtu - 1))
		return "FI_UET_PAYLOAD_MTU accepts 1KiB, 2KiB, 4KiB or 8KiB";
	if (fep->encap == UET_ENCAP_IP &&
	    uet_params_carrier(fep) == UET_CARRIER_VERBS_UD)
		return "FI_UET_ENCAP=ip on verbs needs FI_UET_VERBS_MODE=raw";
	return NULL;
}

bool uet_params_read(struct uet_params *params, char why[UET_PARAM_TEXT_LEN])
{
	char accepts[UET_PARAM_TEXT_LEN];
	const char *conflict;

	uet_params_default(params);
	for (size_t i = 0; i < uet_param_count; i++) {
		const struct uet_param *param = &uet_param_table[i];
		const char *text = getenv(param->variable);

		if (!text || parse(param, text, params))
			continue;
		snprintf(why, UET_PARAM_TEXT_LEN,
			 "%s=\"%.80s\" is not valid: it accepts %.300s",
			 param->variable, text,
			 uet_param_accepts(param, accepts));
		return false;
	}
	/* Without ports there are no slots, on which the extensions build. */
	params->fep.strict |= params->fep.encap == UET_ENCAP_IP;
	conflict = conflict_in(params);
	if (conflict)
		snprintf(why, UET_PARAM_TEXT_LEN, "%s", conflict);
	return !conflict;
}

uint8_t uet_params_profiles(const struct uet_fep_params *params)
{
	static const uint8_t bits[UET_COUNT_OF(profiles)] = {
		UET_PROFILE_ALL, UET_PROFILE_AI_BASE,
		UET_PROFILE_AI_BASE | UET_PROFILE_AI_FULL,
		UET_PROFILE_AI_BASE | UET_PROFILE_HPC};

	return bits[params->profile];
}

enum uet_carrier uet_params_carrier(const struct uet_fep_params *params)
{
	if (params->backend == UET_BACKEND_VERBS &&
	    params->verbs_mode == UET_VERBS_UD)
		return UET_CARRIER_VERBS_UD;
	return params->encap == UET_ENCAP_IP ? UET_CARRIER_IP : UET_CARRIER_UDP;
}

uint32_t uet_params_plain_slot(const struct uet_fep_params *params)
{
	return params->encap == UET_ENCAP_IP ? UET_NET_SLOT_NATIVE
					     : uet_port_slot(params->udp_port);
}

void uet_params_ses_config(const struct uet_fep_params *params,
			   struct uet_ses_config *config)
{
	uet_ses_config_default(config);
	uet_cms_config_choose(&config->pds.cms, params->cc);
	config->pds.cms.paths = (enum uet_paths) params->paths;
	config->pds.strict = params->strict;
	config->pds.crc = params->crc;
	config->pds.control_dscp = params->control_dscp;
	config->pds.default_mpr = params->default_mpr;
	config->pds.max_ack_data = UET_MIN(params->max_ack_data,
					   params->strict ? MAX_PLAIN_PAYLOAD
							  : UET_ACK_DATA_USUAL);
	config->pds.ack_per_packet = params->ack_per_packet;
	config->plain_payload = params->payload_mtu;
	if (params->payload_mtu)
		config->pds.max_payload = params->payload_mtu;
	config->pds.max_burst = params->burst;
	config->pds.peer_timeout_ns = params->peer_timeout_ns;
	config->pds.reorder_limit = params->reorder_limit;
	config->profiles = uet_params_profiles(params);
	config->carrier = uet_params_carrier(params);
	config->eager_limit = params->rndv_threshold;
	config->unexpected_limit = params->unexpected_limit;
}

void uet_params_net_config(const struct uet_fep_params *params,
			   const struct uet_iface *iface,
			   struct uet_net_config *config)
{
	*config = (struct uet_net_config){
		.backend = (enum uet_backend) params->backend,
		.verbs_mode = (enum uet_verbs_mode) params->verbs_mode,
		.iface = *iface,
		.strict = params->strict,
		.max_mtu = params->mtu,
		.max_rcvbuf = params->rcvbuf,
		.no_offload = !params->offload,
		.trim_dscps = {params->trimmed_dscp,
			       params->trimmed_lasthop_dscp},
		.first_slot = uet_port_slot(params->udp_port),
		.ip_protocol =
			params->encap == UET_ENCAP_IP ? params->ip_protocol : 0,
	};
}
