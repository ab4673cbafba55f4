/* All that a comparison of two runs found. The reports are drawn from this alone. */
#ifndef RK_COMPARE_VERDICT_H
#define RK_COMPARE_VERDICT_H

#include "compare/compare.h"

enum rk_conclusion {
	RK_IDENTICAL,
	RK_WITHIN_TOLERANCE,
	RK_DIVERGED,
	RK_INCONCLUSIVE,
};

enum rk_divergence_kind {
	RK_DIVERGENCE_VALUES,
	RK_DIVERGENCE_LAUNCH_FAILED,
	RK_DIVERGENCE_FAULT,
};

struct rk_divergence {
	uint64_t step;
	const char *name;
	enum rk_divergence_kind kind;
	struct rk_launch launch;	 /* without its parameters */
	struct rk_difference difference; /* for values */
	size_t other_buffers;		 /* that differ too */
	unsigned reruns;
	struct rk_error error;	  /* for a failed launch or a fault */
	struct rk_error evidence; /* for the cause, or a caveat where there is none */
	const char *cause;	  /* NULL when unknown */
};

enum rk_remark_kind {
	RK_REMARK_DIVERGED,
	RK_REMARK_UNSTABLE,
	RK_REMARK_GAP,
	RK_REMARK_ACCEPTED_GAP,
	RK_REMARK_NOTE,
};

struct rk_remark {
	enum rk_remark_kind kind;
	uint64_t step;	  /* the first that it applies to */
	uint64_t count;	  /* of the steps or events that it applies to */
	const char *name; /* empty for one on the whole run */
	const char *text;
};

struct rk_unstable_step {
	uint64_t step;
	const char *name;
};

/* A zeroed one is empty. */
struct rk_verdict {
	const char *trace_path;
	struct rk_device_info reference; /* its name is empty when the trace has no device */
	struct rk_device_info device;
	struct rk_tolerance tolerance;
	uint64_t total;
	uint64_t compared;
	uint64_t inexact; /* steps that differ in bits, but not beyond tolerance */
	uint64_t diverged;
	uint64_t same_addresses;
	uint64_t relocated;
	struct rk_divergence first; /* if any diverged */
	RK_VEC(struct rk_remark) remarks;
	RK_VEC(struct rk_unstable_step) unstable;

	struct rk_arena arena;
	struct rk_map index; /* of texts and remarks */
	bool failed;	     /* for lack of memory */
};

/* A copy that lives as long as the verdict. */
const char *rk_verdict_text(struct rk_verdict *verdict, const char *text);
/* Equal remarks are counted, not repeated. */
void rk_remark(struct rk_verdict *verdict, enum rk_remark_kind kind, uint64_t step,
	       const char *name, const char *format, ...) RK_PRINTF(5, 6);
void rk_verdict_diverge(struct rk_verdict *verdict, const struct rk_divergence *divergence);
/* Counts a step that passed, and names what is unstable in it. */
void rk_verdict_pass(struct rk_verdict *verdict, uint64_t step, const char *name,
		     const struct rk_comparison *comparison);
enum rk_conclusion rk_conclude(const struct rk_verdict *verdict);
void rk_verdict_free(struct rk_verdict *verdict);

#endif
