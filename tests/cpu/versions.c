/*
 * The fast versions and the optimizer, held to the bits of the plain code. Other suites hold the
 * executor to the manual and to MPFR.
 */
#include "tests/support/cpu.h"

#include "cpu/exec/form.h"
#include "cpu/exec/versions.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define ROWS 1024

static const char *const fast_codes[] = {"portable", "best"};
static const char *device = "cpu:h100";

static uint64_t operand(uint64_t seed)
{
	/* Counts, then the edges of f32, of s32 and u32 as floats, of f16 pairs, and of f64. */
	static const uint64_t edges[] = {0,	     1,
					 2,	     16,
					 31,	     32,
					 63,	     64,
					 0x80000000, 0xffffffff,
					 0x7f800000, 0xff800000,
					 0x7fc00000, 0x3f800000,
					 0x007fffff, 0x00800000,
					 0x7f7fffff, 0x3f000000,
					 0xc2fc0000, 0xc3160000,
					 0x43000000, 0x4f000000,
					 0xcf000000, 0x4f800000,
					 0x477ff000, 0x33000000,
					 0x387fe000, 0x7c00fc00,
					 0x7bff0400, 0x03ff8001,
					 0x3c007e00, UINT64_MAX,
					 1ULL << 63, 0x7ffULL << 52,
					 0x4b400000};
	uint64_t bits = rk_mix(1, seed);

	switch (rk_mix(2, seed) % 4) {
	case 0:
		return edges[bits % RK_COUNT(edges)];
	case 1:
		return edges[bits % RK_COUNT(edges)] + (bits >> 32) % 3 - 1;
	case 2:
		return rk_f32_bits((float)(int16_t)bits / (float)(1 << (bits >> 60)));
	default:
		return bits;
	}
}

static bool are_same(uint64_t a, uint64_t b, bool is_f64)
{
	return a == b || (is_f64 && isnan(rk_f64_value(a)) && isnan(rk_f64_value(b)));
}

/* The instruction runs in all lanes of the first warps, and in some lanes of the others. */
static void compare_instruction(const char *instruction, bool is_f64)
{
	static uint64_t rows[ROWS][RK_OPERANDS];
	static uint64_t plain[ROWS];
	static uint64_t fast[ROWS];
	struct rk_buf code = {0};

	for (size_t i = 0; i < ROWS * RK_OPERANDS; i++)
		rows[i / RK_OPERANDS][i % RK_OPERANDS] = operand(i);
	rk_buf_printf(&code,
		      ".reg .pred on, pa, pb, pc; .reg .b32 second, members; mov.b32 second, 0;"
		      "setp.lt.s32 pa, a, 0; setp.lt.s32 pb, b, 0; setp.lt.s32 pc, c, 0;"
		      "setp.lt.u32 q, tid, %d; setp.lt.or.s32 on, d, 0, q;"
		      "@on activemask.b32 members; @on %s; mad.lo.u32 r, second, 77, r",
		      ROWS * 3 / 4, instruction);
	setenv(RK_CPU_CODE_VARIABLE, "plain", true);
	run_rows(plain, device, rk_buf_text(&code), rows, ROWS);
	for (size_t which = 0; which < RK_COUNT(fast_codes); which++) {
		setenv(RK_CPU_CODE_VARIABLE, fast_codes[which], true);
		run_rows(fast, device, rk_buf_text(&code), rows, ROWS);
		for (size_t i = 0; i < ROWS; i++)
			if (!are_same(fast[i], plain[i], is_f64))
				ck_abort_msg("%s, %s: 0x%" PRIx64 " for 0x%" PRIx64 " in row %zu",
					     instruction, fast_codes[which], fast[i], plain[i], i);
	}
	rk_buf_free(&code);
}

static void add_results(struct rk_buf *out, const char *rows)
{
	static const char *const spelled[][2] = {{"n=", "r, "},	   {"w=", "R, "},
						 {"p=", "p, "},	   {"nn=", "{r, second}, "},
						 {"np=", "r|p, "}, {"=", ""}};

	for (size_t i = 0; i < RK_COUNT(spelled); i++)
		if (rk_starts_with(rows, spelled[i][0]))
			rk_buf_printf(out, " %s", spelled[i][1]);
}

static void add_sources(struct rk_buf *out, const char *letters, bool ends_with_members)
{
	for (int i = 0; letters[i]; i++) {
		rk_buf_printf(out, "%s", i ? ", " : "");
		if (ends_with_members && !letters[i + 1])
			rk_buf_printf(out, "members");
		else if (letters[i] == 'p')
			rk_buf_printf(out, "p%c", 'a' + i);
		else
			rk_buf_printf(out, "%c", (letters[i] == 'w' ? 'A' : 'a') + i);
	}
}

static void compare_opcode(const char *opcode, const char *rows)
{
	const char *sources = strchr(rows, '=') + 1;
	bool joins = rk_starts_with(opcode, "mov.") && strlen(sources) == 2;
	struct rk_opcode matched = {0};
	struct rk_arena arena = {0};
	struct rk_buf text = {0};

	rk_form_match(&matched, opcode, &arena);
	ck_assert_msg(matched.form, "%s", opcode);
	rk_buf_printf(&text, "%s", opcode);
	add_results(&text, rows);
	rk_buf_printf(&text, "%s", joins ? "{" : "");
	add_sources(&text, sources, matched.op.gather);
	rk_buf_printf(&text, "%s", joins ? "}" : "");
	if (rk_bits_of(&matched.op) == 16 && !strstr(opcode, "wide"))
		rk_buf_printf(&text, "; cvt.u32.u16 r, r");
	compare_instruction(rk_buf_text(&text), matched.op.type == RK_PTX_F64);
	rk_buf_free(&text);
	rk_arena_free(&arena);
}

static const struct {
	const struct rk_version *versions;
	const char *device;
} tables[] = {
	{rk_fast_integers_portable, "cpu:h100"},
	{rk_fast_floats_portable, "cpu:h100"},
	{rk_fast_series_portable, "cpu:h100"},
	{rk_fast_warp_portable, "cpu:h100"},
	{rk_fast_random_portable, "cpu:rounding=random,seed=9"},
	/* What these switches move must be left to the plain code. */
	{rk_fast_floats_portable, "cpu:rounding=random,seed=9"},
	{rk_fast_series_portable, "cpu:seed=9"},
};

START_TEST(every_version_gives_the_plain_bits)
{
	device = tables[_i].device;
	for (const struct rk_version *version = tables[_i].versions; version->run; version++) {
		char *opcodes = strdup(version->opcodes);

		for (char *rest = opcodes; rest;)
			compare_opcode(strsep(&rest, " "), version->rows);
		free(opcodes);
	}
}
END_TEST

static const char *const directed[][2] = {{"add", "=nn"}, {"sub", "=nn"}, {"mul", "=nn"},
					  {"div", "=nn"}, {"rcp", "=n"},  {"sqrt", "=n"},
					  {"fma", "=nnn"}};

START_TEST(every_rounding_gives_the_plain_bits)
{
	static const char *const types[] = {"f32", "ftz.f32", "f64"};
	char opcode[32];
	char rows[8];

	for (size_t i = 0; i < 3 * RK_COUNT(types); i++) {
		const char *type = types[i / 3];

		snprintf(opcode, sizeof opcode, "%s.r%c.%s", directed[_i][0], "zmp"[i % 3], type);
		snprintf(rows, sizeof rows, "n%s", directed[_i][1]);
		for (char *n; strstr(type, "64") && (n = strchr(rows, 'n'));)
			*n = 'w';
		compare_opcode(opcode, rows);
	}
}
END_TEST

static const char *const compared_types[] = {"s16", "u16", "s32",     "u32", "s64",
					     "u64", "f32", "ftz.f32", "f64"};

START_TEST(every_comparison_gives_the_plain_bits)
{
	static const char *const tests[] = {"eq",  "ne",  "lt",	 "le",	"gt",  "ge",  "equ",
					    "neu", "ltu", "leu", "gtu", "geu", "num", "nan"};
	const char *type = compared_types[_i];
	char text[64];

	for (size_t i = 0; i < (strchr(type, 'f') ? RK_COUNT(tests) : 6); i++) {
		snprintf(text, sizeof text, "setp.%s.%s p, %s", tests[i], type,
			 strstr(type, "64") ? "A, B" : "a, b");
		compare_instruction(text, false);
	}
}
END_TEST

/* Random kernels. Their values are in v0 to v3, and in registers that are set only once. */

struct writer {
	struct rk_buf text;
	uint64_t seed;
	unsigned draws;
	unsigned names; /* of registers and labels */
};

static unsigned draw(struct writer *w, unsigned count)
{
	return rk_mix(w->seed, w->draws++) % count;
}

#define ONE_OF(w, ...) \
	((const char *[]){__VA_ARGS__})[draw(w, RK_COUNT(((const char *[]){__VA_ARGS__})))]

static const char *any_value(struct writer *w)
{
	if (draw(w, 2))
		return ONE_OF(w, "v0", "v1", "v2", "v3");
	return ONE_OF(w, "tid", "%tid.x", "%tid.x", "%ctaid.x", "%laneid", "%ntid.x", "1", "3",
		      "-2");
}

static const char *any_guard(struct writer *w)
{
	return ONE_OF(w, "", "", "", "@p ", "@!p ");
}

static void write_arithmetic(struct writer *w, const char *guard, const char *result)
{
	const char *opcode = ONE_OF(w, "add.s32", "add.s32", "xor.b32", "mul.lo.s32", "shr.u32");
	const char *first = any_value(w);

	rk_buf_printf(&w->text, "%s%s %s, %s, %s;\n", guard, opcode, result, first, any_value(w));
}

/* Sets `at`, from an index that runs from -8 to 247. Once in a while it goes astray. */
static void write_address(struct writer *w, const char *space, unsigned size)
{
	const char *sign = ONE_OF(w, "s", "s", "u");
	unsigned form = draw(w, 3);

	write_arithmetic(w, "", "sum");
	rk_buf_printf(&w->text, "and.b32 cut, sum, %d; add.s32 i, cut, %d;\n",
		      draw(w, 100) ? 255 : -1, *sign == 's' || !draw(w, 50) ? -8 : 0);
	if (rk_streq(space, ".shared") && form)
		rk_buf_printf(&w->text,
			      ".reg .b32 at; shl.b32 distance, i, %d; mov.u32 start, s;"
			      "add.s32 at, start, distance;\n",
			      __builtin_ctz(size));
	else if (form)
		rk_buf_printf(&w->text, ".reg .b64 at; mul.wide.%s32 DISTANCE, i, %u;\n", sign,
			      size);
	else
		rk_buf_printf(&w->text,
			      ".reg .b64 at; cvt.%s64.%s32 WIDE, i; add.s64 MOVED, WIDE, BLOCK;"
			      "shl.b64 DISTANCE, MOVED, %d;\n",
			      sign, sign, __builtin_ctz(size));
	if (!rk_streq(space, ".shared") || !form)
		rk_buf_printf(&w->text, "add.s64 at, DISTANCE, %s;\n",
			      *space ? rk_streq(space, ".global") ? "base" : "ZERO"
				     : ONE_OF(w, "base", "SHARED", "LOCAL"));
	if (!draw(w, 4))
		write_arithmetic(w, any_guard(w), "i");
}

static void write_access(struct writer *w)
{
	static const struct {
		const char *type;
		const char *values;
		unsigned size;
	} kinds[] = {
		{"u32", "v0", 4}, {"u32", "v1", 4},	     {"f32", "v2", 4},
		{"s32", "R", 4},  {"u64", "R", 8},	     {"s8", "v3", 1},
		{"u16", "v0", 2}, {"v2.u32", "{v1, v2}", 8}, {"v4.u32", "{v0, v1, v2, v3}", 16}};
	const char *space = ONE_OF(w, ".global", ".global", ".shared", ".shared", ".local", "");
	unsigned kind = draw(w, RK_COUNT(kinds));
	unsigned size = kinds[kind].size;

	rk_buf_printf(&w->text, "{ .reg .b32 sum, cut, i, distance, start; .reg .b64 WIDE, MOVED, "
				"DISTANCE;\n");
	write_address(w, space, size << draw(w, 3) / 2);
	for (unsigned count = 1 + draw(w, 3); count; count--) {
		unsigned offset = 512 + size * draw(w, 4) + !draw(w, 300);
		unsigned verb = draw(w, 5);

		rk_buf_printf(&w->text, "%s", any_guard(w));
		if (verb == 0 && kind < 3 && !rk_streq(space, ".local"))
			rk_buf_printf(&w->text, "red%s.add.%s [at+%u], v3;\n", space,
				      kinds[kind].type, offset);
		else if (verb < 3)
			rk_buf_printf(&w->text, "st%s.%s [at+%u], %s;\n", space, kinds[kind].type,
				      offset, kinds[kind].values);
		else
			rk_buf_printf(&w->text, "ld%s.%s %s, [at+%u];\n", space, kinds[kind].type,
				      kinds[kind].values, offset);
	}
	rk_buf_printf(&w->text, "}\n");
}

static void write_statements(struct writer *w, unsigned count);

static void write_statement(struct writer *w, unsigned room)
{
	unsigned kind = draw(w, room ? 8 : 6);
	unsigned name = w->names++;

	if (kind < 3) {
		write_access(w);
	} else if (kind < 5) {
		write_arithmetic(w, any_guard(w), ONE_OF(w, "v0", "v1", "v2", "v3"));
	} else if (kind == 5) {
		rk_buf_printf(&w->text, "{ .reg .b32 sum, bits;");
		write_arithmetic(w, "", "sum");
		rk_buf_printf(&w->text, "and.b32 bits, sum, %u; setp.ne.u32 p, bits, 0; }\n",
			      1 + draw(w, 63));
	} else if (kind == 6) {
		rk_buf_printf(&w->text, "@p bra past%u;\n", name);
		write_statements(w, room);
		rk_buf_printf(&w->text, "past%u:\n", name);
	} else {
		rk_buf_printf(&w->text, "{ .reg .b32 left; and.b32 left, %s, 3; top%u:\n",
			      any_value(w), name);
		write_statements(w, room);
		rk_buf_printf(&w->text,
			      "add.s32 left, left, -1; setp.gt.s32 q, left, 0; @q bra top%u; }\n",
			      name);
	}
}

static void write_statements(struct writer *w, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		write_statement(w, count / 4);
}

static void write_kernel(struct writer *w)
{
	rk_buf_printf(&w->text,
		      ".shared .align 16 .b8 s[10000]; .local .align 16 .b8 l[10000];"
		      ".reg .b32 v<4>; .reg .b64 ZERO, BLOCK, SHARED, LOCAL; mov.u64 ZERO, 0;"
		      "cvt.u64.u32 BLOCK, %%ctaid.x; cvta.shared.u64 SHARED, s;"
		      "cvta.local.u64 LOCAL, l; mov.u32 v0, tid; mov.u32 v1, 5;"
		      "mul.lo.u32 v2, tid, 2654435761; shr.u32 v3, tid, 4; mov.u64 R, 1;"
		      "setp.lt.u32 p, tid, 50;\n");
	write_statements(w, 16);
	rk_buf_printf(&w->text, "mad.wide.u32 A, tid, 32, base; st.u64 [A+32768], R;"
				"st.v4.u32 [A+32784], {v0, v1, v2, v3};");
}

static enum rk_grid_state run_as(const char *code, struct trial *trial, const char *body)
{
	*trial = (struct trial){"cpu", 3, 72};
	for (size_t i = 0; i < MEMORY_WORDS; i++)
		trial->memory[i] = rk_mix(4, i);
	setenv(RK_CPU_CODE_VARIABLE, code, true);
	return run_kernel(trial, body);
}

START_TEST(random_kernels_give_the_plain_bits_and_faults)
{
	static struct trial plain;
	static struct trial fast;
	unsigned ended[2] = {0};

	for (uint64_t seed = 0; seed < 300; seed++) {
		struct writer w = {.seed = seed};
		enum rk_grid_state state;

		write_kernel(&w);
		state = run_as("plain", &plain, rk_buf_text(&w.text));
		ck_assert_msg(state != RK_GRID_UNSUPPORTED, "%s", plain.fault.message);
		ended[state == RK_GRID_DONE]++;
		for (size_t which = 0; which < RK_COUNT(fast_codes); which++) {
			ck_assert_int_eq(run_as(fast_codes[which], &fast, rk_buf_text(&w.text)),
					 state);
			ck_assert_str_eq(fast.fault.message, plain.fault.message);
			ck_assert_msg(!memcmp(fast.memory, plain.memory, sizeof plain.memory),
				      "seed %" PRIu64 ", %s", seed, fast_codes[which]);
		}
		rk_buf_free(&w.text);
	}
	ck_assert_msg(ended[true] >= 150 && ended[false] >= 20, "%u ended well", ended[true]);
}
END_TEST

START_TEST(bad_settings_are_named)
{
	assert_has(sh(128, "REKERN_CPU_CODE=avx rekern run --device cpu -- true").err,
		   "REKERN_CPU_CODE is 'avx'; set it to best, portable or plain");
	assert_has(sh(128, "REKERN_CPU_CORES=all rekern run --device cpu -- true").err,
		   "REKERN_CPU_CORES is 'all'; unset it, or set it to a number");
}
END_TEST

void add_versions(SRunner *runner)
{
	TCase *tests = new_suite(runner, "versions");

	ADD_ROWS(tests, every_version_gives_the_plain_bits, tables);
	ADD_ROWS(tests, every_rounding_gives_the_plain_bits, directed);
	ADD_ROWS(tests, every_comparison_gives_the_plain_bits, compared_types);
	tcase_add_test(tests, random_kernels_give_the_plain_bits_and_faults);
	tcase_add_test(tests, bad_settings_are_named);
}
