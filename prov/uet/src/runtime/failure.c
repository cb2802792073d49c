/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Formats the message for a failed step of opening an endpoint. */
#include "runtime/failure.h"

#include <stdarg.h>

#include "net/setup.h"

int uet_fail(struct uet_failure *failure, int error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(failure->text, sizeof(failure->text), format, args);
	va_end(args);
	return error;
}

int uet_fail_step(struct uet_failure *failure, int error, const char *step)
{
	char text[UET_SETUP_TEXT_LEN];

	return uet_fail(failure, error, "cannot %s: %s", step,
			uet_setup_explain(error, text));
}
