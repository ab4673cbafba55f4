/* What `record` and `check` share. */
#ifndef RK_CLI_RECORDING_H
#define RK_CLI_RECORDING_H

#include "cli/cli.h"
#include "job/job.h"

/* clang-format off */
#define RK_PATIENCE_OPTION {"patience", "SECONDS", "how long to wait for a kernel that may be spinning; 10"}
#define RK_CLOCKS_OPTION(help) {"clocks", "WHICH", "real, or recorded to hand back more of them; " help}
#define RK_MAX_SIZE_OPTION {"max-size", "SIZE", "stop recording at, say, 20GB; by default at half of the free space"}
#define RK_NO_OUTPUT_OPTION {"no-output", NULL, "keep the program's output out of the trace"}
/* clang-format on */

/* Reads --level, --seeds and the options above. What is absent is as in `model`, if given. */
int rk_read_recording(struct rk_job_options *options, const struct rk_trace *model,
		      const struct rk_args *args, struct rk_error *err);
/* Says on stderr what a sealed job has recorded. */
void rk_summarize_job(const struct rk_job *job);
/* Opens a job's traces, sealed or not. Free the set even after an error. */
int rk_open_job(struct rk_set *set, const struct rk_job *job, bool is_sealed, struct rk_error *err);

#endif
