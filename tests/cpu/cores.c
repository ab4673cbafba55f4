/* Several cores give what one core gives, races and faults included. */
#include "tests/support/cpu.h"

#include "cpu/exec/logbook.h"

/* It makes a block long enough to be shared, and leaves a number in `r`. */
#define WORK                                                                              \
	"mov.u32 r, tid; mov.u32 d, 0; work: mad.lo.u32 r, r, 69069, 1; add.u32 d, d, 1;" \
	"setp.lt.u32 p, d, 300; @p bra work; mov.u32 a, %ctaid.x;"

static const char *const kernels[] = {
	/* Each thread has a word of its own, or a byte. */
	WORK "mad.wide.u32 A, tid, 4, base; ld.u32 b, [A]; add.u32 b, b, r; st.u32 [A], b;",
	WORK "mad.wide.u32 A, a, 1, base; ld.u8 b, [A]; add.u32 b, b, r; st.u8 [A], b;",
	/* All write one word. */
	WORK "ld.u32 b, [base]; mad.lo.u32 b, b, 3, r; st.u32 [base], b;",
	/* Each block reads what the one before it wrote, or the one after it will write. */
	WORK "mad.wide.u32 A, a, 4, base; ld.u32 b, [A]; add.u32 b, b, r; st.u32 [A+4], b;",
	WORK "mad.wide.u32 A, a, 4, base; ld.u32 b, [A+4]; add.u32 b, b, r; st.u32 [A], b;",
	/* All read a word that only a late block writes. */
	WORK "ld.u32 b, [base]; setp.eq.u32 p, a, 300; @p st.u32 [base], r;"
	     "setp.gt.u32 p, a, 280; mad.wide.u32 A, a, 4, base; @p st.u32 [A+4], b;",
	/* Slots from a counter, a clock, and late faults. */
	WORK "atom.add.u32 b, [base], 1; mad.wide.u32 A, b, 4, base; st.u32 [A+4], r;",
	WORK "setp.gt.u32 p, a, 200; @p mov.u32 r, %clock; mad.wide.u32 A, tid, 4, base;"
	     "st.u32 [A], r;",
	WORK "mad.wide.u32 A, tid, 8, base; st.u32 [A], r;",
	/* A late block waits for a later one. */
	WORK "mad.wide.u32 A, tid, 4, base; st.u32 [A+4], r; setp.eq.u32 p, a, 210;"
	     "@p st.volatile.u32 [base], 1; setp.ne.u32 p, a, 200; @p ret;"
	     "wait: ld.volatile.u32 b, [base]; setp.eq.u32 p, b, 0; @p bra wait;",
};

static enum rk_grid_state run_on(const char *cores, struct trial *trial, const char *device,
				 const char *body)
{
	*trial = (struct trial){device, 400, 32};
	setenv(RK_CPU_CORES_VARIABLE, cores, true);
	return run_kernel(trial, body);
}

START_TEST(any_number_of_cores_gives_the_same_bits)
{
	static const char *const devices[] = {"cpu", "cpu:order=descending", "cpu:seed=5"};
	static const char *const counts[] = {"2", "2", "3", "7"};
	static struct trial alone;
	static struct trial together;

	for (size_t d = 0; d < RK_COUNT(devices); d++) {
		enum rk_grid_state state = run_on("1", &alone, devices[d], kernels[_i]);

		ck_assert(state == RK_GRID_DONE || state == RK_GRID_BAD_ADDRESS);
		for (size_t c = 0; c < RK_COUNT(counts); c++) {
			ck_assert_int_eq(run_on(counts[c], &together, devices[d], kernels[_i]),
					 state);
			ck_assert_str_eq(together.fault.message, alone.fault.message);
			ck_assert_mem_eq(together.memory, alone.memory, sizeof alone.memory);
		}
	}
}
END_TEST

#define OWN_WORD WORK "mad.wide.u32 A, tid, 4, base;"

/* The lanes of the second warp wait for the first, in shared memory. */
#define HANDSHAKE                                                                                \
	".shared .b32 flag; st.shared.u32 [flag], 0; bar.sync 0; setp.lt.u32 p, c, 32; @!p bra " \
	"second;"                                                                                \
	"first: ld.volatile.shared.u32 b, [flag]; setp.eq.u32 q, b, 0; @q bra first; ret;"       \
	"second: st.volatile.shared.u32 [flag], 1;"

static const struct {
	const char *body;
	bool is_managed;
	bool is_shared;
} sharings[] = {
	{OWN_WORD "st.u32 [A], r;", false, true},
	{OWN_WORD "ld.u32 b, [A]; add.u32 b, b, r; st.u32 [A], b;", true, true},
	{OWN_WORD "st.volatile.u32 [A], r; red.add.u32 [A], 1;", false, true},
	{WORK HANDSHAKE, false, true},
	/* The host may act on these at once, so they must never be undone. */
	{OWN_WORD "st.volatile.u32 [A], r;", true, false},
	{OWN_WORD "st.release.sys.u32 [A], r;", true, false},
	{OWN_WORD "red.add.u32 [A], r;", true, false},
	{OWN_WORD "membar.sys; st.u32 [A], r;", true, false},
	{OWN_WORD "fence.sc.sys; st.u32 [A], r;", true, false},
};

START_TEST(blocks_are_shared_where_that_is_safe)
{
	static struct trial trial = {"cpu", 200, 64};

	trial.is_managed = sharings[_i].is_managed;
	setenv(RK_CPU_CORES_VARIABLE, "2", true);
	ck_assert_int_eq(run_kernel(&trial, sharings[_i].body), RK_GRID_DONE);
	/* The first block runs alone, to show how long one takes. */
	ck_assert_uint_eq(trial.blocks_shared, sharings[_i].is_shared ? 199 : 0);
}
END_TEST

/* The brace ends the kernel. The function gives what its local word held, and sets that. */
START_TEST(a_call_finds_fresh_local_memory_in_every_block)
{
	static struct trial trial = {"cpu:fill=0x11", 4, 1};

	ck_assert_int_eq(
		run_kernel(
			&trial,
			"{ .param .b32 old; call (old), f; ld.param.u32 r, [old]; }"
			"mad.wide.u32 A, tid, 8, base; st.u32 [A], r; ret; }"
			".func (.param .b32 held) f() { .local .b32 l; .reg .b32 x;"
			"ld.local.u32 x, [l]; st.param.u32 [held], x; st.local.u32 [l], 5; ret;"),
		RK_GRID_DONE);
	for (size_t block = 0; block < 4; block++)
		ck_assert_uint_eq(trial.memory[block], 0x11111111);
}
END_TEST

/* Whether a second core joins in time is chance, so these tests play the cores themselves. */

#define CORES 3

static _Alignas(LOGBOOK_PAGE) uint8_t memory[3 * LOGBOOK_PAGE];
static const struct rk_span span = {0, sizeof memory - 8, memory + 8};
static struct rk_logbook *logbooks[CORES];
static struct rk_ledger ledger;

struct access {
	unsigned core;
	bool writes;
	unsigned offset;
	unsigned size; /* 0 ends a list */
};

static void touch(struct access a)
{
	uint8_t *host = span.host + a.offset;

	if (a.writes || rk_logbook_wants_reads(logbooks[a.core], span))
		ck_assert(rk_logbook_note(logbooks[a.core], &span, host, a.size, a.writes));
	for (unsigned i = 0; a.writes && i < a.size; i++)
		host[i] = host[i] * 3 + a.core + 1;
}

static enum rk_stint play(const struct access *accesses)
{
	for (unsigned core = 0; core < CORES; core++) {
		logbooks[core] = logbooks[core] ? logbooks[core] : rk_logbook_new();
		rk_logbook_begin(logbooks[core], &ledger);
	}
	for (; accesses->size; accesses++)
		touch(*accesses);
	return rk_logbooks_check(logbooks, CORES);
}

/* The oracle: every pair of accesses. */
static bool any_pair_clashes(const struct access *accesses)
{
	for (const struct access *a = accesses; a->size; a++)
		for (const struct access *b = accesses; b->size; b++)
			if (a->core != b->core && a->writes && a->offset < b->offset + b->size &&
			    b->offset < a->offset + a->size)
				return true;
	return false;
}

START_TEST(clashes_are_found_to_the_byte_and_undone)
{
	static uint8_t before[sizeof memory];
	unsigned clashes = 0;

	ck_assert_int_eq(play((struct access[]){{0, true, 0, 1}, {0}}), STINT_STANDS);
	for (uint64_t round = 0; round < 2000; round++) {
		struct access accesses[7] = {0};

		/* They crowd around the end of a page. */
		for (size_t i = 0; i + 1 < RK_COUNT(accesses); i++) {
			uint64_t bits = rk_mix(round, i);

			accesses[i] =
				(struct access){bits % CORES, bits >> 8 & 1,
						LOGBOOK_PAGE - 200 + (bits >> 16) % 300,
						1 + (bits >> 32) % (bits >> 9 & 3 ? 16 : 160)};
		}
		memcpy(before, memory, sizeof memory);
		clashes += any_pair_clashes(accesses);
		ck_assert_int_eq(play(accesses),
				 any_pair_clashes(accesses) ? STINT_CLASHES : STINT_STANDS);
		rk_logbooks_undo(logbooks, CORES);
		ck_assert_mem_eq(memory, before, sizeof memory);
	}
	ck_assert(clashes > 400 && clashes < 1600);
}
END_TEST

START_TEST(reads_are_noted_once_their_allocation_is_written)
{
	const struct access apart[] = {{1, false, 0, 4}, {2, true, 4, 4}, {0}};

	ck_assert_int_eq(play((struct access[]){{0, false, 0, 4}, {1, false, 0, 4}, {0}}),
			 STINT_STANDS);
	ck_assert_int_eq(play(apart), STINT_UNSURE);
	ck_assert_int_eq(play(apart), STINT_STANDS);
}
END_TEST

START_TEST(a_great_many_allocations_are_all_noted)
{
	play((struct access[]){{0}});
	for (size_t i = 0; i < 1000; i++)
		ck_assert(rk_logbook_note(logbooks[0], &(struct rk_span){0, 4, memory + 4 * i},
					  memory + 4 * i, 4, true));
	ck_assert_int_eq(rk_logbooks_check(logbooks, CORES), STINT_UNSURE);
	ck_assert(rk_logbook_wants_reads(logbooks[1], (struct rk_span){0, 4, memory + 3996}));
	ck_assert_uint_lt(ledger.written.count, 100);
}
END_TEST

void add_cores(SRunner *runner)
{
	TCase *tests = new_suite(runner, "cores");

	ADD_ROWS(tests, any_number_of_cores_gives_the_same_bits, kernels);
	ADD_ROWS(tests, blocks_are_shared_where_that_is_safe, sharings);
	tcase_add_test(tests, a_call_finds_fresh_local_memory_in_every_block);
	tcase_add_test(tests, clashes_are_found_to_the_byte_and_undone);
	tcase_add_test(tests, reads_are_noted_once_their_allocation_is_written);
	tcase_add_test(tests, a_great_many_allocations_are_all_noted);
}
