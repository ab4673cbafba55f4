/* Finds where a series of times stops being steady. doc/speed-drift.md has the method. */
#ifndef RK_SPEED_DRIFT_H
#define RK_SPEED_DRIFT_H

#include "base/vec.h"

enum rk_episode_kind {
	RK_WARM_UP, /* first readings that are set apart, slow or fast */
	RK_DROP,    /* a lasting loss of speed */
	RK_GAIN,
	RK_DECAY, /* a gradual loss */
	RK_STALL, /* a slow spell that passes */
};

/* An estimate, with its 95% confidence interval. */
struct rk_estimate {
	double value;
	double low;
	double high;
};

/* The readings [first, end), held against [usual_first, usual_end). */
struct rk_episode {
	enum rk_episode_kind kind;
	size_t first;
	size_t end;
	size_t usual_first;
	size_t usual_end;
	struct rk_estimate loss; /* of speed, as a share; negative when it is faster */
};

/* A zeroed one is empty. */
struct rk_drift {
	RK_VEC(struct rk_episode) episodes; /* by their starts */
	size_t steady_from;		    /* the first reading after the warm-up */
	bool is_too_short;		    /* to tell */
	double noise;			    /* of one reading, as a share */
};

/* `seconds` are positive, and for equal amounts of work. False when out of memory. */
bool rk_find_drift(struct rk_drift *drift, const double *seconds, size_t count);
/* Whether it has a drop, a decay or a stall. */
bool rk_is_drifting(const struct rk_drift *drift);

#endif
