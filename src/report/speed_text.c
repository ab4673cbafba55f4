/* A study of speed for a terminal. It ends with the verdict. */
#include "report/speed.h"

#include <math.h>

#define MAX_ROWS 12
#define NAME_WIDTH 32
#define WELL_COVERED 0.9

const char *rk_speed_verdict_name(enum rk_speed_verdict verdict)
{
	static const char *const names[] = {"same", "slower", "faster", "drifting", "inconclusive"};

	return names[verdict];
}

static struct rk_label amount_label(double amount)
{
	struct rk_label label;

	if (amount >= 1e6)
		snprintf(label.text, sizeof label.text, "%.3g %s",
			 amount / (amount >= 1e9 ? 1e9 : 1e6),
			 amount >= 1e9 ? "billion" : "million");
	else
		snprintf(label.text, sizeof label.text, amount >= 100 ? "%.0f" : "%.3g", amount);
	return label;
}

static struct rk_line interval_line(struct rk_estimate estimate)
{
	struct rk_line line = {""};

	if (isfinite(estimate.low))
		snprintf(line.text, sizeof line.text, " +/- %s",
			 rk_seconds_label(estimate.high - estimate.value).text);
	return line;
}

static void print_origin(FILE *out, const char *label, const struct rk_studied_run *run)
{
	const struct rk_iterations *iterations = &run->timed.iterations;

	fprintf(out, "%s on %s", label, rk_device_line(&run->timed.timeline.device).text);
	if (run->processes > 1)
		fprintf(out, "; %s, whose work takes the longest of %zu",
			rk_role_label(run->role).text, run->processes);
	if (iterations->is_whole_run)
		fprintf(out, "\n  It is taken as a whole, with no iterations\n");
	else if (iterations->anchor)
		fprintf(out, "\n  %zu iterations, from one %.100s to the next\n",
			rk_iteration_count(iterations), rk_short_name(iterations->anchor).text);
	else
		fprintf(out, "\n  %zu iterations, as the program counts them\n",
			rk_iteration_count(iterations));
	if (iterations->covered < WELL_COVERED)
		fprintf(out,
			"  They hold %.0f%% of the time of its work; the rest comes before or "
			"after\n",
			100 * iterations->covered);
}

static void print_clock(FILE *out, const struct rk_studied_run *run)
{
	if (run->timed.timeline.device.emulated)
		fprintf(out,
			"These are the emulator's own times%s, and say nothing about a GPU's\n",
			run->timed.counts_instructions ? ", counted in instructions" : "");
}

/* One run */

static void print_work(FILE *out, const struct rk_budget *budget)
{
	static const char *const nouns[][2] = {{"kernel", "thread"},
					       {"graph", "kernel"},
					       {"copy or memset", NULL},
					       {"op", "element"}};
	const char *joint = "  work      ";

	for (enum rk_part_kind kind = RK_PART_KERNEL; kind <= RK_PART_OP; kind++) {
		struct rk_part total = rk_total_of(budget, kind);
		bool is_copy = kind == RK_PART_COPY;

		if (total.launches == 0)
			continue;
		fprintf(out, "%s%s %s%s", joint, amount_label(total.launches).text,
			is_copy && total.launches != 1 ? "copies or memset" : nouns[kind][0],
			total.launches == 1 ? "" : "s");
		if (is_copy)
			fprintf(out, " of %s",
				rk_size_label((uint64_t)fmin(total.work, 1e18)).text);
		else
			fprintf(out, " with %s %s%s", amount_label(total.work).text, nouns[kind][1],
				total.work == 1 ? "" : "s");
		joint = "; ";
	}
	fprintf(out, "\n");
}

static void print_budget(FILE *out, const struct rk_studied_run *run)
{
	const struct rk_budget *budget = &run->budget;
	double total = fmax(budget->seconds.value, 1e-12);
	double rest = 0;

	fprintf(out, "\n%s takes %s%s\n",
		run->timed.iterations.is_whole_run ? "The run" : "An iteration",
		rk_seconds_label(budget->seconds.value).text,
		interval_line(rk_estimate_mean(budget->seconds)).text);
	print_work(out, budget);
	RK_EACH(seen, &run->host.list)
		fprintf(out, "  host      %s\n", seen->text.text);
	fprintf(out, "\n  %10s %6s %9s  %s\n", "TIME", "SHARE", "CALLS", "PART");
	for (size_t i = 0; i < budget->parts.count; i++) {
		const struct rk_part *part = &budget->parts.items[i];

		if (i >= MAX_ROWS)
			rest += part->seconds.value;
		else
			fprintf(out, "  %10s %5.1f%% %9s  %.100s\n",
				rk_seconds_label(part->seconds.value).text,
				100 * part->seconds.value / total,
				part->launches > 0 ? amount_label(part->launches).text : "",
				rk_short_name(part->name).text);
	}
	if (budget->parts.count > MAX_ROWS)
		fprintf(out, "  %10s %5.1f%% %9s  %zu more, which --json lists\n",
			rk_seconds_label(rest).text, 100 * rest / total, "",
			budget->parts.count - MAX_ROWS);
}

static void print_one(FILE *out, const struct rk_study *study)
{
	const struct rk_studied_run *run = &study->runs[0];
	static const char *const endings[] = {
		[RK_SPEED_SAME] = "it does not slow down",
		[RK_SPEED_DRIFTING] = "its speed is not steady",
		[RK_SPEED_INCONCLUSIVE] = "there are too few iterations to tell whether it drifts",
	};

	print_origin(out, "Timed", run);
	print_clock(out, run);
	print_budget(out, run);
	rk_print_observations(out, "Warnings", &run->warnings);
	rk_print_observations(out, "The machine", &run->machine);
	if (!run->timed.iterations.is_whole_run) {
		fprintf(out, "\n");
		rk_print_pace(out, &run->pace);
	}
	fprintf(out, "\n%s: %s\n", rk_speed_verdict_name(study->verdict), endings[study->verdict]);
}

/* Two runs */

static void print_shift(FILE *out, const struct rk_shift *shift)
{
	struct rk_line change;

	snprintf(change.text, sizeof change.text, "%s%s%.60s", shift->lost.value > 0 ? "+" : "",
		 rk_seconds_label(shift->lost.value).text, interval_line(shift->lost).text);
	fprintf(out, "  %-21s %9s %9s  %-*.100s %s\n", change.text,
		rk_seconds_label(shift->before.seconds.value).text,
		rk_seconds_label(shift->after.seconds.value).text, NAME_WIDTH,
		rk_short_name(shift->before.name).text, rk_reason_line(shift).text);
}

/* The largest losses, and below them the largest gains. */
static void print_shifts(FILE *out, const struct rk_split *split)
{
	size_t count = split->shifts.count;
	size_t gains = 0;

	while (gains < MAX_ROWS / 3 && gains < count &&
	       split->shifts.items[count - 1 - gains].lost.value < 0)
		gains++;
	fprintf(out, "\n  %-21s %9s %9s  %-*s %s\n", "CHANGE", "FIRST", "SECOND", NAME_WIDTH,
		"PART", "WHY");
	for (size_t i = 0; i < count; i++) {
		if (count <= MAX_ROWS || i < MAX_ROWS - gains || i >= count - gains)
			print_shift(out, &split->shifts.items[i]);
		else if (i == MAX_ROWS - gains)
			fprintf(out, "  %zu more, which --json lists\n", count - MAX_ROWS);
	}
}

static void print_conclusion(FILE *out, const struct rk_study *study)
{
	const struct rk_budget *before = &study->runs[0].budget;
	const struct rk_shift *first = study->split.shifts.items;

	fprintf(out, "\n%s: %.2f times as long", rk_speed_verdict_name(study->verdict),
		study->runs[1].budget.seconds.value / fmax(before->seconds.value, 1e-12));
	if (study->verdict == RK_SPEED_SLOWER && study->split.shifts.count &&
	    rk_is_culprit(first, before))
		fprintf(out, "; %.100s loses the most%s%s", rk_short_name(first->before.name).text,
			rk_reason_line(first).text[0] ? ": " : "", rk_reason_line(first).text);
	if (study->is_cut_otherwise)
		fprintf(out, ", but the runs share no loop; record both to their ends");
	else if (study->verdict == RK_SPEED_INCONCLUSIVE)
		fprintf(out, ", but that may be noise; record more iterations");
	fprintf(out, "\n");
}

static void print_side(FILE *out, const char *which, const struct rk_studied_run *run)
{
	rk_print_observations(out, rk_path_of("The host of the %s run", which).text, &run->host);
	rk_print_observations(out, rk_path_of("Warnings on the %s run", which).text,
			      &run->warnings);
	if (rk_is_drifting(&run->pace.drift))
		fprintf(out,
			"\nThe %s run's speed is not steady. 'rekern speed' on it alone says "
			"more\n",
			which);
}

static void print_environments(struct rk_printout *printout, const struct rk_study *study)
{
	struct rk_verdict differences;

	rk_verdict_start(&differences, "");
	rk_compare_environments(&differences, study->runs[0].trace, study->runs[1].trace);
	rk_print_surroundings(printout->out, &differences);
	printout->text.failed |= differences.failed;
	rk_verdict_free(&differences);
}

static void print_two(struct rk_printout *printout, const struct rk_study *study)
{
	FILE *out = printout->out;
	const struct rk_studied_run *runs = study->runs;
	bool are_wholes = study->differs_in_length || runs[0].timed.iterations.is_whole_run;

	print_origin(out, "The first run was timed", &runs[0]);
	print_origin(out, "The second run was timed", &runs[1]);
	print_clock(out, &runs[0]);
	if (study->differs_in_length)
		fprintf(out,
			"One iteration takes %.2f times as long. Their numbers differ, so they are "
			"added up\n",
			study->iteration_ratio);
	fprintf(out, "\n%s takes %s in the first, and %s in the second: %s%s%s\n",
		are_wholes ? "The run" : "An iteration",
		rk_seconds_label(runs[0].budget.seconds.value).text,
		rk_seconds_label(runs[1].budget.seconds.value).text,
		study->split.lost.value > 0 ? "+" : "",
		rk_seconds_label(study->split.lost.value).text,
		interval_line(study->split.lost).text);
	print_shifts(out, &study->split);
	rk_print_observations(out, "What is worse on the second machine", &study->changes);
	print_environments(printout, study);
	print_side(out, "first", &runs[0]);
	print_side(out, "second", &runs[1]);
	print_conclusion(out, study);
}

char *rk_speed_text(const struct rk_study *study)
{
	struct rk_printout printout;

	if (!rk_printout_open(&printout))
		return NULL;
	if (study->run_count == 2)
		print_two(&printout, study);
	else
		print_one(printout.out, study);
	return rk_printout_close(&printout, "\n");
}
