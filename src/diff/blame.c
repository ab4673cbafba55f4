/* Words a finding, and enters it in the verdict. */
#include "diff/walk.h"

#include "trace/summary.h"

#include <inttypes.h>
#include <stdio.h>

/* Later suspects within so many steps are recorded in full along with the first. */
#define SUSPECT_WINDOW 16
#define MAX_OTHER_FILES 3

static bool has_step(const struct rk_half *half)
{
	return half->kernel || rk_is_whole_op(half);
}

/* Either half may be missing. The reference's number is then that of its next step. */
struct rk_divergence rk_divergence_at(const struct rk_half halves[RK_SIDES])
{
	const struct rk_half *ref = &halves[has_step(&halves[RK_REF]) ? RK_REF : RK_RUN];
	const struct rk_half *run = &halves[has_step(&halves[RK_RUN]) ? RK_RUN : RK_REF];

	return (struct rk_divergence){
		.step = ref->event.step,
		.name = ref->kernel ? ref->kernel->name : (has_step(ref) ? ref->event.name : ""),
		.launch = run->event.launch,
		.time = halves[RK_RUN].event.time,
		.run_step = halves[RK_RUN].event.step,
		.expected_launch = ref->event.launch,
	};
}

static void ask_for_data(struct rk_walk *w, uint64_t step, const char *name)
{
	struct rk_landmark *suspect = &w->verdict->suspect;

	if (!w->verdict->is_summary)
		return;
	if (!suspect->name)
		*suspect = (struct rk_landmark){step, rk_verdict_text(w->verdict, name),
						w->verdict->role};
	if (step >= suspect->step && step < suspect->step + SUSPECT_WINDOW)
		w->verdict->suspects_end = RK_MAX(w->verdict->suspects_end, step + 1);
}

/* Steps of like threads are told apart by their data, which fails after drift or an early stop.
 * The ops of a pool go to whichever worker is free. */
static bool may_be_other_worker(const struct rk_walk *w, const struct rk_divergence *d)
{
	bool has_ops = w->sides[RK_REF].has_ops;

	return (d->kind == RK_DIVERGENCE_INPUT || d->kind == RK_DIVERGENCE_SEQUENCE) && !d->file &&
	       (w->sides[RK_REF].has_workers || w->sides[RK_RUN].has_workers ||
		(has_ops && w->has_twins)) &&
	       (has_ops || w->drift > 0 || rk_trace_was_stopped(rk_trace_of(w, RK_REF)) ||
		rk_trace_was_stopped(rk_trace_of(w, RK_RUN)));
}

/* `item` is the run's. */
static void name_uploads(uint64_t uploads[RK_SIDES], const struct rk_walk *w, uint32_t item)
{
	uint32_t partner = rk_partner_of(w, RK_RUN, item);

	uploads[RK_RUN] = rk_record_of(w, RK_RUN, item)->event + 1;
	if (partner != RK_UNPAIRED)
		uploads[RK_REF] = rk_record_of(w, RK_REF, partner)->event + 1;
}

void rk_enter_divergence(struct rk_walk *w, const struct rk_divergence *d)
{
	struct rk_divergence entered = *d;

	if (may_be_other_worker(w, d)) {
		rk_enter_doubt(w, d->step, d->name,
			       w->has_twins ? "it has other data, but several processes make such "
					      "steps, and it may be another one's"
					    : "it has other data, but several threads launch such "
					      "steps, and it may be another one's");
		return;
	}
	entered.may_be_seed = d->kind == RK_DIVERGENCE_INPUT && w->host_drift == 0 &&
			      rk_streq(d->cause, "input") && !d->file;
	if (d->file && w->other_upload)
		name_uploads(entered.first_uploads, w, w->other_upload - 1);
	w->has_diverged |= !d->is_explained;
	rk_verdict_diverge(w->verdict, &entered);
	if (w->verdict->first.time != d->time)
		return;
	w->verdict->suspect.name = NULL;
	w->verdict->suspects_end = 0;
	ask_for_data(w, d->step, d->name);
}

void rk_enter_doubt(struct rk_walk *w, uint64_t step, const char *name, const char *reason)
{
	rk_remark(w->verdict, RK_REMARK_GAP, step, name, "%s", reason);
	ask_for_data(w, step, name);
}

/* "the upload of 6.3 KiB before step 0" */
static int describe_source(struct rk_error *text, uint64_t *time, struct rk_walk *w,
			   const struct rk_mark *mark)
{
	struct rk_half half;
	int rc = rk_open_half(&half, w, RK_RUN, mark->item);

	*time = half.event.time;
	if (rc == 0 && mark->author == RK_BY_UPLOAD)
		rk_error_set(text, "the upload of %s before step %" PRIu64,
			     rk_size_label(half.event.views.items[0].length).text, half.event.step);
	else
		rk_error_set(text, "what the host wrote before step %" PRIu64, half.event.step);
	rk_close_half(&half);
	return rc;
}

/* No trace shows which of several changed files the data came from. */
static void name_file(struct rk_divergence *d, struct rk_walk *w,
		      const struct rk_changed_input *file)
{
	struct rk_error others = {""};
	unsigned count = 0;

	d->kind = RK_DIVERGENCE_INPUT;
	d->cause = "input";
	d->file = rk_verdict_text(w->verdict, rk_plain_text(file->path).message);
	RK_EACH(other, &w->verdict->changed_inputs)
		if (other != file && other->was_read && other->time <= d->time &&
		    rk_is_same_role(other->role, file->role) && count++ < MAX_OTHER_FILES)
			rk_error_set(&others, "%s%s%s", others.message, count > 1 ? ", " : "",
				     rk_plain_text(other->path).message);
	rk_error_set(&d->evidence, "%s is not the file that the reference read, and %s", d->file,
		     d->error.message);
	if (count)
		rk_error_set(&d->evidence, "%s. That may also come from %s%s, which changed too",
			     d->evidence.message, others.message,
			     count > MAX_OTHER_FILES ? " or others" : "");
}

int rk_enter_unless_file(struct rk_walk *w, struct rk_divergence *d)
{
	struct rk_mark upload = {.author = RK_BY_UPLOAD, w->other_upload - 1};
	struct rk_error source;
	uint64_t time = 0;
	int rc = w->other_upload ? describe_source(&source, &time, w, &upload) : 0;

	if (w->other_upload && time <= d->time) {
		rk_error_set(&d->error, "%s differs. After that, %s", source.message,
			     d->error.message);
		name_file(d, w, rk_file_before(w, upload.item));
	} else if (d->kind == RK_DIVERGENCE_INPUT && rk_changed_before(w->verdict, d->time)) {
		name_file(d, w, rk_changed_before(w->verdict, d->time));
	}
	rk_enter_divergence(w, d);
	return rc;
}

void rk_describe_culprit(struct rk_divergence *d, const struct rk_culprit *culprit)
{
	d->difference = rk_tally_difference(&culprit->tally, &culprit->region);
	d->has_elements = !culprit->tally.is_estimate;
	d->manner = rk_tally_manner(&culprit->tally);
}

static struct rk_divergence divergence_in(struct rk_match *m, const struct rk_culprit *culprit)
{
	struct rk_divergence d = rk_divergence_at(m->halves);

	d.kind = RK_DIVERGENCE_INPUT;
	rk_describe_culprit(&d, culprit);
	return d;
}

void rk_explain_host_data(struct rk_divergence *d, struct rk_walk *w,
			  const struct rk_changed_input *file)
{
	d->cause = "input";
	if (file)
		name_file(d, w, file);
	else if (rk_trace_has_entries(rk_trace_of(w, RK_REF), RK_ENTRY_KEY))
		rk_error_set(
			&d->evidence,
			"no recorded input file differs. The program drew entropy of a key's size, "
			"which is never kept; if that is a seed, record with --seeds all");
	else
		rk_error_set(
			&d->evidence,
			"no recorded input file differs, so the host computed or received other "
			"data, or has a seed that was not kept");
}

void rk_explain_absence(struct rk_divergence *d, const struct rk_walk *w)
{
	if (!rk_trace_fact(rk_trace_of(w, RK_RUN), "no-kernel-image"))
		return;
	d->cause = "no-kernel-image";
	rk_error_set(&d->evidence,
		     "the driver found no code for this device in one of the program's images");
}

static int blame_host(struct rk_match *m, const struct rk_culprit *culprit)
{
	struct rk_walk *w = m->walk;
	const struct rk_mark *mark = &culprit->marks[RK_RUN];
	const struct rk_changed_input *file = rk_file_behind(w, culprit);
	struct rk_divergence d = divergence_in(m, culprit);
	bool is_independent = rk_lineage_of(w, mark) == RK_INDEPENDENT;
	uint64_t time;
	int rc = describe_source(&d.error, &time, w, mark);

	if (!file && w->host_drift > 0 &&
	    (!is_independent || !rk_dtype_is_float(rk_summary_dtype(&culprit->region)))) {
		rk_enter_doubt(
			w, d.step, d.name,
			"the host gave it other data, which it may have computed from results "
			"that had drifted apart");
		return rc;
	}
	if (mark->author == RK_BY_UPLOAD)
		name_uploads(d.uploads, w, mark->item);
	rk_error_set(&d.error, "%s is %s", d.error.message, d.manner.text);
	rk_explain_host_data(&d, w, file);
	rk_enter_divergence(w, &d);
	return rc;
}

static void blame_fresh_memory(struct rk_match *m, const struct rk_culprit *culprit)
{
	struct rk_divergence d = divergence_in(m, culprit);

	d.cause = "uninitialized";
	d.manner.text[0] = '\0';
	rk_error_set(&d.error, "it reads memory that nothing has written");
	rk_error_set(&d.evidence,
		     "nothing had written %s[%" PRIu64
		     "] in %s, and with what the reference found in such places the step gives "
		     "other results",
		     culprit->region.name, culprit->tally.first.index,
		     culprit->marks[RK_RUN].author ? "the reference" : "this run");
	rk_enter_divergence(m->walk, &d);
}

int rk_blame_culprit(struct rk_match *m, const struct rk_culprit *culprit, double share)
{
	struct rk_symptom symptom = {m->halves[RK_REF].event.step, m->halves[RK_REF].kernel->name,
				     share};

	if (culprit->origin == RK_HOST_DATA)
		return blame_host(m, culprit);
	if (culprit->origin == RK_DETOUR)
		return rk_blame_detour(m->walk, culprit, symptom);
	if (culprit->origin == RK_FRESH_MEMORY)
		blame_fresh_memory(m, culprit);
	else
		rk_enter_doubt(m->walk, symptom.step, symptom.name,
			       "its inputs differ, and come from work that was not recorded");
	return 0;
}

void rk_describe_scalar(struct rk_divergence *d, const struct rk_scalar *scalar)
{
	d->kind = RK_DIVERGENCE_INPUT;
	d->cause = "input";
	if (scalar->dtype)
		rk_error_set(&d->error, "param%u is %s, and was %s in the reference", scalar->index,
			     rk_dtype_label(scalar->dtype, scalar->element.actual).text,
			     rk_dtype_label(scalar->dtype, scalar->element.expected).text);
	else
		rk_error_set(&d->error, "param%u is not what it was in the reference",
			     scalar->index);
	rk_error_set(&d->evidence, "the host passed another value in param%u", scalar->index);
}

int rk_blame_scalar(struct rk_match *m, const struct rk_comparison *comparison)
{
	struct rk_divergence d = rk_divergence_at(m->halves);

	if (rk_first_mismatch(comparison))
		rk_describe_values(&d, comparison);
	d.was_rerun = comparison->reruns > 0;
	rk_describe_scalar(&d, &m->scalar);
	return rk_enter_unless_file(m->walk, &d);
}

int rk_blame_failure(struct rk_match *m)
{
	const struct rk_ending *ref = &m->halves[RK_REF].event.ending;
	const struct rk_ending *run = &m->halves[RK_RUN].event.ending;
	const struct rk_ending *failed = rk_recorded_state(run) == RK_RAN ? ref : run;
	struct rk_divergence d = rk_divergence_at(m->halves);

	d.kind = failed->launch_error ? RK_DIVERGENCE_LAUNCH_FAILED : RK_DIVERGENCE_FAULT;
	rk_error_set(&d.error, "%s%s",
		     failed == ref ? "it runs here, and failed in the reference with " : "",
		     failed->note);
	if (run->launch_error)
		rk_ask_for_limit(&d.evidence, m);
	if (d.evidence.message[0])
		d.cause = "launch-limit";
	/* Data cannot make a driver refuse the launch that the reference made. */
	if (!failed->launch_error || m->is_reshaped)
		return rk_enter_unless_file(m->walk, &d);
	rk_enter_divergence(m->walk, &d);
	return 0;
}
