/* A study of speed as JSON. Its names are a contract: add to them, and rename nothing. */
#include "report/speed.h"

static json_t *estimate_of(struct rk_estimate estimate)
{
	return json_pack("{so so so}", "value", rk_json_finite(estimate.value), "low",
			 rk_json_finite(estimate.low), "high", rk_json_finite(estimate.high));
}

static const char *kind_name(enum rk_part_kind kind)
{
	static const char *const names[] = {"kernel",  "graph",	  "copy", "op",
					    "waiting", "loading", "host"};

	return names[kind];
}

static json_t *parts_of(const struct rk_budget *budget)
{
	json_t *list = json_array();

	RK_EACH(part, &budget->parts)
		json_array_append_new(list, json_pack("{so ss so so so}", "name",
						      rk_json_text(part->name), "kind",
						      kind_name(part->kind), "seconds",
						      estimate_of(rk_estimate_mean(part->seconds)),
						      "calls", rk_json_finite(part->launches),
						      "work", rk_json_finite(part->work)));
	return list;
}

static json_t *run_of(const struct rk_studied_run *run)
{
	const struct rk_iterations *iterations = &run->timed.iterations;

	return json_pack(
		"{so so so sI so? sI so so so so so so so}", "covered",
		rk_json_finite(iterations->covered), "device",
		rk_json_device(&run->timed.timeline.device), "rank", rk_json_rank(run->role),
		"iterations",
		(json_int_t)(iterations->is_whole_run ? 0 : rk_iteration_count(iterations)),
		"anchor", iterations->anchor ? rk_json_text(iterations->anchor) : NULL, "warm_up",
		(json_int_t)run->steady_from, "seconds",
		estimate_of(rk_estimate_mean(run->budget.seconds)), "blocked",
		rk_json_finite(run->budget.blocked), "parts", parts_of(&run->budget), "host",
		rk_observations_json(&run->host), "warnings", rk_observations_json(&run->warnings),
		"machine", rk_observations_json(&run->machine), "drift",
		rk_episodes_json(&run->pace));
}

static json_t *shift_of(const struct rk_shift *shift)
{
	return json_pack(
		"{so so ss so ss so so so}", "name", rk_json_text(shift->before.name), "ratio",
		rk_json_finite(shift->after.own_seconds / shift->before.own_seconds), "kind",
		kind_name(shift->before.kind), "lost", estimate_of(shift->lost), "reason",
		rk_reason_name(shift->reason), "text", rk_json_text(rk_reason_line(shift).text),
		"calls_ratio", rk_json_finite(shift->after.launches / shift->before.launches),
		"work_ratio", rk_json_finite(shift->after.work / shift->before.work));
}

static json_t *shifts_of(const struct rk_study *study, bool only_culprits)
{
	json_t *list = json_array();

	RK_EACH(shift, &study->split.shifts)
		if (!only_culprits || (study->verdict != RK_SPEED_SAME &&
				       rk_is_culprit(shift, &study->runs[0].budget)))
			json_array_append_new(list, shift_of(shift));
	return list;
}

json_t *rk_speed_json(const struct rk_study *study)
{
	const struct rk_studied_run *first = &study->runs[0];
	const struct rk_studied_run *last = &study->runs[study->run_count - 1];
	json_t *json = json_pack("{si ss sb so so so s[]}", "schema", RK_JSON_SCHEMA, "verdict",
				 rk_speed_verdict_name(study->verdict), "emulated",
				 first->timed.timeline.device.emulated, "culprits",
				 shifts_of(study, true), "drift", rk_episodes_json(&last->pace),
				 "machine", rk_observations_json(&last->machine), "runs");

	for (const struct rk_studied_run *run = first; run <= last; run++)
		json_array_append_new(json_object_get(json, "runs"), run_of(run));
	if (last != first)
		json_object_update_new(
			json,
			json_pack("{so so so sb so so}", "iteration_ratio",
				  rk_json_finite(study->iteration_ratio), "ratio",
				  rk_json_finite(last->budget.seconds.value /
						 first->budget.seconds.value),
				  "lost", estimate_of(study->split.lost), "whole_runs",
				  study->differs_in_length || first->timed.iterations.is_whole_run,
				  "parts", shifts_of(study, false), "changes",
				  rk_observations_json(&study->changes)));
	return json;
}
