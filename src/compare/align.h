/*
 * Pairs the events of two runs, across inserted, removed and renamed ones and interleaved streams.
 * It takes time in proportion to their number.
 */
#ifndef RK_COMPARE_ALIGN_H
#define RK_COMPARE_ALIGN_H

#include "base/error.h"
#include "base/vec.h"

#include <stdint.h>

#define RK_UNPAIRED UINT32_MAX
#define RK_ITEM_FAMILIES 4

struct rk_item {
	uint64_t name;	 /* a hash. Items with equal names may be paired */
	uint64_t detail; /* a hash of the name and the data. A unique one fixes a pair */
	uint32_t thread;
	uint32_t stream;
	uint16_t family; /* 0 for steps. Within one, an item may take another's place */
	uint16_t inputs; /* a hash of its parameters and of what it only reads. It tells lanes apart
			  */
	uint32_t partner;
};

struct rk_items {
	RK_VEC(struct rk_item) list;
};

/* Sets each partner to an index into the other list, or to RK_UNPAIRED. */
int rk_align(struct rk_items *a, struct rk_items *b, struct rk_error *err);

#endif
