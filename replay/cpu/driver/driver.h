/*
 * The CPU device's libcuda.so.1. It is strict on purpose: code that passes here should hold no
 * mistake that NVIDIA's driver would punish. One lock guards all of its state.
 */
#ifndef RK_DRIVER_DRIVER_H
#define RK_DRIVER_DRIVER_H

#include "base/ranges.h"
#include "base/thread.h"
#include "base/util.h"
#include "cpu/exec/exec.h"
#include "device/cuda.h"
#include "device/texels.h"

#include <pthread.h>

struct rk_cpu {
	struct rk_device_spec spec;
	bool initialized;
	CUresult sticky_error;
	struct rk_error finding;
	bool finding_is_limit;
	struct rk_buf output; /* from printf in kernels, until the host next waits */
	uint64_t clock;
	uint64_t progress;
	uint64_t work; /* of all streams so far, in the nanoseconds of timer=instructions */
	struct rk_cpu_watcher watcher;
};

extern struct rk_cpu rk_cpu;

/* Entering the driver */

enum rk_need {
	NEED_NOTHING,
	NEED_INIT,
	NEED_CONTEXT, /* a current one, with no sticky error */
};

/* Takes the lock, whatever it returns. `call` is the name of the function that enters. */
CUresult rk_enter(enum rk_need need, const char *call);
void rk_lock(void);
void rk_leave(const CUresult *unused);

/* Starts a driver call: holds the lock until it returns, and returns now if `need` is not met. */
#define ENTER(need)                                                                     \
	__attribute__((cleanup(rk_leave))) CUresult entered = rk_enter(need, __func__); \
	if (entered)                                                                    \
	return entered

/* The CUDA version of the driver that this one poses as. It is known before cuInit. */
int rk_driver_version(void);
/* lookup.c: whether that driver has this export. */
bool rk_has_call(const char *name);
/* lacking.c: whether this export only says that the device lacks its call. */
bool rk_is_stand_in(const void *function);

static inline bool rk_is_device(CUdevice device)
{
	return device >= 0 && device < (int)rk_cpu.spec.switches.gpus;
}

static inline bool rk_is_on_a_device(CUmemLocation location)
{
	return location.type == CU_MEM_LOCATION_TYPE_DEVICE && rk_is_device(location.id);
}

/* Lets other threads take the lock. With `seconds`, also sleeps until rk_wake or the time is up. */
void rk_pause(double seconds);
void rk_wake(void);

/* Keeps and prints the reason for an error, and returns `code`. */
CUresult rk_explain(CUresult code, const char *format, ...) RK_PRINTF(2, 3);

/* Objects. A handle is a number that is never used again, so a stale one is always noticed. */

enum rk_kind {
	KIND_CONTEXT,
	KIND_STREAM,
	KIND_EVENT,
	KIND_MODULE,
	KIND_FUNCTION,
	KIND_LIBRARY,
	KIND_KERNEL,
	KIND_LINK,
	KIND_GRAPH,
	KIND_GRAPH_EXEC,
	KIND_MEMORY,
	KIND_PHYSICAL,
	KIND_POOL,
	KIND_HEAP,
	KIND_ARRAY,
	KIND_TEXTURE,
	KIND_NODE,
	KIND_LOAN,
};

/* The first member of everything that has a handle. */
struct rk_object {
	void *handle;
	enum rk_kind kind;
	struct rk_object *owner; /* it dies with its owner; may be NULL */
	void (*release)(struct rk_object *object);
	struct rk_object *children;
	struct rk_object *next;
	struct rk_object **link;
};

/*
 * `size` zeroed bytes that start with the object. `release` frees what they hold, and may be NULL.
 */
void *rk_object_new(size_t size, enum rk_kind kind, struct rk_object *owner,
		    void (*release)(struct rk_object *object));
void *rk_object_find(const void *handle, enum rk_kind kind);
void rk_object_destroy(struct rk_object *object);
/* The whole of a cuXDestroy call, after the checks of ENTER. */
CUresult rk_object_destroy_handle(const void *handle, enum rk_kind kind);

/* context.c */

struct rk_context {
	struct rk_object object;
	CUdevice device;
	unsigned flags;
	bool is_primary;
	bool is_active;
	unsigned users; /* of a primary one */
	unsigned peers; /* a bit for each other device whose memory its kernels can reach */
	CUstream legacy_stream;
	size_t limits[CU_LIMIT_PERSISTING_L2_CACHE_SIZE + 1];
	struct rk_heap *heap; /* NULL until a kernel calls malloc */
};

/* NULL when there is none, or it was destroyed. */
struct rk_context *rk_current_context(void);
CUresult rk_context_status(void);
/* The current context, to own a new object. */
struct rk_object *rk_current_owner(void);

/* memory.c */

enum rk_memory_kind {
	MEMORY_DEVICE,
	MEMORY_GLOBAL, /* a module's variable */
	MEMORY_MAPPED, /* through cuMemMap */
	MEMORY_MANAGED,
	MEMORY_PINNED,
	MEMORY_REGISTERED,
};

struct rk_memory {
	struct rk_object object;
	enum rk_memory_kind kind;
	struct rk_span span;
	CUdevice device;
	bool untouched;	 /* its garbage is not yet written */
	unsigned access; /* a bit for each device that was granted it; all, unless it is mapped */
	struct rk_physical *physical;
	struct rk_pool *pool; /* of stream-ordered memory */
	struct rk_loan *loan; /* of a graph's memory, which has no host pages while it is freed */
	unsigned peers;	      /* of a graph's memory: the other devices that can reach it */
};

/* NULL when there is no room. `owner` may be NULL. */
struct rk_memory *rk_memory_new(enum rk_memory_kind kind, uint64_t size, struct rk_object *owner,
				CUdevice device);
/* Device addresses with no pages behind them. */
struct rk_memory *rk_memory_reserve(uint64_t size, struct rk_object *owner, CUdevice device);
/* Memory that someone else provides. */
struct rk_memory *rk_memory_adopt(enum rk_memory_kind kind, struct rk_span span,
				  void (*release)(struct rk_object *object));
void rk_memory_forget(struct rk_memory *memory);
struct rk_memory *rk_memory_at(uint64_t address);
/* `kinds` is a bit set. NULL unless such an allocation of the program's starts exactly there. */
struct rk_memory *rk_memory_starting_at(uint64_t address, unsigned kinds);
bool rk_memory_overlaps(uint64_t address, uint64_t size);
/* For reading and writing. Its size is 0 when nothing accessible is there. */
struct rk_span rk_memory_span(uint64_t address);
/* Whether kernels of this context can use it. Copies can use any memory. */
bool rk_can_reach(const struct rk_context *context, const struct rk_memory *memory);
/* Host pages, which may count against the card's memory. NULL when that is used up. */
uint8_t *rk_backing_new(uint64_t size, bool on_card);
void rk_backing_free(uint8_t *host, uint64_t size, bool on_card);
void rk_write_garbage(struct rk_span span);

/* pool.c and graph_memory.c */

struct rk_pool {
	struct rk_object object;
	CUdevice device;
	unsigned peers; /* a bit for each other device whose kernels can reach its memory */
	bool is_destroyed;
	bool forbids_reuse[CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES + 1];
	uint64_t limit;
	uint64_t threshold;
	uint64_t used;
	uint64_t most_used;
	uint64_t reserved; /* only a figure: freed pages go back at once */
	uint64_t most_reserved;
};

void rk_pool_take(struct rk_pool *pool, uint64_t size);
/* A pool that the program has destroyed goes with its last bytes. */
void rk_pool_give_back(struct rk_pool *pool, uint64_t size);
/* NULL unless the attribute is a number of bytes. */
uint64_t *rk_pool_figure(struct rk_pool *pool, CUmemPool_attribute attribute);
CUresult rk_pool_reset_peak(struct rk_pool *pool, CUmemPool_attribute attribute, uint64_t value);
CUresult rk_check_pool_props(const CUmemPoolProps *props);
/* Changes a set of devices. False when a grant names none. */
bool rk_grant_access(unsigned *peers, const CUmemAccessDesc *grants, size_t count);
/* cuMemFree for memory that a graph has allocated. */
CUresult rk_free_graph_memory_now(struct rk_memory *memory);

/* heap.c: what struct rk_exec_launch asks of the heap. */

uint64_t rk_heap_allocate(struct rk_context *context, uint64_t size);
bool rk_heap_release(struct rk_context *context, uint64_t address);
struct rk_span rk_heap_block(const struct rk_context *context, uint64_t address);

/* array.c and texture.c. Every profile has these limits. */

#define MAX_TEXTURE_WIDTH 131072
#define MAX_TEXTURE_HEIGHT 65536
#define MAX_VOLUME_SIDE 16384
#define MAX_LAYER_SIDE 32768
#define MAX_TEXTURE_LAYERS 2048
#define MAX_LINEAR_TEXELS (1 << 28)
#define MAX_PITCHED_ROWS 65000
#define MAX_TEXTURE_PITCH 2097120
#define TEXTURE_START_STEP 512
#define TEXTURE_PITCH_STEP 32

struct rk_array {
	struct rk_object object;
	CUDA_ARRAY3D_DESCRIPTOR shape;
	uint64_t address;
};

CUresult rk_check_format(CUarray_format format, unsigned channels);
/* It has no texels when the handle is stale or of another context, or its memory is gone. */
struct rk_texture rk_texture_find(const struct rk_context *context, uint64_t handle);

/* vmm.c */

/* The reservation that holds this address, or NULL. */
const struct rk_range *rk_reservation_at(uint64_t address);
/* The end of the reservation that overlaps this range, or 0. */
uint64_t rk_reserved_until(uint64_t address, uint64_t size);

/* queue.c and stream.c */

/* Something that a stream will do. Each kind embeds this first, and can be copied as bytes. */
struct rk_work {
	size_t size;
	/* CUDA_ERROR_NOT_READY to be called again. Any other error is sticky. */
	CUresult (*run)(struct rk_work *work);
	/* These three may be NULL. */
	void (*cancel)(struct rk_work *work); /* before it is freed */
	void (*copied)(struct rk_work *work); /* in a new copy */
	void (*queued)(struct rk_work *work); /* when it has its serial */
	CUgraphNodeType type;		      /* of the node that it becomes in a graph */
	uint64_t serial;
	uint64_t after; /* the serial of work in another stream that must be done first */
	uint64_t turns;
	bool runs_after_fault;
	bool running; /* in a thread of its own */
	struct rk_work *next;
};

struct rk_work_list {
	struct rk_work *first;
	struct rk_work *last;
};

#define GREATEST_PRIORITY (-5)

static inline int rk_clamp_priority(int priority)
{
	return RK_MAX(RK_MIN(priority, 0), GREATEST_PRIORITY);
}

struct rk_attributes {
	CUaccessPolicyWindow window;
	CUsynchronizationPolicy waiting;
	int priority;
	bool cooperative;
};

/* A place in a capture: the nodes that whatever comes next depends on. */
struct rk_frontier {
	uint64_t capture; /* in an event, the id of the capture; 0 for none */
	RK_VEC(CUgraphNode) nodes;
};

struct rk_stream {
	struct rk_object object;
	CUcontext context;
	unsigned flags;
	struct rk_attributes attributes;
	bool is_legacy;
	struct rk_work_list queue;
	struct rk_capture *capture; /* NULL unless it is capturing */
	struct rk_frontier frontier;
};

/* Set in the thread of a host function, which must make no call. */
extern _Thread_local bool rk_in_host_function;
/* Set during a _ptsz or _ptds call, in which stream 0 is the thread's own. */
extern _Thread_local bool rk_per_thread_default;

/* NULL for a bad handle. */
struct rk_stream *rk_stream_find(CUstream handle);
void *rk_work_new(size_t size, CUresult (*run)(struct rk_work *work));
/* Work that only waits for that with this serial, or for nothing. */
struct rk_work *rk_wait_new(uint64_t after);
/* Of work that has never been queued. */
struct rk_work *rk_work_copy(const struct rk_work *work);
void rk_work_free(struct rk_work *work);

bool rk_queue_attach(struct rk_stream *stream);
/* What the stream has still to do is done all the same. */
void rk_queue_detach(struct rk_stream *stream);
/* Takes `work`, which may be NULL after a failed rk_work_new. `serial` may be NULL. */
CUresult rk_submit(CUstream handle, struct rk_work *work, uint64_t *serial);
CUresult rk_submit_and_wait(CUstream handle, struct rk_work *work);
/* The halves of rk_submit. The first keeps the lock, and gives the serial, or 0 for no work. */
uint64_t rk_enqueue(struct rk_stream *stream, struct rk_work *work);
void rk_drain_excess(void);
/* A stream with no handle, which starts behind that serial and is freed once it is empty. */
struct rk_stream *rk_lane_new(CUcontext context, uint64_t after);
bool rk_is_pending(uint64_t serial);
/* These run work until it is done, and return the sticky error. They let go of the lock. */
CUresult rk_wait(uint64_t serial);
CUresult rk_wait_context(CUcontext context);
CUresult rk_wait_all(void);
/* One turn of work, so that a host that polls gets somewhere. */
void rk_make_progress(void);

/* attributes.c */

CUresult rk_get_attribute(CUlaunchAttributeValue *value, struct rk_attributes attributes,
			  CUlaunchAttributeID id);
CUresult rk_set_attribute(struct rk_attributes *attributes, CUlaunchAttributeID id,
			  const CUlaunchAttributeValue *value);
size_t rk_max_window_bytes(void);

/* capture.c. A call that one of the checks refuses also spoils the captures that it meets. */

/* Before work goes into a stream. */
CUresult rk_check_submit(struct rk_stream *stream);
/* Before the host waits for one stream or, with NULL, for the whole context. */
CUresult rk_check_wait(struct rk_stream *stream);
/* Before one of the calls that cuda.h names "potentially unsafe". */
CUresult rk_check_unsafe_call(void);
/* Returns `error`. */
CUresult rk_spoil_capture(const struct rk_stream *stream, CUresult error);
void rk_drop_capture(struct rk_stream *stream);
/* Takes `work`, and makes it the stream's next node. */
CUresult rk_capture_work(struct rk_stream *stream, struct rk_work *work);
/* What recording an event, waiting for it in a stream, and asking about it come to in a capture. */
CUresult rk_copy_frontier(struct rk_frontier *copy, const struct rk_stream *stream);
CUresult rk_join_capture(struct rk_stream *stream, const struct rk_frontier *frontier);
CUresult rk_refuse_captured_event(const struct rk_frontier *frontier);

/* module.c */

struct rk_module {
	struct rk_object object;
	struct rk_ptx *ptx;
	struct rk_buf cubin; /* what a GPU would have run, if the image had it */
	CUdevice device;
	unsigned binary_arch;
	struct rk_map addresses;
};

struct rk_function {
	struct rk_object object;
	struct rk_module *module;
	const struct rk_ptx_function *source;
	struct rk_program *program;
	struct rk_kernel_info info;
	int max_dynamic_shared;
	/* A bit for each attribute, which cuKernelSetAttribute then leaves alone. */
	unsigned set_on_function;
	int carveout;
};

/* Checks the file too, since the calls that load an image trust the sizes in it. */
CUresult rk_read_image(struct rk_buf *file, const char *path);
/* `parts` is what rk_image_parts gave for the program's own pointer to the image. */
CUresult rk_module_load(struct rk_module **out, const void *image, const void *const *parts,
			struct rk_object *owner, CUdevice device);
unsigned rk_count_kernels(const struct rk_module *module);
CUresult rk_module_function(struct rk_function **out, struct rk_module *module, const char *name);
CUresult rk_module_global(CUdeviceptr *address, size_t *size, const struct rk_module *module,
			  const char *name);
/* library.c: NULL when `handle` is no CUkernel. */
struct rk_function *rk_kernel_function(const void *handle, CUdevice device);

/* function.c and occupancy.c */

unsigned rk_function_max_threads(const struct rk_function *function);
unsigned rk_blocks_per_sm(const struct rk_function *function, unsigned threads,
			  size_t dynamic_shared);
unsigned rk_reserved_shared(void);

#endif
