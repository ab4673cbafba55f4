/* Runs rekern as a user would, with a time limit, and keeps what it prints. */
#include "selftest/selftest.h"

#include "base/child.h"
#include "base/io.h"
#include "base/util.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_WORDS 32
#define POLL_MICROSECONDS 2000
#define GRACE_SECONDS 4

static size_t append_words(const char **argv, size_t count, const char *const *words)
{
	for (; words && *words && count < MAX_WORDS; words++)
		argv[count++] = *words;
	return count;
}

/* Its SIGTERM reaches the test program. */
static pid_t start(const char **argv, int output, int log)
{
	pid_t pid = fork();

	if (pid != 0)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (rk_detach(output, log))
		execv("/proc/self/exe", (char **)argv);
	_exit(RK_STATUS_CANNOT_RUN);
}

static bool ends_within(pid_t pid, int *status, double seconds)
{
	double deadline = rk_now() + seconds;

	while (waitpid(pid, status, WNOHANG) != pid) {
		if (rk_now() > deadline)
			return false;
		usleep(POLL_MICROSECONDS);
	}
	return true;
}

/* SIGTERM comes first, so that rekern can remove its temporary folder. */
static int await(pid_t pid, double seconds)
{
	int status;

	if (ends_within(pid, &status, seconds))
		return WIFEXITED(status) ? WEXITSTATUS(status)
					 : RK_STATUS_SIGNALED + WTERMSIG(status);
	kill(-pid, SIGTERM);
	if (!ends_within(pid, &status, GRACE_SECONDS)) {
		kill(-pid, SIGKILL);
		ends_within(pid, &status, GRACE_SECONDS);
	}
	return -1;
}

static struct rk_command run_logged(const char **argv, const char *output_path, int log,
				    double seconds)
{
	int output = open(output_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	pid_t pid = output >= 0 && seconds > 0 ? start(argv, output, log) : -1;
	struct rk_command command = {pid > 0 ? await(pid, seconds) : -1};
	struct rk_buf text = {0};

	if (output >= 0)
		close(output);
	rk_read_file(&text, output_path, NULL);
	unlink(output_path);
	dprintf(log, "%s[status %d]\n\n", rk_buf_text(&text), command.status);
	command.json = json_loads(rk_buf_text(&text), JSON_DECODE_ANY, NULL);
	rk_buf_free(&text);
	return command;
}

struct rk_command rk_run_rekern(const struct rk_subject *subject, const char *check,
				const char *const *words, const char *const *more)
{
	int log = open(rk_kept_file(subject, check, ".log").text,
		       O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
	const char *argv[MAX_WORDS + 1] = {"rekern"};
	size_t count = append_words(argv, append_words(argv, 1, words), more);
	struct rk_command command = {-1};

	if (log < 0)
		return command;
	for (size_t i = 0; i < count; i++)
		dprintf(log, "%s%s%s", i ? "" : "$ ", argv[i], i + 1 < count ? " " : "\n");
	command = run_logged(argv, rk_kept_file(subject, check, ".output").text, log,
			     rk_seconds_allowed(subject));
	close(log);
	return command;
}
