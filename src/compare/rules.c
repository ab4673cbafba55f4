#include "compare/rules.h"

#include "image/signature.h"

#include <fnmatch.h>

/* A few runs see only a part of the noise. */
#define NOISE_MARGIN 4

enum fit {
	FITS = 1,
	DOES_NOT_FIT
};

static bool fits_step(struct rk_rules *rules, const struct rk_rule *rule, uint64_t step,
		      const char *symbol)
{
	struct rk_hash key = rk_key(rule->line, rk_hash_text(symbol).low);
	enum fit fit = rk_map_get(&rules->fits, key);

	if (!fit) {
		fit = rk_name_matches(rule->step, symbol, FNM_CASEFOLD) ? FITS : DOES_NOT_FIT;
		rk_map_put(&rules->fits, key, fit);
	}
	return fit == FITS && step >= rule->first_step && step < rule->end_step;
}

/* Only such patterns, so that 'conv*' does not leave out all of a program named convnet. */
static bool fits_library(const char *glob, struct rk_trace *trace, const struct rk_event *event)
{
	const struct rk_kernel *kernel;

	return rk_starts_with(glob, "lib") && event->launch.kernel &&
	       rk_trace_kernel(&kernel, trace, event->launch.kernel, NULL) == 0 &&
	       fnmatch(glob, kernel->library, 0) == 0;
}

/* A step is judged if a later rule takes one of its buffers back in. */
bool rk_is_ignored(struct rk_rules *rules, struct rk_trace *trace, const struct rk_event *event)
{
	bool ignored = false;

	RK_EACH(glob, &rules->ignored)
		if (rk_name_matches(*glob, event->name, 0) || fits_library(*glob, trace, event))
			return true;
	RK_EACH(rule, &rules->list) {
		if (!rule->sets_ignore || (rule->buffer && rule->ignore) ||
		    !rk_has_text(event->name) ||
		    !(fits_step(rules, rule, event->step, event->name) ||
		      fits_library(rule->step, trace, event)))
			continue;
		rule->was_used |= !rule->buffer;
		ignored = rule->ignore;
	}
	return ignored;
}

/* As a glob, out[0] would fit only "out0". */
static bool fits_buffer(const struct rk_rule *rule, const struct rk_region *region)
{
	return !rule->buffer || strcasecmp(rule->buffer, region->name) == 0 ||
	       fnmatch(rule->buffer, region->name, FNM_CASEFOLD) == 0;
}

struct rk_allowance rk_allowance_for(struct rk_rules *rules, uint64_t step, const char *symbol,
				     struct rk_region *region)
{
	struct rk_allowance allowance = {rules->tolerance};
	enum rk_dtype dtype = RK_DTYPE_UNKNOWN;

	RK_EACH(rule, &rules->list) {
		if (!fits_step(rules, rule, step, symbol) || !fits_buffer(rule, region))
			continue;
		rule->was_used = true;
		allowance.tolerance = rule->sets_tolerance ? rule->tolerance : allowance.tolerance;
		allowance.ignored = rule->sets_ignore ? rule->ignore : allowance.ignored;
		dtype = rule->dtype ? rule->dtype : dtype;
	}
	/* No byte may drop out of the comparison. */
	if (dtype && !region->is_tensor && rk_region_size(region) % rk_dtype_size(dtype) == 0 &&
	    rk_retype(region, dtype))
		region->typed_by = RK_TYPED_BY_RULE;
	return allowance;
}

void rk_allow_noise(struct rk_allowance *allowance, const struct rk_noise *noise,
		    const struct rk_region *region)
{
	RK_EACH(spread, &noise->list) {
		if (spread->buffer != region->buffer || spread->offset != region->offset ||
		    region->typed_by == RK_TYPED_BY_RULE || allowance->tolerance.exact)
			continue;
		allowance->run_noise =
			RK_MAX(allowance->run_noise, NOISE_MARGIN * spread->distance);
		if (spread->is_own)
			allowance->own_noise =
				RK_MAX(allowance->own_noise, NOISE_MARGIN * spread->distance);
	}
}

void rk_rules_free(struct rk_rules *rules)
{
	rk_vec_free(&rules->ignored);
	rk_vec_free(&rules->list);
	rk_map_free(&rules->fits);
	rk_arena_free(&rules->arena);
}
