#include "base/spans.h"

#include "base/util.h"

bool rk_spans_append(struct rk_spans *spans, struct rk_interval run)
{
	struct rk_interval *last =
		spans->list.count ? &spans->list.items[spans->list.count - 1] : NULL;

	if (run.start >= run.end)
		return true;
	if (!last || last->end < run.start)
		return rk_vec_push(&spans->list, run);
	last->end = RK_MAX(last->end, run.end);
	return true;
}

/* Goes through a set's edges: the start and the end of each run. */
struct sweep {
	const struct rk_spans *spans;
	size_t edge;
};

static bool is_inside(struct sweep s)
{
	return s.edge % 2;
}

static uint64_t next_edge(struct sweep s)
{
	if (s.edge / 2 == s.spans->list.count)
		return UINT64_MAX;
	return is_inside(s) ? s.spans->list.items[s.edge / 2].end
			    : s.spans->list.items[s.edge / 2].start;
}

enum membership {
	ONLY_FIRST = 1 << 1,
	ONLY_SECOND = 1 << 2,
	BOTH = 1 << 3,
};

static bool combine(struct rk_spans *spans, const struct rk_spans *other, unsigned wanted)
{
	struct rk_spans result = {0};
	struct sweep a = {spans};
	struct sweep b = {other};

	for (uint64_t at = 0, edge; at < UINT64_MAX; at = edge) {
		edge = RK_MIN(next_edge(a), next_edge(b));
		if (wanted >> (is_inside(a) + 2 * is_inside(b)) & 1 &&
		    !rk_spans_append(&result, (struct rk_interval){at, edge})) {
			rk_spans_free(&result);
			return false;
		}
		a.edge += next_edge(a) == edge;
		b.edge += next_edge(b) == edge;
	}
	rk_spans_free(spans);
	*spans = result;
	return true;
}

bool rk_spans_add(struct rk_spans *spans, const struct rk_spans *other)
{
	return !other->list.count || combine(spans, other, ONLY_FIRST | ONLY_SECOND | BOTH);
}

bool rk_spans_remove(struct rk_spans *spans, const struct rk_spans *other)
{
	return !other->list.count || combine(spans, other, ONLY_FIRST);
}

bool rk_spans_keep(struct rk_spans *spans, const struct rk_spans *other)
{
	return combine(spans, other, BOTH);
}

struct rk_interval rk_spans_overlap(const struct rk_spans *a, const struct rk_spans *b)
{
	for (size_t i = 0, k = 0; i < a->list.count && k < b->list.count;) {
		struct rk_interval x = a->list.items[i];
		struct rk_interval y = b->list.items[k];

		if (x.end <= y.start)
			i++;
		else if (y.end <= x.start)
			k++;
		else
			return (struct rk_interval){RK_MAX(x.start, y.start), RK_MIN(x.end, y.end)};
	}
	return (struct rk_interval){0};
}

uint64_t rk_spans_size(const struct rk_spans *spans)
{
	uint64_t size = 0;

	RK_EACH(run, &spans->list)
		size += run->end - run->start;
	return size;
}

void rk_spans_free(struct rk_spans *spans)
{
	rk_vec_free(&spans->list);
}
