/* Chooses the function that runs each op. All choices give the same bits. */
#ifndef RK_EXEC_VERSIONS_H
#define RK_EXEC_VERSIONS_H

#include "cpu/exec/program.h"

/* Whether an op that is still being decoded only computes its results from its sources. */
bool rk_is_pure(const struct rk_op *op);

/* Whether such an op is a load, a store or an atomic. */
bool rk_is_access(const struct rk_op *op);

/* The last step of decoding. False when out of memory. */
bool rk_choose_versions(struct rk_program *program, const struct rk_switches *switches);

/* Which switches a version cannot follow. */
enum rk_exactness {
	EXACT,
	ROUNDED,     /* random rounding */
	APPROXIMATE, /* that, and any seed but 0 */
};

/* Instructions that one function runs on whole rows. An empty entry ends a table of these. */
struct rk_version {
	const char *opcodes;
	const char *rows; /* as in "w=np": results and sources, narrow, wide or predicates */
	rk_run_fn *run;
	enum rk_exactness exactness;
};

/* A version of the op that works on whole rows, or NULL. The fast_*.c files are compiled twice. */
typedef rk_run_fn *rk_chooser_fn(const struct rk_op *op, const struct rk_switches *switches);
rk_chooser_fn rk_fast_memory_portable, rk_fast_memory_avx2;
rk_chooser_fn rk_fast_compare_portable, rk_fast_compare_avx2;
extern const struct rk_version rk_fast_integers_portable[], rk_fast_integers_avx2[];
extern const struct rk_version rk_fast_floats_portable[], rk_fast_floats_avx2[];
extern const struct rk_version rk_fast_series_portable[], rk_fast_series_avx2[];
extern const struct rk_version rk_fast_random_portable[], rk_fast_random_avx2[];
extern const struct rk_version rk_fast_warp_portable[], rk_fast_warp_avx2[];

/* Whether the op's results, and then its sources, are as `rows` says. */
bool rk_has_rows(const struct rk_op *op, const char *rows);
/* Calls the op's scalar function for each lane. */
rk_run_fn rk_run_each_lane;

#endif
