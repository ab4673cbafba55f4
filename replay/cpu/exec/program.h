/* A decoded kernel: its instructions, and those of all that it calls, in one array. */
#ifndef RK_EXEC_PROGRAM_H
#define RK_EXEC_PROGRAM_H

#include "base/minifloat.h"
#include "base/util.h"
#include "cpu/exec/exec.h"
#include "device/tuning.h"

#define LANES RK_WARP_SIZE
#define ALL_LANES UINT32_MAX

/* One bit for each lane of a warp. */
typedef uint32_t rk_mask;

/*
 * Names an operand. A row holds one value for each lane: 32 bits each, or 64 in a wide row, or one
 * in a predicate. The low bits are the row's byte offset in the warp's registers, or in the
 * block's constants, whose lanes are all alike. 0 is no operand.
 */
typedef uint32_t rk_ref;

enum {
	REF_OFFSET = (1 << 26) - 1,
	REF_VIRTUAL = 1 << 26, /* while decoding: the offset is the register's number */
	REF_NEGATED = 1 << 27,
	REF_PRED = 1 << 28,
	REF_WIDE = 1 << 29,
	REF_CONST = 1 << 30,
	REF_KIND = REF_PRED | REF_WIDE,
};

/* How far an offset reaches. */
#define MAX_ROW_MIB ((REF_OFFSET + 1) / RK_MIB)

/* What a value depends on besides the launch. With neither, or one, it is computed ahead. */
enum rk_dependence {
	ON_LAUNCH = 0,
	ON_BLOCK = 1,
	ON_THREAD = 2,
	ON_ANYTHING = ON_BLOCK | ON_THREAD,
};

/* Generic addresses of the spaces that are not global memory. No host pointer looks like these. */
#define WINDOW_SIZE ((uint64_t)1 << 32)
#define SHARED_WINDOW ((uint64_t)0xf1 << 48)
#define LOCAL_WINDOW ((uint64_t)0xf2 << 48)
#define PARAM_WINDOW ((uint64_t)0xf3 << 48)
#define FUNCTION_WINDOW ((uint64_t)0xf4 << 48)

enum rk_modifier {
	MOD_FTZ = 1 << 0,
	MOD_SAT = 1 << 1,
	MOD_RELU = 1 << 2,
	MOD_NAN = 1 << 3,
	MOD_FINITE = 1 << 4,
	MOD_WRAP = 1 << 5,
	MOD_SHIFT_AMOUNT = 1 << 6,
	MOD_HIGH = 1 << 7,
	MOD_CARRY_OUT = 1 << 8,
	MOD_TO_INTEGER = 1 << 9,
	MOD_POLLS = 1 << 10, /* an access by which threads, or the host, may wait for each other */
	MOD_AND = 1 << 11,
	MOD_OR = 1 << 12,
	MOD_XOR = 1 << 13,
	MOD_PACKED = 1 << 14, /* two halves in each value; the op's types are those of one half */
	MOD_NEGATE_PRODUCT = 1 << 15,
	MOD_NEGATE_ADDEND = 1 << 16,
	MOD_RANDOM_ROUNDING = 1 << 17,
};

/* What an op means to the checks in cpu/inspect. */
enum rk_effect {
	EFFECT_NONE,
	EFFECT_LOAD,
	EFFECT_STORE,
	EFFECT_ATOMIC,
	EFFECT_TRANSFER, /* it reaches memory in some other way, through rk_translate */
	EFFECT_FENCE,
	EFFECT_MEETING, /* of lanes */
	EFFECT_BARRIER,
};

enum rk_ordering {
	ORDER_VOLATILE = 1 << 0,
	ORDER_ATOMIC = 1 << 1, /* which relaxed loads and stores are too */
	ORDER_ACQUIRES = 1 << 2,
	ORDER_RELEASES = 1 << 3,
	ORDER_SIGNALS = 1 << 4, /* it releases only the reads before it */
	ORDER_WHOLE_WARP = 1 << 5,
};

/* A comparison is the set of outcomes for which it is true. */
enum rk_outcome {
	IS_LESS = 1,
	IS_EQUAL = 2,
	IS_GREATER = 4,
	IS_UNORDERED = 8,
};

#define MAX_RESULTS 4
#define MAX_SOURCES 6
/* Matrix and texture instructions have more, in a list of their own. */
#define MAX_LISTED_RESULTS 8
#define MAX_LISTED_SOURCES 24

struct rk_warp;
struct rk_op;

/* Runs an instruction for the lanes in `mask`, which is never empty. */
typedef void rk_run_fn(struct rk_warp *warp, const struct rk_op *op, rk_mask mask);
/* Computes one lane's result. Signed inputs come sign-extended; floats come as their bits. */
typedef uint64_t rk_scalar_fn(const struct rk_op *op, const uint64_t *in);
/* Gives the lanes in `mask` their results, once all lanes of `group` have met. */
typedef void rk_gather_fn(struct rk_warp *warp, const struct rk_op *op, rk_mask mask,
			  rk_mask group);

struct rk_listed_operands {
	rk_ref results[MAX_LISTED_RESULTS];
	rk_ref sources[MAX_LISTED_SOURCES];
};

struct rk_op {
	rk_run_fn *run; /* while decoding, NULL stands for calling `scalar` in each lane */
	rk_ref guard;
	rk_ref results[MAX_RESULTS];
	rk_ref sources[MAX_SOURCES];
	uint32_t target;

	/* An address is sources[0] * scale + base + offset. Only fold.c sets a scale or a base. */
	int64_t offset;
	rk_ref base; /* a wide constant, or 0 */
	int32_t scale;
	uint32_t sign;	  /* the sign bit of a narrow sources[0] that has one, else 0 */
	uint32_t pattern; /* among the grid's */
	uint8_t slot;	  /* where the grid remembers the allocation that it last reached */
	uint8_t effect;	  /* enum rk_effect */

	uint16_t straight; /* how many of the following ops run after it, come what may */
	uint32_t modifiers;

	uint8_t result_count;
	uint8_t source_count;
	uint8_t type;	/* enum rk_ptx_type: the first in the opcode */
	uint8_t second; /* the second, as in cvt.f32.s32 */
	uint8_t result_type;
	uint8_t source_types[MAX_SOURCES];
	uint8_t space;	  /* enum rk_ptx_space */
	uint8_t rounding; /* enum rk_rounding */
	uint8_t outcomes;
	uint8_t nan_literals; /* a bit for each source that is one */
	uint8_t ordering;     /* enum rk_ordering */

	rk_scalar_fn *scalar;
	rk_gather_fn *gather;
	uint64_t seed;
	union {
		const struct rk_call_site *call;
		uint32_t *targets;     /* `target` of them */
		const char *lacking;   /* why an unsupported instruction cannot run */
		int64_t source_offset; /* of a copy's second address */
		rk_run_fn *to_nearest; /* of a fast version that rounds another way */
		const void *details;   /* what else its opcode says, in its own file's terms */
	};
	struct rk_listed_operands *listed; /* if not NULL, it replaces `results` and `sources` */
	const char *opcode;
	unsigned line;
};

static inline rk_ref *rk_results_of(struct rk_op *op)
{
	return op->listed ? op->listed->results : op->results;
}

static inline rk_ref *rk_sources_of(struct rk_op *op)
{
	return op->listed ? op->listed->sources : op->sources;
}

/* The places that a branch may go to. */
size_t rk_target_count(const struct rk_op *op);
uint32_t *rk_targets_of(struct rk_op *op);

/* A part of a frame in local memory. */
struct rk_slot {
	uint32_t offset;
	uint32_t size;
};

/* A frame starts with the index of the op that called, and ends with any saved registers. */
#define FRAME_HEADER 8
/* What a reentrant program's stack has beyond one frame for each routine. */
#define RECURSION_BYTES (64 * RK_KIB)

struct rk_routine {
	const char *name;
	uint64_t address;
	uint32_t entry;
	uint32_t first_row; /* its registers lie in [first_row, end_of_rows) */
	uint32_t end_of_rows;
	uint32_t frame_bytes;
	uint32_t saved_offset;
	RK_VEC(struct rk_slot) params;
	struct rk_slot result;
	RK_VEC(rk_ref) rows; /* all that its registers use */
};

struct rk_call_site {
	const struct rk_routine *caller;
	const struct rk_routine *callee; /* NULL for an external function, or through a pointer */
	struct rk_slot result;
	size_t arg_count;
	struct rk_slot args[];
};

struct rk_special_row {
	const struct rk_special *special;
	rk_ref ref;
};

struct rk_program {
	RK_VEC(struct rk_op) ops;
	/* What is computed ahead, by enum rk_dependence, after the special registers are set. */
	RK_VEC(struct rk_op) setups[ON_ANYTHING];
	struct rk_routine *routines; /* the kernel is the first */
	size_t routine_count;
	RK_VEC(struct rk_special_row) specials;
	struct rk_buf constants; /* literals, and room for the uniform results of the setups */
	rk_ref frame;		 /* each lane's frame pointer */
	rk_ref carry;
	uint32_t register_bytes;
	uint32_t param_bytes;
	uint32_t pattern_count;
	uint32_t shared_bytes;
	uint32_t dynamic_shared_offset;
	uint32_t local_bytes;
	bool holds_copies; /* it has a cp.async */
	bool reentrant;	   /* a function may be entered again before it returns, so calls save
			      registers */
	struct rk_cpu_tuning tuning;
	struct rk_arena arena;
};

static inline uint32_t rk_row_bytes(rk_ref ref)
{
	if (ref & REF_PRED)
		return sizeof(rk_mask);
	return LANES * (ref & REF_WIDE ? sizeof(uint64_t) : sizeof(uint32_t));
}

/* Adds a row to every warp's registers. `kind` is REF_PRED, REF_WIDE or 0. */
static inline rk_ref rk_new_row(struct rk_program *program, rk_ref kind)
{
	uint32_t offset = rk_round_up(program->register_bytes, RK_MIN(rk_row_bytes(kind), 64));

	/* Such a program is refused, so the count must not wrap. */
	if (program->register_bytes <= REF_OFFSET)
		program->register_bytes = offset + rk_row_bytes(kind);
	return kind | (offset & REF_OFFSET);
}

#endif
