/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Drives an engine's FEPs: a turn of work, the sleep between turns, and the
 * wait for operations to finish. The application's threads and the keeper all
 * come through here. engine.h declares the calls.
 */
#include "runtime/engine.h"
#include "runtime/fep.h"

/* How often a polling thread gets the chance to be cancelled. */
#define CANCEL_CHECK_NS UET_MS

bool uet_engine_turn(struct uet_engine *engine, uint64_t now_ns)
{
	bool arrived = false;

	UET_ASSERT(uet_engine_is_locked(engine));
	if (uet_unlikely(engine->fep_count >= UET_DOZE_MIN_FEPS))
		return uet_doze_turn(engine, now_ns);
	uet_list_for_each(at, &engine->feps) {
		struct uet_fep *fep = uet_fep_of(at);

		if (fep->keyring)
			uet_keyring_poll(fep->keyring, now_ns);
		arrived |= uet_ses_progress(fep->ses);
	}
	return arrived;
}

static bool turn_for_application(struct uet_engine *engine, uint64_t now_ns)
{
	uet_keeper_postpone(&engine->keeper, now_ns);
	return uet_engine_turn(engine, now_ns);
}

void uet_engine_progress(struct uet_engine *engine)
{
	turn_for_application(engine, uet_system_now_ns());
}

/* True if a packet came. A poll that changes nothing does not wake the keeper.
 */
static bool turn_for_poll(struct uet_engine *engine, uint64_t now_ns)
{
	struct uet_keeper *keeper = &engine->keeper;
	bool arrived;

	if (uet_likely(now_ns < keeper->renew_ns) ||
	    !uet_keeper_is_glance(keeper, now_ns))
		return turn_for_application(engine, now_ns);
	arrived = uet_engine_turn(engine, now_ns);
	if (arrived || uet_engine_prepare_sleep(engine) < keeper->due_ns)
		uet_keeper_postpone(keeper, now_ns);
	return arrived;
}

void uet_engine_poll(struct uet_engine *engine)
{
	uint64_t now_ns = uet_system_now_ns();
	bool empty = !turn_for_poll(engine, now_ns);

	if (engine->may_nap && uet_nap_on_poll(&engine->nap, now_ns, empty)) {
		uet_engine_sleep(engine, -1, now_ns + UET_NAP_NS);
		uet_engine_progress(engine);
	}
	/* An application may cancel a thread that does nothing but poll. */
	if (uet_unlikely(now_ns >= engine->cancel_check_ns)) {
		engine->cancel_check_ns = now_ns + CANCEL_CHECK_NS;
		uet_engine_unlock(engine);
		pthread_testcancel();
		uet_engine_lock(engine);
	}
}

uint64_t uet_engine_prepare_sleep(struct uet_engine *engine)
{
	uint64_t until_ns = UET_NEVER;

	UET_ASSERT(uet_engine_is_locked(engine));
	uet_list_for_each(at, &engine->feps) {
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

void uet_engine_sleep(struct uet_engine *engine, int fd, uint64_t until_ns)
{
	uint64_t work_ns = uet_engine_prepare_sleep(engine);

	uet_engine_unlock(engine);
	uet_system_sleep(fd, engine->net_fd, UET_MIN(until_ns, work_ns));
	uet_engine_lock(engine);
}

static void sleep_locked(struct uet_engine *engine, uint64_t until_ns)
{
	uint64_t work_ns = uet_engine_prepare_sleep(engine);

	uet_system_sleep(-1, engine->net_fd, UET_MIN(until_ns, work_ns));
}

static size_t drain(struct uet_engine *engine, size_t (*left)(const void *arg),
		    const void *arg, uint64_t patience_ns, bool keep_lock)
{
	uint64_t give_up_ns = 0;
	size_t least = SIZE_MAX;

	while (left(arg)) {
		uint64_t now_ns;
		size_t count;

		uet_engine_progress(engine);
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
			sleep_locked(engine, now_ns + UET_MS);
		else
			uet_engine_sleep(engine, -1, now_ns + UET_MS);
	}
	return 0;
}

size_t uet_engine_drain(struct uet_engine *engine,
			size_t (*left)(const void *arg), const void *arg,
			uint64_t patience_ns)
{
	size_t count;

	uet_section_enter();
	count = drain(engine, left, arg, patience_ns, false);
	uet_section_leave();
	return count;
}

size_t uet_engine_drain_locked(struct uet_engine *engine,
			       size_t (*left)(const void *arg), const void *arg,
			       uint64_t patience_ns)
{
	return drain(engine, left, arg, patience_ns, true);
}
