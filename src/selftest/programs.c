/* Records and replays the programs of the kit. */
#include "selftest/selftest.h"

#include "base/child.h"
#include "base/text.h"
#include "base/util.h"

#include <unistd.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define PATIENCE "1"
#define KIT_MAJOR (CUDA_VERSION / 1000)
/* What the kit's programs exit with when something that they need is not here. */
#define ABSENT 77
#define MAX_TIMING_MICROS 5

/* fixtures/faulty.cu spoils this element of this step, on a card with fewer SMs than this. */
#define BAD_STEP 3
#define BAD_ELEMENT 23456
#define BIG_CARD 100

enum {
	GPU_ONLY = 1 << 0,
	STATIC_RUNTIME = 1 << 1,
	RUNTIME_11 = 1 << 2,
	NO_RUNTIME = 1 << 3,
	TWO_GPUS = 1 << 4,
	IS_SCRIPT = 1 << 5,
	TAKES_FILE = 1 << 6, /* its argument is in the kit */
	INEXACT = 1 << 7,    /* it need not give the same bits twice */
	HAS_GAPS = 1 << 8,
	MACHINE_CODE = 1 << 9, /* it replays only in part elsewhere, and has any number of steps */
	OPTIONAL = 1 << 10,    /* it needs software that the machine may lack */
	READS_CLOCK = 1 << 11, /* to time itself, which the look for seeds would disturb */
	BY_OPS = 1 << 12,      /* else a PyTorch program is recorded by its kernels */
};

static const struct program {
	const char *check;
	const char *file;
	const char *argument;
	int compared; /* steps */
	unsigned flags;
} programs[] = {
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

/* One program on one device. */
struct job {
	const struct rk_subject *subject;
	const struct program *program;
	struct rk_device_name device;
	struct rk_path trace;
	struct rk_path file;
	struct rk_path argument;
	const char *command[4];
};

struct replayed {
	int status;
	struct rk_label verdict;
	json_int_t total;
	json_int_t compared;
	json_int_t step; /* of the first divergence */
	json_int_t index;
};

static struct rk_path in_kit(const struct rk_subject *subject, const char *name, const char *suffix)
{
	return rk_path_of("%s/%s%s", subject->test->kit.text, name, suffix);
}

static bool uses_runtime_11(const struct rk_subject *subject, unsigned flags)
{
	bool driver_is_old = subject->target.info.driver_version / 1000 < KIT_MAJOR;

	return flags & RUNTIME_11 || (driver_is_old && !(flags & (NO_RUNTIME | STATIC_RUNTIME)));
}

/* NULL when the program can run. */
static const char *obstacle(const struct rk_subject *subject, unsigned flags)
{
	if (subject->target.spec.is_cpu)
		return NULL;
	if (flags & TWO_GPUS && subject->target.gpus < 2)
		return "there is one GPU";
	if (flags & STATIC_RUNTIME && subject->target.info.driver_version / 1000 < KIT_MAJOR)
		return "this program's runtime needs a newer driver";
	if (uses_runtime_11(subject, flags) &&
	    access(in_kit(subject, "libcudart.so.11.0", "").text, R_OK) < 0)
		return "it needs CUDA 11's runtime, which only the portable build has";
	return NULL;
}

/* False after it has reported why not. */
static bool prepare(struct job *job, const struct rk_subject *subject,
		    const struct program *program)
{
	struct rk_device_spec spec = subject->target.spec;
	const char *why_not = obstacle(subject, program->flags);
	const char **word;

	if (why_not) {
		rk_report_check(subject, program->check, RK_SKIPPED, "%s", why_not);
		return false;
	}
	spec.switches.gpus += (program->flags & TWO_GPUS) != 0;
	if (program->flags & RUNTIME_11)
		spec.switches.driver_version = 11070;
	*job = (struct job){subject,
			    program,
			    rk_device_spec_name(&spec),
			    rk_kept_file(subject, program->check, ".rekern"),
			    in_kit(subject, program->file,
				   uses_runtime_11(subject, program->flags) ? "-11" : ""),
			    in_kit(subject, program->argument ? program->argument : "", "")};
	word = job->command;
	if (program->flags & IS_SCRIPT) {
		*word++ = "env";
		*word++ = "python3";
	}
	*word++ = job->file.text;
	*word = program->flags & TAKES_FILE ? job->argument.text : program->argument;
	unlink(rk_kept_file(subject, program->check, ".log").text);
	return true;
}

static int status_of(struct rk_command command)
{
	json_decref(command.json);
	return command.status;
}

static struct rk_command run(const struct job *job, const char *const *command)
{
	return rk_run_rekern(job->subject, job->program->check,
			     WORDS("run", "--device", job->device.text, "--"), command);
}

static struct rk_command record(const struct job *job, const char *const *command)
{
	const char *patience =
		job->program->flags & HAS_GAPS ? "--patience=" PATIENCE : "--level=full";
	const char *seeds = job->program->flags & READS_CLOCK ? "--seeds=none" : "--seeds=auto";
	const char *ops = job->program->flags & BY_OPS ? "--strict" : "--no-ops";

	return rk_run_rekern(job->subject, job->program->check,
			     WORDS("record", "--device", job->device.text, patience, seeds, ops,
				   "-o", job->trace.text, "--"),
			     command);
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

static struct replayed replay(const struct job *job, const char *device)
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
static bool runs_and_records(const struct job *job)
{
	const char *check = job->program->check;
	bool is_optional = job->program->flags & OPTIONAL;
	int status = status_of(record(job, job->command));
	int alone = status <= 0 ? 0 : status_of(run(job, job->command));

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

static bool is_as_expected(const struct program *program, struct replayed here,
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

static void check_program(const struct rk_subject *subject, const struct program *program)
{
	struct rk_device_name other = other_device(subject);
	struct replayed here;
	struct replayed there;
	struct job job;

	if (!prepare(&job, subject, program) || !runs_and_records(&job))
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
	static const struct program program = {"planted fault", "faulty", "element"};
	const char *other = subject->target.info.sms >= BIG_CARD ? "cpu:titan-x" : "cpu:a100";
	struct replayed result;
	struct job job;

	if (!prepare(&job, subject, &program) || !runs_and_records(&job))
		return;
	result = replay(&job, other);
	if (result.status == 1 && result.step == BAD_STEP && result.index == BAD_ELEMENT)
		rk_report_check(subject, program.check, RK_PASSED,
				"its step and element are found on %s", other);
	else
		rk_report_check(subject, program.check, RK_FAILED, "it is not found on %s", other);
}

/* The verdict of `check` against the job's trace. */
static struct rk_label check_at(const struct job *job, const char *level)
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
	static const struct program program = {"second run", "faulty", "element"};
	struct rk_label full;
	struct rk_label summary;
	struct job job;

	if (!prepare(&job, subject, &program) || !runs_and_records(&job))
		return;
	full = check_at(&job, "full");
	summary = check_at(&job, "summary");
	rk_report_check(subject, program.check,
			rk_streq(full.text, "identical") && rk_streq(summary.text, "identical")
				? RK_PASSED
				: RK_FAILED,
			"%s in full, and %s in summary", full.text, summary.text);
}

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
	struct program program = {check, "timing", .flags = READS_CLOCK};
	struct rk_label words[2];
	double alone;
	double recorded;
	struct job job;

	if (!prepare(&job, subject, &program))
		return;
	snprintf(words[0].text, sizeof words[0].text, "%u", steps);
	snprintf(words[1].text, sizeof words[1].text, "%u", kib);
	alone = seconds_of(run(&job, WORDS(job.file.text, words[0].text, words[1].text))) / steps;
	recorded = seconds_of(record(&job, WORDS(job.file.text, words[0].text, words[1].text))) /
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
	static const struct program program = {"timing overhead", "launch-cost",
					       .flags = NO_RUNTIME};
	struct rk_command command;
	double added;
	double alone;
	struct job job;

	if (!prepare(&job, subject, &program))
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
