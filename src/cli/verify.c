#include "cli/cli.h"

#include <inttypes.h>

static const char *state_of(bool is_complete)
{
	return is_complete ? "complete" : "cut";
}

/* The JSON adds up the traces of a set. */
static int report(const struct rk_set *set, const struct rk_args *args, struct rk_error *err)
{
	struct rk_trace_summary all = {.complete = !set->missing.message[0]};
	int rc = 0;

	RK_EACH(member, &set->members) {
		const struct rk_trace_summary *summary = rk_trace_summary(member->trace);
		struct rk_path path = rk_path_of("%s", summary->path);

		rk_make_printable(path.text, "");
		all.complete &= summary->complete;
		all.events += summary->events;
		all.bytes += summary->bytes;
		if (!rk_arg(args, "json"))
			printf("%s: %s, and every checksum holds (%" PRIu64 " events, %s)\n",
			       path.text, state_of(summary->complete), summary->events,
			       rk_size_label(summary->bytes).text);
	}
	if (rk_arg(args, "json"))
		rc = rk_json_print(stdout,
				   json_pack("{si ss sI sI}", "schema", RK_JSON_SCHEMA, "state",
					     state_of(all.complete), "events",
					     (json_int_t)all.events, "bytes",
					     (json_int_t)all.bytes),
				   err);
	return rc < 0 ? rc : rk_reading_status(set);
}

static int run(const struct rk_args *args, struct rk_error *err)
{
	struct rk_set set;
	int rc = rk_open_all(&set, args->operands[0], err);

	RK_EACH(member, &set.members)
		if (rc == 0 && (rc = rk_trace_check_records(member->trace, err)) == 0)
			rc = rk_trace_check_events(member->trace, err);
	if (rc == 0)
		rc = report(&set, args, err);
	rk_set_free(&set);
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
