#include "job/program.h"

#include "base/child.h"

#include <errno.h>
#include <spawn.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

static int cannot_start(const char *command, int error, struct rk_error *err)
{
	bool is_here = error == ENOENT && !strchr(command, '/') && access(command, X_OK) == 0;

	return rk_fail(err, RK_EIO, "cannot run %s: %s%s%s", command, strerror(error),
		       is_here ? ". For the one in this folder, write ./" : "",
		       is_here ? command : "");
}

static int spawn(struct rk_user_program *program, char **argv)
{
	const struct rk_relay *relay = &program->relay;
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	int error;

	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &program->blocked_before);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	if (relay->count) {
		posix_spawn_file_actions_adddup2(&actions, relay->channels[0].sink, STDOUT_FILENO);
		posix_spawn_file_actions_adddup2(&actions, relay->channels[relay->count - 1].sink,
						 STDERR_FILENO);
	} else if (program->stdout_to_stderr) {
		posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
	}
	error = posix_spawnp(&program->pid, argv[0], &actions, &attributes, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return error;
}

int rk_start_program(struct rk_user_program *program, char **argv, struct rk_error *err)
{
	static const int signals[] = {SIGCHLD, SIGPIPE, SIGXFSZ, SIGINT, SIGTERM,
				      SIGHUP,  SIGQUIT, SIGUSR1, SIGUSR2};
	int error;

	sigemptyset(&program->handled);
	for (size_t i = 0; i < RK_COUNT(signals); i++)
		sigaddset(&program->handled, signals[i]);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &program->handled, &program->blocked_before);
	program->signals = signalfd(-1, &program->handled, SFD_CLOEXEC);
	error = spawn(program, argv);
	rk_relay_close_sinks(&program->relay);
	return error ? cannot_start(argv[0], error, err) : 0;
}

static void take_signals(struct rk_user_program *program)
{
	siginfo_t info;

	for (int number;
	     (number = sigtimedwait(&program->handled, &info, &(struct timespec){0})) > 0;) {
		/* These are about rekern itself. A write that raised one has failed too. */
		if (number == SIGCHLD || number == SIGPIPE || number == SIGXFSZ)
			continue;
		program->interrupted |= number != SIGUSR1 && number != SIGUSR2;
		/* What the terminal sends has reached the program already. */
		if (info.si_code != SI_KERNEL && !program->ended)
			kill(program->pid, number);
	}
}

void rk_release_signals(struct rk_user_program *program)
{
	if (!program->pid || program->signals < 0)
		return;
	take_signals(program);
	close(program->signals);
	program->signals = -1;
	sigprocmask(SIG_SETMASK, &program->blocked_before, NULL);
}

bool rk_await_program(struct rk_user_program *program, double seconds)
{
	double deadline = rk_now() + seconds;
	int status;

	if (program->ended)
		return true;
	while (rk_relay_pump(&program->relay, program->signals, seconds) &&
	       (seconds = deadline - rk_now()) > 0)
		continue;
	take_signals(program);
	if (waitpid(program->pid, &status, WNOHANG) != program->pid)
		return false;
	program->ended = true;
	take_signals(program);
	if (WIFSIGNALED(status))
		program->stop = (struct rk_stop){RK_STOP_SIGNALED, WTERMSIG(status)};
	else
		program->stop = (struct rk_stop){RK_STOP_EXITED, WEXITSTATUS(status)};
	return true;
}

int rk_program_status(const struct rk_user_program *program)
{
	return (int)program->stop.status +
	       (program->stop.reason == RK_STOP_SIGNALED ? RK_STATUS_SIGNALED : 0);
}
