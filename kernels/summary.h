/*
 * The summary of an array: what summary.cu computes on the device, and the host from full data.
 * Every field is a sum or a maximum that starts at zero, so elements can be taken in any order.
 */
#ifndef RK_KERNELS_SUMMARY_H
#define RK_KERNELS_SUMMARY_H

#include <string.h>

#ifdef __CUDACC__
#define RK_ANYWHERE static inline __host__ __device__
#else
#define RK_ANYWHERE static inline
#endif

#define RK_PROJECTIONS 4
/* The most arrays in one launch, and the most that can be on their way to the host. */
#define RK_SUMMARY_BATCH 16
#define RK_SUMMARY_SLOTS 16384
#define RK_SUMMARY_THREADS 128

typedef unsigned long long rk_u64;

struct rk_summary {
	rk_u64 print;	   /* of all bits, each with its place */
	rk_u64 odd_places; /* the same for the elements that are not finite */
	rk_u64 nans;
	rk_u64 infinities;
	/* The rest is about the finite elements. */
	rk_u64 lowest; /* ~rk_summary_rank() */
	rk_u64 highest;
	double magnitudes;
	double squares;
	/*
	 * Sums with weights that depend on the place, and have variance 1. So their differences
	 * between two arrays estimate the distance between those, which a norm alone would not.
	 */
	double projections[RK_PROJECTIONS];
};

enum rk_summary_kind {
	RK_SUMMARY_UNSIGNED,
	RK_SUMMARY_SIGNED,
	RK_SUMMARY_FLOAT,
	RK_SUMMARY_BFLOAT,
};

struct rk_summary_job {
	rk_u64 address;
	rk_u64 count;
	unsigned size; /* of an element */
	unsigned kind;
	unsigned slot;
};

struct rk_summary_jobs {
	struct rk_summary_job list[RK_SUMMARY_BATCH];
};

RK_ANYWHERE rk_u64 rk_summary_spread(rk_u64 bits)
{
	bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ULL;
	bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebULL;
	return bits ^ (bits >> 31);
}

/* A number above zero that sorts as the value does. */
RK_ANYWHERE rk_u64 rk_summary_rank(double value)
{
	rk_u64 bits;

	memcpy(&bits, &value, sizeof bits);
	return bits >> 63 ? ~bits : bits | 1ULL << 63;
}

RK_ANYWHERE void rk_summary_add(struct rk_summary *s, rk_u64 index, rk_u64 bits, double value)
{
	const double unit = 1 / 18918.6; /* the deviation of 16 random bits */
	rk_u64 place = rk_summary_spread(index + 0x9e3779b97f4a7c15ULL);
	rk_u64 rank = rk_summary_rank(value);
	double magnitude = value < 0 ? -value : value;

	s->print += rk_summary_spread(place ^ bits);
	if (!(magnitude <= 1.7976931348623157e308)) {
		s->nans += !(magnitude > 0);
		s->infinities += magnitude > 0;
		s->odd_places += rk_summary_spread(place + (value > 0) - (value < 0));
		return;
	}
	s->lowest = ~rank > s->lowest ? ~rank : s->lowest;
	s->highest = rank > s->highest ? rank : s->highest;
	s->magnitudes += magnitude;
	s->squares += value * value;
	for (int i = 0; i < RK_PROJECTIONS; i++)
		s->projections[i] += value * (((int)(place >> 16 * i & 0xffff) - 32767.5) * unit);
}

#endif
