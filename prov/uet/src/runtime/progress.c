/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Drives a worker's FEPs: a turn of work, the sleep between turns, and the
 * wait for operations to finish. The application's threads and the keeper all
 * come through here. worker.h declares the calls.
 */
#include "runtime/fep.h"
#include "runtime/worker.h"

UET_ALWAYS_INLINE bool turn_feps(struct uet_worker *worker, uint64_t *now_ns)
{
	bool arrived = false;

	if (uet_unlikely(worker->is_quiet || !worker->fep_count ||
			 worker->fep_count >= UET_DOZE_MIN_FEPS)) {
		*now_ns = uet_system_now_ns();
		return uet_doze_turn(worker, *now_ns);
	}
	uet_list_for_each(at, &worker->feps) {
		struct uet_fep *fep = uet_fep_of(at);

		fep->read_ns = 0;
		arrived |= uet_ses_progress(fep->ses);
		*now_ns = fep->read_ns ? fep->read_ns : uet_system_now_ns();
		if (fep->keyring)
			uet_keyring_poll(fep->keyring, *now_ns);
	}
	return arrived;
}

UET_ALWAYS_INLINE bool turn(struct uet_worker *worker)
{
	uint64_t now_ns = 0;
	bool arrived;

	UET_ASSERT(uet_worker_is_locked(worker));
	arrived = turn_feps(worker, &now_ns) || worker->skimmed_packet;
	worker->skimmed_packet = false;
	uet_hint_store(&worker->turned_ns, now_ns);
	if (arrived) {
		uet_hint_store(&worker->busy_ns, now_ns);
		worker->is_quiet = false;
		worker->quiet_ns = now_ns + UET_DOZE_QUIET_NS;
	} else if (uet_unlikely(now_ns >= worker->quiet_ns)) {
		uet_doze_on_quiet(worker);
		worker->quiet_ns = now_ns + UET_DOZE_QUIET_NS;
	}
	return arrived;
}

bool uet_worker_turn(struct uet_worker *worker)
{
	return turn(worker);
}

bool uet_worker_skim(struct uet_worker *worker)
{
	struct uet_fep *fep;

	if (worker->fep_count != 1)
		return false;
	fep = uet_fep_of(worker->feps.next);
	return !(worker->is_quiet && fep->doze.dozing) &&
	       uet_ses_skim(fep->ses, &worker->skimmed_packet);
}

static void note_application(struct uet_worker *worker, uint64_t now_ns)
{
	uet_hint_store(&worker->busy_ns, now_ns);
	uet_keeper_postpone(&worker->keeper, now_ns);
}

bool uet_worker_progress(struct uet_worker *worker)
{
	bool arrived = uet_worker_turn(worker);

	note_application(worker, uet_hint_load(&worker->turned_ns));
	return arrived;
}

bool uet_worker_turn_for_poll(struct uet_worker *worker)
{
	struct uet_keeper *keeper = &worker->keeper;
	bool arrived = turn(worker);
	uint64_t now_ns = uet_hint_load(&worker->turned_ns);

	if (uet_likely(now_ns < keeper->renew_ns) ||
	    !uet_keeper_is_glance(keeper, now_ns))
		note_application(worker, now_ns);
	else if (arrived || uet_worker_prepare_sleep(worker) < keeper->due_ns)
		uet_keeper_postpone(keeper, now_ns);
	return arrived;
}

uint32_t uet_worker_throng(const struct uet_worker *worker)
{
	uint32_t most = 0;

	uet_list_for_each(at, &worker->feps) {
		uint32_t throng = uet_ses_shm_throng(uet_fep_of(at)->ses);

		most = UET_MAX(most, throng);
	}
	return most;
}

void uet_worker_flush(struct uet_worker *worker)
{
	uet_list_for_each(at, &worker->feps)
		uet_ses_flush(uet_fep_of(at)->ses);
}

uint64_t uet_worker_prepare_sleep(struct uet_worker *worker)
{
	uint64_t until_ns = UET_NEVER;

	UET_ASSERT(uet_worker_is_locked(worker));
	uet_list_for_each(at, &worker->feps) {
		struct uet_fep *fep = uet_fep_of(at);
		uint64_t due_ns;

		uet_ses_flush(fep->ses);
		due_ns = uet_ses_deadline(fep->ses);
		if (due_ns && !uet_ses_arm(fep->ses))
			due_ns = 0;
		until_ns = UET_MIN(until_ns, due_ns);
	}
	return until_ns;
}

void uet_worker_arm_for_sleepers(struct uet_worker *worker)
{
	bool armed = true;

	uet_list_for_each(at, &worker->feps)
		armed &= uet_ses_arm_shm(uet_fep_of(at)->ses);
	if (armed)
		return;
	uet_worker_turn(worker);
	(void) uet_worker_prepare_sleep(worker);
}

static void sleep_unlocked(struct uet_worker *worker, uint64_t until_ns)
{
	uint64_t work_ns = uet_worker_prepare_sleep(worker);

	uet_worker_unlock(worker);
	uet_system_sleep(-1, worker->net_fd, UET_MIN(until_ns, work_ns));
	uet_worker_lock(worker);
}

static void sleep_locked(struct uet_worker *worker, uint64_t until_ns)
{
	uint64_t work_ns = uet_worker_prepare_sleep(worker);

	uet_system_sleep(-1, worker->net_fd, UET_MIN(until_ns, work_ns));
}

static size_t drain(struct uet_worker *worker, size_t (*left)(const void *arg),
		    const void *arg, uint64_t patience_ns, bool keep_lock)
{
	uint64_t give_up_ns = 0;
	size_t least = SIZE_MAX;

	while (left(arg)) {
		uint64_t now_ns;
		size_t count;

		uet_worker_progress(worker);
		now_ns = uet_system_now_ns();
		count = left(arg);
		if (count < least) {
			least = count;
			give_up_ns = now_ns + patience_ns;
		}
		if (!count || now_ns >= give_up_ns)
			return count;
		/*
		 * The sleep is short, because another thread may take the
		 * awaited packet and would not wake this one.
		 */
		if (keep_lock)
			sleep_locked(worker, now_ns + UET_MS);
		else
			sleep_unlocked(worker, now_ns + UET_MS);
	}
	return 0;
}

size_t uet_worker_drain(struct uet_worker *worker,
			size_t (*left)(const void *arg), const void *arg,
			uint64_t patience_ns)
{
	size_t count;

	uet_section_enter();
	count = drain(worker, left, arg, patience_ns, false);
	uet_section_leave();
	return count;
}

size_t uet_worker_drain_locked(struct uet_worker *worker,
			       size_t (*left)(const void *arg), const void *arg,
			       uint64_t patience_ns)
{
	return drain(worker, left, arg, patience_ns, true);
}
