#include "tests/support/hostile.h"

#include "tests/support/support.h"

#include <zlib.h>

#define ESCAPES "\033[2J\033]0;title\007\r"
#define KERNEL 3
#define EVENT 5

static const char symbol[] = "_Z8count_upPii";
static const char hostile_symbol[sizeof symbol] = "<script>`|\033[J\007";

/* By the offsets in doc/trace-format.md. */
static void mend_checksums(uint8_t *record, const uint8_t *file)
{
	uint64_t offset = record - file;
	uint32_t sum = crc32(0, record + 40, rk_load(record + 8, 4));

	memcpy(record + 32, &sum, sizeof sum);
	sum = crc32(crc32(crc32(0, file + 28, 16), (const uint8_t *)&offset, 8), record, 36);
	memcpy(record + 36, &sum, sizeof sum);
}

/* No compiler would write such a name, but a trace comes from a stranger. */
static void rename_steps(const char *path)
{
	struct rk_buf file = read_whole(path);
	unsigned renamed = 0;

	for (size_t at = 48; at < file.size; at += 40 + rk_load(file.data + at + 8, 4)) {
		uint8_t *record = file.data + at;
		uint8_t *name = memmem(record + 40, rk_load(record + 8, 4), symbol, strlen(symbol));

		if (!name || (record[4] != KERNEL && record[4] != EVENT))
			continue;
		memcpy(name, hostile_symbol, strlen(symbol));
		mend_checksums(record, file.data);
		renamed++;
	}
	ck_assert_uint_gt(renamed, 0);
	write_whole(path, file.data, file.size);
	rk_buf_free(&file);
}

static void run(int status, int side, const char *verb)
{
	sh(status,
	   ". ./names; echo %d >\"$FILE\"; OMP_NUM_THREADS=%d\"$TEXT\" rekern %s -- sh -c "
	   "'cat \"$1\"; printf \"%%s\\n\" \"$0\" \"loss: 1 $0\"; tile count 10' \"$TEXT\" "
	   "\"$FILE\"",
	   side, side, verb);
}

void make_hostile_runs(void)
{
	static const char script[] = "TEXT='" HOSTILE ESCAPES "' FILE='<script>|`" ESCAPES ".txt'";

	write_whole("names", script, strlen(script));
	run(0, 1, "record --device cpu -o t.rekern");
	run(1, 2, "check t.rekern --device cpu:rtx3080");
	rename_steps("t.rekern");
	rename_steps("t.check.rekern");
}
