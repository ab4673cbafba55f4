/* What a kernel, a copy or a memset does to memory, as far as it is known or can be guessed. */
#ifndef RK_EXPLAIN_STREAM_ACCESS_H
#define RK_EXPLAIN_STREAM_ACCESS_H

#include "explain/inquiry.h"

/* As much of an event as a later one needs to know. */
struct rk_stream_work {
	uint64_t id;
	uint64_t step;
	const char *name; /* it belongs to the verdict */
	bool is_step;
	uint32_t queue;
	uint32_t stream;
	uint32_t device;
	uint32_t traits;
};

/*
 * One action of one event on one allocation. Places are addresses. A guess has a `range` and no
 * `bytes`, and conflicts only with work whose `block` covers all of that range. So it never does
 * in an arena, nor where streams share a buffer out by an offset.
 */
struct rk_stream_access {
	struct rk_stream_work work;
	uint64_t allocation;
	uint32_t buffer; /* among those of its event */
	enum rk_action action;
	struct rk_spans bytes;	  /* that it surely reaches, though perhaps not all of those */
	struct rk_interval range; /* somewhere in which it probably reaches some */
	struct rk_interval block; /* of which it reaches every word */
};

struct rk_stream_accesses {
	RK_VEC(struct rk_stream_access) list;
};

/* Appends the event's accesses, with all but their `work`. `touches` may be NULL. */
int rk_find_stream_accesses(struct rk_stream_accesses *found, struct rk_trace *trace,
			    const struct rk_event *event, const struct rk_touch *touches,
			    struct rk_error *err);
void rk_stream_accesses_free(struct rk_stream_accesses *accesses);
/* Whether this buffer of a kernel is not as it was before. */
bool rk_has_changed(const struct rk_event *event, uint32_t index);

static inline uint64_t rk_interval_size(struct rk_interval run)
{
	return run.end - run.start;
}

static inline bool rk_is_guess(const struct rk_stream_access *access)
{
	return rk_interval_size(access->range) > 0;
}

/* stream_evidence.c: enters the finding. `later` is one of the event's, and both reach `bytes`. */
int rk_name_stream_race(struct rk_inquiry *q, const struct rk_event *event,
			const struct rk_stream_access *earlier,
			const struct rk_stream_access *later, struct rk_interval bytes);

#endif
