/* mbarrier: a barrier whose state is a word of shared memory. Threads poll it to wait. */
#include "cpu/exec/mbarrier.h"

#define MAX_COUNT ((1 << 20) - 1)
/* Tells most words that were never initialized from a barrier. */
#define VALID 2

/* The manual leaves the layout open. What mbarrier.arrive gives is this too, as it was before. */
union mbarrier {
	struct {
		uint64_t expected : 20;
		uint64_t pending : 20;
		int64_t bytes : 21;
		uint64_t mark : 2;
		uint64_t parity : 1;
	};
	uint64_t word;
};

static uint64_t address_in(const struct rk_warp *warp, const struct rk_op *op, unsigned lane)
{
	return rk_get(warp, op->sources[0], lane) + op->offset;
}

static union mbarrier *misused(struct rk_warp *warp, const struct rk_op *op, unsigned lane,
			       const char *how)
{
	rk_fault(warp, op, lane, RK_GRID_TRAP, "%s", how);
	return NULL;
}

static union mbarrier *find_word(struct rk_warp *warp, const struct rk_op *op, unsigned lane,
				 uint64_t address, const char *verb)
{
	if (op->space != RK_PTX_SHARED && rk_space_of(address) != RK_PTX_SHARED)
		return misused(warp, op, lane, "uses an mbarrier outside of shared memory");
	return (union mbarrier *)rk_translate(warp, op, lane, op->space, address,
					      sizeof(union mbarrier), verb);
}

static union mbarrier *find(struct rk_warp *warp, const struct rk_op *op, unsigned lane,
			    uint64_t address, const char *verb)
{
	union mbarrier *barrier = find_word(warp, op, lane, address, verb);

	if (barrier && barrier->mark != VALID)
		return misused(warp, op, lane, "uses an mbarrier that is not initialized");
	return barrier;
}

bool rk_mbarrier_signal(struct rk_warp *warp, const struct rk_op *op, unsigned lane,
			uint64_t address, struct rk_arrival arrival)
{
	union mbarrier *barrier = find(warp, op, lane, address, "updates");
	int64_t bytes;

	if (!barrier)
		return false;
	bytes = barrier->bytes - arrival.bytes;
	if (arrival.arrivals > barrier->pending || arrival.dropped > barrier->expected)
		return misused(warp, op, lane, "arrives at an mbarrier more often than it expects");
	if (bytes > MAX_COUNT || bytes < -MAX_COUNT)
		return misused(warp, op, lane, "overflows an mbarrier's count of bytes");
	rk_set(warp, op->results[0], lane, barrier->word);
	barrier->expected -= arrival.dropped;
	barrier->pending -= arrival.arrivals;
	barrier->bytes = bytes;
	if (!barrier->pending && !barrier->bytes) {
		barrier->parity ^= 1;
		barrier->pending = barrier->expected;
	}
	return true;
}

static void run_init(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	FOR_LANES(lane, mask) {
		uint32_t count = rk_get(warp, op->sources[1], lane);
		union mbarrier *barrier =
			count >= 1 && count <= MAX_COUNT
				? find_word(warp, op, lane, address_in(warp, op, lane), "writes")
				: misused(warp, op, lane, "gives an mbarrier an impossible count");

		if (!barrier)
			return;
		*barrier = (union mbarrier){{count, count, .mark = VALID}};
	}
}

static void run_invalidate(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	FOR_LANES(lane, mask) {
		union mbarrier *barrier =
			find_word(warp, op, lane, address_in(warp, op, lane), "writes");

		if (!barrier)
			return;
		barrier->word = 0;
	}
}

/* What the opcode says. The count is that of the arrivals, unless it is one of bytes. */
struct signal {
	bool arrives;
	bool drops;
	int bytes_sign;
};

static void run_signal(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	const struct signal *signal = op->details;

	FOR_LANES(lane, mask) {
		uint32_t count = op->source_count > 1 ? rk_get(warp, op->sources[1], lane) : 1;
		uint32_t arrivals = signal->bytes_sign ? signal->arrives : count;
		struct rk_arrival arrival = {arrivals, signal->drops ? arrivals : 0,
					     (int64_t)count * signal->bytes_sign};

		if (!rk_mbarrier_signal(warp, op, lane, address_in(warp, op, lane), arrival))
			return;
	}
}

static bool refine_signal(struct rk_opcode *opcode, struct rk_arena *arena)
{
	struct rk_op *op = &opcode->op;
	struct signal signal = {rk_op_has(op, "arrive arrive_drop"), rk_op_has(op, "arrive_drop"),
				rk_op_has(op, "complete_tx") - rk_op_has(op, "expect_tx")};

	if (signal.bytes_sign)
		opcode->min_arch = 90;
	return (op->details = rk_arena_copy(arena, &signal, sizeof signal));
}

/* The phase that is asked for is over when the barrier's has the other parity. */
static void test_phase(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, bool by_parity)
{
	FOR_LANES(lane, mask) {
		uint64_t address = address_in(warp, op, lane);
		union mbarrier asked = {.word = rk_get(warp, op->sources[1], lane)};
		const union mbarrier *barrier = find(warp, op, lane, address, "reads");
		bool is_over;

		if (!barrier)
			return;
		is_over = barrier->parity != (by_parity ? asked.word & 1 : asked.parity);
		if (is_over)
			warp->block->saw_news = true;
		else
			rk_warp_polled(warp, barrier, barrier->word);
		rk_set(warp, op->results[0], lane, is_over);
	}
}

static void run_test_state(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	test_phase(warp, op, mask, false);
}

static void run_test_parity(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	test_phase(warp, op, mask, true);
}

static uint64_t pending_count(const struct rk_op *op, const uint64_t *in)
{
	return (union mbarrier){.word = in[0]}.pending;
}

#define PLACES "shared shared::cta shared::cluster "
#define SIGNALS PLACES "cta cluster release relaxed "
#define TESTS PLACES "cta cluster acquire relaxed"

const struct rk_form rk_mbarrier_forms[] = {
	{"mbarrier.init", PLACES, TYPE(B64), "=au", NULL, run_init, .min_arch = 80},
	{"mbarrier.inval", PLACES, TYPE(B64), "=a", NULL, run_invalidate, .min_arch = 80},
	{"mbarrier.arrive", SIGNALS "noComplete expect_tx", TYPE(B64), "t=a?u", NULL, run_signal,
	 .min_arch = 80, .refine = refine_signal},
	{"mbarrier.arrive_drop", SIGNALS "noComplete expect_tx", TYPE(B64), "t=a?u", NULL,
	 run_signal, .min_arch = 80, .refine = refine_signal},
	{"mbarrier.expect_tx", SIGNALS, TYPE(B64), "=au", NULL, run_signal,
	 .refine = refine_signal},
	{"mbarrier.complete_tx", SIGNALS, TYPE(B64), "=au", NULL, run_signal,
	 .refine = refine_signal},
	{"mbarrier.test_wait.parity", TESTS, TYPE(B64), "p=au", NULL, run_test_parity,
	 .min_arch = 80},
	{"mbarrier.test_wait", TESTS, TYPE(B64), "p=at", NULL, run_test_state, .min_arch = 80},
	{"mbarrier.try_wait.parity", TESTS, TYPE(B64), "p=au?u", NULL, run_test_parity,
	 .min_arch = 90},
	{"mbarrier.try_wait", TESTS, TYPE(B64), "p=at?u", NULL, run_test_state, .min_arch = 90},
	{"mbarrier.pending_count", "", TYPE(B64), "u=t", pending_count, .min_arch = 80},
	{0},
};
