/*
 * Runs recorded steps on a device. The driver lives in a child process, because a fault spoils a
 * process for good and a hang can only be ended by killing it. A new child then takes over.
 */
#ifndef RK_ENGINE_WORKER_H
#define RK_ENGINE_WORKER_H

#include "base/child.h"
#include "compare/outputs.h"
#include "device/target.h"
#include "engine/adapt.h"

enum rk_code_choice {
	RK_CODE_FOR_DEVICE, /* what the driver picks from the image; else retargeted PTX */
	RK_CODE_AS_RECORDED,
	RK_CODE_MACHINE, /* the cubin that ran, and nothing else */
};

enum rk_run_state {
	RK_RAN,
	RK_RUN_REFUSED, /* the launch call failed */
	RK_RUN_FAULTED,
	RK_RUN_HUNG,
	RK_RUN_IMPOSSIBLE, /* a gap, which says nothing about the device */
};

struct rk_run {
	enum rk_run_state state;
	uint32_t error;	       /* a CUresult */
	struct rk_error text;  /* what went wrong */
	struct rk_error limit; /* the limit behind a refusal, if one was found */
	uint64_t nanoseconds;
	double device_seconds; /* between two events, in a timed run */
	bool spoiled;	       /* the child cannot be used again */
	bool lacks_code;
	bool relocated;
	bool retargeted;
	bool lowered_opt_in;
	/* How the kernel was compiled here. After retargeting, ptx_arch is still the source's. */
	struct rk_kernel kernel;
};

#define RK_LINE_SIZE 64

/* What the CPU device has seen of a step. A zeroed one is empty. */
struct rk_sightings {
	RK_VEC(uint64_t) blocks;      /* that write to its focus, or that faulted */
	RK_VEC(struct rk_view) lines; /* that it reaches, if it runs only some of its blocks */
};

/* Has the CPU device check a step. There is an area for each buffer, at its recorded address. */
struct rk_probe {
	struct rk_inspection inspection;
	bool fills; /* unwritten bytes first, with the byte of the device's switch */
};

/* It starts as {catalog, target}. */
struct rk_worker {
	struct rk_catalog *catalog;
	struct rk_target target;
	struct rk_child child;
	struct rk_device_info device; /* once it has started */
	struct rk_build *build;	      /* whose kernels run in place of the recorded ones; or NULL */
	struct rk_writes writes;      /* for a build */
	struct rk_sightings *sightings; /* gets those of each run; may be NULL */
	struct rk_probe *probe;		/* for the next run; may be NULL */
	bool is_timing;
};

int rk_worker_start(struct rk_worker *worker, struct rk_error *err);
/* Fails only when the trace or the device cannot be used at all. The caller frees `outputs`. */
int rk_worker_run(struct rk_run *run, struct rk_outputs *outputs, struct rk_worker *worker,
		  const struct rk_event *event, enum rk_code_choice choice, double seconds,
		  struct rk_error *err);
void rk_worker_stop(struct rk_worker *worker);

#endif
