/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* USDT probes of the provider "uet": a nop each until a tracer attaches. */
#ifndef UET_BASE_PROBE_H
#define UET_BASE_PROBE_H

#ifdef HAVE_SYS_SDT_H
#include <sys/sdt.h>

/* The arguments are always evaluated, so give values that are at hand. */
#define UET_PROBE(name, a, b, c, d) STAP_PROBE4(uet, name, a, b, c, d)
#else
#define UET_PROBE(name, a, b, c, d) ((void) 0)
#endif

#endif
