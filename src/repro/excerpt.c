/*
 * Finds the part of a step that shows its failure. The focus comes first, and then all blocks that
 * write to it. So its recorded values still hold, even where they are sums of several blocks.
 */
#include "repro/cut.h"

#include "engine/origin.h"

#define MAX_RANGES 256
#define WATCHED_SECONDS 600

int rk_specimen_open(struct rk_specimen *specimen, const struct rk_case *subject,
		     struct rk_error *err)
{
	struct rk_open_step *steps = specimen->steps;
	int rc;

	*specimen = (struct rk_specimen){subject, .err = err};
	if (subject->verdict->first.site.is_op)
		return rk_fail(err, RK_EUNSUPPORTED, "an op cannot be cut down; raise --max-size");
	rc = rk_open_both(steps, subject->traces, &subject->verdict->first, err);
	if (rc == RK_ENOTFOUND || (rc == 0 && (!steps[RK_REF].kernel || !steps[RK_RUN].kernel)))
		return rk_fail(err, RK_EUNSUPPORTED, "only one side has it");
	return rc;
}

void rk_specimen_close(struct rk_specimen *specimen)
{
	rk_close_both(specimen->steps);
	rk_mask_free(&specimen->mask);
}

/* The focus */

struct chooser {
	struct rk_specimen *specimen;
	struct rk_contrast outputs;
	struct rk_contrast inputs; /* open only where a difference may have been there before */
	uint64_t wanted;
	bool takes_rounding;
	int rc;
};

static void add_element(struct chooser *c, uint64_t index)
{
	unsigned size = rk_dtype_size(c->outputs.region.dtype);

	RK_EACH_SIDE(side) {
		struct rk_excerpt *excerpt = &c->specimen->steps[side].event.excerpt;
		struct rk_view view = {c->outputs.buffers[side],
				       c->outputs.windows[side].offset + index * size, size};
		struct rk_view *last = excerpt->focus.count
					       ? &excerpt->focus.items[excerpt->focus.count - 1]
					       : NULL;

		rk_mask_keep(&c->specimen->mask, view);
		if (last && last->buffer == view.buffer &&
		    last->offset + last->length == view.offset)
			last->length += size;
		else if (!rk_vec_push(&excerpt->focus, view))
			c->rc = rk_no_memory(c->specimen->err);
	}
	c->wanted -= c->wanted > 0;
}

static bool was_changed(struct chooser *c, struct rk_element after)
{
	struct rk_element before = after;

	if (!c->inputs.region.count)
		return true;
	c->rc = rk_contrast_at(&before, &c->inputs, after.index);
	return before.expected != after.expected || before.actual != after.actual;
}

static bool consider(void *data, struct rk_element element)
{
	struct chooser *c = data;

	if (c->wanted && (c->takes_rounding || rk_is_clear(c->outputs.region.dtype, element)) &&
	    was_changed(c, element))
		add_element(c, element.index);
	return c->rc == 0 && c->wanted;
}

/* It starts with the element that the verdict quotes, and has the worst one if it has room. */
static int focus_on_quoted(struct chooser *c, const struct rk_difference *difference)
{
	const struct rk_view *last;
	const struct rk_excerpt *excerpt = &c->specimen->steps[RK_REF].event.excerpt;
	const struct rk_region *region = &c->outputs.region;
	bool has_room = c->wanted > 1;
	int rc;

	add_element(c, difference->first.index);
	if ((rc = rk_contrast_each(&c->outputs, difference->first.index + 1, consider, c)) < 0 ||
	    c->rc < 0)
		return rc;
	last = &excerpt->focus.items[excerpt->focus.count - 1];
	if (has_room && difference->worst.index < region->count &&
	    region->offset + difference->worst.index * rk_dtype_size(region->dtype) >=
		    last->offset + last->length)
		add_element(c, difference->worst.index);
	return 0;
}

static bool is_written(const struct rk_specimen *specimen, const struct rk_contrast *contrast)
{
	RK_EACH_SIDE(side) {
		const struct rk_buffer *buffer =
			&specimen->steps[side].event.buffers.items[contrast->buffers[side]];

		if (!rk_hash_equal(buffer->before, buffer->after))
			return true;
	}
	return false;
}

static int focus_on_outputs(struct chooser *c, const struct rk_region *region)
{
	struct rk_specimen *s = c->specimen;
	int rc;

	if ((rc = rk_contrast_open(&c->outputs, s->steps, region, false, s->err)) == 0 &&
	    is_written(s, &c->outputs) &&
	    (rc = rk_contrast_open(&c->inputs, s->steps, region, true, s->err)) == 0)
		rc = rk_contrast_each(&c->outputs, 0, consider, c);
	rk_contrast_close(&c->outputs);
	rk_contrast_close(&c->inputs);
	return rc == RK_ENOTFOUND ? 0 : rc;
}

/* A variable that is not as it was loaded would count as written. */
static void keep_variables(struct rk_mask *mask, const struct rk_event *event)
{
	for (uint32_t i = 0; i < event->buffers.count; i++)
		if (event->buffers.items[i].kind == RK_BUFFER_GLOBAL &&
		    event->buffers.items[i].size <= RK_CHUNK_SIZE)
			rk_mask_keep(mask, (struct rk_view){i, 0, event->buffers.items[i].size});
}

static void forget_focus(struct rk_specimen *specimen)
{
	rk_mask_free(&specimen->mask);
	RK_EACH_SIDE(side) {
		rk_vec_free(&specimen->steps[side].event.excerpt.focus);
		keep_variables(&specimen->mask, &specimen->steps[side].event);
	}
}

int rk_choose_focus(struct rk_specimen *specimen, uint64_t elements)
{
	const struct rk_divergence *d = &specimen->subject->verdict->first;
	struct chooser c = {specimen, .wanted = elements};
	int rc;

	forget_focus(specimen);
	rc = rk_contrast_quoted(&c.outputs, specimen->steps, d, specimen->err);
	if (rc == 0 && !c.outputs.is_input) {
		c.takes_rounding = !rk_is_clear(c.outputs.region.dtype, d->difference.first);
		rc = focus_on_quoted(&c, &d->difference);
	}
	rk_contrast_close(&c.outputs);
	rc = rc == RK_ENOTFOUND ? 0 : rc;
	RK_EACH(region, &specimen->steps[RK_REF].regions.list)
		if (rc == 0 && c.wanted == elements)
			rc = focus_on_outputs(&c, region);
	if (rc == 0 && c.wanted == elements)
		return rk_fail(specimen->err, RK_EUNSUPPORTED,
			       "none of its outputs shows the failure");
	return rc < 0 ? rc : c.rc;
}

/* The blocks */

static int watch(struct rk_sightings *sightings, struct rk_specimen *specimen,
		 enum rk_side_name side)
{
	struct rk_open_step *step = &specimen->steps[side];
	struct rk_worker worker = {&step->catalog, .sightings = sightings};
	struct rk_device_info card = rk_first_device(step->catalog.trace);
	double timeout = specimen->subject->options.timeout;
	struct rk_outputs outputs = {0};
	struct rk_run run;
	int rc = rk_target_like(&worker.target, &card, specimen->err);

	worker.target.spec.switches.page = 1;
	if (rc == 0)
		rc = rk_worker_run(&run, &outputs, &worker, &step->event,
				   side == RK_REF ? RK_CODE_AS_RECORDED : RK_CODE_FOR_DEVICE,
				   timeout > 0 ? timeout : WATCHED_SECONDS, specimen->err);
	rk_outputs_free(&outputs);
	rk_worker_stop(&worker);
	if (rc == 0 && (run.state == RK_RUN_IMPOSSIBLE || run.state == RK_RUN_HUNG))
		return rk_fail(specimen->err, RK_EUNSUPPORTED, "%s", run.text.message);
	return rc;
}

static int number_order(const void *a, const void *b)
{
	return RK_ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* A side that writes nothing there still needs a block to launch. */
static int set_blocks(struct rk_excerpt *excerpt, struct rk_sightings *sightings,
		      struct rk_error *err)
{
	bool ok = sightings->blocks.count || rk_vec_push(&sightings->blocks, 0);

	rk_vec_sort(&sightings->blocks, number_order);
	excerpt->blocks.count = 0;
	RK_EACH(block, &sightings->blocks) {
		struct rk_range *last = excerpt->blocks.count
						? &excerpt->blocks.items[excerpt->blocks.count - 1]
						: NULL;

		if (last && *block <= last->start + last->size)
			last->size = *block + 1 - last->start;
		else
			ok = ok && rk_vec_push(&excerpt->blocks, (struct rk_range){*block, 1});
	}
	return ok ? 0 : rk_no_memory(err);
}

static bool have_same_grid(const struct rk_specimen *specimen)
{
	const struct rk_launch *a = &specimen->steps[RK_REF].event.launch;
	const struct rk_launch *b = &specimen->steps[RK_RUN].event.launch;

	return memcmp(a->grid, b->grid, sizeof a->grid) == 0;
}

/*
 * Each side's code may run with the other's launch, so equal grids get the same blocks. A later
 * focus is a part of an earlier one, so only the earlier blocks are watched.
 */
static int find_blocks(struct rk_specimen *specimen)
{
	struct rk_sightings sightings[RK_SIDES] = {0};
	bool is_shared = have_same_grid(specimen);
	int rc = 0;

	RK_EACH_SIDE(side)
		if (rc == 0)
			rc = watch(&sightings[is_shared ? 0 : side], specimen, side);
	RK_EACH_SIDE(side)
		if (rc == 0)
			rc = set_blocks(&specimen->steps[side].event.excerpt,
					&sightings[is_shared ? 0 : side], specimen->err);
	RK_EACH_SIDE(side) {
		rk_vec_free(&sightings[side].blocks);
		rk_vec_free(&sightings[side].lines);
	}
	return rc;
}

static int find_lines(struct rk_specimen *specimen, enum rk_side_name side)
{
	struct rk_sightings sightings = {0};
	int rc;

	if (specimen->steps[side].event.excerpt.blocks.count > MAX_RANGES)
		return rk_fail(specimen->err, RK_EUNSUPPORTED, "too many blocks write its results");
	rc = watch(&sightings, specimen, side);
	RK_EACH(line, &sightings.lines)
		rk_mask_keep(&specimen->mask, *line);
	rk_vec_free(&sightings.blocks);
	rk_vec_free(&sightings.lines);
	return rc;
}

int rk_follow_blocks(struct rk_specimen *specimen)
{
	int rc;

	RK_EACH_SIDE(side) {
		const struct rk_open_step *step = &specimen->steps[side];

		if (!rk_has_own_ptx(step->kernel) || rk_is_vendor_code(step->kernel) ||
		    step->event.launch.cooperative || step->event.launch.cluster[0])
			return rk_fail(specimen->err, RK_EUNSUPPORTED,
				       "its blocks cannot run alone");
	}
	rc = find_blocks(specimen);
	RK_EACH_SIDE(side)
		if (rc == 0)
			rc = find_lines(specimen, side);
	return rc == 0 && specimen->mask.arena.failed ? rk_no_memory(specimen->err) : rc;
}
