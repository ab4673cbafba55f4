/* What the files of this layer share. */
#ifndef RK_EXPLAIN_INQUIRY_H
#define RK_EXPLAIN_INQUIRY_H

#include "explain/explain.h"

struct rk_inquiry {
	struct rk_verdict *verdict;
	const struct rk_replay_options *options;
	struct rk_error *err;
	uint64_t findings; /* so far, with those that only added to a count */
	bool is_deaf;	   /* to findings, for the moment */
};

/*
 * Enters a finding for the step that the verdict is visiting. One with the cause, the name and the
 * place of an earlier one only adds to its count. The result is valid until the next is entered,
 * and NULL unless it is new.
 */
struct rk_cause *rk_name_cause(struct rk_inquiry *q, const char *cause, uint64_t step,
			       const char *name, const char *format, ...) RK_PRINTF(5, 6);
bool rk_has_cause(const struct rk_inquiry *q, const char *cause, const char *name);
/* Notes an experiment that explained nothing, in words such as "with fusion off". */
void rk_note_attempt(struct rk_inquiry *q, const char *format, ...) RK_PRINTF(2, 3);

#endif
