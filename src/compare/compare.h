/*
 * Decides whether a run of a step differs from its recording by more than that step's own noise:
 * bits first, then a quick rule for each element, then a referee. doc/comparison.md has the rules.
 */
#ifndef RK_COMPARE_COMPARE_H
#define RK_COMPARE_COMPARE_H

#include "compare/catalog.h"
#include "compare/outputs.h"
#include "trace/region.h"

/* A zeroed one is automatic. */
struct rk_tolerance {
	bool exact;
	bool is_explicit; /* a float passes if it meets rtol and atol together, or ulps */
	double rtol;
	double atol;
	uint64_t ulps;
};

/* What one region may differ by. The noise is a distance that was measured on the good machine. */
struct rk_allowance {
	struct rk_tolerance tolerance;
	bool ignored;
	double own_noise; /* between runs of the step on equal inputs */
	double run_noise; /* between whole runs. It counts where the referee cannot help */
};

enum rk_rerun {
	RK_RERUN_PLAIN,
	RK_RERUN_UNFUSED,
	RK_RERUN_ROUNDING, /* also moves approximations and clocks */
	RK_RERUN_ORDER,
	/*
	 * These two keep the order of atomics, and reverse all else. What they differ in is a race.
	 */
	RK_RERUN_FORWARD,
	RK_RERUN_BACKWARD,
};

/* Runs the reference's own code again, with something varied that may lawfully vary. */
struct rk_referee {
	int (*rerun)(struct rk_outputs *out, void *data, enum rk_rerun kind, uint64_t seed,
		     struct rk_error *err);
	void *data;
	bool varies_rounding;
	bool varies_order;
	bool reads_clock;
	unsigned patience; /* reruns in a row that may explain nothing new */
};

struct rk_element {
	uint64_t index;
	uint64_t expected; /* bits */
	uint64_t actual;
};

struct rk_difference {
	struct rk_region region;
	uint64_t mismatches; /* beyond tolerance */
	uint64_t unstable;
	bool reordered;	   /* the same values in another order, which is unstable */
	bool other_values; /* their order may vary, but these are not the same values */
	struct rk_element first;
	struct rk_element worst;
};

struct rk_comparison {
	RK_VEC(struct rk_difference) differences; /* the regions whose bits differ */
	unsigned reruns;
	struct rk_error no_referee; /* why the referee could not help; else empty */
};

struct rk_compared_step {
	struct rk_trace *trace;
	const struct rk_event *event;
	const struct rk_regions *regions;
	const struct rk_allowance *allowances; /* one for each region */
	const struct rk_referee *referee;      /* may be NULL */
};

int rk_compare(struct rk_comparison *out, const struct rk_compared_step *step,
	       const struct rk_outputs *actual, struct rk_error *err);
/* The largest distance of a region from the recording, as a share of its norm in those chunks. */
int rk_measure_error(double *error, const struct rk_compared_step *step,
		     const struct rk_outputs *actual, struct rk_error *err);
/* The share of a float's size by which the automatic quick rule lets it be off; 0 for integers. */
double rk_quick_share(enum rk_dtype dtype);
/* For an explicit one. Integers never do. */
bool rk_meets_tolerance(const struct rk_tolerance *tolerance, enum rk_dtype dtype,
			struct rk_element element);
/* How far apart two elements are. Infinite when either is not finite, unless they are alike. */
double rk_distance(enum rk_dtype dtype, uint64_t a, uint64_t b);
/* What another run has at an element's place. */
uint64_t rk_value_in(const struct rk_outputs *outputs, const struct rk_region *region,
		     const struct rk_element *element);
/* The first with mismatches, or NULL. */
const struct rk_difference *rk_first_mismatch(const struct rk_comparison *comparison);
void rk_comparison_free(struct rk_comparison *comparison);

#endif
