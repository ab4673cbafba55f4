/* Reads a cause off the differences between two steps: their parameters, code and surroundings. */
#include "explain/pair.h"

#include "compare/arrays.h"
#include "engine/origin.h"
#include "image/ptx_reach.h"

#include <inttypes.h>

static bool follows_sms(uint64_t a, uint64_t a_sms, uint64_t b, uint64_t b_sms)
{
	return a != b && a && a % a_sms == 0 && b % b_sms == 0 && a / a_sms == b / b_sms;
}

void rk_read_parameters(const struct rk_kernel_pair *p)
{
	const struct rk_exhibit *ref = &p->sides[RK_REF];
	const struct rk_exhibit *run = &p->sides[RK_RUN];
	size_t count = RK_MIN(ref->event->launch.params.count, run->event->launch.params.count);

	for (size_t i = 0; ref->card->sms && run->card->sms && i < count; i++) {
		struct rk_bytes a = ref->event->launch.params.items[i];
		struct rk_bytes b = run->event->launch.params.items[i];

		if (a.size != b.size || a.size > sizeof(uint64_t) ||
		    !follows_sms(rk_load(a.data, a.size), ref->card->sms, rk_load(b.data, b.size),
				 run->card->sms))
			continue;
		rk_blame(ref, "sm-count", 0,
			 "param%zu follows the number of SMs: it is %" PRIu64
			 " for %u, and %" PRIu64 " for %u",
			 i, rk_load(a.data, a.size), ref->card->sms, rk_load(b.data, b.size),
			 run->card->sms);
		return;
	}
}

static bool has_same_image(const struct rk_kernel_pair *p)
{
	return rk_hash_equal(p->sides[RK_REF].kernel->record->image.root,
			     p->sides[RK_RUN].kernel->record->image.root);
}

/* ". Between the runs, cuBLAS went from 12.4 to 12.8", for each setting with this prefix. */
static struct rk_error changed_settings(const struct rk_kernel_pair *p, const char *prefix)
{
	struct rk_trace *ref = p->sides[RK_REF].lab->catalog.trace;
	struct rk_trace *run = p->sides[RK_RUN].lab->catalog.trace;
	struct rk_error text = {""};

	RK_EACH(fact, &rk_trace_summary(ref)->facts.list) {
		const char *other = rk_trace_fact(run, fact->name);

		if (rk_starts_with(fact->name, prefix) && other &&
		    !rk_streq(other, rk_trace_fact(ref, fact->name)))
			rk_error_set(&text, "%s%s %.60s went from %.60s to %.60s", text.message,
				     text.message[0] ? "," : ". Between the runs,",
				     fact->name + strlen(prefix), fact->value, other);
	}
	return text;
}

/* NVIDIA's libraries say so in a kernel's name. */
static bool is_named_for_tf32(const struct rk_exhibit *s)
{
	return strstr(s->event->name, "tf32") || strstr(s->event->name, "s1688gemm");
}

/* With no PTX there is no experiment, and only names and versions are left. */
static void read_machine_code(const struct rk_kernel_pair *p)
{
	const struct rk_exhibit *ref = &p->sides[RK_REF];
	const struct rk_exhibit *run = &p->sides[RK_RUN];
	struct rk_error versions = changed_settings(p, "library ");

	if (is_named_for_tf32(ref) != is_named_for_tf32(run) && p->has_values &&
	    p->seen.share <= RK_TF32_SHARE)
		rk_blame(ref, "tf32", 0,
			 "only %s has a kernel that is named for TF32, and the results differ by "
			 "%.2g of their norm, as its rounding would. No experiment could run",
			 is_named_for_tf32(ref) ? "the reference" : "this run", p->seen.share);
	else if (!has_same_image(p) && ref->card->arch == run->card->arch && versions.message[0])
		rk_blame(ref, "library-version", 0,
			 "on one architecture, the runs have other code for it%s. "
			 "No experiment could run",
			 versions.message);
}

static const struct rk_exhibit *side_with_fast_math(const struct rk_kernel_pair *p)
{
	unsigned both = RK_HAS_FTZ | RK_HAS_APPROXIMATIONS;

	RK_EACH_SIDE(side)
		if ((p->sides[side].features & both) == both &&
		    !(p->sides[!side].features & RK_HAS_FTZ))
			return &p->sides[side];
	return NULL;
}

static void blame_code(const struct rk_kernel_pair *p)
{
	static const char shown[] =
		"Run again on the CPU device, each code gives its own run's values";
	const struct rk_exhibit *ref = &p->sides[RK_REF];
	const struct rk_exhibit *fast = side_with_fast_math(p);
	unsigned archs[] = {ref->kernel->ptx_entry->arch, p->sides[RK_RUN].kernel->ptx_entry->arch};

	if (has_same_image(p))
		rk_blame(ref, "arch-branch", 0,
			 "the reference ran the image's code for compute_%u, and this run that for "
			 "compute_%u. %s",
			 archs[RK_REF], archs[RK_RUN], shown);
	else if (fast)
		rk_blame(
			ref, "fast-math", 0,
			"only %s code has the .ftz and .approx instructions of --use_fast_math. %s",
			fast == ref ? "the reference's" : "this run's", shown);
	else if (archs[RK_REF] != archs[RK_RUN])
		rk_blame(ref, "arch-branch", 0,
			 "the reference was built for compute_%u, and this run for compute_%u. %s. "
			 "The source may have changed too%s",
			 archs[RK_REF], archs[RK_RUN], shown,
			 changed_settings(p, "library ").message);
	else
		rk_blame(
			ref, "library-version", 0,
			"the two builds have other code for this kernel, both for compute_%u. %s%s",
			archs[RK_REF], shown, changed_settings(p, "library ").message);
}

int rk_read_code(struct rk_kernel_pair *p)
{
	const struct rk_exhibit *ref = &p->sides[RK_REF];
	const struct rk_exhibit *run = &p->sides[RK_RUN];
	bool reproduces;
	int rc;

	if (!rk_has_own_ptx(ref->kernel) || !rk_has_own_ptx(run->kernel) ||
	    rk_is_vendor_code(ref->kernel)) {
		read_machine_code(p);
		return 0;
	}
	if (!p->was_rerun)
		return 0;
	if ((rc = rk_reproduces_both(&reproduces, p)) < 0)
		return rc;
	if (!reproduces)
		rk_note_attempt(p->q,
				"on the CPU device, a run's own code does not give that run's "
				"values, which points at its card, driver or ptxas");
	else if (rk_hash_equal(rk_ptx_code_hash(ref->ptx, ref->event->name),
			       rk_ptx_code_hash(run->ptx, run->event->name)))
		rk_note_attempt(p->q, "the two runs have the same code for it");
	else
		blame_code(p);
	return 0;
}
