/* Facts on their way into a trace, with their text. */
#ifndef RK_JOB_NOTES_H
#define RK_JOB_NOTES_H

#include "trace/event.h"

/* A zeroed one is empty. A lack of memory shows in the arena. */
struct rk_notes {
	struct rk_facts facts;
	struct rk_arena arena;
};

/* Does nothing when `value` is NULL. */
void rk_note(struct rk_notes *notes, const char *name, const char *value);
void rk_note_number(struct rk_notes *notes, const char *name, int64_t number);
void rk_notes_free(struct rk_notes *notes);

#endif
