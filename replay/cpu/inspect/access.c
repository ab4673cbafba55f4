/* Works out which bytes of shared and global memory an op reaches, and which it changes. */
#include "cpu/exec/fast_pattern.h"
#include "cpu/inspect/inspector.h"

static const uint32_t no_offsets[LANES];

/* For the check of barriers. */
INLINE void note_latest(const struct rk_access *access)
{
	struct rk_inspected_warp *own = rk_inspected(access->warp);
	bool is_global_store =
		access->action == RK_WRITES && (access->start & -WINDOW_SIZE) != SHARED_WINDOW;
	struct rk_trail *trail = is_global_store ? &own->global_stores : &own->other_accesses;

	FOR_LANES(lane, trail->latest_lanes & ~access->lanes)
		trail->earlier[lane] = trail->latest;
	trail->earlier_lanes |= trail->latest_lanes;
	trail->latest = access->op;
	trail->latest_lanes = access->lanes;
}

static bool store_changes(const struct rk_warp *warp, const struct rk_op *op, unsigned lane,
			  const uint8_t *host)
{
	unsigned bits = rk_bits_of(op);

	for (unsigned i = 1; i < op->source_count; i++, host += bits / 8)
		if ((rk_get(warp, op->sources[i], lane) ^ rk_load(host, bits / 8)) &
		    rk_low_bits(bits))
			return true;
	return false;
}

static rk_mask changing_lanes(const struct rk_warp *warp, const struct rk_op *op, rk_mask mask,
			      struct places p)
{
	const u32 *words = rk_row(warp, op->sources[1]);
	rk_mask changes = 0;

	if (rk_bits_of(op) != 32 || op->source_count != 2 || op->sources[1] & REF_WIDE) {
		FOR_LANES(lane, mask)
			changes |= (rk_mask)store_changes(warp, op, lane, place_of(p, lane))
				   << lane;
		return changes;
	}
	FOR_VECTORS(first, LANES) {
		vector held = p.pattern->follows == ALL_BUT_FIRST
				      ? VECTOR_AT(place_of(p, first))
				      : gather(p.host, p.pattern->bytes + first, 1);

		changes |= bits_of(held != VECTOR_AT(words + first)) << first;
	}
	return changes & mask;
}

/* An op that faults in one lane reaches memory in none. */
static void check_each_lane(struct rk_access *access)
{
	struct rk_warp *warp = access->warp;
	const struct rk_op *op = access->op;
	rk_mask lanes = access->lanes;
	uint64_t addresses[LANES];

	FOR_LANES(lane, access->lanes) {
		const uint8_t *host;

		addresses[lane] = rk_generic(op->space, rk_address(warp, op, lane));
		if (!(host = rk_peek(warp, op, lane, addresses[lane], access->size)))
			return;
		if (rk_is_private(addresses[lane]))
			lanes &= ~(1U << lane);
		else if (access->action == RK_WRITES && store_changes(warp, op, lane, host))
			access->changes |= 1U << lane;
	}
	access->bytes = no_offsets;
	access->length = access->size;
	access->together = lanes;
	FOR_LANES(lane, lanes) {
		access->lanes = 1U << lane;
		access->start = addresses[lane];
		note_latest(access);
		IN_THIS_BUILD(rk_stamp_access)(access);
	}
}

INLINE struct places locate(struct rk_warp *warp, const struct rk_op *op, rk_mask mask,
			    unsigned size)
{
	struct places p;

	if (warp->grid->program->tuning.code == RK_CODE_PLAIN)
		return (struct places){0};
	p = locate_again(warp, op, mask, size, op->space == RK_PTX_SHARED);
	return p.host ? p : IN_THIS_BUILD(rk_locate)(warp, op, mask, size);
}

void IN_THIS_BUILD(rk_check_access)(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	struct rk_access access = {warp, op, rk_action_of(op), rk_access_bytes(op), mask, mask};
	struct places p;

	if (op->space == RK_PTX_LOCAL || op->space == RK_PTX_PARAM ||
	    __builtin_popcount(access.size) != 1)
		return;
	p = locate(warp, op, mask, access.size);
	if (!p.host) {
		check_each_lane(&access);
		return;
	}
	access.start = p.region->span.start + (p.host - p.region->span.host);
	if (rk_is_private(access.start))
		return;
	access.bytes = p.pattern->bytes;
	access.length = p.pattern->length;
	access.follows = p.pattern->follows;
	access.repeats = p.pattern->repeats;
	if (access.action == RK_WRITES)
		access.changes = changing_lanes(warp, op, mask, p);
	note_latest(&access);
	IN_THIS_BUILD(rk_stamp_access)(&access);
}

/* What a transfer changes is known only when it has run. */
void IN_THIS_BUILD(rk_check_pieces)(struct rk_warp *warp)
{
	RK_EACH(held, &warp->grid->inspector->pieces) {
		const struct rk_piece *piece = &held->piece;
		struct rk_access access = {warp, piece->op, piece->action, piece->size,
					   1U << piece->lane};

		access.is_promise = held->is_promise;
		access.start = piece->address;
		access.bytes = no_offsets;
		access.length = piece->size;
		if (piece->action == RK_WRITES &&
		    (held->is_promise || memcmp(held->before, piece->host, piece->size) != 0))
			access.changes = access.lanes;
		IN_THIS_BUILD(rk_stamp_access)(&access);
	}
}
