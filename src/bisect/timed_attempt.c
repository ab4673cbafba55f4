/* The attempt of a search for a slowdown, which runs its commit in turns with the sound end. */
#include "bisect/attempt.h"

#include "base/io.h"
#include "bisect/timing.h"

#include <sys/file.h>

static int measure_run(struct rk_measurement *m, const struct rk_tester *w,
		       struct rk_error *problem)
{
	const struct rk_bisect_options *o = w->h->options;
	struct rk_path draft = rk_new_draft(w);
	struct rk_outcome outcome;
	int rc;

	rk_set_variables(w);
	outcome = rk_run_test(w, draft.text);
	if (outcome.is_late)
		rc = rk_fail(problem, RK_ETIMEOUT,
			     "a run did not end within %.3g s (--run-timeout sets that)",
			     w->h->test_seconds);
	else if (w->attempt.uses_code)
		rc = rk_measure_replay(m, rk_verdict_path(w).text, problem);
	else if (outcome.status != 0)
		rc = rk_fail(problem, RK_EIO, "the program fails, or cannot be recorded");
	else
		rc = rk_measure_recording(m, rk_evidence_file(draft.text, o, RK_NO_CODE).text,
					  o->counts_work, problem);
	rk_remove_folder(draft.text);
	return rc;
}

struct rivals {
	const struct rk_tester *commit;
	const struct rk_tester *good;
};

static int measure_rival(struct rk_measurement *m, void *data, bool is_good,
			 struct rk_error *problem)
{
	const struct rivals *rivals = data;
	int rc = measure_run(m, is_good ? rivals->good : rivals->commit, problem);

	if (rc < 0 && is_good)
		rk_error_set(problem, "at --good, %s", problem->message);
	return rc;
}

/* A first run fills the caches of a JIT, and shows whether the commit can be timed at all. */
static bool warm_up(const struct rk_tester *w, struct rk_error *problem)
{
	struct rk_measurement m = {0};
	bool ok = measure_run(&m, w, problem) == 0;

	if (ok)
		json_object_set(w->result, "verdict", m.verdict);
	rk_measurement_free(&m);
	return ok;
}

/* Its first test has built the sound end. That tree is built again only if it has been spoiled. */
static bool time_against_good(const struct rk_tester *w, struct rk_error *problem)
{
	struct rk_attempt repeat = {*rk_sound_end(w->h), w->attempt.uses_code, 1};
	struct rk_tester good = rk_tester_in(w->h, repeat, RK_GOOD_TREE);

	rk_set_variables(&good);
	if (!rk_equip_tester(&good) || !rk_prepare_tree(&good, problem)) {
		rk_error_set(problem, "--good can no longer be built");
		return false;
	}
	return rk_time_in_pairs(w->result, w->h->options, measure_rival, &(struct rivals){w, &good},
				problem) == 0;
}

/* Builds share the machine. A timed test has it to itself, until this process ends. */
bool rk_build_and_time(struct rk_tester *w, struct rk_error *problem)
{
	int machine = rk_open_lock(rk_path_of("%s/machine", w->h->result->work.text).text);
	double start;
	bool ok;

	flock(machine, rk_is_good_build(w->h, w->attempt) ? LOCK_EX : LOCK_SH);
	if (!rk_prepare_tree(w, problem))
		return false;
	flock(machine, LOCK_EX);
	start = rk_now();
	ok = warm_up(w, problem) &&
	     (rk_is_good_build(w->h, w->attempt) || time_against_good(w, problem));
	json_object_set_new(w->result, "test_seconds", json_real(rk_now() - start));
	return ok;
}
