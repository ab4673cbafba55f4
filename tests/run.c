/* Runs all suites, one on each core, or those that are named, or all but those named as -SUITE.
 * It ends with a line of counts. */
#include "tests/support/support.h"

#include "base/io.h"

#include <ftw.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* It only ends a test that hangs. */
#define TIMEOUT_SECONDS 300

/* The slowest come first. */
/* clang-format off */
#define SUITES(X) \
	X(pytorch_extending) X(pytorch_replaying) X(pytorch_checking) X(pytorch_recording) \
	X(pytorch_explaining) X(faults) X(keeping) X(explaining) X(stream_races) X(hazards) \
	X(slowdowns) X(timing) X(conditions) X(logs) X(drift) X(profiles) \
	X(builds) X(bisecting) X(searching) X(reproducing) X(page) X(reporting) \
	X(comparing) X(checking) X(replaying) X(selftest) X(nvidia_tools) X(verbs) X(recording) \
	X(serializing) X(two_ways) X(processes) X(seeds) X(surroundings) X(rules) X(alignment) \
	X(traces) X(running) X(project) X(portability) X(nvidia_driver) X(execution) X(images) \
	X(float_results) X(instructions) X(fingerprints) X(driver) X(device_names) X(numbers) \
	X(clients) X(graph_steps) X(textures) X(graphs) X(tensor_cores) X(census) X(sampling) \
	X(async_copies) X(linking) X(versions) X(cores) X(library) X(charts) X(containers) \
	X(corpus) X(containment) X(code_limits) X(crashes) X(damage) X(properties) X(trace_limits) X(windows)
/* clang-format on */

#define DECLARE(name) void add_##name(SRunner *runner);
#define AS_ROW(name) {#name, add_##name},
SUITES(DECLARE)

static const struct {
	const char *name;
	void (*add)(SRunner *runner);
} suites[] = {SUITES(AS_ROW)};

static char scratch[] = "/tmp/rekern-tests-XXXXXX";

/* Shared by all processes. */
static struct {
	atomic_size_t next_suite;
	atomic_int run;
	atomic_int failed;
	atomic_int skipped;
} * tally;

void skip(const char *reason)
{
	printf("skipped %s: %s\n", tcase_name(), reason);
	fflush(stdout);
	tally->skipped++;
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

void add_long_test(TCase *tests, const TTest *test)
{
	if (!getenv("REKERN_TEST_BRIEF"))
		tcase_add_test(tests, test);
}

static void set_environment(void)
{
	const char *given = getenv("REKERN_TEST_FIXTURES");
	const char *fixtures = given ? given : BUILD_FOLDER "/fixtures";
	struct rk_buf path = {0};

	rk_buf_printf(&path,
		      SOURCE_FOLDER "/tests/support/bin:%s:" BUILD_FOLDER "/lib/rekern/selftest:%s",
		      fixtures, getenv("PATH"));
	setenv("PATH", rk_buf_text(&path), true);
	setenv("FIXTURES", fixtures, true);
	setenv("SOURCE", SOURCE_FOLDER, true);
	setenv("BUILD", BUILD_FOLDER, true);
	setenv("KIT", BUILD_FOLDER "/lib/rekern/selftest", true);
	setenv("CC", CC, true);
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

static bool is_chosen(const char *suite, char **words)
{
	bool has_names = false;

	for (; *words; words++) {
		if (rk_streq(*words + (**words == '-'), suite))
			return **words != '-';
		has_names |= **words != '-';
	}
	return !has_names;
}

static void take_suites(char **words)
{
	for (size_t i; (i = tally->next_suite++) < RK_COUNT(suites);) {
		double start = rk_now();
		SRunner *runner;

		if (!is_chosen(suites[i].name, words))
			continue;
		runner = srunner_create(NULL);
		suites[i].add(runner);
		srunner_run_all(runner, CK_SILENT);
		printf("%s (%.0f s): ", suites[i].name, rk_now() - start);
		srunner_print(runner, CK_NORMAL);
		fflush(stdout);
		tally->run += srunner_ntests_run(runner);
		tally->failed += srunner_ntests_failed(runner);
		srunner_free(runner);
	}
}

int main(int argc, char **argv)
{
	int status;

	tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	if (tally == MAP_FAILED || !mkdtemp(scratch))
		return 1;
	set_environment();
	for (long core = sysconf(_SC_NPROCESSORS_ONLN); core > 0; core--) {
		if (fork() == 0) {
			take_suites(argv + 1);
			_exit(0);
		}
	}
	while (wait(&status) > 0)
		tally->failed += status != 0;
	nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
	printf("%d passed, %d failed, %d skipped\n", tally->run - tally->failed - tally->skipped,
	       tally->failed, tally->skipped);
	return tally->failed || !tally->run;
}
