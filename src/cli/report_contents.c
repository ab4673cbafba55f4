/* Tells what a report gives away, from what was written. */
#include "cli/report.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/stat.h>

struct inventory {
	const char *const *paths;
	const struct rk_dossier *dossier;
	const struct rk_repro *repro;
	json_t *items;
};

RK_PRINTF(3, 4) static void add(struct inventory *v, const char *what, const char *format, ...)
{
	struct rk_error text;
	va_list args;

	va_start(args, format);
	vsnprintf(text.message, sizeof text.message, format, args);
	va_end(args);
	rk_make_printable(text.message, "");
	json_array_append_new(
		v->items, json_pack("{ss so}", "what", what, "detail", rk_json_text(text.message)));
}

static size_t count_in_zip(const struct inventory *v, enum rk_entry_kind kind)
{
	struct rk_journal journal = {0};
	size_t count;

	RK_EACH_SIDE(side)
		if (v->paths[RK_FORM_ZIP])
			rk_trace_journal(&journal, rk_repro_trace(v->repro, side), kind, NULL);
	count = journal.entries.count;
	rk_journal_free(&journal);
	return count;
}

static void list_context(struct inventory *v)
{
	const struct rk_case *subject = &v->dossier->subject;
	size_t changed = subject->verdict->changed_inputs.count;
	size_t lines = count_in_zip(v, RK_ENTRY_OUTPUT);
	size_t files = count_in_zip(v, RK_ENTRY_FILE);
	size_t seeds = count_in_zip(v, RK_ENTRY_SEED) + count_in_zip(v, RK_ENTRY_CLOCK);

	add(v, "verdict", "%s%s",
	    subject->verdict->first.site.place.source ? "names of ops, modules and source files"
						      : "names of kernels, their launches",
	    subject->verdict->first.has_elements ? ", and the values of two elements" : "");
	add(v, "machines", "GPUs, versions, the commands, and variables that change results");
	if (lines)
		add(v, "output", "the last lines, the losses, and %zu line%s in the zip", lines,
		    rk_plural(lines));
	else if (rk_trace_has_entries(subject->traces[RK_REF], RK_ENTRY_OUTPUT) ||
		 rk_trace_has_entries(subject->traces[RK_RUN], RK_ENTRY_OUTPUT))
		add(v, "output", "the last lines%s", v->dossier->charts ? ", and the losses" : "");
	if (files || changed)
		add(v, "files", "the path, size and hash of %s",
		    files ? "the input files" : "those that differ");
	if (seeds)
		add(v, "seeds", "what the program drew from clocks and from the system's entropy");
}

/* One may be of a buffer that the step does not even use. */
static void list_uploads(struct inventory *v)
{
	uint64_t bytes = 0;
	size_t count = 0;

	RK_EACH_SIDE(side) {
		struct rk_trace *trace = rk_repro_trace(v->repro, side);
		struct rk_event event;

		for (uint64_t id = 0; id < rk_trace_summary(trace)->events &&
				      rk_trace_event(&event, trace, id, NULL) == 0;
		     id++) {
			count += event.data.size > 0;
			bytes += event.data.size;
			rk_event_free(&event);
		}
	}
	if (count)
		add(v, "uploads",
		    "%zu from the host, of up to %s in all, which may hold a file's contents",
		    count, rk_size_label(bytes).text);
}

static void list_data(struct inventory *v)
{
	const struct rk_dossier *d = v->dossier;
	const char *pictured =
		json_string_value(json_object_get(json_object_get(d->charts, "picture"), "buffer"));

	if (d->bisection)
		add(v, "commit", "its id, author, subject and files%s",
		    d->omits_data ? "" : ", and the source code of its hunks");
	if (pictured)
		add(v, "pictures", "samples of %s, from both sides", pictured);
	if (!d->zip_has_data)
		return;
	add(v, "tensors", "the data of %s",
	    rk_trace_fact(rk_repro_trace(v->repro, RK_REF), "cut-to"));
	list_uploads(v);
	if (!rk_trace_has_only_ops(rk_repro_trace(v->repro, RK_REF)))
		add(v, "code", "its compiled kernels, with the others of their source files");
}

static json_t *written_json(const char *const paths[RK_FORMS])
{
	json_t *list = json_array();
	struct stat status;

	for (enum rk_report_form form = 0; form < RK_FORMS; form++)
		if (paths[form] && stat(paths[form], &status) == 0)
			json_array_append_new(list, json_pack("{so sI}", "path",
							      rk_json_text(paths[form]), "size",
							      (json_int_t)status.st_size));
	return list;
}

static const char *text_in(const json_t *object, const char *name)
{
	return json_string_value(json_object_get(object, name));
}

static void print_text(const struct inventory *v, const json_t *written)
{
	const struct rk_dossier *d = v->dossier;
	const json_t *item;
	size_t i;

	json_array_foreach(written, i, item) {
		struct rk_path path = rk_path_of("%s", text_in(item, "path"));

		rk_make_printable(path.text, "");
		printf("Wrote %s (%s)\n", path.text,
		       rk_size_label(json_integer_value(json_object_get(item, "size"))).text);
	}
	printf("The verdict is '%s'.\n", rk_conclusion_name(rk_conclude(d->subject.verdict)));
	if (d->zip_name)
		printf("%s\n", d->about_zip.message);
	printf("\nWhat goes out:\n");
	json_array_foreach(v->items, i, item)
		printf("  %-9s %s\n", text_in(item, "what"), text_in(item, "detail"));
	printf("Home folders, and the names of users and hosts, are removed from text and from\n"
	       "the paths in code. %s\n",
	       d->omits_data ? "Tensors and code are left out."
			     : "--no-data leaves out tensors and code.");
}

int rk_print_contents(const char *const paths[RK_FORMS], const struct rk_dossier *d,
		      const struct rk_repro *repro, bool as_json, struct rk_error *err)
{
	struct inventory v = {paths, d, repro, json_array()};
	json_t *written = written_json(paths);
	json_t *json;

	list_context(&v);
	list_data(&v);
	if (!as_json) {
		print_text(&v, written);
		json_decref(v.items);
		json_decref(written);
		return 0;
	}
	json = rk_report_json(d->subject.verdict);
	json_object_update_new(json,
			       json_pack("{so so sb so?}", "written", written, "going_out", v.items,
					 "has_reproducer", d->zip_has_data, "about_zip",
					 d->zip_name ? rk_json_text(d->about_zip.message) : NULL));
	return rk_json_print(stdout, json, err);
}
