/* Replays each file in tests/fuzz/corpus/NAME on the target NAME. */
#include "tests/fuzz/fuzz.h"
#include "tests/support/support.h"

#include <glob.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define AS_NAME(name, mutate) #name,
static const char *const names[] = {FUZZ_TARGETS(AS_NAME)};

/* The copy has no spare byte, so the sanitizers see a read past its end. */
static void run_on_file(const struct fuzz_target *target, const char *path)
{
	struct rk_buf file = read_whole(path);
	uint8_t *copy = malloc(RK_MAX(file.size, 1));

	ck_assert_ptr_nonnull(copy);
	memcpy(copy, rk_buf_text(&file), file.size);
	target->run(copy, file.size);
	free(copy);
	rk_buf_free(&file);
}

/* In a process of its own, so that a failure names its file. */
static bool survives(const struct fuzz_target *target, const char *path)
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		run_on_file(target, path);
		exit(0);
	}
	return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

START_TEST(targets_survive_their_corpus)
{
	struct rk_path pattern = rk_path_of(SOURCE_FOLDER "/tests/fuzz/corpus/%s/*", names[_i]);
	glob_t files;

	ck_assert_msg(glob(pattern.text, 0, NULL, &files) == 0, "nothing is in %s", pattern.text);
	for (char **path = files.gl_pathv; *path; path++)
		ck_assert_msg(survives(fuzz_target_named(names[_i]), *path), "%s fails", *path);
	globfree(&files);
}
END_TEST

void add_corpus(SRunner *runner)
{
	ADD_ROWS(new_suite(runner, "corpus"), targets_survive_their_corpus, names);
}
