/* Shows the seeds and the input files of a trace. */
#include "cli/show.h"

#define DEFAULT_ROWS 8

static void print_entries(const struct rk_journal *journal, enum rk_entry_kind kind,
			  const char *label, bool all)
{
	size_t count = 0;

	RK_EACH(entry, &journal->entries) {
		if (entry->kind != kind || (count++ >= DEFAULT_ROWS && !all))
			continue;
		printf("%-9s %s", count == 1 ? label : "", rk_plain_text(entry->name).message);
		if (kind == RK_ENTRY_FILE)
			printf(" (%s%s)", rk_size_label(entry->number).text,
			       entry->data.size ? ", made by this run" : "");
		else if (kind == RK_ENTRY_SEED)
			printf(" (%s)", rk_size_label(entry->data.size).text);
		else
			printf(" (taken for a key, and not kept)");
		putchar('\n');
	}
	if (count > DEFAULT_ROWS && !all)
		printf("%-9s and %zu more, which --all lists\n", "", count - DEFAULT_ROWS);
}

void rk_print_journal(const struct rk_journal *journal, bool all)
{
	print_entries(journal, RK_ENTRY_FILE, "Read", all);
	print_entries(journal, RK_ENTRY_SEED, "Seeds", all);
	print_entries(journal, RK_ENTRY_KEY, "Entropy", all);
}

static json_t *file_json(const struct rk_entry *entry)
{
	return json_pack("{so sI ss sI}", "path", rk_json_text(entry->name), "size",
			 (json_int_t)entry->number, "hash", rk_hash_label(entry->hash).text, "time",
			 (json_int_t)entry->time);
}

void rk_add_journal(json_t *json, const struct rk_journal *journal)
{
	json_t *files = json_array();
	json_t *seeds = json_array();

	RK_EACH(entry, &journal->entries) {
		if (entry->kind == RK_ENTRY_FILE)
			json_array_append_new(files, file_json(entry));
		if (entry->kind == RK_ENTRY_SEED)
			json_array_append_new(seeds, json_pack("{so sI}", "source",
							       rk_json_text(entry->name), "size",
							       (json_int_t)entry->data.size));
	}
	json_object_set_new(json, "files", files);
	json_object_set_new(json, "seeds", seeds);
}
