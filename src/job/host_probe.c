#include "job/host_probe.h"

#include "base/io.h"
#include "base/text.h"

#include <ctype.h>
#include <dirent.h>
#include <unistd.h>

/* Of a task's stat file, counted from its state. */
#define STAT_MAJOR_FAULTS 9
#define STAT_USER_TICKS 11
#define STAT_SYSTEM_TICKS 12

struct look {
	struct rk_host_probe *probe;
	struct rk_map counters;
	struct rk_buf file;
};

/* Text */

/* Empty when it cannot be read. Valid until the next call. */
static const char *read_text(struct look *look, const char *folder, const char *name)
{
	rk_buf_clear(&look->file);
	if (rk_read_file(&look->file, rk_path_of("%s/%s", folder, name).text, NULL) < 0)
		return "";
	return rk_buf_text(&look->file);
}

static const char *next_line(const char *text)
{
	text += strcspn(text, "\n");
	return *text ? text + 1 : text;
}

/* What follows `start` in the line that begins with it; else empty. */
static const char *after(const char *text, const char *start)
{
	for (; *text; text = next_line(text))
		if (rk_starts_with(text, start))
			return text + strlen(start);
	return "";
}

/* False when that word is missing, or no number. */
static bool number_in(uint64_t *value, const char *text, unsigned word)
{
	text += strspn(text, " \t");
	for (; word > 0; word--) {
		text += strcspn(text, " \n");
		text += strspn(text, " ");
	}
	*value = strtoull(text, NULL, 10);
	return isdigit((unsigned char)*text);
}

/* A thread's name stands before its state, and may hold any character. */
static const char *from_state(const char *stat)
{
	const char *end = strrchr(stat, ')');

	return end && end[1] ? end + 2 : "";
}

/* Counters */

/*
 * Adds a counter's growth to the host's value, and returns it. One that is new has no growth yet,
 * since it may have counted for long before it came into sight.
 */
static uint64_t count(struct look *look, enum rk_host_value which, uint64_t owner, uint64_t total)
{
	struct rk_sample *host = &look->probe->host;
	struct rk_hash key = rk_key(which, owner);
	uint64_t before = rk_map_get(&look->probe->counters, key);
	uint64_t growth = before && total >= before ? total - (before - 1) : 0;

	if (total < UINT64_MAX)
		rk_map_put(&look->counters, key, total + 1);
	if (before)
		rk_sample_set(host, which, host->values[which] + growth);
	return growth;
}

static void count_line(struct look *look, enum rk_host_value which, uint64_t owner,
		       const char *text, const char *start)
{
	uint64_t total;

	if (number_in(&total, after(text, start), 0))
		count(look, which, owner, total);
}

/* Processes */

static void note_wait(struct rk_sample *host, char state)
{
	if (state == 'D')
		rk_sample_set(host, RK_HOST_IO_TIME, host->span / 1000);
	else if (!rk_sample_has(host, RK_HOST_IO_TIME))
		rk_sample_set(host, RK_HOST_IO_TIME, 0);
}

/* The scheduler's own file counts in nanoseconds, but some kernels lack it or leave it zero. */
static void read_thread(struct look *look, const char *folder, uint32_t id)
{
	struct rk_sample *host = &look->probe->host;
	struct rk_sample thread = {host->time, host->span, RK_OF_THREAD, id};
	const char *text = from_state(read_text(look, folder, "stat"));
	uint64_t faults, user, system, running, queued, microseconds;

	if (!number_in(&faults, text, STAT_MAJOR_FAULTS) ||
	    !number_in(&user, text, STAT_USER_TICKS) ||
	    !number_in(&system, text, STAT_SYSTEM_TICKS))
		return;
	note_wait(host, text[0]);
	count(look, RK_HOST_MAJOR_FAULTS, id, faults);
	microseconds = (user + system) * (1000000 / sysconf(_SC_CLK_TCK));
	text = read_text(look, folder, "schedstat");
	if (number_in(&running, text, 0) && running && number_in(&queued, text, 1)) {
		microseconds = running / 1000;
		rk_sample_set(&thread, RK_HOST_QUEUE_TIME,
			      count(look, RK_HOST_QUEUE_TIME, id, queued / 1000));
	}
	rk_sample_set(&thread, RK_HOST_CPU_TIME, count(look, RK_HOST_CPU_TIME, id, microseconds));
	if (thread.values[RK_HOST_CPU_TIME])
		(void)rk_vec_push(&look->probe->threads, thread);
}

static void read_process(struct look *look, pid_t pid)
{
	struct rk_path folder = rk_path_of("%s/proc/%d", look->probe->root, pid);
	DIR *tasks = opendir(rk_path_of("%s/task", folder.text).text);
	uint64_t id;

	if (!tasks)
		return;
	for (const struct dirent *task; (task = readdir(tasks));)
		if (rk_parse_u64(task->d_name, &id))
			read_thread(look, rk_path_of("%s/task/%s", folder.text, task->d_name).text,
				    id);
	closedir(tasks);
	count_line(look, RK_HOST_READ_BYTES, pid, read_text(look, folder.text, "io"),
		   "read_bytes:");
}

/* The list is like "0-3,8". */
static void read_cores(struct look *look, const char *process)
{
	const char *list = after(read_text(look, process, "status"), "Cpus_allowed_list:");
	uint64_t cores = 0;
	uint64_t first, last;

	while (number_in(&first, list, 0)) {
		list += strcspn(list, "-,\n");
		if (*list != '-' || !number_in(&last, list + 1, 0))
			last = first;
		cores += last - first + 1;
		list += strcspn(list, ",\n");
		list += *list == ',';
	}
	if (cores)
		rk_sample_set(&look->probe->host, RK_HOST_CORES, cores);
}

/* The cgroup */

/* In thousandths of a core; 0 for none. */
static uint64_t read_quota(struct look *look, const char *folder)
{
	const char *both = read_text(look, folder, "cpu.max");
	uint64_t quota = 0;
	uint64_t period = 0;

	if (!number_in(&quota, both, 0) || !number_in(&period, both, 1)) {
		if (!number_in(&quota, read_text(look, folder, "cpu.cfs_quota_us"), 0))
			return 0;
		number_in(&period, read_text(look, folder, "cpu.cfs_period_us"), 0);
	}
	return period ? quota * 1000 / period : 0;
}

/* Version 1 has a line such as "4:cpu,cpuacct:/job", which goes before version 2's "0::/job". */
static struct rk_path cgroup_folder(struct look *look, const char *process)
{
	const char *text = read_text(look, process, "cgroup");
	const char *path = after(text, "0::");
	const char *mount = "";

	for (const char *line = text; *line; line = next_line(line)) {
		const char *names = line + strcspn(line, ":\n");
		int length = *names == ':' ? (int)strcspn(++names, ":\n") : 0;

		if (length && names[length] == ':' &&
		    strstr(rk_path_of(",%.*s,", length, names).text, ",cpu,")) {
			path = names + length + 1;
			mount = "/cpu";
		}
	}
	return rk_path_of("%s/sys/fs/cgroup%s%.*s", look->probe->root, mount,
			  (int)strcspn(path, "\n"), path);
}

/* The tightest quota may be an ancestor's. A container sees its own group as the top one. */
static void read_cgroup(struct look *look, const char *process)
{
	struct rk_path folder = cgroup_folder(look, process);
	size_t top = strlen(look->probe->root) + strlen("/sys/fs/cgroup");
	struct rk_path tightest = {""};
	uint64_t least = UINT64_MAX;
	const char *text;

	for (; strlen(folder.text) >= top; *strrchr(folder.text, '/') = '\0') {
		uint64_t quota = read_quota(look, folder.text);

		if (quota && quota < least) {
			least = quota;
			tightest = folder;
		}
	}
	if (!tightest.text[0])
		return;
	rk_sample_set(&look->probe->host, RK_HOST_QUOTA, least);
	text = read_text(look, tightest.text, "cpu.stat");
	count_line(look, RK_HOST_PERIODS, rk_hash_text(tightest.text).low, text, "nr_periods ");
	count_line(look, RK_HOST_THROTTLED_PERIODS, rk_hash_text(tightest.text).low, text,
		   "nr_throttled ");
}

static int busiest_first(const void *first, const void *second)
{
	const struct rk_sample *a = first;
	const struct rk_sample *b = second;

	return RK_ORDER(b->values[RK_HOST_CPU_TIME], a->values[RK_HOST_CPU_TIME]);
}

/* A launcher may put the job under other limits than its own, so those are the busiest thread's. */
static void read_limits(struct look *look, pid_t first)
{
	const struct rk_host_probe *probe = look->probe;
	pid_t id = probe->threads.count ? (pid_t)probe->threads.items[0].id : first;
	struct rk_path process = rk_path_of("%s/proc/%d", probe->root, id);

	read_cores(look, process.text);
	read_cgroup(look, process.text);
}

void rk_probe_host(struct rk_host_probe *probe, const struct rk_family *family, uint64_t time)
{
	struct look look = {probe};

	probe->host = (struct rk_sample){time, probe->time ? time - probe->time : 0, RK_OF_HOST};
	probe->threads.count = 0;
	RK_EACH(pid, &family->list)
		read_process(&look, *pid);
	rk_vec_sort(&probe->threads, busiest_first);
	probe->threads.count = RK_MIN(probe->threads.count, RK_SAMPLED_THREADS);
	if (family->list.count)
		read_limits(&look, family->list.items[0]);
	count_line(&look, RK_HOST_SWAPPED_PAGES, 0, read_text(&look, probe->root, "proc/vmstat"),
		   "pswpin ");
	if (!probe->time)
		probe->host.known = 0;
	probe->time = time;
	rk_map_free(&probe->counters);
	probe->counters = look.counters;
	rk_buf_free(&look.file);
}

void rk_host_probe_free(struct rk_host_probe *probe)
{
	rk_map_free(&probe->counters);
	rk_vec_free(&probe->threads);
}

bool rk_is_running(pid_t pid)
{
	struct look look = {0};
	char state = *from_state(read_text(&look, rk_path_of("/proc/%d", pid).text, "stat"));

	rk_buf_free(&look.file);
	return state && state != 'Z' && state != 'X';
}
