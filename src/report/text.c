/* The verdict for a terminal. It ends with the conclusion, and what to do next. */
#include "report/report.h"

#include "report/times.h"
#include "trace/tensor.h"

#include <inttypes.h>

#define MAX_REMARKS 8
#define MAX_SIGNATURE 400

static void print_element(FILE *out, const char *label, const struct rk_region *region,
			  struct rk_element element)
{
	fprintf(out, "  %-9s %s expected %s, got %s\n", label,
		rk_index_line(region, element.index).text,
		rk_dtype_label(region->dtype, element.expected).text,
		rk_dtype_label(region->dtype, element.actual).text);
}

static void print_tensor(FILE *out, const struct rk_verdict *verdict)
{
	const struct rk_divergence *d = &verdict->first;
	const struct rk_difference *difference = &d->difference;
	const struct rk_region *region = &difference->region;

	fprintf(out, "  %s %s", region->name,
		rk_tensor_line(&(struct rk_tensor){.dtype = region->dtype,
						   region->form,
						   .shape = region->shape})
			.text);
	if (d->has_elements)
		fprintf(out, ": %" PRIu64 " of %" PRIu64 " differ, first at %s",
			difference->mismatches, region->count,
			rk_index_line(region, difference->first.index).text);
	else
		fprintf(out, " differs");
	if (d->other_buffers)
		fprintf(out, "; so %s %zu more", d->other_buffers > 1 ? "do" : "does",
			d->other_buffers);
	fprintf(out, "\n");
	if (d->has_elements) {
		print_element(out, "first", region, difference->first);
		if (difference->worst.index != difference->first.index)
			print_element(out, "worst", region, difference->worst);
	}
	if (d->manner.text[0] && d->kind != RK_DIVERGENCE_INPUT)
		fprintf(out, "  values    %s\n", d->manner.text);
	if (d->was_rerun)
		fprintf(out,
			"  inputs    had drifted, so the op was run again on each run's own\n");
	if (d->opinion.side)
		fprintf(out, "  referee   %s\n", rk_opinion_line(verdict).text);
}

static void print_values(FILE *out, const struct rk_divergence *d)
{
	const struct rk_difference *difference = &d->difference;
	const struct rk_region *region = &difference->region;

	fprintf(out, "  buffer    %s: %s (%s)\n", region->name, rk_dtype_name(region->dtype),
		rk_typed_by_text(region->typed_by));
	if (d->manner.text[0] && d->kind != RK_DIVERGENCE_INPUT)
		fprintf(out, "  values    %s\n", d->manner.text);
	if (!d->has_elements)
		return;
	fprintf(out, "  differ    %" PRIu64 " of %" PRIu64 " elements", difference->mismatches,
		region->count);
	if (d->other_buffers)
		fprintf(out, ", and %zu more buffer%s", d->other_buffers,
			rk_plural(d->other_buffers));
	fprintf(out, "%s\n",
		difference->other_values ? "; their order may vary, but these are other values"
					 : "");
	print_element(out, "first", region, difference->first);
	print_element(out, "worst", region, difference->worst);
	if (d->was_rerun)
		fprintf(out,
			"  expected  is what the reference's code makes of this run's inputs\n");
	if (d->reruns)
		fprintf(out,
			"  noise     %u reruns of the reference's code on the CPU device do not "
			"explain it\n",
			d->reruns);
}

static void print_launches(FILE *out, const struct rk_verdict *verdict)
{
	const struct rk_divergence *d = &verdict->first;
	struct rk_line expected = rk_launch_line(&d->expected_launch);
	struct rk_line actual = rk_launch_line(&d->launch);

	if (d->site.is_op || (!d->launch.grid[0] && d->kind == RK_DIVERGENCE_SEQUENCE))
		return;
	fprintf(out, "  kernel    %.*s%s\n", MAX_SIGNATURE, d->name,
		strlen(d->name) > MAX_SIGNATURE ? "..." : "");
	fprintf(out, "  launch    %s\n", actual.text);
	if (verdict->run_path && !rk_streq(expected.text, actual.text))
		fprintf(out, "  reference %s\n", expected.text);
}

static void print_heading(FILE *out, const struct rk_verdict *verdict)
{
	const struct rk_divergence *d = &verdict->first;
	const struct rk_site *site = &d->site;

	fprintf(out, "\nFirst divergence: %s\n", rk_divergence_line(verdict).message);
	if (site->is_op && d->difference.region.name[0] && d->kind == RK_DIVERGENCE_VALUES)
		print_tensor(out, verdict);
	if (site->within)
		fprintf(out, "  within    %s%s\n", site->within,
			site->is_op ? "" : rk_place_line(&site->place).text);
	if (site->is_op || site->within)
		fprintf(out, "  during    iteration %" PRIu64 ", %s\n", site->place.iteration,
			rk_phase_name(site->place.phase));
}

static void print_divergence(FILE *out, const struct rk_verdict *verdict)
{
	const struct rk_divergence *d = &verdict->first;

	print_heading(out, verdict);
	if (d->file)
		fprintf(out, "  file      %s\n", d->file);
	if (d->output)
		fprintf(out, "  after     `%s`\n", d->output);
	print_launches(out, verdict);
	if (verdict->run_path && d->run_step != d->step && (d->launch.grid[0] || d->site.is_op))
		fprintf(out, "  number    step %" PRIu64 " in %s\n", d->run_step,
			verdict->run_path);
	if (d->kind != RK_DIVERGENCE_VALUES && !d->file)
		fprintf(out, "  %-9s %s\n", d->kind <= RK_DIVERGENCE_FAULT ? "error" : "finding",
			d->error.message);
	if (d->difference.region.is_tensor && d->kind != RK_DIVERGENCE_VALUES)
		print_tensor(out, verdict);
	else if (d->difference.region.name[0] && !d->difference.region.is_tensor)
		print_values(out, d);
	if (d->cause && !verdict->has_causes)
		fprintf(out, "  cause     %s: %s\n", d->cause, d->evidence.message);
	else if (!d->cause && d->evidence.message[0])
		fprintf(out, "  %-9s %s\n", d->site.is_op ? "note" : "caution",
			d->evidence.message);
}

static void print_remark(FILE *out, const struct rk_verdict *verdict,
			 const struct rk_remark *remark)
{
	fprintf(out, "  ");
	if (remark->name[0] || remark->kind != RK_REMARK_NOTE) {
		fprintf(out, "%s", rk_step_line(verdict, remark->role, remark->step).text);
		if (remark->count > 1)
			fprintf(out, " and %" PRIu64 " more", remark->count - 1);
		fprintf(out, "%s%s%s: ", remark->name[0] ? ", " : "",
			rk_short_name(remark->name).text, rk_place_line(&remark->site.place).text);
	}
	fprintf(out, "%s\n", remark->text);
}

static void print_remarks(FILE *out, const struct rk_verdict *verdict, enum rk_remark_kind kind,
			  const char *heading)
{
	size_t count = 0;

	RK_EACH(remark, &verdict->remarks) {
		if (remark->kind != kind)
			continue;
		if (count++ == 0)
			fprintf(out, "\n%s:\n", heading);
		if (count <= MAX_REMARKS)
			print_remark(out, verdict, remark);
	}
	if (count > MAX_REMARKS)
		fprintf(out, "  and %zu more, which --json lists\n", count - MAX_REMARKS);
}

static void print_tolerance(FILE *out, const struct rk_tolerance *tolerance)
{
	if (tolerance->exact)
		fprintf(out, "Tolerance: none, bit for bit\n");
	else if (tolerance->is_explicit)
		fprintf(out, "Tolerance: rtol %g and atol %g, or %" PRIu64 " ulps\n",
			tolerance->rtol, tolerance->atol, tolerance->ulps);
}

static void print_setting(FILE *out, const struct rk_verdict *verdict)
{
	if (verdict->reference.name[0])
		fprintf(out, "Recorded on %s\n", rk_device_line(&verdict->reference).text);
	if (verdict->reproduction)
		fprintf(out, "Reported on %s\n", rk_device_line(&verdict->reporter).text);
	if (verdict->run_path && !verdict->reproduction)
		rk_print_runs(out, verdict);
	else if (!verdict->is_audit)
		fprintf(out, "Replayed on %s\n", rk_device_line(&verdict->device).text);
	if (verdict->run_path && verdict->reproduction)
		fprintf(out, "Each step ran the reporter's code on the reporter's inputs\n");
	if (verdict->interpreter)
		fprintf(out,
			verdict->run_path ? "Ops that differed were tried in %s\n"
					  : "Each op ran on its recorded inputs, in %s\n",
			verdict->interpreter);
	if ((verdict->relocated || verdict->same_addresses) && !verdict->run_path)
		fprintf(out, "Each %s ran the %s%s on its recorded inputs, %s\n",
			verdict->interpreter ? "kernel" : "step",
			verdict->code_path ? "code of " : "recorded code",
			verdict->code_path ? verdict->code_path : "",
			!verdict->relocated	   ? "at the recorded addresses"
			: !verdict->same_addresses ? "relocated to new addresses"
						   : "some relocated to new addresses");
	if (verdict->has_emulated)
		fprintf(out,
			"Checks and experiments on kernels ran on the CPU device, an emulator\n");
	print_tolerance(out, &verdict->tolerance);
	if (verdict->rules_path)
		fprintf(out, "Rules: %s\n", verdict->rules_path);
}

static void print_findings(FILE *out, const struct rk_verdict *verdict)
{
	size_t count = verdict->causes.count;

	if (count)
		fprintf(out, "\n%zu finding%s", count, rk_plural(count));
	else
		fprintf(out, "\n%s",
			rk_conclude(verdict) == RK_INCONCLUSIVE ? "inconclusive" : "no finding");
	fprintf(out, ": %" PRIu64 " of %" PRIu64 " step%s audited", verdict->compared,
		verdict->total, rk_plural(verdict->total));
	if (rk_conclude(verdict) == RK_INCONCLUSIVE && verdict->compared)
		fprintf(out, ", with no finding, but there are gaps");
	fprintf(out, "\n");
}

static void print_conclusion(FILE *out, const struct rk_verdict *verdict)
{
	fprintf(out, "\n%s: %" PRIu64 " of %" PRIu64 " step%s compared",
		rk_conclusion_name(rk_conclude(verdict)), verdict->compared, verdict->total,
		rk_plural(verdict->total));
	if (verdict->diverged)
		fprintf(out, ", %" PRIu64 " diverged", verdict->diverged);
	if (verdict->following)
		fprintf(out, ", %" PRIu64 " later one%s differed", verdict->following,
			rk_plural(verdict->following));
	if (verdict->inexact)
		fprintf(out, ", %" PRIu64 " differed within tolerance", verdict->inexact);
	if (verdict->unstable.count)
		fprintf(out, " (%zu unstable)", verdict->unstable.count);
	if (rk_conclude(verdict) == RK_INCONCLUSIVE && verdict->compared)
		fprintf(out, ", and none diverged, but there are gaps");
	if (verdict->causes.count)
		fprintf(out, "; %zu finding%s", verdict->causes.count,
			rk_plural(verdict->causes.count));
	fprintf(out, "\n");
}

static void print_verdict(FILE *out, const struct rk_verdict *verdict, bool is_brief)
{
	print_setting(out, verdict);
	if (verdict->diverged)
		print_divergence(out, verdict);
	rk_print_causes(out, verdict);
	if (verdict->diverged > 1)
		print_remarks(out, verdict, RK_REMARK_DIVERGED, "All that diverged");
	rk_print_drift(out, verdict);
	if (!is_brief)
		rk_print_surroundings(out, verdict);
	print_remarks(out, verdict, RK_REMARK_UNSTABLE, "Unstable, which is no divergence");
	print_remarks(out, verdict, RK_REMARK_GAP, "Gaps");
	print_remarks(out, verdict, RK_REMARK_ACCEPTED_GAP,
		      "Gaps in the recording, which you allowed");
	print_remarks(out, verdict, RK_REMARK_NOTE, "Notes");
	rk_print_times(out, verdict);
	if (verdict->next_command)
		fprintf(out,
			"\nFor the full data of the steps that matter, run this on the good "
			"machine, and\n"
			"then check full.rekern on the other:\n  %s\n",
			verdict->next_command);
	(verdict->is_audit ? print_findings : print_conclusion)(out, verdict);
	if (verdict->reproduction)
		fprintf(out, "%s: %s\n",
			verdict->reproduction == RK_REPRODUCED ? "reproduced"
							       : "not reproduced here",
			verdict->reproduction_text);
	if (verdict->explain_command)
		fprintf(out, "\nTo find out why:\n  %s\n", verdict->explain_command);
	rk_print_report_command(out, verdict->report_command);
}

void rk_print_report_command(FILE *out, const char *command)
{
	if (command)
		fprintf(out, "\nFor a report to attach to an issue:\n  %s\n", command);
}

char *rk_report_text(const struct rk_verdict *verdict, bool is_brief)
{
	struct rk_printout printout;

	if (!rk_printout_open(&printout))
		return NULL;
	print_verdict(printout.out, verdict, is_brief);
	return rk_printout_close(&printout, "\n");
}
