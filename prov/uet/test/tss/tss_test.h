/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the TSS tests share: a seeded env, and packets between two domains. */
#ifndef UET_TEST_TSS_TEST_H
#define UET_TEST_TSS_TEST_H

#include <stdio.h>

#include "test/wire/wire_test.h"
#include "tss/domain.h"
#include "wire/bytes.h"
#include "wire/tss_hdr.h"

#define SAMPLE_SDI 77
#define SAMPLE_TEXT "a head and a payload"
#define SAMPLE_HEAD_LEN 7

struct test_env {
	struct uet_env env;
	struct uet_rng rng;
	size_t blocks;
	size_t fail_in; /* the allocation that fails, from 1; 0 for none */
	size_t warnings;
	char warning[512];
};

struct packet {
	struct uet_net_prefix prefix;
	size_t len;
	uint8_t bytes[128];
};

static inline struct test_env *test_env_of(struct uet_env *env)
{
	return uet_container_of(env, struct test_env, env);
}

static inline void *test_env_alloc(struct uet_env *env, size_t size)
{
	struct test_env *test = test_env_of(env);

	if (test->fail_in && !--test->fail_in)
		return NULL;
	test->blocks++;
	return malloc(size);
}

static inline void test_env_free(struct uet_env *env, void *memory)
{
	test_env_of(env)->blocks--;
	free(memory);
}

static inline uint64_t test_env_random(struct uet_env *env)
{
	return uet_rng_next(&test_env_of(env)->rng);
}

static inline void test_env_log(struct uet_env *env, enum uet_log_level level,
				const char *text)
{
	struct test_env *test = test_env_of(env);

	if (level != UET_LOG_WARN)
		return;
	test->warnings++;
	snprintf(test->warning, sizeof(test->warning), "%s", text);
}

static struct test_env host = {
	.env = {.alloc = test_env_alloc,
		.free = test_env_free,
		.random = test_env_random,
		.log = test_env_log},
};

static inline int no_leak(void **state)
{
	return host.blocks != 0;
}

#define TEST(function) cmocka_unit_test_teardown(function, no_leak)

static inline struct uet_tss_key key_of(uint8_t fill)
{
	struct uet_tss_key key;

	memset(&key, fill, sizeof(key));
	return key;
}

static inline struct uet_tss_config cluster_config(uint8_t fill)
{
	struct uet_tss_config config;

	uet_tss_config_init(&config, SAMPLE_SDI);
	config.has_key[0] = true;
	config.keys[0] = key_of(fill);
	return config;
}

static inline struct uet_tss *domain_of(const struct uet_tss_config *config)
{
	struct uet_tss *tss = NULL;

	assert_int_equal(uet_tss_domain_open(&host.env, config, &tss), 0);
	return tss;
}

static inline struct uet_net_prefix prefix_of(const char *hex)
{
	struct uet_net_prefix prefix = {0};

	prefix.len = unhex(prefix.bytes, sizeof(prefix.bytes), hex);
	return prefix;
}

static inline bool try_seal(struct uet_tss *tss, uint32_t peer_id,
			    struct packet *packet)
{
	const uint8_t *text = (const uint8_t *) SAMPLE_TEXT;
	struct uet_net_piece head = {text, SAMPLE_HEAD_LEN};
	struct uet_net_piece payload = {text + head.len,
					sizeof(SAMPLE_TEXT) - head.len};

	packet->len =
		uet_tss_header_len(tss) + sizeof(SAMPLE_TEXT) + UET_TSS_ICV_LEN;
	return uet_tss_seal(tss, &packet->prefix, peer_id, &head, &payload,
			    packet->bytes);
}

static inline struct packet sealed_for(struct uet_tss *tss, uint32_t peer_id)
{
	struct packet packet = {
		.prefix = prefix_of("0a0000010a000002400012b9003d0000")};

	assert_true(try_seal(tss, peer_id, &packet));
	return packet;
}

static inline struct packet sealed_by(struct uet_tss *tss)
{
	return sealed_for(tss, 0);
}

static inline struct uet_tss_hdr header_of(struct packet packet)
{
	struct uet_tss_hdr hdr;

	assert_true(uet_tss_hdr_parse(&hdr, packet.bytes, packet.len));
	return hdr;
}

static inline bool opens(struct uet_tss *tss, struct packet packet)
{
	uint32_t peer_id;

	if (!uet_tss_open(tss, &packet.prefix, packet.bytes, packet.len,
			  &peer_id))
		return false;
	assert_memory_equal(packet.bytes + uet_tss_header_len(tss), SAMPLE_TEXT,
			    sizeof(SAMPLE_TEXT));
	assert_int_equal(peer_id, header_of(packet).ssi);
	return true;
}

#endif
