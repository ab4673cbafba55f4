/*
 * One trace or two, and then a byte that picks a verb. Sizes and checksums are mended first, so
 * that a change gets past them. Each record runs up to the next marker, and so may grow or shrink.
 */
#include "tests/fuzz/fuzz.h"

#include "base/io.h"
#include "tests/support/verbs.h"

#include <assert.h>
#include <stdlib.h>
#include <zlib.h>

/* The offsets are those of doc/trace-format.md. */
#define FILE_HEADER 48
#define RECORD_HEADER 40
#define IS_PACKED 6
#define IS_CHECKED_BY_KEY 8

#define JUDGING "--device cpu --timeout 0.2 --python /none"

/* seeds.sh has the lengths of the two lists. */
static const char *const reading_verbs[] = {
	"verify a --json",
	"verify a --recover -o out.rekern",
	"show a --all",
	"show a --json",
	"show a --step 0",
	"show b --step 1 --json",
	"export a --step 0 --buffer param0 -o out.npy",
	"export a -o out.json",
	"env a b",
	"speed a",
	"speed a b --json",
};

/* These start workers, and are a hundred times slower under ASan. */
static const char *const judging_verbs[] = {
	"diff a b " JUDGING,
	"diff b a --json " JUDGING,
	"report a b -o out.md -o out.html -o out.zip " JUDGING,
	"replay a -o out.rekern " JUDGING,
	"explain a b " JUDGING,
};

static void put(uint8_t *to, uint32_t value)
{
	memcpy(to, &value, sizeof value);
}

static void mend_record(uint8_t *file, uint64_t offset, size_t payload)
{
	uint8_t *record = file + offset;
	uLong place = crc32(crc32(0, file + 28, 16), (const uint8_t *)&offset, sizeof offset);

	put(record + 8, payload);
	if (!(record[6] & IS_PACKED))
		put(record + 12, payload);
	record[6] &= ~IS_CHECKED_BY_KEY;
	put(record + 32, crc32(0, record + RECORD_HEADER, payload));
	put(record + 36, crc32(place, record, 36));
}

static void mend(uint8_t *file, size_t size)
{
	if (size >= FILE_HEADER)
		put(file + 44, crc32(0, file, 44));
	for (size_t at = FILE_HEADER; at + RECORD_HEADER <= size;) {
		size_t start = at + RECORD_HEADER;
		const uint8_t *next = memmem(file + start, size - start, "RKrc", 4);
		size_t end = next ? (size_t)(next - file) : size;

		mend_record(file, at, end - start);
		at = end;
	}
}

static void write_trace(const char *path, const uint8_t *data, size_t size)
{
	struct rk_buf copy = {0};
	FILE *file = fopen(path, "w");

	rk_buf_add(&copy, data, size);
	assert(file && !copy.failed);
	mend(copy.data, size);
	fwrite(copy.data, 1, size, file);
	fclose(file);
	rk_buf_free(&copy);
}

/* It writes into the working folder. */
static void run_one_of(const char *const *verbs, size_t count, const uint8_t *data, size_t size)
{
	const uint8_t *second = size > 2 ? memmem(data + 1, size - 2, "\x89rekern", 7) : NULL;
	const uint8_t *end = data + size - 1;
	struct verb_result result;

	if (!size)
		return;
	write_trace("a", data, (second ? second : end) - data);
	write_trace("b", second ? second : data, end - (second ? second : data));
	result = run_verb("%s", verbs[*end % count]);
	assert(result.status == 0 || result.status == 1 || result.status == 125 ||
	       (result.status == 128 && result.err[0]));
}

void fuzz_trace(const uint8_t *data, size_t size)
{
	run_one_of(reading_verbs, RK_COUNT(reading_verbs), data, size);
}

void fuzz_verdict(const uint8_t *data, size_t size)
{
	run_one_of(judging_verbs, RK_COUNT(judging_verbs), data, size);
}
