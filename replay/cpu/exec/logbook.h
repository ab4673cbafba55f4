/* What the blocks on one core have read and written in a stint, and how to take the writes back. */
#ifndef RK_EXEC_LOGBOOK_H
#define RK_EXEC_LOGBOOK_H

#include "cpu/exec/machine.h"

#include <stdatomic.h>

#define LOGBOOK_PAGE 4096

typedef RK_VEC(struct rk_span) rk_span_list;

/* What the logbooks of one grid share. */
struct rk_ledger {
	rk_span_list written; /* in earlier stints. Only reads of these are noted exactly */
	_Alignas(64) atomic_uint_fast64_t copies;
};

enum rk_stint {
	STINT_STANDS,
	STINT_UNSURE, /* an allocation was written for the first time, and read on another core */
	STINT_CLASHES,
};

/* NULL when out of memory. */
struct rk_logbook *rk_logbook_new(void);
void rk_logbook_free(struct rk_logbook *logbook);
/* Empties it. */
void rk_logbook_begin(struct rk_logbook *logbook, struct rk_ledger *ledger);
/* Call it before the first read in a span. After false, the reads there need no note. */
bool rk_logbook_wants_reads(struct rk_logbook *logbook, struct rk_span span);
/* Call it before the access. `slot` is the op's. False when the logbook is full. */
bool rk_logbook_note(struct rk_logbook *logbook, unsigned slot, const struct rk_span *span,
		     uint8_t *host, size_t size, bool writes);
void rk_logbook_end(struct rk_logbook *logbook);
/* How many pages it has copied. */
size_t rk_logbook_copies(const struct rk_logbook *logbook);

/* Whether one core wrote what another touched. It adds to the ledger what was written. */
enum rk_stint rk_logbooks_check(struct rk_logbook **logbooks, size_t count);
/* Gives every byte that was written the value that it had before. */
void rk_logbooks_undo(struct rk_logbook **logbooks, size_t count);

#endif
