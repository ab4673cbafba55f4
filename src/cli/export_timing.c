/* The host is one process with a track for each thread, and each GPU one with its streams. */
#include "cli/export_timing.h"

#include "base/io.h"
#include "cli/show.h"
#include "speed/conditions.h"

#include <inttypes.h>
#include <math.h>

#define HOST_PROCESS 1
#define FIRST_GPU_PROCESS 2
#define MICROS 1e6
/* No run is longer. A time that is must not overflow. */
#define MAX_SECONDS 1e9

/* A process is there with this in place of a track. */
#define NO_TRACK UINT64_MAX

struct exporter {
	FILE *file;
	struct rk_trace *trace;
	struct rk_readings *readings;
	struct rk_map tracks; /* by process and track: where its last slice ends, in ns plus one */
	struct rk_map quoted; /* by the address of a name: that name in JSON */
	struct rk_arena arena;
	uint64_t events;
	bool is_short_of_memory;
};

static const char *quote(struct exporter *e, const char *text)
{
	json_t *json = rk_json_text(text);
	char *dumped = json_dumps(json, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
	const char *kept = dumped ? rk_arena_copy(&e->arena, dumped, strlen(dumped)) : NULL;

	json_decref(json);
	free(dumped);
	e->is_short_of_memory |= !kept;
	return kept ? kept : "\"\"";
}

/* For a text that lasts, as the names of a timeline do. */
static const char *quote_once(struct exporter *e, const char *name)
{
	struct rk_hash key = rk_key(0, (uintptr_t)name);

	if (!rk_map_get(&e->quoted, key) && !rk_map_put_pointer(&e->quoted, key, quote(e, name))) {
		e->is_short_of_memory = true;
		return "\"\"";
	}
	return rk_map_get_pointer(&e->quoted, key);
}

static void start_event(struct exporter *e, char phase, uint64_t process, const char *quoted_name)
{
	fprintf(e->file, "%s\n{\"ph\":\"%c\",\"pid\":%" PRIu64 ",\"name\":%s",
		e->events++ ? "," : "", phase, process, quoted_name);
}

static bool is_new(struct exporter *e, uint64_t process, uint64_t track)
{
	if (rk_map_get(&e->tracks, rk_key(process, track)))
		return false;
	e->is_short_of_memory |= !rk_map_put(&e->tracks, rk_key(process, track), 1);
	return true;
}

static void name_process(struct exporter *e, uint64_t process)
{
	const struct rk_device_info *device;
	struct rk_line name = {"GPU"};

	if (!is_new(e, process, NO_TRACK))
		return;
	if (process == HOST_PROCESS)
		name = (struct rk_line){"host"};
	else if (rk_trace_device(&device, e->trace, process - FIRST_GPU_PROCESS, NULL) == 0)
		name = rk_device_line(device);
	start_event(e, 'M', process, "\"process_name\"");
	fprintf(e->file, ",\"args\":{\"name\":%s}}", quote(e, name.text));
}

static void name_track(struct exporter *e, uint64_t process, uint32_t track)
{
	if (!is_new(e, process, track))
		return;
	name_process(e, process);
	start_event(e, 'M', process, "\"thread_name\"");
	fprintf(e->file, ",\"tid\":%u,\"args\":{\"name\":\"%s %u\"}}", track,
		process == HOST_PROCESS ? "thread" : "stream", track);
}

/* Some readers refuse a larger integer. */
static uint64_t as_json(uint64_t number)
{
	return RK_MIN(number, (uint64_t)INT64_MAX);
}

static void write_slice(struct exporter *e, const struct rk_activity *a, uint64_t process,
			uint32_t track, double start, double seconds)
{
	start_event(e, 'X', process, quote_once(e, a->name));
	fprintf(e->file,
		",\"tid\":%u,\"cat\":\"%s\",\"ts\":%.3f,\"dur\":%.3f,\"args\":{\"step\":%" PRIu64
		",\"iteration\":%" PRIu64 ",\"work\":%" PRIu64 "%s%s}}",
		track,
		process == HOST_PROCESS && rk_is_device_work(a) ? "call"
								: rk_activity_kind_name(a->kind),
		start * MICROS, seconds * MICROS, as_json(a->step), as_json(a->iteration),
		as_json(a->work), a->is_debug_build ? ",\"debug_build\":true" : "",
		a->was_compiled ? ",\"compiled\":true" : "");
}

/* Starts are estimates, and Perfetto drops a slice that overlaps the one before it. */
static void write_device_slice(struct exporter *e, const struct rk_activity *a)
{
	uint64_t process = FIRST_GPU_PROCESS + (uint64_t)a->device;
	struct rk_hash key = rk_key(process, a->stream);
	double start;

	name_track(e, process, a->stream);
	start = fmax(a->start, (double)rk_map_get(&e->tracks, key) * 1e-9);
	e->is_short_of_memory |= !rk_map_put(
		&e->tracks, key, (uint64_t)ceil(fmin(start + a->seconds, MAX_SECONDS) * 1e9) + 1);
	write_slice(e, a, process, a->stream, start, a->seconds);
}

static void write_activity(struct exporter *e, const struct rk_activity *a)
{
	name_track(e, HOST_PROCESS, a->thread);
	write_slice(e, a, HOST_PROCESS, a->thread, a->called, a->host_seconds + a->call_seconds);
	if (a->seconds > 0)
		write_device_slice(e, a);
}

static void write_gauge(struct exporter *e, const struct rk_gauge *gauge, uint64_t origin)
{
	uint64_t process = gauge->gpu < 0 ? HOST_PROCESS : FIRST_GPU_PROCESS + (uint64_t)gauge->gpu;
	const char *name = quote(e, gauge->name.text);
	const char *unit = quote(e, gauge->unit);

	name_process(e, process);
	RK_EACH(point, &gauge->points) {
		if (point->time < origin || !isfinite(point->value))
			continue;
		start_event(e, 'C', process, name);
		fprintf(e->file, ",\"ts\":%.3f,\"args\":{%s:%g}}",
			(double)(point->time - origin) * 1e-9 * MICROS, unit, point->value);
	}
}

static void write_all(struct exporter *e, const struct rk_timeline *timeline)
{
	fprintf(e->file,
		"{\"displayTimeUnit\":\"ns\",\"otherData\":{\"emulated\":%s,\"untimed\":%" PRIu64
		"},\"traceEvents\":[",
		timeline->device.emulated ? "true" : "false", timeline->untimed);
	RK_EACH(activity, &timeline->activities)
		write_activity(e, activity);
	RK_EACH(gauge, &rk_gauges_of(e->readings)->list)
		write_gauge(e, gauge, timeline->origin);
	fprintf(e->file, "\n]}\n");
}

static int write_file(const char *path, struct exporter *e, const struct rk_timeline *timeline,
		      struct rk_error *err)
{
	struct rk_output output;
	int rc = rk_open_result(&output, path, err);

	if (rc < 0)
		return rc;
	e->file = output.file;
	write_all(e, timeline);
	return rk_output_close(&output, e->is_short_of_memory ? rk_no_memory(err) : 0, err);
}

int rk_export_timing(const char *path, struct rk_trace *trace, struct rk_error *err)
{
	struct exporter e = {.trace = trace};
	struct rk_timeline timeline;
	int rc = rk_read_timeline(&timeline, trace, err);

	if (rc == 0 && (rc = rk_read_readings(&e.readings, trace, err)) == 0 &&
	    (rc = write_file(path, &e, &timeline, err)) == 0)
		rk_say("wrote %" PRIu64 " events to %s, which ui.perfetto.dev opens", e.events,
		       path);
	rk_timeline_free(&timeline);
	rk_readings_free(e.readings);
	rk_map_free(&e.tracks);
	rk_map_free(&e.quoted);
	rk_arena_free(&e.arena);
	return rc;
}
