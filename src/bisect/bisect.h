/*
 * Finds the commit at which a program stopped matching a trace, or became slower.
 * doc/bisecting.md has the rules.
 */
#ifndef RK_BISECT_BISECT_H
#define RK_BISECT_BISECT_H

#include "bisect/tree.h"
#include "speed/median.h"
#include "trace/set.h"

#include <jansson.h>

#define RK_MAX_JOBS 256

struct rk_bisect_options {
	const char *trace;
	const struct rk_set *reference;
	const char *repo;
	struct rk_range_options range;
	bool seeks_fix;
	const char *build;	/* a shell command; may be NULL, like the next two */
	const char *launcher;	/* the start of a shell command */
	const char *device;	/* as the user named it; may be NULL too */
	const char *work;	/* the folder for trees, logs and results */
	struct rk_words code;	/* files of the build */
	char **command;		/* may be empty, if there is code */
	struct rk_words links;	/* from the top of the repository */
	struct rk_words passed; /* options for `check` and `replay` */
	unsigned jobs;
	unsigned repeats; /* of the faulty end, to see if results vary; 0 to let rekern choose */
	bool is_emulated;
	double confidence;
	double test_seconds; /* 0 to let rekern choose */
	double slower_than;  /* a ratio to the time of the sound end; 0 in a search for a fault */
	unsigned max_pairs;  /* of timed runs, for one commit */
	bool counts_work;    /* the device's timer does, so it has no gaps to measure */
	void (*say)(const char *format, ...) RK_PRINTF(1, 2);
};

enum rk_finding {
	RK_GOOD,
	RK_BAD,
	RK_SKIPPED_COMMIT,
};

/* The divergence that the search stays on, or another one. */
struct rk_fault {
	uint64_t step;
	const char *name; /* NULL when there is none */
	const char *kind;
	struct rk_role role;
};

/* How the time of a commit compares with that of the sound end. */
struct rk_slowdown {
	unsigned pairs; /* 0 when it was not measured */
	struct rk_median ratio;
	double seconds; /* these two are medians */
	double good_seconds;
	const char *kernel; /* that lost the most time; NULL when none clearly lost any */
	double kernel_seconds;
	double good_kernel_seconds;
};

struct rk_tested {
	git_oid id;
	bool used_code;
	unsigned runs;
	unsigned fails;
	bool is_inexact;
	const char *why_skipped; /* NULL unless it was */
	struct rk_fault fault;	 /* as it showed here */
	struct rk_fault other;
	json_t *divergence; /* of a run that showed the fault; may be NULL */
	struct rk_slowdown slowdown;
	double build_seconds;
	double test_seconds;
};

struct rk_commit_facts {
	git_oid id;
	const char *author;
	const char *date;
	const char *subject;
	struct rk_words files; /* only for a culprit, like the hunks */
	struct rk_words hunks; /* that touch the kernel, each with its file's name */
};

struct rk_bisection {
	const struct rk_bisect_options *options;
	struct rk_path work;
	struct rk_fault fault;
	json_t *verdict; /* of the faulty end */
	json_t *gaps;	 /* of the sound end, which are left out */
	RK_VEC(struct rk_tested) tested;
	RK_VEC(struct rk_commit_facts) candidates;
	json_t *divergence;    /* at the culprit, or for a fix at the faulty end; may be NULL */
	struct rk_fault shown; /* by that */
	struct rk_slowdown slowdown; /* of the same commit, in a search for one */
	bool leaves_out_branches;    /* that forked before the old end */
	bool used_code;
	bool is_confirmed;   /* by the command */
	const char *refuted; /* the commit that --code alone had named; or NULL */
	bool is_flaky;
	double rate;
	double probability;
	struct rk_path evidence; /* a folder with what a commit that fails made; or empty */
	bool evidence_is_code;
	const char *command; /* these two are the caller's to set */
	const char *report_command;
	struct rk_arena arena;
};

/* Free the result even after an error. Ctrl-C gives RK_EBUSY, and the same call then resumes. */
int rk_bisect(struct rk_bisection *result, const struct rk_bisect_options *options,
	      struct rk_error *err);
void rk_bisection_free(struct rk_bisection *b);

#define RK_NO_CODE SIZE_MAX
/* In a folder of evidence: the copy of one of the files of `code`, or else the run's trace. */
struct rk_path rk_evidence_file(const char *folder, const struct rk_bisect_options *options,
				size_t code);

/* Of rekern, by which a commit is tested. */
static inline const char *rk_test_verb(const struct rk_bisect_options *options, bool uses_code)
{
	if (uses_code)
		return "replay";
	return options->slower_than ? "record" : "check";
}

static inline enum rk_finding rk_finding_of(const struct rk_tested *tested)
{
	if (tested->fails)
		return RK_BAD;
	return tested->why_skipped ? RK_SKIPPED_COMMIT : RK_GOOD;
}

#endif
