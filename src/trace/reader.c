#include "trace/reader.h"

#include "trace/index.h"
#include "trace/limits.h"

#include <inttypes.h>
#include <unistd.h>

/* Reads a record, and readies `c` to decode it. */
static int start_decoding(struct rk_codec *c, struct rk_trace *trace, enum rk_record_type type,
			  uint64_t id, struct rk_error *err)
{
	int rc = rk_index_read(trace, rk_key(type, id), type, err);

	c->in = rk_cursor_on(trace->payload.data, trace->payload.size);
	return rc;
}

static int finish_decoding(const struct rk_codec *c, const struct rk_trace *trace, const char *what,
			   uint64_t id, struct rk_error *err)
{
	if (c->arena->failed)
		return rk_no_memory(err);
	if (c->excess.text[0])
		return rk_damaged(&trace->last.file, err,
				  "%s %" PRIu64 " has %s, which is the limit", what, id,
				  c->excess.text);
	return c->failed
		       ? rk_damaged(&trace->last.file, err, "%s %" PRIu64 " is malformed", what, id)
		       : 0;
}

/* For the types whose keys count up from 0. RK_ENOTFOUND, and no message, after the last. */
static int start_page(struct rk_codec *c, struct rk_trace *trace, enum rk_record_type type,
		      uint64_t id, struct rk_error *err)
{
	bool has;
	int rc = rk_index_has(&has, trace, rk_key(type, id), err);

	if (rc < 0 || has)
		return rc < 0 ? rc : start_decoding(c, trace, type, id, err);
	/* A page that was lost reads as an empty one. */
	return id < trace->key_ends[type] ? 0 : RK_ENOTFOUND;
}

/* The launcher writes some at the start and some at the end, and the process its own between. */
static int read_facts(struct rk_trace *trace, struct rk_error *err)
{
	int rc = 0;

	for (uint64_t id = 0; rc == 0; id++) {
		struct rk_codec c = {.arena = &trace->arena};
		struct rk_facts facts = {0};

		if ((rc = start_page(&c, trace, RK_RECORD_FACTS, id, err)) < 0)
			break;
		rk_code_facts(&c, &facts);
		rc = finish_decoding(&c, trace, "description", id, err);
		RK_EACH(fact, &facts.list)
			if (rc == 0 && !rk_vec_push(&trace->summary.facts.list, *fact))
				rc = rk_no_memory(err);
		rk_vec_free(&facts.list);
		if (rc == 0 && trace->summary.facts.list.count > RK_MAX_FACTS)
			rc = rk_damaged(&trace->last.file, err,
					"it has over %d facts, which is the limit", RK_MAX_FACTS);
	}
	return rc == RK_ENOTFOUND ? 0 : rc;
}

/* A segment's first event shows where it starts, and so it reads like a trace of --steps. */
static int note_first_step(struct rk_trace *trace, struct rk_error *err)
{
	struct rk_facts *facts = &trace->summary.facts;
	struct rk_selection chosen = rk_selection_of(trace);
	struct rk_fact steps = {"steps"};
	struct rk_label range;
	struct rk_event event;
	int rc = rk_trace_event(&event, trace, 0, err);

	if (rc < 0)
		return rc == RK_EDAMAGED ? 0 : rc;
	rk_event_free(&event);
	range = rk_range_label(RK_MAX(event.step, chosen.first_step), chosen.end_step);
	if (!(steps.value = rk_arena_copy(&trace->arena, range.text, strlen(range.text))))
		return rk_no_memory(err);
	RK_EACH(fact, &facts->list)
		if (rk_streq(fact->name, steps.name))
			*fact = steps;
	return rk_trace_fact(trace, steps.name) || rk_vec_push(&facts->list, steps)
		       ? 0
		       : rk_no_memory(err);
}

int rk_trace_start(struct rk_trace *trace, struct rk_error *err)
{
	const struct rk_segment *last = &trace->last;
	struct rk_trace_summary *summary = &trace->summary;
	int rc;

	summary->path = last->file.path;
	summary->version = last->file.version;
	summary->complete = last->has_footer;
	summary->unread = last->file.size - last->scan.end;
	summary->stop = last->has_footer ? last->footer.stop : (struct rk_stop){RK_STOP_UNKNOWN};
	for (const struct rk_segment *segment = last; segment; segment = segment->earlier) {
		summary->bytes += segment->file.size;
		summary->events += segment->scan.events;
		trace->first_event = segment->scan.first_event;
	}
	if ((rc = read_facts(trace, err)) < 0 || !trace->first_event)
		return rc;
	return note_first_step(trace, err);
}

/* A file of that name that does not lead up to this one is left from another recording. */
static int open_earlier(struct rk_segment *last, struct rk_error *err)
{
	struct rk_path path = rk_path_of("%s" RK_EARLIER_SUFFIX, last->file.path);
	struct rk_segment *earlier;
	int rc;

	if (!last->scan.first_event || access(path.text, F_OK) < 0)
		return 0;
	if (!(earlier = calloc(1, sizeof *earlier)))
		return rk_no_memory(err);
	if ((rc = rk_container_open(&earlier->file, path.text, false, err)) == 0 &&
	    (rc = rk_segment_open(earlier, err)) == 0 && rk_segments_join(earlier, last)) {
		last->earlier = earlier;
		return 0;
	}
	rk_segment_close(earlier);
	free(earlier);
	return rc;
}

static int take_container(struct rk_trace **out, struct rk_container *file, struct rk_error *err)
{
	struct rk_trace *trace = calloc(1, sizeof *trace);
	int rc;

	if (!trace) {
		rk_container_close(file);
		return rk_no_memory(err);
	}
	trace->last.file = *file;
	if ((rc = rk_segment_open(&trace->last, err)) < 0 ||
	    (rc = open_earlier(&trace->last, err)) < 0 || (rc = rk_trace_start(trace, err)) < 0) {
		rk_trace_free(trace);
		return rc;
	}
	*out = trace;
	return 0;
}

int rk_trace_open(struct rk_trace **out, const char *path, struct rk_error *err)
{
	struct rk_container file;
	int rc = rk_container_open(&file, path, false, err);

	return rc < 0 ? rc : take_container(out, &file, err);
}

int rk_trace_adopt(struct rk_trace **out, int fd, const char *name, struct rk_error *err)
{
	struct rk_container file;
	int rc = rk_container_adopt(&file, fd, name, false, err);

	return rc < 0 ? rc : take_container(out, &file, err);
}

int rk_trace_descriptor(const struct rk_trace *trace)
{
	return trace->last.file.fd;
}

void rk_trace_free(struct rk_trace *trace)
{
	if (!trace)
		return;
	rk_segment_close(&trace->last);
	rk_trace_drop_drafts(trace);
	rk_vec_free(&trace->summary.facts.list);
	rk_map_free(&trace->decoded);
	rk_buf_free(&trace->payload);
	rk_arena_free(&trace->arena);
	free(trace);
}

const struct rk_trace_summary *rk_trace_summary(const struct rk_trace *trace)
{
	return &trace->summary;
}

const char *rk_trace_fact(const struct rk_trace *trace, const char *name)
{
	RK_EACH(fact, &trace->summary.facts.list)
		if (rk_streq(fact->name, name))
			return fact->value;
	return NULL;
}

static bool has_an_end(const char *range)
{
	return range && !rk_ends_with(range, ":");
}

bool rk_trace_was_stopped(const struct rk_trace *trace)
{
	return trace->summary.stop.reason >= RK_STOP_ASKED ||
	       has_an_end(rk_trace_fact(trace, "steps")) ||
	       has_an_end(rk_trace_fact(trace, "iterations"));
}

bool rk_trace_is_summary(const struct rk_trace *trace)
{
	const char *level = rk_trace_fact(trace, "level");

	return level && rk_streq(level, "summary");
}

bool rk_trace_is_timing(const struct rk_trace *trace)
{
	const char *level = rk_trace_fact(trace, "level");

	return level && rk_streq(level, "timing");
}

struct rk_selection rk_selection_of(const struct rk_trace *trace)
{
	struct rk_selection s = {0, UINT64_MAX, 0, UINT64_MAX, rk_trace_fact(trace, "only")};
	const char *steps = rk_trace_fact(trace, "steps");
	const char *iterations = rk_trace_fact(trace, "iterations");

	if (steps)
		rk_parse_range(steps, &s.first_step, &s.end_step);
	if (iterations)
		rk_parse_range(iterations, &s.first_iteration, &s.end_iteration);
	return s;
}

bool rk_trace_is_selection(const struct rk_trace *trace)
{
	return trace->first_event || rk_trace_fact(trace, "steps") ||
	       rk_trace_fact(trace, "only") || rk_trace_fact(trace, "iterations");
}

static int read_event(struct rk_event *event, struct rk_trace *trace, struct rk_error *err)
{
	struct rk_codec c = {.arena = &event->arena};
	uint64_t id = trace->first_event + event->id;
	int rc;

	if ((rc = start_decoding(&c, trace, RK_RECORD_EVENT, id, err)) < 0)
		return rc;
	rk_code_event(&c, event);
	rk_renumber_links(event, trace->first_event);
	if ((rc = rk_index_has(&event->ending.finished, trace, rk_key(RK_RECORD_ENDING, id), err)) <
	    0)
		return rc;
	if (event->ending.finished) {
		if ((rc = start_decoding(&c, trace, RK_RECORD_ENDING, id, err)) < 0)
			return rc;
		rk_code_ending(&c, event);
	}
	return finish_decoding(&c, trace, "event", event->id, err);
}

int rk_trace_event(struct rk_event *event, struct rk_trace *trace, uint64_t id,
		   struct rk_error *err)
{
	int rc;

	*event = (struct rk_event){.id = id, .ending = {.note = "", .gap = ""}};
	if ((rc = read_event(event, trace, err)) < 0)
		rk_event_free(event);
	return rc;
}

bool rk_trace_has_only_ops(struct rk_trace *trace)
{
	bool has_ops = false;

	for (uint64_t id = 0; id < trace->summary.events; id++) {
		struct rk_event event;
		uint32_t kind;

		if (rk_trace_event(&event, trace, id, NULL) < 0)
			break;
		kind = event.kind;
		rk_event_free(&event);
		if (kind == RK_EVENT_KERNEL)
			return false;
		has_ops |= kind == RK_EVENT_OP;
	}
	return has_ops;
}

int rk_trace_seek(uint64_t *id, struct rk_trace *trace, uint64_t step, struct rk_error *err)
{
	uint64_t end = step ? trace->summary.events : 0;

	for (*id = 0; *id < end;) {
		uint64_t middle = *id + (end - *id) / 2;
		struct rk_event event;
		int rc = rk_trace_event(&event, trace, middle, err);

		if (rc < 0)
			return rc;
		if (event.step < step)
			*id = middle + 1;
		else
			end = middle;
		rk_event_free(&event);
	}
	return 0;
}

int rk_trace_step(struct rk_event *event, struct rk_trace *trace, uint64_t step,
		  struct rk_error *err)
{
	uint64_t id;
	int rc = rk_trace_seek(&id, trace, step, err);

	for (bool passed = false; rc == 0 && !passed && id < trace->summary.events; id++) {
		if ((rc = rk_trace_event(event, trace, id, err)) < 0)
			return rc;
		if (rk_event_is_step(event) && event->step == step)
			return 0;
		passed = event->step > step;
		rk_event_free(event);
	}
	if (rc < 0)
		return rc;
	return rk_fail(err, RK_ENOTFOUND,
		       "%s has no step %" PRIu64 ". 'rekern show' lists its steps",
		       trace->last.file.path, step);
}

/* The caller frees the page in any case. RK_ENOTFOUND after the last. */
static int read_journal_page(struct rk_journal *page, struct rk_trace *trace, uint64_t id,
			     struct rk_error *err)
{
	struct rk_codec c = {.arena = &page->arena};
	int rc = start_page(&c, trace, RK_RECORD_JOURNAL, id, err);

	if (rc < 0)
		return rc;
	rk_code_journal(&c, page);
	return finish_decoding(&c, trace, "journal page", id, err);
}

int rk_trace_journal(struct rk_journal *journal, struct rk_trace *trace, enum rk_entry_kind kind,
		     struct rk_error *err)
{
	uint64_t bytes = 0;
	int rc = 0;

	for (uint64_t id = 0; rc == 0; id++) {
		struct rk_journal page = {0};

		rc = read_journal_page(&page, trace, id, err);
		bytes += trace->payload.size + page.entries.count * sizeof *page.entries.items;
		if (rc == 0 && bytes > RK_MAX_JOURNAL_BYTES)
			rc = rk_damaged(&trace->last.file, err,
					"its context has over %s, which is the limit",
					rk_size_label(RK_MAX_JOURNAL_BYTES).text);
		RK_EACH(entry, &page.entries)
			if (rc == 0 && (!kind || entry->kind == kind) &&
			    !rk_journal_add(journal, *entry))
				rc = rk_no_memory(err);
		rk_journal_free(&page);
	}
	return rc == RK_ENOTFOUND ? 0 : rc;
}

bool rk_trace_has_entries(struct rk_trace *trace, enum rk_entry_kind kind)
{
	bool has = false;
	int rc = 0;

	for (uint64_t id = 0; rc == 0 && !has; id++) {
		struct rk_journal page = {0};

		rc = read_journal_page(&page, trace, id, NULL);
		RK_EACH(entry, &page.entries)
			has |= rc == 0 && entry->kind == kind;
		rk_journal_free(&page);
	}
	return has;
}

int rk_trace_noise(struct rk_noise *noise, struct rk_trace *trace, uint64_t event,
		   struct rk_error *err)
{
	struct rk_codec c = {.arena = &trace->arena};
	bool has;
	int rc;

	*noise = (struct rk_noise){0};
	event += trace->first_event;
	if ((rc = rk_index_has(&has, trace, rk_key(RK_RECORD_NOISE, event), err)) < 0 || !has ||
	    (rc = start_decoding(&c, trace, RK_RECORD_NOISE, event, err)) < 0)
		return rc;
	rk_code_noise(&c, noise);
	return finish_decoding(&c, trace, "the noise of event", event, err);
}

int rk_trace_spans(struct rk_span_page *page, struct rk_trace *trace, uint64_t number,
		   struct rk_error *err)
{
	struct rk_codec c = {.arena = &trace->arena};
	int rc;

	*page = (struct rk_span_page){0};
	if ((rc = start_page(&c, trace, RK_RECORD_SPANS, number, err)) < 0)
		return rc;
	rk_code_spans(&c, page);
	return finish_decoding(&c, trace, "page of times", number, err);
}

int rk_trace_name(const char **name, struct rk_trace *trace, uint64_t id, struct rk_error *err)
{
	struct rk_codec c = {.arena = &trace->arena};
	struct rk_hash key = rk_key(RK_RECORD_NAME, id);
	int rc;

	if ((*name = rk_map_get_pointer(&trace->decoded, key)))
		return 0;
	if ((rc = start_decoding(&c, trace, RK_RECORD_NAME, id, err)) < 0)
		return rc;
	rk_code_name(&c, name);
	if ((rc = finish_decoding(&c, trace, "name", id, err)) < 0)
		return rc;
	return rk_map_put_pointer(&trace->decoded, key, *name) ? 0 : rk_no_memory(err);
}

/* Decodes a kernel or a device once, and keeps it. */
static int read_kept(const void **out, struct rk_trace *trace, enum rk_record_type type,
		     uint64_t id, struct rk_error *err)
{
	struct rk_codec c = {.arena = &trace->arena};
	bool is_kernel = type == RK_RECORD_KERNEL;
	void *item;
	int rc;

	if ((*out = rk_map_get_pointer(&trace->decoded, rk_key(type, id))))
		return 0;
	if ((rc = start_decoding(&c, trace, type, id, err)) < 0)
		return rc;
	item = rk_arena_alloc(&trace->arena, 1,
			      is_kernel ? sizeof(struct rk_kernel) : sizeof(struct rk_device_info));
	if (!item)
		return rk_no_memory(err);
	if (is_kernel) {
		((struct rk_kernel *)item)->id = id;
		rk_code_kernel(&c, item);
	} else {
		rk_code_device(&c, item);
	}
	if ((rc = finish_decoding(&c, trace, is_kernel ? "kernel" : "device", id, err)) < 0)
		return rc;
	*out = item;
	return rk_map_put_pointer(&trace->decoded, rk_key(type, id), item) ? 0 : rk_no_memory(err);
}

int rk_trace_kernel(const struct rk_kernel **kernel, struct rk_trace *trace, uint64_t id,
		    struct rk_error *err)
{
	return read_kept((const void **)kernel, trace, RK_RECORD_KERNEL, id, err);
}

int rk_trace_device(const struct rk_device_info **device, struct rk_trace *trace, uint32_t number,
		    struct rk_error *err)
{
	return read_kept((const void **)device, trace, RK_RECORD_DEVICE, number, err);
}
