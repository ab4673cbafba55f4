/*
 * cp.async. A copy reads at once, and reaches shared memory only when its thread waits for it, so
 * that a missing wait shows. Until then the warp holds it. Bulk copies are done at once.
 */
#include "cpu/exec/mbarrier.h"
#include "cpu/inspect/hooks.h"

#define MAX_COPY_BYTES 16
/* With more than these under way in a thread, the oldest arrives early. */
#define MAX_HELD 32
#define BULK_ALIGNMENT 16

struct copy {
	uint8_t bytes[MAX_COPY_BYTES];
	const struct rk_op *op;
	uint32_t to;
	uint16_t size;
	uint16_t group;
};

/* One thread's copies, as a ring. The counts only go up, and wrap. */
struct queue {
	uint16_t started;
	uint16_t arrived;
	uint16_t open_group;
	struct copy copies[MAX_HELD];
};

struct rk_held_copies {
	struct queue queues[LANES];
};

struct rk_held_copies *rk_held_copies_new(void)
{
	return malloc(sizeof(struct rk_held_copies));
}

void rk_held_copies_clear(struct rk_held_copies *held)
{
	FOR_ALL_LANES(lane)
		memset(&held->queues[lane], 0, offsetof(struct queue, copies));
}

static struct queue *queue_of(const struct rk_warp *warp, unsigned lane)
{
	return &warp->held_copies->queues[lane];
}

static const struct copy *oldest(const struct queue *queue)
{
	return &queue->copies[queue->arrived % MAX_HELD];
}

static void deliver_oldest(struct rk_warp *warp, unsigned lane, struct queue *queue)
{
	const struct copy *copy = oldest(queue);
	uint8_t *host =
		rk_translate(warp, copy->op, lane, RK_PTX_SHARED, copy->to, copy->size, "writes");

	if (host)
		memcpy(host, copy->bytes, copy->size);
	queue->arrived++;
}

/* Leaves the copies of so many of the newest groups, of which the open one is the first. */
static void deliver(struct rk_warp *warp, unsigned lane, uint64_t spared)
{
	struct queue *queue = queue_of(warp, lane);

	while (queue->arrived != queue->started &&
	       (uint16_t)(queue->open_group - oldest(queue)->group) >= spared)
		deliver_oldest(warp, lane, queue);
}

/* What is left out need not be in any allocation. */
static bool read_source(struct copy *copy, struct rk_warp *warp, const struct rk_op *op,
			unsigned lane, unsigned wanted)
{
	uint64_t from = rk_get(warp, op->sources[1], lane) + op->source_offset;
	unsigned piece = wanted == copy->size ? wanted : 1;

	for (unsigned at = 0; at < wanted; at += piece) {
		const uint8_t *host =
			rk_translate(warp, op, lane, RK_PTX_GLOBAL, from + at, piece, "reads");

		if (!host)
			return false;
		memcpy(copy->bytes + at, host, piece);
	}
	return true;
}

/* [to], [from], size {, bytes to read | whether to read none}. The rest is zeros. */
static bool start_copy(struct rk_warp *warp, const struct rk_op *op, unsigned lane)
{
	struct queue *queue = queue_of(warp, lane);
	uint32_t size = rk_get(warp, op->sources[2], lane);
	uint32_t wanted = op->source_count > 3 ? rk_get(warp, op->sources[3], lane) : size;
	struct copy copy = {.op = op,
			    .to = rk_get(warp, op->sources[0], lane) + op->offset,
			    .size = size,
			    .group = queue->open_group};

	if (op->sources[3] & REF_PRED)
		wanted = wanted ? 0 : size;
	if ((size != 4 && size != 8 && size != MAX_COPY_BYTES) || wanted > size) {
		rk_fault(warp, op, lane, RK_GRID_TRAP, "cannot copy %u of %u bytes", wanted, size);
		return false;
	}
	/* The target is checked now, so that a fault names this instruction. */
	if (!rk_translate(warp, op, lane, RK_PTX_SHARED, copy.to, size, "writes"))
		return false;
	if (warp->grid->inspector)
		rk_inspect_promise(warp);
	if (!read_source(&copy, warp, op, lane, wanted))
		return false;
	if ((uint16_t)(queue->started - queue->arrived) == MAX_HELD)
		deliver_oldest(warp, lane, queue);
	queue->copies[queue->started++ % MAX_HELD] = copy;
	return true;
}

static void run_copy(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	FOR_LANES(lane, mask)
		if (!start_copy(warp, op, lane))
			return;
}

static void run_commit(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	FOR_LANES(lane, mask)
		queue_of(warp, lane)->open_group++;
}

static void run_wait_group(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	FOR_LANES(lane, mask)
		deliver(warp, lane, rk_source(warp, op, 0, lane) + 1);
}

static void run_wait_all(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	FOR_LANES(lane, mask)
		deliver(warp, lane, 0);
}

/* Without .noinc, the arrival only takes back what the instruction itself added. */
static void run_arrive(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	struct rk_arrival arrival = {.arrivals = rk_op_has(op, "noinc")};

	run_wait_all(warp, op, mask);
	FOR_LANES(lane, mask)
		if (!rk_mbarrier_signal(warp, op, lane,
					rk_get(warp, op->sources[0], lane) + op->offset, arrival))
			return;
}

/* [to], [from], size {, [mbarrier]}. A block is a cluster of its own. */
static bool copy_in_bulk(struct rk_warp *warp, const struct rk_op *op, unsigned lane,
			 enum rk_ptx_space source_space)
{
	uint64_t to = rk_get(warp, op->sources[0], lane);
	uint64_t from = rk_get(warp, op->sources[1], lane);
	uint32_t size = rk_get(warp, op->sources[2], lane);

	if (size % BULK_ALIGNMENT) {
		rk_fault(warp, op, lane, RK_GRID_MISALIGNED,
			 "copies %u bytes, which is not a multiple of %d", size, BULK_ALIGNMENT);
		return false;
	}
	for (uint32_t at = 0; at < size; at += BULK_ALIGNMENT) {
		const uint8_t *source = rk_translate(warp, op, lane, source_space, from + at,
						     BULK_ALIGNMENT, "reads");
		uint8_t *target = source ? rk_translate(warp, op, lane, op->space, to + at,
							BULK_ALIGNMENT, "writes")
					 : NULL;

		if (!target)
			return false;
		memmove(target, source, BULK_ALIGNMENT);
	}
	return op->source_count < 4 ||
	       rk_mbarrier_signal(warp, op, lane, rk_get(warp, op->sources[3], lane),
				  (struct rk_arrival){.bytes = size});
}

static void run_bulk_copy(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	bool from_global = op->space == RK_PTX_SHARED && rk_op_has(op, "global");

	FOR_LANES(lane, mask)
		if (!copy_in_bulk(warp, op, lane, from_global ? RK_PTX_GLOBAL : RK_PTX_SHARED))
			return;
}

#define SHARED "shared shared::cta "

const struct rk_form rk_async_forms[] = {
	{"cp.async.global", SHARED "ca cg L2::64B L2::128B L2::256B", NO_TYPE, "=aau?u", NULL,
	 run_copy, .min_arch = 80, FORM_HOLDS_COPIES},
	{"cp.async.commit_group", "", NO_TYPE, "=", NULL, run_commit, .min_arch = 80,
	 FORM_HOLDS_COPIES},
	{"cp.async.wait_group", "", NO_TYPE, "=u", NULL, run_wait_group, .min_arch = 80,
	 FORM_HOLDS_COPIES},
	{"cp.async.wait_all", "", NO_TYPE, "=", NULL, run_wait_all, .min_arch = 80,
	 FORM_HOLDS_COPIES},
	{"cp.async.mbarrier.arrive", SHARED "noinc", TYPE(B64), "=a", NULL, run_arrive,
	 .min_arch = 80, FORM_HOLDS_COPIES},
	{"cp.async.bulk.mbarrier::complete_tx::bytes", "shared::cta shared::cluster global",
	 NO_TYPE, "=mmum", NULL, run_bulk_copy, .min_arch = 90},
	{"cp.async.bulk.global.shared::cta.bulk_group", "", NO_TYPE, "=mmu", NULL, run_bulk_copy,
	 .min_arch = 90},
	{0},
};
