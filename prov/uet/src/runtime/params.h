/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The FI_UET_* variables, declared once. Needs nothing from libfabric. */
#ifndef UET_RUNTIME_PARAMS_H
#define UET_RUNTIME_PARAMS_H

#include "net/open.h"
#include "ses/ses.h"

#define UET_PARAM_TEXT_LEN 512

enum uet_encap {
	UET_ENCAP_UDP,
	UET_ENCAP_IP,
};

/*
 * The settings of a FEP, each from the variable of its name. Endpoints share a
 * FEP only if these are equal. There is no padding, so they compare as bytes.
 */
struct uet_fep_params {
	uint64_t backend;
	uint64_t verbs_mode;
	uint64_t encap;
	uint64_t ip_protocol;
	uint64_t udp_port;
	uint64_t profile;
	uint64_t strict;
	uint64_t shm;
	uint64_t cc;
	uint64_t paths;
	uint64_t burst;
	uint64_t mtu;
	uint64_t payload_mtu;
	uint64_t default_mpr;
	uint64_t max_ack_data;
	uint64_t ack_per_packet;
	uint64_t offload;
	uint64_t crc;
	uint64_t control_dscp;
	uint64_t trimmed_dscp;
	uint64_t trimmed_lasthop_dscp;
	uint64_t peer_timeout_ns;
	uint64_t rndv_threshold;
	uint64_t unexpected_limit;
	uint64_t reorder_limit;
	uint64_t rcvbuf;
	uint64_t stats;
};

/* The strings are NULL if not set, and point into the environment. */
struct uet_params {
	struct uet_fep_params fep;
	const char *iface;
	const char *tss_key_file;
	uint64_t rails;
	uint64_t dscp;
	uint64_t linger_ns;
	uint64_t nap;
	uint64_t job_id;
	uint64_t absolute;
	uint64_t key_hints;
};

enum uet_param_type {
	UET_PARAM_TEXT,
	UET_PARAM_BOOL,
	UET_PARAM_UINT,
	UET_PARAM_SIZE,
	UET_PARAM_TIME,
	UET_PARAM_WORD,
};

struct uet_param {
	const char *variable;
	enum uet_param_type type;
	size_t offset; /* in struct uet_params */
	const char *help;
	uint64_t min;
	uint64_t max;
	const char *const *words; /* the value is a position here, up to max */
	const char *unset; /* what a default of NULL, or below min, means */
};

extern const struct uet_param uet_param_table[];
extern const size_t uet_param_count;

void uet_params_default(struct uet_params *params);
/* False: `why` names the first bad variable and what it accepts. */
bool uet_params_read(struct uet_params *params, char why[UET_PARAM_TEXT_LEN]);

/* These two return `text`. */
const char *uet_param_accepts(const struct uet_param *param,
			      char text[UET_PARAM_TEXT_LEN]);
const char *uet_param_value(const struct uet_param *param,
			    const struct uet_params *params,
			    char text[UET_PARAM_TEXT_LEN]);

/* UET_PROFILE_* bits. */
uint8_t uet_params_profiles(const struct uet_fep_params *params);
enum uet_carrier uet_params_carrier(const struct uet_fep_params *params);
/* The slot of every FEP that speaks plain UET, whose addresses name none. */
uint32_t uet_params_plain_slot(const struct uet_fep_params *params);
void uet_params_ses_config(const struct uet_fep_params *params,
			   struct uet_ses_config *config);
/* For the first free slot. */
void uet_params_net_config(const struct uet_fep_params *params,
			   const struct uet_iface *iface,
			   struct uet_net_config *config);

#endif
