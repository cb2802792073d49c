/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The order of the locks, which debug builds assert. */
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/caller.h"
#include "test/base/unit.h"

static bool aborts(enum uet_lock_rank first, enum uet_lock_rank second)
{
	pid_t child = fork();
	int status;

	if (!child) {
		pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER;
		pthread_mutex_t inner = PTHREAD_MUTEX_INITIALIZER;

		prctl(PR_SET_DUMPABLE, 0);
		signal(SIGABRT, SIG_DFL);
		close(STDERR_FILENO);
		uet_lock(&outer, first);
		uet_lock(&inner, second);
		_exit(EXIT_SUCCESS);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	return WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
}

static void only_rising_ranks_are_allowed(void **state)
{
	if (!UET_DEBUG)
		skip();
	for (int first = 0; first <= UET_LOCK_LOG; first++) {
		for (int second = 0; second <= UET_LOCK_LOG; second++)
			assert_int_equal(aborts(first, second),
					 second <= first);
	}
}

static int cancel_state(void)
{
	int state, ignored;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	pthread_setcancelstate(state, &ignored);
	return state;
}

static void the_last_unlock_restores_cancellation(void **state)
{
	static const int states[] = {PTHREAD_CANCEL_DISABLE,
				     PTHREAD_CANCEL_ENABLE};
	pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_t inner = PTHREAD_MUTEX_INITIALIZER;
	int ignored;

	for (size_t i = 0; i < UET_COUNT_OF(states); i++) {
		pthread_setcancelstate(states[i], &ignored);
		uet_lock(&outer, UET_LOCK_WORKER);
		assert_true(uet_lock_try(&inner, UET_LOCK_QUEUE));
		uet_unlock(&outer, UET_LOCK_WORKER);
		assert_false(uet_lock_is_held(UET_LOCK_WORKER));
		assert_int_equal(cancel_state(), PTHREAD_CANCEL_DISABLE);
		uet_unlock(&inner, UET_LOCK_QUEUE);
		assert_int_equal(cancel_state(), states[i]);
	}
}

/* The thread gets its struct uet_caller while it holds a lock. */
static void the_short_cut_keeps_the_same_record(void **state)
{
	pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	struct uet_caller *caller = uet_caller_lock(&mutex, UET_LOCK_WORKER);

	assert_null(caller);
	assert_non_null(uet_caller_self());
	for (int i = 0; i < 2; i++) {
		assert_true(uet_lock_is_held(UET_LOCK_WORKER));
		assert_int_equal(cancel_state(), PTHREAD_CANCEL_DISABLE);
		uet_caller_unlock(caller, &mutex, UET_LOCK_WORKER);
		assert_false(uet_lock_is_held(UET_LOCK_WORKER));
		assert_int_equal(cancel_state(), PTHREAD_CANCEL_ENABLE);
		caller = uet_caller_lock(&mutex, UET_LOCK_WORKER);
		assert_ptr_equal(caller, uet_caller_self());
	}
	uet_section_enter();
	uet_caller_unlock(caller, &mutex, UET_LOCK_WORKER);
	assert_int_equal(cancel_state(), PTHREAD_CANCEL_DISABLE);
	uet_section_leave();
	assert_int_equal(cancel_state(), PTHREAD_CANCEL_ENABLE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_rising_ranks_are_allowed),
		cmocka_unit_test(the_last_unlock_restores_cancellation),
		cmocka_unit_test(the_short_cut_keeps_the_same_record),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
