/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "check.h"

#include <dirent.h>
#include <inttypes.h>
#include <rdma/fi_errno.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>

#include "job.h"

struct block {
	struct block *next;
	max_align_t bytes[];
};

static struct block *blocks;
static _Thread_local char current_case[160];
static int saved_stderr = -1;
static size_t skipped;

void note_case(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(current_case, sizeof(current_case), format, args);
	va_end(args);
}

void fail_at(struct place place, const char *format, ...)
{
	char message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	if (saved_stderr >= 0)
		printf("%s", log_release());
	if (job_rank() >= 0)
		printf("rank %d: ", job_rank());
	printf("%s:%d: %s", place.file, place.line, message);
	printf(current_case[0] ? " [%s]\n" : "%s\n", current_case);
	fflush(stdout);
	/* cmocka can only unwind the thread that runs the test. */
	if (job_rank() < 0 && gettid() == getpid())
		_fail(place.file, place.line);
	_exit(EXIT_FAILURE);
}

static const char *error_text(int64_t value)
{
	return value < 0 && value > -FI_ERRNO_MAX ? fi_strerror((int) -value)
						  : "";
}

void check_equal(struct place place, const char *what, int64_t got,
		 int64_t want)
{
	if (got != want)
		fail_at(place, "%s is %" PRId64 " %s, not %" PRId64 " %s", what,
			got, error_text(got), want, error_text(want));
}

void check_below(struct place place, const char *what, uint64_t got,
		 uint64_t limit)
{
	if (got >= limit)
		fail_at(place, "%s is %" PRIu64 ", not below %" PRIu64, what,
			got, limit);
}

void check_text(struct place place, const char *text, const char *part)
{
	if (!text || !strstr(text, part))
		fail_at(place, "\"%s\" is not in \"%s\"", part,
			text ? text : "");
}

void skip_because(const char *reason)
{
	printf("SKIP: %s\n", reason);
	skipped++;
	skip();
	abort();
}

size_t skipped_tests(void)
{
	return skipped;
}

size_t sized(size_t brief, size_t full)
{
	return getenv("UET_TEST_FULL") ? full : brief;
}

static uint64_t read_clock_ns(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (uint64_t) time.tv_sec * UET_SEC + (uint64_t) time.tv_nsec;
}

uint64_t now_ns(void)
{
	return read_clock_ns(CLOCK_MONOTONIC);
}

uint64_t cpu_used_ns(void)
{
	return read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

void sleep_ms(unsigned int ms)
{
	struct timespec left = {ms / 1000, (long) (ms % 1000 * UET_MS)};

	while (nanosleep(&left, &left))
		;
}

void *scratch(size_t len)
{
	struct block *block = calloc(1, sizeof(*block) + len);

	CHECK(block);
	block->next = blocks;
	blocks = block;
	return block->bytes;
}

void scratch_release(void)
{
	while (blocks) {
		struct block *next = blocks->next;

		free(blocks);
		blocks = next;
	}
}

static uint64_t pattern_word(uint64_t seed, size_t offset)
{
	return uet_mix(seed + 1) + offset * UINT64_C(0x13c6ef372fe94f83);
}

void pattern_fill(uint8_t *bytes, size_t len, uint64_t seed)
{
	size_t at = 0;
	uint64_t word;

	for (; at + sizeof(word) <= len; at += sizeof(word)) {
		word = pattern_word(seed, at);
		memcpy(bytes + at, &word, sizeof(word));
	}
	word = pattern_word(seed, at);
	memcpy(bytes + at, &word, len - at);
}

uint8_t *pattern(size_t len, uint64_t seed)
{
	uint8_t *bytes = scratch(len);

	pattern_fill(bytes, len, seed);
	return bytes;
}

void check_pattern(struct place place, const uint8_t *bytes, size_t len,
		   uint64_t seed)
{
	size_t at = 0;
	uint64_t word;

	for (;; at += sizeof(word)) {
		word = pattern_word(seed, at);
		if (at + sizeof(word) > len ||
		    memcmp(bytes + at, &word, sizeof(word)) != 0)
			break;
	}
	if (memcmp(bytes + at, &word, UET_MIN(len - at, sizeof(word))) != 0)
		fail_at(place, "wrong data near byte %zu of %zu", at, len);
}

bool all_zero(const uint8_t *bytes, size_t len)
{
	return !len || (!bytes[0] && !memcmp(bytes, bytes + 1, len - 1));
}

pid_t shell_start(char *script)
{
	/* A preloaded double or sanitizer is not meant for the system's tools.
	 */
	char *argv[] = {"env", "-u", "LD_PRELOAD", "sh", "-ec", script, NULL};
	pid_t child;

	MUST(posix_spawnp(&child, argv[0], NULL, NULL, argv, environ));
	return child;
}

bool shell_succeeds(pid_t child)
{
	int status;

	CHECK_EQ(waitpid(child, &status, 0), child);
	return !status;
}

void shell(const char *format, ...)
{
	char line[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	if (!shell_succeeds(shell_start(line)))
		FAIL("failed: %s", line);
}

size_t memory_bytes(const char *field)
{
	FILE *status = fopen("/proc/self/status", "re");
	size_t len = strlen(field);
	size_t kib = 0;
	char line[256];

	CHECK(status);
	while (fgets(line, sizeof(line), status))
		if (!strncmp(line, field, len) && line[len] == ':')
			kib = strtoul(line + len + 1, NULL, 10);
	fclose(status);
	CHECK(kib);
	return kib * UET_KIB;
}

bool memory_is_measurable(void)
{
#if defined(HAVE_ASAN) || defined(HAVE_TSAN)
	return false;
#else
	return true;
#endif
}

void need_plain_memory(void)
{
	if (!memory_is_measurable())
		skip_because("a sanitizer's memory hides the provider's");
}

static size_t count_entries(const char *path)
{
	DIR *dir = opendir(path);
	size_t count = 0;

	CHECK(dir);
	for (const struct dirent *entry; (entry = readdir(dir));)
		count += entry->d_name[0] != '.';
	closedir(dir);
	return count;
}

size_t count_descriptors(void)
{
	/* Less the one that reads the list. */
	return count_entries("/proc/self/fd") - 1;
}

size_t count_threads(void)
{
	return count_entries("/proc/self/task");
}

void log_capture(void)
{
	int file = memfd_create("log", MFD_CLOEXEC);

	CHECK(file >= 0);
	saved_stderr = dup(STDERR_FILENO);
	dup2(file, STDERR_FILENO);
	close(file);
}

const char *log_release(void)
{
	static char text[16384];
	ssize_t len = pread(STDERR_FILENO, text, sizeof(text) - 1, 0);

	text[UET_MAX(len, 0)] = '\0';
	dup2(saved_stderr, STDERR_FILENO);
	close(saved_stderr);
	saved_stderr = -1;
	return text;
}
