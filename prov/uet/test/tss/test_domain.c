/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a secure domain accepts, refuses and remembers. */
#include <errno.h>

#include "test/tss/tss_test.h"
#include "tss/cipher.h"

#define IPV6_PREFIX                        \
	"fd000000000000000000000000000001" \
	"fd000000000000000000000000000002400012b9003d0000"

static struct uet_tss *member(uint8_t fill)
{
	struct uet_tss_config config = cluster_config(fill);

	return domain_of(&config);
}

static struct packet from_stranger(uint8_t fill)
{
	struct uet_tss *tss = member(fill);
	struct packet packet = sealed_by(tss);

	uet_tss_domain_close(tss);
	return packet;
}

static void every_length_comes_back(void **state)
{
	static uint8_t text[9000], out[sizeof(text) + 32];
	struct uet_net_prefix prefix = prefix_of(IPV6_PREFIX);
	struct uet_tss *from = member(1), *to = member(1);
	unsigned short seed[3] = {1};
	uint32_t peer_id;

	fill_random(text, sizeof(text), seed);
	for (size_t len = 0; len <= sizeof(text); len += len < 1200 ? 1 : 39) {
		struct uet_net_piece head = {text, UET_MIN(len, 56)};
		struct uet_net_piece payload = {text + head.len,
						len - head.len};

		assert_true(
			uet_tss_seal(from, &prefix, 0, &head, &payload, out));
		assert_null(memmem(out, len + 32, text, 8));
		assert_true(uet_tss_open(to, &prefix, out, len + 32, &peer_id));
		assert_int_equal(memcmp(out + 16, text, len), 0);
	}
	uet_tss_domain_close(from);
	uet_tss_domain_close(to);
}

static void refuse_damage(struct uet_tss *to, struct packet good)
{
	struct packet bad;

	for (size_t bit = 0; bit < 8 * (good.len + good.prefix.len); bit++) {
		size_t at = bit / 8;

		bad = good;
		*(at < bad.len ? &bad.bytes[at]
			       : &bad.prefix.bytes[at - bad.len]) ^= 1
								     << bit % 8;
		assert_false(opens(to, bad));
	}
	for (size_t len = 0; len < good.len + 8; len++) {
		bad = good;
		bad.len = len;
		assert_int_equal(opens(to, bad), len == good.len);
	}
}

static void any_damage_is_refused(void **state)
{
	struct uet_tss *from = member(1), *to = member(1);
	struct packet ipv6 = {.prefix = prefix_of(IPV6_PREFIX)};
	struct uet_tss_key same = key_of(1);

	/* Even a flipped AN bit that finds the same key. */
	uet_tss_key_install(to, 1, &same);
	refuse_damage(to, sealed_by(from));
	assert_true(try_seal(from, 0, &ipv6));
	refuse_damage(to, ipv6);
	assert_int_equal(uet_tss_cached_keys(to), 1);
	assert_false(opens(to, from_stranger(2)));
	uet_tss_domain_close(from);
	uet_tss_domain_close(to);
}

/* Changes the domain key behind the cache's back, to see what it holds. */
static struct uet_tss_key *spied_keys;

static void spy(const void *memory, size_t size)
{
	if (size == UET_TSS_KEY_COUNT * sizeof(*spied_keys))
		spied_keys = (struct uet_tss_key *) memory;
}

static void cache_keeps_the_recent_and_proven(void **state)
{
	struct uet_tss_config config = cluster_config(1);
	struct packet packets[6];
	struct uet_tss *to;

	config.cache_keys = 4;
	config.conceal = spy;
	to = domain_of(&config);
	for (size_t i = 0; i < UET_COUNT_OF(packets); i++) {
		packets[i] = from_stranger(1);
		assert_true(opens(to, packets[i]));
		assert_true(opens(to, packets[0]));
	}
	for (size_t i = 0; i < 50; i++)
		assert_false(opens(to, from_stranger(2)));
	assert_int_equal(uet_tss_cached_keys(to), 4);

	spied_keys[0] = key_of(3);
	for (size_t i = 0; i < UET_COUNT_OF(packets); i++)
		assert_int_equal(opens(to, packets[i]), i != 1 && i != 2);
	spied_keys[0] = key_of(1);
	assert_true(opens(to, packets[1]));
	uet_tss_domain_close(to);
}

static void keys_change_with_the_counter(void **state)
{
	struct uet_tss_config config = cluster_config(1);
	struct uet_tss *from, *to = member(1);
	struct packet before;

	config.has_counter = true;
	config.counter = (1 << 24) - 1;
	from = domain_of(&config);
	before = sealed_by(from);
	assert_true(opens(to, sealed_by(from)));
	assert_true(opens(to, sealed_by(from)));
	assert_int_equal(uet_tss_cached_keys(to), 1);
	assert_true(opens(to, before));
	assert_int_equal(uet_tss_cached_keys(to), 2);
	uet_tss_domain_close(from);
	uet_tss_domain_close(to);
}

static void the_counter_never_wraps(void **state)
{
	struct uet_tss_config config = cluster_config(1);
	struct packet packet;
	struct uet_tss *tss;

	config.has_counter = true;
	config.counter = UET_TSS_COUNTER_END - 1;
	tss = domain_of(&config);
	packet = sealed_by(tss);
	assert_false(try_seal(tss, 0, &packet));
	assert_false(try_seal(tss, 0, &packet));
	uet_tss_domain_close(tss);
}

static void identities_use_all_their_bits(void **state)
{
	struct uet_tss_hdr first = header_of(from_stranger(1)), varied = {0};

	for (size_t i = 0; i < 64; i++) {
		struct uet_tss_hdr hdr = header_of(from_stranger(1));

		varied.ssi |= hdr.ssi ^ first.ssi;
		varied.epoch |= hdr.epoch ^ first.epoch;
		varied.counter |= hdr.counter ^ first.counter;
	}
	assert_int_equal(varied.ssi, UINT32_MAX);
	assert_int_equal(varied.epoch, UINT16_MAX);
	assert_int_equal(varied.counter, UET_TSS_COUNTER_END / 2 - 1);
}

static void rotation(void **state)
{
	struct uet_tss *a = member(1), *b = member(1);
	struct uet_tss_key old = key_of(1), new = key_of(2);
	struct packet early = sealed_by(a);

	assert_false(uet_tss_key_switch(a, 1));
	uet_tss_key_install(a, 1, &new);
	assert_true(uet_tss_key_switch(a, 1));
	assert_false(opens(b, sealed_by(a)));
	uet_tss_key_install(b, 1, &new);
	assert_true(opens(b, sealed_by(a)));
	assert_true(opens(a, sealed_by(b)));
	assert_true(opens(b, early));

	assert_false(uet_tss_key_retire(b, 0));
	assert_true(uet_tss_key_switch(b, 1));
	assert_true(uet_tss_key_retire(b, 0));
	assert_false(opens(b, early));
	assert_true(opens(a, sealed_by(b)));

	/* A new key displaces what was derived from the one it replaces. */
	uet_tss_key_install(b, 1, &old);
	assert_false(opens(b, sealed_by(a)));
	/* Going back to the first key does not go back to its nonces. */
	assert_true(uet_tss_key_switch(a, 0));
	assert_int_equal(header_of(sealed_by(a)).counter,
			 header_of(early).counter + 4);
	uet_tss_domain_close(a);
	uet_tss_domain_close(b);
}

static struct uet_tss *client_of(struct uet_tss_config config, uint32_t ssi)
{
	struct uet_tss_algorithms algorithms;
	struct uet_tss_kdf_input input;
	uint8_t source[sizeof(ssi)];

	uet_put_be32(source, ssi);
	uet_tss_kdf_input_fill(&input, config.mode, config.epoch, 0, source,
			       sizeof(source));
	assert_true(uet_tss_algorithms_load(&algorithms));
	assert_true(uet_tss_kdf(&algorithms, &config.keys[0], &input,
				&config.keys[0]));
	uet_tss_algorithms_unload(&algorithms);
	config.mode = UET_TSS_CLIENT;
	config.source = UET_TSS_SSI_GIVEN;
	config.ssi = ssi;
	return domain_of(&config);
}

static void clients_are_kept_apart(void **state)
{
	struct uet_tss_config config = cluster_config(1);
	struct uet_tss *server, *one, *two, *stale;
	struct packet packet;

	config.mode = UET_TSS_SERVER;
	config.has_epoch = true;
	stale = client_of(config, 1);
	config.epoch++;
	server = domain_of(&config);
	one = client_of(config, 1);
	two = client_of(config, 2);

	packet = sealed_by(one);
	assert_true(header_of(packet).counter < UET_TSS_COUNTER_END / 2);
	assert_true(opens(server, packet));
	assert_false(opens(two, packet));
	assert_false(opens(server, sealed_by(stale)));

	packet = sealed_for(server, 1);
	assert_true(header_of(packet).counter >= UET_TSS_COUNTER_END / 2);
	assert_true(opens(one, packet));
	assert_false(opens(two, packet));
	assert_true(opens(two, sealed_for(server, 2)));
	assert_false(try_seal(server, 0, &packet));
	uet_tss_domain_close(server);
	uet_tss_domain_close(one);
	uet_tss_domain_close(two);
	uet_tss_domain_close(stale);
}

static void direct_mode_needs_an_identity(void **state)
{
	struct uet_tss_config config = cluster_config(1);
	struct packet ipv6 = {.prefix = prefix_of(IPV6_PREFIX)};
	struct uet_tss *tss;

	config.mode = UET_TSS_DIRECT;
	config.has_epoch = true;
	assert_int_equal(uet_tss_domain_open(&host.env, &config, &tss),
			 -EINVAL);
	config.source = UET_TSS_SSI_NONE;
	tss = domain_of(&config);
	assert_true(opens(tss, sealed_by(tss)));
	assert_false(try_seal(tss, 0, &ipv6));
	uet_tss_domain_close(tss);
}

/* Once open, a domain works whichever allocation fails. */
static void memory_runs_out(void **state)
{
	struct uet_tss_config config = cluster_config(1);
	struct packet packets[20];
	bool failed = true;

	for (size_t i = 0; i < UET_COUNT_OF(packets); i++)
		packets[i] = from_stranger(1);
	for (size_t nth = 1; failed; nth++) {
		struct uet_tss *tss = NULL;
		int ret;

		host.fail_in = nth;
		ret = uet_tss_domain_open(&host.env, &config, &tss);
		assert_int_equal(ret, nth <= 2 ? -ENOMEM : 0);
		for (size_t i = 0; tss && i < UET_COUNT_OF(packets); i++)
			assert_true(opens(tss, packets[i]));
		uet_tss_domain_close(tss);
		failed = !host.fail_in;
	}
	host.fail_in = 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_length_comes_back),
		TEST(any_damage_is_refused),
		TEST(cache_keeps_the_recent_and_proven),
		TEST(keys_change_with_the_counter),
		TEST(the_counter_never_wraps),
		TEST(identities_use_all_their_bits),
		TEST(rotation),
		TEST(clients_are_kept_apart),
		TEST(direct_mode_needs_an_identity),
		TEST(memory_runs_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
