/* The expected values are worked out from the PTX manual's definitions. */
#include "selftest/cases.h"

#define ONE 0x3f800000
#define MINUS_ONE 0xbf800000
#define QUIET_NAN 0x7fc00000
#define CANONICAL_NAN 0x7fffffff
#define INF 0x7f800000
#define SIGN 0x80000000
#define ALL 0xffffffff
#define ALL_64 UINT64_MAX

const struct rk_case rk_cases[] = {
	{"add.s32 r, a, b", SIGN, {0x7fffffff, 1}},
	{"add.sat.s32 r, a, b", 0x7fffffff, {0x7fffffff, 1}},
	{"sub.sat.s32 r, a, b", SIGN, {SIGN, 1}},
	{"add.u16 hr, ha, hb", 1, {0xffff, 2}},
	{"mul.hi.s32 r, a, b", ALL, {ALL, 5}},
	{"mul.hi.u64 R, A, B", 4, {ALL_64, 5}},
	{"mul.hi.s64 R, A, B", ALL_64, {ALL_64, 5}},
	{"mul.wide.s16 r, ha, hb", 0xfffffffa, {0xfffe, 3}},
	{"mad.wide.u32 R, a, b, C", 0x1fffffffe + 7, {ALL, 2, 7}},
	{"mad.hi.u32 r, a, b, c", 8, {ALL, 2, 7}},
	{"mul24.lo.s32 r, a, b", 0xfffffffd, {0x01ffffff, 3}},
	{"mul24.hi.u32 r, a, b", 0x40000000, {0x800000, 0x800000}},
	{"div.s32 r, a, b", (uint32_t)-3, {(uint32_t)-7, 2}},
	{"rem.s32 r, a, b", ALL, {(uint32_t)-7, 2}},
	{"div.s32 r, a, b", SIGN, {SIGN, ALL}},
	{"div.s64 R, A, B", 1ULL << 63, {1ULL << 63, ALL_64}},
	{"div.u32 r, a, b", ALL, {5, 0}},
	{"abs.s16 hr, ha", 2, {0xfffe}},
	{"min.s16 hr, ha, hb", 0xffff, {0xffff, 1}},
	{"max.u64 R, A, B", ALL_64, {ALL_64, 1}},
	{"sad.s32 r, a, b, c", 15, {(uint32_t)-2, 3, 10}},
	{"dp4a.s32.u32 r, a, b, c", (uint32_t)(100 - 255 + 2 * 3), {0x02ff, 0x03ff, 100}, {61, 63}},
	{"dp2a.hi.u32.u32 r, a, b, c", 2 * 5 + 3 * 7, {0x00030002, 0x07050000, 0}, {61, 63}},
	{"add.cc.u32 d, a, b; addc.u32 r, c, 0", 8, {ALL, 1, 7}},
	{"sub.cc.u64 D, A, B; subc.u64 R, C, 0", 6, {0, 1, 7}},
	{"mad.lo.cc.u32 d, a, b, c; madc.hi.u32 r, a, b, 0", 2, {ALL, 2, 2}},

	{"shl.b32 r, a, b", 0, {1, 32}},
	{"shr.s32 r, a, b", ALL, {SIGN, 100}},
	{"shr.u16 hr, ha, b", 0x4000, {0x8000, 1}},
	{"shr.s16 hr, ha, b", 0xc000, {0x8000, 1}},
	{"shf.l.wrap.b32 r, a, b, c", 0x23456781, {0x12345678, 0x12345678, 36}},
	{"shf.r.clamp.b32 r, a, b, c", 9, {5, 9, 40}},
	{"lop3.b32 r, a, b, c, 0x1a", 0x1a, {0xf0, 0xcc, 0xaa}},
	{"cnot.b32 r, a", 1, {0}},
	{"popc.b64 r, A", 64, {ALL_64}},
	{"clz.b32 r, a", 32, {0}},
	{"clz.b64 r, A", 31, {1ULL << 32}},
	{"bfind.s32 r, a", 3, {(uint32_t)-9}},
	{"bfind.shiftamt.u32 r, a", 27, {16}},
	{"bfind.u64 r, A", ALL, {0}},
	{"fns.b32 r, a, 3, 1", 3, {0xaaaaaaaa}},
	{"fns.b32 r, a, 2, -1", 1, {0xaaaaaaaa}},
	{"brev.b32 r, a", 0xc0000001, {0x80000003}},
	{"bfe.u32 r, a, b, c", 0x56, {0x12345678, 8, 8}},
	{"bfe.s32 r, a, b, c", 0xfffffff8, {0x80, 4, 4}},
	{"bfe.s32 r, a, b, c", ALL, {SIGN, 40, 4}},
	{"bfi.b32 r, a, b, c, d", 0x1234ab78, {0xfab, 0x12345678, 8, 8}},
	{"bfi.b64 R, A, B, 32, 32", 0x100000002, {1, 2}},
	{"bmsk.wrap.b32 r, a, b", 6, {1, 2}, {70, 76}},
	{"bmsk.clamp.b32 r, a, b", 0xfffffff0, {4, 99}, {70, 76}},
	{"szext.wrap.s32 r, a, b", 0xffffffff, {0xf, 4}, {70, 76}},
	{"prmt.b32 r, a, b, c", 0xff774400, {0x33221100, 0x77669944, 0xd740}},
	{"mov.b64 R, {a, b}", 0x200000001, {1, 2}},
	{"mov.b32 {_, hr}, a", 0x1234, {0x12345678}},

	{"setp.lt.s32 p, a, b", 1, {ALL, 0}},
	{"setp.lo.u32 p, a, b", 0, {ALL, 0}},
	{"setp.hi.u16 p, ha, hb", 1, {0xffff, 0}},
	{"setp.ne.f32 p, a, b", 0, {QUIET_NAN, ONE}},
	{"setp.neu.f32 p, a, b", 1, {QUIET_NAN, ONE}},
	{"setp.eq.f32 p, a, b", 1, {SIGN, 0}},
	{"setp.eq.ftz.f32 p, a, b", 1, {1, 2}},
	{"setp.eq.u32 q, a, 0; setp.lt.or.u32 p, b, c, !q", 1, {1, 5, 4}},
	{"setp.lt.u32 q|p, a, b", 1, {5, 4}},
	{"setp.gt.f16x2 q|p, a, b", 1, {0x40000000, 0x3c003c00}},
	{"set.gt.f32.s32 r, a, b", ONE, {1, ALL}},
	{"set.eq.u32.f32 r, a, b", ALL, {ONE, ONE}},
	{"slct.u32.f32 r, a, b, c", 1, {1, 2, SIGN}},
	{"testp.normal.f32 p, a", 1, {0}},
	{"testp.subnormal.f64 p, A", 1, {1}},

	{"add.f32 r, a, b", CANONICAL_NAN, {INF, INF | SIGN}},
	{"add.rm.f32 r, a, b", SIGN, {ONE, MINUS_ONE}},
	{"add.sat.f32 r, a, b", ONE, {ONE, ONE}},
	{"mul.sat.f32 r, a, b", 0, {QUIET_NAN, ONE}},
	{"mul.ftz.f32 r, a, b", SIGN, {0x00800000, 0xbf000000}},
	{"min.f32 r, a, b", ONE, {QUIET_NAN, ONE}},
	{"min.NaN.f32 r, a, b", CANONICAL_NAN, {ONE, QUIET_NAN}, {80, 70}},
	{"min.f32 r, a, b", SIGN, {0, SIGN}},
	{"max.f32 r, a, b", 0, {SIGN, 0}},
	{"copysign.f32 r, a, b", MINUS_ONE, {SIGN, ONE}},
	{"div.approx.f32 r, a, b", 0, {0x7e000000, 0x7f000000}},
	{"ex2.approx.f32 r, a", 0, {INF | SIGN}},
	{"rcp.approx.ftz.f64 R, A", 0x3fd5555500000000, {0x4008000000000000}},
	{"add.f16x2 r, a, b", 0x7c004000, {0x7bff3c00, 0x7bff3c00}},
	{"fma.rn.relu.f16 hr, ha, hb, hc", 0, {0x3c00, 0xc000, 0x3c00}, {80, 70}},
	{"neg.bf16x2 r, a", 0xbf803f80, {0x3f80bf80}, {80, 70}},

	{"cvt.s32.s8 r, a", 0xffffff80, {0x180}},
	{"cvt.u16.u32 r, a", 0x5678, {0x12345678}},
	{"cvt.sat.u8.s32 r, a", 0, {ALL}},
	{"cvt.sat.s16.u32 hr, a", 0x7fff, {ALL}},
	{"cvt.rni.s32.f32 r, a", 2, {0x40200000}},
	{"cvt.rmi.s32.f32 r, a", (uint32_t)-3, {0xc0200000}},
	{"cvt.rzi.u32.f32 r, a", 0, {MINUS_ONE}},
	{"cvt.rzi.s32.f32 r, a", 0x7fffffff, {INF}},
	{"cvt.rzi.s32.f32 r, a", 0, {QUIET_NAN}},
	{"cvt.rzi.u64.f64 R, A", ALL_64, {0x43f0000000000000}},
	{"cvt.rpi.f32.f32 r, a", SIGN, {0xbf000000}},
	{"cvt.rn.f32.u64 r, A", 0x5f000001, {0x8000008000000001}},
	{"cvt.rz.f64.u64 R, A", 0x43efffffffffffff, {ALL_64}},
	{"cvt.rn.f16x2.f32 r, a, b", 0x3c00bc00, {ONE, MINUS_ONE}, {80, 70}},
	{"cvt.rn.satfinite.f16.f32 hr, a", 0x7bff, {0x4f000000}, {70, 81}},
	{"cvt.rna.tf32.f32 r, a", 0x3f802000, {0x3f801000}, {80, 70}},
	{"cvt.f32.f16 r, ha", 0x33800000, {1}},

	{"ld.s8 R, [base]", ALL_64, {0xff}},
	{"ld.v2.u16 {ha, hr}, [base]", 0x1234, {0x12345678}},
	{"atom.inc.u32 d, [base], b; ld.u32 r, [base]", 0, {5, 5}},
	{"atom.dec.u32 d, [base], b; ld.u32 r, [base]", 5, {0, 5}},
	{"atom.min.s32 d, [base], b; ld.u32 r, [base]", ALL, {1, ALL}},
	{"atom.cas.b64 D, [base], B, C; ld.u64 R, [base]", 1, {1, 2, 3}},
	{"atom.exch.b32 r, [base], b", 1, {1, 2}},
	{"red.global.add.f32 [base], b; ld.u32 r, [base]", 0, {1, 1}},
	{"red.add.noftz.f16x2 [base], b; ld.u32 r, [base]", 0x40000002, {0x3c000001, 0x3c000001}},
	{".shared .b64 s; cvta.shared.u64 B, s; isspacep.shared p, B", 1},
	{".shared .b64 s; cp.async.ca.shared.global [s], [base], 8, 2; cp.async.wait_all; "
	 "ld.shared.u64 R, [s]",
	 0xffff,
	 {ALL_64},
	 {80, 70}},
};

const size_t rk_case_count = RK_COUNT(rk_cases);

void rk_add_case_body(struct rk_buf *out, const char *code)
{
	rk_buf_printf(
		out,
		"mad.wide.u32 base, tid, 40, base;\n"
		"ld.u64 A, [base]; ld.u64 B, [base+8]; ld.u64 C, [base+16]; ld.u64 D, [base+24];\n"
		"ld.u32 a, [base]; ld.u32 b, [base+8]; ld.u32 c, [base+16]; ld.u32 d, [base+24];\n"
		"ld.u16 ha, [base]; ld.u16 hb, [base+8]; ld.u16 hc, [base+16];\n"
		"mov.b64 R, 0; mov.b32 r, 0; mov.b16 hr, 0; mov.pred p, 0;\n"
		"%s;\n"
		"cvt.u64.u32 A, r; cvt.u64.u16 B, hr; selp.b64 C, 1, 0, p;\n"
		"or.b64 R, R, A; or.b64 R, R, B; or.b64 R, R, C; st.u64 [base+32], R;",
		code);
}

void rk_add_test_module(struct rk_buf *out, const char *body, struct rk_needs needs)
{
	rk_buf_printf(out,
		      ".version %u.%u\n.target sm_%u\n.address_size 64\n"
		      ".visible .entry k(.param .u64 memory) {\n"
		      ".reg .pred p, q; .reg .b16 hr, ha, hb, hc; .reg .b32 r, a, b, c, d, tid;"
		      ".reg .b64 R, A, B, C, D, base;"
		      "ld.param.u64 base, [memory]; mov.u32 a, %%ctaid.x; mov.u32 b, %%ntid.x;"
		      "mov.u32 c, %%tid.x; mad.lo.u32 tid, a, b, c;\n%s\n}\n",
		      needs.isa / 10, needs.isa % 10, needs.arch, body);
}

struct rk_needs rk_case_needs(const struct rk_case *test)
{
	return test->needs.arch ? test->needs : (struct rk_needs){60, 63};
}
