#include "cli/cli.h"

#include <inttypes.h>

static int report(const struct rk_trace *trace, const struct rk_args *args, struct rk_error *err)
{
	const struct rk_trace_summary *summary = rk_trace_summary(trace);
	const char *state = summary->complete ? "complete" : "cut";
	int rc = 0;

	if (rk_arg(args, "json"))
		rc = rk_json_print(stdout,
				   json_pack("{si ss sI sI}", "schema", RK_JSON_SCHEMA, "state",
					     state, "events", (json_int_t)summary->events, "bytes",
					     (json_int_t)summary->bytes),
				   err);
	else
		printf("%s: %s, and every checksum holds (%" PRIu64 " events, %s)\n", summary->path,
		       state, summary->events, rk_size_label(summary->bytes).text);
	return rc < 0 ? rc : rk_reading_status(trace);
}

static int run(const struct rk_args *args, struct rk_error *err)
{
	struct rk_trace *trace = NULL;
	int rc;

	if ((rc = rk_open_trace(&trace, args->operands[0], err)) == 0 &&
	    (rc = rk_trace_check_records(trace, err)) == 0 &&
	    (rc = rk_trace_check_events(trace, err)) == 0)
		rc = report(trace, args, err);
	rk_trace_free(trace);
	return rc;
}

const struct rk_verb rk_verify_verb = {
	"verify",
	"check that a trace is whole",
	"Checks every byte of TRACE, and that each step has all of its data.\n"
	"Exit status: 0 complete, 125 cut short, 128 damaged or not a trace.",
	RK_TAKES_TRACE,
	(const struct rk_option[]){RK_JSON_OPTION, {0}},
	run,
};
