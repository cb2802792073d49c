/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The arithmetic of atomics.
 *
 * Each element is copied out, changed by combine(), and put back: by
 * compare-and-swap where the CPU can. A datatype supplies only its order and
 * its arithmetic; the operations that choose between values move bytes.
 */
#include "ses/amo.h"

#include <math.h>
#include <string.h>

#include "wire/ses_hdr.h"

union element {
	uint8_t bytes[UET_AMO_MAX_SIZE];
	int8_t i8;
	uint8_t u8;
	int16_t i16;
	uint16_t u16;
	int32_t i32;
	uint32_t u32;
	int64_t i64;
	uint64_t u64;
	__int128_t i128;
	__uint128_t u128;
	float f32;
	double f64;
	long double ld;
	float _Complex c32;
	double _Complex c64;
	long double _Complex cld;
};

_Static_assert(sizeof(union element) == UET_AMO_MAX_SIZE, "largest element");

/* Bits, so that a condition is a set of them. */
enum order {
	LESS = 1,
	EQUAL = 2,
	GREATER = 4,
	UNORDERED = 8
};

enum kind {
	INTEGER,
	REAL,
	COMPLEX
};

struct datatype {
	uint8_t size;
	enum kind kind;
	enum order (*order)(const union element *a, const union element *b);
	/* SUM, DIFF or PROD. */
	void (*calculate)(uint8_t opcode, union element *a,
			  const union element *b);
	void (*set)(union element *a, bool truth);
};

/* The quiet comparisons raise no exception on a NaN. */
#define ORDER_OF_REAL(a, b)          \
	(isless(a, b)	   ? LESS    \
	 : isgreater(a, b) ? GREATER \
	 : (a) == (b)	   ? EQUAL   \
			   : UNORDERED)
#define ORDER_OF_INTEGER(a, b) ((a) < (b) ? LESS : (a) > (b) ? GREATER : EQUAL)
#define ORDER_OF_COMPLEX(a, b) ((a) == (b) ? EQUAL : UNORDERED)

#define CALCULATE(opcode, a, b)                 \
	((opcode) == UET_AMO_SUM    ? (a) + (b) \
	 : (opcode) == UET_AMO_DIFF ? (a) - (b) \
				    : (a) * (b))

#define DEFINE_ORDER(field, kind)                               \
	static enum order order_##field(const union element *a, \
					const union element *b) \
	{                                                       \
		return ORDER_OF_##kind(a->field, b->field);     \
	}

/* Integers calculate in an unsigned type no narrower than int: they wrap. */
#define DEFINE_ARITHMETIC(field, wide)                                   \
	static void calculate_##field(uint8_t opcode, union element *a,  \
				      const union element *b)            \
	{                                                                \
		a->field = CALCULATE(opcode, (wide) a->field, b->field); \
	}                                                                \
	static void set_##field(union element *a, bool truth)            \
	{                                                                \
		a->field = truth;                                        \
	}

#define DEFINE_INTEGERS(bits, wide)    \
	DEFINE_ORDER(i##bits, INTEGER) \
	DEFINE_ORDER(u##bits, INTEGER) \
	DEFINE_ARITHMETIC(u##bits, wide)

#define DEFINE_FLOAT(field, kind, type) \
	DEFINE_ORDER(field, kind)       \
	DEFINE_ARITHMETIC(field, type)

DEFINE_INTEGERS(8, uint32_t)
DEFINE_INTEGERS(16, uint32_t)
DEFINE_INTEGERS(32, uint32_t)
DEFINE_INTEGERS(64, uint64_t)
DEFINE_INTEGERS(128, __uint128_t)
DEFINE_FLOAT(f32, REAL, float)
DEFINE_FLOAT(f64, REAL, double)
DEFINE_FLOAT(ld, REAL, long double)
DEFINE_FLOAT(c32, COMPLEX, float _Complex)
DEFINE_FLOAT(c64, COMPLEX, double _Complex)
DEFINE_FLOAT(cld, COMPLEX, long double _Complex)

/* A 16-bit float: a sign, an exponent, and `fraction` bits. */
#define HALF_SIGN 0x8000

static int half_bias(int fraction)
{
	return (1 << (14 - fraction)) - 1;
}

static int half_infinity(int fraction)
{
	return HALF_SIGN - (1 << fraction);
}

static double half_widen(uint16_t bits, int fraction)
{
	int magnitude = bits & (HALF_SIGN - 1);
	/* Subnormals share the scale of the lowest normal exponent. */
	int exponent = UET_MAX(magnitude >> fraction, 1);
	double value = ldexp(magnitude - ((exponent - 1) << fraction),
			     exponent - half_bias(fraction) - fraction);

	if (magnitude >= half_infinity(fraction))
		value = magnitude > half_infinity(fraction) ? NAN : INFINITY;
	return bits & HALF_SIGN ? -value : value;
}

/*
 * To nearest, ties to even. A double has over twice a half's precision, so a
 * sum or product that was rounded to one first still comes out right.
 */
static uint16_t half_narrow(double value, int fraction)
{
	int sign = signbit(value) ? HALF_SIGN : 0;
	int infinity = half_infinity(fraction);
	int exponent, units;
	double scaled;

	if (isnan(value))
		return infinity | 1 << (fraction - 1);
	if (isinf(value))
		return sign | infinity;
	if (value == 0)
		return sign;
	exponent = UET_MAX(ilogb(value) + half_bias(fraction), 1);
	scaled = ldexp(fabs(value), fraction + half_bias(fraction) - exponent);
	units = (int) scaled;
	if (scaled - units > 0.5 || (scaled - units == 0.5 && units % 2))
		units++;
	/* The hidden bit, and the fraction's carry, raise the exponent. */
	return sign | UET_MIN(((exponent - 1) << fraction) + units, infinity);
}

#define DEFINE_HALF(name, fraction)                                      \
	static enum order order_##name(const union element *a,           \
				       const union element *b)           \
	{                                                                \
		double x = half_widen(a->u16, fraction);                 \
		double y = half_widen(b->u16, fraction);                 \
                                                                         \
		return ORDER_OF_REAL(x, y);                              \
	}                                                                \
	static void calculate_##name(uint8_t opcode, union element *a,   \
				     const union element *b)             \
	{                                                                \
		double x = half_widen(a->u16, fraction);                 \
		double y = half_widen(b->u16, fraction);                 \
                                                                         \
		a->u16 = half_narrow(CALCULATE(opcode, x, y), fraction); \
	}                                                                \
	static void set_##name(union element *a, bool truth)             \
	{                                                                \
		a->u16 = half_narrow(truth, fraction);                   \
	}

DEFINE_HALF(bf16, 7)
DEFINE_HALF(fp16, 10)

#define DATATYPE(type, kind, ordered_as, calculated_as)                \
	{                                                              \
		sizeof(type), kind, order_##ordered_as,                \
			calculate_##calculated_as, set_##calculated_as \
	}

static const struct datatype datatypes[] = {
	[UET_AMO_DT_INT8] = DATATYPE(int8_t, INTEGER, i8, u8),
	[UET_AMO_DT_UINT8] = DATATYPE(uint8_t, INTEGER, u8, u8),
	[UET_AMO_DT_INT16] = DATATYPE(int16_t, INTEGER, i16, u16),
	[UET_AMO_DT_UINT16] = DATATYPE(uint16_t, INTEGER, u16, u16),
	[UET_AMO_DT_INT32] = DATATYPE(int32_t, INTEGER, i32, u32),
	[UET_AMO_DT_UINT32] = DATATYPE(uint32_t, INTEGER, u32, u32),
	[UET_AMO_DT_INT64] = DATATYPE(int64_t, INTEGER, i64, u64),
	[UET_AMO_DT_UINT64] = DATATYPE(uint64_t, INTEGER, u64, u64),
	[UET_AMO_DT_INT128] = DATATYPE(__int128_t, INTEGER, i128, u128),
	[UET_AMO_DT_UINT128] = DATATYPE(__uint128_t, INTEGER, u128, u128),
	[UET_AMO_DT_FLOAT] = DATATYPE(float, REAL, f32, f32),
	[UET_AMO_DT_DOUBLE] = DATATYPE(double, REAL, f64, f64),
	[UET_AMO_DT_FLOAT_COMPLEX] =
		DATATYPE(float _Complex, COMPLEX, c32, c32),
	[UET_AMO_DT_DOUBLE_COMPLEX] =
		DATATYPE(double _Complex, COMPLEX, c64, c64),
	[UET_AMO_DT_LONG_DOUBLE] = DATATYPE(long double, REAL, ld, ld),
	[UET_AMO_DT_LONG_DOUBLE_COMPLEX] =
		DATATYPE(long double _Complex, COMPLEX, cld, cld),
	[UET_AMO_DT_BF16] = DATATYPE(uint16_t, REAL, bf16, bf16),
	[UET_AMO_DT_FP16] = DATATYPE(uint16_t, REAL, fp16, fp16),
};

size_t uet_amo_size(uint8_t datatype)
{
	return datatype < UET_COUNT_OF(datatypes) ? datatypes[datatype].size
						  : 0;
}

uint8_t uet_amo_check(uint8_t opcode, uint8_t datatype)
{
	if (opcode > UET_AMO_INVAL)
		return UET_RC_AMO_UNSUPPORTED_OP;
	if (!uet_amo_size(datatype))
		return UET_RC_AMO_UNSUPPORTED_DT;

	switch (opcode) {
	case UET_AMO_BOR:
	case UET_AMO_BAND:
	case UET_AMO_BXOR:
	case UET_AMO_MSWAP:
		return datatypes[datatype].kind == INTEGER
			       ? UET_RC_OK
			       : UET_RC_AMO_UNSUPPORTED_DT;
	case UET_AMO_MIN:
	case UET_AMO_MAX:
	case UET_AMO_CSWAP_LE:
	case UET_AMO_CSWAP_LT:
	case UET_AMO_CSWAP_GE:
	case UET_AMO_CSWAP_GT:
		return datatypes[datatype].kind != COMPLEX
			       ? UET_RC_OK
			       : UET_RC_AMO_UNSUPPORTED_DT;
	default:
		return UET_RC_OK;
	}
}

void uet_amo_reorder(uint8_t datatype, uint8_t *to, const uint8_t *from,
		     size_t count)
{
	size_t size = uet_amo_size(datatype);
	size_t len = size * count;

	if (!len)
		return;
	if (size == 1 || __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__) {
		memmove(to, from, len);
		return;
	}
	if (datatypes[datatype].kind == COMPLEX)
		size /= 2;
	for (size_t at = 0; at < len; at += size) {
		for (size_t i = at, j = at + size - 1; i < j; i++, j--) {
			uint8_t first = from[i];

			to[i] = from[j];
			to[j] = first;
		}
	}
}

struct operation {
	uint8_t opcode;
	const struct datatype *type;
	union element operand;
	union element compare;
};

static bool is_true(const struct datatype *type, const union element *value)
{
	static const union element zero;

	return type->order(value, &zero) != EQUAL;
}

/* For the operations that either store the operand or do nothing. */
static bool takes_operand(const struct operation *op,
			  const union element *value)
{
	static const uint8_t conditions[] = {
		[UET_AMO_MIN] = LESS,
		[UET_AMO_MAX] = GREATER,
		[UET_AMO_CSWAP] = EQUAL,
		[UET_AMO_CSWAP_NE] = LESS | GREATER | UNORDERED,
		[UET_AMO_CSWAP_LE] = LESS | EQUAL,
		[UET_AMO_CSWAP_LT] = LESS,
		[UET_AMO_CSWAP_GE] = GREATER | EQUAL,
		[UET_AMO_CSWAP_GT] = GREATER,
	};
	bool extreme = op->opcode == UET_AMO_MIN || op->opcode == UET_AMO_MAX;

	return op->opcode == UET_AMO_WRITE ||
	       op->type->order(extreme ? &op->operand : &op->compare, value) &
		       conditions[op->opcode];
}

static void combine(const struct operation *op, union element *value)
{
	const struct datatype *type = op->type;
	const union element *operand = &op->operand;

	switch (op->opcode) {
	case UET_AMO_SUM:
	case UET_AMO_DIFF:
	case UET_AMO_PROD:
		type->calculate(op->opcode, value, operand);
		break;
	case UET_AMO_LOR:
		type->set(value,
			  is_true(type, value) || is_true(type, operand));
		break;
	case UET_AMO_LAND:
		type->set(value,
			  is_true(type, value) && is_true(type, operand));
		break;
	case UET_AMO_LXOR:
		type->set(value,
			  is_true(type, value) != is_true(type, operand));
		break;
	case UET_AMO_BOR:
		value->u128 |= operand->u128;
		break;
	case UET_AMO_BAND:
		value->u128 &= operand->u128;
		break;
	case UET_AMO_BXOR:
		value->u128 ^= operand->u128;
		break;
	case UET_AMO_MSWAP:
		value->u128 = (value->u128 & op->compare.u128) ^ operand->u128;
		break;
	case UET_AMO_READ:
	case UET_AMO_INVAL: /* host memory has no cached copy to drop */
		break;
	default:
		if (takes_operand(op, value))
			*value = *operand;
	}
}

/* An unchanged element is not stored: READ must work on read-only pages. */
#define DEFINE_UPDATE(bits)                                                    \
	static void update_##bits(const struct operation *op, uint8_t *target, \
				  union element *old)                          \
	{                                                                      \
		uint##bits##_t *word = (uint##bits##_t *) target;              \
		union element value = {0};                                     \
                                                                               \
		old->u##bits = __atomic_load_n(word, __ATOMIC_SEQ_CST);        \
		do {                                                           \
			value.u##bits = old->u##bits;                          \
			combine(op, &value);                                   \
		} while (value.u##bits != old->u##bits &&                      \
			 !__atomic_compare_exchange_n(                         \
				 word, &old->u##bits, value.u##bits, true,     \
				 __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));         \
	}

DEFINE_UPDATE(8)
DEFINE_UPDATE(16)
DEFINE_UPDATE(32)
DEFINE_UPDATE(64)

#ifdef __x86_64__
/*
 * A read must not store, and CMPXCHG16B always does. Intel and AMD promise that
 * an aligned 16-byte load is atomic on those of their processors that have AVX.
 */
static bool cpu_has_128_bit_atomics(void)
{
	return __builtin_cpu_supports("avx");
}

/*
 * In assembly, because libatomic and the sanitizers may stand in for these
 * instructions with a lock that other processes do not see.
 */
static __uint128_t load_128(const __uint128_t *word)
{
	__uint128_t value;

	__asm__ volatile("vmovdqa %1, %0"
			 : "=x"(value)
			 : "m"(*word)
			 : "memory");
	return value;
}

/* On failure, `expected` gets what the word held. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes it. */
static bool compare_and_swap_128(__uint128_t *word, __uint128_t *expected,
				 __uint128_t value)
{
	uint64_t low = *expected, high = *expected >> 64;
	bool swapped;

	__asm__ volatile("lock cmpxchg16b %1"
			 : "=@ccz"(swapped), "+m"(*word), "+a"(low), "+d"(high)
			 : "b"((uint64_t) value), "c"((uint64_t) (value >> 64))
			 : "memory");
	*expected = (__uint128_t) high << 64 | low;
	return swapped;
}

static void update_128(const struct operation *op, uint8_t *target,
		       union element *old)
{
	__uint128_t *word = (__uint128_t *) target;
	union element value = {0};

	old->u128 = load_128(word);
	do {
		value.u128 = old->u128;
		combine(op, &value);
	} while (value.u128 != old->u128 &&
		 !compare_and_swap_128(word, &old->u128, value.u128));
}
#endif

/* For elements that the CPU cannot swap. The caller excludes other updates. */
static void update_plain(const struct operation *op, uint8_t *target,
			 union element *old)
{
	union element value;

	memcpy(old->bytes, target, op->type->size);
	value = *old;
	combine(op, &value);
	if (memcmp(value.bytes, old->bytes, op->type->size) != 0)
		memcpy(target, value.bytes, op->type->size);
}

typedef void update_fn(const struct operation *op, uint8_t *target,
		       union element *old);

static update_fn *choose_update(const uint8_t *target, size_t size)
{
	if ((uintptr_t) target & (size - 1))
		return update_plain;
	switch (size) {
	case sizeof(uint8_t):
		return update_8;
	case sizeof(uint16_t):
		return update_16;
	case sizeof(uint32_t):
		return update_32;
	case sizeof(uint64_t):
		return update_64;
#ifdef __x86_64__
	case sizeof(__uint128_t):
		return cpu_has_128_bit_atomics() ? update_128 : update_plain;
#endif
	default:
		return update_plain;
	}
}

bool uet_amo_is_lock_free(const uint8_t *target, size_t size)
{
	return choose_update(target, size) != update_plain;
}

void uet_amo_apply(uint8_t opcode, uint8_t datatype, uint8_t *target,
		   const uint8_t *operand, const uint8_t *compare, uint8_t *old,
		   size_t count)
{
	struct operation op = {.opcode = opcode, .type = &datatypes[datatype]};
	size_t size = op.type->size;
	update_fn *update = choose_update(target, size);
	union element before = {0};

	if (opcode == UET_AMO_READ || opcode == UET_AMO_INVAL)
		operand = NULL;
	if (!uet_amo_has_two_operands(opcode))
		compare = NULL;
	for (size_t at = 0; at < count * size; at += size) {
		if (operand)
			memcpy(op.operand.bytes, operand + at, size);
		if (compare)
			memcpy(op.compare.bytes, compare + at, size);
		update(&op, target + at, &before);
		if (old)
			memcpy(old + at, before.bytes, size);
	}
}
