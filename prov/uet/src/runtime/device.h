/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens a device, such as a GPU, for copies without stopping the traffic. */
#ifndef UET_RUNTIME_DEVICE_H
#define UET_RUNTIME_DEVICE_H

#include "mem/hmem.h"
#include "runtime/roster.h"

/*
 * Makes that buffer copyable through `hmem`, which the roster's lock
 * guards. The caller holds no lock. Returns 0 or a negative errno.
 */
int uet_device_prepare(struct uet_crew *crew, const struct uet_roster *roster,
		       struct uet_hmem *hmem,
		       const struct uet_hmem_buffer *buffer);

#endif
