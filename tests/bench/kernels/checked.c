/*
 * Times the eight kernels on the CPU device, with the hazard checks and without. The ways of
 * running take turns, and the fastest round of each counts. It fails on a missed target, on any
 * hazard, and when the checks change a result.
 *
 * Usage: checked LIBCUDA PTX [KERNEL]...
 */
#include "tests/bench/kernels/runners.h"

#include "base/util.h"
#include "device/tuning.h"

#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define ROUNDS 10
#define MOST_RATIO 10.0

/* Against one core it is the process's time that counts, and against all the clock's. */
enum way {
	ONE_CORE,
	ALL_CORES,
	CHECKED,
	WAYS
};

static struct timing run(enum way way, const struct workload *work, const void *in, void *out)
{
	struct rk_inspection inspection = {RK_CHECK_HAZARDS};
	struct timing timing;

	setenv(RK_CPU_CORES_VARIABLE, way == ALL_CORES ? "" : "1", true);
	memset(out, 0, work->outputs * ELEMENT_BYTES);
	timing = run_on_cpu_device(work, in, out, way == CHECKED ? &inspection : NULL);
	RK_EACH(hazard, &inspection.hazards)
		errx(2, "%s has a hazard at PTX line %u", work->name, hazard->actors[0].line);
	if (way == CHECKED &&
	    (inspection.failed || !inspection.areas.items[0].touch.reads.list.count))
		errx(2, "%s was not checked", work->name);
	rk_inspection_free(&inspection);
	return timing;
}

static void measure(struct timing best[WAYS], const struct workload *work)
{
	struct arrays a = new_arrays(work);

	for (enum way way = 0; way < WAYS; way++)
		best[way] = (struct timing){INFINITY, INFINITY};
	for (int round = 0; round < ROUNDS; round++) {
		for (enum way way = 0; way < WAYS; way++) {
			struct timing timing =
				run(way, work, a.in, way == CHECKED ? a.out : a.expected);

			best[way].elapsed = fmin(best[way].elapsed, timing.elapsed);
			best[way].busy = fmin(best[way].busy, timing.busy);
		}
		if (memcmp(a.out, a.expected, work->outputs * ELEMENT_BYTES) != 0)
			errx(2, "the checks change the result of %s", work->name);
	}
	free_arrays(a);
}

int main(int argc, char **argv)
{
	double worst = 0;

	if (argc < 3)
		errx(2, "usage: checked LIBCUDA PTX [KERNEL]...");
	start_cpu_device(argv[1], argv[2]);
	printf("%-12s %13s %11s %14s %15s\n", "", "unchecked, ms", "checked, ms", "over one core",
	       "over all cores");
	for (const struct workload *work = workloads; work < workloads + WORKLOADS; work++) {
		struct timing best[WAYS];
		double ratio;

		if (!is_chosen(work, argv + 3))
			continue;
		measure(best, work);
		ratio = best[CHECKED].busy / best[ONE_CORE].busy;
		worst = fmax(worst, ratio);
		printf("%-12s %13.2f %11.2f %14.2f %15.2f%s\n", work->name,
		       best[ONE_CORE].busy * 1e3, best[CHECKED].busy * 1e3, ratio,
		       best[CHECKED].elapsed / best[ALL_CORES].elapsed,
		       ratio <= MOST_RATIO ? "" : "  missed");
		fflush(stdout);
	}
	printf("target: at most %g times one core, for each\n", MOST_RATIO);
	return worst > 0 && worst <= MOST_RATIO ? 0 : 1;
}
