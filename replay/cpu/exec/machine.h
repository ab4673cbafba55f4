/* The state of a running grid, and what instructions use to reach it. */
#ifndef RK_EXEC_MACHINE_H
#define RK_EXEC_MACHINE_H

#include "cpu/exec/program.h"

#define BARRIERS 16
#define MAX_WARPS (RK_MAX_BLOCK_THREADS / LANES)
#define CACHED_SPANS 8

#define FOR_ALL_LANES(lane) for (unsigned lane = 0; lane < LANES; lane++)
#define FOR_LANES(lane, mask)                                          \
	for (unsigned lane = 0, lane##_rest = (mask);                  \
	     lane##_rest && (lane = __builtin_ctz(lane##_rest), true); \
	     lane##_rest &= lane##_rest - 1)

/* Compiles a function twice, and lets the loader pick the AVX2 version where it can run. */
#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ >= 12
#define VECTORIZED __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define VECTORIZED
#endif
#define INLINE static inline __attribute__((always_inline))

/* Why a warp gave way before it had to. */
enum rk_pause {
	PAUSE_NONE,
	PAUSE_SPINNING,
	PAUSE_TIME_UP,
	PAUSE_AT_ATOMIC,
};

struct rk_warp {
	uint8_t *registers;
	const uint8_t *constants;
	uint32_t pc; /* of the active lanes */
	rk_mask active;
	uint32_t rejoin; /* at this pc or beyond, the active lanes must be chosen anew */
	uint32_t fuel;	 /* backward branches until others get a turn */

	rk_mask live;
	rk_mask at_barrier;
	rk_mask gathering; /* waiting for other lanes, at a shuffle or the like */
	rk_mask yielded;
	enum rk_pause pause;
	bool atomic_granted;
	unsigned long_turns;

	uint64_t polled; /* a hash of what polling loads saw since the last backward branch */
	uint64_t last_polled;
	unsigned same_polls;

	struct rk_grid *grid;
	struct rk_block *block;
	unsigned index;
	uint8_t *local;
	uint8_t *fresh_registers; /* zeros, and the special registers that all blocks share */
	uint32_t lane_pcs[LANES]; /* of the lanes that are not active */
	const struct rk_op *waits_at[LANES];
	uint64_t offered[LANES];
	rk_mask members[LANES];
};

struct rk_barrier {
	rk_mask arrived[MAX_WARPS];
	rk_mask waiting[MAX_WARPS]; /* bar.arrive does not wait */
	uint32_t wanted_threads;    /* 0 for the whole block */
	uint32_t voters;
	uint32_t ayes;
};

struct rk_block {
	struct rk_grid *grid;
	uint64_t number;
	uint32_t id[3];
	uint8_t *shared;
	uint64_t passes;
	uint32_t barriers_in_use;
	struct rk_barrier barriers[BARRIERS];
	unsigned warp_count;
	struct rk_warp warps[];
};

/* Visits 0 to count - 1 in the order that the switches ask for. */
struct rk_permutation {
	uint64_t count;
	uint64_t first;
	uint64_t stride;
};

struct rk_grid {
	struct rk_exec_launch launch;
	const struct rk_program *program;
	const struct rk_switches *switches;
	bool lockstep; /* before Volta, a warp's lanes cannot wait for each other */
	uint32_t block_threads;
	uint32_t shared_bytes;
	uint8_t *fresh_shared;
	uint64_t progress;
	uint64_t clock;
	struct rk_span spans[CACHED_SPANS];
	unsigned next_span;

	struct rk_permutation order;
	uint64_t next_in_order;
	uint64_t lowest_unstarted;
	uint8_t *started; /* a bit for each block */
	RK_VEC(struct rk_block *) resident;
	struct rk_block *spare;

	enum rk_grid_state state;
	struct rk_error fault;
};

struct rk_permutation rk_permutation(const struct rk_switches *switches, uint64_t count,
				     uint64_t salt);

static inline uint64_t rk_permuted(struct rk_permutation order, uint64_t i)
{
	return (order.first + i * order.stride) % order.count;
}

/* Rows */

INLINE void *rk_row(const struct rk_warp *warp, rk_ref ref)
{
	const uint8_t *base = ref & REF_CONST ? warp->constants : warp->registers;

	return (void *)(base + (ref & REF_OFFSET));
}

INLINE rk_mask rk_pred(const struct rk_warp *warp, rk_ref ref)
{
	rk_mask bits = *(const rk_mask *)rk_row(warp, ref);

	return ref & REF_NEGATED ? ~bits : bits;
}

INLINE void rk_set_pred(struct rk_warp *warp, rk_ref ref, rk_mask bits, rk_mask mask)
{
	rk_mask *row = rk_row(warp, ref);

	*row = (*row & ~mask) | (bits & mask);
}

INLINE uint64_t rk_get(const struct rk_warp *warp, rk_ref ref, unsigned lane)
{
	if (ref & REF_PRED)
		return rk_pred(warp, ref) >> lane & 1;
	if (ref & REF_WIDE)
		return ((const uint64_t *)rk_row(warp, ref))[lane];
	return ((const uint32_t *)rk_row(warp, ref))[lane];
}

/* Row 0 is never read, so a result that was left out may be set like any other. */
INLINE void rk_set(struct rk_warp *warp, rk_ref ref, unsigned lane, uint64_t value)
{
	if (ref & REF_PRED)
		rk_set_pred(warp, ref, value & 1 ? ALL_LANES : 0, 1U << lane);
	else if (ref & REF_WIDE)
		((uint64_t *)rk_row(warp, ref))[lane] = value;
	else
		((uint32_t *)rk_row(warp, ref))[lane] = value;
}

/* Cuts a value to the type's width, and extends it by its sign or with zeros. */
INLINE uint64_t rk_extend(uint64_t value, enum rk_ptx_type type)
{
	unsigned bits = rk_ptx_type_bits(type);

	return rk_ptx_type_is_signed(type) ? (uint64_t)rk_sign_extend(value, bits)
					   : value & rk_low_bits(bits);
}

INLINE uint64_t rk_source(const struct rk_warp *warp, const struct rk_op *op, unsigned i,
			  unsigned lane)
{
	return rk_extend(rk_get(warp, op->sources[i], lane), op->source_types[i]);
}

/* warp.c */

/* Runs until no lane can go on, or the warp pauses. */
void rk_warp_run(struct rk_warp *warp);
/* Sends some of the active lanes to another instruction. */
void rk_warp_jump(struct rk_warp *warp, rk_mask lanes, uint32_t target);
/* Stops the grid. Only the first fault is kept. */
void rk_fault(struct rk_warp *warp, const struct rk_op *op, unsigned lane, enum rk_grid_state state,
	      const char *format, ...) RK_PRINTF(5, 6);

/*
 * Asked before anything that other blocks could see and that is no plain load or store, such as
 * printf. After false the instruction must do nothing; the block will run again, in its turn.
 */
static inline bool rk_claim_order(struct rk_warp *warp)
{
	return true;
}

/* Notes what a lane saw in memory that it may be waiting on. A chance match only costs a turn. */
INLINE void rk_warp_polled(struct rk_warp *warp, uint64_t address, uint64_t value)
{
	warp->polled += (value << 32 | value >> 32) + address + warp->pc;
}

/* Ends the run of the active lanes after this instruction. */
static inline void rk_warp_interrupt(struct rk_warp *warp)
{
	warp->rejoin = 0;
}

/* block.c */

enum rk_block_state {
	BLOCK_DONE,
	BLOCK_BUSY,
	BLOCK_WAITING, /* for another block, or for its atomics' turn */
};

struct rk_block *rk_block_new(struct rk_grid *grid);
void rk_block_start(struct rk_block *block, uint64_t number);
enum rk_block_state rk_block_run(struct rk_block *block);
/* Runs the one atomic at which each warp has paused. False when there was none. */
bool rk_block_run_atomics(struct rk_block *block);
void rk_block_free(struct rk_block *block);
void rk_thread_id(const struct rk_warp *warp, unsigned lane, uint32_t id[3]);

/* ops_barrier.c and ops_warp.c. Both say whether any lane was released. */

bool rk_release_barriers(struct rk_block *block);
/* With `force`, lanes go on without those that they named. */
bool rk_release_gathered(struct rk_warp *warp, bool force);

/* address.c */

/*
 * The host memory behind one lane's access, or NULL after a fault. `verb` is "reads" or the like.
 */
uint8_t *rk_translate(struct rk_warp *warp, const struct rk_op *op, unsigned lane,
		      enum rk_ptx_space space, uint64_t address, unsigned size, const char *verb);
/* The same for the op's first operand, in all lanes of `mask`. False after a fault. */
bool rk_translate_all(uint8_t *hosts[LANES], struct rk_warp *warp, const struct rk_op *op,
		      rk_mask mask, unsigned size, const char *verb);
/*
 * For a whole warp whose addresses are all the same, or follow each other: the first lane's host
 * memory, with `*stride` set to 0 or `size`. Else NULL, and never a fault.
 */
uint8_t *rk_translate_run(unsigned *stride, struct rk_warp *warp, const struct rk_op *op,
			  unsigned size, const char *verb);
/* Called after a kernel has freed memory, so that no translation of it is used again. */
static inline void rk_forget_memory(struct rk_warp *warp)
{
	memset(warp->grid->spans, 0, sizeof warp->grid->spans);
}

/* Where the space starts among generic addresses. */
uint64_t rk_window(enum rk_ptx_space space);
enum rk_ptx_space rk_space_of(uint64_t generic_address);

/* A part of the lane's current frame. */
static inline uint8_t *rk_frame(const struct rk_warp *warp, unsigned lane, uint32_t offset)
{
	const struct rk_program *program = warp->grid->program;

	return warp->local + (size_t)lane * program->local_bytes +
	       rk_get(warp, program->frame, lane) + offset;
}

/* special.c */

struct rk_special {
	const char *name;
	uint32_t (*value)(const struct rk_warp *warp, unsigned lane, unsigned which);
	unsigned which;
	bool per_block; /* and then the same in all of its threads */
};

const struct rk_special *rk_special_named(const char *name);
/* The instruction that reads this clock into a wide register; NULL when it is no clock. */
rk_run_fn *rk_clock_named(const char *name);

/* external.c */

/* The instruction that stands for a call of this external function, or NULL. */
rk_run_fn *rk_external_named(const char *name, size_t arg_count);

#endif
