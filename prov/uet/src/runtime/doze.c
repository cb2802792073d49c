/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Lets idle FEPs doze, and wakes them when they have work. */
#include "runtime/doze.h"

#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/fep.h"

/* Longer than the gaps in a conversation, which should not pay for waking. */
#define IDLE_TURNS_BEFORE_DOZE 256
/* The kernel reports the others first in the next turn. */
#define MAX_WAKES_PER_TURN 64

static void wake(struct uet_doze *doze)
{
	doze->dozing = false;
	doze->idle_turns = 0;
}

void uet_doze_count_feps(struct uet_worker *worker)
{
	uint32_t count = 0;

	uet_list_for_each(at, &worker->feps) {
		wake(&uet_fep_of(at)->doze);
		count++;
	}
	worker->fep_count = count;
	worker->is_quiet = false;
}

/* Other backends are polled without a system call. */
void uet_doze_on_quiet(struct uet_worker *worker)
{
	if (worker->is_quiet || worker->fep_count >= UET_DOZE_MIN_FEPS)
		return;
	uet_list_for_each(at, &worker->feps) {
		if (uet_fep_of(at)->params.backend != UET_BACKEND_SOCKET)
			return;
		/* Turns since it last dozed have disarmed it. */
		wake(&uet_fep_of(at)->doze);
	}
	worker->is_quiet = true;
}

/* The call is direct, as a thread must not be cancelled under the lock. */
static void wake_signalled(struct uet_worker *worker)
{
	struct epoll_event events[MAX_WAKES_PER_TURN];
	long count = syscall(SYS_epoll_pwait, worker->net_fd, events,
			     MAX_WAKES_PER_TURN, 0, NULL, 0);

	for (long i = 0; i < count; i++)
		wake(events[i].data.ptr);
}

static bool has_sent(const struct uet_fep *fep)
{
	return fep->env.stats.tx_packets != fep->doze.tx_packets;
}

static bool take_turn(struct uet_fep *fep)
{
	struct uet_doze *doze = &fep->doze;
	bool arrived = uet_ses_progress(fep->ses);

	if (arrived || doze->dozing || has_sent(fep)) {
		wake(doze);
	} else if (++doze->idle_turns == IDLE_TURNS_BEFORE_DOZE) {
		doze->idle_turns = 0;
		doze->dozing = uet_ses_arm(fep->ses);
	}
	doze->tx_packets = fep->env.stats.tx_packets;
	return arrived;
}

bool uet_doze_turn(struct uet_worker *worker, uint64_t now_ns)
{
	bool arrived = false, looked = false;

	uet_list_for_each(at, &worker->feps) {
		struct uet_fep *fep = uet_fep_of(at);

		if (fep->keyring)
			uet_keyring_poll(fep->keyring, now_ns);
		if (fep->doze.dozing && !looked) {
			wake_signalled(worker);
			looked = true;
		}
		if (!fep->doze.dozing || has_sent(fep) ||
		    uet_ses_deadline(fep->ses) <= now_ns)
			arrived |= take_turn(fep);
	}
	return arrived;
}
