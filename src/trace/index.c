#include "trace/index.h"

#include <inttypes.h>

static int read_typed(struct rk_buf *out, struct rk_container *file, uint64_t offset,
		      struct rk_hash key, enum rk_record_type type, struct rk_error *err)
{
	struct rk_record record;
	int rc = rk_container_header(&record, file, offset, err);

	if (rc == RK_ENOTFOUND ||
	    (rc == 0 && (record.type != type || !rk_hash_equal(record.key, key))))
		return rk_damaged(file, err,
				  "the record at byte %" PRIu64 " is not what its index says",
				  offset);
	return rc < 0 ? rc : rk_container_payload(out, file, &record, err);
}

static int decode_footer(struct rk_segment *segment, const struct rk_buf *payload,
			 struct rk_error *err)
{
	struct rk_arena none = {0};
	struct rk_codec c = {.in = rk_cursor_on(payload->data, payload->size), &none};
	struct rk_footer *footer = &segment->footer;

	rk_vec_free(&footer->pages);
	rk_code_footer(&c, footer);
	if (none.failed)
		return rk_no_memory(err);
	if (c.failed || footer->events > segment->file.size / RK_RECORD_HEADER_SIZE)
		return rk_damaged(&segment->file, err, "its footer is malformed");
	if (footer->required_types >> RK_RECORD_TYPE_END)
		return rk_fail(
			err, RK_EUNSUPPORTED,
			"%s holds records that this rekern does not know. Use a newer rekern",
			segment->file.path);
	return 0;
}

int rk_read_footer(struct rk_segment *segment, uint64_t offset, struct rk_error *err)
{
	struct rk_buf payload = {0};
	int rc = read_typed(&payload, &segment->file, offset, rk_key(0, 0), RK_RECORD_FOOTER, err);

	if (rc == 0)
		rc = decode_footer(segment, &payload, err);
	segment->has_footer = rc == 0;
	rk_buf_free(&payload);
	return rc;
}

static int open_index(struct rk_segment *segment, const struct rk_record *tail,
		      struct rk_error *err)
{
	struct rk_buf payload = {0};
	int rc = rk_container_payload(&payload, &segment->file, tail, err);

	if (rc == 0)
		rc = rk_read_footer(segment, rk_load(payload.data, RK_MIN(payload.size, 8)), err);
	rk_buf_free(&payload);
	if (rc < 0)
		return rc;
	segment->scan = (struct rk_scan){
		.events = segment->footer.events, .end = segment->file.size, .sealed = true};
	segment->pages = calloc(segment->footer.pages.count + 1, sizeof *segment->pages);
	return segment->pages ? 0 : rk_no_memory(err);
}

int rk_segment_open(struct rk_segment *segment, struct rk_error *err)
{
	struct rk_container *file = &segment->file;
	struct rk_record tail;
	int rc = file->size < RK_FILE_HEADER_SIZE + RK_TAIL_SIZE
			 ? RK_ENOTFOUND
			 : rk_container_header(&tail, file, file->size - RK_TAIL_SIZE, err);

	if (rc == 0 && tail.type == RK_RECORD_TAIL)
		return open_index(segment, &tail, err);
	return rc == RK_EIO ? rc : rk_container_scan(&segment->scan, file, err);
}

void rk_segment_close(struct rk_segment *segment)
{
	if (segment->earlier)
		rk_segment_close(segment->earlier);
	free(segment->earlier);
	for (size_t i = 0; segment->pages && i < segment->footer.pages.count; i++)
		rk_buf_free(&segment->pages[i]);
	free(segment->pages);
	rk_vec_free(&segment->footer.pages);
	rk_map_free(&segment->scan.offsets);
	rk_container_close(&segment->file);
	*segment = (struct rk_segment){0};
}

bool rk_segments_join(const struct rk_segment *earlier, const struct rk_segment *later)
{
	return earlier->scan.events &&
	       earlier->scan.first_event + earlier->scan.events == later->scan.first_event;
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

int rk_segment_find(uint64_t *offset, struct rk_segment *segment, struct rk_hash key,
		    struct rk_error *err)
{
	size_t count = segment->pages ? pages_up_to(&segment->footer, key) : 0;
	const uint8_t *entry;
	struct rk_buf *page;
	int rc;

	*offset = rk_map_get(&segment->scan.offsets, key);
	if (count == 0)
		return 0;
	page = &segment->pages[count - 1];
	if (!page->data &&
	    (rc = read_typed(page, &segment->file, segment->footer.pages.items[count - 1].offset,
			     rk_key(0, 0), RK_RECORD_INDEX, err)) < 0) {
		rk_buf_free(page);
		return rc;
	}
	entry = bsearch(&key, rk_buf_text(page), page->size / RK_INDEX_ENTRY_SIZE,
			RK_INDEX_ENTRY_SIZE, entry_order);
	*offset = entry ? rk_load(entry + sizeof key, 8) : 0;
	return 0;
}

struct location {
	struct rk_segment *segment;
	uint64_t offset;
};

static int locate(struct location *at, struct rk_trace *trace, struct rk_hash key,
		  struct rk_error *err)
{
	int rc;

	at->segment = &trace->last;
	while ((rc = rk_segment_find(&at->offset, at->segment, key, err)) == 0 && !at->offset &&
	       at->segment->earlier)
		at->segment = at->segment->earlier;
	return rc;
}

int rk_index_has(bool *has, struct rk_trace *trace, struct rk_hash key, struct rk_error *err)
{
	struct location at;
	int rc = locate(&at, trace, key, err);

	*has = rc == 0 && at.offset;
	return rc;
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
	struct location at;
	int rc;

	if ((rc = locate(&at, trace, key, err)) < 0)
		return rc;
	if (!at.offset)
		return rk_damaged(&trace->last.file, err, "%s is missing", names[type]);
	return read_typed(&trace->payload, &at.segment->file, at.offset, key, type, err);
}
