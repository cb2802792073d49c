/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Loads libibverbs once for the process, and finds its functions. */
#include "net/verbs/lib.h"

#include <dlfcn.h>
#include <pthread.h>

static pthread_once_t once = PTHREAD_ONCE_INIT;
static struct uet_ibv calls;
static const char *missing;

/*
 * Prefers a definition that the process has already loaded, as the dynamic
 * linker would.
 */
static void *find(void *library, const char *symbol)
{
	void *call = dlsym(RTLD_DEFAULT, symbol);

	if (!call && library)
		call = dlsym(library, symbol);
	if (!call && !missing)
		missing = library ? symbol : "libibverbs.so.1";
	return call;
}

/* Never unloaded: its drivers and its fork state outlive any user. */
static void load(void)
{
	void *library = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_LOCAL);

#define FIND(field, symbol) \
	calls.field =       \
		__extension__(__typeof__(calls.field)) find(library, #symbol);
	UET_IBV_CALLS(FIND)
#undef FIND
}

const struct uet_ibv *uet_ibv_load(struct uet_env *env)
{
	pthread_once(&once, load);
	if (!missing)
		return &calls;
	uet_log(env, UET_LOG_WARN,
		"FI_UET_BACKEND=verbs needs %s; install rdma-core 35 or later",
		missing);
	return NULL;
}

int uet_ibv_query_port(const struct uet_ibv *ibv, struct ibv_context *context,
		       uint8_t port, struct ibv_port_attr *attr)
{
	*attr = (struct ibv_port_attr){0};
	return ibv->query_port(context, port,
			       (struct _compat_ibv_port_attr *) attr);
}
