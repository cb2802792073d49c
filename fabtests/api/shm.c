/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Ranks of one host: when they share memory, and what a bad one can do. */
#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "harness/suite.h"
#include "ofi/compat.h"

#define KEY 1
#define ACCOUNT_NOBODY 65534
#define RANKS 64
#define DOOMED_RANKS 12
/* The network would take 8 s to be sure that a port stays closed. */
#define AT_ONCE_NS (4 * UET_SEC)

/* Calls `visit`, unless NULL, for each mapping of ours. Returns their bytes. */
static size_t visit_shared_memory(void (*visit)(uint8_t *bytes, size_t len))
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[512];
	size_t total = 0;

	CHECK(maps);
	while (fgets(line, sizeof(line), maps)) {
		char *dash;
		uintptr_t start = strtoull(line, &dash, 16);
		size_t len = strtoull(dash + 1, NULL, 16) - start;

		if (!strstr(line, "/memfd:uet "))
			continue;
		total += len;
		if (visit)
			visit((uint8_t *) start, len);
	}
	fclose(maps);
	return total;
}

/* As a container's profile does. */
static void forbid(long call)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			 offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = {UET_COUNT_OF(rules), rules};

	MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

/* Both ranks call it. */
static void trade(struct node *node)
{
	for (size_t i = 0; i < test_length_count; i++) {
		size_t len = test_lengths[i];
		uint8_t *in = scratch(len);
		struct op *rx = post_recv(node, in, len);

		op_ok(post_send(node, pattern(len, i), len));
		op_ok(rx);
		CHECK_PATTERN(in, len, i);
	}
}

enum way {
	BY_NETWORK,
	BY_TWO_COPIES,
	BY_MEMORY
};

/* What rank 1 does to itself first, and how its messages then arrive. */
static struct hindrance {
	void (*apply)(void);
	long call; /* or the system call that it is denied */
	enum way way;
} hindrance;

static void trade_despite_hindrance(int rank)
{
	struct node *node;

	if (rank == 1 && hindrance.apply)
		hindrance.apply();
	if (rank == 1 && hindrance.call)
		forbid(hindrance.call);
	node = CONNECT(1 - rank);
	trade(node);
	job_barrier(1);
	if (hindrance.way == BY_NETWORK)
		CHECK(node_stat(node, "tx_bursts"));
	else
		CHECK_EQ(node_stat(node, "tx_bursts"), 0);
	if (rank == 1 && hindrance.way == BY_TWO_COPIES)
		CHECK_EQ(node_stat(node, "shm_single_copy_bytes"), 0);
	job_barrier(2);
}

static void run_with(struct hindrance given)
{
	hindrance = given;
	job_run(2, trade_despite_hindrance);
}

static void ranks_share_memory_by_default(void **state)
{
	run_with((struct hindrance){.way = BY_MEMORY});
}

static void a_process_copies_long_messages_to_itself_once(void **state)
{
	PAIR();
	exchange(a, b, 4 * UET_MIB);
	CHECK(node_stat(b, "shm_single_copy_bytes") > 3 * UET_MIB);
}

static void turn_it_off(void)
{
	setenv("FI_UET_SHM", "0", 1);
}

static void one_rank_can_keep_both_on_the_network(void **state)
{
	run_with((struct hindrance){.apply = turn_it_off});
}

static int permit(struct node *node, bool permitted)
{
	return fi_setopt(&node->ep->fid, FI_OPT_ENDPOINT,
			 UET_FI_OPT_SHARED_MEMORY_PERMITTED, &permitted,
			 sizeof(permitted));
}

static void forbid_by_option(struct node *node)
{
	MUST(permit(node, false));
}

static void change_mind(struct node *node)
{
	MUST(permit(node, false));
	MUST(permit(node, true));
}

static bool talk_by_memory(struct node *one, struct node *other)
{
	one->peer = node_insert(one, &other->name);
	other->peer = node_insert(other, &one->name);
	exchange(one, other, LARGE_LEN);
	exchange(other, one, LARGE_LEN);
	return node_stat(one, "shm_conduits");
}

static void an_option_keeps_one_endpoint_on_the_network(void **state)
{
	struct node *plain = NODE(),
		    *undecided = NODE(.before_enable = change_mind);
	struct node *drawn = NODE(.before_enable = forbid_by_option);
	struct node *server = NODE(.host = "127.0.0.1", .service = "6001",
				   .before_enable = forbid_by_option);

	CHECK(!talk_by_memory(drawn, plain));
	CHECK(!talk_by_memory(server, plain));
	CHECK(talk_by_memory(undecided, plain));
	CHECK_EQ(permit(plain, false), -FI_EOPBADSTATE);
	MUST(permit(plain, true));
}

static void become_nobody(void)
{
	MUST(setresuid(ACCOUNT_NOBODY, ACCOUNT_NOBODY, ACCOUNT_NOBODY));
}

static void another_user_takes_the_network(void **state)
{
	if (!shell_succeeds(shell_start("setpriv --reuid 65534 true")))
		skip_because("this namespace has one user only");
	run_with((struct hindrance){.apply = become_nobody});
}

static void forbid_files(void)
{
	MUST(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096}));
}

static void a_sandbox_gets_the_next_best_way(void **state)
{
	run_with((struct hindrance){.call = SYS_process_vm_readv,
				    .way = BY_TWO_COPIES});
	run_with((struct hindrance){.call = SYS_memfd_create});
	run_with((struct hindrance){.call = SYS_accept4});
	run_with((struct hindrance){.call = SYS_listen});
	run_with((struct hindrance){.call = SYS_ftruncate});
	run_with((struct hindrance){.apply = forbid_files});
}

static void trade_across_namespaces(int rank)
{
	struct node *node;

	job_enter_host(rank);
	node = CONNECT(1 - rank);
	trade(node);
	CHECK_EQ(node_stat(node, "shm_conduits"), 0);
	job_barrier(1);
}

static void another_network_namespace_takes_the_network(void **state)
{
	need_hosts();
	job_run(2, trade_across_namespaces);
}

static void *die_soon(void *unused)
{
	usleep(uet_mix(job_rank()) % 20000);
	job_die();
}

/* Sends and serves until it is killed, at an instant that its rank chooses. */
static void work_until_killed(int rank)
{
	struct node *node = CONNECT(0);
	uint8_t *bytes = pattern(LARGE_LEN, rank);
	pthread_t killer;

	node_expose(node, scratch(LARGE_LEN), LARGE_LEN, ACCESS_REMOTE, KEY);
	job_reach(1);
	while (!job_reached(0, rank))
		sleep_ms(1);
	MUST(pthread_create(&killer, NULL, die_soon, NULL));
	for (size_t i = 0;; i++) {
		op_ok(post_tsend(node, bytes, i % 2 ? LARGE_LEN : 8, rank));
		op_ok(post_write(node, bytes, LARGE_LEN, 0, KEY));
	}
}

/* Every message that succeeds is whole. Returns when an operation has failed.
 */
static void work_with(struct node *node, int rank)
{
	uint8_t *in = scratch(LARGE_LEN), *out = scratch(LARGE_LEN);
	uint64_t start_ns = now_ns();
	struct op *rx = NULL;
	int error = 0;

	for (size_t i = 0; !error; i++) {
		if (rx && rx->done && !rx->entry.err)
			CHECK_PATTERN(in, rx->entry.len, rank);
		if (!rx || rx->done)
			rx = post_trecv(node, in, LARGE_LEN, rank);
		start_ns = now_ns();
		error = op_wait(
			i % 2 ? post_write(node, out, LARGE_LEN, 0, KEY)
			      : post_read(node, out, LARGE_LEN, 0, KEY));
	}
	CHECK(op_wait(post_send(node, out, 8)));
	if (!rx->done)
		fi_cancel(&node->ep->fid, rx);
	op_wait(rx);
	CHECK_BELOW(now_ns() - start_ns, AT_ONCE_NS);
}

static void outlive_the_others(int rank)
{
	struct node *node;

	if (rank) {
		work_until_killed(rank);
		return;
	}
	node = NODE();
	node_expose(node, scratch(LARGE_LEN), LARGE_LEN, ACCESS_REMOTE, KEY);
	job_publish(node);
	for (int peer = 1; peer <= DOOMED_RANKS; peer++) {
		note_case("rank %d", peer);
		node->peer = job_lookup(node, peer);
		job_await(peer, 1);
		job_reach(peer);
		work_with(node, peer);
	}
	WAIT_UNTIL(!visit_shared_memory(NULL));
}

static void a_rank_may_be_killed_at_any_instant(void **state)
{
	job_run(1 + DOOMED_RANKS, outlive_the_others);
	shell("test -z \"$(ls -A /dev/shm)\" && ! grep uet-shm /proc/net/unix");
}

static void scribble(uint8_t *bytes, size_t len)
{
	pattern_fill(bytes, len, 7);
}

static void endure_scribbling(int rank)
{
	struct node *node = CONNECT(1 - rank);
	struct op *tx = NULL;
	uint64_t start_ns;

	trade(node);
	if (rank == 0)
		tx = post_tsend(node, scratch(LARGE_LEN), LARGE_LEN, 1);
	else
		await_arrival(node, 1, 0);
	job_barrier(1);
	start_ns = now_ns();
	if (rank == 1) {
		/* Another thread may unmap the memory once it is damaged. */
		job_signal(0, SIGSTOP);
		CHECK(visit_shared_memory(scribble));
		job_signal(0, SIGCONT);
	} else {
		CHECK(op_wait(tx));
		CHECK_BELOW(now_ns() - start_ns, AT_ONCE_NS);
	}
	job_barrier(2);
}

static void overwritten_memory_fails_operations_at_once(void **state)
{
	job_run(2, endure_scribbling);
}

/* Enough in packets to go round each ring, so that all its pages are touched.
 */
#define ROUNDS 8
#define ROUND_LEN (8 * UET_KIB)

static void meet_all(struct node *node)
{
	node_expose(node, scratch(ROUND_LEN), ROUND_LEN, ACCESS_REMOTE, KEY);
	job_publish(node);
	for (int peer = 0; peer < RANKS; peer++)
		CHECK_EQ(job_lookup(node, peer), peer);
}

static void write_to_all(struct node *node, const uint8_t *bytes, size_t len)
{
	struct op *ops[RANKS];

	for (node->peer = 0; node->peer < RANKS; node->peer++)
		ops[node->peer] = post_write(node, bytes, len, 0, KEY);
	for (int peer = 0; peer < RANKS; peer++)
		op_ok(ops[peer]);
}

static void fill_all_rings(int rank)
{
	struct node *node = NODE();
	uint8_t *out = pattern(ROUND_LEN, 1);
	size_t before = memory_bytes("RssAnon"), used;

	meet_all(node);
	for (int round = 0; round < ROUNDS; round++)
		write_to_all(node, out, ROUND_LEN);
	job_barrier(1);
	CHECK_EQ(node_stat(node, "tx_bursts"), 0);
	used = visit_shared_memory(NULL) + memory_bytes("RssAnon") - before;
	if (rank == 0)
		printf("a rank maps and allocates %zu KiB\n", used / UET_KIB);
	CHECK_BELOW(used, 16 * UET_MIB);
	job_barrier(2);
}

static void sixty_four_ranks_take_under_16_mib_each(void **state)
{
	struct rlimit files;

	need_plain_memory();
	/* Under a limit of 1024, some lanes start on the network. */
	MUST(getrlimit(RLIMIT_NOFILE, &files));
	files.rlim_cur = files.rlim_max;
	MUST(setrlimit(RLIMIT_NOFILE, &files));
	job_run(RANKS, fill_all_rings);
}

/* Root may have any number of descriptors in flight. */
/* Each wait may then begin with a yield, unless the host has many CPUs. */
static void sleep_through_all_to_alls(int rank)
{
	struct node *node = NODE(.wait = FI_WAIT_UNSPEC, .raw = true);
	struct fi_cq_tagged_entry entry;
	uint64_t in[RANKS];

	meet_all(node);
	for (uint64_t round = 0; round < ROUNDS; round++) {
		const uint64_t out = round * RANKS + rank;

		for (int peer = 0; peer < RANKS; peer++) {
			MUST(fi_trecv(node->ep, &in[peer], sizeof(out), NULL,
				      peer, round, 0, OP()));
			POST(fi_tinject(node->ep, &out, sizeof(out), peer,
					round));
		}
		for (int peer = 0; peer < RANKS; peer++)
			CHECK_EQ(fi_cq_sread(node->rx_cq, &entry, 1, NULL,
					     PATIENCE_NS / UET_MS),
				 1);
		for (int peer = 0; peer < RANKS; peer++)
			CHECK_EQ(in[peer], round * RANKS + peer);
	}
	CHECK_EQ(fi_cq_sread(node->rx_cq, &entry, 1, NULL, 20), -FI_EAGAIN);
	job_barrier(1);
}

static void sixty_four_ranks_that_sleep_miss_no_message(void **state)
{
	job_run(RANKS, sleep_through_all_to_alls);
}

static void take_stock_limits(void)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3,
						  0};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

	MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, 1024}));
	MUST(syscall(SYS_capset, &header, none));
}

static bool writes_through_memory(struct node *node, const uint8_t *bytes)
{
	uint64_t before = node_stat(node, "shm_tx_packets");

	sleep_ms(100);
	write_to_all(node, bytes, 8);
	return node_stat(node, "shm_tx_packets") - before >= RANKS;
}

static void connect_all_at_once(int rank)
{
	struct node *node;
	uint8_t *bytes = scratch(8);

	take_stock_limits();
	node = NODE();
	meet_all(node);
	job_barrier(1);
	for (int round = 0; !writes_through_memory(node, bytes); round++)
		CHECK_BELOW(round, 100);
	job_barrier(2);
}

static void sixty_four_ranks_share_memory_under_stock_limits(void **state)
{
	need_plain_memory();
	job_run(RANKS, connect_all_at_once);
}

#define TIMED_SENDS 200

static enum fi_wait_obj wait_kind;
static _Atomic uint64_t completed_ns;

static void sleep_on_descriptor(struct node *node)
{
	struct pollfd waiting = {.events = POLLIN};
	struct fid *fid = &node->tx_cq->fid;
	struct fi_cq_tagged_entry entry;

	MUST(fi_control(fid, FI_GETWAIT, &waiting.fd));
	while (fi_cq_read(node->tx_cq, &entry, 1) != 1) {
		if (!fi_trywait(node->fabric, &fid, 1))
			CHECK_EQ(poll(&waiting, 1, PATIENCE_NS / UET_MS), 1);
	}
}

static void *sleep_for_completions(void *arg)
{
	struct fi_cq_tagged_entry entry;
	struct node *node = arg;

	for (int i = 0; i < TIMED_SENDS; i++) {
		if (wait_kind == FI_WAIT_FD)
			sleep_on_descriptor(node);
		else
			CHECK_EQ(fi_cq_sread(node->tx_cq, &entry, 1, NULL,
					     PATIENCE_NS / UET_MS),
				 1);
		completed_ns = now_ns();
	}
	return NULL;
}

/* The keeper would find a completion too, but only after a millisecond. */
static bool completes_promptly(struct node *node, const uint8_t *bytes)
{
	uint64_t start_ns;

	sleep_ms(3);
	start_ns = now_ns();
	MUST(fi_send(node->ep, bytes, 8, NULL, node->peer, OP()));
	while (completed_ns < start_ns)
		usleep(100);
	return completed_ns - start_ns < UET_MS * 3 / 4;
}

static void send_while_a_thread_sleeps(int rank)
{
	struct node *node = CONNECT(1 - rank, .wait = wait_kind, .raw = true);
	uint8_t *bytes = scratch(8);
	pthread_t sleeper;
	int late = 0;

	if (rank == 1) {
		while (!job_reached(0, 1))
			sleep_ms(1);
		return;
	}
	MUST(pthread_create(&sleeper, NULL, sleep_for_completions, node));
	for (int i = 0; i < TIMED_SENDS; i++)
		late += !completes_promptly(node, bytes);
	MUST(pthread_join(sleeper, NULL));
	job_reach(1);
	printf("%d of %d completions were late\n", late, TIMED_SENDS);
	/* A busy host delays many. */
	CHECK_BELOW(late, TIMED_SENDS * 9 / 10);
}

static void a_completion_wakes_a_thread_that_slept_before_the_post(void **state)
{
	wait_kind = FI_WAIT_UNSPEC;
	job_run(2, send_while_a_thread_sleeps);
	wait_kind = FI_WAIT_FD;
	job_run(2, send_while_a_thread_sleeps);
}

SUITE(shm, SUITE_OTHER, TEST(ranks_share_memory_by_default),
      TEST(one_rank_can_keep_both_on_the_network),
      TEST(an_option_keeps_one_endpoint_on_the_network),
      TEST(another_user_takes_the_network),
      TEST(a_sandbox_gets_the_next_best_way),
      TEST(another_network_namespace_takes_the_network),
      TEST(a_rank_may_be_killed_at_any_instant),
      TEST(overwritten_memory_fails_operations_at_once),
      TEST(sixty_four_ranks_take_under_16_mib_each),
      TEST(sixty_four_ranks_that_sleep_miss_no_message),
      TEST(sixty_four_ranks_share_memory_under_stock_limits),
      TEST(a_completion_wakes_a_thread_that_slept_before_the_post),
      TEST(a_process_copies_long_messages_to_itself_once))
