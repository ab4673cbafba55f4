/* The caller's areas: what they lacked before the kernel, and what it has reached of them. */
#include "cpu/inspect/inspector.h"

static int by_start(const void *a, const void *b)
{
	return RK_ORDER(((const struct rk_interval *)a)->start,
			((const struct rk_interval *)b)->start);
}

bool rk_collect_unwritten(struct rk_inspector *inspector)
{
	RK_VEC(struct rk_interval) runs = {0};
	bool ok = true;

	RK_EACH(area, &inspector->results->areas)
		RK_EACH(run, &area->unwritten.list)
			ok &= rk_vec_push(&runs, (struct rk_interval){area->address + run->start,
								      area->address + run->end});
	rk_vec_sort(&runs, by_start);
	RK_EACH(run, &runs)
		ok &= rk_spans_append(&inspector->unwritten, *run);
	rk_vec_free(&runs);
	return ok;
}

/* The index of the first run that ends after `address`. */
static size_t first_run_after(const struct rk_spans *spans, uint64_t address)
{
	size_t low = 0;
	size_t high = spans->list.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (spans->list.items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool rk_has_unwritten(const struct rk_inspector *inspector, uint64_t address, uint64_t size)
{
	const struct rk_spans *unwritten = &inspector->unwritten;
	size_t at = first_run_after(unwritten, address);

	return at < unwritten->list.count && unwritten->list.items[at].start < address + size;
}

bool rk_is_in_area(const struct rk_inspector *inspector, uint64_t address)
{
	RK_EACH(area, &inspector->results->areas)
		if (address - area->address < area->size)
			return true;
	return false;
}

static bool add_page(struct rk_spans *spans, const struct rk_page *page, enum rk_plane plane)
{
	const rk_stamp *stamps = page->planes[plane];
	size_t bytes = rk_stamp_bytes(page);
	size_t count = stamps == rk_no_stamps ? 0 : SHADOW_PAGE / bytes;
	bool ok = true;

	for (size_t end = 0; end < count; end++) {
		size_t start = end;

		while (end < count && stamps[end])
			end++;
		if (end > start)
			ok &= rk_spans_append(spans,
					      (struct rk_interval){page->address + start * bytes,
								   page->address + end * bytes});
	}
	return ok;
}

/* Adds what lies within [start, start + size), counted from `start`. */
static bool add_part(struct rk_spans *spans, const struct rk_spans *all, uint64_t start,
		     uint64_t size)
{
	struct rk_spans part = {0};
	bool ok = true;

	for (size_t at = first_run_after(all, start);
	     at < all->list.count && all->list.items[at].start < start + size; at++) {
		struct rk_interval run = all->list.items[at];

		ok &= rk_spans_append(&part, (struct rk_interval){RK_MAX(run.start, start) - start,
								  RK_MIN(run.end - start, size)});
	}
	ok = ok && rk_spans_add(spans, &part);
	rk_spans_free(&part);
	return ok;
}

static struct rk_spans *spans_for(struct rk_touch *touch, enum rk_plane plane)
{
	if (plane == PLANE_WRITE)
		return &touch->writes;
	return plane == PLANE_UPDATE ? &touch->updates : &touch->reads;
}

static bool collect_plane(struct rk_inspector *inspector, enum rk_plane plane)
{
	struct rk_spans all = {0};
	bool ok = true;

	RK_EACH(page, &inspector->global.pages)
		ok &= add_page(&all, *page, plane);
	RK_EACH(area, &inspector->results->areas)
		ok &= add_part(spans_for(&area->touch, plane), &all, area->address, area->size);
	rk_spans_free(&all);
	return ok;
}

static int by_address(const void *a, const void *b)
{
	return RK_ORDER((*(struct rk_page *const *)a)->address,
			(*(struct rk_page *const *)b)->address);
}

/* A cell with a last read has a first one too. */
bool rk_collect_touch(struct rk_inspector *inspector)
{
	bool ok = true;

	rk_vec_sort(&inspector->global.pages, by_address);
	for (enum rk_plane plane = 0; plane <= PLANE_FIRST_READ; plane++)
		ok &= collect_plane(inspector, plane);
	return ok;
}

/* Texels are known only by their host address. */
static bool add_texels(const struct rk_inspector *inspector, struct rk_area *area,
		       const struct rk_texture *texture, bool writes)
{
	struct rk_span span = inspector->grid->launch.find_memory(area->address);
	uintptr_t host = (uintptr_t)span.host + (area->address - span.start);
	uintptr_t texels = (uintptr_t)texture->texels;

	return !span.size || add_part(writes ? &area->touch.writes : &area->touch.reads,
				      RK_SPAN(texels, texels + texture->bytes), host, area->size);
}

void rk_inspect_texture(struct rk_warp *warp, const struct rk_op *op,
			const struct rk_texture *texture)
{
	struct rk_inspector *inspector = warp->grid->inspector;
	bool writes = !op->result_count;
	struct rk_hash key = rk_key(texture->bytes * 2 + writes, (uintptr_t)texture->texels);

	if (!inspector->checks_hazards || rk_map_get(&inspector->textures, key))
		return;
	rk_succeeds(inspector, rk_map_put(&inspector->textures, key, true));
	RK_EACH(area, &inspector->results->areas)
		rk_succeeds(inspector, add_texels(inspector, area, texture, writes));
}
