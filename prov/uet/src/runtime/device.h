/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens a device, such as a GPU, for copies without stopping the traffic. */
#ifndef UET_RUNTIME_DEVICE_H
#define UET_RUNTIME_DEVICE_H

#include "mem/hmem.h"
#include "runtime/worker.h"

/*
 * Makes that device's memory copyable through `hmem`, which the worker's lock
 * guards. The caller holds that lock, and it is released while the driver is
 * loaded and the device is opened. Returns 0 or a negative errno.
 */
int uet_device_prepare(struct uet_worker *worker, struct uet_hmem *hmem,
		       enum fi_hmem_iface iface, uint32_t device);

#endif
