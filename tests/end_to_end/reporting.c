/* The text of `report`, the commands that lead to it, and what it keeps private. */
#include "tests/support/support.h"

#include "tests/support/hostile.h"

#include <stdlib.h>

#define ON_3080 "--device cpu:rtx3080"
#define ALL_FORMS " -o issue.md -o report.html -o repro.zip"

static void assert_in_order(const char *text, const char *const *parts)
{
	for (; *parts; parts++) {
		assert_has(text, *parts);
		text = strstr(text, *parts);
	}
}

START_TEST(the_issue_starts_with_the_verdict_and_its_commands_work)
{
	record("tile count 10");
	sh(0, "rekern report t.rekern " ON_3080 " -o issue.md -o repro.zip");
	assert_has(sh(0, "head -n 1 issue.md").out, "diverged at step 7, count_up");
	assert_in_order(sh(0, "cat issue.md").out,
			(const char *[]){"[0] expected 8, got 9", "### Environments", "| **GPU",
					 "| OS", "### To reproduce it", NULL});
	ck_assert_str_eq(sh(0, "grep '^rekern ' issue.md | while read -r line; do"
			       " sh -c \"$line\" >&2; echo $?; done")
				 .out,
			 "1\n0\n1\n");
}
END_TEST

static const struct {
	int status;
	const char *command;
	const char *title;
} endings[] = {
	{1, "replay 'my t.rekern' " ON_3080, "diverged at step 7"},
	{1, "replay 'my t.rekern' " ON_3080 " --steps 6:8 --rtol 0.1", "diverged at step 7"},
	{0, "replay 'my t.rekern' " ON_3080 " --steps :7", "identical"},
	{1, "check 'my t.rekern' " ON_3080 " -o \"it's.rekern\" tile count 10",
	 "diverged at step 7"},
	{0, "check 'my t.rekern' --device cpu tile count 10", "identical"},
};

START_TEST(a_verdict_ends_with_the_command_for_its_report)
{
	sh(0, "rekern record --device cpu -o 'my t.rekern' tile count 10");
	sh(endings[_i].status, "rekern %s >verdict", endings[_i].command);
	assert_has(sh(0, "tail -n 1 verdict | sh >&2 && head -n 1 issue.md").out,
		   endings[_i].title);
	sh(!endings[_i].status, "test -f repro.zip");
}
END_TEST

/* Each section is given more than GitHub's limit, in signs that escaping makes longer. */
START_TEST(the_issue_fits_whatever_the_trace)
{
	static const char script[] =
		"long=$(printf '%03000d' 0 | tr 0 '|'); mkdir -p data\n"
		"for i in $(seq 300); do echo $1 >\"data/$(echo $long | cut -c -200)$i\"; done\n"
		"export OMP_NUM_THREADS=$long$1 MKL_NUM_THREADS=$long$1 "
		"NVIDIA_TF32_OVERRIDE=$long$1\n"
		"rekern $2 --device $3 -- sh -c 'cat data/* >/dev/null; tile count 10;"
		"for word; do echo \"$word\" | tr \\| \\`; done' $(yes $long | head -n 30)\n";
	struct rk_buf issue;

	write_whole("script", script, strlen(script));
	sh(0, "sh script 1 'record -o t.rekern' cpu");
	sh(1, "sh script 2 'check t.rekern' cpu:rtx3080");
	sh(0,
	   "python3 -c \"import json; many = ['@' * 999] * 99; print(json.dumps(dict(candidates=[],"
	   "command='rekern bisect ' + '*' * 99999, commit=dict(subject='<' * 99999, hunks=many, "
	   "files=many))))\""
	   ">b.json; rekern report t.rekern t.check.rekern --bisect b.json -o issue.md");
	issue = read_whole("issue.md");
	ck_assert_uint_gt(issue.size, 20000);
	ck_assert_uint_lt(issue.size, 65536);
	assert_in_order(rk_buf_text(&issue),
			(const char *[]){"diverged at step 7", "### Environments",
					 "### Input files", "There is no room for", "### Bisection",
					 "### To reproduce it", "rekern bisect ", NULL});
	rk_buf_free(&issue);
}
END_TEST

/* cmark-gfm is the parser that GitHub uses. */
START_TEST(hostile_text_stays_text_in_markdown)
{
	if (system("command -v cmark-gfm >/dev/null") != 0)
		skip("it needs cmark-gfm, which './dev setup --all' installs");
	make_hostile_runs();
	sh(0, "rekern report t.rekern t.check.rekern -o issue.md &&"
	      "cmark-gfm --unsafe -e table -e strikethrough -e autolink issue.md >issue.html");
	ck_assert_str_eq(sh(0, "grep -o '<[a-z][a-z0-9]*' issue.html | sort -u | tr -d '<\\n'").out,
			 "code"
			 "h2"
			 "h3"
			 "p"
			 "pre"
			 "strong"
			 "table"
			 "tbody"
			 "td"
			 "th"
			 "thead"
			 "tr");
	assert_in_order(sh(0, "cat issue.html").out,
			(const char *[]){"<h2>", "&lt;script&gt;`|", "</h2>",
					 "<td>1" HOSTILE_AS_HTML, "<td>2" HOSTILE_AS_HTML,
					 "<h3>The last lines", HOSTILE_AS_HTML,
					 "<h3>To reproduce it", NULL});
	sh(1, "grep \"$(printf '[\\033\\007\\r]')\" issue.md");
}
END_TEST

START_TEST(escape_codes_do_not_reach_the_terminal)
{
	static const char *const commands[] = {
		"diff t.rekern t.check.rekern",
		"diff t.rekern t.check.rekern --json",
		"show t.rekern --all",
		"env t.rekern t.check.rekern",
		"report t.rekern t.check.rekern -o repro.zip",
		"replay repro.zip",
		"show repro.zip --step 7",
	};

	make_hostile_runs();
	for (size_t i = 0; i < RK_COUNT(commands); i++) {
		const char *text = sh(0, "rekern %s 2>&1; test $? -le 125", commands[i]).out;

		ck_assert_msg(!strpbrk(text, "\033\007\r"), "%s prints a control", commands[i]);
		assert_has(text, rk_starts_with(commands[i], "report") ? "goes out" : "script");
	}
}
END_TEST

static bool has_text(const char *path, const char *text)
{
	struct rk_buf bytes =
		rk_ends_with(path, ".rekern") ? read_unpacked(path) : read_whole(path);
	bool has = memmem(bytes.data, bytes.size, text, strlen(text));

	rk_buf_free(&bytes);
	return has;
}

static const char *const outgoing[] = {
	"issue.md",	    "report.html",	    "zip/issue.md",	  "zip/report.html",
	"zip/verdict.json", "zip/reference.rekern", "zip/failing.rekern", "zip/manifest.json",
};

static void assert_stays_behind(const char *text)
{
	for (size_t i = 0; i < RK_COUNT(outgoing); i++)
		ck_assert_msg(!has_text(outgoing[i], text), "%s holds %s", outgoing[i], text);
}

#define UNPACK " && python3 -m zipfile -e repro.zip zip"

/* The reference comes from one person, and another one reports. Each prints their own names. */
START_TEST(names_of_people_and_hosts_stay_behind)
{
	static const char script[] =
		"export USER=$1 HOSTNAME=$2 HOME=$PWD/$1-home\n"
		"mkdir -p $HOME; echo $1 >\"$HOME/in put\"\n"
		"rekern $3 -- sh -c 'cat \"$0\"; printf \"\\033[1m$USER@$HOSTNAME\";"
		"echo \" /home/carla/x $HOME ${HOSTNAME%%.*} /mnt/c/Users/Eve Okoro/x\";"
		"tile count 10' \"$HOME/in put\"\n";
	static const char *const names[] = {"adaeze",	  "bjorn",    "carla",
					    "gpu-node17", "thinkpad", "Okoro"};

	write_whole("script", script, strlen(script));
	sh(0, "sh script adaeze gpu-node17.lab.test 'record -o t.rekern --device cpu'");
	sh(1, "sh script bjorn thinkpad 'check t.rekern " ON_3080 "'");
	ck_assert(has_text("t.rekern", "adaeze@"));
	assert_has(
		sh(0,
		   "rekern report $PWD/t.rekern t.check.rekern --ignore $PWD/bjorn-home/x" ALL_FORMS
			   UNPACK)
			.out,
		"What goes out");
	ck_assert(has_text("issue.md", "USER@HOST ~/x"));
	ck_assert(has_text("issue.md", " ~/'in put'\n"));
	assert_has(sh(128, "rekern check repro.zip").err, " ~/'in put'");
	for (size_t i = 0; i < RK_COUNT(names); i++)
		assert_stays_behind(names[i]);
	sh(1, "rekern replay repro.zip");
}
END_TEST

START_TEST(a_host_named_after_its_card_spoils_no_command)
{
	record("sh -c 'echo /home/data/set; tile count 10'");
	sh(0, "HOSTNAME=a100 rekern report t.rekern " ON_3080 " -o issue.md -o repro.zip");
	ck_assert(has_text("issue.md", "rekern record --device cpu:a100"));
	ck_assert(!has_text("issue.md", "USER"));
}
END_TEST

START_TEST(the_list_names_the_uploads_that_go_out)
{
	sh(0, "echo 1 >scale.txt; rekern record --device cpu -o t.rekern tile blend 32 scale.txt");
	check(1, "echo 100 >scale.txt;", "tile blend 32 scale.txt");
	assert_has(sh(0, "rekern report t.rekern t.check.rekern -o repro.zip").out,
		   "uploads   2 from the host, of up to 8 KiB in all");
}
END_TEST

START_TEST(no_data_leaves_out_tensors_and_code)
{
	struct result result;

	record("sh -c 'driver-api $FIXTURES/module.ptx'");
	sh(0, "sed s/mul.f32/add.f32/ $FIXTURES/module.ptx >bad.ptx");
	for (int omits = 0; omits < 2; omits++) {
		result = sh(
			0, "rekern report t.rekern --device cpu --code bad.ptx %s" ALL_FORMS UNPACK,
			omits ? "--no-data" : "");
		ck_assert_int_eq(!strstr(result.out, "\n  tensors "), omits);
		ck_assert_int_eq(!strstr(result.out, "\n  code "), omits);
		ck_assert_int_eq(!has_text("zip/failing.rekern", "add.f32"), omits);
		ck_assert_int_eq(!has_text("report.html", "\"cells\":"), omits);
	}
	assert_stays_behind(".entry");
	assert_number(sh(0, "rekern verify --json zip/reference.rekern"), "events", 0);
}
END_TEST

static const struct {
	const char *words;
	const char *message;
} refusals[] = {
	{"t.rekern", "report needs -o issue.md"},
	{"t.rekern -o issue.txt", "ends with .md, .html or .zip"},
	{"t.rekern -o a.md -o b.MD", "give one of each"},
	{"t.rekern -o absent/a.md", "cannot write absent/a.md"},
	{"old.zip -o old.zip", "-o would replace old.zip"},
	{"t.rekern t.rekern --steps 3 -o a.md", "is for a replay"},
	{"t.rekern --bisect t.rekern -o a.md", "is not the result of a bisection"},
	{"t.rekern " ON_3080 " --max-size 0.01 -o old.zip", "Raise --max-size"},
};

START_TEST(a_wrong_request_is_named_and_nothing_is_lost)
{
	record("tile count 10");
	sh(0, "rekern report t.rekern " ON_3080 " -o old.zip; cksum * >.before");
	for (size_t i = 0; i < RK_COUNT(refusals); i++)
		assert_has(sh(128, "rekern report %s", refusals[i].words).err, refusals[i].message);
	sh(0, "cksum * | diff .before -");
}
END_TEST

void add_reporting(SRunner *runner)
{
	TCase *tests = new_suite(runner, "reporting");

	tcase_add_test(tests, the_issue_starts_with_the_verdict_and_its_commands_work);
	ADD_ROWS(tests, a_verdict_ends_with_the_command_for_its_report, endings);
	tcase_add_test(tests, the_issue_fits_whatever_the_trace);
	tcase_add_test(tests, hostile_text_stays_text_in_markdown);
	tcase_add_test(tests, escape_codes_do_not_reach_the_terminal);
	tcase_add_test(tests, names_of_people_and_hosts_stay_behind);
	tcase_add_test(tests, a_host_named_after_its_card_spoils_no_command);
	tcase_add_test(tests, the_list_names_the_uploads_that_go_out);
	tcase_add_test(tests, no_data_leaves_out_tensors_and_code);
	tcase_add_test(tests, a_wrong_request_is_named_and_nothing_is_lost);
}
