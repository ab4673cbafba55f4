/* Follows NaNs and infinities from the ops that make them to the stores that let them out. */
#ifndef RK_INSPECT_ORIGINS_H
#define RK_INSPECT_ORIGINS_H

#include "cpu/inspect/inspector.h"

/*
 * Goes with a value that is not finite, and says which origin it has and which type it is of now.
 * 0 is none. Wherever bits move, a tag is kept only if it still fits them.
 */
typedef uint32_t rk_tag;

/* Memory has a tag for so many bytes. */
#define TAG_BYTES 2

struct rk_warp_tags {
	rk_tag *registers;
	rk_tag *local;
	/* Of the lanes that wait at a shuffle */
	rk_tag offered[LANES];
	uint8_t reads_from[LANES];
};

struct rk_block_tags {
	bool has_any;
	rk_tag *constants;
	rk_tag *shared;
	struct rk_arena arena;
	struct rk_warp_tags warps[];
};

/* The later are the worse. */
enum rk_float_class {
	IS_FINITE,
	IS_INFINITE,
	IS_NAN,
};

/* tags.c */

/* NULL when out of memory. */
struct rk_block_tags *rk_block_tags_new(const struct rk_block *block);
void rk_block_tags_free(struct rk_block_tags *tags);

/* The type of each half of a pair, or else the type itself. */
enum rk_ptx_type rk_element_type(enum rk_ptx_type type);
double rk_value_of(enum rk_ptx_type element, uint64_t bits);
/* The worst among the elements in `size` bytes. Fewer bytes than an element's are its top. */
enum rk_float_class rk_class_of(enum rk_ptx_type type, uint64_t bits, unsigned size);

/* The tag if it fits these bytes, and else 0. */
rk_tag rk_fitting(rk_tag tag, uint64_t bits, unsigned size);
rk_tag rk_retyped(rk_tag tag, enum rk_ptx_type type);
rk_tag rk_get_tag(const struct rk_warp *warp, rk_ref ref, unsigned lane);
/* For a value that is on its way, unchanged. */
void rk_hand_tag(struct rk_warp *warp, rk_ref ref, unsigned lane, rk_tag tag);
/* After the row has its value. */
void rk_set_tag(struct rk_warp *warp, rk_ref ref, unsigned lane, rk_tag tag);

/* The lane has made `origin.result`, of this type. */
rk_tag rk_new_tag(struct rk_warp *warp, unsigned lane, struct rk_origin origin,
		  enum rk_ptx_type type);
/* A tag that fits what memory holds there. */
rk_tag rk_load_tag(struct rk_warp *warp, struct rk_piece piece);
/* After memory has its value. In global memory, a tag that fits is a hazard. */
void rk_store_tag(struct rk_warp *warp, struct rk_piece piece, rk_tag tag);

/* origins.c and origins_memory.c. They call `run` for the op, and give its results their tags. */

void rk_follow_op(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, rk_run_fn *run);
void rk_follow_access(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, rk_run_fn *run);
void rk_follow_transfer(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, rk_run_fn *run);

/* These lanes have met, and are about to get their results. */
void rk_follow_meeting(struct rk_warp *warp, rk_mask group);
/* The first tag in any source, for ops that mix the values of all lanes. */
rk_tag rk_pooled_tag(const struct rk_warp *warp, const struct rk_op *op);
/* Gives it to every result that it fits. */
void rk_spread_tag(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, rk_tag tag);

#endif
