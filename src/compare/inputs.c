/* Pairs the files that two runs read. A file that has only moved is no difference. */
#include "compare/context.h"

#include "base/io.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* A replay does not need the files, so it does not spend long on them. */
#define MAX_LOCAL_BYTES (4 * RK_GIB)

/* From the surest to the weakest. */
enum likeness {
	SAME_PATH_AND_CONTENTS,
	SAME_PATH,
	SAME_CONTENTS,
	SAME_NAME,
	SAME_TYPE,
	LIKENESSES
};

struct files {
	struct rk_journal sides[2]; /* a paired entry gets the kind 0 */
	struct rk_verdict *verdict;
};

static bool is_made_by_run(const struct rk_entry *file)
{
	return file->data.size;
}

static void add_change(struct rk_verdict *verdict, const struct rk_entry *expected,
		       const struct rk_entry *actual)
{
	struct rk_changed_input change = {
		rk_verdict_text(verdict, (actual ? actual : expected)->name),
		expected ? rk_verdict_text(verdict, expected->name) : NULL,
		.was_read = actual,
		.expected_size = expected ? expected->number : 0,
		.actual_size = actual ? actual->number : 0,
		.expected_hash = expected ? expected->hash : (struct rk_hash){0},
		.actual_hash = actual ? actual->hash : (struct rk_hash){0},
		.time = actual ? actual->time : 0,
		.role = verdict->role,
	};

	if ((expected && !is_made_by_run(expected)) || (actual && !is_made_by_run(actual)))
		verdict->failed |= !rk_vec_push(&verdict->changed_inputs, change);
}

static struct rk_hash key_of(const struct rk_entry *file, enum likeness likeness)
{
	const char *type = strrchr(basename(file->name), '.');

	switch (likeness) {
	case SAME_PATH_AND_CONTENTS:
		return rk_key(rk_hash_text(file->name).low, file->hash.low);
	case SAME_PATH:
		return rk_hash_text(file->name);
	case SAME_CONTENTS:
		return file->hash;
	case SAME_NAME:
		return rk_hash_text(basename(file->name));
	default:
		return rk_hash_text(type ? type : "");
	}
}

/* The n-th file with a key goes with the other run's n-th. */
static struct rk_hash next_with(struct files *f, struct rk_map *taken, int side, struct rk_hash key)
{
	struct rk_hash counter = rk_key(rk_mix(side, key.high), key.low);
	uint64_t number = rk_map_get(taken, counter) + 1;

	f->verdict->failed |= !rk_map_put(taken, counter, number);
	return rk_key(rk_mix(number, key.high), key.low);
}

static void pair_files(struct files *f, enum likeness likeness)
{
	struct rk_map waiting = {0};
	struct rk_map taken = {0};

	RK_EACH(file, &f->sides[0].entries)
		if (file->kind)
			f->verdict->failed |= !rk_map_put_pointer(
				&waiting, next_with(f, &taken, 0, key_of(file, likeness)), file);
	RK_EACH(file, &f->sides[1].entries) {
		struct rk_entry *expected =
			file->kind ? rk_map_get_pointer(&waiting, next_with(f, &taken, 1,
									    key_of(file, likeness)))
				   : NULL;

		if (!expected)
			continue;
		expected->kind = file->kind = 0;
		if (!rk_hash_equal(expected->hash, file->hash))
			add_change(f->verdict, expected, file);
	}
	rk_map_free(&waiting);
	rk_map_free(&taken);
}

/* A program runs on for a moment after it has been told to stop, and a loader reads ahead. */
static void drop_late_reads(struct rk_journal *files, struct rk_trace *trace)
{
	uint64_t events = rk_trace_summary(trace)->events;
	struct rk_event last;

	if (!events || rk_trace_event(&last, trace, events - 1, NULL) < 0)
		return;
	RK_EACH(file, &files->entries)
		if (file->time > last.time)
			file->kind = 0;
	rk_event_free(&last);
}

int rk_compare_input_files(struct rk_verdict *verdict, struct rk_trace *reference,
			   struct rk_trace *run, struct rk_error *err)
{
	struct files f = {.verdict = verdict};
	int rc;

	if (!rk_trace_fact(reference, "journal") || !rk_trace_fact(run, "journal"))
		return 0;
	if ((rc = rk_trace_journal(&f.sides[0], reference, RK_ENTRY_FILE, err)) == 0 &&
	    (rc = rk_trace_journal(&f.sides[1], run, RK_ENTRY_FILE, err)) == 0) {
		for (enum likeness likeness = 0; likeness < SAME_TYPE; likeness++)
			pair_files(&f, likeness);
		drop_late_reads(&f.sides[0], reference);
		drop_late_reads(&f.sides[1], run);
		pair_files(&f, SAME_TYPE);
		for (int side = 0; side < 2; side++)
			RK_EACH(file, &f.sides[side].entries)
				if (file->kind)
					add_change(verdict, side ? NULL : file, side ? file : NULL);
	}
	rk_journal_free(&f.sides[0]);
	rk_journal_free(&f.sides[1]);
	return rc;
}

/* The path comes from a stranger, so only a plain file is opened. Returns the bytes hashed. */
static uint64_t look_at(struct rk_verdict *verdict, const struct rk_entry *recorded)
{
	bool is_at_home = rk_starts_with(recorded->name, "~/") && getenv("HOME");
	struct rk_entry here = *recorded;
	char path[2 * PATH_MAX];
	struct stat status;
	int fd;

	snprintf(path, sizeof path, "%s%s", is_at_home ? getenv("HOME") : "",
		 here.name + is_at_home);
	if (is_made_by_run(recorded) || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return 0;
	here.number = status.st_size;
	here.hash = (struct rk_hash){0};
	if (here.number != recorded->number) {
		add_change(verdict, recorded, &here);
		return 0;
	}
	if ((fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) < 0)
		return 0;
	if (rk_hash_file(&here.hash, fd, here.number) && !rk_hash_equal(here.hash, recorded->hash))
		add_change(verdict, recorded, &here);
	close(fd);
	return RK_MIN(here.number, RK_GIB);
}

int rk_compare_local_files(struct rk_verdict *verdict, struct rk_trace *reference,
			   struct rk_error *err)
{
	struct rk_journal files = {0};
	int rc = rk_trace_journal(&files, reference, RK_ENTRY_FILE, err);
	uint64_t bytes = 0;

	RK_EACH(file, &files.entries)
		if (bytes < MAX_LOCAL_BYTES)
			bytes += look_at(verdict, file);
	rk_journal_free(&files);
	return rc;
}

/* A file that both runs read goes before one that only this run read. */
const struct rk_changed_input *rk_changed_before(const struct rk_verdict *verdict, uint64_t time)
{
	const struct rk_changed_input *last = NULL;

	RK_EACH(change, &verdict->changed_inputs) {
		if (!change->was_read || change->time > time ||
		    !rk_is_same_role(change->role, verdict->role))
			continue;
		if (!last || (change->expected_path && !last->expected_path) ||
		    (!change->expected_path == !last->expected_path && change->time > last->time))
			last = change;
	}
	return last;
}
