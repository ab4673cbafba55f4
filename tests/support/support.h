/* What the tests share. Each test runs in a process and an empty folder of its own. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include "base/buf.h"
#include "base/util.h"
#include "device/target.h"

#include <check.h>
#include <jansson.h>

/* A suite with one case, to which the caller adds its tests. */
TCase *new_suite(SRunner *runner, const char *name);
#define ADD_ROWS(tests, test, rows) tcase_add_loop_test(tests, test, 0, (int)RK_COUNT(rows))

/*
 * For a test that spends its time in other tools, or on repeating what shorter ones do. CI runs
 * those on one build, and sets $REKERN_TEST_BRIEF for the other.
 */
void add_long_test(TCase *tests, const TTest *test);

/*
 * Some tests try every case only when $REKERN_TEST_THOROUGH is set, since that takes minutes. This
 * gives `thorough` then, and else `usual`.
 */
unsigned by_effort(unsigned usual, unsigned thorough);

/* Ends the test, and counts it as skipped. */
void skip(const char *reason);

/*
 * The path of something that `./dev setup --all` puts into build/. Skips the test if it is absent.
 */
struct rk_path optional_tool(const char *name);

#define assert_ok(call, err) ck_assert_msg((call) == 0, "%s", (err).message)
#define assert_has(text, part) \
	ck_assert_msg(strstr(text, part), "\"%s\" is not in: %.1500s", part, text)

#define RENDER "render $SOURCE/fixtures/renderer/heart.pbm $SOURCE/fixtures/renderer/mesh.txt"

/* The path of a built fixture. Valid until the next call. */
const char *fixture(const char *name);
struct rk_buf read_whole(const char *path);
/* A trace's bytes, and then its compressed records unpacked, so that a search misses nothing. */
struct rk_buf read_unpacked(const char *path);
void write_whole(const char *path, const void *data, size_t size);

/* All of it is valid until the next command. */
struct result {
	int status;
	const char *out;
	const char *err;
	json_t *json; /* of `out`, if that is JSON */
};

/*
 * Runs a shell command, with rekern and the fixtures on the PATH, and $FIXTURES, $KIT, $SOURCE,
 * $BUILD, $CC and $NVCC set. It must exit with `status`.
 */
struct result sh(int status, const char *format, ...) RK_PRINTF(2, 3);
/* Records a command on cpu:a100 into t.rekern. */
struct result record(const char *command);
/* Replays t.rekern with --json and these options. */
struct result replay(int status, const char *options);

/* Checks t.rekern with --json. `words` are options, and the command. */
struct result check(int status, const char *variables, const char *words);

/* Follows a path such as "causes.0.cause". It must exist. */
json_t *at(struct result result, const char *path);
const char *text_at(struct result result, const char *path);
long long number_at(struct result result, const char *path);
#define assert_text(result, path, text) ck_assert_str_eq(text_at(result, path), text)
#define assert_number(result, path, number) ck_assert_int_eq(number_at(result, path), number)

#endif
