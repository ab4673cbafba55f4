/* `record --runs`: runs a recorded program again, and writes its noise into the traces. */
#ifndef RK_CLI_RUNS_H
#define RK_CLI_RUNS_H

#include "job/job.h"

/* The job is not sealed yet. A failure costs only the noise, and is told in `outcome` too. */
void rk_measure_runs(struct rk_error *outcome, struct rk_job *job, uint64_t runs);

#endif
