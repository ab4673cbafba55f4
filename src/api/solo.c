#include "api/solo.h"

#include "base/io.h"
#include "trace/set.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool recording;
static atomic_uint_least64_t iteration;
static _Thread_local int saved_errno;

static struct {
	struct rk_writer *writer;
	struct rk_quota quota;
	struct rk_path path;
	bool is_summary;
	unsigned epoch;
	uint64_t next_step;
	struct rk_journal output;
	struct rk_driver driver;
} solo;

/* Starting and stopping */

static void after_fork(void)
{
	pthread_mutex_init(&lock, NULL);
	if (solo.writer)
		rk_writer_abandon(solo.writer);
	solo.writer = NULL;
	solo.output = (struct rk_journal){0};
	recording = false;
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, after_fork);
}

static bool describe_run(struct rk_facts *facts, struct rk_arena *arena, bool is_summary)
{
	time_t seconds = (time_t)(rk_nanoseconds(CLOCK_REALTIME) / 1000000000);
	char date[32];

	strftime(date, sizeof date, "%FT%TZ", gmtime_r(&seconds, &(struct tm){0}));
	return rk_add_fact(facts, arena, "", "rekern", PACKAGE_VERSION) &&
	       rk_add_fact(facts, arena, "", "date", date) &&
	       rk_add_fact(facts, arena, "", "level", is_summary ? "summary" : "full") &&
	       rk_add_fact(facts, arena, "", "seeds", "none") && rk_add_process_facts(facts, arena);
}

static int check_output(const char *path, struct rk_error *err)
{
	if (!rk_may_replace(path))
		return rk_fail(
			err, RK_EINVALID,
			"%s exists and is not a trace, so it is left alone. Give another name",
			path);
	return 0;
}

/* The program may change its working folder. */
static int create(const char *path, bool is_summary, struct rk_error *err)
{
	struct rk_path folder = {""};
	struct rk_facts facts = {0};
	struct rk_arena arena = {0};
	struct rk_path partial;
	int rc;

	if (path[0] != '/' && !getcwd(folder.text, sizeof folder.text))
		return rk_fail(err, RK_EIO, "the working folder is gone. Change to another");
	solo.path = rk_path_of("%s%s%s", folder.text, folder.text[0] ? "/" : "", path);
	partial = rk_path_of("%s%s", solo.path.text, RK_PARTIAL_SUFFIX);
	if ((rc = check_output(solo.path.text, err)) < 0 ||
	    (rc = check_output(partial.text, err)) < 0)
		return rc;
	rc = describe_run(&facts, &arena, is_summary)
		     ? rk_writer_create(&solo.writer, partial.text, &facts, err)
		     : rk_no_memory(err);
	if (rc == 0) {
		rk_quota_set(&solo.quota, 0, partial.text);
		rk_writer_limit(solo.writer, &solo.quota);
	}
	rk_vec_free(&facts.list);
	rk_arena_free(&arena);
	return rc;
}

int rk_solo_start(const char *path, bool is_summary, struct rk_error *err)
{
	int rc;

	pthread_mutex_lock(&lock);
	if (solo.writer)
		rc = rk_fail(err, RK_EBUSY, "this process is being recorded already, into %s",
			     solo.path.text);
	else if ((rc = create(path, is_summary, err)) == 0) {
		solo.is_summary = is_summary;
		solo.epoch++;
		solo.next_step = 0;
		iteration = 0;
		recording = true;
	}
	pthread_mutex_unlock(&lock);
	return rc;
}

/* A trace that has reached its quota is completed too, with a gap. That is still an error. */
static int complete(struct rk_error *err)
{
	struct rk_error reason;
	bool is_full = rk_writer_status(solo.writer, &reason) == RK_EFULL;
	struct rk_event gap = {.kind = RK_EVENT_GAP, .step = solo.next_step, .gap = reason.message};
	int rc;

	rk_writer_limit(solo.writer, NULL);
	if (is_full)
		rk_write_event(solo.writer, &gap);
	rk_write_journal(solo.writer, solo.output.entries.items, solo.output.entries.count);
	rc = rk_writer_seal(solo.writer,
			    (struct rk_stop){is_full ? RK_STOP_UNKNOWN : RK_STOP_EXITED},
			    solo.path.text, err);
	if (rc < 0)
		return rk_fail(err, rc, "%s. The steps so far are in %s" RK_PARTIAL_SUFFIX,
			       err ? err->message : "", solo.path.text);
	return is_full ? rk_fail(err, RK_EFULL, "%s lacks the last steps: %s", solo.path.text,
				 reason.message)
		       : 0;
}

int rk_solo_stop(struct rk_error *err)
{
	int rc = RK_ENOTFOUND;

	pthread_mutex_lock(&lock);
	recording = false;
	if (solo.writer)
		rc = complete(err);
	else
		rk_error_set(err, "no recording was started in this process");
	rk_writer_free(solo.writer);
	rk_journal_free(&solo.output);
	solo.writer = NULL;
	solo.output = (struct rk_journal){0};
	pthread_mutex_unlock(&lock);
	return rc;
}

__attribute__((destructor)) static void stop_at_exit(void)
{
	if (recording)
		rk_solo_stop(NULL);
}

/* The sink */

enum rekern_state rk_sink_state(void)
{
	return recording ? REKERN_RECORDING : REKERN_OFF;
}

void rk_sink_iteration(uint64_t number)
{
	iteration = number;
}

void rk_sink_output(const char *line)
{
	if (!line || !rk_sink_enter())
		return;
	rk_journal_add(&solo.output,
		       (struct rk_entry){RK_ENTRY_OUTPUT, .time = rk_nanoseconds(CLOCK_REALTIME),
					 .number = solo.output.entries.count,
					 .data = {(const uint8_t *)line, strlen(line)}});
	rk_sink_leave();
}

void rk_sink_interpreter(const char *path)
{
}

bool rk_sink_enter(void)
{
	if (!recording)
		return false;
	saved_errno = errno;
	pthread_mutex_lock(&lock);
	if (recording)
		return true;
	pthread_mutex_unlock(&lock);
	return false;
}

void rk_sink_leave(void)
{
	pthread_mutex_unlock(&lock);
	errno = saved_errno;
}

const struct rk_op_timer *rk_sink_timer(void)
{
	return NULL;
}

unsigned rk_sink_epoch(void)
{
	return solo.epoch;
}

bool rk_sink_wants(const char *op)
{
	return rk_writer_status(solo.writer, NULL) == 0;
}

struct rk_writer *rk_sink_writer(void)
{
	return solo.writer;
}

static CUdevice write_current_device(void)
{
	struct rk_device_info info;
	CUdevice device = 0;

	if (!solo.driver.cuCtxGetDevice(&device) &&
	    !rk_driver_describe(&info, &solo.driver, device))
		rk_write_device(solo.writer, device, &info);
	return device;
}

struct rk_event rk_sink_event(enum rk_event_kind kind, const char *name, bool is_on_gpu)
{
	static _Thread_local uint32_t thread;
	static uint32_t threads;

	if (!thread)
		thread = ++threads;
	return (struct rk_event){
		.kind = kind,
		.name = name,
		.step = solo.next_step,
		.time = rk_nanoseconds(CLOCK_REALTIME),
		.is_summary = solo.is_summary,
		.thread = thread - 1,
		.device = is_on_gpu ? write_current_device() : 0,
		.op.place.iteration = iteration,
	};
}

void rk_sink_op_begun(const struct rk_event *event)
{
	solo.next_step++;
}

void rk_sink_op_ended(const struct rk_event *event)
{
}

void rk_sink_count_gap(const char *reason)
{
}

int rk_sink_driver(const struct rk_driver **driver, struct rk_error *err)
{
	*driver = &solo.driver;
	return solo.driver.version ? 0 : rk_driver_open(&solo.driver, "libcuda.so.1", err);
}

int rk_sink_await(CUdevice device, struct rk_error *err)
{
	return 0;
}

struct rk_trace *rk_sink_reference(void)
{
	return NULL;
}
