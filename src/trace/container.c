#include "trace/container.h"

#include "base/cursor.h"
#include "base/io.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>
#include <zlib.h>

/* As in PNG, the last bytes show whether a transfer has changed line ends. */
#define MAGIC "\x89rekern\r\n\x1a\n"
#define MAGIC_SIZE 12
#define MAGIC_NAME_SIZE 7
#define HASH_XXH3_128 1

static uint32_t checksum(uint32_t start, const void *data, size_t size)
{
	return size ? crc32(start, data, size) : start;
}

/* With the trace's id and the offset mixed in, stale or embedded bytes do not pass as a record. */
static uint32_t header_checksum(struct rk_hash id, uint64_t offset, const uint8_t *header)
{
	uint64_t place[] = {id.low, id.high, offset};

	return checksum(checksum(0, place, sizeof place), header, RK_RECORD_HEADER_SIZE - 4);
}

/* A CRC is linear, so an id changes the checksums of all headers in the same bits. */
static uint32_t salt_for(struct rk_hash id)
{
	static const uint8_t any[RK_RECORD_HEADER_SIZE];

	return header_checksum(id, 0, any) ^ header_checksum((struct rk_hash){0}, 0, any);
}

uint32_t rk_salt_of(const uint8_t header[RK_RECORD_HEADER_SIZE], uint64_t offset)
{
	return header_checksum((struct rk_hash){0}, offset, header) ^
	       rk_load(header + RK_RECORD_HEADER_SIZE - 4, 4);
}

int rk_damaged(const struct rk_container *file, struct rk_error *err, const char *format, ...)
{
	char cause[RK_MESSAGE_SIZE / 2];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof cause, format, args);
	va_end(args);
	rk_error_set(err,
		     "%s is damaged: %s. Copy it again from its source, or save what is whole "
		     "with 'rekern verify --recover -o NEW'",
		     file->path, cause);
	return RK_EDAMAGED;
}

int rk_cannot(const char *verb, const struct rk_container *file, struct rk_error *err)
{
	return rk_fail(err, RK_EIO, "cannot %s %s: %s", verb, file->path,
		       errno ? strerror(errno) : "it has become shorter");
}

/* A program that runs without a stdout would otherwise print into its trace. */
static int above_stderr(int fd)
{
	int higher = fd < 0 || fd > STDERR_FILENO ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 3);

	if (higher < 0)
		return fd;
	close(fd);
	return higher;
}

/*
 * A recorded program may close our descriptor, and get its number for a file of its own. The flags
 * tell, since hardly another file has ours. fstat would be surer, but waits for the server on NFS.
 */
static bool is_still_ours(const struct rk_container *file)
{
	return fcntl(file->fd, F_GETFL) == file->flags;
}

int rk_container_check_descriptor(const struct rk_container *file, struct rk_error *err)
{
	if (is_still_ours(file))
		return 0;
	return rk_fail(err, RK_EIO, "the program has closed the descriptor of %s", file->path);
}

static int take_file(struct rk_container *file, int fd, const char *path, const char *verb,
		     struct rk_error *err)
{
	int cause = errno;
	struct stat status;

	*file = (struct rk_container){.fd = above_stderr(fd), .path = strdup(path)};
	if (!file->path) {
		close(file->fd);
		return rk_no_memory(err);
	}
	file->flags = fcntl(file->fd, F_GETFL);
	errno = cause;
	if (file->fd < 0 || fstat(file->fd, &status) < 0)
		return rk_cannot(verb, file, err);
	if (!S_ISREG(status.st_mode))
		return rk_fail(err, RK_EINVALID, "%s is %s, and a trace must be a plain file", path,
			       S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device");
	file->size = status.st_size;
	return 0;
}

static int write_header(struct rk_container *file, struct rk_error *err)
{
	struct rk_buf header = {0};
	struct rk_hash id;
	int rc = 0;

	if (getrandom(&id, sizeof id, 0) != sizeof id)
		id = rk_key(getpid(), (uint64_t)(rk_now() * 1e9));
	file->salt = salt_for(id);
	file->version = RK_FORMAT_VERSION;
	rk_buf_add(&header, MAGIC, MAGIC_SIZE);
	rk_buf_number(&header, RK_FORMAT_VERSION, 4);
	rk_buf_number(&header, RK_FORMAT_VERSION, 4); /* the oldest reader that can read it */
	rk_buf_number(&header, HASH_XXH3_128, 4);
	rk_buf_number(&header, RK_CHUNK_SIZE, 4);
	rk_buf_add(&header, &id, sizeof id);
	rk_buf_number(&header, checksum(0, header.data, header.size), 4);
	if (header.failed)
		rc = rk_no_memory(err);
	else if (!rk_may_grow_to(header.size) || !rk_write_all(file->fd, header.data, header.size))
		rc = rk_cannot("write", file, err);
	file->size = header.size;
	rk_buf_free(&header);
	return rc;
}

static int check_magic(const struct rk_container *file, const uint8_t *bytes, size_t size,
		       struct rk_error *err)
{
	if (size == 0)
		return rk_fail(err, RK_EINVALID, "%s is empty. 'rekern record' makes a trace",
			       file->path);
	if (memcmp(bytes, MAGIC, RK_MIN(size, MAGIC_NAME_SIZE)) != 0)
		return rk_fail(err, RK_EINVALID,
			       "%s is not a rekern trace. Unpack it if it is compressed, or make a "
			       "trace with 'rekern record'",
			       file->path);
	if (memcmp(bytes, MAGIC, RK_MIN(size, MAGIC_SIZE)) != 0)
		return rk_damaged(file, err,
				  "its first bytes were changed, as by a text-mode transfer");
	if (size < RK_FILE_HEADER_SIZE)
		return rk_damaged(file, err, "it is cut short within its header");
	return 0;
}

static int read_header(struct rk_container *file, struct rk_error *err)
{
	uint8_t bytes[RK_FILE_HEADER_SIZE];
	struct rk_cursor c = rk_cursor_on(bytes, RK_MIN(file->size, sizeof bytes));
	uint32_t oldest_reader;
	struct rk_hash id;
	int rc;

	if (!rk_read_at(file->fd, bytes, c.size, 0))
		return rk_cannot("read", file, err);
	if ((rc = check_magic(file, bytes, c.size, err)) < 0)
		return rc;
	if (rk_number_at(&c, sizeof bytes - 4, 4) != checksum(0, bytes, sizeof bytes - 4))
		return rk_damaged(file, err, "its header fails its checksum");
	file->version = rk_number_at(&c, MAGIC_SIZE, 4);
	oldest_reader = rk_take_number(&c, 4);
	if (oldest_reader > RK_FORMAT_VERSION || rk_take_number(&c, 4) != HASH_XXH3_128 ||
	    rk_take_number(&c, 4) != RK_CHUNK_SIZE)
		return rk_fail(
			err, RK_EUNSUPPORTED,
			"%s has format version %u, and this rekern reads up to %d. Use a newer "
			"rekern",
			file->path, file->version, RK_FORMAT_VERSION);
	id.low = rk_take_number(&c, 8);
	id.high = rk_take_number(&c, 8);
	file->salt = salt_for(id);
	return 0;
}

int rk_container_adopt(struct rk_container *file, int fd, const char *name, bool is_new,
		       struct rk_error *err)
{
	int rc;

	if ((rc = take_file(file, fd, name, is_new ? "create" : "open", err)) < 0 ||
	    (rc = is_new ? write_header(file, err) : read_header(file, err)) < 0)
		rk_container_close(file);
	return rc;
}

int rk_container_create(struct rk_container *file, const char *path, struct rk_error *err)
{
	int flags = O_RDWR | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC | O_NONBLOCK;

	return rk_container_adopt(file, open(path, flags, 0666), path, true, err);
}

int rk_container_open(struct rk_container *file, const char *path, bool writable,
		      struct rk_error *err)
{
	int flags = (writable ? O_RDWR | O_APPEND : O_RDONLY) | O_CLOEXEC | O_NONBLOCK;

	return rk_container_adopt(file, open(path, flags), path, false, err);
}

int rk_container_open_any(struct rk_container *file, const char *path, struct rk_error *err)
{
	int rc = take_file(file, open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), path, "open", err);

	if (rc == 0 && ((rc = read_header(file, err)) == RK_EDAMAGED || rc == RK_EINVALID))
		return 0;
	if (rc < 0)
		rk_container_close(file);
	return rc;
}

void rk_container_let_go(struct rk_container *file)
{
	if (file->path && file->fd >= 0 && is_still_ours(file))
		close(file->fd);
	file->fd = -1;
}

void rk_container_close(struct rk_container *file)
{
	rk_container_let_go(file);
	free(file->path);
	rk_packer_free(&file->packer);
	*file = (struct rk_container){.fd = -1};
}

static void put(uint8_t **at, uint64_t value, size_t size)
{
	memcpy(*at, &value, size);
	*at += size;
}

static void encode_header(uint8_t *header, const struct rk_container *file,
			  const struct rk_record *record)
{
	uint8_t *at = header;

	put(&at, rk_load(RK_RECORD_MARKER, 4), 4);
	put(&at, record->type, 2);
	put(&at, record->flags, 2);
	put(&at, record->stored_size, 4);
	put(&at, record->size, 4);
	put(&at, record->key.low, 8);
	put(&at, record->key.high, 8);
	put(&at, record->checksum, 4);
	put(&at, header_checksum((struct rk_hash){0}, record->offset, header) ^ file->salt, 4);
}

static bool append_bytes(const struct rk_container *file, const uint8_t *header,
			 struct rk_bytes payload)
{
	struct iovec parts[] = {{(void *)header, RK_RECORD_HEADER_SIZE},
				{(void *)payload.data, payload.size}};
	ssize_t done;

	if (!rk_may_grow_to(file->size + RK_RECORD_HEADER_SIZE + payload.size))
		return false;
	done = writev(file->fd, parts, RK_COUNT(parts));
	for (size_t i = 0, rest = RK_MAX(done, 0); i < RK_COUNT(parts); i++) {
		size_t written = RK_MIN(rest, parts[i].iov_len);

		if (written < parts[i].iov_len &&
		    !rk_write_all(file->fd, (uint8_t *)parts[i].iov_base + written,
				  parts[i].iov_len - written))
			return false;
		rest -= written;
	}
	return true;
}

static size_t most_bytes_of(uint16_t type)
{
	return type == RK_RECORD_CHUNK ? RK_CHUNK_SIZE : RK_MAX_RECORD_SIZE;
}

int rk_container_append(struct rk_container *file, struct rk_record *record, const void *data,
			size_t size, struct rk_error *err)
{
	uint8_t header[RK_RECORD_HEADER_SIZE];
	struct rk_bytes stored = {data, size};
	int rc;

	if (size > most_bytes_of(record->type))
		return rk_fail(err, RK_EUNSUPPORTED, "a record of %s is over the limit of %s",
			       rk_size_label(size).text,
			       rk_size_label(most_bytes_of(record->type)).text);
	record->flags |= rk_pack_record(&file->packer, &stored);
	/* Some bits of a zstd frame do not change what it holds. */
	if (record->type == RK_RECORD_CHUNK && !(record->flags & RK_STORED_BY_ZSTD))
		record->flags |= RK_RECORD_CHECKED_BY_KEY;
	record->offset = file->size;
	record->size = size;
	record->stored_size = stored.size;
	record->checksum = record->flags & RK_RECORD_CHECKED_BY_KEY
				   ? 0
				   : checksum(0, stored.data, stored.size);
	encode_header(header, file, record);
	if ((rc = rk_container_check_descriptor(file, err)) < 0)
		return rc;
	if (!append_bytes(file, header, stored))
		return rk_cannot("write", file, err);
	file->size = rk_record_end(record);
	return 0;
}

static int cannot_read(const struct rk_container *file, struct rk_error *err)
{
	if (errno)
		rk_note_failed_read(errno);
	return rk_cannot("read", file, err);
}

static int ends_early(const struct rk_container *file, struct rk_error *err)
{
	return rk_fail(err, RK_ENOTFOUND, "%s is cut short", file->path);
}

/* The bytes lie within the file. */
static bool read_bytes(void *to, struct rk_container *file, size_t size, uint64_t offset)
{
	struct rk_read_ahead *ahead = &file->ahead;
	size_t most = RK_MIN(file->size - offset, sizeof ahead->bytes);

	if (size > sizeof ahead->bytes)
		return rk_read_at(file->fd, to, size, offset);
	if (offset < ahead->offset || !rk_fits(offset - ahead->offset, size, ahead->size)) {
		ahead->offset = offset;
		ahead->size = rk_read_at(file->fd, ahead->bytes, most, offset) ? most : 0;
	}
	if (ahead->size < size)
		return false;
	memcpy(to, ahead->bytes + (offset - ahead->offset), size);
	return true;
}

int rk_container_header(struct rk_record *record, struct rk_container *file, uint64_t offset,
			struct rk_error *err)
{
	static const uint8_t unwritten[RK_RECORD_HEADER_SIZE];
	uint8_t bytes[RK_RECORD_HEADER_SIZE];
	struct rk_cursor c = rk_cursor_on(bytes, sizeof bytes);
	uint32_t marker;

	if (!rk_fits(offset, sizeof bytes, file->size))
		return ends_early(file, err);
	if (!read_bytes(bytes, file, sizeof bytes, offset))
		return cannot_read(file, err);
	/* A power cut can leave a file longer than what was written to it. */
	if (memcmp(bytes, unwritten, sizeof bytes) == 0)
		return ends_early(file, err);
	marker = rk_take_number(&c, 4);
	record->offset = offset;
	record->type = rk_take_number(&c, 2);
	record->flags = rk_take_number(&c, 2);
	record->stored_size = rk_take_number(&c, 4);
	record->size = rk_take_number(&c, 4);
	record->key.low = rk_take_number(&c, 8);
	record->key.high = rk_take_number(&c, 8);
	record->checksum = rk_take_number(&c, 4);
	if (marker != rk_load(RK_RECORD_MARKER, 4) || rk_salt_of(bytes, offset) != file->salt)
		return rk_damaged(file, err, "the record at byte %" PRIu64 " has a bad header",
				  offset);
	if (record->size > most_bytes_of(record->type) ||
	    !rk_may_unpack_to(record->size, record->stored_size))
		return rk_damaged(file, err,
				  "the record at byte %" PRIu64
				  " claims %s, which is over the limit",
				  offset, rk_size_label(record->size).text);
	return rk_record_end(record) > file->size ? ends_early(file, err) : 0;
}

static int unpack(uint8_t *out, const uint8_t *stored, const struct rk_container *file,
		  const struct rk_record *record, struct rk_error *err)
{
	enum rk_storage storage = record->flags & RK_RECORD_STORAGE;
	bool has_key = record->flags & RK_RECORD_CHECKED_BY_KEY;
	bool is_sound = has_key || checksum(0, stored, record->stored_size) == record->checksum;

	if (is_sound &&
	    (storage ? !rk_unpack_record(out, record->size,
					 (struct rk_bytes){stored, record->stored_size}, storage)
		     : record->stored_size != record->size))
		return rk_damaged(file, err, "the record at byte %" PRIu64 " does not unpack",
				  record->offset);
	if (!is_sound || (has_key && !rk_hash_equal(rk_hash_bytes(out, record->size), record->key)))
		return rk_damaged(file, err, "the record at byte %" PRIu64 " fails its checksum",
				  record->offset);
	return 0;
}

int rk_container_payload(struct rk_buf *out, struct rk_container *file,
			 const struct rk_record *record, struct rk_error *err)
{
	size_t packed = record->flags & RK_RECORD_STORAGE ? record->stored_size : 0;
	uint8_t *data;
	uint8_t *stored;

	rk_buf_clear(out);
	if (!(data = rk_buf_extend(out, record->size + packed)))
		return rk_no_memory(err);
	stored = packed ? data + record->size : data;
	out->size = record->size;
	if (!read_bytes(stored, file, record->stored_size, record->offset + RK_RECORD_HEADER_SIZE))
		return cannot_read(file, err);
	return unpack(data, stored, file, record, err);
}

int rk_container_check(struct rk_buf *out, struct rk_container *file,
		       const struct rk_record *record, struct rk_error *err)
{
	int rc = rk_container_payload(out, file, record, err);

	if (rc < 0 || record->type != RK_RECORD_CHUNK || record->flags & RK_RECORD_CHECKED_BY_KEY ||
	    rk_hash_equal(record->key, rk_hash_bytes(out->data, out->size)))
		return rc;
	return rk_damaged(file, err, "the chunk at byte %" PRIu64 " does not match its name",
			  record->offset);
}

int rk_scan_record(struct rk_scan *scan, const struct rk_container *file,
		   const struct rk_record *record, struct rk_error *err)
{
	bool has_key = record->key.low || record->key.high;

	if (record->flags & RK_RECORD_REQUIRED && record->type >= RK_RECORD_TYPE_END)
		return rk_fail(
			err, RK_EUNSUPPORTED,
			"%s holds a record of type %u, which this rekern does not know. Use a "
			"newer rekern",
			file->path, record->type);
	if (has_key && !rk_map_put(&scan->offsets, record->key, record->offset))
		return rk_no_memory(err);
	if (record->type == RK_RECORD_EVENT && scan->events++ == 0)
		scan->first_event = record->key.low;
	scan->sealed = record->type == RK_RECORD_TAIL;
	scan->end = rk_record_end(record);
	return 0;
}

int rk_container_scan(struct rk_scan *scan, struct rk_container *file, struct rk_error *err)
{
	struct rk_record record;
	int rc = 0;

	*scan = (struct rk_scan){.end = RK_FILE_HEADER_SIZE};
	while (!scan->sealed && rc == 0)
		if ((rc = rk_container_header(&record, file, scan->end, err)) == 0)
			rc = rk_scan_record(scan, file, &record, err);
	if (scan->sealed && scan->end < file->size)
		return rk_damaged(file, err, "%" PRIu64 " bytes follow its end",
				  file->size - scan->end);
	return rc == RK_ENOTFOUND ? 0 : rc;
}

struct rk_hash rk_build_tree(struct rk_hash *names, size_t count,
			     struct rk_hash (*store)(void *data, const void *bytes, size_t size),
			     void *data)
{
	for (; count > 1; count = rk_divide_up(count, RK_TREE_FAN_OUT))
		for (size_t first = 0; first < count; first += RK_TREE_FAN_OUT)
			names[first / RK_TREE_FAN_OUT] =
				store(data, &names[first],
				      RK_MIN(count - first, RK_TREE_FAN_OUT) * sizeof *names);
	return count ? names[0] : (struct rk_hash){0};
}
