/*
 * nvcc gives nearly every value a register of its own. Letting registers whose lives do not overlap
 * share a row keeps a warp's state in the host's first-level cache.
 */
#include "cpu/exec/decode.h"

struct life {
	uint32_t first; /* indexes of the routine's ops */
	uint32_t last;
	bool seen;
	bool crosses; /* its value may have to last around a loop */
	rk_ref row;
	struct life *next; /* among those that start, or later end, at the same op */
};

/* What is known at one op. */
struct place {
	uint32_t joins; /* the number of branch targets up to it */
	uint32_t top;	/* of the loops around it */
	uint32_t bottom;
	struct life *starting;
	struct life *ending;
};

struct allocator {
	struct rk_program *program;
	struct rk_routine *routine;
	struct rk_op *ops; /* of the routine */
	uint32_t op_count;
	struct place *places;
	struct life *lives;
	size_t life_count;
	RK_VEC(rk_ref) free_rows[3];
	bool failed;
};

static uint32_t target_of(const struct allocator *a, uint32_t at, size_t which)
{
	return rk_targets_of(&a->ops[at])[which] - a->routine->entry;
}

static void count_joins(struct allocator *a)
{
	for (uint32_t at = 0; at < a->op_count; at++)
		for (size_t i = 0; i < rk_target_count(&a->ops[at]); i++)
			a->places[target_of(a, at, i)].joins = 1;
	for (uint32_t at = 1; at < a->op_count; at++)
		a->places[at].joins += a->places[at - 1].joins;
}

/* A register that is set before its uses, with no way in between, starts anew in each round. */
static void note(struct allocator *a, rk_ref ref, uint32_t at, bool sets)
{
	struct life *life;

	if (!(ref & REF_VIRTUAL))
		return;
	life = &a->lives[ref & REF_OFFSET];
	if (!life->seen)
		*life = (struct life){
			.first = at, .seen = true, .crosses = !sets, .row = ref & REF_KIND};
	life->last = at;
	life->crosses |= a->places[at].joins != a->places[life->first].joins;
}

static void find_lives(struct allocator *a)
{
	for (uint32_t at = 0; at < a->op_count; at++) {
		struct rk_op *op = &a->ops[at];

		note(a, op->guard, at, false);
		for (unsigned i = 0; i < op->source_count; i++)
			note(a, rk_sources_of(op)[i], at, false);
		for (unsigned i = 0; i < op->result_count; i++)
			note(a, rk_results_of(op)[i], at, !op->guard);
	}
}

/* Loops that overlap count as one. An op that is in none gets itself as its top and bottom. */
static void find_loops(struct allocator *a)
{
	for (uint32_t at = 0; at < a->op_count; at++) {
		a->places[at].bottom = at;
		for (size_t i = 0; i < rk_target_count(&a->ops[at]); i++)
			if (target_of(a, at, i) <= at)
				a->places[target_of(a, at, i)].bottom = at;
	}
	for (uint32_t top = 0, bottom; top < a->op_count; top = bottom + 1) {
		bottom = top;
		for (uint32_t at = top; at <= bottom; at++)
			bottom = RK_MAX(bottom, a->places[at].bottom);
		for (uint32_t at = top; at <= bottom; at++) {
			a->places[at].top = top;
			a->places[at].bottom = bottom;
		}
	}
}

static void stretch_over_loops(struct allocator *a)
{
	for (struct life *life = a->lives; life < a->lives + a->life_count; life++) {
		if (life->crosses) {
			life->first = a->places[life->first].top;
			life->last = a->places[life->last].bottom;
		}
	}
}

static size_t pool_of(rk_ref row)
{
	return row & REF_PRED ? 2 : !!(row & REF_WIDE);
}

static void take_row(struct allocator *a, struct life *life)
{
	__typeof__(a->free_rows[0]) *pool = &a->free_rows[pool_of(life->row)];

	if (pool->count) {
		life->row = pool->items[--pool->count];
		return;
	}
	life->row = rk_new_row(a->program, life->row);
	a->failed |= !rk_vec_push(&a->routine->rows, life->row);
}

static void hand_out_rows(struct allocator *a)
{
	for (struct life *life = a->lives; life < a->lives + a->life_count; life++) {
		if (life->seen) {
			life->next = a->places[life->first].starting;
			a->places[life->first].starting = life;
		}
	}
	for (struct place *place = a->places; place < a->places + a->op_count; place++) {
		for (struct life *life; (life = place->starting);) {
			place->starting = life->next;
			take_row(a, life);
			life->next = a->places[life->last].ending;
			a->places[life->last].ending = life;
		}
		for (struct life *life = place->ending; life; life = life->next)
			a->failed |= !rk_vec_push(&a->free_rows[pool_of(life->row)], life->row);
	}
}

static void rename_ref(const struct allocator *a, rk_ref *ref)
{
	if (*ref & REF_VIRTUAL)
		*ref = a->lives[*ref & REF_OFFSET].row | (*ref & REF_NEGATED);
}

static void rename_all(const struct allocator *a)
{
	for (struct rk_op *op = a->ops; op < a->ops + a->op_count; op++) {
		rename_ref(a, &op->guard);
		for (unsigned i = 0; i < op->source_count; i++)
			rename_ref(a, &rk_sources_of(op)[i]);
		for (unsigned i = 0; i < op->result_count; i++)
			rename_ref(a, &rk_results_of(op)[i]);
	}
}

bool rk_assign_rows(struct rk_program *program, struct rk_routine *routine, size_t register_count)
{
	struct allocator a = {program, routine, program->ops.items + routine->entry,
			      program->ops.count - routine->entry, .life_count = register_count};
	struct rk_arena arena = {0};

	a.lives = rk_arena_alloc(&arena, register_count + 1, sizeof *a.lives);
	a.places = rk_arena_alloc(&arena, a.op_count, sizeof *a.places);
	a.failed = arena.failed;
	if (!a.failed) {
		count_joins(&a);
		find_lives(&a);
		find_loops(&a);
		stretch_over_loops(&a);
		routine->first_row = program->register_bytes;
		hand_out_rows(&a);
		routine->end_of_rows = program->register_bytes;
		rename_all(&a);
	}
	for (size_t i = 0; i < RK_COUNT(a.free_rows); i++)
		rk_vec_free(&a.free_rows[i]);
	rk_arena_free(&arena);
	return !a.failed;
}
