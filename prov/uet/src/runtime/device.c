/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Takes the locks, and logs the failures, around the opening of a device. */
#include "runtime/device.h"

#include <errno.h>

#include "runtime/log.h"

/* Called under the set-up lock alone, since this can take seconds. */
static int open_cuda_device(struct uet_crew *crew,
			    const struct uet_roster *roster,
			    struct uet_hmem *hmem, uint32_t ordinal)
{
	struct uet_cuda *cuda = hmem->cuda;
	struct uet_cuda_device device;
	char why[UET_CUDA_WHY_LEN];
	uint64_t held;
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
	held = uet_roster_lock(roster, crew, 0);
	hmem->cuda = cuda;
	if (!error)
		uet_cuda_device_add(cuda, ordinal, &device);
	uet_crew_unlock(crew, held);
	return error;
}

int uet_device_prepare(struct uet_crew *crew, const struct uet_roster *roster,
		       struct uet_hmem *hmem, enum fi_hmem_iface iface,
		       uint32_t device)
{
	uint64_t held = uet_roster_lock(roster, crew, 0);
	bool ready = uet_hmem_is_overridden(hmem) ||
		     (iface == FI_HMEM_CUDA &&
		      uet_cuda_has_device(hmem->cuda, device));
	int error;

	uet_crew_unlock(crew, held);
	if (ready)
		return 0;
	if (iface != FI_HMEM_CUDA) {
		UET_WARN(MR, "devices other than CUDA's need the application's "
			     "copies: FI_SET_OPS_HMEM_OVERRIDE");
		return -ENOSYS;
	}
	uet_setup_lock();
	error = open_cuda_device(crew, roster, hmem, device);
	uet_setup_unlock();
	return error;
}
