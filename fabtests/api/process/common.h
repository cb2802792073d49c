/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the tests of the provider's life in a process share. */
#ifndef UET_API_PROCESS_COMMON_H
#define UET_API_PROCESS_COMMON_H

#include <pthread.h>

#include "trap.h"

/* Runs `body` in each rank, and ends a rank that hangs. */
void run_bounded(int ranks, void (*body)(int rank));
/* Sets FI_UET_TSS_KEY_FILE to a file that ends with the process; gives its
 * path. */
const char *use_key_file(void);
pthread_t thread_start(void *(*run)(void *arg), void *arg);

#endif
