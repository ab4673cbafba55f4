/* Lists what a trace holds. */
#include "cli/show.h"

#include "image/signature.h"

#include <inttypes.h>

#define DEFAULT_ROWS 40

struct listing {
	struct rk_trace *trace;
	bool is_json;
	uint64_t listed; /* rows of JSON so far */
	uint64_t first;
	uint64_t end;
	bool all;
	uint64_t max_rows;
	uint64_t rows;
	uint64_t steps;
	uint64_t transfers;
	uint64_t troubles;
	uint64_t untimed;
	struct rk_journal journal;
	size_t next_entry;
	uint64_t next_step;
	json_t *output;
};

struct rk_line rk_trouble_in(const struct rk_event *event)
{
	const struct rk_ending *ending = &event->ending;
	struct rk_line line = {""};

	if (rk_has_text(event->gap) || rk_has_text(ending->gap))
		snprintf(line.text, sizeof line.text, "gap: %s",
			 rk_has_text(event->gap) ? event->gap : ending->gap);
	else if (ending->launch_error || ending->run_error)
		snprintf(line.text, sizeof line.text, "failed: %s", ending->note);
	else if (rk_event_is_step(event) && !ending->finished)
		snprintf(line.text, sizeof line.text, "the recording ended while it ran");
	return line;
}

static const char *kind_name(uint32_t kind)
{
	static const char *const names[] = {
		[RK_EVENT_KERNEL] = "kernel", [RK_EVENT_COPY] = "copy",
		[RK_EVENT_MEMSET] = "memset", [RK_EVENT_GRAPH] = "graph",
		[RK_EVENT_MARKER] = "marker", [RK_EVENT_GAP] = "gap",
		[RK_EVENT_OP] = "op",
	};

	return kind < RK_COUNT(names) && names[kind] ? names[kind] : "unknown";
}

static bool is_transfer(const struct rk_event *event)
{
	return event->kind == RK_EVENT_COPY || event->kind == RK_EVENT_MEMSET;
}

static uint64_t bytes_moved(const struct rk_event *event)
{
	return event->views.count ? event->views.items[0].length : event->data.size;
}

static json_t *shape_json(const uint32_t shape[3])
{
	return json_pack("[III]", (json_int_t)shape[0], (json_int_t)shape[1], (json_int_t)shape[2]);
}

static json_t *event_json(const struct rk_event *event, const char *name, const char *trouble)
{
	json_t *json = json_pack("{ss sI so sI sI sI so}", "kind", kind_name(event->kind), "step",
				 (json_int_t)event->step, "name", rk_json_text(name), "thread",
				 (json_int_t)event->thread, "stream", (json_int_t)event->stream,
				 "device", (json_int_t)event->device, "trouble",
				 trouble[0] ? rk_json_text(trouble) : json_null());

	if (event->kind == RK_EVENT_OP || event->parent)
		rk_json_add_place(json, &event->op.place);
	if (event->kind == RK_EVENT_KERNEL)
		json_object_update_new(json, json_pack("{so so sI}", "grid",
						       shape_json(event->launch.grid), "block",
						       shape_json(event->launch.block), "shared",
						       (json_int_t)event->launch.shared));
	else if (is_transfer(event))
		json_object_set_new(json, "bytes", json_integer((json_int_t)bytes_moved(event)));
	return json;
}

/* A trace may have millions, so each is printed at once. */
static void print_json_row(struct listing *l, json_t *row)
{
	fputs(l->listed++ ? ",\n    " : "\n    ", stdout);
	rk_json_print_part(stdout, row, 0);
}

static void print_event(const struct rk_event *event, const char *name, const char *trouble)
{
	if (event->kind == RK_EVENT_OP)
		rk_print_op_row(event);
	else if (rk_event_is_step(event))
		printf("%6" PRIu64 "  %-32s %s\n", event->step, rk_short_name(name).text,
		       rk_launch_line(&event->launch).text);
	else if (is_transfer(event))
		printf("%6s  %-32s %s\n", "", name, rk_size_label(bytes_moved(event)).text);
	else if (name[0])
		printf("%6s  %s\n", "", name);
	if (trouble[0])
		printf("%6s    %s\n", "", trouble);
}

/* Each line of output stands before the first event that came after it. */
static void list_output(struct listing *l, uint64_t time, uint64_t next_step)
{
	for (; l->next_entry < l->journal.entries.count; l->next_entry++) {
		const struct rk_entry *entry = &l->journal.entries.items[l->next_entry];

		if (entry->kind != RK_ENTRY_OUTPUT)
			continue;
		if (entry->time >= time)
			return;
		if (next_step < l->first || next_step > l->end || l->rows >= l->max_rows)
			continue;
		if (l->output)
			json_array_append_new(
				l->output,
				json_pack("{sI so}", "step", (json_int_t)next_step, "text",
					  rk_json_text(rk_plain_line(entry->data).message)));
		else if (l->all)
			printf("%6s  > %s\n", "", rk_plain_line(entry->data).message);
	}
}

/* Past the row limit, the first troubles are still shown. */
static int list_event(struct listing *l, const struct rk_event *event, struct rk_error *err)
{
	struct rk_line trouble = rk_trouble_in(event);
	char *name;

	list_output(l, event->time, event->step);
	l->next_step = event->step + rk_event_is_step(event);
	l->steps += rk_event_is_step(event);
	l->transfers += is_transfer(event);
	l->troubles += trouble.text[0] != '\0';
	if (event->step < l->first || event->step >= l->end ||
	    ((is_transfer(event) || event->kind == RK_EVENT_MARKER) && !l->all) ||
	    event->op.kind >= RK_NOTE_FRESH ||
	    (l->rows++ >= l->max_rows && (!trouble.text[0] || l->troubles > l->max_rows)))
		return 0;
	if (!(name = rk_demangle(event->name)))
		return rk_no_memory(err);
	if (l->is_json)
		print_json_row(l, event_json(event, name, trouble.text));
	else
		print_event(event, name, trouble.text);
	free(name);
	return 0;
}

/* A kernel within an operator has that op's step. False when out of memory. */
static bool count_steps(struct listing *l, struct rk_map *seen, const struct rk_activity *activity)
{
	struct rk_hash key = rk_key(0, activity->step);
	uint64_t steps = activity->kind == RK_ACTIVITY_KERNEL || activity->kind == RK_ACTIVITY_OP;

	if (activity->kind == RK_ACTIVITY_GRAPH)
		steps = activity->work;
	if (!steps || rk_map_get(seen, key))
		return true;
	l->steps += steps;
	l->next_step = activity->step + steps;
	return rk_map_put(seen, key, 1);
}

static void list_activity(struct listing *l, const struct rk_activity *activity)
{
	bool is_minor = activity->kind == RK_ACTIVITY_COPY || activity->kind > RK_ACTIVITY_OP;

	l->transfers += activity->kind == RK_ACTIVITY_COPY;
	if (activity->step < l->first || activity->step >= l->end || (is_minor && !l->all) ||
	    l->rows++ >= l->max_rows)
		return;
	if (l->is_json)
		print_json_row(l, rk_activity_json(activity));
	else
		rk_print_activity(activity);
}

static int list_timeline(struct listing *l, struct rk_error *err)
{
	struct rk_timeline timeline;
	struct rk_map seen = {0};
	int rc = rk_read_timeline(&timeline, l->trace, err);

	for (size_t i = 0; rc == 0 && i < timeline.activities.count; i++) {
		const struct rk_activity *activity = &timeline.activities.items[i];

		list_output(l, timeline.origin + (uint64_t)(activity->called * 1e9),
			    activity->step);
		list_activity(l, activity);
		if (!count_steps(l, &seen, activity))
			rc = rk_no_memory(err);
	}
	l->untimed = timeline.untimed;
	rk_timeline_free(&timeline);
	rk_map_free(&seen);
	return rc;
}

void rk_print_safely(const char *text)
{
	struct rk_buf copy = {0};

	rk_buf_printf(&copy, "%s", text);
	if (copy.size)
		rk_make_printable((char *)copy.data, "");
	fputs(rk_buf_text(&copy), stdout);
	rk_buf_free(&copy);
}

static void print_fact(const struct rk_trace *trace, const char *name, const char *label)
{
	if (!rk_trace_fact(trace, name))
		return;
	printf("%-9s", label);
	RK_EACH(fact, &rk_trace_summary(trace)->facts.list) {
		if (rk_streq(fact->name, name)) {
			putchar(' ');
			rk_print_safely(fact->value);
		}
	}
	putchar('\n');
}

static struct rk_label ending_label(const struct rk_trace *trace)
{
	const struct rk_trace_summary *summary = rk_trace_summary(trace);
	struct rk_label label = {"cut short"};

	if (summary->complete && summary->stop.reason == RK_STOP_ASKED)
		snprintf(label.text, sizeof label.text, "stopped %s",
			 rk_trace_fact(trace, "nan") ? "at the first NaN" : "by the user");
	else if (summary->complete && summary->stop.reason > RK_STOP_ASKED)
		snprintf(label.text, sizeof label.text, "unknown, since the recording ended first");
	else if (summary->complete)
		snprintf(label.text, sizeof label.text, "%s %u",
			 summary->stop.reason == RK_STOP_SIGNALED ? "killed by signal"
								  : "exit status",
			 summary->stop.status);
	return label;
}

static void print_head(const struct listing *l, const struct rk_device_info *device)
{
	const struct rk_trace *trace = l->trace;
	const struct rk_trace_summary *summary = rk_trace_summary(trace);
	bool has_ops = rk_trace_has_only_ops(l->trace);

	printf("Trace     ");
	rk_print_safely(summary->path);
	printf(" (%s, format %u)\n", rk_size_label(summary->bytes).text, summary->version);
	print_fact(trace, "cut-to", "Cut to");
	print_fact(trace, "replay-of", "Replay of");
	print_fact(trace, "command", "Command");
	print_fact(trace, "date", "Recorded");
	if (rk_role_label(rk_trace_role(trace)).text[0])
		printf("Process   %s\n", rk_role_label(rk_trace_role(trace)).text);
	print_fact(trace, "level", "Level");
	print_fact(trace, "runs", "--runs");
	print_fact(trace, "last", "--last");
	print_fact(trace, "steps", "--steps");
	print_fact(trace, "iterations", "Window");
	print_fact(trace, "only", "--only");
	if (device->name[0])
		printf("Device    %s\n", rk_device_line(device).text);
	rk_print_journal(&l->journal, l->all);
	printf("End       %s\n\n", ending_label(trace).text);
	if (rk_trace_is_timing(trace))
		printf("%6s  %-32s %12s  %s\n", "STEP", "KERNEL OR OP", "TIME", "WORK");
	else
		printf("%6s  %-32s %s\n", "STEP", has_ops ? "OP" : "KERNEL",
		       has_ops ? "RESULT, MODULE AND LINE" : "LAUNCH");
}

static void print_foot(const struct listing *l)
{
	if (l->rows > l->max_rows)
		printf("%6s  ... --steps A:B lists others, and --all everything\n", "");
	printf("\n%" PRIu64 " step%s, %" PRIu64 " copies and memsets, %" PRIu64
	       " gaps or failures\n",
	       l->steps, rk_plural(l->steps), l->transfers, l->troubles);
	if (l->untimed)
		printf("%" PRIu64 " launches or copies have no time\n", l->untimed);
}

static const char *level_of(const struct rk_trace *trace)
{
	if (rk_trace_is_timing(trace))
		return "timing";
	return rk_trace_is_summary(trace) ? "summary" : "full";
}

static void fill_head(json_t *json, const struct listing *l, const struct rk_device_info *device)
{
	const struct rk_trace_summary *summary = rk_trace_summary(l->trace);
	json_t *command = json_array();

	RK_EACH(fact, &summary->facts.list)
		if (rk_streq(fact->name, "command"))
			json_array_append_new(command, rk_json_text(fact->value));
	json_object_update_new(
		json,
		json_pack("{sI sb ss so so sI}", "format", (json_int_t)summary->version, "complete",
			  summary->complete, "end", ending_label(l->trace).text, "command", command,
			  "device", rk_json_device(device), "steps", (json_int_t)l->steps));
	json_object_update_new(json, json_pack("{ss so sO}", "level", level_of(l->trace), "rank",
					       rk_json_rank(rk_trace_role(l->trace)), "output",
					       l->output));
	if (rk_trace_is_timing(l->trace))
		json_object_set_new(json, "untimed", json_integer((json_int_t)l->untimed));
	rk_add_journal(json, &l->journal);
}

static int list_all(struct listing *l, struct rk_error *err)
{
	int rc = rk_trace_is_timing(l->trace) ? list_timeline(l, err) : 0;

	for (uint64_t id = 0; rc == 0 && id < rk_trace_summary(l->trace)->events; id++) {
		struct rk_event event;

		if ((rc = rk_trace_event(&event, l->trace, id, err)) == 0) {
			rc = list_event(l, &event, err);
			rk_event_free(&event);
		}
	}
	if (rc == 0)
		list_output(l, UINT64_MAX, l->next_step);
	return rc;
}

static int list_as_text(struct listing *l, struct rk_error *err)
{
	struct rk_device_info device = rk_first_device(l->trace);
	int rc;

	print_head(l, &device);
	if ((rc = list_all(l, err)) == 0)
		print_foot(l);
	return rc;
}

/* Prints the members of an object. */
static int list_as_json(struct listing *l, struct rk_error *err)
{
	struct rk_device_info device = rk_first_device(l->trace);
	json_t *head = json_object();
	int rc;

	l->output = json_array();
	printf("\n  \"events\": [");
	rc = head && l->output ? list_all(l, err) : rk_no_memory(err);
	if (rc == 0) {
		fill_head(head, l, &device);
		printf("\n  ],");
		rk_json_print_part(stdout, json_incref(head), JSON_INDENT(2) | JSON_EMBED);
	}
	json_decref(head);
	json_decref(l->output);
	return rc;
}

static int show_all(struct listing l, struct rk_error *err)
{
	int rc = rk_trace_journal(&l.journal, l.trace, 0, err);

	if (rc == 0)
		rc = l.is_json ? list_as_json(&l, err) : list_as_text(&l, err);
	rk_journal_free(&l.journal);
	return rc;
}

/* In JSON, the traces of a set are the items of a list. */
static int show_set(const struct rk_set *set, const struct rk_args *args, struct rk_error *err)
{
	struct listing l = {.is_json = rk_arg(args, "json")};
	bool is_list = l.is_json && set->members.count > 1;
	int rc = rk_arg_steps(&l.first, &l.end, args, err);

	l.all = l.is_json || rk_arg(args, "all");
	l.max_rows = l.all || rk_arg(args, "steps") ? UINT64_MAX : DEFAULT_ROWS;
	if (rc == 0 && l.is_json)
		printf("{\n  \"schema\": %d,%s", RK_JSON_SCHEMA,
		       is_list ? "\n  \"traces\": [{" : "");
	for (size_t i = 0; rc == 0 && i < set->members.count; i++) {
		if (i)
			fputs(is_list ? "}, {" : "\n", stdout);
		l.trace = set->members.items[i].trace;
		rc = show_all(l, err);
	}
	if (rc < 0 || !l.is_json || (rc = rk_hidden_failure(err)) < 0)
		return rc;
	puts(is_list ? "}]\n}" : "}");
	return 0;
}

static int show_step(struct rk_trace *trace, const struct rk_args *args, struct rk_error *err)
{
	bool is_json = rk_arg(args, "json");
	struct rk_showing showing = {NULL, trace, is_json || rk_arg(args, "all"), .err = err};
	uint64_t step = 0;
	int rc = rk_arg_number(&step, args, "step", err);

	if (rc < 0)
		return rc;
	if (rk_trace_is_timing(trace))
		return rk_fail(err, RK_EUNSUPPORTED,
			       "a timing trace has no buffers. For this step's times, give --all "
			       "--steps %" PRIu64,
			       step);
	if (is_json && !(showing.json = json_pack("{si}", "schema", RK_JSON_SCHEMA)))
		return rk_no_memory(err);
	if ((rc = rk_show_step(&showing, step)) == 0 && is_json)
		rc = rk_json_print(stdout, json_incref(showing.json), err);
	json_decref(showing.json);
	return rc;
}

static int run(const struct rk_args *args, struct rk_error *err)
{
	bool is_one_step = rk_arg(args, "step");
	struct rk_set set;
	int rc = (is_one_step ? rk_open_single : rk_open_all)(&set, args->operands[0], err);

	if (rc == 0)
		rc = is_one_step ? show_step(set.members.items[0].trace, args, err)
				 : show_set(&set, args, err);
	if (rc == 0)
		rc = rk_reading_status(&set);
	rk_set_free(&set);
	return rc;
}

const struct rk_verb rk_show_verb = {
	"show",
	"list the steps of a trace, or the buffers of one step",
	"Lists the steps and gaps of TRACE. With --step, shows one step's parameters,\n"
	"and its buffers with their types and ranges.",
	RK_TAKES_TRACE,
	(const struct rk_option[]){
		{"step", "N", "show this step in full"},
		{"steps", "A:B", "list the steps from A up to but without B"},
		{"all", NULL,
		 "list every step, copy and line of output; with --step, read all data"},
		RK_JSON_OPTION,
		{0},
	},
	run,
};
