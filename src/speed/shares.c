#include "speed/shares.h"

#include <math.h>

/* So many edges are sorted at a time, beside those of work that is still to come. */
#define BATCH 4096

struct edge {
	double time;
	size_t activity;
	bool is_start;
	bool is_work;
};

/*
 * Two clocks run along, each slowed by the number that share it: one for idle time, and one for
 * work. An activity's share is what its clock gains between its two edges.
 */
struct sweep {
	double *shares;
	RK_VEC(struct edge) ahead;
	double clocks[2];
	size_t sharers[2];
	double now;
};

bool rk_works_on_host(const struct rk_timeline *timeline)
{
	RK_EACH(activity, &timeline->activities)
		if (rk_is_device_work(activity))
			return false;
	return true;
}

double rk_working_seconds(const struct rk_activity *activity, bool works_on_host)
{
	if (rk_is_device_work(activity))
		return activity->seconds;
	return works_on_host && activity->kind == RK_ACTIVITY_OP && !activity->is_nested
		       ? activity->host_seconds
		       : 0;
}

static bool add_edges(struct sweep *s, const struct rk_activity *a, size_t index,
		      bool works_on_host)
{
	double start = rk_is_device_work(a) ? a->start : a->called;
	double seconds = rk_working_seconds(a, works_on_host);
	bool is_work = seconds > 0;

	if (a->kind == RK_ACTIVITY_WAIT || a->kind == RK_ACTIVITY_LOAD)
		seconds = a->host_seconds;
	return seconds <= 0 ||
	       (rk_vec_push(&s->ahead, (struct edge){start, index, true, is_work}) &&
		rk_vec_push(&s->ahead, (struct edge){start + seconds, index, false, is_work}));
}

static int edge_order(const void *a, const void *b)
{
	const struct edge *x = a;
	const struct edge *y = b;

	return x->time == y->time ? RK_ORDER(y->is_start, x->is_start) : RK_ORDER(x->time, y->time);
}

static void pass_edge(struct sweep *s, const struct edge *edge)
{
	bool is_working = s->sharers[true] > 0;

	s->clocks[is_working] += (edge->time - s->now) / (double)RK_MAX(s->sharers[is_working], 1);
	s->now = edge->time;
	s->shares[edge->activity] += (edge->is_start ? -1 : 1) * s->clocks[edge->is_work];
	s->sharers[edge->is_work] += edge->is_start ? 1 : -1;
}

static void pass_edges_before(struct sweep *s, double time)
{
	size_t kept = 0;

	rk_vec_sort(&s->ahead, edge_order);
	RK_EACH(edge, &s->ahead) {
		if (edge->time < time)
			pass_edge(s, edge);
		else
			s->ahead.items[kept++] = *edge;
	}
	s->ahead.count = kept;
}

/* Nothing starts before it is called, so the edges before a call are all known by then. */
static bool sweep(struct sweep *s, const struct rk_timeline *timeline)
{
	bool works_on_host = rk_works_on_host(timeline);
	size_t most_ahead = BATCH;

	for (size_t i = 0; i < timeline->activities.count; i++) {
		const struct rk_activity *activity = &timeline->activities.items[i];

		if (s->ahead.count >= most_ahead) {
			pass_edges_before(s, activity->called);
			most_ahead = 2 * s->ahead.count + BATCH;
		}
		if (!add_edges(s, activity, i, works_on_host))
			return false;
	}
	pass_edges_before(s, INFINITY);
	return true;
}

double *rk_deal_time(const struct rk_timeline *timeline)
{
	struct sweep s = {calloc(timeline->activities.count + 1, sizeof *s.shares)};

	if (s.shares && !sweep(&s, timeline)) {
		free(s.shares);
		s.shares = NULL;
	}
	rk_vec_free(&s.ahead);
	return s.shares;
}
