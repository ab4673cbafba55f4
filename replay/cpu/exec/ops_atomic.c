/* atom and red. In the scalar functions, in[0] is what memory held. */
#include "cpu/exec/form.h"
#include "cpu/exec/rounding.h"

static uint64_t add(const struct rk_op *op, const uint64_t *in)
{
	double sum;

	if (!rk_ptx_type_is_float(op->type))
		return in[0] + in[1];
	sum = rk_float_in(op, op->type, in[0]) + rk_float_in(op, op->type, in[1]);
	return rk_float_out(op, sum, rk_rounding_for(op, sum));
}

static uint64_t increment(const struct rk_op *op, const uint64_t *in)
{
	return in[0] >= in[1] ? 0 : in[0] + 1;
}

static uint64_t decrement(const struct rk_op *op, const uint64_t *in)
{
	return in[0] == 0 || in[0] > in[1] ? in[1] : in[0] - 1;
}

static uint64_t exchange(const struct rk_op *op, const uint64_t *in)
{
	return in[1];
}

static uint64_t compare_and_swap(const struct rk_op *op, const uint64_t *in)
{
	return in[0] == in[1] ? in[2] : in[0];
}

/* A real exchange, since the host may work on managed memory at the same time. */
static bool replace(uint8_t *host, unsigned size, uint64_t old, uint64_t value)
{
	if (size == 2)
		return __sync_bool_compare_and_swap((uint16_t *)host, old, value);
	if (size == 4)
		return __sync_bool_compare_and_swap((uint32_t *)host, old, value);
	return __sync_bool_compare_and_swap((uint64_t *)host, old, value);
}

static void update(struct rk_warp *warp, const struct rk_op *op, unsigned lane, uint8_t *host)
{
	enum rk_ptx_type type = op->source_types[1];
	unsigned size = rk_ptx_type_bits(type) / 8;
	uint64_t in[3] = {0};

	for (unsigned i = 1; i < op->source_count; i++)
		in[i] = rk_source(warp, op, i, lane);
	do
		in[0] = rk_extend(rk_load(host, size), type);
	while (!replace(host, size, in[0], rk_compute(op, in)));
	if (op->result_count)
		rk_warp_polled(warp, host, in[0]);
	rk_set(warp, op->results[0], lane, in[0]);
}

/* An f32 add flushes subnormals in global memory, but not in shared. */
static bool flushes(const struct rk_warp *warp, const struct rk_op *op, unsigned lane)
{
	if (op->type != RK_PTX_F32 || op->space == RK_PTX_SHARED)
		return false;
	return op->space || rk_space_of(rk_address(warp, op, lane)) == RK_PTX_GLOBAL;
}

void rk_run_atomic(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	const struct rk_switches *switches = warp->grid->switches;
	struct rk_permutation order = {LANES, 0, 1};
	struct rk_op flushing = *op;
	uint8_t *hosts[LANES];

	if (!switches->atomics_in_rounds) {
		order = rk_permutation(switches, LANES,
				       rk_mix(warp->block->number, warp->block->atomics++));
	} else if (!warp->atomic_granted) {
		warp->pc--;
		warp->pause = PAUSE_AT_ATOMIC;
		rk_warp_interrupt(warp);
		return;
	}
	if (!rk_translate_all(hosts, warp, op, mask, rk_ptx_type_bits(op->source_types[1]) / 8,
			      "updates"))
		return;
	flushing.modifiers |= MOD_FTZ;
	FOR_ALL_LANES(i) {
		unsigned lane = (order.first + i * order.stride) % LANES;

		if (mask >> lane & 1)
			update(warp, flushes(warp, op, lane) ? &flushing : op, lane, hosts[lane]);
	}
}

#define ORDERING SPACES SCOPES "relaxed acquire release acq_rel"
#define NUMBERS (INTEGERS_32 | INTEGERS_64)
/* atom gives the old value, and red does not. */
#define BOTH(name, types, scalar, arch)                                                \
	{"atom." name, ORDERING, types, "t=at", scalar, rk_run_atomic, NULL, arch},    \
	{                                                                              \
		"red." name, ORDERING, types, "=at", scalar, rk_run_atomic, NULL, arch \
	}

const struct rk_form rk_atomic_forms[] = {
	BOTH("add", NUMBERS | FLOATS, add, 0),
	BOTH("add.noftz", TYPE(F16X2), add, 60),
	BOTH("add.noftz", TYPE(F16), add, 70),
	BOTH("add.noftz", BFLOATS, add, 90),
	BOTH("min", NUMBERS, rk_minimum, 0),
	BOTH("max", NUMBERS, rk_maximum, 0),
	BOTH("inc", TYPE(U32), increment, 0),
	BOTH("dec", TYPE(U32), decrement, 0),
	BOTH("and", WORDS, rk_and, 0),
	BOTH("or", WORDS, rk_or, 0),
	BOTH("xor", WORDS, rk_xor, 0),
	{"atom.exch", ORDERING, WORDS, "t=at", exchange, rk_run_atomic},
	{"atom.cas", ORDERING, WORDS, "t=att", compare_and_swap, rk_run_atomic},
	{"atom.cas", ORDERING, TYPE(B16), "t=att", compare_and_swap, rk_run_atomic, .min_arch = 70},
	{0},
};
