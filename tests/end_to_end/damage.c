/* Every verb on traces that are cut, flipped or partly lost, and what --recover saves of them. */
#include "tests/support/steps.h"

#include "base/hash.h"
#include "tests/support/verbs.h"

#include <unistd.h>

#define STEPS 2
#define PARTS 8
#define PAGE 4096

static const char *const kinds[] = {"kernels", "ops"};

/* These read all of t, which is the harmed trace. Its good twin is g, and w has a wrong step. */
static const struct {
	const char *words;
	bool may_diverge;
} judges[] = {
	{"verify t"},	    {"diff t g"},	{"diff g t"},
	{"diff t w", true}, {"diff w t", true}, {"replay t --device cpu"},
	{"explain t"},
};

/* These read a part. What they print or write into out.* must be right. */
static const char *const readers[] = {
	"show t --step 1 --json",
	"export t --step 1 --buffer %s -o out.npy",
	"show t",
	"env t",
	"speed t",
	"report t w -o out.md -o out.html -o out.zip",
};

struct subject {
	const char *buffer;
	struct rk_buf trace;
	char *shown;
	struct rk_buf exported;
};

static struct subject record_subject(const char *kind)
{
	struct subject s = {rk_streq(kind, "ops") ? "buffer" : "param0"};

	sh(0,
	   "for run in 'g' 'w -w 1'; do set -- $run; "
	   "rekern record --device cpu --seeds none -o $1 -- " STEPPER " %s -n %d -s 32 $2 $3; "
	   "done; cp g t",
	   kind, STEPS);
	ck_assert_uint_eq(check_steps("g").count, STEPS);
	ck_assert_int_eq(run_verb("diff t g").status, 0);
	ck_assert_int_eq(run_verb("diff t w").status, 1);
	s.shown = strdup(run_verb("%s", readers[0]).out);
	ck_assert_int_eq(run_verb(readers[1], s.buffer).status, 0);
	s.exported = read_whole("out.npy");
	s.trace = read_whole("g");
	return s;
}

static void free_subject(struct subject *s)
{
	free(s->shown);
	rk_buf_free(&s->trace);
	rk_buf_free(&s->exported);
}

static bool is_as_exported(const struct subject *s)
{
	struct rk_buf file = read_whole("out.npy");
	bool is_same = file.size == s->exported.size &&
		       memcmp(file.data, s->exported.data, file.size) == 0;

	rk_buf_free(&file);
	return is_same;
}

/* A step that is cut short shows its inputs, and says that the trace is cut. */
static void try_readers(const struct subject *s, const char *harm)
{
	for (size_t i = 0; i < RK_COUNT(readers); i++) {
		struct verb_result r = run_verb(readers[i], s->buffer);

		ck_assert_msg(r.status == 0 || r.status == 125 || (r.status == 128 && r.err[0]),
			      "%s: '%s' gives %d", harm, readers[i], r.status);
		if (i == 0 && r.status == 0)
			ck_assert_msg(rk_streq(r.out, s->shown), "%s: it shows %s", harm, r.out);
		if (i == 1)
			ck_assert_msg(is_as_exported(s), "%s: it exports other values", harm);
	}
}

static void try_judges(const char *harm, bool is_cut)
{
	for (size_t i = 0; i < RK_COUNT(judges); i++) {
		struct verb_result r = run_verb("%s", judges[i].words);

		/* A run that has all the steps of a complete reference is the same, even if it is
		 * cut. */
		if (is_cut && r.status == 0 && rk_streq(judges[i].words, "diff g t"))
			ck_assert_uint_eq(check_steps("t").count, STEPS);
		else
			ck_assert_msg(r.status == 125 || (r.status == 128 && r.err[0]) ||
					      (r.status == 1 && judges[i].may_diverge),
				      "%s: '%s' gives %d: %s%s", harm, judges[i].words, r.status,
				      r.out, r.err);
	}
}

/* Returns the steps that it has saved. */
static uint64_t try_recovery(const char *harm)
{
	struct whole_steps steps;
	struct verb_result r;

	if (run_verb("verify t --recover -o new").status != 0)
		return 0;
	steps = check_steps("new");
	r = run_verb("diff new g");
	ck_assert_msg(r.status == (steps.gaps ? 125 : 0) && (steps.gaps || steps.count == STEPS),
		      "%s: %d steps and %d gaps are saved, and give %d: %s%s", harm,
		      (int)steps.count, (int)steps.gaps, r.status, r.out, r.err);
	return steps.count;
}

START_TEST(a_cut_at_any_byte_gives_no_wrong_answer)
{
	struct subject s = record_subject(kinds[_i % 2]);
	size_t stride = by_effort(97, PARTS);
	uint64_t saved = STEPS;

	for (size_t size = s.trace.size - 1 - _i / 2; size < s.trace.size; size -= stride) {
		struct rk_path harm = rk_path_of("cut to %zu bytes", size);
		uint64_t now;

		write_whole("t", s.trace.data, size);
		ck_assert_int_eq(run_verb("verify t").status, size < 48 ? 128 : 125);
		try_readers(&s, harm.text);
		try_judges(harm.text, true);
		now = try_recovery(harm.text);
		ck_assert_msg(size == s.trace.size - 1 ? now == STEPS : now <= saved, "%s",
			      harm.text);
		saved = now;
	}
	free_subject(&s);
}
END_TEST

START_TEST(any_flipped_bit_gives_no_wrong_answer)
{
	struct subject s = record_subject(kinds[_i % 2]);
	size_t stride = by_effort(251, PARTS);
	unsigned whole = 0;

	for (size_t bit = _i / 2; bit < 8 * s.trace.size; bit += stride) {
		struct rk_path harm = rk_path_of("bit %zu of byte %zu", bit % 8, bit / 8);

		s.trace.data[bit / 8] ^= 1 << bit % 8;
		write_whole("t", s.trace.data, s.trace.size);
		s.trace.data[bit / 8] ^= 1 << bit % 8;
		ck_assert_msg(run_verb("verify t").status == 128, "%s passes", harm.text);
		try_readers(&s, harm.text);
		try_judges(harm.text, false);
		whole += try_recovery(harm.text) == STEPS;
	}
	/* The description and the index are a good part of so small a trace. */
	ck_assert_uint_gt(whole, 8 * s.trace.size / stride / 4);
	free_subject(&s);
}
END_TEST

/* After a power cut, a page that was never flushed has zeros, or what another page has. */
START_TEST(recovery_goes_on_behind_lost_pages)
{
	struct rk_buf file;
	struct whole_steps steps;

	record(rk_path_of(STEPPER " %s -n 100 -s 2000", kinds[_i % 2]).text);
	file = read_whole("t.rekern");
	for (int harm = 0; harm < 3; harm++) {
		uint8_t *page = file.data + (2 + rk_mix(_i, harm) % (file.size / PAGE - 3)) * PAGE;

		if (harm)
			memset(page, 0, PAGE);
		else
			memcpy(page, page - PAGE, PAGE);
	}
	write_whole("t.rekern", file.data, file.size - _i / 2 * 100);
	sh(0, "rekern verify t.rekern; [ $? -ge 125 ]");
	assert_has(sh(0, "rekern verify t.rekern --recover -o new.rekern").out,
		   "Gaps mark the damage");
	steps = check_steps("new.rekern");
	/* A page holds parts of at most three steps, and a fourth needs their outputs. */
	ck_assert(steps.is_complete && steps.gaps && steps.count >= 100 - 3 * 4);
	rk_buf_free(&file);
}
END_TEST

START_TEST(verify_tells_the_three_states_apart)
{
	record(STEPPER " kernels");
	assert_text(sh(0, "rekern verify t.rekern --json"), "state", "complete");
	assert_text(sh(125, "head -c -100 t.rekern >cut; rekern verify cut --json"), "state",
		    "cut");
	assert_text(sh(128, "cp t.rekern bad; printf '?' | dd of=bad bs=1 seek=200 conv=notrunc;"
			    "rekern verify bad --json"),
		    "state", "damaged");
	assert_has(sh(128, "rekern show bad").err, "'rekern verify --recover -o NEW'");
}
END_TEST

START_TEST(a_trace_without_its_header_is_recovered_whole)
{
	record(STEPPER " kernels");
	sh(0, "cp t.rekern bad; head -c 48 /dev/zero | dd of=bad conv=notrunc");
	assert_has(sh(0, "rekern verify bad --recover -o new").out,
		   "4 whole steps. The old trace was whole");
	assert_has(sh(0, "rekern check new --device cpu -- " STEPPER " kernels").out, "identical");
}
END_TEST

START_TEST(sets_and_timings_are_recovered)
{
	sh(0, "rekern record --device cpu -o t.rekern -- sh -c '" STEPPER " ops; " STEPPER
	      " kernels'");
	assert_number(sh(0, "rekern verify t.rekern --recover -o new.rekern --json"), "whole_steps",
		      8);
	sh(0, "test -f new.process1.rekern && rekern diff t.rekern new.rekern");
	sh(0, "rekern record --device cpu --level timing -o s -- " STEPPER " kernels -n 600;"
	      "head -c -50 s >cut; rekern verify cut --recover -o new");
	assert_number(sh(0, "rekern show new --json"), "steps", 600);
}
END_TEST

static const char *const refusals[][2] = {
	{"t.rekern --recover", "--recover and -o go together"},
	{"t.rekern -o new", "--recover and -o go together"},
	{"t.rekern --recover -o ./t.rekern", "-o would replace t.rekern"},
	{"t.rekern --recover -o notes", "notes exists and is not a trace"},
	{"notes --recover -o t.rekern", "notes holds nothing of a trace"},
	{"none --recover -o t.rekern", "cannot open none"},
	{"t.rekern --recover -o none/new", "No such file or directory"},
};

START_TEST(recovery_replaces_nothing_by_mistake)
{
	record(STEPPER " ops");
	sh(0, "echo 'These notes are no trace, and are longer than the header of one.' >notes; "
	      "cksum * >.sums");
	assert_has(sh(128, "rekern verify %s", refusals[_i][0]).err, refusals[_i][1]);
	sh(0, "cksum * | cmp - .sums");
}
END_TEST

void add_damage(SRunner *runner)
{
	TCase *tests = new_suite(runner, "damage");

	tcase_add_loop_test(tests, a_cut_at_any_byte_gives_no_wrong_answer, 0,
			    (int)by_effort(2, 2 * PARTS));
	tcase_add_loop_test(tests, any_flipped_bit_gives_no_wrong_answer, 0,
			    (int)by_effort(2, 2 * PARTS));
	tcase_add_loop_test(tests, recovery_goes_on_behind_lost_pages, 0, 4);
	tcase_add_test(tests, verify_tells_the_three_states_apart);
	tcase_add_test(tests, a_trace_without_its_header_is_recovered_whole);
	tcase_add_test(tests, sets_and_timings_are_recovered);
	ADD_ROWS(tests, recovery_replaces_nothing_by_mistake, refusals);
}
