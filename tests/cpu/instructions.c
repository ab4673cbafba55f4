/* Single instructions on the executor. The cases are those of `rekern selftest`. */
#include "tests/support/cpu.h"

#include <inttypes.h>

#define ONE 0x3f800000
#define QUIET_NAN 0x7fc00000
#define INF 0x7f800000
#define SIGN 0x80000000
#define ALL 0xffffffff
#define ALL_64 UINT64_MAX

START_TEST(instruction_gives_its_result)
{
	uint64_t got;

	run_rows(&got, "cpu", rk_cases[_i].code, &rk_cases[_i].in, 1);
	ck_assert_msg(got == rk_cases[_i].expected, "%s gives 0x%" PRIx64, rk_cases[_i].code, got);
}
END_TEST

/* Each pair means the same. The first has a fast version, and the second does not. */
static const char *const twins[][2] = {
	{"add.s32 r, a, b", "add.cc.s32 r, a, b"},
	{"sub.s64 R, A, B", "sub.cc.s64 R, A, B"},
	{"mad.lo.s32 r, a, b, c", "mad.s32.lo r, a, b, c"},
	{"mul.lo.s64 R, A, B", "mul.s64.lo R, A, B"},
	{"mul.hi.u32 r, a, b", "mul.u32.hi r, a, b"},
	{"mul.wide.s32 R, a, b", "mul.s32.wide R, a, b"},
	{"mul.wide.u32 R, a, b", "mul.u32.wide R, a, b"},
	{"min.s32 r, a, b", "min.s32 r, A, b"},
	{"max.u32 r, a, b", "max.u32 r, A, b"},
	{"shl.b32 r, a, b", "shl.b32 r, a, B"},
	{"shr.s32 r, a, b", "shr.s32 r, a, B"},
	{"shr.u32 r, a, b", "shr.u32 r, a, B"},
	{"shl.b64 R, A, b", "shl.b64 R, A, B"},
	{"shr.s64 R, A, b", "shr.s64 R, A, B"},
	{"shr.u64 R, A, b", "shr.u64 R, A, B"},
	{"shf.l.wrap.b32 r, a, b, c", "shf.wrap.l.b32 r, a, b, c"},
	{"cvt.s64.s32 R, a", "cvt.s64.s32 R, A"},
	{"cvt.rn.f32.s32 r, a", "cvt.f32.s32.rn r, a"},
	{"cvt.rn.f32.u32 r, a", "cvt.f32.u32.rn r, a"},
	{"add.rn.f32 r, a, b", "add.f32.rn r, a, b"},
	{"mul.rn.f32 r, a, b", "mul.f32.rn r, a, b"},
	{"div.rn.f32 r, a, b", "div.f32.rn r, a, b"},
	{"sqrt.rn.f32 r, a", "sqrt.f32.rn r, a"},
	{"neg.f32 r, a", "neg.f32 r, A"},
	{"fma.rn.f32 r, a, b, c", "fma.f32.rn r, a, b, c"},
	{"setp.ge.s32 p, a, b", "setp.ge.s32 p|q, a, b"},
	{"setp.lt.u64 p, A, B", "setp.lt.u64 p|q, A, B"},
	{"setp.gtu.f32 p, a, b", "setp.gtu.f32 p|q, a, b"},
	{"setp.le.f64 p, A, B", "setp.le.f64 p|q, A, B"},
	{"setp.lt.s32 q, c, 0; selp.b64 R, A, B, q", "slct.b64.s32 R, B, A, c"},
	{"setp.lt.s32 q, c, 0; @q add.s32 r, a, b", "setp.lt.s32 q, c, 0; @q add.cc.s32 r, a, b"},
	{"setp.lt.s32 q, c, 0; @!q not.b64 R, A", "setp.lt.s32 q, c, 0; @!q sub.cc.s64 R, -1, A"},
};

START_TEST(fast_version_gives_the_same_bits)
{
	static const uint64_t edges[] = {0,    1,   31,	 32,	    63,	 64,
					 SIGN, ALL, INF, QUIET_NAN, ONE, ALL_64};
	static uint64_t rows[1000][RK_OPERANDS];
	static uint64_t results[2][RK_COUNT(rows)];

	for (size_t i = 0; i < RK_COUNT(rows) * RK_OPERANDS; i++)
		rows[i / RK_OPERANDS][i % RK_OPERANDS] =
			rk_mix(1, i) % 3 ? edges[rk_mix(2, i) % RK_COUNT(edges)] : rk_mix(3, i);
	for (int which = 0; which < 2; which++)
		run_rows(results[which], "cpu", twins[_i][which], rows, RK_COUNT(rows));
	ck_assert_msg(memcmp(results[0], results[1], sizeof results[0]) == 0, "%s", twins[_i][0]);
}
END_TEST

void add_instructions(SRunner *runner)
{
	TCase *tests = new_suite(runner, "instructions");

	tcase_add_loop_test(tests, instruction_gives_its_result, 0, (int)rk_case_count);
	ADD_ROWS(tests, fast_version_gives_the_same_bits, twins);
}
