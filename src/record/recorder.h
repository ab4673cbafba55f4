/*
 * The recorder is a libcuda.so.1 that forwards to the real one. It is a guest in the program:
 *  - It makes the program's own call whatever happens, and returns that call's result. Only a
 *    graph's launch is replaced, by calls that do the same (graph.h).
 *  - When it fails, it stops recording and tells the launcher. It prints nothing and never exits.
 *  - It keeps errno, exports nothing but hooks, and never asks for the loader's lock under its own.
 *  - It reaches the device only through the driver API, so the CPU device tests what a GPU runs.
 * One lock covers each hook, with the real call, so that nothing else touches the device in a step.
 * (Those in hooks_order.c put no work on the device, and do without it.)
 * fences.c keeps that from hanging a program whose device work waits for the program itself.
 */
#ifndef RK_RECORD_RECORDER_H
#define RK_RECORD_RECORDER_H

#include "base/map.h"
#include "base/ranges.h"
#include "device/fingerprint.h"
#include "device/summarizer.h"
#include "device/textures.h"
#include "image/ptx_flow.h"
#include "image/ptx_usage.h"
#include "record/host/host.h"
#include "trace/region.h"
#include "trace/writer.h"

/* A stream in which the capture of a graph was begun, and has not ended. */
struct rk_capture {
	CUstream stream;
	const struct rk_context *context;
};

struct rk_recorder {
	struct rk_driver driver;
	struct rk_texture_calls texture_calls;
	bool has_texture_calls;
	struct rk_session *session;
	struct rk_member *_Atomic member; /* NULL until rk_member is called; also read unlocked */
	struct rk_writer *writer;
	RK_VEC(struct rk_capture) captures;
	unsigned forks; /* that lie between this process and the one that loaded the recorder */
};

extern struct rk_recorder rk_recorder;

static inline bool rk_is_timing(void)
{
	return rk_recorder.session->is_timing;
}

/* recorder.c */

/* The real driver's function, or NULL. */
void *rk_real(const char *name);
void *rk_real_cached(void *_Atomic *cache, const char *name);
/* Without the lock, so the answer may be out of date. */
bool rk_is_recording(void);
/* Takes the lock. False, and no lock, when nothing is being recorded. */
bool rk_hook_begin(void);
void rk_hook_end(void);
/* Within a hook, to let others run. Whatever was looked up before may be gone afterwards. */
void rk_unlock(void);
void rk_lock(void);
void rk_note_init(void);
/* Whether this process may write now. It stays so until the hook ends. */
bool rk_claim_trace(void);
/* The launcher then ends the trace with a gap. */
void rk_give_up(const char *reason);
/* An event that was being put together at that time may lack something. */
bool rk_has_given_up(void);
/* Whether events at this point of the run are wanted. */
bool rk_step_is_wanted(void);
/* Whether to write an event for work that has gone into this stream. It claims the trace. */
bool rk_wants_event(CUstream stream);
/* The legacy stream is 0, and the others count up as they are first used. */
uint32_t rk_stream_number(CUstream stream);
/* These two describe the device in the trace, which has been claimed, and return it. */
CUdevice rk_write_device_once(CUdevice device);
CUdevice rk_write_current_device(void);
/* With the step number, thread and iteration filled in. */
struct rk_event rk_new_host_event(enum rk_event_kind kind, const char *name);
/* Also with the stream, the device, and the op that it lies in. */
struct rk_event rk_new_event(enum rk_event_kind kind, const char *name, CUstream stream);
void rk_write_marker(const char *name, CUstream stream);
void rk_count_gap(const char *reason);
void rk_write_gap(enum rk_event_kind kind, const char *name, CUstream stream, const char *reason);

/* The call that this thread is in. */
extern _Thread_local struct rk_call {
	bool is_twin; /* _ptsz or _ptds */
	const void *caller;
} rk_call;

/* The handle to give our own calls, for the stream that the program means. */
static inline CUstream rk_plain_stream(CUstream stream)
{
	return !stream && rk_call.is_twin ? CU_STREAM_PER_THREAD : stream;
}

/* Whether work for this stream only adds a node to a graph. */
bool rk_is_capturing(CUstream stream);

/* member.c */

struct rk_member *rk_member(void);
/* RK_EBUSY when the job has too many processes. */
int rk_open_own_trace(struct rk_error *err);
/* Counts a captured step, and notices when that was the last one wanted. */
void rk_count_step(struct rk_hash kernel);
/* For a launch that comes when the recorder is off. */
void rk_pause_beyond_end(void);
/* Waits a moment, until the launcher has dated what the program has printed so far. */
void rk_let_output_pass(void);

/* last_steps.c, for --last */

/* Comes before each step is written. A new segment lacks all code and data. */
void rk_rotate_if_due(void);
bool rk_awaits_nan(void);
/* After a step's ending. If it has written the first NaN, it is saved with the steps before it. */
void rk_watch_for_nan(const struct rk_event *event, const struct rk_regions *regions);

/* contexts.c */

/* Never freed. It starts afresh when its context ends. */
struct rk_context {
	CUcontext handle;
	CUdevice device;
	bool failed;
	bool may_end; /* so that its events must not be touched */
	struct rk_fingerprinter fingerprinter;
	struct rk_summarizer summarizer;
	unsigned next_slot;
	unsigned busy_slots;
	RK_VEC(CUevent) spare_events;
};

/* NULL when there is none. */
struct rk_context *rk_current_context(void);
void rk_context_created(CUcontext handle);
/* Records one of the spare events, or a new one. */
CUresult rk_record_event(CUevent *event, struct rk_context *context, CUstream stream);
/* These come in pairs, around a call that may destroy a context. */
void rk_context_may_end(CUcontext handle);
void rk_context_ended(CUcontext handle, bool really);
void rk_primary_may_end(CUdevice device);
void rk_primary_ended(CUdevice device, bool really);

/* fences.c */

/* A clock for one wait, on which the CPU device's computing counts for little. It starts as {0}. */
struct rk_stopwatch {
	double seconds;
	double last_time;
	uint64_t last_progress;
};

double rk_read_stopwatch(struct rk_stopwatch *watch);

/* Lets the other threads have the lock for a moment. */
void rk_nap(void);

/* Follows work that has just gone into a stream. What cannot poll is given much more time. */
void rk_fence(CUstream stream, struct rk_hash source, bool may_poll);
/* For work that always ends, unless it is held up by that of another device. */
void rk_fence_if_entangled(CUstream stream);
void rk_drop_fences(const struct rk_context *context);
/* After this, cuCtxSynchronize returns. False when patience ran out. Other hooks may have run. */
bool rk_await_quiet(CUdevice device);
/* The same for a step's own kernel. It keeps the lock. */
bool rk_await_step(CUdevice device);
/* Let go of the lock around a call, if that could wait for a fence. */
struct rk_backlog *rk_go_outside(void);
void rk_come_inside(struct rk_backlog *left);
/* A driver call between those two. Other hooks may run during it. */
#define RK_OUTSIDE(call)                                   \
	({                                                 \
		struct rk_backlog *left = rk_go_outside(); \
		CUresult returned = call;                  \
                                                           \
		rk_come_inside(left);                      \
		returned;                                  \
	})
/* The same for a call of the program's. It is made again if memory of ours was in its way. */
#define RK_MAKING_ROOM(call)                                                               \
	({                                                                                 \
		CUresult first = RK_OUTSIDE(call);                                         \
                                                                                           \
		first == CUDA_ERROR_OUT_OF_MEMORY &&rk_free_stand_ins() ? RK_OUTSIDE(call) \
									: first;           \
	})
/* Marks and fences a call that holds its stream up until the host acts. */
void rk_note_holdup(const char *name, CUstream stream);

/* allocations.c */

struct rk_allocation {
	uint64_t id;
	enum rk_buffer_kind kind;
	uint64_t address;
	uint64_t size;
	bool is_mapping;		    /* made with cuMemMap, and joined with its neighbours */
	const struct rk_module *module;	    /* of a variable */
	RK_VEC(uint64_t) uploaded_pointers; /* at --level summary, which reads no buffer */
	char symbol[];
};

/* Replaces whatever was thought to be there, unless it is the same variable. */
struct rk_allocation *rk_add_allocation(enum rk_buffer_kind kind, uint64_t address, uint64_t size,
					const struct rk_module *module, const char *symbol);
/* Only one that starts there. */
void rk_remove_allocation(uint64_t address);
void rk_remove_variables(const struct rk_module *module);
void rk_add_mapping(uint64_t address, uint64_t size);
void rk_remove_mapping(uint64_t address, uint64_t size);
/* Asks the driver which allocations are left, after a context has ended. */
void rk_prune_allocations(void);
/* An address just past the end counts too. */
struct rk_allocation *rk_allocation_at(uint64_t address);
/* The same, but it asks the driver about memory that came by a call which we do not wrap. */
struct rk_allocation *rk_discover_allocation(uint64_t address);
/* Whether a device could have memory there. */
bool rk_looks_like_address(uint64_t word);
/* Quick, and true at least for every address that was ever allocated. */
bool rk_may_be_pointer(uint64_t word);

/* modules.c */

struct rk_function {
	struct rk_module *module;
	char *symbol;
	uint32_t shared_opt_in;
	bool opts_in_by_function; /* cuFuncSetAttribute overrides cuKernelSetAttribute for good */
	uint32_t cluster[3];	  /* that its attributes require */
	bool only_matches;
	const struct rk_context *loaded_in; /* at --level timing: where it was last launched */
	/* The rest is set by rk_prepare_function, for the module's `arch`. */
	struct rk_kernel kernel;
	struct rk_kernel_info info;
	bool has_ptx;
	/* For --level summary and --last, which must know the element types at once. */
	char *signature;
	struct rk_ptx_usage usage;
	/* These are for rk_flow_of. */
	struct rk_ptx_flow flow;
	uint64_t flow_kernel;
};

struct rk_module {
	void *handle;
	bool is_library;
	bool was_unseen;	    /* its load was not seen, so its image has to be searched for */
	struct rk_context *context; /* unless it is a library */
	char library[NAME_MAX + 1]; /* the file that the image came from */
	struct rk_buf bytes;
	const void *const *parts; /* from rk_image_parts */
	struct rk_jit_limits jit;
	struct rk_blob stored;
	RK_VEC(void *) aliases; /* the handles that lead to it, or to its functions */
	RK_VEC(struct rk_function *) functions;
	unsigned arch; /* for which the two below were chosen */
	struct rk_ptx *ptx;
	struct rk_buf cubin;
	/* At --level timing these stand for `bytes`. */
	bool needs_compiling;
	bool is_debug_build;
	bool is_in_use;
};

void rk_add_module(void *handle, const void *image, bool is_library);
/* Notes the options of the load that has just made this module. */
void rk_note_jit_options(void *handle, unsigned count, const CUjit_option *options,
			 void *const *values);
void rk_add_module_file(void *handle, const char *path, bool is_library);
void rk_remove_module(void *handle);
void rk_remove_modules_of(const struct rk_context *context);
void rk_add_function(void *handle, void *module_handle, const char *symbol);
/* Makes `alias` lead to the same module or function as `handle`. */
void rk_add_alias(void *alias, void *handle);
struct rk_module *rk_module_of(const void *handle);
/* For a handle that the driver has just accepted. */
struct rk_module *rk_adopt_module(void *handle);
/* It asks the driver about a handle that came by a call which we do not wrap. */
struct rk_function *rk_function_of(const void *handle);
/* Reads the kernel's layout, and writes its record and its image. */
int rk_prepare_function(struct rk_function *function, CUdevice device, struct rk_error *err);
/* Its handle in the current context, or NULL. The program's own may be a CUkernel. */
CUfunction rk_current_function(const struct rk_function *function);
/* NULL when the driver does not know that variable. */
struct rk_allocation *rk_module_variable(struct rk_module *module, const char *symbol);

/* search.c */

/* The name of the program or library that holds this address. False when none does. */
bool rk_name_file_at(char name[NAME_MAX + 1], const void *address);
/*
 * Finds a module's image in the program and its libraries, by the kernels that it is known to have.
 */
int rk_search_image(struct rk_function *function, unsigned arch, struct rk_error *err);

/* snapshot.c */

struct rk_pointers {
	RK_VEC(uint64_t) list;
};

/* Appends an address in each allocation that these bytes point to. False when out of memory. */
bool rk_find_pointers(struct rk_pointers *found, const uint8_t *data, size_t size);
/* Whether a kernel of ours in this context can read it. */
bool rk_is_within_reach(const struct rk_context *context, const struct rk_buffer *buffer);
/* Stores a buffer as it is now. Appends to `pointers`, if given, addresses that it holds. */
int rk_snapshot(struct rk_hash *root, struct rk_pointers *pointers, const struct rk_buffer *buffer,
		struct rk_error *err);
/* When the trace no longer has them. */
void rk_forget_chunks(void);

/* step.c */

struct rk_launch_call {
	CUfunction function;
	struct rk_launch shape;
	CUstream stream;
	void **params;
	void **extra;
	bool records_event; /* by a launch attribute */
};

/* A CUDA array, and the memory that stands for it. */
struct rk_array_copy {
	CUarray array;
	struct rk_extent extent;
	uint64_t address;
};

/* A launch between rk_step_begin and rk_step_end. */
struct rk_step {
	struct rk_event event;
	CUstream stream;
	struct rk_context *context;
	bool captured;
	bool may_poll;
	bool may_be_held; /* by something that we cannot see, so the work behind it is too */
	bool records_event;
	bool runs; /* it goes to a device, and not into a graph */
	struct rk_hash source;
	double start;
	unsigned first_slot;
	RK_VEC(struct rk_array_copy) surfaces;
	struct rk_regions regions; /* while a NaN is awaited */
};

void rk_step_begin(struct rk_step *step, struct rk_launch_call call);
void rk_step_end(struct rk_step *step, CUresult launch_result);
/* "step 3, scale" */
struct rk_error rk_step_label(const struct rk_event *event);
void rk_note_failed_step(const struct rk_event *event, const char *how);
/* Adds the driver's words on an error, and counts a gap. False if the step is one. */
bool rk_write_step_ending(struct rk_event *event);
/* Finds it if the event has it already. NULL when out of memory. */
struct rk_buffer *rk_add_buffer(struct rk_event *event, const struct rk_allocation *allocation);
/* Of a function that has been prepared. Without readable PTX, it says the worst. */
const struct rk_ptx_flow *rk_flow_of(struct rk_function *function);

/* textures.c */

void rk_note_texture(uint64_t handle, bool is_surface, const CUDA_RESOURCE_DESC *resource,
		     bool has_view);
void rk_forget_texture(uint64_t handle, bool is_surface);
void rk_forget_array(CUarray array);
void rk_note_level(CUmipmappedArray whole, CUarray array);
void rk_forget_levels(CUmipmappedArray whole);
/* What the copies of arrays take on the current device. */
uint64_t rk_stand_in_bytes(void);
/* Gives that memory back, outside a step. False when there was none, or it cannot be freed now. */
bool rk_free_stand_ins(void);
/* Handles are small numbers, so this is often true by chance. */
bool rk_may_be_texture(uint64_t word);
/* Adds the texels to the step's buffers, and turns each handle in its event into a pointer. */
int rk_capture_textures(struct rk_step *step, const struct rk_ptx_flow *flow, struct rk_error *err);
/* Behind the launch, brings the copies of its surfaces up to date. */
CUresult rk_copy_surfaces(const struct rk_step *step);

/* heap.c: why the heap makes this step a gap; else NULL. */
const char *rk_heap_obstacle(struct rk_function *function, const struct rk_launch *launch);

/* graph_copy.c and hooks_graph.c */

void rk_load_graph_calls(void);
/* The context has ended, with the streams and events that graphs were given in it. */
void rk_forget_lanes_of(const struct rk_context *context);

/* sketch.c */

int rk_sketch_inputs(struct rk_step *step, const struct rk_function *function,
		     struct rk_error *err);
/* On success it takes the event over, and writes the ending later. */
CUresult rk_sketch_outputs(struct rk_step *step);
/* Writes the endings of the steps that are done. */
void rk_collect_sketches(void);
/* The same for all. Those that take too long become gaps. */
void rk_await_sketches(void);

#endif
