/* Samples the machine beside a process that rekern has not started. */
#include "speed/readings.h"

#include "job/host_probe.h"
#include "job/sampler.h"

#include <errno.h>
#include <signal.h>

#define TICK_SECONDS 0.1

struct rk_watcher {
	pid_t pid;
	struct rk_sampler sampler;
};

static int check_process(int pid, struct rk_error *err)
{
	if (pid > 0 && rk_is_running(pid))
		return 0;
	if (pid > 0 && kill(pid, 0) < 0 && errno == EPERM)
		return rk_fail(err, RK_EIO,
			       "process %d is hidden from this user. Run rekern as its owner", pid);
	return rk_fail(err, RK_ENOTFOUND,
		       "no process %d is running. 'ps' shows the ids; in a container, take the one "
		       "that it has there",
		       pid);
}

int rk_watcher_start(struct rk_watcher **out, int pid, struct rk_error *err)
{
	struct rk_watcher *watcher;
	int rc = check_process(pid, err);

	if (rc < 0)
		return rc;
	if (!(watcher = calloc(1, sizeof *watcher)))
		return rk_no_memory(err);
	watcher->pid = pid;
	if ((rc = rk_sampler_start(&watcher->sampler, pid, err)) < 0) {
		rk_sampler_free(&watcher->sampler);
		free(watcher);
		return rc;
	}
	*out = watcher;
	return 0;
}

bool rk_watcher_tick(struct rk_watcher *watcher)
{
	rk_sampler_collect(&watcher->sampler, TICK_SECONDS);
	return rk_is_running(watcher->pid);
}

static bool uses_any_gpu(const struct rk_sampler *sampler)
{
	for (unsigned i = 0; i < RK_MAX_GPUS; i++)
		if (sampler->gpus[i].is_used)
			return true;
	return false;
}

static void drop_unused_gpus(struct rk_sampler *sampler)
{
	size_t kept = 0;

	RK_EACH(sample, &sampler->samples.list)
		if (sample->subject != RK_OF_GPU || sampler->gpus[sample->id].is_used)
			sampler->samples.list.items[kept++] = *sample;
	sampler->samples.list.count = kept;
}

int rk_watcher_finish(struct rk_readings **out, struct rk_watcher *watcher, struct rk_error *err)
{
	struct rk_sampler *sampler = &watcher->sampler;
	bool can_tell;
	int rc;

	rk_sampler_stop(sampler);
	if ((can_tell = uses_any_gpu(sampler)))
		drop_unused_gpus(sampler);
	if ((rc = rk_readings_of(out, &sampler->samples, err)) == 0)
		(*out)->has_all_gpus = !can_tell;
	free(watcher);
	return rc;
}
