/* The options and the output of the verbs that give a verdict. */
#include "cli/cli.h"

#include <inttypes.h>

#define MAX_THREADS 4096

static void show_progress(double share_done, uint64_t step, const char *name, unsigned rerun)
{
	struct rk_label referee = {""};

	if (rerun)
		snprintf(referee.text, sizeof referee.text, ", measuring its noise (rerun %u)",
			 rerun);
	rk_progress("rekern: %.0f%%, step %" PRIu64 ", %s%s", 100 * share_done, step,
		    rk_short_name(name).text, referee.text);
}

static int read_tolerance(struct rk_tolerance *t, const struct rk_args *args, struct rk_error *err)
{
	int rc;

	t->exact = rk_arg(args, "exact");
	t->is_explicit = rk_arg(args, "rtol") || rk_arg(args, "atol") || rk_arg(args, "ulps");
	if (t->exact && t->is_explicit)
		return rk_fail(
			err, RK_EINVALID,
			"--exact allows no difference; drop it, or drop --rtol, --atol and --ulps");
	if ((rc = rk_arg_amount(&t->rtol, args, "rtol", err)) < 0 ||
	    (rc = rk_arg_amount(&t->atol, args, "atol", err)) < 0)
		return rc;
	return rk_arg_number(&t->ulps, args, "ulps", err);
}

static bool decides_tolerance(const char *option)
{
	static const char *const names[] = {"ignore", "rules", "exact", "rtol", "atol", "ulps"};

	return rk_is_one_of(option, names, RK_COUNT(names));
}

/* The reporter's tolerance holds for a zip, unless the user sets one. */
static void take_reporters_rules(struct rk_rules *rules, const struct rk_args *args)
{
	RK_EACH(given, &args->given)
		if (decides_tolerance(given->name))
			return;
	*rules = args->repro->rules;
	args->repro->rules = (struct rk_rules){0};
}

static bool is_setting(const char *text)
{
	static const char *const switches[] = {"tf32=", "onednn=", "cudnn=", "deterministic="};
	const char *value = strchr(text, '=');
	uint64_t threads;

	if (rk_starts_with(text, "threads="))
		return value[1] != '0' && rk_parse_u64(value + 1, &threads) &&
		       threads <= MAX_THREADS;
	for (size_t i = 0; i < RK_COUNT(switches); i++)
		if (rk_starts_with(text, switches[i]))
			return rk_streq(value, "=on") || rk_streq(value, "=off");
	return false;
}

static int read_words(const char **words, const struct rk_args *args, const char *option,
		      struct rk_error *err)
{
	size_t count = 0;

	RK_EACH(given, &args->given) {
		if (!rk_streq(given->name, option))
			continue;
		if (count == RK_MAX_PYTHON_WORDS)
			return rk_fail(err, RK_EINVALID, "--%s may be given %d times at most",
				       option, RK_MAX_PYTHON_WORDS);
		words[count++] = given->value;
	}
	return 0;
}

static int read_python(struct rk_python_options *python, const struct rk_args *args,
		       struct rk_error *err)
{
	int rc;

	if ((rc = read_words(python->modules, args, "allow-module", err)) < 0 ||
	    (rc = read_words(python->settings, args, "setting", err)) < 0)
		return rc;
	python->path = rk_arg(args, "python");
	python->is_required = python->path || python->modules[0] || python->settings[0];
	for (const char **setting = python->settings; *setting; setting++)
		if (!is_setting(*setting))
			return rk_fail(
				err, RK_EINVALID,
				"--setting takes threads=N, or one of tf32, onednn, cudnn and "
				"deterministic with =on or =off, not '%s'",
				*setting);
	return 0;
}

int rk_read_judging(struct rk_replay_options *options, struct rk_rules *rules,
		    const struct rk_args *args, struct rk_error *err)
{
	const char *path = rk_arg(args, "rules");
	int rc;

	options->rules = rules;
	options->allow_gaps = rk_arg(args, "allow-gaps");
	options->progress = show_progress;
	RK_EACH(given, &args->given) {
		if (rk_streq(given->name, "ignore") && !rk_vec_push(&rules->ignored, given->value))
			return rk_no_memory(err);
		if (rk_streq(given->name, "rules") && given->value != path)
			return rk_fail(err, RK_EINVALID, "--rules takes one file; join the two");
	}
	if ((rc = read_tolerance(&rules->tolerance, args, err)) < 0 ||
	    (rc = read_python(&options->python, args, err)) < 0 ||
	    (path && (rc = rk_read_rules(rules, path, err)) < 0) ||
	    (rc = rk_arg_amount(&options->timeout, args, "timeout", err)) < 0)
		return rc;
	if (rk_arg(args, "timeout") && options->timeout == 0)
		return rk_fail(err, RK_EINVALID, "--timeout takes a number of seconds above 0");
	if (args->repro)
		take_reporters_rules(rules, args);
	return 0;
}

/* With no --device, a GPU is looked for only if it could stand in for the reference's. */
int rk_read_stand_in(struct rk_diff_options *options, const struct rk_set *reference,
		     const struct rk_args *args, struct rk_error *err)
{
	options->insists_on_target = rk_arg(args, "device");
	options->has_target = options->insists_on_target ||
			      !rk_first_device(reference->members.items[0].trace).emulated;
	if (!options->has_target)
		return 0;
	return rk_target_find(&options->replay.target, rk_arg(args, "device"), err);
}

int rk_read_build(struct rk_replay_options *options, struct rk_build *build,
		  const struct rk_args *args, struct rk_error *err)
{
	int rc = 0;

	RK_EACH(given, &args->given)
		if (rc == 0 && rk_streq(given->name, "code"))
			rc = rk_build_add(options->build = build, given->value, err);
	return rc;
}

static bool is_about_python(const char *option)
{
	return rk_streq(option, "python") || rk_streq(option, "setting") ||
	       rk_streq(option, "allow-module");
}

void rk_add_judging_words(struct rk_buf *out, const struct rk_args *args)
{
	RK_EACH(given, &args->given)
		if (decides_tolerance(given->name) || rk_streq(given->name, "allow-gaps") ||
		    rk_streq(given->name, "timeout") || is_about_python(given->name))
			rk_add_option_words(out, given);
}

void rk_add_replay_words(struct rk_buf *out, const struct rk_args *args)
{
	RK_EACH(given, &args->given)
		if (rk_streq(given->name, "steps") || rk_streq(given->name, "code") ||
		    rk_streq(given->name, "first"))
			rk_add_option_words(out, given);
}

static void start_command(struct rk_buf *command, const char *verb,
			  const struct rk_verdict *verdict, const char *device)
{
	rk_buf_printf(command, "rekern %s", verb);
	rk_shell_word(command, verdict->trace_path);
	if (verdict->run_path)
		rk_shell_word(command, verdict->run_path);
	if (device)
		rk_add_option_words(command, &(struct rk_given){"device", device});
}

/* `explain` takes no other build, and with one trace it audits all that it is given. */
static void offer_explanation(struct rk_verdict *verdict, const struct rk_args *args,
			      const char *device)
{
	struct rk_buf command = {0};

	if (!verdict->diverged || verdict->has_causes || verdict->code_path)
		return;
	start_command(&command, "explain", verdict, device);
	if (!verdict->run_path)
		rk_buf_printf(&command, " --step %" PRIu64, verdict->first.step);
	rk_add_judging_words(&command, args);
	verdict->explain_command = rk_verdict_text(verdict, rk_buf_text(&command));
	rk_buf_free(&command);
}

void rk_offer_report(struct rk_verdict *verdict, const struct rk_args *args, const char *device)
{
	struct rk_buf command = {0};

	if (verdict->reproduction)
		return;
	offer_explanation(verdict, args, device);
	start_command(&command, "report", verdict, device);
	rk_add_replay_words(&command, args);
	rk_add_judging_words(&command, args);
	rk_buf_printf(&command, " %s", rk_report_outputs(verdict->diverged, args));
	verdict->report_command = rk_verdict_text(verdict, rk_buf_text(&command));
	rk_buf_free(&command);
}

const char *rk_report_outputs(bool has_diverged, const struct rk_args *args)
{
	if (args->repro)
		return has_diverged ? "-o reply.md -o reply.zip" : "-o reply.md";
	return has_diverged ? "-o issue.md -o repro.zip" : "-o issue.md";
}

void rk_start_judging(struct rk_verdict *verdict, const struct rk_rules *rules,
		      const struct rk_args *args)
{
	rk_verdict_start(verdict, args->operands[0]);
	verdict->tolerance = rules->tolerance;
	verdict->rules_path = rules->path;
}

/* An error is reported there too, so this may run before any input was looked at. */
static bool is_an_input(const char *path, const struct rk_args *args)
{
	RK_EACH(given, &args->given)
		if (!rk_streq(given->name, "junit") && rk_same_file(path, given->value))
			return true;
	for (char **operand = args->operands; operand && *operand; operand++)
		if (rk_same_file(path, *operand))
			return true;
	return false;
}

int rk_save_junit(const struct rk_args *args, int status, const char *summary, const char *text,
		  struct rk_error *err)
{
	const char *path = rk_arg(args, "junit");
	struct rk_junit_case result = {
		args->verb->name, args->operands && args->operands[0] ? args->operands[0] : "",
		status == RK_EXIT_DIVERGED ? "failure" : "error", summary, text};
	struct rk_output output;
	int rc;

	if (!path)
		return 0;
	if (is_an_input(path, args))
		return rk_fail(err, RK_EINVALID,
			       "--junit would replace %s, which is an input; give it another name",
			       path);
	if (status == RK_EXIT_SAME)
		result.problem = NULL;
	if ((rc = rk_open_result(&output, path, err)) < 0)
		return rc;
	rk_report_junit(output.file, &result);
	return rk_output_close(&output, 0, err);
}

static const char *summary_of(const struct rk_verdict *verdict)
{
	return verdict->causes.count ? verdict->causes.items[0].cause
				     : rk_conclusion_name(rk_conclude(verdict));
}

int rk_print_verdict(struct rk_verdict *verdict, const struct rk_rules *rules,
		     const struct rk_args *args, struct rk_error *err)
{
	static const int statuses[] = {
		[RK_IDENTICAL] = RK_EXIT_SAME,
		[RK_WITHIN_TOLERANCE] = RK_EXIT_SAME,
		[RK_DIVERGED] = RK_EXIT_DIVERGED,
		[RK_INCONCLUSIVE] = RK_EXIT_INCONCLUSIVE,
	};
	int status = verdict->causes.count ? RK_EXIT_DIVERGED : statuses[rk_conclude(verdict)];
	char *text;
	int rc;

	rk_mention_unused_rules(verdict, rules);
	if ((rc = rk_hidden_failure(err)) < 0)
		return rc;
	if (!(text = rk_report_text(verdict, false)))
		return rk_no_memory(err);
	rk_progress_clear();
	if (rk_arg(args, "json"))
		rc = rk_json_print(stdout, rk_report_json(verdict), err);
	else
		fputs(text, stdout);
	if (rc == 0)
		rc = rk_save_junit(args, status, summary_of(verdict), text, err);
	free(text);
	return rc < 0 ? rc : status;
}
