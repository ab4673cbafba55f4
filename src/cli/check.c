#include "cli/recording.h"

#include <inttypes.h>
#include <unistd.h>

struct check {
	const struct rk_args *args;
	struct rk_set reference;
	struct rk_rules rules;
	struct rk_diff_options judging;
	struct rk_job_options options;
	struct rk_member_path output;
	RK_VEC(char *) recorded_command;
	bool was_interrupted;
};

static bool user_agrees(const char *command)
{
	char answer[16] = "";

	fprintf(stderr,
		"The trace was recorded with this command:\n\n    %s\n\nRun it here? [y/N] ",
		command);
	return fgets(answer, sizeof answer, stdin) &&
	       (strcasecmp(answer, "y\n") == 0 || strcasecmp(answer, "yes\n") == 0);
}

/* A trace may come from a stranger, so its command is never run unseen. */
static int take_recorded_command(struct check *c, struct rk_trace *trace, struct rk_error *err)
{
	const struct rk_facts *facts = &rk_trace_summary(trace)->facts;
	struct rk_buf text = {0};
	bool ok = true;
	int rc = 0;

	rk_command_text(&text, facts);
	if (c->args->repro)
		rk_unquote_homes(&text);
	RK_EACH(fact, &facts->list)
		if (rk_streq(fact->name, "command"))
			ok = ok && rk_vec_push(&c->recorded_command, (char *)fact->value);
	if (!ok || text.failed || !rk_vec_push(&c->recorded_command, NULL))
		rc = rk_no_memory(err);
	else if (!text.size || rk_trace_fact(trace, "scrubbed") || !isatty(STDIN_FILENO) ||
		 !isatty(STDERR_FILENO))
		rc = rk_fail(
			err, RK_EINVALID,
			"check needs the command, since it runs none from a trace unasked. If you "
			"trust the recorded one, run: rekern check %s -- %s",
			c->args->operands[0], text.size ? rk_buf_text(&text) : "COMMAND");
	else if (!user_agrees(rk_buf_text(&text)))
		rc = rk_fail(err, RK_EINVALID, "nothing was run. Give your own command after --");
	c->options.command = c->recorded_command.items;
	rk_buf_free(&text);
	return rc;
}

static int name_output(struct check *c, struct rk_error *err)
{
	c->output = rk_named_beside(basename(c->args->operands[0]), ".check");
	c->options.output = rk_arg(c->args, "output") ? rk_arg(c->args, "output") : c->output.text;
	if (rk_would_replace(c->options.output, &c->reference))
		return rk_fail(err, RK_EINVALID,
			       "-o would replace the reference; give it another name");
	return rk_check_trace_output(c->options.output, err);
}

/* NULL if they differ, as with --last. Then each process goes by its own reference. */
static const char *common_steps(const struct rk_set *set)
{
	const struct rk_trace *model = set->members.items[0].trace;

	RK_EACH(member, &set->members)
		if (rk_selection_of(member->trace).first_step != rk_selection_of(model).first_step)
			return NULL;
	return rk_trace_fact(model, "steps");
}

static int prepare(struct check *c, struct rk_error *err)
{
	struct rk_job_options *o = &c->options;
	struct rk_trace *model;
	int rc;

	if ((rc = rk_read_judging(&c->judging.replay, &c->rules, c->args, err)) < 0 ||
	    (rc = rk_need_data(c->args, err)) < 0 ||
	    (rc = rk_open_set(&c->reference, c->args->operands[0], err)) < 0)
		return rc;
	model = c->reference.members.items[0].trace;
	o->command = c->args->operands + 1;
	o->reference = o->seed_source = &c->reference;
	o->route = RK_OUTPUT_TO_STDERR;
	o->steps = common_steps(&c->reference);
	o->only = rk_trace_fact(model, "only");
	o->iterations = rk_trace_fact(model, "iterations");
	o->ignores_ops = rk_trace_fact(model, "ops");
	if ((rc = rk_read_recording(o, model, c->args, err)) < 0 ||
	    (rc = name_output(c, err)) < 0 || (rc = rk_arg_device(&o->target, c->args, err)) < 0)
		return rc;
	if (o->is_timing)
		return rk_fail(err, RK_EINVALID,
			       "check compares results, and --level timing keeps none. Use 'rekern "
			       "record', and then 'rekern speed'");
	c->judging.replay.target = o->target;
	c->judging.has_target = true;
	return o->command[0] ? 0 : take_recorded_command(c, model, err);
}

static int compare(struct rk_verdict *verdict, struct check *c, struct rk_job *job,
		   struct rk_error *err)
{
	struct rk_set run;
	int rc;

	rk_summarize_job(job);
	rk_release_signals(&job->program);
	verdict->run_path = c->options.output;
	c->judging.is_one_rank = job->own.rank != RK_NO_RANK;
	c->was_interrupted = job->program.interrupted;
	if (!rk_arg(c->args, "python"))
		c->judging.replay.python.path =
			job->session->interpreter[0] ? job->session->interpreter : NULL;
	if ((rc = rk_open_job(&run, job, true, err)) == 0)
		rc = rk_diff(verdict, &c->reference, &run, &c->judging, err);
	rk_set_free(&run);
	return rc;
}

static int run_once(struct rk_verdict *verdict, struct check *c, struct rk_error *err)
{
	struct rk_job job;
	int rc;

	rk_verdict_free(verdict);
	rk_start_judging(verdict, &c->rules, c->args);
	if ((rc = rk_job_run(&job, &c->options, err)) == 0 && (rc = rk_job_seal(&job, err)) == 0)
		rc = compare(verdict, c, &job, err);
	if (c->options.hands_back_clocks)
		rk_remark(verdict, RK_REMARK_NOTE, 0, "",
			  "the program was also given the reference's first readings of its "
			  "clocks, so its timers may be wrong");
	rk_job_free(&job);
	return rc;
}

static bool has_kept_clocks(const struct rk_set *set)
{
	RK_EACH(member, &set->members)
		if (rk_trace_has_entries(member->trace, RK_ENTRY_CLOCK))
			return true;
	return false;
}

/* Other data that no file explains most often comes from a seed that was made of the clock. */
static bool needs_clocks(const struct rk_verdict *verdict, const struct check *c)
{
	return verdict->diverged && verdict->first.may_be_seed && !rk_arg(c->args, "clocks") &&
	       !c->judging.is_one_rank && !c->was_interrupted && has_kept_clocks(&c->reference);
}

static int run(const struct rk_args *args, struct rk_error *err)
{
	struct rk_verdict verdict = {0};
	struct check c = {args};
	int rc;

	if ((rc = prepare(&c, err)) == 0 && (rc = run_once(&verdict, &c, err)) == 0 &&
	    needs_clocks(&verdict, &c)) {
		rk_say("step %" PRIu64
		       " got other data, perhaps by a seed from the clock. So the program "
		       "runs once more, with the recorded clocks; --clocks real prevents that",
		       verdict.first.step);
		c.options.hands_back_clocks = true;
		rc = run_once(&verdict, &c, err);
	}
	if (rc == 0 && args->repro)
		rc = rk_doubt_unless_reproduced(&verdict, args->repro, &c.judging.replay, err);
	if (rc == 0) {
		rk_offer_report(&verdict, args, NULL);
		rc = rk_print_verdict(&verdict, &c.rules, args, err);
	}
	rk_verdict_free(&verdict);
	rk_vec_free(&c.recorded_command);
	rk_set_free(&c.reference);
	rk_rules_free(&c.rules);
	return rc;
}

const struct rk_verb rk_check_verb = {
	"check",
	"run a program again with the recorded seeds, and name where it leaves the trace",
	"Runs COMMAND on this machine's own files, with the seeds of TRACE, up to where\n"
	"TRACE ends. It saves that run, and compares the two. With no COMMAND it shows\n"
	"the recorded one, and asks. The program's output goes to stderr.\n"
	"Exit status: 0 same, 1 diverged, 125 inconclusive, 128 error.",
	RK_TAKES_TRACE_AND_COMMAND,
	(const struct rk_option[]){
		RK_DEVICE_OPTION,
		{"output", "FILE", "this run's trace; by default NAME.check.rekern", 'o'},
		{"level", "LEVEL", "full or summary; by default that of TRACE"},
		RK_CLOCKS_OPTION("by default as needed"),
		RK_JUDGING_OPTIONS,
		RK_MAX_SIZE_OPTION,
		RK_PATIENCE_OPTION,
		RK_NO_OUTPUT_OPTION,
		RK_JSON_OPTION,
		RK_JUNIT_OPTION,
		{0},
	},
	run,
};
