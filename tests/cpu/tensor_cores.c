/* Matrix instructions: their layouts by the manual, and their rounding by MPFR and by real cards.
 */
#include "tests/support/matrices.h"

#include "base/minifloat.h"

#include <inttypes.h>
#include <math.h>
#include <mpfr.h>
#include <stdio.h>
#include <unistd.h>

/* Khattak and Mikaitis measured these on real cards. */
#define MEASURED SOURCE_FOLDER "/../shared/data/tensor-cores"
#define MEASURED_ROWS 300

#define INTO_F32(type)                   \
	{                                \
		type, type, "f32", "f32" \
	}
#define ALL_OF(type)                   \
	{                              \
		type, type, type, type \
	}
#define INTO_S32(a, b)             \
	{                          \
		a, b, "s32", "s32" \
	}

static struct matrices matrices;

static struct rk_float_format format_of(const char *type)
{
	if (type[0] == 'e')
		return (struct rk_float_format){type[1] - '0', type[3] - '0'};
	if (rk_streq(type, "f16"))
		return RK_HALF;
	return rk_streq(type, "bf16") ? RK_BFLOAT : RK_SINGLE;
}

static bool is_integer(const char *type)
{
	return type[0] == 's' || type[0] == 'u' || rk_streq(type, "b1");
}

static uint64_t bits_of(const char *type, double value)
{
	if (is_integer(type))
		return (int64_t)value & rk_low_bits(element_bits(type));
	if (rk_streq(type, "f64"))
		return rk_f64_bits(value);
	return rk_float_encode(format_of(type), value, RK_ROUND_NEAREST);
}

static double value_of(const char *type, uint64_t bits)
{
	if (is_integer(type))
		return type[0] == 's' ? (double)rk_sign_extend(bits, element_bits(type))
				      : (double)bits;
	if (rk_streq(type, "f64"))
		return rk_f64_value(bits);
	return rk_float_decode(format_of(type), rk_streq(type, "tf32") ? bits >> 13 << 13 : bits);
}

typedef uint64_t element_maker(const char *type, uint64_t random);

static void fill(const struct product *p, element_maker *make)
{
	for (size_t i = 0; i < RK_COUNT(matrices.a); i++)
		matrices.a[i] = make(p->types[0], rk_mix(1, i));
	for (size_t i = 0; i < RK_COUNT(matrices.b); i++)
		matrices.b[i] = make(p->types[1], rk_mix(2, i));
	for (size_t i = 0; i < RK_COUNT(matrices.c); i++)
		matrices.c[i] = make(p->types[2], rk_mix(3, i));
}

/* The factors of the k-th product for cell i of D. */
static double a_for(const struct product *p, unsigned i, unsigned k)
{
	return value_of(p->types[0], matrices.a[i / p->n * p->k + k]);
}

static double b_for(const struct product *p, unsigned i, unsigned k)
{
	return value_of(p->types[1], matrices.b[(i / (p->m * p->n) * p->k + k) * p->n + i % p->n]);
}

static void assert_cell(const struct product *p, unsigned i, uint64_t expected)
{
	if (matrices.d[i] != expected)
		ck_abort_msg("m%un%uk%u of %s: cell %u is %" PRIx64 ", not %" PRIx64, p->m, p->n,
			     p->k, p->types[0], i, matrices.d[i], expected);
}

/* Layouts. The elements are whole numbers, so that nothing is rounded. */

static uint64_t whole_number(const char *type, uint64_t random)
{
	if (is_integer(type))
		return random & rk_low_bits(element_bits(type));
	return bits_of(type, (double)(random % 15) - 7);
}

static void assert_exact(const struct product *p, unsigned count)
{
	const char *modifiers = p->modifiers ? p->modifiers : "";

	for (unsigned i = 0; i < count * p->m * p->n; i++) {
		double sum = value_of(p->types[2], matrices.c[i]);

		for (unsigned k = 0; k < p->k; k++)
			sum += strstr(modifiers, "xor") ? a_for(p, i, k) != b_for(p, i, k)
							: a_for(p, i, k) * b_for(p, i, k);
		if (strstr(modifiers, "satfinite"))
			sum = fmin(fmax(sum, INT32_MIN), INT32_MAX);
		assert_cell(p, i, bits_of(p->types[3], sum));
	}
}

static const struct product mma_products[] = {
	{8, 8, 4, INTO_F32("f16"), "", {false, true}},
	{8, 8, 4, ALL_OF("f16"), "", {true, false}},
	{8, 8, 4, {"f16", "f16", "f16", "f32"}, "", {true, true}},
	{16, 8, 8, INTO_F32("f16")},
	{16, 8, 16, INTO_F32("f16")},
	{16, 8, 16, ALL_OF("f16")},
	{16, 8, 8, INTO_F32("bf16")},
	{16, 8, 16, INTO_F32("bf16")},
	{16, 8, 4, INTO_F32("tf32")},
	{16, 8, 8, INTO_F32("tf32")},
	{16, 8, 16, {"e5m2", "e4m3", "f16", "f16"}},
	{16, 8, 32, {"e4m3", "e5m2", "f32", "f32"}},
	{8, 8, 4, ALL_OF("f64")},
	{16, 8, 4, ALL_OF("f64")},
	{16, 8, 8, ALL_OF("f64")},
	{16, 8, 16, ALL_OF("f64")},
	{8, 8, 16, INTO_S32("s8", "u8")},
	{16, 8, 16, INTO_S32("u8", "s8")},
	{16, 8, 32, INTO_S32("s8", "s8")},
	{8, 8, 32, INTO_S32("s4", "u4")},
	{16, 8, 32, INTO_S32("u4", "u4")},
	{16, 8, 64, INTO_S32("s4", "s4")},
	{8, 8, 128, INTO_S32("b1", "b1"), ".xor.popc"},
	{16, 8, 128, INTO_S32("b1", "b1"), ".and.popc"},
	{16, 8, 256, INTO_S32("b1", "b1"), ".xor.popc"},
};

START_TEST(mma_has_the_manuals_layouts)
{
	const struct product *p = &mma_products[_i];

	fill(p, whole_number);
	run_mma(&matrices, p, "cpu:h100");
	assert_exact(p, mma_product_count(p));
}
END_TEST

static const struct product wmma_products[] = {
	{16, 16, 16, INTO_F32("f16"), "", {false, true}},
	{16, 16, 16, {"f16", "f16", "f32", "f16"}, "", {true, false}},
	{8, 32, 16, ALL_OF("f16"), "", {true, true}},
	{32, 8, 16, {"f16", "f16", "f16", "f32"}},
	{16, 16, 16, INTO_F32("bf16")},
	{8, 32, 16, INTO_F32("bf16"), "", {true, false}},
	{32, 8, 16, INTO_F32("bf16"), "", {false, true}},
	{16, 16, 8, INTO_F32("tf32"), "", {true, true}},
	{8, 8, 4, ALL_OF("f64"), ".rn", {false, true}},
	{16, 16, 16, INTO_S32("u8", "u8"), "", {false, true}},
	{8, 32, 16, INTO_S32("s8", "s8"), "", {true, true}},
	{32, 8, 16, INTO_S32("s8", "s8")},
	{8, 8, 32, INTO_S32("s4", "s4"), "", {false, true}},
	{8, 8, 128, INTO_S32("b1", "b1"), ".xor.popc", {false, true}},
};

START_TEST(wmma_multiplies_matrices_in_memory)
{
	const struct product *p = &wmma_products[_i];

	fill(p, whole_number);
	run_wmma(&matrices, p, "cpu");
	assert_exact(p, 1);
}
END_TEST

START_TEST(integer_sums_wrap_or_saturate)
{
	const struct product p = {16, 8, 32, INTO_S32("s8", "s8"), _i ? ".satfinite" : ""};

	fill(&p, whole_number);
	for (unsigned i = 0; i < p.m * p.n; i++)
		matrices.c[i] = i % 2 ? INT32_MAX - i : (uint32_t)INT32_MIN + i;
	run_mma(&matrices, &p, "cpu");
	assert_exact(&p, 1);
}
END_TEST

/* Lane i points at line 31 - i of shared memory, whose halves count up from 0. */
#define LINES                                                                                      \
	".shared .align 16 .b16 lines[256]; .reg .b32 t<4>; mov.u32 a, lines;"                     \
	"mad.lo.u32 b, tid, 16, a; mad.lo.u32 t0, tid, 0x80008, 0x10000; add.u32 t1, t0, 0x20002;" \
	"add.u32 t2, t1, 0x20002; add.u32 t3, t2, 0x20002; st.shared.v4.b32 [b], {t0, t1, t2, "    \
	"t3};"                                                                                     \
	"sub.u32 c, 31, tid; mad.lo.u32 c, c, 16, a;"
#define LOAD_TILES(words) "ldmatrix.sync.aligned.m8n8" words ".shared.b16 "
#define FOUR_TILES "{t0, t1, t2, t3}"

static const struct {
	const char *code;
	unsigned tiles;
	bool transposed;
} tile_moves[] = {
	{"setp.ge.u32 p, tid, 8; @p mov.u32 c, 1;" LOAD_TILES(".x1") "{t0}, [c];", 1},
	{LOAD_TILES(".x2.trans") "{t0, t1}, [c];", 2, true},
	{LOAD_TILES(".x4") FOUR_TILES ", [c];", 4},
	{LOAD_TILES(".x1") "{t1}, [c]; movmatrix.sync.aligned.m8n8.trans.b16 t0, t1;", 1, true},
	{LOAD_TILES(".x4") FOUR_TILES
	 ", [c]; stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [b], " FOUR_TILES
	 ";" LOAD_TILES(".x4") FOUR_TILES ", [b];",
	 4, true},
};

START_TEST(tiles_move_between_memory_and_registers)
{
	static struct trial trial = {"cpu", 1, 32};
	const uint16_t(*halves)[4][2] = (void *)trial.memory;
	char code[1024];

	snprintf(code, sizeof code,
		 LINES "%s mad.wide.u32 A, tid, 16, base; st.v4.b32 [A], " FOUR_TILES ";",
		 tile_moves[_i].code);
	ck_assert_msg(run_kernel(&trial, code) == RK_GRID_DONE, "%s", trial.fault.message);
	for (unsigned tile = 0; tile < tile_moves[_i].tiles; tile++)
		for (unsigned i = 0; i < 64; i++) {
			unsigned line = tile_moves[_i].transposed ? i % 8 : i / 8;
			unsigned along = tile_moves[_i].transposed ? i / 8 : i % 8;

			ck_assert_uint_eq(halves[i / 2][tile][i % 2],
					  (31 - tile * 8 - line) * 8 + along);
		}
}
END_TEST

/* Rounding */

static int exponent_of(const char *type, double value)
{
	return RK_MAX(ilogb(value), 2 - (1 << (format_of(type).exponent_bits - 1)));
}

static const struct card {
	const char *device;
	struct product product;
	unsigned group;
	int kept_bits;
} cards[] = {
	{"cpu:v100", {8, 8, 4, INTO_F32("f16")}, 4, 23},
	{"cpu:t4", {16, 8, 8, INTO_F32("f16")}, 8, 24},
	{"cpu:a100", {16, 8, 16, INTO_F32("f16")}, 8, 24},
	{"cpu:a100", {16, 8, 16, ALL_OF("f16")}, 8, 24},
	{"cpu:a100", {16, 8, 8, INTO_F32("tf32")}, 4, 24},
	{"cpu:rtx3080", {16, 8, 16, INTO_F32("bf16")}, 8, 24},
	{"cpu:rtx4090", {16, 8, 32, INTO_F32("e5m2")}, 16, 13},
	{"cpu:h100", {16, 8, 16, INTO_F32("f16")}, 16, 25},
	{"cpu:h100", {16, 8, 16, INTO_F32("bf16")}, 16, 25},
};

static double rounded_sum(mpfr_t sum, const struct card *card)
{
	bool is_half = rk_streq(card->product.types[3], "f16");
	mpfr_rnd_t mode = is_half ? MPFR_RNDN : MPFR_RNDZ;
	int precision = is_half ? 11 : RK_MIN(card->kept_bits + 1, 24);
	int inexact = mpfr_prec_round(sum, precision, mode);
	double value;

	mpfr_set_emin(is_half ? -23 : -124 - precision);
	mpfr_set_emax(is_half ? 16 : 1000);
	mpfr_subnormalize(sum, mpfr_check_range(sum, inexact, mode), mode);
	value = mpfr_get_d(sum, MPFR_RNDN) + 0;
	mpfr_set_emin(-100000);
	mpfr_set_emax(100000);
	return fabs(value) < 0x1p128 ? value : value * INFINITY;
}

static double add_group(const struct card *card, unsigned i, unsigned first, double so_far)
{
	const struct product *p = &card->product;
	int top = so_far != 0 ? exponent_of("f32", so_far) : -1000;
	double result;
	mpfr_t sum;

	for (unsigned k = first; k < first + card->group; k++)
		if (a_for(p, i, k) * b_for(p, i, k) != 0)
			top = RK_MAX(top, exponent_of(p->types[0], a_for(p, i, k)) +
						  exponent_of(p->types[1], b_for(p, i, k)));
	top -= card->kept_bits;
	mpfr_init2(sum, 64);
	mpfr_set_d(sum, trunc(ldexp(so_far, -top)), MPFR_RNDN);
	for (unsigned k = first; k < first + card->group; k++)
		mpfr_add_d(sum, sum, trunc(ldexp(a_for(p, i, k) * b_for(p, i, k), -top)),
			   MPFR_RNDN);
	mpfr_mul_2si(sum, sum, top, MPFR_RNDN);
	result = rounded_sum(sum, card);
	mpfr_clear(sum);
	return result;
}

static double magnitude;

/* Of either sign and up to 2^9 apart, with a few zeros. A tf32 has bits that must be ignored. */
static uint64_t scattered_number(const char *type, uint64_t random)
{
	double value = ldexp((int32_t)random, -31 - (int)(random >> 32 & 7)) * magnitude;
	uint64_t bits = bits_of(type, random >> 60 ? value : 0);

	return isfinite(value_of(type, bits)) ? bits : 0;
}

START_TEST(sums_are_cut_as_the_model_says)
{
	/* The extremes give subnormal factors and sums, and sums that overflow. */
	static const double magnitudes[] = {1, 0x1p-9, 0x1p-64, 0x1p10, 0x1p66};
	const struct card *card = &cards[_i];
	const struct product *p = &card->product;

	for (size_t m = 0; m < RK_COUNT(magnitudes); m++) {
		magnitude = magnitudes[m];
		fill(p, scattered_number);
		if (magnitude < 1)
			memset(matrices.c, 0, sizeof matrices.c);
		run_mma(&matrices, p, card->device);
		for (unsigned i = 0; i < mma_product_count(p) * p->m * p->n; i++) {
			double sum = value_of(p->types[2], matrices.c[i]);

			for (unsigned k = 0; k < p->k && isfinite(sum); k += card->group)
				sum = add_group(card, i, k, sum);
			assert_cell(p, i, bits_of(p->types[3], sum));
		}
	}
}
END_TEST

START_TEST(infinities_and_nans_spread_as_in_ieee)
{
	const struct product p = {16, 8, 16, INTO_F32("f16")};

	fill(&p, whole_number);
	matrices.a[3] = bits_of("f16", INFINITY);
	matrices.b[3 * 8] = 0;
	matrices.a[5 * 16] = bits_of("f16", NAN);
	matrices.b[7 * 8 + 2] = bits_of("f16", -INFINITY);
	matrices.c[20] = bits_of("f32", -INFINITY);
	matrices.c[21] = 0xffc00001;
	run_mma(&matrices, &p, "cpu");
	assert_exact(&p, 1);
}
END_TEST

START_TEST(f64_products_are_a_chain_of_fma)
{
	static const char *const names[] = {".rn", ".rz", ".rp", ".rm"};
	static const mpfr_rnd_t modes[] = {MPFR_RNDN, MPFR_RNDZ, MPFR_RNDU, MPFR_RNDD};
	const struct product p = {8, 8, 4, ALL_OF("f64"), names[_i]};
	mpfr_t sum, a, b;

	magnitude = 1.0 / 3;
	fill(&p, scattered_number);
	run_mma(&matrices, &p, "cpu");
	mpfr_inits2(53, sum, a, b, NULL);
	for (unsigned i = 0; i < p.m * p.n; i++) {
		mpfr_set_d(sum, rk_f64_value(matrices.c[i]), MPFR_RNDN);
		for (unsigned k = 0; k < p.k; k++) {
			mpfr_set_d(a, a_for(&p, i, k), MPFR_RNDN);
			mpfr_set_d(b, b_for(&p, i, k), MPFR_RNDN);
			mpfr_fma(sum, a, b, sum, modes[_i]);
		}
		assert_cell(&p, i, rk_f64_bits(mpfr_get_d(sum, MPFR_RNDN)));
	}
	mpfr_clears(sum, a, b, NULL);
}
END_TEST

/* The referee passes what is off by at most 8 times the noise, and the quick rule an ulp. */
START_TEST(random_rounding_covers_the_other_cards)
{
	static const char *const others[] = {"cpu:v100", "cpu:h100"};
	const struct product p = {16, 16, 16, INTO_F32("f16")};
	double noise[256] = {0};
	float plain[256];
	unsigned differing = 0;

	magnitude = 1;
	fill(&p, scattered_number);
	run_wmma(&matrices, &p, "cpu:a100");
	for (unsigned i = 0; i < 256; i++)
		plain[i] = rk_f32_value(matrices.d[i]);
	for (int seed = 1; seed <= 16; seed++) {
		run_wmma(&matrices, &p, rk_path_of("cpu:a100,rounding=random,seed=%d", seed).text);
		for (unsigned i = 0; i < 256; i++)
			noise[i] = fmax(noise[i], fabsf(rk_f32_value(matrices.d[i]) - plain[i]));
	}
	run_wmma(&matrices, &p, others[_i]);
	for (unsigned i = 0; i < 256; i++) {
		ck_assert(fabsf(rk_f32_value(matrices.d[i]) - plain[i]) <=
			  8 * noise[i] + fabsf(plain[i]) * 0x1p-23);
		ck_assert(noise[i] < 0x1p-19);
		differing += rk_f32_value(matrices.d[i]) != plain[i];
	}
	ck_assert_uint_gt(differing, 50);
}
END_TEST

START_TEST(random_rounding_leaves_exact_sums_alone)
{
	const struct product p = {16, 8, 16, INTO_F32("bf16")};

	fill(&p, whole_number);
	run_mma(&matrices, &p, "cpu:rounding=random,seed=3");
	assert_exact(&p, 1);
}
END_TEST

static const struct {
	const char *file;
	const char *device;
	struct product mma;
} measurements[] = {
	{"v100-fp16", "cpu:v100", {8, 8, 4, INTO_F32("f16")}},
	{"a100-fp16", "cpu:a100", {16, 8, 16, INTO_F32("f16")}},
	{"a100-bf16", "cpu:a100", {16, 8, 8, INTO_F32("bf16")}},
	{"a100-tf32", "cpu:a100", {16, 8, 8, INTO_F32("tf32")}},
	{"ada-fp16", "cpu:rtx4090", {16, 8, 8, INTO_F32("f16")}},
	{"ada-bf16", "cpu:rtx4090", {16, 8, 16, INTO_F32("bf16")}},
	{"ada-tf32", "cpu:rtx4090", {16, 8, 4, INTO_F32("tf32")}},
	{"h100-fp16", "cpu:h100", {16, 8, 16, INTO_F32("f16")}},
	{"h100-bf16", "cpu:h100", {16, 8, 16, INTO_F32("bf16")}},
	{"h100-tf32", "cpu:h100", {16, 8, 8, INTO_F32("tf32")}},
};

/* A column of the file is a list of f32 bits in hex. Returns where the next one starts. */
static char *read_column(uint64_t *cells, size_t stride, const char *type, char *text)
{
	for (; *text != '\t' && *text != '\n'; cells += stride)
		*cells = bits_of(type, rk_f32_value(strtoul(text, &text, 16)));
	return text + 1;
}

/* Each row of the file is one dot product. Four at a time go on the diagonal. */
static void assert_measured(const struct product *p, const char *device, char *text, bool by_mma)
{
	unsigned rows = 0;

	for (text = strchr(text, '\n') + 1; *text; rows += 4) {
		uint64_t expected[4] = {0};

		memset(&matrices, 0, sizeof matrices);
		for (unsigned i = 0; i < 4; i++) {
			text = read_column(&matrices.a[i * p->k], 1, p->types[0], text);
			text = read_column(&matrices.b[i], p->n, p->types[1], text);
			text = read_column(&matrices.c[i * p->n + i], 1, p->types[2], text);
			text = read_column(&expected[i], 1, p->types[3], text);
		}
		(by_mma ? run_mma : run_wmma)(&matrices, p, device);
		for (unsigned i = 0; i < 4; i++)
			assert_cell(p, i * p->n + i, expected[i]);
	}
	ck_assert_uint_ge(rows, MEASURED_ROWS);
}

START_TEST(results_are_those_of_real_cards)
{
	struct rk_buf file = read_whole(rk_path_of(MEASURED "/%s.tsv", measurements[_i].file).text);
	const struct product *mma = &measurements[_i].mma;
	struct product wmma = {16, 16, 256 / element_bits(mma->types[0]), INTO_F32(mma->types[0])};

	assert_measured(mma, measurements[_i].device, (char *)rk_buf_text(&file), true);
	assert_measured(&wmma, measurements[_i].device, (char *)rk_buf_text(&file), false);
	rk_buf_free(&file);
}
END_TEST

/* Mistakes */

#define SMALL_MMA "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 "
#define SMALL_LOAD "wmma.load.c.sync.aligned.row.m8n8k32.s32 {a, b}, "

static const struct {
	const char *code;
	enum rk_grid_state state;
	const char *message;
} mistakes[] = {
	{"setp.lt.u32 p, tid, 5; @p " SMALL_MMA "{a, b}, {c}, {d}, {a, b};", RK_GRID_TRAP,
	 "needs all 32 lanes of its warp, and has 5"},
	{SMALL_MMA "{a}, {c}, {d}, {a, b};", RK_GRID_UNSUPPORTED, "with these operands"},
	{SMALL_MMA "{a, p}, {c}, {d}, {a, b};", RK_GRID_UNSUPPORTED, "with these operands"},
	{SMALL_MMA "{a, b}, {C}, {d}, {a, b};", RK_GRID_UNSUPPORTED, "with these operands"},
	{"mma.sync.aligned.m8n8k16.col.row.s32.s8.s8.s32 {a, b}, {c}, {d}, {a, b};",
	 RK_GRID_UNSUPPORTED, "lacks the instruction"},
	{"mma.sync.aligned.m16n8k256.row.col.f32.f16.f16.f32 {a}, {b}, {c}, {d};",
	 RK_GRID_UNSUPPORTED, "lacks the instruction"},
	{"wmma.load.a.sync.aligned.row.f16 {a}, [base];", RK_GRID_UNSUPPORTED,
	 "lacks the instruction"},
	{SMALL_LOAD "[base], 0x10000;", RK_GRID_BAD_ADDRESS, "reads 16 bytes"},
	{SMALL_LOAD "[base], 9;", RK_GRID_MISALIGNED, "not a multiple of 16"},
	{SMALL_LOAD "[base], tid;", RK_GRID_TRAP, "another address or stride"},
	{".shared .align 16 .b8 few[64]; shl.b32 a, tid, 4;" LOAD_TILES(".x1") "{b}, [a];",
	 RK_GRID_BAD_ADDRESS, "thread (4,0,0)"},
};

START_TEST(mistakes_are_named)
{
	static struct trial trial = {"cpu", 1, 32};

	ck_assert_int_eq(run_kernel(&trial, mistakes[_i].code), mistakes[_i].state);
	assert_has(trial.fault.message, mistakes[_i].message);
}
END_TEST

/* Lane 0 waits for the other warp, and its own warp for lane 0. */
START_TEST(lanes_meet_after_a_spin_loop)
{
	static struct trial trial = {"cpu", 1, 64};

	ck_assert_int_eq(
		run_kernel(&trial,
			   "setp.eq.u32 p, tid, 32; @p st.volatile.u32 [base], 1;"
			   "setp.ne.u32 p, tid, 0; @p bra meet;"
			   "spin: ld.volatile.u32 a, [base]; setp.eq.u32 p, a, 0; @p bra spin;"
			   "meet: " SMALL_MMA "{a, b}, {0x01010101}, {0x02020202}, {0, 1};"
			   "st.v2.u32 [base + 8], {a, b};"),
		RK_GRID_DONE);
	ck_assert_uint_eq(trial.memory[1], (uint64_t)33 << 32 | 32);
}
END_TEST

void add_tensor_cores(SRunner *runner)
{
	TCase *tests = new_suite(runner, "tensor_cores");

	ADD_ROWS(tests, mma_has_the_manuals_layouts, mma_products);
	ADD_ROWS(tests, wmma_multiplies_matrices_in_memory, wmma_products);
	tcase_add_loop_test(tests, integer_sums_wrap_or_saturate, 0, 2);
	ADD_ROWS(tests, tiles_move_between_memory_and_registers, tile_moves);
	ADD_ROWS(tests, sums_are_cut_as_the_model_says, cards);
	tcase_add_test(tests, infinities_and_nans_spread_as_in_ieee);
	tcase_add_loop_test(tests, f64_products_are_a_chain_of_fma, 0, 4);
	tcase_add_loop_test(tests, random_rounding_covers_the_other_cards, 0, 2);
	tcase_add_test(tests, random_rounding_leaves_exact_sums_alone);
	ADD_ROWS(tests, mistakes_are_named, mistakes);
	tcase_add_test(tests, lanes_meet_after_a_spin_loop);
	if (access(MEASURED, R_OK) == 0)
		ADD_ROWS(tests, results_are_those_of_real_cards, measurements);
	else
		printf("tensor_cores: real cards' results are not tried, since there is "
		       "no " MEASURED "\n");
}
