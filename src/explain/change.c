#include "explain/change.h"

#include "trace/window.h"

#include <inttypes.h>
#include <stdio.h>

#define HARMLESS_SHARE 1e-2

/* Reads a sample, and what was there before the step. */
struct reader {
	struct rk_aftermath aftermath;
	const struct rk_region *region;
	struct rk_window before;
	struct rk_window after;
	const uint8_t *old;
	const uint8_t *new;
};

/* Close it even after an error. */
static int open_reader(struct reader *r, struct rk_aftermath aftermath)
{
	const struct rk_exhibit *s = aftermath.exhibit;
	struct rk_trace *trace = s->lab->catalog.trace;
	int rc;

	*r = (struct reader){aftermath, &s->regions.list.items[aftermath.region]};
	rc = rk_window_on(&r->before, trace, s->event, r->region, false, s->q->err);
	return rc < 0 ? rc : rk_window_on(&r->after, trace, s->event, r->region, true, s->q->err);
}

static void close_reader(struct reader *r)
{
	rk_window_close(&r->before);
	rk_window_close(&r->after);
}

static const uint8_t *patch_at(const struct reader *r, uint64_t at)
{
	uint64_t offset = r->region->offset + at;
	const uint8_t *chunk = r->aftermath.result
				       ? rk_outputs_chunk(&r->aftermath.result->outputs,
							  r->region->buffer, offset / RK_CHUNK_SIZE)
				       : NULL;

	return chunk ? chunk + offset % RK_CHUNK_SIZE : NULL;
}

static bool may_have_changed(const struct reader *r, uint64_t at)
{
	return patch_at(r, at) || !rk_windows_agree(&r->before, &r->after, at);
}

static int read_run(struct reader *r, uint64_t at)
{
	struct rk_error *err = r->aftermath.exhibit->q->err;
	int rc = rk_window_read(&r->old, &r->before, at, err);

	if (rc < 0 || (r->new = patch_at(r, at)))
		return rc;
	return rk_window_read(&r->new, &r->after, at, err);
}

/* `*next` moves along the spans, as the offsets grow. */
static bool is_ignored(const struct rk_spans *ignored, size_t *next, uint64_t offset, unsigned size)
{
	while (ignored && *next < ignored->list.count && ignored->list.items[*next].end <= offset)
		++*next;
	return ignored && *next < ignored->list.count &&
	       ignored->list.items[*next].start < offset + size;
}

struct measurement {
	struct rk_change *change;
	struct reader sides[2];
	const struct rk_tolerance *tolerance;
	const struct rk_spans *ignored;
	size_t next_ignored;
};

static void measure_run(struct measurement *m, uint64_t at, uint64_t run)
{
	const struct reader *a = &m->sides[0];
	const struct reader *b = &m->sides[1];
	enum rk_dtype dtype = a->region->dtype;
	unsigned size = rk_dtype_size(dtype);

	for (uint64_t i = 0; i + size <= run; i += size) {
		struct rk_element element = {(at + i) / size, rk_load(a->new + i, size),
					     rk_load(b->new + i, size)};

		if ((element.expected == rk_load(a->old + i, size) &&
		     element.actual == rk_load(b->old + i, size)) ||
		    is_ignored(m->ignored, &m->next_ignored, a->region->offset + at + i, size))
			continue;
		if (rk_distance(dtype, element.expected, element.actual) == 0 ||
		    (m->tolerance->is_explicit && rk_meets_tolerance(m->tolerance, dtype, element)))
			element.actual = element.expected;
		m->change->elements++;
		rk_tally_add(&m->change->tally, dtype, element);
	}
}

static int measure(struct measurement *m)
{
	struct reader *a = &m->sides[0];
	struct reader *b = &m->sides[1];
	uint64_t size = RK_MIN(rk_region_size(a->region), rk_region_size(b->region));
	int rc = 0;

	for (uint64_t at = 0, run; rc == 0 && at < size; at += run) {
		run = RK_MIN(rk_window_run(&a->after, at), rk_window_run(&b->after, at));
		run = RK_MIN(run, size - at);
		if ((may_have_changed(a, at) || may_have_changed(b, at)) &&
		    (rc = read_run(a, at)) == 0 && (rc = read_run(b, at)) == 0)
			measure_run(m, at, run);
	}
	return rc;
}

int rk_measure_change(struct rk_change *change, struct rk_aftermath a, struct rk_aftermath b,
		      const struct rk_spans *ignored)
{
	const struct rk_allowance *allowance = &a.exhibit->allowances[a.region];
	struct measurement m = {change, .tolerance = &allowance->tolerance, ignored};
	int rc;

	*change = (struct rk_change){a.exhibit->regions.list.items[a.region]};
	if (allowance->ignored)
		return 0;
	if ((rc = open_reader(&m.sides[0], a)) == 0 && (rc = open_reader(&m.sides[1], b)) == 0)
		rc = measure(&m);
	close_reader(&m.sides[0]);
	close_reader(&m.sides[1]);
	change->share = rk_tally_share(&change->tally);
	return rc;
}

bool rk_is_more_than_rounding(const struct rk_change *change)
{
	return change->tally.bag &&
	       (!rk_dtype_is_float(change->region.dtype) || change->share > HARMLESS_SHARE);
}

static bool list_bytes(struct rk_changed_bytes *out, const struct reader *a, const struct reader *b,
		       uint64_t at, uint64_t run)
{
	uint64_t offset = a->region->offset + at;

	for (uint64_t i = 0; i < run; i++) {
		if (a->new[i] == b->new[i])
			continue;
		if (!rk_spans_append(a->new[i] == out->from && b->new[i] == out->to
					     ? &out->copied
					     : &out->computed,
				     (struct rk_interval){offset + i, offset + i + 1}))
			return false;
	}
	return true;
}

int rk_list_changed_bytes(struct rk_changed_bytes *out, struct rk_aftermath a,
			  struct rk_aftermath b)
{
	struct reader first = {0};
	struct reader second = {0};
	int rc = open_reader(&first, a);
	uint64_t size = rk_region_size(first.region);

	if (rc == 0)
		rc = open_reader(&second, b);
	for (uint64_t at = 0, run; rc == 0 && at < size; at += run) {
		run = RK_MIN(rk_window_run(&first.after, at), size - at);
		if ((patch_at(&first, at) || patch_at(&second, at)) &&
		    (rc = read_run(&first, at)) == 0 && (rc = read_run(&second, at)) == 0 &&
		    !list_bytes(out, &first, &second, at, run))
			rc = rk_no_memory(a.exhibit->q->err);
	}
	close_reader(&first);
	close_reader(&second);
	return rc;
}

static bool has_patches(const struct rk_result *result, uint32_t buffer)
{
	RK_EACH(patch, &result->outputs.patches)
		if (patch->buffer == buffer)
			return true;
	return false;
}

int rk_largest_change(struct rk_change *change, const struct rk_exhibit *s,
		      const struct rk_result *a, const struct rk_result *b,
		      enum rk_interest interest, const struct rk_spans *ignored)
{
	int rc = 0;

	*change = (struct rk_change){0};
	for (size_t i = 0; rc == 0 && i < s->regions.list.count; i++) {
		const struct rk_region *region = &s->regions.list.items[i];
		struct rk_change here;

		if ((interest == RK_IN_FLOATS && !rk_dtype_is_float(region->dtype)) ||
		    (s->q->disputed && !rk_streq(region->name, s->q->disputed)) ||
		    (!has_patches(a, region->buffer) && !has_patches(b, region->buffer)))
			continue;
		rc = rk_measure_change(&here, (struct rk_aftermath){s, i, a},
				       (struct rk_aftermath){s, i, b},
				       ignored ? &ignored[region->buffer] : NULL);
		if (here.tally.count && (interest == RK_IN_ANY_BITS || here.tally.bag) &&
		    (!change->tally.count || here.share > change->share))
			*change = here;
	}
	return rc;
}

int rk_find_effect(struct rk_line *effect, const struct rk_exhibit *s,
		   const struct rk_result *usual, const struct rk_result *varied,
		   const struct rk_spans *ignored)
{
	struct rk_change change;
	int rc;

	effect->text[0] = '\0';
	if (usual->run.state != RK_RAN || varied->run.state == RK_RUN_IMPOSSIBLE)
		return 0;
	if (varied->run.state != RK_RAN) {
		snprintf(effect->text, sizeof effect->text, "the kernel %s",
			 varied->run.state == RK_RUN_HUNG ? "does not end" : "faults");
		return 0;
	}
	rc = rk_largest_change(&change, s, usual, varied, RK_IN_ANY_BITS, ignored);
	if (rc == 0 && change.tally.count)
		*effect = rk_change_line(&change);
	return rc;
}

static void count_in_run(struct rk_oddities *found, const struct reader *r, uint64_t run)
{
	enum rk_dtype dtype = r->region->dtype;
	unsigned size = rk_dtype_size(dtype);

	for (uint64_t i = 0; i + size <= run; i += size) {
		uint64_t bits = rk_load(r->new + i, size);
		double value = bits == rk_load(r->old + i, size) ? 0 : rk_dtype_value(dtype, bits);

		found->nans += isnan(value) != 0;
		found->infinities += value == INFINITY;
		found->negative_infinities += value == -INFINITY;
	}
}

static int count_in_region(struct rk_oddities *found, struct rk_aftermath aftermath)
{
	struct reader r;
	int rc = open_reader(&r, aftermath);
	uint64_t size = rk_region_size(r.region);

	for (uint64_t at = 0, run; rc == 0 && at < size; at += run) {
		run = RK_MIN(rk_window_run(&r.after, at), size - at);
		if (may_have_changed(&r, at) && (rc = read_run(&r, at)) == 0)
			count_in_run(found, &r, run);
	}
	close_reader(&r);
	return rc;
}

int rk_count_new_oddities(struct rk_oddities *found, const struct rk_exhibit *s)
{
	int rc = 0;

	*found = (struct rk_oddities){0};
	for (size_t i = 0; rc == 0 && i < s->regions.list.count; i++)
		if (rk_dtype_is_float(s->regions.list.items[i].dtype) && !s->allowances[i].ignored)
			rc = count_in_region(found, (struct rk_aftermath){s, i});
	return rc;
}

struct rk_line rk_change_line(const struct rk_change *change)
{
	struct rk_element worst = change->tally.worst;
	enum rk_dtype dtype = change->region.dtype;
	struct rk_line line;
	int used = 0;

	if (change->tally.count > 1)
		used = snprintf(line.text, sizeof line.text, "%s of %s values change, and ",
				rk_count_label(change->tally.count).text,
				rk_count_label(change->elements).text);
	snprintf(line.text + used, sizeof line.text - used, "%s[%" PRIu64 "] goes from %s to %s",
		 change->region.name, worst.index, rk_dtype_label(dtype, worst.expected).text,
		 rk_dtype_label(dtype, worst.actual).text);
	return line;
}
