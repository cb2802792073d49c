/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The host's lock for atomics that the CPU cannot do.
 *
 * Any two processes may map the same memory, whatever their users, parents and
 * namespaces, so the lock needs a file that all of them can reach. Linux has
 * one: all epoll sets are open file descriptions of a single anonymous inode. A
 * byte range of that inode is locked through a set that the FEP has anyway.
 * That needs no path, no privilege and no new descriptor, and the kernel
 * releases the lock when its holder dies.
 */
#ifndef UET_RUNTIME_ATOMIC_LOCK_H
#define UET_RUNTIME_ATOMIC_LOCK_H

#include "base/util.h"

/*
 * `epoll_fd` stands for the holder: no other thread may use it for this lock
 * meanwhile, and a forked child must close it. A long wait is reported on
 * stderr. False after half of `peer_timeout_ns`, so that the peer that asked
 * for the atomic gets an error before it takes this process for dead.
 */
bool uet_atomic_lock_take(int epoll_fd, uint64_t peer_timeout_ns);
bool uet_atomic_lock_release(int epoll_fd);

#endif
