/* Who last wrote each byte of a run's memory. That tells drift from other data or unwritten memory.
 */
#ifndef RK_DIFF_LEDGER_H
#define RK_DIFF_LEDGER_H

#include "base/map.h"
#include "trace/event.h"

enum rk_author {
	RK_BY_NOBODY,
	RK_BY_STEP,
	RK_BY_IGNORED, /* a step or a buffer that the user has left out */
	RK_BY_UPLOAD,
	RK_BY_FILL,
	RK_BY_HOST,   /* in pinned or managed memory, or as a variable's first value */
	RK_BY_UNSEEN, /* work that was not recorded */
};

struct rk_mark {
	uint64_t start;
	uint64_t end;
	enum rk_author author;
	uint32_t item; /* in the run's history. A copy within the device passes it on */
	uint32_t when; /* the item that put the bytes here */
	enum rk_dtype dtype;
	bool is_zero;  /* a fill with zeros */
	uint32_t part; /* which of a step's outputs, as both runs count */
	uint64_t base; /* where that starts in `contents` */
	/* What was written. Its size is 0 when that is unknown; a summary leaves a print as the
	 * root. */
	struct rk_blob contents;
	uint64_t shift; /* from an offset here to one in `contents`. It may wrap */
};

/* Which byte of what its author wrote is at this offset now. */
static inline uint64_t rk_place_in(const struct rk_mark *mark, uint64_t offset)
{
	return offset + mark->shift - mark->base;
}

/* One allocation's part. */
struct rk_account {
	void *marks;   /* a tree of <search.h> */
	bool was_seen; /* by a step */
	uint32_t seen_at;
	struct rk_hash state; /* as that step left it */
};

/* A zeroed one is empty. */
struct rk_ledger {
	struct rk_map accounts;
	bool failed; /* for lack of memory */
	struct rk_account spare;
};

/* Never NULL. It stays where it is. */
struct rk_account *rk_account_of(struct rk_ledger *ledger, uint64_t allocation);
void rk_ledger_mark(struct rk_ledger *ledger, uint64_t allocation, struct rk_mark mark);
/* The mark that covers this byte. Between marks, one by nobody. */
struct rk_mark rk_mark_at(const struct rk_account *account, uint64_t offset);
void rk_ledger_free(struct rk_ledger *ledger);

#endif
