#include "trace/journal.h"

#include "base/environment.h"

#include <errno.h>

bool rk_journal_add(struct rk_journal *journal, struct rk_entry entry)
{
	entry.name = rk_has_text(entry.name)
			     ? rk_arena_copy(&journal->arena, entry.name, strlen(entry.name))
			     : "";
	entry.data.data = entry.data.size
				  ? rk_arena_copy(&journal->arena, entry.data.data, entry.data.size)
				  : (const uint8_t *)"";
	return !journal->arena.failed && rk_vec_push(&journal->entries, entry);
}

void rk_journal_free(struct rk_journal *journal)
{
	rk_vec_free(&journal->entries);
	rk_arena_free(&journal->arena);
}

bool rk_add_fact(struct rk_facts *facts, struct rk_arena *arena, const char *prefix,
		 const char *name, const char *value)
{
	char *joined = rk_arena_alloc(arena, strlen(prefix) + strlen(name) + 1, 1);
	const char *copy = rk_arena_copy(arena, value, strlen(value));

	if (!joined || !copy)
		return false;
	stpcpy(stpcpy(joined, prefix), name);
	return rk_vec_push(&facts->list, (struct rk_fact){joined, copy});
}

bool rk_add_process_facts(struct rk_facts *facts, struct rk_arena *arena)
{
	bool ok = rk_add_fact(facts, arena, "", "program", program_invocation_short_name);

	for (const char *const *variable = rk_numeric_variables; *variable; variable++) {
		const char *value = getenv(*variable);

		if (value)
			ok = ok && rk_add_fact(facts, arena, "variable ", *variable, value);
	}
	return ok;
}
