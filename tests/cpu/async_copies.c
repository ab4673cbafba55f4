/* cp.async and mbarrier, as the PTX manual describes them. */
#include "tests/support/cpu.h"

#define FIRST 0x1817161514131211
#define SECOND 0x2827262524232221
#define RESULTS 512

static struct trial trial;

/* Memory starts with FIRST and SECOND. Shared memory starts as zeros. */
static enum rk_grid_state run(unsigned blocks, unsigned threads, const char *code)
{
	struct rk_buf body = {0};
	enum rk_grid_state state;

	trial = (struct trial){"cpu:h100,fill=zero", blocks, threads, {FIRST, SECOND}};
	rk_buf_printf(&body,
		      ".shared .align 16 .b64 s[128], gate; mov.b64 R, 0; %s;"
		      "mad.wide.u32 D, tid, 8, base; st.u64 [D + %d], R;",
		      code, RESULTS * 8);
	state = run_kernel(&trial, rk_buf_text(&body));
	rk_buf_free(&body);
	return state;
}

#define COPY "cp.async.ca.shared.global "
#define COMMIT "cp.async.commit_group;"
#define WAIT_ALL "cp.async.wait_all;"
#define LOAD(offset) "ld.shared.u64 R, [s + " #offset "]"
#define TWO_GROUPS COPY "[s], [base], 8;" COMMIT COPY "[s + 8], [base + 8], 8;" COMMIT
#define INIT(count) "mbarrier.init.shared.b64 [gate], " #count ";"
#define ARRIVE "mbarrier.arrive.shared.b64 A, [gate];"
/* Each shifts one bit into R: whether the phase is over. */
#define NOTE "selp.u64 B, 1, 0, p; mad.lo.u64 R, R, 2, B;"
#define TEST "mbarrier.test_wait.shared.b64 p, [gate], A;" NOTE
#define TEST_PARITY(n) "mbarrier.try_wait.parity.shared::cta.b64 p, [gate], " #n ";" NOTE
#define BULK "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "

static const struct {
	const char *code;
	uint64_t expected;
} results[] = {
	{"cp.async.cg.shared.global.L2::128B [s], [base], 16;" WAIT_ALL LOAD(8), SECOND},
	{COPY "[s + 4], [base + 8], 4;" WAIT_ALL LOAD(0), (uint64_t)SECOND << 32},
	{"st.shared.u64 [s], -1;" COPY "[s], [base], 8, 3;" WAIT_ALL LOAD(0), FIRST & 0xffffff},
	{"st.shared.u64 [s], -1;" COPY "[s], [0], 8, 0;" WAIT_ALL LOAD(0), 0},
	{"st.shared.u64 [s], -1; setp.eq.u32 p, 0, 0;" COPY "[s], [0], 8, p;" WAIT_ALL LOAD(0), 0},
	{"setp.eq.u32 p, 0, 1;" COPY "[s], [base], 8, p;" WAIT_ALL LOAD(0), FIRST},
	{"createpolicy.fractional.L2::evict_last.b64 A, 1.0;"
	 "cp.async.ca.shared.global.L2::cache_hint [s], [base], 8, A;" WAIT_ALL LOAD(0),
	 FIRST},

	{COPY "[s], [base], 8;" COMMIT "bar.sync 0;" LOAD(0), 0},
	{COPY "[s], [base], 8; cp.async.wait_group 0;" LOAD(0), 0},
	{TWO_GROUPS "cp.async.wait_group 1;" LOAD(0), FIRST},
	{TWO_GROUPS "cp.async.wait_group 1;" LOAD(8), 0},
	{TWO_GROUPS COMMIT "cp.async.wait_group 1;" LOAD(8), SECOND},
	{"mov.u32 a, s; mov.u32 b, 0; more:" COPY "[a], [base], 8; add.u32 a, a, 8;"
	 "add.u32 b, b, 1; setp.lt.u32 p, b, 100; @p bra more;" WAIT_ALL
	 "ld.shared.u64 A, [s];" LOAD(792) "; add.u64 R, R, A",
	 FIRST * 2},

	{INIT(2) ARRIVE TEST ARRIVE TEST ARRIVE TEST, 2},
	{INIT(1) TEST_PARITY(0) TEST_PARITY(1) ARRIVE TEST_PARITY(0) TEST_PARITY(1), 6},
	{INIT(2) "mbarrier.arrive_drop.shared.b64 _, [gate];" ARRIVE TEST ARRIVE TEST, 3},
	{INIT(7) ARRIVE "mbarrier.arrive.noComplete.shared.b64 A, [gate], 2;"
			"mbarrier.pending_count.b64 a, A; cvt.u64.u32 R, a",
	 6},
	{INIT(1) "cvta.shared.u64 C, gate; mbarrier.arrive.expect_tx.b64 A, [C], 32;" TEST
		 "mbarrier.complete_tx.relaxed.cta.b64 [C], 32;" TEST,
	 1},
	{INIT(1) COPY "[s], [base], 8; cp.async.mbarrier.arrive.shared.b64 [gate];" TEST_PARITY(0)
		 ARRIVE TEST "ld.shared.u64 A, [s]; add.u64 R, R, A",
	 FIRST + 1},
	{INIT(1) "cp.async.mbarrier.arrive.noinc.shared.b64 [gate];" TEST_PARITY(0), 1},

	{INIT(1) "mbarrier.arrive.expect_tx.shared.b64 A, [gate], 32;" TEST BULK
		 "[s + 16], [base], 32, [gate];" TEST "ld.shared.u64 A, [s + 24]; add.u64 R, R, A",
	 SECOND + 1},
	{"st.shared.u64 [s + 8], 5; fence.proxy.async;"
	 "cp.async.bulk.global.shared::cta.bulk_group [base + 32], [s], 16;"
	 "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; ld.u64 R, [base + 40]",
	 5},
};

START_TEST(one_thread_sees_what_the_manual_promises)
{
	ck_assert_msg(run(1, 1, results[_i].code) == RK_GRID_DONE, "%s", trial.fault.message);
	ck_assert_uint_eq(trial.memory[RESULTS], results[_i].expected);
}
END_TEST

START_TEST(a_thread_waits_for_its_own_copies_only)
{
	ck_assert_int_eq(run(1, 32,
			     "mov.u32 a, s; mad.lo.u32 a, tid, 8, a;" COPY "[a], [base], 8;"
			     "setp.lt.u32 p, tid, 5; @p " WAIT_ALL "ld.shared.u64 R, [a]"),
			 RK_GRID_DONE);
	for (unsigned i = 0; i < 32; i++)
		ck_assert_uint_eq(trial.memory[RESULTS + i], i < 5 ? FIRST : 0);
}
END_TEST

START_TEST(unfinished_copies_end_with_their_block)
{
	ck_assert_int_eq(run(8, 1, WAIT_ALL LOAD(0) ";" COPY "[s], [base], 8"), RK_GRID_DONE);
	for (unsigned i = 0; i < 8; i++)
		ck_assert_uint_eq(trial.memory[RESULTS + i], 0);
}
END_TEST

/* In each of three phases, every thread stores a number and then reads that of its mirror image. */
START_TEST(warps_wait_for_each_other_by_polling)
{
	ck_assert_int_eq(
		run(1, 96,
		    "setp.eq.u32 p, tid, 0; @p " INIT(
			    96) "bar.sync 0; mov.u32 a, s;"
				"mad.lo.u32 b, tid, 8, a; mad.lo.u32 c, tid, -8, a; cvt.u64.u32 C, "
				"tid;"
				"mov.u32 d, 0; phase: add.u64 C, C, 1000; st.shared.u64 [b], "
				"C;" ARRIVE
				"wait: mbarrier.test_wait.shared.b64 p, [gate], A; @!p bra wait;"
				"ld.shared.u64 B, [c + 760]; add.u64 R, R, B; bar.sync 0;"
				"add.u32 d, d, 1; setp.lt.u32 p, d, 3; @p bra phase"),
		RK_GRID_DONE);
	for (unsigned i = 0; i < 96; i++)
		ck_assert_uint_eq(trial.memory[RESULTS + i], 6000 + 3 * (95 - i));
}
END_TEST

static const struct {
	const char *code;
	enum rk_grid_state state;
	const char *message;
} mistakes[] = {
	{COPY "[s + 2048], [base], 8", RK_GRID_BAD_ADDRESS, "writes 8 bytes"},
	{COPY "[s], [base + 65536], 8, 1", RK_GRID_BAD_ADDRESS, "reads 1 byte"},
	{COPY "[s], [base + 4], 8", RK_GRID_MISALIGNED, "reads 8 bytes"},
	{COPY "[s], [base], 64", RK_GRID_TRAP, "cannot copy 64 of 64 bytes"},
	{COPY "[s], [base], 4, 5", RK_GRID_TRAP, "cannot copy 5 of 4 bytes"},
	{INIT(1) BULK "[s], [base], 8, [gate]", RK_GRID_MISALIGNED, "copies 8 bytes"},
	{INIT(1) BULK "[s], [base], 0x10000000, [gate]", RK_GRID_BAD_ADDRESS, "shared memory"},
	{INIT(0), RK_GRID_TRAP, "impossible count"},
	{INIT(1) "mbarrier.inval.shared.b64 [gate];" ARRIVE, RK_GRID_TRAP, "not initialized"},
	{INIT(1) "mbarrier.arrive.shared.b64 A, [gate], 2", RK_GRID_TRAP, "more often"},
	{"mbarrier.init.b64 [base], 1", RK_GRID_TRAP, "outside of shared memory"},
};

START_TEST(mistakes_are_named)
{
	ck_assert_int_eq(run(1, 1, mistakes[_i].code), mistakes[_i].state);
	assert_has(trial.fault.message, mistakes[_i].message);
}
END_TEST

void add_async_copies(SRunner *runner)
{
	TCase *tests = new_suite(runner, "async_copies");

	ADD_ROWS(tests, one_thread_sees_what_the_manual_promises, results);
	tcase_add_test(tests, a_thread_waits_for_its_own_copies_only);
	tcase_add_test(tests, unfinished_copies_end_with_their_block);
	tcase_add_test(tests, warps_wait_for_each_other_by_polling);
	ADD_ROWS(tests, mistakes_are_named, mistakes);
}
