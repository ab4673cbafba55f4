#include "job/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#define MAX_KEPT_BYTES (32 * RK_MIB)
#define MAX_KEPT_LINE 2048
/* Far more, so that a secret is whole when it is looked for. */
#define MAX_LINE 65536
/* For the output of processes that outlive the command. */
#define LINGER_SECONDS 0.1
#define MAX_LINGER_SECONDS 2

static bool is_same_place(int a, int b)
{
	struct stat first;
	struct stat second;

	return a == b || (fstat(a, &first) == 0 && fstat(b, &second) == 0 &&
			  first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

static void copy_window_size(const struct rk_channel *channel)
{
	struct winsize size;

	if (ioctl(channel->target, TIOCGWINSZ, &size) == 0)
		ioctl(channel->source, TIOCSWINSZ, &size);
}

/* The real terminal turns line ends into what it needs, so this one must not. */
static bool open_terminal(struct rk_channel *channel)
{
	int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);

	if (master < 0)
		return false;
	if (unlockpt(master) < 0 || !ptsname(master) ||
	    (channel->sink = open(ptsname(master), O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0) {
		close(master);
		return false;
	}
	channel->source = master;
	if (tcgetattr(channel->target, &channel->real_mode) == 0) {
		channel->mode = channel->real_mode;
		channel->mode.c_oflag &= ~OPOST;
		channel->is_terminal = tcsetattr(master, TCSANOW, &channel->mode) == 0 &&
				       tcgetattr(master, &channel->mode) == 0;
	}
	copy_window_size(channel);
	return true;
}

/* curses sets the mode of its output, and means the terminal that it reads from. */
static void copy_mode(struct rk_channel *channel)
{
	struct termios mode = channel->mode;

	if (!channel->is_terminal || tcgetattr(channel->source, &mode) < 0 ||
	    (mode.c_iflag == channel->mode.c_iflag && mode.c_oflag == channel->mode.c_oflag &&
	     mode.c_lflag == channel->mode.c_lflag))
		return;
	channel->mode = mode;
	mode.c_oflag |= channel->real_mode.c_oflag & OPOST;
	channel->has_set_mode |= tcsetattr(channel->target, TCSANOW, &mode) == 0;
}

int rk_relay_open(struct rk_relay *relay, const int targets[2], struct rk_error *err)
{
	size_t wanted = is_same_place(targets[0], targets[1]) ? 1 : 2;

	while (relay->count < wanted) {
		struct rk_channel *channel = &relay->channels[relay->count];
		struct stat status;
		int ends[2];

		*channel = (struct rk_channel){.target = targets[relay->count]};
		if (!isatty(channel->target) || !open_terminal(channel)) {
			if (pipe2(ends, O_CLOEXEC) < 0 || fstat(ends[0], &status) < 0)
				return rk_fail(err, RK_EIO, "cannot make a pipe: %s",
					       strerror(errno));
			channel->source = ends[0];
			channel->sink = ends[1];
			relay->session->pipes[relay->count] = status.st_ino;
		}
		relay->count++;
	}
	return 0;
}

static void close_once(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

void rk_relay_close_sinks(struct rk_relay *relay)
{
	for (size_t i = 0; i < relay->count; i++)
		close_once(&relay->channels[i].sink);
}

static uint64_t cost_of(const struct rk_entry *line)
{
	return line->data.size + sizeof *line;
}

/* Until the job ends, the journal has nothing but these lines. */
static void drop_older_half(struct rk_relay *relay)
{
	struct rk_journal rest = {0};

	RK_EACH(line, &relay->journal->entries) {
		if (relay->kept_bytes > MAX_KEPT_BYTES / 2)
			relay->kept_bytes -= cost_of(line);
		else if (!rk_journal_add(&rest, *line))
			relay->session->journal_is_short = true;
	}
	rk_journal_free(relay->journal);
	*relay->journal = rest;
}

/* What is printed last goes with the last steps, so --last makes room for it. */
static void add_line(struct rk_relay *relay, struct rk_entry line)
{
	static const char cut[] = "(rekern has kept no more of the output; see --last)";
	bool fits = relay->kept_bytes + cost_of(&line) < MAX_KEPT_BYTES;

	if (!fits && relay->session->last_steps) {
		drop_older_half(relay);
	} else if (!fits) {
		relay->is_full = true;
		line.data = (struct rk_bytes){(const uint8_t *)cut, strlen(cut)};
	}
	if (rk_journal_add(relay->journal, line))
		relay->kept_bytes += cost_of(&line);
	else
		relay->session->journal_is_short = true;
}

static void end_line(struct rk_relay *relay, struct rk_channel *channel)
{
	const char *text = rk_scrub(relay->secrets, rk_buf_text(&channel->line));
	struct rk_bytes data = {(const uint8_t *)text, strnlen(text, MAX_KEPT_LINE)};

	if (data.size && !relay->is_full)
		add_line(relay, (struct rk_entry){RK_ENTRY_OUTPUT, .time = channel->time,
						  .number = relay->lines++, .data = data});
	rk_buf_clear(&channel->line);
}

/* A carriage return ends a line too, as progress bars use it. */
static void keep(struct rk_relay *relay, struct rk_channel *channel, const char *text, size_t size,
		 uint64_t time)
{
	for (size_t at = 0; at < size && !relay->is_full; at++) {
		size_t length = strcspn(text + at, "\r\n");

		if (length && channel->line.size < MAX_LINE) {
			rk_buf_add(&channel->line, text + at, length);
			channel->time = time;
		}
		if ((at += length) < size)
			end_line(relay, channel);
	}
}

/* A target that someone else has made non-blocking is waited for. */
static bool pass_on(int target, const char *text, size_t size)
{
	for (size_t done = 0; target >= 0 && done < size;) {
		ssize_t count = write(target, text + done, size - done);

		if (count < 0 && errno != EINTR && errno != EAGAIN)
			return false;
		if (count < 0)
			poll(&(struct pollfd){target, POLLOUT}, 1, -1);
		done += RK_MAX(count, 0);
	}
	return true;
}

/* When the reader goes away, the program finds its output closed, as it would without rekern. */
static void take(struct rk_relay *relay, struct rk_channel *channel)
{
	static char text[64 * RK_KIB + 1];
	uint64_t time;
	ssize_t count;

	relay->session->relaying = true;
	count = TEMP_FAILURE_RETRY(read(channel->source, text, sizeof text - 1));
	time = rk_session_time(relay->session);
	relay->session->relaying = false;
	if (count > 0) {
		text[count] = '\0';
		keep(relay, channel, text, count, time);
		copy_window_size(channel);
	}
	if (count > 0 && pass_on(channel->target, text, count))
		return;
	/* A terminal tells of its end by an error. */
	if (count < 0 && !channel->is_terminal)
		relay->write_error = errno;
	if (count > 0 && errno != EPIPE) {
		relay->write_error = errno;
		return;
	}
	close_once(&channel->source);
}

bool rk_relay_pump(struct rk_relay *relay, int other, double seconds)
{
	struct pollfd waits[3] = {{other, POLLIN}};
	bool any = false;

	for (size_t i = 0; i < relay->count; i++)
		waits[i + 1] = (struct pollfd){relay->channels[i].source, POLLIN};
	poll(waits, relay->count + 1, (int)(seconds * 1000));
	for (size_t i = 0; i < relay->count; i++) {
		copy_mode(&relay->channels[i]);
		if (waits[i + 1].revents)
			take(relay, &relay->channels[i]);
		any |= waits[i + 1].revents != 0;
	}
	return any;
}

static bool is_open(const struct rk_relay *relay)
{
	for (size_t i = 0; i < relay->count; i++)
		if (relay->channels[i].source >= 0)
			return true;
	return false;
}

/* A process in the background would otherwise die of its next line. */
static void leave_behind(struct rk_relay *relay)
{
	if (!is_open(relay) || fork() != 0)
		return;
	/* It must not hold a pipe that its channels do not need. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fd != relay->channels[0].target &&
		    fd != relay->channels[relay->count - 1].target)
			close(fd);
	sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
	relay->is_full = true;
	while (is_open(relay))
		rk_relay_pump(relay, -1, 60);
	_exit(0);
}

/* The first reads empty the pipes, however slowly the targets take that. */
void rk_relay_close(struct rk_relay *relay)
{
	double deadline = rk_now() + MAX_LINGER_SECONDS;

	rk_relay_close_sinks(relay);
	for (int reads = 0; is_open(relay) && (reads < 32 || rk_now() < deadline); reads++)
		if (!rk_relay_pump(relay, -1, LINGER_SECONDS))
			break;
	leave_behind(relay);
	for (; relay->count; relay->count--) {
		struct rk_channel *channel = &relay->channels[relay->count - 1];

		if (channel->has_set_mode)
			tcsetattr(channel->target, TCSANOW, &channel->real_mode);
		end_line(relay, channel);
		rk_buf_free(&channel->line);
		close_once(&channel->source);
	}
}
