/* Measures what recording adds to a launch. */
#include "selftest/kit.h"

#include "base/text.h"
#include "base/util.h"

#define MAX_TIMING_MICROS 5

/* The program times itself, so that starting the driver does not count. 0 when it failed. */
static double seconds_of(struct rk_command command)
{
	double seconds = command.status == 0 ? json_number_value(command.json) : 0;

	json_decref(command.json);
	return seconds;
}

static void measure(const struct rk_subject *subject, const char *check, unsigned steps,
		    unsigned kib)
{
	struct rk_kit_program program = {check, "timing", .flags = READS_CLOCK};
	struct rk_label words[2];
	double alone;
	double recorded;
	struct rk_kit_job job;

	if (!rk_kit_prepare(&job, subject, &program))
		return;
	snprintf(words[0].text, sizeof words[0].text, "%u", steps);
	snprintf(words[1].text, sizeof words[1].text, "%u", kib);
	alone = seconds_of(rk_kit_run(&job, WORDS(job.file.text, words[0].text, words[1].text))) /
		steps;
	recorded = seconds_of(rk_kit_record(&job,
					    WORDS(job.file.text, words[0].text, words[1].text))) /
		   steps;
	if (alone > 0 && recorded > 0)
		rk_report_check(subject, check, RK_PASSED,
				"%.1fx: a step on %s takes %.0f us, and %.1f us unrecorded",
				recorded / alone, rk_size_label(kib * RK_KIB).text, recorded * 1e6,
				alone * 1e6);
	else
		rk_report_check(subject, check, RK_FAILED, "the program did not run");
}

/* Only a real GPU is held to the target. Our driver may stand in for one, on a busy machine. */
static void measure_timing(const struct rk_subject *subject)
{
	static const struct rk_kit_program program = {"timing overhead", "launch-cost",
						      .flags = NO_RUNTIME};
	struct rk_command command;
	double added;
	double alone;
	struct rk_kit_job job;

	if (!rk_kit_prepare(&job, subject, &program))
		return;
	command = rk_run_rekern(subject, program.check,
				WORDS("record", "--device", job.device.text, "--level=timing", "-o",
				      job.trace.text, "--"),
				job.command);
	if (command.status || json_unpack(command.json, "[FF]", &added, &alone) < 0)
		rk_report_check(subject, program.check, RK_FAILED, "the program did not run");
	else
		rk_report_check(subject, program.check,
				added <= MAX_TIMING_MICROS || subject->target.info.emulated
					? RK_PASSED
					: RK_FAILED,
				"it adds %.1f us to a launch of %.1f us, and may add %d", added,
				alone, MAX_TIMING_MICROS);
	json_decref(command.json);
}

void rk_measure_overhead(const struct rk_subject *subject)
{
	measure(subject, "small overhead", 1000, 16);
	measure(subject, "large overhead", 20, subject->target.spec.is_cpu ? 1024 : 16384);
	if (!subject->target.spec.is_cpu)
		measure_timing(subject);
}
