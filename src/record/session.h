/*
 * What a launcher shares with the processes that it records: orders one way, news back. These files
 * lie beside the link through which the recorder is loaded.
 */
#ifndef RK_RECORD_SESSION_H
#define RK_RECORD_SESSION_H

#include "base/io.h"
#include "base/map.h"
#include "base/text.h"
#include "device/spec.h"
#include "trace/quota.h"
#include "trace/span.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#define RK_SESSION_FILE "session"
/* A trace with only the launcher's facts, with which each process starts its own. */
#define RK_FACTS_FILE "facts"
/* Each process appends struct rk_raw_entry. */
#define RK_JOURNAL_FILE "journal"
/* A struct rk_seed_table, when seeds are handed back. */
#define RK_SEEDS_FILE "seeds"
/* The recorder needs a library of this name, which the launcher links to the real driver. */
#define RK_REAL_DRIVER "librekern-driver.so"

#define RK_MAX_MEMBERS 256
#define RK_SPANS_PER_PAGE 256
#define RK_MAX_INPUT_FILES 200000
#define RK_FILE_SLOTS (1 << 18)
#define RK_MAX_JOURNAL_SIZE (128 << 20)

/* Where one trace of a reference ends. */
struct rk_goal {
	int rank;
	unsigned process; /* among those of its rank */
	bool is_alone;	  /* the traces of the others are not in the reference */
	uint64_t first_step;
	struct rk_hash first_kernel;
	struct rk_hash last_kernel;
	uint64_t steps;
	uint64_t last_launches; /* of the last kernel; 0 when the program ended by itself */
	uint64_t most_steps;
	struct rk_label path; /* through the launcher's descriptor, since it may be in a zip */
	atomic_bool taken;
};

/* The spans that are not in the trace yet. The launcher writes them, however the process ends. */
struct rk_span_buffer {
	atomic_uint_least64_t page; /* which they will be */
	atomic_uint count;
	struct rk_span items[RK_SPANS_PER_PAGE];
};

/* A process that uses the device. It stays the same across exec. */
struct rk_member {
	atomic_int pid;
	uint64_t birth; /* in clock ticks since boot */
	int rank;
	int ranks;
	unsigned goal;	     /* its index plus one */
	unsigned process;    /* how many of its rank had made steps when it joined */
	uint64_t first_step; /* the session's, or its goal's if that has none */
	uint64_t last_launches;
	/* A recorder sets `busy` and then reads `stop`; the launcher does the reverse. */
	atomic_bool busy;
	atomic_bool has_trace;
	atomic_bool begun;   /* some step is in the trace, if only in part */
	atomic_bool full;    /* it has all the steps that are wanted */
	atomic_bool overran; /* it has come to a launch beyond those */
	atomic_bool failed;
	atomic_uint_least64_t next_step;
	atomic_uint_least64_t iteration;
	atomic_uint open_ops;	     /* whose endings are still to come */
	atomic_uint_least64_t steps; /* with their inputs and outputs */
	atomic_uint_least64_t gaps;
	atomic_uint_least64_t bytes; /* of the trace */
	atomic_uint unfinished;	     /* pieces of work whose timers are still to be read */
	/* With --last. */
	uint64_t segment_steps;
	atomic_bool has_rotated;
	atomic_bool has_nan;
	uint64_t nan_step;
};

enum rk_seed_policy {
	RK_SEEDS_AUTO,
	RK_SEEDS_ALL,
	RK_SEEDS_NONE,
};

struct rk_session {
	char trace_stem[PATH_MAX];
	char folder[PATH_MAX];	      /* the launcher's working folder */
	struct rk_device_name device; /* of the CPU device; empty for GPUs */
	int first_gpu;		      /* the one that the program sees as number 0 */
	double patience; /* seconds to wait for work that may be waiting for the program */
	char only[1024]; /* a glob; empty for all kernels */
	uint64_t first_step;
	uint64_t end_step;
	uint64_t first_iteration;
	uint64_t end_iteration;
	bool ignores_ops;
	char python_path[PATH_MAX]; /* the folder of our Python layer; empty to leave it out */
	atomic_uint_least64_t max_steps;
	uint64_t last_steps; /* that are to be kept; 0 for all */
	struct rk_quota quota;
	bool is_summary;
	bool is_timing;
	enum rk_seed_policy seeds;
	uint64_t boot_time;	 /* turns the monotonic clock into nanoseconds since 1970 */
	struct timespec started; /* by the clock that dates files */
	uint64_t pipes[2];	 /* the inodes of those that carry the program's output */
	bool ends_at_goals; /* the reference's job was stopped, perhaps between two processes */
	unsigned goal_count;
	struct rk_goal goals[RK_MAX_MEMBERS];

	atomic_bool stop;
	atomic_bool relaying; /* output has left a pipe, and has no time yet */

	atomic_bool initialized;
	atomic_int setup_error;	       /* from cuInit, or from loading code */
	atomic_uint_least64_t next_id; /* for kernels and allocations */
	atomic_uint_least64_t failed_steps;
	atomic_uint_least64_t host_ops; /* steps that ran on the processor */
	atomic_bool has_interpreter;
	char interpreter[PATH_MAX]; /* the first Python that ran ops */
	atomic_uint_least64_t gaps;
	atomic_uint_least64_t missed;	    /* launches of processes beyond RK_MAX_MEMBERS */
	atomic_uint_least64_t copied_bytes; /* from the device, for snapshots */
	struct rk_error bypass;		    /* how a process got past the recorder */
	struct rk_error first_gap;
	struct rk_error first_failed_step;
	struct rk_error first_nan; /* "step 3, scale", with --last */
	struct rk_error failure;   /* why recording ended early */
	bool is_full;		   /* that was the quota */
	atomic_bool has_failed;	   /* set after those two */
	atomic_uint member_count;
	struct rk_member members[RK_MAX_MEMBERS];
	struct rk_span_buffer spans[RK_MAX_MEMBERS]; /* of those members */

	atomic_uint processes; /* that have written to the journal */
	atomic_uint_least64_t journal_size;
	atomic_bool journal_is_short;
	atomic_uint input_files;
	atomic_uint_least64_t seen_files[RK_FILE_SLOTS];
};

/* Loops over their indexes. The count goes on beyond the processes that have found a place. */
#define EACH_MEMBER(i, session) \
	for (unsigned i = 0; i < RK_MIN((session)->member_count, RK_MAX_MEMBERS); i++)

static inline bool rk_is_past_window(const struct rk_session *session,
				     const struct rk_member *member)
{
	return member->next_step >= session->end_step ||
	       member->iteration >= session->end_iteration;
}

static inline bool rk_is_in_window(const struct rk_session *session, const struct rk_member *member)
{
	return member->next_step >= member->first_step &&
	       member->iteration >= session->first_iteration && !member->full &&
	       !rk_is_past_window(session, member);
}

/* A struct rk_entry. Its name, with the NUL, and its data follow. */
struct rk_raw_entry {
	uint32_t kind;
	uint32_t process;
	uint64_t time;
	uint64_t number;
	struct rk_hash hash;
	uint32_t name_size;
	uint32_t data_size;
};

struct rk_recorded_process {
	int rank;
	struct rk_hash program;
	uint64_t arguments;
	uint64_t lineage;
	bool launches;
	atomic_bool taken;
};

/* The processes are followed by the slots of a map, from rk_seed_key to the offset of a value. */
struct rk_seed_table {
	size_t process_count;
	size_t capacity;
	struct rk_recorded_process processes[];
};

/* `process` is an index into the table. */
static inline struct rk_hash rk_seed_key(size_t process, uint64_t series, uint64_t place,
					 size_t size)
{
	return rk_key(rk_mix(process, series), rk_mix(size, place));
}

/* The time of events and journal entries. It never goes back. */
static inline uint64_t rk_session_time(const struct rk_session *session)
{
	return session->boot_time + (uint64_t)(rk_now() * 1e9);
}

struct rk_partial_path {
	char text[PATH_MAX + 32];
};

/* Where a member writes until the job ends. */
static inline struct rk_partial_path rk_partial_path(const struct rk_session *session,
						     unsigned member)
{
	struct rk_partial_path path;

	snprintf(path.text, sizeof path.text, member ? "%s.%u.partial" : "%s.partial",
		 session->trace_stem, member);
	return path;
}

#endif
