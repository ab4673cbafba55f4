/* Finds the random draws of a reference, for an op of the run that is checked against it. */
#ifndef RK_API_DRAWS_H
#define RK_API_DRAWS_H

#include "api/steps.h"

/* It starts as {0}. */
struct rk_recalled {
	bool was_sought;
	struct rk_public_step *step; /* NULL when there is none */
	bool is_alike;		     /* the same generator state, on the same kind of device */
};

/* The Nth op with some draw key gets the reference's Nth. This needs the sink's lock. */
void rk_recall_draws(struct rk_recalled *recalled, const struct rk_event *op);
void rk_recalled_free(struct rk_recalled *recalled);

#endif
