#include "trace/writer.h"

#include "base/io.h"
#include "trace/index.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define INDEX_PAGE_ENTRIES 4096
#define JOURNAL_PAGE_ENTRIES 1024
/* What a record takes besides its payload, once the trace has its index. */
#define OVERHEAD (RK_RECORD_HEADER_SIZE + RK_INDEX_ENTRY_SIZE)

struct rk_writer {
	struct rk_trace own; /* of which only the next two are kept up */
	struct rk_container *file;
	struct rk_map *offsets;
	uint64_t events;
	struct rk_quota *quota;
	uint64_t earlier_charge; /* what that has counted for the earlier segment */
	struct rk_buf payload;
	int rc;
	struct rk_error failure;
};

static void fail_for_memory(struct rk_writer *writer)
{
	if (writer->rc == 0)
		writer->rc = rk_no_memory(&writer->failure);
}

/* Returns the record's offset. */
static uint64_t append(struct rk_writer *writer, enum rk_record_type type, struct rk_hash key,
		       const void *data, size_t size)
{
	struct rk_container *file = writer->file;
	struct rk_record record = {.type = type, .key = key};

	if (type < RK_RECORD_SPANS)
		record.flags = RK_RECORD_REQUIRED;
	if (writer->rc == 0 && writer->quota)
		writer->rc = rk_quota_check(writer->quota, file->fd, file->size, OVERHEAD + size,
					    &writer->failure);
	if (writer->rc == 0)
		writer->rc = rk_container_append(file, &record, data, size, &writer->failure);
	if (writer->rc < 0)
		return 0;
	if (writer->quota)
		writer->quota->used += OVERHEAD + record.stored_size;
	if ((key.low || key.high) && !rk_map_put(writer->offsets, key, record.offset))
		fail_for_memory(writer);
	return record.offset;
}

static struct rk_codec start_payload(struct rk_writer *writer)
{
	rk_buf_clear(&writer->payload);
	return (struct rk_codec){.out = &writer->payload};
}

static uint64_t append_payload(struct rk_writer *writer, const struct rk_codec *c,
			       enum rk_record_type type, struct rk_hash key)
{
	if (writer->payload.failed)
		fail_for_memory(writer);
	if (c->failed && writer->rc == 0)
		writer->rc = rk_fail(&writer->failure, RK_EINVALID, "a record would have %s",
				     c->excess.text[0] ? c->excess.text : "impossible values");
	return append(writer, type, key, writer->payload.data, writer->payload.size);
}

/* For the types whose records count up from 0. */
static struct rk_hash next_key(const struct rk_writer *writer, enum rk_record_type type)
{
	struct rk_hash key = rk_key(type, 0);

	while (rk_map_get(writer->offsets, key))
		key.low++;
	return key;
}

void rk_write_facts(struct rk_writer *writer, const struct rk_facts *facts)
{
	struct rk_codec c = start_payload(writer);

	rk_code_facts(&c, (struct rk_facts *)facts);
	append_payload(writer, &c, RK_RECORD_FACTS, next_key(writer, RK_RECORD_FACTS));
}

void rk_write_journal(struct rk_writer *writer, const struct rk_entry *entries, size_t count)
{
	for (size_t first = 0; first < count; first += JOURNAL_PAGE_ENTRIES) {
		struct rk_journal page = {{(struct rk_entry *)entries + first,
					   RK_MIN(count - first, JOURNAL_PAGE_ENTRIES)}};
		struct rk_codec c = start_payload(writer);

		rk_code_journal(&c, &page);
		append_payload(writer, &c, RK_RECORD_JOURNAL, next_key(writer, RK_RECORD_JOURNAL));
	}
}

void rk_write_noise(struct rk_writer *writer, uint64_t event, const struct rk_noise *noise)
{
	struct rk_codec c = start_payload(writer);

	rk_code_noise(&c, (struct rk_noise *)noise);
	append_payload(writer, &c, RK_RECORD_NOISE, rk_key(RK_RECORD_NOISE, event));
}

void rk_write_spans(struct rk_writer *writer, uint64_t page, const struct rk_span *spans,
		    size_t count)
{
	struct rk_codec c = start_payload(writer);

	if (!count || rk_map_get(writer->offsets, rk_key(RK_RECORD_SPANS, page)))
		return;
	rk_code_spans(&c, &(struct rk_span_page){{(struct rk_span *)spans, count}});
	append_payload(writer, &c, RK_RECORD_SPANS, rk_key(RK_RECORD_SPANS, page));
}

void rk_write_name(struct rk_writer *writer, uint64_t id, const char *name)
{
	struct rk_codec c = start_payload(writer);

	if (rk_map_get(writer->offsets, rk_key(RK_RECORD_NAME, id)))
		return;
	rk_code_name(&c, &name);
	append_payload(writer, &c, RK_RECORD_NAME, rk_key(RK_RECORD_NAME, id));
}

static struct rk_writer *new_writer(void)
{
	struct rk_writer *writer = calloc(1, sizeof *writer);

	if (writer) {
		writer->file = &writer->own.last.file;
		writer->offsets = &writer->own.last.scan.offsets;
	}
	return writer;
}

static int hand_over(struct rk_writer **out, struct rk_writer *writer, int rc)
{
	if (rc < 0)
		rk_writer_free(writer);
	else
		*out = writer;
	return rc;
}

static int start(struct rk_writer **out, struct rk_container *file, const struct rk_facts *facts,
		 struct rk_error *err)
{
	struct rk_writer *writer = new_writer();

	if (!writer) {
		rk_container_close(file);
		return rk_no_memory(err);
	}
	*writer->file = *file;
	rk_write_facts(writer, facts);
	return hand_over(out, writer, rk_writer_status(writer, err));
}

int rk_writer_create(struct rk_writer **out, const char *path, const struct rk_facts *facts,
		     struct rk_error *err)
{
	struct rk_container file;
	int rc = rk_container_create(&file, path, err);

	return rc < 0 ? rc : start(out, &file, facts, err);
}

int rk_writer_scratch(struct rk_writer **out, const char *name, const struct rk_facts *facts,
		      struct rk_error *err)
{
	struct rk_container file;
	int fd = rk_scratch_file(err);
	int rc = fd < 0 ? fd : rk_container_adopt(&file, fd, name, true, err);

	return rc < 0 ? rc : start(out, &file, facts, err);
}

/* A file system without locks is taken as free. */
static int lock(struct rk_container *file, bool by_force, struct rk_error *err)
{
	struct stat status;

	if (flock(file->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK && !by_force)
		return rk_fail(err, RK_EBUSY, "another process is writing %s", file->path);
	if (fstat(file->fd, &status) == 0)
		file->size = status.st_size;
	return 0;
}

static int find_end(struct rk_writer *writer, struct rk_error *err)
{
	struct rk_container *file = writer->file;
	struct rk_scan scan;
	int rc = rk_container_scan(&scan, file, err);

	*writer->offsets = scan.offsets;
	writer->events = scan.first_event + scan.events;
	if (rc < 0)
		return rc;
	if (scan.sealed)
		return rk_fail(err, RK_EINVALID, "%s is already complete", file->path);
	if (scan.end < file->size && ftruncate(file->fd, (off_t)scan.end) < 0)
		return rk_cannot("write", file, err);
	file->size = scan.end;
	file->ahead.size = 0;
	return 0;
}

int rk_writer_resume(struct rk_writer **out, const char *path, bool by_force, struct rk_error *err)
{
	struct rk_writer *writer = new_writer();
	int rc;

	if (!writer)
		return rk_no_memory(err);
	if ((rc = rk_container_open(writer->file, path, true, err)) == 0 &&
	    (rc = lock(writer->file, by_force, err)) == 0)
		rc = find_end(writer, err);
	return hand_over(out, writer, rc);
}

void rk_writer_free(struct rk_writer *writer)
{
	if (!writer)
		return;
	rk_segment_close(&writer->own.last);
	rk_buf_free(&writer->own.payload);
	rk_buf_free(&writer->payload);
	free(writer);
}

void rk_writer_limit(struct rk_writer *writer, struct rk_quota *quota)
{
	writer->quota = quota;
	if (!quota && writer->rc == RK_EFULL)
		writer->rc = 0;
}

/* Copies a record from the segment that has ended. False when that has none. */
static bool carry_over(struct rk_writer *writer, struct rk_trace *ended, enum rk_record_type type,
		       uint64_t id)
{
	if (writer->rc < 0 || !rk_map_get(&ended->last.scan.offsets, rk_key(type, id)))
		return false;
	writer->rc = rk_index_read(ended, rk_key(type, id), type, &writer->failure);
	append(writer, type, rk_key(type, id), ended->payload.data, ended->payload.size);
	return true;
}

/* The new file gets its name only when it is whole, so that a kill leaves the two in step. */
static void swap_in(struct rk_writer *writer, struct rk_container *ended)
{
	struct rk_path earlier = rk_path_of("%s" RK_EARLIER_SUFFIX, ended->path);
	char *draft = writer->file->path;

	if (writer->rc == 0 && rename(ended->path, earlier.text) < 0)
		writer->rc = rk_cannot("rename", ended, &writer->failure);
	if (writer->rc < 0)
		unlink(draft);
	else if (rename(draft, ended->path) < 0)
		writer->rc = rk_cannot("rename", writer->file, &writer->failure);
	writer->file->path = ended->path;
	ended->path = draft;
}

void rk_writer_rotate(struct rk_writer *writer, struct rk_event *opener)
{
	struct rk_path draft = rk_path_of("%s" RK_DRAFT_SUFFIX, writer->file->path);
	uint64_t charge = writer->file->size - RK_FILE_HEADER_SIZE +
			  writer->offsets->count * RK_INDEX_ENTRY_SIZE;
	struct rk_trace ended = writer->own;
	struct rk_container file;

	if (writer->rc < 0 ||
	    (writer->rc = rk_container_check_descriptor(writer->file, &writer->failure)) < 0 ||
	    (writer->rc = rk_container_create(&file, draft.text, &writer->failure)) < 0)
		return;
	if (writer->quota)
		writer->quota->used -= RK_MIN(writer->earlier_charge, writer->quota->used);
	writer->earlier_charge = charge;
	writer->own = (struct rk_trace){{file}};
	lock(writer->file, true, NULL);
	for (uint64_t id = 0; carry_over(writer, &ended, RK_RECORD_FACTS, id); id++)
		continue;
	for (uint64_t number = 0; number <= RK_HOST_DEVICE; number++)
		carry_over(writer, &ended, RK_RECORD_DEVICE, number);
	rk_write_event(writer, opener);
	swap_in(writer, &ended.last.file);
	rk_segment_close(&ended.last);
	rk_buf_free(&ended.payload);
}

struct rk_trace *rk_writer_peek(struct rk_writer *writer)
{
	return &writer->own;
}

int rk_writer_status(const struct rk_writer *writer, struct rk_error *err)
{
	return writer->rc < 0 ? rk_fail(err, writer->rc, "%s", writer->failure.message) : 0;
}

uint64_t rk_writer_size(const struct rk_writer *writer)
{
	return writer->file->size;
}

bool rk_writer_has_chunk(const struct rk_writer *writer, struct rk_hash hash)
{
	return rk_map_get(writer->offsets, hash);
}

bool rk_writer_has_kernel(const struct rk_writer *writer, uint64_t id)
{
	return rk_map_get(writer->offsets, rk_key(RK_RECORD_KERNEL, id));
}

struct rk_hash rk_write_chunk(struct rk_writer *writer, const void *data, size_t size)
{
	struct rk_hash hash = rk_hash_bytes(data, size);

	if (!rk_writer_has_chunk(writer, hash))
		append(writer, RK_RECORD_CHUNK, hash, data, size);
	return hash;
}

static struct rk_hash write_node(void *writer, const void *data, size_t size)
{
	return rk_write_chunk(writer, data, size);
}

struct rk_hash rk_write_tree(struct rk_writer *writer, struct rk_hash *chunks, size_t count)
{
	return rk_build_tree(chunks, count, write_node, writer);
}

static struct rk_hash name_node(void *unused, const void *data, size_t size)
{
	return rk_hash_bytes(data, size);
}

/* Without a writer it stores nothing. */
static bool make_blob(struct rk_blob *blob, struct rk_writer *writer, const uint8_t *data,
		      size_t size)
{
	__typeof__(name_node) *store = writer ? write_node : name_node;
	size_t count = rk_chunk_count(size);
	struct rk_hash *chunks = calloc(count + 1, sizeof *chunks);

	*blob = (struct rk_blob){.size = size};
	if (!chunks)
		return false;
	for (size_t i = 0; i < count; i++)
		chunks[i] = store(writer, data + i * RK_CHUNK_SIZE, rk_chunk_size(size, i));
	blob->root = rk_build_tree(chunks, count, store, writer);
	free(chunks);
	return true;
}

struct rk_blob rk_write_blob(struct rk_writer *writer, const void *data, size_t size)
{
	struct rk_blob blob;

	if (!make_blob(&blob, writer, data, size))
		fail_for_memory(writer);
	return blob;
}

bool rk_name_blob(struct rk_blob *blob, const void *data, size_t size)
{
	return make_blob(blob, NULL, data, size);
}

void rk_write_device(struct rk_writer *writer, uint32_t number, const struct rk_device_info *device)
{
	struct rk_codec c = start_payload(writer);

	if (rk_map_get(writer->offsets, rk_key(RK_RECORD_DEVICE, number)))
		return;
	rk_code_device(&c, (struct rk_device_info *)device);
	append_payload(writer, &c, RK_RECORD_DEVICE, rk_key(RK_RECORD_DEVICE, number));
}

void rk_write_kernel(struct rk_writer *writer, const struct rk_kernel *kernel)
{
	struct rk_codec c = start_payload(writer);

	if (rk_writer_has_kernel(writer, kernel->id))
		return;
	rk_code_kernel(&c, (struct rk_kernel *)kernel);
	append_payload(writer, &c, RK_RECORD_KERNEL, rk_key(RK_RECORD_KERNEL, kernel->id));
}

uint64_t rk_writer_events(const struct rk_writer *writer)
{
	return writer->events;
}

void rk_write_event(struct rk_writer *writer, struct rk_event *event)
{
	struct rk_codec c = start_payload(writer);

	event->id = writer->events;
	rk_code_event(&c, event);
	append_payload(writer, &c, RK_RECORD_EVENT, rk_key(RK_RECORD_EVENT, event->id));
	writer->events += writer->rc == 0;
}

void rk_write_ending(struct rk_writer *writer, const struct rk_event *event)
{
	struct rk_codec c = start_payload(writer);

	rk_code_ending(&c, (struct rk_event *)event);
	append_payload(writer, &c, RK_RECORD_ENDING, rk_key(RK_RECORD_ENDING, event->id));
}

static int entry_order(const void *a, const void *b)
{
	return rk_key_order(((const struct rk_map_entry *)a)->key,
			    ((const struct rk_map_entry *)b)->key);
}

_Static_assert(sizeof(struct rk_map_entry) == RK_INDEX_ENTRY_SIZE,
	       "entries are written as they are");

/* It sorts the map where it is, since that may be the largest thing in memory. */
static void write_index(struct rk_writer *writer, struct rk_footer *footer)
{
	struct rk_map map = *writer->offsets;
	size_t count = 0;

	*writer->offsets = (struct rk_map){0};
	for (size_t i = 0; i < map.capacity; i++)
		if (map.slots[i].value)
			map.slots[count++] = map.slots[i];
	if (count)
		qsort(map.slots, count, sizeof *map.slots, entry_order);
	for (size_t first = 0; first < count; first += INDEX_PAGE_ENTRIES) {
		struct rk_index_page page = {map.slots[first].key};

		page.offset =
			append(writer, RK_RECORD_INDEX, rk_key(0, 0), &map.slots[first],
			       RK_MIN(count - first, INDEX_PAGE_ENTRIES) * RK_INDEX_ENTRY_SIZE);
		if (!rk_vec_push(&footer->pages, page))
			fail_for_memory(writer);
	}
	rk_map_free(&map);
}

static int write_end(struct rk_writer *writer, struct rk_stop stop, struct rk_error *err)
{
	struct rk_footer footer = {stop, writer->events, rk_low_bits(RK_RECORD_SPANS) - 1};
	struct rk_codec c = start_payload(writer);
	uint64_t offset;

	write_index(writer, &footer);
	rk_code_footer(&c, &footer);
	offset = append_payload(writer, &c, RK_RECORD_FOOTER, rk_key(0, 0));
	append(writer, RK_RECORD_TAIL, rk_key(0, 0), &offset, sizeof offset);
	rk_vec_free(&footer.pages);
	return rk_writer_status(writer, err);
}

/* It makes the new name outlast a power cut. Not every file system can. */
static void flush_folder_of(const char *path)
{
	struct rk_path folder = rk_path_of("%.*s.", (int)(basename(path) - path), path);
	int fd = open(folder.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0) {
		fsync(fd);
		close(fd);
	}
}

int rk_writer_seal(struct rk_writer *writer, struct rk_stop stop, const char *path,
		   struct rk_error *err)
{
	int rc = write_end(writer, stop, err);

	if (rc == 0 && (fsync(writer->file->fd) < 0 || rename(writer->file->path, path) < 0))
		return rk_fail(err, RK_EIO, "cannot finish %s: %s", path, strerror(errno));
	if (rc == 0)
		flush_folder_of(path);
	return rc;
}

int rk_writer_reopen(struct rk_trace **out, struct rk_writer *writer, struct rk_stop stop,
		     struct rk_error *err)
{
	int rc = write_end(writer, stop, err);

	if (rc < 0)
		return rc;
	return rk_trace_adopt(out, fcntl(writer->file->fd, F_DUPFD_CLOEXEC, 0), writer->file->path,
			      err);
}

void rk_writer_abandon(struct rk_writer *writer)
{
	rk_container_let_go(writer->file);
}
