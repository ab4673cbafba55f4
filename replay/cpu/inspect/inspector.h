/* The state of an inspection, and what its parts offer each other. */
#ifndef RK_INSPECT_INSPECTOR_H
#define RK_INSPECT_INSPECTOR_H

#include "cpu/exec/form.h"
#include "cpu/inspect/hooks.h"
#include "cpu/inspect/shadow.h"

/* The widest piece that an op with EFFECT_TRANSFER takes. */
#define MAX_PIECE_BYTES 16

/*
 * All times here are bounds: they speak of the accesses before that time. The time moves on at
 * each event that orders anything, and when another block runs.
 */

/* What one warp has done that others may acquire. */
struct rk_released {
	uint32_t writes;
	uint32_t reads;
};

/* What must be known of a block after it has ended. */
struct rk_history {
	uint64_t number;
	struct rk_released *released; /* by warp; NULL until one releases anything */
};

/* From `start` on, this block ran. */
struct rk_turn {
	uint32_t start;
	uint32_t history;
};

/* What a warp knows, beyond what the whole block does. */
struct rk_knowledge {
	uint32_t warps[MAX_WARPS]; /* from barriers with a count */
	uint32_t acquired;
};

/* Where each lane last reached memory since a barrier. `latest` goes before `earlier`. */
struct rk_trail {
	const struct rk_op *latest;
	rk_mask latest_lanes;
	rk_mask earlier_lanes;
	const struct rk_op *earlier[LANES];
};

struct rk_inspected_warp {
	uint32_t all_met; /* when all its lanes last did */
	struct rk_knowledge knows;
	uint32_t met[LANES][LANES]; /* what each lane knows of each other */
	struct rk_trail global_stores;
	struct rk_trail other_accesses;
};

/* One thread at one op. */
struct rk_party {
	const struct rk_op *op;
	uint64_t block;
	unsigned thread;
	enum rk_action action;
};

struct rk_inspected_barrier {
	struct rk_knowledge carried;
	struct rk_party first; /* to wait for the whole block at an aligned instruction */
};

struct rk_inspected_block {
	uint32_t history;
	uint32_t started;
	uint32_t all_met;
	const struct rk_op *last_barrier; /* that the whole block passed */
	struct rk_inspected_barrier barriers[BARRIERS];
	struct rk_shadow shared;
	struct rk_block_tags *tags; /* NULL unless floats are checked */
	struct rk_inspected_warp warps[];
};

/* A piece, until its op has run. */
struct rk_held_piece {
	struct rk_piece piece;
	bool is_promise;
	uint8_t before[MAX_PIECE_BYTES];
};

/* Where a NaN or an infinity was made. */
struct rk_origin {
	struct rk_party maker;
	double operands[3];
	unsigned operand_count;
	double result;
};

struct rk_inspector {
	struct rk_inspection *results;
	struct rk_grid *grid;
	const struct rk_op *ops;
	bool checks_hazards;
	bool checks_floats;
	rk_run_fn *check_access;
	void (*check_pieces)(struct rk_warp *warp);

	uint32_t now;
	bool has_stamped; /* at this time */
	const struct rk_inspected_block *running;
	uint32_t turn_start;
	RK_VEC(struct rk_turn) turns;
	RK_VEC(struct rk_history) histories;
	uint64_t meetings;

	struct rk_shadow global;
	struct rk_spans unwritten; /* by address, of all areas */
	RK_VEC(struct rk_held_piece) pieces;
	struct rk_map textures; /* that the areas have been told of */

	RK_VEC(struct rk_origin) origins;
	struct rk_map first_origins; /* of each op, plus one */

	struct rk_map places; /* of the hazards in their list, plus one */
	unsigned listed[RK_HAZARD_NOT_FINITE + 1];
	struct rk_map clashing_lines; /* whose writes race with other writes */
	struct rk_map reaches;	      /* what follows each barrier */
	struct rk_arena arena;
};

INLINE struct rk_inspected_warp *rk_inspected(const struct rk_warp *warp)
{
	return &warp->block->inspected->warps[warp->index];
}

static inline struct rk_party rk_party_of(const struct rk_warp *warp, const struct rk_op *op,
					  unsigned lane, enum rk_action action)
{
	return (struct rk_party){op, warp->block->number, warp->index * LANES + lane, action};
}

/* Passes `ok` on, and notes a lack of memory. */
static inline bool rk_succeeds(struct rk_inspector *inspector, bool ok)
{
	inspector->results->failed |= !ok;
	return ok;
}

/* Whether a generic address is local or a parameter's, and so can have no race. */
INLINE bool rk_is_private(uint64_t address)
{
	return (address & -WINDOW_SIZE) == LOCAL_WINDOW || (address & -WINDOW_SIZE) == PARAM_WINDOW;
}

INLINE enum rk_action rk_action_of(const struct rk_op *access)
{
	if (access->effect == EFFECT_ATOMIC)
		return RK_UPDATES;
	return access->effect == EFFECT_LOAD ? RK_READS : RK_WRITES;
}

/* Whether the op is an atomic that will only wait for its round. */
INLINE bool rk_is_put_off(const struct rk_warp *warp, const struct rk_op *op)
{
	return op->effect == EFFECT_ATOMIC && warp->grid->switches->atomics_in_rounds &&
	       !warp->atomic_granted;
}

/* The bytes that each lane of a load, a store or an atomic reaches. */
INLINE unsigned rk_access_bytes(const struct rk_op *op)
{
	if (op->effect == EFFECT_ATOMIC)
		return rk_ptx_type_bits(op->source_types[1]) / 8;
	return rk_bits_of(op) / 8 *
	       (op->effect == EFFECT_LOAD ? op->result_count : op->source_count - 1);
}

/* findings.c */

/* Where it happened. The address is generic, or 0. */
struct rk_site {
	uint64_t address;
	unsigned size;
};

/* Counts a hazard. Gives its entry if that now describes this one, and else NULL. */
struct rk_hazard *rk_report(struct rk_inspector *inspector, enum rk_hazard_kind kind,
			    struct rk_party first, struct rk_party second, struct rk_site site);
void rk_note_two_writers(struct rk_inspector *inspector, const struct rk_op *first,
			 const struct rk_op *second);
void rk_complete_findings(struct rk_inspector *inspector);

/* order.c */

void rk_order_start_block(struct rk_inspector *inspector, struct rk_block *block);
void rk_order_start_turn(struct rk_inspector *inspector, const struct rk_inspected_block *block);
void rk_order_meet(struct rk_warp *warp, rk_mask group);
/* Follows the op's `ordering`, after it has run. */
void rk_order_signal(struct rk_warp *warp, unsigned ordering);
/* A warp comes to a barrier that has a count. */
void rk_order_arrive(struct rk_warp *warp, struct rk_knowledge *carried);
void rk_order_release(struct rk_block *block, const struct rk_barrier *barrier,
		      struct rk_knowledge *carried);
const struct rk_history *rk_history_at(const struct rk_inspector *inspector, uint32_t time);
/* Whether the earlier access, of that block, must come before what this lane does now. */
bool rk_is_ordered(const struct rk_warp *warp, unsigned lane, rk_stamp earlier,
		   const struct rk_history *block, bool is_read);

/* What some lanes of a warp do to memory, with one op. */
struct rk_access {
	struct rk_warp *warp;
	const struct rk_op *op;
	enum rk_action action;
	unsigned size; /* for each lane */
	rk_mask lanes;
	rk_mask together; /* those and any others that run this store at the same time */
	rk_mask changes;  /* the lanes that write other bytes than memory holds */
	bool is_promise;
	/* A lane's generic address is start + bytes[lane]. All are below start + length. */
	uint64_t start;
	const uint32_t *bytes;
	uint32_t length;
	rk_mask follows; /* as in a pattern, or 0 */
	rk_mask repeats;
};

/*
 * access.c and stamps.c, which are compiled twice like the fast versions. The first function comes
 * before a load, a store or an atomic, and the second after a transfer. The third checks an access
 * against shadow memory, and leaves its stamps there.
 */

rk_run_fn rk_check_access_portable, rk_check_access_avx2;
void rk_check_pieces_portable(struct rk_warp *warp), rk_check_pieces_avx2(struct rk_warp *warp);
void rk_stamp_access_portable(const struct rk_access *access);
void rk_stamp_access_avx2(const struct rk_access *access);

/* races.c: reports what is wrong with one lane's access to one cell. Gives flags for its stamp. */
rk_stamp rk_examine(const struct rk_access *access, unsigned lane, const struct rk_page *page,
		    size_t cell);

/* barriers.c */

void rk_forget_barriers(struct rk_block *block);
void rk_check_arrival(struct rk_warp *warp, const struct rk_op *op, rk_mask mask);

/* touch.c */

bool rk_collect_unwritten(struct rk_inspector *inspector);
bool rk_has_unwritten(const struct rk_inspector *inspector, uint64_t address, uint64_t size);
bool rk_is_in_area(const struct rk_inspector *inspector, uint64_t address);
bool rk_collect_touch(struct rk_inspector *inspector);

#endif
