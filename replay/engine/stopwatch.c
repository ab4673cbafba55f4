#include "engine/hearing.h"

/* So many like launches are all timed. From there on, half as many are for each doubling. */
#define ALWAYS_TIMED 16

/* The launches of one kernel with one shape. */
struct series {
	uint64_t launches;
	bool has_times;
	double seconds[]; /* of each repeat of the last that was timed */
};

static struct series *series_of(const struct rk_hearing *h)
{
	struct rk_stopwatch *stopwatch = &h->court->stopwatch;
	const struct rk_launch *l = &h->event->launch;
	uint64_t likeness[] = {l->kernel,   l->grid[0],	 l->grid[1],  l->grid[2],
			       l->block[0], l->block[1], l->block[2], l->shared};
	struct rk_hash key = rk_hash_bytes(likeness, sizeof likeness);
	struct series *series = rk_map_get_pointer(&stopwatch->series, key);
	size_t size = sizeof *series + h->court->verdict->repeats * sizeof(double);

	if (series)
		return series;
	series = rk_arena_alloc(&stopwatch->arena, 1, size);
	return series && rk_map_put_pointer(&stopwatch->series, key, series) ? series : NULL;
}

/*
 * One launch in each stretch is timed, the same on every machine. Its place there varies, or the
 * sample would keep to one phase of the program's loop.
 */
static bool is_in_sample(uint64_t number)
{
	uint64_t stretch = 1;

	while (number / stretch >= ALWAYS_TIMED)
		stretch *= 2;
	return number % stretch == rk_mix(stretch, number / stretch) % stretch;
}

/* Each repeat is a whole run, so that it starts from the recorded inputs. */
static int repeat(struct series *series, struct rk_hearing *h, enum rk_code_choice choice)
{
	struct rk_worker *worker = &h->court->worker;
	struct rk_run run = {RK_RAN};
	int rc = 0;

	/* A build's variable that the step has just written must be restored from now on. */
	if (worker->build && !rk_note_writes(&worker->writes, h->event))
		return rk_no_memory(h->err);
	worker->is_timing = true;
	for (unsigned i = 0; rc == 0 && run.state == RK_RAN && i < h->court->verdict->repeats;
	     i++) {
		struct rk_outputs outputs;

		rc = rk_worker_run(&run, &outputs, worker, h->event, choice,
				   rk_time_limit(h, worker->device.emulated), h->err);
		series->seconds[i] = run.device_seconds;
		rk_outputs_free(&outputs);
	}
	worker->is_timing = false;
	series->has_times = rc == 0 && run.state == RK_RAN;
	if (rc == 0 && !series->has_times)
		rk_remark(h->court->verdict, RK_REMARK_NOTE, h->event->step, h->kernel->name,
			  "it is not timed, since a repeat failed: %s", run.text.message);
	return rc;
}

int rk_time_step(struct rk_hearing *h, const struct rk_trial *trial)
{
	struct rk_step_times *times = rk_times_of(h->court->verdict, h->kernel->name);
	struct series *series = series_of(h);
	bool is_timed;
	int rc;

	if (!times || !series)
		return rk_no_memory(h->err);
	if (trial->run.state != RK_RAN) {
		times->untimed++;
		return 0;
	}
	is_timed = is_in_sample(series->launches++) || !series->has_times;
	if (is_timed && (rc = repeat(series, h, trial->choice)) < 0)
		return rc;
	if (!series->has_times) {
		times->untimed++;
		return 0;
	}
	times->launches++;
	times->timed += is_timed;
	for (unsigned i = 0; i < h->court->verdict->repeats; i++)
		times->seconds[i] += series->seconds[i];
	return 0;
}

void rk_enter_untimed(struct rk_verdict *verdict, const char *name)
{
	struct rk_step_times *times = verdict->repeats ? rk_times_of(verdict, name) : NULL;

	if (times)
		times->untimed++;
}

void rk_stopwatch_free(struct rk_stopwatch *stopwatch)
{
	rk_map_free(&stopwatch->series);
	rk_arena_free(&stopwatch->arena);
}
