/* Saves what is whole in a cut or damaged trace. */
#ifndef RK_TRACE_RECOVER_H
#define RK_TRACE_RECOVER_H

#include "trace/reader.h"

struct rk_recovery {
	uint64_t whole_steps;
	uint64_t broken_steps; /* that have lost data, and are gaps now */
	uint64_t lost_events;  /* of which nothing is left, steps or not */
	bool has_lost;	       /* anything but the index */
	bool was_cut;
};

/*
 * Writes a complete trace at `to`, with a gap wherever something is missing. After an error, any
 * older file there is as it was. `added` may be NULL.
 */
int rk_recover(struct rk_recovery *recovery, const char *from, const char *to,
	       const struct rk_facts *added, struct rk_error *err);

#endif
