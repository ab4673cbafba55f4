/* Takes one way of differing away from two runs of a kernel, and sees whether they then agree. */
#include "explain/pair.h"

#include <stdio.h>

/* Results agree when this share of the distance between the recordings is left. */
#define LEFT_OVER 0.01

struct experiment {
	const char *cause;
	unsigned needs; /* one of these features, on either side */
	const char *words;
	/* `other` is the device of the other side. */
	void (*apply)(struct rk_switches *switches, const struct rk_switches *other);
};

static void widen_tf32(struct rk_switches *switches, const struct rk_switches *other)
{
	switches->widens_tf32 = true;
}

static void stop_fusing(struct rk_switches *switches, const struct rk_switches *other)
{
	switches->fmad = false;
}

static void split_fma(struct rk_switches *switches, const struct rk_switches *other)
{
	switches->fmad = false;
	switches->splits_fma = true;
}

static void keep_subnormals(struct rk_switches *switches, const struct rk_switches *other)
{
	switches->keeps_subnormals = true;
}

static void make_exact(struct rk_switches *switches, const struct rk_switches *other)
{
	switches->is_exact = true;
}

static void undo_fast_math(struct rk_switches *switches, const struct rk_switches *other)
{
	switches->keeps_subnormals = switches->is_exact = true;
}

static void level_sms(struct rk_switches *switches, const struct rk_switches *other)
{
	switches->sms = RK_MAX(switches->sms, other->sms);
}

static void ascend(struct rk_switches *switches, const struct rk_switches *other)
{
	switches->order = RK_ORDER_ASCENDING;
	switches->atomics_in_rounds = false;
}

/* The least intrusive come first. */
static const struct experiment arithmetic[] = {
	{"sm-count", RK_READS_SM_COUNT, "with the same number of SMs", level_sms},
	{"tf32", RK_HAS_TF32, "with TF32 off", widen_tf32},
	{"fast-math", RK_HAS_FTZ, "with flush to zero off", keep_subnormals},
	{"fast-math", RK_HAS_APPROXIMATIONS, "with approximate instructions made exact",
	 make_exact},
	{"fma", RK_HAS_LOOSE_PRODUCTS, "with fusion off", stop_fusing},
	{"fma", RK_HAS_FMA, "with fusion off, and each fma split", split_fma},
	{"fast-math", RK_HAS_FTZ, "with exact instructions and no flush to zero", undo_fast_math},
};

static const struct experiment same_order = {"atomic-order", RK_HAS_FLOAT_ATOMICS,
					     "with its atomics in ascending order", ascend};

/* A result is NULL for the recording. */
static int measure(struct rk_change *change, const struct rk_kernel_pair *p,
		   const struct rk_result *ref, const struct rk_result *run)
{
	if ((ref && ref->run.state != RK_RAN) || (run && run->run.state != RK_RAN)) {
		*change = p->seen;
		return 0;
	}
	return rk_measure_change(
		change, (struct rk_aftermath){&p->sides[RK_REF], p->regions[RK_REF], ref},
		(struct rk_aftermath){&p->sides[RK_RUN], p->regions[RK_RUN], run}, NULL);
}

/* Against a NaN or an infinity, no distance is a share. */
static bool agrees(const struct rk_change *left, const struct rk_change *seen)
{
	if (!left->tally.count)
		return true;
	if (isinf(seen->tally.errors))
		return left->share <= rk_quick_share(left->region.dtype);
	return rk_dtype_is_float(left->region.dtype) &&
	       left->tally.errors <= LEFT_OVER * LEFT_OVER * seen->tally.errors;
}

static void blame(const struct rk_kernel_pair *p, const struct experiment *e, const char *where,
		  const char *what, const struct rk_change *left)
{
	struct rk_label count = rk_count_label(p->seen.elements);
	struct rk_label rest = {""};

	if (left->tally.count)
		snprintf(rest.text, sizeof rest.text, ", to within %.2g", left->tally.furthest);
	if (p->seen.elements == 1)
		rk_blame(&p->sides[RK_REF], e->cause, 0, "%s in %s, %s matches %s%s", e->words,
			 where, left->region.name, what, rest.text);
	else
		rk_blame(&p->sides[RK_REF], e->cause, 0, "%s in %s, all %s values of %s match %s%s",
			 e->words, where, count.text, left->region.name, what, rest.text);
}

/* An agreement counts only where there was none without the experiment. */
static int judge(const struct rk_kernel_pair *p, const struct experiment *e,
		 const struct rk_result varied[RK_SIDES])
{
	static const struct {
		bool is_varied[RK_SIDES];
		const char *where;
		const char *what;
	} ways[] = {
		{{false, true}, "this run's kernel", "the reference"},
		{{true, false}, "the reference's kernel", "this run"},
		{{true, true}, "both runs' kernels", "each other"},
	};
	struct rk_change before;
	struct rk_change left;
	int rc = 0;

	for (size_t i = 0; i < RK_COUNT(ways); i++) {
		bool ref = ways[i].is_varied[RK_REF];
		bool run = ways[i].is_varied[RK_RUN];

		if ((rc = measure(&before, p, ref ? &p->usual[RK_REF] : NULL,
				  run ? &p->usual[RK_RUN] : NULL)) < 0 ||
		    (rc = measure(&left, p, ref ? &varied[RK_REF] : NULL,
				  run ? &varied[RK_RUN] : NULL)) < 0)
			return rc;
		if (agrees(&left, &p->seen) && !agrees(&before, &p->seen)) {
			blame(p, e, ways[i].where, ways[i].what, &left);
			return 0;
		}
	}
	rk_note_attempt(p->q, "%s, the runs still differ", e->words);
	return 0;
}

static int try_one(const struct rk_kernel_pair *p, const struct experiment *e)
{
	struct rk_result varied[RK_SIDES] = {0};
	int rc = 0;

	if (!p->was_rerun || !((p->sides[RK_REF].features | p->sides[RK_RUN].features) & e->needs))
		return 0;
	RK_EACH_SIDE(side) {
		struct rk_device_spec device = p->sides[side].device;

		e->apply(&device.switches, &p->sides[!side].device.switches);
		if (rc == 0)
			rc = rk_rerun(&varied[side], &p->sides[side], device);
	}
	if (rc == 0)
		rc = judge(p, e, varied);
	RK_EACH_SIDE(side)
		rk_result_free(&varied[side]);
	return rc;
}

int rk_rerun_pair(struct rk_kernel_pair *p)
{
	RK_EACH_SIDE(side) {
		const struct rk_exhibit *s = &p->sides[side];
		int rc = s->obstacle ? 0 : rk_rerun(&p->usual[side], s, s->device);

		if (rc < 0)
			return rc;
		if (s->obstacle || p->usual[side].run.state != RK_RAN) {
			rk_note_attempt(p->q, "to run it again: %s",
					s->obstacle ? s->obstacle
						    : p->usual[side].run.text.message);
			return 0;
		}
	}
	p->was_rerun = true;
	return 0;
}

int rk_try_arithmetic(struct rk_kernel_pair *p)
{
	uint64_t before = p->q->findings;
	int rc = 0;

	for (size_t i = 0; rc == 0 && p->q->findings == before && i < RK_COUNT(arithmetic); i++)
		rc = try_one(p, &arithmetic[i]);
	return rc;
}

int rk_try_same_order(struct rk_kernel_pair *p)
{
	return try_one(p, &same_order);
}

int rk_reproduces_both(bool *reproduces, struct rk_kernel_pair *p)
{
	int rc = 0;

	*reproduces = p->was_rerun;
	RK_EACH_SIDE(side) {
		struct rk_aftermath recorded = {&p->sides[side], p->regions[side]};
		struct rk_aftermath rerun = {&p->sides[side], p->regions[side], &p->usual[side]};
		struct rk_change left;

		if (rc == 0 && *reproduces &&
		    (rc = rk_measure_change(&left, recorded, rerun, NULL)) == 0)
			*reproduces = agrees(&left, &p->seen);
	}
	return rc;
}
