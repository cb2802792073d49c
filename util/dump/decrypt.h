/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens encrypted packets as a member of their secure domain would. */
#ifndef UET_DUMP_DECRYPT_H
#define UET_DUMP_DECRYPT_H

#include "dump/frame.h"

struct uet_dump_decryptor;

/* NULL after printing what is wrong with the key file. */
struct uet_dump_decryptor *uet_dump_decryptor_open(const char *key_path);
/* Takes NULL. */
void uet_dump_decryptor_close(struct uet_dump_decryptor *decryptor);

/*
 * Returns a copy of the packet, good until the next call, that is clear text
 * between its TSS header and its ICV; or NULL if it is not authentic.
 */
const uint8_t *uet_dump_decrypt(struct uet_dump_decryptor *decryptor,
				const struct uet_dump_frame *frame,
				const uint8_t *buf, size_t len);

#endif
