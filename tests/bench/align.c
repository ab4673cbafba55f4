/*
 * Times the alignment of 100,000 and of 1,000,000 steps, and fails when the larger takes more than
 * 12 times as long. Rounds of the two sizes alternate, and the fastest of each counts. A round of
 * the smaller is the mean of ten runs, so that both sizes meet as much of the machine's noise. As
 * in real use, each alignment gets its memory from the system, and its input is not in the cache.
 */
#include "compare/align.h"

#include "base/hash.h"
#include "base/io.h"
#include "base/util.h"

#include <malloc.h>
#include <math.h>
#include <stdio.h>

#define SMALL 100000
#define LARGE 1000000
#define MOST_RATIO 12
#define SMALL_RUNS (LARGE / SMALL)
#define ROUNDS 5
#define KERNELS 40

struct scenario {
	const char *name;
	unsigned edit_period; /* one step in so many is inserted, removed or renamed; or 0 */
	bool has_drifted;     /* so that no data is equal */
	unsigned streams;
};

static const struct scenario scenarios[] = {
	{"1% edits, equal data", 100, false, 1},
	{"1% edits, drifted data", 100, true, 1},
	{"10% edits, drifted data", 10, true, 1},
	{"1% edits, 4 interleaved streams", 100, true, 4},
};

static void push(struct rk_items *run, struct rk_item item)
{
	if (!rk_vec_push(&run->list, item))
		abort();
}

/* A training loop. In the second run, neighbours on different streams change places. */
static void make_runs(struct rk_items runs[2], const struct scenario *s, size_t steps)
{
	for (size_t i = 0; i < steps; i++) {
		uint64_t chance = rk_mix(1, i);
		uint64_t edit = chance % s->edit_period ? 0 : 1 + chance / s->edit_period % 3;
		struct rk_item item = {rk_mix(2, i % KERNELS), rk_mix(3, i),
				       .stream = i % s->streams};
		size_t count;

		push(&runs[0], item);
		item.detail += s->has_drifted;
		if (edit == 1)
			push(&runs[1], (struct rk_item){rk_mix(2, chance % 97), chance,
							.stream = item.stream});
		item.name += edit == 2;
		if (edit != 3)
			push(&runs[1], item);
		count = runs[1].list.count;
		if (edit != 3 && count > 1 && chance >> 63 &&
		    runs[1].list.items[count - 2].stream != item.stream) {
			runs[1].list.items[count - 1] = runs[1].list.items[count - 2];
			runs[1].list.items[count - 2] = item;
		}
	}
}

static double seconds_to_align(struct rk_items runs[][2], int count)
{
	double start = rk_now();

	for (int i = 0; i < count; i++)
		if (rk_align(&runs[i][0], &runs[i][1], NULL) < 0)
			abort();
	return (rk_now() - start) / count;
}

/* A step's data tells which one it came from. */
static double share_paired_rightly(const struct rk_items runs[2], const struct scenario *s)
{
	size_t right = 0;

	RK_EACH(item, &runs[0].list)
		right += item->partner != RK_UNPAIRED &&
			 runs[1].list.items[item->partner].detail == item->detail + s->has_drifted;
	return (double)right / (double)runs[0].list.count;
}

static bool measure(const struct scenario *s)
{
	struct rk_items runs[SMALL_RUNS + 1][2] = {0}; /* the last is the large one */
	double best[] = {INFINITY, INFINITY};

	for (int i = 0; i <= SMALL_RUNS; i++)
		make_runs(runs[i], s, i < SMALL_RUNS ? SMALL : LARGE);
	for (int round = 0; round < ROUNDS; round++) {
		best[0] = fmin(best[0], seconds_to_align(runs, SMALL_RUNS));
		best[1] = fmin(best[1], seconds_to_align(runs + SMALL_RUNS, 1));
	}
	printf("%-32s %8.1f ms %8.1f ms %6.1f %8.2f%%\n", s->name, 1e3 * best[0], 1e3 * best[1],
	       best[1] / best[0], 100 * share_paired_rightly(runs[SMALL_RUNS], s));
	for (int i = 0; i <= SMALL_RUNS; i++) {
		rk_vec_free(&runs[i][0].list);
		rk_vec_free(&runs[i][1].list);
	}
	return best[1] <= MOST_RATIO * best[0];
}

int main(void)
{
	bool holds = true;

	mallopt(M_MMAP_THRESHOLD, 128 * 1024);
	printf("%-32s %11s %11s %6s %9s\n", "ALIGNMENT", "100,000", "1,000,000", "RATIO", "PAIRED");
	for (size_t i = 0; i < RK_COUNT(scenarios); i++)
		holds &= measure(&scenarios[i]);
	printf("The ratio is to be at most %d: %s\n", MOST_RATIO, holds ? "it is" : "it is not");
	return !holds;
}
