/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the system says about sharing memory. Private to that backend. */
#ifndef UET_NET_SHM_HOST_H
#define UET_NET_SHM_HOST_H

#include <sys/types.h>

#include "base/util.h"

#define UET_BOOT_ID_LEN 40

/* Read once, when the backend opens. */
struct uet_shm_host {
	uid_t user;
	uint32_t vrf; /* the device that sockets start bound to; or 0 */
	/* A page that is first touched may be refused, with a SIGBUS. */
	bool counts_pages;
	/* These two say where a process id has its meaning. Zeros if unknown.
	 */
	char boot_id[UET_BOOT_ID_LEN];
	uint64_t pid_namespace;
};

/* 0, or the negative errno that keeps this process from sharing memory. */
int uet_shm_host_read(struct uet_shm_host *host);

#endif
