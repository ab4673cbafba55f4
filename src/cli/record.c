/*
 * The launcher's side of recording: it starts the trace, watches the program and seals the trace.
 */
#include "cli/cli.h"

#include "base/io.h"
#include "cli/bypass.h"
#include "cli/program.h"
#include "cli/stage.h"
#include "trace/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#define TICK_SECONDS 0.05
/* For a step to finish before the program is told to end, and then for the program to end. */
#define GRACE_SECONDS 3
#define DEFAULT_PATIENCE 10

struct recording {
	const struct rk_args *args;
	struct rk_target target;
	struct rk_path output;
	struct rk_path partial;
	double max_seconds;
	struct rk_session *session;
	struct rk_user_program program;
	bool stopped; /* by --stop-after */
};

static int read_stop_after(struct recording *r, struct rk_error *err)
{
	static const char units[] = "smh";
	const char *text = rk_arg(r->args, "stop-after");
	const char *unit = text ? strchr(units, text[strlen(text) - 1]) : NULL;
	struct rk_label number;

	r->session->max_steps = UINT64_MAX;
	r->max_seconds = INFINITY;
	if (!text || (rk_parse_u64(text, &r->session->max_steps) && r->session->max_steps))
		return 0;
	snprintf(number.text, sizeof number.text, "%.*s", (int)strlen(text) - 1, text);
	if (!unit || !rk_parse_amount(number.text, &r->max_seconds) || r->max_seconds == 0)
		return rk_fail(err, RK_EINVALID,
			       "--stop-after takes a number of steps, or a time such as 60s, 5m or "
			       "1h, not '%s'",
			       text);
	r->max_seconds *= pow(60, (double)(unit - units));
	return 0;
}

static int give_orders(struct recording *r, struct rk_error *err)
{
	struct rk_session *session = r->session;
	const char *level = rk_arg(r->args, "level");
	const char *only = rk_arg(r->args, "only");
	int rc;

	if (level && !rk_streq(level, "full"))
		return rk_fail(err, RK_EINVALID, "this rekern has only --level full, not '%s'",
			       level);
	if (only &&
	    snprintf(session->only, sizeof session->only, "%s", only) >= (int)sizeof session->only)
		return rk_fail(err, RK_EINVALID, "the pattern of --only is too long");
	if (r->target.spec.is_cpu)
		session->device = rk_device_spec_name(&r->target.spec);
	session->first_gpu = (int)r->target.spec.ordinal;
	session->patience = DEFAULT_PATIENCE;
	if ((rc = rk_arg_amount(&session->patience, r->args, "patience", err)) < 0)
		return rc;
	if (session->patience == 0)
		return rk_fail(err, RK_EINVALID, "--patience takes a number of seconds above 0");
	if ((rc = rk_arg_steps(&session->first_step, &session->end_step, r->args, err)) < 0)
		return rc;
	return read_stop_after(r, err);
}

static bool is_being_written(const char *path)
{
	int fd = open(path, O_RDWR | O_CLOEXEC);
	bool locked = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;

	if (fd >= 0)
		close(fd);
	return locked;
}

static int name_output(struct recording *r, struct rk_error *err)
{
	const char *given = rk_arg(r->args, "output");
	int rc;

	if (given)
		snprintf(r->output.text, sizeof r->output.text, "%s", given);
	else
		snprintf(r->output.text, sizeof r->output.text, "%s.rekern",
			 basename(r->args->operands[0]));
	if ((rc = rk_check_trace_output(r->output.text, err)) < 0)
		return rc;
	memcpy(stpcpy(r->partial.text, r->output.text), RK_PARTIAL_SUFFIX,
	       sizeof RK_PARTIAL_SUFFIX);
	if (is_being_written(r->partial.text))
		return rk_fail(err, RK_EBUSY,
			       "another recording is writing %s. Give -o another name",
			       r->partial.text);
	return 0;
}

static bool add_fact(struct rk_facts *facts, const char *name, const char *value)
{
	return !value || rk_vec_push(&facts->list, (struct rk_fact){name, value});
}

static int start_trace(struct recording *r, struct rk_error *err)
{
	struct rk_facts facts = {0};
	struct rk_writer *writer = NULL;
	time_t now = time(NULL);
	char date[32];
	bool ok;
	int rc;

	strftime(date, sizeof date, "%FT%TZ", gmtime(&now));
	ok = add_fact(&facts, "rekern", PACKAGE_VERSION) && add_fact(&facts, "date", date) &&
	     add_fact(&facts, "level", "full") &&
	     add_fact(&facts, "steps", rk_arg(r->args, "steps")) &&
	     add_fact(&facts, "only", rk_arg(r->args, "only"));
	for (char **word = r->args->operands; *word; word++)
		ok = ok && add_fact(&facts, "command", *word);
	rc = ok ? rk_writer_create(&writer, r->partial.text, &facts, err) : rk_no_memory(err);
	rk_writer_free(writer);
	rk_vec_free(&facts.list);
	if (rc == 0 && !realpath(r->partial.text, r->session->trace_path))
		return rk_fail(err, RK_EIO, "cannot find %s: %s", r->partial.text, strerror(errno));
	return rc;
}

/* After this no recorder starts to write. One that is in a step gets a moment to finish it. */
static void stop_recorders(struct recording *r)
{
	double deadline = rk_now() + GRACE_SECONDS;

	r->session->stop = true;
	while (r->session->busy && is_being_written(r->partial.text) && rk_now() < deadline)
		usleep((useconds_t)(TICK_SECONDS * 1e6));
}

/* The process that records may be a child of the one that we started. */
static bool end_program(struct recording *r, int signal_number)
{
	double deadline = rk_now() + GRACE_SECONDS;

	if (!r->program.ended)
		kill(r->program.pid, signal_number);
	if (r->session->writer && r->session->writer != r->program.pid &&
	    is_being_written(r->partial.text))
		kill(r->session->writer, signal_number);
	while (!rk_await_program(&r->program, TICK_SECONDS) || is_being_written(r->partial.text)) {
		if (rk_now() > deadline)
			return false;
		usleep(1000);
	}
	return true;
}

static void watch(struct recording *r)
{
	struct rk_session *session = r->session;
	struct rk_lookout lookout = {r->target.driver};
	double start = rk_now();

	rk_own_library(&lookout.recorder, "record/libcuda.so.1", NULL);
	while (!r->stopped && !rk_await_program(&r->program, TICK_SECONDS)) {
		lookout.trusted = session->writer;
		if (!session->bypass.message[0])
			rk_look_for_bypass(&session->bypass, &lookout, r->program.pid);
		r->stopped =
			session->steps >= session->max_steps || rk_now() - start >= r->max_seconds;
		if (session->steps)
			rk_progress("rekern: recorded %" PRIu64 " steps, %s",
				    (uint64_t)session->steps, rk_size_label(session->bytes).text);
	}
	rk_progress_clear();
	stop_recorders(r);
	if (r->stopped && !end_program(r, SIGTERM))
		end_program(r, SIGKILL);
}

static void add_gap(struct recording *r, struct rk_writer *writer, const char *reason)
{
	struct rk_event gap = {.kind = RK_EVENT_GAP, .step = r->session->next_step, .gap = reason};

	rk_write_event(writer, &gap);
	if (r->session->gaps++ == 0)
		rk_error_set(&r->session->first_gap, "%s", reason);
}

static void add_late_gaps(struct recording *r, struct rk_writer *writer, bool outlived)
{
	const struct rk_session *session = r->session;
	struct rk_error text;

	if (session->failure.message[0]) {
		rk_error_set(&text, "recording failed, and the program went on without it: %s",
			     session->failure.message);
		add_gap(r, writer, text.message);
	}
	if (session->missed) {
		rk_error_set(&text,
			     "%" PRIu64 " launches came from processes that ran at the same time "
			     "as the recorded one; run one process at a time",
			     (uint64_t)session->missed);
		add_gap(r, writer, text.message);
	}
	if (session->bypass.message[0])
		add_gap(r, writer, session->bypass.message);
	if (outlived)
		add_gap(r, writer, "the recorded process was still running when the command ended");
}

static int seal(struct recording *r, struct rk_error *err)
{
	struct rk_stop stop = r->program.stop;
	bool outlived = !r->stopped && !r->program.interrupted && is_being_written(r->partial.text);
	struct rk_writer *writer = NULL;
	int rc;

	if (r->stopped || r->program.interrupted)
		stop = (struct rk_stop){RK_STOP_ASKED};
	if ((rc = rk_writer_resume(&writer, r->partial.text, true, err)) == 0) {
		add_late_gaps(r, writer, outlived);
		rc = rk_writer_seal(writer, stop, r->output.text, err);
		r->session->bytes = rk_writer_size(writer);
	}
	rk_writer_free(writer);
	if (rc < 0)
		return rk_fail(err, rc, "%s. The steps so far are in %s, which every verb reads",
			       err->message, r->partial.text);
	return 0;
}

static const char *why_no_steps(const struct recording *r)
{
	const struct rk_session *session = r->session;

	if (session->failure.message[0])
		return session->failure.message;
	if (session->bypass.message[0])
		return session->bypass.message;
	if (session->next_step && (session->only[0] || session->next_step <= session->first_step))
		return "no launch fits --steps and --only. --only takes a pattern such as 'conv*'";
	if (r->stopped || r->program.interrupted)
		return "the program was stopped before its first step";
	if (!session->initialized)
		return "the program never started the CUDA driver. If it does use CUDA, it "
		       "bypassed the recorder, as one does that is setuid, or runs in a container "
		       "or on another machine";
	if (session->setup_error == CUDA_ERROR_NO_BINARY_FOR_GPU)
		return "the program has no code that loads on this device. Rebuild it with a "
		       "-gencode for this one";
	if (session->setup_error == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
		return "the program's PTX is newer than the driver. Update the driver, or rebuild "
		       "it with a -gencode for this device";
	if (session->setup_error)
		return "the driver did not start, or refused the program's code";
	return "the program started CUDA, but launched no kernel";
}

static void summarize(const struct recording *r)
{
	const struct rk_session *session = r->session;
	struct rk_device_name device = rk_device_spec_name(&r->target.spec);

	rk_say("recorded %" PRIu64 " step%s on %s%s into %s (%s; read %s from the device)",
	       (uint64_t)session->steps, rk_plural(session->steps),
	       r->target.gpus > 1 ? "the GPUs" : device.text,
	       r->target.spec.is_cpu ? " (emulated)" : "", r->output.text,
	       rk_size_label(session->bytes).text, rk_size_label(session->copied_bytes).text);
	if (session->failed_steps)
		rk_say("%" PRIu64 " of them failed. The first is %s",
		       (uint64_t)session->failed_steps, session->first_failed_step.message);
	if (session->gaps)
		rk_say("the trace has %" PRIu64 " gap%s, which 'rekern show' lists. The first: %s",
		       (uint64_t)session->gaps, rk_plural(session->gaps),
		       session->first_gap.message);
}

static int finish(struct recording *r, struct rk_error *err)
{
	const struct rk_session *session = r->session;
	int rc;

	if (!session->begun && !session->gaps) {
		unlink(r->partial.text);
		return rk_fail(err, RK_ENOTFOUND, "recorded no step: %s", why_no_steps(r));
	}
	if ((rc = seal(r, err)) < 0)
		return rc;
	summarize(r);
	if (!session->steps)
		return rk_fail(err, RK_ENOTFOUND, "recorded no whole step: %s",
			       session->gaps ? "all of them are gaps"
					     : "the program ended in its first");
	if (session->gaps && rk_arg(r->args, "strict"))
		return rk_fail(err, RK_EUNSUPPORTED, "--strict allows no gaps");
	return r->stopped ? 0 : rk_program_status(&r->program);
}

static int record(struct recording *r, struct rk_error *err)
{
	int rc;

	if ((rc = give_orders(r, err)) < 0 || (rc = name_output(r, err)) < 0 ||
	    (rc = start_trace(r, err)) < 0)
		return rc;
	if ((rc = rk_start_program(&r->program, r->args->operands, err)) < 0) {
		unlink(r->partial.text);
		return rc;
	}
	watch(r);
	return finish(r, err);
}

static int run(const struct rk_args *args, struct rk_error *err)
{
	struct recording r = {args};
	struct rk_stage stage;
	int rc;

	if ((rc = rk_arg_device(&r.target, args, err)) < 0)
		return rc;
	if ((rc = rk_stage_open(&stage, &r.target, true, err)) == 0) {
		r.session = stage.session;
		rc = record(&r, err);
	}
	rk_stage_close(&stage);
	return rc;
}

const struct rk_verb rk_record_verb = {
	"record",
	"run a program, and keep the inputs and outputs of every kernel",
	"Runs COMMAND, unmodified, and writes a trace of its kernel launches. Ctrl-C\n"
	"leaves a valid trace. The exit status is the program's, or 128 when no step\n"
	"was recorded.",
	RK_TAKES_COMMAND,
	(const struct rk_option[]){
		{"output", "FILE", "the trace; by default the program's name, with .rekern", 'o'},
		RK_DEVICE_OPTION,
		{"level", "full", "how much to keep; full keeps all data"},
		{"steps", "A:B", "keep only the steps from A up to but without B"},
		{"only", "GLOB", "keep only the kernels whose name fits"},
		{"stop-after", "N|60s", "end the program after so many steps, or so much time"},
		{"patience", "SECONDS", "how long to wait for a kernel that may be spinning; 10"},
		{"strict", NULL, "exit with 128 when the trace has a gap"},
		{0},
	},
	run,
};
