/*
 * Times eight kernels on the CPU device, beside the same work as a C loop and on PoCL. The ways of
 * running take turns, and the fastest round of each counts. Every result is checked against the C
 * loop's. It fails on a missed target.
 *
 * Usage: speed LIBCUDA PTX SOURCE-FOLDER [KERNEL]...
 */
#include "tests/bench/kernels/runners.h"

#include "base/io.h"
#include "base/util.h"
#include "device/tuning.h"

#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define ROUNDS 30
#define MOST_MEAN_RATIO 5.0
#define LEAST_GAIN 1.7
/* Sums are added in another order. */
#define TOLERANCE 1e-4

enum way {
	LOOP,
	ONE_CORE,
	TWO_CORES,
	PORTABLE,
	POCL_ONE_CORE,
	POCL_TWO_CORES,
	WAYS
};

static double run(enum way way, const struct workload *work, const void *in, void *out)
{
	double start = rk_now();

	if (way == LOOP) {
		work->loop(in, out, work->n);
		return rk_now() - start;
	}
	if (way >= POCL_ONE_CORE)
		return run_on_opencl(work, in, out, way == POCL_TWO_CORES ? 2 : 1);
	setenv(RK_CPU_CORES_VARIABLE, way == TWO_CORES ? "2" : "1", true);
	setenv(RK_CPU_CODE_VARIABLE, way == PORTABLE ? "portable" : "best", true);
	return run_on_cpu_device(work, in, out, NULL).elapsed;
}

static void check_result(const struct workload *work, enum way way, const float *got,
			 const float *expected)
{
	for (size_t i = 0; i < work->outputs; i++) {
		bool is_same = rk_load(got + i, sizeof *got) == rk_load(expected + i, sizeof *got);
		bool is_close = fabsf(got[i] - expected[i]) <= TOLERANCE * fabsf(expected[i]);

		if (!is_same && (work->is_exact || !is_close))
			errx(2, "%s, way %d: element %zu is wrong", work->name, way, i);
	}
}

static void measure(double best[WAYS], const struct workload *work)
{
	struct arrays a = new_arrays(work);

	work->loop(a.in, a.expected, work->n);
	for (int round = 0; round < ROUNDS; round++) {
		for (enum way way = 0; way < WAYS; way++) {
			double seconds;

			memset(a.out, 0, work->outputs * ELEMENT_BYTES);
			seconds = run(way, work, a.in, a.out);
			best[way] = round ? fmin(best[way], seconds) : seconds;
			check_result(work, way, a.out, a.expected);
		}
	}
	free_arrays(a);
}

/* Returns whether two cores gained enough. */
static bool print_row(const struct workload *work, const double best[WAYS])
{
	double gain = best[ONE_CORE] / best[TWO_CORES];
	bool is_enough = work->has_atomics || gain >= LEAST_GAIN;

	printf("%-12s %8.2f %9.2f %9.2f %9.2f %12.2f %9.2f%s\n", work->name, best[LOOP] * 1e3,
	       best[ONE_CORE] / best[LOOP], best[PORTABLE] / best[LOOP],
	       best[POCL_ONE_CORE] / best[LOOP], gain, best[POCL_ONE_CORE] / best[POCL_TWO_CORES],
	       is_enough ? "" : "  missed");
	fflush(stdout);
	return is_enough;
}

int main(int argc, char **argv)
{
	double means[WAYS] = {0}; /* of the logarithms */
	bool gains_enough = true;
	int count = 0;

	if (argc < 4)
		errx(2, "usage: speed LIBCUDA PTX SOURCE-FOLDER [KERNEL]...");
	start_cpu_device(argv[1], argv[2]);
	start_opencl(argv[3]);
	printf("%-21s %29s %22s\n", "", "one core, over the C loop", "gain from two cores");
	printf("%-12s %8s %9s %9s %9s %12s %9s\n", "", "C, ms", "rekern", "portable", "PoCL",
	       "rekern", "PoCL");
	for (const struct workload *work = workloads; work < workloads + WORKLOADS; work++) {
		double best[WAYS];

		if (!is_chosen(work, argv + 4))
			continue;
		measure(best, work);
		gains_enough &= print_row(work, best);
		count++;
		for (enum way way = 0; way < WAYS; way++)
			means[way] += (log(best[way] / best[LOOP]) - means[way]) / count;
	}
	printf("%-21s %9.2f %9.2f %9.2f\n", "geometric mean", exp(means[ONE_CORE]),
	       exp(means[PORTABLE]), exp(means[POCL_ONE_CORE]));
	printf("targets: a mean of at most %g, and a gain of at least %g without atomics\n",
	       MOST_MEAN_RATIO, LEAST_GAIN);
	return count && gains_enough && exp(means[ONE_CORE]) <= MOST_MEAN_RATIO ? 0 : 1;
}
