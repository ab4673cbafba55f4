#include "bisect/search.h"

#include "base/map.h"
#include "base/util.h"

#include <math.h>

/* Builds tend to stay broken. A commit this far from a skipped one is as likely to build as not. */
#define BREAKAGE_REACH 2.0
#define NEGLIGIBLE 1e-9

bool rk_search_start(struct rk_search *s)
{
	RK_EACH(node, &s->nodes)
		*node = (struct rk_node){.parents = {node->parents.items, node->parents.count,
						     node->parents.capacity},
					 node->is_suspect,
					 node->is_left_out};
	s->is_flaky = false;
	free(s->stack);
	s->stack = calloc(s->nodes.count + 1, sizeof *s->stack);
	return s->stack;
}

/* Puts a node and its ancestors on the stack, marks them with the visit, and returns how many. */
static size_t list_ancestors(struct rk_search *s, uint32_t first)
{
	size_t count = 0;

	s->stack[count++] = first;
	s->nodes.items[first].visit = ++s->visits;
	for (size_t i = 0; i < count; i++) {
		RK_EACH(parent, &s->nodes.items[s->stack[i]].parents) {
			if (s->nodes.items[*parent].visit != s->visits)
				s->stack[count++] = *parent;
			s->nodes.items[*parent].visit = s->visits;
		}
	}
	return count;
}

static void count_results(struct rk_search *s, unsigned *fails, unsigned *passes)
{
	*fails = *passes = 0;
	RK_EACH(node, &s->nodes)
		node->fails_above = node->passes_above = 0;
	for (uint32_t i = 0; i < s->nodes.count; i++) {
		const struct rk_node *tested = &s->nodes.items[i];
		size_t count = i != RK_OLD_END && tested->fails + tested->passes
				       ? list_ancestors(s, i)
				       : 0;

		*fails += tested->fails;
		*passes += tested->passes;
		for (size_t k = 0; k < count; k++) {
			s->nodes.items[s->stack[k]].fails_above += tested->fails;
			s->nodes.items[s->stack[k]].passes_above += tested->passes;
		}
	}
}

static void normalize(struct rk_search *s)
{
	double total = 0;

	RK_EACH(node, &s->nodes)
		total += node->weight;
	RK_EACH(node, &s->nodes)
		node->weight = total > 0 ? node->weight / total : 0;
}

/*
 * With every rate equally likely beforehand, f fails and p passes of faulty commits have the
 * likelihood B(f + 1, p + 1). The weights are scaled by that of the best.
 */
static void weigh(struct rk_search *s)
{
	double best = -INFINITY;
	double expected_passes = 0;
	unsigned fails;
	unsigned passes;

	count_results(s, &fails, &passes);
	RK_EACH(node, &s->nodes) {
		bool is_everywhere = node == s->nodes.items;
		unsigned explained = s->seeks_fix ? fails - node->fails_above : node->fails_above;
		unsigned lucky = s->seeks_fix ? passes - node->passes_above : node->passes_above;

		node->passes_above = lucky = is_everywhere ? passes : lucky;
		node->weight = lgamma(lucky + 1) - lgamma(fails + lucky + 2);
		if ((!is_everywhere && (!node->is_suspect || explained < fails)) ||
		    (lucky && !s->is_flaky))
			node->weight = -INFINITY;
		best = fmax(best, node->weight);
	}
	RK_EACH(node, &s->nodes)
		node->weight = isinf(node->weight) ? 0 : exp(node->weight - best);
	normalize(s);
	RK_EACH(node, &s->nodes)
		expected_passes += node->weight * node->passes_above;
	s->rate = s->is_flaky ? (fails + 1) / (fails + expected_passes + 2) : 1;
}

static double mass_of(struct rk_search *s, uint32_t index)
{
	size_t count = index == RK_OLD_END ? 0 : list_ancestors(s, index);
	double mass = 0;

	for (size_t i = 0; i < count; i++)
		mass += s->nodes.items[s->stack[i]].weight;
	return mass;
}

/* Only a merge needs a walk. */
static void add_up_masses(struct rk_search *s)
{
	for (uint32_t i = 0; i < s->nodes.count; i++) {
		struct rk_node *node = &s->nodes.items[i];

		if (node->parents.count == 1)
			node->mass = node->weight + s->nodes.items[node->parents.items[0]].mass;
		else
			node->mass = mass_of(s, i);
	}
}

static double chance_of_fault(const struct rk_search *s, double mass)
{
	return s->seeks_fix ? 1 - mass : mass + s->nodes.items[RK_OLD_END].weight;
}

double rk_chance_of_fault(const struct rk_search *s, uint32_t node)
{
	return chance_of_fault(s, s->nodes.items[node].mass);
}

/* A fail that no candidate explains is from a second fault on another branch, and is left out. */
void rk_search_enter(struct rk_search *s, uint32_t index, bool has_failed)
{
	struct rk_node *node = &s->nodes.items[index];
	double chance;

	weigh(s);
	chance = chance_of_fault(s, mass_of(s, index));
	s->is_flaky |= has_failed ? node->passes > 0 : node->fails > 0;
	if (has_failed && !s->is_flaky && chance < NEGLIGIBLE)
		return;
	s->is_flaky |= !has_failed && chance > 1 - NEGLIGIBLE;
	*(has_failed ? &node->fails : &node->passes) += 1;
}

/* Pending tests cut the candidates into parts. The next test is to split the heaviest. */
static void keep_heaviest_part(struct rk_search *s)
{
	struct rk_map leaders = {0}; /* from a part to its first node */
	const struct rk_node *heaviest = s->nodes.items;

	RK_EACH(node, &s->nodes)
		node->part = 0;
	for (uint32_t i = RK_OLD_END + 1; i < s->nodes.count; i++)
		for (size_t k = s->nodes.items[i].is_pending ? list_ancestors(s, i) : 0; k-- > 0;)
			s->nodes.items[s->stack[k]].part += rk_mix(0, i);
	RK_EACH(node, &s->nodes) {
		struct rk_node *leader = rk_map_get_pointer(&leaders, rk_key(0, node->part));

		node->mass = 0;
		if (!leader)
			rk_map_put_pointer(&leaders, rk_key(0, node->part), leader = node);
		leader->mass += node->weight;
		heaviest = leader->mass > heaviest->mass ? leader : heaviest;
	}
	RK_EACH(node, &s->nodes)
		node->weight *= node->part == heaviest->part;
	normalize(s);
	rk_map_free(&leaders);
}

static double entropy(double p)
{
	return p <= 0 || p >= 1 ? 0 : -p * log2(p) - (1 - p) * log2(1 - p);
}

static double chance_to_build(const struct rk_search *s, uint32_t index)
{
	for (uint32_t distance = 1; distance < 64; distance++)
		if ((index >= distance && s->nodes.items[index - distance].is_skipped) ||
		    (index + distance < s->nodes.count &&
		     s->nodes.items[index + distance].is_skipped))
			return distance / (distance + BREAKAGE_REACH);
	return 1;
}

/* The test that tells the most, in bits. */
static uint32_t best_test(struct rk_search *s, bool may_be_pending)
{
	double doubt = s->is_flaky ? (1 - s->confidence) / 2 : NEGLIGIBLE;
	uint32_t best = RK_NO_TEST;
	bool is_open = false;
	double most = 0;

	add_up_masses(s);
	for (uint32_t i = 0; i < s->nodes.count; i++) {
		const struct rk_node *node = &s->nodes.items[i];
		bool is_end = i == RK_OLD_END || i + 1 == s->nodes.count;
		double chance = chance_of_fault(s, node->mass);
		double bits = entropy(chance * s->rate) - chance * entropy(s->rate);

		if (s->is_flaky && node->weight >= s->confidence)
			return RK_NO_TEST;
		if (node->is_skipped || (!node->is_suspect && !is_end) ||
		    (node->is_pending && !may_be_pending))
			continue;
		is_open |= chance > doubt && chance < 1 - doubt;
		if (bits > most && (bits *= chance_to_build(s, i)) > most) {
			most = bits;
			best = i;
		}
	}
	return is_open ? best : RK_NO_TEST;
}

uint32_t rk_search_next(struct rk_search *s)
{
	weigh(s);
	if (!s->is_flaky)
		keep_heaviest_part(s);
	return best_test(s, false);
}

bool rk_search_goes_on(struct rk_search *s)
{
	weigh(s);
	return best_test(s, true) != RK_NO_TEST;
}

static int heaviest_first(const void *first, const void *second, void *data)
{
	const struct rk_node *nodes = data;
	uint32_t a = *(const uint32_t *)first;
	uint32_t b = *(const uint32_t *)second;

	return nodes[a].weight != nodes[b].weight ? RK_ORDER(nodes[b].weight, nodes[a].weight)
						  : RK_ORDER(a, b);
}

size_t rk_search_candidates(uint32_t *nodes, double *probability, struct rk_search *s)
{
	size_t possible = 0;
	size_t count = 0;

	weigh(s);
	for (uint32_t i = 0; i < s->nodes.count; i++)
		if (s->nodes.items[i].weight > 0)
			nodes[possible++] = i;
	qsort_r(nodes, possible, sizeof *nodes, heaviest_first, s->nodes.items);
	for (*probability = 0; count < possible && (!s->is_flaky || *probability < s->confidence);
	     count++)
		*probability += s->nodes.items[nodes[count]].weight;
	return count;
}

void rk_search_free(struct rk_search *s)
{
	RK_EACH(node, &s->nodes)
		rk_vec_free(&node->parents);
	rk_vec_free(&s->nodes);
	free(s->stack);
}
