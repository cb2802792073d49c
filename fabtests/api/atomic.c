/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_atomic(3), against that page's pseudo-code. */
#include <complex.h>

#include "harness/suite.h"

#define KEY 3
#define MAX_SIZE 32
/* What libfabric 2 adds, by number, so that any build can try it. */
#define OP_DIFF 19
#define TYPE_FLOAT16 16
#define TYPE_BFLOAT16 17

enum family {
	PLAIN,
	FETCH,
	COMPARE
};
enum sort {
	SIGNED,
	UNSIGNED,
	REAL,
	COMPLEX
};

static const struct type {
	int id;
	enum sort sort;
	size_t size;
} types[] = {
	{FI_INT8, SIGNED, 1},
	{FI_UINT8, UNSIGNED, 1},
	{FI_INT16, SIGNED, 2},
	{FI_UINT16, UNSIGNED, 2},
	{FI_INT32, SIGNED, 4},
	{FI_UINT32, UNSIGNED, 4},
	{FI_INT64, SIGNED, 8},
	{FI_UINT64, UNSIGNED, 8},
	{FI_INT128, SIGNED, 16},
	{FI_UINT128, UNSIGNED, 16},
	{FI_FLOAT, REAL, sizeof(float)},
	{FI_DOUBLE, REAL, sizeof(double)},
	{FI_LONG_DOUBLE, REAL, sizeof(long double)},
	{FI_FLOAT_COMPLEX, COMPLEX, 2 * sizeof(float)},
	{FI_DOUBLE_COMPLEX, COMPLEX, 2 * sizeof(double)},
	{FI_LONG_DOUBLE_COMPLEX, COMPLEX, 2 * sizeof(long double)},
};

/* Small whole numbers are exact in every type, so one model serves all. */
typedef double complex number;

static void store_real(uint8_t *at, size_t size, double value)
{
	if (size == sizeof(float))
		*(float *) at = (float) value;
	else if (size == sizeof(double))
		*(double *) at = value;
	else
		*(long double *) at = value;
}

static double load_real(const uint8_t *at, size_t size)
{
	if (size == sizeof(float))
		return *(const float *) at;
	return size == sizeof(double) ? *(const double *) at
				      : (double) *(const long double *) at;
}

/* Integers are little-endian here, as on every host that we run on. */
static void store(const struct type *type, uint8_t *at, number value)
{
	int64_t words[] = {(int64_t) creal(value), creal(value) < 0 ? -1 : 0};

	if (type->sort == COMPLEX) {
		store_real(at, type->size / 2, creal(value));
		store_real(at + type->size / 2, type->size / 2, cimag(value));
	} else if (type->sort == REAL) {
		store_real(at, type->size, creal(value));
	} else {
		memcpy(at, words, type->size);
	}
}

static bool holds(const struct type *type, const uint8_t *at, number value)
{
	_Alignas(16) uint8_t want[MAX_SIZE];
	size_t half = type->size / 2;

	if (type->sort == COMPLEX)
		return load_real(at, half) == creal(value) &&
		       load_real(at + half, half) == cimag(value);
	if (type->sort == REAL)
		return load_real(at, type->size) == creal(value);
	store(type, want, value);
	return !memcmp(at, want, type->size);
}

/* In an unsigned type, negative numbers wrap to the top. */
static double rank_of(const struct type *type, number value)
{
	return creal(value) +
	       (type->sort == UNSIGNED && creal(value) < 0) * 256;
}

static number model(const struct type *type, int op, number target,
		    number operand, number compare)
{
	double t = rank_of(type, target), o = rank_of(type, operand);
	double c = rank_of(type, compare);
	int t_bits = (int) creal(target), o_bits = (int) creal(operand);
	int c_bits = (int) creal(compare);
	const number results[] = {
		[FI_MIN] = o < t ? operand : target,
		[FI_MAX] = o > t ? operand : target,
		[FI_SUM] = target + operand,
		[FI_PROD] = target * operand,
		[FI_LOR] = target != 0 || operand != 0,
		[FI_LAND] = target != 0 && operand != 0,
		[FI_BOR] = t_bits | o_bits,
		[FI_BAND] = t_bits & o_bits,
		[FI_LXOR] = (target != 0) != (operand != 0),
		[FI_BXOR] = t_bits ^ o_bits,
		[FI_ATOMIC_READ] = target,
		[FI_ATOMIC_WRITE] = operand,
		[FI_CSWAP] = compare == target ? operand : target,
		[FI_CSWAP_NE] = compare != target ? operand : target,
		[FI_CSWAP_LE] = c <= t ? operand : target,
		[FI_CSWAP_LT] = c < t ? operand : target,
		[FI_CSWAP_GE] = c >= t ? operand : target,
		[FI_CSWAP_GT] = c > t ? operand : target,
		[FI_MSWAP] = (o_bits & c_bits) | (t_bits & ~c_bits),
		[OP_DIFF] = target - operand,
	};

	return results[op];
}

static bool in_family(enum family family, int op)
{
	if (op >= FI_CSWAP && op <= FI_MSWAP)
		return family == COMPARE;
	return family == FETCH || (family == PLAIN && op != FI_ATOMIC_READ);
}

/* Whether the operation has a meaning; a fetch moves 16 bytes at most. */
static bool required(enum family family, const struct type *type, int op)
{
	bool bitwise = op == FI_BOR || op == FI_BAND || op == FI_BXOR ||
		       op == FI_MSWAP;
	bool ordering = op == FI_MIN || op == FI_MAX ||
			(op >= FI_CSWAP_LE && op <= FI_CSWAP_GT);

	return in_family(family, op) && !(bitwise && type->sort >= REAL) &&
	       !(ordering && type->sort == COMPLEX) &&
	       (family == PLAIN || type->size <= 16);
}

static size_t valid_count(enum family family, int type, int op)
{
	size_t count = 0;
	int ret;

	if (family == PLAIN)
		ret = fi_atomicvalid(a->ep, type, op, &count);
	else if (family == FETCH)
		ret = fi_fetch_atomicvalid(a->ep, type, op, &count);
	else
		ret = fi_compare_atomicvalid(a->ep, type, op, &count);
	CHECK(ret ? ret == -FI_EOPNOTSUPP : count > 0);
	return ret ? 0 : count;
}

struct cell {
	_Alignas(16) uint8_t target[MAX_SIZE];
	uint8_t guard[MAX_SIZE], operand[MAX_SIZE], compare[MAX_SIZE],
		result[MAX_SIZE];
};

static ssize_t post(enum family family, int type, int op, struct cell *cell,
		    uint64_t offset, struct op *context)
{
	if (family == PLAIN)
		return fi_atomic(a->ep, cell->operand, 1, NULL, a->peer, offset,
				 KEY, type, op, context);
	if (family == FETCH)
		return fi_fetch_atomic(
			a->ep, op == FI_ATOMIC_READ ? NULL : cell->operand, 1,
			NULL, cell->result, NULL, a->peer, offset, KEY, type,
			op, context);
	return fi_compare_atomic(a->ep, cell->operand, 1, NULL, cell->compare,
				 NULL, cell->result, NULL, a->peer, offset, KEY,
				 type, op, context);
}

#define SAMPLES 6

static void try_samples(enum family family, const struct type *type, int op,
			struct cell *cells)
{
	/* Target, operand and compare value. */
	static const int samples[SAMPLES][3] = {{5, 3, 5},   {3, 6, 7},
						{-4, 9, 2},  {0, -7, -1},
						{11, 0, 10}, {0, 0, 0}};
	number unit = type->sort == COMPLEX ? 1 + 2 * I : 1;
	struct op *ops[SAMPLES];

	memset(cells, 0, SAMPLES * sizeof(*cells));
	for (size_t i = 0; i < SAMPLES; i++) {
		store(type, cells[i].target, samples[i][0] * unit);
		store(type, cells[i].operand, samples[i][1] * unit);
		store(type, cells[i].compare, samples[i][2] * unit);
		ops[i] = OP();
		POST(post(family, type->id, op, &cells[i], i * sizeof(*cells),
			  ops[i]));
	}
	for (size_t i = 0; i < SAMPLES; i++) {
		number old = samples[i][0] * unit;

		note_case("family %d, type %d, op %d, sample %zu", family,
			  type->id, op, i);
		CHECK_EQ(op_ok(ops[i])->flags,
			 FI_ATOMIC | (family == PLAIN ? FI_WRITE : FI_READ));
		CHECK(holds(type, cells[i].target,
			    model(type, op, old, samples[i][1] * unit,
				  samples[i][2] * unit)));
		CHECK(family == PLAIN || holds(type, cells[i].result, old));
		CHECK(all_zero(cells[i].target + type->size, MAX_SIZE));
	}
}

static bool running_libfabric_2(void)
{
	return FI_MAJOR(fi_version()) >= 2;
}

static struct cell *open_cells(void)
{
	struct cell *cells = scratch(SAMPLES * sizeof(*cells));

	PAIR(.version = fi_version());
	node_expose(b, cells, SAMPLES * sizeof(*cells), ACCESS_REMOTE, KEY);
	return cells;
}

static void try_family(enum family family)
{
	int last_op = running_libfabric_2() ? OP_DIFF : FI_MSWAP;
	struct cell *cells = open_cells();

	for (size_t i = 0; i < UET_COUNT_OF(types); i++) {
		for (int op = 0; op <= last_op; op++) {
			bool valid = valid_count(family, types[i].id, op);

			note_case("type %d, op %d", types[i].id, op);
			CHECK_EQ(valid, required(family, &types[i], op));
			if (valid)
				try_samples(family, &types[i], op, cells);
			else
				CHECK_EQ(post(family, types[i].id, op, cells, 0,
					      NULL),
					 -FI_EOPNOTSUPP);
		}
	}
	CHECK_EQ(valid_count(family, 200, FI_SUM), 0);
	CHECK_EQ(valid_count(family, FI_INT32, 200), 0);
}

static void every_plain_operation(void **state)
{
	try_family(PLAIN);
}

static void every_fetching_operation(void **state)
{
	try_family(FETCH);
}

static void every_comparing_operation(void **state)
{
	try_family(COMPARE);
}

static void short_floats_add_up(void **state)
{
	/* The type, then 1.5, 2.25 and 3.75 in it. */
	static const uint16_t sums[][4] = {
		{TYPE_FLOAT16, 0x3e00, 0x4080, 0x4380},
		{TYPE_BFLOAT16, 0x3fc0, 0x4010, 0x4070}};
	struct cell *cell;

	if (!running_libfabric_2())
		skip_because("16-bit floats came with libfabric 2");
	cell = open_cells();
	for (size_t i = 0; i < UET_COUNT_OF(sums); i++) {
		struct op *op = OP();

		memcpy(cell->target, &sums[i][1], 2);
		memcpy(cell->operand, &sums[i][2], 2);
		POST(post(FETCH, sums[i][0], FI_SUM, cell, 0, op));
		op_ok(op);
		MUST(memcmp(cell->result, &sums[i][1], 2));
		MUST(memcmp(cell->target, &sums[i][3], 2));
	}
}

static void long_vectors_cross_packets(void **state)
{
	struct fi_atomic_attr attr;
	uint64_t *target, *operand;
	struct fi_ioc pieces[2];
	struct op *op = OP();
	size_t count;

	PAIR();
	MUST(fi_query_atomic(a->domain, FI_UINT64, FI_SUM, &attr, 0));
	count = valid_count(PLAIN, FI_UINT64, FI_SUM);
	CHECK(attr.count == count && attr.size == 8 && count >= 4096);
	target = (uint64_t *) pattern(8 * count + 8, 1);
	operand = (uint64_t *) pattern(8 * count + 8, 2);
	node_expose(b, target, 8 * count + 8, ACCESS_REMOTE, KEY);
	pieces[0] = (struct fi_ioc){operand, 333};
	pieces[1] = (struct fi_ioc){operand + 333, count - 333};
	POST(fi_atomicv(a->ep, pieces, NULL, 2, a->peer, 0, KEY, FI_UINT64,
			FI_SUM, op));
	op_ok(op);
	for (size_t i = 0; i < count; i++)
		target[i] -= operand[i];
	CHECK_PATTERN((uint8_t *) target, 8 * count + 8, 1);
	CHECK_EQ(fi_atomic(a->ep, operand, count + 1, NULL, a->peer, 0, KEY,
			   FI_UINT64, FI_SUM, NULL),
		 -FI_EMSGSIZE);
	CHECK_EQ(fi_fetch_atomic(a->ep, operand,
				 valid_count(FETCH, FI_UINT64, FI_SUM) + 1,
				 NULL, target, NULL, a->peer, 0, KEY, FI_UINT64,
				 FI_SUM, NULL),
		 -FI_EMSGSIZE);
}

/* Between our own peers only; plain UET fetches one element at a time. */
static void a_fetch_may_take_many_elements(void **state)
{
	uint32_t *target, *operand, *compare, *old;
	struct op *sum = OP(), *swap = OP();
	size_t count, len;

	PAIR();
	count = UET_MIN(valid_count(FETCH, FI_UINT32, FI_SUM),
			valid_count(COMPARE, FI_UINT32, FI_CSWAP));
	len = count * sizeof(*target);
	target = (uint32_t *) pattern(len, 1);
	operand = (uint32_t *) pattern(len, 2);
	compare = scratch(len);
	old = scratch(len);
	node_expose(b, target, len, ACCESS_REMOTE, KEY);
	POST(fi_fetch_atomic(a->ep, operand, count, NULL, old, NULL, a->peer, 0,
			     KEY, FI_UINT32, FI_SUM, sum));
	op_ok(sum);
	CHECK_PATTERN((uint8_t *) old, len, 1);
	/* Only the even elements are to be swapped. */
	for (size_t i = 0; i < count; i++)
		compare[i] = old[i] + operand[i] + i % 2;
	POST(fi_compare_atomic(a->ep, operand, count, NULL, compare, NULL, old,
			       NULL, a->peer, 0, KEY, FI_UINT32, FI_CSWAP,
			       swap));
	op_ok(swap);
	for (size_t i = 0; i < count; i++) {
		CHECK_EQ(old[i], (uint32_t) (compare[i] - i % 2));
		CHECK_EQ(target[i], i % 2 ? old[i] : operand[i]);
	}
}

/* Telling under loss: a repeat or a recomputed answer breaks the sequence. */
static void a_fetch_packs_its_elements(void **state)
{
	const size_t most = 130;
	uint32_t *target = scratch(4 * most + 4), *old = scratch(4 * most + 4);
	uint32_t *operand = (uint32_t *) pattern(4 * most, 1);
	uint64_t before;

	PAIR();
	if (valid_count(FETCH, FI_UINT32, FI_SUM) < most)
		skip_because("plain UET fetches one element");
	node_expose(b, target, 4 * most, ACCESS_REMOTE, KEY);
	exchange(a, b, 8);
	before = node_stat(a, "tx_packets") - node_stat(a, "resent_packets");
	for (size_t count = 1; count <= most; count++) {
		struct op *sum = OP(), *read = OP();

		note_case("%zu elements", count);
		POST(fi_fetch_atomic(a->ep, operand, count, NULL, old, NULL,
				     a->peer, 0, KEY, FI_UINT32, FI_SUM, sum));
		op_ok(sum);
		for (size_t i = 0; i < count; i++)
			CHECK_EQ(old[i],
				 (uint32_t) (operand[i] * (count - i - 1)));
		POST(fi_fetch_atomic(a->ep, NULL, count, NULL, old, NULL,
				     a->peer, 0, KEY, FI_UINT32, FI_ATOMIC_READ,
				     read));
		op_ok(read);
		for (size_t i = 0; i <= count; i++)
			CHECK_EQ(old[i], i < count ? (uint32_t) (operand[i] *
								 (count - i))
						   : 0);
		CHECK_EQ(target[count], 0);
	}
	/* A packet for each element would make 17,030. */
	CHECK_BELOW(node_stat(a, "tx_packets") -
			    node_stat(a, "resent_packets") - before,
		    2000);
}

static void each_addition_happens_once(void **state)
{
	enum {
		COUNT = 3000
	};
	uint64_t *old = scratch(COUNT * sizeof(*old)), *sum = scratch(8);
	bool *seen = scratch(COUNT);
	struct op *ops[COUNT];

	PAIR(.unordered = true);
	node_expose(b, sum, 8, ACCESS_REMOTE, KEY);
	for (size_t i = 0; i < COUNT; i++)
		ops[i] = post_fetch_add(a, 1, &old[i], 0, KEY);
	for (size_t i = 0; i < COUNT; i++) {
		op_ok(ops[i]);
		CHECK(old[i] < COUNT && !seen[old[i]]);
		seen[old[i]] = true;
	}
	CHECK_EQ(*sum, COUNT);
}

static void the_four_orderings_hold(void **state)
{
	enum {
		COUNT = 1000
	};
	uint64_t *old = scratch(COUNT * sizeof(*old));
	struct op *ops[COUNT];

	PAIR(.order = FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW |
		      FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW);
	node_expose(b, scratch(8), 8, ACCESS_REMOTE, KEY);
	for (uint64_t i = 0; i < COUNT; i++) {
		POST(fi_inject_atomic(a->ep, &i, 1, a->peer, 0, KEY, FI_UINT64,
				      FI_ATOMIC_WRITE));
		ops[i] = post_fetch_add(a, COUNT, &old[i], 0, KEY);
	}
	for (size_t i = 0; i < COUNT; i++) {
		op_ok(ops[i]);
		CHECK_EQ(old[i], i);
	}
}

SUITE(atomic, SUITE_PAIR, TEST(every_plain_operation),
      TEST(every_fetching_operation), TEST(every_comparing_operation),
      TEST(short_floats_add_up), TEST(long_vectors_cross_packets),
      TEST(a_fetch_may_take_many_elements), TEST(a_fetch_packs_its_elements),
      TEST(each_addition_happens_once), TEST(the_four_orderings_hold))
