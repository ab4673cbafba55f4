#include "report/report.h"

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
