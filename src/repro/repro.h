/* A reproducer: the two sides of a divergence, cut down to what it needs. See doc/reports.md. */
#ifndef RK_REPRO_REPRO_H
#define RK_REPRO_REPRO_H

#include "engine/replay.h"
#include "repro/privacy.h"

#define RK_MANIFEST "manifest.json"
extern const char *const rk_side_files[RK_SIDES];

/* What the failing side has of its own. */
enum rk_case_kind {
	RK_CASE_DEVICE,
	RK_CASE_BUILD, /* its code too */
	RK_CASE_RUN,   /* and its launches and inputs */
};

/* A comparison that has been made. */
struct rk_case {
	enum rk_case_kind kind;
	const struct rk_verdict *verdict;
	struct rk_trace *traces[RK_SIDES]; /* of the process that diverged, or else of the first */
	/* Its rules, time limit and progress. The target is the failing device, or one like it. */
	struct rk_replay_options options;
};

/* What must come again for a divergence to be the same one. */
struct rk_failure {
	uint64_t step;
	uint64_t run_step; /* as the failing side counts */
	enum rk_divergence_kind kind;
	struct rk_line buffer; /* only for other values */
	struct rk_line name;   /* of the kernel, for messages */
};

/* A zeroed one is empty. */
struct rk_repro {
	enum rk_case_kind kind;
	struct rk_set sides[RK_SIDES]; /* each has one trace */
	struct rk_error why_no_data;   /* empty when they have steps */
	struct rk_failure failure;
	struct rk_rules rules; /* the reporter's; only in one that was opened */
};

static inline struct rk_trace *rk_repro_trace(const struct rk_repro *repro, enum rk_side_name side)
{
	return repro->sides[side].members.items[0].trace;
}

/* manifest.c */

/* NULL when out of memory. */
json_t *rk_repro_manifest(const struct rk_repro *repro, const struct rk_rules *rules);
/* Free it even after an error. */
int rk_repro_open(struct rk_repro *repro, const char *path, struct rk_error *err);
void rk_repro_free(struct rk_repro *repro);

/* reproduce.c */

struct rk_failure rk_failure_of(const struct rk_divergence *divergence);
bool rk_fails_as(const struct rk_verdict *verdict, const struct rk_failure *failure);
/* Adds the code that ran in a step of a trace. */
int rk_build_add_step(struct rk_build *build, struct rk_trace *trace, uint64_t step,
		      struct rk_error *err);
/* Runs the steps with no judgement, and keeps what they give in `kept`. */
int rk_run_again(struct rk_set *kept, struct rk_trace *trace, struct rk_replay_options options,
		 struct rk_error *err);
/* Runs the failing side on the options' target, and adds to a verdict that has been started. */
int rk_reproduce(struct rk_verdict *verdict, const struct rk_repro *repro,
		 const struct rk_replay_options *options, struct rk_error *err);
/* For a verdict on other code: makes it a gap if that passes where the reporter's would too. */
int rk_doubt_unless_reproduced(struct rk_verdict *verdict, const struct rk_repro *repro,
			       const struct rk_replay_options *options, struct rk_error *err);

/* The same for a run that was recorded elsewhere, on an emulated card like that one's. */
int rk_doubt_on_a_like_card(struct rk_verdict *verdict, const struct rk_repro *repro,
			    struct rk_replay_options options, struct rk_error *err);

/* shrink.c */

struct rk_shrinking {
	const struct rk_case *subject;
	struct rk_privacy *privacy;
	uint64_t room; /* for the two traces */
	bool omits_data;
	void (*say)(const char *format, ...) RK_PRINTF(1, 2);

	/* These tell of the result, if that has data. */
	struct rk_error checks;
	bool needs_no_gpu;
};

/* Where no cut fits and still fails, the result has no data. Free it even after an error. */
int rk_shrink(struct rk_repro *repro, struct rk_shrinking *shrinking, struct rk_error *err);

#endif
