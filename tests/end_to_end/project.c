/* The demo, the manual and the installation. */
#include "tests/packages/pages.h"

#include <stdlib.h>
#include <unistd.h>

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

static void assert_man_page_has_options(const char *verb)
{
	const char *missing;

	assert_has(sh(0, "rekern %s --help | tee help", verb).out, "Usage: rekern ");
	sh(0,
	   "sed -n -e 's/\\\\-/-/g' -e '/^.SS %s$/,/^.S[SH]/p' $SOURCE/doc/rekern.1 >section &&"
	   "test -s section",
	   verb);
	missing = sh(0, "for option in $(sed -n 's/^  ... \\(--[a-z-]*\\).*/\\1/p' help); do"
			" grep -Eq -e \"$option([^a-z-]|$)\" section || echo $option; done")
			  .out;
	ck_assert_msg(rk_streq(missing, "--help\n"), "for %s, the man page lacks:\n%s", verb,
		      missing);
}

START_TEST(the_man_page_has_every_option_of_every_verb)
{
	struct rk_buf verbs;
	int count = 0;

	sh(0, "rekern --help | sed -n '/^  rekern /!s/^  \\([a-z]*\\) .*/\\1/p' >verbs");
	verbs = read_whole("verbs");
	for (char *rest = (char *)verbs.data; rest && *rest; count++)
		assert_man_page_has_options(strsep(&rest, "\n"));
	ck_assert_int_ge(count, 15);
	rk_buf_free(&verbs);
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

/* It lacks no tracked file, and holds no ignored one but those that autoreconf makes. */
START_TEST(the_source_tarball_has_the_files_of_the_checkout)
{
	sh(0, "make -s -C $BUILD distdir distdir=$PWD/dist top_distdir=$PWD/dist && cd dist &&"
	      "find * .[!.]* -type f | sort |"
	      "grep -Ev '^(Makefile.in|aclocal.m4|build-aux/.*|configure)$' >../packed");
	ck_assert_str_eq(sh(0, "git -C $SOURCE ls-files | sort | comm -23 - packed").out, "");
	ck_assert_str_eq(sh(0, "git -C $SOURCE ls-files --cached --others --exclude-standard |"
			       "sort | comm -13 - packed")
				 .out,
			 "");
}
END_TEST

void add_project(SRunner *runner)
{
	TCase *tests = new_suite(runner, "project");

	tcase_add_test(tests, the_demo_shows_the_launch_and_the_file);
	tcase_add_test(tests, the_man_page_has_every_option_of_every_verb);
	tcase_add_test(tests, an_installation_works_wherever_it_is);
	if (access(SOURCE_FOLDER "/.git", F_OK) == 0)
		tcase_add_test(tests, the_source_tarball_has_the_files_of_the_checkout);
	add_link_tests(tests);
	add_command_tests(tests);
}
