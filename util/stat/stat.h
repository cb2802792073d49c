/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What uet_stat knows of the running processes at one moment. */
#ifndef UET_STAT_STAT_H
#define UET_STAT_STAT_H

#include <sys/types.h>

#include "common/tool.h"
#include "runtime/report.h"

extern const struct uet_tool uet_stat_tool;

/* Finds a row again in the next sample. No padding: it compares as bytes. */
struct uet_row_key {
	uint64_t fep; /* a hash of PID and address */
	struct uet_net_addr peer;
	uint32_t entropy;
};

/* Each kind of row begins with its key. The texts are safe to print. */
struct uet_fep_row {
	struct uet_row_key key;
	pid_t pid;
	char command[4 * 16];
	char address[UET_NET_ADDR_TEXT_LEN];
	char iface[UET_IFACE_NAME_LEN];
	uint64_t *counters; /* by uet_stat_name()'s index */
};

struct uet_peer_row {
	struct uet_row_key key;
	size_t fep; /* an index into the sample's FEPs */
	struct fi_uet_peer_stats stats;
	struct uet_path_record *paths; /* its own; the first is the home path */
	size_t path_count;
};

struct uet_entropy_row {
	struct uet_row_key key;
	size_t fep;
	struct fi_uet_path_stats stats;
};

struct uet_sample {
	uint64_t taken_ns;
	struct uet_fep_row *feps;
	struct uet_peer_row *peers;
	struct uet_entropy_row *entropies;
	size_t fep_count;
	size_t peer_count;
	size_t entropy_count;
	size_t hidden_count; /* processes of other users */
};

/* collect.c. `pid` is 0 for all. False, with messages, if some are missing. */
bool uet_sample_collect(struct uet_sample *sample, pid_t pid,
			uint64_t timeout_ns);

/* sample.c */
void uet_sample_add(struct uet_sample *sample, pid_t pid,
		    struct uet_net_piece report);
void uet_sample_free(struct uet_sample *sample);

/* compare.c */
/* What has been counted since `before`, whose rows it reorders. */
void uet_sample_since(struct uet_sample *change, const struct uet_sample *now,
		      struct uet_sample *before);
/* Puts the worst peers and entropy values first. */
void uet_sample_rank(struct uet_sample *sample);

/* fields.c. A peer's figure, for the formats that list them all. */
struct uet_peer_field {
	const char *name;
	const char *help;
	size_t offset;
	bool counts; /* it only rises */
};

extern const struct uet_peer_field uet_peer_fields[];
extern const size_t uet_peer_field_count;

/* False if it is not known yet. */
bool uet_peer_field_read(const struct uet_peer_field *field,
			 const struct uet_peer_row *peer, uint64_t *value);

extern const char *const uet_status_names[UET_STATUS_COUNT];

/* Of the bytes sent to the peer, from 0 to 1. */
double uet_path_share(const struct uet_peer_row *peer,
		      const struct uet_path_record *path);

struct uet_table_options {
	size_t top; /* the most peers, and the most entropy values */
	bool all_counters;
};

void uet_print_table(const struct uet_sample *sample,
		     const struct uet_table_options *options);
void uet_print_json(const struct uet_sample *sample);
void uet_print_prometheus(const struct uet_sample *sample);

#endif
