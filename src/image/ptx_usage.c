/*
 * Two facts are spread along moves and address arithmetic until nothing changes, whatever the
 * control flow: which pointers a register may derive from, and what kind of instruction made its
 * value. A store then ties the second to the first. The store's own type says too little: halves
 * are stored as u16, and floats often as b32.
 */
#include "image/ptx_usage.h"

#include "base/util.h"
#include "image/ptx_body.h"

#define MAX_POINTERS 64
#define MAX_PASSES 16

struct fact {
	uint64_t pointers; /* bit set of indexes into usage->pointers */
	unsigned made_as;  /* bit set of enum rk_dtype */
};

struct analysis {
	struct rk_ptx_usage *usage;
	const struct rk_ptx_function *kernel;
	struct fact *facts; /* for each register */
	bool changed;
	bool failed;
};

static unsigned dtype_bit(enum rk_ptx_type type)
{
	static const enum rk_dtype dtypes[RK_PTX_TYPE_COUNT] = {
		[RK_PTX_U8] = RK_U8,	 [RK_PTX_S8] = RK_I8,	  [RK_PTX_U16] = RK_U16,
		[RK_PTX_S16] = RK_I16,	 [RK_PTX_U32] = RK_U32,	  [RK_PTX_S32] = RK_I32,
		[RK_PTX_U64] = RK_U64,	 [RK_PTX_S64] = RK_I64,	  [RK_PTX_F16] = RK_F16,
		[RK_PTX_F16X2] = RK_F16, [RK_PTX_BF16] = RK_BF16, [RK_PTX_BF16X2] = RK_BF16,
		[RK_PTX_F32] = RK_F32,	 [RK_PTX_TF32] = RK_F32,  [RK_PTX_F64] = RK_F64,
	};

	return dtypes[type] ? 1U << dtypes[type] : 0;
}

static bool same_origin(struct rk_pointer_origin a, struct rk_pointer_origin b)
{
	if (a.kind != b.kind)
		return false;
	if (a.kind == RK_FROM_GLOBAL)
		return rk_streq(a.global, b.global);
	return a.kind == RK_FROM_MEMORY || (a.param == b.param && a.offset == b.offset);
}

static uint64_t pointer_bit(struct analysis *a, struct rk_pointer_origin origin)
{
	size_t count = a->usage->pointers.count;

	for (size_t i = 0; i < count; i++)
		if (same_origin(a->usage->pointers.items[i].origin, origin))
			return (uint64_t)1 << i;
	if (count == MAX_POINTERS)
		return 0;
	if (!rk_vec_push(&a->usage->pointers, (struct rk_pointer_use){.origin = origin})) {
		a->failed = true;
		return 0;
	}
	return (uint64_t)1 << count;
}

static struct fact fact_of(struct analysis *a, const struct rk_ptx_operand *operand)
{
	struct rk_ptx_parts parts = rk_ptx_parts_of(operand);
	struct fact fact = {0};

	RK_EACH(part, &parts) {
		if (part->kind == RK_OPERAND_REGISTER) {
			fact.pointers |= a->facts[part->reg].pointers;
			fact.made_as |= a->facts[part->reg].made_as;
		} else if (part->kind == RK_OPERAND_VARIABLE &&
			   (part->variable->space == RK_PTX_GLOBAL ||
			    part->variable->space == RK_PTX_CONST)) {
			struct rk_pointer_origin origin = {.kind = RK_FROM_GLOBAL,
							   .global = part->variable->name};

			fact.pointers |= pointer_bit(a, origin);
		}
	}
	return fact;
}

static void learn(struct analysis *a, const struct rk_ptx_operand *operand, struct fact fact)
{
	struct fact *known;

	if (operand->kind != RK_OPERAND_REGISTER)
		return;
	known = &a->facts[operand->reg];
	a->changed |= (fact.pointers & ~known->pointers) || (fact.made_as & ~known->made_as);
	known->pointers |= fact.pointers;
	known->made_as |= fact.made_as;
}

static struct rk_pointer_origin origin_of_load(const struct analysis *a,
					       const struct rk_ptx_operand *address, size_t element)
{
	int param = address->kind == RK_OPERAND_VARIABLE
			    ? rk_ptx_param_index(a->kernel, address->variable)
			    : -1;

	if (param < 0)
		return (struct rk_pointer_origin){.kind = RK_FROM_MEMORY};
	return (struct rk_pointer_origin){.kind = RK_FROM_PARAM,
					  .param = param,
					  .offset = address->offset + element * sizeof(uint64_t)};
}

static void follow_load(struct analysis *a, const struct rk_ptx_insn *insn, enum rk_ptx_type type)
{
	struct rk_ptx_parts results = rk_ptx_parts_of(&insn->operands[0]);

	for (size_t i = 0; i < results.count; i++) {
		struct fact fact = {0};

		if (rk_ptx_type_is_float(type))
			fact.made_as = dtype_bit(type);
		else if (rk_ptx_type_bits(type) == 64)
			fact.pointers = pointer_bit(a, origin_of_load(a, &insn->operands[1], i));
		learn(a, &results.items[i], fact);
	}
}

/* How many sources, from the first, may pass through unchanged. */
static size_t copied_sources(const struct rk_ptx_insn *insn)
{
	if (rk_ptx_insn_is(insn, "selp") || rk_ptx_insn_is(insn, "prmt"))
		return 2;
	return rk_ptx_insn_is(insn, "mov") || rk_ptx_insn_is(insn, "shfl") ||
	       rk_ptx_insn_is(insn, "cvta");
}

/* The first type that a conversion to fp8 names is that of its source. */
static bool makes_fp8(const struct rk_ptx_insn *insn)
{
	return rk_ptx_insn_has(insn, "satfinite") &&
	       (rk_ptx_insn_has(insn, "e4m3x2") || rk_ptx_insn_has(insn, "e5m2x2"));
}

static void follow(struct analysis *a, const struct rk_ptx_insn *insn)
{
	enum rk_ptx_type type = makes_fp8(insn) ? RK_PTX_U8 : rk_ptx_insn_type(insn);
	struct rk_ptx_parts results = rk_ptx_parts_of(&insn->operands[0]);
	size_t copied = copied_sources(insn);
	bool keeps_pointers = copied || rk_ptx_insn_is(insn, "add") ||
			      rk_ptx_insn_is(insn, "sub") || rk_ptx_insn_is(insn, "mad") ||
			      rk_ptx_insn_is(insn, "and");
	struct fact fact = {0};

	if (rk_ptx_insn_is(insn, "ld") || rk_ptx_insn_is(insn, "ldu")) {
		follow_load(a, insn, type);
		return;
	}
	if (!copied || rk_ptx_type_is_float(type))
		fact.made_as = dtype_bit(type);
	for (size_t i = 1; i < insn->operand_count; i++) {
		struct fact source = fact_of(a, &insn->operands[i]);

		fact.pointers |= keeps_pointers ? source.pointers : 0;
		fact.made_as |= i <= copied ? source.made_as : 0;
	}
	RK_EACH(result, &results)
		learn(a, result, fact);
}

static void note_access(struct analysis *a, const struct rk_ptx_insn *insn)
{
	bool is_load = rk_ptx_insn_is(insn, "ld") || rk_ptx_insn_is(insn, "wmma.load");
	bool is_store = rk_ptx_insn_is(insn, "st");
	const struct rk_ptx_operand *address = &insn->operands[rk_ptx_insn_has_result(insn)];
	enum rk_ptx_type type = rk_ptx_insn_type(insn);
	unsigned dtypes = dtype_bit(type);
	uint64_t pointers;

	if (!address->is_address || rk_ptx_insn_has(insn, "shared") ||
	    rk_ptx_insn_has(insn, "local") || rk_ptx_insn_has(insn, "param"))
		return;
	if (is_store && !rk_ptx_type_is_float(type)) {
		unsigned made_as = fact_of(a, &insn->operands[1]).made_as;
		unsigned floats = 1U << RK_F16 | 1U << RK_BF16 | 1U << RK_F32 | 1U << RK_F64;

		/* An integer register may be wider than the store, so only floats overrule it. */
		dtypes = made_as & floats ? made_as : dtypes;
	}
	pointers = fact_of(a, address).pointers;
	for (size_t i = 0; i < a->usage->pointers.count; i++) {
		struct rk_pointer_use *use = &a->usage->pointers.items[i];

		if (pointers >> i & 1)
			*(is_load ? &use->loaded : &use->stored) |= dtypes;
	}
}

int rk_ptx_usage(struct rk_ptx_usage *usage, struct rk_ptx *ptx, const char *kernel,
		 struct rk_error *err)
{
	struct analysis a = {.usage = usage, .changed = true};
	struct rk_ptx_function *function;
	struct rk_ptx_body body;
	int rc;

	*usage = (struct rk_ptx_usage){0};
	if ((rc = rk_ptx_find_kernel(&function, ptx, kernel, err)) < 0 ||
	    (rc = rk_ptx_parse_body(&body, ptx, function, err)) < 0)
		return rc;
	a.kernel = function;
	a.facts = calloc(body.registers.count + 1, sizeof *a.facts);
	for (int pass = 0; a.facts && a.changed && pass < MAX_PASSES; pass++) {
		a.changed = false;
		RK_EACH(insn, &body.insns)
			if (insn->operand_count >= 2 && rk_ptx_insn_has_result(insn))
				follow(&a, insn);
	}
	RK_EACH(insn, &body.insns)
		if (a.facts && insn->operand_count >= 2)
			note_access(&a, insn);
	if (!a.facts || a.failed) {
		rk_ptx_usage_free(usage);
		rc = rk_no_memory(err);
	}
	free(a.facts);
	rk_ptx_body_free(&body);
	return rc;
}

void rk_ptx_usage_free(struct rk_ptx_usage *usage)
{
	rk_vec_free(&usage->pointers);
}

enum rk_dtype rk_ptx_usage_dtype(const struct rk_ptx_usage *usage, struct rk_pointer_origin origin)
{
	RK_EACH(use, &usage->pointers) {
		unsigned dtypes = use->stored ? use->stored : use->loaded;

		if (same_origin(use->origin, origin) && __builtin_popcount(dtypes) == 1)
			return __builtin_ctz(dtypes);
	}
	return RK_DTYPE_UNKNOWN;
}
