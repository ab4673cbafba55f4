/* Marks spread between the registers of one function until none changes, whatever the branches. */
#include "image/ptx_flow.h"

#include "image/ptx_body.h"
#include "image/ptx_reach.h"

#define LOADED 1 /* from memory. It spreads to the results of an instruction */
/* Marks that still spread after so many passes are taken to reach an address. */
#define MAX_PASSES 256

struct analysis {
	struct rk_ptx_flow *flow;
	const struct rk_ptx_function *function;
	uint8_t *marks; /* for each register */
	bool changed;
};

static unsigned marks_of(const struct analysis *a, const struct rk_ptx_operand *operand)
{
	struct rk_ptx_parts parts = rk_ptx_parts_of(operand);
	unsigned marks = 0;

	RK_EACH(part, &parts)
		marks |= part->kind == RK_OPERAND_REGISTER ? a->marks[part->reg] : 0;
	return marks;
}

static void mark(struct analysis *a, const struct rk_ptx_operand *operand, unsigned marks)
{
	struct rk_ptx_parts parts = rk_ptx_parts_of(operand);

	RK_EACH(part, &parts) {
		if (part->kind != RK_OPERAND_REGISTER)
			continue;
		a->changed |= (marks & ~a->marks[part->reg]) != 0;
		a->marks[part->reg] |= marks;
	}
}

static bool reads_own_param(const struct analysis *a, const struct rk_ptx_insn *insn)
{
	const struct rk_ptx_operand *address = &insn->operands[1];

	return rk_ptx_insn_is(insn, "ld") && address->kind == RK_OPERAND_VARIABLE &&
	       rk_ptx_param_index(a->function, address->variable) >= 0;
}

/* An index is scaled or widened before it is added, and loses the mark there. */
static void follow_pointers(struct analysis *a, const struct rk_ptx_insn *insn)
{
	size_t first = rk_ptx_insn_is(insn, "mad") ? 3 : 1;

	if (RK_PTX_IS_ONE_OF(insn, "ld", "ldu", "atom")) {
		if (!reads_own_param(a, insn) && !rk_ptx_type_is_float(rk_ptx_insn_type(insn)))
			mark(a, &insn->operands[0], LOADED);
	} else if (RK_PTX_IS_ONE_OF(insn, "mov", "selp", "cvta", "add", "sub", "mad", "and", "or",
				    "shfl")) {
		for (size_t i = first; i < insn->operand_count; i++)
			mark(a, &insn->operands[0], marks_of(a, &insn->operands[i]) & LOADED);
	}
}

/* An argument of a call counts as followed. */
static bool follows_loaded_pointer(const struct analysis *a, const struct rk_ptx_insn *insn)
{
	bool passes_it_on = rk_ptx_insn_is(insn, "call") ||
			    (rk_ptx_insn_is(insn, "st") && rk_ptx_insn_has(insn, "param"));
	bool is_private = !rk_ptx_insn_has(insn, "global") &&
			  (rk_ptx_insn_has(insn, "shared") || rk_ptx_insn_has(insn, "local"));

	for (size_t i = 0; !is_private && i < insn->operand_count; i++) {
		const struct rk_ptx_operand *operand = &insn->operands[i];
		bool is_address = operand->is_address && operand->kind == RK_OPERAND_REGISTER;

		if ((is_address || passes_it_on) && marks_of(a, operand) & LOADED)
			return true;
	}
	return false;
}

static void follow(struct analysis *a, const struct rk_ptx_insn *insn)
{
	a->flow->uses_tensor_maps |= rk_ptx_insn_is(insn, "cp") && rk_ptx_insn_has(insn, "tensor");
	a->flow->follows_stored_pointers |= insn->malformed || follows_loaded_pointer(a, insn);
	if (insn->operand_count >= 2 && rk_ptx_insn_has_result(insn))
		follow_pointers(a, insn);
}

static int analyze(struct rk_ptx_flow *flow, struct rk_ptx *ptx,
		   const struct rk_ptx_function *function, struct rk_error *err)
{
	struct analysis a = {flow, function, .changed = true};
	struct rk_ptx_body body;
	int rc = rk_ptx_parse_body(&body, ptx, function, err);

	if (rc < 0)
		return rc;
	if (!(a.marks = calloc(body.registers.count + 1, sizeof *a.marks)))
		rc = rk_no_memory(err);
	for (int pass = 0; rc == 0 && a.changed && pass < MAX_PASSES; pass++) {
		a.changed = false;
		RK_EACH(insn, &body.insns)
			follow(&a, insn);
	}
	flow->follows_stored_pointers |= a.changed;
	free(a.marks);
	rk_ptx_body_free(&body);
	return rc;
}

int rk_ptx_flow(struct rk_ptx_flow *flow, struct rk_ptx *ptx, const char *kernel,
		struct rk_error *err)
{
	struct rk_ptx_reach reach;
	int rc = rk_ptx_reach(&reach, ptx, kernel, err);

	*flow = (struct rk_ptx_flow){0};
	if (rc < 0)
		return rc;
	RK_EACH(function, &reach.functions)
		if (rc == 0 && (*function)->body.size)
			rc = analyze(flow, ptx, *function, err);
	if (rc == 0 && reach.traits & RK_USES_TEXTURES)
		rc = rk_ptx_find_handles(flow, ptx, &reach, err);
	rk_ptx_reach_free(&reach);
	return rc;
}
