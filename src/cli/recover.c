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
		printf(". At least %" PRIu64 " of its steps and copies %s gone", r->lost_events,
		       r->lost_events == 1 ? "is" : "are");
	if (r->has_lost)
		printf(". Gaps mark the damage; --allow-gaps accepts them\n");
	else if (r->was_cut)
		printf(". A gap marks where it was cut; --allow-gaps accepts that\n");
	else
		printf(". The old trace was whole\n");
}

static int recover_file(struct request *r, const char *from, const char *to,
			const struct rk_facts *added)
{
	struct rk_recovery own;
	int rc;

	if (rk_same_file(from, to))
		return rk_fail(r->err, RK_EINVALID, "-o would replace %s; give it another name",
			       from);
	if ((rc = rk_check_trace_output(to, r->err)) < 0 ||
	    (rc = rk_recover(&own, from, to, added, r->err)) < 0)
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

	return recover_file(r, path, rk_named_beside(rk_arg(r->args, "output"), role.text).text,
			    NULL);
}

/* A recording that was never completed */

/* One of its processes, which the launcher did not live to name. */
struct process {
	const struct rk_partial *steps;
	const struct rk_partial *nan;
	struct rk_role role;
};

struct processes {
	RK_VEC(struct process) list;
};

static bool may_have_steps(struct rk_trace *trace)
{
	bool found = rk_trace_summary(trace)->unread || rk_trace_is_timing(trace);

	for (uint64_t id = 0; !found && id < rk_trace_summary(trace)->events; id++) {
		struct rk_event event;

		if (rk_trace_event(&event, trace, id, NULL) < 0)
			return true;
		found = rk_event_is_step(&event) || rk_has_text(event.gap);
		rk_event_free(&event);
	}
	return found;
}

/* Learns its rank. False if it is sure to have made no step, which a launcher leaves out too. */
static bool look_into(struct process *process)
{
	struct rk_trace *trace;
	bool is_wanted;

	process->role.rank = process->steps->launcher;
	if (rk_trace_open(&trace, process->steps->path.text, NULL) < 0)
		return true;
	process->role.rank = rk_trace_role(trace).rank;
	is_wanted = may_have_steps(trace);
	rk_trace_free(trace);
	return is_wanted;
}

/* An earlier segment is read with its later one. It stands alone if the kill came between the two.
 */
static bool list_processes(struct processes *all, const struct rk_partials *partials)
{
	RK_EACH(partial, &partials->list) {
		struct process *last =
			all->list.count ? &all->list.items[all->list.count - 1] : NULL;
		struct process next = {partial};

		if (last && last->steps->launcher == partial->launcher &&
		    last->steps->member == partial->member)
			last->nan = partial->kind == RK_PARTIAL_NAN ? partial : NULL;
		else if ((look_into(&next) || partials->list.count == 1) &&
			 !rk_vec_push(&all->list, next))
			return false;
	}
	RK_EACH(own, &all->list) {
		RK_EACH(other, &all->list) {
			own->role.processes += other->role.rank == own->role.rank;
			own->role.process += other->role.rank == own->role.rank && other < own;
		}
	}
	return true;
}

static int recover_process(struct request *r, const struct process *process, bool is_alone)
{
	const char *output = rk_arg(r->args, "output");
	struct rk_path to =
		rk_path_of("%s", is_alone ? output : rk_member_path(output, process->role).text);
	struct rk_path place = rk_path_of("%u", process->role.process);
	struct rk_path count = rk_path_of("%u", process->role.processes);
	struct rk_fact facts[] = {
		{"process", place.text}, {"processes", count.text}, {"nan", "last"}};
	int rc =
		recover_file(r, process->steps->path.text, to.text, &(struct rk_facts){{facts, 2}});

	if (rc < 0 || !process->nan)
		return rc;
	return recover_file(r, process->nan->path.text,
			    rk_named_beside(to.text, RK_NAN_SUFFIX).text,
			    &(struct rk_facts){{facts, 3}});
}

static int recover_partials(struct request *r, const char *name)
{
	struct processes all = {0};
	struct rk_partials partials;
	int rc = rk_find_partials(&partials, name, r->err);

	if (rc == 0 && !list_processes(&all, &partials))
		rc = rk_no_memory(r->err);
	RK_EACH(process, &all.list)
		if (rc == 0)
			rc = recover_process(r, process, all.list.count == 1 && !r->files);
	rk_vec_free(&all.list);
	rk_vec_free(&partials.list);
	return rc;
}

int rk_recover_traces(const struct rk_args *args, struct rk_error *err)
{
	const char *name = args->operands[0];
	struct request r = {args, .err = err};
	int rc = 0;

	if (args->repro)
		return rk_fail(err, RK_EINVALID, "--recover takes a trace, and %s is a zip", name);
	if (access(name, F_OK) < 0 && (rc = rk_each_member_file(name, recover_member, &r)) == 0)
		rc = recover_partials(&r, name);
	if (rc == 0 && !r.files)
		rc = recover_file(&r, name, rk_arg(args, "output"), NULL);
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
