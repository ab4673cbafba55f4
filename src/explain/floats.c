/* Names the instruction that first made a NaN or an infinity. */
#include "explain/findings.h"

#include <stdio.h>

/* A mask of -1e9 is meant to become an infinity in a half. */
#define MASK (-1e8)

/* A constant is put there on purpose, and so is the logarithm of a zero. */
static bool is_meant(const struct rk_hazard *hazard)
{
	const char *opcode = hazard->actors[0].opcode;

	return !hazard->operand_count ||
	       (rk_starts_with(opcode, "lg2") && hazard->operands[0] == 0) ||
	       (rk_starts_with(opcode, "cvt") && hazard->operands[0] <= MASK);
}

/* A math function makes its NaN of constants, which would tell the user nothing. */
static struct rk_line operands_line(const struct rk_hazard *hazard)
{
	struct rk_line line = {""};

	for (unsigned i = 0; i < hazard->operand_count; i++) {
		size_t used = strlen(line.text);
		const char *joint = i + 1 < hazard->operand_count ? ", " : " and ";

		if (!isfinite(hazard->operands[i]))
			return (struct rk_line){""};
		snprintf(line.text + used, sizeof line.text - used, "%s%.9g", i ? joint : " of ",
			 hazard->operands[i]);
	}
	return line;
}

static void blame(const struct rk_exhibit *s, const struct rk_hazard *hazard)
{
	const struct rk_actor *maker = &hazard->actors[0];

	rk_blame(s, isnan(hazard->result) ? "nan" : "overflow", maker->line,
		 "%s makes %s%s (%s). It ends up in %s", rk_thread_line(s, maker).text,
		 isnan(hazard->result) ? "a NaN" : "an infinity", operands_line(hazard).text,
		 rk_code_line(s, maker).text, rk_address_line(s, hazard).text);
}

int rk_trace_non_finite(const struct rk_exhibit *s, const struct rk_spans *unwritten)
{
	struct rk_device_spec device = s->device;
	struct rk_result result = {0};
	struct rk_oddities found;
	int rc;

	if (s->q->disputes_finite_values || rk_has_cause(s->q, "overflow", s->kernel->name) ||
	    rk_has_cause(s->q, "nan", s->kernel->name))
		return 0;
	/* A mask leaves as many in each launch, and so uses up no try for a later fault. */
	if ((rc = rk_count_new_oddities(&found, s)) < 0 ||
	    !(found.nans + found.infinities + found.negative_infinities) ||
	    !rk_may_try(s, "floats", rk_hash_bytes(&found, sizeof found).low))
		return rc;
	/* What becomes of garbage is another matter. */
	device.switches.fill = 0;
	result.probe.fills = true;
	if ((rc = rk_add_probe(&result, s, RK_CHECK_FLOATS, unwritten)) == 0)
		rc = rk_rerun(&result, s, device);
	RK_EACH(hazard, &result.probe.inspection.hazards) {
		if (hazard->kind == RK_HAZARD_NOT_FINITE && !is_meant(hazard)) {
			blame(s, hazard);
			break;
		}
	}
	rk_result_free(&result);
	return rc;
}
