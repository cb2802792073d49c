/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads and checks key files, and holds the keys in concealed memory. */
#include "runtime/keys.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "net/setup.h"
#include "tss/keyfile.h"

/* One byte more than a key file may have, to tell when it has more. */
#define READ_LEN (UET_KEYFILE_MAX_LEN + 1)

struct uet_keys {
	struct uet_tss_config config;
	char path[PATH_MAX]; /* absolute; empty for the application's keys */
};

int uet_keys_fail(const char *path, int error, char why[UET_KEYS_WHY_LEN],
		  const char *format, ...)
{
	char cause[UET_KEYS_WHY_LEN / 3];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	if (path)
		snprintf(why, UET_KEYS_WHY_LEN, "key file \"%.480s\": %s", path,
			 cause);
	else
		snprintf(why, UET_KEYS_WHY_LEN, "the application's keys: %s",
			 cause);
	for (char *at = why; *at; at++)
		if ((unsigned char) *at < ' ' || *at == '\x7f')
			*at = '?';
	return -error;
}

static int fail_errno(const char *path, char why[UET_KEYS_WHY_LEN])
{
	char text[UET_SETUP_TEXT_LEN];
	int error = errno;

	return uet_keys_fail(path, error, why, "%s",
			     uet_setup_explain(-error, text));
}

/*
 * Keeps the memory out of core dumps. This is never undone, since a page may
 * hold another domain's keys too. A dump thus lacks all else on these pages.
 */
static void conceal(const void *memory, size_t size)
{
	uintptr_t offset = (uintptr_t) memory % sysconf(_SC_PAGESIZE);

	madvise((void *) ((uintptr_t) memory - offset), offset + size,
		MADV_DONTDUMP);
}

/* Returns zeroed, concealed pages that hold nothing else, or NULL. */
static void *secret_alloc(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	conceal(memory, size);
	return memory;
}

static void secret_free(void *memory, size_t used, size_t size)
{
	uet_tss_wipe(memory, used);
	munmap(memory, size);
}

static int parse(const char *path, const char *text, size_t len,
		 struct uet_keys **parsed, char why[UET_KEYS_WHY_LEN])
{
	struct uet_keys *keys = secret_alloc(sizeof(*keys));
	struct uet_keyfile_error error;

	if (!keys)
		return fail_errno(path, why);
	if (!uet_keyfile_parse(text, len, &keys->config, &error)) {
		uet_keys_free(keys);
		if (!error.line)
			return uet_keys_fail(path, EINVAL, why, "%s",
					     error.cause);
		return uet_keys_fail(path, EINVAL, why, "line %u: %s",
				     error.line, error.cause);
	}
	keys->config.conceal = conceal;
	*parsed = keys;
	return 0;
}

int uet_keys_read_text(const char *text, size_t len, struct uet_keys **keys,
		       char why[UET_KEYS_WHY_LEN])
{
	if (!text)
		return uet_keys_fail(NULL, EINVAL, why, "no text was given");
	return parse(NULL, text, len, keys, why);
}

static int check_file(const char *path, int fd, char why[UET_KEYS_WHY_LEN])
{
	struct stat status;

	if (fstat(fd, &status))
		return fail_errno(path, why);
	if (!S_ISREG(status.st_mode))
		return uet_keys_fail(path, EINVAL, why, "not a regular file");
	if (status.st_mode & (S_IROTH | S_IWOTH))
		return uet_keys_fail(
			path, EACCES, why,
			"world-%s (mode %04o); run chmod 600 on it, or make a "
			"new key if others may have seen it",
			status.st_mode & S_IROTH ? "readable" : "writable",
			status.st_mode & ALLPERMS);
	return 0;
}

static int read_and_parse(const char *path, int fd, struct uet_keys **keys,
			  char why[UET_KEYS_WHY_LEN])
{
	char *text = secret_alloc(READ_LEN);
	size_t len = 0;
	ssize_t got;
	int ret;

	if (!text)
		return fail_errno(path, why);
	do {
		got = TEMP_FAILURE_RETRY(read(fd, text + len, READ_LEN - len));
		len += UET_MAX(got, 0);
	} while (got > 0 && len < READ_LEN);
	ret = got < 0 ? fail_errno(path, why)
		      : parse(path, text, len, keys, why);
	secret_free(text, len, READ_LEN);
	return ret;
}

/*
 * The process may change directory before the file is read again. Links stay
 * unresolved: moving one is a way to replace the file.
 */
static bool make_absolute(const char *path, char absolute[PATH_MAX])
{
	size_t len = 0;

	if (path[0] != '/') {
		if (!getcwd(absolute, PATH_MAX - 1))
			return false;
		len = strlen(absolute);
		absolute[len++] = '/';
	}
	if (len + strlen(path) >= PATH_MAX) {
		errno = ENAMETOOLONG;
		return false;
	}
	memcpy(absolute + len, path, strlen(path) + 1);
	return true;
}

int uet_keys_read_file(const char *path, struct uet_keys **keys,
		       char why[UET_KEYS_WHY_LEN])
{
	char absolute[PATH_MAX];
	struct uet_keys *parsed = NULL;
	int fd, ret;

	if (!make_absolute(path, absolute))
		return fail_errno(path, why);
	/* Without O_NONBLOCK, a FIFO would hang here. */
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	if (fd < 0)
		return fail_errno(path, why);
	ret = check_file(path, fd, why);
	if (!ret)
		ret = read_and_parse(path, fd, &parsed, why);
	close(fd);
	if (!parsed)
		return ret;
	memcpy(parsed->path, absolute, strlen(absolute) + 1);
	*keys = parsed;
	return 0;
}

struct uet_keys *uet_keys_copy(const struct uet_keys *keys)
{
	struct uet_keys *copy = secret_alloc(sizeof(*copy));

	if (copy)
		*copy = *keys;
	return copy;
}

void uet_keys_free(struct uet_keys *keys)
{
	if (keys)
		secret_free(keys, sizeof(keys->config), sizeof(*keys));
}

const struct uet_tss_config *uet_keys_config(const struct uet_keys *keys)
{
	return &keys->config;
}

const char *uet_keys_path(const struct uet_keys *keys)
{
	return keys->path[0] ? keys->path : NULL;
}
