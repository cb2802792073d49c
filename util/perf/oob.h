/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The set-up connection: JSON objects over TCP, each behind its length. */
#ifndef UET_PERF_OOB_H
#define UET_PERF_OOB_H

#include "perf/perf.h"

int perf_oob_connect(const struct perf_options *options);
/* Fills `sockets` with options->clients connections. */
void perf_oob_accept(const struct perf_options *options, int *sockets);

void perf_oob_send(int fd, const json_t *message);
/* Waits for the time-out at most. NULL if the peer has closed. */
json_t *perf_oob_receive(int fd);
bool perf_oob_readable(int fd);
bool perf_oob_closed(int fd);
_Noreturn void perf_oob_fail_closed(void);
void perf_oob_local_host(int fd, char *host, size_t size);

#endif
