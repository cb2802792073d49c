/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/wire/wire_test.h"
#include "wire/crc32c.h"
#include "wire/crc32c_fold.h"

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

#define LONGEST 9300

/* Returns how much of the data it has taken. Without `to` it only reads. */
typedef size_t copier(uint32_t *crc, uint8_t *to, const uint8_t *from,
		      size_t len);

static void check_copier(copier *copy, size_t shortest, size_t most_left)
{
	unsigned short seed[3] = {4794};
	uint8_t from[LONGEST], to[LONGEST], wanted[LONGEST];

	fill_random(from, sizeof(from), seed);
	for (size_t len = shortest; len + 64 < sizeof(from);
	     len += len < 1100 ? 1 : 31) {
		const uint8_t *source = from + nrand48(seed) % 64;
		size_t offset = (size_t) nrand48(seed) % 64;
		uint32_t start = (uint32_t) jrand48(seed), crc = start;
		size_t done;

		memset(to, 0x5a, sizeof(to));
		done = copy(&crc, to + offset, source, len);
		assert_in_range(len - done, 0, most_left);
		assert_int_equal(crc, uet_crc32c_portable(start, source, done));
		memset(wanted, 0x5a, sizeof(wanted));
		memcpy(wanted + offset, source, done);
		assert_memory_equal(to, wanted, sizeof(to));

		assert_int_equal(copy(&start, NULL, source, len), done);
		assert_int_equal(start, crc);
	}
}

static size_t copy_all(uint32_t *crc, uint8_t *to, const uint8_t *from,
		       size_t len)
{
	*crc = to ? uet_crc32c_copy(*crc, to, from, len)
		  : uet_crc32c(*crc, from, len);
	return len;
}

static void test_copy_agrees(void **state)
{
	check_copier(copy_all, 0, 0);
}

#ifdef __x86_64__
/* Called directly, as a processor that has both widths uses only one. */
static void check_width(copier *fold, bool supported)
{
	if (!supported || !__builtin_cpu_supports("vpclmulqdq")) {
		print_message("this processor lacks the instructions\n");
		skip();
	}
	check_copier(fold, UET_CRC32C_FOLD_MIN_LEN, 63);
}

static void test_avx2_agrees(void **state)
{
	check_width(uet_crc32c_fold_avx2, __builtin_cpu_supports("avx2"));
}

static void test_avx512_agrees(void **state)
{
	check_width(uet_crc32c_fold_avx512, __builtin_cpu_supports("avx512f"));
}
#endif

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_known_answers),
		cmocka_unit_test(test_table_follows_polynomial),
		cmocka_unit_test(test_methods_agree),
		cmocka_unit_test(test_copy_agrees),
#ifdef __x86_64__
		cmocka_unit_test(test_avx2_agrees),
		cmocka_unit_test(test_avx512_agrees),
#endif
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
