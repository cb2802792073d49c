/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Usage: api_test [SUITE[.PATTERN]]...
 * Without arguments, runs the suites of kind SUITE_PAIR. Each suite has a
 * process of its own, so that a crash or a setting stays there.
 */
#include "suite.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define EXIT_SKIP 77

static struct suite *suites;
static const char *running;
static uint64_t test_start_ns;
static size_t tests_ended;
static bool any_passed, any_failed;

void suite_register(struct suite *suite)
{
	struct suite **link = &suites;

	while (*link)
		link = &(*link)->next;
	*link = suite;
}

const char *suite_name(void)
{
	return running;
}

int suite_teardown(void **state)
{
	tests_ended++;
	note_case("%s", "");
	node_close_all();
	if (now_ns() - test_start_ns > UET_SEC)
		printf("took %.1f s\n",
		       (double) (now_ns() - test_start_ns) / UET_SEC);
	test_start_ns = now_ns();
	return 0;
}

static int run_group(const struct suite *suite, const char *pattern)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	running = suite->name;
	test_start_ns = now_ns();
	cmocka_set_test_filter(pattern);
	if (_cmocka_run_group_tests(suite->name, suite->tests, suite->count,
				    NULL, NULL))
		return EXIT_FAILURE;
	if (!tests_ended) {
		printf("No test of %s matches the pattern.\n", suite->name);
		return EXIT_FAILURE;
	}
	return skipped_tests() == tests_ended ? EXIT_SKIP : EXIT_SUCCESS;
}

static void run_suite(const struct suite *suite, const char *pattern)
{
	uint64_t start_ns = now_ns();
	pid_t child = fork();
	int status = -1;
	bool skipped;

	if (!child)
		exit(run_group(suite, pattern));
	if (child > 0)
		waitpid(child, &status, 0);
	skipped = WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SKIP;
	any_passed |= !status;
	any_failed |= status && !skipped;
	printf("%s: suite %s, %.1f s\n",
	       skipped ? "SKIP" : (status ? "FAIL" : "PASS"), suite->name,
	       (double) (now_ns() - start_ns) / UET_SEC);
}

static void run_named(char *name)
{
	const struct suite *suite = suites;
	char *dot = strchr(name, '.');

	if (dot)
		*dot = '\0';
	while (suite && strcmp(suite->name, name) != 0)
		suite = suite->next;
	if (suite) {
		run_suite(suite, dot ? dot + 1 : NULL);
		return;
	}
	printf("No suite is named %s. There are:", name);
	for (suite = suites; suite; suite = suite->next)
		printf(" %s", suite->name);
	printf("\n");
	any_failed = true;
}

int main(int argc, char **argv)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	/* Never the machine's own network, unless the caller chooses it. */
	if (!getenv("UET_TEST_DOMAIN_A"))
		setenv("FI_UET_IFACE", "lo", 0);
	/* Spares each rank the start-up of the other providers. */
	if (provider_is_uet())
		setenv("FI_PROVIDER", "uet", 0);
	for (int i = 1; i < argc; i++)
		run_named(argv[i]);
	for (const struct suite *suite = suites; suite; suite = suite->next)
		if (argc == 1 && suite->kind == SUITE_PAIR)
			run_suite(suite, NULL);
	if (any_failed)
		return EXIT_FAILURE;
	return any_passed ? EXIT_SUCCESS : EXIT_SKIP;
}
