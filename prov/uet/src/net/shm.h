/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * All that the core knows of the backend for shared memory. The backend finds
 * the FEPs of this host, and joins two of them by a conduit: a piece of memory
 * that both map, with a way to wake the other end and to learn of its death. It
 * reads none of that memory.
 *
 * Every call is made under the worker's lock, and none blocks.
 */
#ifndef UET_NET_SHM_H
#define UET_NET_SHM_H

#include "net/net.h"

/* With two conduits for each pair, 64 ranks map 12.3 MiB each. */
#define UET_SHM_BYTES (100 * UET_KIB)
#define UET_SHM_BINDING_LEN 56

struct uet_conduit;
struct uet_shm;

/* One end of a conduit. The backend sets all but `owner`. */
struct uet_shm_end {
	uint8_t *memory; /* UET_SHM_BYTES, aligned to a page; zeros at first */
	struct uet_net_addr peer; /* the FEP at the other end */
	uint64_t secret;	  /* as given to `connect` */
	/*
	 * Names the two processes. The ends have equal bytes here only if no
	 * third process stands between them.
	 */
	uint8_t binding[UET_SHM_BINDING_LEN];
	struct uet_conduit *owner;
};

enum uet_shm_news {
	UET_SHM_ACCEPTED, /* a peer has connected; the end is new */
	UET_SHM_WOKEN,
	UET_SHM_HUNG_UP, /* the peer has hung up, has died, or never accepted */
};

struct uet_shm_event {
	enum uet_shm_news news;
	struct uet_shm_end *end;
};

/* Bytes in the peer's own memory. */
struct uet_shm_loan {
	uint64_t address;
	uint64_t len;
	/* Of a word that holds the secret, which no other process has there. */
	uint64_t witness;
};

struct uet_shm_ops {
	/*
	 * NULL unless that FEP is on this host and may share memory with us.
	 * The memory can be written at once, though the peer has yet to accept.
	 * It sets `crowded` if it has failed for want of room that will come.
	 */
	struct uet_shm_end *(*connect)(struct uet_shm *shm,
				       const struct uet_net_addr *peer,
				       uint64_t secret, bool *crowded);
	/* Fills up to `max` events, each of another end, and returns how many.
	 */
	size_t (*poll)(struct uet_shm *shm, struct uet_shm_event *events,
		       size_t max);
	/* Gives the other end a UET_SHM_WOKEN. */
	void (*wake)(struct uet_shm_end *end);
	/* Copies the bytes from the peer. False if the system does not let it.
	 */
	bool (*read)(struct uet_shm_end *end, const struct uet_shm_loan *loan,
		     uint8_t *to);
	/* Frees the end. The core calls it once for each, also after a hang-up.
	 */
	void (*hang_up)(struct uet_shm_end *end);
	/* Closes descriptors in a forked child: async-signal-safe. */
	void (*forget)(struct uet_shm *shm);
	void (*close)(struct uet_shm *shm);
};

struct uet_shm {
	const struct uet_shm_ops *ops;
	int wait_fd; /* readable while `poll` has events */
};

#endif
