/* The result of a bisection, as text and as JSON. */
#include "report/report.h"

#include "bisect/timing.h"
#include "compare/context.h"

#include <inttypes.h>
#include <math.h>

#define MAX_FILES 20
#define MAX_HUNK_LINES 200

static const char *const finding_names[] = {
	[RK_GOOD] = "good", [RK_BAD] = "bad", [RK_SKIPPED_COMMIT] = "skipped"};

static void print_value(FILE *out, const char *before, const json_t *object, const char *name)
{
	const json_t *value = json_object_get(object, name);

	if (json_is_string(value))
		fprintf(out, "%s%s", before, rk_plain_text(json_string_value(value)).message);
	else
		fprintf(out, json_is_integer(value) ? "%s%.0f" : "%s%.9g", before,
			json_number_value(value));
}

static void print_divergence(FILE *out, const struct rk_bisection *b)
{
	const json_t *d = b->divergence;

	fprintf(out, "\nThe divergence: step %" PRIu64 ", %s (%s)\n", b->shown.step,
		rk_short_name(b->shown.name).text, b->shown.kind);
	if (b->shown.step != b->fault.step || !rk_streq(b->shown.kind, b->fault.kind))
		fprintf(out,
			"  caution   at --bad it is step %" PRIu64
			" (%s), which may be a second fault in this kernel\n",
			b->fault.step, b->fault.kind);
	if (json_object_get(d, "error")) {
		print_value(out, "  error     ", d, "error");
		fprintf(out, "\n");
	}
	if (!json_is_integer(json_object_get(d, "index")))
		return;
	print_value(out, "  buffer    ", d, "buffer");
	print_value(out, ": ", d, "dtype");
	print_value(out, "\n  differ    ", d, "mismatches");
	print_value(out, " of ", d, "elements");
	print_value(out, " elements\n  first     [", d, "index");
	print_value(out, "] expected ", d, "expected");
	print_value(out, ", got ", d, "actual");
	fprintf(out, "\n");
}

static void print_slowdown(FILE *out, const struct rk_bisection *b)
{
	const struct rk_slowdown *s = &b->slowdown;
	bool is_of_culprit = b->candidates.count == 1 && !b->options->seeks_fix;

	fprintf(out, "\nThe slowdown: %s takes %s, with %g%% confidence\n",
		is_of_culprit ? "it" : "--bad", rk_ratio_line(s->ratio).text,
		100 * b->options->confidence);
	fprintf(out, "  time      %s, and %s at --good, as medians of %u pairs of runs\n",
		rk_seconds_label(s->seconds).text, rk_seconds_label(s->good_seconds).text,
		s->pairs);
	if (s->kernel)
		fprintf(out, "  kernel    %s lost the most: %s, and %s at --good\n",
			rk_short_name(s->kernel).text, rk_seconds_label(s->kernel_seconds).text,
			rk_seconds_label(s->good_kernel_seconds).text);
	else
		fprintf(out, "  kernel    none has clearly lost time\n");
	if (json_is_true(json_object_get(json_object_get(b->verdict, "device"), "emulated")))
		fprintf(out,
			"  caution   these times are the emulator's own, and say nothing about "
			"a GPU's\n");
}

static void print_hunks(FILE *out, const struct rk_bisection *b,
			const struct rk_commit_facts *culprit)
{
	unsigned lines = 0;

	fprintf(out,
		culprit->hunks.list.count ? "\nHunks that touch %s:\n"
					  : "\nNo hunk seems to touch %s or what it uses.\n",
		rk_short_name(b->fault.name).text);
	RK_EACH(hunk, &culprit->hunks.list)
		for (const char *at = *hunk; *at && lines < MAX_HUNK_LINES; lines += *at++ == '\n')
			if (*at != '\r')
				fputc(*at, out);
	if (lines == MAX_HUNK_LINES)
		fprintf(out, "... --json has the rest\n");
}

static void print_culprit(FILE *out, const struct rk_bisection *b,
			  const struct rk_commit_facts *culprit)
{
	size_t files = culprit->files.list.count;

	fprintf(out, "%s commit: %s\n", b->options->seeks_fix ? "First fixed" : "First bad",
		rk_id_text(&culprit->id).text);
	fprintf(out, "  author    %s, %s\n", rk_plain_text(culprit->author).message, culprit->date);
	fprintf(out, "  subject   %s\n", rk_plain_text(culprit->subject).message);
	for (size_t i = 0; i < RK_MIN(files, MAX_FILES); i++)
		fprintf(out, "  %-9s %s\n", i ? "" : "files",
			rk_plain_text(culprit->files.list.items[i]).message);
	if (files > MAX_FILES)
		fprintf(out, "  %-9s and %zu more\n", "", files - MAX_FILES);
	if (!b->options->slower_than || b->slowdown.kernel)
		print_hunks(out, b, culprit);
}

static void print_candidates(FILE *out, const struct rk_bisection *b)
{
	fprintf(out, "The %s is one of these, which the tests could not tell apart:\n",
		b->options->seeks_fix ? "fix" : "first bad commit");
	RK_EACH(candidate, &b->candidates)
		fprintf(out, "  %s %s\n", rk_id_text(&candidate->id).text,
			rk_plain_text(candidate->subject).message);
}

static void print_remarks(FILE *out, const struct rk_bisection *b)
{
	unsigned skipped = 0;
	unsigned others = 0;
	const json_t *gap;
	size_t i;

	RK_EACH(tested, &b->tested)
		if (rk_finding_of(tested) == RK_SKIPPED_COMMIT)
			fprintf(out, "%s  %s: %s\n",
				skipped++ ? "" : "\nSkipped, with their logs in the work folder:\n",
				rk_short_id(&tested->id).text,
				rk_plain_text(tested->why_skipped).message);
	RK_EACH(tested, &b->tested)
		if (tested->other.name)
			fprintf(out, "%s  %s: step %" PRIu64 ", %s (%s)\n",
				others++
					? ""
					: "\nOther divergences, which the search did not follow:\n",
				rk_short_id(&tested->id).text, tested->other.step,
				rk_short_name(tested->other.name).text, tested->other.kind);
	json_array_foreach(b->gaps, i, gap) {
		const char *name = json_string_value(json_object_get(gap, "name"));

		print_value(out,
			    i ? "  step "
			      : "\nGaps that --good has too, which were left out:\n  step ",
			    gap, "step");
		fprintf(out, ", %s", rk_short_name(name ? name : "").text);
		print_value(out, ": ", gap, "text");
		fprintf(out, "\n");
	}
}

static void print_method(FILE *out, const struct rk_bisection *b)
{
	const json_t *device = json_object_get(b->verdict, "device");
	unsigned runs = 0;

	RK_EACH(tested, &b->tested)
		runs += tested->runs + 2 * tested->slowdown.pairs;
	fprintf(out, "\n%zu tests in %u runs", b->tested.count, runs);
	if (json_is_object(device))
		print_value(out, " on ", device, "name");
	fprintf(out, "%s. Each ran the commit's %s.\n",
		b->options->is_emulated || json_is_true(json_object_get(device, "emulated"))
			? " (emulated)"
			: "",
		b->used_code ? "kernels on the recorded inputs"
			     : "program with the recorded seeds");
	if (b->refuted)
		fprintf(out, "--code had named %.10s, which the command did not confirm.\n",
			b->refuted);
	if (b->used_code)
		fprintf(out, b->is_confirmed ? "The command confirms the commit and its parent.\n"
					     : "This is unconfirmed: a replay cannot see host "
					       "code. Give the command too, to confirm it.\n");
	if (b->is_flaky)
		fprintf(out,
			"The fault shows in about %.0f%% of runs. The result is %.1f%% sure.\n",
			100 * b->rate, 100 * b->probability);
	if (b->leaves_out_branches)
		fprintf(out, "Branches that forked before the older end were taken as their merge "
			     "commits.\n");
	if (b->options->range.paths.list.count)
		fprintf(out, "Only commits that touch --path were suspected.\n");
	fprintf(out, "Trees, logs and git-bisect.log are in %s\n", b->work.text);
}

void rk_bisection_text(FILE *out, const struct rk_bisection *b)
{
	if (b->candidates.count == 1)
		print_culprit(out, b, b->candidates.items);
	else
		print_candidates(out, b);
	(b->options->slower_than ? print_slowdown : print_divergence)(out, b);
	print_remarks(out, b);
	print_method(out, b);
	rk_print_report_command(out, b->report_command);
}

static json_t *words_of(const struct rk_words *words)
{
	json_t *list = json_array();

	RK_EACH(word, &words->list)
		json_array_append_new(list, rk_json_text(*word));
	return list;
}

static json_t *culprit_of(const struct rk_commit_facts *c)
{
	return json_pack("{so ss so so so}", "author", rk_json_text(c->author), "date", c->date,
			 "subject", rk_json_text(c->subject), "files", words_of(&c->files), "hunks",
			 words_of(&c->hunks));
}

static json_t *slowdown_of(const struct rk_slowdown *s)
{
	json_t *kernel = NULL;

	if (!s->pairs)
		return json_null();
	if (s->kernel)
		kernel = json_pack("{so sf sf}", "name", rk_json_text(s->kernel), "seconds",
				   s->kernel_seconds, "good_seconds", s->good_kernel_seconds);
	return json_pack("{sf sf sf si sf sf so?}", "ratio", s->ratio.value, "low", s->ratio.low,
			 "high", s->ratio.high, "pairs", s->pairs, "seconds", s->seconds,
			 "good_seconds", s->good_seconds, "kernel", kernel);
}

static json_t *tested_of(const struct rk_tested *t, const struct rk_bisect_options *options)
{
	json_t *other = t->other.name
				? json_pack("{sI so ss}", "step", (json_int_t)t->other.step, "name",
					    rk_json_text(t->other.name), "kind", t->other.kind)
				: json_null();

	return json_pack("{ss ss ss si si so so sf sf so}", "commit", rk_id_text(&t->id).text,
			 "result", finding_names[rk_finding_of(t)], "by",
			 rk_test_verb(options, t->used_code), "runs", t->runs, "fails", t->fails,
			 "reason", t->why_skipped ? rk_json_text(t->why_skipped) : json_null(),
			 "other_divergence", other, "build_seconds", t->build_seconds,
			 "test_seconds", t->test_seconds, "slowdown", slowdown_of(&t->slowdown));
}

/* It starts from the verdict on the faulty end. */
json_t *rk_bisection_json(const struct rk_bisection *b)
{
	const struct rk_commit_facts *culprit =
		b->candidates.count == 1 ? b->candidates.items : NULL;
	json_t *json = json_copy(b->verdict);
	json_t *candidates = json_array();
	json_t *tested = json_array();

	RK_EACH(candidate, &b->candidates)
		json_array_append_new(candidates, json_string(rk_id_text(&candidate->id).text));
	RK_EACH(each, &b->tested)
		json_array_append_new(tested, tested_of(each, b->options));
	json_object_update_new(
		json,
		json_pack("{sO? ss? so so so sb sb sf sf sO? so}", "first_divergence",
			  b->divergence, "first_bad_commit",
			  culprit ? rk_id_text(&culprit->id).text : NULL, "commit",
			  culprit ? culprit_of(culprit) : json_null(), "candidates", candidates,
			  "tested", tested, "fixed", b->options->seeks_fix, "confirmed",
			  b->is_confirmed, "confidence", fmin(b->probability, 1), "failure_rate",
			  b->rate, "left_out", b->gaps, "work", rk_json_text(b->work.text)));
	json_object_set_new(json, "command", rk_json_text(b->command));
	json_object_set_new(json, "report_command",
			    b->report_command ? rk_json_text(b->report_command) : json_null());
	json_object_set_new(json, "slowdown", slowdown_of(&b->slowdown));
	if (b->options->slower_than)
		json_object_update_new(json,
				       json_pack("{si ss sf sn}", "schema", RK_JSON_SCHEMA,
						 "verdict", "slower", "slower_than",
						 b->options->slower_than, "first_divergence"));
	return json;
}
