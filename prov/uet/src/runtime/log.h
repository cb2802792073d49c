/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * All that the provider prints. stderr may be a full pipe, a closed one or a
 * file on a hung server, so callers only queue their lines and a short-lived
 * thread writes them. Everything here may be called under any lock.
 */
#ifndef UET_RUNTIME_LOG_H
#define UET_RUNTIME_LOG_H

#include <rdma/fabric.h>
#include <rdma/providers/fi_log.h>

#include "base/env.h"

struct uet_log_source {
	enum fi_log_level level;
	enum fi_log_subsys subsystem;
	const char *function;
	int line;
};

#define UET_LOG_SOURCE(level, subsystem)                                    \
	(&(const struct uet_log_source){FI_LOG_##level, FI_LOG_##subsystem, \
					__func__, __LINE__})

/*
 * The application may end the process as soon as a call fails. So the thread
 * that uses one of the next four waits for its line once it holds no lock, as
 * uet_log_flush() does.
 */
#define UET_WARN(subsystem, ...) \
	uet_log_to_libfabric(UET_LOG_SOURCE(WARN, subsystem), __VA_ARGS__)
#define UET_INFO(subsystem, ...) \
	uet_log_to_libfabric(UET_LOG_SOURCE(INFO, subsystem), __VA_ARGS__)
/*
 * For a failure that stops the job. libfabric's log is off by default and the
 * application sees a bare error code, so this goes to stderr when the log is
 * off.
 */
void uet_alert(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Writes the text to stderr, unchanged and in one write. */
void uet_log_verbatim(const char *text);

void uet_log_to_libfabric(const struct uet_log_source *source,
			  const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* For the core and the backends. Traffic never waits for these lines. */
void uet_log_from_core(enum uet_log_level level, const char *text);

/* Waits for the queued lines: a second at most, and not on a stuck stderr. */
void uet_log_flush(void);
/* Without a lock: writes the lines for which no thread could be started. */
void uet_log_write_stranded(void);

/* libfabric's log may be used between these, which it calls in pairs. */
void uet_log_attach(const struct fi_provider *provider);
void uet_log_detach(void);

#endif
