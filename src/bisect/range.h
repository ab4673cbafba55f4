/* The commits between two ends. The user's repository is only read. */
#ifndef RK_BISECT_RANGE_H
#define RK_BISECT_RANGE_H

#include "base/error.h"
#include "bisect/search.h"

#include <git2.h>

struct rk_words {
	RK_VEC(const char *) list;
};

struct rk_range_options {
	const char *old_end;
	const char *new_end;
	bool first_parent;
	struct rk_words paths;
};

struct rk_commits {
	RK_VEC(git_oid) list;
};

/* A parent that lies outside of the range. */
struct rk_fork {
	uint32_t child;
	git_oid id;
};

struct rk_commit_range {
	struct rk_commits ids;	 /* one for each node */
	struct rk_commits bases; /* where the ends' histories meet, if the old one is no ancestor */
	RK_VEC(struct rk_fork) forks;
};

struct rk_id_text {
	char text[GIT_OID_HEXSZ + 1];
};

struct rk_id_text rk_id_text(const git_oid *id);
/* The first ten digits. */
struct rk_id_text rk_short_id(const git_oid *id);
/* Sets the message to `what`, and libgit2's reason. Returns RK_EIO. */
int rk_git_fail(struct rk_error *err, const char *what);

/* Adds the nodes to `search`. Free both even after an error. */
int rk_read_range(struct rk_commit_range *range, struct rk_search *search, git_repository *repo,
		  const struct rk_range_options *options, struct rk_error *err);
/* Whether it is the old end or one of the bases, which are tested before the search. */
bool rk_is_start(const struct rk_commit_range *range, const git_oid *id);
/* From now on, only commits that descend from one of those are suspects. */
void rk_leave_out_old_branches(const struct rk_commit_range *range, struct rk_search *search);
void rk_commit_range_free(struct rk_commit_range *range);

#endif
