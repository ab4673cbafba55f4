/* Float operands as doubles, and results rounded as an instruction's modifiers ask. */
#ifndef RK_EXEC_ROUNDING_H
#define RK_EXEC_ROUNDING_H

#include "cpu/exec/program.h"

/* The value of these bits. Under .ftz a subnormal is zero. */
double rk_float_in(const struct rk_op *op, enum rk_ptx_type type, uint64_t bits);

/* The bits of `value` in the op's type, after .sat, .relu, .satfinite and .ftz. */
uint64_t rk_float_out(const struct rk_op *op, double value, enum rk_rounding rounding);

/* The op's own rounding or, when rounding is random, up or down as this result decides. */
enum rk_rounding rk_rounding_for(const struct rk_op *op, double result);

/*
 * a + b, with the last bit set when the sum is not exact. Rounding that to a narrower type gives
 * what rounding the exact sum would, in every direction.
 */
double rk_sticky_sum(double a, double b);

/* The 8-bit floats. e4m3 has no infinity, and one NaN of each sign. */
enum rk_fp8 {
	FP8_E4M3,
	FP8_E5M2,
};

double rk_fp8_decode(enum rk_fp8 kind, uint8_t bits);
/* Rounds to nearest. What is too large becomes the largest number. */
uint8_t rk_fp8_encode(enum rk_fp8 kind, double value);

#endif
