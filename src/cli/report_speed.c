/* `report` on traces of --level timing. */
#include "cli/report.h"

#include "base/io.h"
#include "cli/speed.h"
#include "report/speed.h"

bool rk_is_about_speed(const struct rk_args *args)
{
	struct rk_set set = {0};
	struct rk_error unused;
	bool is_timing = !args->repro && rk_open_all(&set, args->operands[0], &unused) == 0 &&
			 rk_trace_is_timing(set.members.items[0].trace);

	rk_set_free(&set);
	return is_timing;
}

static int check_request(const char *const paths[RK_FORMS], const struct rk_args *args,
			 struct rk_error *err)
{
	if (paths[RK_FORM_ZIP])
		return rk_fail(
			err, RK_EINVALID,
			"a trace of times has no reproducer. Write .md or .html, and attach the "
			"trace itself, which has no tensors or code");
	RK_EACH(given, &args->given)
		if (!rk_streq(given->name, "output") && !rk_streq(given->name, "json") &&
		    !rk_streq(given->name, "no-data"))
			return rk_fail(
				err, RK_EINVALID,
				"a trace of times is reported as 'rekern speed' sees it; drop --%s",
				given->name);
	return 0;
}

static int write_files(const char *const paths[RK_FORMS], const struct rk_study *study,
		       struct rk_privacy *privacy, struct rk_error *err)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < study->run_count; i++)
		rc = rk_privacy_learn(privacy, study->runs[i].trace, err);
	for (enum rk_report_form form = RK_FORM_ISSUE; rc == 0 && form < RK_FORMS; form++) {
		const struct rk_markup *markup = form == RK_FORM_PAGE ? &rk_html : &rk_markdown;
		struct rk_buf text = {0};

		if (paths[form] &&
		    (rc = rk_write_speed_report(&text, study, markup, privacy, err)) == 0 &&
		    (rc = rk_replace_file(paths[form], rk_buf_text(&text), err)) == 0)
			rk_say("wrote %s (%s)", paths[form], rk_size_label(text.size).text);
		rk_buf_free(&text);
	}
	return rc;
}

static int print_outcome(const struct rk_study *study, const struct rk_args *args,
			 struct rk_error *err)
{
	if (rk_arg(args, "json"))
		return rk_json_print(stdout, rk_speed_json(study), err);
	printf("The verdict is '%s'.\n"
	       "What goes out: the names and times of kernels and ops, "
	       "the machine's readings, GPUs,\n"
	       "versions and the commands. "
	       "Home folders, and the names of users and hosts, are removed.\n",
	       rk_speed_verdict_name(study->verdict));
	return 0;
}

int rk_report_speed(const char *const paths[RK_FORMS], struct rk_privacy *privacy,
		    const struct rk_args *args, struct rk_error *err)
{
	struct rk_set sets[RK_SIDES] = {0};
	struct rk_study study = {0};
	int rc;

	if ((rc = check_request(paths, args, err)) == 0 &&
	    (rc = rk_study_operands(&study, sets, args, err)) == 0 &&
	    (rc = write_files(paths, &study, privacy, err)) == 0)
		rc = print_outcome(&study, args, err);
	rk_study_free(&study);
	RK_EACH_SIDE(side)
		rk_set_free(&sets[side]);
	return rc;
}
