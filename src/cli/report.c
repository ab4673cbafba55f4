#include "cli/report.h"

#include "base/io.h"
#include "cli/comparison.h"
#include "explain/explain.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

struct request {
	const struct rk_args *args;
	const char *paths[RK_FORMS];
	uint64_t most_bytes; /* of the zip */
	struct rk_diff_options options;
	struct rk_rules rules;
	struct rk_build build;
	struct rk_machine here;
	struct rk_set sets[RK_SIDES];
	struct rk_verdict verdict;
	struct rk_privacy privacy;
	struct rk_buf words;
	struct rk_dossier dossier;
	struct rk_repro repro;
};

/* The request */

static enum rk_report_form form_of(const char *path)
{
	static const struct {
		const char *ending;
		enum rk_report_form form;
	} endings[] = {{".zip", RK_FORM_ZIP},
		       {".md", RK_FORM_ISSUE},
		       {".markdown", RK_FORM_ISSUE},
		       {".html", RK_FORM_PAGE},
		       {".htm", RK_FORM_PAGE}};
	const char *ending = strrchr(basename(path), '.');

	for (size_t i = 0; ending && i < RK_COUNT(endings); i++)
		if (strcasecmp(ending, endings[i].ending) == 0)
			return endings[i].form;
	return RK_FORMS;
}

/* A comparison may take long, so what is wrong with a name is found before it. */
static int add_output(struct request *r, const char *path, struct rk_error *err)
{
	struct rk_path folder = rk_path_of("%.*s.", (int)(basename(path) - path), path);
	enum rk_report_form form = form_of(path);
	struct stat status;

	if (form == RK_FORMS)
		return rk_fail(err, RK_EINVALID,
			       "-o takes a name that ends with .md, .html or .zip, not '%s'", path);
	if (r->paths[form])
		return rk_fail(err, RK_EINVALID, "%s and %s are of one kind; give one of each",
			       r->paths[form], path);
	for (char **trace = r->args->operands; *trace; trace++)
		if (rk_same_file(path, *trace) ||
		    rk_starts_with(*trace, rk_path_of("%s/", path).text))
			return rk_fail(err, RK_EINVALID,
				       "-o would replace %s; give it another name", *trace);
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return rk_fail(err, RK_EINVALID, "%s is no plain file; give -o another name", path);
	if (access(folder.text, W_OK) < 0)
		return rk_fail(err, RK_EIO, "cannot write %s: %s", path, strerror(errno));
	r->paths[form] = path;
	return 0;
}

static int read_outputs(struct request *r, struct rk_error *err)
{
	int rc;

	r->most_bytes = RK_MAX_ZIP_BYTES;
	rc = rk_arg_size(&r->most_bytes, r->args, "max-size", err);
	RK_EACH(given, &r->args->given)
		if (rc == 0 && rk_streq(given->name, "output"))
			rc = add_output(r, given->value, err);
	if (rc == 0 && !rk_arg(r->args, "output"))
		return rk_fail(
			err, RK_EINVALID,
			"report needs -o issue.md, -o report.html or -o repro.zip, or several");
	return rc;
}

/* An author's address is of no use there. */
static int read_bisection(struct request *r, struct rk_error *err)
{
	const char *path = rk_arg(r->args, "bisect");
	struct rk_buf text = {0};
	const char *address;
	json_t *author;
	json_t *json;
	int rc;

	if (!path || (rc = rk_read_file(&text, path, err)) < 0)
		return path ? rc : 0;
	json = r->dossier.bisection = json_loads(rk_buf_text(&text), 0, NULL);
	rk_buf_free(&text);
	if (!json_is_array(json_object_get(json, "candidates")))
		return rk_fail(
			err, RK_EINVALID,
			"%s is not the result of a bisection. --bisect takes the result.json in "
			"its work folder, or what 'rekern bisect --json' prints",
			path);
	author = json_object_get(json_object_get(json, "commit"), "author");
	if (json_is_string(author) && (address = strstr(json_string_value(author), " <")))
		json_string_setn(author, json_string_value(author),
				 address - json_string_value(author));
	return 0;
}

/* The comparison */

static int replay(struct request *r, struct rk_error *err)
{
	struct rk_replay_options *o = &r->options.replay;
	struct rk_replay_options keeping;
	int rc;

	o->stops_at_first = rk_arg(r->args, "first");
	if ((rc = rk_arg_steps(&o->first_step, &o->end_step, r->args, err)) < 0 ||
	    (rc = rk_read_build(o, &r->build, r->args, err)) < 0 ||
	    (rc = rk_open_set(&r->sets[RK_REF], r->args->operands[0], err)) < 0 ||
	    (rc = rk_arg_device(&o->target, r->args, err)) < 0 ||
	    (rc = rk_describe_for_replay(&r->here, o, err)) < 0)
		return rc;
	r->dossier.subject.kind = o->build ? RK_CASE_BUILD : RK_CASE_DEVICE;
	keeping = *o;
	keeping.kept = &r->sets[RK_RUN];
	keeping.keeps_only_first = true;
	return rk_replay_operand(&r->verdict, &r->sets[RK_REF], &keeping, r->args, err);
}

static int compare_runs(struct request *r, struct rk_error *err)
{
	char **paths = r->args->operands;
	struct rk_buf others = {0};
	int rc = 0;

	rk_add_replay_words(&others, r->args);
	if (others.size)
		rc = rk_fail(err, RK_EINVALID, "'%s' is for a replay; give it one trace",
			     rk_buf_text(&others));
	rk_buf_free(&others);
	if (rc < 0 || (rc = rk_need_data(r->args, err)) < 0 ||
	    (rc = rk_open_pair(r->sets, r->args, err)) < 0 ||
	    (rc = rk_read_stand_in(&r->options, &r->sets[RK_REF], r->args, err)) < 0)
		return rc;
	r->dossier.subject.kind = RK_CASE_RUN;
	r->verdict.run_path = paths[1] ? paths[1] : paths[0];
	rc = rk_diff(&r->verdict, &r->sets[RK_REF], &r->sets[RK_RUN], &r->options, err);
	if (rc == 0 && r->args->repro)
		rc = rk_doubt_on_a_like_card(&r->verdict, r->args->repro, r->options.replay, err);
	return rc;
}

static struct rk_trace *trace_in(const struct rk_set *set, const struct rk_verdict *verdict,
				 struct rk_role role)
{
	RK_EACH(member, &set->members)
		if (verdict->diverged && rk_is_same_role(member->role, role))
			return member->trace;
	return set->members.items[0].trace;
}

/* A run may have been on another machine. A GPU here stands for its card if it is of that kind. */
static int find_failing_device(struct rk_target *target, struct rk_trace *run, struct rk_error *err)
{
	struct rk_device_info card = rk_first_device(run);

	if (!card.emulated && rk_target_find(target, "cuda:0", NULL) == 0 &&
	    target->info.arch == card.arch)
		return 0;
	return rk_target_like(target, &card, err);
}

static int describe_case(struct request *r, struct rk_error *err)
{
	const struct rk_replay_options *o = &r->options.replay;
	const struct rk_verdict *verdict = &r->verdict;
	struct rk_case *subject = &r->dossier.subject;
	int rc = 0;

	subject->verdict = verdict;
	subject->traces[RK_REF] = trace_in(&r->sets[RK_REF], verdict, verdict->first.role);
	subject->traces[RK_RUN] = trace_in(&r->sets[RK_RUN], verdict, verdict->first.run_role);
	subject->options = (struct rk_replay_options){o->target,
						      o->rules,
						      .end_step = UINT64_MAX,
						      .timeout = o->timeout,
						      .progress = o->progress,
						      .python = o->python};
	RK_EACH_SIDE(side)
		RK_EACH(member, &r->sets[side].members)
			if (rc == 0)
				rc = rk_privacy_learn(&r->privacy, member->trace, err);
	rk_add_replay_words(&r->words, r->args);
	rk_add_judging_words(&r->words, r->args);
	r->dossier.options = rk_buf_text(&r->words);
	r->dossier.privacy = &r->privacy;
	r->dossier.omits_data = rk_arg(r->args, "no-data");
	if (rc < 0 || subject->kind != RK_CASE_RUN)
		return rc;
	return find_failing_device(&subject->options.target, subject->traces[RK_RUN], err);
}

/* A zip alone stands for its two sides, unless another build is to be tried on it. */
static int compare(struct request *r, struct rk_error *err)
{
	const struct rk_args *args = r->args;
	bool has_two = args->operands[1] || (args->repro && !rk_arg(args, "code"));
	int rc;

	rk_start_judging(&r->verdict, &r->rules, args);
	r->verdict.keeps_timeline = r->paths[RK_FORM_PAGE] || r->paths[RK_FORM_ZIP];
	if ((rc = has_two ? compare_runs(r, err) : replay(r, err)) < 0)
		return rc;
	if (!rk_arg(args, "no-explain") &&
	    (rc = rk_explain(&r->verdict, r->sets, &r->options.replay, RK_ANY_STEP, err)) < 0)
		return rc;
	rk_mention_unused_rules(&r->verdict, &r->rules);
	return describe_case(r, err);
}

/* The files */

static int write_text(struct request *r, enum rk_report_form form, struct rk_error *err)
{
	struct rk_buf text = {0};
	int rc = form == RK_FORM_ISSUE ? rk_write_issue(&text, &r->dossier, err)
				       : rk_write_page(&text, &r->dossier, err);

	if (rc == 0)
		rc = rk_replace_file(r->paths[form], rk_buf_text(&text), err);
	rk_buf_free(&text);
	return rc;
}

static int write_files(struct request *r, struct rk_error *err)
{
	struct rk_shrinking shrinking = {&r->dossier.subject, &r->privacy, r->most_bytes,
					 r->dossier.omits_data, rk_say};
	int rc = 0;

	if (r->paths[RK_FORM_ZIP])
		rc = rk_write_bundle(&r->repro, r->paths[RK_FORM_ZIP], &r->dossier, &shrinking,
				     err);
	for (enum rk_report_form form = RK_FORM_ISSUE; rc == 0 && form < RK_FORMS; form++)
		if (r->paths[form])
			rc = write_text(r, form, err);
	rk_progress_clear();
	if (rc < 0)
		return rc;
	return rk_print_contents(r->paths, &r->dossier, &r->repro, rk_arg(r->args, "json"), err);
}

static int run(const struct rk_args *args, struct rk_error *err)
{
	struct request r = {args};
	int rc;

	rk_privacy_start(&r.privacy);
	if ((rc = read_outputs(&r, err)) == 0 && rk_is_about_speed(args))
		rc = rk_report_speed(r.paths, &r.privacy, args, err);
	else if (rc == 0 && (rc = read_bisection(&r, err)) == 0 &&
		 (rc = rk_read_judging(&r.options.replay, &r.rules, args, err)) == 0 &&
		 (rc = compare(&r, err)) == 0)
		rc = write_files(&r, err);
	rk_repro_free(&r.repro);
	json_decref(r.dossier.bisection);
	json_decref(r.dossier.charts);
	rk_buf_free(&r.words);
	rk_privacy_free(&r.privacy);
	rk_verdict_free(&r.verdict);
	RK_EACH_SIDE(side)
		rk_set_free(&r.sets[side]);
	rk_machine_free(&r.here);
	rk_build_free(&r.build);
	rk_rules_free(&r.rules);
	return rc;
}

const struct rk_verb rk_report_verb = {
	"report",
	"write what an issue needs: a text, a page, and a reproducer",
	"Replays one TRACE, or compares two as 'diff' does. By the name of each FILE it\n"
	"writes Markdown for an issue (.md), a page with charts (.html), or both of those\n"
	"with a reproducer that needs no program (.zip). It lists what they give away.\n"
	"Exit status: 0 when the files were written, 128 error.",
	RK_TAKES_ONE_OR_TWO_TRACES,
	(const struct rk_option[]){
		{"output", "FILE", "issue.md, report.html or repro.zip; may be repeated", 'o'},
		{"no-data", NULL, "leave out tensors and code"},
		{"no-explain", NULL, "do not look for the cause, as 'explain' does"},
		{"max-size", "SIZE", "of the zip; 25MB, which is GitHub's limit"},
		{"bisect", "FILE", "add this result of 'rekern bisect'"},
		{"device", "D", "as for 'replay' with one trace, and for 'diff' with two"},
		RK_REPLAY_OPTIONS,
		RK_JUDGING_OPTIONS,
		RK_JSON_OPTION,
		{0},
	},
	run,
};
