#include "explain/op_lab.h"

#include <stdio.h>
#include <strings.h>

/* A trace may come from a stranger, and must not ask for any number. */
#define MOST_THREADS 512
#define FIRST_ARCH_WITH_TF32 80

static const char *const capabilities[] = {"default", "avx2", "avx512"};

struct rk_op_lab *rk_op_lab_new(struct rk_inquiry *q)
{
	const struct rk_replay_options *o = q->options;
	struct rk_op_lab *lab = calloc(1, sizeof *lab);

	if (!lab)
		return NULL;
	lab->q = q;
	for (size_t i = 0; i < RK_CAPABILITIES; i++)
		lab->pythons[i] = (struct rk_python){&o->python, NULL, o->timeout, capabilities[i]};
	lab->on_gpu = (struct rk_python){&o->python, &o->target, o->timeout};
	return lab;
}

/* The verdict goes on naming the Python that has compared the runs, if one has. */
void rk_op_lab_free(struct rk_op_lab *lab)
{
	struct rk_verdict *verdict;
	const char *interpreter;

	if (!lab)
		return;
	verdict = lab->q->verdict;
	interpreter = verdict->interpreter;
	for (size_t i = 0; i < RK_CAPABILITIES; i++)
		rk_python_finish(&lab->pythons[i], verdict);
	rk_python_finish(&lab->on_gpu, verdict);
	if (interpreter)
		verdict->interpreter = interpreter;
	rk_map_free(&lab->tries);
	free(lab);
}

/* Setups */

/* PyTorch takes ATEN_CPU_CAPABILITY on trust, and crashes where the processor lacks it. */
enum rk_capability rk_widest_capability(void)
{
	if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
		return RK_NO_VECTORS;
	if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
	    __builtin_cpu_supports("avx512dq"))
		return RK_AVX512;
	return RK_AVX2;
}

bool rk_ran_on_gpu(struct rk_recorded_op op)
{
	const struct rk_device_info *device;

	return rk_trace_device(&device, op.trace, op.event->device, NULL) == 0 &&
	       !rk_is_processor(device);
}

bool rk_had_tf32(struct rk_recorded_op op)
{
	const struct rk_device_info *device;

	return op.event->op.may_use_tf32 &&
	       rk_trace_device(&device, op.trace, op.event->device, NULL) == 0 &&
	       device->arch >= FIRST_ARCH_WITH_TF32;
}

static unsigned recorded_threads(const struct rk_trace *trace)
{
	const char *text = rk_trace_fact(trace, "library PyTorch's threads");
	uint64_t count = 1;

	if (text)
		rk_parse_u64(text, &count);
	return RK_MIN(RK_MAX(count, 1), MOST_THREADS);
}

/* PyTorch 1.13 does not tell it. */
static enum rk_capability recorded_capability(const struct rk_trace *trace)
{
	const char *text = rk_trace_fact(trace, "library PyTorch's CPU capability");

	if (!text && !(text = rk_trace_fact(trace, "variable ATEN_CPU_CAPABILITY")))
		return rk_widest_capability();
	for (enum rk_capability each = RK_AVX2; each < RK_CAPABILITIES; each++)
		if (strcasecmp(text, capabilities[each]) == 0)
			return each;
	return RK_NO_VECTORS;
}

unsigned rk_recorded_value(struct rk_recorded_op op, enum rk_switch which)
{
	const char *onednn = rk_trace_fact(op.trace, "library oneDNN");

	switch (which) {
	case RK_SWITCH_THREADS:
		return recorded_threads(op.trace);
	case RK_SWITCH_CAPABILITY:
		return recorded_capability(op.trace);
	case RK_SWITCH_ONEDNN:
		return !onednn || !rk_streq(onednn, "off");
	default:
		return op.event->op.may_use_tf32;
	}
}

struct rk_setup rk_setup_of(const struct rk_op_lab *lab, struct rk_recorded_op op)
{
	const struct rk_target *target = &lab->q->options->target;
	bool has_gpu = target->driver.text[0] && !target->spec.is_cpu;
	struct rk_setup setup = {.is_on_gpu = has_gpu && rk_ran_on_gpu(op)};

	for (enum rk_switch which = 0; which < RK_SWITCHES; which++)
		setup = rk_setup_with(setup, which, rk_recorded_value(op, which));
	return rk_setup_with(setup, RK_SWITCH_TF32, false);
}

struct rk_setup rk_setup_with(struct rk_setup setup, enum rk_switch which, unsigned value)
{
	if (which == RK_SWITCH_CAPABILITY)
		value = RK_MIN(value, rk_widest_capability());
	setup.values[which] = value;
	return setup;
}

/* Running */

struct rk_python *rk_python_for(struct rk_op_lab *lab, struct rk_setup setup)
{
	return setup.is_on_gpu ? &lab->on_gpu : &lab->pythons[setup.values[RK_SWITCH_CAPABILITY]];
}

static bool imitates_tf32(const struct rk_op_lab *lab, struct rk_setup setup)
{
	return setup.values[RK_SWITCH_TF32] &&
	       (!setup.is_on_gpu || lab->q->options->target.info.arch < FIRST_ARCH_WITH_TF32);
}

static const char *on_or_off(bool is_on)
{
	return is_on ? "on" : "off";
}

int rk_run_with(struct rk_op_run *run, struct rk_op_lab *lab, struct rk_recorded_op op,
		struct rk_setup setup)
{
	struct rk_line settings;

	snprintf(settings.text, sizeof settings.text, "threads=%u onednn=%s tf32=%s%s",
		 setup.values[RK_SWITCH_THREADS], on_or_off(setup.values[RK_SWITCH_ONEDNN]),
		 imitates_tf32(lab, setup) ? "imitated" : on_or_off(setup.values[RK_SWITCH_TF32]),
		 setup.is_deterministic ? " deterministic=on" : "");
	return rk_python_run(run, rk_python_for(lab, setup), op,
			     (struct rk_way){RK_AS_RECORDED, .settings = settings.text},
			     lab->q->err);
}

int rk_run_in_double(struct rk_op_run *run, struct rk_op_lab *lab, struct rk_recorded_op op)
{
	return rk_python_run(run, rk_python_for(lab, rk_setup_of(lab, op)), op,
			     (struct rk_way){RK_IN_DOUBLE}, lab->q->err);
}

/* Words */

const char *rk_cause_of(enum rk_switch which)
{
	static const char *const causes[] = {"threads", "cpu-isa", "cpu-isa", "tf32"};

	return causes[which];
}

struct rk_line rk_value_words(enum rk_switch which, unsigned value)
{
	struct rk_line words;

	if (which == RK_SWITCH_THREADS)
		snprintf(words.text, sizeof words.text, "%u thread%s", value, rk_plural(value));
	else if (which == RK_SWITCH_CAPABILITY)
		snprintf(words.text, sizeof words.text, "ATEN_CPU_CAPABILITY=%s",
			 capabilities[value]);
	else
		snprintf(words.text, sizeof words.text, "%s %s",
			 which == RK_SWITCH_ONEDNN ? "oneDNN" : "TF32", on_or_off(value));
	return words;
}

struct rk_line rk_setup_words(const struct rk_op_lab *lab, struct rk_setup setup,
			      enum rk_switch which)
{
	if (which == RK_SWITCH_TF32 && imitates_tf32(lab, setup))
		return (struct rk_line){"TF32 imitated by rounding the factors to 10 bits"};
	return rk_value_words(which, setup.values[which]);
}
