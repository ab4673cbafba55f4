#include "report/report.h"

#include "trace/tensor.h"

#include <inttypes.h>

const char *rk_conclusion_name(enum rk_conclusion conclusion)
{
	static const char *const names[] = {
		[RK_IDENTICAL] = "identical",
		[RK_WITHIN_TOLERANCE] = "within-tolerance",
		[RK_DIVERGED] = "diverged",
		[RK_INCONCLUSIVE] = "inconclusive",
	};

	return names[conclusion];
}

const char *rk_divergence_phrase(enum rk_divergence_kind kind)
{
	static const char *const phrases[] = {
		[RK_DIVERGENCE_VALUES] = "gives other values",
		[RK_DIVERGENCE_LAUNCH_FAILED] = "launches on only one of the two devices",
		[RK_DIVERGENCE_FAULT] = "finishes on only one of the two devices",
		[RK_DIVERGENCE_INPUT] = "is given other data",
		[RK_DIVERGENCE_LAUNCH_CONFIG] = "has another launch",
		[RK_DIVERGENCE_SEQUENCE] = "is where the runs take other paths",
	};

	return phrases[kind];
}

const char *rk_phase_name(enum rk_phase phase)
{
	if (phase == RK_PHASE_OPTIMIZER)
		return "optimizer step";
	return phase == RK_PHASE_BACKWARD ? "backward pass" : "forward pass";
}

struct rk_line rk_place_line(const struct rk_place *place)
{
	bool has_module = rk_has_text(place->module);
	bool has_source = rk_has_text(place->source);
	struct rk_line line;

	snprintf(line.text, sizeof line.text, "%s%.250s%s%.250s", has_module ? "  " : "",
		 has_module ? place->module : "", has_source ? "  " : "",
		 has_source ? place->source : "");
	return line;
}

struct rk_error rk_divergence_line(const struct rk_verdict *verdict)
{
	const struct rk_divergence *d = &verdict->first;
	struct rk_line step = rk_step_line(verdict, d->role, d->step);
	struct rk_error line;

	if (d->site.is_op)
		rk_error_set(&line, "%s  %s%s", step.text, d->name,
			     rk_place_line(&d->site.place).text);
	else
		rk_error_set(&line, "%s, %s%s%s", step.text, rk_short_name(d->name).text,
			     d->name[0] ? ", " : "", rk_divergence_phrase(d->kind));
	return line;
}

struct rk_line rk_opinion_line(const struct rk_verdict *verdict)
{
	const struct rk_divergence *d = &verdict->first;
	const char *own = verdict->run_path ? "this run is wrong" : "this replay is wrong";
	const char *other = verdict->run_path ? "the reference is wrong" : "the recording is wrong";
	struct rk_line line;

	if (d->opinion.side == RK_BOTH_ARE_WRONG)
		own = "neither has that";
	snprintf(line.text, sizeof line.text, "in float64 %.400s is %.9g, so %s",
		 rk_index_line(&d->difference.region, d->difference.worst.index).text,
		 d->opinion.value, d->opinion.side == RK_EXPECTED_IS_WRONG ? other : own);
	return line;
}

struct rk_label rk_hash_label(struct rk_hash hash)
{
	struct rk_label label = {""};

	if (hash.low || hash.high)
		snprintf(label.text, sizeof label.text, "%016" PRIx64 "%016" PRIx64, hash.high,
			 hash.low);
	return label;
}

static struct rk_label shape_label(const uint32_t shape[3])
{
	struct rk_label label;

	if (shape[2] != 1)
		snprintf(label.text, sizeof label.text, "%ux%ux%u", shape[0], shape[1], shape[2]);
	else if (shape[1] != 1)
		snprintf(label.text, sizeof label.text, "%ux%u", shape[0], shape[1]);
	else
		snprintf(label.text, sizeof label.text, "%u", shape[0]);
	return label;
}

struct rk_line rk_launch_line(const struct rk_launch *launch)
{
	struct rk_line line;
	int used = snprintf(line.text, sizeof line.text, "%sgrid %s, block %s",
			    launch->cooperative ? "cooperative " : "",
			    shape_label(launch->grid).text, shape_label(launch->block).text);

	if (launch->shared)
		snprintf(line.text + used, sizeof line.text - used, ", %s of dynamic shared memory",
			 rk_size_label(launch->shared).text);
	return line;
}
