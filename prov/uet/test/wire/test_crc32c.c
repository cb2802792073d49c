/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/wire/wire_test.h"
#include "wire/crc32c.h"

static void check_answer(const uint8_t *buf, size_t len, uint32_t trailer)
{
	assert_int_equal(~uet_crc32c(UET_CRC32C_INIT, buf, len), trailer);
	assert_int_equal(~uet_crc32c_portable(UET_CRC32C_INIT, buf, len),
			 trailer);
}

static void test_known_answers(void **state)
{
	uint8_t buf[128];

	check_answer((const uint8_t *) "123456789", 9, 0xe3069283);

	/* RFC 3720, appendix B.4 */
	memset(buf, 0, 32);
	check_answer(buf, 32, 0x8a9136aa);
	memset(buf, 0xff, 32);
	check_answer(buf, 32, 0x62a8ab43);
	for (uint8_t i = 0; i < 32; i++)
		buf[i] = i;
	check_answer(buf, 32, 0x46dd794e);

	/* Addresses, UDP header, then a ROD send of three bytes. */
	check_answer(buf,
		     unhex(buf, sizeof(buf),
			   "c0a82a01c0a82a02beef12b900470000"
			   "198cffff0102030400110007052b123401000007"
			   "0009000a00000000000000200000000b11223344"
			   "55667788000000000000000000000003aabbcc"),
		     0xcc15b6cb);
}

static void test_table_follows_polynomial(void **state)
{
	for (unsigned int value = 0; value < 256; value++) {
		uint8_t byte = value;
		uint32_t crc = value;

		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
		assert_int_equal(uet_crc32c_portable(0, &byte, 1), crc);
	}
}

/* Crosses every switch of method, at every alignment, whole and in two. */
static void test_methods_agree(void **state)
{
	unsigned short seed[3] = {4793};
	uint8_t buf[9000];

	fill_random(buf, sizeof(buf), seed);
	for (size_t len = 0; len + 8 < sizeof(buf); len += len < 600 ? 1 : 61) {
		for (const uint8_t *at = buf; at < buf + 8; at++) {
			uint32_t start = (uint32_t) jrand48(seed);
			uint32_t crc = uet_crc32c_portable(start, at, len);
			size_t head = (size_t) nrand48(seed) % (len + 1);

			assert_int_equal(uet_crc32c(start, at, len), crc);
			assert_int_equal(uet_crc32c(uet_crc32c(start, at, head),
						    at + head, len - head),
					 crc);
		}
	}
}

static void test_copy_agrees(void **state)
{
	unsigned short seed[3] = {4794};
	uint8_t from[9300], to[sizeof(from)], wanted[sizeof(from)];

	fill_random(from, sizeof(from), seed);
	for (size_t len = 0; len + 64 < sizeof(from);
	     len += len < 1100 ? 1 : 31) {
		const uint8_t *source = from + nrand48(seed) % 64;
		size_t offset = (size_t) nrand48(seed) % 64;
		uint32_t start = (uint32_t) jrand48(seed);

		memset(to, 0x5a, sizeof(to));
		memset(wanted, 0x5a, sizeof(wanted));
		memcpy(wanted + offset, source, len);
		assert_int_equal(
			uet_crc32c_copy(start, to + offset, source, len),
			uet_crc32c_portable(start, source, len));
		assert_memory_equal(to, wanted, sizeof(to));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_known_answers),
		cmocka_unit_test(test_table_follows_polynomial),
		cmocka_unit_test(test_methods_agree),
		cmocka_unit_test(test_copy_agrees),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
