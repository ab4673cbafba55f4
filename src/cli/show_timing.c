/* The rows of a timing trace. */
#include "cli/show.h"

#include <inttypes.h>

const char *rk_activity_kind_name(enum rk_activity_kind kind)
{
	static const char *const names[RK_ACTIVITY_KINDS] = {
		[RK_ACTIVITY_KERNEL] = "kernel", [RK_ACTIVITY_GRAPH] = "graph",
		[RK_ACTIVITY_COPY] = "copy",	 [RK_ACTIVITY_OP] = "op",
		[RK_ACTIVITY_WAIT] = "wait",	 [RK_ACTIVITY_LOAD] = "load",
	};

	return names[kind];
}

static struct rk_label work_label(const struct rk_activity *activity)
{
	static const char *const units[RK_ACTIVITY_KINDS] = {
		[RK_ACTIVITY_KERNEL] = "thread",
		[RK_ACTIVITY_GRAPH] = "kernel",
		[RK_ACTIVITY_OP] = "element",
	};
	struct rk_label label = {"loaded"};

	if (activity->kind == RK_ACTIVITY_COPY)
		return rk_size_label(activity->work);
	if (activity->kind == RK_ACTIVITY_WAIT)
		return (struct rk_label){"waited"};
	if (activity->was_compiled)
		return (struct rk_label){"compiled from PTX"};
	if (units[activity->kind])
		snprintf(label.text, sizeof label.text, "%" PRIu64 " %s%s%s", activity->work,
			 units[activity->kind], rk_plural(activity->work),
			 activity->is_debug_build ? ", built with -G" : "");
	return label;
}

void rk_print_activity(const struct rk_activity *activity)
{
	bool is_on_device = rk_is_device_work(activity);
	double seconds = is_on_device ? activity->seconds : activity->host_seconds;
	bool is_kernel = activity->kind == RK_ACTIVITY_KERNEL;
	struct rk_label step = {""};
	struct rk_label time = {"untimed"};

	if (is_kernel || activity->kind == RK_ACTIVITY_GRAPH || activity->kind == RK_ACTIVITY_OP)
		snprintf(step.text, sizeof step.text, "%" PRIu64, activity->step);
	if (seconds > 0 || !is_on_device)
		snprintf(time.text, sizeof time.text, "%.1f us", seconds * 1e6);
	printf("%6s  %-32s %12s  %s\n", step.text,
	       is_kernel ? rk_short_name(activity->name).text : activity->name, time.text,
	       work_label(activity).text);
}

json_t *rk_activity_json(const struct rk_activity *a)
{
	return json_pack("{ss sI so sI sI sI sI sb sb sb sf sf sf sf sI}", "kind",
			 rk_activity_kind_name(a->kind), "step", (json_int_t)a->step, "name",
			 rk_json_text(a->name), "thread", (json_int_t)a->thread, "stream",
			 (json_int_t)a->stream, "device", (json_int_t)a->device, "iteration",
			 (json_int_t)a->iteration, "nested", a->is_nested, "debug_build",
			 a->is_debug_build, "compiled", a->was_compiled, "called", a->called,
			 "host_seconds", a->host_seconds + a->call_seconds, "start", a->start,
			 "seconds", a->seconds, "work", (json_int_t)a->work);
}
