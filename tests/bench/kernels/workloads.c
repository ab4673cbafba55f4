/* This file is compiled with -O2 and nothing else. */
#include "tests/bench/kernels/workloads.h"

#include "base/hash.h"
#include "tests/bench/kernels/sizes.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define VECTOR (1 << 22)
#define MATRIX 512
#define IMAGE 2048
#define KEYS (1 << 19)
#define SCREEN 256

static float fraction(size_t i)
{
	return (float)(rk_mix(1, i) >> 40) * 0x1p-24F;
}

static void fill_floats(void *in, size_t count, int n)
{
	for (size_t i = 0; i < count; i++)
		((float *)in)[i] = fraction(i);
}

static void fill_words(void *in, size_t count, int n)
{
	for (size_t i = 0; i < count; i++)
		((unsigned *)in)[i] = rk_mix(1, i);
}

/* Corners are whole numbers, so that the side of an edge does not depend on rounding. */
static void fill_triangles(void *in, size_t count, int n)
{
	float *values = in;

	for (size_t i = 0; i < count; i++)
		values[i] = i % TRIANGLE_FLOATS == 6 ? fraction(i) : floorf(fraction(i) * (float)n);
}

static void saxpy(const void *in, void *out, int n)
{
	const float *x = in;
	float *y = out;

	for (int i = 0; i < n; i++)
		y[i] = 2.5F * x[i] + y[i];
}

/* In the order that is kind to the cache. */
static void matmul(const void *in, void *out, int n)
{
	const float *a = in;
	const float *b = a + n * n;
	float *c = out;

	for (int y = 0; y < n; y++)
		for (int k = 0; k < n; k++)
			for (int x = 0; x < n; x++)
				c[y * n + x] += a[y * n + k] * b[k * n + x];
}

static void reduction(const void *in, void *out, int n)
{
	const int length = THREADS * ITEMS_PER_THREAD;
	const float *values = in;

	for (int block = 0; block < n / length; block++) {
		float sum = 0;

		for (int i = 0; i < length; i++)
			sum += values[block * length + i];
		((float *)out)[block] = sum;
	}
}

static void stencil(const void *in, void *out, int n)
{
	const float *from = in;
	float *to = out;

	for (int y = 1; y < n - 1; y++)
		for (int i = y * n + 1; i < (y + 1) * n - 1; i++)
			to[i] = 0.2F *
				(from[i] + from[i - 1] + from[i + 1] + from[i - n] + from[i + n]);
}

static void histogram(const void *in, void *out, int n)
{
	const unsigned char *bytes = in;
	unsigned *bins = out;

	for (int i = 0; i < 4 * n; i++)
		bins[bytes[i]]++;
}

static void order_pairs(unsigned *keys, int size, int stride)
{
	for (int pair = 0; pair < SEGMENT / 2; pair++) {
		int low = 2 * pair - (pair & (stride - 1));
		unsigned a = keys[low];
		unsigned b = keys[low + stride];

		if ((a > b) == ((low & size) == 0)) {
			keys[low] = b;
			keys[low + stride] = a;
		}
	}
}

static void sort(const void *in, void *out, int n)
{
	unsigned *keys = memcpy(out, in, n * sizeof *keys);

	for (int first = 0; first < n; first += SEGMENT)
		for (int size = 2; size <= SEGMENT; size *= 2)
			for (int stride = size / 2; stride > 0; stride /= 2)
				order_pairs(keys + first, size, stride);
}

static float edge(const float *from, const float *to, float x, float y)
{
	return (to[0] - from[0]) * (y - from[1]) - (to[1] - from[1]) * (x - from[0]);
}

static float nearest_depth(const float *triangles, float x, float y)
{
	float nearest = 1;

	for (int i = 0; i < TRIANGLES; i++) {
		const float *t = triangles + i * TRIANGLE_FLOATS;

		if (edge(t, t + 2, x, y) < 0 || edge(t + 2, t + 4, x, y) < 0 ||
		    edge(t + 4, t, x, y) < 0)
			continue;
		if (t[6] < nearest)
			nearest = t[6];
	}
	return nearest;
}

static void rasterizer(const void *in, void *out, int n)
{
	float *depths = out;

	for (int y = 0; y < n; y++)
		for (int x = 0; x < n; x++)
			depths[y * n + x] = nearest_depth(in, (float)x + 0.5F, (float)y + 0.5F);
}

static void softmax_row(const float *in, float *out)
{
	float largest = -INFINITY;
	float sum = 0;

	for (int i = 0; i < ROW_LENGTH; i++)
		largest = in[i] > largest ? in[i] : largest;
	for (int i = 0; i < ROW_LENGTH; i++) {
		out[i] = expf(in[i] - largest);
		sum += out[i];
	}
	for (int i = 0; i < ROW_LENGTH; i++)
		out[i] /= sum;
}

static void softmax(const void *in, void *out, int n)
{
	for (int first = 0; first < n; first += ROW_LENGTH)
		softmax_row((const float *)in + first, (float *)out + first);
}

#define SUMS (VECTOR / THREADS / ITEMS_PER_THREAD)

/* clang-format off */
#define SQUARE(side) {(side) / TILE, (side) / TILE}, {TILE, TILE}
#define LINE(blocks) {blocks, 1}, {THREADS, 1}

const struct workload workloads[WORKLOADS] = {
	{"saxpy", VECTOR, VECTOR, VECTOR, LINE(VECTOR / THREADS), fill_floats, saxpy},
	{"matmul", MATRIX, 2 * MATRIX * MATRIX, MATRIX * MATRIX, SQUARE(MATRIX), fill_floats, matmul},
	{"reduction", VECTOR, VECTOR, SUMS, LINE(SUMS), fill_floats, reduction},
	{"stencil", IMAGE, IMAGE * IMAGE, IMAGE * IMAGE, SQUARE(IMAGE), fill_floats, stencil},
	{"histogram", VECTOR, VECTOR, BINS, LINE(VECTOR / THREADS / WORDS_PER_THREAD), fill_words,
	 histogram, .is_exact = true, .has_atomics = true},
	{"sort", KEYS, KEYS, KEYS, LINE(KEYS / SEGMENT), fill_words, sort, .is_exact = true},
	{"rasterizer", SCREEN, TRIANGLES * TRIANGLE_FLOATS, SCREEN * SCREEN, SQUARE(SCREEN),
	 fill_triangles, rasterizer, .is_exact = true},
	{"softmax", VECTOR, VECTOR, VECTOR, {VECTOR / ROW_LENGTH, 1}, {32, 1}, fill_floats, softmax},
};
/* clang-format on */

struct arrays new_arrays(const struct workload *work)
{
	struct arrays arrays = {calloc(work->inputs, ELEMENT_BYTES),
				calloc(work->outputs, ELEMENT_BYTES),
				calloc(work->outputs, ELEMENT_BYTES)};

	if (!arrays.in || !arrays.expected || !arrays.out)
		errx(2, "out of memory");
	work->fill(arrays.in, work->inputs, work->n);
	return arrays;
}

void free_arrays(struct arrays arrays)
{
	free(arrays.in);
	free(arrays.expected);
	free(arrays.out);
}

bool is_chosen(const struct workload *work, char **names)
{
	for (char **chosen = names; *chosen; chosen++)
		if (strcmp(*chosen, work->name) == 0)
			return true;
	return !*names;
}
