/* Runs rekern's verbs within this process, which is many times as fast as starting it. */
#ifndef TESTS_SUPPORT_VERBS_H
#define TESTS_SUPPORT_VERBS_H

#include "base/error.h"

/* It is valid until the next verb. */
struct verb_result {
	int status;
	const char *out;
	const char *err;
};

/* The words are parted by spaces, and there is no quoting. */
struct verb_result run_verb(const char *format, ...) RK_PRINTF(1, 2);

#endif
