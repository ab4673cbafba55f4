/* Ops, and their tensors. All numbers here go to disk. */
#ifndef RK_TRACE_OP_H
#define RK_TRACE_OP_H

#include "base/dtype.h"
#include "base/vec.h"
#include "kernels/summary.h"
#include "trace/blob.h"

/* One more than rekern.h allows, for the two parts of a complex number. */
#define RK_MAX_DIMS 13
/* The number of the device record for ops that ran on the processor. Its `arch` is 0. */
#define RK_HOST_DEVICE 64
/* The run error of an op that raised an exception. */
#define RK_OP_FAILED 1

struct rk_shape {
	uint32_t rank;
	uint64_t sizes[RK_MAX_DIMS];
};

enum rk_form {
	RK_FORM_PLAIN = 0,
	RK_FORM_BOOL = 1,
	RK_FORM_COMPLEX = 2, /* the last dimension holds the real and the imaginary part */
};

/* These have the values of rekern.h's flags, where they are explained. */
enum rk_tensor_trait {
	RK_TENSOR_ON_DEVICE = 2,
	RK_TENSOR_UNREAD = 4,
	RK_TENSOR_OPAQUE = 8,
	RK_TENSOR_GENERATOR = 16,
	RK_TENSOR_DRAWN = 32,
	RK_TENSOR_RECALLED = 64,
};

struct rk_tensor {
	const char *name;
	uint32_t dtype;
	uint32_t form;
	uint32_t traits;
	struct rk_shape shape;
	uint64_t strides[RK_MAX_DIMS]; /* in elements */
	uint64_t address;
	/* Each element once, in the order of memory. A summary has the root, and no chunks. */
	struct rk_blob contents;
	bool has_summary;
	struct rk_summary summary;
};

struct rk_tensors {
	RK_VEC(struct rk_tensor) list;
};

enum rk_op_kind {
	RK_OP_MARKED = 0,
	RK_OP_OPERATOR = 1,
	RK_OP_EXTENSION = 2,
	RK_OP_COMPILED = 3,
	/* The rest are of markers, whose tensors are their inputs. Only the third has contents. */
	RK_NOTE_FRESH = 16,
	RK_NOTE_FROM_HOST = 17,
	RK_NOTE_TO_HOST = 18,
	RK_NOTE_FROM_PEERS = 19,
};

enum rk_phase {
	RK_PHASE_FORWARD = 0,
	RK_PHASE_BACKWARD = 1,
	RK_PHASE_OPTIMIZER = 2,
};

/* Where in the program a step is. A text may be NULL or empty. */
struct rk_place {
	const char *module;
	const char *source; /* "model.py:88" */
	uint32_t phase;
	uint64_t iteration;
};

struct rk_op {
	uint32_t kind;
	struct rk_place place;
	const char *call;  /* a JSON object, with what else it takes to run it again */
	uint64_t draw_key; /* ops with the same one can take each other's random draws; or 0 */
	bool may_use_tf32;
	struct rk_tensors inputs;
	struct rk_tensors outputs; /* they come with the ending */
};

#endif
