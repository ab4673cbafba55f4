/* What the readings of a machine say about a slow run. Times are in nanoseconds since 1970. */
#ifndef RK_SPEED_CONDITIONS_H
#define RK_SPEED_CONDITIONS_H

#include "base/text.h"
#include "trace/reader.h"

struct rk_period {
	uint64_t start;
	uint64_t end;
};

struct rk_observation {
	/* A literal, for JSON: "thermal-throttle", "power-cap", "input-wait" and so on. */
	const char *kind;
	int gpu; /* as the trace counts devices; -1 when it is not about one */
	struct rk_line text;
};

/* The most telling come first. A zeroed one is empty. */
struct rk_observations {
	RK_VEC(struct rk_observation) list;
};

/* One quantity over time, for a chart. */
struct rk_gauge_point {
	uint64_t time;
	double value;
};

struct rk_gauge {
	struct rk_label name; /* "SM clock" */
	const char *unit;     /* "MHz" */
	int gpu;
	RK_VEC(struct rk_gauge_point) points;
};

struct rk_gauges {
	RK_VEC(struct rk_gauge) list;
};

/* A trace may have none, and then gives an empty set. */
struct rk_readings;
int rk_read_readings(struct rk_readings **out, struct rk_trace *trace, struct rk_error *err);
void rk_readings_free(struct rk_readings *readings);

/* Each of these appends, and is false when out of memory. */

/* What holds a run back over this period, and for each GPU that is healthy, the kind "healthy". */
bool rk_observe_period(struct rk_observations *out, const struct rk_readings *readings,
		       struct rk_period period);
/* What is worse in the second period. The two may be of one run, or of two. */
bool rk_observe_change(struct rk_observations *out, const struct rk_readings *before,
		       struct rk_period first, const struct rk_readings *after,
		       struct rk_period second);
/* Those that are worth a chart. The set owns them. */
const struct rk_gauges *rk_gauges_of(const struct rk_readings *readings);

/* "the CPU and 2 GPUs", or "the CPU, with no NVML". Empty when nothing was read in that period. */
struct rk_line rk_coverage_line(const struct rk_readings *readings, struct rk_period period);
/* The share of one core that a thread has used; negative when that is unknown. */
double rk_thread_load(const struct rk_readings *readings, uint32_t thread, struct rk_period period);

/* Reads the machine beside a process that is already running, and its descendants. */
struct rk_watcher;
int rk_watcher_start(struct rk_watcher **out, int pid, struct rk_error *err);
/* Waits for the next reading, a tenth of a second at most. False once the process has ended. */
bool rk_watcher_tick(struct rk_watcher *watcher);
/* Ends it, and frees it even after an error. */
int rk_watcher_finish(struct rk_readings **out, struct rk_watcher *watcher, struct rk_error *err);

#endif
