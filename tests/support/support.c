#include "tests/support/support.h"

#include "base/io.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zstd.h>

const char *fixture(const char *name)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof path, "%s/%s", getenv("FIXTURES"), name);
	return path;
}

struct rk_path optional_tool(const char *name)
{
	struct rk_path path;

	snprintf(path.text, sizeof path.text, SOURCE_FOLDER "/build/%s", name);
	if (access(path.text, F_OK) < 0)
		skip("it needs './dev setup --all'");
	return path;
}

struct rk_buf read_whole(const char *path)
{
	struct rk_buf file = {0};
	struct rk_error err;

	assert_ok(rk_read_file(&file, path, &err), err);
	return file;
}

/* By the offsets in doc/trace-format.md. */
struct rk_buf read_unpacked(const char *path)
{
	struct rk_buf file = read_whole(path);
	struct rk_buf all = read_whole(path);

	for (size_t at = 48; at < file.size; at += 40 + rk_load(file.data + at + 8, 4)) {
		const uint8_t *record = file.data + at;
		size_t size = rk_load(record + 12, 4);

		ck_assert_mem_eq(record, "RKrc", 4);
		if (record[6] & 2)
			ck_assert_uint_eq(ZSTD_decompress(rk_buf_extend(&all, size), size,
							  record + 40, rk_load(record + 8, 4)),
					  size);
		for (size_t word = 0, next = size / 32; record[6] & 4 && word < size / 4; word++) {
			bool is_kept = record[40 + word / 8] >> word % 8 & 1;

			rk_buf_number(&all, is_kept ? rk_load(record + 40 + next, 4) : 0, 4);
			next += is_kept ? 4 : 0;
		}
	}
	rk_buf_free(&file);
	return all;
}

void write_whole(const char *path, const void *data, size_t size)
{
	FILE *file;

	remove(path);
	file = fopen(path, "w");
	ck_assert(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

struct result sh(int status, const char *format, ...)
{
	static struct rk_buf out;
	static struct rk_buf err;
	static json_t *json;
	struct rk_buf script = {0};
	char command[4096];
	va_list args;
	int got;

	va_start(args, format);
	vsnprintf(command, sizeof command, format, args);
	va_end(args);
	rk_buf_printf(&script, "{\n%s\n} >.stdout 2>.stderr </dev/null", command);
	got = system(rk_buf_text(&script));
	rk_buf_free(&script);
	rk_buf_free(&out);
	rk_buf_free(&err);
	json_decref(json);
	out = read_whole(".stdout");
	err = read_whole(".stderr");
	json = json_loads(rk_buf_text(&out), 0, NULL);
	ck_assert_msg(WIFEXITED(got) && WEXITSTATUS(got) == status &&
			      !strstr(rk_buf_text(&err), "Sanitizer") &&
			      !strstr(rk_buf_text(&err), "runtime error"),
		      "%s\nexited with %d, not %d:\n%.1500s\n%.1500s", command, WEXITSTATUS(got),
		      status, rk_buf_text(&out), rk_buf_text(&err));
	return (struct result){status, rk_buf_text(&out), rk_buf_text(&err), json};
}

struct result record(const char *command)
{
	return sh(0, "rekern record --device cpu:a100 -o t.rekern -- %s", command);
}

struct result replay(int status, const char *options)
{
	return sh(status, "rekern replay t.rekern --json %s", options);
}

struct result check(int status, const char *variables, const char *words)
{
	return sh(status, "%s rekern check t.rekern --json --device cpu %s", variables, words);
}

json_t *at(struct result result, const char *path)
{
	json_t *json = result.json;
	char copy[256];

	snprintf(copy, sizeof copy, "%s", path);
	for (char *rest = copy, *key; (key = strsep(&rest, "."));)
		json = json_is_array(json) ? json_array_get(json, strtoul(key, NULL, 10))
					   : json_object_get(json, key);
	ck_assert_msg(json, "no %s in: %.3000s", path, result.out);
	return json;
}

const char *text_at(struct result result, const char *path)
{
	ck_assert_msg(json_is_string(at(result, path)), "%s is no string", path);
	return json_string_value(at(result, path));
}

long long number_at(struct result result, const char *path)
{
	ck_assert_msg(json_is_integer(at(result, path)), "%s is no integer", path);
	return json_integer_value(at(result, path));
}

unsigned by_effort(unsigned usual, unsigned thorough)
{
	return getenv("REKERN_TEST_THOROUGH") ? thorough : usual;
}
