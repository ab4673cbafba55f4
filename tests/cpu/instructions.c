/* Single instructions on the executor. Most cases are those of `rekern selftest`. */
#include "tests/support/cpu.h"

#include <inttypes.h>

#define ONE 0x3f800000
#define QUIET_NAN 0x7fc00000
#define INF 0x7f800000
#define SIGN 0x80000000
#define ALL 0xffffffff
#define ALL_64 UINT64_MAX

static void assert_case(const struct rk_case *test)
{
	uint64_t got;

	run_rows(&got, "cpu", test->code, &test->in, 1);
	ck_assert_msg(got == test->expected, "%s gives 0x%" PRIx64, test->code, got);
}

START_TEST(instruction_gives_its_result)
{
	assert_case(&rk_cases[_i]);
}
END_TEST

#define LOW_BYTES 0x03020100
#define HIGH_BYTES 0x07060504

/* Rarer instructions, with results worked out from the manual. */
static const struct rk_case rarer_cases[] = {
	{"prmt.b32.f4e r, a, b, 3", 0x06050403, {LOW_BYTES, HIGH_BYTES}},
	{"prmt.b32.b4e r, a, b, 1", 0x06070001, {LOW_BYTES, HIGH_BYTES}},
	{"prmt.b32.rc8 r, a, b, 6", 0x02020202, {LOW_BYTES, HIGH_BYTES}},
	{"prmt.b32.ecl r, a, b, 1", 0x03020101, {LOW_BYTES, HIGH_BYTES}},
	{"prmt.b32.ecr r, a, b, 2", 0x02020100, {LOW_BYTES, HIGH_BYTES}},
	{"prmt.b32.rc16 r, a, b, 1", 0x03020302, {LOW_BYTES, HIGH_BYTES}},
	{"setp.eq.u32 q, a, 6; lop3.and.b32 _|p, a, b, c, 0x80, q", 1, {6, 3, 2}},
	{"setp.eq.u32 q, a, 6; lop3.and.b32 _|p, a, b, c, 0x80, q", 0, {6, 3, 1}},
	{"setp.eq.u32 q, a, 6; lop3.or.b32 _|p, a, b, c, 0x80, q", 1, {6, 3, 1}},
	{"cvt.pack.sat.s16.s32 r, a, b", 0x8000fffe, {SIGN, -2}},
	{"cvt.pack.sat.u8.s32.b32 r, a, b, c", 0x5678ff00, {300, -2, 0x12345678}},
	{"cvt.pack.sat.s4.s32.b32 r, a, b, c", 0x34567879, {8, -7, 0x12345678}},
	{"min.xorsign.abs.f32 r, a, b", SIGN | ONE, {SIGN | INF, ONE}},
	{"max.xorsign.abs.f16x2 r, a, b", 0x4000c000, {0xc0003c00, 0xbc00c000}},
	{"max.NaN.xorsign.abs.f32 r, a, b", 0x7fffffff, {SIGN | ONE, QUIET_NAN}},
	{"vabsdiff4.u32.u32.u32 r, a, b, c", 0xfe010200, {0xff000105, 0x01010305}},
	{"vabsdiff2.u32.u32.u32.add r, a, b, c", 0xfffe + 2 + 9, {0xffff0001, 0x00010003, 9}},
	{"vadd4.s32.s32.u32.sat r, a, b, c", 0x7f7f0081, {0x7fffff80, 0x01ff0101}},
	{"vsub2.u32.u32.u32 r, a, b, c", 0xffff0001, {0x00010003, 0x00020002}},
	{"vavrg4.s32.s32.s32 r, a, b, c", 0x02fe0000, {0x01ff0000, 0x02fe0000}},
	{"vset4.s32.u32.lt r, a, b, c", 0x01000100, {0xff050105, 0x00050204}},
	{"vmax.s32.s32.u32.min r, a, b, c", 4, {-1, 5, 4}},
	{"vshr.u32.u32.u32.clamp.add r, a, b, c", 7, {ALL, 40, 7}},
	{"vshl.u32.u32.u32.sat.wrap r, a, b", ALL, {SIGN, 33}},
	{"add.u16x2 r, a, b", 0x00030000, {0x0001ffff, 0x00020001}},
	{"min.s16x2.relu r, a, b", 0x00010000, {0x0001ffff, 0x00020001}},
	{"max.u16x2 r, a, b", 0x0002ffff, {0x0001ffff, 0x00020001}},
	{"cvt.rn.satfinite.e4m3x2.f32 hr, a, b", 0x38fe, {ONE, SIGN | INF}},
	{"cvt.rn.satfinite.relu.e5m2x2.f16x2 hr, a", 0x007f, {0xbc007e00}},
	{"cvt.rn.relu.f16x2.e4m3x2 r, ha", 0x5f000000, {0x7eb8}},
	{"cvt.rn.relu.satfinite.f16x2.f32 r, a, b", 0x7bff0000, {INF, SIGN | ONE}},
	{"cvt.rz.bf16x2.f32 r, a, b", 0x3f80bf80, {ONE | 0xffff, SIGN | ONE}},
	{"fma.rn.relu.bf16x2 r, a, b, c", 0x40400000, {0x40004000, 0x3f80bf80, 0x3f803f80}},
	{"createpolicy.fractional.L2::evict_first.b64 B; st.global.L2::cache_hint.u32 [base + 64], "
	 "a, B;"
	 "ld.global.L1::evict_last.L2::cache_hint.u32 r, [base + 64], B",
	 9,
	 {9}},
	{"mov.u32 b, %reserved_smem_offset_1; .shared .b32 s; st.shared.u32 [b + 284], a;"
	 "st.shared.u32 [s], 0; ld.shared.u32 r, [b + 284]",
	 9,
	 {9}},
};

START_TEST(rarer_instruction_gives_its_result)
{
	assert_case(&rarer_cases[_i]);
}
END_TEST

START_TEST(the_members_elect_one_leader)
{
	static const uint64_t rows[8][RK_OPERANDS];
	uint64_t got[8];

	run_rows(got, "cpu", "setp.ge.u32 q, tid, 3; @q elect.sync _|p, 0xf8", rows, 8);
	ck_assert_mem_eq(got, ((uint64_t[8]){[3] = 1}), sizeof got);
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
	ADD_ROWS(tests, rarer_instruction_gives_its_result, rarer_cases);
	tcase_add_test(tests, the_members_elect_one_leader);
	ADD_ROWS(tests, fast_version_gives_the_same_bits, twins);
}
