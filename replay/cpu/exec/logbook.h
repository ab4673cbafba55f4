/* What the blocks on one core have read and written in a stint, and how to take the writes back. */
#ifndef RK_EXEC_LOGBOOK_H
#define RK_EXEC_LOGBOOK_H

#include "cpu/exec/machine.h"

#include <stdatomic.h>

#define LOGBOOK_PAGE 4096
#define OPEN_PAGES 64
#define COPY_COUNTERS 64
#define WORD_BITS 64

/* A page, or the part of it that is in one allocation, and the bits of its bytes. */
struct rk_open_page {
	uint8_t *start;
	uint8_t *limit;
	uint64_t *bits;
};

/* Pages that were lately read, and written. */
struct rk_open_pages {
	struct rk_open_page pages[2][OPEN_PAGES];
};

typedef RK_VEC(struct rk_span) rk_span_list;

/* What the logbooks of one grid share. */
struct rk_ledger {
	rk_span_list written; /* in earlier stints. Only reads of these are noted exactly */
	bool notes_all;	      /* since so many allocations were written */
	/* They number the copies. Each page uses one, so that cores seldom want the same. */
	struct {
		_Alignas(64) atomic_uint_fast64_t value;
	} counters[COPY_COUNTERS];
};

enum rk_stint {
	STINT_STANDS,
	STINT_UNSURE, /* an allocation was written for the first time, and read on another core */
	STINT_CLASHES,
};

/* NULL when out of memory. A logbook is never freed. */
struct rk_logbook *rk_logbook_new(void);
/* Empties it. */
void rk_logbook_begin(struct rk_logbook *logbook, struct rk_ledger *ledger);
/* Call it before the first read in a span. After false, the reads there need no note. */
bool rk_logbook_wants_reads(struct rk_logbook *logbook, struct rk_span span);
/* Call it before the access, which must be within the span. False when the logbook is full. */
bool rk_logbook_note(struct rk_logbook *logbook, const struct rk_span *span, uint8_t *host,
		     size_t size, bool writes);
/* How many pages it has copied. */
size_t rk_logbook_copies(const struct rk_logbook *logbook);

/* Whether one core wrote what another touched. It adds to the ledger what was written. */
enum rk_stint rk_logbooks_check(struct rk_logbook **logbooks, size_t count);
/* Gives every byte that was written the value that it had before. */
void rk_logbooks_undo(struct rk_logbook **logbooks, size_t count);

/* The factor spreads the rows of a tile, however far apart they are. */
INLINE struct rk_open_page *rk_open_page_for(struct rk_logbook *logbook, const uint8_t *host,
					     bool writes)
{
	uint32_t hash = (uint32_t)((uintptr_t)host / LOGBOOK_PAGE) * 0x9e3779b1U;

	return &((struct rk_open_pages *)logbook)
			->pages[writes][hash / (UINT32_MAX / OPEN_PAGES + 1)];
}

/* The short way of rk_logbook_note, for bytes in a page that is open. False for any others. */
INLINE bool rk_logbook_note_again(struct rk_logbook *logbook, const uint8_t *host, size_t size,
				  bool writes)
{
	const struct rk_open_page *page = rk_open_page_for(logbook, host, writes);
	size_t first = (uintptr_t)host % LOGBOOK_PAGE;
	size_t last = first + size - 1;
	uint64_t bits = UINT64_MAX << first % WORD_BITS;

	if ((uintptr_t)host < (uintptr_t)page->start ||
	    (uintptr_t)host + size > (uintptr_t)page->limit)
		return false;
	if (__builtin_constant_p(size) && (first | size) % 8 == 0)
		return memset((uint8_t *)page->bits + first / 8, UINT8_MAX, size / 8);
	for (size_t word = first / WORD_BITS; word < last / WORD_BITS; word++) {
		page->bits[word] |= bits;
		bits = UINT64_MAX;
	}
	page->bits[last / WORD_BITS] |= bits & UINT64_MAX >> ~last % WORD_BITS;
	return true;
}

#endif
