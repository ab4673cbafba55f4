/* Runs all suites, or the one that the argument names, and ends with a line of counts. */
#include "tests/support/support.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* It only ends a test that hangs. */
#define TIMEOUT_SECONDS 300

#define SUITES(X)        \
	X(containers)    \
	X(numbers)       \
	X(images)        \
	X(device_names)  \
	X(fingerprints)  \
	X(traces)        \
	X(instructions)  \
	X(float_results) \
	X(execution)     \
	X(driver)        \
	X(running)       \
	X(recording)     \
	X(replaying)     \
	X(comparing)     \
	X(verbs)         \
	X(project)

#define DECLARE(name) void add_##name(SRunner *runner);
SUITES(DECLARE)

static char scratch[] = "/tmp/rekern-tests-XXXXXX";
static int *skipped;

void skip(const char *reason)
{
	printf("skipped %s: %s\n", tcase_name(), reason);
	fflush(stdout);
	++*skipped;
	_exit(0);
}

static void enter_new_folder(void)
{
	char folder[sizeof scratch + 8];

	snprintf(folder, sizeof folder, "%s/XXXXXX", scratch);
	ck_assert(mkdtemp(folder) && chdir(folder) == 0);
}

TCase *new_suite(SRunner *runner, const char *name)
{
	Suite *suite = suite_create(name);
	TCase *tests = tcase_create(name);

	tcase_set_timeout(tests, TIMEOUT_SECONDS);
	tcase_add_checked_fixture(tests, enter_new_folder, NULL);
	suite_add_tcase(suite, tests);
	srunner_add_suite(runner, suite);
	return tests;
}

static void set_environment(void)
{
	const char *given = getenv("REKERN_TEST_FIXTURES");
	const char *fixtures = given ? given : BUILD_FOLDER "/fixtures";
	struct rk_buf path = {0};

	rk_buf_printf(&path, SOURCE_FOLDER "/tests/support/bin:%s:%s", fixtures, getenv("PATH"));
	setenv("PATH", rk_buf_text(&path), true);
	setenv("FIXTURES", fixtures, true);
	setenv("SOURCE", SOURCE_FOLDER, true);
	setenv("BUILD", BUILD_FOLDER, true);
	setenv("NVCC", NVCC, true);
	setenv("SANITIZER_RUNTIME", SANITIZER_RUNTIME, true);
	setenv("ASAN_OPTIONS", "exitcode=99:allocator_may_return_null=1", true);
	setenv("LC_ALL", "C", true);
	rk_buf_free(&path);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	return remove(path);
}

int main(int argc, char **argv)
{
	SRunner *runner = srunner_create(NULL);
	int failed;
	int run;

	skipped = mmap(NULL, sizeof *skipped, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		       -1, 0);
	if (skipped == MAP_FAILED || !mkdtemp(scratch))
		return 1;
	set_environment();
#define ADD(name) add_##name(runner);
	SUITES(ADD)
	srunner_run(runner, argc > 1 ? argv[1] : NULL, NULL, CK_ENV);
	run = srunner_ntests_run(runner);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
	printf("%d passed, %d failed, %d skipped\n", run - failed - *skipped, failed, *skipped);
	return failed || !run;
}
