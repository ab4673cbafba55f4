/*
 * Finds the parameters that a kernel uses as texture or surface objects. Each register, and each
 * word of a local variable or a parameter, gets the set of values that it may hold. The sets grow
 * until none changes, whatever the branches and whoever the caller. So a handle is followed through
 * calls and through the stack, where -G keeps it.
 */
#include "image/ptx_flow.h"

#include "image/ptx_body.h"
#include "image/ptx_reach.h"

#define WORD ((int64_t)sizeof(uint64_t))
#define ANYWHERE (-1) /* as an offset */
/* A set of this size takes no more exact addresses, so a pointer that a loop moves comes to rest.
 */
#define MANY_VALUES 32
#define MAX_PASSED_BYTES (32 * RK_KIB) /* as much as a kernel can be given */
/* The search gives up after so much work, counted in comparisons of two values. */
#define MAX_WORK (1 << 28)
#define WORK_OF_LOOKUP 8
#define WORK_OF_NEW_SET 256

enum kind {
	UNKNOWN,
	ZERO,
	GIVEN,	 /* a word of the kernel's parameters, as it was passed */
	ADDRESS, /* within a local variable or a parameter */
};

struct value {
	enum kind kind;
	const struct rk_ptx_variable *variable;
	int64_t offset;
};

struct set {
	RK_VEC(struct value) values;
};

struct routine {
	const struct rk_ptx_function *function;
	struct rk_ptx_body body;
};

struct search {
	struct rk_ptx_flow *flow;
	const struct rk_ptx_function *kernel;
	RK_VEC(struct routine) routines;
	const struct routine *current;
	struct rk_map sets;
	struct set escaped; /* into memory or code that we do not follow */
	struct set spare;   /* stands in when memory runs out */
	bool has_settled;   /* once, so a set that is still empty was filled in a way we miss */
	uint64_t work;
	bool changed;
	bool failed;
};

static const struct value unknown = {UNKNOWN};

static bool goes_on(const struct search *s)
{
	return !s->failed && s->work < MAX_WORK;
}

static struct set *set_of(struct search *s, const void *owner, int64_t place)
{
	struct rk_hash key = rk_key((uintptr_t)owner, place);
	struct set *set = rk_map_get_pointer(&s->sets, key);

	s->work += set ? WORK_OF_LOOKUP : WORK_OF_NEW_SET;
	if (set || ((set = calloc(1, sizeof *set)) && rk_map_put_pointer(&s->sets, key, set)))
		return set;
	free(set);
	s->failed = true;
	return &s->spare;
}

static bool holds(const struct set *set, struct value value)
{
	RK_EACH(each, &set->values)
		if (each->kind == value.kind && each->variable == value.variable &&
		    each->offset == value.offset)
			return true;
	return false;
}

static void add(struct search *s, struct set *set, struct value value)
{
	s->work += 1 + set->values.count;
	if (value.kind == ADDRESS && set->values.count >= MANY_VALUES && !holds(set, value))
		value.offset = ANYWHERE;
	if (holds(set, value))
		return;
	s->changed = true;
	s->failed |= !rk_vec_push(&set->values, value);
}

static void add_all(struct search *s, struct set *to, const struct set *from)
{
	for (size_t i = 0; i < from->values.count && goes_on(s); i++)
		add(s, to, from->values.items[i]);
}

static bool is_followed(const struct rk_ptx_variable *variable)
{
	return variable->space == RK_PTX_LOCAL || variable->space == RK_PTX_PARAM;
}

/* An operand that is no register gets a set of its own. */
static struct set *values_of(struct search *s, const struct rk_ptx_operand *operand)
{
	struct set *set;

	if (operand->kind == RK_OPERAND_REGISTER)
		return set_of(s, s->current->function, operand->reg);
	set = set_of(s, operand, 0);
	if (operand->kind == RK_OPERAND_VARIABLE && is_followed(operand->variable))
		add(s, set, (struct value){ADDRESS, operand->variable});
	else if (operand->kind == RK_OPERAND_LITERAL && !operand->literal.bits)
		add(s, set, (struct value){ZERO});
	else
		add(s, set, unknown);
	return set;
}

static struct value moved(struct value value, int64_t distance)
{
	if (value.kind != ADDRESS)
		return distance ? unknown : value;
	if (value.offset != ANYWHERE)
		value.offset = (int64_t)((uint64_t)value.offset + distance);
	if ((uint64_t)value.offset >= value.variable->size)
		value.offset = ANYWHERE;
	return value;
}

static void add_moved(struct search *s, struct set *to, const struct set *from, int64_t distance)
{
	for (size_t i = 0; i < from->values.count && goes_on(s); i++)
		add(s, to, moved(from->values.items[i], distance));
}

static bool is_a_word(struct value place)
{
	return place.kind == ADDRESS && place.offset % WORD == 0;
}

static void load_word(struct search *s, struct set *to, struct value place)
{
	if (!is_a_word(place)) {
		add(s, to, unknown);
	} else if (rk_ptx_param_index(s->kernel, place.variable) >= 0) {
		add(s, to, (struct value){GIVEN, place.variable, place.offset});
	} else {
		const struct set *word = set_of(s, place.variable, place.offset);

		if (s->has_settled && !word->values.count)
			add(s, to, unknown);
		add_all(s, to, word);
		add_all(s, to, set_of(s, place.variable, ANYWHERE));
	}
}

static void store_word(struct search *s, struct value place, const struct set *from)
{
	if (place.kind != ADDRESS)
		add_all(s, &s->escaped, from);
	else
		add_all(s, set_of(s, place.variable, is_a_word(place) ? place.offset : ANYWHERE),
			from);
}

/* Part of a word spoils it. One with an unknown index is taken to stay within its own array. */
static void store_part(struct search *s, struct value place)
{
	if (place.kind == ADDRESS && place.offset != ANYWHERE)
		add(s, set_of(s, place.variable, place.offset - place.offset % WORD), unknown);
}

static void load_or_store(struct search *s, const struct rk_ptx_insn *insn, bool loads)
{
	const struct rk_ptx_operand *address = &insn->operands[loads];
	struct rk_ptx_parts data = rk_ptx_parts_of(&insn->operands[!loads]);
	int64_t size = rk_ptx_type_bits(rk_ptx_insn_type(insn)) / 8;
	struct set *places = values_of(s, address);

	if (s->has_settled && !places->values.count)
		add(s, places, unknown);
	for (size_t i = 0; i < data.count; i++) {
		struct set *set = values_of(s, &data.items[i]);

		for (size_t k = 0; k < places->values.count && goes_on(s); k++) {
			struct value place = moved(places->values.items[k],
						   (int64_t)(address->offset + i * size));

			if (loads)
				load_word(s, set, size == WORD ? place : unknown);
			else if (size == WORD)
				store_word(s, place, set);
			else
				store_part(s, place);
		}
	}
}

/* The result is no handle, but may point anywhere into what its sources point to. */
static void compute(struct search *s, const struct rk_ptx_insn *insn, struct set *result)
{
	add(s, result, unknown);
	for (size_t i = 1; i < insn->operand_count; i++) {
		const struct set *source = values_of(s, &insn->operands[i]);

		for (size_t k = 0; k < source->values.count && goes_on(s); k++) {
			struct value value = source->values.items[k];

			if (value.kind == ADDRESS)
				add(s, result, (struct value){ADDRESS, value.variable, ANYWHERE});
		}
	}
}

/* The compiler writes `or` for a sum that cannot carry. */
static bool adds_a_constant(const struct rk_ptx_insn *insn)
{
	return (rk_ptx_insn_is(insn, "add") || rk_ptx_insn_is(insn, "or")) &&
	       insn->operand_count == 3 && insn->operands[2].kind == RK_OPERAND_LITERAL;
}

static void assign(struct search *s, const struct rk_ptx_insn *insn, struct set *result)
{
	const struct rk_ptx_operand *sources = &insn->operands[1];

	if (rk_ptx_insn_is(insn, "mov") || rk_ptx_insn_is(insn, "cvta")) {
		add_moved(s, result, values_of(s, sources), sources->offset);
	} else if (rk_ptx_insn_is(insn, "selp") && insn->operand_count > 2) {
		add_all(s, result, values_of(s, &sources[0]));
		add_all(s, result, values_of(s, &sources[1]));
	} else if (adds_a_constant(insn)) {
		add_moved(s, result, values_of(s, sources), (int64_t)sources[1].literal.bits);
	} else {
		compute(s, insn, result);
	}
}

static void assign_results(struct search *s, const struct rk_ptx_insn *insn)
{
	struct rk_ptx_parts results = rk_ptx_parts_of(&insn->operands[0]);

	RK_EACH(result, &results) {
		if (result->kind != RK_OPERAND_REGISTER)
			continue;
		if (results.count == 1 && insn->operand_count > 1 &&
		    rk_ptx_type_bits(s->current->body.registers.items[result->reg]) == 8 * WORD)
			assign(s, insn, values_of(s, result));
		else
			add(s, values_of(s, result), unknown);
	}
}

/* Either may be NULL, for one that we cannot see. */
static void pass(struct search *s, const struct rk_ptx_variable *to,
		 const struct rk_ptx_variable *from)
{
	uint64_t size = from ? from->size : to ? to->size : 0;

	for (int64_t at = 0; (uint64_t)at < RK_MIN(size, MAX_PASSED_BYTES) && goes_on(s);
	     at += WORD)
		load_word(s, to ? set_of(s, to, at) : &s->escaped,
			  from ? (struct value){ADDRESS, from, at} : unknown);
}

/* An argument or a result in a register is not followed. */
static const struct rk_ptx_variable *
variable_in(struct search *s, const struct rk_ptx_operand *operand, bool is_result)
{
	if (operand->kind == RK_OPERAND_VARIABLE)
		return operand->variable;
	if (is_result)
		add(s, values_of(s, operand), unknown);
	else
		add_all(s, &s->escaped, values_of(s, operand));
	return NULL;
}

/* A call through a pointer may reach any function with so many parameters. */
static void call_any(struct search *s, size_t count)
{
	s->work += s->routines.count * (1 + count);
	RK_EACH(routine, &s->routines)
		for (size_t i = 0; routine->function->params.count == count && i < count; i++)
			pass(s, routine->function->params.items[i], NULL);
}

static struct rk_ptx_parts list_at(const struct rk_ptx_insn *insn, size_t index)
{
	if (index < insn->operand_count && insn->operands[index].kind == RK_OPERAND_LIST)
		return rk_ptx_parts_of(&insn->operands[index]);
	return (struct rk_ptx_parts){0};
}

static void call(struct search *s, const struct rk_ptx_insn *insn)
{
	size_t at = insn->operand_count > 1 && insn->operands[0].kind == RK_OPERAND_LIST;
	const struct rk_ptx_operand *target = &insn->operands[at];
	struct rk_ptx_parts results = at ? list_at(insn, 0) : (struct rk_ptx_parts){0};
	struct rk_ptx_parts arguments = list_at(insn, at + 1);
	struct rk_ptx_function callee = {0};

	if (target->kind != RK_OPERAND_FUNCTION)
		call_any(s, arguments.count);
	else if (target->function->body.size)
		callee = *target->function;
	for (size_t i = 0; i < arguments.count; i++)
		pass(s, i < callee.params.count ? callee.params.items[i] : NULL,
		     variable_in(s, &arguments.items[i], false));
	for (size_t i = 0; i < results.count; i++)
		pass(s, variable_in(s, &results.items[i], true),
		     i < callee.results.count ? callee.results.items[i] : NULL);
}

static void follow(struct search *s, const struct rk_ptx_insn *insn)
{
	if (insn->operand_count == 2 && (rk_ptx_insn_is(insn, "ld") || rk_ptx_insn_is(insn, "st")))
		load_or_store(s, insn, rk_ptx_insn_is(insn, "ld"));
	else if (insn->operand_count && rk_ptx_insn_is(insn, "call"))
		call(s, insn);
	else if (rk_ptx_insn_has_result(insn))
		assign_results(s, insn);
}

static void note_handle(struct rk_ptx_flow *flow, struct rk_handle_use use)
{
	for (unsigned i = 0; i < flow->handle_count; i++)
		if (flow->handles[i].param == use.param && flow->handles[i].offset == use.offset)
			return;
	if (flow->handle_count == RK_MAX_HANDLES)
		flow->has_loose_handles = true;
	else
		flow->handles[flow->handle_count++] = use;
}

static void note_handles(struct search *s, const struct set *set, bool is_surface)
{
	s->flow->has_loose_handles |= !set->values.count;
	s->work += set->values.count * (1 + s->escaped.values.count);
	RK_EACH(value, &set->values) {
		if (value->kind == GIVEN)
			note_handle(s->flow, (struct rk_handle_use){
						     rk_ptx_param_index(s->kernel, value->variable),
						     value->offset, is_surface});
		if (value->kind != ZERO)
			s->flow->has_loose_handles |=
				value->kind != GIVEN || holds(&s->escaped, *value);
	}
}

static void look_for_use(struct search *s, const struct rk_ptx_insn *insn)
{
	bool is_surface = RK_PTX_IS_ONE_OF(insn, "suld", "sust", "sured", "suq");

	if (!is_surface && !RK_PTX_IS_ONE_OF(insn, "tex", "tld4", "txq"))
		return;
	s->flow->has_loose_handles |= insn->malformed;
	for (size_t i = 0; i < insn->operand_count; i++)
		if (insn->operands[i].is_address)
			note_handles(s, values_of(s, rk_ptx_parts_of(&insn->operands[i]).items),
				     is_surface);
}

static void visit_all(struct search *s, void (*visit)(struct search *, const struct rk_ptx_insn *))
{
	RK_EACH(routine, &s->routines) {
		s->current = routine;
		RK_EACH(insn, &routine->body.insns)
			if (goes_on(s))
				visit(s, insn);
		s->work += routine->body.insns.count * WORK_OF_LOOKUP;
	}
}

static void settle(struct search *s)
{
	do {
		s->changed = false;
		visit_all(s, follow);
	} while (s->changed && goes_on(s));
}

static int add_routine(struct search *s, struct rk_ptx *ptx, const struct rk_ptx_function *function,
		       struct rk_error *err)
{
	struct routine routine = {function};
	int rc = rk_ptx_parse_body(&routine.body, ptx, function, err);

	if (rc < 0 || rk_vec_push(&s->routines, routine))
		return rc;
	rk_ptx_body_free(&routine.body);
	return rk_no_memory(err);
}

static void free_search(struct search *s)
{
	for (size_t i = 0; i < s->sets.capacity; i++) {
		struct set *set = (struct set *)(uintptr_t)s->sets.slots[i].value;

		if (set)
			rk_vec_free(&set->values);
		free(set);
	}
	RK_EACH(routine, &s->routines)
		rk_ptx_body_free(&routine->body);
	rk_vec_free(&s->routines);
	rk_vec_free(&s->escaped.values);
	rk_vec_free(&s->spare.values);
	rk_map_free(&s->sets);
}

int rk_ptx_find_handles(struct rk_ptx_flow *flow, struct rk_ptx *ptx,
			const struct rk_ptx_reach *reach, struct rk_error *err)
{
	struct search s = {flow, reach->functions.items[0]};
	int rc = 0;

	RK_EACH(function, &reach->functions)
		if (rc == 0 && (*function)->body.size)
			rc = add_routine(&s, ptx, *function, err);
	if (rc == 0) {
		settle(&s);
		s.has_settled = true;
		settle(&s);
		visit_all(&s, look_for_use);
		flow->has_loose_handles |= !goes_on(&s);
	}
	free_search(&s);
	return s.failed ? rk_no_memory(err) : rc;
}
