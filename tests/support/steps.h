/* What tests need for the traces of tests/programs/stepper.c. */
#ifndef TESTS_SUPPORT_STEPS_H
#define TESTS_SUPPORT_STEPS_H

#include "tests/support/support.h"

#define STEPPER "$BUILD/tests/programs/stepper"

struct whole_steps {
	uint64_t count; /* with their inputs and outputs */
	uint64_t first;
	uint64_t end; /* after the last of them */
	uint64_t gaps;
	bool is_complete;
};

/*
 * Checks every byte of a trace, and that each whole step has the values of stepper_value. The steps
 * must come from one thread, and each must fill the whole buffer.
 */
struct whole_steps check_steps(const char *path);

#endif
