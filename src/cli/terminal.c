/* Messages and the progress line, which share stderr. */
#include "cli/cli.h"

#include "base/io.h"

#include <stdarg.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define REDRAW_SECONDS 0.1
#define ERASE_LINE "\033[K"

static bool is_showing;

void rk_progress_clear(void)
{
	if (is_showing)
		fputs(ERASE_LINE, stderr);
	is_showing = false;
}

void rk_say(const char *format, ...)
{
	char text[2 * RK_MESSAGE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	rk_make_printable(text, "\n");
	rk_progress_clear();
	fprintf(stderr, "rekern: %s\n", text);
}

/* The cursor goes back to the start, so that whatever is printed next writes over the line. */
void rk_progress(const char *format, ...)
{
	static double last_drawn;
	const char *terminal = getenv("TERM");
	struct winsize window = {0};
	struct rk_line line;
	va_list args;

	if (rk_now() - last_drawn < REDRAW_SECONDS || (terminal && rk_streq(terminal, "dumb")) ||
	    ioctl(STDERR_FILENO, TIOCGWINSZ, &window) < 0)
		return;
	last_drawn = rk_now();
	va_start(args, format);
	vsnprintf(line.text, sizeof line.text, format, args);
	va_end(args);
	fprintf(stderr, ERASE_LINE "%.*s\r", window.ws_col ? window.ws_col - 1 : 79, line.text);
	is_showing = true;
}
