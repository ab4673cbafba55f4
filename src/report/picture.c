/* The page's data on the array that differs: samples for pictures, and a histogram of errors. */
#include "report/dossier.h"

#include "repro/contrast.h"

#include <math.h>

#define OVERVIEW_SIDE 112
#define DETAIL_SIDE 48
#define MAX_ASPECT 64
#define RUNS_LOOKED_AT 8
/* The histogram has a bin for each decade, one on either side of those, and one for NaN. */
#define LOWEST_DECADE (-8)
#define DECADES 10
#define BINS (DECADES + 3)

/* A rectangle of the array, in cells that may each stand for several elements. */
struct view {
	uint64_t left;
	uint64_t top;
	uint64_t columns;
	uint64_t rows;
	uint64_t cell_width;
	uint64_t cell_height;
	struct rk_element *cells;
};

struct picture {
	struct rk_contrast contrast;
	uint64_t width;
	const char *width_from;
	struct view overview;
	uint64_t bins[BINS];
	uint64_t starts[RUNS_LOOKED_AT]; /* of the first runs of elements that clearly differ */
	size_t run_count;
	uint64_t run_end;
};

/* The width of a row. A kernel's buffer has no shape, so there it is a guess. */

static bool note_run(void *data, struct rk_element element)
{
	struct picture *p = data;

	if (!rk_is_clear(p->contrast.region.dtype, element))
		return true;
	if (!p->run_count || element.index != p->run_end)
		p->starts[p->run_count++] = element.index;
	p->run_end = element.index + 1;
	return p->run_count < RUNS_LOOKED_AT;
}

static bool take_width(struct picture *p, uint64_t width, const char *source)
{
	uint64_t count = p->contrast.region.count;

	if (width < 2 || count % width || count / width < 2 || width / MAX_ASPECT > count / width ||
	    count / width / MAX_ASPECT > width)
		return false;
	p->width = width;
	p->width_from = source;
	return true;
}

static uint64_t stride_of_runs(const struct picture *p)
{
	for (size_t i = 2; i < p->run_count; i++)
		if (p->starts[i] - p->starts[i - 1] != p->starts[1] - p->starts[0])
			return 0;
	return p->run_count > 2 ? p->starts[1] - p->starts[0] : 0;
}

static void guess_width(struct picture *p, const struct rk_launch *launch)
{
	uint64_t side = (uint64_t)ceil(sqrt((double)p->contrast.region.count));
	const struct rk_shape *shape = &p->contrast.region.shape;
	uint64_t row = 1;

	for (uint32_t d = shape->rank; d-- > 1;)
		if (take_width(p, row *= shape->sizes[d], "its shape"))
			return;
	if (take_width(p, stride_of_runs(p), "where it differs") ||
	    (launch->grid[1] > 1 &&
	     take_width(p, (uint64_t)launch->grid[0] * launch->block[0], "the grid")))
		return;
	/* Sizes mostly go rows first. */
	for (size_t i = launch->params.count; i-- > 0;)
		if (launch->params.items[i].size == sizeof(int32_t) &&
		    take_width(p, rk_load(launch->params.items[i].data, sizeof(int32_t)),
			       "a parameter"))
			return;
	for (p->width = side; p->width < 2 * side; p->width++)
		if (take_width(p, p->width, "its size"))
			return;
	p->width = side;
	p->width_from = "its size";
}

/* The views */

static uint64_t height_of(const struct picture *p)
{
	return rk_divide_up(p->contrast.region.count, p->width);
}

/* A cell beyond the array's end has the index UINT64_MAX. */
static int sample(struct view *v, struct picture *p)
{
	int rc = 0;

	if (!(v->cells = calloc(v->columns * v->rows, sizeof *v->cells)))
		return rk_no_memory(p->contrast.err);
	for (uint64_t i = 0; rc == 0 && i < v->columns * v->rows; i++) {
		uint64_t index = (v->top + i / v->columns * v->cell_height) * p->width + v->left +
				 i % v->columns * v->cell_width;

		v->cells[i].index = UINT64_MAX;
		if (index < p->contrast.region.count)
			rc = rk_contrast_at(&v->cells[i], &p->contrast, index);
	}
	return rc;
}

static double distance_of(const struct picture *p, struct rk_element element)
{
	return rk_distance(p->contrast.region.dtype, element.expected, element.actual);
}

static size_t bin_of(const struct picture *p, struct rk_element element)
{
	double distance = distance_of(p, element);
	double size = fabs(rk_dtype_value(p->contrast.region.dtype, element.expected));

	if (isinf(distance))
		return BINS - 1;
	if (distance == 0)
		return 0;
	return (size_t)fmax(fmin(floor(log10(distance / size)) - LOWEST_DECADE + 1, DECADES + 1),
			    0);
}

/* A cell shows its worst element, so that a single one is not lost. */
static bool note_difference(void *data, struct rk_element element)
{
	struct picture *p = data;
	const struct view *v = &p->overview;
	struct rk_element *cell = &v->cells[element.index / p->width / v->cell_height * v->columns +
					    element.index % p->width / v->cell_width];

	p->bins[bin_of(p, element)]++;
	if (distance_of(p, element) > distance_of(p, *cell))
		*cell = element;
	return true;
}

static int make_overview(struct picture *p)
{
	struct view *v = &p->overview;
	int rc;

	v->cell_width = rk_divide_up(p->width, OVERVIEW_SIDE);
	v->cell_height = rk_divide_up(height_of(p), OVERVIEW_SIDE);
	v->columns = rk_divide_up(p->width, v->cell_width);
	v->rows = rk_divide_up(height_of(p), v->cell_height);
	return (rc = sample(v, p)) < 0 ? rc : rk_contrast_each(&p->contrast, 0, note_difference, p);
}

static uint64_t start_before(uint64_t place, uint64_t size, uint64_t end)
{
	return RK_MIN(place - RK_MIN(place, size / 6), end - size);
}

static struct view detail_at(const struct picture *p, uint64_t index)
{
	struct view v = {
		.columns = RK_MIN(p->width, DETAIL_SIDE), RK_MIN(height_of(p), DETAIL_SIDE), 1, 1};

	v.left = start_before(index % p->width, v.columns, p->width);
	v.top = start_before(index / p->width, v.rows, height_of(p));
	return v;
}

static json_t *value_json(enum rk_dtype dtype, uint64_t bits)
{
	double value = rk_dtype_value(dtype, bits);

	return isfinite(value) ? json_real(value) : json_string(rk_dtype_label(dtype, bits).text);
}

/* A cell is [index, expected] if the two are equal, [index, expected, actual], or null. */
static json_t *view_json(const struct picture *p, const struct view *v)
{
	enum rk_dtype dtype = p->contrast.region.dtype;
	json_t *cells = json_array();

	for (const struct rk_element *cell = v->cells; cell < v->cells + v->columns * v->rows;
	     cell++)
		json_array_append_new(
			cells, cell->index == UINT64_MAX
				       ? json_null()
				       : json_pack("[Ioo*]", (json_int_t)cell->index,
						   value_json(dtype, cell->expected),
						   cell->actual == cell->expected
							   ? NULL
							   : value_json(dtype, cell->actual)));
	return json_pack("{sI sI sI sI sI so}", "columns", (json_int_t)v->columns, "rows",
			 (json_int_t)v->rows, "left", (json_int_t)v->left, "top",
			 (json_int_t)v->top, "per_cell",
			 (json_int_t)v->cell_width * (json_int_t)v->cell_height, "cells", cells);
}

static int describe(json_t **out, struct picture *p, const struct rk_launch *launch, uint64_t first)
{
	const struct rk_region *region = &p->contrast.region;
	struct view detail = {0};
	json_t *bins;
	int rc = rk_contrast_each(&p->contrast, first, note_run, p);

	guess_width(p, launch);
	if (rc == 0 && (rc = make_overview(p)) == 0 &&
	    p->overview.cell_width * p->overview.cell_height > 1) {
		detail = detail_at(p, first);
		rc = sample(&detail, p);
	}
	if (rc == 0) {
		bins = json_array();
		for (size_t i = 0; i < BINS; i++)
			json_array_append_new(bins, json_integer((json_int_t)p->bins[i]));
		*out = json_pack("{so ss sI sb sI ss s[oo*] si so}", "buffer",
				 rk_json_text(region->name), "dtype", rk_dtype_name(region->dtype),
				 "count", (json_int_t)region->count, "is_input",
				 p->contrast.is_input, "width", (json_int_t)p->width, "width_from",
				 p->width_from, "views", view_json(p, &p->overview),
				 detail.cells ? view_json(p, &detail) : NULL, "lowest_decade",
				 LOWEST_DECADE, "bins", bins);
	}
	free(detail.cells);
	free(p->overview.cells);
	return rc;
}

/*
 * Once the runs have drifted apart, the reference's own outputs differ everywhere. So its code runs
 * on the other run's inputs, as it did for the verdict. `kept` stays empty if that cannot be done.
 */
static void rerun_reference(struct rk_set *kept, const struct rk_case *subject)
{
	const struct rk_divergence *d = &subject->verdict->first;
	struct rk_device_info card = rk_first_device(subject->traces[RK_REF]);
	struct rk_replay_options options = subject->options;
	struct rk_build build = {0};

	options.first_step = d->run_step;
	options.end_step = d->run_step + 1;
	options.build = &build;
	if (rk_build_add_step(&build, subject->traces[RK_REF], d->step, NULL) == 0 &&
	    rk_target_like(&options.target, &card, NULL) == 0)
		rk_run_again(kept, subject->traces[RK_RUN], options, &(struct rk_error){0});
	rk_build_free(&build);
}

static int draw(json_t **out, struct rk_trace *const traces[RK_SIDES],
		const struct rk_divergence *d, struct rk_error *err)
{
	struct rk_open_step steps[RK_SIDES];
	struct picture p = {0};
	int rc;

	if ((rc = rk_open_both(steps, traces, d, err)) == 0 &&
	    (rc = rk_contrast_quoted(&p.contrast, steps, d, err)) == 0)
		rc = describe(out, &p, &steps[RK_RUN].event.launch, d->difference.first.index);
	rk_contrast_close(&p.contrast);
	rk_close_both(steps);
	return rc == RK_ENOTFOUND || rc == RK_EUNSUPPORTED ? 0 : rc;
}

int rk_chart_picture(json_t **picture, const struct rk_case *subject, struct rk_error *err)
{
	struct rk_divergence d = subject->verdict->first;
	bool wants_rerun = d.was_rerun && d.kind == RK_DIVERGENCE_VALUES;
	struct rk_set kept = {0};
	int rc = 0;

	*picture = json_null();
	if (!subject->verdict->diverged || !d.has_elements || subject->verdict->is_summary)
		return 0;
	if (wants_rerun)
		rerun_reference(&kept, subject);
	if (kept.members.count) {
		d.step = d.run_step;
		rc = draw(
			picture,
			(struct rk_trace *[]){kept.members.items[0].trace, subject->traces[RK_RUN]},
			&d, err);
		json_object_set_new(*picture, "was_rerun", json_true());
	}
	if (rc == 0 && json_is_null(*picture)) {
		rc = draw(picture, subject->traces, &subject->verdict->first, err);
		if (wants_rerun)
			json_object_set_new(*picture, "rerun_failed", json_true());
	}
	rk_set_free(&kept);
	return rc;
}
