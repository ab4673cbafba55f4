#include "cli/program.h"

#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIGNALED_STATUS 128

static int cannot_start(const char *command, int error, struct rk_error *err)
{
	bool is_here = error == ENOENT && !strchr(command, '/') && access(command, X_OK) == 0;

	return rk_fail(err, RK_EIO, "cannot run %s: %s%s%s", command, strerror(error),
		       is_here ? ". For the one in this folder, write ./" : "",
		       is_here ? command : "");
}

int rk_start_program(struct rk_user_program *program, char **argv, struct rk_error *err)
{
	static const int signals[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
	posix_spawnattr_t attributes;
	sigset_t before;
	int error;

	*program = (struct rk_user_program){0};
	sigemptyset(&program->handled);
	for (size_t i = 0; i < RK_COUNT(signals); i++)
		sigaddset(&program->handled, signals[i]);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &program->handled, &before);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &before);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	error = posix_spawnp(&program->pid, argv[0], NULL, &attributes, argv, environ);
	posix_spawnattr_destroy(&attributes);
	return error ? cannot_start(argv[0], error, err) : 0;
}

static void take_signal(struct rk_user_program *program, double seconds)
{
	struct timespec limit = {(time_t)seconds,
				 (long)((seconds - (double)(time_t)seconds) * 1e9)};
	siginfo_t info;
	int number = sigtimedwait(&program->handled, &info, &limit);

	if (number < 0 || number == SIGCHLD)
		return;
	program->interrupted |= number != SIGUSR1 && number != SIGUSR2;
	/* What the terminal sends has reached the program already. */
	if (info.si_code != SI_KERNEL && !program->ended)
		kill(program->pid, number);
}

bool rk_await_program(struct rk_user_program *program, double seconds)
{
	int status;

	if (program->ended)
		return true;
	take_signal(program, seconds);
	if (waitpid(program->pid, &status, WNOHANG) != program->pid)
		return false;
	program->ended = true;
	take_signal(program, 0);
	if (WIFSIGNALED(status))
		program->stop = (struct rk_stop){RK_STOP_SIGNALED, WTERMSIG(status)};
	else
		program->stop = (struct rk_stop){RK_STOP_EXITED, WEXITSTATUS(status)};
	return true;
}

int rk_program_status(const struct rk_user_program *program)
{
	return (int)program->stop.status +
	       (program->stop.reason == RK_STOP_SIGNALED ? SIGNALED_STATUS : 0);
}
