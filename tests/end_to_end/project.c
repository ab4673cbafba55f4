/* The demo, the manual and the installation. */
#include "tests/support/support.h"

#include <stdlib.h>

static double loss_after(const char **text, const char *iteration)
{
	assert_has(*text, iteration);
	*text = strstr(*text, iteration) + strlen(iteration);
	return strtod(*text, NULL);
}

START_TEST(the_demo_shows_the_launch_and_the_file)
{
	const char *text =
		sh(0, "$SOURCE/fixtures/renderer/demo.sh $FIXTURES/render $FIXTURES/causes").out;
	double start = loss_after(&text, "iteration  0  loss");

	ck_assert_double_lt(loss_after(&text, "iteration 30  loss"), start / 3);
	/* Each run takes other batches, which moves the loss by a hundredth or two. */
	ck_assert_double_eq_tol(loss_after(&text, "iteration 30  loss"), start, 0.06);
	assert_has(text, "First divergence: step 2, rasterize_backward");
	assert_has(text, "identical: 124 of 124 steps");
	assert_has(text, "  file      mesh.txt\n");
	assert_has(text, "is 100 times larger");
	assert_has(text, "These faults are planted");
	assert_has(text, "\nCause: race\n");
	assert_has(text, "\nreproduced: step 0, rasterize");
	sh(0, "grep -q mesh.txt issue.md && grep -q mesh.txt report.html && test -s repro.zip");
}
END_TEST

static const char *const verbs[] = {"record", "check",	 "diff",    "bisect", "report",
				    "env",    "replay",	 "run",	    "show",   "export",
				    "verify", "devices", "selftest"};

START_TEST(the_man_page_has_every_option_of_the_help)
{
	assert_has(sh(0, "rekern --help").out, verbs[_i]);
	assert_has(sh(0, "rekern %s --help | tee help", verbs[_i]).out, "Usage: rekern ");
	sh(0, "sed -n -e 's/\\\\-/-/g' -e '/^.SS %s$/,/^.S[SH]/p' $SOURCE/doc/rekern.1 >section",
	   verbs[_i]);
	ck_assert_str_eq(sh(0, "for option in $(sed -n 's/^  ... \\(--[a-z-]*\\).*/\\1/p' help); do"
			       " grep -q -e $option section || echo $option; done")
				 .out,
			 "--help\n");
}
END_TEST

/* It is installed under another root, and then moved. */
START_TEST(an_installation_works_wherever_it_is)
{
	sh(0, "make -s -C $BUILD install DESTDIR=$PWD/root prefix=/usr && mv root/usr 'my tools' &&"
	      "test -f 'my tools/share/man/man1/rekern.1'");
	sh(0, "export BUILD=\"$PWD/my tools\"; rekern record --device cpu plumbing simple &&"
	      "rekern replay plumbing.rekern --device cpu:t4");
}
END_TEST

void add_project(SRunner *runner)
{
	TCase *tests = new_suite(runner, "project");

	tcase_add_test(tests, the_demo_shows_the_launch_and_the_file);
	ADD_ROWS(tests, the_man_page_has_every_option_of_the_help, verbs);
	tcase_add_test(tests, an_installation_works_wherever_it_is);
}
