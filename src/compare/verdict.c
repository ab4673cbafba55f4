#include "compare/verdict.h"

#include <stdarg.h>
#include <stdio.h>

void rk_verdict_start(struct rk_verdict *verdict, const char *trace_path)
{
	*verdict = (struct rk_verdict){trace_path, .role = {RK_NO_RANK}};
}

const char *rk_verdict_text(struct rk_verdict *verdict, const char *text)
{
	struct rk_hash key = rk_hash_text(text);
	const char *kept = rk_map_get_pointer(&verdict->index, key);

	if (kept)
		return kept;
	kept = rk_arena_copy(&verdict->arena, text, strlen(text));
	verdict->failed |= !kept || !rk_map_put_pointer(&verdict->index, key, kept);
	return kept ? kept : "";
}

static const char *text_if_any(struct rk_verdict *verdict, const char *text)
{
	return rk_has_text(text) ? rk_verdict_text(verdict, text) : NULL;
}

void rk_verdict_visit(struct rk_verdict *verdict, struct rk_trace *trace,
		      const struct rk_event *step)
{
	struct rk_site *site = &verdict->site;
	struct rk_event parent;

	*site = (struct rk_site){step->step, step->kind == RK_EVENT_OP, step->op.place};
	site->place.module = text_if_any(verdict, site->place.module);
	site->place.source = text_if_any(verdict, site->place.source);
	if (!step->parent || step->parent > step->id ||
	    rk_trace_event(&parent, trace, step->parent - 1, NULL) < 0)
		return;
	site->within = text_if_any(verdict, parent.name);
	rk_event_free(&parent);
}

struct rk_site rk_site_of(const struct rk_verdict *verdict, uint64_t step)
{
	return verdict->site.step == step ? verdict->site : (struct rk_site){0};
}

void rk_remark(struct rk_verdict *verdict, enum rk_remark_kind kind, uint64_t step,
	       const char *name, const char *format, ...)
{
	struct rk_remark remark = {kind, step, 1, rk_verdict_text(verdict, name),
				   .role = verdict->role};
	char text[RK_MESSAGE_SIZE];
	struct rk_hash key;
	uint64_t place;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	remark.text = rk_verdict_text(verdict, text);
	if (name[0])
		remark.site = rk_site_of(verdict, step);
	key = rk_key((uintptr_t)remark.name, rk_mix(kind, (uintptr_t)remark.text));
	if (kind == RK_REMARK_DIVERGED)
		key.low = rk_mix(key.low, rk_mix(remark.role.rank, remark.role.process));
	if (kind == RK_REMARK_UNSTABLE)
		key.low = rk_mix(key.low, (uintptr_t)remark.site.place.source);
	if ((place = rk_map_get(&verdict->index, key)))
		verdict->remarks.items[place - 1].count++;
	else if (!rk_vec_push(&verdict->remarks, remark) ||
		 !rk_map_put(&verdict->index, key, verdict->remarks.count))
		verdict->failed = true;
}

/* What one rank gets wrong is another's input at a later step, whatever their clocks say. */
static bool is_passed_on(const struct rk_divergence *from, const struct rk_divergence *to)
{
	return !rk_is_same_role(from->role, to->role) && from->kind != RK_DIVERGENCE_INPUT &&
	       to->kind == RK_DIVERGENCE_INPUT && !to->file && from->step < to->step &&
	       from->role.rank != to->role.rank;
}

static bool came_first(const struct rk_divergence *a, const struct rk_divergence *b)
{
	if (a->is_explained != b->is_explained)
		return b->is_explained;
	return is_passed_on(a, b) || (!is_passed_on(b, a) && a->time < b->time);
}

void rk_verdict_diverge(struct rk_verdict *verdict, const struct rk_divergence *divergence)
{
	const char *region = divergence->difference.region.name;
	struct rk_divergence kept = *divergence;

	kept.role = verdict->role;
	kept.site = rk_site_of(verdict, kept.step);
	kept.run_role = verdict->run_path ? verdict->run_role : verdict->role;
	kept.run_step = verdict->run_path ? kept.run_step : kept.step;
	kept.name = rk_verdict_text(verdict, divergence->name);
	memset(&kept.launch.params, 0, sizeof kept.launch.params);
	memset(&kept.expected_launch.params, 0, sizeof kept.launch.params);
	if (verdict->diverged++ == 0 || came_first(&kept, &verdict->first))
		verdict->first = kept;
	if (divergence->kind == RK_DIVERGENCE_VALUES)
		rk_remark(verdict, RK_REMARK_DIVERGED, divergence->step, divergence->name,
			  "values differ in %s%s", region,
			  kept.cause && kept.is_explained ? ", as TF32 explains" : "");
	else
		rk_remark(verdict, RK_REMARK_DIVERGED, divergence->step, divergence->name, "%s",
			  divergence->error.message);
}

void rk_enter_unstable(struct rk_verdict *verdict, uint64_t step, const char *name,
		       const char *subject, const char *reason)
{
	struct rk_unstable_step entry = {step, rk_verdict_text(verdict, name), verdict->role,
					 rk_site_of(verdict, step)};
	const struct rk_unstable_step *last =
		verdict->unstable.count ? &verdict->unstable.items[verdict->unstable.count - 1]
					: NULL;

	rk_remark(verdict, RK_REMARK_UNSTABLE, step, name, "%s %s", subject, reason);
	if (!last || last->step != step || !rk_is_same_role(last->role, entry.role))
		verdict->failed |= !rk_vec_push(&verdict->unstable, entry);
}

void rk_verdict_pass(struct rk_verdict *verdict, uint64_t step, const char *name,
		     const struct rk_comparison *comparison)
{
	verdict->inexact += comparison->differences.count > 0;
	RK_EACH(difference, &comparison->differences)
		if (difference->unstable)
			rk_enter_unstable(
				verdict, step, name, difference->region.name,
				difference->reordered
					? "has the same values in another order, which atomics "
					  "decide"
					: "has elements that vary as much between reruns of the "
					  "reference");
}

struct rk_counts rk_counts_of(const struct rk_verdict *verdict)
{
	return (struct rk_counts){verdict->compared, verdict->inexact, verdict->diverged,
				  verdict->following, verdict->unstable.count};
}

/* A step may show the fault of an earlier one. */
static enum rk_step_state state_since(const struct rk_verdict *verdict, struct rk_counts before,
				      uint64_t step, double error)
{
	struct rk_counts now = rk_counts_of(verdict);

	if (now.diverged > before.diverged)
		return !verdict->run_path || verdict->first.step == step ? RK_STEP_DIVERGED
									 : RK_STEP_FOLLOWS;
	if (now.following > before.following)
		return RK_STEP_FOLLOWS;
	if (now.compared == before.compared)
		return RK_STEP_NOT_COMPARED;
	if (now.unstable > before.unstable)
		return RK_STEP_UNSTABLE;
	return now.inexact > before.inexact || error > 0 ? RK_STEP_CLOSE : RK_STEP_SAME;
}

void rk_note_step(struct rk_verdict *verdict, struct rk_counts before, uint64_t step,
		  const char *name, double error)
{
	if (!verdict->keeps_timeline)
		return;
	verdict->failed |= !rk_vec_push(
		&verdict->timeline,
		(struct rk_step_result){step, rk_verdict_text(verdict, name), verdict->role,
					(float)error, state_since(verdict, before, step, error)});
}

struct rk_step_times *rk_times_of(struct rk_verdict *verdict, const char *name)
{
	struct rk_hash key = rk_hash_text(name);
	uint64_t place = rk_map_get(&verdict->time_index, key);
	struct rk_step_times times = {0};

	if (place)
		return &verdict->times.items[place - 1];
	times.name = rk_verdict_text(verdict, name);
	times.seconds = rk_arena_alloc(&verdict->arena, verdict->repeats, sizeof(double));
	if (times.seconds && rk_vec_push(&verdict->times, times) &&
	    rk_map_put(&verdict->time_index, key, verdict->times.count))
		return &verdict->times.items[verdict->times.count - 1];
	verdict->failed = true;
	return NULL;
}

const char *rk_divergence_kind_name(enum rk_divergence_kind kind)
{
	static const char *const names[] = {
		[RK_DIVERGENCE_VALUES] = "values",
		[RK_DIVERGENCE_LAUNCH_FAILED] = "launch-failed",
		[RK_DIVERGENCE_FAULT] = "fault",
		[RK_DIVERGENCE_INPUT] = "input",
		[RK_DIVERGENCE_LAUNCH_CONFIG] = "launch-config",
		[RK_DIVERGENCE_SEQUENCE] = "sequence",
	};

	return names[kind];
}

enum rk_conclusion rk_conclude(const struct rk_verdict *verdict)
{
	if (verdict->diverged || (verdict->is_audit && verdict->causes.count))
		return RK_DIVERGED;
	RK_EACH(remark, &verdict->remarks)
		if (remark->kind == RK_REMARK_GAP)
			return RK_INCONCLUSIVE;
	if (!verdict->compared)
		return RK_INCONCLUSIVE;
	return verdict->inexact || verdict->is_audit ? RK_WITHIN_TOLERANCE : RK_IDENTICAL;
}

void rk_verdict_free(struct rk_verdict *verdict)
{
	rk_vec_free(&verdict->remarks);
	rk_vec_free(&verdict->unstable);
	rk_vec_free(&verdict->changed_inputs);
	rk_vec_free(&verdict->causes);
	rk_vec_free(&verdict->attempts);
	rk_vec_free(&verdict->timeline);
	rk_vec_free(&verdict->environment);
	rk_vec_free(&verdict->times);
	rk_map_free(&verdict->time_index);
	rk_arena_free(&verdict->arena);
	rk_map_free(&verdict->index);
}
