/* The same array on both sides of a divergence. */
#ifndef RK_REPRO_CONTRAST_H
#define RK_REPRO_CONTRAST_H

#include "compare/step.h"
#include "compare/verdict.h"

/* A zeroed one is closed. */
struct rk_contrast {
	struct rk_region region; /* the reference's, no longer than the other */
	struct rk_window windows[RK_SIDES];
	uint32_t buffers[RK_SIDES];
	bool is_input; /* it is as it was before the step */
	struct rk_error *err;
};

/* Both steps of a divergence. Close them even after an error. */
int rk_open_both(struct rk_open_step steps[RK_SIDES], struct rk_trace *const traces[RK_SIDES],
		 const struct rk_divergence *divergence, struct rk_error *err);
void rk_close_both(struct rk_open_step steps[RK_SIDES]);

/* By the region's name and type. RK_ENOTFOUND when a side lacks it. Close it even then. */
int rk_contrast_open(struct rk_contrast *contrast, const struct rk_open_step steps[RK_SIDES],
		     const struct rk_region *region, bool is_input, struct rk_error *err);
/* The array that a divergence quotes. RK_ENOTFOUND when the failing side lacks its value. */
int rk_contrast_quoted(struct rk_contrast *contrast, const struct rk_open_step steps[RK_SIDES],
		       const struct rk_divergence *divergence, struct rk_error *err);
void rk_contrast_close(struct rk_contrast *contrast);

int rk_contrast_at(struct rk_element *element, struct rk_contrast *contrast, uint64_t index);
/* Visits the elements whose bits differ, from `first` on, until `visit` returns false. */
int rk_contrast_each(struct rk_contrast *contrast, uint64_t first,
		     bool (*visit)(void *data, struct rk_element element), void *data);
/* Whether a difference is more than the quick rule takes for rounding. */
bool rk_is_clear(enum rk_dtype dtype, struct rk_element element);

#endif
