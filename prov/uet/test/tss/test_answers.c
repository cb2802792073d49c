/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Known answers for key derivation and whole packets, computed elsewhere. */
#include "test/tss/tss_test.h"
#include "tss/cipher.h"

#define DOMAIN_KEY \
	"34448a064292601b11a0978f56a2d34cf3fc35ede1a6bc04f8db3e5243a2b0ca"
#define EPOCH 0x1dc0
#define REKEY 0x74e5
#define IPV4 "c0a82a01"
#define IPV6 "20010cb0000000000fc0000000000abc"
#define PLAIN                                                              \
	"198cffff0102030400110007052b1234010000070009000a0000000000000020" \
	"0000000b1122334455667788000000000000000000000003aabbcc"

static const struct {
	enum uet_tss_mode mode;
	uint32_t rekey;
	const char *source, *key, *iv_mask;
} derivations[] = {
	{UET_TSS_CLUSTER, REKEY, IPV4,
	 "151b4ddb30112971ddeff3213000ee74d8f18aac2135601f1e5215e505fed449",
	 "a7c6992c26b0bd5dd5c20e0c"},
	{UET_TSS_CLUSTER, REKEY, IPV6,
	 "55d1ee8647bd53fad0e5325795af18e7559b7d42a895edf70f9c170341e8f767",
	 "9c96a5752fb5669ccd5ded3f"},
	{UET_TSS_SERVER, 0, IPV4,
	 "245e67ab286218530edd53c26ea9ec33c96b35192d0a0eb54d08be281c5d304b",
	 "02d5ee33684201990e1629e0"},
	{UET_TSS_SERVER, 0, IPV6,
	 "b59002ad3e6a9ae5864878730070f8916e43e5011acaa4be3504256185f24d97",
	 "209a3d29581028fb0da2749e"},
};

static struct uet_tss_key parse_key(const char *bytes, const char *iv_mask)
{
	struct uet_tss_key key;

	unhex_padded(key.bytes, sizeof(key.bytes), bytes);
	unhex_padded(key.iv_mask, sizeof(key.iv_mask), iv_mask);
	return key;
}

static struct uet_tss_config known_config(enum uet_tss_mode mode)
{
	struct uet_tss_config config = cluster_config(0);

	config.mode = mode;
	config.sdi = 1;
	config.source = UET_TSS_SSI_NONE;
	config.has_epoch = config.has_counter = true;
	config.epoch = EPOCH;
	config.counter = UINT64_C(0x74e500000023);
	config.rekey_mask = UINT64_C(0xffff00000000);
	config.keys[0] = parse_key(DOMAIN_KEY, "");
	return config;
}

static void keys_are_derived(void **state)
{
	struct uet_tss_key domain = parse_key(DOMAIN_KEY, ""), derived;
	struct uet_tss_algorithms algorithms;
	struct uet_tss_kdf_input input;
	uint8_t source[16];

	assert_true(uet_tss_algorithms_load(&algorithms));
	for (size_t i = 0; i < UET_COUNT_OF(derivations); i++) {
		struct uet_tss_key want =
			parse_key(derivations[i].key, derivations[i].iv_mask);
		size_t len =
			unhex(source, sizeof(source), derivations[i].source);

		uet_tss_kdf_input_fill(&input, derivations[i].mode, EPOCH,
				       derivations[i].rekey, source, len);
		assert_true(
			uet_tss_kdf(&algorithms, &domain, &input, &derived));
		assert_memory_equal(&derived, &want, sizeof(want));
	}
	uet_tss_algorithms_unload(&algorithms);
}

/* Wherever the head ends and the payload begins. */
static void check_packet(const struct uet_tss_config *config,
			 const char *prefix_hex, const char *packet_hex)
{
	struct uet_net_prefix prefix = prefix_of(prefix_hex);
	uint8_t plain[64], want[128], got[128];
	size_t plain_len = unhex(plain, sizeof(plain), PLAIN);
	size_t len = unhex(want, sizeof(want), packet_hex);
	uint32_t peer_id;

	for (size_t cut = 0; cut <= plain_len; cut++) {
		struct uet_net_piece head = {plain, cut};
		struct uet_net_piece payload = {plain + cut, plain_len - cut};
		struct uet_tss *tss = domain_of(config);

		assert_true(
			uet_tss_seal(tss, &prefix, 0, &head, &payload, got));
		assert_memory_equal(got, want, len);
		assert_true(uet_tss_open(tss, &prefix, got, len, &peer_id));
		assert_memory_equal(got + uet_tss_header_len(tss), plain,
				    plain_len);
		uet_tss_domain_close(tss);
	}
}

static void cluster_packet(void **state)
{
	struct uet_tss_config config = known_config(UET_TSS_CLUSTER);

	check_packet(&config, "c0a82a01c0a82a02beef12b9005f0000",
		     "080000011dc074e500000023"
		     "4da0024c9907071acec67b4257193d66330746aa151599754735342d"
		     "ea71f3346d60a4eee335938ba51e70ec904a218172906f120ef67972"
		     "f71275"
		     "0083f9e0844fa43a171f404a9d5a692c");
}

static void direct_packet(void **state)
{
	struct uet_tss_config config = known_config(UET_TSS_DIRECT);

	config.source = UET_TSS_SSI_GIVEN;
	config.ssi = 7;
	config.has_key[1] = true;
	config.keys[1] = parse_key(DOMAIN_KEY, "000102030405060708090a0b");
	config.send_index = 1;
	check_packet(&config, "c0a82a01c0a82a02beef12b900630000",
		     "0d000001000000071dc074e500000023"
		     "ad02fcec1b5cacf13f909c41735c535a8ed6e5228b37a488cce7c371"
		     "08193f4aab4e9bf2025d7f2c3039f32659c62edef7e33df53636e6a0"
		     "d1e876"
		     "d1b8f7057c8951d5a3b064aa70c9e39d");
}

/* A client given a known key and a server that derives it, both ways. */
static void check_client(size_t row, const char *up, const char *down)
{
	struct uet_tss_config config = known_config(UET_TSS_SERVER);
	struct uet_tss *server = domain_of(&config), *client;
	struct packet request = {.prefix = prefix_of(up)};
	struct packet reply = {.prefix = prefix_of(down)};

	config.mode = UET_TSS_CLIENT;
	config.keys[0] =
		parse_key(derivations[row].key, derivations[row].iv_mask);
	client = domain_of(&config);
	assert_true(try_seal(client, 0, &request));
	assert_true(opens(server, request));
	assert_true(try_seal(server, 0, &reply));
	assert_true(opens(client, reply));
	uet_tss_domain_close(client);
	uet_tss_domain_close(server);
}

static void clients_known_by_address(void **state)
{
	check_client(2, IPV4 "c0a82a02beef12b900390000",
		     "c0a82a02" IPV4 "beef12b900390000");
	check_client(3, IPV6 "20010cb0000000000fc0000000000001beef12b900390000",
		     "20010cb0000000000fc0000000000001" IPV6
		     "beef12b900390000");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(keys_are_derived),
		TEST(cluster_packet),
		TEST(direct_packet),
		TEST(clients_known_by_address),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
