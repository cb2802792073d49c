/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Starting the provider's own threads. */
#ifndef UET_RUNTIME_THREAD_H
#define UET_RUNTIME_THREAD_H

#include <pthread.h>

#include "net/setup.h"

/*
 * The thread blocks every signal: the application's are not meant for it, and
 * a SIGPIPE of its own must not end the process. Without `joinable` it is
 * detached. Returns 0 or a negative errno.
 */
int uet_thread_start(pthread_t *joinable, void *(*run)(void *arg), void *arg);
/* Why that failed, and which limit to raise. */
const char *uet_thread_explain(int error, char text[UET_SETUP_TEXT_LEN]);

#endif
