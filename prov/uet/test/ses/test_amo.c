/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The arithmetic of atomics: every operation on every datatype. */
#include <complex.h>
#include <math.h>
#include <pthread.h>
#include <sys/mman.h>

#include "ses/amo.h"
#include "ses/amo_memory.h"
#include "test/wire/wire_test.h"

#define DATATYPES (UET_AMO_DT_FP16 + 1)
#define ADDITIONS 200000

static bool is_integer(uint8_t type)
{
	return type <= UET_AMO_DT_UINT128;
}

static bool is_complex(uint8_t type)
{
	return type == UET_AMO_DT_FLOAT_COMPLEX ||
	       type == UET_AMO_DT_DOUBLE_COMPLEX ||
	       type == UET_AMO_DT_LONG_DOUBLE_COMPLEX;
}

/* By the definition: a 16-bit float's value from its fields. */
static double half_value(uint8_t type, uint16_t bits)
{
	int fraction = type == UET_AMO_DT_BF16 ? 7 : 10;
	int top = 0x7fff >> fraction, exponent = (bits & 0x7fff) >> fraction;
	double part = (double) (bits % (1 << fraction)) / (1 << fraction);
	double value = exponent == top ? (part != 0 ? NAN : INFINITY)
		       : exponent      ? ldexp(1 + part, exponent - top / 2)
				       : ldexp(part, 1 - top / 2);

	return bits >> 15 ? -value : value;
}

/* By search: the nearest, ties to even, where infinity is the next binade. */
static uint16_t nearest_half(uint8_t type, long double value)
{
	int infinity = type == UET_AMO_DT_BF16 ? 0x7f80 : 0x7c00;
	int low = 0, high = infinity;
	long double middle;

	while (high - low > 1)
		*(half_value(type, (low + high) / 2) <= fabsl(value) ? &low
								     : &high) =
			(low + high) / 2;
	middle = high == infinity
			 ? 1.5 * half_value(type, low) -
				   half_value(type, low - 1) / 2
			 : (half_value(type, low) + half_value(type, high)) / 2;
	if (fabsl(value) > middle || (fabsl(value) == middle && low % 2))
		low = high;
	return low | (signbit(value) ? 0x8000 : 0);
}

/* clang-format off */
#define EACH_C_TYPE(X)                                                     \
	X(INT8, int8_t) X(UINT8, uint8_t) X(INT16, int16_t)                \
	X(UINT16, uint16_t) X(INT32, int32_t) X(UINT32, uint32_t)          \
	X(INT64, int64_t) X(UINT64, uint64_t) X(INT128, __int128_t)        \
	X(UINT128, __uint128_t) X(FLOAT, float) X(DOUBLE, double)          \
	X(LONG_DOUBLE, long double) X(FLOAT_COMPLEX, float complex)        \
	X(DOUBLE_COMPLEX, double complex)                                  \
	X(LONG_DOUBLE_COMPLEX, long double complex)
/* clang-format on */

#define PUT(name, c_type)                                            \
	if (type == UET_AMO_DT_##name) {                             \
		c_type typed = (c_type) value;                       \
		assert_int_equal(sizeof(typed), uet_amo_size(type)); \
		memcpy(to, &typed, sizeof(typed));                   \
	}

static void put(uint8_t type, uint8_t *to, int value)
{
	uint16_t half = nearest_half(type, value);

	EACH_C_TYPE(PUT)
	if (type >= UET_AMO_DT_BF16)
		memcpy(to, &half, sizeof(half));
}

#define SAME(name, c_type)                           \
	if (type == UET_AMO_DT_##name) {             \
		c_type typed;                        \
		memcpy(&typed, from, sizeof(typed)); \
		return typed == (c_type) value;      \
	}

static bool holds(uint8_t type, const uint8_t *from, int value)
{
	uint16_t half;

	EACH_C_TYPE(SAME)
	memcpy(&half, from, sizeof(half));
	return half_value(type, half) == value;
}

static int expected(uint8_t opcode, int t, int o, int c)
{
	const int results[] = {
		[UET_AMO_MIN] = o < t ? o : t,
		[UET_AMO_MAX] = o > t ? o : t,
		[UET_AMO_SUM] = t + o,
		[UET_AMO_DIFF] = t - o,
		[UET_AMO_PROD] = t * o,
		[UET_AMO_LOR] = t || o,
		[UET_AMO_LAND] = t && o,
		[UET_AMO_BOR] = t | o,
		[UET_AMO_BAND] = t & o,
		[UET_AMO_LXOR] = !t != !o,
		[UET_AMO_BXOR] = t ^ o,
		[UET_AMO_READ] = t,
		[UET_AMO_WRITE] = o,
		[UET_AMO_CSWAP] = c == t ? o : t,
		[UET_AMO_CSWAP_NE] = c != t ? o : t,
		[UET_AMO_CSWAP_LE] = c <= t ? o : t,
		[UET_AMO_CSWAP_LT] = c < t ? o : t,
		[UET_AMO_CSWAP_GE] = c >= t ? o : t,
		[UET_AMO_CSWAP_GT] = c > t ? o : t,
		[UET_AMO_MSWAP] = (t & c) ^ o,
		[UET_AMO_INVAL] = t,
	};

	return results[opcode];
}

/* Every triple of four values, as one vector, between guard bytes. */
static void check_vector(uint8_t opcode, uint8_t type, size_t offset)
{
	enum {
		ELEMENTS = 64,
		LEN = ELEMENTS * UET_AMO_MAX_SIZE + 32
	};
	const int values[] = {0, 3, 6, is_integer(type) && type % 2 ? 11 : -5};
	_Alignas(16) uint8_t target[LEN], operand[LEN], compare[LEN], old[LEN];
	size_t size = uet_amo_size(type);

	memset(target, 0x5a, LEN);
	for (size_t i = 0, at = offset; i < ELEMENTS; i++, at += size) {
		put(type, target + at, values[i % 4]);
		put(type, operand + at, values[i / 4 % 4]);
		put(type, compare + at, values[i / 16]);
	}
	uet_amo_apply(opcode, type, target + offset, operand + offset,
		      compare + offset, old + offset, ELEMENTS);
	for (size_t i = 0, at = offset; i < ELEMENTS; i++, at += size)
		if (!holds(type, old + at, values[i % 4]) ||
		    !holds(type, target + at,
			   expected(opcode, values[i % 4], values[i / 4 % 4],
				    values[i / 16])))
			fail_msg("opcode %u, type %u, element %zu", opcode,
				 type, i);
	assert_int_equal(target[offset - 1], 0x5a);
	assert_int_equal(target[offset + ELEMENTS * size], 0x5a);
}

static void every_operation_and_datatype(void **state)
{
	size_t integers = 0, reals = 0, complexes = 0;

	for (unsigned int type = 0; type < DATATYPES; type++) {
		for (unsigned int opcode = 0; opcode <= UET_AMO_INVAL;
		     opcode++) {
			if (uet_amo_check(opcode, type) != UET_RC_OK)
				continue;
			check_vector(opcode, type, 16);
			check_vector(opcode, type, 3);
			*(is_integer(type)   ? &integers
			  : is_complex(type) ? &complexes
					     : &reals) += 1;
		}
	}
	assert_int_equal(integers, 10 * 21);
	assert_int_equal(reals, 5 * 17);
	assert_int_equal(complexes, 3 * 11);
	assert_int_equal(uet_amo_check(UET_AMO_INVAL + 1, 0),
			 UET_RC_AMO_UNSUPPORTED_OP);
	assert_int_equal(uet_amo_check(0, DATATYPES),
			 UET_RC_AMO_UNSUPPORTED_DT);
	assert_int_equal(uet_amo_size(0xff), 0);
}

#define APPLY(opcode, type, target, operand)                         \
	uet_amo_apply(UET_AMO_##opcode, type, (uint8_t *) &(target), \
		      (const uint8_t *) &(operand),                  \
		      (const uint8_t *) &(operand), NULL, 1)

/* Written in wire order, so that the top byte comes first on any host. */
static void check_wrap(uint8_t type, uint8_t opcode, const uint8_t fills[3][2])
{
	uint8_t values[3][16];

	for (size_t i = 0; i < 3; i++) {
		memset(values[i], fills[i][1], sizeof(values[i]));
		values[i][0] = fills[i][0];
		uet_amo_reorder(type, values[i], values[i], 1);
	}
	uet_amo_apply(opcode, type, values[0], values[1], NULL, NULL, 1);
	assert_memory_equal(values[0], values[2], uet_amo_size(type));
}

static void integers_wrap(void **state)
{
	static const uint8_t sum[3][2] = {
		{0x80, 0}, {0xff, 0xff}, {0x7f, 0xff}};
	static const uint8_t diff[3][2] = {
		{0x7f, 0xff}, {0xff, 0xff}, {0x80, 0}};
	static const uint8_t prod[3][2] = {{0x80, 0}, {0xff, 0xff}, {0x80, 0}};
	static const uint8_t first[3][2] = {{0x80, 0}, {0x7f, 0xff}, {0x80, 0}};

	for (unsigned int type = 0; is_integer(type); type++) {
		check_wrap(type, UET_AMO_SUM, sum);
		check_wrap(type, UET_AMO_DIFF, diff);
		check_wrap(type, UET_AMO_PROD, prod);
		check_wrap(type, type % 2 ? UET_AMO_MAX : UET_AMO_MIN, first);
	}
}

static void check_half(uint8_t type, uint8_t opcode, uint16_t a, uint16_t b)
{
	long double x = half_value(type, a), y = half_value(type, b);
	long double exact = opcode == UET_AMO_SUM    ? x + y
			    : opcode == UET_AMO_DIFF ? x - y
						     : x * y;

	uet_amo_apply(opcode, type, (uint8_t *) &a, (uint8_t *) &b, NULL, NULL,
		      1);
	if (isnan(exact))
		assert_true(isnan(half_value(type, a)));
	else
		assert_int_equal(a, nearest_half(type, exact));
}

static void halves_round_to_nearest_even(void **state)
{
	unsigned short seed[3] = {3};

	assert_true(half_value(UET_AMO_DT_FP16, 0x7bff) == 65504);
	assert_true(half_value(UET_AMO_DT_BF16, 0xc049) == -3.140625);
	for (unsigned int type = UET_AMO_DT_BF16; type < DATATYPES; type++) {
		for (unsigned int a = 0; a <= UINT16_MAX; a++) {
			check_half(type, UET_AMO_PROD, a, nrand48(seed));
			check_half(type, UET_AMO_DIFF, a, nrand48(seed));
			check_half(type, UET_AMO_SUM, a,
				   a ^ (nrand48(seed) & 0x87ff));
		}
	}
}

static void special_floats(void **state)
{
	double complex z = 1 + 2 * I, w = 3 - 4 * I, unit = I;
	double x = 1, not_a_number = NAN, minus_zero = -0.0;

	APPLY(PROD, UET_AMO_DT_DOUBLE_COMPLEX, z, w);
	assert_true(z == 11 + 2 * I);
	APPLY(LAND, UET_AMO_DT_DOUBLE_COMPLEX, z, unit);
	assert_true(z == 1);
	APPLY(MIN, UET_AMO_DT_DOUBLE, x, not_a_number);
	APPLY(CSWAP_GE, UET_AMO_DT_DOUBLE, x, not_a_number);
	assert_true(x == 1);
	APPLY(CSWAP_NE, UET_AMO_DT_DOUBLE, x, not_a_number);
	assert_true(isnan(x));
	APPLY(LAND, UET_AMO_DT_DOUBLE, x, minus_zero);
	assert_true(x == 0);
}

static void wire_order_is_big_endian_by_part(void **state)
{
	const float complex z[] = {1 - 2 * I, 0.5F};
	uint8_t wire[sizeof(z)], want[sizeof(z)];

	unhex(want, sizeof(want), "3f800000c00000003f00000000000000");
	uet_amo_reorder(UET_AMO_DT_FLOAT_COMPLEX, wire, (const uint8_t *) z, 2);
	assert_memory_equal(wire, want, sizeof(want));
	uet_amo_reorder(UET_AMO_DT_FLOAT_COMPLEX, wire, wire, 2);
	assert_memory_equal(wire, z, sizeof(z));
}

static void read_stores_nothing(void **state)
{
	uint8_t *page =
		mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint8_t old[UET_AMO_MAX_SIZE];

	for (unsigned int type = 0; type < DATATYPES; type++) {
		put(type, old, 1);
		uet_amo_apply(UET_AMO_READ, type, page, NULL, NULL, old, 1);
		assert_true(holds(type, old, 0));
	}
	munmap(page, 1);
}

static void *add_by_cpu(void *total)
{
	for (size_t i = 0; i < ADDITIONS; i++)
		__atomic_fetch_add((uint64_t *) total, 1, __ATOMIC_RELAXED);
	return NULL;
}

static void atomic_against_the_cpu(void **state)
{
	uint64_t total = 0, one = 1;
	pthread_t thread;

	assert_int_equal(pthread_create(&thread, NULL, add_by_cpu, &total), 0);
	for (size_t i = 0; i < ADDITIONS; i++)
		APPLY(SUM, UET_AMO_DT_UINT64, total, one);
	pthread_join(thread, NULL);
	assert_int_equal(total, 2 * ADDITIONS);
}

/* An owner that counts how often its lock is taken. */
static struct owner {
	struct uet_ses_user user;
	size_t takes;
	bool held;
	bool refuses;
} owner;

static bool owner_lock(struct uet_ses_user *user, bool take)
{
	assert_int_not_equal(owner.held, take);
	owner.takes += take;
	owner.held = take && !owner.refuses;
	return !owner.refuses;
}

/* Adds 1 to each element. Returns whether that succeeded. */
static bool add_ones(const struct uet_buffer *buffer, uint8_t type,
		     size_t count)
{
	uint8_t ones[UET_AMO_BLOCK_BYTES];
	size_t size = uet_amo_size(type);
	struct uet_amo_block block = {.opcode = UET_AMO_SUM,
				      .datatype = type,
				      .len = count * size,
				      .operand = ones};
	struct uet_amo_memory memory;
	bool ok;

	for (size_t i = 0; i < count; i++)
		put(type, ones + i * size, 1);
	owner.user.lock_atomics = owner_lock;
	owner.takes = 0;
	uet_amo_memory_begin(&memory, &owner.user, buffer);
	ok = uet_amo_memory_apply(&memory, &block);
	uet_amo_memory_end(&memory);
	assert_false(owner.held);
	return ok;
}

/* Three elements at `offset`, with `gap` bytes left out after the first `cut`.
 */
static void check_lock_use(uint8_t type, size_t offset, size_t cut, size_t gap)
{
	_Alignas(UET_AMO_MAX_SIZE) uint8_t bytes[6 * UET_AMO_MAX_SIZE] = {0};
	size_t size = uet_amo_size(type);
	uint8_t *first = bytes + offset, *rest = first + cut + gap;
	const struct uet_buffer buffer = {
		2,
		{{.base = first, .len = cut},
		 {.base = rest, .len = 3 * size - cut}}};
	bool lock_free = offset % size == 0 && (!gap || cut % size == 0) &&
			 (size <= 8 || uet_amo_is_lock_free(bytes, size));

	assert_true(add_ones(&buffer, type, 3));
	assert_int_equal(owner.takes, !lock_free);
	memmove(first + cut, rest, 3 * size - cut);
	for (size_t i = 0; i < 3; i++)
		assert_true(holds(type, first + i * size, 1));
}

static void only_what_the_cpu_cannot_do_takes_the_lock(void **state)
{
	for (unsigned int type = 0; type < DATATYPES; type++) {
		size_t size = uet_amo_size(type);

		for (size_t offset = 0; offset <= size; offset++) {
			for (size_t cut = 1; cut < 3 * size; cut++) {
				check_lock_use(type, offset, cut, 0);
				check_lock_use(type, offset, cut, size);
			}
		}
	}
}

static void without_the_lock_nothing_changes(void **state)
{
	uint64_t words[2] = {0};
	const struct uet_buffer buffer = {
		1, {{.base = (uint8_t *) words + 1, .len = sizeof(uint64_t)}}};

	owner.refuses = true;
	assert_false(add_ones(&buffer, UET_AMO_DT_UINT64, 1));
	owner.refuses = false;
	assert_int_equal(words[0] | words[1], 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_operation_and_datatype),
		cmocka_unit_test(integers_wrap),
		cmocka_unit_test(halves_round_to_nearest_even),
		cmocka_unit_test(special_floats),
		cmocka_unit_test(wire_order_is_big_endian_by_part),
		cmocka_unit_test(read_stores_nothing),
		cmocka_unit_test(atomic_against_the_cpu),
		cmocka_unit_test(only_what_the_cpu_cannot_do_takes_the_lock),
		cmocka_unit_test(without_the_lock_nothing_changes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
