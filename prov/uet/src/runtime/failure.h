/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Carries the reason why a step of opening an endpoint failed. The step cannot
 * know whether it will be tried again, perhaps on another port, so it prints
 * nothing. The caller that gives up prints the last reason.
 */
#ifndef UET_RUNTIME_FAILURE_H
#define UET_RUNTIME_FAILURE_H

#include "runtime/keys.h"

struct uet_failure {
	char text[UET_KEYS_WHY_LEN]; /* one line: the cause and its cure */
};

/* Both store a message and return `error`, a negative errno. */
int uet_fail(struct uet_failure *failure, int error, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* "cannot `step`", with what the error means and any limit behind it. */
int uet_fail_step(struct uet_failure *failure, int error, const char *step);

#endif
