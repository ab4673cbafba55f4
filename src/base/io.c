#include "base/io.h"

#include "base/text.h"
#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

bool rk_write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = write(fd, (const uint8_t *)data + done, size - done);

		if (count >= 0)
			done += (size_t)count;
		else if (errno != EINTR)
			return false;
	}
	return true;
}

bool rk_read_at(int fd, void *data, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t count;

		errno = 0;
		count = pread(fd, (uint8_t *)data + done, size - done, (off_t)(offset + done));
		if (count > 0)
			done += (size_t)count;
		else if (errno != EINTR)
			return false;
	}
	return true;
}

bool rk_may_grow_to(uint64_t size)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || size <= limit.rlim_cur)
		return true;
	errno = EFBIG;
	return false;
}

int rk_read_small_file(struct rk_buf *out, const char *path, uint64_t most, struct rk_error *err)
{
	size_t start = out->size;
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	uint8_t block[16384];
	ssize_t count;
	int rc = 0;

	if (fd < 0)
		return rk_fail(err, RK_EIO, "cannot open %s: %s", path, strerror(errno));
	while (rc == 0 && (count = read(fd, block, sizeof block)) != 0) {
		if (count > 0)
			rk_buf_add(out, block, (size_t)count);
		else if (errno != EINTR)
			rc = rk_fail(err, RK_EIO, "cannot read %s: %s", path, strerror(errno));
		if (out->failed)
			rc = rk_no_memory(err);
		else if (out->size - start > most)
			rc = rk_fail(err, RK_EINVALID, "%s has over %s, which is the limit for it",
				     path, rk_size_label(most).text);
	}
	close(fd);
	return rc;
}

int rk_read_file(struct rk_buf *out, const char *path, struct rk_error *err)
{
	struct stat status = {0};

	stat(path, &status);
	return rk_read_small_file(out, path, (uint64_t)status.st_size + RK_GIB, err);
}

struct rk_path rk_draft_of(const char *path)
{
	return rk_path_of("%s.%d.new", path, (int)getpid());
}

int rk_output_open(struct rk_output *output, const char *path, struct rk_error *err)
{
	struct stat status;
	bool exists = stat(path, &status) == 0;

	*output = (struct rk_output){.name = path, .draft = rk_path_of("%s", path)};
	if (!exists || S_ISREG(status.st_mode)) {
		if (!exists || !realpath(path, output->target.text))
			output->target = output->draft;
		output->draft = rk_draft_of(output->target.text);
	}
	if (!(output->file = fopen(output->draft.text, "we")))
		return rk_fail(err, RK_EIO, "cannot write %s: %s", path, strerror(errno));
	return 0;
}

int rk_output_close(struct rk_output *output, int rc, struct rk_error *err)
{
	bool is_draft = output->target.text[0];
	bool failed = ferror(output->file);

	failed |= fclose(output->file) != 0;
	if (rc == 0)
		rc = rk_hidden_failure(err);
	if (rc == 0 &&
	    (failed || (is_draft && rename(output->draft.text, output->target.text) < 0)))
		rc = rk_fail(err, RK_EIO, "cannot write %s: %s", output->name, strerror(errno));
	if (rc < 0 && is_draft)
		unlink(output->draft.text);
	return rc;
}

int rk_replace_file(const char *path, const char *text, struct rk_error *err)
{
	struct rk_output output;
	int rc = rk_output_open(&output, path, err);

	if (rc < 0)
		return rc;
	fputs(text, output.file);
	return rk_output_close(&output, 0, err);
}

int rk_scratch_file(struct rk_error *err)
{
	const char *given = getenv("TMPDIR");
	const char *folder = given && given[0] ? given : "/tmp";
	struct rk_path path = rk_path_of("%s/rekern-XXXXXX", folder);
	int fd = mkostemp(path.text, O_APPEND | O_CLOEXEC);

	if (fd < 0)
		return rk_fail(err, RK_EIO, "cannot write in %s: %s. Set TMPDIR to another folder",
			       folder, strerror(errno));
	unlink(path.text);
	return fd;
}

uint64_t rk_nanoseconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

double rk_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
