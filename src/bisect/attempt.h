/*
 * The inside of an attempt's process, whose end frees and closes all of this. It exits with no
 * result when it lacks memory, or cannot use its own files.
 */
#ifndef RK_BISECT_ATTEMPT_H
#define RK_BISECT_ATTEMPT_H

#include "bisect/hunt.h"

/* A commit in its tree. */
struct rk_tester {
	struct rk_hunt *h;
	struct rk_attempt attempt;
	struct rk_path tree;
	/* Names the commit that is built in the tree; "busy" while that changes. */
	struct rk_path state;
	int log;
	json_t *result;
};

/* Of a command. */
struct rk_outcome {
	int status; /* as waitpid gives it */
	bool is_late;
};

static inline bool rk_is_good_build(const struct rk_hunt *h, struct rk_attempt attempt)
{
	return h->options->slower_than && git_oid_equal(&attempt.id, rk_sound_end(h));
}

/* attempt.c */

/* `tree` is a name within the work folder. */
struct rk_tester rk_tester_in(struct rk_hunt *h, struct rk_attempt attempt, const char *tree);
/* With its log, and an empty result. */
bool rk_equip_tester(struct rk_tester *w);
/* Opens NAME.lock, for flock. */
int rk_open_lock(const char *name);
/* For the commands that follow. */
void rk_set_variables(const struct rk_tester *w);
/* Checks the commit out and builds it, where that is needed. */
bool rk_prepare_tree(struct rk_tester *w, struct rk_error *problem);
/* An empty folder. */
struct rk_path rk_new_draft(const struct rk_tester *w);
/* Runs rekern once. A verdict goes to the file below, and a trace into `draft`. */
struct rk_outcome rk_run_test(const struct rk_tester *w, const char *draft);
struct rk_path rk_verdict_path(const struct rk_tester *w);

/* timed_attempt.c */

/* Fills in the result. After false, `problem` says why the commit is skipped. */
bool rk_build_and_time(struct rk_tester *w, struct rk_error *problem);

#endif
