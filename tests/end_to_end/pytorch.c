/* Runs each function named test_* in the files of tests/pytorch as a test of its own. */
#include "tests/support/support.h"

#include "base/io.h"
#include "base/text.h"
#include "base/vec.h"

#include <stdio.h>

#define TEST_START "\ndef test_"

static const char *file;
static RK_VEC(struct rk_line) names;

START_TEST(in_python)
{
	sh(0,
	   "%s -B -c 'import sys; sys.path[0] = \"" SOURCE_FOLDER "/tests/pytorch\"; "
	   "import test_%s as tests; tests.test_%s()'",
	   optional_tool("pytorch-2.14.1/bin/python").text, file, names.items[_i].text);
}
END_TEST

static void add_file(SRunner *runner, const char *suite, const char *name)
{
	struct rk_buf text = {0};

	file = name;
	names.count = 0;
	rk_read_file(&text, rk_path_of(SOURCE_FOLDER "/tests/pytorch/test_%s.py", name).text, NULL);
	for (const char *at = rk_buf_text(&text); (at = strstr(at, TEST_START));) {
		struct rk_line test;

		at += strlen(TEST_START);
		snprintf(test.text, sizeof test.text, "%.*s", (int)strcspn(at, "("), at);
		if (!rk_vec_push(&names, test))
			abort();
	}
	rk_buf_free(&text);
	/* They take long, and what they try does not depend on how rekern was compiled. */
	tcase_add_loop_test(new_suite(runner, suite), in_python, 0,
			    getenv("REKERN_TEST_BRIEF") ? 0 : (int)names.count);
}

#define ADD_FILE(name)                                     \
	void add_pytorch_##name(SRunner *runner);          \
	void add_pytorch_##name(SRunner *runner)           \
	{                                                  \
		add_file(runner, "pytorch_" #name, #name); \
	}

ADD_FILE(checking)
ADD_FILE(explaining)
ADD_FILE(extending)
ADD_FILE(recording)
ADD_FILE(replaying)
