/* Tries cuts in turn, and takes the first that fits and still fails in the same way. */
#include "repro/cut.h"

#include "diff/diff.h"

#include <inttypes.h>

/* A race on a GPU does not show every time. */
#define TRIES_ON_A_GPU 3
#define GROWTH 4

static const uint64_t focus_sizes[] = {4096, 64, 1};

struct attempt {
	struct rk_repro *repro;
	struct rk_shrinking *shrinking;
	const struct rk_case *subject;
	struct rk_cut cut;
	bool fits;
	bool is_whole;
	bool holds;
	bool has_control; /* the reference's side of an excerpt was seen to pass */
	struct rk_error obstacle;
	struct rk_error *err;
};

static int fails_on(bool *fails, struct attempt *a, const struct rk_target *target)
{
	struct rk_replay_options options = a->subject->options;
	struct rk_verdict verdict;
	int rc;

	options.target = *target;
	rk_verdict_start(&verdict, "");
	rc = rk_reproduce(&verdict, a->repro, &options, a->err);
	*fails = verdict.reproduction == RK_REPRODUCED;
	rk_verdict_free(&verdict);
	return rc;
}

/* With too few steps around it, one that is missing looks like one that was replaced. */
static bool takes_the_same_path(const struct rk_divergence *cut, const struct rk_divergence *whole)
{
	return whole->kind != RK_DIVERGENCE_SEQUENCE ||
	       rk_streq(cut->error.message, whole->error.message);
}

static int still_differs(bool *differs, struct attempt *a)
{
	struct rk_diff_options options = {a->subject->options, .has_target = true};
	struct rk_verdict verdict;
	int rc;

	rk_verdict_start(&verdict, "");
	verdict.run_path = rk_side_files[RK_RUN];
	rc = rk_diff(&verdict, &a->repro->sides[RK_REF], &a->repro->sides[RK_RUN], &options,
		     a->err);
	*differs = rk_fails_as(&verdict, &a->repro->failure) &&
		   takes_the_same_path(&verdict.first, &a->subject->verdict->first);
	rk_verdict_free(&verdict);
	return rc;
}

/* An excerpt that lacks something would fail on any card, and only seem to reproduce. */
static int reference_passes(bool *passes, struct attempt *a)
{
	struct rk_device_info card = rk_first_device(a->subject->traces[RK_REF]);
	struct rk_replay_options options = a->subject->options;
	struct rk_rules automatic = {0};
	struct rk_verdict verdict;
	int rc = rk_target_like(&options.target, &card, a->err);

	options.rules = card.emulated ? options.rules : &automatic;
	rk_verdict_start(&verdict, "");
	if (rc == 0)
		rc = rk_replay(&verdict, &a->repro->sides[RK_REF], &options, a->err);
	*passes = !verdict.diverged;
	a->has_control = verdict.compared;
	rk_verdict_free(&verdict);
	rk_rules_free(&automatic);
	return rc;
}

static int verify(struct attempt *a)
{
	const struct rk_target *target = &a->subject->options.target;
	bool passes = true;
	int rc = a->cut.mask ? reference_passes(&passes, a) : 0;

	if (rc < 0 || !passes)
		return rc;
	if (a->subject->kind == RK_CASE_RUN)
		return still_differs(&a->holds, a);
	for (int i = target->spec.is_cpu ? 1 : TRIES_ON_A_GPU; rc == 0 && !a->holds && i > 0; i--)
		rc = fails_on(&a->holds, a, target);
	return rc;
}

static int try_cut(struct attempt *a)
{
	int rc = rk_cut_traces(a->repro->sides, &a->is_whole, &a->cut, a->err);

	a->fits = rc == 0;
	a->holds = false;
	rk_error_set(&a->obstacle, "%s %s", a->cut.description.text,
		     a->fits ? "did not fail in the same way" : "would not fit");
	if (rc < 0)
		return rc == RK_EUNSUPPORTED ? 0 : rc;
	a->shrinking->say("trying whether the failure needs only %s", a->cut.description.text);
	return verify(a);
}

static void describe_excerpt(struct rk_line *words, const struct rk_event *event)
{
	const uint32_t *grid = event->launch.grid;
	uint64_t blocks = 0;
	uint64_t bytes = 0;
	int used = 0;

	RK_EACH(range, &event->excerpt.blocks)
		blocks += range->size;
	RK_EACH(view, &event->excerpt.focus)
		bytes += view->length;
	if (blocks)
		used = snprintf(words->text, sizeof words->text,
				"%" PRIu64 " of the %" PRIu64 " blocks of ", blocks,
				(uint64_t)grid[0] * grid[1] * grid[2]);
	snprintf(words->text + used, sizeof words->text - used,
		 "step %" PRIu64 ", with %s of its outputs and the inputs for those", event->step,
		 rk_size_label(bytes).text);
}

/* A step that comes from a zip may be an excerpt already. */
static void describe_step(struct rk_line *words, struct rk_trace *trace, uint64_t step)
{
	struct rk_event event;

	snprintf(words->text, sizeof words->text, "step %" PRIu64, step);
	if (rk_trace_step(&event, trace, step, NULL) < 0)
		return;
	if (event.excerpt.focus.count)
		describe_excerpt(words, &event);
	rk_event_free(&event);
}

static int try_steps(struct attempt *a, uint64_t before, uint64_t after)
{
	uint64_t step = a->repro->failure.step;
	struct rk_line *words = &a->cut.description;

	a->cut = (struct rk_cut){a->shrinking, true, before, after};
	if (before + after)
		snprintf(words->text, sizeof words->text, "step %" PRIu64 " with the steps near it",
			 step);
	else
		describe_step(words, a->subject->traces[RK_REF], step);
	return try_cut(a);
}

/* Another path through the program shows only with the steps around it. */
static int try_more_steps(struct attempt *a)
{
	int rc = 0;

	for (uint64_t reach = 1; rc == 0 && reach && a->fits && !a->holds && !a->is_whole;
	     reach *= GROWTH)
		rc = try_steps(a, reach, reach);
	return rc;
}

/* `rc` is that of making the excerpt. */
static int try_excerpt(struct attempt *a, const struct rk_specimen *specimen, int rc)
{
	if (rc == RK_EUNSUPPORTED)
		rk_error_set(&a->obstacle, "the step is too large, and %s", a->err->message);
	if (rc < 0)
		return rc == RK_EUNSUPPORTED ? 0 : rc;
	a->cut = (struct rk_cut){a->shrinking, true, .mask = &specimen->mask};
	RK_EACH_SIDE(side)
		a->cut.excerpts[side] = specimen->steps[side].event.excerpt;
	describe_excerpt(&a->cut.description, &specimen->steps[RK_REF].event);
	return try_cut(a);
}

static int try_excerpts(struct attempt *a)
{
	struct rk_specimen specimen;
	int rc = rk_specimen_open(&specimen, a->subject, a->err);
	int made = rc;

	a->shrinking->say("step %" PRIu64 " is too large, so the part that fails is looked for",
			  a->repro->failure.step);
	for (size_t i = 0; rc == 0 && !a->holds && i < RK_COUNT(focus_sizes); i++) {
		if ((made = rk_choose_focus(&specimen, focus_sizes[i])) == 0)
			made = rk_follow_blocks(&specimen);
		rc = try_excerpt(a, &specimen, made);
		if (made < 0 && !specimen.steps[RK_REF].event.excerpt.blocks.count)
			break;
	}
	if (rc == 0 && !a->holds && (made = rk_choose_focus(&specimen, focus_sizes[1])) == 0)
		made = rk_probe_chunks(&specimen, a->shrinking->room);
	if (!a->holds && (rc == 0 || rc == RK_EUNSUPPORTED))
		rc = try_excerpt(a, &specimen, made);
	rk_specimen_close(&specimen);
	return rc;
}

/* The failing device has given those outputs once, and the whole step lacks nothing. */
static int accept_rare_failure(struct attempt *a)
{
	int rc = still_differs(&a->holds, a);

	rk_error_set(
		&a->shrinking->checks,
		"It did not fail again in %d runs on the failing device, so it comes and goes. "
		"The zip has the outputs of the run that did fail.",
		TRIES_ON_A_GPU);
	return rc;
}

static int find_cut(struct attempt *a)
{
	const struct rk_case *subject = a->subject;
	int rc = try_steps(a, 0, 0);

	rk_error_set(&a->shrinking->checks,
		     "rekern checked that this still fails in the same way.");
	if (rc < 0 || a->holds)
		return rc;
	if (!a->fits)
		return try_excerpts(a);
	if (subject->kind == RK_CASE_DEVICE && !subject->options.target.spec.is_cpu)
		return accept_rare_failure(a);
	return try_more_steps(a);
}

static int try_without_gpu(struct attempt *a)
{
	struct rk_device_info card = rk_first_device(a->subject->traces[RK_RUN]);
	bool is_op = a->subject->verdict->first.site.is_op;
	struct rk_shrinking *s = a->shrinking;
	struct rk_target target;
	int rc = rk_target_like(&target, &card, a->err);

	if (rk_is_processor(&card)) {
		s->needs_no_gpu = true;
		rk_error_set(&s->checks,
			     "%s It needs no GPU, but a PyTorch that is set up like the failing "
			     "one, which --python names.",
			     s->checks.message);
		return 0;
	}
	s->needs_no_gpu = card.emulated && a->subject->kind != RK_CASE_RUN;
	if (rc == 0 && !s->needs_no_gpu)
		rc = fails_on(&s->needs_no_gpu, a, &target);
	rk_error_set(
		&s->checks, "%s It is %s on the %s%s%s.%s", s->checks.message,
		s->needs_no_gpu ? "reproduced" : "not reproduced",
		is_op ? "processor" : "emulated ",
		is_op ? "" : rk_device_spec_name(&target.spec).text,
		s->needs_no_gpu ? ", so it needs no GPU" : ", so it needs such a GPU",
		a->cut.mask && !a->has_control
			? " The reference's code could not run here, to show that this part of "
			  "the step is enough for it too."
			: "");
	return rc;
}

static const char *why_no_data(const struct rk_shrinking *s)
{
	if (s->omits_data)
		return "it was made with --no-data";
	if (!s->subject->verdict->diverged)
		return "no step diverged";
	return s->subject->verdict->is_summary ? "the traces have only summaries" : NULL;
}

int rk_shrink(struct rk_repro *repro, struct rk_shrinking *shrinking, struct rk_error *err)
{
	const struct rk_case *subject = shrinking->subject;
	struct attempt a = {repro, shrinking, subject, .err = err};
	const char *reason = why_no_data(shrinking);
	int rc;

	*repro = (struct rk_repro){subject->kind};
	if (subject->verdict->diverged)
		repro->failure = rk_failure_of(&subject->verdict->first);
	if (!reason && (rc = find_cut(&a)) < 0)
		return rc;
	if (a.holds)
		return try_without_gpu(&a);
	rk_error_set(&repro->why_no_data, "%s", reason ? reason : a.obstacle.message);
	a.cut = (struct rk_cut){shrinking, .description = {"no steps"}};
	return rk_cut_traces(repro->sides, &a.is_whole, &a.cut, err);
}
