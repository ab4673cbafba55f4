/* rekern.h, as a C or C++ program uses it. fixtures/marked.cu is such a program. */
#include "tests/support/support.h"

START_TEST(marked_ops_are_compared_with_their_places)
{
	struct result r;

	record("marked host");
	assert_text(check(0, "", "-- marked host"), "verdict", "identical");
	r = check(1, "FAULT=1", "-- marked host");
	assert_text(r, "first_divergence.name", "roots");
	assert_text(r, "first_divergence.module", "solver");
	assert_has(text_at(r, "first_divergence.source"), "marked.cu:");
	assert_number(r, "first_divergence.iteration", 1);
	assert_has(sh(1, "rekern diff t.rekern t.check.rekern").out,
		   "out[0] f32[4,8]: 1 of 32 differ, first at [2,5]");
	assert_text(check(1, "NOTHING=1", "-- marked host"), "first_divergence.caution",
		    "here it is absent");
	assert_has(sh(0, "rekern env t.rekern").out, "solver");
	assert_has(text_at(replay(125, ""), "gaps.0.text"), "use 'rekern check'");
}
END_TEST

START_TEST(kernels_are_steps_within_a_marked_op)
{
	record("marked");
	ck_assert_str_eq(sh(0, "marked read t.rekern").out,
			 "roots 31\nscaling 93\ntriple(float*) 93\n"
			 "roots 32\nscaling 96\ntriple(float*) 96\n"
			 "roots 33\nscaling 99\ntriple(float*) 99\n");
	assert_number(replay(0, "--ignore roots"), "steps.compared", 6);
	sh(0, "rekern record --iterations 1:2 -o t.rekern -- marked");
	ck_assert_str_eq(sh(0, "marked read t.rekern").out,
			 "roots 32\nscaling 96\ntriple(float*) 96\n");
	assert_number(check(0, "", "-- marked"), "steps.compared", 3);
	sh(0, "rekern record --no-ops --iterations 2: -o t.rekern -- marked");
	ck_assert_str_eq(sh(0, "marked read t.rekern").out, "triple(float*) 99\n");
}
END_TEST

START_TEST(a_window_may_end_with_an_op)
{
	sh(0, "rekern record --steps 1:2 -o t.rekern -- marked");
	ck_assert_str_eq(sh(0, "marked read t.rekern").out, "scaling 93\n");
	sh(0, "rekern record --only roots --level summary -o t.rekern -- marked");
	assert_has(sh(1, "marked read t.rekern").out, "only summaries");
	assert_number(check(1, "FAULT=1", "--exact -- marked"), "first_divergence.step", 3);
}
END_TEST

START_TEST(a_program_records_itself)
{
	sh(0, "rekern run --device cpu -- marked alone t.rekern && rekern verify t.rekern");
	assert_has(sh(0, "marked read t.rekern").out, "roots 33\nscaling 99\n");
	sh(0, "echo precious > notes");
	assert_has(sh(1, "marked alone notes").out, "left alone");
	assert_has(sh(1, "marked read notes").out, "not a rekern trace");
	ck_assert_str_eq(sh(0, "cat notes").out, "precious\n");
	assert_has(sh(128, "rekern record -- marked alone u.rekern").out, "recorded already");
}
END_TEST

START_TEST(misuse_makes_gaps)
{
	static const char *const reasons[] = {"a has elements, but its data is NULL",
					      "b has no dtype",
					      "c has more than 12",
					      "d has a size or a stride",
					      "e has a size or a stride",
					      "CUDA is not running",
					      "failed: out of luck"};
	const char *listing;

	sh(0, "marked misuse");
	record("marked misuse");
	listing = sh(0, "rekern show t.rekern").out;
	for (size_t i = 0; i < RK_COUNT(reasons); i++)
		assert_has(listing, reasons[i]);
}
END_TEST

START_TEST(pkg_config_finds_an_installation_that_was_moved)
{
	sh(0, "make -s -C $BUILD install prefix=$PWD/first && mv first second");
	sh(0,
	   "printf '#include <rekern.h>\\nint main(void) { return rekern_state(); }\\n' > a.c && "
	   "$CC -std=c99 -pedantic -Werror a.c $(PKG_CONFIG_PATH=$PWD/second/lib/pkgconfig "
	   "pkg-config --cflags --libs rekern) && ./a.out");
	sh(2, "second/bin/rekern record -- sh -c './a.out; echo $? > state'; exit $(cat state)");
}
END_TEST

void add_library(SRunner *runner);

void add_library(SRunner *runner)
{
	TCase *tests = new_suite(runner, "library");

	tcase_add_test(tests, marked_ops_are_compared_with_their_places);
	tcase_add_test(tests, kernels_are_steps_within_a_marked_op);
	tcase_add_test(tests, a_window_may_end_with_an_op);
	tcase_add_test(tests, a_program_records_itself);
	tcase_add_test(tests, misuse_makes_gaps);
	add_long_test(tests, pkg_config_finds_an_installation_that_was_moved);
}
