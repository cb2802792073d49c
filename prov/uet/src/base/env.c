/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Allocation and logging through a struct uet_env. */
#include "base/env.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void *uet_zalloc(struct uet_env *env, size_t size)
{
	void *memory = env->alloc(env, size);

	if (memory)
		memset(memory, 0, size);
	return memory;
}

void uet_free(struct uet_env *env, void *memory)
{
	if (memory)
		env->free(env, memory);
}

void uet_log(struct uet_env *env, enum uet_log_level level, const char *format,
	     ...)
{
	char text[UET_LOG_TEXT_LEN];
	va_list args;

	va_start(args, format);
	(void) vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	env->log(env, level, text);
}
