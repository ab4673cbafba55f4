/* The recorder's start, its lock, and its hold on the trace. */
#include "record/recorder.h"

#include "api/marks.h"
#include "record/timing.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

struct rk_recorder rk_recorder;
_Thread_local struct rk_call rk_call;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool recording;
static atomic_bool has_given_up;
static atomic_bool saw_init;
static bool writing;
static _Thread_local bool in_hook;
static _Thread_local int saved_errno;
static _Thread_local int saved_cancel_state;

/* A child cannot use its parent's driver state, and must not keep the trace locked. */
static void after_fork(void)
{
	recording = recording && !saw_init;
	pthread_mutex_init(&lock, NULL);
	if (rk_recorder.writer)
		rk_writer_abandon(rk_recorder.writer);
	rk_recorder.writer = NULL;
	rk_recorder.member = NULL;
	rk_recorder.forks++;
}

void rk_note_init(void)
{
	saw_init = true;
	if (rk_recorder.session)
		rk_recorder.session->initialized = true;
}

/* A driver that was started, but not through us, was reached in some other way. */
__attribute__((destructor)) static void notice_bypass(void)
{
	__typeof__(cuDeviceGetCount) *count_devices = saw_init ? NULL : rk_real("cuDeviceGetCount");

	if (count_devices && rk_recorder.session &&
	    count_devices(&(int){0}) != CUDA_ERROR_NOT_INITIALIZED)
		rk_error_set(&rk_recorder.session->bypass,
			     "%s bypassed the recorder: it opened the driver by its full path. "
			     "Make it open plain libcuda.so.1",
			     program_invocation_short_name);
}

static void start(void)
{
	int before = errno;
	struct rk_error err;
	int rc = rk_driver_load(&rk_recorder.driver, RK_REAL_DRIVER, &err);

	if (rc == 0) {
		rk_recorder.has_texture_calls =
			rk_load_texture_calls(&rk_recorder.texture_calls, &rk_recorder.driver);
		rk_load_graph_calls();
	}
	if ((rk_recorder.session = rk_host_session())) {
		recording = true;
		pthread_atfork(NULL, NULL, after_fork);
		if (rc < 0)
			rk_give_up(err.message);
	}
	errno = before;
}

/* Done later, this could wait for the loader while a library's constructor waits for us. */
__attribute__((constructor)) static void start_early(void)
{
	pthread_once(&once, start);
}

void *rk_real(const char *name)
{
	pthread_once(&once, start);
	return rk_recorder.driver.library ? dlsym(rk_recorder.driver.library, name) : NULL;
}

void *rk_real_cached(void *_Atomic *cache, const char *name)
{
	void *function = atomic_load(cache);

	if (!function)
		atomic_store(cache, function = rk_real(name));
	return function;
}

void rk_lock(void)
{
	pthread_mutex_lock(&lock);
}

void rk_unlock(void)
{
	struct rk_error err;
	int rc;

	if (writing) {
		if ((rc = rk_writer_status(rk_recorder.writer, &err)) < 0) {
			rk_recorder.session->is_full |= rc == RK_EFULL;
			rk_give_up(err.message);
		}
		rk_member()->bytes = rk_writer_size(rk_recorder.writer);
		rk_member()->busy = false;
	}
	writing = false;
	pthread_mutex_unlock(&lock);
}

static bool has_enough(const struct rk_member *member)
{
	return member && !member->open_ops && !member->unfinished &&
	       (member->full || rk_is_past_window(rk_recorder.session, member));
}

bool rk_is_recording(void)
{
	return recording && !rk_recorder.session->stop && !has_enough(rk_recorder.member);
}

/* The end is noticed under the lock, so that no thread runs ahead while the last step is taken. */
bool rk_hook_begin(void)
{
	if (!recording || in_hook)
		return false;
	saved_errno = errno;
	rk_end_probe(RK_USE_UNKNOWN);
	rk_lock();
	if (!rk_is_recording()) {
		if (recording && !rk_recorder.session->stop)
			rk_free_stand_ins();
		errno = saved_errno;
		recording = false;
		rk_unlock();
		return false;
	}
	/* A thread that was cancelled in a hook would take the lock with it. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved_cancel_state);
	if (!rk_recorder.driver.version)
		rk_driver_drop_newer(&rk_recorder.driver);
	return in_hook = true;
}

void rk_hook_end(void)
{
	const struct rk_member *member = rk_recorder.member;

	if (member && member->full && member->unfinished && !member->open_ops)
		rk_await_timers();
	if (has_enough(member))
		rk_await_sketches();
	rk_collect_sketches();
	if (!recording)
		rk_free_stand_ins();
	rk_unlock();
	in_hook = false;
	pthread_setcancelstate(saved_cancel_state, NULL);
	errno = saved_errno;
}

bool rk_is_capturing(CUstream stream)
{
	CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;

	return rk_recorder.captures.count &&
	       rk_recorder.driver.cuStreamIsCapturing(rk_plain_stream(stream), &status) ==
		       CUDA_SUCCESS &&
	       status;
}

void rk_give_up(const char *reason)
{
	if (!rk_recorder.session->failure.message[0])
		rk_error_set(&rk_recorder.session->failure, "%s", reason);
	rk_recorder.session->has_failed = true;
	if (rk_recorder.member)
		rk_recorder.member->failed = true;
	has_given_up = true;
	recording = false;
}

bool rk_has_given_up(void)
{
	return has_given_up;
}

static bool open_trace(void)
{
	struct rk_error err;
	int rc = rk_recorder.session->stop ? RK_EBUSY : rk_open_own_trace(&err);

	if (rc < 0 && rc != RK_EBUSY)
		rk_give_up(err.message);
	return rc == 0;
}

bool rk_claim_trace(void)
{
	if (writing || !recording)
		return writing;
	rk_member()->busy = true;
	writing = (rk_recorder.writer || open_trace()) && !rk_recorder.session->stop;
	rk_member()->busy = writing;
	return writing;
}

bool rk_step_is_wanted(void)
{
	return rk_is_in_window(rk_recorder.session, rk_member()) && !rk_is_in_operator();
}

bool rk_wants_event(CUstream stream)
{
	return !rk_is_timing() && rk_step_is_wanted() && !rk_is_capturing(stream) &&
	       rk_claim_trace();
}

static uint32_t thread_number(void)
{
	static _Thread_local uint32_t number;
	static uint32_t threads;

	if (!number)
		number = ++threads;
	return number - 1;
}

uint32_t rk_stream_number(CUstream stream)
{
	static struct rk_map numbers;
	bool per_thread = rk_plain_stream(stream) == CU_STREAM_PER_THREAD;
	struct rk_hash key = rk_key(per_thread, per_thread ? thread_number() : (uintptr_t)stream);

	if (!per_thread && (!stream || stream == CU_STREAM_LEGACY))
		return 0;
	if (!rk_map_get(&numbers, key) && !rk_map_put(&numbers, key, numbers.count + 1))
		rk_give_up("out of memory");
	return rk_map_get(&numbers, key);
}

/* As `rekern devices` counts. The GPU that was asked for has been moved to the front. */
static int ordinal_outside(CUdevice device)
{
	int first = rk_recorder.session->first_gpu;

	return device == 0 ? first : device - (device <= first);
}

CUdevice rk_write_device_once(CUdevice device)
{
	static uint64_t written;
	const char *given_name = rk_recorder.session->device.text;
	struct rk_device_info info;

	if (written >> device % 64 & 1 || rk_driver_describe(&info, &rk_recorder.driver, device))
		return device;
	if (given_name[0])
		snprintf(info.name, sizeof info.name, "%s", given_name);
	else
		snprintf(info.name, sizeof info.name, "cuda:%d", ordinal_outside(device));
	rk_write_device(rk_recorder.writer, device, &info);
	written |= (uint64_t)1 << device % 64;
	return device;
}

CUdevice rk_write_current_device(void)
{
	CUdevice device = 0;

	return rk_recorder.driver.cuCtxGetDevice(&device) ? device : rk_write_device_once(device);
}

struct rk_event rk_new_host_event(enum rk_event_kind kind, const char *name)
{
	if (kind == RK_EVENT_KERNEL || kind == RK_EVENT_OP)
		rk_rotate_if_due();
	rk_let_output_pass();
	return (struct rk_event){
		.kind = kind,
		.name = name,
		.step = rk_member()->next_step,
		.time = rk_session_time(rk_recorder.session),
		.is_summary = rk_recorder.session->is_summary,
		.thread = thread_number(),
		.op.place.iteration = rk_member()->iteration,
	};
}

struct rk_event rk_new_event(enum rk_event_kind kind, const char *name, CUstream stream)
{
	struct rk_event event = rk_new_host_event(kind, name);

	event.stream = rk_stream_number(stream);
	event.device = rk_write_current_device();
	rk_place_event(&event);
	return event;
}

void rk_write_marker(const char *name, CUstream stream)
{
	struct rk_event event;

	if (rk_wants_event(stream)) {
		event = rk_new_event(RK_EVENT_MARKER, name, stream);
		rk_write_event(rk_recorder.writer, &event);
	}
}

void rk_count_gap(const char *reason)
{
	rk_member()->gaps++;
	if (rk_recorder.session->gaps++ == 0)
		rk_error_set(&rk_recorder.session->first_gap, "%s", reason);
}

void rk_write_gap(enum rk_event_kind kind, const char *name, CUstream stream, const char *reason)
{
	struct rk_event event;

	if (!rk_step_is_wanted())
		return;
	if (!rk_claim_trace()) {
		rk_recorder.session->missed += !rk_member()->pid;
		return;
	}
	event = rk_new_event(kind, name, stream);
	event.gap = reason;
	rk_write_event(rk_recorder.writer, &event);
	rk_count_gap(reason);
}
