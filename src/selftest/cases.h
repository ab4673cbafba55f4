/* Single PTX instructions with known results, which every device must give. */
#ifndef RK_SELFTEST_CASES_H
#define RK_SELFTEST_CASES_H

#include "base/buf.h"
#include "base/util.h"

#define RK_OPERANDS 4

struct rk_needs {
	unsigned arch;
	unsigned isa; /* 78 for PTX 7.8 */
};

struct rk_case {
	const char *code;
	uint64_t expected;
	uint64_t in[RK_OPERANDS];
	struct rk_needs needs; /* zeros when a Pascal card will do */
};

extern const struct rk_case rk_cases[];
extern const size_t rk_case_count;

struct rk_needs rk_case_needs(const struct rk_case *test);

/*
 * Appends a module with the kernel `k`, which takes a pointer. In `body`, `base` is that pointer
 * and `tid` the thread's index, and p, q, r, a to d (32 bits), R, A to D (64) and hr, ha to hc (16)
 * exist.
 */
void rk_add_test_module(struct rk_buf *out, const char *body, struct rk_needs needs);

/*
 * Appends a body in which each thread has a row of five words. `code` finds the first four in a, b,
 * c, d and their twins. It sets r, R, hr or p, which goes into the fifth.
 */
void rk_add_case_body(struct rk_buf *out, const char *code);

#endif
