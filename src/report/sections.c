/* The words of a report, which the issue and the page share. */
#include "report/dossier.h"

#include <inttypes.h>

#define QUOTED_LINES 8

/* The bytes that each may take. With the environments and paragraphs, they fit GitHub's limit. */
enum {
	TITLE_ROOM = 1000,
	STEP_ROOM = 12000,
	FILES_ROOM = 4000,
	BISECTION_ROOM = 10000,
	OUTPUT_ROOM = 5000,
	COMMAND_ROOM = 2000, /* for each of three */
};

static const char *other_side(const struct rk_dossier *d)
{
	return rk_is_of_a_replay(d) ? "This replay" : "This run";
}

static void write_summary(struct rk_document *doc, const struct rk_verdict *v)
{
	const struct rk_divergence *first = &v->first;
	const char *source = first->site.place.source;

	if (v->diverged)
		rk_paragraph(doc, "The first divergence: %s, %s%s%s%s%s.",
			     rk_step_line(v, first->role, first->step).text,
			     rk_short_name(first->name).text, source ? " at " : "",
			     source ? source : "", first->name[0] ? ", " : "",
			     rk_divergence_phrase(first->kind));
	else
		rk_paragraph(doc,
			     "No step diverged, and %" PRIu64 " of %" PRIu64 " were compared.%s",
			     v->compared, v->total,
			     rk_conclude(v) == RK_INCONCLUSIVE
				     ? " There are gaps, so that proves nothing."
				     : "");
}

/* The others are in the text of the step. */
static void write_cause(struct rk_document *doc, const struct rk_verdict *v)
{
	const struct rk_cause *found = v->causes.count ? &v->causes.items[0] : NULL;
	const char *known = v->diverged && !v->has_causes ? v->first.cause : NULL;
	const char *cause = found ? found->cause : known;

	if (cause)
		rk_paragraph(doc, "The cause (%s): %s. The usual fix: %s.", cause,
			     found ? found->evidence : v->first.evidence.message,
			     rk_usual_fix(cause));
	else if (v->is_unexplained)
		rk_paragraph(doc, "No check or experiment shows the cause.");
}

void rk_write_finding(struct rk_document *doc, const struct rk_dossier *d)
{
	const struct rk_verdict *v = d->subject.verdict;
	char *text = rk_report_text(v, true);
	struct rk_error title;

	rk_error_set(&title, "rekern: %s", rk_conclusion_name(rk_conclude(v)));
	if (v->diverged)
		rk_error_set(&title, "%s at %s%s%.200s", title.message,
			     rk_step_line(v, v->first.role, v->first.step).text,
			     v->first.name[0] ? ", " : "", rk_short_name(v->first.name).text);
	rk_section(doc, 1, TITLE_ROOM, title.message);
	write_summary(doc, v);
	write_cause(doc, v);
	if (v->reference.name[0] && v->device.name[0])
		rk_paragraph(doc, "The reference ran on %s. %s ran on %s.",
			     rk_device_line(&v->reference).text, other_side(d),
			     rk_device_line(&v->device).text);
	rk_section(doc, 2, STEP_ROOM, v->diverged ? "The step" : "The comparison");
	rk_code_block(doc, "text", text);
	doc->out.failed |= !text;
	free(text);
}

static struct rk_line file_state(bool was_read, uint64_t size, struct rk_hash hash)
{
	struct rk_line line = {"not read"};

	if (was_read)
		snprintf(line.text, sizeof line.text, "%" PRIu64 " bytes%s%s", size,
			 hash.low ? ", " : "", rk_hash_label(hash).text);
	return line;
}

static bool is_blamed(const struct rk_verdict *v, const struct rk_changed_input *file)
{
	return v->diverged && v->first.file &&
	       rk_streq(v->first.file, rk_plain_text(file->path).message);
}

static void write_file(struct rk_document *doc, const struct rk_changed_input *file, bool marked)
{
	struct rk_line expected =
		file_state(file->expected_path, file->expected_size, file->expected_hash);
	struct rk_line actual = file_state(file->was_read, file->actual_size, file->actual_hash);

	rk_table_row(doc, marked ? RK_ROW_MARKED : RK_ROW_PLAIN,
		     (const char *[]){file->path, expected.text, actual.text}, 3);
}

static void write_files(struct rk_document *doc, const struct rk_verdict *v)
{
	if (!v->changed_inputs.count)
		return;
	rk_section(doc, 2, FILES_ROOM, "Input files that differ");
	if (!v->run_path)
		rk_paragraph(doc, "A replay does not read them. Only rekern check tries them.");
	rk_table_row(doc, RK_ROW_HEAD, (const char *[]){"File", "Reference", "Here"}, 3);
	for (int blamed = 1; blamed >= 0; blamed--)
		RK_EACH(file, &v->changed_inputs)
			if (is_blamed(v, file) == blamed)
				write_file(doc, file, blamed);
	rk_table_end(doc);
}

static const char *text_in(const json_t *object, const char *name)
{
	const char *text = json_string_value(json_object_get(object, name));

	return text ? text : "";
}

static void write_list(struct rk_document *doc, const char *language, const json_t *list)
{
	struct rk_buf text = {0};
	const json_t *item;
	size_t i;

	json_array_foreach(list, i, item)
		if (json_is_string(item))
			rk_buf_printf(&text, "%s%s", json_string_value(item),
				      rk_ends_with(json_string_value(item), "\n") ? "" : "\n");
	if (text.size)
		rk_code_block(doc, language, rk_buf_text(&text));
	rk_buf_free(&text);
}

/* The hunks matter more than a long list of files, so they come first. */
static void write_bisection(struct rk_document *doc, const struct rk_dossier *d)
{
	const json_t *b = d->bisection;
	const json_t *commit = json_object_get(b, "commit");
	const char *goal = json_is_true(json_object_get(b, "fixed")) ? "fix" : "first bad commit";
	double confidence = json_number_value(json_object_get(b, "confidence"));

	rk_section(doc, 2, BISECTION_ROOM, "Bisection");
	if (!json_is_object(commit)) {
		rk_paragraph(doc,
			     "The %s is one of these, which the tests could not tell apart:", goal);
		write_list(doc, "text", json_object_get(b, "candidates"));
		return;
	}
	rk_paragraph(doc, "The %s is %.64s, \"%.200s\", by %.100s (%.40s).", goal,
		     text_in(b, "first_bad_commit"), text_in(commit, "subject"),
		     text_in(commit, "author"), text_in(commit, "date"));
	if (!json_is_true(json_object_get(b, "confirmed")))
		rk_paragraph(doc, "This is unconfirmed: only its kernels were replayed.");
	if (confidence < 1)
		rk_paragraph(doc, "The fault shows in about %.0f%% of runs. This is %.1f%% sure.",
			     100 * json_number_value(json_object_get(b, "failure_rate")),
			     100 * confidence);
	if (!d->omits_data)
		write_list(doc, "diff", json_object_get(commit, "hunks"));
	write_list(doc, "text", json_object_get(commit, "files"));
}

static void add_last_lines(struct rk_buf *text, const char *whose, struct rk_trace *trace)
{
	struct rk_journal output = {0};
	size_t count;

	rk_trace_journal(&output, trace, RK_ENTRY_OUTPUT, NULL);
	count = output.entries.count;
	if (count)
		rk_buf_printf(text, "%s%s:\n", text->size ? "\n" : "", whose);
	for (size_t i = count - RK_MIN(count, QUOTED_LINES); i < count; i++)
		rk_buf_printf(text, "  %s\n", rk_plain_line(output.entries.items[i].data).message);
	rk_journal_free(&output);
}

static void write_output(struct rk_document *doc, const struct rk_dossier *d)
{
	struct rk_buf text = {0};

	add_last_lines(&text, "Reference", d->subject.traces[RK_REF]);
	add_last_lines(&text, other_side(d), d->subject.traces[RK_RUN]);
	if (text.size) {
		rk_section(doc, 2, OUTPUT_ROOM, "The last lines of output");
		rk_code_block(doc, "text", rk_buf_text(&text));
	}
	rk_buf_free(&text);
}

/* `trace` has the program, if the verb takes one. */
static void add_command(struct rk_buf *text, const char *verb, const struct rk_device_info *device,
			const char *options, const struct rk_trace *trace)
{
	rk_buf_printf(text, "rekern %s", verb);
	if (device->name[0]) {
		rk_shell_word(text, "--device");
		rk_shell_word(text, device->name);
	}
	rk_buf_printf(text, "%s%s%s", options[0] ? " " : "", options, trace ? " --" : "");
	if (trace)
		rk_command_text(text, &rk_trace_summary(trace)->facts);
}

static void add_selection(struct rk_buf *options, const struct rk_trace *trace)
{
	static const char *const names[] = {"steps", "iterations", "only"};

	if (rk_trace_is_summary(trace))
		rk_buf_printf(options, " --level summary");
	if (rk_trace_fact(trace, "ops"))
		rk_buf_printf(options, " --no-ops");
	for (size_t i = 0; i < RK_COUNT(names); i++) {
		if (!rk_trace_fact(trace, names[i]))
			continue;
		rk_shell_word(options, rk_path_of("--%s", names[i]).text);
		rk_shell_word(options, rk_trace_fact(trace, names[i]));
	}
}

/* Empties the command. */
static void write_command(struct rk_document *doc, const char *words, struct rk_buf *command)
{
	struct rk_buf public = {0};

	rk_buf_printf(&public, "%s", rk_redact(doc->privacy, rk_buf_text(command)));
	rk_unquote_homes(&public);
	rk_paragraph(doc, "%s", words);
	rk_make_room(doc, COMMAND_ROOM);
	rk_code_block(doc, "sh", rk_buf_text(&public));
	rk_buf_free(&public);
	rk_buf_clear(command);
}

/* A bisection's command names the reference, and takes the place of the comparison. */
static void write_from_the_start(struct rk_document *doc, const struct rk_dossier *d)
{
	const char *search = text_in(d->bisection, "command");
	const struct rk_case *c = &d->subject;
	bool is_replay = rk_is_of_a_replay(d);
	struct rk_buf options = {0};
	struct rk_buf text = {0};

	rk_shell_word(&options, "-o");
	rk_shell_word(&options, search[0] ? c->verdict->trace_path : "ref.rekern");
	add_selection(&options, c->traces[RK_REF]);
	add_command(&text, "record", &c->verdict->reference, rk_buf_text(&options),
		    c->traces[RK_REF]);
	write_command(doc, "With the program, record the reference:", &text);
	if (search[0])
		rk_buf_printf(&text, "%s", search);
	else
		add_command(&text, is_replay ? "replay ref.rekern" : "check ref.rekern",
			    &c->verdict->device, d->options, is_replay ? NULL : c->traces[RK_RUN]);
	write_command(doc, "Then, on the other side:", &text);
	rk_buf_free(&options);
	rk_buf_free(&text);
}

static void write_commands(struct rk_document *doc, const struct rk_dossier *d)
{
	struct rk_buf text = {0};

	rk_section(doc, 2, COMMAND_ROOM, "To reproduce it");
	if (d->zip_has_data) {
		rk_buf_printf(&text, "rekern replay");
		rk_shell_word(&text, d->zip_name);
		write_command(doc, d->about_zip.message, &text);
	} else if (d->zip_name) {
		rk_paragraph(doc, "%s", d->about_zip.message);
	}
	write_from_the_start(doc, d);
	rk_buf_free(&text);
}

void rk_write_circumstances(struct rk_document *doc, const struct rk_dossier *d)
{
	rk_write_environments(doc, d->subject.traces, (const char *[]){"Reference", other_side(d)},
			      RK_SIDES);
	write_files(doc, d->subject.verdict);
	if (d->bisection)
		write_bisection(doc, d);
	write_output(doc, d);
	write_commands(doc, d);
}

int rk_write_issue(struct rk_buf *out, const struct rk_dossier *d, struct rk_error *err)
{
	struct rk_document doc = {&rk_markdown, d->privacy};

	rk_write_finding(&doc, d);
	rk_write_circumstances(&doc, d);
	*out = doc.out;
	return out->failed || d->privacy->arena.failed ? rk_no_memory(err) : 0;
}
