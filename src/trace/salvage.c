/* Opens a damaged trace, by looking for the records that still pass their checks. */
#include "trace/index.h"

#include "base/io.h"

#include <unistd.h>

#define SEARCH_BLOCK 16384

struct salvage {
	struct rk_trace *trace;
	struct rk_segment *segment;
	bool is_in_index; /* from there on, nothing is lost that a scan cannot rebuild */
	bool has_lost;
	struct rk_error *err;
};

/* Moves `*offset` on to where a header may start. RK_ENOTFOUND at the end of the file. */
static int find_marker(uint64_t *offset, const struct salvage *s)
{
	const struct rk_container *file = &s->segment->file;
	size_t length = strlen(RK_RECORD_MARKER);
	uint8_t block[SEARCH_BLOCK];

	while (rk_fits(*offset, RK_RECORD_HEADER_SIZE, file->size)) {
		size_t size = RK_MIN(file->size - *offset, sizeof block);
		const uint8_t *found;

		if (!rk_read_at(file->fd, block, size, *offset))
			return rk_cannot("read", file, s->err);
		found = memmem(block, size, RK_RECORD_MARKER, length);
		*offset += found ? (size_t)(found - block) : size - length + 1;
		if (found && rk_fits(*offset, RK_RECORD_HEADER_SIZE, file->size))
			return 0;
	}
	return RK_ENOTFOUND;
}

/* Without the file's header, the salt is that on which two records in a row agree. */
static int find_salt(const struct salvage *s)
{
	struct rk_container *file = &s->segment->file;
	uint8_t header[RK_RECORD_HEADER_SIZE];
	struct rk_record record;
	int rc;

	for (uint64_t offset = 0; (rc = find_marker(&offset, s)) == 0; offset++) {
		if (!rk_read_at(file->fd, header, sizeof header, offset))
			return rk_cannot("read", file, s->err);
		file->salt = rk_salt_of(header, offset);
		if ((rc = rk_container_header(&record, file, offset, s->err)) == 0)
			rc = rk_container_header(&record, file, rk_record_end(&record), s->err);
		if (rc == 0 || rc == RK_EIO)
			return rc;
	}
	if (rc != RK_ENOTFOUND)
		return rc;
	return rk_fail(s->err, RK_EINVALID,
		       "%s holds nothing of a trace. Unpack it if it is compressed", file->path);
}

static int take_record(struct salvage *s, const struct rk_record *record)
{
	struct rk_segment *segment = s->segment;
	struct rk_trace *trace = s->trace;
	int rc = record->type == RK_RECORD_FOOTER
			 ? rk_read_footer(segment, record->offset, s->err)
			 : rk_container_check(&trace->payload, &segment->file, record, s->err);
	uint64_t most = segment->file.size / RK_RECORD_HEADER_SIZE;

	s->is_in_index |= record->type >= RK_RECORD_INDEX && record->type <= RK_RECORD_TAIL;
	if (rc < 0 || (rc = rk_scan_record(&segment->scan, &segment->file, record, s->err)) < 0)
		return rc;
	/* Lost events count too, as far as the file has room for them. */
	if (record->type == RK_RECORD_EVENT && record->key.low - segment->scan.first_event < most)
		segment->scan.events = record->key.low - segment->scan.first_event + 1;
	if (record->type < RK_RECORD_TYPE_END && record->key.low < most)
		trace->key_ends[record->type] = record->key.low + 1;
	return 0;
}

/* A header that passes tells where the next one is. After one that fails, that is searched for. */
static int take_records(struct salvage *s)
{
	uint64_t offset = RK_FILE_HEADER_SIZE;
	int rc = 0;

	while (rc == 0) {
		struct rk_record record;

		if ((rc = rk_container_header(&record, &s->segment->file, offset, s->err)) == 0) {
			offset = rk_record_end(&record);
			rc = take_record(s, &record);
			s->has_lost |= rc == RK_EDAMAGED && !s->is_in_index;
			rc = rc == RK_EDAMAGED ? 0 : rc;
		} else if (rc != RK_EIO) {
			bool is_damaged = rc == RK_EDAMAGED;

			offset++;
			rc = find_marker(&offset, s);
			s->has_lost |= (is_damaged || rc == 0) && !s->is_in_index;
		}
	}
	return rc == RK_ENOTFOUND ? 0 : rc;
}

static int salvage_file(struct salvage *s, struct rk_segment *segment, const char *path)
{
	int rc = rk_container_open_any(&segment->file, path, s->err);

	s->segment = segment;
	s->is_in_index = false;
	if (rc == 0 && !segment->file.salt)
		rc = find_salt(s);
	return rc < 0 ? rc : take_records(s);
}

static int salvage_earlier(struct salvage *s, const char *path)
{
	struct rk_path name = rk_path_of("%s" RK_EARLIER_SUFFIX, path);
	struct rk_segment *last = &s->trace->last;
	int rc;

	if (!last->scan.first_event || access(name.text, F_OK) < 0)
		return 0;
	if (!(last->earlier = calloc(1, sizeof *last->earlier)))
		return rk_no_memory(s->err);
	if ((rc = salvage_file(s, last->earlier, name.text)) == 0 &&
	    !rk_segments_join(last->earlier, last)) {
		rk_segment_close(last->earlier);
		free(last->earlier);
		last->earlier = NULL;
	}
	return rc;
}

int rk_trace_salvage(struct rk_trace **out, bool *has_lost, const char *path, struct rk_error *err)
{
	struct salvage s = {calloc(1, sizeof *s.trace), .err = err};
	int rc;

	if (!s.trace)
		return rk_no_memory(err);
	if ((rc = salvage_file(&s, &s.trace->last, path)) < 0 ||
	    (rc = salvage_earlier(&s, path)) < 0 || (rc = rk_trace_start(s.trace, err)) < 0) {
		rk_trace_free(s.trace);
		return rc;
	}
	*has_lost = s.has_lost;
	*out = s.trace;
	return 0;
}
