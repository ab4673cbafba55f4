/* What a step would do on other cards. */
#include "explain/findings.h"

#include "engine/origin.h"
#include "image/ptx_reach.h"

#include <inttypes.h>

/* A grid that is a multiple of fewer SMs is too likely to be one by chance. */
#define FEWEST_TELLING_SMS 20

static const struct rk_image *image_of(const struct rk_exhibit *s)
{
	return &s->kernel->code->image;
}

/* Limits */

int rk_explain_refusal(const struct rk_exhibit *s)
{
	struct rk_event launch = *s->event;
	struct rk_exhibit bare = *s;
	struct rk_result result = {0};
	int rc;

	/* A launch that is refused needs no data, and a summary has none. */
	launch.buffers.count = launch.views.count = launch.sketches.count = 0;
	launch.excerpt = (struct rk_excerpt){0};
	bare.event = &launch;
	if ((rc = rk_rerun(&result, &bare, s->device)) == 0 && result.run.limit.message[0])
		rk_blame(s, "launch-limit", 0, "the launch was refused with %s: %s",
			 s->event->ending.note, result.run.limit.message);
	rk_result_free(&result);
	return rc;
}

/* A card that cannot load the code is not one that the program was built for. */
static void check_shared_memory(const struct rk_exhibit *s)
{
	uint64_t needed = (uint64_t)s->event->launch.shared + s->kernel->record->static_shared;
	struct rk_buf cards = {0};

	for (const struct rk_profile *p = rk_profiles; p < rk_profiles + rk_profile_count; p++)
		if (needed > p->shared_per_block_kib * RK_KIB &&
		    rk_image_choice(image_of(s), p->arch))
			rk_buf_printf(&cards, "%s%s (%u KiB)", cards.size ? ", " : "", p->card,
				      p->shared_per_block_kib);
	if (cards.size)
		rk_blame(s, "launch-limit", 0,
			 "a block needs %s of shared memory. Unless the program asks for less "
			 "there, the launch fails on these cards, which load its code: %s",
			 rk_size_label(needed).text, rk_buf_text(&cards));
	s->q->verdict->failed |= cards.failed;
	rk_buf_free(&cards);
}

/* Images */

static const struct rk_profile *newer_card_without_code(const struct rk_exhibit *s)
{
	for (const struct rk_profile *p = rk_profiles; p < rk_profiles + rk_profile_count; p++)
		if (p->arch > s->card->arch && !rk_image_choice(image_of(s), p->arch))
			return p;
	return NULL;
}

/* Code that is compiled at run time comes bare, and is made for the card at hand. */
static bool is_built_ahead(const struct rk_exhibit *s)
{
	const struct rk_image *image = image_of(s);

	return image->entries.count && image->entries.items[0].header_size &&
	       !rk_is_vendor_code(s->kernel);
}

void rk_check_image(const struct rk_exhibit *s, const struct rk_device_info *card)
{
	const struct rk_profile *newer = card ? NULL : newer_card_without_code(s);
	unsigned arch = card ? card->arch : (newer ? newer->arch : 0);
	struct rk_buf held = {0};

	if (!arch || !is_built_ahead(s) || rk_image_choice(image_of(s), arch))
		return;
	rk_image_describe(&held, image_of(s));
	rk_name_cause(
		s->q, "no-kernel-image", s->event->step, s->kernel->name,
		"its image has %s, and none of that loads on sm_%u (%s), so each launch fails "
		"there. That holds for every kernel of its file",
		rk_buf_text(&held), arch, card ? card->card : newer->card);
	s->q->verdict->failed |= held.failed;
	rk_buf_free(&held);
}

struct replay {
	bool has_passed;
	bool has_diverged;
	unsigned ptx_arch;
	struct rk_divergence divergence; /* without the verdict's texts */
};

/* A replay can tell other code that is wrong from code that is tuned for another launch. */
static int replay_on(struct replay *replay, const struct rk_exhibit *s,
		     const struct rk_profile *profile)
{
	struct rk_device_spec device = rk_calm_device(s);
	struct rk_replay_options options = *s->q->options;
	struct rk_verdict verdict;
	struct rk_court court = {&options, &verdict, {&s->lab->catalog}};
	struct rk_trial trial = {0};
	int rc;

	device.profile = profile;
	options.progress = NULL;
	rk_verdict_start(&verdict, "");
	if ((rc = rk_target_cpu(&court.worker.target, device, s->q->err)) == 0 &&
	    (rc = rk_worker_start(&court.worker, s->q->err)) == 0)
		rc = rk_judge_step(&trial, &court, s->event, s->q->err);
	*replay = (struct replay){verdict.compared && !verdict.diverged, verdict.diverged,
				  trial.run.kernel.ptx_arch, verdict.first};
	s->q->verdict->failed |= verdict.failed;
	rk_trial_free(&trial);
	rk_worker_stop(&court.worker);
	rk_map_free(&court.diverged_kernels);
	rk_verdict_free(&verdict);
	return rc;
}

static struct rk_error outcome_of(const struct rk_divergence *d)
{
	const struct rk_region *region = &d->difference.region;
	struct rk_element worst = d->difference.worst;
	struct rk_error text;

	if (d->has_elements)
		rk_error_set(&text, "%s[%" PRIu64 "] is %s and not %s", region->name, worst.index,
			     rk_dtype_label(region->dtype, worst.actual).text,
			     rk_dtype_label(region->dtype, worst.expected).text);
	else
		rk_error_set(&text, "it fails with %s", d->error.message);
	return text;
}

static int try_card(const struct rk_exhibit *s, const struct rk_profile *profile)
{
	struct replay abroad;
	struct replay at_home;
	const struct rk_divergence *d = &abroad.divergence;
	int rc = replay_on(&abroad, s, profile);

	if (rc < 0 || !abroad.has_diverged ||
	    (rc = replay_on(&at_home, s, s->device.profile)) < 0 || !at_home.has_passed)
		return rc;
	if (d->cause && rk_streq(d->cause, "launch-limit"))
		rk_blame(s, d->cause, 0, "an emulated %s refuses the launch: %s", profile->card,
			 d->evidence.message);
	else
		rk_blame(s, "arch-branch", 0,
			 "an emulated %s runs the image's code for compute_%u, and there %s. That "
			 "for compute_%u gives the recorded values",
			 profile->card, abroad.ptx_arch, outcome_of(d).message, at_home.ptx_arch);
	return 0;
}

/* Zero when the card does not load it, or would run no PTX that we can read. */
static struct rk_hash code_on(const struct rk_exhibit *s, const struct rk_profile *profile)
{
	const struct rk_image_entry *choice = rk_image_choice(image_of(s), profile->arch);
	const struct rk_image_entry *entry =
		choice ? rk_image_best(image_of(s), RK_CODE_PTX, choice->arch) : NULL;
	struct rk_ptx *ptx = NULL;
	int rc = entry ? rk_stored_ptx(&ptx, s->kernel->code, entry, NULL) : RK_ENOTFOUND;

	s->q->verdict->failed |= rc == RK_ENOMEM;
	if (rc < 0 || !rk_ptx_function(ptx, s->kernel->record->symbol))
		return (struct rk_hash){0};
	return rk_ptx_code_hash(ptx, s->kernel->record->symbol);
}

int rk_try_other_cards(const struct rk_exhibit *s)
{
	uint64_t before = s->q->findings;
	struct rk_map tried = {0};
	int rc = 0;

	if (is_built_ahead(s))
		check_shared_memory(s);
	if (!s->ptx)
		return 0;
	if (!rk_map_put(&tried, rk_ptx_code_hash(s->ptx, s->kernel->record->symbol), 1))
		return rk_no_memory(s->q->err);
	for (size_t i = 0; rc == 0 && s->q->findings == before && i < rk_profile_count; i++) {
		struct rk_hash code = code_on(s, &rk_profiles[i]);

		if (!code.low || rk_map_get(&tried, code))
			continue;
		rc = rk_map_put(&tried, code, 1) ? try_card(s, &rk_profiles[i])
						 : rk_no_memory(s->q->err);
	}
	rk_map_free(&tried);
	return rc;
}

/* The number of SMs */

static int try_special_register(const struct rk_exhibit *s, const struct rk_result *checked,
				unsigned sms)
{
	struct rk_device_spec device = rk_calm_device(s);
	struct rk_result varied = {0};
	struct rk_change change;
	int rc;

	device.switches.sms = sms;
	if ((rc = rk_rerun(&varied, s, device)) == 0 && varied.run.state == RK_RAN &&
	    (rc = rk_largest_change(&change, s, checked, &varied, RK_IN_ANY_BITS, NULL)) == 0 &&
	    rk_is_more_than_rounding(&change))
		rk_blame(s, "sm-count", 0, "it reads %%nsmid. With %u SMs in place of %u, %s", sms,
			 s->card->sms, rk_change_line(&change).text);
	rk_result_free(&varied);
	return rc;
}

static bool write_alike(const struct rk_result *a, const struct rk_result *b, uint32_t buffer)
{
	const struct rk_spans *x = &a->probe.inspection.areas.items[buffer].touch.writes;
	const struct rk_spans *y = &b->probe.inspection.areas.items[buffer].touch.writes;

	return x->list.count && x->list.count == y->list.count &&
	       memcmp(x->list.items, y->list.items, x->list.count * sizeof *x->list.items) == 0;
}

/*
 * A kernel that writes the same elements on another grid is made for any grid. Partial results,
 * of which there is one for each block, and totals say nothing.
 */
static int compare_grids(const struct rk_exhibit *s, const struct rk_result *checked,
			 const struct rk_result *varied, uint32_t blocks)
{
	uint32_t usual = s->event->launch.grid[0];
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < s->regions.list.count; i++) {
		struct rk_change change;

		if (!write_alike(checked, varied, s->regions.list.items[i].buffer))
			continue;
		rc = rk_measure_change(&change, (struct rk_aftermath){s, i, checked},
				       (struct rk_aftermath){s, i, varied}, NULL);
		if (rc == 0 && change.tally.count > usual && rk_is_more_than_rounding(&change)) {
			rk_blame(s, "sm-count", 0,
				 "its grid is %u times the card's %u SMs. With the %u blocks of "
				 "another card it writes the same elements, but %s",
				 usual / s->card->sms, s->card->sms, blocks,
				 rk_change_line(&change).text);
			break;
		}
	}
	return rc;
}

static int try_other_grid(const struct rk_exhibit *s, const struct rk_result *checked, unsigned sms)
{
	struct rk_event launch = *s->event;
	struct rk_exhibit other = *s;
	struct rk_result varied = {0};
	int rc;

	launch.launch.grid[0] = launch.launch.grid[0] / s->card->sms * sms;
	other.event = &launch;
	if ((rc = rk_add_probe(&varied, s, RK_CHECK_HAZARDS, NULL)) == 0 &&
	    (rc = rk_rerun(&varied, &other, rk_calm_device(s))) == 0 && varied.run.state == RK_RAN)
		rc = compare_grids(s, checked, &varied, launch.launch.grid[0]);
	rk_result_free(&varied);
	return rc;
}

/* With atomics, a grid decides their order, and with a power of two it is any other's multiple. */
static bool may_follow_sms(const struct rk_exhibit *s)
{
	unsigned sms = s->card->sms;

	return s->features & RK_READS_GRID_SIZE && !(s->kernel->traits & RK_USES_ATOMICS) &&
	       sms >= FEWEST_TELLING_SMS && sms & (sms - 1) && s->event->launch.grid[0] % sms == 0;
}

int rk_try_other_sm_count(const struct rk_exhibit *s, const struct rk_result *checked, unsigned sms)
{
	if (!sms || sms > RK_MAX_SMS || sms == s->card->sms || s->kernel->traits & RK_USES_CLOCK ||
	    s->event->excerpt.blocks.count)
		return 0;
	if (s->features & RK_READS_SM_COUNT)
		return try_special_register(s, checked, sms);
	return may_follow_sms(s) ? try_other_grid(s, checked, sms) : 0;
}
