#include "selftest/selftest.h"

#include "base/io.h"
#include "base/util.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

/* The GPU half leaves some of the five minutes to the CPU half. */
#define TOTAL_SECONDS 285
#define CPU_HALF_SECONDS 60
/* One command may take this part of what is left, so that a hang leaves time for the others. */
#define SHARE_OF_ONE 4
#define LEAST_SECONDS 20

void rk_report_check(const struct rk_subject *subject, const char *name, enum rk_outcome outcome,
		     const char *format, ...)
{
	struct rk_check check = {name, !subject->target.spec.is_cpu, outcome};
	va_list args;

	va_start(args, format);
	vsnprintf(check.detail.message, sizeof check.detail.message, format, args);
	va_end(args);
	if (outcome == RK_FAILED)
		rk_error_set(&check.detail, "%s; see %s", check.detail.message,
			     basename(rk_kept_file(subject, name, ".log").text));
	subject->test->report(&check, subject->test->data);
}

struct rk_path rk_kept_file(const struct rk_subject *subject, const char *check, const char *suffix)
{
	struct rk_path path =
		rk_path_of("%s/%s-%s%s", subject->test->folder,
			   subject->target.spec.is_cpu ? "cpu" : "gpu", check, suffix);

	for (char *at = strrchr(path.text, '/'); at && *at; at++)
		*at = (char)(*at == ' ' ? '-' : tolower(*at));
	return path;
}

double rk_seconds_allowed(const struct rk_subject *subject)
{
	double left = subject->deadline - rk_now();

	return RK_MIN(left, RK_MAX(left / SHARE_OF_ONE, LEAST_SECONDS));
}

static void check_device(const struct rk_subject *subject)
{
	rk_check_probes(subject, "instructions", rk_instruction_probes);
	rk_check_probes(subject, "error codes", rk_error_probes);
	rk_check_planted_fault(subject);
	rk_check_second_run(subject);
	rk_measure_overhead(subject);
	rk_check_programs(subject);
}

static int make_folder(const char *folder, struct rk_error *err)
{
	if (strlen(folder) > PATH_MAX / 2)
		return rk_fail(err, RK_EINVALID, "the folder's name is too long");
	if ((mkdir(folder, 0777) < 0 && errno != EEXIST) || access(folder, W_OK | X_OK) < 0)
		return rk_fail(err, RK_EIO, "cannot write to the folder %s: %s. Give -o another",
			       folder, strerror(errno));
	return 0;
}

int rk_selftest_prepare(struct rk_selftest *test, struct rk_error *err)
{
	const struct rk_profile *card = &rk_profiles[0];
	int rc;

	test->cpu.info = (struct rk_device_info){
		.arch = card->arch, .sms = card->sms, .driver_version = RK_NEWEST_DRIVER};
	if ((rc = rk_own_library(&test->kit, "selftest", err)) < 0 ||
	    (rc = rk_target_cpu(&test->cpu, rk_device_spec_cpu(card), err)) < 0)
		return rc;
	return make_folder(test->folder, err);
}

void rk_selftest_run(struct rk_selftest *test, const struct rk_target *gpu)
{
	double end = test->start + TOTAL_SECONDS;

	if (gpu)
		check_device(&(struct rk_subject){test, *gpu, end - CPU_HALF_SECONDS});
	check_device(&(struct rk_subject){test, test->cpu, end});
}
