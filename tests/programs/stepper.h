/* What stepper writes, so that a test can tell whether a trace holds the right values. */
#ifndef TESTS_PROGRAMS_STEPPER_H
#define TESTS_PROGRAMS_STEPPER_H

#include <stdint.h>

#define STEPPER_SCALE 0x1p-31F

/* Scattered evenly over [-1, 1] with the usual scale. The kernel in stepper.c does the same. */
static inline float stepper_value(uint32_t step, uint32_t index, float scale)
{
	uint32_t bits = (index + 1) * 0x9e3779b1 + step * 0x85ebca77;

	bits = (bits ^ bits >> 15) * 0x2c1b3c6d;
	bits = ((bits ^ bits >> 13) + step) * 0x297a2d39;
	return (float)(int32_t)bits * scale;
}

#endif
