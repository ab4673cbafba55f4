/* The shape of a graph of work, and a way to run it in a few queues. */
#ifndef RK_BASE_DAG_H
#define RK_BASE_DAG_H

#include "base/error.h"
#include "base/vec.h"

#include <stdint.h>

#define RK_MAX_LANES 8
#define RK_NO_NODE SIZE_MAX

struct rk_dag_node {
	RK_VEC(size_t) needs; /* the nodes that it depends on, in the order of their edges */
	/* These are set by rk_dag_plan. */
	unsigned lane;
	bool is_awaited; /* by a node of another lane */
};

/* A zeroed one is empty. */
struct rk_dag {
	RK_VEC(struct rk_dag_node) nodes;
	/* These are set by rk_dag_plan. */
	RK_VEC(size_t) order;
	unsigned lanes;
};

/*
 * Orders the nodes so that each follows those it needs, and otherwise as they were added. Branches
 * get lanes of their own while there are any. RK_EINVALID means that there is a cycle.
 */
int rk_dag_plan(struct rk_dag *dag);

/*
 * Gives each node of `b` its partner in `a`, as cuGraphExecUpdate does: the last nodes in their
 * order, and then what each pair needs. RK_EINVALID when the shapes differ; `culprit` is then the
 * node of `b` at which that showed, or RK_NO_NODE.
 */
int rk_dag_pair(size_t *partners, size_t *culprit, const struct rk_dag *a, const struct rk_dag *b);

/* One flag for each node: whether another needs it. NULL when out of memory. */
bool *rk_dag_needed(const struct rk_dag *dag);
/* Later nodes move up. */
void rk_dag_remove(struct rk_dag *dag, size_t node);
void rk_dag_free(struct rk_dag *dag);

#endif
