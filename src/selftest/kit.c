#include "selftest/kit.h"

#include "base/text.h"

#include <unistd.h>

#define PATIENCE "1"
#define KIT_MAJOR (CUDA_VERSION / 1000)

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

bool rk_kit_prepare(struct rk_kit_job *job, const struct rk_subject *subject,
		    const struct rk_kit_program *program)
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
	*job = (struct rk_kit_job){subject,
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

struct rk_command rk_kit_run(const struct rk_kit_job *job, const char *const *command)
{
	return rk_run_rekern(job->subject, job->program->check,
			     WORDS("run", "--device", job->device.text, "--"), command);
}

struct rk_command rk_kit_record(const struct rk_kit_job *job, const char *const *command)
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
