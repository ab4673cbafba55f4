#include "report/report.h"

#include "image/signature.h"

#define EMULATED " (emulated)"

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

const char *rk_divergence_kind_name(enum rk_divergence_kind kind)
{
	static const char *const names[] = {
		[RK_DIVERGENCE_VALUES] = "values",
		[RK_DIVERGENCE_LAUNCH_FAILED] = "launch-failed",
		[RK_DIVERGENCE_FAULT] = "fault",
		[RK_DIVERGENCE_INPUT] = "input",
		[RK_DIVERGENCE_LAUNCH_CONFIG] = "launch-config",
		[RK_DIVERGENCE_SEQUENCE] = "sequence",
	};

	return names[kind];
}

struct rk_line rk_short_name(const char *demangled)
{
	struct rk_line line;
	size_t length;
	const char *name = rk_signature_name(demangled, &length);

	snprintf(line.text, sizeof line.text, "%.*s", (int)length, name);
	return line;
}

struct rk_line rk_device_line(const struct rk_device_info *device)
{
	size_t card = strlen(device->card) -
		      (rk_ends_with(device->card, EMULATED) ? strlen(EMULATED) : 0);
	struct rk_line line;

	snprintf(line.text, sizeof line.text, "%s (%.*s, sm_%u%s)", device->name, (int)card,
		 device->card, device->arch, device->emulated ? ", emulated" : "");
	return line;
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
