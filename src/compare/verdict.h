/* All that a comparison of two runs found. The reports are drawn from this alone. */
#ifndef RK_COMPARE_VERDICT_H
#define RK_COMPARE_VERDICT_H

#include "compare/arrays.h"
#include "trace/set.h"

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
	RK_DIVERGENCE_INPUT,
	RK_DIVERGENCE_LAUNCH_CONFIG,
	RK_DIVERGENCE_SEQUENCE,
	RK_DIVERGENCE_KINDS
};

/* A file that the two runs did not read alike. */
struct rk_changed_input {
	const char *path;	   /* in this run, if it was read */
	const char *expected_path; /* NULL when the reference did not read it */
	bool was_read;
	uint64_t expected_size;
	uint64_t actual_size;
	struct rk_hash expected_hash;
	struct rk_hash actual_hash; /* zero when the size says enough */
	uint64_t time;
	struct rk_role role;
};

/* A value is NULL where a run has none. */
struct rk_setting_change {
	const char *name;
	const char *expected;
	const char *actual;
};

/* Where in the program a step is. Its texts are NULL when they are unknown. */
struct rk_site {
	uint64_t step;
	bool is_op;
	struct rk_place place;
	const char *within; /* the op that it is a part of */
};

/* A step that is worth naming, though it is not at fault. Its name is NULL when there is none. */
struct rk_landmark {
	uint64_t step;
	const char *name;
	struct rk_role role;
	uint64_t time;
	struct rk_region region;
	struct rk_element element; /* of the first differing bit; a summary has none */
	double gain;		   /* how many times its outputs differ more than its inputs */
	struct rk_site site;
};

enum rk_side_name {
	RK_REF,
	RK_RUN,
	RK_SIDES
};
#define RK_EACH_SIDE(s) for (enum rk_side_name s = RK_REF; s < RK_SIDES; s++)

struct rk_divergence {
	uint64_t step; /* as the reference counts */
	const char *name;
	enum rk_divergence_kind kind;
	struct rk_launch launch;	 /* without its parameters */
	struct rk_difference difference; /* its region has no name when no data shows it */
	size_t other_buffers;		 /* that differ too */
	unsigned reruns;
	struct rk_error error;	  /* what went wrong, for all kinds but values */
	struct rk_error evidence; /* for the cause, or a caveat where there is none */
	const char *cause;	  /* NULL when unknown */
	struct rk_role role;
	uint64_t time;
	const char *output; /* the line that the program printed before it; or NULL */
	struct rk_site site;
	struct rk_opinion opinion;
	bool is_explained; /* by TF32 or other draws, so any other divergence goes before it */

	/* Between two runs */
	struct rk_role run_role;
	uint64_t run_step;
	/* Events plus one, or 0: the upload that the step got its data from, and the first to
	 * differ. */
	uint64_t uploads[RK_SIDES];
	uint64_t first_uploads[RK_SIDES];
	struct rk_launch expected_launch;
	const char *file;	/* the changed one that is blamed; or NULL */
	struct rk_label manner; /* "100 times larger"; or empty */
	bool may_be_seed;	/* the host gave other data, and had not seen any drift */
	bool has_elements;	/* else `difference` comes from summaries */
	bool was_rerun;		/* the expected values come from this run's inputs */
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
	struct rk_role role;
	struct rk_site site;
};

struct rk_unstable_step {
	uint64_t step;
	const char *name;
	struct rk_role role;
	struct rk_site site;
};

/* What `rekern explain` has found. Its texts belong to the verdict. */
struct rk_cause {
	const char *cause;
	uint64_t step; /* the first that has it */
	const char *name;
	const char *evidence;
	uint64_t count; /* of the steps that have it */
	struct rk_role role;
	struct rk_site site;
	const char *source; /* "reduce.cu:42", for a kernel; or NULL */
	uint32_t ptx_line;  /* or 0 */
};

/* From the best to the worst. */
enum rk_step_state {
	RK_STEP_SAME,
	RK_STEP_CLOSE,
	RK_STEP_UNSTABLE,
	RK_STEP_NOT_COMPARED,
	RK_STEP_FOLLOWS, /* it differs after a divergence */
	RK_STEP_DIVERGED,
	RK_STEP_STATES
};

struct rk_step_result {
	uint64_t step;
	const char *name;
	struct rk_role role;
	float error; /* the distance between its two outputs, as a share of the larger norm */
	enum rk_step_state state;
};

/* A verdict's counts before a step, by whose change that step's state is known. */
struct rk_counts {
	uint64_t compared;
	uint64_t inexact;
	uint64_t diverged;
	uint64_t following;
	uint64_t unstable;
};

/* The steps of one name, in a replay that takes times. */
struct rk_step_times {
	const char *name;
	uint64_t launches; /* that `seconds` stands for */
	uint64_t timed;	   /* of those; each of the rest counts as much as a like one */
	uint64_t untimed;  /* besides those: ops, gaps and failures */
	double *seconds;   /* their total on the device, for each repeat */
};

enum rk_reproduction {
	RK_NO_REPRODUCER,
	RK_REPRODUCED,
	RK_NOT_REPRODUCED,
};

/* Start one with rk_verdict_start. */
struct rk_verdict {
	const char *trace_path;
	const char *run_path; /* NULL in a replay */
	struct rk_role role;  /* of the process that is being compared */
	struct rk_site site;  /* of the step that is being compared */
	size_t processes;
	const char *rules_path;
	const char *code_path;		 /* of the build that a replay ran; or NULL */
	struct rk_device_info reference; /* its name is empty when the trace has no device */
	struct rk_device_info device;
	const char *interpreter; /* the PyTorch that ran ops; or NULL */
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
	RK_VEC(struct rk_changed_input) changed_inputs;
	bool keeps_timeline;
	RK_VEC(struct rk_step_result) timeline;
	const char *report_command;  /* may be NULL */
	const char *explain_command; /* likewise */

	/* When a replay took times */
	unsigned repeats; /* 0 when it did not */
	RK_VEC(struct rk_step_times) times;
	struct rk_map time_index; /* from a name to its place in `times`, plus one */

	/* When it was explained */
	bool has_causes;     /* though perhaps none; they replace that of the first divergence */
	bool is_unexplained; /* a divergence for which no cause was found */
	bool is_audit;
	bool has_emulated;
	RK_VEC(struct rk_cause) causes; /* the most likely first */
	RK_VEC(const char *) attempts;	/* the experiments that showed nothing */

	/* When a reproducer was replayed */
	enum rk_reproduction reproduction;
	struct rk_device_info reporter;
	const char *reproduction_text;

	/* Between two runs */
	struct rk_role run_role; /* like `role` */
	RK_VEC(struct rk_setting_change) environment;
	bool is_summary;
	bool run_is_a_replay; /* so it had the reference's launches and inputs */
	uint64_t inserted;
	uint64_t removed;
	uint64_t renamed;
	uint64_t reshaped;
	uint64_t following; /* steps that differ because of a divergence */
	uint64_t reruns;    /* steps whose reference code ran on this run's inputs */
	struct rk_device_info stand_in;
	uint64_t seeds;	      /* that both runs have */
	uint64_t other_seeds; /* that only the reference has */
	double drift;	      /* the largest relative difference of a step that passed */
	struct rk_landmark first_bit;
	struct rk_landmark amplifier;
	struct rk_landmark suspect; /* the step that a summary most needs full data for */
	uint64_t suspects_end;
	const char *next_command; /* records those data */

	struct rk_arena arena;
	struct rk_map index; /* of texts and remarks */
	bool failed;	     /* for lack of memory */
};

void rk_verdict_start(struct rk_verdict *verdict, const char *trace_path);
/* A copy that lives as long as the verdict. */
const char *rk_verdict_text(struct rk_verdict *verdict, const char *text);
/* What is then entered for that step gets its place in the program. */
void rk_verdict_visit(struct rk_verdict *verdict, struct rk_trace *trace,
		      const struct rk_event *step);
/* Empty unless that step is being visited. */
struct rk_site rk_site_of(const struct rk_verdict *verdict, uint64_t step);
/* Equal remarks are counted, not repeated. */
void rk_remark(struct rk_verdict *verdict, enum rk_remark_kind kind, uint64_t step,
	       const char *name, const char *format, ...) RK_PRINTF(5, 6);
/* The one that happened first is kept, in whichever order they are entered. */
void rk_verdict_diverge(struct rk_verdict *verdict, const struct rk_divergence *divergence);
void rk_enter_unstable(struct rk_verdict *verdict, uint64_t step, const char *name,
		       const char *subject, const char *reason);
/* For a step that passed: notes whether its bits differ, and names what is unstable in it. */
void rk_verdict_pass(struct rk_verdict *verdict, uint64_t step, const char *name,
		     const struct rk_comparison *comparison);
struct rk_counts rk_counts_of(const struct rk_verdict *verdict);
/* Adds a step to the timeline, if that is kept. */
void rk_note_step(struct rk_verdict *verdict, struct rk_counts before, uint64_t step,
		  const char *name, double error);
/* Adds them when they are new. Valid until the next call; NULL when out of memory. */
struct rk_step_times *rk_times_of(struct rk_verdict *verdict, const char *name);
const char *rk_divergence_kind_name(enum rk_divergence_kind kind);
enum rk_conclusion rk_conclude(const struct rk_verdict *verdict);
void rk_verdict_free(struct rk_verdict *verdict);

#endif
