/* The checks that verbs make on the files that users name. */
#include "cli/cli.h"

#include "repro/zip.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static int explain_absence(const char *path, int rc, struct rk_error *err)
{
	struct rk_partials partials;

	rk_find_partials(&partials, path, NULL);
	if (!partials.list.count)
		rk_error_set(err, "%s. Check the name, or make a trace with 'rekern record'",
			     err->message);
	else if (partials.list.count == 1)
		rk_error_set(err,
			     "%s does not exist, because its recording has not finished. %s has "
			     "the steps so far, and every verb reads it",
			     path, partials.list.items[0].path.text);
	else
		rk_error_set(err,
			     "%s does not exist, because its recording has not finished. %s and "
			     "%zu more have the steps so far. 'rekern verify %s --recover -o NEW' "
			     "saves them all",
			     path, partials.list.items[0].path.text, partials.list.count - 1, path);
	rk_vec_free(&partials.list);
	return rc;
}

static int open_traces(struct rk_set *set, const char *path, struct rk_error *err)
{
	int rc = rk_set_open(set, path, err);

	if (rc == 0 || rc == RK_EDAMAGED || access(path, F_OK) == 0 || errno != ENOENT)
		return rc;
	return explain_absence(path, rc, err);
}

/* `wanted` has a bit for each side. */
static int open_sides(struct rk_set *set, const char *zip, unsigned wanted, struct rk_error *err)
{
	struct rk_repro repro;
	int rc = rk_repro_open(&repro, zip, err);

	*set = (struct rk_set){0};
	RK_EACH_SIDE(side) {
		if (rc < 0 || !(wanted >> side & 1))
			continue;
		rc = rk_set_take(set, rk_repro_trace(&repro, side), err);
		repro.sides[side].members.count = 0;
	}
	rk_repro_free(&repro);
	return rc;
}

static int open_any(struct rk_set *set, const char *path, unsigned sides, struct rk_error *err)
{
	const char *name = basename(path);
	struct rk_path folder = rk_path_of("%.*s", (int)RK_MAX(name - path - 1, 0), path);

	if (rk_is_zip(path))
		return open_sides(set, path, sides, err);
	if (!rk_is_zip(folder.text))
		return open_traces(set, path, err);
	RK_EACH_SIDE(side)
		if (rk_streq(name, rk_side_files[side]))
			return open_sides(set, folder.text, 1U << side, err);
	*set = (struct rk_set){0};
	return rk_fail(err, RK_EINVALID, "the traces in %s are %s and %s", folder.text,
		       rk_side_files[RK_REF], rk_side_files[RK_RUN]);
}

/* For the verbs that compare data. Only rk_open_all and rk_open_single take such a trace. */
static int refuse_timing(const struct rk_set *set, const char *path, struct rk_error *err)
{
	RK_EACH(member, &set->members)
		if (rk_trace_is_timing(member->trace))
			return rk_fail(
				err, RK_EUNSUPPORTED,
				"%s holds only times, which 'rekern speed' reads. To compare "
				"results, record with --level full or summary",
				path);
	return 0;
}

int rk_open_side(struct rk_set *set, const char *path, enum rk_side_name side, struct rk_error *err)
{
	int rc = open_any(set, path, 1U << side, err);

	return rc < 0 ? rc : refuse_timing(set, path, err);
}

int rk_open_set(struct rk_set *set, const char *path, struct rk_error *err)
{
	return rk_open_side(set, path, RK_REF, err);
}

int rk_open_all(struct rk_set *set, const char *path, struct rk_error *err)
{
	return open_any(set, path, rk_low_bits(RK_SIDES), err);
}

int rk_open_pair(struct rk_set sets[RK_SIDES], const struct rk_args *args, struct rk_error *err)
{
	char **paths = args->operands;
	int rc;

	if (!paths[1] && !args->repro)
		return rk_fail(
			err, RK_EINVALID,
			"%s needs two trace files, the good one first. See 'rekern %s --help'",
			args->verb->name, args->verb->name);
	rc = rk_open_side(&sets[RK_REF], paths[0], RK_REF, err);
	return rc < 0 ? rc : rk_open_side(&sets[RK_RUN], paths[paths[1] ? 1 : 0], RK_RUN, err);
}

int rk_need_data(const struct rk_args *args, struct rk_error *err)
{
	if (!args->repro || !args->repro->why_no_data.message[0])
		return 0;
	return rk_fail(err, RK_EUNSUPPORTED,
		       "%s holds no steps, since %s. Its issue.md has the commands that were run",
		       args->operands[0], args->repro->why_no_data.message);
}

int rk_open_single(struct rk_set *set, const char *path, struct rk_error *err)
{
	int rc = open_any(set, path, 1U << RK_REF, err);

	if (rc < 0 || set->members.count == 1)
		return rc;
	return rk_fail(err, RK_EINVALID,
		       "%s stands for %zu processes. Name the trace of one, such as %s", path,
		       set->members.count, rk_trace_summary(set->members.items[0].trace)->path);
}

int rk_reading_status(const struct rk_set *set)
{
	int status = set->missing.message[0] ? RK_EXIT_INCONCLUSIVE : RK_EXIT_SAME;

	if (set->missing.message[0])
		rk_say("%s. Copy all of them", set->missing.message);
	RK_EACH(member, &set->members) {
		const struct rk_trace_summary *summary = rk_trace_summary(member->trace);

		if (summary->complete)
			continue;
		rk_say("%s is cut short, by a killed recorder or an unfinished copy. "
		       "What it holds is whole; for the rest, copy or record it again",
		       summary->path);
		status = RK_EXIT_INCONCLUSIVE;
	}
	return status;
}

static int is_in_set(void *data, const char *path, int rank)
{
	const struct rk_set *set = data;

	RK_EACH(member, &set->members)
		if (rk_same_file(path, rk_trace_summary(member->trace)->path))
			return RK_EINVALID;
	return 0;
}

bool rk_would_replace(const char *output, const struct rk_set *set)
{
	struct rk_path partial;

	snprintf(partial.text, sizeof partial.text, "%s" RK_PARTIAL_SUFFIX, output);
	return is_in_set((void *)set, output, 0) || is_in_set((void *)set, partial.text, 0) ||
	       rk_each_member_file(output, is_in_set, (void *)set);
}

int rk_check_trace_output(const char *path, struct rk_error *err)
{
	if (strlen(path) + sizeof RK_PARTIAL_SUFFIX > PATH_MAX)
		return rk_fail(err, RK_EINVALID, "the name of the output file is too long");
	if (!rk_may_replace(path))
		return rk_fail(
			err, RK_EINVALID,
			"%s exists and is not a trace, so it is left alone. Give -o another name",
			path);
	return 0;
}

int rk_open_result(struct rk_output *output, const char *path, struct rk_error *err)
{
	if (rk_is_trace_file(path))
		return rk_fail(err, RK_EINVALID,
			       "%s is a trace, so it is left alone. Give the output another name",
			       path);
	return rk_output_open(output, path, err);
}

bool rk_same_file(const char *a, const char *b)
{
	struct stat first;
	struct stat second;

	return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}
