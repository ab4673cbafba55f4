#include "cli/recover.h"

#include "trace/recover.h"

#include <inttypes.h>
#include <unistd.h>

#define SUFFIX ".rekern"

/* The JSON adds up the traces of a set. */
struct request {
	const struct rk_args *args;
	struct rk_recovery all;
	unsigned files;
	struct rk_error *err;
};

static void print_outcome(const char *to, const struct rk_recovery *r)
{
	struct rk_path path = rk_path_of("%s", to);

	rk_make_printable(path.text, "");
	printf("%s: saved %" PRIu64 " whole step%s", path.text, r->whole_steps,
	       rk_plural(r->whole_steps));
	if (r->broken_steps)
		printf(", and %" PRIu64 " without some data", r->broken_steps);
	if (r->lost_events)
		printf(". At least %" PRIu64 " steps or copies are gone", r->lost_events);
	if (r->has_lost)
		printf(". Gaps mark the damage; --allow-gaps accepts them\n");
	else if (r->was_cut)
		printf(". A gap marks where it was cut; --allow-gaps accepts that\n");
	else
		printf(". Nothing was lost\n");
}

static int recover_file(struct request *r, const char *from, const char *to)
{
	struct rk_recovery own;
	int rc;

	if (rk_same_file(from, to))
		return rk_fail(r->err, RK_EINVALID, "-o would replace %s; give it another name",
			       from);
	if ((rc = rk_check_trace_output(to, r->err)) < 0 ||
	    (rc = rk_recover(&own, from, to, r->err)) < 0)
		return rc;
	r->files++;
	r->all.whole_steps += own.whole_steps;
	r->all.broken_steps += own.broken_steps;
	r->all.lost_events += own.lost_events;
	r->all.has_lost |= own.has_lost;
	r->all.was_cut |= own.was_cut;
	if (!rk_arg(r->args, "json"))
		print_outcome(to, &own);
	return 0;
}

/* A member keeps what its name has beyond that of the set. */
static int recover_member(void *data, const char *path, int rank)
{
	struct request *r = data;
	size_t stem = strlen(rk_named_beside(r->args->operands[0], "").text) - strlen(SUFFIX);
	struct rk_path role =
		rk_path_of("%.*s", (int)(strlen(path) - stem - strlen(SUFFIX)), path + stem);

	return recover_file(r, path, rk_named_beside(rk_arg(r->args, "output"), role.text).text);
}

int rk_recover_traces(const struct rk_args *args, struct rk_error *err)
{
	const char *name = args->operands[0];
	struct rk_path partial = rk_path_of("%s" RK_PARTIAL_SUFFIX, name);
	struct request r = {args, .err = err};
	bool is_absent = access(name, F_OK) < 0;
	int rc = 0;

	if (args->repro)
		return rk_fail(err, RK_EINVALID, "--recover takes a trace, and %s is a zip", name);
	if (is_absent)
		rc = rk_each_member_file(name, recover_member, &r);
	if (rc == 0 && !r.files)
		rc = recover_file(
			&r, is_absent && access(partial.text, F_OK) == 0 ? partial.text : name,
			rk_arg(args, "output"));
	if (rc < 0 || !rk_arg(args, "json"))
		return rc;
	return rk_json_print(stdout,
			     json_pack("{si sI sI sI sb}", "schema", RK_JSON_SCHEMA, "whole_steps",
				       (json_int_t)r.all.whole_steps, "broken_steps",
				       (json_int_t)r.all.broken_steps, "lost_events",
				       (json_int_t)r.all.lost_events, "whole",
				       !r.all.has_lost && !r.all.was_cut),
			     err);
}
