#include "speed/log_file.h"

#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHUNK 65536
#define LONGEST_LINE 16384
/* So many reads at most in a poll of a pipe, which a fast writer could otherwise keep for ever. */
#define MOST_READS 64
#define NO_CONVERTER ((iconv_t)(-1))

enum escape {
	NO_ESCAPE,
	AFTER_ESCAPE,
	IN_SEQUENCE
};

/* What starts afresh with a new file. */
struct text {
	off_t offset;
	bool has_encoding;
	enum escape escape;
	size_t lines;
	char previous;
	size_t length;
	char line[LONGEST_LINE];
	size_t held; /* bytes that are no whole character yet */
	char bytes[CHUNK];
};

struct rk_log_file {
	struct rk_log *log;
	const char *path;
	int fd;
	iconv_t converter; /* from UTF-16 */
	uint64_t arrival;
	struct text text;
};

static void end_line(struct rk_log_file *file)
{
	struct text *text = &file->text;

	text->line[text->length] = '\0';
	if (text->length)
		rk_log_add_line(file->log, text->line,
				(struct rk_log_row){text->lines + 1, file->arrival});
	text->length = 0;
	text->escape = NO_ESCAPE;
}

/* A progress bar goes back with a carriage return or with backspaces, which end a line too. */
static void add_byte(struct rk_log_file *file, char byte)
{
	struct text *text = &file->text;

	if (byte == '\n' || byte == '\r' || byte == '\b') {
		end_line(file);
		text->lines += byte == '\r' || (byte == '\n' && text->previous != '\r');
	} else if (byte == '\033') {
		text->escape = AFTER_ESCAPE;
	} else if (text->escape == AFTER_ESCAPE) {
		text->escape = byte == '[' || byte == '(' ? IN_SEQUENCE : NO_ESCAPE;
	} else if (text->escape == IN_SEQUENCE) {
		text->escape = byte >= '@' ? NO_ESCAPE : IN_SEQUENCE;
	} else if (((uint8_t)byte >= ' ' || byte == '\t') && text->length < LONGEST_LINE - 1) {
		text->line[text->length++] = byte;
	}
	text->previous = byte;
}

static bool is_utf16(const char *start)
{
	return memcmp(start, "\xff\xfe", 2) == 0 || memcmp(start, "\xfe\xff", 2) == 0;
}

/* Returns the length of the byte order mark. */
static size_t find_encoding(struct rk_log_file *file)
{
	const char *bytes = file->text.bytes;

	file->text.has_encoding = true;
	if (is_utf16(bytes))
		file->converter = iconv_open("UTF-8", "UTF-16");
	return memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

/* Leaves half a character for the next time, and skips a wrong one. */
static void convert(struct rk_log_file *file, char **bytes, size_t *left)
{
	while (*left >= 2) {
		char plain[4096], *end = plain;
		size_t room = sizeof plain;
		int problem =
			iconv(file->converter, bytes, left, &end, &room) == SIZE_MAX ? errno : 0;

		for (const char *at = plain; at < end; at++)
			add_byte(file, *at);
		if (problem == EINVAL)
			return;
		if (problem == EILSEQ) {
			*bytes += 2;
			*left -= 2;
		}
	}
}

static void decode(struct rk_log_file *file)
{
	struct text *text = &file->text;
	size_t mark = text->has_encoding ? 0 : find_encoding(file);
	char *bytes = text->bytes + mark;

	text->held -= mark;
	if (file->converter != NO_CONVERTER)
		convert(file, &bytes, &text->held);
	else
		for (; text->held; text->held--)
			add_byte(file, *bytes++);
	memmove(text->bytes, bytes, text->held);
}

/* By its share of control codes. Zeros are not counted, since a truncated log can have holes. */
static bool is_binary(const char *bytes, size_t size)
{
	size_t codes = 0;

	if (size < 256 || is_utf16(bytes))
		return false;
	for (size_t i = 0; i < size; i++)
		codes += (uint8_t)bytes[i] < ' ' && bytes[i] && !strchr("\b\t\n\r\033", bytes[i]);
	return codes > size / 25;
}

/* Returns 1 when it has read something, and 0 at the end. */
static int read_chunk(struct rk_log_file *file, struct rk_error *err)
{
	struct text *text = &file->text;
	ssize_t size =
		TEMP_FAILURE_RETRY(read(file->fd, text->bytes + text->held, CHUNK - text->held));

	if (size < 0)
		return rk_fail(err, RK_EIO, "cannot read %s: %s", file->path, strerror(errno));
	if (text->offset == 0 && is_binary(text->bytes, (size_t)size))
		return rk_fail(
			err, RK_EINVALID,
			"%s is not text; unpack a packed log, and give a trace without --log",
			file->path);
	text->offset += size;
	text->held += (size_t)size;
	if (text->offset >= 3)
		decode(file);
	return file->log->failed ? rk_no_memory(err) : size > 0;
}

int rk_log_file_read(struct rk_log_file *file, struct rk_error *err)
{
	int rc;

	while ((rc = read_chunk(file, err)) > 0)
		continue;
	return rc;
}

static void end_text(struct rk_log_file *file)
{
	end_line(file);
	if (file->converter != NO_CONVERTER)
		iconv_close(file->converter);
	file->converter = NO_CONVERTER;
	memset(&file->text, 0, sizeof file->text);
}

static int poll_pipe(struct rk_log_file *file, struct rk_error *err)
{
	struct pollfd request = {file->fd, POLLIN};
	int rc = 1;

	for (int i = 0; rc > 0 && i < MOST_READS && poll(&request, 1, 0) > 0; i++)
		rc = read_chunk(file, err);
	return RK_MIN(rc, 0);
}

/* Opens the file that now has the name, if that is another one. */
static bool follow_name(struct rk_log_file *file, const struct stat *own)
{
	struct stat named;
	int fd;

	if (rk_streq(file->path, "-") || stat(file->path, &named) < 0 || !S_ISREG(named.st_mode) ||
	    (named.st_ino == own->st_ino && named.st_dev == own->st_dev) ||
	    (fd = open(file->path, O_RDONLY | O_CLOEXEC)) < 0)
		return false;
	end_text(file);
	close(file->fd);
	file->fd = fd;
	return true;
}

int rk_log_file_poll(struct rk_log_file *file, uint64_t arrival, struct rk_error *err)
{
	struct stat own;
	int rc;

	file->arrival = arrival;
	if (fstat(file->fd, &own) < 0 || !S_ISREG(own.st_mode))
		return poll_pipe(file, err);
	if (own.st_size < file->text.offset) {
		end_text(file);
		lseek(file->fd, 0, SEEK_SET);
	}
	if ((rc = rk_log_file_read(file, err)) < 0 || !follow_name(file, &own))
		return rc;
	return rk_log_file_read(file, err);
}

int rk_log_file_open(struct rk_log_file **out, struct rk_log *log, const char *path,
		     struct rk_error *err)
{
	int fd = rk_streq(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				     : open(path, O_RDONLY | O_CLOEXEC);
	struct rk_log_file *file;

	if (fd < 0)
		return rk_fail(err, RK_EIO, "cannot open %s: %s", path, strerror(errno));
	if (!(file = calloc(1, sizeof *file))) {
		close(fd);
		return rk_no_memory(err);
	}
	file->log = log;
	file->path = path;
	file->fd = fd;
	file->converter = NO_CONVERTER;
	*out = file;
	return 0;
}

void rk_log_file_close(struct rk_log_file *file)
{
	if (!file)
		return;
	end_text(file);
	close(file->fd);
	free(file);
}
