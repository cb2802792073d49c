/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Atomics on memory that several processes or FEPs serve. Each server sends its
 * atomics to itself, so that all of them work on the memory at the same time.
 */
#include <complex.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#include "harness/suite.h"

#define KEY 1
#define SERVERS 2
#define WINDOW_LEN (16 * UET_KIB)
#define ELEMENTS 32
#define MAX_SIZE sizeof(long double complex)
#define DEPTH 50

/* How the elements lie in the window, and how it is registered. */
struct layout {
	const char *name;
	enum fi_datatype type;
	bool on_device;
	size_t size;
	size_t offset;
	/* If not 0, the region is two iovecs, the first of this length. */
	size_t cut;
	/* Between the two. With none, only server 0 cuts its region. */
	size_t gap;
};

static const struct layout layouts[] = {
	{"16 bytes", FI_DOUBLE_COMPLEX, .size = 16},
	{"16 bytes, aligned to 8", FI_DOUBLE_COMPLEX, .size = 16, .offset = 8},
	{"32 bytes", FI_LONG_DOUBLE_COMPLEX, .size = MAX_SIZE},
	{"8 bytes, unaligned", FI_UINT64, .size = 8, .offset = 60},
	{"4 bytes, unaligned", FI_UINT32, .size = 4, .offset = 1},
	{"across two iovecs", FI_UINT64, .size = 8, .cut = 100, .gap = 64},
	{"across adjoining iovecs", FI_UINT64, .size = 8, .cut = 100},
	{"on a device", FI_UINT64, .size = 8, .on_device = true},
};
static const struct layout *const on_device =
	&layouts[UET_COUNT_OF(layouts) - 1];
static const struct layout aligned = {"aligned", FI_UINT64, .size = 8,
				      .offset = WINDOW_LEN / 2};

static const struct layout *layout;
static uint8_t *window;
/* Called by a device copy, in the middle of an atomic. */
static void (*interrupt)(void);

union element {
	uint32_t u32;
	uint64_t u64;
	double complex c64;
	long double complex cld;
};

/* Both parts of a complex number are `value`, so a torn one shows. */
static union element element_of(uint32_t value)
{
	union element element;

	memset(&element, 0, sizeof(element));
	if (layout->type == FI_UINT32)
		element.u32 = value;
	else if (layout->type == FI_UINT64)
		element.u64 = value * (1 + (UINT64_C(1) << 32));
	else if (layout->type == FI_DOUBLE_COMPLEX)
		element.c64 = value * (1.0 + I);
	else
		element.cld = value * (1.0L + I);
	return element;
}

static uint32_t value_of(const uint8_t *bytes)
{
	union element element;

	memcpy(&element, bytes, layout->size);
	if (layout->type == FI_UINT32)
		return element.u32;
	if (layout->type == FI_UINT64) {
		CHECK_EQ(element.u64 >> 32, (uint32_t) element.u64);
		return element.u64;
	}
	if (layout->type == FI_DOUBLE_COMPLEX) {
		CHECK_EQ(cimag(element.c64), creal(element.c64));
		return (uint32_t) creal(element.c64);
	}
	CHECK_EQ(cimagl(element.cld), creall(element.cld));
	return (uint32_t) creall(element.cld);
}

static ssize_t copy_from_device(void *to, size_t len, enum fi_hmem_iface iface,
				uint64_t device, const struct iovec *iov,
				size_t count, uint64_t offset)
{
	memcpy(to, (uint8_t *) iov->iov_base + offset, len);
	if (interrupt)
		interrupt();
	return (ssize_t) len;
}

static ssize_t copy_to_device(enum fi_hmem_iface iface, uint64_t device,
			      const struct iovec *iov, size_t count,
			      uint64_t offset, const void *from, size_t len)
{
	memcpy((uint8_t *) iov->iov_base + offset, from, len);
	return (ssize_t) len;
}

static struct node *open_server(int server, const char *domain)
{
	struct fi_hmem_override_ops copies = {sizeof(copies), copy_from_device,
					      copy_to_device};
	struct node *node =
		NODE(.caps = FI_ATOMIC | FI_HMEM, .mr_mode = FI_MR_HMEM,
		     .domain = domain, .raw = true);
	uint8_t *start = window + layout->offset;
	bool cut = layout->cut && (layout->gap || !server);
	size_t len = ELEMENTS * layout->size;
	const struct iovec iov[] = {
		{start, cut ? layout->cut : len},
		{start + layout->cut + layout->gap, len - layout->cut}};
	struct fi_mr_attr attr = {.mr_iov = iov,
				  .iov_count = cut ? 2 : 1,
				  .access = ACCESS_REMOTE,
				  .requested_key = KEY,
				  .iface = layout->on_device ? FI_HMEM_CUDA
							     : FI_HMEM_SYSTEM};
	struct fid_mr *mr;

	MUST(fi_set_ops(&node->domain->fid, FI_SET_OPS_HMEM_OVERRIDE, 0,
			&copies, NULL));
	MUST(fi_mr_regattr(node->domain, &attr, 0, &mr));
	node_own(node, &mr->fid);
	node->peer = node_insert(node, &node->name);
	return node;
}

/* In a network namespace of its own, as a process in a container is. */
static struct node *open_rank(int rank)
{
	job_enter_host(rank);
	return open_server(rank, "eth0");
}

/* The error number of the next completion, or 0. Any thread may call it. */
static int next_completion(struct node *node)
{
	uint64_t deadline_ns = now_ns() + PATIENCE_NS;
	struct fi_cq_err_entry entry = {0};
	ssize_t ret;

	while ((ret = fi_cq_read(node->tx_cq, &entry, 1)) == -FI_EAGAIN)
		CHECK_BELOW(now_ns(), deadline_ns);
	if (ret == -FI_EAVAIL)
		CHECK_EQ(fi_cq_readerr(node->tx_cq, &entry, 0), 1);
	return ret == 1 ? 0 : entry.err;
}

/* Adds 1 to every element. Their old values go to `old`, unless it is NULL. */
static void post_add(struct node *node, uint8_t *old)
{
	const union element one = element_of(1);
	uint8_t ones[ELEMENTS * MAX_SIZE];

	for (size_t i = 0; i < ELEMENTS; i++)
		memcpy(ones + i * layout->size, &one, layout->size);
	if (old)
		MUST(fi_fetch_atomic(node->ep, ones, ELEMENTS, NULL, old, NULL,
				     node->peer, 0, KEY, layout->type, FI_SUM,
				     NULL));
	else
		MUST(fi_atomic(node->ep, ones, ELEMENTS, NULL, node->peer, 0,
			       KEY, layout->type, FI_SUM, NULL));
}

static uint32_t read_first(struct node *node)
{
	uint8_t old[MAX_SIZE];

	MUST(fi_fetch_atomic(node->ep, NULL, 1, NULL, old, NULL, node->peer, 0,
			     KEY, layout->type, FI_ATOMIC_READ, NULL));
	MUST(next_completion(node));
	return value_of(old);
}

/* Adds 1 to every element by a compare-and-swap, or by several. */
static void add_by_swaps(struct node *node)
{
	for (size_t at = 0; at < ELEMENTS * layout->size; at += layout->size) {
		uint32_t seen = 0, guess;

		do {
			union element compare = element_of(seen);
			union element swap = element_of(seen + 1);
			uint8_t old[MAX_SIZE];

			MUST(fi_compare_atomic(node->ep, &swap, 1, NULL,
					       &compare, NULL, old, NULL,
					       node->peer, at, KEY,
					       layout->type, FI_CSWAP, NULL));
			MUST(next_completion(node));
			guess = seen;
			seen = value_of(old);
		} while (seen != guess);
	}
}

static bool can_fetch(void)
{
	return layout->size < MAX_SIZE;
}

static size_t rounds(void)
{
	return sized(200, 5000);
}

/* Each server adds this much to every element. */
static size_t additions(void)
{
	return rounds() * (DEPTH + can_fetch()) + can_fetch();
}

static void *add_in_every_form(void *server)
{
	struct node *node = server;
	uint8_t old[ELEMENTS * MAX_SIZE];

	for (size_t round = 0; round < rounds(); round++) {
		for (int i = 0; i < DEPTH; i++)
			post_add(node, NULL);
		for (int i = 0; i < DEPTH; i++)
			MUST(next_completion(node));
		if (!can_fetch())
			continue;
		post_add(node, old);
		MUST(next_completion(node));
		for (size_t i = 0; i < ELEMENTS; i++)
			CHECK(value_of(old + i * layout->size) > round);
		CHECK(read_first(node) > value_of(old));
		if (!round)
			add_by_swaps(node);
	}
	return NULL;
}

static void map_window(const struct layout *chosen)
{
	layout = chosen;
	note_case("%s", layout->name);
	window = mmap(NULL, WINDOW_LEN, PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(window != MAP_FAILED);
}

static void check_and_unmap_window(size_t want)
{
	uint8_t *start = window + layout->offset;

	memmove(start + layout->cut, start + layout->cut + layout->gap,
		ELEMENTS * layout->size);
	for (size_t i = 0; i < ELEMENTS; i++)
		CHECK_EQ(value_of(start + i * layout->size), want);
	MUST(munmap(window, WINDOW_LEN));
}

static void adding_rank(int rank)
{
	struct node *node = open_rank(rank);

	job_barrier(1);
	add_in_every_form(node);
}

static void two_processes_lose_no_update(void **state)
{
	need_hosts();
	for (size_t i = 0; i < UET_COUNT_OF(layouts); i++) {
		map_window(&layouts[i]);
		job_run(SERVERS, adding_rank);
		check_and_unmap_window(SERVERS * additions());
	}
}

/* Each interface has a worker of its own, so their threads run at once. */
static void rank_with_two_interfaces(int rank)
{
	struct node *first, *second;
	pthread_t thread;

	job_enter_host(0);
	setenv("FI_UET_IFACE", "eth0,lo", 1);
	first = open_server(0, "eth0");
	second = open_server(1, "lo");
	MUST(pthread_create(&thread, NULL, add_in_every_form, second));
	add_in_every_form(first);
	MUST(pthread_join(thread, NULL));
}

static void two_interfaces_of_a_process_lose_no_update(void **state)
{
	need_hosts();
	map_window(on_device);
	job_run(1, rank_with_two_interfaces);
	check_and_unmap_window(SERVERS * additions());
}

static void reading_rank(int rank)
{
	MUST(mprotect(window, WINDOW_LEN, PROT_READ));
	CHECK_EQ(read_first(open_rank(rank)), 0);
}

static void reads_work_on_read_only_pages(void **state)
{
	need_hosts();
	for (size_t i = 0; i < UET_COUNT_OF(layouts); i++) {
		if (layouts[i].size == MAX_SIZE)
			continue;
		map_window(&layouts[i]);
		job_run(1, reading_rank);
		check_and_unmap_window(0);
	}
}

static void stop_self(void)
{
	interrupt = NULL;
	job_reach(1);
	raise(SIGSTOP);
}

static int add_once(struct node *node)
{
	post_add(node, NULL);
	return next_completion(node);
}

static void rank_with_a_killed_holder(int rank)
{
	struct node *node = open_rank(rank);

	if (rank)
		job_await_exit(0);
	else
		interrupt = job_die;
	MUST(add_once(node));
}

static void a_killed_holder_leaves_the_lock_free(void **state)
{
	need_hosts();
	map_window(on_device);
	job_run(2, rank_with_a_killed_holder);
	check_and_unmap_window(1);
}

static void outlast_the_stopped_holder(struct node *node)
{
	const char *log;
	int error;

	job_await(0, 1);
	log_capture();
	error = add_once(node);
	log = log_release();
	CHECK(error);
	CHECK_TEXT(log, "seems to be stopped, so this process waits");
	CHECK_TEXT(log, "so such atomics fail here");

	layout = &aligned;
	MUST(add_once(open_server(1, "eth0")));
	layout = on_device;

	job_signal(0, SIGCONT);
	job_await(0, 2);
	MUST(add_once(node));
}

static void rank_with_a_stopped_holder(int rank)
{
	if (rank) {
		setenv("FI_UET_PEER_TIMEOUT", "7s", 1);
		outlast_the_stopped_holder(open_rank(rank));
		return;
	}
	interrupt = stop_self;
	MUST(add_once(open_rank(rank)));
	job_reach(2);
}

static void a_stopped_holder_is_reported_and_not_awaited_for_ever(void **state)
{
	need_hosts();
	map_window(on_device);
	job_run(2, rank_with_a_stopped_holder);
	check_and_unmap_window(2);
}

SUITE(shared_atomics, SUITE_OTHER, TEST(two_processes_lose_no_update),
      TEST(two_interfaces_of_a_process_lose_no_update),
      TEST(reads_work_on_read_only_pages),
      TEST(a_killed_holder_leaves_the_lock_free),
      TEST(a_stopped_holder_is_reported_and_not_awaited_for_ever))
