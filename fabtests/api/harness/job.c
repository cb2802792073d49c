/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "job.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>

struct rank {
	_Atomic pid_t pid;
	atomic_int stage;
	atomic_bool published, dying, gone;
	struct name name;
};

static struct rank *table; /* shared by all ranks */
static int rank_count;
static int own_rank = -1;

int job_rank(void)
{
	return own_rank;
}

static _Noreturn void run_rank(int rank, void (*body)(int rank))
{
	own_rank = rank;
	table[rank].pid = getpid();
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* cmocka's handlers would carry on with the next test in this copy. */
	signal(SIGSEGV, SIG_DFL);
	signal(SIGBUS, SIG_DFL);
	signal(SIGFPE, SIG_DFL);
	signal(SIGILL, SIG_DFL);
	body(rank);
	node_close_all();
	exit(EXIT_SUCCESS);
}

/* Returns the first rank that failed, having ended the others, or -1. */
static int reap(const pid_t *pids, int *first_status)
{
	int failed = -1;

	for (int left = rank_count; left; left--) {
		int status, rank = 0;
		pid_t pid = wait(&status);

		while (rank < rank_count - 1 && pids[rank] != pid)
			rank++;
		table[rank].gone = true;
		if (!status || table[rank].dying || failed >= 0)
			continue;
		failed = rank;
		*first_status = status;
		for (int other = 0; other < rank_count; other++)
			if (!table[other].gone)
				kill(pids[other], SIGKILL);
	}
	return failed;
}

/* Once for all ranks, since libfabric reads /proc/kallsyms when it starts. */
static void load_providers(void)
{
	struct fi_param *params;
	int count;

	MUST(fi_getparams(&params, &count));
	fi_freeparams(params);
}

void job_run(int ranks, void (*body)(int rank))
{
	size_t len = JOB_MAX_RANKS * sizeof(*table);
	pid_t pids[JOB_MAX_RANKS] = {0};
	int failed, status = 0;

	CHECK(ranks <= JOB_MAX_RANKS);
	table = mmap(NULL, len, PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(table != MAP_FAILED);
	rank_count = ranks;
	load_providers();
	fflush(NULL);
	for (int rank = 0; rank < ranks; rank++) {
		pids[rank] = fork();
		CHECK(pids[rank] >= 0);
		if (!pids[rank])
			run_rank(rank, body);
	}
	failed = reap(pids, &status);
	munmap(table, len);
	if (failed >= 0)
		FAIL("rank %d failed: %s", failed,
		     WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
					 : "see above");
}

void job_die(void)
{
	table[own_rank].dying = true;
	raise(SIGKILL);
	_exit(EXIT_FAILURE);
}

void job_await_exit(int rank)
{
	WAIT_UNTIL(table[rank].gone);
}

void job_signal(int rank, int number)
{
	CHECK(table[rank].pid > 0 && !table[rank].gone);
	MUST(kill(table[rank].pid, number));
}

void job_reach(int stage)
{
	table[own_rank].stage = stage;
}

bool job_reached(int rank, int stage)
{
	return table[rank].stage >= stage;
}

void job_await(int rank, int stage)
{
	WAIT_UNTIL(job_reached(rank, stage));
}

void job_barrier(int stage)
{
	job_reach(stage);
	for (int rank = 0; rank < rank_count; rank++)
		job_await(rank, stage);
}

void job_publish(const struct node *node)
{
	table[own_rank].name = node->name;
	table[own_rank].published = true;
}

const struct name *job_name(int rank)
{
	WAIT_UNTIL(table[rank].published);
	return &table[rank].name;
}

fi_addr_t job_lookup(struct node *node, int rank)
{
	return node_insert(node, job_name(rank));
}

struct node *job_connect(const struct node_options *options, int peer)
{
	struct node *node = node_open(options);

	job_publish(node);
	node->peer = job_lookup(node, peer);
	return node;
}

void job_enter_host(int host)
{
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "/run/netns/netlab-h%d", host);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	CHECK(fd >= 0);
	MUST(setns(fd, CLONE_NEWNET));
	close(fd);
	/* Containers may refuse this; /sys then lists the outer devices. */
	if (!unshare(CLONE_NEWNS) &&
	    !mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL))
		mount("lab", "/sys", "sysfs", 0, NULL);
	unsetenv("FI_UET_IFACE");
}

void host_drop(int host, const char *match)
{
	shell("ip netns exec netlab-h%d nft 'add table ip fault;"
	      "add chain ip fault c "
	      "{type filter hook prerouting priority -450;};"
	      "add rule ip fault c ip protocol udp %s counter drop'",
	      host, match);
}

void host_heal(int host, bool bit)
{
	if (bit)
		shell("ip netns exec netlab-h%d nft list table ip fault |"
		      "grep -q 'counter packets [1-9]'",
		      host);
	shell("ip netns exec netlab-h%d nft flush ruleset", host);
}

void need_hosts(void)
{
	if (!getenv("UET_LAB_INSIDE") || access("/run/netns/netlab-h1", F_OK))
		skip_because("needs the two hosts that field.test makes");
	shell("for h in netlab-h0 netlab-h1; do "
	      "ip -n $h link set eth0 mtu 1500;"
	      "ip netns exec $h nft flush ruleset; done");
}
