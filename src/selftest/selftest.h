/* Checks rekern on this machine's GPU and on the CPU device. doc/selftest.md lists the checks. */
#ifndef RK_SELFTEST_SELFTEST_H
#define RK_SELFTEST_SELFTEST_H

#include "base/vec.h"
#include "device/target.h"

#include <jansson.h>

enum rk_outcome {
	RK_PASSED,
	RK_FAILED,
	RK_SKIPPED,
};

/* A row of the table. */
struct rk_check {
	const char *name;
	bool on_gpu;
	enum rk_outcome outcome;
	struct rk_error detail;
};

struct rk_selftest {
	const char *folder; /* takes the traces and logs */
	double start;
	void (*report)(const struct rk_check *check, void *data);
	void *data;
	/* These two are set by rk_selftest_prepare. */
	struct rk_path kit; /* the folder of test programs */
	struct rk_target cpu;
};

/* One half of the selftest. */
struct rk_subject {
	const struct rk_selftest *test;
	struct rk_target target;
	double deadline;
};

/* selftest.c */

/* Finds the kit and makes the folder. */
int rk_selftest_prepare(struct rk_selftest *test, struct rk_error *err);
/* `gpu` may be NULL. */
void rk_selftest_run(struct rk_selftest *test, const struct rk_target *gpu);
void rk_report_check(const struct rk_subject *subject, const char *name, enum rk_outcome outcome,
		     const char *format, ...) RK_PRINTF(4, 5);
/* Such as "gpu-static-runtime.log", within the folder. */
struct rk_path rk_kept_file(const struct rk_subject *subject, const char *check,
			    const char *suffix);
/* For the next command or probe. It shrinks as the deadline comes. */
double rk_seconds_allowed(const struct rk_subject *subject);

/* probe.c: checks that call the driver. Each probe runs in a process of its own. */

struct rk_probe {
	struct rk_driver driver;
	struct rk_device_info device;
	FILE *log;
	unsigned passed;
	unsigned failed;
	unsigned skipped;
	struct rk_error first_failure;
};

typedef void rk_probe_fn(struct rk_probe *probe);

/* Counts and logs one comparison, and returns `holds`. */
bool rk_expect(struct rk_probe *probe, bool holds, const char *format, ...) RK_PRINTF(3, 4);
/* Runs the probes, of which the last is NULL, and reports one row for them all. */
void rk_check_probes(const struct rk_subject *subject, const char *name,
		     rk_probe_fn *const *probes);

/* instructions.c and errors.c */

extern rk_probe_fn *const rk_instruction_probes[];
extern rk_probe_fn *const rk_error_probes[];

/* command.c: checks that run rekern itself, as a user would. */

struct rk_command {
	int status;   /* as a shell gives it; -1 when it ran out of time or did not start */
	json_t *json; /* of its output, if that is JSON */
};

/* Runs rekern with the words of both lists, which end with NULL, and appends to the check's log. */
struct rk_command rk_run_rekern(const struct rk_subject *subject, const char *check,
				const char *const *words, const char *const *more);

/* programs.c */

void rk_check_programs(const struct rk_subject *subject);
void rk_check_planted_fault(const struct rk_subject *subject);
void rk_check_second_run(const struct rk_subject *subject);

/* overhead.c */

void rk_measure_overhead(const struct rk_subject *subject);

#endif
