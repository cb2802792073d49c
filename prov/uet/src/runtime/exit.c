/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Winds the workers down when the process exits or OpenSSL is torn down. During
 * exit() the application's other threads may still poll, sleep and post, and
 * its own exit handlers may use what it left open. So nothing is freed, no lock
 * stays held, and the plugin is never unmapped.
 */
#include <openssl/crypto.h>
#include <stdlib.h>

#include "runtime/fep.h"
#include "runtime/process.h"

/* A worker whose lock is stuck is left out, and not waited for again. */
static void visit_workers(void (*visit)(struct uet_worker *worker))
{
	if (!uet_lock_at_exit(&uet_workers.lock, UET_LOCK_WORKERS))
		return;
	uet_list_for_each(at, &uet_workers.list) {
		struct uet_worker *worker = uet_worker_of(at);

		worker->lock_stuck =
			worker->lock_stuck ||
			!uet_lock_at_exit(&worker->lock, UET_LOCK_WORKER);
		if (worker->lock_stuck)
			continue;
		visit(worker);
		uet_worker_unlock(worker);
		uet_keeper_join(&worker->keeper, UET_SEC);
	}
	uet_unlock(&uet_workers.lock, UET_LOCK_WORKERS);
}

/*
 * Only injects are waited for: the application was told that they are done,
 * while the buffers of other operations may be gone by now.
 */
static size_t injects_left(const void *arg)
{
	const struct uet_worker *worker = arg;
	size_t count = 0;

	uet_list_for_each(at, &worker->feps)
		count += uet_fep_of(at)->injects;
	return count;
}

/* Holds the lock throughout, or another thread could post injects for ever. */
static void drain(struct uet_worker *worker)
{
	uint64_t linger_ns = 0;

	if (worker->drain_failed)
		return;
	uet_list_for_each(at, &worker->feps)
		linger_ns = UET_MAX(linger_ns, uet_fep_of(at)->linger_ns);
	worker->drain_failed = uet_worker_drain_locked(worker, injects_left,
						       worker, linger_ns);
	uet_list_for_each(at, &worker->feps)
		uet_ses_flush(uet_fep_of(at)->ses);
}

static void print_stats_and_stop(struct uet_worker *worker)
{
	uet_list_for_each(at, &worker->feps)
		uet_fep_print_stats(uet_fep_of(at));
	uet_keeper_stop(&worker->keeper);
}

/*
 * Every worker is drained before any keeper stops, because one worker's keeper
 * may have to acknowledge another's injects.
 */
void uet_process_finish(void)
{
	visit_workers(drain);
	visit_workers(print_stats_and_stop);
}

/* A first packet to or from a peer needs OpenSSL to derive its key. */
static void drain_before_openssl_ends(void)
{
	visit_workers(drain);
}

static void freeze_keys(struct uet_worker *worker)
{
	uet_list_for_each(at, &worker->feps) {
		if (uet_fep_of(at)->keyring)
			uet_keyring_freeze(uet_fep_of(at)->keyring);
	}
	uet_keeper_stop(&worker->keeper);
}

/*
 * OpenSSL calls this before it frees its tables: at exit if the application
 * started it, or when the application calls OPENSSL_cleanup().
 */
static void on_openssl_cleanup(void)
{
	bool locked = uet_lock_at_exit(&uet_workers.setup_lock, UET_LOCK_SETUP);

	uet_keyring_refuse_new();
	visit_workers(freeze_keys);
	if (locked)
		uet_setup_unlock();
}

void uet_process_watch_openssl(void)
{
	static bool drains, freezes;

	UET_ASSERT(uet_lock_is_held(UET_LOCK_SETUP));
	/*
	 * Exit handlers run in reverse order. OpenSSL has registered its own by
	 * now, if it has one, so ours runs before it.
	 */
	drains = drains || !atexit(drain_before_openssl_ends);
	freezes = freezes || OPENSSL_atexit(on_openssl_cleanup);
}
