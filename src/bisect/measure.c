#include "bisect/timing.h"

#include "speed/timeline.h"

#include <math.h>

/* Of the work of all processes of a job. */
struct extent {
	double start;
	double end;
	double busy;
};

struct reading {
	uint64_t origin; /* of the first process */
	struct extent device;
	struct extent ops;
};

static void add_seconds(json_t *kernels, const char *name, double seconds)
{
	double before = json_number_value(json_object_get(kernels, name));

	json_object_set_new(kernels, name, json_real(before + seconds));
}

int rk_measure_replay(struct rk_measurement *m, const char *path, struct rk_error *err)
{
	const json_t *times;
	const json_t *kernel;
	size_t i;

	*m = (struct rk_measurement){.kernels = json_object(),
				     .verdict = json_load_file(path, 0, NULL)};
	if (!(times = json_object_get(m->verdict, "times")))
		return rk_fail(err, RK_EIO, "the test gave no verdict");
	m->seconds = json_number_value(json_object_get(times, "seconds"));
	m->launches = json_integer_value(json_object_get(times, "launches"));
	json_array_foreach(json_object_get(times, "kernels"), i, kernel)
		add_seconds(m->kernels, json_string_value(json_object_get(kernel, "name")),
			    json_number_value(json_object_get(kernel, "seconds")));
	return m->seconds > 0 ? 0 : rk_fail(err, RK_EUNSUPPORTED, "no kernel could be timed");
}

static void extend(struct extent *extent, double start, double seconds)
{
	extent->start = fmin(extent->start, start);
	extent->end = fmax(extent->end, start + seconds);
	extent->busy += seconds;
}

static void add_timeline(struct rk_measurement *m, struct reading *r,
			 const struct rk_timeline *timeline)
{
	double offset;

	if (!r->origin)
		r->origin = timeline->origin;
	offset = (double)(int64_t)(timeline->origin - r->origin) / 1e9;
	RK_EACH(activity, &timeline->activities) {
		if (activity->kind == RK_ACTIVITY_OP) {
			extend(&r->ops, offset + activity->called, activity->host_seconds);
		} else if (activity->seconds > 0) {
			extend(&r->device, offset + activity->start, activity->seconds);
			if (activity->kind == RK_ACTIVITY_KERNEL)
				add_seconds(m->kernels, activity->name, activity->seconds);
		}
	}
	if (!m->verdict && timeline->device.name[0])
		m->verdict = json_pack("{s{ss sb}}", "device", "name", timeline->device.name,
				       "emulated", timeline->device.emulated);
}

/* Start-up does not count. A program that uses no device is timed by its ops. */
static double seconds_in(const struct reading *r, bool counts_work)
{
	if (r->device.busy == 0)
		return r->ops.end - r->ops.start;
	return counts_work ? r->device.busy : r->device.end - r->device.start;
}

int rk_measure_recording(struct rk_measurement *m, const char *path, bool counts_work,
			 struct rk_error *err)
{
	struct reading r = {0, {INFINITY, -INFINITY}, {INFINITY, -INFINITY}};
	struct rk_set set = {0};
	int rc = rk_set_open(&set, path, err);

	*m = (struct rk_measurement){.kernels = json_object()};
	for (size_t i = 0; rc == 0 && i < set.members.count; i++) {
		struct rk_timeline timeline = {0};

		if ((rc = rk_read_timeline(&timeline, set.members.items[i].trace, err)) == 0)
			add_timeline(m, &r, &timeline);
		rk_timeline_free(&timeline);
	}
	rk_set_free(&set);
	if (!m->verdict)
		m->verdict = json_object();
	m->seconds = seconds_in(&r, counts_work);
	if (rc == 0 && m->seconds <= 0)
		return rk_fail(err, RK_EUNSUPPORTED,
			       "the program does no work that could be timed");
	return rc;
}

void rk_measurement_free(struct rk_measurement *m)
{
	json_decref(m->kernels);
	json_decref(m->verdict);
	*m = (struct rk_measurement){0};
}
