/* What a trace says. doc/trace-format.md gives the bytes. All numbers here go to disk. */
#ifndef RK_TRACE_EVENT_H
#define RK_TRACE_EVENT_H

#include "base/arena.h"
#include "base/ranges.h"
#include "device/info.h"
#include "trace/op.h"

struct rk_bytes {
	const uint8_t *data;
	size_t size;
};

/* What the program told the driver to compile its PTX for. 0 where it said nothing. */
struct rk_jit_limits {
	uint32_t registers;
	uint32_t threads;
};

/* One kernel of one code image, and how it was compiled for the device that ran it. */
struct rk_kernel {
	uint64_t id;
	const char *symbol;
	struct rk_blob image;
	uint32_t ptx_arch;
	uint32_t binary_arch;
	uint32_t max_threads;
	uint32_t static_shared;
	uint32_t registers;
	const char *library; /* the name of the file that the image came from; empty when unknown */
	struct rk_jit_limits jit;
};

enum rk_buffer_kind {
	RK_BUFFER_DEVICE = 0,
	RK_BUFFER_MANAGED = 1,
	RK_BUFFER_HOST = 2,
	RK_BUFFER_GLOBAL = 3, /* a variable that the kernel reaches by its name */
	RK_BUFFER_TEXTURE =
		4, /* a struct rk_texture_record, which a parameter has in place of a handle */
};

/* A whole allocation, as it was around one event. Only steps have its contents. */
struct rk_buffer {
	uint64_t allocation; /* never used again within a trace, though its address may be */
	uint32_t kind;
	uint64_t address;
	uint64_t size;
	const char
		*symbol; /* of a module's variable, or a name for a texture's texels; else empty */
	bool holds_pointers;
	struct rk_hash before;
	struct rk_hash after;
	uint32_t dtype; /* of texels; else RK_DTYPE_UNKNOWN */
};

static inline bool rk_host_can_write(const struct rk_buffer *buffer)
{
	return buffer->kind == RK_BUFFER_HOST || buffer->kind == RK_BUFFER_MANAGED;
}

enum rk_view_role {
	RK_VIEW_PARAMETER = 0,
	RK_VIEW_DESTINATION = 1,
	RK_VIEW_SOURCE = 2,
};

/* The rows of a pitched copy or memset. `width` is 0 when it has no bytes between them. */
struct rk_rows {
	uint64_t width;
	uint64_t pitch;
	uint64_t height;
	uint64_t layer_pitch;
};

/* A part of a buffer that an event refers to. */
struct rk_view {
	uint32_t buffer;
	uint64_t offset;
	uint64_t length;
	uint32_t dtype; /* RK_DTYPE_UNKNOWN leaves it to be inferred from the code */
	uint32_t role;
	uint32_t param;
	uint32_t param_offset; /* of the pointer, within a struct */
	struct rk_rows rows;
};

enum rk_typed_by {
	RK_TYPED_BY_NOTHING = 0, /* then the elements are plain words or bytes */
	RK_TYPED_BY_TRACE = 1,
	RK_TYPED_BY_SIGNATURE = 2,
	RK_TYPED_BY_CODE = 3,
	RK_TYPED_BY_RULE = 4,
};

/* An array within one of a step's buffers. */
struct rk_region {
	char name[128]; /* "param2", "param0+16", a variable's name, or "alloc7" */
	uint32_t buffer;
	uint64_t offset;
	uint64_t count; /* of elements */
	enum rk_dtype dtype;
	enum rk_typed_by typed_by;
	bool is_tensor;
	struct rk_shape shape; /* of a tensor */
	enum rk_form form;
};

/* What --level summary keeps in place of a region's contents. */
struct rk_sketch {
	struct rk_region region;
	struct rk_summary before;
	struct rk_summary after;
};

enum rk_event_kind {
	RK_EVENT_KERNEL = 1,
	RK_EVENT_OP = 2,
	RK_EVENT_COPY = 3,
	RK_EVENT_MEMSET = 4,
	RK_EVENT_GRAPH = 5,
	RK_EVENT_MARKER = 6, /* a host function, or a note on some tensors */
	RK_EVENT_GAP = 7,
};

struct rk_launch {
	uint64_t kernel; /* 0 in a gap */
	uint32_t grid[3];
	uint32_t block[3];
	uint32_t shared;
	bool cooperative;
	uint32_t shared_opt_in; /* the dynamic shared memory that the program asked for; or 0 */
	uint32_t cluster[3];	/* zeros when none was given */
	RK_VEC(struct rk_bytes) params;
	uint32_t stack; /* the context's limit for a thread, in bytes */
};

/* How a step ended. The errors are CUresult values; an op that failed has RK_OP_FAILED. */
struct rk_ending {
	bool finished; /* false when the trace has no end record for it */
	uint32_t launch_error;
	uint32_t run_error;
	uint64_t nanoseconds; /* as the host saw it */
	const char *note;     /* the driver's words on an error */
	const char *gap;      /* why there are no outputs */
};

/*
 * What is left of a step that was cut down for a reproducer. Bytes that it does not need are zero.
 * Both lists are empty in a whole step.
 */
struct rk_excerpt {
	RK_VEC(struct rk_view) focus;	/* the only bytes that are compared */
	RK_VEC(struct rk_range) blocks; /* the only ones that run, counted along x, y, z; or all */
};

#define RK_MAX_QUEUES 1024

/* An event, and with it all the earlier ones of its queue. */
struct rk_queue_place {
	uint32_t queue;
	uint64_t event;
};

struct rk_places {
	RK_VEC(struct rk_queue_place) list;
};

/* How a kernel could keep order by itself. */
enum rk_precedence_trait {
	RK_KERNEL_POLLS = 1,	  /* its PTX has atomics, fences or volatile loads */
	RK_KERNEL_MAY_UPDATE = 2, /* it has atomics, or no PTX to tell */
};

/*
 * What the program has ordered before a kernel, a copy or a memset. A queue is a series of events
 * of which each comes after the last. The lists have only what earlier events have not said.
 */
struct rk_precedence {
	bool is_known;		   /* else the rest says nothing */
	uint32_t queue;		   /* from 1. 0 when it waits for something that was not seen */
	struct rk_places after;	   /* these come before it, and before the rest of its queue */
	struct rk_places finished; /* these come before it, and before all later events */
	uint32_t traits;
};

struct rk_event {
	uint64_t id;
	uint32_t kind;
	uint64_t step;	 /* its number, or that of the next step if it is none */
	uint64_t parent; /* an event's id plus one, or 0 */
	uint32_t thread;
	uint32_t stream;
	uint32_t device;
	const char *name; /* the kernel's symbol, the op, or the driver call */
	const char *gap;  /* why it was not captured; else empty */
	struct rk_launch launch;
	struct rk_blob data; /* what an upload took from the host */
	uint64_t fill;	     /* the value of a memset */
	RK_VEC(struct rk_buffer) buffers;
	RK_VEC(struct rk_view) views;
	uint64_t time;		  /* in nanoseconds since 1970; 0 when unknown */
	bool is_summary;	  /* then buffers and uploads have no contents */
	struct rk_hash data_hash; /* stands for `data` in a summary */
	struct rk_excerpt excerpt;
	struct rk_op op; /* a kernel has only the place, that of its op */
	struct rk_precedence order;
	struct rk_ending ending;
	RK_VEC(struct rk_sketch) sketches; /* they come with the ending */
	struct rk_arena arena;		   /* holds the text and bytes of an event that was read */
};

static inline bool rk_event_is_step(const struct rk_event *event)
{
	return event->kind == RK_EVENT_KERNEL || event->kind == RK_EVENT_OP;
}

/* NULL when the event has none. */
static inline const struct rk_view *rk_view_in(const struct rk_event *event, enum rk_view_role role)
{
	RK_EACH(view, &event->views)
		if (view->role == role)
			return view;
	return NULL;
}

static inline bool rk_has_text(const char *text)
{
	return text && text[0];
}

void rk_event_free(struct rk_event *event);
/* For a trace that starts at event `first`. Links to earlier events are dropped. */
void rk_renumber_links(struct rk_event *event, uint64_t first);

/* A name and its value: "program", "argument", "rekern" and the like. A name may repeat. */
struct rk_fact {
	const char *name;
	const char *value;
};

struct rk_facts {
	RK_VEC(struct rk_fact) list;
};

/* How far one region of a step was from the recording in other runs on the same machine. */
struct rk_spread {
	uint32_t buffer;
	uint64_t offset;
	double distance; /* the most for one element; in a summary, for the whole region */
	bool is_own;	 /* it varied on equal inputs */
};

struct rk_noise {
	RK_VEC(struct rk_spread) list;
};

/* Adds a fact named `prefix` and `name`. Its text goes into the arena. False when out of memory. */
bool rk_add_fact(struct rk_facts *facts, struct rk_arena *arena, const char *prefix,
		 const char *name, const char *value);

/* Adds this process's name, and its variables that bear on results. */
bool rk_add_process_facts(struct rk_facts *facts, struct rk_arena *arena);

enum rk_stop_reason {
	RK_STOP_EXITED = 0,
	RK_STOP_SIGNALED = 1,
	RK_STOP_ASKED = 2,   /* by Ctrl-C or --stop-after */
	RK_STOP_UNKNOWN = 3, /* the recording ended before the program did */
};

struct rk_stop {
	uint32_t reason;
	uint32_t status; /* the exit status, or the signal */
};

#endif
