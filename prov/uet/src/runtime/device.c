/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Takes the locks, and logs the failures, around the opening of a device. */
#include "runtime/device.h"

#include <errno.h>

#include "runtime/log.h"

/* Called under the set-up lock alone, since this can take seconds. */
static int open_cuda_device(struct uet_worker *worker, struct uet_hmem *hmem,
			    uint32_t ordinal)
{
	struct uet_cuda *cuda = hmem->cuda;
	struct uet_cuda_device device;
	char why[UET_CUDA_WHY_LEN];
	int error;

	UET_ASSERT(!uet_lock_is_held(UET_LOCK_WORKER));
	if (uet_cuda_has_device(cuda, ordinal))
		return 0;
	error = cuda ? 0 : uet_cuda_load(&cuda, why);
	if (error == -ENOSYS)
		UET_WARN(MR, "%s", why);
	if (error)
		return error;
	if (!uet_cuda_device_open(cuda, ordinal, &device)) {
		UET_WARN(MR, "cannot open CUDA device %u", ordinal);
		error = -ENODEV;
	}
	uet_worker_lock(worker);
	hmem->cuda = cuda;
	if (!error)
		uet_cuda_device_add(cuda, ordinal, &device);
	uet_worker_unlock(worker);
	return error;
}

int uet_device_prepare(struct uet_worker *worker, struct uet_hmem *hmem,
		       enum fi_hmem_iface iface, uint32_t device)
{
	int error;

	UET_ASSERT(uet_worker_is_locked(worker));
	if (uet_hmem_is_overridden(hmem))
		return 0;
	if (iface != FI_HMEM_CUDA) {
		UET_WARN(MR, "devices other than CUDA's need the application's "
			     "copies: FI_SET_OPS_HMEM_OVERRIDE");
		return -ENOSYS;
	}
	if (uet_cuda_has_device(hmem->cuda, device))
		return 0;
	uet_worker_unlock_in_section(worker);
	uet_setup_lock();
	error = open_cuda_device(worker, hmem, device);
	uet_setup_unlock();
	uet_worker_relock(worker);
	return error;
}
