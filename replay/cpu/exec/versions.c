#include "cpu/exec/versions.h"

#include "cpu/exec/form.h"

#include <stdio.h>
#include <xmmintrin.h>

/* Cuts a value to a type, and extends it again, with no branch. */
struct extension {
	uint64_t bits;
	uint64_t sign;
};

static struct extension extension_of(enum rk_ptx_type type)
{
	uint64_t bits = rk_low_bits(rk_ptx_type_bits(type));

	return (struct extension){bits, rk_ptx_type_is_signed(type) ? bits / 2 + 1 : 0};
}

static uint64_t extended(uint64_t value, struct extension extension)
{
	return ((value & extension.bits) ^ extension.sign) - extension.sign;
}

void rk_run_each_lane(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	rk_scalar_fn *compute = op->modifiers & MOD_PACKED ? rk_compute : op->scalar;
	struct extension result = extension_of(op->result_type);
	uint64_t in[LANES][MAX_SOURCES];

	for (unsigned i = 0; i < op->source_count; i++) {
		struct extension source = extension_of(op->source_types[i]);
		rk_ref ref = op->sources[i];

		FOR_LANES(lane, mask)
			in[lane][i] = extended(rk_get(warp, ref, lane), source);
	}
	FOR_LANES(lane, mask)
		rk_set(warp, op->results[0], lane, extended(compute(op, in[lane]), result));
}

bool rk_is_pure(const struct rk_op *op)
{
	if (op->run == rk_run_unsupported || op->listed)
		return false;
	return !op->run || rk_starts_with(op->opcode, "mov.") ||
	       rk_starts_with(op->opcode, "setp.") || rk_starts_with(op->opcode, "cvt.");
}

static char letter_of(rk_ref ref)
{
	if (ref & REF_PRED)
		return 'p';
	return ref & REF_WIDE ? 'w' : 'n';
}

bool rk_has_rows(const struct rk_op *op, const char *rows)
{
	for (unsigned i = 0; i < op->result_count; i++)
		if (*rows++ != letter_of(op->results[i]))
			return false;
	if (*rows++ != '=')
		return false;
	for (unsigned i = 0; i < op->source_count; i++)
		if (*rows++ != letter_of(op->sources[i]))
			return false;
	return !*rows;
}

/* The fast versions of one build. */
struct build {
	const struct rk_version *random; /* these replace others when rounding is random */
	const struct rk_version *tables[4];
	rk_chooser_fn *choosers[2];
};

#define BUILD(name)                                                                             \
	{                                                                                       \
		rk_fast_random_##name,                                                          \
			{rk_fast_integers_##name, rk_fast_floats_##name, rk_fast_series_##name, \
			 rk_fast_warp_##name},                                                  \
			{rk_fast_memory_##name, rk_fast_compare_##name},                        \
	}

static const struct build builds[] = {
	[RK_CODE_PORTABLE] = BUILD(portable),
	[RK_CODE_AVX2] = BUILD(avx2),
};

struct chooser {
	enum rk_cpu_code code;
	const struct rk_switches *switches;
	struct rk_map versions; /* the first entry for each opcode */
};

static bool index_table(struct rk_map *index, const struct rk_version *table)
{
	for (const struct rk_version *version = table; version->run; version++) {
		for (const char *word = version->opcodes; *word; word += strspn(word, " ")) {
			size_t length = strcspn(word, " ");
			struct rk_hash key = rk_hash_bytes(word, length);

			if (!rk_map_get(index, key) && !rk_map_put_pointer(index, key, version))
				return false;
			word += length;
		}
	}
	return true;
}

static bool index_build(struct chooser *c)
{
	const struct build *build = &builds[c->code];
	bool ok = !c->switches->random_rounding || index_table(&c->versions, build->random);

	for (size_t i = 0; i < RK_COUNT(build->tables); i++)
		ok &= index_table(&c->versions, build->tables[i]);
	return ok;
}

/* The entries for one opcode follow each other. */
static rk_run_fn *from_tables(const struct chooser *c, const struct rk_op *op, const char *opcode)
{
	size_t length = strlen(opcode);
	const struct rk_version *version =
		rk_map_get_pointer(&c->versions, rk_hash_bytes(opcode, length));

	if (!version || (version->exactness == APPROXIMATE && op->seed) ||
	    (version->exactness != EXACT && op->modifiers & MOD_RANDOM_ROUNDING))
		return NULL;
	for (; version->run && rk_word_in(version->opcodes, ' ', opcode, length); version++)
		if (rk_has_rows(op, version->rows))
			return version->run;
	return NULL;
}

static void run_directed(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	static const unsigned modes[] = {
		[RK_ROUND_ZERO] = _MM_ROUND_TOWARD_ZERO,
		[RK_ROUND_DOWN] = _MM_ROUND_DOWN,
		[RK_ROUND_UP] = _MM_ROUND_UP,
	};
	unsigned usual = _mm_getcsr();

	_mm_setcsr(usual | modes[op->rounding]);
	op->to_nearest(warp, op, mask);
	_mm_setcsr(usual);
}

/* Arithmetic with .rz, .rm or .rp is that with .rn, while the host rounds another way. */
static rk_run_fn *directed(const struct chooser *c, struct rk_op *op)
{
	const char *word = strchr(op->opcode, '.');
	char twin[32];

	if (op->rounding < RK_ROUND_ZERO || op->second || op->modifiers & MOD_RANDOM_ROUNDING ||
	    (op->type != RK_PTX_F32 && op->type != RK_PTX_F64) || op->run || word[1] != 'r')
		return NULL;
	snprintf(twin, sizeof twin, "%.*s.rn%s", (int)(word - op->opcode), op->opcode,
		 word + strlen(".rz"));
	op->to_nearest = from_tables(c, op, twin);
	return op->to_nearest ? run_directed : NULL;
}

static void choose(const struct chooser *c, struct rk_op *op)
{
	const struct build *build = &builds[c->code];
	rk_run_fn *fast = NULL;

	if (c->code != RK_CODE_PLAIN && op->run != rk_run_unsupported && !op->listed) {
		if (!(fast = from_tables(c, op, op->opcode)))
			fast = directed(c, op);
		for (size_t i = 0; !fast && i < RK_COUNT(build->choosers); i++)
			fast = build->choosers[i](op, c->switches);
	}
	if (fast)
		op->run = fast;
	else if (!op->run)
		op->run = rk_run_each_lane;
}

/* Lanes may stand at the target of a branch, and after any op that is not one of these. */
static bool goes_straight_on(const struct rk_op *op)
{
	return rk_is_pure(op) || op->run == rk_run_load || op->run == rk_run_store;
}

static void measure_straight_runs(struct rk_program *program)
{
	struct rk_op *ops = program->ops.items;

	RK_EACH(op, &program->ops)
		op->straight = goes_straight_on(op);
	RK_EACH(op, &program->ops)
		for (size_t i = 0; i < rk_target_count(op); i++)
			if (rk_targets_of(op)[i])
				ops[rk_targets_of(op)[i] - 1].straight = 0;
	for (size_t at = program->ops.count; at-- > 1;)
		if (ops[at - 1].straight && ops[at].straight < UINT16_MAX)
			ops[at - 1].straight += ops[at].straight;
		else
			ops[at - 1].straight = 0;
}

bool rk_is_access(const struct rk_op *op)
{
	return op->run == rk_run_load || op->run == rk_run_store || op->run == rk_run_atomic;
}

static bool is_alike(const struct rk_op *a, const struct rk_op *b)
{
	return a->scale == b->scale && a->sign == b->sign && a->type == b->type &&
	       (a->run != rk_run_atomic || a->source_types[1] == b->source_types[1]) &&
	       (a->run == rk_run_atomic) == (b->run == rk_run_atomic) &&
	       a->result_count + a->source_count == b->result_count + b->source_count;
}

/* Accesses of one size through the same value have the same pattern, and can share it. */
static bool assign_patterns(struct rk_program *program)
{
	struct rk_map latest = {0}; /* the access through each row since it was last set */
	bool ok = true;

	RK_EACH(op, &program->ops) {
		const struct rk_op *before = rk_map_get_pointer(&latest, rk_key(0, op->sources[0]));

		if (rk_is_access(op)) {
			op->pattern = before && is_alike(before, op) ? before->pattern
								     : program->pattern_count++;
			ok &= rk_map_put_pointer(&latest, rk_key(0, op->sources[0]), op);
		}
		for (unsigned i = 0; i < op->result_count; i++)
			rk_map_remove(&latest, rk_key(0, rk_results_of(op)[i]));
	}
	rk_map_free(&latest);
	return ok;
}

bool rk_choose_versions(struct rk_program *program, const struct rk_switches *switches)
{
	enum rk_cpu_code code = program->tuning.code;
	struct chooser c = {code, switches};
	unsigned accesses = 0;
	bool ok = assign_patterns(program) && (code == RK_CODE_PLAIN || index_build(&c));

	measure_straight_runs(program);
	RK_EACH(op, &program->ops) {
		if (!rk_is_pure(op) && op->space != RK_PTX_SHARED)
			op->slot = accesses++ % REGION_SLOTS;
		choose(&c, op);
	}
	for (size_t i = 0; i < RK_COUNT(program->setups); i++)
		RK_EACH(op, &program->setups[i])
			if (!rk_is_access(op))
				choose(&c, op);
	rk_map_free(&c.versions);
	return ok;
}
