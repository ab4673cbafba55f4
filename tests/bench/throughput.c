/*
 * throughput FOLDER times recording beside cp, and comparing beside numpy.allclose, on one core.
 * The two sides take turns, and the fastest of five counts. It fails on a missed target.
 */
#include "base/io.h"
#include "compare/arrays.h"
#include "rekern.h"
#include "tests/programs/stepper.h"

#include <sched.h>
#include <unistd.h>

#define ROUNDS 5
#define RECORDED_BYTES RK_GIB
#define LEAST_SHARE_OF_CP 0.5
#define COMPARED_BYTES (256 * RK_MIB)
#define LEAST_TIMES_NUMPY 5

#define TIME_NUMPY                                                                              \
	"${PYTHON:-python3} -c \"import numpy, time; a, b = (numpy.fromfile(f, 'f4') for f in " \
	"'ab');"                                                                                \
	"start = time.perf_counter(); numpy.allclose(a, b); print(time.perf_counter() - start)\""

static const struct scenario {
	const char *name;
	float scale;
	float noise;
	enum rk_ruling ruling;
} scenarios[] = {
	{"every element off by rounding", 1, 1e-7F, RK_CLOSE},
	{"every element wrong", 2, 1e-7F, RK_WRONG},
};

/* cp does not wait for the disk either. */
int fsync(int fd)
{
	return 0;
}

static void need(bool condition, const char *what)
{
	if (condition)
		return;
	fprintf(stderr, "throughput: cannot %s\n", what);
	exit(2);
}

static struct rk_buf random_floats(size_t size, float scale, float noise)
{
	struct rk_buf bytes = {0};
	float *values = (float *)rk_buf_extend(&bytes, size);

	need(values, "allocate");
	for (size_t i = 0; i < size / sizeof(float); i++)
		values[i] = stepper_value(0, i, STEPPER_SCALE) * scale +
			    stepper_value(1, i, STEPPER_SCALE) * noise;
	return bytes;
}

static void save(const char *path, const struct rk_buf *bytes)
{
	FILE *file = fopen(path, "w");

	need(file && fwrite(bytes->data, 1, bytes->size, file) == bytes->size && fclose(file) == 0,
	     "write");
}

static double time_recording(const struct rk_buf *bytes)
{
	struct rekern_tensor tensor = {
		NULL, bytes->data, REKERN_F32, 1, {(int64_t)(bytes->size / sizeof(float))}};
	double start = rk_now();

	need(rekern_start("copy", REKERN_FULL) == 0, "record");
	rekern_begin(&(struct rekern_op){"fill"}, NULL, 0);
	rekern_end(&tensor, 1);
	need(rekern_stop() == 0, "record");
	return rk_now() - start;
}

static double time_cp(void)
{
	double start = rk_now();

	need(system("cp --reflink=never a copy") == 0, "copy");
	return rk_now() - start;
}

static bool races_cp(void)
{
	struct rk_buf bytes = random_floats(RECORDED_BYTES, 1, 0);
	double best[] = {INFINITY, INFINITY};

	save("a", &bytes);
	for (int round = 0; round < 2 * ROUNDS; round++) {
		best[round % 2] =
			fmin(best[round % 2], round % 2 ? time_cp() : time_recording(&bytes));
		unlink("copy");
	}
	printf("Recording 1 GiB takes %.3f s, and cp %.3f s: %.2f of its speed; the target is "
	       "%.1f\n",
	       best[0], best[1], best[1] / best[0], LEAST_SHARE_OF_CP);
	rk_buf_free(&bytes);
	return best[1] / best[0] >= LEAST_SHARE_OF_CP;
}

static double time_numpy(void)
{
	FILE *output = popen(TIME_NUMPY, "r");
	char line[64];

	need(output && fgets(line, sizeof line, output) && pclose(output) == 0, "run NumPy");
	return strtod(line, NULL);
}

static bool races_numpy(const struct scenario *s)
{
	struct rk_pair pair = {{.count = COMPARED_BYTES / sizeof(float), RK_F32},
			       .expected = random_floats(COMPARED_BYTES, 1, 0),
			       random_floats(COMPARED_BYTES, s->scale, s->noise)};
	double best[] = {INFINITY, INFINITY};

	save("a", &pair.expected);
	save("b", &pair.actual);
	for (int round = 0; round < ROUNDS; round++) {
		double start = rk_now();

		rk_rule_quickly(&pair);
		best[0] = fmin(best[0], rk_now() - start);
		best[1] = fmin(best[1], time_numpy());
		need(pair.ruling == s->ruling, "tell how they differ");
	}
	printf("Comparing 256 MiB with %s takes %.3f s, and NumPy %.3f s: %.1f times as fast; the "
	       "target is %d\n",
	       s->name, best[0], best[1], best[1] / best[0], LEAST_TIMES_NUMPY);
	rk_pair_free(&pair);
	return best[1] / best[0] >= LEAST_TIMES_NUMPY;
}

int main(int argc, char **argv)
{
	cpu_set_t one = {0};
	bool has_met;

	CPU_SET(sched_getcpu(), &one);
	need(argc == 2 && chdir(argv[1]) == 0 && sched_setaffinity(0, sizeof one, &one) == 0,
	     "start");
	has_met = races_cp();
	for (size_t i = 0; i < RK_COUNT(scenarios); i++)
		has_met &= races_numpy(&scenarios[i]);
	unlink("a");
	unlink("b");
	return !has_met;
}
