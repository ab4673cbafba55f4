#include "explain/exhibit.h"

#include "engine/origin.h"
#include "image/ptx_lex.h"
#include "image/ptx_reach.h"
#include "image/ptx_source.h"

#include <stdarg.h>
#include <stdio.h>

#define MAX_TRIES 3
/* How many times longer a kernel may take while it is checked. */
#define PROBE_SLOWDOWN 10

static unsigned features_of_word(const char *word)
{
	bool is_atomic = rk_starts_with(word, "atom.") || rk_starts_with(word, "red.");
	bool is_float = strstr(word, ".f16") || strstr(word, ".bf16") || strstr(word, ".f32") ||
			strstr(word, ".f64");
	unsigned features = 0;

	if (is_float && (rk_starts_with(word, "fma.") || rk_starts_with(word, "mad.")))
		features |= RK_HAS_FMA;
	if (is_float && rk_starts_with(word, "mul.") && !strstr(word, ".r"))
		features |= RK_HAS_LOOSE_PRODUCTS;
	if (strstr(word, ".ftz"))
		features |= RK_HAS_FTZ;
	if (strstr(word, ".approx") || rk_starts_with(word, "div.full"))
		features |= RK_HAS_APPROXIMATIONS;
	if (strstr(word, ".tf32"))
		features |= RK_HAS_TF32;
	if (is_atomic && is_float && strstr(word, ".add"))
		features |= RK_HAS_FLOAT_ATOMICS | RK_HAS_FLOAT_SUMS;
	/* A loop around a compare-and-swap is how other types are added. */
	if (is_atomic && strstr(word, ".cas"))
		features |= RK_HAS_FLOAT_ATOMICS;
	if (rk_streq(word, "%nsmid"))
		features |= RK_READS_SM_COUNT;
	if (rk_streq(word, "%nctaid.x"))
		features |= RK_READS_GRID_SIZE;
	return features;
}

static unsigned features_of_body(struct rk_ptx_span body)
{
	unsigned features = 0;
	struct rk_lexer lex;
	char word[128];

	for (rk_lex_start(&lex, body, 1, NULL); !rk_lex_done(&lex);) {
		struct rk_token token = rk_lex_next(&lex);

		if (token.kind != RK_TOKEN_WORD)
			continue;
		snprintf(word, sizeof word, "%.*s", (int)token.length, token.text);
		features |= features_of_word(word);
	}
	return features;
}

static int find_features(struct rk_exhibit *s)
{
	struct rk_hash key = rk_key(0, s->kernel->record->id);
	uint64_t known = rk_map_get(&s->lab->features, key);
	struct rk_ptx_reach reach;
	int rc;

	if (known) {
		s->features = known - 1;
		return 0;
	}
	if ((rc = rk_ptx_reach(&reach, s->ptx, s->kernel->record->symbol, s->q->err)) < 0)
		return rc;
	RK_EACH(function, &reach.functions)
		if ((*function)->body.size)
			s->features |= features_of_body((*function)->body);
	rk_ptx_reach_free(&reach);
	return rk_map_put(&s->lab->features, key, s->features + 1) ? 0 : rk_no_memory(s->q->err);
}

static const char *obstacle_to(const struct rk_exhibit *s)
{
	if (s->event->is_summary)
		return "a summary has no data to run it on; record with --level full";
	if (!rk_has_own_ptx(s->kernel) || rk_is_vendor_code(s->kernel))
		return "it has no PTX, so the CPU device cannot check it; build it with PTX, or "
		       "--ignore it";
	if (s->kernel->traits & RK_USES_FUNCTION_POINTERS && !s->card->emulated)
		return "it calls through function pointers, whose recorded values mean nothing in "
		       "another process";
	return NULL;
}

static int find_regions(struct rk_exhibit *s)
{
	int rc = rk_find_regions(&s->regions, s->event, s->kernel->name, &s->kernel->usage,
				 s->q->err);

	if (rc < 0)
		return rc;
	if (!(s->allowances = calloc(s->regions.list.count + 1, sizeof *s->allowances)))
		return rk_no_memory(s->q->err);
	for (size_t i = 0; i < s->regions.list.count; i++)
		s->allowances[i] = rk_allowance_for(s->q->options->rules, s->event->step,
						    s->event->name, &s->regions.list.items[i]);
	return 0;
}

int rk_exhibit_open(struct rk_exhibit *s, struct rk_lab *lab, const struct rk_event *event)
{
	struct rk_error *err = lab->q->err;
	struct rk_target target;
	int rc;

	*s = (struct rk_exhibit){lab, lab->q, event};
	if ((rc = rk_catalog_kernel(&s->kernel, &lab->catalog, event->launch.kernel, err)) < 0 ||
	    (rc = rk_trace_device(&s->card, lab->catalog.trace, event->device, err)) < 0 ||
	    (rc = rk_target_like(&target, s->card, err)) < 0 || (rc = find_regions(s)) < 0)
		return rc;
	s->device = target.spec;
	/* With pages of one byte, the CPU device checks the bounds of each buffer exactly. */
	s->device.switches.page = 1;
	s->device.switches.address_hints = s->device.switches.vmm = true;
	if ((s->obstacle = obstacle_to(s)))
		return 0;
	rc = rk_stored_ptx(&s->ptx, s->kernel->code, s->kernel->ptx_entry, err);
	return rc < 0 ? rc : find_features(s);
}

void rk_exhibit_close(struct rk_exhibit *s)
{
	rk_vec_free(&s->regions.list);
	free(s->allowances);
}

void rk_lab_free(struct rk_lab *lab)
{
	rk_catalog_free(&lab->catalog);
	rk_map_free(&lab->features);
	rk_map_free(&lab->tries);
}

/* How often that was counted before. */
static uint64_t count(const struct rk_exhibit *s, const char *what, uint64_t detail)
{
	struct rk_hash key = rk_key(s->kernel->record->id, rk_mix(rk_hash_text(what).low, detail));
	uint64_t before = rk_map_get(&s->lab->tries, key);

	s->q->verdict->failed |= !rk_map_put(&s->lab->tries, key, before + 1);
	return before;
}

bool rk_may_try(const struct rk_exhibit *s, const char *what, uint64_t detail)
{
	return count(s, what, detail) < MAX_TRIES;
}

bool rk_is_first_time(const struct rk_exhibit *s, const char *what)
{
	return count(s, what, 0) == 0;
}

struct rk_device_spec rk_calm_device(const struct rk_exhibit *s)
{
	struct rk_device_spec device = rk_device_spec_cpu(s->device.profile);

	device.switches.sms = s->device.switches.sms;
	device.switches.fill = 0;
	device.switches.page = 1;
	return device;
}

int rk_add_probe(struct rk_result *result, const struct rk_exhibit *s, unsigned checks,
		 const struct rk_spans *unwritten)
{
	struct rk_inspection *inspection = &result->probe.inspection;

	inspection->checks = checks;
	for (size_t i = 0; i < s->event->buffers.count; i++) {
		const struct rk_buffer *buffer = &s->event->buffers.items[i];

		if (!rk_vec_push(&inspection->areas,
				 (struct rk_area){buffer->address, buffer->size}) ||
		    (unwritten &&
		     !rk_spans_add(&inspection->areas.items[i].unwritten, &unwritten[i])))
			return rk_no_memory(s->q->err);
	}
	return 0;
}

static double time_limit(const struct rk_exhibit *s, bool is_probed)
{
	struct rk_court court = {s->q->options, .worker.device.emulated = true};
	struct rk_hearing hearing = {&court, s->event, s->kernel, s->card};
	bool is_stretched = is_probed && !s->q->options->timeout &&
			    !(rk_may_poll(&hearing) && rk_shares_memory(&hearing));

	return rk_time_limit(&hearing, true) * (is_stretched ? PROBE_SLOWDOWN : 1);
}

int rk_rerun_in(struct rk_result *result, const struct rk_exhibit *s, struct rk_worker *worker)
{
	int rc;

	s->q->verdict->has_emulated = true;
	worker->probe = result->probe.inspection.checks ? &result->probe : NULL;
	rc = rk_worker_run(&result->run, &result->outputs, worker, s->event, RK_CODE_AS_RECORDED,
			   time_limit(s, worker->probe), s->q->err);
	worker->probe = NULL;
	return rc;
}

int rk_rerun(struct rk_result *result, const struct rk_exhibit *s, struct rk_device_spec device)
{
	struct rk_worker worker = {&s->lab->catalog};
	int rc = rk_target_cpu(&worker.target, device, s->q->err);

	if (rc == 0)
		rc = rk_rerun_in(result, s, &worker);
	rk_worker_stop(&worker);
	return rc;
}

void rk_result_free(struct rk_result *result)
{
	rk_outputs_free(&result->outputs);
	rk_inspection_free(&result->probe.inspection);
	*result = (struct rk_result){0};
}

RK_PRINTF(4, 0)
static struct rk_cause word(const struct rk_exhibit *s, const char *cause, uint32_t ptx_line,
			    const char *format, va_list args)
{
	struct rk_line source = ptx_line ? rk_ptx_source(s->ptx, ptx_line) : (struct rk_line){""};
	struct rk_cause found =
		rk_word_cause(s->q, cause, s->event->step, s->kernel->name, format, args);

	found.ptx_line = ptx_line;
	found.source = source.text[0] ? rk_verdict_text(s->q->verdict, source.text) : NULL;
	return found;
}

struct rk_cause rk_charge(const struct rk_exhibit *s, const char *cause, uint32_t ptx_line,
			  const char *format, ...)
{
	struct rk_cause found;
	va_list args;

	va_start(args, format);
	found = word(s, cause, ptx_line, format, args);
	va_end(args);
	return found;
}

void rk_blame(const struct rk_exhibit *s, const char *cause, uint32_t ptx_line, const char *format,
	      ...)
{
	struct rk_cause found;
	va_list args;

	va_start(args, format);
	found = word(s, cause, ptx_line, format, args);
	va_end(args);
	rk_enter_cause(s->q, &found);
}
