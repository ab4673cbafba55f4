/*
 * Summarizes a tensor on the host, at about the speed of memory. Each element goes into one of the
 * four projections, with a weight of 2 or -2 that depends on its place. So their mean square still
 * estimates a squared distance, at one product for each element.
 */
#include "trace/summary.h"

#include "base/minifloat.h"

#include <math.h>
#include <pthread.h>

#define BLOCK 1024
#define LANES 8
#define SHIFTS 4096
/* Between these, the squares of a block neither overflow nor vanish in single precision. */
#define LARGEST_QUICK 1e17F
#define SMALLEST_QUICK 1e-15F

/* The loader picks a version before ThreadSanitizer is ready for that. */
#ifdef __SANITIZE_THREAD__
#define VECTORIZED
#else
#define VECTORIZED __attribute__((target_clones("avx2", "default")))
#endif

typedef float floats __attribute__((vector_size(LANES * sizeof(float)), aligned(1)));
typedef int32_t words __attribute__((vector_size(LANES * sizeof(float))));

static float weights[SHIFTS + BLOCK];

static void choose_weights(void)
{
	for (size_t i = 0; i < RK_COUNT(weights); i++)
		weights[i] = rk_mix(0, i) & 1 ? 2 : -2;
}

static const float *weights_of(uint64_t block)
{
	return &weights[rk_mix(1, block) % SHIFTS];
}

static void add_extremes(struct rk_summary *s, double lowest, double highest)
{
	s->lowest = RK_MAX(s->lowest, ~rk_summary_rank(lowest));
	s->highest = RK_MAX(s->highest, rk_summary_rank(highest));
}

static void add_exactly(struct rk_summary *s, enum rk_dtype dtype, const uint8_t *bytes,
			size_t count, uint64_t block)
{
	const float *weight = weights_of(block);
	unsigned size = rk_dtype_size(dtype);

	for (size_t i = 0; i < count; i++) {
		double value = rk_dtype_value(dtype, rk_load(bytes + i * size, size));

		if (!isfinite(value)) {
			*(isnan(value) ? &s->nans : &s->infinities) += 1;
			s->odd_places += rk_mix(block * BLOCK + i, 1 + (value > 0) - (value < 0));
			continue;
		}
		add_extremes(s, value, value);
		s->magnitudes += fabs(value);
		s->squares += value * value;
		s->projections[i % RK_PROJECTIONS] += value * weight[i];
	}
}

#define CHOOSE(mask, a, b) ((floats)(((mask) & (words)(a)) | (~(mask) & (words)(b))))

/* `count` is a multiple of LANES. False, with nothing added, when it takes double precision. */
VECTORIZED static bool add_quickly(struct rk_summary *s, const void *values, size_t count,
				   uint64_t block)
{
	const floats *weight = (const floats *)weights_of(block);
	const floats *value = values;
	floats lowest = value[0];
	floats highest = value[0];
	floats magnitudes = {0};
	floats squares = {0};
	floats products = {0};
	float total = 0;

	for (size_t i = 0; i < count / LANES; i++) {
		lowest = CHOOSE(value[i] < lowest, value[i], lowest);
		highest = CHOOSE(value[i] > highest, value[i], highest);
		magnitudes += (floats)((words)value[i] & INT32_MAX);
		squares += value[i] * value[i];
		products += value[i] * weight[i];
	}
	for (int lane = 0; lane < LANES; lane++)
		total += magnitudes[lane];
	if (!(total < LARGEST_QUICK) || (total > 0 && total < SMALLEST_QUICK))
		return false;
	s->magnitudes += total;
	for (int lane = 0; lane < LANES; lane++) {
		add_extremes(s, lowest[lane], highest[lane]);
		s->squares += squares[lane];
		s->projections[lane % RK_PROJECTIONS] += products[lane];
	}
	return true;
}

static const void *as_floats(float room[BLOCK], enum rk_dtype dtype, const uint8_t *bytes,
			     size_t count)
{
	unsigned size = rk_dtype_size(dtype);

	if (dtype == RK_F32)
		return bytes;
	if (dtype == RK_BF16) {
		for (size_t i = 0; i < count; i++)
			room[i] = rk_f32_value(rk_load(bytes + i * 2, 2) << 16);
	} else if (dtype == RK_I64) {
		for (size_t i = 0; i < count; i++)
			room[i] = (float)(int64_t)rk_load(bytes + i * 8, 8);
	} else if (dtype == RK_U8) {
		for (size_t i = 0; i < count; i++)
			room[i] = bytes[i];
	} else {
		for (size_t i = 0; i < count; i++)
			room[i] = (float)rk_dtype_value(dtype, rk_load(bytes + i * size, size));
	}
	return room;
}

void rk_summarize_contents(struct rk_summary *summary, enum rk_dtype dtype, uint64_t offset,
			   const uint8_t *bytes, size_t size)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	size_t block_size = (size_t)BLOCK * rk_dtype_size(dtype);
	float room[BLOCK];

	pthread_once(&once, choose_weights);
	for (size_t at = 0; at < size; at += block_size) {
		size_t count = RK_MIN(size - at, block_size) / rk_dtype_size(dtype);
		uint64_t block = (offset + at) / block_size;

		if (count % LANES || dtype == RK_F64 ||
		    !add_quickly(summary, as_floats(room, dtype, bytes + at, count), count, block))
			add_exactly(summary, dtype, bytes + at, count, block);
	}
}
