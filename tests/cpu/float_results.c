/* Float results against MPFR, and the switches that move them. */
#include "tests/support/cpu.h"

#include "base/dtype.h"
#include "base/minifloat.h"

#include <inttypes.h>
#include <math.h>
#include <mpfr.h>
#include <stdio.h>

#define ROWS 1000

static const struct format {
	enum rk_dtype dtype;
	int precision;
	int max_exponent;
} formats[] = {
	[RK_F16] = {RK_F16, 11, 16},
	[RK_BF16] = {RK_BF16, 8, 128},
	[RK_F32] = {RK_F32, 24, 128},
	[RK_F64] = {RK_F64, 53, 1024},
};

static const struct operation {
	const char *name;
	const char *rest;
	enum rk_dtype to;
	enum rk_dtype from;
	bool nearest_only;
} operations[] = {
	{"add", "f32 r, a, b", RK_F32, RK_F32},
	{"sub", "f32 r, a, b", RK_F32, RK_F32},
	{"mul", "f32 r, a, b", RK_F32, RK_F32},
	{"div", "f32 r, a, b", RK_F32, RK_F32},
	{"fma", "f32 r, a, b, c", RK_F32, RK_F32},
	{"sqrt", "f32 r, a", RK_F32, RK_F32},
	{"add", "f64 R, A, B", RK_F64, RK_F64},
	{"mul", "f64 R, A, B", RK_F64, RK_F64},
	{"div", "f64 R, A, B", RK_F64, RK_F64},
	{"fma", "f64 R, A, B, C", RK_F64, RK_F64},
	{"sqrt", "f64 R, A", RK_F64, RK_F64},
	{"add", "f16 hr, ha, hb", RK_F16, RK_F16, true},
	{"mul", "f16 hr, ha, hb", RK_F16, RK_F16, true},
	{"fma", "f16 hr, ha, hb, hc", RK_F16, RK_F16, true},
	{"fma", "bf16 hr, ha, hb, hc", RK_BF16, RK_BF16, true},
	{"add", "bf16 hr, ha, hb", RK_BF16, RK_BF16, true},
	{"mul", "bf16 hr, ha, hb", RK_BF16, RK_BF16, true},
	{"cvt", "f32.f64 r, A", RK_F32, RK_F64},
	{"cvt", "f16.f32 hr, a", RK_F16, RK_F32},
	{"cvt", "f16.f64 hr, A", RK_F16, RK_F64},
	{"cvt", "bf16.f32 hr, a", RK_BF16, RK_F32},
	{"cvt", "bf16.f64 hr, A", RK_BF16, RK_F64},
	{"cvt", "bf16.s64 hr, A", RK_BF16, RK_I64},
	{"cvt", "f32.s64 r, A", RK_F32, RK_I64},
	{"cvt", "f64.s64 R, A", RK_F64, RK_I64},
};

/* Any bits, or bits near 1, so that operands also meet and cancel. */
static uint64_t random_bits(enum rk_dtype dtype, uint64_t row, uint64_t operand)
{
	unsigned width = 8 * rk_dtype_size(dtype);
	uint64_t bits = rk_mix(operand, row) & rk_low_bits(width);
	unsigned kept;

	if (row % 2 || !rk_dtype_is_float(dtype))
		return bits;
	kept = RK_MIN(formats[dtype].precision + row % 7, width - 2);
	return (bits & (rk_low_bits(kept) | (uint64_t)1 << (width - 1))) |
	       (rk_low_bits(width - 2) & ~rk_low_bits(kept));
}

static int compute(mpfr_t out, const char *name, mpfr_t in[3], mpfr_rnd_t mode)
{
	if (rk_streq(name, "add"))
		return mpfr_add(out, in[0], in[1], mode);
	if (rk_streq(name, "sub"))
		return mpfr_sub(out, in[0], in[1], mode);
	if (rk_streq(name, "mul"))
		return mpfr_mul(out, in[0], in[1], mode);
	if (rk_streq(name, "div"))
		return mpfr_div(out, in[0], in[1], mode);
	if (rk_streq(name, "fma"))
		return mpfr_fma(out, in[0], in[1], in[2], mode);
	return rk_streq(name, "sqrt") ? mpfr_sqrt(out, in[0], mode) : mpfr_set(out, in[0], mode);
}

static double oracle(const struct operation *op, const uint64_t *row, mpfr_rnd_t mode)
{
	struct format format = formats[op->to];
	mpfr_t in[3];
	mpfr_t out;
	double value;
	int inexact;

	mpfr_set_emin(-100000);
	mpfr_set_emax(100000);
	mpfr_init2(out, format.precision);
	for (int i = 0; i < 3; i++) {
		mpfr_init2(in[i], 64);
		if (op->from == RK_I64)
			mpfr_set_si(in[i], (long)row[i], MPFR_RNDN);
		else
			mpfr_set_d(in[i], rk_dtype_value(op->from, row[i]), MPFR_RNDN);
	}
	inexact = compute(out, op->name, in, mode);
	mpfr_set_emin(4 - format.max_exponent - format.precision);
	mpfr_set_emax(format.max_exponent);
	mpfr_subnormalize(out, mpfr_check_range(out, inexact, mode), mode);
	value = mpfr_get_d(out, MPFR_RNDN);
	mpfr_clears(out, in[0], in[1], in[2], NULL);
	return value;
}

static bool same_value(double a, double b)
{
	return rk_f64_bits(a) == rk_f64_bits(b) || (isnan(a) && isnan(b));
}

static uint64_t rows[ROWS][RK_OPERANDS];
static uint64_t results[ROWS];

static void run_operation(const struct operation *op, const char *rounding, const char *device)
{
	char code[64];

	for (size_t i = 0; i < ROWS; i++)
		for (size_t j = 0; j < RK_OPERANDS; j++)
			rows[i][j] = random_bits(op->from, i, j);
	snprintf(code, sizeof code, "%s.%s.%s", op->name, rounding, op->rest);
	run_rows(results, device, code, rows, ROWS);
}

START_TEST(results_are_correctly_rounded)
{
	static const char *const names[] = {"rn", "rz", "rp", "rm"};
	static const mpfr_rnd_t modes[] = {MPFR_RNDN, MPFR_RNDZ, MPFR_RNDU, MPFR_RNDD};
	const struct operation *op = &operations[_i];

	for (int mode = 0; mode < (op->nearest_only ? 1 : 4); mode++) {
		run_operation(op, names[mode], "cpu");
		for (size_t i = 0; i < ROWS; i++)
			ck_assert_msg(same_value(rk_dtype_value(op->to, results[i]),
						 oracle(op, rows[i], modes[mode])),
				      "%s.%s.%s of %" PRIx64 " %" PRIx64 " %" PRIx64
				      " gives %" PRIx64,
				      op->name, names[mode], op->rest, rows[i][0], rows[i][1],
				      rows[i][2], results[i]);
	}
}
END_TEST

START_TEST(random_rounding_picks_a_neighbour)
{
	const struct operation *op = &operations[_i];
	unsigned moved = 0;

	run_operation(op, "rn", "cpu:seed=5,rounding=random");
	for (size_t i = 0; i < ROWS; i++) {
		double got = rk_dtype_value(op->to, results[i]);

		ck_assert(same_value(got, oracle(op, rows[i], MPFR_RNDD)) ||
			  same_value(got, oracle(op, rows[i], MPFR_RNDU)));
		moved += !same_value(got, oracle(op, rows[i], MPFR_RNDN));
	}
	ck_assert(op->from == RK_I64 ? moved == 0 : moved > ROWS / 20);
}
END_TEST

static const struct fp8 {
	const char *name;
	int fraction_bits;
	int bias;
	int largest; /* its bits */
} fp8_formats[] = {{"e4m3", 3, 7, 0x7e}, {"e5m2", 2, 15, 0x7b}};

static double fp8_value(const struct fp8 *format, int bits)
{
	int exponent = (bits & 0x7f) >> format->fraction_bits;
	double fraction = ldexp(bits % (1 << format->fraction_bits), -format->fraction_bits);
	double size = ldexp(fraction + (exponent > 0), RK_MAX(exponent, 1) - format->bias);

	return bits & 0x80 ? -size : size;
}

/* By trying them all. A tie goes to the even one. */
static int nearest_fp8(const struct fp8 *format, double value)
{
	int best = 0;

	for (int bits = 1; bits <= format->largest; bits++) {
		double middle = (fp8_value(format, bits - 1) + fp8_value(format, bits)) / 2;

		if (fabs(value) > middle || (fabs(value) == middle && bits % 2 == 0))
			best = bits;
	}
	return isnan(value) ? 0x7f : best | (signbit(value) ? 0x80 : 0);
}

START_TEST(fp8_conversions_round_to_nearest_and_saturate)
{
	const struct fp8 *format = &fp8_formats[_i];

	/* The halves have few bits, so that many are ties. */
	for (size_t i = 0; i < ROWS; i++) {
		rows[i][0] = rk_f32_bits((float)rk_dtype_value(RK_F16, rk_mix(1, i) & 0xffe0));
		rows[i][1] = random_bits(RK_F32, i, 1);
	}
	run_rows(results, "cpu",
		 rk_path_of("cvt.rn.satfinite.%sx2.f32 hr, a, b", format->name).text, rows, ROWS);
	for (size_t i = 0; i < ROWS; i++)
		ck_assert_uint_eq(results[i],
				  nearest_fp8(format, rk_f32_value(rows[i][0])) << 8 |
					  nearest_fp8(format, rk_f32_value(rows[i][1])));

	for (size_t i = 0; i < 256; i++)
		rows[i][0] = i << 8;
	run_rows(results, "cpu", rk_path_of("cvt.rn.f16x2.%sx2 r, ha", format->name).text, rows,
		 256);
	for (int i = 0; i < 256; i++) {
		double got = rk_dtype_value(RK_F16, results[i] >> 16);

		ck_assert(i % 128 > format->largest ? !isfinite(got)
						    : same_value(got, fp8_value(format, i)));
	}
}
END_TEST

static double reciprocal(double x)
{
	return 1 / x;
}

static double inverse_root(double x)
{
	return 1 / sqrt(x);
}

/* The manual's bounds. One ulp is at most 2^-23 of the value. */
static const struct {
	const char *code;
	double (*exact)(double);
	double relative;
	double absolute;
} approximations[] = {
	{"rcp.approx.f32 r, a", reciprocal, 0x1p-23},	  {"sqrt.approx.f32 r, a", sqrt, 0x1p-23},
	{"rsqrt.approx.f32 r, a", inverse_root, 1.28e-7}, {"ex2.approx.f32 r, a", exp2, 0x1p-22},
	{"lg2.approx.f32 r, a", log2, 0, 0x1p-22},	  {"sin.approx.f32 r, a", sin, 0, 6.7e-7},
	{"cos.approx.f32 r, a", cos, 0, 6.7e-7},	  {"tanh.approx.f32 r, a", tanh, 0x1p-11},
};

START_TEST(seeds_move_approximations_within_bounds)
{
	unsigned moved = 0;

	for (size_t i = 0; i < ROWS; i++)
		rows[i][0] = rk_f32_bits(0.5F + 1.5F * (float)i / ROWS);
	run_rows(results, "cpu:seed=9", approximations[_i].code, rows, ROWS);
	for (size_t i = 0; i < ROWS; i++) {
		double exact = approximations[_i].exact(rk_f32_value(rows[i][0]));
		float got = rk_f32_value(results[i]);

		ck_assert(fabs(got - exact) <=
			  approximations[_i].absolute + approximations[_i].relative * fabs(exact));
		moved += got != (float)exact;
	}
	ck_assert_uint_gt(moved, ROWS / 20);

	/* Hardware may be off anywhere, so the referee has to see noise everywhere. */
	run_rows(results, "cpu:seed=9,rounding=random", approximations[_i].code, rows, ROWS);
	for (size_t i = 0; i < ROWS; i++) {
		double exact = approximations[_i].exact(rk_f32_value(rows[i][0]));

		ck_assert(rk_f32_value(results[i]) != (float)exact || (float)exact == exact ||
			  (float)exact == 1);
	}
}
END_TEST

/* 1e9 is 159154943.09 revolutions, and a float that large has no fraction. */
static const struct {
	const char *device;
	const char *code;
	float input;
	float expected;
} variations[] = {
	{"cpu", "cos.approx.f32 r, a", 1e9F, 1},
	{"cpu:approx=off", "cos.approx.f32 r, a", 1e9F, 0.83788718136F},
	{"cpu:approx=off", "sin.approx.f32 r, a", 1e9F, 0.54584344944F},
	{"cpu:approx=off,seed=5", "ex2.approx.f32 r, a", 0.5F, (float)M_SQRT2},
	{"cpu", "div.approx.f32 r, a, a", 0x1p127F, 0},
	{"cpu:approx=off", "div.approx.f32 r, a, a", 0x1p127F, 1},
	{"cpu", "mul.ftz.f32 r, a, a", 0x1p-70F, 0},
	{"cpu:ftz=off", "mul.ftz.f32 r, a, a", 0x1p-70F, 0x1p-140F},
	{"cpu", "cvt.rna.tf32.f32 r, a", 1024.5F, 1025},
	{"cpu:tf32=off", "cvt.rna.tf32.f32 r, a", 1024.5F, 1024.5F},
};

START_TEST(switches_vary_instructions)
{
	rows[0][0] = rk_f32_bits(variations[_i].input);
	run_rows(results, variations[_i].device, variations[_i].code, rows, 1);
	ck_assert_uint_eq((uint32_t)results[0], rk_f32_bits(variations[_i].expected));
}
END_TEST

/* (1 + 2^-12)^2 is 1 + 2^-11 + 2^-24, and only a fused product keeps the last term. */
static const struct {
	const char *device;
	const char *code;
	float expected;
} fusions[] = {
	{"cpu", ".reg .f32 t; mul.f32 t, a, a; sub.f32 r, t, b", 0x1p-24F},
	{"cpu", ".reg .f32 t; mul.f32 t, a, a; sub.f32 r, b, t", -0x1p-24F},
	{"cpu", ".reg .f32 t, u; mul.f32 t, a, a; mul.f32 u, a, a; sub.f32 r, t, u", 0x1p-24F},
	{"cpu:fmad=off", ".reg .f32 t; mul.f32 t, a, a; sub.f32 r, t, b", 0},
	{"cpu:fmad=off", ".reg .f32 t; neg.f32 t, b; fma.rn.f32 r, a, a, t", 0x1p-24F},
	{"cpu:fmad=split", ".reg .f32 t; neg.f32 t, b; fma.rn.f32 r, a, a, t", 0},
	{"cpu", ".reg .f32 t; mul.rn.f32 t, a, a; sub.f32 r, t, b", 0},
	{"cpu", ".reg .f32 t; mul.f32 t, a, a; sub.f32 r, t, b; st.f32 [base], t", 0},
	{"cpu", ".reg .f32 t; mul.f32 t, a, a; mov.f32 a, 0f00000000; sub.f32 r, t, b", 0},
};

START_TEST(products_fuse_where_ptxas_fuses_them)
{
	uint64_t row[1][RK_OPERANDS] = {{rk_f32_bits(1 + 0x1p-12F), rk_f32_bits(1 + 0x1p-11F)}};

	run_rows(results, fusions[_i].device, fusions[_i].code, row, 1);
	ck_assert(rk_f32_value(results[0]) == fusions[_i].expected);
}
END_TEST

void add_float_results(SRunner *runner)
{
	TCase *tests = new_suite(runner, "float_results");

	ADD_ROWS(tests, results_are_correctly_rounded, operations);
	ADD_ROWS(tests, random_rounding_picks_a_neighbour, operations);
	ADD_ROWS(tests, fp8_conversions_round_to_nearest_and_saturate, fp8_formats);
	ADD_ROWS(tests, seeds_move_approximations_within_bounds, approximations);
	ADD_ROWS(tests, products_fuse_where_ptxas_fuses_them, fusions);
	ADD_ROWS(tests, switches_vary_instructions, variations);
}
