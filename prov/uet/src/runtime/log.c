/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The queue of log lines, and the thread that empties it. */
#include "runtime/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/rng.h"
#include "runtime/lock.h"
#include "runtime/system.h"
#include "runtime/thread.h"

/* Holds the counters of a hundred FEPs. Its pages cost nothing until used. */
#define QUEUE_BYTES (512 * UET_KIB)
#define TEXT_LEN 1024
#define PATIENCE_NS UET_SEC
#define FLUSH_STEP_NS (100 * UET_US)

struct line {
	struct uet_log_source source; /* no function: for stderr */
	size_t size;		      /* up to the next line */
	char text[];
};

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
/*
 * Guarded by `queue_lock`. It is static, so that a lack of memory can be
 * reported too.
 */
static struct {
	_Alignas(struct line) char bytes[QUEUE_BYTES];
	size_t head, tail; /* offsets of the first line, and past the last */
	size_t dropped;	   /* lines that did not fit */
	bool has_writer;   /* a thread is emptying the queue */
} queue;
/* When the writer began its current line; 0 if there is no writer. */
static _Atomic uint64_t writing_since_ns;
/* Lines are queued, and no thread could be started for them. */
static atomic_bool stranded;
/* In whose name libfabric logs. It is set before `attachments` rises. */
static const struct fi_provider *_Atomic log_provider;
static atomic_int attachments;

/* A child starts with an empty queue, as the parent writes the queued lines. */
static void after_fork_in_child(void)
{
	pthread_mutex_init(&queue_lock, NULL);
	queue.head = queue.tail = queue.dropped = 0;
	queue.has_writer = false;
	writing_since_ns = 0;
	stranded = false;
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, after_fork_in_child);
}

/* False too if its reader has gone, when a write would raise SIGPIPE. */
static bool stderr_has_room(int timeout_ms)
{
	struct pollfd out = {.fd = STDERR_FILENO, .events = POLLOUT};

	return poll(&out, 1, timeout_ms) == 1 && out.revents == POLLOUT;
}

/*
 * Bypasses stdio: a stuck write there would hold stderr's lock, and so block
 * the application's own printing.
 */
static void write_stderr(const char *text, int timeout_ms)
{
	size_t left = strlen(text);

	while (left && stderr_has_room(timeout_ms)) {
		ssize_t written = write(STDERR_FILENO, text, left);

		if (written < 0 && errno != EAGAIN && errno != EINTR)
			return;
		text += UET_MAX(written, 0);
		left -= UET_MAX(written, 0);
	}
}

static void write_line(const struct line *line, int timeout_ms)
{
	const struct uet_log_source *source = &line->source;

	if (!source->function) {
		write_stderr(line->text, timeout_ms);
		return;
	}
	/* libfabric does take stdio's lock, so wait for room first. */
	if (stderr_has_room(timeout_ms) || timeout_ms < 0)
		fi_log(log_provider, source->level, source->subsystem,
		       source->function, source->line, "%s\n", line->text);
}

static void append(const struct uet_log_source *source, const char *text)
{
	size_t len = strlen(text) + 1, unit = _Alignof(struct line);
	size_t size = uet_div_up(sizeof(struct line) + len, unit) * unit;
	struct line *line = (struct line *) (queue.bytes + queue.tail);

	if (size > QUEUE_BYTES - queue.tail) {
		queue.dropped++;
		return;
	}
	line->source = source ? *source : (struct uet_log_source){0};
	line->size = size;
	memcpy(line->text, text, len);
	queue.tail += size;
}

/* The queue starts again at its front, with a note if lines did not fit. */
static void rewind_queue(void)
{
	char note[80];

	queue.head = queue.tail = 0;
	if (!queue.dropped)
		return;
	snprintf(note, sizeof(note),
		 "uet: %zu lines were dropped while stderr was blocked\n",
		 queue.dropped);
	queue.dropped = 0;
	append(NULL, note);
}

/*
 * Called under the queue's lock, and releases it for each write. That is safe
 * because other threads only append.
 */
static void write_all(int timeout_ms)
{
	while (queue.head != queue.tail) {
		const struct line *line =
			(const struct line *) (queue.bytes + queue.head);

		writing_since_ns = uet_system_now_ns();
		uet_unlock(&queue_lock, UET_LOCK_LOG);
		write_line(line, timeout_ms);
		uet_lock(&queue_lock, UET_LOCK_LOG);
		queue.head += line->size;
		if (queue.head == queue.tail)
			rewind_queue();
	}
	queue.has_writer = false;
	writing_since_ns = 0;
}

static void *run_writer(void *arg)
{
	pthread_setname_np(pthread_self(), "uet-log");
	uet_lock(&queue_lock, UET_LOCK_LOG);
	write_all(-1);
	uet_unlock(&queue_lock, UET_LOCK_LOG);
	return NULL;
}

static void queue_line(const struct uet_log_source *source, const char *text,
		       bool awaited)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int saved_errno = errno;

	/* A signal handler has called exit() in the middle of this function. */
	if (uet_lock_is_held(UET_LOCK_LOG))
		return;
	pthread_once(&once, watch_forks);
	uet_lock(&queue_lock, UET_LOCK_LOG);
	append(source, text);
	if (!queue.has_writer) {
		queue.has_writer = !uet_thread_start(NULL, run_writer, NULL);
		stranded = !queue.has_writer;
		writing_since_ns = stranded ? 0 : uet_system_now_ns();
	}
	if (awaited || stranded)
		uet_section_flush_log_after();
	uet_unlock(&queue_lock, UET_LOCK_LOG);
	errno = saved_errno;
}

void uet_log_write_stranded(void)
{
	if (uet_likely(!stranded) || uet_lock_is_held(UET_LOCK_LOG))
		return;
	uet_section_enter();
	uet_lock(&queue_lock, UET_LOCK_LOG);
	if (atomic_exchange(&stranded, false)) {
		queue.has_writer = true;
		write_all(0);
	}
	uet_unlock(&queue_lock, UET_LOCK_LOG);
	uet_section_leave();
}

void uet_log_flush(void)
{
	const struct timespec step = uet_timespec(FLUSH_STEP_NS);
	uint64_t start_ns = uet_system_now_ns(), since_ns;

	uet_log_write_stranded();
	while ((since_ns = writing_since_ns) &&
	       uet_system_now_ns() < UET_MIN(start_ns, since_ns) + PATIENCE_NS)
		nanosleep(&step, NULL);
}

static bool is_enabled(const struct uet_log_source *source)
{
	return attachments &&
	       fi_log_enabled(log_provider, source->level, source->subsystem);
}

void uet_log_to_libfabric(const struct uet_log_source *source,
			  const char *format, ...)
{
	char text[TEXT_LEN];
	va_list args;

	if (!is_enabled(source))
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	queue_line(source, text, true);
}

static void queue_alert(const struct uet_log_source *source, const char *text,
			bool awaited)
{
	char line[sizeof("uet: \n") + TEXT_LEN];

	if (is_enabled(source)) {
		queue_line(source, text, awaited);
		return;
	}
	snprintf(line, sizeof(line), "uet: %.*s\n", TEXT_LEN, text);
	queue_line(NULL, line, awaited);
}

void uet_alert(const char *format, ...)
{
	static _Atomic uint64_t last_hash;
	const struct uet_log_source *source = UET_LOG_SOURCE(WARN, CORE);
	char text[TEXT_LEN];
	uint64_t hash = 0;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	/*
	 * Applications call fi_getinfo with one set of hints after another, so
	 * a line that repeats the last one is dropped.
	 */
	for (const char *at = text; *at; at++)
		hash = uet_mix(hash + *at);
	if (atomic_exchange(&last_hash, hash) != hash || is_enabled(source))
		queue_alert(source, text, true);
}

void uet_log_verbatim(const char *text)
{
	queue_line(NULL, text, true);
}

void uet_log_from_core(enum uet_log_level level, const char *text)
{
	const struct uet_log_source *source =
		level == UET_LOG_INFO ? UET_LOG_SOURCE(INFO, EP_DATA)
				      : UET_LOG_SOURCE(WARN, EP_DATA);

	if (level == UET_LOG_ALERT)
		queue_alert(source, text, false);
	else if (is_enabled(source))
		queue_line(source, text, false);
}

void uet_log_attach(const struct fi_provider *provider)
{
	log_provider = provider;
	attachments++;
}

void uet_log_detach(void)
{
	attachments--;
	uet_log_flush();
}
