#include "base/store.h"

#include "base/io.h"
#include "base/util.h"

#include <fcntl.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define IN_MEMORY (32 * RK_MIB)
#define PART (8 * RK_MIB)
#define MOST_SPILLED (256 * RK_GIB)

struct rk_spill {
	int fd;
	uint8_t *base; /* NULL when there is no file */
	size_t used;
	size_t room;
	size_t resident; /* the offset of the part in use */
};

static struct rk_spill *new_spill(void)
{
	struct rk_spill *spill = calloc(1, sizeof *spill);
	void *base;

	if (!spill || (spill->fd = rk_scratch_file(NULL)) < 0)
		return spill;
	base = mmap(NULL, MOST_SPILLED, PROT_READ | PROT_WRITE, MAP_SHARED, spill->fd, 0);
	spill->base = base == MAP_FAILED ? NULL : base;
	return spill;
}

/* The disk's blocks are taken first, since a mapped write has no way to fail but a signal. */
static void *take(struct rk_spill *spill, size_t size)
{
	size_t end = spill->used + rk_round_up(size, alignof(max_align_t));
	size_t room = rk_round_up(end, PART);
	uint8_t *data;

	if (!spill->base || size > PART || room > MOST_SPILLED)
		return NULL;
	if (room > spill->room &&
	    (!rk_may_grow_to(room) ||
	     posix_fallocate(spill->fd, (off_t)spill->room, (off_t)(room - spill->room)) != 0))
		return NULL;
	data = spill->base + spill->used;
	spill->room = room;
	spill->used = end;
	return data;
}

void *rk_store_add(struct rk_store *store, size_t size)
{
	void *data = NULL;

	store->size += size;
	if (store->size > IN_MEMORY && (store->spill || (store->spill = new_spill())))
		data = rk_store_use(store, take(store->spill, size));
	return data ? data : rk_arena_alloc(&store->memory, size, 1);
}

void *rk_store_use(const struct rk_store *store, const void *data)
{
	struct rk_spill *spill = store->spill;
	uintptr_t offset = spill ? (uintptr_t)data - (uintptr_t)spill->base : 0;

	if (spill && offset < spill->used && offset / PART * PART != spill->resident) {
		madvise(spill->base, spill->room, MADV_DONTNEED);
		spill->resident = offset / PART * PART;
	}
	return (void *)data;
}

void rk_store_free(struct rk_store *store)
{
	struct rk_spill *spill = store->spill;

	if (spill && spill->base)
		munmap(spill->base, MOST_SPILLED);
	if (spill && spill->fd >= 0)
		close(spill->fd);
	free(spill);
	rk_arena_free(&store->memory);
	*store = (struct rk_store){0};
}
