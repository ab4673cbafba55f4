/* The zip of `report`: what it is cut down to, and what a maintainer can do with it. */
#include "tests/support/support.h"

#include "repro/privacy.h"

#include "report/report.h"

#define ON_3080 "--device cpu:rtx3080"
#define SMALL " --max-size 0.5"
#define OTHER_WAY "OTHER_WAY=1"

/* Leaves the zip alone in the folder, and returns the reporter's verdict. */
static json_t *send_zip(const char *words)
{
	struct result result = sh(0, "rekern report --json -o r.zip %s", words);
	json_t *verdict = json_incref(result.json);

	ck_assert_msg(json_is_true(at(result, "has_reproducer")), "%s",
		      text_at(result, "about_zip"));
	sh(0, "find . -mindepth 1 ! -name r.zip ! -name '.std*' -delete");
	return verdict;
}

static void assert_same(struct result replayed, json_t *reported, const char *name)
{
	json_t *expected = json_object_get(json_object_get(reported, "first_divergence"), name);
	json_t *actual = json_object_get(at(replayed, "first_divergence"), name);

	ck_assert_msg(expected == actual || json_equal(expected, actual), "%s was %s, and is %s",
		      name, json_dumps(expected, JSON_ENCODE_ANY),
		      json_dumps(actual, JSON_ENCODE_ANY));
}

static struct result assert_reproduces(json_t *reported)
{
	static const char *const names[] = {"step",  "name",	 "kind",  "buffer",
					    "index", "expected", "actual"};
	struct result result = sh(1, "rekern replay r.zip --json");

	ck_assert(json_is_true(at(result, "reproduction.reproduced")));
	ck_assert(json_equal(json_object_get(json_object_get(reported, "device"), "arch"),
			     at(result, "device.arch")));
	for (size_t i = 0; i < RK_COUNT(names); i++)
		assert_same(result, reported, names[i]);
	if (rk_streq(text_at(result, "first_divergence.kind"), "sequence"))
		assert_same(result, reported, "error");
	json_decref(reported);
	return result;
}

static const struct {
	const char *command;
	const char *options;
} replays[] = {
	{"faulty nan", ON_3080},
	{"faulty out-of-bounds", ON_3080},
	{"faulty untyped", ON_3080},
	{"faulty arch-branch", "--device cpu:t4"},
	{"faulty uninitialized", "--device cpu:t4,fill=nan"},
	{"sh -c 'healthy; true'", "--device cpu:t4,fmad=off --exact"},
	{"sh -c 'driver-api $FIXTURES/module.ptx'", "--device cpu --code bad.ptx"},
};

START_TEST(a_replays_failure_comes_again_from_the_zip_alone)
{
	record(replays[_i].command);
	sh(0, "sed s/mul.f32/add.f32/ $FIXTURES/module.ptx >bad.ptx");
	assert_reproduces(send_zip(rk_path_of("t.rekern %s", replays[_i].options).text));
}
END_TEST

static const struct {
	const char *recorded;
	const char *variables;
	const char *checked;
} checks[] = {
	{"--device cpu:t4 two-ways flip", OTHER_WAY, "two-ways flip"},
	{"two-ways bad-renamed", OTHER_WAY, "two-ways bad-renamed"},
	{"two-ways bad-download", OTHER_WAY, "two-ways bad-download"},
	{"two-ways bad-order", OTHER_WAY, "two-ways bad-order"},
	{"two-ways bad-split", OTHER_WAY, "two-ways bad-split"},
	{"two-ways bad-removed", OTHER_WAY, "two-ways bad-removed"},
	{"two-ways bad-exit", OTHER_WAY, "two-ways bad-exit"},
	{"two-ways bad-fill", OTHER_WAY, "two-ways bad-fill"},
	{"--device cpu:t4 two-ways bad-short-grid", OTHER_WAY, "two-ways bad-short-grid"},
	{"--device cpu:a100,seed=1 learning", "", "--device cpu:a100,seed=2 learning-faulty"},
};

START_TEST(a_checks_failure_comes_again_from_the_zip_alone)
{
	sh(0, "rekern record --device cpu -o t.rekern %s", checks[_i].recorded);
	check(1, checks[_i].variables, checks[_i].checked);
	assert_reproduces(send_zip("t.rekern t.check.rekern"));
}
END_TEST

/* Two squares of 256 floats a side take 0.5 MB. The fault is in the tile at column 2 and row 4. */
static const struct {
	const char *name;
	const char *kept;
} large_steps[] = {
	{"blend", "holds 1 of the 64 blocks of step 0"},
	{"sums", "holds 8 of the 64 blocks of step 0"},
	{"assert", " of the 64 blocks of step 0"},
	{"cooperative", "holds step 0, with 256 bytes of its outputs"},
};

START_TEST(a_large_step_is_cut_to_what_fails)
{
	const char *name = large_steps[_i / 2].name;
	bool is_check = _i % 2;
	json_t *reported;

	sh(0, "cp $FIXTURES/tile . && rekern record --device cpu -o t.rekern ./tile %s 256", name);
	if (is_check)
		check(1, "", rk_path_of(ON_3080 " ./tile %s 256", name).text);
	reported = send_zip(is_check ? "t.rekern t.check.rekern" SMALL : "t.rekern " ON_3080 SMALL);
	assert_has(json_string_value(json_object_get(reported, "about_zip")),
		   large_steps[_i / 2].kept);
	ck_assert_int_lt(number_at((struct result){.json = reported}, "written.0.size"), 500000);
	assert_reproduces(reported);
	/* What was cut away is not why it fails. */
	sh(0, "rekern replay r.zip/reference.rekern --device cpu:a100");
}
END_TEST

START_TEST(the_tiles_first_element_is_the_one_quoted)
{
	struct result result;

	record("tile blend 256");
	result = assert_reproduces(send_zip("t.rekern " ON_3080 SMALL));
	assert_number(result, "first_divergence.index", 4 * 32 * 256 + 2 * 32);
	assert_number(result, "first_divergence.mismatches", 32 * 32);
}
END_TEST

START_TEST(a_changed_input_comes_with_its_hashes_and_its_upload)
{
	struct rk_hash hashes[] = {rk_hash_bytes("1\n", 2), rk_hash_bytes("100\n", 4)};
	struct result result;

	sh(0, "echo 1 >scale.txt; rekern record --device cpu -o t.rekern tile blend 256 scale.txt");
	check(1, "echo 100 >scale.txt;", "tile blend 256 scale.txt");
	result = assert_reproduces(send_zip("t.rekern t.check.rekern" SMALL));
	assert_text(result, "first_divergence.file", "scale.txt");
	assert_text(result, "first_divergence.manner", "100 times larger");
	assert_text(result, "changed_inputs.0.expected_hash", rk_hash_label(hashes[0]).text);
	assert_text(result, "changed_inputs.0.hash", rk_hash_label(hashes[1]).text);
	assert_text(sh(0, "rekern show --json r.zip/failing.rekern"), "events.0.kind", "copy");
}
END_TEST

static void send_wrong_count(void)
{
	record("tile count 10");
	json_decref(send_zip("t.rekern " ON_3080));
}

START_TEST(another_card_never_reads_as_healthy)
{
	struct result result;

	send_wrong_count();
	assert_has(sh(1, "rekern replay r.zip").out, "\nreproduced: step 7");
	result = sh(125, "rekern replay r.zip --device cpu:a100");
	assert_has(result.out, "\nnot reproduced here: step 7");
	ck_assert(!strstr(result.out, "identical"));
	sh(125, "rekern replay r.zip --device cpu:a100 --allow-gaps");
	sh(125, "rekern replay r.zip --ignore '*'");
	sh(125, "rekern replay r.zip --device cpu:a100 --code $FIXTURES/tile");
	sh(125, "rekern check r.zip --device cpu:a100 tile count 10");
	sh(1, "rekern check r.zip tile count 10");
}
END_TEST

START_TEST(a_fix_passes_where_the_reporters_code_fails)
{
	record("sh -c 'driver-api $FIXTURES/module.ptx'");
	sh(0, "sed s/mul.f32/add.f32/ $FIXTURES/module.ptx >bad.ptx");
	json_decref(send_zip("t.rekern --device cpu --code bad.ptx"));
	assert_has(sh(0, "rekern replay r.zip --code $FIXTURES/module.ptx").out,
		   "the reporter's own code does fail here");
}
END_TEST

/* The reporter's host asks for too much shared memory. */
START_TEST(the_same_build_is_no_fix_for_a_launch_that_the_host_chose)
{
	record("two-ways bad-shared");
	assert_text(check(1, OTHER_WAY, "two-ways bad-shared"), "first_divergence.kind",
		    "launch-failed");
	json_decref(send_zip("t.rekern t.check.rekern"));
	assert_has(sh(125, "rekern replay r.zip --code $FIXTURES/two-ways").out,
		   "'rekern check' tells");
	assert_has(sh(0, "rekern check r.zip two-ways bad-shared").out, "-o reply.md");
}
END_TEST

/* The tile that goes wrong is another one on a card with many SMs. */
START_TEST(other_failing_elements_are_another_failure)
{
	record("tile blend 128");
	json_decref(send_zip("t.rekern " ON_3080));
	assert_has(sh(1, "rekern replay r.zip --device cpu:rtx3090").out, "\nreproduced");
	assert_has(sh(1, "rekern replay r.zip --device cpu:rtx4090").out,
		   "Here other elements of that buffer fail");
}
END_TEST

START_TEST(a_replays_zip_keeps_its_story_when_it_is_reported_again)
{
	struct result result;

	sh(0, "echo 1 >scale.txt; rekern record --device cpu -o t.rekern tile blend 256 scale.txt");
	json_decref(send_zip("t.rekern " ON_3080 SMALL));
	result = sh(0, "rekern report r.zip --json -o again.md -o again.zip");
	ck_assert_uint_eq(json_array_size(at(result, "changed_inputs")), 0);
	assert_has(text_at(result, "about_zip"), "holds 1 of the 64 blocks");
	assert_has(sh(0, "cat again.md").out, "rekern replay ref.rekern --device cpu:rtx3080");
}
END_TEST

START_TEST(every_verb_opens_the_zip)
{
	struct result result;

	send_wrong_count();
	assert_has(sh(0, "rekern verify r.zip").out, "complete");
	assert_has(sh(0, "rekern show r.zip").out, "failing.rekern");
	assert_has(sh(0, "rekern show r.zip --step 7").out, "param");
	result = sh(0, "rekern env r.zip");
	assert_has(result.out, "A100");
	assert_has(result.out, "RTX 3080");
	assert_number(sh(1, "rekern diff r.zip --json"), "first_divergence.step", 7);
	sh(0, "rekern export r.zip --step 7 --buffer param0 -o a.npy &&"
	      "rekern export r.zip/failing.rekern --step 7 --buffer param0 -o b.npy &&"
	      "! cmp a.npy b.npy");
	assert_number(sh(0, "rekern report r.zip --json -o again.zip"), "first_divergence.step", 7);
	sh(1, "rekern replay again.zip");
	sh(0, "rekern record --device cpu --seeds-from r.zip tile count 1");
}
END_TEST

/* The H200 computed the reference, and then stands for the reporter's card. */
START_TEST(a_real_cards_trace_serves_on_either_side)
{
	struct result result;

	assert_reproduces(send_zip("$SOURCE/fixtures/real/h200-faulty.rekern " ON_3080));
	sh(0, "rekern replay $SOURCE/fixtures/real/h200-faulty.rekern " ON_3080 " -o t.rekern;"
	      "rekern report t.rekern $SOURCE/fixtures/real/h200-faulty.rekern -o r.zip");
	result = sh(1, "rekern replay r.zip --json");
	assert_number(result, "reproduction.reporter.arch", 90);
	assert_number(result, "device.arch", 90);
	assert_number(result, "device.sms", 132);
	ck_assert(json_is_true(at(result, "device.emulated")));
}
END_TEST

START_TEST(a_zip_without_data_says_why)
{
	record("tile count 10");
	sh(0, "rekern report t.rekern " ON_3080 " --no-data -o r.zip");
	assert_has(sh(125, "rekern replay r.zip").out, "it was made with --no-data");
	assert_has(sh(128, "rekern diff r.zip").err, "it was made with --no-data");
	assert_has(sh(0, "rekern env r.zip").out, "RTX 3080");
	assert_has(sh(0, "rekern report t.rekern --device cpu -o r.zip").out, "no step diverged");
	sh(125, "rekern replay r.zip");
	sh(0, "rekern record --device cpu -o t.rekern --level summary faulty nan");
	check(1, "", ON_3080 " faulty nan");
	sh(0, "rekern report t.rekern t.check.rekern -o r.zip");
	assert_has(sh(125, "rekern replay r.zip").out, "only summaries");
}
END_TEST

/* Python's zipfile makes each of these from a good zip. */
static const struct {
	const char *change;
	const char *message;
} bad_zips[] = {
	{"z.writestr('../outside', 'x')", "holds the path '../outside'"},
	{"z.writestr('a/../../outside', 'x')", "holds the path"},
	{"z.writestr('..\\\\\\\\outside', 'x')", "holds the path"},
	{"z.writestr('/outside', 'x')", "holds the path"},
	{"z.writestr('zeros', bytes(128 << 20))", "would unpack to over"},
	{"[z.writestr(str(i), 'x') for i in range(70)]", "holds over 64 files"},
	{"z.getinfo('failing.rekern').file_size = 9; z.comment = b'x'", "more than it says"},
	{"z.getinfo('failing.rekern').CRC ^= 1; z.comment = b'x'", "is a damaged zip"},
	{"z.filelist.pop(); z.comment = b'x'", "has no failing.rekern"},
	{"d = z.read('failing.rekern'); z.filelist.pop(); z.writestr('failing.rekern', d[:-99])",
	 "is cut short"},
	{"z.filelist.pop(3); z.writestr('manifest.json', '[]')", "is not as rekern writes it"},
	{"z.filelist.pop(3); z.writestr('manifest.json', json.dumps(dict(format=2)))",
	 "Use a newer rekern"},
};

START_TEST(a_harmful_or_broken_zip_is_refused)
{
	send_wrong_count();
	sh(0, "mkdir in");
	for (size_t i = 0; i < RK_COUNT(bad_zips); i++) {
		sh(0,
		   "cp r.zip in && python3 -W ignore -c \"import json, zipfile;"
		   "z = zipfile.ZipFile('in/r.zip', 'a', zipfile.ZIP_DEFLATED); %s; z.close()\"",
		   bad_zips[i].change);
		assert_has(sh(128, "cd in; rekern replay r.zip").err, bad_zips[i].message);
		assert_has(sh(128, "cd in; rekern show r.zip").err, bad_zips[i].message);
	}
	ck_assert_str_eq(sh(0, "find . -type f ! -name '.std*' | sort").out,
			 "./in/r.zip\n./r.zip\n");
	assert_has(sh(128, "head -c 3000 r.zip >cut.zip; rekern replay cut.zip").err,
		   "Download it again");
}
END_TEST

START_TEST(a_zip_replaces_what_a_link_leads_to)
{
	record("plumbing simple");
	sh(0, "echo old >real; ln -s real r.zip; rekern report t.rekern t.rekern -o r.zip");
	sh(0, "test -L r.zip && grep -q ^PK real");
}
END_TEST

START_TEST(the_golden_zip_still_reproduces)
{
	struct result result = sh(1, "rekern replay $SOURCE/fixtures/golden/format-1.zip --json");

	ck_assert(json_is_true(at(result, "reproduction.reproduced")));
	assert_number(result, "first_divergence.index", 8 * 32 * 512 + 4 * 32);
	sh(0, "rekern verify $SOURCE/fixtures/golden/format-1.zip");
}
END_TEST

/* "/home/al/k", as nvcc, LLVM and a cubin's copy of its PTX spell it. */
#define SPELLED(before, between) before "47,104,111,109,101,47,97" between "108,47,107"
#define CROSSED(before, between) before "47,88 ,88 ,88 ,88 ,47,88" between "88 ,47,107"
#define SPELLING(before, between)                                  \
	{                                                          \
		SPELLED(before, between), CROSSED(before, between) \
	}

static const char spellings[][2][96] = {
	SPELLING(".b8 s[10] = {", ", "),
	SPELLING(".b32 7\n.b8 0\n.b8 ", "\n.b8 "),
	SPELLING(".b8\t", " // DW_AT_name 1\n\t.b8 "),
	SPELLING(".b8 ", "\0.b8 "),
};

START_TEST(a_home_that_ptx_spells_in_numbers_is_crossed_out)
{
	char code[sizeof spellings[0][0]];
	struct rk_privacy privacy = {0};

	memcpy(code, spellings[_i][0], sizeof code);
	ck_assert(rk_redact_code(&privacy, (uint8_t *)code, sizeof code));
	ck_assert_mem_eq(code, spellings[_i][1], sizeof code);
	rk_privacy_free(&privacy);
}
END_TEST

/* Looking back from each name to the start of such a word would take minutes. */
START_TEST(a_very_long_word_is_redacted_quickly)
{
	struct rk_privacy privacy = {0};
	struct rk_buf text = {0};

	ck_assert(
		rk_vec_push(&privacy.names, (struct rk_private_name){RK_PRIVATE_USER, "1111", 4}));
	while (text.size < 2 * RK_MIB)
		rk_buf_printf(&text, "%s", _i ? "1111." : "11111;");
	ck_assert(!rk_redact_code(&privacy, text.data, text.size));
	rk_buf_free(&text);
	rk_privacy_free(&privacy);
}
END_TEST

void add_reproducing(SRunner *runner)
{
	TCase *tests = new_suite(runner, "reproducing");

	ADD_ROWS(tests, a_replays_failure_comes_again_from_the_zip_alone, replays);
	ADD_ROWS(tests, a_checks_failure_comes_again_from_the_zip_alone, checks);
	tcase_add_loop_test(tests, a_large_step_is_cut_to_what_fails, 0,
			    2 * (int)RK_COUNT(large_steps));
	tcase_add_test(tests, the_tiles_first_element_is_the_one_quoted);
	tcase_add_test(tests, a_changed_input_comes_with_its_hashes_and_its_upload);
	tcase_add_test(tests, another_card_never_reads_as_healthy);
	tcase_add_test(tests, a_fix_passes_where_the_reporters_code_fails);
	tcase_add_test(tests, the_same_build_is_no_fix_for_a_launch_that_the_host_chose);
	tcase_add_test(tests, other_failing_elements_are_another_failure);
	tcase_add_test(tests, a_replays_zip_keeps_its_story_when_it_is_reported_again);
	tcase_add_test(tests, every_verb_opens_the_zip);
	tcase_add_test(tests, a_real_cards_trace_serves_on_either_side);
	tcase_add_test(tests, a_zip_without_data_says_why);
	tcase_add_test(tests, a_harmful_or_broken_zip_is_refused);
	tcase_add_test(tests, a_zip_replaces_what_a_link_leads_to);
	tcase_add_test(tests, the_golden_zip_still_reproduces);
	ADD_ROWS(tests, a_home_that_ptx_spells_in_numbers_is_crossed_out, spellings);
	tcase_add_loop_test(tests, a_very_long_word_is_redacted_quickly, 0, 2);
}
