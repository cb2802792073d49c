/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* uet_dump's options, and its two kinds of input. */
#ifndef UET_DUMP_DUMP_H
#define UET_DUMP_DUMP_H

#include <stdbool.h>
#include <stdint.h>

#include "common/tool.h"

struct uet_dump_options {
	const char *path;    /* "-" is standard input */
	uint16_t port;	     /* 0: the provider's range */
	uint8_t ip_protocol; /* of the native encapsulation */
	const char *key_path;
	bool hex;
	bool no_crc;
	bool fields;
	bool summary_only;
};

extern const struct uet_tool uet_dump_tool;

/* Each closes `in` and returns the exit status. */
int uet_dump_capture(const struct uet_dump_options *options, FILE *in);
int uet_dump_hex(const struct uet_dump_options *options, FILE *in);

#endif
