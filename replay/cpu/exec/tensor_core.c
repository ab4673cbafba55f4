/*
 * A tensor core adds a group of exact products to the sum so far in one step. It aligns all terms
 * to the largest exponent, where a product's exponent is the sum of its factors', and cuts off the
 * bits that fall out. It adds what is left exactly, and rounds once: toward zero into an f32, and
 * to nearest into an f16. Khattak and Mikaitis measured this; doc/instructions.md says what is
 * assumed beyond that.
 */
#include "cpu/exec/tensor_core.h"

#include "cpu/exec/rounding.h"

#include <float.h>
#include <math.h>

/* Columns that are computed side by side. Every shape has a multiple of it. */
#define WIDTH 8
/* The exponent of zero, which is below that of any product. */
#define NO_EXPONENT (-400)
#define CANONICAL_NAN 0x7fffffff
/* The aligned products of a group this large just fit into 32 bits. */
#define MAX_GROUP 16

static const struct generation {
	unsigned first_arch;
	unsigned group_bits; /* of one factor's elements, in a group */
	int kept_bits;	     /* below the largest exponent */
	int fp8_kept_bits;
} generations[] = {
	{70, 64, 23, 23},
	{75, 128, 24, 13},
	{90, 256, 25, 25},
};

struct rule {
	unsigned group;
	int kept_bits;
	struct rk_float_format sum_format;
};

/* Elements as significand * 2^exponent. A subnormal number has the lowest normal exponent. */
struct terms {
	float significands[MAX_CELLS];
	int32_t exponents[MAX_CELLS];
};

/* Random rounding measures noise, and another card's way of adding is a part of that. */
static const struct generation *generation_for(const struct rk_op *op, unsigned arch)
{
	size_t i = RK_COUNT(generations) - 1;

	if (op->modifiers & MOD_RANDOM_ROUNDING)
		return &generations[op->seed % RK_COUNT(generations)];
	while (i && generations[i].first_arch > arch)
		i--;
	return &generations[i];
}

static struct rule rule_for(const struct rk_product *p, const struct generation *generation)
{
	unsigned bits = p->a.element->bits;
	unsigned group = RK_MIN(generation->group_bits / bits, p->shape.k);
	struct rule rule = {RK_MIN(group, MAX_GROUP),
			    bits == 8 ? generation->fp8_kept_bits : generation->kept_bits,
			    p->d.element->format};

	rule.sum_format.fraction_bits = RK_MIN((int)rule.sum_format.fraction_bits, rule.kept_bits);
	return rule;
}

INLINE int bias_of(struct rk_float_format format)
{
	return (1 << (format.exponent_bits - 1)) - 1;
}

INLINE float f32_power(int exponent)
{
	return rk_f32_value((uint32_t)(exponent + FLT_MAX_EXP - 1) << (FLT_MANT_DIG - 1));
}

INLINE double f64_power(int64_t exponent)
{
	return rk_f64_value((uint64_t)(exponent + DBL_MAX_EXP - 1) << (DBL_MANT_DIG - 1));
}

static unsigned unused_bits(const struct rk_element *element)
{
	return element->bits - 1 - element->format.exponent_bits - element->format.fraction_bits;
}

/* Returns the exponent field. An infinity or a NaN gives some finite term. */
INLINE int32_t split(struct terms *terms, size_t i, uint32_t bits, struct rk_float_format format)
{
	uint32_t one = 1U << format.fraction_bits;
	int32_t field = bits >> format.fraction_bits & ((1U << format.exponent_bits) - 1);
	int32_t whole = (bits & (one - 1)) | (field ? one : 0);
	uint32_t sign = bits >> (format.exponent_bits + format.fraction_bits) << 31;

	terms->significands[i] = rk_f32_value(
		rk_f32_bits((float)whole * f32_power(-(int)format.fraction_bits)) | sign);
	terms->exponents[i] = whole ? RK_MAX(field, 1) - bias_of(format) : NO_EXPONENT;
	return field;
}

/* False when some element may be an infinity or a NaN. */
INLINE bool split_factor(struct terms *restrict terms, struct rk_matrix factor, size_t count)
{
	struct rk_float_format format = factor.element->format;
	unsigned unused = unused_bits(factor.element);
	int32_t highest = 0;

	for (size_t i = 0; i < count; i++) {
		int32_t field = split(terms, i, (uint32_t)factor.cells[i] >> unused, format);

		highest = RK_MAX(highest, field);
	}
	return highest <= 2 * bias_of(format);
}

static double value_at(struct rk_matrix matrix, size_t i)
{
	const struct rk_element *element = matrix.element;

	if (element->bits == 8)
		return rk_fp8_decode(element->format.exponent_bits == 4 ? FP8_E4M3 : FP8_E5M2,
				     matrix.cells[i]);
	return rk_float_decode(element->format, matrix.cells[i] >> unused_bits(element));
}

/* Sets the sums that an infinity or a NaN among the factors decides, as in IEEE arithmetic. */
static void settle_special_sums(float *sums, const struct rk_product *p)
{
	struct rk_shape s = p->shape;
	double a[MAX_CELLS];
	double b[MAX_CELLS];

	for (size_t k = 0; k < s.k; k++) {
		for (size_t row = 0; row < s.m; row++)
			a[k * s.m + row] = value_at(p->a, row * s.k + k);
		for (size_t column = 0; column < s.n; column++)
			b[k * s.n + column] = value_at(p->b, k * s.n + column);
	}
	for (size_t i = 0; i < s.m * s.n; i++) {
		double sum = sums[i];

		for (size_t k = 0; k < s.k; k++)
			sum += a[k * s.m + i / s.n] * b[k * s.n + i % s.n];
		if (!isfinite(sum))
			sums[i] = (float)sum;
	}
}

/* A term in units of the last bit that is kept. One far below that is scaled less, and is 0 too. */
INLINE int32_t aligned(float significand, int32_t exponent, int32_t last_bit)
{
	return (int32_t)(significand * f32_power(RK_MAX(exponent - last_bit, -32)));
}

/* Some terms of a matrix. */
struct slice {
	const float *significands;
	const int32_t *exponents;
};

INLINE struct slice slice_at(const struct terms *terms, size_t i)
{
	return (struct slice){terms->significands + i, terms->exponents + i};
}

/* One group for WIDTH sums. B's rows are `n` apart. */
INLINE void add_group(double *restrict out, struct slice a, struct slice b, struct slice c,
		      size_t n, struct rule rule)
{
	int32_t last_bits[WIDTH];
	int32_t totals[WIDTH] = {0};

	for (size_t j = 0; j < WIDTH; j++)
		last_bits[j] = c.exponents[j];
	for (size_t k = 0; k < rule.group; k++)
		for (size_t j = 0; j < WIDTH; j++)
			last_bits[j] =
				RK_MAX(last_bits[j], a.exponents[k] + b.exponents[k * n + j]);
	for (size_t j = 0; j < WIDTH; j++)
		last_bits[j] -= rule.kept_bits;
	for (size_t j = 0; j < WIDTH; j++)
		out[j] = aligned(c.significands[j], c.exponents[j], last_bits[j]);
	for (size_t k = 0; k < rule.group; k++)
		for (size_t j = 0; j < WIDTH; j++)
			totals[j] += aligned(a.significands[k] * b.significands[k * n + j],
					     a.exponents[k] + b.exponents[k * n + j], last_bits[j]);
	for (size_t j = 0; j < WIDTH; j++)
		out[j] = (out[j] + totals[j]) * f64_power(last_bits[j]);
}

/* What rk_float_encode would do, in a way that the compiler can put into vectors. */
INLINE float rounded(double exact, struct rk_float_format format, bool to_half)
{
	int32_t field = rk_f64_bits(fabs(exact)) >> (DBL_MANT_DIG - 1);
	int32_t exponent = RK_MAX(field - (DBL_MAX_EXP - 1), 1 - bias_of(format));
	int32_t last_bit = exponent - (int)format.fraction_bits;
	double units = exact * f64_power(-last_bit);
	double whole = to_half ? (units + 0x1.8p52) - 0x1.8p52 : (int32_t)units;
	float value = (float)(whole * f64_power(last_bit));

	/* The largest half is finite after this scaling, and the next number is not. */
	return to_half ? value * 0x1p112F * 0x1p-112F : value;
}

/* A sum that is an infinity or a NaN stays one. */
INLINE void keep_if_finite(float *sum, float value)
{
	uint32_t old = rk_f32_bits(*sum);
	uint32_t stays = -(uint32_t)(old << 1 >> 24 == UINT8_MAX);

	*sum = rk_f32_value((old & stays) | (rk_f32_bits(value) & ~stays));
}

INLINE void round_sums(float *restrict sums, const double *exact, size_t count,
		       struct rk_float_format format, const struct rk_op *op)
{
	if (op->modifiers & MOD_RANDOM_ROUNDING)
		for (size_t i = 0; i < count; i++) {
			uint32_t bits =
				rk_float_encode(format, exact[i], rk_rounding_for(op, exact[i]));

			keep_if_finite(&sums[i], (float)rk_float_decode(format, bits));
		}
	else if (format.exponent_bits == RK_HALF.exponent_bits)
		for (size_t i = 0; i < count; i++)
			keep_if_finite(&sums[i], rounded(exact[i], RK_HALF, true));
	else
		for (size_t i = 0; i < count; i++)
			keep_if_finite(&sums[i], rounded(exact[i], format, false));
}

INLINE void read_sums(float *restrict sums, struct rk_matrix c, size_t count)
{
	if (c.element->bits == 16)
		for (size_t i = 0; i < count; i++)
			sums[i] = (float)value_at(c, i);
	else
		for (size_t i = 0; i < count; i++)
			sums[i] = rk_f32_value(c.cells[i]);
}

INLINE void write_sums(struct rk_matrix d, const float *restrict sums, size_t count)
{
	if (d.element->bits == 16)
		for (size_t i = 0; i < count; i++)
			d.cells[i] = rk_float_encode(RK_HALF, sums[i], RK_ROUND_NEAREST);
	else
		for (size_t i = 0; i < count; i++)
			d.cells[i] = isnan(sums[i]) ? CANONICAL_NAN : rk_f32_bits(sums[i]);
}

VECTORIZED void rk_tensor_core_multiply(const struct rk_product *product, const struct rk_op *op,
					unsigned arch)
{
	struct rule rule = rule_for(product, generation_for(op, arch));
	struct rk_shape s = product->shape;
	size_t count = s.m * s.n;
	struct terms a, b, c;
	double exact[MAX_CELLS];
	float sums[MAX_CELLS];
	bool all_finite = split_factor(&a, product->a, s.m * s.k);

	all_finite &= split_factor(&b, product->b, s.k * s.n);
	read_sums(sums, product->c, count);
	if (!all_finite)
		settle_special_sums(sums, product);
	for (size_t k = 0; k < s.k; k += rule.group) {
		for (size_t i = 0; i < count; i++)
			split(&c, i, rk_f32_bits(sums[i]), RK_SINGLE);
		for (size_t row = 0; row < s.m; row++)
			for (size_t column = 0; column < s.n; column += WIDTH)
				add_group(&exact[row * s.n + column], slice_at(&a, row * s.k + k),
					  slice_at(&b, k * s.n + column),
					  slice_at(&c, row * s.n + column), s.n, rule);
		round_sums(sums, exact, count, rule.sum_format, op);
	}
	write_sums(product->d, sums, count);
}
