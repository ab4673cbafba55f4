/* The checks of doc/hazards.md, on kernels in plain PTX. */
#include "tests/support/cpu.h"

#include "device/tuning.h"

#include <dlfcn.h>
#include <inttypes.h>

/* The line of the module at which a body starts. Descriptions count from 1. */
#define FIRST_LINE 6
/* These bytes of the memory hold nothing before the kernel. */
#define UNWRITTEN_START 32768
#define UNWRITTEN_END 40960

/* A is the thread's word of global memory, and d that of shared memory. c is its %tid.x. */
#define PRELUDE                                                                        \
	".shared .align 16 .b8 s[2048]; .reg .b32 v<8>; mad.wide.u32 A, tid, 4, base;" \
	"shl.b32 d, c, 2; add.u32 r, tid, 1;"
#define CLEARED "st.shared.u32 [d], 0; bar.sync 0;"
#define ONLY(thread) "setp.ne.u32 p, tid, " #thread "; @p ret;"
#define IF(thread) "setp.eq.u32 p, tid, " #thread "; @p "

static struct trial trial;
static struct rk_inspection inspection;

struct example {
	unsigned blocks;
	unsigned threads;
	const char *body;
	const char *hazards; /* in ascending order; NULL for none */
};

static void run(const struct example *example, const char *device, unsigned checks)
{
	struct rk_area area = {TRIAL_BASE, sizeof trial.memory};
	struct rk_buf body = {0};

	rk_inspection_free(&inspection);
	inspection = (struct rk_inspection){checks};
	ck_assert(rk_spans_add(&area.unwritten, RK_SPAN(UNWRITTEN_START, UNWRITTEN_END)));
	ck_assert(rk_vec_push(&inspection.areas, area));
	trial = (struct trial){device, example->blocks, example->threads,
			       .inspection = checks ? &inspection : NULL};
	rk_buf_printf(&body, "%s%s", PRELUDE, example->body);
	ck_assert_msg(run_kernel(&trial, rk_buf_text(&body)) != RK_GRID_UNSUPPORTED, "%s",
		      trial.fault.message);
	ck_assert(!inspection.failed);
	rk_buf_free(&body);
}

/* As in "0.33 reads 2": the block, the thread, and the line. */
static void describe_actor(struct rk_buf *out, const struct rk_actor *actor)
{
	static const char *const verbs[] = {"at", "reads", "writes", "updates"};

	rk_buf_printf(out, " %u.%u %s%s %u", actor->block[0], actor->thread[0],
		      actor->is_volatile ? "volatile " : "", verbs[actor->action],
		      actor->line - FIRST_LINE + 1);
}

static void describe(struct rk_buf *out, const struct rk_hazard *h)
{
	static const char *const kinds[] = {"bounds",	 "barrier",   "race",
					    "warp race", "unwritten", "not finite"};
	static const char *const spaces[] = {"global", "shared", "local", "param"};

	rk_buf_printf(out, "%s%s", out->size ? "; " : "", kinds[h->kind]);
	if (h->size)
		rk_buf_printf(out, " %s[%" PRIu64 "+%u]", spaces[h->space],
			      h->address - (h->space == RK_GLOBAL_MEMORY ? TRIAL_BASE : 0),
			      h->size);
	if (h->kind == RK_HAZARD_BOUNDS && h->limit)
		rk_buf_printf(out, " of %" PRIu64, h->limit);
	for (unsigned i = 0; i < RK_COUNT(h->actors) && h->actors[i].line; i++)
		describe_actor(out, &h->actors[i]);
	if (h->has_two_writers)
		rk_buf_printf(out, " (two writers)");
	if (h->may_be_return)
		rk_buf_printf(out, " (or returns)");
	for (unsigned i = 0; i < h->operand_count; i++)
		rk_buf_printf(out, "%s%g", i ? ", " : " from ", h->operands[i]);
	if (h->kind == RK_HAZARD_NOT_FINITE)
		rk_buf_printf(out, " made %g", h->result);
}

static void assert_hazards(const char *expected)
{
	struct rk_buf text = {0};

	RK_EACH(hazard, &inspection.hazards)
		describe(&text, hazard);
	ck_assert_str_eq(rk_buf_text(&text), expected ? expected : "");
	rk_buf_free(&text);
}

static uint64_t total_count(void)
{
	uint64_t count = 0;

	RK_EACH(hazard, &inspection.hazards)
		count += hazard->count;
	return count;
}

/* Every version of the code finds the same, and computes what it does unchecked. */
static void assert_example(const struct example *example, unsigned checks)
{
	static const char *const codes[] = {"plain", "portable", "best"};
	static struct trial unchecked;
	uint64_t count = 0;

	run(example, "cpu", 0);
	unchecked = trial;
	for (size_t i = 0; i < RK_COUNT(codes); i++) {
		setenv(RK_CPU_CODE_VARIABLE, codes[i], true);
		run(example, "cpu", checks);
		assert_hazards(example->hazards);
		ck_assert(memcmp(trial.memory, unchecked.memory, sizeof trial.memory) == 0);
		ck_assert(i == 0 || total_count() == count);
		count = total_count();
	}
}

#define NEIGHBOUR(lanes) "xor.b32 b, c, " #lanes "; shl.b32 b, b, 2; ld.shared.u32 a, [b];"
#define SWAP(barrier, distance) CLEARED "st.shared.u32 [d], r;" barrier "\n" NEIGHBOUR(distance)
/* The lanes below 16 have the mask v0, and the others its complement. */
#define HALVES "and.b32 a, c, 16; mov.b32 v0, 0xffff; shl.b32 v0, v0, a;"
#define WARP_0 "setp.lt.u32 p, c, 32;"
/* Thread 0 hands a word to thread 32, which spins for it. */
#define HANDOVER(signal, poll)           \
	IF(0)                            \
	"st.u32 [base], 7; @p " signal   \
	";" ONLY(32) "\nspin: " poll ";" \
		     "setp.eq.u32 q, a, 0; @q bra spin; ld.u32 a, [base];"
#define LOCKED(fence)                                                            \
	"setp.ne.u32 p, c, 0; @p ret; take: atom.cas.b32 a, [base+8], 0, 1;"     \
	"setp.ne.u32 q, a, 0; @q bra take; ld.u32 a, [base]; add.u32 a, a, 1;\n" \
	"st.u32 [base], a;" fence "atom.exch.b32 a, [base+8], 0;"
#define GRID_SYNC(barrier)                                                                 \
	"st.u32 [A+64], r;" barrier "setp.ne.u32 p, c, 0; @p bra wait; membar.gl;"         \
	"red.add.u32 [base], 1; spin: ld.volatile.u32 a, [base]; setp.lt.u32 q, a, 2;"     \
	"@q bra spin; wait: bar.sync 0; xor.b32 a, tid, 64; mad.wide.u32 B, a, 4, base;\n" \
	"ld.u32 a, [B+64];"
#define MBARRIER(wait)                                                                     \
	CLEARED IF(0) "mbarrier.init.shared.b64 [s+1024], 64; bar.sync 0;"                 \
		      "st.shared.u32 [d], r; mbarrier.arrive.shared.b64 R, [s+1024];" wait \
		      "\n" NEIGHBOUR(32)
#define COPY "st.u32 [A], r; cp.async.ca.shared.global [d], [A], 4;"
#define TILE "and.b32 a, c, 7; shl.b32 a, a, 4; ldmatrix.sync.aligned.m8n8.x1.shared.b16 {a}, [a];"
#define STORE_FRAGMENT \
	"wmma.store.d.sync.aligned.row.m16n16k16.global.f32 [base], {r,r,r,r,r,r,r,r};"

/* clang-format off */
static const struct example examples[] = {
	/* Between warps */
	{1, 64, SWAP("", 32), "race shared[128+4] 0.0 reads 2 0.32 writes 1"},
	{1, 64, SWAP("bar.sync 0;", 32)},
	{1, 64, SWAP("bar.warp.sync -1;", 32), "race shared[128+4] 0.0 reads 2 0.32 writes 1"},
	{1, 64, SWAP("bar.sync 0;", 32) "\nst.shared.u32 [d], 0;",
	 "race shared[0+4] 0.0 writes 3 0.32 reads 2"},
	{1, 64, SWAP("bar.sync 0;", 32) "bar.sync 0; st.shared.u32 [d], 0;"},
	{1, 64, CLEARED "ld.shared.u32 a, [s];\n" IF(63) "st.shared.u32 [s], 5;",
	 "race shared[0+4] 0.0 reads 1 0.63 writes 2"},
	{1, 64, SWAP("atom.add.u32 a, [base], 1; st.u32 [A+8], a;", 32) "setp.eq.u32 p, a, 0;",
	 "race shared[128+4] 0.0 reads 2 0.32 writes 1"},
	{1, 256, "ld.u32 a, [base]; add.u32 a, a, 1;\nst.u32 [base], a;",
	 "race global[0+4] 0.31 writes 2 0.32 reads 1 (two writers);"
	 " race global[0+4] 0.31 writes 2 0.32 writes 2 (two writers)"},
	{4, 256, "red.add.u32 [base], 1;"},

	/* Within a warp */
	{1, 64, SWAP("", 1), "warp race shared[4+4] 0.1 writes 1 0.0 reads 2"},
	{1, 64, SWAP("bar.warp.sync -1;", 1)},
	{1, 64, SWAP("shfl.sync.bfly.b32 a, r, 1, 31, -1;", 1)},
	{1, 64, SWAP("vote.sync.any.pred p, q, -1;", 16)},
	{1, 32, HALVES SWAP("bar.warp.sync v0;", 8)},
	{1, 32, HALVES SWAP("bar.warp.sync v0;", 16), "warp race shared[64+4] 0.16 writes 1 0.0 reads 2"},
	{1, 32, HALVES SWAP("bar.warp.sync v0; and.b32 a, c, 1; mov.b32 v1, 0x55555555;"
			    "shl.b32 v1, v1, a; bar.warp.sync v1;", 17)},
	{1, 32, CLEARED "st.volatile.shared.u32 [d], r; xor.b32 b, d, 4;\nld.volatile.shared.u32 a, [b];",
	 "warp race shared[4+4] 0.1 volatile writes 1 0.0 volatile reads 2"},
	{1, 32, "st.u32 [base], r;", "warp race global[0+4] 0.0 writes 1 0.1 writes 1 (two writers)"},
	{1, 2, "sub.u32 a, 1, c; st.u32 [base], a;",
	 "warp race global[0+4] 0.0 writes 1 0.1 writes 1 (two writers)"},

	/* Between blocks */
	{2, 32, "st.u32 [A], r; bar.sync 0; xor.b32 a, tid, 32; mad.wide.u32 B, a, 4, base;\nld.u32 a, [B];",
	 "race global[128+4] 0.0 reads 2 1.0 writes 1"},
	{4, 64, "ld.u32 a, [A]; add.u32 a, a, r; st.u32 [A], a; ld.u32 a, [A];"},
	{4, 64, SWAP("bar.sync 0;", 32)},

	/* Bytes and values */
	{2, 64, "mad.wide.u32 A, tid, 1, base; ld.u8 a, [A]; st.u8 [A], r;"},
	{2, 64, "ld.u32 a, [A+1024]; mad.wide.u32 A, tid, 2, base; st.u16 [A], r;"},
	{1, 64, IF(0) "st.u8 [base+2], 1;" ONLY(32) "\nld.u16 a, [base];\nld.u32 a, [base];",
	 "race global[2+1] 0.0 writes 1 0.32 reads 3"},
	{2, 32, "mad.wide.u32 A, tid, 16, base; st.v4.u32 [A], {r, r, r, r};" ONLY(32) "\nld.u8 a, [base+85];",
	 "race global[85+1] 0.5 writes 1 1.0 reads 2"},
	{4, 64, "st.u32 [base], 1;"},
	{1, 64, "st.shared.u32 [s], 1; ld.shared.u32 a, [s];"},
	{2, 64, "ld.u32 a, [base]; st.u32 [A], 0;"},

	/* Atomics, release and acquire */
	{2, 64, "st.volatile.u32 [base], r; ld.relaxed.gpu.u32 a, [base]; red.add.u32 [base], 1;"},
	{1, 64, IF(0) "st.shared.u32 [s], 0;\nsetp.eq.u32 p, c, 32; @p red.shared.add.u32 [s], 1;",
	 "race shared[0+4] 0.0 writes 1 0.32 updates 2 (two writers)"},
	{1, 64, CLEARED "red.shared.add.u32 [s], 1; ld.acquire.cta.shared.u32 a, [s];"},
	{2, 1, "red.add.u32 [base], 1;\nld.u32 a, [base];", "race global[0+4] 0.0 reads 2 1.0 updates 1"},
	{2, 32, HANDOVER("atom.exch.b32 a, [base+8], 1", "atom.or.b32 a, [base+8], 0"),
	 "race global[0+4] 0.0 writes 1 1.0 reads 2"},
	{2, 32, HANDOVER("membar.gl; @p atom.exch.b32 a, [base+8], 1", "atom.or.b32 a, [base+8], 0")},
	{2, 32, HANDOVER("st.release.gpu.u32 [base+8], 1", "ld.acquire.gpu.u32 a, [base+8]")},
	{1, 64, HANDOVER("fence.sc.cta; @p st.volatile.u32 [base+8], 1", "ld.volatile.u32 a, [base+8]")},
	{2, 1, IF(0) "st.u32 [base], 7; membar.gl; atom.add.u32 v0, [base+8], 1;\n@!p ld.u32 a, [base];",
	 "race global[0+4] 0.0 writes 1 1.0 reads 2"},
	{4, 64, LOCKED("membar.gl;")},
	{2, 64, LOCKED(""), "race global[0+4] 0.0 writes 2 1.0 reads 1 (two writers);"
			    " race global[0+4] 0.0 writes 2 1.0 writes 2 (two writers)"},
	{2, 64, GRID_SYNC("bar.sync 0;")},
	{2, 64, GRID_SYNC(""), "race global[192+4] 0.32 writes 1 1.32 reads 2"},

	/* Named barriers and mbarriers */
	{1, 64, SWAP("bar.sync 1, 64;", 32)},
	{1, 128, CLEARED "shr.u32 v0, c, 6; add.u32 v0, v0, 1;" SWAP("bar.sync v0, 64;", 32)},
	{1, 128, CLEARED "shr.u32 v0, c, 6; add.u32 v0, v0, 1;" SWAP("bar.sync v0, 64;", 64),
	 "race shared[256+4] 0.64 writes 1 0.0 reads 2"},
	{1, 64, CLEARED WARP_0 "@p st.shared.u32 [d], r; @p bar.arrive 1, 64; @p ret; bar.sync 1, 64;" NEIGHBOUR(32)},
	{1, 64, CLEARED WARP_0 "@p bar.arrive 1, 64; @p st.shared.u32 [d], r; @p ret; bar.sync 1, 64;\n" NEIGHBOUR(32),
	 "race shared[0+4] 0.0 writes 1 0.32 reads 2"},
	{1, 64, MBARRIER("spin: mbarrier.test_wait.shared.b64 q, [s+1024], R; @!q bra spin;")},
	{1, 64, MBARRIER(""), "race shared[128+4] 0.0 reads 2 0.32 writes 1"},

	/* Copies and matrices */
	{1, 64, COPY "cp.async.wait_all; bar.sync 0;" NEIGHBOUR(32)},
	{1, 64, CLEARED COPY "bar.sync 0;\ncp.async.wait_all;\n" NEIGHBOUR(32),
	 "race shared[128+4] 0.0 reads 3 0.32 writes 1"},
	{1, 64, CLEARED NEIGHBOUR(32) "\n" COPY "bar.sync 0; cp.async.wait_all;",
	 "race shared[128+4] 0.0 reads 1 0.32 writes 2"},
	{1, 32, COPY "\nld.shared.u32 a, [d];", "unwritten shared[0+4] 0.0 reads 2"},
	{1, 32, "st.shared.u32 [d], r;" TILE "st.shared.u32 [d], 0;"},
	{1, 64, CLEARED "st.shared.u32 [d], r;\n" TILE, "race shared[0+4] 0.0 writes 1 0.32 reads 2"},
	{1, 32, STORE_FRAGMENT "ld.u32 a, [A];"},
	{1, 64, WARP_0 "@p " STORE_FRAGMENT "\nld.u32 a, [A];", "race global[128+4] 0.0 writes 1 0.32 reads 2"},

	/* Divergent barriers */
	{1, 64, WARP_0 "@p bra other; bar.sync 0; ret;\nother: bar.sync 0;", "barrier 0.0 at 2 0.32 at 1"},
	{1, 64, WARP_0 "@p bra other; barrier.sync 0; ret; other: barrier.sync 0;"},
	{1, 64, WARP_0 "@p bra on; bar.sync 0;\non: st.u32 [A], r;", "barrier 0.32 at 1 0.0 writes 2 (or returns)"},
	{1, 64, WARP_0 "@p bra on; bar.sync 0;\non: ld.u32 a, [A];\nst.u32 [A], r;", "barrier 0.32 at 1 0.0 reads 2"},
	{1, 64, WARP_0 "@p bra end; bar.sync 0; st.u32 [A], r; end:"},
	{1, 64, WARP_0 "@p bra early; bar.sync 0; st.u32 [A], r; ret; early: st.u32 [A], 9;"},
	{1, 64, WARP_0 "mov.u32 a, 0; round: bar.sync 0; st.u32 [A], a; @p ret; add.u32 a, a, 1;"
		"setp.lt.u32 q, a, 3; @q bra round;"},
	{1, 64, "shr.u32 a, c, 5; round: bar.sync 0; sub.u32 a, a, 1; setp.ge.s32 q, a, 0; @q bra round;\n"
		"st.u32 [A], r;", "barrier 0.32 at 1 0.0 writes 2 (or returns)"},
	{1, 64, WARP_0 "@p bar.sync 1;\n@!p bar.sync 2;", "barrier 0.0 at 1 0.32 at 2"},

	/* Unwritten memory */
	{1, 64, WARP_0 "@p st.shared.u32 [d], 0; bar.sync 0;\nld.shared.u32 a, [d];",
	 "unwritten shared[128+4] 0.32 reads 2"},
	{2, 1, IF(0) "st.shared.u32 [s], 1;\nld.shared.u32 a, [s];", "unwritten shared[0+4] 1.0 reads 2"},
	{1, 1, "st.shared.u8 [s], 1;\nld.shared.u16 a, [s];", "unwritten shared[1+1] 0.0 reads 2"},
	{1, 32, "red.add.u32 [base+32768], 1;", "unwritten global[32768+4] 0.0 updates 1"},
	{1, 64, "ld.u32 a, [A+32640];", "unwritten global[32768+4] 0.32 reads 1"},
	{1, 64, "st.u32 [A+32768], 0; ld.u32 a, [A+32768]; ld.u32 a, [A+40960];"},

	/* Bounds */
	{1, 64, "ld.u32 a, [A+65284];", "bounds global[65536+4] 0.63 reads 1"},
	{1, 64, "st.u32 [A+65280], r;"},
	{1, 64, "st.shared.u32 [d+1800], r;", "bounds shared[2048+4] of 2048 0.62 writes 1"},
	{1, 1, ".local .b8 l[8]; st.local.u16 [l+4088], r;", "bounds local[4096+2] of 16 0.0 writes 1"},
	{1, 1, "ld.param.u32 a, [memory+8];", "bounds param[8+4] of 8 0.0 reads 1"},
};
/* clang-format on */

START_TEST(hazards_are_named)
{
	assert_example(&examples[_i], RK_CHECK_HAZARDS);
}
END_TEST

START_TEST(no_schedule_makes_or_hides_a_hazard)
{
	static const char *const devices[] = {"cpu:order=descending", "cpu:order=shuffled,seed=1",
					      "cpu:order=shuffled,seed=2", "cpu:atomics=rounds"};

	for (size_t i = 0; i < RK_COUNT(devices); i++) {
		run(&examples[_i], devices[i], RK_CHECK_HAZARDS);
		if (examples[_i].hazards)
			ck_assert_msg(inspection.hazards.count, "none on %s", devices[i]);
		else
			assert_hazards(NULL);
	}
}
END_TEST

/* Thread 3 alone has 1e30 in a, and an infinity in b that stands for one in the input. */
#define LARGE "setp.eq.u32 p, tid, 3; selp.f32 a, 1e30, 1.0, p; selp.b32 b, 0x7f800000, 0, p;\n"
#define OVERFLOW LARGE "mul.rn.f32 a, a, a;\n"
#define KEEP "st.f32 [A], a;"
#define OVERFLOWED(store) "not finite " store " from 1e+30, 1e+30 made inf"
#define KEPT OVERFLOWED("global[12+4] 0.3 at 2 0.3 writes 3")
#define PRODUCT(sum)                                                                             \
	"mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {v0, v1}, {a, a}, {a}, {" sum ", " sum \
	"};"

/* clang-format off */
static const struct example floats[] = {
	{1, 32, OVERFLOW KEEP, KEPT},
	{1, 32, LARGE "add.f32 a, a, a;" KEEP},
	{1, 32, OVERFLOW "add.f32 a, a, 1.0; rcp.rn.f32 a, a;" KEEP},
	{1, 32, OVERFLOW "min.f32 v0, a, 5.0; add.f32 a, v0, b;" KEEP},
	{1, 32, OVERFLOW "selp.f32 a, b, a, p;" KEEP},
	{1, 32, OVERFLOW "cvt.rzi.s32.f32 a, a;" KEEP},
	{1, 32, OVERFLOW "sub.f32 a, a, a;" KEEP, KEPT},
	{1, 32, OVERFLOW "xor.b32 a, a, 0x80000000;" KEEP, KEPT},
	{1, 32, OVERFLOW "cvt.f64.f32 B, a; mov.b64 {v0, v1}, B; mov.b64 B, {v0, v1}; cvt.rn.f32.f64 a, B;" KEEP, KEPT},
	{1, 32, OVERFLOW ".local .align 4 .b8 l[8]; st.local.f32 [l+4], a; ld.local.f32 a, [l+4];" KEEP, KEPT},
	{1, 32, OVERFLOW "shfl.sync.down.b32 a, a, 2, 31, -1;" KEEP, OVERFLOWED("global[4+4] 0.3 at 2 0.1 writes 3")},
	{1, 64, OVERFLOW "st.shared.f32 [d], a; bar.sync 0;" NEIGHBOUR(32) KEEP,
	 OVERFLOWED("global[140+4] 0.3 at 2 0.35 writes 3")},
	{1, 32, OVERFLOW "st.shared.f32 [d], a; st.shared.f32 [d], b; ld.shared.f32 a, [d];" KEEP},
	{1, 32, OVERFLOW "red.add.f32 [base], a;", OVERFLOWED("global[0+4] 0.3 at 2 0.3 updates 3")},
	{1, 32, OVERFLOW "st.shared.f32 [d], a;" TILE KEEP, KEPT},

	/* Inputs and literals */
	{1, 32, LARGE "mul.f32 a, b, 2.0;" KEEP},
	{1, 32, LARGE "sub.f32 a, b, b;" KEEP, "not finite global[12+4] 0.3 at 2 0.3 writes 2 from inf, inf made nan"},
	{1, 32, LARGE "selp.f32 a, 0fFF800000, a, p;" KEEP},
	{1, 32, LARGE "selp.f32 a, 0f7FFFFFFF, a, p;\n" KEEP, "not finite global[12+4] 0.3 at 2 0.3 writes 3 made nan"},
	{1, 32, LARGE "mov.f32 v0, 0f7FFFFFFF;\nselp.f32 a, v0, a, p;" KEEP,
	 "not finite global[12+4] 0.3 at 2 0.3 writes 3 made nan"},
	{2, 32, "mov.f32 v0, 0.0;\nrcp.rn.f32 v1, v0;\n" ONLY(40) "st.f32 [A], v1;",
	 "not finite global[160+4] 1.8 at 2 1.8 writes 3 from 0 made inf"},

	/* Other types, sums and products */
	{1, 32, LARGE "cvt.rn.f16.f32 ha, a; st.b16 [A], ha;",
	 "not finite global[12+2] 0.3 at 2 0.3 writes 2 from 1e+30 made inf"},
	{1, 32, LARGE "cvt.rn.f16x2.f32 a, a, 2.0;" KEEP, "not finite global[12+4] 0.3 at 2 0.3 writes 2 from 1e+30 made inf"},
	{1, 1, "mov.b32 a, 0x7bff3c00; add.f16x2 a, a, a;" KEEP,
	 "not finite global[0+4] 0.0 at 1 0.0 writes 1 from 65504, 65504 made inf"},
	{1, 1, "mov.b16 ha, 0x7f00; fma.rn.bf16 ha, ha, ha, ha; st.b16 [A], ha;",
	 "not finite global[0+2] 0.0 at 1 0.0 writes 1 from 1.70141e+38, 1.70141e+38, 1.70141e+38 made inf"},
	{1, 1, "mov.f64 B, -4.0; sqrt.rn.f64 B, B; st.f64 [A], B;", "not finite global[0+8] 0.0 at 1 0.0 writes 1 from -4 made nan"},
	{2, 1, "red.add.f32 [base], 3e38;", "not finite global[0+4] 1.0 updates 1 1.0 updates 1 from 3e+38, 3e+38 made inf"},
	{1, 1, "st.shared.f32 [s], 3e38; red.shared.add.f32 [s], 3e38;\nld.shared.f32 a, [s];" KEEP,
	 "not finite global[0+4] 0.0 updates 1 0.0 writes 2 from 3e+38, 3e+38 made inf"},
	{1, 32, "mov.b32 a, 0x5c005c00;" PRODUCT("0") "\nst.b32 [A], v0;", "not finite global[0+4] 0.0 at 1 0.0 writes 2 made inf"},
	{1, 32, "mov.b32 a, 0x3c003c00;" PRODUCT("0x7c007c00") "st.b32 [A], v0;"},
	{1, 32, OVERFLOW "mov.b32 r, a;" STORE_FRAGMENT, OVERFLOWED("global[24+4] 0.3 at 2 0.0 writes 3")},
};
/* clang-format on */

START_TEST(a_value_that_is_not_finite_has_its_origin)
{
	assert_example(&floats[_i], RK_CHECK_FLOATS);
	assert_example(&floats[_i], RK_CHECK_FLOATS | RK_CHECK_HAZARDS);
}
END_TEST

static const struct {
	struct example example;
	const char *touch;
} touches[] = {
	{{2, 64, "ld.u32 a, [A+4096]; st.u32 [A], 0; red.add.u32 [base+9000], 1;"},
	 "reads 4096-4608 writes 0-512 updates 9000-9004"},
	{{1, 3, "st.u8 [A+1], r; ld.u16 a, [A+2];"},
	 "reads 2-4 6-8 10-12 writes 1-2 5-6 9-10 updates"},
	{{1, 32, "setp.lt.u32 p, c, 2; @p ld.u32 a, [A+4092];"}, "reads 4092-4100 writes updates"},
	{{1, 32, "st.u32 [A], r; red.add.u32 [A], 1; st.u32 [A+65500], r;"},
	 "reads writes 0-128 updates 0-128"},
	{{1, 32, COPY STORE_FRAGMENT}, "reads 0-128 writes 0-1024 updates"},
};

static void describe_spans(struct rk_buf *out, const char *name, const struct rk_spans *spans)
{
	rk_buf_printf(out, "%s", name);
	RK_EACH(span, &spans->list)
		rk_buf_printf(out, " %" PRIu64 "-%" PRIu64, span->start, span->end);
}

START_TEST(the_bytes_touched_are_exact)
{
	struct rk_buf text = {0};
	const struct rk_touch *touch;

	run(&touches[_i].example, "cpu", RK_CHECK_HAZARDS);
	touch = &inspection.areas.items[0].touch;
	describe_spans(&text, "reads", &touch->reads);
	describe_spans(&text, " writes", &touch->writes);
	describe_spans(&text, " updates", &touch->updates);
	ck_assert_str_eq(rk_buf_text(&text), touches[_i].touch);
	rk_buf_free(&text);
}
END_TEST

START_TEST(a_flood_of_one_kind_leaves_room_for_others)
{
	struct rk_buf body = {0};

	for (int i = 0; i < 100; i++)
		rk_buf_printf(&body, "ld.shared.u32 a, [d];\n");
	rk_buf_printf(&body, "st.u32 [base], r;");
	run(&(struct example){1, 32, rk_buf_text(&body)}, "cpu", RK_CHECK_HAZARDS);
	ck_assert_uint_eq(inspection.hazards.count, 33);
	ck_assert_uint_eq(inspection.hazards.items[0].count, 32);
	ck_assert_int_eq(inspection.hazards.items[32].kind, RK_HAZARD_WARP_RACE);
	rk_buf_free(&body);
}
END_TEST

/* Through the driver */

#define OK(call) ck_assert_int_eq(call, CUDA_SUCCESS)
#define CALL(name) ((__typeof__(name) *)dlsym(driver.library, #name))
#define AREA_BYTES RK_GIB

static struct rk_driver driver;

static CUdeviceptr inspect_new_memory(unsigned checks)
{
	CUdeviceptr address;

	driver = start_driver("cpu:fill=zero");
	OK(driver.cuMemAlloc_v2(&address, AREA_BYTES));
	inspection = (struct rk_inspection){checks};
	ck_assert(rk_vec_push(&inspection.areas, (struct rk_area){address, AREA_BYTES}));
	driver.rekernCpuInspect(&inspection);
	return address;
}

static void launch_text(const char *text, uint64_t base)
{
	CUfunction kernel;
	CUmodule module;

	OK(driver.cuModuleLoadData(&module, text));
	OK(driver.cuModuleGetFunction(&kernel, module, "k"));
	OK(driver.cuLaunchKernel(kernel, 1, 1, 1, 2, 2, 1, 0, NULL, (void *[]){&base}, NULL));
}

static void launch(const char *body, uint64_t base)
{
	struct rk_buf text = {0};

	rk_add_test_module(&text, body, (struct rk_needs){80, 80});
	launch_text(rk_buf_text(&text), base);
	rk_buf_free(&text);
}

START_TEST(only_the_next_kernel_is_inspected)
{
	CUdeviceptr address = inspect_new_memory(RK_CHECK_HAZARDS);
	const struct rk_hazard *hazard;

	launch("mov.u32 a, %tid.y; st.u32 [base+1000000000], a;", address);
	launch("\nst.u32 [base], c;", address);
	OK(driver.cuCtxSynchronize());
	ck_assert_uint_eq(inspection.hazards.count, 1);
	hazard = &inspection.hazards.items[0];
	ck_assert_uint_eq(hazard->address, address + 1000000000);
	ck_assert_uint_eq(hazard->actors[1].thread[1], 1);
	ck_assert_str_eq(hazard->actors[1].opcode, "st.u32");
	ck_assert_uint_eq(rk_spans_size(&inspection.areas.items[0].touch.writes), 4);
}
END_TEST

START_TEST(memory_outside_the_areas_has_no_hazards)
{
	CUdeviceptr other;

	inspect_new_memory(RK_CHECK_HAZARDS);
	OK(driver.cuMemAlloc_v2(&other, 4));
	launch("st.u32 [base], c;", other);
	OK(driver.cuCtxSynchronize());
	assert_hazards(NULL);
}
END_TEST

START_TEST(an_inspection_can_be_withdrawn_from_a_running_kernel)
{
	CUdeviceptr address = inspect_new_memory(RK_CHECK_HAZARDS);
	volatile uint32_t *flag;
	struct rk_buf body = {0};

	OK(driver.cuMemHostAlloc((void **)&flag, sizeof *flag, CU_MEMHOSTALLOC_DEVICEMAP));
	*flag = 0;
	rk_buf_printf(&body,
		      "st.u32 [base], 1; mov.u64 A, %" PRIuPTR "; atom.cas.b32 a, [A], 0, 1;"
		      "spin: ld.volatile.u32 a, [A]; setp.ne.u32 p, a, 2; @p bra spin;"
		      "st.u32 [base+8], c; bar.sync 0;",
		      (uintptr_t)flag);
	launch(rk_buf_text(&body), address);
	while (!*flag)
		continue;
	driver.rekernCpuInspect(NULL);
	*flag = 2;
	OK(driver.cuCtxSynchronize());
	assert_hazards(NULL);
	ck_assert_uint_eq(rk_spans_size(&inspection.areas.items[0].touch.writes), 4);
	rk_buf_free(&body);
}
END_TEST

START_TEST(a_texture_reads_all_its_memory)
{
	CUdeviceptr address = inspect_new_memory(RK_CHECK_HAZARDS);
	CUDA_RESOURCE_DESC memory = {CU_RESOURCE_TYPE_LINEAR,
				     .res.linear = {address + 1024, CU_AD_FORMAT_FLOAT, 1, 64}};
	struct rk_buf text = {0};
	CUtexObject texture;

	OK(CALL(cuTexObjectCreate)(&texture, &memory, &(CUDA_TEXTURE_DESC){0}, NULL));
	launch("tex.1d.v4.f32.s32 {r, a, b, d}, [base, {c}];", texture);
	OK(driver.cuCtxSynchronize());
	describe_spans(&text, "reads", &inspection.areas.items[0].touch.reads);
	ck_assert_str_eq(rk_buf_text(&text), "reads 1024-1088");
	rk_buf_free(&text);
}
END_TEST

START_TEST(an_origin_is_followed_through_a_call)
{
	launch_text(
		".version 7.0\n.target sm_60\n.address_size 64\n"
		".func (.param .f32 out) less(.param .f32 in) { .reg .f32 x;"
		"ld.param.f32 x, [in]; sub.f32 x, x, x; st.param.f32 [out], x; ret; }\n"
		".entry k(.param .u64 to) { .reg .b64 A; .reg .f32 x; ex2.approx.f32 x, 200.0;\n"
		".param .f32 a; .param .f32 b; st.param.f32 [a], x; call (b), less, (a);\n"
		"ld.param.f32 x, [b]; ld.param.u64 A, [to]; st.global.f32 [A], x; }",
		inspect_new_memory(RK_CHECK_FLOATS));
	OK(driver.cuCtxSynchronize());
	ck_assert_uint_eq(inspection.hazards.count, 1);
	ck_assert_str_eq(inspection.hazards.items[0].actors[0].opcode, "ex2.approx.f32");
}
END_TEST

void add_hazards(SRunner *runner)
{
	TCase *tests = new_suite(runner, "hazards");

	ADD_ROWS(tests, hazards_are_named, examples);
	ADD_ROWS(tests, no_schedule_makes_or_hides_a_hazard, examples);
	ADD_ROWS(tests, a_value_that_is_not_finite_has_its_origin, floats);
	ADD_ROWS(tests, the_bytes_touched_are_exact, touches);
	tcase_add_test(tests, a_flood_of_one_kind_leaves_room_for_others);
	tcase_add_test(tests, only_the_next_kernel_is_inspected);
	tcase_add_test(tests, memory_outside_the_areas_has_no_hazards);
	tcase_add_test(tests, an_inspection_can_be_withdrawn_from_a_running_kernel);
	tcase_add_test(tests, a_texture_reads_all_its_memory);
	tcase_add_test(tests, an_origin_is_followed_through_a_call);
}
