#include "cli/cli.h"

#include "base/io.h"
#include "bisect/bisect.h"

#include <inttypes.h>

#define DEFAULT_CONFIDENCE 0.99
#define MAX_REPEATS 10000
#define DEFAULT_PAIRS 100

struct request {
	const struct rk_args *args;
	struct rk_bisect_options options;
	struct rk_set reference;
	struct rk_arena arena;
};

static bool add(struct request *r, struct rk_words *words, const char *word)
{
	return rk_vec_push(&words->list, rk_arena_copy(&r->arena, word, strlen(word))) &&
	       !r->arena.failed;
}

static bool is_for_tests(const char *name)
{
	static const struct rk_option options[] = {RK_DEVICE_OPTION, RK_JUDGING_OPTIONS};

	for (size_t i = 0; i < RK_COUNT(options); i++)
		if (rk_streq(options[i].name, name))
			return true;
	return false;
}

/* The tests run in another folder. */
static bool pass_on(struct request *r, const struct rk_given *given)
{
	struct rk_path value = rk_path_of("%s", given->value);

	if (rk_streq(given->name, "rules") && !realpath(given->value, value.text))
		return false;
	/* A virtual environment's Python is a link that must not be followed. */
	if (rk_streq(given->name, "python") && strchr(given->value, '/') &&
	    given->value[0] != '/' && realpath(".", value.text))
		value = rk_path_of("%s/%s", value.text, given->value);
	return add(r, &r->options.passed, rk_path_of("--%s", given->name).text) &&
	       (!value.text[0] || add(r, &r->options.passed, value.text));
}

static bool read_lists(struct request *r)
{
	struct rk_bisect_options *o = &r->options;
	bool ok = true;

	RK_EACH(given, &r->args->given) {
		struct rk_path path = rk_path_of(
			"%s", given->value + (rk_starts_with(given->value, "./") ? 2 : 0));

		while (rk_ends_with(path.text, "/") && path.text[1])
			path.text[strlen(path.text) - 1] = '\0';
		if (rk_streq(given->name, "code"))
			ok = ok && add(r, &o->code, given->value);
		else if (rk_streq(given->name, "link"))
			ok = ok && add(r, &o->links, path.text);
		else if (rk_streq(given->name, "path"))
			ok = ok && add(r, &o->range.paths, path.text);
		else if (is_for_tests(given->name))
			ok = ok && pass_on(r, given);
	}
	return ok;
}

/* 99, 99% or 0.99. */
static int read_confidence(double *confidence, const char *text, struct rk_error *err)
{
	double value = 0;

	*confidence = DEFAULT_CONFIDENCE;
	if (!text)
		return 0;
	rk_parse_amount(rk_path_of("%.*s", (int)strcspn(text, "%"), text).text, &value);
	*confidence = value > 1 ? value / 100 : value;
	if (*confidence <= 0.5 || *confidence >= 1)
		return rk_fail(err, RK_EINVALID,
			       "--confidence takes a percentage above 50 and below 100, not '%s'",
			       text);
	return 0;
}

static int read_numbers(struct rk_bisect_options *o, const struct rk_args *args,
			struct rk_error *err)
{
	uint64_t repeats = 0;
	uint64_t jobs = 1;
	int rc;

	if ((rc = rk_arg_number(&jobs, args, "jobs", err)) < 0 ||
	    (rc = rk_arg_number(&repeats, args, "repeat", err)) < 0 ||
	    (rc = rk_arg_amount(&o->test_seconds, args, "run-timeout", err)) < 0)
		return rc;
	if (jobs < 1 || jobs > RK_MAX_JOBS)
		return rk_fail(err, RK_EINVALID, "--jobs takes a number from 1 to %d", RK_MAX_JOBS);
	if (rk_arg(args, "repeat") && (repeats < 1 || repeats > MAX_REPEATS))
		return rk_fail(err, RK_EINVALID, "--repeat takes a number from 1 to %d",
			       MAX_REPEATS);
	o->jobs = jobs;
	o->repeats = repeats;
	return read_confidence(&o->confidence, rk_arg(args, "confidence"), err);
}

static int read_slowdown(struct rk_bisect_options *o, const struct rk_args *args,
			 struct rk_error *err)
{
	const char *ratio = rk_arg(args, "slower-than");
	size_t fewest = rk_sequential_minimum(o->confidence);

	if (!ratio)
		return 0;
	if (!rk_parse_amount(ratio, &o->slower_than) || o->slower_than <= 1)
		return rk_fail(
			err, RK_EINVALID,
			"--slower-than takes a ratio above 1, such as 1.1 for 10%%, not '%s'",
			ratio);
	if (args->repro)
		return rk_fail(
			err, RK_EINVALID,
			"--slower-than needs a trace, since the step of a reproducer is cut down");
	o->max_pairs = o->repeats ? o->repeats : DEFAULT_PAIRS;
	if (o->max_pairs < fewest)
		return rk_fail(
			err, RK_EINVALID,
			"it takes %zu pairs of runs to be %g%% sure. Raise --repeat, or lower "
			"--confidence",
			fewest, 100 * o->confidence);
	return 0;
}

/* Behind a launcher, the GPU may be on another machine. */
static int check_device(struct rk_bisect_options *o, const struct rk_args *args,
			struct rk_error *err)
{
	const char *name = rk_arg(args, "device");
	struct rk_target target = {0};
	int rc = 0;

	if (!o->launcher)
		rc = rk_arg_device(&target, args, err);
	else if (name)
		rc = rk_device_spec_parse(&target.spec, name, err);
	o->device = name;
	o->counts_work = target.spec.switches.counts_work;
	o->is_emulated = target.spec.is_cpu || (args->repro && !name);
	return rc;
}

/* Mistakes in the options of the tests are found now, and not after the first build. */
static int check_judging(const struct rk_args *args, struct rk_error *err)
{
	struct rk_rules rules = {0};
	int rc = rk_read_judging(&(struct rk_replay_options){0}, &rules, args, err);

	rk_rules_free(&rules);
	return rc;
}

static int read_request(struct request *r, struct rk_error *err)
{
	const struct rk_args *args = r->args;
	struct rk_bisect_options *o = &r->options;
	bool seeks_fix = rk_arg(args, "fixed");
	int rc;

	*o = (struct rk_bisect_options){
		.trace = args->operands[0],
		.reference = &r->reference,
		.repo = rk_arg(args, "repo") ? rk_arg(args, "repo") : ".",
		.range = {rk_arg(args, seeks_fix ? "bad" : "good"),
			  rk_arg(args, seeks_fix ? "good" : "bad"), rk_arg(args, "first-parent")},
		.seeks_fix = seeks_fix,
		.build = rk_arg(args, "build"),
		.launcher = rk_arg(args, "launcher"),
		.work = rk_arg(args, "work"),
		.command = args->operands + 1,
		.say = rk_say,
	};
	if (!o->range.old_end || !o->range.new_end)
		return rk_fail(err, RK_EINVALID,
			       "bisect needs --good REV, which matches the trace, and --bad REV, "
			       "which does not");
	if (!o->command[0] && !rk_arg(args, "code"))
		return rk_fail(err, RK_EINVALID,
			       "bisect needs a command after --, or the file with the kernels as "
			       "--code FILE");
	if ((rc = read_numbers(o, args, err)) < 0 || (rc = read_slowdown(o, args, err)) < 0 ||
	    (rc = check_judging(args, err)) < 0 || (rc = rk_need_data(args, err)) < 0 ||
	    (rc = rk_open_set(&r->reference, o->trace, err)) < 0 ||
	    (rc = check_device(o, args, err)) < 0)
		return rc;
	if (rk_arg(args, "code") && rk_trace_is_summary(r->reference.members.items[0].trace))
		return rk_fail(err, RK_EINVALID,
			       "%s holds summaries, and --code needs data. Give only the command",
			       o->trace);
	return read_lists(r) ? 0 : rk_no_memory(err);
}

static void spell_search(struct rk_buf *out, const struct rk_args *args)
{
	rk_buf_printf(out, "rekern bisect");
	rk_shell_word(out, args->operands[0]);
	RK_EACH(given, &args->given)
		if (!rk_streq(given->name, "json") && !rk_streq(given->name, "junit") &&
		    !rk_streq(given->name, "work"))
			rk_add_option_words(out, given);
	if (args->operands[1])
		rk_shell_word(out, "--");
	for (char **word = args->operands + 1; *word; word++)
		rk_shell_word(out, *word);
}

static struct rk_path result_path(const struct rk_bisection *b)
{
	return rk_path_of("%s/result.json", b->work.text);
}

static void spell_report(struct rk_buf *out, const struct rk_bisection *b,
			 const struct rk_args *args)
{
	const char *device =
		json_string_value(json_object_get(json_object_get(b->verdict, "device"), "name"));
	bool has_run = b->evidence.text[0] && !b->evidence_is_code;

	rk_buf_printf(out, "rekern report");
	rk_shell_word(out, args->operands[0]);
	if (has_run)
		rk_shell_word(out, rk_evidence_file(b->evidence.text, b->options, RK_NO_CODE).text);
	else if (device)
		rk_add_option_words(out, &(struct rk_given){"device", device});
	for (size_t i = 0; b->evidence.text[0] && !has_run && i < b->options->code.list.count; i++)
		rk_add_option_words(
			out,
			&(struct rk_given){"code",
					   rk_evidence_file(b->evidence.text, b->options, i).text});
	if (!has_run)
		rk_buf_printf(out, " --steps %" PRIu64, b->shown.step);
	rk_add_judging_words(out, args);
	rk_add_option_words(out, &(struct rk_given){"bisect", result_path(b).text});
	rk_buf_printf(out, " %s", rk_report_outputs(true, args));
}

/* `report` takes it from there. */
static int save_result(struct rk_bisection *b, const struct rk_args *args, struct rk_error *err)
{
	struct rk_buf commands[2] = {0};
	json_t *json = NULL;
	char *text = NULL;
	int rc;

	spell_search(&commands[0], args);
	b->command = rk_arena_copy(&b->arena, commands[0].data, commands[0].size);
	if (!b->options->slower_than) {
		spell_report(&commands[1], b, args);
		b->report_command = rk_arena_copy(&b->arena, commands[1].data, commands[1].size);
	}
	b->arena.failed |= commands[0].failed || commands[1].failed;
	if (!b->arena.failed && (json = rk_bisection_json(b)))
		text = json_dumps(json, JSON_INDENT(2));
	rc = text ? rk_replace_file(result_path(b).text, text, err) : rk_no_memory(err);
	free(text);
	json_decref(json);
	rk_buf_free(&commands[0]);
	rk_buf_free(&commands[1]);
	return rc;
}

/* A new string, or NULL. */
static char *text_of(const struct rk_bisection *b)
{
	struct rk_printout printout;

	if (!rk_printout_open(&printout))
		return NULL;
	rk_bisection_text(printout.out, b);
	return rk_printout_close(&printout, "\n\t");
}

/* For CI, finding a commit is a failure of the library, though bisect has done its job. */
static int report(const struct rk_bisection *b, const struct rk_args *args, struct rk_error *err)
{
	bool has_one = b->candidates.count == 1;
	char *text = text_of(b);
	int rc = 0;

	if (!text)
		return rk_no_memory(err);
	if (rk_arg(args, "json"))
		rc = rk_json_print(stdout, rk_bisection_json(b), err);
	else
		fputs(text, stdout);
	if (rc == 0)
		rc = rk_save_junit(args, b->options->seeks_fix ? RK_EXIT_SAME : RK_EXIT_DIVERGED,
				   rk_path_of("%.*s", (int)strcspn(text, "\n"), text).text, text,
				   err);
	free(text);
	if (rc < 0)
		return rc;
	return has_one ? RK_EXIT_SAME : RK_EXIT_INCONCLUSIVE;
}

static int run(const struct rk_args *args, struct rk_error *err)
{
	struct rk_bisection result = {0};
	struct request r = {args};
	int rc;

	if ((rc = read_request(&r, err)) == 0 && (rc = rk_bisect(&result, &r.options, err)) == 0 &&
	    (rc = save_result(&result, args, err)) == 0)
		rc = report(&result, args, err);
	rk_bisection_free(&result);
	rk_vec_free(&r.options.code.list);
	rk_vec_free(&r.options.links.list);
	rk_vec_free(&r.options.passed.list);
	rk_vec_free(&r.options.range.paths.list);
	rk_set_free(&r.reference);
	rk_arena_free(&r.arena);
	return rc;
}

const struct rk_verb rk_bisect_verb = {
	"bisect",
	"find the commit at which a library stopped matching a trace, or became slower",
	"Builds commits in a separate tree, and tests each against TRACE: by 'check' with\n"
	"COMMAND, or by replaying the kernels of --code. --build, --code and COMMAND start\n"
	"from the top of that tree. Run it again to resume after an interruption.\n"
	"With --slower-than, it times each commit in turns with --good instead.\n"
	"Exit status: 0 one commit is named, 125 there are several candidates, 128 error.",
	RK_TAKES_TRACE_AND_COMMAND,
	(const struct rk_option[]){
		{"good", "REV", "a commit that matches the trace"},
		{"bad", "REV", "one that does not"},
		{"repo", "DIR", "the repository; by default that of the working folder"},
		{"build", "CMD", "a shell command that builds the tree"},
		{"code", "FILE", "replay the kernels of this file; may be repeated"},
		{"slower-than", "RATIO",
		 "a commit is bad if it takes so many times as long as --good"},
		{"fixed", NULL, "find the commit that ended the fault; --bad is then the older"},
		{"first-parent", NULL, "take each merged branch as one commit"},
		{"path", "PATH", "suspect only the commits that touch it; may be repeated"},
		{"link", "PATH",
		 "link this untracked file or folder into the tree; may be repeated"},
		{"work", "DIR", "for the trees and logs; by default in ~/.cache/rekern"},
		{"jobs", "N", "test so many commits at once", 'j'},
		{"launcher", "CMD", "goes before each build and test, such as 'srun --gres=gpu:1'"},
		{"repeat", "N",
		 "runs of --bad, to see whether results vary; 4. For times, the most pairs; 100"},
		{"confidence", "P", "when results vary, how sure to be; 99%"},
		{"run-timeout", "SECS", "after which a test counts as hung"},
		RK_DEVICE_OPTION,
		RK_JUDGING_OPTIONS,
		RK_JSON_OPTION,
		RK_JUNIT_OPTION,
		{0},
	},
	run,
};
