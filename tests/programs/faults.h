/* What a test tells faults.so, through a file that $FAULTS_PLAN names and all processes map. */
#ifndef TESTS_PROGRAMS_FAULTS_H
#define TESTS_PROGRAMS_FAULTS_H

#include <stdatomic.h>
#include <stdbool.h>

enum fault_kind {
	FAULT_MEMORY,
	FAULT_IO,
	/* These two are no errors, and must change nothing. They hit reads and writes. */
	FAULT_INTERRUPTION,
	FAULT_SHORT_COUNT,
};

struct fault_plan {
	enum fault_kind kind;
	unsigned at;	 /* the call that fails, from 1; or 0 */
	bool is_lasting; /* all later ones fail too */
	atomic_uint calls;
};

#endif
