/* What the CPU device can be asked to look for in a kernel. doc/hazards.md has the rules. */
#ifndef RK_DEVICE_INSPECTION_H
#define RK_DEVICE_INSPECTION_H

#include "base/spans.h"

enum rk_inspection_check {
	RK_CHECK_HAZARDS = 1,
	RK_CHECK_FLOATS = 2, /* where NaNs and infinities are made. It is much slower */
};

enum rk_hazard_kind {
	RK_HAZARD_BOUNDS,    /* the kernel also faults */
	RK_HAZARD_BARRIER,   /* the first thread waits at one that the second does not come to */
	RK_HAZARD_RACE,	     /* the first access was the earlier one here */
	RK_HAZARD_WARP_RACE, /* the same, where these instructions race only within warps */
	RK_HAZARD_UNWRITTEN,
	RK_HAZARD_NOT_FINITE, /* the first instruction made what the second stored */
};

enum rk_memory_space {
	RK_GLOBAL_MEMORY,
	RK_SHARED_MEMORY,
	RK_LOCAL_MEMORY,
	RK_PARAM_MEMORY,
};

enum rk_action {
	RK_NO_ACCESS,
	RK_READS,
	RK_WRITES,
	RK_UPDATES, /* atomically */
};

/* One thread at one instruction. */
struct rk_actor {
	uint32_t block[3];
	uint32_t thread[3];
	uint32_t line; /* in the PTX; 0 when there is no such actor */
	char opcode[64];
	enum rk_action action;
	bool is_volatile; /* or relaxed, acquire or release */
};

/* It stands for all of its kind between the same instructions, and describes the first. */
struct rk_hazard {
	enum rk_hazard_kind kind;
	struct rk_actor actors[2];
	uint64_t count;
	enum rk_memory_space space;
	uint64_t address; /* within the space */
	uint32_t size;
	uint64_t limit;	      /* of a space that is not global */
	bool has_two_writers; /* some race at these instructions' addresses is between writes */
	bool may_be_return;   /* who went around a barrier only stored to global memory after it */
	double operands[3];   /* of the instruction that made `result` */
	unsigned operand_count;
	double result;
};

/* The bytes of one buffer that a kernel has reached. A zeroed one is empty. */
struct rk_touch {
	struct rk_spans reads;
	struct rk_spans writes;
	struct rk_spans updates; /* by atomics */
};

static inline void rk_touch_free(struct rk_touch *touch)
{
	rk_spans_free(&touch->reads);
	rk_spans_free(&touch->writes);
	rk_spans_free(&touch->updates);
}

/* One buffer in global memory. Its spans count from its start. */
struct rk_area {
	uint64_t address;
	uint64_t size;
	struct rk_spans unwritten; /* before the kernel */
	struct rk_touch touch;	   /* a result, of RK_CHECK_HAZARDS */
};

/* The caller gives the checks and the areas, and frees everything. */
struct rk_inspection {
	unsigned checks;
	RK_VEC(struct rk_area) areas;
	RK_VEC(struct rk_hazard) hazards; /* in the order in which they first happened */
	bool failed; /* some may be missing: memory ran out, or the kernel is too long */
};

static inline void rk_inspection_free(struct rk_inspection *inspection)
{
	RK_EACH(area, &inspection->areas) {
		rk_spans_free(&area->unwritten);
		rk_touch_free(&area->touch);
	}
	rk_vec_free(&inspection->areas);
	rk_vec_free(&inspection->hazards);
}

/*
 * The CPU driver alone exports it. It applies to the next kernel that starts, and the results are
 * there once that has ended or faulted. NULL withdraws it; a kernel that still runs then leaves
 * the results so far.
 */
void rekernCpuInspect(struct rk_inspection *inspection);

#endif
