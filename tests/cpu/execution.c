/* Faults, scheduling and the switches, on kernels in plain PTX. */
#include "tests/support/cpu.h"

static struct trial trial;

static enum rk_grid_state run(const char *device, unsigned blocks, unsigned threads,
			      const char *body)
{
	trial = (struct trial){device, blocks, threads};
	return run_kernel(&trial, body);
}

static const struct {
	const char *body;
	enum rk_grid_state state;
	const char *message;
} faults[] = {
	{"ld.global.u32 r, [base+65536];", RK_GRID_BAD_ADDRESS, "offset 65536 of 65536 bytes"},
	{"st.global.u8 [base+-1], r;", RK_GRID_BAD_ADDRESS, "in no allocation"},
	{"mad.wide.u32 A, tid, 1041, base; ld.u8 r, [A];", RK_GRID_BAD_ADDRESS, "thread (63,0,0)"},
	{"ld.u32 r, [0];", RK_GRID_BAD_ADDRESS, "at 0x0"},
	{"ld.global.v2.u32 {a, b}, [base+4];", RK_GRID_MISALIGNED, "not a multiple of 8"},
	{".shared .b8 s[6]; ld.shared.u32 r, [s+4];", RK_GRID_BAD_ADDRESS, "6 bytes of shared"},
	{"atom.shared.add.u32 r, [0], 1;", RK_GRID_BAD_ADDRESS, "updates 4 bytes"},
	{".local .b8 l[8]; st.local.u32 [l+4096], r;", RK_GRID_BAD_ADDRESS, "of local memory"},
	{"ld.param.u32 r, [memory+8];", RK_GRID_BAD_ADDRESS, "8 bytes of param"},
	{"call base, ();", RK_GRID_BAD_CALL, "no function"},
	{"t: .branchtargets e; brx.idx tid, t; e:", RK_GRID_BAD_CALL, "takes branch 1 of 1"},
	{"trap;", RK_GRID_TRAP, "traps"},
	{"shr.u32 a, tid, 5; bar.sync a;", RK_GRID_DEADLOCK, "never reach"},
	{"\n\nfrob.b32 r, a;", RK_GRID_UNSUPPORTED,
	 "lacks the instruction 'frob.b32' (PTX line 8)"},
	{"add.wild.s32 r, a, b;", RK_GRID_UNSUPPORTED, "'add.wild.s32'"},
	{"add.s32 r, a;", RK_GRID_UNSUPPORTED, "with these operands"},
	{"mov.u32 r, %pm0;", RK_GRID_UNSUPPORTED, "the register '%pm0'"},
	{"bra e; frob.b32 r, a; e:", RK_GRID_DONE, ""},
};

START_TEST(faults_are_named)
{
	ck_assert_int_eq(run("cpu", 1, 64, faults[_i].body), faults[_i].state);
	assert_has(trial.fault.message, faults[_i].message);
}
END_TEST

START_TEST(lanes_meet_after_a_path_that_is_out_of_line)
{
	run("cpu", 1, 32,
	    "setp.lt.u32 p, tid, 5; @p bra rare; join: activemask.b32 r;"
	    "red.max.u32 [base+8], r; popc.b32 r, r; red.add.u32 [base+16], r; ret;"
	    "rare: add.u32 tid, tid, -1; setp.gt.s32 p, tid, 0; @p bra rare; bra join;");
	ck_assert_uint_eq(trial.memory[1], UINT32_MAX);
	ck_assert_uint_eq(trial.memory[2], 32 * 32);
}
END_TEST

/* `b` is set in one round of the loop, and read in the next, around registers that share rows. */
START_TEST(values_last_around_loops)
{
	run("cpu", 1, 1,
	    ".reg .b32 t<3>; mov.u32 a, 0; top: add.u32 t0, a, 100; st.u32 [base+8], t0;"
	    "setp.eq.u32 p, a, 0; @!p st.u32 [base], t1; @p mov.u32 t1, 7; add.u32 t2, a, 200;"
	    "st.u32 [base+8], t2; add.u32 a, a, 1; setp.lt.u32 p, a, 3; @p bra top;");
	ck_assert_uint_eq(trial.memory[0], 7);
}
END_TEST

#define LOCK                                                                         \
	"take: atom.cas.b32 a, [base], 0, 1; setp.ne.u32 p, a, 0; @p bra take;"      \
	"ld.volatile.u32 a, [base+8]; add.u32 a, a, 1; st.volatile.u32 [base+8], a;" \
	"atom.exch.b32 a, [base], 0;"

/* The manual's example of what independent thread scheduling allows. */
START_TEST(a_lock_within_a_warp_needs_volta)
{
	ck_assert_int_eq(run("cpu:v100", 2, 64, LOCK), RK_GRID_DONE);
	ck_assert_uint_eq(trial.memory[1], 128);
	ck_assert_int_eq(run("cpu:titan-x", 2, 64, LOCK), RK_GRID_RUNNING);
}
END_TEST

static const char *const orders[] = {"cpu", "cpu:order=descending", "cpu:seed=1",
				     "cpu:atomics=rounds"};

START_TEST(a_block_may_wait_for_an_earlier_one)
{
	ck_assert_int_eq(
		run(orders[_i], 300, 1,
		    "wait: ld.acquire.gpu.u32 r, [base]; setp.ne.u32 p, r, tid; @p bra wait;"
		    "red.add.u32 [base], 1;"),
		RK_GRID_DONE);
	ck_assert_uint_eq(trial.memory[0], 300);
}
END_TEST

/* Two warps hand a counter back and forth for a long time, unless one of them leaves. */
#define TAKING_TURNS(leaving)                                                                     \
	".shared .b32 n; st.shared.u32 [n], 0; bar.sync 0; shr.u32 d, c, 5;" leaving              \
	"wait: ld.volatile.shared.u32 r, [n]; setp.ne.u32 p, r, d; @p bra wait; add.u32 r, r, 1;" \
	"st.volatile.shared.u32 [n], r; add.u32 d, d, 2; setp.lt.u32 p, d, 1000000000; @p bra "   \
	"wait;"

/* The recorder tells a slow kernel from one that will never end by its progress. */
START_TEST(waiting_within_a_block_is_progress_while_it_gets_on)
{
	ck_assert_int_eq(run("cpu", 1, 64, TAKING_TURNS("")), RK_GRID_RUNNING);
	ck_assert_uint_ge(trial.progress, 50);
	ck_assert_int_eq(run("cpu", 1, 64, TAKING_TURNS("setp.eq.u32 p, d, 1; @p ret;")),
			 RK_GRID_RUNNING);
	ck_assert_uint_eq(trial.progress, 0);
}
END_TEST

static uint64_t hash_of_run(const char *device, const char *body)
{
	ck_assert_int_eq(run(device, 16, 128, body), RK_GRID_DONE);
	return rk_hash_bytes(trial.memory, sizeof trial.memory).low;
}

START_TEST(a_seed_fixes_the_order)
{
	const char *body =
		"atom.add.u32 r, [base], 1; mad.wide.u32 A, r, 8, base; st.u32 [A+8], tid;";

	ck_assert(hash_of_run("cpu:seed=1", body) == hash_of_run("cpu:seed=1", body));
	ck_assert(hash_of_run("cpu:seed=1", body) != hash_of_run("cpu:seed=2", body));
	ck_assert(hash_of_run("cpu:atomics=rounds,order=descending", body) ==
		  hash_of_run("cpu", body));
	ck_assert_uint_eq(trial.memory[1 + 2047], 2047);
}
END_TEST

START_TEST(fill_decides_what_fresh_memory_holds)
{
	const char *body =
		".shared .b64 s; .local .b64 l; ld.shared.u64 A, [s]; ld.local.u64 B, [l];"
		"st.v2.u64 [base], {A, B};";

	ck_assert(hash_of_run("cpu:seed=1", body) != hash_of_run("cpu", body));
	ck_assert(trial.memory[0] && trial.memory[1]);
	hash_of_run("cpu:fill=0x11", body);
	ck_assert(trial.memory[0] == 0x1111111111111111 && trial.memory[1] == 0x1111111111111111);
}
END_TEST

void add_execution(SRunner *runner)
{
	TCase *tests = new_suite(runner, "execution");

	ADD_ROWS(tests, faults_are_named, faults);
	tcase_add_test(tests, lanes_meet_after_a_path_that_is_out_of_line);
	tcase_add_test(tests, values_last_around_loops);
	tcase_add_test(tests, a_lock_within_a_warp_needs_volta);
	ADD_ROWS(tests, a_block_may_wait_for_an_earlier_one, orders);
	tcase_add_test(tests, waiting_within_a_block_is_progress_while_it_gets_on);
	tcase_add_test(tests, a_seed_fixes_the_order);
	tcase_add_test(tests, fill_decides_what_fresh_memory_holds);
}
