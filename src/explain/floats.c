/* Names the instruction that first made a NaN or an infinity. */
#include "explain/findings.h"

#include <stdio.h>

/* A constant is put there on purpose, and so is the logarithm of a zero, as in a mask. */
static bool is_meant(const struct rk_hazard *hazard)
{
	return !hazard->operand_count ||
	       (rk_starts_with(hazard->actors[0].opcode, "lg2") && hazard->operands[0] == 0);
}

static struct rk_line operands_line(const struct rk_hazard *hazard)
{
	struct rk_line line = {""};

	for (unsigned i = 0; i < hazard->operand_count; i++) {
		size_t used = strlen(line.text);
		const char *joint = i + 1 < hazard->operand_count ? ", " : " and ";

		snprintf(line.text + used, sizeof line.text - used, "%s%.9g", i ? joint : "",
			 hazard->operands[i]);
	}
	return line;
}

static void blame(const struct rk_exhibit *s, const struct rk_hazard *hazard)
{
	const struct rk_actor *maker = &hazard->actors[0];

	rk_blame(s, isnan(hazard->result) ? "nan" : "overflow", maker->line,
		 "%s makes %s of %s (%s). It ends up in %s", rk_thread_line(s, maker).text,
		 isnan(hazard->result) ? "a NaN" : "an infinity", operands_line(hazard).text,
		 rk_code_line(s, maker).text, rk_address_line(s, hazard).text);
}

int rk_trace_non_finite(const struct rk_exhibit *s)
{
	struct rk_result result = {0};
	bool found;
	int rc = rk_has_new_non_finite(&found, s);

	if (rc < 0 || !found || !rk_may_try(s, "floats", 0))
		return rc;
	if ((rc = rk_add_probe(&result, s, RK_CHECK_FLOATS, NULL)) == 0)
		rc = rk_rerun(&result, s, s->device);
	RK_EACH(hazard, &result.probe.inspection.hazards) {
		if (hazard->kind == RK_HAZARD_NOT_FINITE && !is_meant(hazard)) {
			blame(s, hazard);
			break;
		}
	}
	rk_result_free(&result);
	return rc;
}
