/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Raw IP sockets, which need CAP_NET_RAW. They carry UET's native
 * encapsulation, and bring the trimmed datagrams that UDP would discard.
 */
#ifndef UET_NET_RAW_SOCKET_H
#define UET_NET_RAW_SOCKET_H

#include <linux/filter.h>

#include "net/sockets.h"

#define UET_RAW_BATCH 32
/* What a message says when -EPERM is the cause. */
#define UET_RAW_CURE                                                         \
	"it needs CAP_NET_RAW: run as root, or start the job with `setpriv " \
	"--ambient-caps +net_raw`"

struct uet_raw_inbox {
	struct iovec iov;	 /* its buffer */
	union uet_sockaddr from; /* its source */
	/* Timestamp, drop count and TOS. */
	_Alignas(struct cmsghdr)
		uint8_t control[2 * CMSG_SPACE(sizeof(int)) +
				CMSG_SPACE(sizeof(struct timespec))];
};

/* A raw socket that receives. The worker's lock guards it. */
struct uet_raw_reader {
	struct uet_env *env;
	int fd;
	int family;
	uint32_t capacity;     /* bytes of packets that can wait */
	uint32_t kernel_drops; /* the last count that SO_RXQ_OVFL gave */
	bool has_more;	       /* the last read may have left packets */
	struct mmsghdr messages[UET_RAW_BATCH];
	struct uet_raw_inbox inboxes[UET_RAW_BATCH];
	uint8_t buffers[];
};

/* Which packets to the interface's address a reader takes. */
struct uet_raw_choice {
	uint8_t protocol;
	uint32_t max_len;		 /* of a packet, with its IP header */
	const struct sock_fprog *filter; /* may be NULL */
};

/* Bound to the interface's address. Returns it, or a negative errno. */
int uet_raw_socket_open(const struct uet_iface *iface, uint8_t protocol,
			const struct sock_fprog *filter);

/* Returns 0 or a negative errno. */
int uet_raw_reader_open(struct uet_env *env,
			const struct uet_net_config *config,
			const struct uet_raw_choice *choice,
			struct uet_raw_reader **reader);
/* Takes NULL. */
void uet_raw_reader_close(struct uet_raw_reader *reader);
/*
 * Fills up to `max` entries, each with all that follows one IP header, and
 * returns how many. Their slot, entropy and prefix are left to the caller.
 */
size_t uet_raw_read(struct uet_raw_reader *reader, struct uet_net_rx *rx,
		    size_t max);

#endif
