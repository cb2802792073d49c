/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opening, sharing and closing FEPs. */
#include "runtime/fep.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "net/ip.h"
#include "net/setup.h"
#include "net/shm.h"
#include "runtime/log.h"
#include "runtime/process.h"
#include "runtime/stats.h"

/*
 * The longest that a closing FEP stays to answer. A peer that missed our last
 * ACK resends well within this.
 */
#define CLOSE_WAIT_NS UET_SEC

static bool has_wanted_slot(const struct uet_fep *fep, uint32_t wanted)
{
	uint32_t slot = fep->net->addr.slot;

	/* A drawn address should not pay for a port header. */
	if (wanted == UET_SLOT_ANY)
		return fep->for_any_slot || fep->params.strict ||
		       uet_slot_is_ordinary(slot) || slot & UET_NET_SLOT_IS_QP;
	return wanted == slot;
}

/* A slot that is asked for by number can be had only with the rails it has. */
static bool has_wanted_rails(const struct uet_fep *fep,
			     const struct uet_fep_request *request)
{
	return request->slot != UET_SLOT_ANY ||
	       uet_further_equal(&fep->rails.wanted, request->further);
}

static bool can_share(const struct uet_fep *fep,
		      const struct uet_fep_request *request)
{
	if (!fep->users || !has_wanted_slot(fep, request->slot) ||
	    !has_wanted_rails(fep, request) ||
	    memcmp(&fep->params, &request->params->fep, sizeof(fep->params)) !=
		    0)
		return false;
	if (!fep->keyring || !request->keys)
		return !fep->keyring && !request->keys;
	return uet_keyring_matches(fep->keyring, request->keys);
}

static void fep_free(struct uet_fep *fep)
{
	if (fep->ses)
		uet_ses_close(fep->ses);
	uet_keyring_close(fep->keyring);
	uet_rails_close(fep);
	free(fep);
}

static void fep_log(struct uet_env *env, enum uet_log_level level,
		    const char *text)
{
	struct uet_fep *fep = uet_container_of(env, struct uet_fep, env);

	if (fep->failure && level != UET_LOG_INFO)
		uet_fail(fep->failure, 0, "%s", text);
	else
		uet_log_from_core(level, text);
}

static uint64_t fep_now_ns(struct uet_env *env)
{
	struct uet_fep *fep = uet_container_of(env, struct uet_fep, env);

	fep->read_ns = uet_system_now_ns();
	return fep->read_ns;
}

static int open_keyring(struct uet_fep *fep, const struct uet_keys *keys)
{
	int error = uet_keyring_open(&fep->env, keys, &fep->keyring,
				     fep->failure->text);

	if (!error)
		uet_process_watch_openssl();
	return error;
}

static int open_core(struct uet_fep *fep)
{
	struct uet_tss *tss =
		fep->keyring ? uet_keyring_tss(fep->keyring) : NULL;
	struct uet_ses_config config;
	int error;

	uet_params_ses_config(&fep->params, &config);
	config.pds.home_listed = fep->rails.wanted.listed;
	error = uet_ses_open(&config, &fep->env, fep->net, tss, &fep->ses);
	if (error == -EMSGSIZE)
		uet_fail(fep->failure, error,
			 "the packets of %s are too small for UET: raise its "
			 "MTU, or FI_UET_MTU%s",
			 fep->worker->iface.name,
			 fep->params.payload_mtu
				 ? ", or lower FI_UET_PAYLOAD_MTU"
				 : "");
	return error;
}

/*
 * Opens the keyring, the core and the rails. That loads libraries and lists
 * devices, so it runs without the worker's lock.
 */
static int open_parts(struct uet_fep *fep,
		      const struct uet_fep_request *request)
{
	int error = uet_system_check_random();

	UET_ASSERT(!uet_lock_is_held(UET_LOCK_WORKER));
	if (uet_setup_may_pass(error))
		return uet_fail_step(fep->failure, error, "get random numbers");
	if (error)
		return uet_fail(fep->failure, -ENOSYS,
				"getrandom() fails: allow it in the sandbox");
	if (request->keys)
		error = open_keyring(fep, request->keys);
	if (!error)
		error = uet_rails_open_home(fep, request->slot);
	if (!error)
		error = open_core(fep);
	if (error)
		return error;
	uet_rails_open_further(fep);
	uet_rails_open_shm(fep);
	return 0;
}

static int try_open(struct uet_worker *worker, struct uet_fep_request *request,
		    struct uet_fep **opened)
{
	/*
	 * The keeper starts first, because the backend's sending sockets may
	 * take all the descriptors that are left.
	 */
	int error = uet_keeper_start(worker, &request->failure);
	struct uet_fep *fep = error ? NULL : calloc(1, sizeof(*fep));

	if (!fep)
		return error ? error : -ENOMEM;
	uet_system_env_init(&fep->env);
	fep->env.log = fep_log;
	fep->env.now_ns = fep_now_ns;
	fep->failure = &request->failure;
	fep->worker = worker;
	fep->params = request->params->fep;
	fep->linger_ns = request->params->linger_ns;
	fep->users = 1;
	fep->rails.wanted = *request->further;
	fep->for_any_slot = request->slot == UET_SLOT_ANY;

	uet_worker_unlock_in_section(worker);
	error = open_parts(fep, request);
	fep->failure = NULL;
	if (error)
		fep_free(fep);
	else
		*opened = fep;
	uet_worker_relock(worker);
	return error;
}

static bool pause_for_retry(struct uet_worker *worker, int error,
			    unsigned int *retries)
{
	bool again;

	uet_worker_unlock_in_section(worker);
	again = uet_setup_retry(error, retries);
	uet_worker_relock(worker);
	return again;
}

static void join_worker(struct uet_fep *fep)
{
	uet_list_append(&fep->worker->feps, &fep->link);
	uet_doze_count_feps(fep->worker);
	uet_keeper_notify(&fep->worker->keeper);
}

static void leave_worker(struct uet_fep *fep)
{
	uet_list_remove(&fep->link);
	uet_doze_count_feps(fep->worker);
}

static int fep_open(struct uet_worker *worker, struct uet_fep_request *request,
		    struct uet_fep **opened)
{
	char text[UET_NET_ADDR_TEXT_LEN];
	struct uet_fep *fep = NULL;
	unsigned int retries = 0;
	int error;

	do {
		request->failure.text[0] = '\0';
		error = try_open(worker, request, &fep);
	} while (error && pause_for_retry(worker, error, &retries));
	if (error && !request->failure.text[0])
		uet_fail_step(&request->failure, error, "open an endpoint");
	if (error)
		return error;
	/* A backend may warn of something that it can do without. */
	if (request->failure.text[0])
		UET_WARN(EP_CTRL, "%s", request->failure.text);
	join_worker(fep);
	worker->crew->fep_count++;
	worker->crew->may_nap = request->params->nap;
	UET_INFO(EP_CTRL, "FEP on %s at %s%s", worker->iface.name,
		 uet_net_addr_text(&fep->net->addr, text),
		 fep->keyring ? ", with TSS" : "");
	*opened = fep;
	return 0;
}

int uet_fep_open(struct uet_worker *worker, struct uet_fep_request *request,
		 struct uet_fep **fep)
{
	int error;

	UET_ASSERT(uet_lock_is_held(UET_LOCK_SETUP));
	uet_worker_lock(worker);
	error = fep_open(worker, request, fep);
	uet_worker_unlock(worker);
	return error;
}

static struct uet_fep *share(struct uet_worker *worker,
			     const struct uet_fep_request *request)
{
	uet_list_for_each(at, &worker->feps) {
		if (can_share(uet_fep_of(at), request)) {
			uet_fep_of(at)->users++;
			return uet_fep_of(at);
		}
	}
	return NULL;
}

struct uet_fep *uet_fep_share(struct uet_crew *crew, uint64_t workers,
			      const struct uet_fep_request *request)
{
	UET_ASSERT(uet_lock_is_held(UET_LOCK_SETUP));
	uet_crew_for_each(worker, crew, workers) {
		struct uet_fep *fep;

		uet_crew_lock(crew, worker->bit);
		fep = share(worker, request);
		uet_crew_unlock(crew, worker->bit);
		if (fep)
			return fep;
	}
	return NULL;
}

int uet_fep_prepare_move(struct uet_worker *to, struct uet_failure *failure)
{
	int error;

	uet_worker_lock(to);
	error = uet_keeper_start(to, failure);
	uet_worker_unlock(to);
	return error;
}

/* Those of its backends, which are in its worker's epoll set. */
static size_t list_wait_fds(const struct uet_fep *fep,
			    int fds[UET_MAX_RAILS + 1])
{
	size_t count = 0;

	for (; count < fep->rails.count; count++)
		fds[count] = fep->rails.nets[count]->wait_fd;
	if (fep->rails.shm)
		fds[count++] = fep->rails.shm->wait_fd;
	return count;
}

static void unwatch(const struct uet_worker *worker, const int *fds,
		    size_t count)
{
	for (size_t i = 0; i < count; i++)
		epoll_ctl(worker->net_fd, EPOLL_CTL_DEL, fds[i], NULL);
}

int uet_fep_move(struct uet_fep *fep, struct uet_worker *to)
{
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = &fep->doze};
	int fds[UET_MAX_RAILS + 1];
	size_t count = list_wait_fds(fep, fds);

	UET_ASSERT(uet_worker_is_locked(fep->worker) &&
		   uet_worker_is_locked(to));
	for (size_t i = 0; i < count; i++) {
		if (epoll_ctl(to->net_fd, EPOLL_CTL_ADD, fds[i], &event)) {
			int error = -errno;

			unwatch(to, fds, i);
			return error;
		}
	}
	unwatch(fep->worker, fds, count);
	leave_worker(fep);
	fep->worker = to;
	join_worker(fep);
	return 0;
}

static size_t is_still_closing(const void *arg)
{
	const struct uet_fep *fep = arg;

	return !uet_ses_quiet(fep->ses);
}

void uet_fep_put(struct uet_fep *fep)
{
	UET_ASSERT(uet_worker_is_locked(fep->worker) && fep->users);
	if (--fep->users)
		return;
	uet_ses_shutdown(fep->ses);
	uet_worker_drain(fep->worker, is_still_closing, fep,
			 UET_MIN(fep->linger_ns, CLOSE_WAIT_NS));
	uet_ses_flush(fep->ses);
	leave_worker(fep);
	fep->worker->crew->fep_count--;
	uet_fep_print_stats(fep);
	fep_free(fep);
}

void uet_fep_release(struct uet_fep *fep)
{
	struct uet_worker *worker = fep->worker;

	uet_worker_lock(worker);
	uet_fep_put(fep);
	uet_worker_unlock(worker);
}

void uet_fep_print_stats(const struct uet_fep *fep)
{
	uint32_t slot = fep->net->addr.slot;

	if (fep->params.stats)
		uet_stats_print(&fep->env.stats,
				slot & UET_NET_SLOT_IS_QP
					? slot & ~UET_NET_SLOT_IS_QP
					: uet_slot_port(slot),
				uet_log_verbatim);
}
