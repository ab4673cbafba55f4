/* The page's data on the steps. Its size does not grow with theirs beyond a few thousand. */
#include "report/dossier.h"

#define MAX_POINTS 1000
#define FIRST_ROWS 200
#define ROWS_AROUND 400
#define MAX_KERNELS 300
#define MAX_NAME 120

struct kernel {
	struct rk_step_result worst;
	uint64_t count;
};

struct chart {
	RK_VEC(struct rk_step_result) steps;
	RK_VEC(struct kernel) kernels;
	struct rk_map places; /* of a name in `kernels`, and in `names` */
	json_t *names;
	bool failed;
};

static bool is_worse(const struct rk_step_result *a, const struct rk_step_result *b)
{
	return a->state != b->state ? a->state > b->state : a->error > b->error;
}

static int step_order(const void *a, const void *b)
{
	return RK_ORDER(((const struct rk_step_result *)a)->step,
			((const struct rk_step_result *)b)->step);
}

static int worst_first(const void *a, const void *b)
{
	const struct rk_step_result *first = &((const struct kernel *)a)->worst;
	const struct rk_step_result *second = &((const struct kernel *)b)->worst;

	return is_worse(second, first) - is_worse(first, second);
}

/* A step may be blamed only once a later one has used its data. */
static void gather(struct chart *c, const struct rk_verdict *v)
{
	RK_EACH(result, &v->timeline) {
		struct rk_step_result step = *result;

		if (!rk_is_same_role(step.role,
				     v->diverged ? v->first.role : v->timeline.items[0].role))
			continue;
		if (v->diverged && step.step == v->first.step)
			step.state = RK_STEP_DIVERGED;
		c->failed |= !rk_vec_push(&c->steps, step);
	}
	rk_vec_sort(&c->steps, step_order);
}

static void count_kernels(struct chart *c)
{
	RK_EACH(step, &c->steps) {
		struct rk_hash key = rk_key(0, (uintptr_t)step->name);
		struct kernel *kernel;

		if (!rk_map_get(&c->places, key) &&
		    (!rk_vec_push(&c->kernels, (struct kernel){*step}) ||
		     !rk_map_put(&c->places, key, c->kernels.count))) {
			c->failed = true;
			return;
		}
		kernel = &c->kernels.items[rk_map_get(&c->places, key) - 1];
		kernel->count++;
		if (is_worse(step, &kernel->worst))
			kernel->worst = *step;
	}
	rk_vec_sort(&c->kernels, worst_first);
}

/* [step, index of its name, error, state] */
static json_t *row_of(struct chart *c, const struct rk_step_result *step)
{
	struct rk_hash key = rk_key(1, (uintptr_t)step->name);

	if (!rk_map_get(&c->places, key)) {
		struct rk_line name = rk_short_name(step->name);

		name.text[MAX_NAME] = '\0';
		c->failed |= json_array_append_new(c->names, rk_json_text(name.text)) < 0 ||
			     !rk_map_put(&c->places, key, json_array_size(c->names));
	}
	return json_pack("[IIfi]", (json_int_t)step->step,
			 (json_int_t)rk_map_get(&c->places, key) - 1, (double)step->error,
			 step->state);
}

/* Of equal ones it is the first, so that the first divergence is always among them. */
static size_t worst_of(const struct chart *c, size_t first, size_t end)
{
	size_t worst = first;

	for (size_t i = first; i < end && c->steps.items[worst].state != RK_STEP_DIVERGED; i++)
		if (is_worse(&c->steps.items[i], &c->steps.items[worst]))
			worst = i;
	return worst;
}

/* The first steps, those around the first divergence, and the worst of each stretch. */
static json_t *rows_of(struct chart *c, const struct rk_verdict *v)
{
	size_t stretch = rk_divide_up(c->steps.count, MAX_POINTS);
	json_t *rows = json_array();
	size_t worst = 0;

	for (size_t i = 0; i < c->steps.count; i++) {
		const struct rk_step_result *step = &c->steps.items[i];

		if (i % stretch == 0)
			worst = worst_of(c, i, RK_MIN(i + stretch, c->steps.count));
		if (i == worst || i < FIRST_ROWS || stretch <= 2 ||
		    (v->diverged && step->step + ROWS_AROUND - v->first.step <= 2 * ROWS_AROUND))
			c->failed |= json_array_append_new(rows, row_of(c, step)) < 0;
	}
	return rows;
}

json_t *rk_chart_steps(const struct rk_verdict *verdict)
{
	struct chart c = {.names = json_array()};
	json_t *kernels = json_array();
	json_t *json;
	json_t *rows;

	gather(&c, verdict);
	count_kernels(&c);
	rows = rows_of(&c, verdict);
	for (size_t i = 0; i < RK_MIN(c.kernels.count, MAX_KERNELS); i++)
		json_array_append_new(kernels,
				      json_pack("[oI]", row_of(&c, &c.kernels.items[i].worst),
						(json_int_t)c.kernels.items[i].count));
	json = json_pack("{sI so so so so}", "count", (json_int_t)c.steps.count, "first",
			 verdict->diverged ? json_integer((json_int_t)verdict->first.step)
					   : json_null(),
			 "rows", rows, "kernels", kernels, "names", c.names);
	rk_vec_free(&c.steps);
	rk_vec_free(&c.kernels);
	rk_map_free(&c.places);
	if (!c.failed)
		return json;
	json_decref(json);
	return NULL;
}
