/* Eight unlike kernels, as people write them. The OpenCL compiler reads this file too. */
#include "sizes.h"

#ifdef __OPENCL_VERSION__
#define KERNEL __kernel void
#define DEVICE
#define GLOBAL __global
#define SHARED __local
#define IN_SHARED __local
#define THREAD(axis) ((int)get_local_id(axis))
#define BLOCK(axis) ((int)get_group_id(axis))
#define BLOCK_SIZE(axis) ((int)get_local_size(axis))
#define __syncthreads() barrier(CLK_LOCAL_MEM_FENCE)
#define atomicAdd atomic_add
#define expf exp
#define fmaxf fmax
#else
#define KERNEL extern "C" __global__ void
#define DEVICE __device__
#define GLOBAL
#define SHARED __shared__
#define IN_SHARED
#define THREAD(axis) ((int)((axis) ? threadIdx.y : threadIdx.x))
#define BLOCK(axis) ((int)((axis) ? blockIdx.y : blockIdx.x))
#define BLOCK_SIZE(axis) ((int)((axis) ? blockDim.y : blockDim.x))
#endif

#define PLACE(axis) (BLOCK(axis) * BLOCK_SIZE(axis) + THREAD(axis))

KERNEL saxpy(GLOBAL const float *x, GLOBAL float *y, int n)
{
	int i = PLACE(0);

	if (i < n)
		y[i] = 2.5F * x[i] + y[i];
}

KERNEL matmul(GLOBAL const float *a, GLOBAL float *c, int n)
{
	SHARED float a_tile[TILE][TILE];
	SHARED float b_tile[TILE][TILE];
	GLOBAL const float *b = a + n * n;
	int x = THREAD(0);
	int y = THREAD(1);
	float sum = 0;

	for (int start = 0; start < n; start += TILE) {
		a_tile[y][x] = a[PLACE(1) * n + start + x];
		b_tile[y][x] = b[(start + y) * n + PLACE(0)];
		__syncthreads();
		for (int k = 0; k < TILE; k++)
			sum += a_tile[y][k] * b_tile[k][x];
		__syncthreads();
	}
	c[PLACE(1) * n + PLACE(0)] = sum;
}

KERNEL reduction(GLOBAL const float *in, GLOBAL float *sums, int n)
{
	SHARED float partial[THREADS];
	int first = BLOCK(0) * THREADS * ITEMS_PER_THREAD + THREAD(0);
	float sum = 0;

	for (int i = 0; i < ITEMS_PER_THREAD; i++)
		if (first + i * THREADS < n)
			sum += in[first + i * THREADS];
	partial[THREAD(0)] = sum;
	__syncthreads();
	for (int width = THREADS / 2; width > 0; width /= 2) {
		if (THREAD(0) < width)
			partial[THREAD(0)] += partial[THREAD(0) + width];
		__syncthreads();
	}
	if (THREAD(0) == 0)
		sums[BLOCK(0)] = partial[0];
}

KERNEL stencil(GLOBAL const float *in, GLOBAL float *out, int n)
{
	int x = PLACE(0);
	int y = PLACE(1);
	int i = y * n + x;

	if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
		out[i] = 0.2F * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}

KERNEL histogram(GLOBAL const unsigned *words, GLOBAL unsigned *bins, int n)
{
	SHARED unsigned own[BINS];
	int first = BLOCK(0) * THREADS * WORDS_PER_THREAD + THREAD(0);

	own[THREAD(0)] = 0;
	__syncthreads();
	for (int i = 0; i < WORDS_PER_THREAD && first + i * THREADS < n; i++) {
		unsigned word = words[first + i * THREADS];

		for (int shift = 0; shift < 32; shift += 8)
			atomicAdd(&own[(word >> shift) % BINS], 1U);
	}
	__syncthreads();
	atomicAdd(&bins[THREAD(0)], own[THREAD(0)]);
}

/* A bitonic network on each segment. */
KERNEL sort(GLOBAL const unsigned *in, GLOBAL unsigned *out, int n)
{
	SHARED unsigned keys[SEGMENT];
	int first = BLOCK(0) * SEGMENT + THREAD(0);

	keys[THREAD(0)] = in[first];
	keys[THREAD(0) + THREADS] = in[first + THREADS];
	for (int size = 2; size <= SEGMENT; size *= 2) {
		for (int stride = size / 2; stride > 0; stride /= 2) {
			int low = 2 * THREAD(0) - (THREAD(0) & (stride - 1));

			__syncthreads();
			unsigned a = keys[low];
			unsigned b = keys[low + stride];

			if ((a > b) == ((low & size) == 0)) {
				keys[low] = b;
				keys[low + stride] = a;
			}
		}
	}
	__syncthreads();
	out[first] = keys[THREAD(0)];
	out[first + THREADS] = keys[THREAD(0) + THREADS];
}

DEVICE float edge(GLOBAL const float *from, GLOBAL const float *to, float x, float y)
{
	return (to[0] - from[0]) * (y - from[1]) - (to[1] - from[1]) * (x - from[0]);
}

/* Each pixel finds the depth of the nearest triangle that covers it. */
KERNEL rasterizer(GLOBAL const float *triangles, GLOBAL float *depths, int n)
{
	float x = PLACE(0) + 0.5F;
	float y = PLACE(1) + 0.5F;
	float nearest = 1;

	for (int i = 0; i < TRIANGLES; i++) {
		GLOBAL const float *t = triangles + i * TRIANGLE_FLOATS;

		if (edge(t, t + 2, x, y) < 0 || edge(t + 2, t + 4, x, y) < 0 ||
		    edge(t + 4, t, x, y) < 0)
			continue;
		if (t[6] < nearest)
			nearest = t[6];
	}
	depths[PLACE(1) * n + PLACE(0)] = nearest;
}

DEVICE float combine(float a, float b, bool wants_largest)
{
	return wants_largest ? fmaxf(a, b) : a + b;
}

/* The sum or the largest of a warp's values. OpenCL has no warps, and takes a block of 32. */
DEVICE float across_warp(float value, bool wants_largest, IN_SHARED float *scratch)
{
#ifdef __OPENCL_VERSION__
	scratch[THREAD(0)] = value;
	__syncthreads();
	value = scratch[0];
	for (int lane = 1; lane < 32; lane++)
		value = combine(value, scratch[lane], wants_largest);
	__syncthreads();
#else
	for (int distance = 16; distance > 0; distance /= 2)
		value = combine(value, __shfl_xor_sync(~0U, value, distance), wants_largest);
#endif
	return value;
}

/* A block of one warp takes a row. */
KERNEL softmax(GLOBAL const float *in, GLOBAL float *out, int n)
{
	SHARED float scratch[32];
	float largest = -INFINITY;
	float sum = 0;

	in += BLOCK(0) * ROW_LENGTH;
	out += BLOCK(0) * ROW_LENGTH;
	for (int i = THREAD(0); i < ROW_LENGTH; i += 32)
		largest = fmaxf(largest, in[i]);
	largest = across_warp(largest, true, scratch);
	for (int i = THREAD(0); i < ROW_LENGTH; i += 32) {
		out[i] = expf(in[i] - largest);
		sum += out[i];
	}
	sum = across_warp(sum, false, scratch);
	for (int i = THREAD(0); i < ROW_LENGTH; i += 32)
		out[i] /= sum;
}
