/* The rules file: how it is read, and what it does to a verdict. */
#include "tests/support/support.h"

#include "compare/rules.h"

static int read_text(struct rk_rules *rules, const char *text, struct rk_error *err)
{
	*rules = (struct rk_rules){0};
	write_whole("r.ini", text, strlen(text));
	return rk_read_rules(rules, "r.ini", err);
}

static const char *const spellings[] = {
	"[soft*]\nbuffer=param1\nrtol=\u00a00.01\ntype=f16\n",
	"\xef\xbb\xbf[soft*]\r\nbuffer = param1\r\nrtol = 1e-2\r\ntype = f16",
	"[SOFT*]\rBuffer = PARAM1\rRTOL = 1E-2\rType = F16\r",
	"# a\n\n [ soft* ] ; b\n\tbuffer\t=\t'param1'\n  rtol : .01 # c\n dtype = half\n",
	"[*]\nrtol = 5\n[softmax]\nrtol = 0.01\n[softmax]\nbuffer = param?\ntype = float16\n",
};

START_TEST(every_spelling_reads_the_same)
{
	struct rk_region region = {"param1", .count = 10, .dtype = RK_U32};
	struct rk_allowance allowance;
	struct rk_rules rules;
	struct rk_error err;

	assert_ok(read_text(&rules, spellings[_i], &err), err);
	allowance = rk_allowance_for(&rules, 0, "_Z7softmaxPfS_", &region);
	ck_assert(allowance.tolerance.is_explicit && allowance.tolerance.rtol == 0.01);
	ck_assert(region.dtype == RK_F16 && region.count == 20);
	ck_assert(rk_allowance_for(&rules, 0, "relu", &region).tolerance.rtol != 0.01);
	rk_rules_free(&rules);
}
END_TEST

#define FIFTY "01234567890123456789012345678901234567890123456789"

static const struct {
	const char *text;
	const char *message;
} mistakes[] = {
	{"rtol = 1\n", "line 1: 'rtol' needs a heading"},
	{"[a]\r\n\r\nrtoll = 1\r\n", "line 3: there is no setting 'rtoll'"},
	{"[a]\nrtol = 0,5\n", "line 2: rtol takes a number"},
	{"[a]\nrtol = -1\n", "line 2: rtol takes a number"},
	{"[a]\nrtol 1\n", "line 2: it is neither"},
	{"# c\n[a\nrtol = 1\n", "line 2: a heading is"},
	{"[a]\nbuffer = x\n[b]\nrtol = 1\n", "line 1: this rule sets nothing"},
	{"[a]\nrtol = 1\nRTOL = 2\n", "line 3: this rule has 'rtol' already"},
	{"[a]\nexact = yes\nulps = 2\n", "line 3: exact allows no difference"},
	{"[a]\ntype = f31\n", "line 2: type takes"},
	{"[a]\nignore = maybe\n", "line 2: ignore takes yes or no"},
	{"[a]\nsteps = 5:2\nignore = yes\n", "line 2: steps takes"},
	{"[a]\nbuffer = " FIFTY FIFTY FIFTY FIFTY "\n", "line 2: it is too long"},
};

START_TEST(a_mistake_is_named_with_its_line)
{
	struct rk_rules rules;
	struct rk_error err;

	ck_assert_int_eq(read_text(&rules, mistakes[_i].text, &err), RK_EINVALID);
	assert_has(err.message, mistakes[_i].message);
	rk_rules_free(&rules);
}
END_TEST

/* Step 0 swaps 1.42 and 1.51 in param0, and step 1 squares them. */
static const struct {
	const char *text;
	int status;
} effects[] = {
	{"[copy]\nrtol = 0.5", 0},
	{"[copy]\nrtol = 0.001", 1},
	{"[copy]\nbuffer = param0\nignore = yes", 0},
	{"[copy]\nbuffer = param1\nignore = yes", 1},
	{"[c*]\nignore = yes", 0},
	{"[*]\nsteps = 1:\nignore = yes", 1},
	{"[*]\nrtol = 0.5\n[copy]\nexact = yes", 1},
	{"[*]\nrtol = 0.5\n[copy]\ntype = i32", 1},
};

START_TEST(rules_hold_for_replay_check_and_diff)
{
	sh(0, "rekern record --device cpu:t4 -o t.rekern two-ways swap");
	write_whole("r.ini", effects[_i].text, strlen(effects[_i].text));
	replay(effects[_i].status, "--device cpu --rules r.ini");
	check(effects[_i].status, "", "--rules r.ini two-ways swap");
	sh(effects[_i].status, "rekern diff t.rekern t.check.rekern --rules r.ini");
}
END_TEST

START_TEST(a_rule_that_fits_nothing_is_mentioned)
{
	record("two-ways swap");
	sh(0, "printf '[copy]\\nulps = 1\\n[sqare]\\nulps = 1\\n' | iconv -t UTF-16 >r.ini");
	assert_has(text_at(replay(0, "--device cpu --rules r.ini"), "notes.0.text"),
		   "line 3 of r.ini");
	assert_has(replay(128, "--rules absent.ini").err, "absent.ini");
}
END_TEST

START_TEST(a_file_that_never_ends_is_refused)
{
	assert_has(sh(128, "rekern diff --rules /dev/zero $SOURCE/fixtures/golden/format-1.rekern "
			   "$SOURCE/fixtures/golden/format-1.rekern")
			   .err,
		   "over 16 MiB");
}
END_TEST

void add_rules(SRunner *runner)
{
	TCase *tests = new_suite(runner, "rules");

	ADD_ROWS(tests, every_spelling_reads_the_same, spellings);
	ADD_ROWS(tests, a_mistake_is_named_with_its_line, mistakes);
	ADD_ROWS(tests, rules_hold_for_replay_check_and_diff, effects);
	tcase_add_test(tests, a_rule_that_fits_nothing_is_mentioned);
	tcase_add_test(tests, a_file_that_never_ends_is_refused);
}
