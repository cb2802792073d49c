/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Put, get and atomics under fences and locks, on fixed and dynamic windows. */
#include "job.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST 1048577
#define SUMS 300
#define TICKETS 20
#define ODD_OFFSET 3

struct exposed {
	int64_t ticket;
	int64_t winner;
	int64_t sums[SUMS];
	uint8_t data[ODD_OFFSET + LARGEST + 8];
};

struct window {
	const struct job *job;
	MPI_Win win;
	struct exposed *own;
	MPI_Aint *bases; /* of each rank's struct exposed */
};

#define PLACE(window, rank, member) \
	((window)->bases[rank] + (MPI_Aint) offsetof(struct exposed, member))

static void epoch_open(const struct window *window, bool locked, int target)
{
	if (locked) {
		MPI_Barrier(MPI_COMM_WORLD);
		MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window->win);
	} else {
		MPI_Win_fence(MPI_MODE_NOPRECEDE, window->win);
	}
}

static void epoch_close(const struct window *window, bool locked, int target)
{
	if (locked) {
		MPI_Win_unlock(target, window->win);
		MPI_Barrier(MPI_COMM_WORLD);
	} else {
		MPI_Win_fence(MPI_MODE_NOSUCCEED, window->win);
	}
}

static void put_and_get(const struct window *window, bool locked, int bytes)
{
	const struct job *job = window->job;
	MPI_Aint place = PLACE(window, job->next, data) + ODD_OFFSET;
	uint8_t *landed = window->own->data + ODD_OFFSET;
	uint8_t *data = job_alloc((size_t) bytes, 1);

	memset(window->own->data, 0, sizeof(window->own->data));
	job_fill(data, bytes, job->rank, locked);
	epoch_open(window, locked, job->next);
	MPI_Put(data, bytes, MPI_BYTE, job->next, place, bytes, MPI_BYTE,
		window->win);
	epoch_close(window, locked, job->next);
	job_verify_zero(window->own->data, ODD_OFFSET);
	job_verify(landed, bytes, job->prev, locked);
	job_verify_zero(landed + bytes, 8);

	memset(data, 0, (size_t) bytes);
	epoch_open(window, locked, job->next);
	MPI_Get(data, bytes, MPI_BYTE, job->next, place, bytes, MPI_BYTE,
		window->win);
	epoch_close(window, locked, job->next);
	job_verify(data, bytes, job->rank, locked);
	free(data);
}

static void accumulate(const struct window *window, bool locked)
{
	const struct job *job = window->job;
	int64_t terms[SUMS];

	memset(window->own->sums, 0, sizeof(window->own->sums));
	for (int i = 0; i < SUMS; i++)
		terms[i] = i + 1;
	epoch_open(window, locked, 0);
	MPI_Accumulate(terms, SUMS, MPI_INT64_T, 0, PLACE(window, 0, sums),
		       SUMS, MPI_INT64_T, MPI_SUM, window->win);
	epoch_close(window, locked, 0);
	for (int i = 0; job->rank == 0 && i < SUMS; i++)
		REQUIRE(window->own->sums[i] == terms[i] * job->size,
			"accumulated sum %d is wrong", i);
}

/* Operations and types for which Open MPI's btl/ofi has no atomic of its own.
 */
static void accumulate_extremes(const struct window *window)
{
	const struct job *job = window->job;
	const int64_t own = job->rank + 1, negative = -own;
	const double half = 0.5;
	MPI_Aint sums = PLACE(window, 0, sums);
	double total;

	memset(window->own->sums, 0, sizeof(window->own->sums));
	epoch_open(window, true, 0);
	MPI_Accumulate(&own, 1, MPI_INT64_T, 0, sums, 1, MPI_INT64_T, MPI_MAX,
		       window->win);
	MPI_Accumulate(&negative, 1, MPI_INT64_T, 0, sums + 8, 1, MPI_INT64_T,
		       MPI_MIN, window->win);
	MPI_Accumulate(&own, 1, MPI_INT64_T, 0, sums + 16, 1, MPI_INT64_T,
		       MPI_BOR, window->win);
	MPI_Accumulate(&half, 1, MPI_DOUBLE, 0, sums + 24, 1, MPI_DOUBLE,
		       MPI_SUM, window->win);
	epoch_close(window, true, 0);
	memcpy(&total, &window->own->sums[3], sizeof(total));
	REQUIRE(job->rank || (window->own->sums[0] == job->size &&
			      window->own->sums[1] == -job->size &&
			      window->own->sums[2] >= job->size &&
			      total == half * job->size),
		"maximum %lld, minimum %lld, OR %lld and sum %g of %d ranks",
		(long long) window->own->sums[0],
		(long long) window->own->sums[1],
		(long long) window->own->sums[2], total, job->size);
}

/* An atomic that is lost, or run twice after a resend, skips a ticket. */
static void fetch_and_add(const struct window *window)
{
	int total = TICKETS * window->job->size;
	int *holders = job_alloc((size_t) total, sizeof(*holders));
	const int64_t one = 1;

	MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->win);
	for (int i = 0; i < TICKETS; i++) {
		int64_t ticket = -1;

		MPI_Fetch_and_op(&one, &ticket, MPI_INT64_T, 0,
				 PLACE(window, 0, ticket), MPI_SUM,
				 window->win);
		MPI_Win_flush(0, window->win);
		REQUIRE(ticket >= 0 && ticket < total, "ticket %lld of %d",
			(long long) ticket, total);
		holders[ticket]++;
	}
	MPI_Win_unlock(0, window->win);
	MPI_Allreduce(MPI_IN_PLACE, holders, total, MPI_INT, MPI_SUM,
		      MPI_COMM_WORLD);
	for (int i = 0; i < total; i++)
		REQUIRE(holders[i] == 1, "ticket %d has %d holders", i,
			holders[i]);
	free(holders);
}

/*
 * Each rank in turn is the target and the others contend. The target keeps
 * out, as Open MPI 4's btl/ofi crashes on a swap with oneself before it calls
 * the provider.
 */
static void compare_and_swap(const struct window *window, int target)
{
	const int64_t nobody = 0;
	const int64_t self = window->job->rank + 1;
	bool contends = window->job->rank != target;
	int64_t before[2] = {-1, -1};
	int64_t winners;

	for (int i = 0; contends && i < JOB_COUNT(before); i++) {
		MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window->win);
		MPI_Compare_and_swap(&self, &nobody, &before[i], MPI_INT64_T,
				     target, PLACE(window, target, winner),
				     window->win);
		MPI_Win_unlock(target, window->win);
	}
	/* The sum is the winner's number only if there is just one. */
	winners = before[0] == nobody ? self : 0;
	MPI_Allreduce(MPI_IN_PLACE, &winners, 1, MPI_INT64_T, MPI_SUM,
		      MPI_COMM_WORLD);
	if (!contends)
		return;
	REQUIRE(winners == (before[0] == nobody ? self : before[0]),
		"the swap found %lld, but the winners add up to %lld",
		(long long) before[0], (long long) winners);
	REQUIRE(before[1] == winners, "a second swap found %lld, not %lld",
		(long long) before[1], (long long) winners);
}

static void check_window(const struct job *job, bool dynamic, MPI_Info hints)
{
	static const int sizes[] = {1, 64, 1500, 8193, 70000, LARGEST};
	struct window window = {
		.job = job,
		.own = job_alloc(1, sizeof(struct exposed)),
		.bases = job_alloc((size_t) job->size, sizeof(MPI_Aint)),
	};
	MPI_Aint base = 0;

	if (dynamic) {
		MPI_Win_create_dynamic(hints, MPI_COMM_WORLD, &window.win);
		MPI_Win_attach(window.win, window.own, sizeof(*window.own));
		MPI_Get_address(window.own, &base);
	} else {
		MPI_Win_create(window.own, sizeof(*window.own), 1, hints,
			       MPI_COMM_WORLD, &window.win);
	}
	MPI_Allgather(&base, 1, MPI_AINT, window.bases, 1, MPI_AINT,
		      MPI_COMM_WORLD);
	for (int locked = 0; locked < 2; locked++) {
		for (int i = 0; i < JOB_COUNT(sizes); i++)
			put_and_get(&window, locked, sizes[i]);
		accumulate(&window, locked);
	}
	accumulate_extremes(&window);
	fetch_and_add(&window);
	for (int target = 0; target < job->size; target++)
		compare_and_swap(&window, target);
	if (dynamic)
		MPI_Win_detach(window.win, window.own);
	MPI_Win_free(&window.win);
	free(window.bases);
	free(window.own);
}

static void check_shared_window(void)
{
	MPI_Comm host;
	MPI_Aint size;
	int *own, *first;
	int unit, rank;
	MPI_Win win;

	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0,
			    MPI_INFO_NULL, &host);
	MPI_Comm_rank(host, &rank);
	MPI_Win_allocate_shared(sizeof(*own), sizeof(*own), MPI_INFO_NULL, host,
				&own, &win);
	*own = rank + 7;
	MPI_Win_fence(0, win);
	MPI_Win_shared_query(win, 0, &size, &unit, &first);
	REQUIRE(*first == 7, "the host's shared window holds %d", *first);
	MPI_Win_free(&win);
	MPI_Comm_free(&host);
}

void check_one_sided(const struct job *job)
{
	MPI_Info native;

	check_window(job, false, MPI_INFO_NULL);
	check_window(job, true, MPI_INFO_NULL);
	check_shared_window();

	/* MPICH and Intel MPI use the provider's atomics only with these. */
	MPI_Info_create(&native);
	MPI_Info_set(native, "disable_shm_accumulate", "true");
	MPI_Info_set(native, "accumulate_ordering", "none");
	MPI_Info_set(native, "which_accumulate_ops", "sum,cswap");
	check_window(job, false, native);
	MPI_Info_free(&native);
}
