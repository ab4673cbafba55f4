/* What is read from the system: in made-up trees of /proc and /sys, and beside real processes. */
#include "tests/speed/conditions.h"

#include "job/host_probe.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define JOB 10

static void put(const char *path, const char *text)
{
	sh(0, "mkdir -p $(dirname %s)", path);
	write_whole(path, text, strlen(text));
}

/* Its name tries to pass for the fields that follow. */
static void put_thread(int id, char state, int faults, int ticks, const char *schedule)
{
	put(rk_path_of("proc/10/task/%d/stat", id).text,
	    rk_path_of("%d (a) D 1 2) %c 1 10 10 0 -1 0 500 0 %d 0 %d %d 0 0\n", id, state, faults,
		       ticks, ticks)
		    .text);
	if (schedule)
		put(rk_path_of("proc/10/task/%d/schedstat", id).text, schedule);
}

static void look(struct rk_host_probe *probe)
{
	pid_t pid = JOB;
	struct rk_family family = {{&pid, 1}};

	rk_probe_host(probe, &family, probe->time + TENTH);
}

static void assert_value(const struct rk_sample *sample, unsigned which, uint64_t value)
{
	ck_assert_msg(rk_sample_has(sample, which), "value %u is missing", which);
	ck_assert_uint_eq(sample->values[which], value);
}

START_TEST(counters_are_read_as_their_growth)
{
	struct rk_host_probe probe = {.root = "."};

	put_thread(10, 'R', 5, 100, "1000000000 2000000 7\n");
	put_thread(11, 'S', 0, 100, NULL);
	put_thread(12, 'S', 0, 100, "5000000 0 1\n");
	put("proc/10/io", "rchar: 1\nread_bytes: 4096\n");
	put("proc/10/status", "Cpus_allowed:\t10f\nCpus_allowed_list:\t0-3,8\nMems_allowed:\t1\n");
	put("proc/vmstat", "pgpgin 1\npswpin 0\n");
	look(&probe);
	ck_assert_uint_eq(probe.host.known, 0);
	put_thread(10, 'R', 9, 100, "1090000000 12000000 8\n");
	put_thread(11, 'D', 1, 101, NULL);
	put_thread(13, 'S', 900, 900, NULL);
	put("proc/10/io", "rchar: 2\nread_bytes: 12288\n");
	put("proc/vmstat", "pgpgin 9\npswpin 6\n");
	look(&probe);
	assert_value(&probe.host, RK_HOST_CPU_TIME, 110000);
	assert_value(&probe.host, RK_HOST_QUEUE_TIME, 10000);
	assert_value(&probe.host, RK_HOST_IO_TIME, 100000);
	assert_value(&probe.host, RK_HOST_READ_BYTES, 8192);
	assert_value(&probe.host, RK_HOST_MAJOR_FAULTS, 5);
	assert_value(&probe.host, RK_HOST_SWAPPED_PAGES, 6);
	assert_value(&probe.host, RK_HOST_CORES, 5);
	ck_assert(!rk_sample_has(&probe.host, RK_HOST_QUOTA));
	ck_assert_uint_eq(probe.threads.count, 2);
	ck_assert_uint_eq(probe.threads.items[0].id, 10);
	assert_value(&probe.threads.items[1], RK_HOST_CPU_TIME, 20000);
	ck_assert(!rk_sample_has(&probe.threads.items[1], RK_HOST_QUEUE_TIME));
	put_thread(11, 'S', 1, 101, NULL);
	look(&probe);
	assert_value(&probe.host, RK_HOST_IO_TIME, 0);
	rk_host_probe_free(&probe);
}

static const struct {
	const char *membership;
	const char *setup; /* in sys/fs/cgroup */
	const char *statistics;
} cgroups[] = {
	{"0::/a/b\n", "mkdir -p a/b; echo max 100000 >a/b/cpu.max; echo 150000 100000 >a/cpu.max",
	 "a/cpu.stat"},
	{"0::/a\n", "mkdir a; echo 75000 50000 >a/cpu.max; echo 800000 100000 >cpu.max",
	 "a/cpu.stat"},
	{"5:cpuset:/x\n4:cpu,cpuacct:/a\n0::/y\n",
	 "mkdir -p cpu/a; cd cpu; echo -1 >cpu.cfs_quota_us; echo 100000 >cpu.cfs_period_us; "
	 "echo 150000 >a/cpu.cfs_quota_us; echo 100000 >a/cpu.cfs_period_us",
	 "cpu/a/cpu.stat"},
	{"1:cpu:/docker/outside\n",
	 "mkdir cpu; echo 150000 >cpu/cpu.cfs_quota_us; echo 100000 >cpu/cpu.cfs_period_us",
	 "cpu/cpu.stat"},
};

START_TEST(the_tightest_cgroup_is_read)
{
	struct rk_path statistics = rk_path_of("sys/fs/cgroup/%s", cgroups[_i].statistics);
	struct rk_host_probe probe = {.root = "."};

	put("proc/10/cgroup", cgroups[_i].membership);
	sh(0, "mkdir -p sys/fs/cgroup; cd sys/fs/cgroup; %s", cgroups[_i].setup);
	put(statistics.text, "nr_periods 50\nnr_throttled 7\n");
	look(&probe);
	put(statistics.text, "nr_periods 54\nnr_throttled 10\n");
	look(&probe);
	assert_value(&probe.host, RK_HOST_QUOTA, 1500);
	assert_value(&probe.host, RK_HOST_PERIODS, 4);
	assert_value(&probe.host, RK_HOST_THROTTLED_PERIODS, 3);
	ck_assert(!rk_sample_has(&probe.host, RK_HOST_CPU_TIME));
	rk_host_probe_free(&probe);
}

static void spin_until_killed(void)
{
	for (;;)
		getppid();
}

/* It watches ever longer, until a reading has seen the process run. */
START_TEST(a_watcher_finds_the_busy_thread_and_notices_the_end)
{
	struct rk_readings *readings;
	struct rk_watcher *watcher;
	struct rk_error err;
	double load = 0;
	pid_t pid = fork();

	if (pid == 0)
		spin_until_killed();
	for (int ticks = 2; load <= 0; ticks *= 2) {
		ck_assert_int_le(ticks, 256);
		assert_ok(rk_watcher_start(&watcher, pid, &err), err);
		for (int i = 0; i < ticks; i++)
			ck_assert(rk_watcher_tick(watcher));
		assert_ok(rk_watcher_finish(&readings, watcher, &err), err);
		load = rk_thread_load(readings, pid, ALWAYS);
		rk_readings_free(readings);
	}
	assert_ok(rk_watcher_start(&watcher, pid, &err), err);
	kill(pid, SIGKILL);
	waitid(P_PID, pid, &(siginfo_t){0}, WEXITED | WNOWAIT);
	ck_assert(!rk_watcher_tick(watcher));
	assert_ok(rk_watcher_finish(&readings, watcher, &err), err);
	rk_readings_free(readings);
	waitpid(pid, NULL, 0);
	ck_assert_int_eq(rk_watcher_start(&watcher, pid, &err), RK_ENOTFOUND);
	assert_has(err.message, "no process");
	ck_assert_int_eq(rk_watcher_start(&watcher, 0, &err), RK_ENOTFOUND);
}

void add_host_reading_tests(TCase *tests)
{
	tcase_add_test(tests, counters_are_read_as_their_growth);
	ADD_ROWS(tests, the_tightest_cgroup_is_read, cgroups);
	tcase_add_test(tests, a_watcher_finds_the_busy_thread_and_notices_the_end);
}
