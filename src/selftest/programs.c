/* Records and replays the programs of the kit. */
#include "selftest/kit.h"

#include "base/child.h"
#include "base/text.h"
#include "base/util.h"

/* What the kit's programs exit with when something that they need is not here. */
#define ABSENT 77

/* fixtures/faulty.cu spoils this element of this step, on a card with fewer SMs than this. */
#define BAD_STEP 3
#define BAD_ELEMENT 23456
#define BIG_CARD 100

static const struct rk_kit_program programs[] = {
	{"static runtime", "plumbing-static", "pointers", 2, GPU_ONLY | STATIC_RUNTIME},
	{"shared runtime", "plumbing", "launches", 4},
	{"CUDA 11 runtime", "plumbing", "pointers", 2, RUNTIME_11},
	{"driver API", "driver-api", "module.ptx", 2, NO_RUNTIME | TAKES_FILE},
	{"threads", "plumbing", "threads", 40},
	{"graph", "plumbing", "graph", 4},
	{"texture", "plumbing", "filtering", 1},
	{"rounding and atomics", "healthy", NULL, 8, INEXACT},
	{"spin on a launch", "waiting", "later-launch", 2, HAS_GAPS},
	{"spin on the host", "waiting", "host", 2, HAS_GAPS},
	{"host function", "waiting", "host-function", 2, HAS_GAPS},
	{"capture in a thread", "waiting", "capture-in-thread", 2, HAS_GAPS},
	{"two GPUs", "waiting", "two-gpus", 4, HAS_GAPS | TWO_GPUS},
	{"fork", "waiting", "fork", 4},
	{"exec", "waiting", "exec", 4},
	{"late exit handler", "waiting", "late-exit", 2},
	{"cuBLAS", "cublas", NULL, 0, GPU_ONLY | NO_RUNTIME | MACHINE_CODE | OPTIONAL},
	{"PyTorch", "training.py", NULL, 0,
	 GPU_ONLY | NO_RUNTIME | MACHINE_CODE | OPTIONAL | IS_SCRIPT},
	{"PyTorch ops", "training.py", NULL, 0,
	 GPU_ONLY | NO_RUNTIME | BY_OPS | OPTIONAL | IS_SCRIPT},
};

struct replayed {
	int status;
	struct rk_label verdict;
	json_int_t total;
	json_int_t compared;
	json_int_t step; /* of the first divergence */
	json_int_t index;
};

static int status_of(struct rk_command command)
{
	json_decref(command.json);
	return command.status;
}

/* What a command with --json has concluded, or else why it has not. */
static struct rk_label verdict_of(struct rk_command command)
{
	const char *verdict = command.status < 0 ? "out of time" : "an error";
	struct rk_label label;

	json_unpack(command.json, "{ss}", "verdict", &verdict);
	snprintf(label.text, sizeof label.text, "%s", verdict);
	return label;
}

static struct replayed replay(const struct rk_kit_job *job, const char *device)
{
	const char *gaps = job->program->flags & HAS_GAPS ? "--allow-gaps" : NULL;
	struct rk_command command = rk_run_rekern(
		job->subject, job->program->check,
		WORDS("replay", job->trace.text, "--json", "--device", device, gaps), NULL);
	struct replayed result = {command.status, verdict_of(command)};

	json_unpack(command.json, "{s{sI sI}}", "steps", "total", &result.total, "compared",
		    &result.compared);
	json_unpack(command.json, "{s{sI sI}}", "first_divergence", "step", &result.step, "index",
		    &result.index);
	json_decref(command.json);
	return result;
}

/* False after it has reported why not. A program that fails by itself is not rekern's failure. */
static bool runs_and_records(const struct rk_kit_job *job)
{
	const char *check = job->program->check;
	bool is_optional = job->program->flags & OPTIONAL;
	int status = status_of(rk_kit_record(job, job->command));
	int alone = status <= 0 ? 0 : status_of(rk_kit_run(job, job->command));

	if (is_optional && (alone == ABSENT || alone == RK_STATUS_CANNOT_RUN))
		rk_report_check(job->subject, check, RK_SKIPPED,
				"it is not installed, or cannot use this GPU");
	else if (is_optional && alone > 0)
		rk_report_check(job->subject, check, RK_SKIPPED,
				"it fails here without rekern too");
	else if (status < 0)
		rk_report_check(job->subject, check, RK_FAILED, "recording ran out of time");
	else if (status)
		rk_report_check(job->subject, check, RK_FAILED,
				"it exits with %d when recorded, and %d when not", status, alone);
	return status == 0;
}

/* A GPU's trace goes to the emulated card most like it. The CPU device's goes to an old machine. */
static struct rk_device_name other_device(const struct rk_subject *subject)
{
	struct rk_device_spec spec = rk_device_spec_cpu(
		rk_profile_like(subject->target.info.arch, subject->target.info.sms));

	return subject->target.spec.is_cpu ? (struct rk_device_name){"cpu:titan-x,driver=515"}
					   : rk_device_spec_name(&spec);
}

static bool is_as_expected(const struct rk_kit_program *program, struct replayed here,
			   struct replayed there)
{
	if (program->flags & BY_OPS)
		return here.status == 0 && there.status == 0;
	if (program->flags & MACHINE_CODE)
		return here.status == 0 &&
		       (there.status == 0 || rk_streq(there.verdict.text, "inconclusive"));
	return here.status == 0 && there.status == 0 && here.compared == program->compared &&
	       there.compared == program->compared &&
	       (program->flags & INEXACT || rk_streq(here.verdict.text, "identical"));
}

static void check_program(const struct rk_subject *subject, const struct rk_kit_program *program)
{
	struct rk_device_name other = other_device(subject);
	struct replayed here;
	struct replayed there;
	struct rk_kit_job job;

	if (!rk_kit_prepare(&job, subject, program) || !runs_and_records(&job))
		return;
	here = replay(&job, job.device.text);
	there = replay(&job, other.text);
	rk_report_check(subject, program->check,
			is_as_expected(program, here, there) ? RK_PASSED : RK_FAILED,
			"%lld of %lld steps %s; %lld on %s, %s", here.compared, here.total,
			here.verdict.text, there.compared, other.text, there.verdict.text);
}

void rk_check_programs(const struct rk_subject *subject)
{
	for (size_t i = 0; i < RK_COUNT(programs); i++)
		if (!(programs[i].flags & GPU_ONLY && subject->target.spec.is_cpu))
			check_program(subject, &programs[i]);
}

void rk_check_planted_fault(const struct rk_subject *subject)
{
	static const struct rk_kit_program program = {"planted fault", "faulty", "element"};
	const char *other = subject->target.info.sms >= BIG_CARD ? "cpu:titan-x" : "cpu:a100";
	struct replayed result;
	struct rk_kit_job job;

	if (!rk_kit_prepare(&job, subject, &program) || !runs_and_records(&job))
		return;
	result = replay(&job, other);
	if (result.status == 1 && result.step == BAD_STEP && result.index == BAD_ELEMENT)
		rk_report_check(subject, program.check, RK_PASSED,
				"its step and element are found on %s", other);
	else
		rk_report_check(subject, program.check, RK_FAILED, "it is not found on %s", other);
}

/* The verdict of `check` against the job's trace. */
static struct rk_label check_at(const struct rk_kit_job *job, const char *level)
{
	struct rk_path trace = rk_kept_file(job->subject, job->program->check, ".check.rekern");
	struct rk_command command =
		rk_run_rekern(job->subject, job->program->check,
			      WORDS("check", job->trace.text, "--json", "--device",
				    job->device.text, "--level", level, "-o", trace.text, "--"),
			      job->command);
	struct rk_label verdict = verdict_of(command);

	json_decref(command.json);
	return verdict;
}

/* The device's summaries are compared with those that the host makes of the full data. */
void rk_check_second_run(const struct rk_subject *subject)
{
	static const struct rk_kit_program program = {"second run", "faulty", "element"};
	struct rk_label full;
	struct rk_label summary;
	struct rk_kit_job job;

	if (!rk_kit_prepare(&job, subject, &program) || !runs_and_records(&job))
		return;
	full = check_at(&job, "full");
	summary = check_at(&job, "summary");
	rk_report_check(subject, program.check,
			rk_streq(full.text, "identical") && rk_streq(summary.text, "identical")
				? RK_PASSED
				: RK_FAILED,
			"%s in full, and %s in summary", full.text, summary.text);
}
