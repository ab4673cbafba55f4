#include "job/notes.h"

#include <inttypes.h>
#include <stdio.h>

void rk_note(struct rk_notes *notes, const char *name, const char *value)
{
	if (value)
		notes->arena.failed |= !rk_add_fact(&notes->facts, &notes->arena, "", name, value);
}

void rk_note_number(struct rk_notes *notes, const char *name, int64_t number)
{
	struct rk_label label;

	snprintf(label.text, sizeof label.text, "%" PRId64, number);
	rk_note(notes, name, label.text);
}

void rk_notes_free(struct rk_notes *notes)
{
	rk_vec_free(&notes->facts.list);
	rk_arena_free(&notes->arena);
}
