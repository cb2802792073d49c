/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* How the provider opens the backend for shared memory. */
#ifndef UET_NET_SHM_OPEN_H
#define UET_NET_SHM_OPEN_H

#include "base/env.h"
#include "net/shm.h"

/*
 * Listens as the FEP with this address. Only FEPs of the same `kind`, one user
 * and one network namespace find each other. Returns 0 or a negative errno.
 * `env` must outlive the backend. Close through (*shm)->ops->close.
 */
int uet_shm_open(struct uet_env *env, const struct uet_net_addr *addr,
		 uint32_t kind, struct uet_shm **shm);

#endif
