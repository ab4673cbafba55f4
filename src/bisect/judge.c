/* Turns the verdict on a commit into good, bad or skipped, with an eye on one fault alone. */
#include "bisect/hunt.h"

#include "bisect/timing.h"
#include "image/signature.h"

static const char *text_in(const json_t *object, const char *name)
{
	const char *text = json_string_value(json_object_get(object, name));

	return text ? text : "";
}

static uint64_t step_in(const json_t *object)
{
	return json_integer_value(json_object_get(object, "step"));
}

static struct rk_role role_in(const json_t *object)
{
	const json_t *rank = json_object_get(object, "rank");

	return (struct rk_role){json_is_integer(rank) ? (int)json_integer_value(rank) : RK_NO_RANK,
				json_integer_value(json_object_get(object, "process"))};
}

/* Ranks share data, and a process's steps follow each other. Siblings are taken to be apart. */
static bool can_hide(const json_t *object, const struct rk_fault *fault)
{
	struct rk_role role = role_in(object);

	return fault->name && step_in(object) <= fault->step &&
	       (role.rank != fault->role.rank || role.process == fault->role.process);
}

struct rk_tested *rk_tested_for(struct rk_hunt *h, const git_oid *id)
{
	RK_EACH(tested, &h->result->tested)
		if (git_oid_equal(&tested->id, id) && tested->used_code == h->uses_code)
			return tested;
	return NULL;
}

struct rk_attempt rk_next_attempt(struct rk_hunt *h, const git_oid *id)
{
	const struct rk_tested *tested = rk_tested_for(h, id);

	return (struct rk_attempt){*id, h->uses_code, tested ? tested->runs : 0};
}

/* A gap in the faulty kernel is never left out, or a build without that kernel would pass. */
static bool is_left_out(const struct rk_bisection *b, const json_t *gap)
{
	const json_t *known;
	size_t i;

	if (b->fault.name && rk_streq(text_in(gap, "name"), b->fault.name))
		return false;
	json_array_foreach(b->gaps, i, known)
		if (rk_streq(text_in(known, "name"), text_in(gap, "name")) &&
		    rk_streq(text_in(known, "text"), text_in(gap, "text")) &&
		    step_in(known) <= step_in(gap))
			return true;
	return false;
}

static const json_t *first_new_gap(const struct rk_bisection *b, const json_t *verdict)
{
	const json_t *first = NULL;
	const json_t *gap;
	size_t i;

	json_array_foreach(json_object_get(verdict, "gaps"), i, gap)
		if (!is_left_out(b, gap) && (!first || step_in(gap) < step_in(first)))
			first = gap;
	return first;
}

static const char *name_of_step(struct rk_bisection *b, const json_t *gap)
{
	const char *kept = "";

	RK_EACH(member, &b->options->reference->members) {
		struct rk_event event;
		char *name;

		if (kept[0] || !rk_is_same_role(role_in(gap), member->role) ||
		    rk_trace_step(&event, member->trace, step_in(gap), NULL) < 0)
			continue;
		name = rk_demangle(event.name);
		b->arena.failed |= !name;
		kept = rk_keep(b, name);
		free(name);
		rk_event_free(&event);
	}
	return kept;
}

/* A run that had to be ended hangs in the first step that it lacks. */
static struct rk_fault fault_in(struct rk_bisection *b, const json_t *result)
{
	const json_t *verdict = json_object_get(result, "verdict");
	const json_t *first = json_object_get(verdict, "first_divergence");
	const json_t *gap = first_new_gap(b, verdict);

	if (json_is_object(first))
		return (struct rk_fault){step_in(first), rk_keep(b, text_in(first, "name")),
					 rk_keep(b, text_in(first, "kind")), role_in(first)};
	if (gap && json_is_true(json_object_get(result, "late")))
		return (struct rk_fault){step_in(gap), name_of_step(b, gap), "hang", role_in(gap)};
	return (struct rk_fault){0};
}

/* Which rank shows it first may vary, and so may the step. */
static bool is_the_fault(const char *name, struct rk_role role, const struct rk_fault *fault)
{
	return rk_streq(name, fault->name) && role.process == fault->role.process;
}

/* The steps of a replay are independent, so another fault before it hides nothing. */
static bool also_has(const json_t *verdict, const struct rk_fault *fault)
{
	const json_t *divergence;
	size_t i;

	json_array_foreach(json_object_get(verdict, "divergences"), i, divergence)
		if (is_the_fault(text_in(divergence, "name"), role_in(divergence), fault))
			return true;
	return false;
}

static bool is_hidden(const json_t *verdict, const struct rk_fault *fault)
{
	const json_t *divergence;
	size_t i;

	json_array_foreach(json_object_get(verdict, "divergences"), i, divergence)
		if (can_hide(divergence, fault))
			return true;
	return false;
}

/* In a replay, only a gap in the faulty kernel matters. */
static const json_t *hiding_gap(const struct rk_hunt *h, const json_t *verdict)
{
	const struct rk_fault *fault = &h->result->fault;
	const json_t *gap;
	size_t i;

	json_array_foreach(json_object_get(verdict, "gaps"), i, gap)
		if (!is_left_out(h->result, gap) && can_hide(gap, fault) &&
		    (!h->uses_code || rk_streq(text_in(gap, "name"), fault->name)))
			return gap;
	return NULL;
}

static enum rk_finding skip(struct rk_bisection *b, struct rk_tested *tested, const char *what,
			    const char *detail)
{
	struct rk_error reason;

	rk_error_set(&reason, "%s%s", what, detail);
	tested->why_skipped = rk_keep(b, reason.message);
	return RK_SKIPPED_COMMIT;
}

static enum rk_finding judge_verdict(struct rk_hunt *h, struct rk_tested *tested, json_t *result)
{
	struct rk_bisection *b = h->result;
	json_t *verdict = json_object_get(result, "verdict");
	struct rk_fault found = fault_in(b, result);
	const json_t *gap;

	if (h->is_at_faulty_end && !b->fault.name && found.name) {
		b->fault = found;
		b->verdict = json_incref(verdict);
	}
	tested->is_inexact |= rk_streq(text_in(verdict, "verdict"), "within-tolerance");
	if (found.name && b->fault.name && is_the_fault(found.name, found.role, &b->fault)) {
		if (!tested->fault.name) {
			tested->fault = found;
			tested->divergence =
				json_incref(json_object_get(verdict, "first_divergence"));
		}
		return RK_BAD;
	}
	if (found.name)
		tested->other = found;
	if (found.name && b->fault.name && also_has(verdict, &b->fault))
		return RK_BAD;
	if (found.name && !h->uses_code && is_hidden(verdict, &b->fault))
		return skip(b, tested, "another divergence comes first, and hides the fault", "");
	if (!b->gaps && !h->is_at_faulty_end) {
		b->gaps = json_copy(json_object_get(verdict, "gaps"));
		json_array_extend(b->gaps, json_object_get(verdict, "allowed_gaps"));
	}
	if (!json_integer_value(json_object_get(json_object_get(verdict, "steps"), "compared")))
		return skip(b, tested, "no step was compared: ",
			    text_in(json_array_get(json_object_get(verdict, "gaps"), 0), "text"));
	if ((gap = hiding_gap(h, verdict)))
		return skip(b, tested, "it cannot be judged: ", text_in(gap, "text"));
	return RK_GOOD;
}

/* Values do not decide. A commit that gets them wrong is listed. */
static enum rk_finding judge_times(struct rk_hunt *h, struct rk_tested *tested, json_t *result)
{
	struct rk_slowdown *slowdown = &tested->slowdown;
	struct rk_bisection *b = h->result;
	json_t *verdict = json_object_get(result, "verdict");
	enum rk_speed_ruling ruling;

	tested->other = fault_in(b, result);
	*slowdown = rk_read_slowdown(result);
	slowdown->kernel = slowdown->kernel ? rk_keep(b, slowdown->kernel) : NULL;
	if (!slowdown->pairs) {
		if (!b->gaps)
			b->gaps = json_copy(json_object_get(verdict, "gaps"));
		return RK_GOOD;
	}
	ruling = rk_rule_on_speed(slowdown->ratio, h->options->slower_than);
	if (ruling == RK_UNDECIDED)
		return skip(b, tested, "it is undecided after all repeats: it takes ",
			    rk_ratio_line(slowdown->ratio).text);
	if (ruling == RK_NOT_SLOWER)
		return RK_GOOD;
	tested->fault = (struct rk_fault){.name = rk_keep(b, slowdown->kernel), .kind = "slower"};
	if (h->is_at_faulty_end && !b->verdict) {
		b->fault = tested->fault;
		b->slowdown = *slowdown;
		b->verdict = json_incref(verdict);
	}
	return RK_BAD;
}

int rk_take_result(enum rk_finding *finding, struct rk_hunt *h, struct rk_attempt attempt)
{
	json_t *result = json_load_file(rk_result_path(h, attempt).text, 0, NULL);
	struct rk_bisection *b = h->result;
	struct rk_tested *tested;

	if (!result)
		return RK_ENOTFOUND;
	if (!rk_tested_for(h, &attempt.id) &&
	    !rk_vec_push(&b->tested, (struct rk_tested){attempt.id, h->uses_code})) {
		json_decref(result);
		return rk_no_memory(h->err);
	}
	tested = rk_tested_for(h, &attempt.id);
	tested->runs++;
	tested->build_seconds += json_real_value(json_object_get(result, "build_seconds"));
	tested->test_seconds += json_real_value(json_object_get(result, "test_seconds"));
	if (json_object_get(result, "verdict"))
		*finding =
			(h->options->slower_than ? judge_times : judge_verdict)(h, tested, result);
	else if (text_in(result, "problem")[0])
		*finding = skip(b, tested, text_in(result, "problem"), "");
	else
		*finding = skip(b, tested, "the test gave no verdict", "");
	tested->fails += *finding == RK_BAD;
	json_decref(result);
	return b->arena.failed ? rk_no_memory(h->err) : 0;
}
