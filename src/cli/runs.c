#include "cli/runs.h"

#include "cli/recording.h"
#include "diff/diff.h"

#include <inttypes.h>

struct measurement {
	struct rk_job *job;
	struct rk_set traces;
	struct rk_variation *variations; /* one for each trace */
	uint64_t runs;			 /* so far, with the recorded one */
	struct rk_error err;
};

static int compare_run(struct measurement *m, const struct rk_job *again)
{
	struct rk_set set;
	int rc = rk_open_job(&set, again, false, &m->err);

	if (rc == 0 && again->program.interrupted)
		rc = rk_fail(&m->err, RK_EBUSY, "it was interrupted");
	if (rc == 0 && set.members.count != m->traces.members.count)
		rc = rk_fail(&m->err, RK_EINVALID, "it had %zu processes with steps, and not %zu",
			     set.members.count, m->traces.members.count);
	for (size_t i = 0; rc == 0 && i < set.members.count; i++)
		rc = rk_measure_variation(&m->variations[i], m->traces.members.items[i].trace,
					  set.members.items[i].trace, &m->err);
	rk_set_free(&set);
	return rc;
}

/* A program that ended by itself does so again, since it may be writing its results. */
static int run_again(struct measurement *m)
{
	struct rk_job_options options = *m->job->options;
	struct rk_member_path output;
	struct rk_job again;
	int rc;

	snprintf(output.text, sizeof output.text, "%s.again", options.output);
	options.output = output.text;
	options.route = RK_OUTPUT_NOWHERE;
	options.seed_source = &m->traces;
	options.reference = m->job->stopped ? &m->traces : NULL;
	options.max_seconds = 0;
	options.tell = NULL;
	/* A real card varies by itself. */
	options.target.spec.switches.seed += m->runs;
	rk_say("run %" PRIu64 ", to measure the noise; its output is not shown", m->runs + 1);
	if ((rc = rk_job_run(&again, &options, &m->err)) == 0)
		rc = compare_run(m, &again);
	m->runs += rc == 0;
	rk_job_discard(&again);
	rk_release_signals(&again.program);
	rk_job_free(&again);
	return rc;
}

static int write_noise(struct measurement *m, size_t index)
{
	struct rk_writer *writer = NULL;
	struct rk_label runs;
	struct rk_fact fact = {"runs", runs.text};
	int rc = rk_writer_resume(&writer, m->job->traces.items[index].partial.text, true, &m->err);

	snprintf(runs.text, sizeof runs.text, "%" PRIu64, m->runs);
	if (rc == 0) {
		rk_write_variation(writer, &m->variations[index]);
		rk_write_facts(writer, &(struct rk_facts){{&fact, 1}});
		rc = rk_writer_status(writer, &m->err);
	}
	rk_writer_free(writer);
	return rc;
}

void rk_measure_runs(struct rk_error *outcome, struct rk_job *job, uint64_t runs)
{
	struct measurement m = {job, .variations = calloc(job->traces.count, sizeof *m.variations),
				1};
	int rc = m.variations ? rk_open_job(&m.traces, job, false, &m.err) : rk_no_memory(&m.err);
	uint64_t other_data = UINT64_MAX;
	uint64_t unpaired = 0;
	uint64_t varied = 0;

	/* The program inherits the signal mask. */
	rk_release_signals(&job->program);
	while (rc == 0 && m.runs < runs)
		rc = run_again(&m);
	for (size_t i = 0; m.variations && i < job->traces.count; i++) {
		if (m.runs > 1 && write_noise(&m, i) < 0)
			rc = RK_EIO;
		varied += m.variations[i].varied;
		unpaired += m.variations[i].unpaired;
		if (m.variations[i].has_other_data)
			other_data = RK_MIN(other_data, m.variations[i].other_data);
		rk_variation_free(&m.variations[i]);
	}
	rk_error_set(outcome, "in %" PRIu64 " run%s, %" PRIu64 " step%s varied", m.runs,
		     rk_plural(m.runs), varied, rk_plural(varied));
	if (unpaired)
		rk_error_set(outcome, "%s, and %" PRIu64 " had no like step in another run",
			     outcome->message, unpaired);
	if (other_data != UINT64_MAX)
		rk_error_set(
			outcome,
			"%s. The program did not repeat: the host gave step %" PRIu64
			" other data, which is no noise, so nothing was measured from there on. If "
			"it makes a seed of the clock, add --clocks recorded",
			outcome->message, other_data);
	if (rc < 0)
		rk_error_set(outcome, "%s. The next run could not be measured: %s",
			     outcome->message, m.err.message);
	free(m.variations);
	rk_set_free(&m.traces);
}
