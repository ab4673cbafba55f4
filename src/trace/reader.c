#include "trace/reader.h"

#include "trace/index.h"

#include <inttypes.h>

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
	return c->failed ? rk_damaged(&trace->file, err, "%s %" PRIu64 " is malformed", what, id)
			 : 0;
}

static int has_record(bool *has, struct rk_trace *trace, struct rk_hash key, struct rk_error *err)
{
	uint64_t offset = 0;
	int rc = rk_index_find(&offset, trace, key, err);

	*has = offset;
	return rc;
}

static int read_facts(struct rk_trace *trace, struct rk_error *err)
{
	struct rk_codec c = {.arena = &trace->arena};
	bool has;
	int rc;

	if ((rc = has_record(&has, trace, rk_key(RK_RECORD_FACTS, 0), err)) < 0 || !has ||
	    (rc = start_decoding(&c, trace, RK_RECORD_FACTS, 0, err)) < 0)
		return rc;
	rk_code_facts(&c, &trace->summary.facts);
	return finish_decoding(&c, trace, "description", 0, err);
}

int rk_trace_open(struct rk_trace **out, const char *path, struct rk_error *err)
{
	struct rk_trace *trace = calloc(1, sizeof *trace);
	int rc;

	if (!trace)
		return rk_no_memory(err);
	if ((rc = rk_container_open(&trace->file, path, false, err)) < 0 ||
	    (rc = rk_index_open(trace, err)) < 0 || (rc = read_facts(trace, err)) < 0) {
		rk_trace_free(trace);
		return rc;
	}
	trace->summary.path = trace->file.path;
	trace->summary.version = trace->file.version;
	trace->summary.bytes = trace->file.size;
	*out = trace;
	return 0;
}

void rk_trace_free(struct rk_trace *trace)
{
	if (!trace)
		return;
	rk_index_close(trace);
	rk_container_close(&trace->file);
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

static int read_event(struct rk_event *event, struct rk_trace *trace, struct rk_error *err)
{
	struct rk_codec c = {.arena = &event->arena};
	int rc;

	if ((rc = start_decoding(&c, trace, RK_RECORD_EVENT, event->id, err)) < 0)
		return rc;
	rk_code_event(&c, event);
	if ((rc = has_record(&event->ending.finished, trace, rk_key(RK_RECORD_ENDING, event->id),
			     err)) < 0)
		return rc;
	if (event->ending.finished) {
		if ((rc = start_decoding(&c, trace, RK_RECORD_ENDING, event->id, err)) < 0)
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
		       trace->file.path, step);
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

int rk_trace_chunk(const uint8_t **data, struct rk_trace *trace, struct rk_hash hash, size_t size,
		   struct rk_error *err)
{
	int rc = rk_index_read(trace, hash, RK_RECORD_CHUNK, err);

	*data = trace->payload.data;
	if (rc == 0 && trace->payload.size != size)
		return rk_damaged(&trace->file, err, "a chunk has %zu bytes where %zu belong",
				  trace->payload.size, size);
	return rc;
}

/* Fills `names` with the `count` chunks under `root`, whose children each cover `reach` chunks. */
static int expand(struct rk_hash *names, struct rk_trace *trace, struct rk_hash root,
		  uint64_t count, uint64_t reach, struct rk_error *err)
{
	struct rk_hash children[RK_TREE_FAN_OUT];
	const uint8_t *data;
	uint64_t child_count;
	int rc;

	if (reach == 0) {
		names[0] = root;
		return 0;
	}
	child_count = rk_divide_up(count, reach);
	if ((rc = rk_trace_chunk(&data, trace, root, child_count * sizeof root, err)) < 0)
		return rc;
	memcpy(children, data, child_count * sizeof root);
	for (uint64_t i = 0; i < child_count && rc == 0; i++)
		rc = expand(names + i * reach, trace, children[i], RK_MIN(reach, count - i * reach),
			    reach / RK_TREE_FAN_OUT, err);
	return rc;
}

int rk_trace_chunk_names(struct rk_hash **names, struct rk_trace *trace, struct rk_blob blob,
			 struct rk_error *err)
{
	uint64_t count = rk_chunk_count(blob.size);
	uint64_t covered = 1;
	int rc;

	while (covered < count)
		covered *= RK_TREE_FAN_OUT;
	if (!(*names = calloc(count + 1, sizeof **names)))
		return rk_no_memory(err);
	if ((rc = expand(*names, trace, blob.root, count, covered / RK_TREE_FAN_OUT, err)) < 0) {
		free(*names);
		*names = NULL;
	}
	return rc;
}

int rk_trace_blob(struct rk_buf *out, struct rk_trace *trace, struct rk_blob blob,
		  struct rk_error *err)
{
	struct rk_hash *names;
	const uint8_t *data;
	int rc = rk_trace_chunk_names(&names, trace, blob, err);

	for (uint64_t i = 0; rc == 0 && i < rk_chunk_count(blob.size); i++) {
		if ((rc = rk_trace_chunk(&data, trace, names[i], rk_chunk_size(blob.size, i),
					 err)) == 0)
			rk_buf_add(out, data, rk_chunk_size(blob.size, i));
		if (out->failed)
			rc = rk_no_memory(err);
	}
	free(names);
	return rc;
}
