/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A libfabric endpoint, its peers, and waiting that always ends. */
#ifndef UET_PERF_LINK_H
#define UET_PERF_LINK_H

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include "perf/perf.h"

/* The context of every operation that has a completion. */
struct perf_op {
	struct fi_context2 context;
	bool pending;
	size_t bytes;
	uint64_t tag;
};

/* Registered memory and its operations, which live until the link closes. */
struct perf_buffer {
	uint8_t *data;
	struct perf_op *ops;
	struct fid_mr *mr;
	void *desc;
	struct perf_buffer *next;
};

struct perf_link {
	const struct perf_options *options;
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *ep;
	struct perf_buffer *buffers;
	uint64_t next_key;

	const int *sockets;
	fi_addr_t addresses[PERF_MAX_CLIENTS];
	size_t peer_count;
	size_t own_index; /* among the server's clients */

	uint64_t now_ns; /* as of the last poll */
	uint64_t active_ns;
	uint64_t watched_ns;
};

/* Ends the process unless the provider can run the test on this host. */
void perf_link_probe(const struct perf_options *options,
		     const struct perf_spec *spec);
void perf_link_open(struct perf_link *link, const struct perf_spec *spec);
void perf_link_close(struct perf_link *link);

/* The endpoint's address as an array of bytes, and a peer's the same way. */
json_t *perf_link_name(const struct perf_link *link);
void perf_link_insert(struct perf_link *link, size_t peer, const json_t *name);

const struct perf_buffer *perf_link_buffer(struct perf_link *link, size_t bytes,
					   size_t op_count, uint64_t access);

/* True if `call` was accepted, false if it is to be tried again. */
bool perf_link_posted(struct perf_link *link, const char *call, ssize_t ret);
/* Reads the completions that are there. */
void perf_link_poll(struct perf_link *link);
/* The same for a caller with nothing else to do; fails after the time-out. */
void perf_link_wait(struct perf_link *link);
/* The next set-up message from `peer`, with progress in the meantime. */
json_t *perf_link_receive(struct perf_link *link, size_t peer);

#endif
