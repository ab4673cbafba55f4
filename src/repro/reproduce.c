/* Runs a reproducer's failing side, and says whether it fails as it did for the reporter. */
#include "repro/repro.h"

#include "compare/step.h"
#include "diff/diff.h"
#include "repro/contrast.h"

#include <inttypes.h>

struct rk_failure rk_failure_of(const struct rk_divergence *divergence)
{
	struct rk_failure failure = {divergence->step, divergence->run_step, divergence->kind,
				     .name = rk_short_name(divergence->name)};

	if (divergence->kind == RK_DIVERGENCE_VALUES)
		snprintf(failure.buffer.text, sizeof failure.buffer.text, "%s",
			 divergence->difference.region.name);
	return failure;
}

bool rk_fails_as(const struct rk_verdict *verdict, const struct rk_failure *failure)
{
	struct rk_failure found;

	if (!verdict->diverged)
		return false;
	found = rk_failure_of(&verdict->first);
	return found.step == failure->step && found.kind == failure->kind &&
	       rk_streq(found.buffer.text, failure->buffer.text);
}

int rk_build_add_step(struct rk_build *build, struct rk_trace *trace, uint64_t number,
		      struct rk_error *err)
{
	struct rk_open_step step;
	int rc = rk_step_open(&step, trace, number, err);

	if (rc == 0 && !step.kernel)
		rc = rk_fail(err, RK_EUNSUPPORTED,
			     "step %" PRIu64 " is an op, which has no code of its own; --python "
			     "names the PyTorch to try",
			     number);
	if (rc == 0)
		rc = rk_build_add_image(build, step.kernel->code->bytes.data,
					step.kernel->code->bytes.size, err);
	rk_step_close(&step);
	return rc;
}

int rk_run_again(struct rk_set *kept, struct rk_trace *trace, struct rk_replay_options options,
		 struct rk_error *err)
{
	struct rk_set_member member = {trace, rk_trace_role(trace)};
	struct rk_rules no_referee = {{.exact = true}};
	struct rk_verdict unused;
	int rc;

	options.rules = &no_referee;
	options.kept = options.save_path ? NULL : kept;
	options.keeps_only_first = false;
	rk_verdict_start(&unused, "");
	rc = rk_replay(&unused, &(struct rk_set){{&member, 1}}, &options, err);
	rk_verdict_free(&unused);
	rk_rules_free(&no_referee);
	return rc;
}

static int try_build(struct rk_verdict *verdict, const struct rk_repro *repro,
		     struct rk_replay_options options, struct rk_error *err)
{
	struct rk_build build = {0};
	int rc = rk_build_add_step(&build, rk_repro_trace(repro, RK_RUN), repro->failure.run_step,
				   err);

	options.build = &build;
	verdict->code_path = "the reporter's build";
	if (rc == 0)
		rc = rk_replay(verdict, &repro->sides[RK_REF], &options, err);
	rk_build_free(&build);
	return rc;
}

/* What the reporter's steps give here takes the place of what they gave there. */
static int try_run(struct rk_verdict *verdict, const struct rk_repro *repro,
		   struct rk_replay_options options, struct rk_error *err)
{
	struct rk_diff_options comparison = {options, .has_target = true};
	struct rk_set here = {0};
	int rc = rk_run_again(&here, rk_repro_trace(repro, RK_RUN), options, err);

	verdict->run_path = rk_side_files[RK_RUN];
	if (rc == 0 && options.save_path)
		rc = rk_set_open(&here, options.save_path, err);
	if (rc == 0)
		rc = rk_diff(verdict, &repro->sides[RK_REF], &here, &comparison, err);
	rk_set_free(&here);
	return rc;
}

static bool has_a_gap(const struct rk_verdict *verdict)
{
	RK_EACH(remark, &verdict->remarks)
		if (remark->kind == RK_REMARK_GAP)
			return true;
	return false;
}

/* The device may matter for these. The others come with the data and the launches. */
static bool is_the_kernels_own(const struct rk_failure *failure)
{
	return failure->kind <= RK_DIVERGENCE_FAULT;
}

static bool failed_there_too(struct rk_contrast *reported, struct rk_element here)
{
	enum rk_dtype dtype = reported->region.dtype;
	struct rk_element there;

	if (here.index >= reported->region.count ||
	    rk_contrast_at(&there, reported, here.index) < 0)
		return false;
	return there.actual == here.actual ||
	       (there.actual != there.expected &&
		(rk_is_clear(dtype, there) || !rk_is_clear(dtype, here)));
}

/* Another fault of the same kernel may spoil other elements of the same buffer. */
static bool has_other_elements(const struct rk_divergence *here, const struct rk_repro *repro)
{
	struct rk_divergence there = {repro->failure.step, .run_step = repro->failure.run_step};
	struct rk_trace *traces[] = {rk_repro_trace(repro, RK_REF), rk_repro_trace(repro, RK_RUN)};
	struct rk_open_step steps[RK_SIDES];
	struct rk_contrast reported = {0};
	bool has;

	if (here->kind != RK_DIVERGENCE_VALUES || !here->has_elements)
		return false;
	has = rk_open_both(steps, traces, &there, NULL) == 0 &&
	      rk_contrast_open(&reported, steps, &here->difference.region, false, NULL) == 0 &&
	      !failed_there_too(&reported, here->difference.first) &&
	      !failed_there_too(&reported, here->difference.worst);
	rk_contrast_close(&reported);
	rk_close_both(steps);
	return has;
}

static const char *advice_for(const struct rk_verdict *verdict, const struct rk_failure *failure)
{
	const struct rk_device_info *card = &verdict->reporter;

	if (rk_fails_as(verdict, failure))
		return "Here other elements of that buffer fail, by another fault or by a race";
	if (verdict->diverged)
		return "Here it fails in another way";
	if (has_a_gap(verdict))
		return "It could not be judged here; the gap says why";
	if (rk_is_processor(card))
		return "It may need the reporter's PyTorch, settings or processor; see --python "
		       "and --setting";
	if (!verdict->device.emulated && verdict->device.arch == card->arch)
		return "It may come and go, or need the reporter's driver";
	return card->emulated ? "Without --device, it runs as it did for the reporter"
			      : "That does not clear it: try --device cuda:0 on such a card";
}

static void conclude(struct rk_verdict *verdict, const struct rk_repro *repro)
{
	const struct rk_failure *f = &repro->failure;
	bool is_same = rk_fails_as(verdict, f) && !has_other_elements(&verdict->first, repro);
	struct rk_error text;

	rk_error_set(&text, "step %" PRIu64 ", %s, %s for the reporter on %s", f->step,
		     f->name.text, is_same ? "fails as it did" : "failed",
		     rk_device_line(&verdict->reporter).text);
	if (repro->why_no_data.message[0])
		rk_error_set(&text, "the zip holds no data, since %s", repro->why_no_data.message);
	else if (!is_same)
		rk_error_set(&text, "%s. %s", text.message, advice_for(verdict, f));
	else if (!is_the_kernels_own(f))
		rk_error_set(&text, "%s. That comes with what the host gave it there",
			     text.message);
	verdict->reproduction = is_same ? RK_REPRODUCED : RK_NOT_REPRODUCED;
	verdict->reproduction_text = rk_verdict_text(verdict, text.message);
	if (!verdict->diverged && !has_a_gap(verdict))
		rk_remark(verdict, RK_REMARK_GAP, f->step, f->name.text,
			  "the reporter's failure did not show");
}

int rk_reproduce(struct rk_verdict *verdict, const struct rk_repro *repro,
		 const struct rk_replay_options *options, struct rk_error *err)
{
	int rc;

	verdict->reporter = rk_first_device(rk_repro_trace(repro, RK_RUN));
	if (repro->why_no_data.message[0] || repro->kind == RK_CASE_DEVICE)
		rc = rk_replay(verdict, &repro->sides[RK_REF], options, err);
	else if (repro->kind == RK_CASE_BUILD)
		rc = try_build(verdict, repro, *options, err);
	else
		rc = try_run(verdict, repro, *options, err);
	if (rc == 0)
		conclude(verdict, repro);
	return rc;
}

int rk_doubt_unless_reproduced(struct rk_verdict *verdict, const struct rk_repro *repro,
			       const struct rk_replay_options *options, struct rk_error *err)
{
	const struct rk_failure *f = &repro->failure;
	struct rk_replay_options plain = {options->target,
					  options->rules,
					  .end_step = UINT64_MAX,
					  .timeout = options->timeout,
					  .progress = options->progress,
					  .python = options->python};
	bool lacks_the_host = repro->kind == RK_CASE_RUN && !verdict->run_path;
	struct rk_repro control = *repro;
	struct rk_verdict original;
	int rc = 0;

	if (verdict->diverged)
		return 0;
	/* A replay has the reference's launch and inputs, so the reporter's code gets those too. */
	if (lacks_the_host)
		control.kind = RK_CASE_BUILD;
	rk_verdict_start(&original, "");
	if (!lacks_the_host || is_the_kernels_own(f))
		rc = rk_reproduce(&original, &control, &plain, err);
	if (original.reproduction == RK_REPRODUCED)
		rk_remark(verdict, RK_REMARK_NOTE, f->step, f->name.text,
			  "the reporter's own code does fail here");
	else
		rk_remark(verdict, RK_REMARK_GAP, f->step, f->name.text, "%s",
			  lacks_the_host ? "the reporter's failure does not show with the "
					   "reference's launch and inputs, so passing shows "
					   "nothing; 'rekern check' tells"
					 : "the reporter's failure is not reproduced here, so "
					   "passing shows nothing");
	rk_verdict_free(&original);
	return rc;
}

int rk_doubt_on_a_like_card(struct rk_verdict *verdict, const struct rk_repro *repro,
			    struct rk_replay_options options, struct rk_error *err)
{
	int rc = rk_target_like(&options.target, &verdict->device, err);

	return rc < 0 ? rc : rk_doubt_unless_reproduced(verdict, repro, &options, err);
}
