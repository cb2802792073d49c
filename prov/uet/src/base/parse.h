/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Values as people type them, for variables and options alike. Case and
 * surrounding spaces never matter, and no locale is consulted. Each function
 * returns false, with *value untouched, unless the whole text is valid.
 */
#ifndef UET_BASE_PARSE_H
#define UET_BASE_PARSE_H

#include "base/util.h"

/* Decimal, or hexadecimal after 0x. */
bool uet_parse_uint(const char *text, uint64_t *value);
/* 4096, 64k, 64KiB, 1.5 M, 2GB: every prefix is a power of 1024. */
bool uet_parse_size(const char *text, uint64_t *bytes);
/* 250ns, 100us, 1.5ms, 5s, 2min, 1h; a bare number counts in unit_ns. */
bool uet_parse_time(const char *text, uint64_t unit_ns, uint64_t *ns);
/* 1, on, yes, true; 0, off, no, false. */
bool uet_parse_bool(const char *text, bool *value);
/* The position of the text among `count` lower-case words. */
bool uet_parse_word(const char *text, const char *const *words, size_t count,
		    size_t *index);

#endif
