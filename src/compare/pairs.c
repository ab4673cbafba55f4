#include "compare/pairs.h"

#include "trace/tensor.h"

static struct rk_allowance allowance_of(const struct rk_op_rules *rules, struct rk_region *region)
{
	const struct rk_event *event = rules->event;
	struct rk_allowance allowance =
		rk_allowance_for(rules->rules, event->step, event->name, region);

	rk_allow_noise(&allowance, &rules->noise, region);
	return allowance;
}

static struct rk_region region_for(const struct rk_op_rules *rules, const struct rk_tensor *own)
{
	const struct rk_tensors *outputs = &rules->event->op.outputs;
	const struct rk_tensor *namesake = rk_tensor_named(outputs, own->name);

	return rk_region_of(own, namesake ? namesake - outputs->list.items : UINT32_MAX);
}

struct rk_pair *rk_add_pair(struct rk_pairs *pairs, const struct rk_op_rules *rules,
			    const struct rk_tensor *own)
{
	struct rk_pair pair = {region_for(rules, own)};

	pair.allowance = allowance_of(rules, &pair.region);
	return rk_vec_push(&pairs->list, pair) ? &pairs->list.items[pairs->list.count - 1] : NULL;
}

bool rk_is_output_ignored(const struct rk_op_rules *rules, const struct rk_tensor *output)
{
	struct rk_region region = region_for(rules, output);

	return allowance_of(rules, &region).ignored;
}

static void make_misfit(struct rk_pair *pair, struct rk_line words)
{
	pair->misfit = words;
	pair->difference.region = pair->region;
	pair->ruling = RK_WRONG;
	pair->tally = (struct rk_tally){.count = 1, .furthest = INFINITY, .errors = INFINITY};
}

bool rk_fit_pair(struct rk_pair *pair, const struct rk_tensor *expected,
		 const struct rk_tensor *actual)
{
	if (expected->dtype == actual->dtype && rk_shapes_equal(&expected->shape, &actual->shape))
		return true;
	make_misfit(pair, rk_tensor_line(actual));
	return false;
}

bool rk_note_absence(struct rk_pairs *pairs, const struct rk_op_rules *rules,
		     const struct rk_tensor *expected)
{
	uint32_t kind = rules->event->op.kind;
	struct rk_pair *pair;

	if ((kind != RK_OP_MARKED && kind != RK_OP_EXTENSION) || !rk_has_contents(expected) ||
	    rk_is_output_ignored(rules, expected))
		return true;
	if ((pair = rk_add_pair(pairs, rules, expected)))
		make_misfit(pair, (struct rk_line){"absent"});
	return pair;
}

enum rk_ruling rk_worst_ruling(const struct rk_pairs *pairs)
{
	enum rk_ruling worst = RK_EQUAL;

	RK_EACH(pair, &pairs->list)
		worst = RK_MAX(worst, pair->ruling);
	return worst;
}

double rk_pairs_share(const struct rk_pairs *pairs)
{
	double share = 0;

	RK_EACH(pair, &pairs->list)
		share = fmax(share, rk_tally_share(&pair->tally));
	return share;
}

static void describe_pair(struct rk_divergence *d, const struct rk_pair *pair)
{
	d->difference = pair->difference;
	d->opinion = pair->opinion;
	d->has_elements = !pair->misfit.text[0] && !pair->tally.is_estimate;
	if (pair->misfit.text[0])
		rk_error_set(&d->evidence, "here it is %s", pair->misfit.text);
	else
		d->manner = rk_tally_manner(&pair->tally);
}

void rk_describe_pairs(struct rk_divergence *d, const struct rk_pairs *pairs)
{
	enum rk_ruling worst = rk_worst_ruling(pairs);
	size_t count = 0;

	d->kind = RK_DIVERGENCE_VALUES;
	RK_EACH(pair, &pairs->list)
		if (pair->ruling == worst && count++ == 0)
			describe_pair(d, pair);
	d->other_buffers = count - 1;
	if (worst == RK_BY_TF32) {
		d->is_explained = true;
		d->cause = "tf32";
		rk_error_set(&d->evidence,
			     "TF32 was allowed for this op, and its rounding is as large "
			     "as these differences. Turn it off, or accept it by --rules");
	} else if (pairs->no_referee.message[0] && !d->evidence.message[0]) {
		rk_error_set(&d->evidence,
			     "the referee could not run it in float64 (%s). If this is rounding, "
			     "--rtol and --atol set a tolerance",
			     pairs->no_referee.message);
	}
}

void rk_blame_draws(struct rk_divergence *d)
{
	d->is_explained = true;
	rk_error_set(&d->evidence, "from the same state, on the same kind of device, its generator "
				   "draws other numbers");
}

static const char *instability_of(enum rk_ruling ruling)
{
	switch (ruling) {
	case RK_CANCELLED:
		return "is what is left of much larger terms that cancel, so rounding decides it";
	case RK_IMPRECISE:
		return "is imprecise on both sides: they are about as far from the float64 result";
	case RK_TIED:
		return "chooses differently among equal elements";
	case RK_OTHER_SIGNS:
		return "has vectors of other signs, which are just as right";
	case RK_REORDERED:
		return "is in another order, and the op was asked for none";
	default:
		return NULL;
	}
}

void rk_pass_pairs(struct rk_verdict *verdict, const struct rk_event *op,
		   const struct rk_pairs *pairs)
{
	verdict->inexact += rk_worst_ruling(pairs) != RK_EQUAL;
	RK_EACH(pair, &pairs->list)
		if (instability_of(pair->ruling))
			rk_enter_unstable(verdict, op->step, op->name, pair->region.name,
					  instability_of(pair->ruling));
}

void rk_pairs_free(struct rk_pairs *pairs)
{
	RK_EACH(pair, &pairs->list)
		rk_pair_free(pair);
	rk_vec_free(&pairs->list);
	pairs->no_referee.message[0] = '\0';
}
