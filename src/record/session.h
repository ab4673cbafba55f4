/* One page that `rekern record` shares with the processes it records: orders one way, news back. */
#ifndef RK_RECORD_SESSION_H
#define RK_RECORD_SESSION_H

#include "base/error.h"
#include "device/spec.h"

#include <limits.h>
#include <stdatomic.h>

/* The file that holds the page. It lies beside the link through which the recorder is loaded. */
#define RK_SESSION_FILE "session"
/* The recorder needs a library of this name, which the launcher links to the real driver. */
#define RK_REAL_DRIVER "librekern-driver.so"

struct rk_session {
	char trace_path[PATH_MAX];
	struct rk_device_name device; /* of the CPU device; empty for GPUs */
	int first_gpu;		      /* the one that the program sees as number 0 */
	double patience; /* seconds to wait for work that may be waiting for the program */
	char only[1024]; /* a glob; empty for all kernels */
	uint64_t first_step;
	uint64_t end_step;
	uint64_t max_steps;

	/*
	 * A recorder sets `busy` and then reads `stop`; the launcher does it the other way round.
	 */
	atomic_bool stop;
	atomic_bool busy;
	atomic_int writer; /* the process that has the trace, or had it last */

	atomic_bool initialized;
	atomic_int setup_error; /* from cuInit, or from loading code */
	atomic_bool begun;	/* some step is in the trace, if only in part */
	atomic_uint_least64_t next_step;
	atomic_uint_least64_t next_id; /* for kernels and allocations */
	atomic_uint_least64_t steps;   /* with their inputs and outputs */
	atomic_uint_least64_t failed_steps;
	atomic_uint_least64_t gaps;
	atomic_uint_least64_t missed;	    /* launches of processes that found the trace in use */
	atomic_uint_least64_t bytes;	    /* of the trace */
	atomic_uint_least64_t copied_bytes; /* from the device, for snapshots */
	struct rk_error bypass;		    /* how a process got past the recorder */
	struct rk_error first_gap;
	struct rk_error first_failed_step;
	struct rk_error failure; /* why recording ended early */
};

#endif
