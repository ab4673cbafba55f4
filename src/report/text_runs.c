/* What a verdict says about the two runs as wholes. */
#include "report/report.h"

#include "compare/context.h"
#include "trace/tensor.h"

#include <inttypes.h>

#define MAX_FILES 8

struct rk_line rk_step_line(const struct rk_verdict *verdict, struct rk_role role, uint64_t step)
{
	struct rk_label process =
		verdict->processes > 1 ? rk_role_label(role) : (struct rk_label){""};
	struct rk_line line;

	snprintf(line.text, sizeof line.text, "%s%sstep %" PRIu64, process.text,
		 process.text[0] ? ", " : "", step);
	return line;
}

static void print_count(FILE *out, bool *is_first, uint64_t count, const char *what)
{
	if (!count)
		return;
	fprintf(out, "%s%" PRIu64 " %s", *is_first ? "Steps were matched across others: " : ", ",
		count, what);
	*is_first = false;
}

void rk_print_runs(FILE *out, const struct rk_verdict *verdict)
{
	uint64_t seeds = verdict->seeds + verdict->other_seeds;
	bool is_first = true;

	if (verdict->device.name[0])
		fprintf(out, "Run again on %s, as %s\n", rk_device_line(&verdict->device).text,
			verdict->run_path);
	fprintf(out, verdict->run_is_a_replay ? "That was a replay, on recorded inputs"
					      : "That run had its own code and its own inputs");
	if (verdict->other_seeds)
		fprintf(out, ", and %" PRIu64 " of %" PRIu64 " recorded seed%s", verdict->seeds,
			seeds, rk_plural(seeds));
	else if (seeds)
		fprintf(out, ", and the recorded seed%s", rk_plural(seeds));
	fprintf(out, "%s\n", verdict->is_summary ? "; only summaries were compared" : "");
	if (verdict->reruns)
		fprintf(out,
			"For %" PRIu64
			" step%s, the reference's code ran on that run's inputs, on %s%s\n",
			verdict->reruns, rk_plural(verdict->reruns), verdict->stand_in.card,
			verdict->stand_in.emulated && !strstr(verdict->stand_in.card, "emulated")
				? " (emulated)"
				: "");
	print_count(out, &is_first, verdict->inserted, "inserted");
	print_count(out, &is_first, verdict->removed, "removed");
	print_count(out, &is_first, verdict->renamed, "renamed");
	print_count(out, &is_first, verdict->reshaped, "launched in another shape");
	if (!is_first)
		fprintf(out, "\n");
}

static void print_file(FILE *out, const struct rk_changed_input *file)
{
	fprintf(out, "  %s: ", rk_plain_text(file->path).message);
	if (!file->was_read || !file->expected_path) {
		fprintf(out, "only %s read it\n", file->was_read ? "this run" : "the reference");
		return;
	}
	if (!rk_streq(file->path, file->expected_path))
		fprintf(out, "read in place of %s, with ",
			rk_plain_text(file->expected_path).message);
	if (file->expected_size == file->actual_size)
		fprintf(out, "other contents of the same size\n");
	else
		fprintf(out, "%" PRIu64 " bytes instead of %" PRIu64 "\n", file->actual_size,
			file->expected_size);
}

void rk_print_surroundings(FILE *out, const struct rk_verdict *verdict)
{
	size_t files = verdict->changed_inputs.count;

	if (files)
		fprintf(out, "\n%s:\n",
			verdict->run_path ? "Input files that differ"
					  : "Input files that differ on this machine, which only "
					    "'rekern check' tries");
	for (size_t i = 0; i < RK_MIN(files, MAX_FILES); i++)
		print_file(out, &verdict->changed_inputs.items[i]);
	if (files > MAX_FILES)
		fprintf(out, "  and %zu more, which --json lists\n", files - MAX_FILES);
	if (verdict->environment.count)
		fprintf(out, "\nThe environments differ:\n");
	RK_EACH(change, &verdict->environment)
		fprintf(out, "  %s: %s -> %s\n", rk_plain_text(change->name).message,
			change->expected ? change->expected : "none",
			change->actual ? change->actual : "none");
}

static void print_landmark(FILE *out, const char *label, const struct rk_verdict *verdict,
			   const struct rk_landmark *landmark)
{
	fprintf(out, "  %-9s %s, %s%s, %s", label,
		rk_step_line(verdict, landmark->role, landmark->step).text,
		rk_short_name(landmark->name).text, rk_place_line(&landmark->site.place).text,
		landmark->region.name);
}

void rk_print_drift(FILE *out, const struct rk_verdict *verdict)
{
	const struct rk_landmark *bit = &verdict->first_bit;

	if (!bit->name || verdict->diverged)
		return;
	fprintf(out, "\nThe runs drift apart by up to %.3g%%:\n", 100 * verdict->drift);
	print_landmark(out, "first bit", verdict, bit);
	if (bit->element.expected != bit->element.actual)
		fprintf(out, "%s%s: expected %s, got %s", bit->region.is_tensor ? " at " : "",
			rk_index_line(&bit->region, bit->element.index).text,
			rk_dtype_label(bit->region.dtype, bit->element.expected).text,
			rk_dtype_label(bit->region.dtype, bit->element.actual).text);
	fprintf(out, "\n");
	if (!verdict->amplifier.name)
		return;
	print_landmark(out, "amplifier", verdict, &verdict->amplifier);
	fprintf(out, ": it differs %.3g times as much as the step's inputs\n",
		verdict->amplifier.gain);
}
