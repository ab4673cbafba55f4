#include "base/dag.h"

#include "base/util.h"

struct visit {
	size_t caller; /* the node that led here */
	size_t next_need;
	enum {
		UNSEEN,
		OPEN,
		DONE
	} state;
};

/* A depth-first walk without recursion, since a chain can be very long. */
static int put_in_order(struct rk_dag *dag, struct visit *visits, size_t node)
{
	visits[node] = (struct visit){RK_NO_NODE, 0, OPEN};
	while (node != RK_NO_NODE) {
		const struct rk_dag_node *links = &dag->nodes.items[node];
		size_t need;

		if (visits[node].next_need == links->needs.count) {
			if (!rk_vec_push(&dag->order, node))
				return RK_ENOMEM;
			visits[node].state = DONE;
			node = visits[node].caller;
			continue;
		}
		need = links->needs.items[visits[node].next_need++];
		if (visits[need].state == OPEN)
			return RK_EINVALID;
		if (visits[need].state == UNSEEN) {
			visits[need] = (struct visit){node, 0, OPEN};
			node = need;
		}
	}
	return 0;
}

/* `ends` has the place in the order of each lane's last node. */
static unsigned choose_lane(struct rk_dag *dag, const struct rk_dag_node *node, const size_t *ends)
{
	unsigned oldest = 0;

	RK_EACH(need, &node->needs) {
		unsigned lane = dag->nodes.items[*need].lane;

		if (dag->order.items[ends[lane]] == *need)
			return lane;
	}
	if (dag->lanes < RK_MAX_LANES)
		return dag->lanes++;
	for (unsigned lane = 1; lane < RK_MAX_LANES; lane++)
		oldest = ends[lane] < ends[oldest] ? lane : oldest;
	return oldest;
}

static void deal_out_lanes(struct rk_dag *dag)
{
	size_t ends[RK_MAX_LANES] = {0};

	dag->lanes = 0;
	for (size_t place = 0; place < dag->order.count; place++) {
		struct rk_dag_node *node = &dag->nodes.items[dag->order.items[place]];

		node->lane = choose_lane(dag, node, ends);
		node->is_awaited = false;
		ends[node->lane] = place;
		RK_EACH(need, &node->needs)
			if (dag->nodes.items[*need].lane != node->lane)
				dag->nodes.items[*need].is_awaited = true;
	}
}

int rk_dag_plan(struct rk_dag *dag)
{
	struct visit *visits = calloc(dag->nodes.count + 1, sizeof *visits);
	int rc = visits ? 0 : RK_ENOMEM;

	dag->order.count = 0;
	for (size_t node = 0; rc == 0 && node < dag->nodes.count; node++)
		if (visits[node].state == UNSEEN)
			rc = put_in_order(dag, visits, node);
	if (rc == 0)
		deal_out_lanes(dag);
	free(visits);
	return rc;
}

bool *rk_dag_needed(const struct rk_dag *dag)
{
	bool *needed = calloc(dag->nodes.count + 1, sizeof *needed);

	RK_EACH(node, &dag->nodes)
		RK_EACH(need, &node->needs)
			if (needed)
				needed[*need] = true;
	return needed;
}

struct pairing {
	const struct rk_dag *a;
	const struct rk_dag *b;
	size_t *partners;
	bool *is_taken; /* for each node of a */
	size_t *queue;	/* the nodes of b, as they get partners */
	size_t paired;
};

static bool pair(struct pairing *p, size_t of_a, size_t of_b)
{
	if (p->partners[of_b] != RK_NO_NODE || p->is_taken[of_a])
		return p->partners[of_b] == of_a;
	p->partners[of_b] = of_a;
	p->is_taken[of_a] = true;
	p->queue[p->paired++] = of_b;
	return true;
}

static int pair_last_nodes(struct pairing *p, size_t *culprit)
{
	bool *needed_in_a = rk_dag_needed(p->a);
	bool *needed_in_b = rk_dag_needed(p->b);
	size_t count = p->a->nodes.count;
	int rc = needed_in_a && needed_in_b ? 0 : RK_ENOMEM;

	for (size_t of_a = 0, of_b = 0; rc == 0 && of_b < count; of_b++) {
		if (needed_in_b[of_b])
			continue;
		while (of_a < count && needed_in_a[of_a])
			of_a++;
		if (of_a == count || !pair(p, of_a++, of_b)) {
			*culprit = of_b;
			rc = RK_EINVALID;
		}
	}
	free(needed_in_a);
	free(needed_in_b);
	return rc;
}

static bool pair_needs(struct pairing *p, size_t of_b)
{
	const struct rk_dag_node *in_a = &p->a->nodes.items[p->partners[of_b]];
	const struct rk_dag_node *in_b = &p->b->nodes.items[of_b];
	bool agree = in_a->needs.count == in_b->needs.count;

	for (size_t i = 0; agree && i < in_b->needs.count; i++)
		agree = pair(p, in_a->needs.items[i], in_b->needs.items[i]);
	return agree;
}

int rk_dag_pair(size_t *partners, size_t *culprit, const struct rk_dag *a, const struct rk_dag *b)
{
	size_t count = b->nodes.count;
	struct pairing p = {a, b, partners};
	int rc;

	*culprit = RK_NO_NODE;
	if (a->nodes.count != count)
		return RK_EINVALID;
	for (size_t node = 0; node < count; node++)
		partners[node] = RK_NO_NODE;
	p.is_taken = calloc(count + 1, sizeof *p.is_taken);
	p.queue = calloc(count + 1, sizeof *p.queue);
	rc = p.is_taken && p.queue ? pair_last_nodes(&p, culprit) : RK_ENOMEM;
	for (size_t i = 0; rc == 0 && i < p.paired; i++) {
		if (!pair_needs(&p, p.queue[i])) {
			*culprit = p.queue[i];
			rc = RK_EINVALID;
		}
	}
	free(p.is_taken);
	free(p.queue);
	return rc == 0 && p.paired < count ? RK_EINVALID : rc;
}

void rk_dag_remove(struct rk_dag *dag, size_t node)
{
	rk_vec_free(&dag->nodes.items[node].needs);
	rk_vec_remove(&dag->nodes, node);
	RK_EACH(other, &dag->nodes) {
		for (size_t i = other->needs.count; i-- > 0;) {
			if (other->needs.items[i] == node)
				rk_vec_remove(&other->needs, i);
			else if (other->needs.items[i] > node)
				other->needs.items[i]--;
		}
	}
}

void rk_dag_free(struct rk_dag *dag)
{
	RK_EACH(node, &dag->nodes)
		rk_vec_free(&node->needs);
	rk_vec_free(&dag->nodes);
	rk_vec_free(&dag->order);
}
