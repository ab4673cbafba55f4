/* The file as a header and a run of checked records. The reader and the writer share this. */
#ifndef RK_TRACE_CONTAINER_H
#define RK_TRACE_CONTAINER_H

#include "base/map.h"
#include "trace/packer.h"

#define RK_FORMAT_VERSION 1
#define RK_FILE_HEADER_SIZE 48
#define RK_RECORD_HEADER_SIZE 40
#define RK_RECORD_MARKER "RKrc"
#define RK_TREE_FAN_OUT 64
#define RK_INDEX_ENTRY_SIZE 24
#define RK_TAIL_SIZE (RK_RECORD_HEADER_SIZE + 8)

/* Also the high half of the key of every record but a chunk, whose key is its hash. */
enum rk_record_type {
	RK_RECORD_FACTS = 1,
	RK_RECORD_DEVICE = 2,
	RK_RECORD_KERNEL = 3,
	RK_RECORD_CHUNK = 4,
	RK_RECORD_EVENT = 5,
	RK_RECORD_ENDING = 6,
	RK_RECORD_INDEX = 7,
	RK_RECORD_FOOTER = 8,
	RK_RECORD_TAIL = 9,
	RK_RECORD_JOURNAL = 10,
	RK_RECORD_NOISE = 11,
	/* The rest are not required. */
	RK_RECORD_SPANS = 12,
	RK_RECORD_NAME = 13,
	RK_RECORD_TYPE_END
};

enum rk_record_flag {
	RK_RECORD_REQUIRED = 1, /* a reader that does not know the type must refuse the trace */
	RK_RECORD_STORAGE = RK_STORED_BY_ZSTD | RK_STORED_SPARSELY,
	RK_RECORD_CHECKED_BY_KEY = 8, /* a chunk's hash then stands for its checksum */
};

/* Most records are small and read in their order, so one call of the system brings many. */
struct rk_read_ahead {
	uint64_t offset;
	size_t size;
	uint8_t bytes[4096];
};

struct rk_container {
	int fd;
	int flags; /* of the descriptor */
	char *path;
	uint32_t salt; /* what the trace's id adds to the checksum of each record's header */
	uint32_t version;
	uint64_t size;
	struct rk_packer packer;
	struct rk_read_ahead ahead;
};

struct rk_record {
	uint64_t offset;
	uint16_t type;
	uint16_t flags;
	uint32_t stored_size;
	uint32_t size;
	struct rk_hash key;
	uint32_t checksum;
};

static inline uint64_t rk_record_end(const struct rk_record *record)
{
	return record->offset + RK_RECORD_HEADER_SIZE + record->stored_size;
}

/* Replaces any file at `path`. */
int rk_container_create(struct rk_container *file, const char *path, struct rk_error *err);
int rk_container_open(struct rk_container *file, const char *path, bool writable,
		      struct rk_error *err);
/* Takes over an open file, even after an error. An empty one is made a trace if it `is_new`. */
int rk_container_adopt(struct rk_container *file, int fd, const char *name, bool is_new,
		       struct rk_error *err);
/* Fails with RK_EIO, by errno. */
int rk_cannot(const char *verb, const struct rk_container *file, struct rk_error *err);
/* For a file whose header may be damaged. Then the salt is 0, and has to be found. */
int rk_container_open_any(struct rk_container *file, const char *path, struct rk_error *err);
void rk_container_close(struct rk_container *file);
/* Fails when the recorded program has closed it. */
int rk_container_check_descriptor(const struct rk_container *file, struct rk_error *err);
/* Closes only the descriptor, which is safe in the child of a fork. */
void rk_container_let_go(struct rk_container *file);

/* Takes type, flags and key from `record`, and fills in the rest. It compresses where that pays. */
int rk_container_append(struct rk_container *file, struct rk_record *record, const void *data,
			size_t size, struct rk_error *err);

/* RK_ENOTFOUND when the file ends before the record does. */
int rk_container_header(struct rk_record *record, struct rk_container *file, uint64_t offset,
			struct rk_error *err);
/* Replaces what `out` holds. */
int rk_container_payload(struct rk_buf *out, struct rk_container *file,
			 const struct rk_record *record, struct rk_error *err);
/* The same, and a chunk must match its name even where a checksum covers it. */
int rk_container_check(struct rk_buf *out, struct rk_container *file,
		       const struct rk_record *record, struct rk_error *err);
/* The salt under which these bytes at this offset are a record's header. */
uint32_t rk_salt_of(const uint8_t header[RK_RECORD_HEADER_SIZE], uint64_t offset);

struct rk_scan {
	struct rk_map offsets; /* by key */
	uint64_t first_event;  /* its id, which is 0 but in a segment */
	uint64_t events;
	uint64_t end; /* of the last whole record */
	bool sealed;
};

/* Walks all record headers. The caller frees `scan->offsets`, even after an error. */
int rk_container_scan(struct rk_scan *scan, struct rk_container *file, struct rk_error *err);
/* Adds one record to a scan. */
int rk_scan_record(struct rk_scan *scan, const struct rk_container *file,
		   const struct rk_record *record, struct rk_error *err);

/* Gives each run of names to `store`, level by level, and returns the root. Overwrites `names`. */
struct rk_hash rk_build_tree(struct rk_hash *names, size_t count,
			     struct rk_hash (*store)(void *data, const void *bytes, size_t size),
			     void *data);

/* Fails with RK_EDAMAGED, and a message that names the file, the cause and the next step. */
int rk_damaged(const struct rk_container *file, struct rk_error *err, const char *format, ...)
	RK_PRINTF(3, 4);

#endif
