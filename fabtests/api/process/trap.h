/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Calls into the C library that fail or hang on demand. This program defines
 * them itself, so the plugin's calls come here first.
 */
#ifndef UET_API_TRAP_H
#define UET_API_TRAP_H

#include "../harness/suite.h"

struct trap {
	const char *call;  /* such as "socket"; for open and dlopen, the path */
	bool any_thread;   /* otherwise only the one that sets the trap */
	int skip;	   /* this many calls go through first */
	int times;	   /* and then this many are caught; 0 is all */
	int error;	   /* with which they fail */
	void (*act)(void); /* or, which they do before they go through */
};

/* One trap at a time. */
void trap_set(const struct trap *trap);
#define TRAP(...) trap_set(&(struct trap){.call = __VA_ARGS__})
/* Also lets the calls go on that hang in trap_hang(). */
void trap_clear(void);
/* Since the trap was set. */
int trap_catches(void);
/* An `act` that lasts until the trap is cleared. */
void trap_hang(void);

#endif
