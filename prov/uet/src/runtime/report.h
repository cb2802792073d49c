/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A report is a snapshot of a FEP's counters and peers, with their paths and
 * entropy values, as a run of records. It is written under the worker's lock,
 * so that it can be read without that lock, here or by uet_stat. It never
 * leaves the host.
 */
#ifndef UET_RUNTIME_REPORT_H
#define UET_RUNTIME_REPORT_H

#include <stdio.h>

#include <rdma/fi_ext_uet.h>

#include "net/host/iface.h"
#include "net/net.h"

enum uet_record_kind {
	UET_RECORD_FEP = 1,
	UET_RECORD_COUNTER, /* of the last FEP */
	UET_RECORD_PEER,    /* likewise */
	UET_RECORD_ENTROPY, /* of the last peer */
	UET_RECORD_PATH,    /* likewise */
};

/* What a path is doing, as users are told. */
enum uet_path_status {
	UET_STATUS_UNTRIED,
	UET_STATUS_ACTIVE,
	UET_STATUS_STANDBY, /* it answers, and is held in reserve */
	UET_STATUS_DOWN,
	UET_STATUS_COUNT,
};

/* One of a FEP's rails and one of a peer's addresses. */
struct uet_path_record {
	struct uet_net_addr local;
	struct uet_net_addr remote;
	char iface[UET_IFACE_NAME_LEN]; /* that has `local` */
	uint64_t sent_bytes;
	uint64_t rtt_ns;  /* 0 until known */
	uint32_t mtu;	  /* of IP packets; 0 in shared memory */
	uint8_t status;	  /* enum uet_path_status */
	uint8_t mirrored; /* 0 or 1 */
};

struct uet_record_head {
	uint32_t kind;
	uint32_t len; /* of what follows */
};

struct uet_record {
	uint32_t kind;
	union {
		struct {
			char address[UET_NET_ADDR_TEXT_LEN];
			char iface[UET_IFACE_NAME_LEN];
		} fep;
		struct {
			char name[48];
			uint64_t value;
		} counter;
		struct fi_uet_peer_stats peer;
		struct fi_uet_path_stats entropy;
		struct uet_path_record path;
	};
};

struct uet_fep;

/* Under the worker's lock. */
void uet_report_write(FILE *out, const struct uet_fep *fep);

/* Takes the next record off `rest`. False at its end, or if it is malformed. */
static inline bool uet_report_next(struct uet_net_piece *rest,
				   struct uet_record *record)
{
	size_t room = sizeof(*record) - offsetof(struct uet_record, fep);
	struct uet_record_head head;

	if (rest->len < sizeof(head))
		return false;
	memcpy(&head, rest->base, sizeof(head));
	if (head.len > room || head.len > rest->len - sizeof(head))
		return false;
	memset(record, 0, sizeof(*record));
	record->kind = head.kind;
	memcpy((char *) record + offsetof(struct uet_record, fep),
	       rest->base + sizeof(head), head.len);
	rest->base += sizeof(head) + head.len;
	rest->len -= sizeof(head) + head.len;
	return true;
}

/* What fi_uet_stats_ops.walk does for this FEP. Takes the worker's lock. */
int uet_report_walk(const struct uet_fep *fep, fi_uet_stats_visit visit,
		    void *context);

#endif
