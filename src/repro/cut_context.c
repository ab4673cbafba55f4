/* Copies a trace's facts, journal and code for strangers to read. */
#include "repro/cut.h"

#define MAX_FILES 2000
#define MAX_OUTPUT_BYTES (128 * RK_KIB)
#define MAX_SEED_BYTES (512 * RK_KIB)
/* An image that takes more than this share of the room keeps only what the two devices use. */
#define CODE_SHARE 8

static bool is_replaced(const char *name, const struct rk_cut *cut, const char *steps)
{
	static const char *const names[] = {"cut-to", "traces", "ranks", "stopped"};

	return rk_is_one_of(name, names, RK_COUNT(names)) || rk_starts_with(name, "private ") ||
	       (steps && rk_streq(name, "steps")) || (!cut->has_steps && rk_streq(name, "level"));
}

int rk_start_cut(struct rk_writer **writer, const struct rk_cut *cut, enum rk_side_name side,
		 const char *steps, struct rk_error *err)
{
	const struct rk_trace *source = cut->shrinking->subject->traces[side];
	struct rk_facts facts = {0};
	bool ok = rk_vec_push(&facts.list, (struct rk_fact){"cut-to", cut->description.text}) &&
		  rk_vec_push(&facts.list, (struct rk_fact){"stopped", "job"}) &&
		  (!steps || rk_vec_push(&facts.list, (struct rk_fact){"steps", steps}));
	int rc;

	RK_EACH(fact, &rk_trace_summary(source)->facts.list) {
		struct rk_fact kept = {fact->name, rk_redact(cut->shrinking->privacy, fact->value)};

		if (!is_replaced(fact->name, cut, steps))
			ok = ok && rk_vec_push(&facts.list, kept);
		if (rk_streq(fact->name, "command") && kept.value != fact->value)
			ok = ok &&
			     rk_vec_push(&facts.list, (struct rk_fact){"scrubbed", "command"});
	}
	rc = ok ? rk_writer_scratch(writer, rk_side_files[side], &facts, err) : rk_no_memory(err);
	rk_vec_free(&facts.list);
	return rc;
}

static bool add_path(struct rk_map *paths, const char *path)
{
	return !path || rk_map_put(paths, rk_hash_text(path), 1);
}

/* False when out of memory. */
static bool find_changed_paths(struct rk_map *paths, const struct rk_verdict *verdict)
{
	for (size_t i = 0; i < RK_MIN(verdict->changed_inputs.count, MAX_FILES); i++) {
		const struct rk_changed_input *change = &verdict->changed_inputs.items[i];

		if (!add_path(paths, change->path) || !add_path(paths, change->expected_path))
			return false;
	}
	return add_path(paths, verdict->first.file);
}

static bool has_many_files(const struct rk_case *subject)
{
	struct rk_journal files = {0};
	bool has;

	RK_EACH_SIDE(side)
		rk_trace_journal(&files, subject->traces[side], RK_ENTRY_FILE, NULL);
	has = files.entries.count > MAX_FILES;
	rk_journal_free(&files);
	return has;
}

/* Keeps the lines that are nearest to the divergence, and first those before it. */
static void drop_output(struct rk_journal *journal, uint64_t time, uint64_t room)
{
	for (int is_late = 0; is_late < 2; is_late++) {
		for (size_t i = 0; i < journal->entries.count; i++) {
			size_t index = is_late ? i : journal->entries.count - 1 - i;
			struct rk_entry *entry = &journal->entries.items[index];
			uint64_t size = entry->data.size + sizeof entry->time;

			if (entry->kind != RK_ENTRY_OUTPUT || (entry->time >= time) != is_late)
				continue;
			entry->kind = size <= room ? entry->kind : 0;
			room -= RK_MIN(size, room);
		}
	}
}

static uint64_t time_of_failure(const struct rk_case *subject, enum rk_side_name side)
{
	const struct rk_divergence *d = &subject->verdict->first;
	struct rk_event event;
	uint64_t time;

	if (!subject->verdict->diverged ||
	    rk_trace_step(&event, subject->traces[side], side == RK_REF ? d->step : d->run_step,
			  NULL) < 0)
		return UINT64_MAX;
	time = event.time;
	rk_event_free(&event);
	return time;
}

int rk_cut_journal(struct rk_writer *writer, const struct rk_cut *cut, enum rk_side_name side,
		   struct rk_error *err)
{
	const struct rk_shrinking *s = cut->shrinking;
	uint64_t seed_room = cut->has_steps ? MAX_SEED_BYTES : 0;
	bool keeps_all_files = !has_many_files(s->subject);
	struct rk_journal journal = {0};
	struct rk_map changed = {0};
	size_t kept = 0;
	int rc = rk_trace_journal(&journal, s->subject->traces[side], 0, err);

	if (rc == 0 && !find_changed_paths(&changed, s->subject->verdict))
		rc = rk_no_memory(err);
	drop_output(&journal, time_of_failure(s->subject, side),
		    RK_MIN(MAX_OUTPUT_BYTES, s->room / 16));
	RK_EACH(entry, &journal.entries) {
		bool is_file = entry->kind == RK_ENTRY_FILE;
		uint64_t size = entry->data.size + sizeof *entry;

		if (entry->kind == RK_ENTRY_OUTPUT) {
			const char *line = rk_redact(s->privacy, (const char *)entry->data.data);

			entry->data = (struct rk_bytes){(const uint8_t *)line, strlen(line)};
		} else if (!entry->kind || (!is_file && size > seed_room) ||
			   (is_file && !keeps_all_files &&
			    !rk_map_get(&changed, rk_hash_text(entry->name)))) {
			continue;
		} else if (!is_file) {
			seed_room -= size;
		}
		entry->name = rk_redact(s->privacy, entry->name);
		journal.entries.items[kept++] = *entry;
	}
	rk_write_journal(writer, journal.entries.items, kept);
	rk_journal_free(&journal);
	rk_map_free(&changed);
	return rc;
}

static bool is_used(const struct rk_image_entry *entry, const struct rk_known_kernel *kernel,
		    const struct rk_case *subject)
{
	const struct rk_image *image = &kernel->code->image;
	bool used = entry == kernel->ptx_entry;

	RK_EACH_SIDE(side) {
		unsigned arch = rk_first_device(subject->traces[side]).arch;

		used |= entry == rk_image_choice(image, arch) ||
			entry == rk_image_nearest_ptx(image, arch);
	}
	return used;
}

int rk_cut_kernel(struct rk_writer *writer, const struct rk_cut *cut, struct rk_catalog *catalog,
		  uint64_t id, struct rk_error *err)
{
	const struct rk_shrinking *s = cut->shrinking;
	const struct rk_known_kernel *kernel;
	struct rk_image kept = {0};
	struct rk_buf image = {0};
	struct rk_kernel record;
	int rc = rk_catalog_kernel(&kernel, catalog, id, err);

	if (rc < 0)
		return rc;
	record = *kernel->record;
	RK_EACH(entry, &kernel->code->image.entries)
		if ((record.image.size <= s->room / CODE_SHARE ||
		     is_used(entry, kernel, s->subject)) &&
		    !rk_vec_push(&kept.entries, *entry))
			rc = rk_no_memory(err);
	if (rc == 0 &&
	    (rc = rk_image_rebuild(&image, &kept, rk_redact_code, s->privacy, err)) == 0) {
		record.image = rk_write_blob(writer, image.data, image.size);
		record.library = rk_redact(s->privacy, record.library);
		rk_write_kernel(writer, &record);
	}
	rk_image_free(&kept);
	rk_buf_free(&image);
	return rc;
}
