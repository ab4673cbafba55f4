/* The verbs that read traces, and what all verbs do with bad input. */
#include "tests/support/steps.h"

#include "trace/container.h"

#include <stdlib.h>

#define GOLDEN "$SOURCE/fixtures/golden/format-1.rekern"

static const char *const readers[] = {
	"replay --device cpu",
	"verify",
	"show --step 5",
	"export --step 5 --buffer param0 -o x.npy",
};

static const struct {
	const char *make; /* the file `bad`, from t.rekern */
	int status;
	const char *message;
} bad_traces[] = {
	{"true", 128, "cannot open bad: No such file"},
	{"mkdir bad", 128, "is a folder"},
	{"mkfifo bad", 128, "a pipe"},
	{"touch bad", 128, "is empty"},
	{"echo 'loss 0.99' >bad", 128, "is not a rekern trace"},
	{"gzip <t.rekern >bad", 128, "Unpack it"},
	{"sed 's/\\r$//' t.rekern >bad", 128, "text-mode transfer"},
	{"head -c 20 t.rekern >bad", 128, "cut short within its header"},
	{"head -c -100 t.rekern >bad", 125, "cut short"},
	{"head -c -48 t.rekern >bad; head -c 4096 /dev/zero >>bad", 125, "cut short"},
	{"cat t.rekern t.rekern >bad", 128, "bytes follow its end"},
	{"cp t.rekern bad; printf 'x' | dd of=bad bs=1 seek=100 conv=notrunc", 128,
	 "fails its checksum"},
	{"head -c 3000 t.rekern >bad; tail -c +3002 t.rekern >>bad", 128, "is damaged"},
};

START_TEST(a_bad_trace_gets_a_message_that_names_the_cause)
{
	record("plumbing simple");
	sh(0, "%s", bad_traces[_i].make);
	for (size_t i = 0; i < RK_COUNT(readers); i++)
		assert_has(sh(bad_traces[_i].status, "rekern %s bad 2>&1", readers[i]).out,
			   bad_traces[_i].message);
}
END_TEST

START_TEST(replay_notices_damage_anywhere)
{
	struct rk_buf file;

	record("plumbing simple");
	file = read_whole("t.rekern");
	for (size_t at = 13; at < file.size; at += file.size / 40) {
		file.data[at] ^= 0x10;
		write_whole("bad", file.data, file.size);
		file.data[at] ^= 0x10;
		assert_has(sh(128, "rekern replay bad --device cpu").err, "bad is damaged");
	}
	rk_buf_free(&file);
}
END_TEST

/*
 * Copies t.rekern without its index, with one byte of one record changed and its checksums right.
 */
static void forge(uint64_t seed)
{
	struct rk_container from;
	struct rk_container to;
	struct rk_record record;
	struct rk_buf payload = {0};
	uint64_t count = 0;

	ck_assert(rk_container_open(&from, "t.rekern", false, NULL) == 0);
	ck_assert(rk_container_create(&to, "forged", NULL) == 0);
	for (uint64_t at = RK_FILE_HEADER_SIZE;
	     rk_container_header(&record, &from, at, NULL) == 0 &&
	     record.type != RK_RECORD_INDEX;) {
		ck_assert(rk_container_payload(&payload, &from, &record, NULL) == 0);
		at = rk_record_end(&record);
		if (record.type != RK_RECORD_CHUNK && count++ == seed % 10)
			payload.data[rk_mix(1, seed) % payload.size] =
				rk_mix(2, seed) >> seed % 3 * 28;
		record.flags = RK_RECORD_REQUIRED;
		ck_assert(rk_container_append(&to, &record, payload.data, payload.size, NULL) == 0);
	}
	rk_container_close(&from);
	rk_container_close(&to);
	rk_buf_free(&payload);
}

START_TEST(wrong_values_under_right_checksums_crash_nothing)
{
	sh(0, "rekern record --device cpu --steps 0:1 -o t.rekern plumbing pointers");
	for (uint64_t seed = 0; seed < 120; seed++) {
		forge(seed);
		sh(0,
		   "for verb in 'replay --device cpu --timeout 1' verify show 'show --step 0'; do"
		   " rekern $verb forged; case $? in 1 | 125 | 128) ;; *) exit 9 ;; esac; done");
	}
}
END_TEST

/* Its command is in fixtures/golden/README.md. Every later rekern must pass this unchanged. */
START_TEST(the_golden_trace_opens_whole)
{
	struct result result = sh(0, "rekern show --json " GOLDEN);

	ck_assert(number_at(result, "format") == 1 && number_at(result, "steps") == 6);
	ck_assert_str_eq(text_at(result, "device.name"), "cpu:a100");
	ck_assert_str_eq(text_at(result, "events.6.name"), "walk(Node*, Range, float**)");
	assert_has(result.out, "failed: CUDA_ERROR_INVALID_VALUE");
	assert_has(result.out, "gap: the kernels of a CUDA graph");
	sh(0, "rekern verify " GOLDEN);
	result = sh(0, "rekern replay --device cpu:hints=off --allow-gaps --exact --json " GOLDEN);
	ck_assert_int_eq(number_at(result, "steps.compared"), 6);
	ck_assert_str_eq(text_at(result, "verdict"), "identical");
}
END_TEST

START_TEST(the_golden_ops_summaries_and_times_open_whole)
{
	struct whole_steps steps =
		check_steps(SOURCE_FOLDER "/fixtures/golden/format-1-ops.rekern");

	ck_assert(steps.first == 6 && steps.count == 3 && steps.is_complete && !steps.gaps);
	sh(0, "cp $SOURCE/fixtures/golden/format-1-*.rekern .");
	assert_number(sh(1, "rekern check format-1-summary.rekern --json --device cpu -- " STEPPER
			    " kernels -w 2"),
		      "first_divergence.step", 2);
	sh(0, "rekern check format-1-summary.rekern --device cpu -- " STEPPER " kernels");
	sh(0, "rekern verify format-1-times.rekern && rekern export format-1-times.rekern -o "
	      "times.json");
	/* Each has a span on the host and one on the device. */
	ck_assert_str_eq(sh(0, "grep -o '\"fill\"' times.json | wc -l").out, "12\n");
}
END_TEST

START_TEST(show_lists_steps_and_buffers)
{
	record("plumbing simple");
	assert_has(sh(0, "rekern show t.rekern").out,
		   "     5  twice                            grid 2, block 128\n");
	assert_has(sh(0, "rekern show t.rekern --all").out,
		   "cuMemcpyHtoD_v2                  1 KiB");
	assert_has(sh(0, "rekern show t.rekern --step 3").out,
		   "param0       i32[256] (from the signature), changed, 6 to 6");
	assert_has(sh(128, "rekern show t.rekern --step 6").err, "has no step 6");
}
END_TEST

START_TEST(no_other_output_replaces_a_trace)
{
	static const char *const commands[] = {
		"export t.rekern --step 0 --buffer param0 -o other.rekern",
		"diff t.rekern other.rekern --junit other.rekern",
		"diff t.rekern missing.rekern --junit other.rekern",
	};

	record("plumbing simple");
	sh(0, "cp t.rekern other.rekern");
	for (size_t i = 0; i < RK_COUNT(commands); i++) {
		sh(128, "rekern %s", commands[i]);
		sh(0, "cmp t.rekern other.rekern");
	}
}
END_TEST

START_TEST(numpy_reads_what_export_writes)
{
	if (system("/usr/bin/python3 -c 'import numpy' 2>/dev/null") != 0)
		skip("it needs python3-numpy, which './dev setup --all' installs");
	record("sh -c 'plumbing simple; language floats'");
	sh(0, "rekern export t.process0.rekern --step 3 --buffer param0 -o after.npy &&"
	      "rekern export t.process0.rekern --step 3 --buffer param0 --before --dtype u8 -o "
	      "before.npy &&"
	      "rekern export t.process1.rekern --step 2 --buffer param0 -o floats.npy &&"
	      "rekern export t.process1.rekern --step 2 --buffer param2 -o bfloats.npy");
	sh(0,
	   "/usr/bin/python3 -c \"import numpy as n;"
	   "a, b, f, h = (n.load(x + '.npy') for x in ('after', 'before', 'floats', 'bfloats'));"
	   "assert a.dtype == n.int32 and list(a) == [6] * 256 and list(b) == [3, 0, 0, 0] * 256;"
	   "assert h.shape == (64,) and n.allclose(f, h, rtol=2**-8) and (f != h).any()\"");
}
END_TEST

static const struct {
	const char *arguments;
	const char *message;
} misuses[] = {
	{"", "Usage: rekern VERB"},
	{"reply t.rekern", "no verb 'reply'"},
	{"replay", "needs a trace file"},
	{"replay t.rekern t.rekern", "has no use for 't.rekern'"},
	{"replay t.rekern --fast", "has no option --fast"},
	{"replay t.rekern --device", "--device needs a value"},
	{"replay t.rekern --device ''", "an empty one"},
	{"replay t.rekern --exact=1", "--exact takes no value"},
	{"replay t.rekern --device cpu:a10", "no profile 'a10'"},
	{"replay t.rekern --device cuda:99", "there is no cuda:99"},
	{"replay t.rekern --steps 3-5", "--steps takes N, or A:B"},
	{"replay t.rekern --rtol -1", "not negative"},
	{"replay t.rekern --rtol 0,1", "not '0,1'"},
	{"replay t.rekern --exact --ulps 2", "--exact allows no difference"},
	{"replay t.rekern --device cpu -o notes.txt", "is not a trace, so it is left alone"},
	{"replay t.rekern --device cpu >/dev/full", "cannot write the results"},
	{"record", "needs a command"},
	{"record --device cpu -o notes.txt plumbing simple", "left alone"},
	{"record --device cpu -o no/such/t.rekern plumbing simple", "cannot create"},
	{"record --device cpu --stop-after soon true", "a time such as 60s"},
	{"record --device cpu --stop-after 0 true", "a time such as 60s"},
	{"record --device cpu --level fast true", "full, summary or timing"},
	{"export t.rekern --buffer param0 -o x", "needs --step"},
	{"export t.rekern --step 0 -o x", "buffers of step 0: param0"},
	{"export t.rekern --step 0 --buffer param0 -o t.rekern", "needs a new file"},
	{"export t.rekern --step 0 --buffer param0 --dtype float -o x", "--dtype takes"},
};

START_TEST(misuse_is_explained_and_harms_nothing)
{
	record("plumbing simple");
	sh(0, "echo precious >notes.txt");
	assert_has(sh(128, "rekern %s", misuses[_i].arguments).err, misuses[_i].message);
	sh(0, "grep -q precious notes.txt && rekern verify t.rekern");
}
END_TEST

START_TEST(devices_lists_the_profiles_as_emulated)
{
	assert_has(sh(0, "rekern devices | tr -s ' '").out,
		   "cpu:titan-x TITAN X (Pascal) (emulated) sm_61 28 48 KiB 12 GiB\n");
	ck_assert_uint_ge(json_array_size(at(sh(0, "rekern devices --json"), "devices")), 8);
}
END_TEST

START_TEST(progress_shows_on_a_terminal_only)
{
	record("plumbing simple");
	ck_assert_str_eq(sh(0, "rekern replay t.rekern --device cpu").err, "");
	assert_has(
		sh(0, "TERM=xterm script -qec 'rekern replay t.rekern --device cpu' /dev/null").out,
		"step 0, add\r");
}
END_TEST

void add_verbs(SRunner *runner)
{
	TCase *tests = new_suite(runner, "verbs");

	ADD_ROWS(tests, a_bad_trace_gets_a_message_that_names_the_cause, bad_traces);
	tcase_add_test(tests, replay_notices_damage_anywhere);
	tcase_add_test(tests, wrong_values_under_right_checksums_crash_nothing);
	tcase_add_test(tests, no_other_output_replaces_a_trace);
	tcase_add_test(tests, the_golden_ops_summaries_and_times_open_whole);
	tcase_add_test(tests, the_golden_trace_opens_whole);
	tcase_add_test(tests, show_lists_steps_and_buffers);
	tcase_add_test(tests, numpy_reads_what_export_writes);
	ADD_ROWS(tests, misuse_is_explained_and_harms_nothing, misuses);
	tcase_add_test(tests, devices_lists_the_profiles_as_emulated);
	tcase_add_test(tests, progress_shows_on_a_terminal_only);
}
