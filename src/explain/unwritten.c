/*
 * Fills unwritten memory in several ways, to see what a kernel makes of it. Healthy code drops such
 * values, or passes them on with the padding of a struct or of an array.
 */
#include "explain/findings.h"

/* Copied bytes that come in runs shorter than this are the padding of structs. */
#define PADDING_BYTES 16
/* The end of an array that is rounded up to whole vectors, or to a warp. */
#define TAIL_BYTES 128

/* Zero, a large number, and NaN or -1. Each hides in other code. */
static const uint8_t fills[] = {0x00, 0x7b, 0xff};

struct trial {
	const struct rk_exhibit *exhibit;
	const struct rk_result *checked;
	const struct rk_hazard *read;
	struct rk_spans *unwritten; /* for each buffer */
	struct rk_result results[RK_COUNT(fills)];
};

static int run_filled(struct trial *t, size_t fill)
{
	struct rk_device_spec device = rk_calm_device(t->exhibit);
	int rc = rk_add_probe(&t->results[fill], t->exhibit, RK_CHECK_HAZARDS, t->unwritten);

	t->results[fill].probe.fills = true;
	device.switches.fill = fills[fill];
	return rc < 0 ? rc : rk_rerun(&t->results[fill], t->exhibit, device);
}

/* What the kernel has not written still holds the fill, and is no result. */
static bool drop_written(struct trial *t)
{
	struct rk_spans *unwritten = t->unwritten;
	bool ok = true;

	RK_EACH(area, &t->results[0].probe.inspection.areas) {
		ok = ok && rk_spans_remove(unwritten, &area->touch.writes) &&
		     rk_spans_remove(unwritten, &area->touch.updates);
		unwritten++;
	}
	return ok;
}

static int list_changes(struct rk_changed_bytes *changed, const struct trial *t, size_t fill,
			uint32_t buffer)
{
	const struct rk_exhibit *s = t->exhibit;
	int rc = 0;

	*changed = (struct rk_changed_bytes){fills[0], fills[fill]};
	for (size_t i = 0; rc == 0 && i < s->regions.list.count; i++)
		if (s->regions.list.items[i].buffer == buffer)
			rc = rk_list_changed_bytes(changed,
						   (struct rk_aftermath){s, i, &t->results[0]},
						   (struct rk_aftermath){s, i, &t->results[fill]});
	if (rc == 0 && (!rk_spans_remove(&changed->copied, &t->unwritten[buffer]) ||
			!rk_spans_remove(&changed->computed, &t->unwritten[buffer])))
		return rk_no_memory(s->q->err);
	return rc;
}

static bool is_padding(const struct rk_changed_bytes *changed, const struct rk_buffer *buffer)
{
	RK_EACH(run, &changed->copied.list)
		if (run->end - run->start >= RK_MIN(PADDING_BYTES, buffer->size))
			return false;
	return !changed->computed.list.count;
}

static bool is_in_tail(const struct rk_spans *spans, const struct rk_buffer *buffer)
{
	return !spans->list.count ||
	       spans->list.items[0].start >= buffer->size - RK_MIN(TAIL_BYTES, buffer->size / 4);
}

/* Whether the bytes may come to no use. Only a download from device memory would show that. */
static bool may_be_spare(const struct trial *t, const struct rk_changed_bytes *changed,
			 const struct rk_buffer *buffer)
{
	bool is_moved = !changed->computed.list.count && t->read->space == RK_GLOBAL_MEMORY;

	return buffer->kind == RK_BUFFER_DEVICE &&
	       (is_moved ||
		(is_in_tail(&changed->copied, buffer) && is_in_tail(&changed->computed, buffer)));
}

/* `*is_used` is set unless all that the fill has changed in this buffer may be spare. */
static int follow_buffer(bool *is_used, struct rk_leaks *leaks, const struct trial *t, size_t fill,
			 uint32_t index, const struct rk_cause *finding)
{
	const struct rk_buffer *buffer = &t->exhibit->event->buffers.items[index];
	struct rk_changed_bytes changed;
	int rc = list_changes(&changed, t, fill, index);
	struct rk_leak leak = {buffer->allocation};

	if (!is_padding(&changed, buffer)) {
		*is_used |= !may_be_spare(t, &changed, buffer);
		leak.finding = *finding;
	}
	if (rc == 0 && (!rk_spans_add(&leak.bytes, &changed.copied) ||
			!rk_spans_add(&leak.bytes, &changed.computed) ||
			(leak.bytes.list.count && !rk_vec_push(&leaks->list, leak)))) {
		rk_spans_free(&leak.bytes);
		rc = rk_no_memory(t->exhibit->q->err);
	}
	rk_spans_free(&changed.copied);
	rk_spans_free(&changed.computed);
	return rc;
}

static int judge_fill(bool *is_used, struct rk_leaks *leaks, const struct trial *t, size_t fill)
{
	const struct rk_exhibit *s = t->exhibit;
	struct rk_cause finding;
	struct rk_line effect;
	int rc = rk_find_effect(&effect, s, &t->results[0], &t->results[fill], t->unwritten);

	if (rc < 0 || !effect.text[0])
		return rc;
	finding = rk_charge(s, "uninitialized", t->read->actors[0].line,
			    "%s, which nothing has written. When unwritten memory holds 0x%02x in "
			    "place of 0, %s%s",
			    rk_access_text(s, t->read).message, fills[fill], effect.text,
			    rk_others_text(s, t->checked, t->read).message);
	*is_used = t->results[fill].run.state != RK_RAN || s->q->disputed;
	for (uint32_t i = 0; rc == 0 && !*is_used && i < s->event->buffers.count; i++)
		rc = follow_buffer(is_used, leaks, t, fill, i, &finding);
	if (*is_used)
		rk_enter_cause(s->q, &finding);
	return rc;
}

static int try_fills(struct rk_leaks *leaks, struct trial *t)
{
	bool is_used = false;
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < RK_COUNT(fills); i++)
		rc = run_filled(t, i);
	if (rc == 0 && !drop_written(t))
		rc = rk_no_memory(t->exhibit->q->err);
	for (size_t i = 1; rc == 0 && !is_used && i < RK_COUNT(fills); i++)
		rc = judge_fill(&is_used, leaks, t, i);
	/* What follows from a finding is none of its own. */
	if (is_used)
		rk_leaks_free(leaks);
	for (size_t i = 0; i < RK_COUNT(fills); i++)
		rk_result_free(&t->results[i]);
	return rc;
}

/* A launch that reads unwritten memory at other lines than those before is tried anew. */
static uint64_t reading_lines(const struct rk_result *checked)
{
	uint64_t lines = 0;

	RK_EACH(hazard, &checked->probe.inspection.hazards)
		if (hazard->kind == RK_HAZARD_UNWRITTEN)
			lines += rk_mix(0, hazard->actors[0].line);
	return lines;
}

int rk_judge_unwritten(struct rk_leaks *leaks, const struct rk_exhibit *s,
		       const struct rk_result *checked, const struct rk_hazard *read)
{
	size_t count = s->event->buffers.count;
	struct trial t = {s, checked, read};
	struct rk_spans *unwritten;
	bool ok = true;
	int rc;

	if (!rk_may_try(s, "fill", reading_lines(checked)))
		return 0;
	if (!(t.unwritten = unwritten = calloc(count + 1, sizeof *unwritten)))
		return rk_no_memory(s->q->err);
	for (size_t i = 0; ok && i < count; i++)
		ok = rk_spans_add(&unwritten[i],
				  &checked->probe.inspection.areas.items[i].unwritten);
	rc = ok ? try_fills(leaks, &t) : rk_no_memory(s->q->err);
	for (size_t i = 0; i < count; i++)
		rk_spans_free(&unwritten[i]);
	free(unwritten);
	return rc;
}
