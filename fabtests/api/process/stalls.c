/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A file, a library or stderr hangs, and traffic, close and exit do not. */
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "common.h"

/* Both polling and the keeper must carry traffic. */
static void check_traffic(void)
{
	uint64_t received;

	exchange(a, b, LARGE_LEN);
	received = node_stat(b, "rx_bytes");
	POST(fi_tinject(a->ep, NULL, 0, a->peer, 1));
	/* Reading a counter makes no progress. */
	while (node_stat(b, "rx_bytes") == received)
		sleep_ms(1);
	op_ok(post_trecv(b, NULL, 0, 1));
}

static void hang_the_rotation_check(int rank)
{
	const char *key_path = use_key_file();

	PAIR();
	TRAP(key_path, .any_thread = true, .act = trap_hang);
	WAIT_UNTIL(trap_catches());
	check_traffic();
	/* The rank then closes and exits, with the file still hung. */
}

static void a_hung_key_file_stalls_nothing(void **state)
{
	run_bounded(1, hang_the_rotation_check);
}

static struct node *third;
static const char *hung_call;

static void *open_endpoint(void *arg)
{
	TRAP(hung_call, .act = trap_hang);
	MUST(fi_endpoint(third->domain, third->info, &third->ep, NULL));
	return NULL;
}

static void *rename_endpoint(void *arg)
{
	size_t len = sizeof(third->name);

	MUST(fi_endpoint(third->domain, third->info, &third->ep, NULL));
	MUST(fi_getname(&third->ep->fid, &third->name, &len));
	TRAP(hung_call, .act = trap_hang);
	MUST(fi_setname(&third->ep->fid, &third->name, len));
	return NULL;
}

static void check_traffic_beside(void *(*hang)(void *arg))
{
	pthread_t thread;

	TRAP("no call"); /* so that no earlier catch counts */
	thread = thread_start(hang, NULL);
	while (!trap_catches())
		sleep_ms(1);
	check_traffic();
	trap_clear();
	MUST(pthread_join(thread, NULL));
}

static void hang_endpoints(int rank)
{
	const char *calls[] = {use_key_file(), "bind"};

	PAIR();
	third = node_open_apart(&(struct node_options){0});
	for (size_t i = 0; i < 2 * UET_COUNT_OF(calls); i++) {
		hung_call = calls[i / 2];
		note_case("%s, way %zu", hung_call, i % 2);
		MUST(fi_close(&third->ep->fid));
		check_traffic_beside(i % 2 ? rename_endpoint : open_endpoint);
	}
}

static void an_endpoint_that_is_slow_to_open_stalls_nothing(void **state)
{
	run_bounded(1, hang_endpoints);
}

static void *register_device_memory(void *arg)
{
	struct iovec iov = {&iov, sizeof(iov)};
	struct fi_mr_attr attr = {.mr_iov = &iov,
				  .iov_count = 1,
				  .access = FI_SEND,
				  .iface = FI_HMEM_CUDA};
	struct fid_mr *mr;

	TRAP("libcuda.so.1", .act = trap_hang, .error = ENOENT);
	CHECK_EQ(fi_mr_regattr(third->domain, &attr, 0, &mr), -FI_ENOSYS);
	return NULL;
}

static void hang_the_driver(int rank)
{
	PAIR();
	third = NODE(.caps = CAPS_DATA | FI_HMEM, .mr_mode = FI_MR_HMEM);
	check_traffic_beside(register_device_memory);
}

static void loading_a_driver_stalls_nothing(void **state)
{
	run_bounded(1, hang_the_driver);
}

/* Any datagram to this process's own socket asks for a report. */
static void ask_for_a_report(void)
{
	struct sockaddr_un to = {.sun_family = AF_UNIX};
	FILE *sockets = fopen("/proc/self/net/unix", "re");
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	char line[256], prefix[32], *name = NULL;
	size_t len;

	CHECK(sockets);
	snprintf(prefix, sizeof(prefix), "@uet-stats-%d-", (int) getpid());
	while (!name && fgets(line, sizeof(line), sockets))
		name = strstr(line, prefix);
	fclose(sockets);
	CHECK(name);
	len = strcspn(name, "\n");
	memcpy(to.sun_path + 1, name + 1, len - 1);
	MUST(sendto(fd, "", 0, 0, (struct sockaddr *) &to,
		    offsetof(struct sockaddr_un, sun_path) + len));
	close(fd);
}

static void hang_the_report(int rank)
{
	PAIR();
	/* Memory to share is made by the same call as a report. */
	exchange(a, b, LARGE_LEN);
	exchange(b, a, LARGE_LEN);
	TRAP("memfd_create", .any_thread = true, .act = trap_hang);
	ask_for_a_report();
	while (!trap_catches())
		sleep_ms(1);
	exchange(a, b, LARGE_LEN);
	trap_clear();
}

static void writing_a_report_stalls_no_call(void **state)
{
	run_bounded(1, hang_the_report);
}

/* Makes stderr a full pipe, and returns its other end. */
static int block_stderr(void)
{
	int ends[2];

	MUST(pipe2(ends, O_CLOEXEC | O_NONBLOCK));
	while (write(ends[1], "\n", 1) == 1)
		continue;
	MUST(fcntl(ends[1], F_SETFL, 0));
	CHECK_EQ(dup2(ends[1], STDERR_FILENO), STDERR_FILENO);
	close(ends[1]);
	return ends[0];
}

static bool next_byte_is(int fd, char wanted)
{
	char byte;

	while (read(fd, &byte, 1) == 1) {
		if (byte != '\n')
			return byte == wanted;
	}
	return false;
}

/* The counters of a FEP that closes are printed under the lock. */
static void print_to_a_full_pipe(int rank)
{
	int reader;

	setenv("FI_UET_STATS", "1", 1);
	PAIR();
	reader = block_stderr();
	node_close(node_open_apart(&(struct node_options){0}));
	check_traffic();
	/* The line was kept. */
	for (const char *at = "uet-stats"; *at; at++)
		WAIT_UNTIL(next_byte_is(reader, *at));
	block_stderr();
	exit(EXIT_SUCCESS);
}

static void a_blocked_stderr_stalls_nothing(void **state)
{
	run_bounded(1, print_to_a_full_pipe);
}

static void print_to_a_closed_pipe(int rank)
{
	struct node_options options = {0};

	signal(SIGPIPE, SIG_DFL);
	close(block_stderr());
	setenv("FI_UET_STATS", "1", 1);
	node_close(NODE());
	setenv("FI_UET_MTU", "12", 1);
	CHECK(node_try_open(scratch(sizeof(struct node)), &options));
}

static void a_closed_stderr_raises_no_signal(void **state)
{
	run_bounded(1, print_to_a_closed_pipe);
}

SUITE(stalls, SUITE_PAIR, TEST(a_hung_key_file_stalls_nothing),
      TEST(an_endpoint_that_is_slow_to_open_stalls_nothing),
      TEST(loading_a_driver_stalls_nothing),
      TEST(writing_a_report_stalls_no_call),
      TEST(a_blocked_stderr_stalls_nothing),
      TEST(a_closed_stderr_raises_no_signal))
