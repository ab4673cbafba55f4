/*
 * The recorder is a libcuda.so.1 that forwards to the real one. It is a guest in the program:
 *  - It makes the program's own call whatever happens, and returns that call's result.
 *  - When it fails, it stops recording and tells the launcher. It prints nothing and never exits.
 *  - It has no constructor, keeps errno, and exports nothing but hooks.
 *  - It reaches the device only through the driver API, so the CPU device tests what a GPU runs.
 * One lock covers each hook, with the real call, so that nothing else touches the device in a step.
 */
#ifndef RK_RECORD_RECORDER_H
#define RK_RECORD_RECORDER_H

#include "base/map.h"
#include "base/ranges.h"
#include "device/driver.h"
#include "image/ptx.h"
#include "record/session.h"
#include "trace/writer.h"

struct rk_recorder {
	struct rk_driver driver;
	struct rk_session *session;
	struct rk_writer *writer;
	unsigned captures; /* streams that are capturing a graph now */
};

extern struct rk_recorder rk_recorder;

/* recorder.c */

/* The real driver's function, or NULL. */
void *rk_real(const char *name);
void *rk_real_cached(void *_Atomic *cache, const char *name);
/* Takes the lock. False, and no lock, when nothing is being recorded. */
bool rk_hook_begin(void);
void rk_hook_end(void);
/* Whether this process may write now. It stays so until the hook ends. */
bool rk_claim_trace(void);
void rk_give_up(const char *reason);
/* Whether events at this point of the run are wanted. */
bool rk_step_is_wanted(uint64_t step);
/* With the step number, thread, stream and device filled in. */
struct rk_event rk_new_event(enum rk_event_kind kind, const char *name, CUstream stream);
void rk_count_gap(const char *reason);
void rk_write_gap(enum rk_event_kind kind, const char *name, CUstream stream, const char *reason);

/* Hooks */

struct rk_hook {
	const char *name;
	void *function;
};

/* Set during a _ptsz or _ptds call. */
extern _Thread_local bool rk_in_twin;

/* Defines the export `symbol`. While recording, it runs `action`, which sets `result`. */
#define RK_HOOK_AS(symbol, is_twin, params, args, action)                   \
	CUresult symbol params                                              \
	{                                                                   \
		static void *_Atomic found;                                 \
		__typeof__(symbol) *real = rk_real_cached(&found, #symbol); \
		CUresult result;                                            \
                                                                            \
		if (!real)                                                  \
			return CUDA_ERROR_NOT_SUPPORTED;                    \
		if (!rk_hook_begin())                                       \
			return real args;                                   \
		rk_in_twin = is_twin;                                       \
		action;                                                     \
		rk_hook_end();                                              \
		return result;                                              \
	}                                                                   \
	static const struct rk_hook hook_##symbol                           \
		__attribute__((used, section("rk_hooks"))) = {#symbol, (void *)(symbol)};

/* A hook that makes the call, and then runs `statement` if that succeeded. */
#define RK_AFTER_AS(symbol, is_twin, params, args, statement) \
	RK_HOOK_AS(                                           \
		symbol, is_twin, params, args, if (!(result = real args)) { statement; })
#define RK_AFTER(name, params, args, statement) RK_AFTER_AS(name, false, params, args, statement)
#define RK_AFTER_BOTH(name, suffix, params, args, statement) \
	RK_AFTER_AS(name, false, params, args, statement)    \
	RK_AFTER_AS(name##_##suffix, true, params, args, statement)

/* allocations.c */

struct rk_allocation {
	uint64_t id;
	enum rk_buffer_kind kind;
	uint64_t address;
	uint64_t size;
	bool is_mapping;		/* made with cuMemMap, and joined with its neighbours */
	const struct rk_module *module; /* of a variable */
	char symbol[];
};

/* Replaces whatever was thought to be there, unless it is the same variable. */
struct rk_allocation *rk_add_allocation(enum rk_buffer_kind kind, uint64_t address, uint64_t size,
					const struct rk_module *module, const char *symbol);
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
/* Quick, and true at least for every address that was ever allocated. */
bool rk_may_be_pointer(uint64_t word);

/* modules.c */

struct rk_function {
	struct rk_module *module;
	char *symbol;
	uint32_t shared_opt_in;
	uint32_t cluster[3]; /* that its attributes require */
	bool only_matches;
	/* The rest is set by rk_prepare_function, for one device. */
	CUdevice device;
	struct rk_kernel kernel;
	struct rk_kernel_info info;
	bool has_ptx;
};

struct rk_module {
	void *handle;
	bool is_library;
	struct rk_buf bytes;
	struct rk_blob stored;
	RK_VEC(void *) aliases; /* the handles that lead to it, or to its functions */
	RK_VEC(struct rk_function *) functions;
	unsigned arch; /* for which the two below were chosen */
	struct rk_ptx *ptx;
	struct rk_buf cubin;
};

void rk_add_module(void *handle, const void *image, bool is_library);
void rk_add_module_file(void *handle, const char *path, bool is_library);
void rk_remove_module(void *handle);
void rk_add_function(void *handle, void *module_handle, const char *symbol);
/* Makes `alias` lead to the same module or function as `handle`. */
void rk_add_alias(void *alias, void *handle);
struct rk_module *rk_module_of(const void *handle);
struct rk_function *rk_function_of(const void *handle);
/* Reads the kernel's layout, and writes its record and its image. */
int rk_prepare_function(struct rk_function *function, CUdevice device, struct rk_error *err);
/* NULL when the driver does not know that variable. */
struct rk_allocation *rk_module_variable(struct rk_module *module, const char *symbol);

/* snapshot.c */

struct rk_pointers {
	RK_VEC(uint64_t) list;
};

/* Stores a buffer as it is now. Appends to `pointers`, if given, addresses that it holds. */
int rk_snapshot(struct rk_hash *root, struct rk_pointers *pointers, const struct rk_buffer *buffer,
		struct rk_error *err);
void rk_forget_contexts(void);

/* step.c */

struct rk_launch_call {
	CUfunction function;
	struct rk_launch shape;
	CUstream stream;
	void **params;
	void **extra;
};

/* A launch between rk_step_begin and rk_step_end. */
struct rk_step {
	struct rk_event event;
	bool captured;
	double start;
};

void rk_step_begin(struct rk_step *step, struct rk_launch_call call);
void rk_step_end(struct rk_step *step, CUresult launch_result);
void rk_note_texture(uint64_t handle);

#endif
