/*
 * nvcc gives nearly every value a register of its own. Letting registers whose lives do not overlap
 * share a row keeps a warp's state in the host's first-level cache.
 */
#include "cpu/exec/decode.h"

struct life {
	uint32_t first; /* indexes of ops */
	uint32_t last;
	bool seen;
	bool crosses; /* its value may have to last around a loop */
	rk_ref row;
	struct life *next; /* among those that start, or later end, at the same op */
};

struct allocator {
	struct rk_program *program;
	struct rk_routine *routine;
	struct life *lives;
	size_t life_count;
	uint32_t *joins; /* for each op, the number of branch targets up to it */
	RK_VEC(rk_ref) free_rows[3];
	bool failed;
};

static void count_joins(struct allocator *a)
{
	struct rk_op *ops = a->program->ops.items;

	for (size_t at = a->routine->entry; at < a->program->ops.count; at++)
		for (size_t i = 0; i < rk_target_count(&ops[at]); i++)
			a->joins[rk_targets_of(&ops[at])[i]] = 1;
	for (size_t at = a->routine->entry + 1; at < a->program->ops.count; at++)
		a->joins[at] += a->joins[at - 1];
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
	life->crosses |= a->joins[at] != a->joins[life->first];
}

static void find_lives(struct allocator *a)
{
	for (uint32_t at = a->routine->entry; at < a->program->ops.count; at++) {
		struct rk_op *op = &a->program->ops.items[at];

		note(a, op->guard, at, false);
		for (unsigned i = 0; i < op->source_count; i++)
			note(a, rk_sources_of(op)[i], at, false);
		for (unsigned i = 0; i < op->result_count; i++)
			note(a, rk_results_of(op)[i], at, !op->guard);
	}
}

static bool stretch_over_loop(struct allocator *a, uint32_t top, uint32_t bottom)
{
	bool changed = false;

	for (struct life *life = a->lives; life < a->lives + a->life_count; life++) {
		if (!life->crosses || life->last < top || life->first > bottom)
			continue;
		changed |= life->first > top || life->last < bottom;
		life->first = RK_MIN(life->first, top);
		life->last = RK_MAX(life->last, bottom);
	}
	return changed;
}

static bool stretch_over_loops(struct allocator *a)
{
	bool changed = false;

	for (uint32_t at = a->routine->entry; at < a->program->ops.count; at++) {
		struct rk_op *op = &a->program->ops.items[at];

		for (size_t i = 0; i < rk_target_count(op); i++)
			if (rk_targets_of(op)[i] <= at)
				changed |= stretch_over_loop(a, rk_targets_of(op)[i], at);
	}
	return changed;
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

static void hand_out_rows(struct allocator *a, struct life **starting, struct life **ending)
{
	for (struct life *life = a->lives; life < a->lives + a->life_count; life++) {
		if (life->seen) {
			life->next = starting[life->first];
			starting[life->first] = life;
		}
	}
	for (size_t at = a->routine->entry; at < a->program->ops.count; at++) {
		for (struct life *life; (life = starting[at]);) {
			starting[at] = life->next;
			take_row(a, life);
			life->next = ending[life->last];
			ending[life->last] = life;
		}
		for (struct life *life = ending[at]; life; life = life->next)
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
	for (size_t at = a->routine->entry; at < a->program->ops.count; at++) {
		struct rk_op *op = &a->program->ops.items[at];

		rename_ref(a, &op->guard);
		for (unsigned i = 0; i < op->source_count; i++)
			rename_ref(a, &rk_sources_of(op)[i]);
		for (unsigned i = 0; i < op->result_count; i++)
			rename_ref(a, &rk_results_of(op)[i]);
	}
}

bool rk_assign_rows(struct rk_program *program, struct rk_routine *routine, size_t register_count)
{
	struct allocator a = {program, routine, .life_count = register_count};
	struct rk_arena arena = {0};
	struct life **starting = rk_arena_alloc(&arena, program->ops.count, sizeof(void *));
	struct life **ending = rk_arena_alloc(&arena, program->ops.count, sizeof(void *));

	a.lives = rk_arena_alloc(&arena, register_count + 1, sizeof *a.lives);
	a.joins = rk_arena_alloc(&arena, program->ops.count, sizeof *a.joins);
	a.failed = arena.failed;
	if (!a.failed) {
		count_joins(&a);
		find_lives(&a);
		while (stretch_over_loops(&a))
			continue;
		routine->first_row = program->register_bytes;
		hand_out_rows(&a, starting, ending);
		routine->end_of_rows = program->register_bytes;
		rename_all(&a);
	}
	for (size_t i = 0; i < RK_COUNT(a.free_rows); i++)
		rk_vec_free(&a.free_rows[i]);
	rk_arena_free(&arena);
	return !a.failed;
}
