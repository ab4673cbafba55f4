/*
 * rekern.h: marks the ops of a program, and reads traces. Build with `pkg-config --cflags --libs
 * rekern`. doc/library.md has examples.
 *
 * Marks cost a call and a test unless something is being recorded: by `rekern record` or `rekern
 * check`, or between rekern_start and rekern_stop. They may come from any thread, never fail, and
 * print nothing. What cannot be recorded becomes a gap in the trace.
 *
 * Zero is the default of every field. The structs never change; what is new gets new functions.
 */
#ifndef REKERN_H
#define REKERN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define REKERN_MAX_DIMS 12

enum rekern_dtype {
	REKERN_U8 = 1,
	REKERN_I8 = 2,
	REKERN_U16 = 3,
	REKERN_I16 = 4,
	REKERN_U32 = 5,
	REKERN_I32 = 6,
	REKERN_U64 = 7,
	REKERN_I64 = 8,
	REKERN_F16 = 9,
	REKERN_BF16 = 10,
	REKERN_F32 = 11,
	REKERN_F64 = 12,
	REKERN_F8_E4M3 = 13, /* the one without infinities */
	REKERN_F8_E5M2 = 14,
	REKERN_BOOL = 256 + REKERN_U8,
	REKERN_COMPLEX_F16 = 512 + REKERN_F16,
	REKERN_COMPLEX_F32 = 512 + REKERN_F32,
	REKERN_COMPLEX_F64 = 512 + REKERN_F64
};

enum rekern_tensor_flag {
	REKERN_STRIDED = 1,    /* `strides` is given; else the tensor is in row-major order */
	REKERN_ON_DEVICE = 2,  /* it is in CUDA memory. rekern waits for the device to read it */
	REKERN_UNREAD = 4,     /* an input that is only overwritten, so its contents do not count */
	REKERN_OPAQUE = 8,     /* a workspace, which means nothing to another build */
	REKERN_GENERATOR = 16, /* an input that is the state of a random generator */
	REKERN_DRAWN = 32,     /* an output that holds random draws */
	REKERN_RECALLED = 64   /* the same, after they were replaced with those of rekern_recall */
};

struct rekern_tensor {
	const char *name; /* by default in[0], out[0] and so on */
	const void *data;
	uint32_t dtype;
	uint32_t rank;
	int64_t shape[REKERN_MAX_DIMS];
	int64_t strides[REKERN_MAX_DIMS]; /* in elements, and not negative */
	uint64_t flags;
};

enum rekern_op_kind {
	REKERN_MARKED = 0,    /* the kernels that it launches are steps too */
	REKERN_OPERATOR = 1,  /* of PyTorch. It stands for its kernels */
	REKERN_EXTENSION = 2, /* a function of a Python extension. Its kernels are steps too */
	REKERN_COMPILED = 3   /* a graph of torch.compile. It stands for its kernels */
};

enum rekern_phase {
	REKERN_FORWARD = 0,
	REKERN_BACKWARD = 1,
	REKERN_OPTIMIZER = 2
};

enum rekern_op_flag {
	REKERN_MAY_USE_TF32 = 1,
	REKERN_ON_GPU = 2 /* implied by an input that is on the device */
};

struct rekern_op {
	const char *name;
	const char *source; /* "file:line", as REKERN_HERE gives it */
	const char *module; /* the part of the model */
	const char *call;   /* a JSON object. Its "args" has the arguments that are no tensors */
	const char *gap;    /* why it cannot be recorded */
	uint32_t kind;
	uint32_t phase;
	uint64_t flags;
	uint64_t draw_key; /* for rekern_recall; not 0 if it has drawn outputs */
};

#define REKERN_TEXT_(line) #line
#define REKERN_LINE_(line) REKERN_TEXT_(line)
#define REKERN_HERE __FILE__ ":" REKERN_LINE_(__LINE__)

/* Marking */

enum rekern_state {
	REKERN_OFF = 0,	    /* nothing is being recorded, or no more */
	REKERN_PASSING = 1, /* ops are only counted now, so they need no tensors */
	REKERN_RECORDING = 2
};

enum rekern_state rekern_state(void);

/*
 * Stores the inputs, and returns what became of this op. The same thread then ends it with
 * rekern_end or rekern_fail. Ops may be nested.
 */
enum rekern_state rekern_begin(const struct rekern_op *op, const struct rekern_tensor *inputs,
			       size_t count);
/* The outputs are all that it has written, also in place. */
void rekern_end(const struct rekern_tensor *outputs, size_t count);
void rekern_fail(const char *message);
/* Ends it as a gap, when its outputs cannot be given. */
void rekern_abandon(const char *reason);

/* The steps from here on belong to this iteration. They start in 0. */
void rekern_iteration(uint64_t number);

/* These tell `rekern check` where data comes from that no op has written. */
enum rekern_note {
	REKERN_FRESH = 16,     /* the memory was just allocated, and holds garbage */
	REKERN_FROM_HOST = 17, /* the program has filled it by itself */
	REKERN_TO_HOST = 18,   /* the program reads it, and may act on its values */
	REKERN_FROM_PEERS = 19 /* other processes of the job write to it */
};

void rekern_note(enum rekern_note note, const struct rekern_tensor *tensors, size_t count);

/* Adds to the trace's environment, such as a version. A name may get several values. */
void rekern_setting(const char *name, const char *value);
/* Keeps a line as output of the program. That on stdout and stderr is kept anyway. */
void rekern_output(const char *line);
/* Says that some work goes unrecorded, so that no verdict calls the trace the same. */
void rekern_gap(const char *name, const char *reason);
/* Names the Python that runs this process, in which `rekern check` then tries operators. */
void rekern_interpreter(const char *path);

/* Recording without the `rekern` command. That keeps no kernels, seeds or input files. */

enum rekern_level {
	REKERN_FULL = 0,
	REKERN_SUMMARY = 1
};

/* All functions that return an int give 0 or one of these. rekern_error then says more. */
enum rekern_code {
	REKERN_FAILED = -1,
	REKERN_NOT_FOUND = -2,
	REKERN_BUSY = -3 /* the process is being recorded already */
};

int rekern_start(const char *path, enum rekern_level level);
int rekern_stop(void);
/* Of this thread's last failure. */
const char *rekern_error(void);

/* Reading. A trace and its steps are for one thread at a time. */

struct rekern_trace;

/* The trace owns it. A kernel's tensors are its buffers, before it and after it. */
struct rekern_step {
	uint64_t number;
	uint64_t iteration;
	struct rekern_op op; /* no text is NULL, and `gap` is empty in a whole step */
	const char *error;   /* empty unless it failed */
	const char *device;
	uint32_t is_kernel;
	uint32_t device_sms; /* 0 for a processor */
	size_t input_count;
	size_t output_count;
	const struct rekern_tensor *inputs; /* their `data` is NULL; rekern_read gives it */
	const struct rekern_tensor *outputs;
};

int rekern_open(struct rekern_trace **trace, const char *path);
void rekern_close(struct rekern_trace *trace);
/*
 * The first step whose number is at least this, or REKERN_NOT_FOUND. It is valid until the next
 * call for the same trace.
 */
int rekern_step(const struct rekern_step **step, struct rekern_trace *trace, uint64_t number);
/* The bytes that rekern_read gives for it. */
size_t rekern_size(const struct rekern_tensor *tensor);
/* Copies one of the step's tensors, in row-major order. */
int rekern_read(void *to, const struct rekern_step *step, const struct rekern_tensor *tensor);
/* The facts of a trace by their index, such as "command". REKERN_NOT_FOUND after the last. */
int rekern_fact(const char **name, const char **value, struct rekern_trace *trace, size_t index);

/*
 * Under `rekern check`, within an op that has a draw key: the reference's next op with that key,
 * from which to take the draws. Else NULL. It is valid until this thread's op ends.
 */
const struct rekern_step *rekern_recall(void);
/* Whether that op had the same generator state as this one, on the same kind of device. */
int rekern_draws_alike(void);

#ifdef __cplusplus
}
#endif

#endif
