/* The state of a running grid, and what instructions use to reach it. */
#ifndef RK_EXEC_MACHINE_H
#define RK_EXEC_MACHINE_H

#include "cpu/exec/program.h"

#define BARRIERS 16
#define MAX_WARPS (RK_MAX_BLOCK_THREADS / LANES)
#define REGION_SLOTS 64
#define RECENT_REGIONS 16
#define RECENT_TEXTURES 8

#define FOR_ALL_LANES(lane) for (unsigned lane = 0; lane < LANES; lane++)
#define FOR_LANES(lane, mask)                                          \
	for (unsigned lane = 0, lane##_rest = (mask);                  \
	     lane##_rest && (lane = __builtin_ctz(lane##_rest), true); \
	     lane##_rest &= lane##_rest - 1)

#define INLINE static inline __attribute__((always_inline))

/* Why a warp gave way before it had to. */
enum rk_pause {
	PAUSE_NONE,
	PAUSE_SPINNING,
	PAUSE_TIME_UP,
	PAUSE_AT_ATOMIC,
};

/* Memory as kernels reach it. */
struct rk_region {
	struct rk_span span;
	uint32_t lane_stride; /* each lane has local memory of its own */
	bool observes[2];     /* whether reads and writes must be shown to rk_observe */
	bool wants_reads;     /* the logbook has been asked, and does */
};

/* How the addresses of an access lie to the lowest of them. A zeroed one matches nothing. */
struct rk_pattern {
	uint64_t limit;	 /* for the lower word of the lowest index, lest the others wrap */
	uint32_t length; /* in bytes, without what `lane_stride` adds */
	uint32_t lane_stride;
	rk_mask follows;     /* the lanes whose bytes come right after those of the lane before */
	rk_mask repeats;     /* and those whose bytes are the same */
	uint64_t matched_at; /* the clock when the active lanes last matched it, */
	uint64_t lowest;     /* and their lowest index then */
	_Alignas(64) uint32_t bytes[LANES];
	uint32_t steps[2 * LANES]; /* of the indexes, as a row of their width */
};

/* How an op's accesses move through global memory, as sampled every few times that it runs. */
struct rk_trend {
	uintptr_t sampled;
	int32_t ahead; /* in bytes, to where it will soon be */
	uint32_t count;
};

/* Managed and pinned memory has one address for the host and the device. */
static inline bool rk_is_host_memory(struct rk_span span)
{
	return span.start == (uintptr_t)span.host;
}

struct rk_bound_texture {
	uint64_t handle;
	struct rk_texture texture;
};

/* Lanes that stand at one instruction. */
struct rk_group {
	uint32_t pc;
	rk_mask lanes;
};

struct rk_warp {
	uint8_t *registers;
	uint8_t *constants;
	uint32_t pc; /* of the active lanes */
	rk_mask active;
	uint32_t rejoin; /* at this pc or beyond, the active lanes must be chosen anew */
	uint32_t fuel;	 /* backward branches and returns until others get a turn */
	struct rk_grid *grid;
	struct rk_block *block;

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

	unsigned index;
	unsigned parked_count;
	/* The live lanes that are not active, the highest pc first. The last entry is spare. */
	struct rk_group parked[LANES + 1];
	struct rk_region local;
	struct rk_held_copies *held_copies; /* NULL unless the program makes any */

	/* Of the lanes that are gathering */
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
	struct rk_region shared;
	uint8_t *constants;
	uint64_t turns;
	uint64_t passes;
	uint64_t atomics;
	bool polled_outside; /* of shared memory, in this pass over the warps */
	bool saw_news;	     /* in this pass, a loop that polls */
	uint32_t barriers_in_use;
	struct rk_barrier barriers[BARRIERS];
	struct rk_inspected_block *inspected;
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
	bool lanes_apart;
	uint32_t block_threads;
	uint32_t shared_bytes;
	uint8_t *fresh_shared;
	uint64_t progress;
	uint64_t clock;
	struct rk_region params;
	struct rk_region regions[REGION_SLOTS];
	struct rk_trend trends[REGION_SLOTS];
	struct rk_region recent[RECENT_REGIONS];
	unsigned next_recent;
	struct rk_bound_texture textures[RECENT_TEXTURES];
	unsigned next_texture;
	struct rk_pattern *patterns;

	struct rk_permutation order;
	uint64_t next_in_order;
	uint64_t lowest_unstarted;
	uint64_t marked;  /* how far along the order `started` is up to date */
	uint8_t *started; /* a bit for each block */
	RK_VEC(struct rk_block *) resident;
	struct rk_block *spare;

	bool needs_order; /* so its blocks run on one core from now on */
	uint64_t blocks_shared;
	struct rk_team *team;		/* the cores that run it, if there are several */
	struct rk_logbook *logbook;	/* only in the copy of the grid that one of them has */
	struct rk_inspector *inspector; /* NULL unless it is inspected, and then on one core */

	enum rk_grid_state state;
	struct rk_error fault;
};

struct rk_permutation rk_permutation(const struct rk_switches *switches, uint64_t count,
				     uint64_t salt);

static inline uint64_t rk_permuted(struct rk_permutation order, uint64_t i)
{
	return (order.first + i * order.stride) % order.count;
}

/* What follows `number`. This needs no division, since no stride exceeds the count. */
static inline uint64_t rk_next_permuted(struct rk_permutation order, uint64_t number)
{
	number += order.stride;
	return number >= order.count ? number - order.count : number;
}

/* Rows */

INLINE void *rk_row(const struct rk_warp *warp, rk_ref ref)
{
	return (ref & REF_CONST ? warp->constants : warp->registers) + (ref & REF_OFFSET);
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
/* The same, where the jump closes no loop: a call or a return. */
void rk_warp_send(struct rk_warp *warp, rk_mask lanes, uint32_t target);
/* For a return, since recursion can go on without end and without a loop. */
void rk_warp_use_fuel(struct rk_warp *warp, rk_mask lanes);
/* The instruction before the one at which this lane stands. It must not be active. */
const struct rk_op *rk_warp_last_op(const struct rk_warp *warp, unsigned lane);
/* Stops the grid. Only the first fault is kept. */
void rk_fault(struct rk_warp *warp, const struct rk_op *op, unsigned lane, enum rk_grid_state state,
	      const char *format, ...) RK_PRINTF(5, 6);

/*
 * Asked before anything that other blocks could see and that is no plain load or store, such as
 * printf. After false the instruction must do nothing; the block will run again, in its turn.
 */
bool rk_claim_order(struct rk_warp *warp);

/* Notes what a lane saw in memory that it may be waiting on. A chance match only costs a turn. */
INLINE void rk_warp_polled(struct rk_warp *warp, const void *host, uint64_t value)
{
	struct rk_block *block = warp->block;

	warp->polled += (value << 32 | value >> 32) + (uintptr_t)host + warp->pc;
	block->polled_outside |=
		(uintptr_t)host - (uintptr_t)block->shared.span.host >= block->shared.span.size;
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
	BLOCK_STALLED, /* it polls its own shared memory, and nothing has changed there */
	BLOCK_WAITING, /* for another block, or for its atomics' turn */
};

/* Zeroed, and aligned for vectors. NULL when out of memory. */
void *rk_new_rows(size_t size);

struct rk_block *rk_block_new(struct rk_grid *grid);
void rk_block_start(struct rk_block *block, uint64_t number);
enum rk_block_state rk_block_run(struct rk_block *block);
/* After a turn that did not end it: false when other blocks must run beside it. */
bool rk_block_gets_on(const struct rk_block *block, enum rk_block_state state);
/* Runs the one atomic at which each warp has paused. False when there was none. */
bool rk_block_run_atomics(struct rk_block *block);
void rk_block_free(struct rk_block *block);
/* Lets all lanes reach so many bytes of local memory. What they could not reach before is fresh. */
void rk_extend_stack(struct rk_warp *warp, uint64_t size);
/* The coordinates of a block or a thread, of which x moves fastest. */
void rk_split_number(uint64_t number, const uint32_t shape[3], uint32_t id[3]);
void rk_thread_id(const struct rk_warp *warp, unsigned lane, uint32_t id[3]);

/* ops_barrier.c and ops_warp.c. Both say whether any lane was released. */

bool rk_release_barriers(struct rk_block *block);
/* With `force`, lanes go on without those that they named. */
bool rk_release_gathered(struct rk_warp *warp, bool force);
/* The lane whose value a shuffle gives to this one. */
unsigned rk_shuffle_source(const struct rk_warp *warp, const struct rk_op *op, unsigned lane);

/* ops_async.c: the copies of a warp that are under way. Clear new ones before use. */

struct rk_held_copies *rk_held_copies_new(void);
void rk_held_copies_clear(struct rk_held_copies *held);

/* address.c */

/*
 * The host memory behind one lane's access, or NULL after a fault. `verb` is "reads" or the like.
 */
uint8_t *rk_translate(struct rk_warp *warp, const struct rk_op *op, unsigned lane,
		      enum rk_ptx_space space, uint64_t address, unsigned size, const char *verb);
/* The same for the op's first operand, in all lanes of `mask`. False after a fault. */
bool rk_translate_all(uint8_t *hosts[LANES], struct rk_warp *warp, const struct rk_op *op,
		      rk_mask mask, unsigned size, const char *verb);
/* The host memory at a generic address, for a check. NULL where an access would fault. */
const uint8_t *rk_peek(struct rk_warp *warp, const struct rk_op *op, unsigned lane,
		       uint64_t address, unsigned size);
/* The region that holds a generic address; its size is 0 when there is none. */
struct rk_region *rk_find_region(struct rk_warp *warp, const struct rk_op *op, uint64_t address);
/* It has no texels when the handle names none, or when the block must run in its turn. */
const struct rk_texture *rk_find_texture(struct rk_warp *warp, uint64_t handle);
/* After this, memory may have been freed. */
void rk_forget_regions(struct rk_grid *grid);
/* Shows bytes of a region to the watcher or the logbook. After false they must be left alone. */
bool rk_observe(struct rk_warp *warp, const struct rk_op *op, struct rk_region *region,
		uint8_t *host, unsigned size, bool writes);
enum rk_ptx_space rk_space_of(uint64_t generic_address);

/* Where the space starts among generic addresses. */
INLINE uint64_t rk_window(enum rk_ptx_space space)
{
	static const uint64_t windows[RK_PTX_SPACE_COUNT] = {
		[RK_PTX_SHARED] = SHARED_WINDOW,
		[RK_PTX_LOCAL] = LOCAL_WINDOW,
		[RK_PTX_PARAM] = PARAM_WINDOW,
	};

	return windows[space];
}

/* Addresses in the small spaces wrap at 32 bits. */
INLINE uint64_t rk_generic(enum rk_ptx_space space, uint64_t address)
{
	return rk_window(space) ? rk_window(space) + (uint32_t)address : address;
}

/* The part of the op's address that all lanes have in common. */
INLINE uint64_t rk_origin(const struct rk_warp *warp, const struct rk_op *op)
{
	const uint64_t *base = (const uint64_t *)(warp->constants + (op->base & REF_OFFSET));

	return op->offset + (op->base ? *base : 0);
}

/* The lane's address, within the op's space. */
INLINE uint64_t rk_address(const struct rk_warp *warp, const struct rk_op *op, unsigned lane)
{
	uint64_t index = rk_get(warp, op->sources[0], lane);

	return ((index ^ op->sign) - op->sign) * op->scale + rk_origin(warp, op);
}

/* A part of the lane's current frame. */
static inline uint8_t *rk_frame(const struct rk_warp *warp, unsigned lane, uint32_t offset)
{
	return warp->local.span.host + (size_t)lane * warp->local.lane_stride +
	       rk_get(warp, warp->grid->program->frame, lane) + offset;
}

/* special.c */

struct rk_special {
	const char *name;
	uint32_t (*value)(const struct rk_warp *warp, unsigned lane, unsigned which);
	unsigned which;
	enum rk_dependence dependence;
};

const struct rk_special *rk_special_named(const char *name);
/* The instruction that reads this clock into a wide register; NULL when it is no clock. */
rk_run_fn *rk_clock_named(const char *name);

/* external.c */

/* The instruction that stands for a call of this external function, or NULL. */
rk_run_fn *rk_external_named(const char *name, size_t arg_count);

#endif
