/* What the files of this layer share. */
#ifndef RK_EXPLAIN_INQUIRY_H
#define RK_EXPLAIN_INQUIRY_H

#include "explain/explain.h"

#include <stdarg.h>

struct rk_inquiry {
	struct rk_verdict *verdict;
	const struct rk_replay_options *options;
	struct rk_error *err;
	uint64_t findings; /* so far, with those that only added to a count */
	/* Between two runs: only what changes this region counts. NULL for any. */
	const char *disputed;
	bool disputes_finite_values; /* so a NaN or an infinity is not the cause */
	bool is_deaf;		     /* to findings, for the moment */
};

/* Words a finding for the step that the verdict is visiting. A repeat gets no evidence. */
struct rk_cause rk_word_cause(struct rk_inquiry *q, const char *cause, uint64_t step,
			      const char *name, const char *format, va_list args) RK_PRINTF(5, 0);
/* One with the cause, the name and the place of an earlier one only adds to its count. */
void rk_enter_cause(struct rk_inquiry *q, const struct rk_cause *found);
/* Both at once. */
void rk_name_cause(struct rk_inquiry *q, const char *cause, uint64_t step, const char *name,
		   const char *format, ...) RK_PRINTF(5, 6);
bool rk_has_cause(const struct rk_inquiry *q, const char *cause, const char *name);
/* Notes an experiment that explained nothing, in words such as "with fusion off". */
void rk_note_attempt(struct rk_inquiry *q, const char *format, ...) RK_PRINTF(2, 3);

#endif
