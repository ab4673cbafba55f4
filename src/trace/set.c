#include "trace/set.h"

#include "trace/container.h"

#include <ctype.h>
#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".rekern"

struct opening {
	struct rk_set *set;
	struct rk_error *err;
};

static int stem_length(const char *name)
{
	return (int)(strlen(name) - (rk_ends_with(name, SUFFIX) ? strlen(SUFFIX) : 0));
}

struct rk_member_path rk_named_beside(const char *name, const char *infix)
{
	struct rk_member_path path;

	snprintf(path.text, sizeof path.text, "%.*s%.40s" SUFFIX, stem_length(name), name, infix);
	return path;
}

bool rk_is_trace_file(const char *path)
{
	struct rk_container old;
	struct stat status;
	int rc;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
		return false;
	if ((rc = rk_container_open(&old, path, false, NULL)) == 0)
		rk_container_close(&old);
	return rc == 0 || rc == RK_EDAMAGED || rc == RK_EUNSUPPORTED;
}

bool rk_may_replace(const char *path)
{
	struct stat status;

	return stat(path, &status) < 0 || (S_ISREG(status.st_mode) && status.st_size == 0) ||
	       rk_is_trace_file(path);
}

struct rk_member_path rk_member_path(const char *name, struct rk_role role)
{
	struct rk_label rank = {""};
	struct rk_label process = {""};

	if (role.rank != RK_NO_RANK)
		snprintf(rank.text, sizeof rank.text, ".rank%d", role.rank);
	if (role.processes > 1 || role.rank == RK_NO_RANK)
		snprintf(process.text, sizeof process.text, ".process%u", role.process);
	return rk_named_beside(name, rk_path_of("%s%s", rank.text, process.text).text);
}

/* Steps over a word and the number after it, if they are there. */
static int take_numbered(const char **text, const char *word)
{
	const char *digits = *text + strlen(word);

	if (!rk_starts_with(*text, word) || !isdigit((unsigned char)*digits))
		return RK_NO_RANK;
	return (int)(strtol(digits, (char **)text, 10) & INT_MAX);
}

/* `rest` is what a file's name has beyond the stem. */
typedef int file_fn(void *data, const char *path, const char *rest);

static int each_file_like(const char *name, file_fn *visit, void *data)
{
	const char *file = basename(name);
	int folder_length = (int)(file - name);
	struct rk_member_path path;
	struct dirent *entry;
	DIR *folder;
	int rc = 0;

	snprintf(path.text, sizeof path.text, "%.*s.", folder_length, name);
	if (!(folder = opendir(path.text)))
		return 0;
	while (rc == 0 && (entry = readdir(folder))) {
		if (strncmp(entry->d_name, file, stem_length(file)) != 0)
			continue;
		snprintf(path.text, sizeof path.text, "%.*s%s", folder_length, name, entry->d_name);
		rc = visit(data, path.text, entry->d_name + stem_length(file));
	}
	closedir(folder);
	return rc;
}

struct member_visit {
	int (*visit)(void *data, const char *path, int rank);
	void *data;
};

static int visit_if_member(void *data, const char *path, const char *rest)
{
	const struct member_visit *v = data;
	int rank = take_numbered(&rest, ".rank");
	int process = take_numbered(&rest, ".process");

	return (rank >= 0 || process >= 0) && rk_streq(rest, SUFFIX) ? v->visit(v->data, path, rank)
								     : 0;
}

int rk_each_member_file(const char *name, int (*visit)(void *data, const char *path, int rank),
			void *data)
{
	return each_file_like(name, visit_if_member, &(struct member_visit){visit, data});
}

struct partial_search {
	struct rk_partials *found;
	const char *ending; /* of the name, beyond its stem */
};

static int add_if_partial(void *data, const char *path, const char *rest)
{
	static const char *const kinds[] = {
		[RK_PARTIAL_STEPS] = RK_PARTIAL_SUFFIX,
		[RK_PARTIAL_EARLIER] = RK_PARTIAL_SUFFIX RK_EARLIER_SUFFIX,
		[RK_PARTIAL_NAN] = RK_PARTIAL_SUFFIX RK_NAN_SUFFIX,
	};
	const struct partial_search *search = data;
	struct rk_partial partial = {rk_path_of("%s", path), take_numbered(&rest, ".rank")};
	const char *ending = partial.launcher == RK_NO_RANK ? search->ending : SUFFIX;

	if (!rk_starts_with(rest, ending))
		return 0;
	rest += strlen(ending);
	partial.member = take_numbered(&rest, ".");
	while (partial.kind < RK_COUNT(kinds) && !rk_streq(rest, kinds[partial.kind]))
		partial.kind++;
	return partial.kind == RK_COUNT(kinds) || rk_vec_push(&search->found->list, partial)
		       ? 0
		       : RK_ENOMEM;
}

static int partial_order(const void *first, const void *second)
{
	const struct rk_partial *a = first;
	const struct rk_partial *b = second;

	if (a->launcher != b->launcher)
		return RK_ORDER(a->launcher, b->launcher);
	return a->member != b->member ? RK_ORDER(a->member, b->member) : RK_ORDER(a->kind, b->kind);
}

int rk_find_partials(struct rk_partials *partials, const char *name, struct rk_error *err)
{
	struct partial_search search = {partials, name + stem_length(name)};

	*partials = (struct rk_partials){0};
	if (each_file_like(name, add_if_partial, &search) < 0)
		return rk_no_memory(err);
	rk_vec_sort(&partials->list, partial_order);
	return 0;
}

static int number_fact(const struct rk_trace *trace, const char *name, int otherwise)
{
	const char *text = rk_trace_fact(trace, name);
	uint64_t number;

	return text && rk_parse_u64(text, &number) && number < INT_MAX ? (int)number : otherwise;
}

struct rk_role rk_trace_role(const struct rk_trace *trace)
{
	return (struct rk_role){number_fact(trace, "rank", RK_NO_RANK),
				number_fact(trace, "process", 0),
				number_fact(trace, "processes", 1)};
}

struct rk_label rk_role_label(struct rk_role role)
{
	struct rk_label label = {""};

	if (role.rank != RK_NO_RANK && role.processes > 1)
		snprintf(label.text, sizeof label.text, "rank %d, process %u", role.rank,
			 role.process);
	else if (role.rank != RK_NO_RANK)
		snprintf(label.text, sizeof label.text, "rank %d", role.rank);
	else if (role.processes > 1)
		snprintf(label.text, sizeof label.text, "process %u", role.process);
	return label;
}

int rk_set_take(struct rk_set *set, struct rk_trace *trace, struct rk_error *err)
{
	if (rk_vec_push(&set->members, (struct rk_set_member){trace, rk_trace_role(trace)}))
		return 0;
	rk_trace_free(trace);
	return rk_no_memory(err);
}

int rk_set_add(struct rk_set *set, const char *path, struct rk_error *err)
{
	struct rk_trace *trace;
	int rc = rk_trace_open(&trace, path, err);

	return rc < 0 ? rc : rk_set_take(set, trace, err);
}

static int add_member(void *data, const char *path, int rank)
{
	const struct opening *opening = data;

	return rk_set_add(opening->set, path, opening->err);
}

static int member_order(const void *a, const void *b)
{
	struct rk_role first = ((const struct rk_set_member *)a)->role;
	struct rk_role second = ((const struct rk_set_member *)b)->role;

	return first.rank != second.rank ? RK_ORDER(first.rank, second.rank)
					 : RK_ORDER(first.process, second.process);
}

static bool has_rank(const struct rk_set *set, int rank, unsigned processes)
{
	unsigned count = 0;

	RK_EACH(member, &set->members)
		count += member->role.rank == rank;
	return count >= processes;
}

/* Each trace says how many its own launcher wrote. A launcher for one rank knows only the ranks. */
static void look_for_missing(struct rk_set *set, const char *name)
{
	const struct rk_trace *first = set->members.items[0].trace;
	int traces = number_fact(first, "traces", 0);
	int ranks = traces ? 0 : number_fact(first, "ranks", 0);

	if ((size_t)traces > set->members.count)
		rk_error_set(&set->missing, "the job wrote %d traces as %s, and %zu are here",
			     traces, name, set->members.count);
	RK_EACH(member, &set->members)
		if (!set->missing.message[0] &&
		    !has_rank(set, member->role.rank, member->role.processes))
			rk_error_set(&set->missing, "%s lacks a trace of one of its processes",
				     name);
	for (int rank = 0; rank < ranks && !set->missing.message[0]; rank++)
		if (!has_rank(set, rank, 1))
			rk_error_set(&set->missing, "%s has no trace of rank %d", name, rank);
}

int rk_set_open(struct rk_set *set, const char *name, struct rk_error *err)
{
	struct opening opening = {set, err};
	int rc = 0;

	*set = (struct rk_set){0};
	if (access(name, F_OK) < 0)
		rc = rk_each_member_file(name, add_member, &opening);
	if (rc < 0 || !set->members.count)
		return rc < 0 ? rc : rk_set_add(set, name, err);
	rk_vec_sort(&set->members, member_order);
	look_for_missing(set, name);
	return 0;
}

void rk_set_free(struct rk_set *set)
{
	RK_EACH(member, &set->members)
		rk_trace_free(member->trace);
	rk_vec_free(&set->members);
}
