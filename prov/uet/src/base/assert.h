/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Checks of the provider's own invariants, for builds with --enable-debug.
 * A failed one aborts the process. Never assert what a peer or an application
 * can make false: that is a counted drop or an error code.
 */
#ifndef UET_BASE_ASSERT_H
#define UET_BASE_ASSERT_H

#if defined(ENABLE_DEBUG) && ENABLE_DEBUG
#include <assert.h>

#define UET_DEBUG 1
#define UET_ASSERT(condition) assert(condition)
#else
#define UET_DEBUG 0
/* The condition is compiled, so that it cannot go stale, but never runs. */
#define UET_ASSERT(condition) ((void) (0 && (condition)))
#endif

#endif
