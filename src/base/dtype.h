/* Element types. The numbers go into traces, and never change. */
#ifndef RK_BASE_DTYPE_H
#define RK_BASE_DTYPE_H

#include "base/text.h"

enum rk_dtype {
	RK_DTYPE_UNKNOWN = 0,
	RK_U8 = 1,
	RK_I8 = 2,
	RK_U16 = 3,
	RK_I16 = 4,
	RK_U32 = 5,
	RK_I32 = 6,
	RK_U64 = 7,
	RK_I64 = 8,
	RK_F16 = 9,
	RK_BF16 = 10,
	RK_F32 = 11,
	RK_F64 = 12,
	RK_F8_E4M3 = 13, /* it has no infinities */
	RK_F8_E5M2 = 14,
	RK_DTYPE_COUNT
};

const char *rk_dtype_name(enum rk_dtype dtype);
/* RK_DTYPE_UNKNOWN when there is no such name. */
enum rk_dtype rk_dtype_named(const char *name);
unsigned rk_dtype_size(enum rk_dtype dtype);
bool rk_dtype_is_float(enum rk_dtype dtype);
/* The distance from 1 to the next value; 0 for integers. */
double rk_dtype_epsilon(enum rk_dtype dtype);
/* The smallest positive value that has full precision; 0 for integers. */
double rk_dtype_smallest_normal(enum rk_dtype dtype);
/* The largest finite value; 0 for integers. */
double rk_dtype_largest(enum rk_dtype dtype);

/* The value of the element with these bits. Large 64-bit integers are rounded. */
double rk_dtype_value(enum rk_dtype dtype, uint64_t bits);
/* A number that sorts as the value does, and grows by one from each value to the next. */
uint64_t rk_dtype_rank(enum rk_dtype dtype, uint64_t bits);
/* The value, with enough digits to tell it from its neighbours. */
struct rk_label rk_dtype_label(enum rk_dtype dtype, uint64_t bits);

#endif
