/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What is remembered of each of the application's threads between its calls. */
#ifndef UET_RUNTIME_CALLER_H
#define UET_RUNTIME_CALLER_H

#include "runtime/nap.h"

/* Only its own thread uses it. Others may compare its address. */
struct uet_caller {
	struct uet_nap nap;	  /* tells when a poll should sleep */
	uint64_t cancel_check_ns; /* when a poll may next be cancelled */
	uint64_t helped; /* the bit of the worker that it last helped */
};

/* As uet_lock_init_error(). */
int uet_caller_init_error(void);
/* The calling thread's, made at its first use. NULL if memory has run out. */
struct uet_caller *uet_caller_self(void);

#endif
