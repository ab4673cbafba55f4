/* Keeps the list of hazards: one for each kind and pair of lines. */
#include "cpu/inspect/inspector.h"

#include <stdio.h>

/* Each kind has its own room, so that one cannot crowd out the others. */
#define MAX_OF_A_KIND 32

static struct rk_actor actor_of(const struct rk_inspector *inspector, struct rk_party party)
{
	const struct rk_exec_launch *launch = &inspector->grid->launch;
	struct rk_actor actor = {.action = party.action};

	if (!party.op)
		return actor;
	rk_split_number(party.block, launch->grid, actor.block);
	rk_split_number(party.thread, launch->block, actor.thread);
	actor.line = party.op->line;
	actor.is_volatile = party.action && party.action != RK_UPDATES &&
			    party.op->ordering & (ORDER_VOLATILE | ORDER_ATOMIC);
	snprintf(actor.opcode, sizeof actor.opcode, "%s", party.op->opcode);
	return actor;
}

static enum rk_memory_space space_at(uint64_t address)
{
	switch (rk_space_of(address)) {
	case RK_PTX_SHARED:
		return RK_SHARED_MEMORY;
	case RK_PTX_LOCAL:
		return RK_LOCAL_MEMORY;
	case RK_PTX_PARAM:
		return RK_PARAM_MEMORY;
	default:
		return RK_GLOBAL_MEMORY;
	}
}

static struct rk_hash key_of(enum rk_hazard_kind family, struct rk_party first,
			     struct rk_party second)
{
	uint64_t a = first.op->line;
	uint64_t b = second.op ? second.op->line : 0;

	return rk_key(family, RK_MIN(a, b) << 32 | RK_MAX(a, b));
}

static struct rk_hazard *add_entry(struct rk_inspector *inspector, enum rk_hazard_kind family,
				   struct rk_hash key)
{
	struct rk_inspection *results = inspector->results;

	if (inspector->listed[family] == MAX_OF_A_KIND ||
	    !rk_succeeds(inspector, rk_vec_push(&results->hazards, (struct rk_hazard){0})))
		return NULL;
	inspector->listed[family]++;
	rk_succeeds(inspector, rk_map_put(&inspector->places, key, results->hazards.count));
	return &results->hazards.items[results->hazards.count - 1];
}

/* A race within a warp gives up its entry to the first that goes beyond one. */
struct rk_hazard *rk_report(struct rk_inspector *inspector, enum rk_hazard_kind kind,
			    struct rk_party first, struct rk_party second, struct rk_site site)
{
	enum rk_hazard_kind family = kind == RK_HAZARD_WARP_RACE ? RK_HAZARD_RACE : kind;
	struct rk_hash key = key_of(family, first, second);
	uint64_t place = rk_map_get(&inspector->places, key);
	struct rk_hazard *hazard = place ? &inspector->results->hazards.items[place - 1]
					 : add_entry(inspector, family, key);

	if (!hazard || (hazard->count++ && (kind == hazard->kind || kind == RK_HAZARD_WARP_RACE)))
		return NULL;
	hazard->kind = kind;
	hazard->actors[0] = actor_of(inspector, first);
	hazard->actors[1] = actor_of(inspector, second);
	hazard->space = space_at(site.address);
	hazard->address = site.address - rk_window(rk_space_of(site.address));
	hazard->size = site.size;
	hazard->limit = hazard->space == RK_SHARED_MEMORY ? inspector->grid->shared_bytes : 0;
	return hazard;
}

void rk_note_two_writers(struct rk_inspector *inspector, const struct rk_op *first,
			 const struct rk_op *second)
{
	struct rk_map *lines = &inspector->clashing_lines;

	rk_succeeds(inspector, rk_map_put(lines, rk_key(0, first->line), true) &&
				       rk_map_put(lines, rk_key(0, second->line), true));
}

void rk_complete_findings(struct rk_inspector *inspector)
{
	RK_EACH(hazard, &inspector->results->hazards) {
		if (hazard->kind != RK_HAZARD_RACE && hazard->kind != RK_HAZARD_WARP_RACE)
			continue;
		for (unsigned i = 0; i < RK_COUNT(hazard->actors); i++)
			hazard->has_two_writers |= hazard->actors[i].action != RK_READS &&
						   rk_map_get(&inspector->clashing_lines,
							      rk_key(0, hazard->actors[i].line));
	}
}

void rk_inspect_out_of_bounds(struct rk_warp *warp, struct rk_piece piece, uint64_t limit)
{
	struct rk_inspector *inspector = warp->grid->inspector;
	struct rk_hazard *hazard;

	if (!inspector->checks_hazards || warp->grid->state != RK_GRID_RUNNING)
		return;
	hazard = rk_report(inspector, RK_HAZARD_BOUNDS,
			   rk_party_of(warp, piece.op, piece.lane, piece.action),
			   (struct rk_party){0}, (struct rk_site){piece.address, piece.size});
	if (hazard && hazard->space != RK_GLOBAL_MEMORY)
		hazard->limit = limit;
}
