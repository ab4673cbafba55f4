/* Runs each probe in a child, because a fault spoils a process and a driver may crash or hang. */
#include "selftest/selftest.h"

#include "base/child.h"

#include <stdarg.h>

struct errand {
	const struct rk_subject *subject;
	rk_probe_fn *run;
	FILE *log;
};

bool rk_expect(struct rk_probe *probe, bool holds, const char *format, ...)
{
	struct rk_error text;
	va_list args;

	va_start(args, format);
	vsnprintf(text.message, sizeof text.message, format, args);
	va_end(args);
	fprintf(probe->log, "%s  %s\n", holds ? "pass" : "FAIL", text.message);
	fflush(probe->log);
	probe->passed += holds;
	if (!holds && probe->failed++ == 0)
		probe->first_failure = text;
	return holds;
}

static void run_in_child(int socket, void *data)
{
	const struct errand *errand = data;
	struct rk_probe probe = {.log = errand->log};
	struct rk_error err;

	if (rk_target_start(&probe.driver, &probe.device, &errand->subject->target, &err) < 0)
		rk_expect(&probe, false, "%s", err.message);
	else
		errand->run(&probe);
	rk_send(socket, &probe, sizeof probe);
}

static void add_results(struct rk_probe *total, struct errand errand)
{
	double seconds = rk_seconds_allowed(errand.subject);
	struct rk_child child = {0};
	struct rk_probe probe;

	if (seconds <= 0 || rk_child_start(&child, run_in_child, &errand, NULL) < 0 ||
	    rk_receive(child.socket, &probe, sizeof probe, seconds) < 0) {
		rk_expect(total, false, "the driver crashed, or time ran out");
	} else {
		if (!total->failed)
			total->first_failure = probe.first_failure;
		total->passed += probe.passed;
		total->failed += probe.failed;
		total->skipped += probe.skipped;
	}
	rk_child_stop(&child);
}

void rk_check_probes(const struct rk_subject *subject, const char *name, rk_probe_fn *const *probes)
{
	struct rk_probe total = {.log = fopen(rk_kept_file(subject, name, ".log").text, "we")};

	if (!total.log) {
		rk_report_check(subject, name, RK_FAILED, "cannot write the log");
		return;
	}
	for (; *probes; probes++)
		add_results(&total, (struct errand){subject, *probes, total.log});
	fclose(total.log);
	if (total.failed)
		rk_report_check(subject, name, RK_FAILED, "%u of %u are wrong, first %s",
				total.failed, total.failed + total.passed,
				total.first_failure.message);
	else if (total.skipped)
		rk_report_check(subject, name, RK_PASSED,
				"%u as expected; %u need a newer card or driver", total.passed,
				total.skipped);
	else
		rk_report_check(subject, name, RK_PASSED, "%u as expected", total.passed);
}
