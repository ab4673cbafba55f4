/* The kernels of another build: `replay --code`, and both ways to bisect a library that nvcc
 * builds. */
#include "tests/support/support.h"

#define COMPILE "$NVCC -arch=compute_75 "
/* nvcc does not run under the sanitizers. */
#define BISECT                                                                                  \
	"rekern bisect t.rekern --repo library --good v1 --bad main --build 'LD_PRELOAD= make " \
	"-s' --device "                                                                         \
	"cpu --work work "

static void record_library(void)
{
	sh(0, "cp $SOURCE/fixtures/library/smooth.cu . && " COMPILE "-ptx smooth.cu");
	record("smooth-train");
}

static const char *const forms[] = {"-c -o code", "-c -rdc=true -o code", "-fatbin -o code"};

/* Under another file name, every private symbol has another hash. */
START_TEST(any_form_of_the_same_kernels_is_identical)
{
	record("smooth-train");
	sh(0, "cp $SOURCE/fixtures/library/smooth.cu other.cu && " COMPILE "%s other.cu",
	   forms[_i]);
	assert_text(replay(0, "--device cpu --code code"), "verdict", "identical");
	assert_text(replay(0, "--device cpu --code $FIXTURES/smooth-train"), "code", "build");
}
END_TEST

START_TEST(changes_to_a_build_show_as_what_they_are)
{
	static const struct {
		const char *edit;
		int status;
		const char *words;
	} edits[] = {
		{"s/taps\\[12\\] = {0, 0, 128/taps[12] = {0, 0, 129/", 1, "step 0, blur"},
		/* The host writes this one, so its first value does not matter. */
		{"s/ gain;/ gain = 0f40400000;/", 0, "identical"},
		{"s/gain/gone/g", 125, "lacks the variable gain"},
		{"s/5level/5lever/g", 125, "level: the build has no such kernel"},
		{"s/5levelEPfPKf/5levelEPfS0_/g", 125, "its parameters have changed"},
		{"s/\\(5levelEPfPKf_param_1\\)$/\\1, .param .u32 more/", 125,
		 "its parameters have changed"},
	};

	record_library();
	for (size_t i = 0; i < RK_COUNT(edits); i++) {
		sh(0, "sed '%s' smooth.ptx >new.ptx && ! cmp -s smooth.ptx new.ptx", edits[i].edit);
		assert_has(sh(edits[i].status, "rekern replay t.rekern --device cpu --code new.ptx")
				   .out,
			   edits[i].words);
	}
	assert_has(replay(128, "--code /bin/true").err, "holds no device code");
}
END_TEST

START_TEST(the_library_is_bisected_in_both_ways)
{
	struct result result;

	sh(0, "$SOURCE/fixtures/library/history.sh library && git -C library rev-parse culprit "
	      ">culprit");
	record("smooth-train");
	result = sh(0, BISECT "--code libsmooth.so | tee out && grep -qf culprit out");
	assert_has(result.out, "  author    fixture <fixture@example.org>");
	assert_has(result.out,
		   "  subject   Guard the root\n  files     NOTES\n            smooth.cu\n");
	assert_has(result.out, "+\treturn value / sqrtf(1.002f + value * value);\n");
	ck_assert(!strstr(result.out, "Stay away"));
	assert_has(result.out, "The divergence: step 1, level (values)");
	assert_has(result.out, "unconfirmed");
	result = sh(0, BISECT
		    "--json -- ./train | tee out && grep first_bad_commit out | grep -qf culprit");
	ck_assert_uint_le(json_array_size(at(result, "tested")), 8);
	ck_assert(json_is_true(at(result, "confirmed")));
}
END_TEST

void add_builds(SRunner *runner)
{
	TCase *tests = new_suite(runner, "builds");

	ADD_ROWS(tests, any_form_of_the_same_kernels_is_identical, forms);
	tcase_add_test(tests, changes_to_a_build_show_as_what_they_are);
	add_long_test(tests, the_library_is_bisected_in_both_ways);
}
