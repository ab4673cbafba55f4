/*
 * The traces that the processes of one job wrote. A job with one process writes NAME.rekern. Any
 * other writes NAME.rank0.rekern, NAME.process1.rekern and the like, and NAME.rekern names them
 * all.
 */
#ifndef RK_TRACE_SET_H
#define RK_TRACE_SET_H

#include "base/environment.h"
#include "trace/reader.h"

#include <limits.h>

/* Which process of a job. */
struct rk_role {
	int rank;
	unsigned process; /* among those of its rank, in the order in which they started */
	unsigned processes;
};

static inline bool rk_is_same_role(struct rk_role a, struct rk_role b)
{
	return a.rank == b.rank && a.process == b.process;
}

struct rk_set_member {
	struct rk_trace *trace;
	struct rk_role role;
};

struct rk_set {
	RK_VEC(struct rk_set_member) members; /* by rank, then process */
	struct rk_error missing; /* names a trace that should be here too; else empty */
};

struct rk_member_path {
	char text[PATH_MAX + 64];
};

/* Free the set even after an error. */
int rk_set_open(struct rk_set *set, const char *name, struct rk_error *err);
/* The set then owns the trace, even after an error. It may be a zeroed set. */
int rk_set_take(struct rk_set *set, struct rk_trace *trace, struct rk_error *err);
/* Adds one file to a set, which may be a zeroed one. */
int rk_set_add(struct rk_set *set, const char *path, struct rk_error *err);
void rk_set_free(struct rk_set *set);

struct rk_member_path rk_member_path(const char *name, struct rk_role role);
/* NAME.rekern with `infix` before its ending. */
struct rk_member_path rk_named_beside(const char *name, const char *infix);
/* Whether nothing is there but a trace, whole or not, or an empty file. */
bool rk_may_replace(const char *path);
/* Also a damaged one, or one of a newer format. */
bool rk_is_trace_file(const char *path);
/* Calls `visit` for each file that is named like a member of this set, until it fails. */
int rk_each_member_file(const char *name, int (*visit)(void *data, const char *path, int rank),
			void *data);

/* After the name of a partial trace, that of the steps up to its first NaN. */
#define RK_NAN_SUFFIX ".nan"

enum rk_partial_kind {
	RK_PARTIAL_STEPS,
	RK_PARTIAL_EARLIER,
	RK_PARTIAL_NAN,
};

/* A file that an unfinished recording has left. */
struct rk_partial {
	struct rk_path path;
	int launcher; /* its rank, if each rank had a rekern of its own */
	int member;   /* it rises in the order in which that launcher's processes began */
	enum rk_partial_kind kind;
};

struct rk_partials {
	RK_VEC(struct rk_partial) list; /* by launcher, member and kind */
};

/* Free the list even after an error. */
int rk_find_partials(struct rk_partials *partials, const char *name, struct rk_error *err);

struct rk_role rk_trace_role(const struct rk_trace *trace);
/* "rank 1", "process 0" or "rank 1, process 2". Empty for the only process of a job. */
struct rk_label rk_role_label(struct rk_role role);

#endif
