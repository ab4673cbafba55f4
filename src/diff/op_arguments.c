/* Compares the arguments of two ops that are no tensors. */
#include "diff/ops.h"

#include <jansson.h>
#include <stdio.h>

#define MAX_SHOWN 80

/* These say where an op runs, and not what it computes. */
static bool is_about_the_device(const char *name)
{
	static const char *const names[] = {"device",	     "layout",	     "pin_memory",
					    "memory_format", "non_blocking", "generator",
					    "benchmark",     "allow_tf32",   "deterministic"};

	return rk_is_one_of(name, names, RK_COUNT(names));
}

static struct rk_line text_of(const json_t *value)
{
	struct rk_line line = {""};
	size_t size;

	if (json_is_object(value) && json_object_size(value) == 1)
		value = json_object_iter_value(json_object_iter((json_t *)value));
	size = json_dumpb(value, line.text, sizeof line.text - 1,
			  JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(9));
	if (size > MAX_SHOWN)
		snprintf(line.text + (size < sizeof line.text ? MAX_SHOWN : 0), sizeof "...",
			 "...");
	return line;
}

static uint64_t hash_of(const json_t *value)
{
	double number = json_number_value(value);
	uint64_t hash = rk_load(&number, sizeof number);

	if (!json_is_array(value))
		return json_is_number(value) ? hash : rk_hash_text(text_of(value).text).low;
	for (size_t i = 0; i < json_array_size(value); i++)
		hash = rk_mix(hash, hash_of(json_array_get(value, i)));
	return hash;
}

/* By what share two values differ: infinite unless they are floats, or lists of them. */
static double share_between(const json_t *a, const json_t *b)
{
	double share = 0;

	if (json_is_number(a) && json_is_number(b) && (json_is_real(a) || json_is_real(b)))
		return json_number_value(a) == json_number_value(b)
			       ? 0
			       : fabs(json_number_value(a) - json_number_value(b)) /
					 fmax(fabs(json_number_value(a)),
					      fabs(json_number_value(b)));
	/* One release passes a number where another makes a tensor of it, or spells out a dtype. */
	if (json_object_get(a, "tensor") || json_object_get(b, "tensor") ||
	    (json_is_null(a) && json_object_get(b, "dtype")) ||
	    (json_is_null(b) && json_object_get(a, "dtype")))
		return 0;
	if (!json_is_array(a) || !json_is_array(b) || json_array_size(a) != json_array_size(b))
		return json_equal(a, b) ? 0 : INFINITY;
	for (size_t i = 0; i < json_array_size(a); i++)
		share = fmax(share, share_between(json_array_get(a, i), json_array_get(b, i)));
	return share;
}

static void compare_values(struct rk_op_match *m, const char *name, const json_t *ref,
			   const json_t *run)
{
	const struct rk_half *half = &m->halves[RK_REF];
	double share = share_between(ref, run);
	const uint64_t values[] = {hash_of(ref), hash_of(share > 0 ? run : ref)};
	uint64_t place = rk_mix(rk_record_of(m->walk, RK_REF, half->item)->line,
				rk_hash_text(half->event.name).low);
	enum rk_lineage lineage = rk_trace_lineage(m->walk, rk_key(place, rk_hash_text(name).high),
						   values, isfinite(share));

	m->inputs_differ |= share > 0;
	if (share == 0 || m->argument.text.message[0])
		return;
	if (rk_is_host_drift(m->walk, lineage, RK_F32, share)) {
		m->drift = fmax(m->drift, share);
		m->has_feedback |= share > rk_quick_share(RK_F32);
		return;
	}
	m->argument.lineage = lineage;
	rk_error_set(&m->argument.text, "its argument %s is %s, and was %s in the reference", name,
		     text_of(run).text, text_of(ref).text);
}

/* With the defaults of those that were left out. NULL when the op has none. */
static json_t *arguments_of(const struct rk_event *op)
{
	json_t *call = rk_has_text(op->op.call) ? json_loads(op->op.call, 0, NULL) : NULL;
	json_t *arguments = json_incref(json_object_get(call, "args"));

	json_object_update_missing(arguments, json_object_get(call, "defaults"));
	json_decref(call);
	return arguments;
}

void rk_compare_arguments(struct rk_op_match *m)
{
	json_t *ref = arguments_of(&m->halves[RK_REF].event);
	json_t *run = arguments_of(&m->halves[RK_RUN].event);
	const char *name;
	json_t *value;

	json_object_foreach(ref, name, value) {
		const json_t *other = json_object_get(run, name);

		if (other && !is_about_the_device(name) && !json_object_get(value, "tensor"))
			compare_values(m, name, value, other);
	}
	json_decref(ref);
	json_decref(run);
}
