#include "repro/contrast.h"

#include "engine/hearing.h"

#include <math.h>

int rk_open_both(struct rk_open_step steps[RK_SIDES], struct rk_trace *const traces[RK_SIDES],
		 const struct rk_divergence *divergence, struct rk_error *err)
{
	int rc = rk_step_open(&steps[RK_REF], traces[RK_REF], divergence->step, err);

	steps[RK_RUN] = (struct rk_open_step){0};
	return rc < 0 ? rc
		      : rk_step_open(&steps[RK_RUN], traces[RK_RUN], divergence->run_step, err);
}

void rk_close_both(struct rk_open_step steps[RK_SIDES])
{
	RK_EACH_SIDE(side)
		rk_step_close(&steps[side]);
}

static bool find_region(struct rk_region *found, const struct rk_open_step *step,
			const struct rk_region *wanted)
{
	RK_EACH(region, &step->regions.list) {
		*found = *region;
		if (rk_streq(region->name, wanted->name))
			return rk_retype(found, wanted->dtype);
	}
	return false;
}

/* A step that has failed leaves what it found. */
int rk_contrast_open(struct rk_contrast *contrast, const struct rk_open_step steps[RK_SIDES],
		     const struct rk_region *region, bool is_input, struct rk_error *err)
{
	struct rk_region regions[RK_SIDES];
	int rc = 0;

	*contrast = (struct rk_contrast){.is_input = is_input, .err = err};
	RK_EACH_SIDE(side) {
		const struct rk_event *event = &steps[side].event;
		bool has_run =
			event->ending.finished && rk_recorded_state(&event->ending) == RK_RAN;

		if (!find_region(&regions[side], &steps[side], region))
			return rk_fail(err, RK_ENOTFOUND, "only one side has %s", region->name);
		contrast->buffers[side] = regions[side].buffer;
		if ((rc = rk_window_on(&contrast->windows[side], steps[side].catalog.trace, event,
				       &regions[side], has_run && !is_input, err)) < 0)
			return rc;
	}
	contrast->region = regions[RK_REF];
	contrast->region.count = RK_MIN(regions[RK_REF].count, regions[RK_RUN].count);
	return 0;
}

static int open_if_quoted(struct rk_contrast *contrast, const struct rk_open_step steps[RK_SIDES],
			  const struct rk_difference *difference, bool is_input,
			  struct rk_error *err)
{
	struct rk_element element = {0};
	int rc = rk_contrast_open(contrast, steps, &difference->region, is_input, err);

	if (rc == 0 && difference->first.index < contrast->region.count &&
	    (rc = rk_contrast_at(&element, contrast, difference->first.index)) == 0 &&
	    element.actual == difference->first.actual && element.expected != element.actual)
		return 0;
	rk_contrast_close(contrast);
	return rc < 0 ? rc : rk_fail(err, RK_ENOTFOUND, "the step does not hold those values");
}

int rk_contrast_quoted(struct rk_contrast *contrast, const struct rk_open_step steps[RK_SIDES],
		       const struct rk_divergence *divergence, struct rk_error *err)
{
	bool is_input = divergence->kind == RK_DIVERGENCE_INPUT;
	int rc;

	*contrast = (struct rk_contrast){0};
	if (!divergence->has_elements)
		return rk_fail(err, RK_ENOTFOUND, "no array shows it");
	rc = open_if_quoted(contrast, steps, &divergence->difference, is_input, err);
	if (rc == RK_ENOTFOUND)
		rc = open_if_quoted(contrast, steps, &divergence->difference, !is_input, err);
	return rc;
}

void rk_contrast_close(struct rk_contrast *contrast)
{
	RK_EACH_SIDE(side)
		rk_window_close(&contrast->windows[side]);
}

static int read_both(const uint8_t *bytes[RK_SIDES], struct rk_contrast *contrast, uint64_t at)
{
	int rc = 0;

	RK_EACH_SIDE(side)
		if (rc == 0)
			rc = rk_window_read(&bytes[side], &contrast->windows[side], at,
					    contrast->err);
	return rc;
}

int rk_contrast_at(struct rk_element *element, struct rk_contrast *contrast, uint64_t index)
{
	unsigned size = rk_dtype_size(contrast->region.dtype);
	const uint8_t *bytes[RK_SIDES];
	int rc = read_both(bytes, contrast, index * size);

	if (rc == 0)
		*element = (struct rk_element){index, rk_load(bytes[RK_REF], size),
					       rk_load(bytes[RK_RUN], size)};
	return rc;
}

int rk_contrast_each(struct rk_contrast *contrast, uint64_t first,
		     bool (*visit)(void *data, struct rk_element element), void *data)
{
	const struct rk_window *windows = contrast->windows;
	unsigned size = rk_dtype_size(contrast->region.dtype);
	uint64_t end = rk_region_size(&contrast->region);
	const uint8_t *bytes[RK_SIDES];
	int rc;

	for (uint64_t at = first * size, run; at < end; at += run) {
		run = RK_MIN(rk_window_run(&windows[RK_REF], at),
			     rk_window_run(&windows[RK_RUN], at));
		run = RK_MIN(run, end - at);
		if (rk_windows_agree(&windows[RK_REF], &windows[RK_RUN], at))
			continue;
		if ((rc = read_both(bytes, contrast, at)) < 0)
			return rc;
		for (uint64_t i = 0; i + size <= run; i += size) {
			struct rk_element element = {(at + i) / size,
						     rk_load(bytes[RK_REF] + i, size),
						     rk_load(bytes[RK_RUN] + i, size)};

			if (element.expected != element.actual && !visit(data, element))
				return 0;
		}
	}
	return 0;
}

bool rk_is_clear(enum rk_dtype dtype, struct rk_element element)
{
	double distance = rk_distance(dtype, element.expected, element.actual);

	return isinf(distance) ||
	       distance > rk_quick_share(dtype) * fabs(rk_dtype_value(dtype, element.expected));
}
