/* A Python that runs recorded ops, and is started anew when one has brought it down. */
#ifndef RK_ENGINE_PYTHON_H
#define RK_ENGINE_PYTHON_H

#include "base/child.h"
#include "compare/verdict.h"
#include "device/target.h"

#define RK_MAX_PYTHON_WORDS 32

/* A zeroed one has the defaults. */
struct rk_python_options {
	const char *path;
	bool is_required; /* the user has named it, so it is an error if it does not start */
	/* These end with NULL. */
	const char *modules[RK_MAX_PYTHON_WORDS + 1];
	const char *settings[RK_MAX_PYTHON_WORDS + 1];
};

enum rk_op_state {
	RK_OP_RAN,
	RK_OP_RAISED,	  /* an exception, which may only be this PyTorch's lack */
	RK_OP_FAULTED,	  /* a crash, or an error of the GPU */
	RK_OP_IMPOSSIBLE, /* a gap */
};

/* doc/pytorch-judging.md says what the last two are for. */
enum rk_variant {
	RK_AS_RECORDED,
	RK_CONTIGUOUS,
	RK_IN_DOUBLE,
};

struct rk_way {
	enum rk_variant variant;
	unsigned number;      /* in double, the runs from 1 on have jitter */
	double jitter;	      /* the share by which that moves an input */
	const char *settings; /* for this run alone, as in "threads=2 tf32=imitated"; or NULL */
};

struct rk_op_output {
	struct rk_tensor tensor; /* row-major, without contents */
	struct rk_buf elements;
};

struct rk_op_run {
	enum rk_op_state state;
	struct rk_error text;
	RK_VEC(struct rk_op_output) outputs;
	bool used_stand_in;
	bool overflowed; /* by the processor's flag, which sees the first thread only */
	uint64_t nanoseconds;
	struct rk_arena arena;
};

struct rk_recorded_op {
	struct rk_trace *trace;
	const struct rk_event *event;
};

/* It starts as {options, target, timeout}, and its process only with the first op. */
struct rk_python {
	const struct rk_python_options *options;
	const struct rk_target *target; /* NULL for the processor */
	double timeout;			/* 0 derives it from the recorded time */
	const char *capability;		/* for ATEN_CPU_CAPABILITY; NULL leaves that as it is */
	struct rk_child child;
	int log;		      /* its stdout and stderr */
	struct rk_error obstacle;     /* why it does not start; else empty */
	struct rk_label version;      /* of PyTorch; empty until it has started */
	struct rk_line description;   /* "PyTorch 2.5.1 (Python 3.12.7, 8 threads, AVX2)" */
	struct rk_device_info device; /* as PyTorch sees it */
	struct rk_facts facts;	      /* its versions and settings */
	struct rk_arena arena;
	struct rk_trace *loaded_trace;
	uint64_t loaded_event;
};

/* When that fails, `obstacle` says why. It is an error only if this Python is required. */
int rk_python_start(struct rk_python *python, struct rk_error *err);
/* Free the run even after an error. */
int rk_python_run(struct rk_op_run *run, struct rk_python *python, struct rk_recorded_op op,
		  struct rk_way way, struct rk_error *err);
/* Whether the op would run on the kind of device that it was recorded on. */
bool rk_is_at_home(const struct rk_python *python, struct rk_recorded_op op);
/* Ends it, and names it in the verdict if it has run. */
void rk_python_finish(struct rk_python *python, struct rk_verdict *verdict);

/* NULL when it has none of that name. */
struct rk_op_output *rk_output_named(const struct rk_op_run *run, const char *name);
void rk_op_run_free(struct rk_op_run *run);

#endif
