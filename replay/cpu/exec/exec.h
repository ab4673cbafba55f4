/* The PTX executor, as the driver sees it: decode a kernel once, then run grids of it. */
#ifndef RK_EXEC_EXEC_H
#define RK_EXEC_EXEC_H

#include "device/cuda.h"
#include "device/inspection.h"
#include "device/spec.h"
#include "image/ptx.h"

struct rk_program;
struct rk_grid;

/* The key of a module variable in a map of device addresses. */
static inline struct rk_hash rk_variable_key(const struct rk_ptx_variable *variable)
{
	return rk_key(0, (uintptr_t)variable);
}

/*
 * `addresses` places the module's global and constant variables. RK_EINVALID means that a real
 * driver would refuse the PTX too. RK_EUNSUPPORTED is for one of our own limits. An instruction
 * that only we lack fails when it is reached.
 */
int rk_program_build(struct rk_program **out, struct rk_ptx *ptx, const char *kernel,
		     const struct rk_map *addresses, const struct rk_switches *switches,
		     struct rk_error *err);
void rk_program_free(struct rk_program *program);

uint32_t rk_program_shared_bytes(const struct rk_program *program);
uint32_t rk_program_local_bytes(const struct rk_program *program);

/* What a pointer to this device function holds. It is the same in every module and process. */
uint64_t rk_function_address(const char *name);

/* Device addresses [start, start + size), and the host memory behind them. */
struct rk_span {
	uint64_t start;
	uint64_t size;
	uint8_t *host;
};

/* A texture or surface object, with its texels in host memory. */
struct rk_texture {
	uint8_t *texels; /* NULL when the handle names none */
	uint64_t bytes;
	uint32_t size[3];   /* in texels; 0 along an axis that it lacks */
	uint32_t layers;    /* 0 unless it is layered */
	uint64_t row_pitch; /* rows follow each other across slices and layers */
	CUarray_format format;
	unsigned channels;
	bool is_linear; /* plain memory, which is fetched by index and never filtered */
	bool is_surface;
	CUDA_TEXTURE_DESC sampling;
};

struct rk_exec_launch {
	const struct rk_program *program;
	const struct rk_device_spec *device;
	uint32_t grid[3];
	uint32_t block[3];
	uint32_t dynamic_shared;
	uint8_t *params;
	uint32_t param_bytes;
	uint64_t sync_workspace; /* zeroed device memory for a cooperative launch, else 0 */
	uint64_t first_clock;
	/* The allocation that holds `address`; its size is 0 when there is none. */
	struct rk_span (*find_memory)(uint64_t address);
	struct rk_texture (*find_texture)(uint64_t handle);
	/* malloc and free in a kernel. They give 0 when the heap is full, and false for a bad
	 * address. */
	uint64_t (*allocate)(uint64_t size);
	bool (*release)(uint64_t address);
	struct rk_buf *output; /* takes what the kernel prints */
	struct rk_cpu_watcher watcher;
	struct rk_inspection *inspection; /* or NULL */
};

enum rk_grid_state {
	RK_GRID_RUNNING,
	RK_GRID_DONE,
	RK_GRID_BAD_ADDRESS,
	RK_GRID_MISALIGNED,
	RK_GRID_BAD_CALL,
	RK_GRID_TRAP,
	RK_GRID_ASSERTION,
	RK_GRID_DEADLOCK,
	RK_GRID_UNSUPPORTED, /* a limit of the executor, not a fault of the kernel */
};

/* What `launch` points to must outlive the grid. NULL when out of memory. */
struct rk_grid *rk_grid_new(const struct rk_exec_launch *launch);
/* Runs for a short, repeatable amount of work. Memory may be freed between two calls. */
enum rk_grid_state rk_grid_run(struct rk_grid *grid);
/* What went wrong, with the thread and the PTX line. */
const char *rk_grid_fault(const struct rk_grid *grid);
/* The device's clock, which counts instructions. */
uint64_t rk_grid_clock(const struct rk_grid *grid);
/* Counts the turns in which a block did more than poll. */
uint64_t rk_grid_progress(const struct rk_grid *grid);
/* How many blocks have run in a way that let other cores help. */
uint64_t rk_grid_blocks_shared(const struct rk_grid *grid);
/* Completes the inspection with what has run so far. A grid that ends does so itself. */
void rk_grid_end_inspection(struct rk_grid *grid);
void rk_grid_free(struct rk_grid *grid);

/* Writes what fresh memory holds at `address` under these switches. */
void rk_fill_fresh(uint8_t *bytes, size_t size, uint64_t address,
		   const struct rk_switches *switches);

#endif
