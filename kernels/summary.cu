/* Summarizes arrays, for --level summary. It uses nothing newer than sm_60 and PTX ISA 6.3. */
#include "summary.h"

__device__ rk_summary rk_summaries[RK_SUMMARY_SLOTS];

static __device__ rk_u64 bits_at(const rk_summary_job &job, rk_u64 index)
{
	if (job.size == 4)
		return ((const unsigned *)job.address)[index];
	if (job.size == 2)
		return ((const unsigned short *)job.address)[index];
	if (job.size == 8)
		return ((const rk_u64 *)job.address)[index];
	return ((const unsigned char *)job.address)[index];
}

static __device__ double value_of(const rk_summary_job &job, rk_u64 bits)
{
	unsigned unused = 64 - 8 * job.size;
	float half;

	if (job.kind == RK_SUMMARY_FLOAT && job.size == 4)
		return __uint_as_float(bits);
	if (job.kind == RK_SUMMARY_UNSIGNED)
		return (double)bits;
	if (job.kind == RK_SUMMARY_SIGNED)
		return (double)((long long)(bits << unused) >> unused);
	if (job.kind == RK_SUMMARY_BFLOAT)
		return __uint_as_float(bits << 16);
	if (job.size == 8)
		return __longlong_as_double(bits);
	asm("cvt.f32.f16 %0, %1;" : "=f"(half) : "h"((unsigned short)bits));
	return half;
}

template <class T> static __device__ void add_warp(T *total, T value)
{
	for (int distance = 16; distance; distance /= 2)
		value += __shfl_xor_sync(~0U, value, distance);
	if (threadIdx.x % 32 == 0 && value != 0)
		atomicAdd(total, value);
}

static __device__ void raise_to_warp(rk_u64 *highest, rk_u64 value)
{
	for (int distance = 16; distance; distance /= 2)
		value = max(value, __shfl_xor_sync(~0U, value, distance));
	if (threadIdx.x % 32 == 0)
		atomicMax(highest, value);
}

/* The blocks with one y share an array. Its slot must hold zeros. */
extern "C" __global__ void rk_summarize(rk_summary_jobs jobs)
{
	rk_summary_job job = jobs.list[blockIdx.y];
	rk_summary *total = &rk_summaries[job.slot];
	rk_u64 first = (rk_u64)blockIdx.x * blockDim.x + threadIdx.x;
	rk_summary own = {};

	if (first - threadIdx.x % 32 >= job.count)
		return;
	for (rk_u64 i = first; i < job.count; i += (rk_u64)gridDim.x * blockDim.x) {
		rk_u64 bits = bits_at(job, i);

		rk_summary_add(&own, i, bits, value_of(job, bits));
	}
	add_warp(&total->print, own.print);
	add_warp(&total->odd_places, own.odd_places);
	add_warp(&total->nans, own.nans);
	add_warp(&total->infinities, own.infinities);
	raise_to_warp(&total->lowest, own.lowest);
	raise_to_warp(&total->highest, own.highest);
	add_warp(&total->magnitudes, own.magnitudes);
	add_warp(&total->squares, own.squares);
	for (int i = 0; i < RK_PROJECTIONS; i++)
		add_warp(&total->projections[i], own.projections[i]);
}
