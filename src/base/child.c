#include "base/child.h"

#include "base/io.h"
#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

int rk_child_start(struct rk_child *child, void (*body)(int socket, void *data), void *data,
		   struct rk_error *err)
{
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return rk_fail(err, RK_EIO, "cannot make a socket: %s", strerror(errno));
	fflush(NULL);
	if ((pid = fork()) == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		close(ends[0]);
		body(ends[1], data);
		_exit(0);
	}
	if (pid < 0)
		rk_error_set(err, "cannot start a process: %s", strerror(errno));
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return RK_EIO;
	}
	*child = (struct rk_child){pid, ends[0]};
	return 0;
}

int rk_child_stop(struct rk_child *child)
{
	int status = 0;

	if (!child->pid)
		return 0;
	kill(child->pid, SIGKILL);
	close(child->socket);
	while (waitpid(child->pid, &status, 0) < 0 && errno == EINTR)
		continue;
	*child = (struct rk_child){0};
	return status;
}

bool rk_detach(int output, int errors)
{
	setpgid(0, 0);
	return dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) >= 0 &&
	       dup2(output, STDOUT_FILENO) >= 0 && dup2(errors, STDERR_FILENO) >= 0;
}

bool rk_send(int socket, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = send(socket, (const char *)data + done, size - done, MSG_NOSIGNAL);

		if (count >= 0)
			done += (size_t)count;
		else if (errno != EINTR)
			return false;
	}
	return true;
}

static bool becomes_readable(int socket, double seconds)
{
	struct pollfd wanted = {socket, POLLIN};
	double deadline = rk_now() + seconds;

	while (seconds > 0) {
		if (poll(&wanted, 1, (int)(RK_MIN(seconds, 60) * 1000) + 1) > 0)
			return true;
		seconds = deadline - rk_now();
	}
	return false;
}

int rk_receive(int socket, void *data, size_t size, double seconds)
{
	if (seconds > 0 && !becomes_readable(socket, seconds))
		return RK_ETIMEOUT;
	for (size_t done = 0; done < size;) {
		ssize_t count = recv(socket, (char *)data + done, size - done, 0);

		if (count > 0)
			done += (size_t)count;
		else if (count == 0 || errno != EINTR)
			return RK_EIO;
	}
	return 0;
}
