/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The text of a key file, which uet_keygen(1) describes. */
#ifndef UET_TSS_KEYFILE_H
#define UET_TSS_KEYFILE_H

#include "tss/domain.h"

#define UET_KEYFILE_MAX_LEN (64 * UET_KIB)
/* Enough for whatever uet_keyfile_format() writes. */
#define UET_KEYFILE_TEXT_LEN 1024

/* The name of each enum uet_tss_mode. */
extern const char *const uet_keyfile_modes[UET_TSS_CLIENT + 1];

/*
 * Why a text was refused. It never quotes the text, since any part of that may
 * be a key.
 */
struct uet_keyfile_error {
	unsigned int line; /* from 1; 0 for the text as a whole */
	char cause[128];
};

/* On success a domain can be opened with `config`; on failure it is wiped. */
bool uet_keyfile_parse(const char *text, size_t len,
		       struct uet_tss_config *config,
		       struct uet_keyfile_error *error);
/* Returns the length of the text, which ends with a newline and a NUL. */
size_t uet_keyfile_format(const struct uet_tss_config *config,
			  char text[UET_KEYFILE_TEXT_LEN]);

#endif
