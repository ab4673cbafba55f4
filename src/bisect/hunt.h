/* The inside of a bisection. */
#ifndef RK_BISECT_HUNT_H
#define RK_BISECT_HUNT_H

#include "bisect/bisect.h"

#include <signal.h>

/* One run of one commit. Its result is a file in the work folder, so that a search can resume. */
struct rk_attempt {
	git_oid id;
	bool uses_code;
	unsigned number;
};

/* A tree, and the process that works in it. */
struct rk_slot {
	pid_t pid; /* 0 when it is free */
	struct rk_attempt attempt;
	uint32_t node;
};

struct rk_hunt {
	const struct rk_bisect_options *options;
	struct rk_bisection *result;
	git_repository *repo;
	struct rk_commit_range range;
	struct rk_search search;
	struct rk_path program; /* rekern itself */
	struct rk_path trace;
	int lock;
	sigset_t signals; /* that are held back */
	sigset_t old_mask;
	bool uses_code;
	bool is_at_faulty_end; /* whose first divergence is the fault */
	uint32_t *candidates;  /* room for every node */
	double test_seconds;   /* 0 for no limit */
	struct rk_slot slots[RK_MAX_JOBS];
	struct rk_error *err;
};

static inline const char *rk_keep(struct rk_bisection *result, const char *text)
{
	const char *copy = text ? rk_arena_copy(&result->arena, text, strlen(text)) : NULL;

	return copy ? copy : "";
}

static inline const git_oid *rk_sound_end(const struct rk_hunt *h)
{
	return &h->range.ids.list
			.items[h->options->seeks_fix ? h->range.ids.list.count - 1 : RK_OLD_END];
}

/* work.c: the work folder. */

/* In a search for a slowdown, the sound end stays built in a tree of this name. */
#define RK_GOOD_TREE "tree-good"

/* Locks it. Results stay only if they are of the same search, and that is unfinished. */
int rk_open_work(struct rk_hunt *h);
/* After this, the same search starts afresh. */
void rk_finish_work(struct rk_hunt *h);
struct rk_path rk_result_path(const struct rk_hunt *h, struct rk_attempt attempt);
struct rk_path rk_log_path(const struct rk_bisection *result, const git_oid *id);
/* For `git bisect replay`. */
int rk_write_git_log(const struct rk_hunt *h);

/* attempt.c */

/* In a new process: checks the commit out, builds it, tests it, and writes the result. */
int rk_start_attempt(struct rk_hunt *h, unsigned slot, struct rk_attempt attempt);

/* evidence.c */

/* `draft` is a folder that has the run's trace, if the command ran. A commit keeps its first. */
void rk_keep_evidence(const struct rk_hunt *h, struct rk_attempt attempt, const char *tree,
		      const char *draft);
/* Removes that of the commits which the search has cleared. */
void rk_prune_evidence(const struct rk_hunt *h);
/* Takes the culprit's, or else the faulty end's, and removes the rest. `culprit` may be NULL. */
void rk_choose_evidence(struct rk_hunt *h, const git_oid *culprit);

/* judge.c */

struct rk_tested *rk_tested_for(struct rk_hunt *h, const git_oid *id);
/* The next run of this commit. */
struct rk_attempt rk_next_attempt(struct rk_hunt *h, const git_oid *id);
/* Reads and enters a result. RK_ENOTFOUND when there is none yet. */
int rk_take_result(enum rk_finding *finding, struct rk_hunt *h, struct rk_attempt attempt);

/* slots.c */

/* Runs the commit once, unless that has been done before. */
int rk_test_commit(enum rk_finding *finding, struct rk_hunt *h, const git_oid *id);
/* Tests commits until the search is over. */
int rk_narrow_down(struct rk_hunt *h);
void rk_stop_slots(struct rk_hunt *h);

/* ends.c */

/* Learns the fault from the ends, and fails when one is wrong: RK_ENOTFOUND when there is none. */
int rk_test_ends(struct rk_hunt *h);

/* culprit.c */

int rk_describe_commit(struct rk_commit_facts *facts, struct rk_hunt *h, const git_oid *id,
		       bool in_full);

/* sources.c */

/* The lines of source that define a kernel, and what it uses by name. A zeroed one is empty. */
struct rk_sources {
	RK_VEC(struct rk_definition) definitions;
	struct rk_arena arena;
};

struct rk_definition {
	const char *path;
	const char *text; /* it starts with the name */
	size_t name_size;
	size_t size;
	unsigned first_line;
	unsigned last_line;
	bool is_used;
};

bool rk_is_source_file(const char *path);
/* Copies both. A lack of memory shows in the arena. */
void rk_add_source(struct rk_sources *sources, const char *path, const char *text, size_t size);
/* Marks the definitions of this name, and all that they lead to. */
void rk_mark_used(struct rk_sources *sources, const char *name);
bool rk_is_line_used(const struct rk_sources *sources, const char *path, unsigned line);
void rk_sources_free(struct rk_sources *sources);

#endif
