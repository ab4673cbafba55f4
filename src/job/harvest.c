#include "job/harvest.h"

#include "base/cursor.h"
#include "record/session.h"

struct harvest {
	struct rk_journal *journal;
	const char *folder;
	struct rk_secrets *secrets;
	bool was_stopped;
	struct rk_map counts;
	bool failed;
};

/* False at the end, or at an entry that a killed process left unfinished. */
static bool next_entry(struct rk_entry *entry, struct rk_cursor *c)
{
	const uint8_t *head = rk_take(c, sizeof(struct rk_raw_entry));
	struct rk_raw_entry raw;

	if (!head)
		return false;
	memcpy(&raw, head, sizeof raw);
	*entry = (struct rk_entry){raw.kind, raw.process, raw.time, raw.number, raw.hash};
	entry->name = (const char *)rk_take(c, raw.name_size);
	entry->data = (struct rk_bytes){rk_take(c, raw.data_size), raw.data_size};
	return !c->failed && raw.name_size && !entry->name[raw.name_size - 1];
}

/* What the entries of one kind are counted by. */
static struct rk_hash key_of(const struct rk_entry *entry, enum rk_entry_kind kind)
{
	uint64_t subject = 0;

	if (kind == RK_ENTRY_WITHDRAWAL)
		subject = rk_mix(entry->hash.low, entry->number);
	else if (kind != RK_ENTRY_LAUNCHER)
		subject = rk_hash_text(entry->name).low;
	return rk_key(rk_mix(kind, entry->process), subject);
}

static uint64_t count_of(const struct harvest *h, const struct rk_entry *entry,
			 enum rk_entry_kind kind)
{
	return rk_map_get(&h->counts, key_of(entry, kind));
}

static void count(struct harvest *h, const struct rk_entry *entry)
{
	h->failed |= !rk_map_put(&h->counts, key_of(entry, entry->kind),
				 count_of(h, entry, entry->kind) + 1);
}

/* NULL when the path is not in that folder. */
static const char *within(const char *path, const char *folder)
{
	size_t length = folder ? strlen(folder) : 0;

	if (length < 2 || strncmp(path, folder, length) != 0)
		return NULL;
	if (folder[length - 1] != '/' && path[length] != '/')
		return NULL;
	for (path += length; path[0] == '/' || rk_starts_with(path, "./");)
		path++;
	return path;
}

static void add_file(struct harvest *h, struct rk_entry entry)
{
	const char *here = within(entry.name, h->folder);
	const char *home = within(entry.name, getenv("HOME"));
	struct rk_buf path = {0};

	here = here ? here : within(entry.name, getenv("PWD"));
	if (here || home)
		rk_buf_printf(&path, "%s%s", here ? "" : "~/", here ? here : home);
	entry.name = rk_scrub(h->secrets, path.size ? rk_buf_text(&path) : entry.name);
	h->failed |= path.failed || !rk_journal_add(h->journal, entry);
	rk_buf_free(&path);
}

static void add_output(struct harvest *h, struct rk_entry entry)
{
	struct rk_buf line = {0};
	const char *text;

	rk_buf_add(&line, entry.data.data, entry.data.size);
	text = rk_scrub(h->secrets, rk_buf_text(&line));
	entry.process = 0;
	entry.number = h->journal->entries.count;
	entry.data = (struct rk_bytes){(const uint8_t *)text, strlen(text)};
	h->failed |= line.failed || !rk_journal_add(h->journal, entry);
	rk_buf_free(&line);
}

/* One reading of whole seconds times nothing, unless the process was stopped before the next. */
static bool is_lone_time(const struct harvest *h, const struct rk_entry *entry)
{
	return !h->was_stopped && rk_streq(entry->name, "time") &&
	       count_of(h, entry, RK_ENTRY_CLOCK) == 1 && count_of(h, entry, RK_ENTRY_LAUNCHER);
}

static void add(struct harvest *h, struct rk_entry entry)
{
	if (entry.kind == RK_ENTRY_CLOCK && is_lone_time(h, &entry))
		entry.kind = RK_ENTRY_SEED;
	if (entry.kind == RK_ENTRY_WITHDRAWAL ||
	    ((entry.kind == RK_ENTRY_SEED || entry.kind == RK_ENTRY_CLOCK) &&
	     count_of(h, &entry, RK_ENTRY_WITHDRAWAL)))
		return;
	if (entry.kind == RK_ENTRY_FILE)
		add_file(h, entry);
	else if (entry.kind == RK_ENTRY_OUTPUT)
		add_output(h, entry);
	else
		h->failed |= !rk_journal_add(h->journal, entry);
}

/* A process comes before all that it did, whichever thread wrote first. */
static int entry_order(const void *first, const void *second)
{
	const struct rk_entry *a = first;
	const struct rk_entry *b = second;

	if ((a->kind == RK_ENTRY_PROCESS) != (b->kind == RK_ENTRY_PROCESS))
		return a->kind == RK_ENTRY_PROCESS ? -1 : 1;
	return a->time != b->time ? RK_ORDER(a->time, b->time) : RK_ORDER(a->number, b->number);
}

int rk_harvest(struct rk_journal *journal, const char *path, const char *folder,
	       struct rk_secrets *secrets, bool was_stopped, struct rk_error *err)
{
	struct harvest h = {journal, folder, secrets, was_stopped};
	struct rk_buf file = {0};
	struct rk_entry entry;
	int rc = rk_read_file(&file, path, err);

	for (struct rk_cursor c = rk_cursor_on(file.data, file.size); next_entry(&entry, &c);)
		if (entry.kind >= RK_ENTRY_LAUNCHER)
			count(&h, &entry);
	for (struct rk_cursor c = rk_cursor_on(file.data, file.size); next_entry(&entry, &c);)
		add(&h, entry);
	rk_vec_sort(&journal->entries, entry_order);
	rk_map_free(&h.counts);
	rk_buf_free(&file);
	return rc == 0 && h.failed ? rk_no_memory(err) : rc;
}
