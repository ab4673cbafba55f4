#include "speed/shares.h"

struct edge {
	double time;
	size_t activity;
	bool is_start;
	bool is_work;
};

struct edges {
	RK_VEC(struct edge) list;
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

static bool list_edges(struct edges *edges, const struct rk_timeline *timeline)
{
	bool works_on_host = rk_works_on_host(timeline);

	for (size_t i = 0; i < timeline->activities.count; i++) {
		const struct rk_activity *a = &timeline->activities.items[i];
		double start = rk_is_device_work(a) ? a->start : a->called;
		double seconds = rk_working_seconds(a, works_on_host);
		bool is_work = seconds > 0;

		if (a->kind == RK_ACTIVITY_WAIT || a->kind == RK_ACTIVITY_LOAD)
			seconds = a->host_seconds;
		if (seconds > 0 &&
		    (!rk_vec_push(&edges->list, (struct edge){start, i, true, is_work}) ||
		     !rk_vec_push(&edges->list, (struct edge){start + seconds, i, false, is_work})))
			return false;
	}
	return true;
}

static int edge_order(const void *a, const void *b)
{
	const struct edge *x = a;
	const struct edge *y = b;

	return x->time == y->time ? RK_ORDER(y->is_start, x->is_start) : RK_ORDER(x->time, y->time);
}

/* Two clocks run along, each slowed by the number that share it: one for work, and one for idle
 * time. */
static void sweep(double *shares, const struct edges *edges)
{
	double clocks[2] = {0};
	size_t sharers[2] = {0};
	double now = 0;

	RK_EACH(edge, &edges->list) {
		bool is_working = sharers[true] > 0;

		clocks[is_working] += (edge->time - now) / (double)RK_MAX(sharers[is_working], 1);
		now = edge->time;
		shares[edge->activity] += (edge->is_start ? -1 : 1) * clocks[edge->is_work];
		sharers[edge->is_work] += edge->is_start ? 1 : -1;
	}
}

double *rk_deal_time(const struct rk_timeline *timeline)
{
	double *shares = calloc(timeline->activities.count + 1, sizeof *shares);
	struct edges edges = {0};

	if (shares && list_edges(&edges, timeline)) {
		rk_vec_sort(&edges.list, edge_order);
		sweep(shares, &edges);
	} else {
		free(shares);
		shares = NULL;
	}
	rk_vec_free(&edges.list);
	return shares;
}
