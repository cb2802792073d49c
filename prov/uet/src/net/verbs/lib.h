/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * libibverbs, loaded at run time so that the provider works without it. The
 * data path is not here: those calls go through the device's context.
 */
#ifndef UET_NET_VERBS_LIB_H
#define UET_NET_VERBS_LIB_H

#include <infiniband/verbs.h>

#include "base/env.h"

#define UET_IBV_CALLS(X)                                  \
	X(get_device_list, ibv_get_device_list)           \
	X(free_device_list, ibv_free_device_list)         \
	X(open_device, ibv_open_device)                   \
	X(close_device, ibv_close_device)                 \
	X(query_device, ibv_query_device)                 \
	X(query_port, ibv_query_port)                     \
	X(query_gid_table, _ibv_query_gid_table)          \
	X(is_fork_initialized, ibv_is_fork_initialized)   \
	X(fork_init, ibv_fork_init)                       \
	X(alloc_pd, ibv_alloc_pd)                         \
	X(dealloc_pd, ibv_dealloc_pd)                     \
	X(reg_mr, ibv_reg_mr)                             \
	X(dereg_mr, ibv_dereg_mr)                         \
	X(create_comp_channel, ibv_create_comp_channel)   \
	X(destroy_comp_channel, ibv_destroy_comp_channel) \
	X(create_cq, ibv_create_cq)                       \
	X(destroy_cq, ibv_destroy_cq)                     \
	X(get_cq_event, ibv_get_cq_event)                 \
	X(ack_cq_events, ibv_ack_cq_events)               \
	X(get_async_event, ibv_get_async_event)           \
	X(ack_async_event, ibv_ack_async_event)           \
	X(create_qp, ibv_create_qp)                       \
	X(modify_qp, ibv_modify_qp)                       \
	X(destroy_qp, ibv_destroy_qp)                     \
	X(create_ah, ibv_create_ah)                       \
	X(destroy_ah, ibv_destroy_ah)

struct uet_ibv {
#define UET_IBV_FIELD(field, symbol) __typeof__(symbol) *(field);
	UET_IBV_CALLS(UET_IBV_FIELD)
#undef UET_IBV_FIELD
};

/* NULL, with a warning, if the library is missing or too old. */
const struct uet_ibv *uet_ibv_load(struct uet_env *env);
/* Returns 0 or a positive errno. */
int uet_ibv_query_port(const struct uet_ibv *ibv, struct ibv_context *context,
		       uint8_t port, struct ibv_port_attr *attr);

#endif
