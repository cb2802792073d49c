/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * How uet_stat reads a running process. Each worker has a datagram socket in
 * the abstract namespace, which the keeper watches. It costs nothing until a
 * request comes, and its name disappears with the process, however that ends.
 *
 * Any datagram is a request. The answer is one byte, with the worker's report
 * (runtime/report.h) attached as a memory file, so sending it never blocks. The
 * kernel says who asked, and only the process's own user and root get the file.
 */
#ifndef UET_RUNTIME_EXPORT_H
#define UET_RUNTIME_EXPORT_H

#define UET_EXPORT_PREFIX "uet-stats-"

enum uet_export_answer {
	UET_EXPORT_REPORT,
	UET_EXPORT_REFUSED,
	UET_EXPORT_FAILED, /* for want of memory or descriptors */
};

struct uet_worker;

/*
 * Sets `fd` to a descriptor to watch and to close, or to -1: a job runs without
 * it. Returns an error only for a failure that may pass.
 */
int uet_export_open(int *fd);
/* Answers one request. Without the worker's lock. */
void uet_export_serve(struct uet_worker *worker, int fd);

#endif
