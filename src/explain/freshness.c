#include "explain/freshness.h"

#define MAPPING_UNIT (2 * RK_MIB)

struct allocation {
	uint64_t id;
	struct rk_spans unwritten;
	struct rk_hash state; /* as the last kernel left it; zero after a copy or a fill */
};

bool rk_shows_all_writes(const struct rk_trace *trace)
{
	return !rk_trace_is_selection(trace) && !rk_trace_is_summary(trace) &&
	       !rk_trace_fact(trace, "replay-of") && !rk_trace_fact(trace, "cut-to");
}

/* Mapped memory that grows or shrinks is recorded as a new allocation, and keeps its contents. */
static bool may_be_remapped(struct rk_freshness *f, const struct rk_buffer *buffer)
{
	const struct rk_range *old;
	bool found = false;

	if (buffer->size % MAPPING_UNIT || buffer->address % MAPPING_UNIT || !buffer->size)
		return false;
	while ((old = rk_ranges_overlap(&f->mappings, buffer->address, buffer->size))) {
		found |= old->start != buffer->address || old->size != buffer->size;
		rk_ranges_remove(&f->mappings, old->start);
	}
	f->failed |= !rk_ranges_add(&f->mappings, (struct rk_range){buffer->address, buffer->size});
	return found;
}

static struct allocation *known_allocation(struct rk_freshness *f, uint64_t id)
{
	struct rk_hash key = rk_key(0, id);
	struct allocation *a = rk_map_get_pointer(&f->recent, key);

	if (a || !(a = rk_map_get_pointer(&f->older, key)))
		return a;
	if (rk_map_put_pointer(&f->recent, key, a))
		rk_map_remove(&f->older, key);
	else
		f->failed = true;
	return a;
}

static void forget_all(struct rk_freshness *f, struct rk_map *allocations)
{
	for (size_t i = 0; i < allocations->capacity; i++) {
		struct allocation *a = (struct allocation *)(uintptr_t)allocations->slots[i].value;

		if (!a)
			continue;
		f->first_new = RK_MAX(f->first_new, a->id + 1);
		rk_spans_free(&a->unwritten);
		free(a);
	}
	rk_map_free(allocations);
}

/* A trace does not say when memory is freed. */
static void forget_unused(struct rk_freshness *f)
{
	if (f->recent.count < RK_RECENT_ALLOCATIONS)
		return;
	forget_all(f, &f->older);
	f->older = f->recent;
	f->recent = (struct rk_map){0};
}

/* NULL for memory that is not followed: what the host can write, variables and textures. */
static struct allocation *allocation_of(struct rk_freshness *f, const struct rk_buffer *buffer)
{
	struct allocation *a;

	if (f->has_unseen_work || buffer->kind != RK_BUFFER_DEVICE || rk_has_text(buffer->symbol))
		return NULL;
	if ((a = known_allocation(f, buffer->allocation)) || buffer->allocation < f->first_new)
		return a;
	if (!(a = calloc(1, sizeof *a)) ||
	    !rk_map_put_pointer(&f->recent, rk_key(0, buffer->allocation), a)) {
		free(a);
		f->failed = true;
		return NULL;
	}
	a->id = buffer->allocation;
	if (!may_be_remapped(f, buffer))
		f->failed |= !rk_spans_add(&a->unwritten, RK_SPAN(0, buffer->size));
	return a;
}

struct rk_spans *rk_unwritten_before(struct rk_freshness *f, const struct rk_event *kernel)
{
	struct rk_spans *sets = calloc(kernel->buffers.count + 1, sizeof *sets);

	for (size_t i = 0; sets && i < kernel->buffers.count; i++) {
		const struct rk_buffer *buffer = &kernel->buffers.items[i];
		struct allocation *a = allocation_of(f, buffer);

		/* Then another process has written it, or a call that is not recorded. */
		if (a && a->state.low && !rk_hash_equal(a->state, buffer->before))
			rk_spans_free(&a->unwritten);
		if (a)
			sets[i] = a->unwritten;
	}
	return sets;
}

static void note_kernel(struct rk_freshness *f, const struct rk_event *kernel,
			const struct rk_touch *touches)
{
	for (size_t i = 0; i < kernel->buffers.count; i++) {
		struct allocation *a = allocation_of(f, &kernel->buffers.items[i]);

		if (!a)
			continue;
		a->state = kernel->buffers.items[i].after;
		if (touches)
			f->failed |= !rk_spans_remove(&a->unwritten, &touches[i].writes) ||
				     !rk_spans_remove(&a->unwritten, &touches[i].updates);
		else
			rk_spans_free(&a->unwritten);
	}
}

/* The unwritten bytes of a copy's source, at their places in its destination. */
static bool carry_over(struct rk_spans *carried, const struct allocation *source,
		       const struct rk_view *to, const struct rk_view *from)
{
	if (!rk_spans_add(carried, RK_SPAN(from->offset, from->offset + from->length)) ||
	    !rk_spans_keep(carried, &source->unwritten))
		return false;
	RK_EACH(run, &carried->list) {
		run->start += to->offset - from->offset;
		run->end += to->offset - from->offset;
	}
	return true;
}

/* The views of such a copy also span what lies between its rows. */
static bool has_rows(const struct rk_event *copy)
{
	return strstr(copy->name, "2D") || strstr(copy->name, "3D");
}

static void note_transfer(struct rk_freshness *f, const struct rk_event *event)
{
	const struct rk_view *to = rk_view_in(event, RK_VIEW_DESTINATION);
	const struct rk_view *from = rk_view_in(event, RK_VIEW_SOURCE);
	struct allocation *target = to ? allocation_of(f, &event->buffers.items[to->buffer]) : NULL;
	const struct allocation *source =
		from ? allocation_of(f, &event->buffers.items[from->buffer]) : NULL;
	struct rk_spans carried = {0};

	f->has_unseen_work |= !to && !from && strstr(event->name, "3D");
	if (!target)
		return;
	target->state = (struct rk_hash){0};
	f->failed |= (source && !has_rows(event) && from->length == to->length &&
		      !carry_over(&carried, source, to, from)) ||
		     !rk_spans_remove(&target->unwritten,
				      RK_SPAN(to->offset, to->offset + to->length)) ||
		     !rk_spans_add(&target->unwritten, &carried);
	rk_spans_free(&carried);
}

/* The kernels within PyTorch's ops are not recorded. */
void rk_note_written(struct rk_freshness *f, const struct rk_event *event,
		     const struct rk_touch *touches)
{
	if (event->op.kind != RK_OP_MARKED)
		f->has_unseen_work = true;
	else if (event->kind == RK_EVENT_KERNEL)
		note_kernel(f, event, touches);
	else if (event->kind == RK_EVENT_COPY || event->kind == RK_EVENT_MEMSET)
		note_transfer(f, event);
	forget_unused(f);
}

void rk_leaks_free(struct rk_leaks *leaks)
{
	RK_EACH(leak, &leaks->list)
		rk_spans_free(&leak->bytes);
	rk_vec_free(&leaks->list);
}

void rk_note_leaks(struct rk_freshness *f, struct rk_leaks *leaks)
{
	RK_EACH(leak, &leaks->list) {
		struct allocation *a = known_allocation(f, leak->allocation);

		if (!a)
			continue;
		f->failed |= !rk_spans_add(&a->unwritten, &leak->bytes);
		if (!leak->finding.cause)
			continue;
		if (rk_vec_push(&f->leaks.list, *leak))
			leak->bytes = (struct rk_spans){0};
		else
			f->failed = true;
	}
	rk_leaks_free(leaks);
}

const struct rk_cause *rk_downloaded_leak(struct rk_freshness *f, const struct rk_event *event)
{
	const struct rk_view *from = rk_view_in(event, RK_VIEW_SOURCE);
	const struct rk_buffer *buffer = from ? &event->buffers.items[from->buffer] : NULL;
	const struct allocation *a;

	if (!from || rk_view_in(event, RK_VIEW_DESTINATION) || has_rows(event) ||
	    !(a = allocation_of(f, buffer)))
		return NULL;
	RK_EACH(leak, &f->leaks.list) {
		if (leak->allocation != buffer->allocation)
			continue;
		f->failed |= !rk_spans_keep(&leak->bytes, &a->unwritten);
		if (rk_spans_overlap(&leak->bytes,
				     RK_SPAN(from->offset, from->offset + from->length))
			    .end)
			return &leak->finding;
	}
	return NULL;
}

void rk_freshness_free(struct rk_freshness *f)
{
	rk_leaks_free(&f->leaks);
	forget_all(f, &f->recent);
	forget_all(f, &f->older);
	rk_ranges_free(&f->mappings);
}
