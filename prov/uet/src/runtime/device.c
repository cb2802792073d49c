/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Takes the locks, and logs the failures, around the opening of a device. */
#include "runtime/device.h"

#include <errno.h>
#include <stdlib.h>

#include "runtime/log.h"

/* Called under the set-up lock alone, since this can take seconds. */
static int open_device(struct uet_crew *crew, const struct uet_roster *roster,
		       struct uet_hmem *hmem,
		       const struct uet_hmem_buffer *buffer)
{
	struct uet_hmem_device *entry = calloc(1, sizeof(*entry));
	char why[UET_DEVICE_WHY_LEN];
	uint64_t held;
	int error;

	UET_ASSERT(!uet_lock_is_held(UET_LOCK_WORKER));
	if (!entry)
		return -ENOMEM;
	error = uet_device_open(buffer->iface, buffer->device, &entry->device,
				why);
	if (error) {
		if (error != -ENOMEM)
			UET_WARN(MR, "%s", why);
		free(entry);
		return error;
	}
	entry->iface = buffer->iface;
	entry->ordinal = buffer->device;
	held = uet_roster_lock(roster, crew, 0);
	entry->next = hmem->devices;
	hmem->devices = entry;
	uet_crew_unlock(crew, held);
	return 0;
}

int uet_device_prepare(struct uet_crew *crew, const struct uet_roster *roster,
		       struct uet_hmem *hmem,
		       const struct uet_hmem_buffer *buffer)
{
	uint64_t held = uet_roster_lock(roster, crew, 0);
	const struct uet_device *device = uet_hmem_find(hmem, buffer);
	bool overridden = uet_hmem_is_overridden(hmem);
	int error = 0;

	uet_crew_unlock(crew, held);
	if (overridden)
		return 0;
	if (!device) {
		uet_setup_lock();
		if (!uet_hmem_find(hmem, buffer))
			error = open_device(crew, roster, hmem, buffer);
		device = uet_hmem_find(hmem, buffer);
		uet_setup_unlock();
	}
	if (device)
		uet_device_order_copies(device, buffer->base);
	return error;
}
