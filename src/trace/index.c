#include "trace/index.h"

#include <inttypes.h>

static int read_typed(struct rk_buf *out, const struct rk_trace *trace, uint64_t offset,
		      struct rk_hash key, enum rk_record_type type, struct rk_error *err)
{
	struct rk_record record;
	int rc = rk_container_header(&record, &trace->file, offset, err);

	if (rc == RK_ENOTFOUND ||
	    (rc == 0 && (record.type != type || !rk_hash_equal(record.key, key))))
		return rk_damaged(&trace->file, err,
				  "the record at byte %" PRIu64 " is not what its index says",
				  offset);
	return rc < 0 ? rc : rk_container_payload(out, &trace->file, &record, err);
}

static int read_footer(struct rk_trace *trace, struct rk_error *err)
{
	struct rk_codec c = {.arena = &trace->arena};
	struct rk_buf *payload = &trace->payload;
	struct rk_hash none = {0};
	int rc;

	if ((rc = read_typed(payload, trace, trace->file.size - RK_TAIL_SIZE, none, RK_RECORD_TAIL,
			     err)) < 0 ||
	    (rc = read_typed(payload, trace, rk_load(payload->data, RK_MIN(payload->size, 8)), none,
			     RK_RECORD_FOOTER, err)) < 0)
		return rc;
	c.in = rk_cursor_on(payload->data, payload->size);
	rk_code_footer(&c, &trace->footer);
	if (c.failed || trace->footer.events > trace->file.size / RK_RECORD_HEADER_SIZE)
		return rk_damaged(&trace->file, err, "its footer is malformed");
	if (trace->footer.required_types >> RK_RECORD_TYPE_END)
		return rk_fail(
			err, RK_EUNSUPPORTED,
			"%s holds records that this rekern does not know. Use a newer rekern",
			trace->file.path);
	trace->pages =
		rk_arena_alloc(&trace->arena, trace->footer.pages.count + 1, sizeof *trace->pages);
	trace->summary.complete = true;
	trace->summary.events = trace->footer.events;
	trace->summary.stop = trace->footer.stop;
	return trace->pages ? 0 : rk_no_memory(err);
}

static bool ends_with_tail(const struct rk_container *file)
{
	struct rk_record record;

	return file->size >= RK_FILE_HEADER_SIZE + RK_TAIL_SIZE &&
	       rk_container_header(&record, file, file->size - RK_TAIL_SIZE, NULL) == 0 &&
	       record.type == RK_RECORD_TAIL;
}

int rk_index_open(struct rk_trace *trace, struct rk_error *err)
{
	struct rk_scan scan;
	int rc;

	if (ends_with_tail(&trace->file))
		return read_footer(trace, err);
	rc = rk_container_scan(&scan, &trace->file, err);
	trace->scanned = scan.offsets;
	trace->summary.events = scan.events;
	return rc;
}

void rk_index_close(struct rk_trace *trace)
{
	for (size_t i = 0; trace->pages && i < trace->footer.pages.count; i++)
		rk_buf_free(&trace->pages[i]);
	rk_vec_free(&trace->footer.pages);
	rk_map_free(&trace->scanned);
}

static int entry_order(const void *key, const void *entry)
{
	return rk_key_order(
		*(const struct rk_hash *)key,
		(struct rk_hash){rk_load(entry, 8), rk_load((const uint8_t *)entry + 8, 8)});
}

/* The number of pages that start at or before the key. */
static size_t pages_up_to(const struct rk_footer *footer, struct rk_hash key)
{
	size_t low = 0;
	size_t high = footer->pages.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (rk_key_order(footer->pages.items[middle].first_key, key) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int rk_index_find(uint64_t *offset, struct rk_trace *trace, struct rk_hash key,
		  struct rk_error *err)
{
	size_t count = pages_up_to(&trace->footer, key);
	const uint8_t *entry;
	struct rk_buf *page;
	int rc;

	*offset = rk_map_get(&trace->scanned, key);
	if (count == 0)
		return 0;
	page = &trace->pages[count - 1];
	if (!page->data &&
	    (rc = read_typed(page, trace, trace->footer.pages.items[count - 1].offset, rk_key(0, 0),
			     RK_RECORD_INDEX, err)) < 0) {
		rk_buf_free(page);
		return rc;
	}
	entry = bsearch(&key, rk_buf_text(page), page->size / RK_INDEX_ENTRY_SIZE,
			RK_INDEX_ENTRY_SIZE, entry_order);
	*offset = entry ? rk_load(entry + sizeof key, 8) : 0;
	return 0;
}

int rk_index_read(struct rk_trace *trace, struct rk_hash key, enum rk_record_type type,
		  struct rk_error *err)
{
	static const char *const names[RK_RECORD_TYPE_END] = {
		[RK_RECORD_FACTS] = "its description", [RK_RECORD_DEVICE] = "a device",
		[RK_RECORD_KERNEL] = "a kernel",       [RK_RECORD_CHUNK] = "a chunk of data",
		[RK_RECORD_EVENT] = "an event",	       [RK_RECORD_ENDING] = "the end of a step",
		[RK_RECORD_JOURNAL] = "its journal",   [RK_RECORD_NOISE] = "the noise of a step",
		[RK_RECORD_SPANS] = "a page of times", [RK_RECORD_NAME] = "a name",
	};
	uint64_t offset;
	int rc;

	if ((rc = rk_index_find(&offset, trace, key, err)) < 0)
		return rc;
	if (!offset)
		return rk_damaged(&trace->file, err, "%s is missing", names[type]);
	return read_typed(&trace->payload, trace, offset, key, type, err);
}
