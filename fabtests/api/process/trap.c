/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The replaced calls, and the trap that they consult. */
#undef _FORTIFY_SOURCE /* it would define some of them inline */
#include "trap.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

#define EXPORTED __attribute__((visibility("default")))
#define NEXT(name) ((__typeof__(&(name))) dlsym(RTLD_NEXT, #name))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct trap current;
static pthread_t owner;
static atomic_bool armed;
static atomic_int catches;

void trap_set(const struct trap *trap)
{
	pthread_mutex_lock(&lock);
	current = *trap;
	owner = pthread_self();
	catches = 0;
	armed = true;
	pthread_mutex_unlock(&lock);
}

void trap_clear(void)
{
	armed = false;
}

int trap_catches(void)
{
	return catches;
}

void trap_hang(void)
{
	while (armed)
		sleep_ms(1);
}

/* True, with errno set, if the call must fail. */
static bool fails(const char *call)
{
	struct trap caught = {0};

	if (!armed || !call)
		return false;
	pthread_mutex_lock(&lock);
	if (!strcmp(call, current.call) &&
	    (current.any_thread || pthread_equal(owner, pthread_self())) &&
	    current.skip-- <= 0 &&
	    (!current.times || catches < current.times)) {
		caught = current;
		catches++;
	}
	pthread_mutex_unlock(&lock);
	if (caught.act)
		caught.act();
	if (caught.error)
		errno = caught.error;
	return caught.error;
}

#define REPLACE(type, name, parameters, ...)                        \
	EXPORTED type name parameters                               \
	{                                                           \
		return fails(#name) ? -1 : NEXT(name)(__VA_ARGS__); \
	}

/* clang-format off */
REPLACE(int, socket, (int domain, int type, int protocol),
	domain, type, protocol)
REPLACE(int, bind, (int fd, __CONST_SOCKADDR_ARG addr, socklen_t len),
	fd, addr, len)
REPLACE(int, setsockopt,
	(int fd, int level, int optname, const void *optval, socklen_t optlen),
	fd, level, optname, optval, optlen)
REPLACE(int, epoll_wait,
	(int epfd, struct epoll_event *events, int maxevents, int timeout),
	epfd, events, maxevents, timeout)
REPLACE(int, epoll_create1, (int flags), flags)
REPLACE(int, epoll_ctl, (int epfd, int op, int fd, struct epoll_event *event),
	epfd, op, fd, event)
REPLACE(int, eventfd, (unsigned int count, int flags), count, flags)
REPLACE(int, timerfd_create, (int clock_id, int flags), clock_id, flags)
REPLACE(int, memfd_create, (const char *name, unsigned int flags), name, flags)
REPLACE(ssize_t, getrandom, (void *buffer, size_t length, unsigned int flags),
	buffer, length, flags)
/* clang-format on */

EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attr,
			    void *(*start_routine)(void *), void *arg)
{
	return fails("pthread_create")
		       ? errno
		       : NEXT(pthread_create)(thread, attr, start_routine, arg);
}

EXPORTED int open(const char *file, int oflag, ...)
{
	mode_t mode = 0;
	va_list args;

	va_start(args, oflag);
	if ((oflag & O_CREAT) || (oflag & O_TMPFILE) == O_TMPFILE)
		mode = va_arg(args, mode_t);
	va_end(args);
	return fails(file) ? -1 : NEXT(open)(file, oflag, mode);
}

EXPORTED void *dlopen(const char *file, int mode)
{
	return fails(file) ? NULL : NEXT(dlopen)(file, mode);
}
