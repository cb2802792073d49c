/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The core's only access to the outside: memory, time, random numbers and the
 * log. The owner of a FEP embeds one of these. The provider fills it from the
 * system, and the simulator from its own clock and seed.
 */
#ifndef UET_BASE_ENV_H
#define UET_BASE_ENV_H

#include "base/stats.h"
#include "base/util.h"

#define UET_LOG_TEXT_LEN 512

enum uet_log_level {
	/* Shown even with no log level set, so its caller limits the rate. */
	UET_LOG_ALERT,
	UET_LOG_WARN,
	UET_LOG_INFO,
};

struct uet_env {
	/* NULL when memory has run out. The bytes are not cleared. */
	void *(*alloc)(struct uet_env *env, size_t size);
	void (*free)(struct uet_env *env, void *memory);
	/* Monotonic, and never 0. */
	uint64_t (*now_ns)(struct uet_env *env);
	/* Fit for keys and nonces; too slow for each packet. */
	uint64_t (*random)(struct uet_env *env);
	void (*log)(struct uet_env *env, enum uet_log_level level,
		    const char *text);
	struct uet_stats stats;
};

void *uet_zalloc(struct uet_env *env, size_t size);
/* Takes NULL. */
void uet_free(struct uet_env *env, void *memory);
void uet_log(struct uet_env *env, enum uet_log_level level, const char *format,
	     ...) __attribute__((format(printf, 3, 4)));

#endif
