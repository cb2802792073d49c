/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The table of backends. To add one, define its struct uet_backend_ops in a
 * file of its own, and give it a row in UET_BACKENDS.
 */
#ifndef UET_NET_BACKEND_H
#define UET_NET_BACKEND_H

#include "base/env.h"

/*
 * A row has the backend's constant, its name in FI_UET_BACKEND, and its ops.
 * The first is the default.
 */
#define UET_BACKENDS(X)                                     \
	X(UET_BACKEND_SOCKET, "socket", uet_socket_backend) \
	X(UET_BACKEND_VERBS, "verbs", uet_verbs_backend)

struct uet_iface_list;
struct uet_net;
struct uet_net_config;

/*
 * What a backend does before it is open; struct uet_net_ops has the rest.
 * Errors are negative errno values, logged with their cause and cure.
 */
struct uet_backend_ops {
	/* Lists every address that it could use, preferred ones first. */
	int (*scan)(struct uet_env *env, struct uet_iface_list *list);
	/* The max_packet_len that `open` would give. */
	uint32_t (*max_packet_len)(const struct uet_net_config *config);
	/* As uet_net_open(), which has checked that length. */
	int (*open)(struct uet_env *env, const struct uet_net_config *config,
		    struct uet_net **net);
};

enum uet_backend {
#define X(constant, name, ops) constant,
	UET_BACKENDS(X)
#undef X
	UET_BACKEND_COUNT
};

#define X(constant, name, ops) extern const struct uet_backend_ops ops;
UET_BACKENDS(X)
#undef X

/* Both are indexed by enum uet_backend. */
extern const char *const uet_backend_names[UET_BACKEND_COUNT];
extern const struct uet_backend_ops *const uet_backends[UET_BACKEND_COUNT];

#endif
