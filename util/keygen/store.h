/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes a key file so that no reader ever sees a part of one. */
#ifndef UET_KEYGEN_STORE_H
#define UET_KEYGEN_STORE_H

#include "tss/domain.h"

enum uet_store_how {
	UET_STORE_NEW,	   /* mode 0600; -EEXIST if the name is taken */
	UET_STORE_REPLACE, /* mode 0600, in place of a regular file if any */
	UET_STORE_UPDATE,  /* keeps the file's owner, group and mode */
};

/* 0 or a negative errno; -EINVAL: what is there is not a regular file. */
int uet_store_keys(const char *path, const struct uet_tss_config *config,
		   enum uet_store_how how);

#endif
