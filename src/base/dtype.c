#include "base/dtype.h"

#include "base/minifloat.h"
#include "base/util.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static const struct {
	const char *name;
	unsigned size;
	bool is_signed;
	int digits;
	double epsilon;
	double smallest_normal;
	double largest;
} dtypes[RK_DTYPE_COUNT] = {
	[RK_DTYPE_UNKNOWN] = {"unknown", 1},
	[RK_U8] = {"u8", 1},
	[RK_I8] = {"i8", 1, true},
	[RK_U16] = {"u16", 2},
	[RK_I16] = {"i16", 2, true},
	[RK_U32] = {"u32", 4},
	[RK_I32] = {"i32", 4, true},
	[RK_U64] = {"u64", 8},
	[RK_I64] = {"i64", 8, true},
	[RK_F16] = {"f16", 2, true, 5, 0x1p-10, 0x1p-14, 65504},
	[RK_BF16] = {"bf16", 2, true, 4, 0x1p-7, 0x1p-126, 0x1.fep127},
	[RK_F32] = {"f32", 4, true, 9, 0x1p-23, 0x1p-126, FLT_MAX},
	[RK_F64] = {"f64", 8, true, 17, 0x1p-52, 0x1p-1022, DBL_MAX},
	[RK_F8_E4M3] = {"f8e4m3", 1, true, 3, 0x1p-3, 0x1p-6, 448},
	[RK_F8_E5M2] = {"f8e5m2", 1, true, 3, 0x1p-2, 0x1p-14, 57344},
};

const char *rk_dtype_name(enum rk_dtype dtype)
{
	return dtypes[dtype].name;
}

enum rk_dtype rk_dtype_named(const char *name)
{
	for (int i = 0; i < RK_DTYPE_COUNT; i++)
		if (rk_streq(dtypes[i].name, name))
			return i;
	return RK_DTYPE_UNKNOWN;
}

unsigned rk_dtype_size(enum rk_dtype dtype)
{
	return dtypes[dtype].size;
}

bool rk_dtype_is_float(enum rk_dtype dtype)
{
	return dtypes[dtype].epsilon > 0;
}

double rk_dtype_epsilon(enum rk_dtype dtype)
{
	return dtypes[dtype].epsilon;
}

double rk_dtype_smallest_normal(enum rk_dtype dtype)
{
	return dtypes[dtype].smallest_normal;
}

double rk_dtype_largest(enum rk_dtype dtype)
{
	return dtypes[dtype].largest;
}

/* Its highest exponent holds numbers too, but for the one with every bit set. */
static double value_of_e4m3(uint64_t bits)
{
	int exponent = (int)(bits >> 3 & 15);
	double magnitude = ldexp((double)(bits & 7) + (exponent ? 8 : 0), RK_MAX(exponent, 1) - 10);

	if ((bits & 0x7f) == 0x7f)
		return NAN;
	return bits & 0x80 ? -magnitude : magnitude;
}

double rk_dtype_value(enum rk_dtype dtype, uint64_t bits)
{
	switch (dtype) {
	case RK_F8_E4M3:
		return value_of_e4m3(bits);
	case RK_F8_E5M2:
		return rk_float_decode(RK_HALF, bits << 8);
	case RK_F16:
		return rk_float_decode(RK_HALF, bits);
	case RK_BF16:
		return rk_float_decode(RK_BFLOAT, bits);
	case RK_F32:
		return rk_f32_value(bits);
	case RK_F64:
		return rk_f64_value(bits);
	default:
		if (dtypes[dtype].is_signed)
			return (double)rk_sign_extend(bits, dtypes[dtype].size * 8);
		return (double)bits;
	}
}

uint64_t rk_dtype_rank(enum rk_dtype dtype, uint64_t bits)
{
	uint64_t sign = (uint64_t)1 << (dtypes[dtype].size * 8 - 1);

	if (rk_dtype_is_float(dtype))
		return bits & sign ? sign - (bits ^ sign) : sign + bits;
	return dtypes[dtype].is_signed ? bits ^ sign : bits;
}

struct rk_label rk_dtype_label(enum rk_dtype dtype, uint64_t bits)
{
	double value = rk_dtype_value(dtype, bits);
	struct rk_label label;

	if (value != value)
		snprintf(label.text, sizeof label.text, "nan");
	else if (rk_dtype_is_float(dtype))
		snprintf(label.text, sizeof label.text, "%.*g", dtypes[dtype].digits, value);
	else if (dtypes[dtype].is_signed)
		snprintf(label.text, sizeof label.text, "%" PRId64,
			 rk_sign_extend(bits, dtypes[dtype].size * 8));
	else
		snprintf(label.text, sizeof label.text, "%" PRIu64, bits);
	return label;
}
