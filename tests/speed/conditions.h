/* What the three files of the suite `conditions` share. */
#ifndef TESTS_SPEED_CONDITIONS_H
#define TESTS_SPEED_CONDITIONS_H

#include "speed/readings.h"
#include "tests/support/support.h"

#define ALWAYS ((struct rk_period){0, UINT64_MAX})
#define TENTH 100000000ULL

/* "power-cap: GPU 0 is ...", a line for each. Frees the list. Valid until the next call. */
const char *spell_out(struct rk_observations *observations);

void add_host_reading_tests(TCase *tests);
void add_gpu_reading_tests(TCase *tests);

#endif
