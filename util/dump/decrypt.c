/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Decrypts captured TSS packets with the keys of their secure domain. */
#include "dump/decrypt.h"

#include <errno.h>
#include <stdlib.h>

#include "dump/dump.h"
#include "runtime/keys.h"

struct uet_dump_decryptor {
	struct uet_env env;
	struct uet_tss *tss;
	uint8_t packet[UINT16_MAX];
};

static void *env_alloc(struct uet_env *env, size_t size)
{
	return malloc(size);
}

static void env_free(struct uet_env *env, void *memory)
{
	free(memory);
}

/* Nothing is sealed here, so neither our identity nor the time matters. */
static uint64_t env_constant(struct uet_env *env)
{
	return 1;
}

static void env_log(struct uet_env *env, enum uet_log_level level,
		    const char *text)
{
	if (level == UET_LOG_WARN)
		uet_tool_error(&uet_dump_tool, "%s", text);
}

struct uet_dump_decryptor *uet_dump_decryptor_open(const char *key_path)
{
	struct uet_dump_decryptor *decryptor;
	char why[UET_KEYS_WHY_LEN];
	struct uet_keys *keys;
	int ret = -ENOMEM;

	if (uet_keys_read_file(key_path, &keys, why)) {
		uet_tool_error(&uet_dump_tool, "%s", why);
		return NULL;
	}
	decryptor = malloc(sizeof(*decryptor));
	if (decryptor) {
		decryptor->env = (struct uet_env){
			.alloc = env_alloc,
			.free = env_free,
			.now_ns = env_constant,
			.random = env_constant,
			.log = env_log,
		};
		ret = uet_tss_domain_open(&decryptor->env,
					  uet_keys_config(keys),
					  &decryptor->tss);
	}
	uet_keys_free(keys);
	if (!ret)
		return decryptor;

	uet_tool_error(&uet_dump_tool, "cannot set up decryption: %s",
		       strerror(-ret));
	free(decryptor);
	return NULL;
}

void uet_dump_decryptor_close(struct uet_dump_decryptor *decryptor)
{
	if (decryptor)
		uet_tss_domain_close(decryptor->tss);
	free(decryptor);
}

const uint8_t *uet_dump_decrypt(struct uet_dump_decryptor *decryptor,
				const struct uet_dump_frame *frame,
				const uint8_t *buf, size_t len)
{
	struct uet_net_prefix prefix;
	uint32_t sender;

	if (len > sizeof(decryptor->packet))
		return NULL;
	prefix.len = uet_dump_frame_prefix(prefix.bytes, frame, len);
	memcpy(decryptor->packet, buf, len);
	if (!uet_tss_open(decryptor->tss, &prefix, decryptor->packet, len,
			  &sender))
		return NULL;
	return decryptor->packet;
}
