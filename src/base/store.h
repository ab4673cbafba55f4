/*
 * Memory for data of any size, freed all at once. Beyond its first 32 MiB it lies in a temporary
 * file, of which only the part in use stays resident. A zeroed store is empty.
 */
#ifndef RK_BASE_STORE_H
#define RK_BASE_STORE_H

#include "base/arena.h"

struct rk_store {
	struct rk_arena memory; /* also for what the file has no room for */
	size_t size;
	struct rk_spill *spill;
};

/* Room that stays where it is, or NULL. */
void *rk_store_add(struct rk_store *store, size_t size);
/* Says that `data` is about to be used, so that other parts can go. Returns it. It may be NULL. */
void *rk_store_use(const struct rk_store *store, const void *data);
void rk_store_free(struct rk_store *store);

#endif
