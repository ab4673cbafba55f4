/* Runs an op with chosen settings, in Pythons that are kept alive. */
#ifndef RK_EXPLAIN_OP_LAB_H
#define RK_EXPLAIN_OP_LAB_H

#include "explain/ops.h"

enum rk_capability {
	RK_NO_VECTORS,
	RK_AVX2,
	RK_AVX512,
	RK_CAPABILITIES
};

/* The first three act on the processor only. */
enum rk_switch {
	RK_SWITCH_THREADS,
	RK_SWITCH_CAPABILITY,
	RK_SWITCH_ONEDNN,
	RK_SWITCH_TF32,
	RK_SWITCHES
};

struct rk_setup {
	unsigned values[RK_SWITCHES]; /* a count, a capability, and 0 or 1 for the others */
	bool is_on_gpu;
	bool is_deterministic;
};

/* What the last look ahead for a GradScaler found. It holds for the events [first, end). */
struct rk_scaler_search {
	const struct rk_trace *trace;
	uint64_t first;
	uint64_t end;
	bool found;
};

struct rk_op_lab {
	struct rk_inquiry *q;
	struct rk_python pythons[RK_CAPABILITIES]; /* PyTorch reads its capability only once */
	struct rk_python on_gpu;
	struct rk_map tries; /* of the audit, by name, source line and shapes */
	struct rk_scaler_search scaler;
};

/* The widest that this processor has. */
enum rk_capability rk_widest_capability(void);
bool rk_ran_on_gpu(struct rk_recorded_op op);
/* Whether it allowed TF32, and ran on a card that has it. */
bool rk_had_tf32(struct rk_recorded_op op);
/* What its trace says of a switch. That may be more than this machine has. */
unsigned rk_recorded_value(struct rk_recorded_op op, enum rk_switch which);
/* As near to how it was recorded as this machine can come, but without TF32. */
struct rk_setup rk_setup_of(const struct rk_op_lab *lab, struct rk_recorded_op op);
struct rk_setup rk_setup_with(struct rk_setup setup, enum rk_switch which, unsigned value);
struct rk_python *rk_python_for(struct rk_op_lab *lab, struct rk_setup setup);

/* Free the run even after an error, as with the next one. */
int rk_run_with(struct rk_op_run *run, struct rk_op_lab *lab, struct rk_recorded_op op,
		struct rk_setup setup);
int rk_run_in_double(struct rk_op_run *run, struct rk_op_lab *lab, struct rk_recorded_op op);

const char *rk_cause_of(enum rk_switch which);
/* "2 threads", "oneDNN off" and the like. */
struct rk_line rk_value_words(enum rk_switch which, unsigned value);
/* The same for an experiment, which says so if it imitates TF32. */
struct rk_line rk_setup_words(const struct rk_op_lab *lab, struct rk_setup setup,
			      enum rk_switch which);

#endif
