/* `bisect` on repositories whose kernel is PTX, so that a build is a copy. */
#include "tests/support/support.h"

#include "base/text.h"

#define COMMAND " -- sh run"
#define BISECT \
	"rekern bisect t.rekern --repo r --device cpu --exact --work work --build 'sh build' "
#define ENDS BISECT "--good c0 --bad main "
#define SNAPSHOT "find r -type f -exec cksum {} + | sort"

/*
 * `commits FIRST LAST` adds commits that are tagged c1 and so on. `spoil` and `mend` edit the
 * kernel for the next one. Each build is noted in the file "builds".
 */
static const char tools[] =
	"top=$PWD; export GIT_CONFIG_COUNT=3 GIT_CONFIG_KEY_0=user.name GIT_CONFIG_VALUE_0=a "
	"GIT_CONFIG_KEY_1=user.email GIT_CONFIG_VALUE_1=a@example.org "
	"GIT_CONFIG_KEY_2=protocol.file.allow GIT_CONFIG_VALUE_2=always\n"
	"commits() { for n in $(seq $1 $2); do\n"
	"  echo >note$n; git add -A; git commit -qm c$n; git tag c$n; done; }\n"
	"spoil() { sed -i s/mul.f32/add.f32/ k.ptx; }\n"
	"mend() { sed -i s/add.f32/mul.f32/ k.ptx; }\n"
	"if [ ! -d r ]; then git init -q -b main r; cp $FIXTURES/module.ptx r/k.ptx\n"
	"echo \"git describe --tags >>$top/builds; test ! -e broken && cp k.ptx built.ptx\" "
	">r/build\n"
	"printf '#!/bin/sh\\ndriver-api built.ptx; true\\n' >r/run\n"
	"(cd r; commits 0 0); fi; cd r\n";

static void make_history(const char *script)
{
	write_whole("tools", tools, strlen(tools));
	sh(0, "set -e; . ./tools; %s", script);
	record("sh -c 'driver-api $FIXTURES/module.ptx'");
}

static void assert_names(struct result result, const char *path, const char *tag)
{
	struct rk_label id = {""};

	strncpy(id.text, text_at(result, path), sizeof id.text - 1);
	assert_has(sh(0, "git -C r rev-parse %s^{commit}", tag).out, id.text);
}

#define PLAIN "commits 1 10; spoil; commits 11 15"
#define MERGED                                                                 \
	"commits 1 3; git checkout -qb side; commits 4 5; spoil; commits 6 7;" \
	"git checkout -q main; commits 8 9; git merge -q side -m m; git tag merge; commits 10 12"

static const struct {
	const char *history;
	const char *options;
	const char *culprit;
} searches[] = {
	{PLAIN, "--good c0 --bad main" COMMAND, "c11"},
	{PLAIN, "--good c0 --bad main --code built.ptx" COMMAND, "c11"},
	{PLAIN, "--good c0 --bad main --jobs 3" COMMAND, "c11"},
	{PLAIN, "--good c10 --bad c11 --code built.ptx", "c11"},
	{PLAIN, "--good c0 --bad main --path k.ptx --code built.ptx", "c11"},
	{PLAIN "; mend; commits 16 20", "--fixed --bad c12 --good main" COMMAND, "c16"},
	{MERGED, "--good c0 --bad main --code built.ptx", "c6"},
	{MERGED, "--good c0 --bad main --first-parent --code built.ptx", "merge"},
	/* The good end is on a branch of its own. */
	{PLAIN "; git checkout -qb old c3; commits 20 21", "--good old --bad main" COMMAND, "c11"},
	{"commits 1 5; touch broken; commits 6 9; rm broken; commits 10 11; spoil; commits 12 14",
	 "--good c0 --bad main" COMMAND, "c12"},
	/* A branch from before the good end has an older fault. */
	{"spoil; commits 1 1; mend; commits 2 3; git checkout -qb side c1; commits 10 16;"
	 "git checkout -q main; git merge -q side -m m; commits 4 5; spoil; commits 6 6",
	 "--good c3 --bad main" COMMAND, "c6"},
	/* A build is killed, and leaves half a file that looks new. */
	{"echo 'test -e half || cp k.ptx built.ptx;"
	 "if [ -e doom ]; then touch half; kill -9 $$; fi' >build; commits 1 4;"
	 "touch doom; commits 5 5; rm doom; commits 6 7; spoil; commits 8 9",
	 "--good c1 --bad main --build 'exec sh build'" COMMAND, "c8"},
	/* A crash of the program in that step, and a hang of the kernel, are the same fault. */
	{"commits 1 3; sed -i 's/mul.f32.*/trap;/' k.ptx; commits 4 9;"
	 "cp $FIXTURES/module.ptx k.ptx; spoil; commits 10 12",
	 "--good c0 --bad main" COMMAND, "c4"},
	{"commits 1 1; sed -i 's/mul.f32.*/L: bra L;/' k.ptx; commits 2 2;"
	 "cp $FIXTURES/module.ptx k.ptx; spoil; commits 3 3",
	 "--good c0 --bad main --run-timeout 3" COMMAND, "c2"},
	/* The kernel alone is wrong from c3 on, where the build makes up for it, until c7. */
	{"commits 1 2; spoil; echo 'sed s/add.f32/mul.f32/ k.ptx >built.ptx' >>build; commits 3 6;"
	 "echo 'cp k.ptx built.ptx' >>build; commits 7 9",
	 "--good c0 --bad main --code k.ptx" COMMAND, "c7"},
	/* The kernel is sound throughout, and the build spoils it. */
	{"commits 1 2; echo 'sed s/mul.f32/add.f32/ k.ptx >built.ptx' >>build; commits 3 4",
	 "--good c0 --bad main --code k.ptx" COMMAND, "c3"},
	/* The culprit's branch forks before the good end, and git wants that fork settled. */
	{"commits 1 3; git checkout -qb side c1; commits 10 12; spoil; commits 13 14;"
	 "git checkout -q main; git merge -q side -m m",
	 "--good c3 --bad main" COMMAND, "c13"},
};

START_TEST(the_culprit_is_found_and_git_replays_the_log)
{
	make_history(searches[_i].history);
	assert_names(sh(0, BISECT "--json %s", searches[_i].options), "first_bad_commit",
		     searches[_i].culprit);
	sh(0,
	   "git -C r bisect replay ../work/git-bisect.log | grep \"^$(git -C r rev-parse %s) is "
	   "the first\"",
	   searches[_i].culprit);
}
END_TEST

static const struct {
	const char *options;
	const char *message;
} refusals[] = {
	{"--good c12 --bad main" COMMAND,
	 "--good c12 diverges from the trace too, at step 0, scale"},
	{"--good c12 --bad main --code built.ptx", "--good c12 diverges"},
	{"--good c0 --bad c5 --repeat 1" COMMAND, "--bad c5 does not diverge"},
	{"--good main --bad c0" COMMAND, "Swap them"},
	{"--good c0 --bad nothing" COMMAND, "'nothing' names no commit"},
	{"--good c0 --bad main --build false" COMMAND, "cannot be tested: it does not build. See "},
	{"--good c0 --bad main --code absent", "the test gave no verdict"},
	{"--good mended --bad main" COMMAND, "is bad already"},
	{"--good c0 --bad main --path nowhere" COMMAND, "touches --path"},
	{"--good c0 --bad main --path note14" COMMAND, "Drop that option"},
	{"--good c0 --bad main --work r" COMMAND, "holds other files"},
	{"--good c0 --bad main --link absent" COMMAND, "has no 'absent'"},
	{"--good c0 --bad main --confidence 100" COMMAND, "--confidence takes"},
	{"--good c0 --bad main", "needs a command"},
};

START_TEST(a_wrong_request_stops_the_search)
{
	make_history(PLAIN "; git checkout -qb mended c12; mend; commits 20 20");
	for (size_t i = 0; i < RK_COUNT(refusals); i++)
		assert_has(sh(128, BISECT "%s", refusals[i].options).err, refusals[i].message);
}
END_TEST

START_TEST(a_change_within_tolerance_points_to_exact)
{
	make_history(PLAIN);
	assert_has(sh(128, "rekern bisect t.rekern --repo r --device cpu --atol 1e9 --work work "
			   "--build 'sh build' --good c0 --bad main --code built.ptx")
			   .err,
		   "--exact finds the commit");
}
END_TEST

static const char *const modes[] = {COMMAND, " --code built.ptx"};

START_TEST(the_last_line_reports_the_culprit_with_no_new_build)
{
	const char *issue;

	make_history("commits 1 2; spoil; commits 3 4");
	sh(0, ENDS "%s | tail -n 1 >next; rm -rf r work/tree*; sh next", modes[_i]);
	issue = sh(0, "cat issue.md").out;
	assert_has(issue, "\"c3\", by a (");
	assert_has(issue, "\n+\tadd.f32");
	assert_has(issue, "\nrekern bisect ");
	ck_assert(!strstr(issue, "example.org"));
	ck_assert_int_eq(strstr(issue, "unconfirmed") != NULL, _i);
	assert_has(sh(1, "rm -r work t.rekern; rekern replay repro.zip").out, "\nreproduced");
}
END_TEST

START_TEST(skips_that_hide_the_culprit_leave_candidates)
{
	struct result result;

	make_history("commits 1 3; echo 'echo oops' >>broken; commits 4 4;"
		     "spoil; commits 5 5; rm broken; commits 6 8");
	result = sh(125, ENDS "--json" COMMAND);
	ck_assert(json_is_null(at(result, "first_bad_commit")));
	ck_assert_uint_eq(json_array_size(at(result, "candidates")), 3);
	assert_names(result, "candidates.2", "c6");
	assert_has(sh(0, "cat work/logs/$(git -C r rev-parse --short=10 c5).log").out,
		   "it does not build");
}
END_TEST

/* The program has a second part, which goes wrong first in the history, and a gap. */
START_TEST(other_divergences_and_old_gaps_are_set_aside)
{
	struct result result;

	make_history("echo 'plumbing nccl; two-ways bad-order' >>run; commits 1 2;"
		     "sed -i 's/two-ways/OTHER_WAY=1 &/' run; commits 3 10; spoil; commits 11 12");
	sh(0,
	   "cd r; git checkout -q c1; sh build; rekern record --device cpu -o ../t.rekern sh run");
	result = sh(0, BISECT "--good c1 --bad main" COMMAND);
	assert_has(result.out, "subject   c11");
	assert_has(result.out, "Other divergences, which the search did not follow:");
	assert_has(result.out, "NCCL");
}
END_TEST

START_TEST(a_flaky_fault_is_noticed_and_pinned)
{
	struct result result;

	make_history(
		"echo \"echo >>$top/runs; test \\$((\\$(wc -l <$top/runs) %% 2)) = 0 || exec "
		"driver-api $FIXTURES/module.ptx;"
		"driver-api built.ptx; true\" | tr -s % >run; commits 1 2; spoil; commits 3 5");
	result = sh(0, BISECT "--good c1 --bad main --json" COMMAND);
	ck_assert_double_ge(json_real_value(at(result, "confidence")), 0.99);
	ck_assert_double_lt(json_real_value(at(result, "failure_rate")), 0.9);
	assert_names(result, "first_bad_commit", "c3");
}
END_TEST

START_TEST(submodules_links_caches_and_a_launcher_reach_the_build)
{
	make_history("git init -q -b main ../sub; mv k.ptx ../sub;"
		     "(cd ../sub; commits 0 0; spoil; commits 1 1);"
		     "git submodule -q add ../sub deep/sub; git -C deep/sub checkout -q c0;"
		     "echo data >.gitignore;"
		     "echo 'cat data/set && test $VIA && mkdir $TRITON_CACHE_DIR/mine &&"
		     "cp deep/sub/k.ptx built.ptx' >build;"
		     "commits 1 4; git -C deep/sub checkout -q c1; commits 5 7;"
		     "mkdir data; touch data/set");
	assert_names(sh(0, BISECT
			"--good c1 --bad main --link data --launcher 'env VIA=1' --json" COMMAND),
		     "first_bad_commit", "c5");
}
END_TEST

/* The third build makes the file of the verdict one that cannot be opened for writing. */
START_TEST(a_test_that_cannot_store_its_verdict_stops_the_search)
{
	make_history("echo \"test \\$(wc -l <$top/builds) != 3 || ln -sf . ../tree0.json\" >>build;"
		     "commits 1 10; spoil; commits 11 15");
	assert_has(sh(128, BISECT "--good c1 --bad main" COMMAND).err, "left no result");
	assert_names(sh(0, "rm work/tree0.json; " BISECT "--good c1 --bad main --json" COMMAND),
		     "first_bad_commit", "c11");
}
END_TEST

START_TEST(a_shallow_clone_serves_while_it_has_the_range)
{
	make_history(PLAIN "; git clone -q --depth 8 file://$PWD ../shallow");
	assert_names(sh(0, BISECT "--repo shallow --good main~7 --bad main --json" COMMAND),
		     "first_bad_commit", "c11");
	assert_has(sh(128, BISECT "--repo shallow --good c0 --bad main" COMMAND).err,
		   "git fetch --unshallow");
}
END_TEST

START_TEST(a_damaged_commit_is_not_taken_for_the_end_of_the_history)
{
	make_history(PLAIN "; file=.git/objects/$(git rev-parse c3 | sed 's|..|&/|');"
			   "rm -f $file; echo damaged >$file");
	assert_has(sh(128, ENDS COMMAND).err, "cannot read the commit");
	assert_has(sh(128, BISECT "--good c5 --bad main" COMMAND).err, "cannot read the commit");
}
END_TEST

/* The search is killed in its first build, then in its second, and so on, until none is left. */
START_TEST(a_killed_search_resumes_and_leaves_the_checkout_alone)
{
	static const char script[] = "for turn in $(seq 20); do echo $turn >turn; rm -f pid\n" ENDS
				     "--json --build 'if mkdir $TOP/hit$(git describe --tags); "
				     "then echo half >built.ptx; touch broken;"
				     " until test -s $TOP/pid; do sleep 0.01; done; kill -$SIGNAL "
				     "$(cat $TOP/pid); sleep 60; fi; sh build'" COMMAND
				     " >out & echo $! >pid; wait $! && break; done; cat out";

	make_history(PLAIN "; echo mine >>note1; git stash -q; echo staged >note2; git add note2; "
			   "echo loose >note3");
	write_whole("script", script, strlen(script));
	assert_names(sh(0, SNAPSHOT " >before; TOP=$PWD SIGNAL=%s sh script", _i ? "KILL" : "TERM"),
		     "first_bad_commit", "c11");
	sh(0, SNAPSHOT " | cmp before");
	ck_assert_str_eq(sh(0, "sort builds | uniq -d; wc -l <builds; cat turn").out, "6\n7\n");
}
END_TEST

/* Both recipes are run as the manual has them. */
#define MAKEFILE "printf 'train: k.ptx\\n\\tsh build; cp run train; chmod +x train\\n' >Makefile;"
#define RECIPE(name) \
	"sed -n '/^# " name "/,/^```/p' $SOURCE/doc/recipes.md | grep -v '^```' >" name ".sh;"

START_TEST(the_recipe_for_git_bisect_works)
{
	make_history(MAKEFILE
		     "commits 1 5; touch broken; echo 'x:;false' >GNUmakefile;"
		     "commits 6 6; rm broken GNUmakefile; commits 7 8; spoil; commits 9 12");
	sh(0, RECIPE("test-commit") "cd r; git bisect start main c1; REFERENCE=$PWD/../t.rekern "
				    "git bisect run sh ../test-commit.sh |"
				    "grep \"^$(git rev-parse c9) is the first bad\"");
}
END_TEST

START_TEST(the_nightly_recipe_passes_finds_the_commit_and_renews)
{
	make_history(MAKEFILE "printf 'train\\nbuilt.ptx\\n*.xml\\n' >.gitignore; commits 1 1");
	sh(0, RECIPE("nightly") "mkdir store; echo 'export STORE=$PWD/store "
				"XDG_CACHE_HOME=$PWD/cache; . ./tools' >setup");
	sh(0, ". ./setup; sh ../nightly.sh renew && commits 2 3 && sh ../nightly.sh && grep "
	      "'failures=\"0\"' check.xml");
	sh(1, ". ./setup; spoil; commits 4 6; sh ../nightly.sh");
	sh(0, "cd r; grep 'failures=\"1\"' check.xml &&"
	      "grep \"First bad commit: $(git rev-parse c4)\" bisect.xml &&"
	      "python3 -c 'import xml.dom.minidom as x;"
	      "x.parse(\"check.xml\"); x.parse(\"bisect.xml\")'");
	sh(0, ". ./setup; sh ../nightly.sh renew && sh ../nightly.sh");
}
END_TEST

void add_bisecting(SRunner *runner)
{
	TCase *tests = new_suite(runner, "bisecting");

	ADD_ROWS(tests, the_culprit_is_found_and_git_replays_the_log, searches);
	tcase_add_test(tests, a_wrong_request_stops_the_search);
	tcase_add_test(tests, a_change_within_tolerance_points_to_exact);
	ADD_ROWS(tests, the_last_line_reports_the_culprit_with_no_new_build, modes);
	tcase_add_test(tests, skips_that_hide_the_culprit_leave_candidates);
	tcase_add_test(tests, other_divergences_and_old_gaps_are_set_aside);
	tcase_add_test(tests, a_flaky_fault_is_noticed_and_pinned);
	tcase_add_test(tests, submodules_links_caches_and_a_launcher_reach_the_build);
	tcase_add_test(tests, a_test_that_cannot_store_its_verdict_stops_the_search);
	tcase_add_test(tests, a_shallow_clone_serves_while_it_has_the_range);
	tcase_add_test(tests, a_damaged_commit_is_not_taken_for_the_end_of_the_history);
	tcase_add_loop_test(tests, a_killed_search_resumes_and_leaves_the_checkout_alone, 0, 2);
	add_long_test(tests, the_recipe_for_git_bisect_works);
	add_long_test(tests, the_nightly_recipe_passes_finds_the_commit_and_renews);
}
