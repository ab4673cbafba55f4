/*
 * Blocks that do not touch each other's bytes give the same results in any order. So the cores take
 * blocks in short stints, and keep logbooks. A stint stands if no core wrote what another touched.
 * If one did, or a block faulted, waited or needed its turn, the stint is undone, and one core runs
 * the rest of the grid.
 */
#include "cpu/exec/team.h"

#include "cpu/exec/crew.h"
#include "cpu/exec/logbook.h"

/* Work that pays for waking a core, in instructions. */
#define WORTH_SHARING 30000
/* What each core should do in a stint: much against meeting, little against its cache. */
#define STINT_INSTRUCTIONS 200000
#define STINT_COPIES 384
/* With fewer blocks each, cores wait too long for the last. */
#define STINT_BLOCKS 16
/* The driver is locked during a stint. No block starts after the first, or goes on after the
 * second. */
#define LONG_STINT 20000000
#define ENDLESS_STINT 200000000
/* With fewer instructions for each page that is copied, one core is faster. */
#define INSTRUCTIONS_PER_COPY 24

struct member {
	_Alignas(64) struct rk_grid grid; /* a copy, whose progress is that of this stint */
	struct rk_block *block;
	uint64_t clock_before;
	bool took_part;
};

struct rk_team {
	struct rk_ledger ledger;
	_Alignas(64) atomic_uint_fast64_t next; /* along the grid's order */
	_Alignas(64) atomic_bool has_failed;
	uint64_t end;
	uint64_t stint_blocks;
	unsigned size;
	struct member members[];
};

/* They outlive a grid, since fresh memory is slow. Only one grid runs at a time. */
static struct rk_logbook *logbooks[RK_MAX_CORES];

static struct rk_team *new_team(const struct rk_grid *grid, unsigned size)
{
	size_t bytes = sizeof(struct rk_team) + size * sizeof(struct member);
	struct rk_team *team = aligned_alloc(_Alignof(struct rk_team), bytes);

	if (!team)
		return NULL;
	memset(team, 0, bytes);
	team->size = size;
	team->stint_blocks = size;
	for (unsigned i = 0; i < size; i++) {
		team->members[i].grid = *grid;
		team->members[i].grid.patterns = NULL;
	}
	return team;
}

void rk_team_free(struct rk_team *team)
{
	if (!team)
		return;
	for (unsigned i = 0; i < team->size; i++) {
		rk_block_free(team->members[i].block);
		free(team->members[i].grid.patterns);
	}
	rk_vec_free(&team->ledger.written);
	free(team);
}

/* False when the member lacks memory, and has to stay out. */
static bool begin(struct rk_team *team, unsigned index)
{
	struct member *member = &team->members[index];
	struct rk_grid *grid = &member->grid;

	if (!logbooks[index])
		logbooks[index] = rk_logbook_new();
	if (!grid->patterns)
		grid->patterns = rk_new_rows(grid->program->pattern_count * sizeof *grid->patterns);
	if (!logbooks[index] || !grid->patterns)
		return false;
	rk_logbook_begin(logbooks[index], &team->ledger);
	grid->logbook = logbooks[index];
	member->clock_before = grid->clock;
	grid->progress = 0;
	rk_forget_regions(grid);
	return member->block || (member->block = rk_block_new(grid));
}

/* In this stint. */
static uint64_t instructions_of(const struct member *member)
{
	return member->grid.clock - member->clock_before;
}

/* Long runs of blocks come first, since neighbours share pages, and short ones even out the end. */
static uint64_t take_blocks(struct rk_team *team, uint64_t *first)
{
	uint64_t count;

	*first = team->next;
	do {
		if (*first == team->end)
			return 0;
		count = rk_divide_up(team->end - *first, 2 * team->size);
	} while (!atomic_compare_exchange_weak(&team->next, first, *first + count));
	return count;
}

static bool run_block(const struct rk_team *team, struct member *member, uint64_t number)
{
	enum rk_block_state state;

	rk_block_start(member->block, number);
	do {
		state = rk_block_run(member->block);
		member->grid.progress += state != BLOCK_STALLED;
	} while (rk_block_gets_on(member->block, state) &&
		 instructions_of(member) < ENDLESS_STINT && !team->has_failed);
	return state == BLOCK_DONE && member->grid.state == RK_GRID_RUNNING && !team->has_failed;
}

static void take_part(void *data, unsigned index)
{
	struct rk_team *team = data;
	struct member *member = &team->members[index];
	struct rk_permutation order = member->grid.order;
	uint64_t first;
	uint64_t count;
	bool ok = true;

	if (!(member->took_part = begin(team, index)))
		return;
	while (ok && instructions_of(member) < LONG_STINT && (count = take_blocks(team, &first)))
		for (uint64_t number = rk_permuted(order, first); ok && count--;
		     number = rk_next_permuted(order, number))
			ok = run_block(team, member, number);
	if (!ok)
		team->has_failed = true;
}

/* What all members did in a stint. */
struct effort {
	struct rk_logbook *logbooks[RK_MAX_CORES];
	size_t members;
	uint64_t instructions;
	uint64_t progress;
	uint64_t copies;
};

static void add_up(struct effort *effort, struct rk_team *team)
{
	for (struct member *member = team->members; member < team->members + team->size; member++) {
		if (!member->took_part)
			continue;
		member->took_part = false;
		effort->logbooks[effort->members++] = member->grid.logbook;
		effort->instructions += instructions_of(member);
		effort->progress += member->grid.progress;
		effort->copies += rk_logbook_copies(member->grid.logbook);
	}
}

/* Sizes the next stint by the one that ran `blocks`. False when a team is not worth it. */
static bool plan(struct rk_team *team, uint64_t blocks, const struct effort *effort)
{
	uint64_t by_work = blocks * STINT_INSTRUCTIONS / effort->instructions;
	uint64_t by_copies = blocks * STINT_COPIES / (effort->copies + 1);
	uint64_t by_time = blocks * LONG_STINT / effort->instructions;
	uint64_t each = RK_MIN(RK_MAX(RK_MIN(by_work, by_copies), STINT_BLOCKS), by_time);
	bool was_full = blocks >= STINT_BLOCKS * team->size;

	team->stint_blocks = RK_MAX(each, 1) * team->size;
	return !was_full || effort->instructions >= effort->copies * INSTRUCTIONS_PER_COPY;
}

static enum rk_stint run_stint(struct rk_grid *grid, struct rk_team *team)
{
	struct effort effort = {0};
	enum rk_stint stint;
	uint64_t blocks;

	team->next = grid->next_in_order;
	team->end = RK_MIN(grid->next_in_order + team->stint_blocks, grid->order.count);
	rk_crew_run(team->size, take_part, team);
	add_up(&effort, team);
	blocks = team->next - grid->next_in_order;
	stint = team->has_failed || !blocks ? STINT_CLASHES
					    : rk_logbooks_check(effort.logbooks, effort.members);
	if (stint != STINT_STANDS) {
		rk_logbooks_undo(effort.logbooks, effort.members);
		return stint;
	}
	grid->next_in_order += blocks;
	grid->blocks_shared += blocks;
	grid->clock += effort.instructions;
	grid->progress += effort.progress;
	grid->needs_order = !plan(team, blocks, &effort);
	return stint;
}

/* The blocks that have run tell how much work is left. */
static bool is_worth_sharing(const struct rk_grid *grid)
{
	uint64_t left = grid->order.count - grid->next_in_order;
	uint64_t done = grid->clock - grid->launch.first_clock;

	return grid->next_in_order && left > 1 &&
	       done / grid->next_in_order >= WORTH_SHARING / left;
}

bool rk_run_as_team(struct rk_grid *grid)
{
	enum rk_stint stint = STINT_UNSURE;

	if (grid->needs_order || grid->next_in_order == grid->order.count)
		return false;
	if (!grid->team && !is_worth_sharing(grid))
		return false;
	if (!grid->team) {
		unsigned size = grid->launch.watcher.see ? 1 : grid->program->tuning.cores;

		grid->team = size > 1 ? new_team(grid, size) : NULL;
	}
	while (grid->team && stint == STINT_UNSURE)
		stint = run_stint(grid, grid->team);
	grid->needs_order |= stint != STINT_STANDS;
	return stint == STINT_STANDS;
}
