/* Decides whether an access races with those whose stamps it finds, or reads what none wrote. */
#include "cpu/inspect/inspector.h"

/* One lane's access to one cell. */
struct visit {
	const struct rk_access *access;
	struct rk_inspector *inspector;
	unsigned lane;
	bool is_shared;
	struct rk_site site;
	rk_stamp stamps[PLANES]; /* 0 where an earlier block left one in shared memory */
};

static const enum rk_action actions[PLANES] = {RK_WRITES, RK_UPDATES, RK_READS, RK_READS};

static const struct rk_op *op_of(const struct visit *v, rk_stamp stamp)
{
	return &v->inspector->ops[(stamp >> STAMP_OP_SHIFT) % STAMP_OPS];
}

static unsigned ordering_of(const struct rk_op *op, enum rk_action action)
{
	return action == RK_UPDATES ? ORDER_ATOMIC : op->ordering & (ORDER_ATOMIC | ORDER_VOLATILE);
}

/* In shared memory, two volatile accesses are how old code relies on a warp's lockstep. */
static bool are_meant_to_race(const struct visit *v, enum rk_plane plane)
{
	unsigned earlier = ordering_of(op_of(v, v->stamps[plane]), actions[plane]);
	unsigned later = ordering_of(v->access->op, v->access->action);

	return earlier && later && (!v->is_shared || (earlier | later) & ORDER_ATOMIC);
}

/* The access in this plane, if nothing orders it before ours. Otherwise it has no op. */
static struct rk_party rival_in(const struct visit *v, enum rk_plane plane)
{
	rk_stamp stamp = v->stamps[plane];
	const struct rk_history *block;

	if (!stamp || are_meant_to_race(v, plane))
		return (struct rk_party){0};
	block = rk_history_at(v->inspector, rk_time_of(stamp));
	if (rk_is_ordered(v->access->warp, v->lane, stamp, block, actions[plane] == RK_READS))
		return (struct rk_party){0};
	return (struct rk_party){op_of(v, stamp), block->number, stamp & STAMP_THREAD,
				 actions[plane]};
}

static struct rk_party own_party(const struct visit *v)
{
	return rk_party_of(v->access->warp, v->access->op, v->lane, v->access->action);
}

static bool is_of_own_warp(const struct visit *v, struct rk_party party)
{
	const struct rk_warp *warp = v->access->warp;

	return party.block == warp->block->number && party.thread / LANES == warp->index;
}

static void report_race(const struct visit *v, struct rk_party rival)
{
	if (!rival.op || (!v->is_shared && !rk_is_in_area(v->inspector, v->site.address)))
		return;
	rk_report(v->inspector, is_of_own_warp(v, rival) ? RK_HAZARD_WARP_RACE : RK_HAZARD_RACE,
		  rival, own_party(v), v->site);
	if (rival.action != RK_READS && v->access->action != RK_READS)
		rk_note_two_writers(v->inspector, rival.op, v->access->op);
}

static bool is_unwritten(const struct visit *v)
{
	if (v->stamps[PLANE_WRITE] || v->stamps[PLANE_UPDATE])
		return false;
	return v->is_shared || rk_has_unwritten(v->inspector, v->site.address, v->site.size);
}

/* Where a warp's lanes all wrote one value, the reader is taken to be among them. */
static void examine_read(const struct visit *v)
{
	rk_stamp write = v->stamps[PLANE_WRITE];
	struct rk_party writer = rival_in(v, PLANE_WRITE);

	if (!(write & STAMP_SILENT) && !(write & STAMP_CHORUS && is_of_own_warp(v, writer)))
		report_race(v, writer);
	report_race(v, rival_in(v, PLANE_UPDATE));
}

static void examine_against_reads(const struct visit *v)
{
	report_race(v, rival_in(v, PLANE_FIRST_READ));
	report_race(v, rival_in(v, PLANE_LAST_READ));
}

/* Whether the writer is a lane of this very store, whose bytes are not in memory yet. */
static bool is_simultaneous(const struct visit *v, struct rk_party writer)
{
	const struct rk_access *a = v->access;
	unsigned other = writer.thread % LANES;

	return writer.op && writer.op == a->op && is_of_own_warp(v, writer) && other < v->lane &&
	       a->together >> other & 1 &&
	       rk_address(a->warp, a->op, other) == rk_address(a->warp, a->op, v->lane);
}

static bool store_alike(const struct rk_warp *warp, const struct rk_op *op, unsigned a, unsigned b)
{
	uint64_t differences = 0;

	for (unsigned i = 1; i < op->source_count; i++)
		differences |= rk_get(warp, op->sources[i], a) ^ rk_get(warp, op->sources[i], b);
	return !(differences & rk_low_bits(rk_bits_of(op)));
}

static rk_stamp examine_write(const struct visit *v)
{
	const struct rk_access *a = v->access;
	struct rk_party writer = rival_in(v, PLANE_WRITE);
	bool changes = a->changes >> v->lane & 1;
	bool differs = is_simultaneous(v, writer)
			       ? !store_alike(a->warp, a->op, writer.thread % LANES, v->lane)
			       : changes;

	if (changes || is_unwritten(v))
		examine_against_reads(v);
	if (a->is_promise)
		return 0;
	if (changes)
		report_race(v, rival_in(v, PLANE_UPDATE));
	if (differs)
		report_race(v, writer);
	if (writer.op && !differs)
		return STAMP_CHORUS | (v->stamps[PLANE_WRITE] & STAMP_SILENT);
	return changes || differs || is_unwritten(v) ? 0 : STAMP_SILENT;
}

rk_stamp rk_examine(const struct rk_access *access, unsigned lane, const struct rk_page *page,
		    size_t cell)
{
	struct visit v = {access, access->warp->grid->inspector, lane,
			  rk_space_of(page->address) == RK_PTX_SHARED,
			  .site = {page->address + (cell << page->shift), 1U << page->shift}};
	rk_stamp oldest = v.is_shared ? rk_stamp_at(access->warp->block->inspected->started) : 0;

	for (unsigned plane = 0; plane < PLANES; plane++)
		if (page->planes[plane][cell] >= oldest)
			v.stamps[plane] = page->planes[plane][cell];
	if (access->action == RK_WRITES)
		return examine_write(&v);
	if (is_unwritten(&v))
		rk_report(v.inspector, RK_HAZARD_UNWRITTEN, own_party(&v), (struct rk_party){0},
			  v.site);
	if (access->action == RK_READS) {
		examine_read(&v);
	} else {
		report_race(&v, rival_in(&v, PLANE_WRITE));
		examine_against_reads(&v);
	}
	return 0;
}
