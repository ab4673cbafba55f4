#include "cli/recover.h"
#include "cli/running.h"

#include <inttypes.h>

/* The JSON adds up the traces of a set. */
struct findings {
	bool is_complete;
	uint64_t events;
	uint64_t bytes;
	uint64_t finished;
	uint64_t gaps;
	uint64_t unread;
	json_t *running; /* NULL for text */
};

static const char *state_of(bool is_complete)
{
	return is_complete ? "complete" : "cut";
}

static void print_member(const struct rk_trace_summary *summary, const struct rk_running *running)
{
	struct rk_path path = rk_path_of("%s", summary->path);

	rk_make_printable(path.text, "");
	printf("%s: %s, and every checksum holds (%" PRIu64 " events, %s)\n", path.text,
	       state_of(summary->complete), summary->events, rk_size_label(summary->bytes).text);
	if (running->count || (running->finished && summary->stop.reason != RK_STOP_EXITED))
		printf("  It has %" PRIu64 " finished step%s, and ended %s\n", running->finished,
		       rk_plural(running->finished), rk_running_text(running).message);
	if (running->gaps)
		printf("  It has %" PRIu64 " gap%s. The last: %s\n", running->gaps,
		       rk_plural(running->gaps), running->last_gap.message);
	if (summary->unread)
		printf("  Its last %s are no whole record. 'rekern verify --recover -o NEW' looks "
		       "for more there\n",
		       rk_size_label(summary->unread).text);
}

static int add_member(struct findings *f, const struct rk_set_member *member, struct rk_error *err)
{
	const struct rk_trace_summary *summary = rk_trace_summary(member->trace);
	struct rk_running running;
	int rc = rk_find_running(&running, member->trace, err);

	if (rc < 0)
		return rc;
	f->is_complete &= summary->complete;
	f->events += summary->events;
	f->bytes += summary->bytes;
	f->finished += running.finished;
	f->gaps += running.gaps;
	f->unread += summary->complete ? 0 : summary->unread;
	if (!f->running)
		print_member(summary, &running);
	for (size_t i = 0; f->running && i < RK_MIN(running.count, RK_MOST_RUNNING); i++)
		json_array_append_new(f->running,
				      json_pack("{sI so so}", "step",
						(json_int_t)running.steps[i].number, "name",
						rk_json_text(running.steps[i].name.text), "rank",
						rk_json_rank(member->role)));
	return 0;
}

static int report(const struct rk_set *set, bool as_json, struct rk_error *err)
{
	struct findings f = {!set->missing.message[0], .running = as_json ? json_array() : NULL};
	int rc = as_json && !f.running ? rk_no_memory(err) : 0;

	RK_EACH(member, &set->members)
		if (rc == 0)
			rc = add_member(&f, member, err);
	if (rc == 0 && as_json)
		rc = rk_json_print(stdout,
				   json_pack("{si ss sI sI sI sI sI sO}", "schema", RK_JSON_SCHEMA,
					     "state", state_of(f.is_complete), "events",
					     (json_int_t)f.events, "bytes", (json_int_t)f.bytes,
					     "finished_steps", (json_int_t)f.finished, "gaps",
					     (json_int_t)f.gaps, "unread_bytes",
					     (json_int_t)f.unread, "running", f.running),
				   err);
	json_decref(f.running);
	return rc < 0 ? rc : rk_reading_status(set);
}

static int verify(const struct rk_args *args, struct rk_error *err)
{
	struct rk_set set;
	int rc = rk_open_all(&set, args->operands[0], err);

	RK_EACH(member, &set.members)
		if (rc == 0 && (rc = rk_trace_check_records(member->trace, err)) == 0)
			rc = rk_trace_check_events(member->trace, err);
	if (rc == 0)
		rc = report(&set, rk_arg(args, "json"), err);
	else if (rc == RK_EDAMAGED && rk_arg(args, "json"))
		rk_json_print(stdout,
			      json_pack("{si ss so}", "schema", RK_JSON_SCHEMA, "state", "damaged",
					"reason", rk_json_text(err->message)),
			      NULL);
	rk_set_free(&set);
	return rc;
}

static int run(const struct rk_args *args, struct rk_error *err)
{
	if (!rk_arg(args, "recover") != !rk_arg(args, "output"))
		return rk_fail(err, RK_EINVALID,
			       "--recover and -o go together, as in 'rekern verify --recover -o "
			       "new.rekern %s'",
			       args->operands[0]);
	return rk_arg(args, "recover") ? rk_recover_traces(args, err) : verify(args, err);
}

const struct rk_verb rk_verify_verb = {
	"verify",
	"check that a trace is whole, or save what is whole in it",
	"Checks every byte of TRACE, and that each step has all of its data. It names\n"
	"the step that was running when the trace ended.\n"
	"Exit status: 0 complete, 125 cut short, 128 damaged or not a trace.\n"
	"With --recover it is 0 when the new trace was written.",
	RK_TAKES_TRACE,
	(const struct rk_option[]){
		{"recover", NULL, "copy what is whole, with a gap for what is not"},
		{"output", "FILE", "the new trace of --recover", 'o'},
		RK_JSON_OPTION,
		{0},
	},
	run,
};
