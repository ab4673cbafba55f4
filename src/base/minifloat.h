/* IEEE formats narrower than double: decoding, and rounding into them in any direction. */
#ifndef RK_BASE_MINIFLOAT_H
#define RK_BASE_MINIFLOAT_H

#include <stdint.h>
#include <string.h>

struct rk_float_format {
	unsigned exponent_bits;
	unsigned fraction_bits;
};

#define RK_HALF ((struct rk_float_format){5, 10})
#define RK_BFLOAT ((struct rk_float_format){8, 7})
#define RK_TENSOR_FLOAT ((struct rk_float_format){8, 10})
#define RK_SINGLE ((struct rk_float_format){8, 23})

enum rk_rounding {
	RK_ROUND_NEAREST, /* ties to even */
	RK_ROUND_AWAY,	  /* to nearest, ties away from zero */
	RK_ROUND_ZERO,
	RK_ROUND_DOWN,
	RK_ROUND_UP,
};

double rk_float_decode(struct rk_float_format format, uint32_t bits);
/* Any NaN becomes the one with every bit but the sign set, as on NVIDIA's GPUs. */
uint32_t rk_float_encode(struct rk_float_format format, double value, enum rk_rounding rounding);

static inline uint32_t rk_f32_bits(float value)
{
	uint32_t bits;

	memcpy(&bits, &value, sizeof bits);
	return bits;
}

static inline float rk_f32_value(uint32_t bits)
{
	float value;

	memcpy(&value, &bits, sizeof value);
	return value;
}

static inline uint64_t rk_f64_bits(double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof bits);
	return bits;
}

static inline double rk_f64_value(uint64_t bits)
{
	double value;

	memcpy(&value, &bits, sizeof value);
	return value;
}

#endif
