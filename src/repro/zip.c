#include "repro/zip.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_MEMBERS 64
/* What a zip may unpack to. Traces are compressed already, so ours stay far below that. */
#define FREE_BYTES (64 * RK_MIB)
#define MAX_EXPANSION 20

bool rk_is_zip(const char *path)
{
	struct stat status;
	char magic[2] = "";
	int fd;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
	    (fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
		return false;
	rk_read_at(fd, magic, sizeof magic, 0);
	close(fd);
	return memcmp(magic, "PK", sizeof magic) == 0;
}

static int damaged(const struct rk_zip *zip, const char *cause, struct rk_error *err)
{
	return rk_fail(err, RK_EDAMAGED, "%s is a damaged zip (%s). Download it again", zip->path,
		       cause);
}

static bool is_plain_name(const char *name)
{
	return name[0] && !strpbrk(name, "/\\:") && !rk_streq(name, "..");
}

static int check_members(const struct rk_zip *zip, uint64_t packed, struct rk_error *err)
{
	zip_int64_t count = zip_get_num_entries(zip->archive, 0);
	uint64_t room = FREE_BYTES + MAX_EXPANSION * packed;
	zip_stat_t member;

	if (count > MAX_MEMBERS)
		return rk_fail(
			err, RK_EINVALID,
			"%s holds over %d files, so it is no reproducer. 'rekern report' makes "
			"one",
			zip->path, MAX_MEMBERS);
	for (zip_int64_t i = 0; i < count; i++) {
		if (zip_stat_index(zip->archive, i, 0, &member) < 0)
			return damaged(zip, zip_strerror(zip->archive), err);
		if (!is_plain_name(member.name))
			return rk_fail(
				err, RK_EINVALID,
				"%s is refused, since it holds the path '%.200s', and rekern "
				"writes only plain names. Do not unpack it; ask for the zip as "
				"'rekern report' wrote it",
				zip->path, member.name);
		if (member.size > room)
			return rk_fail(
				err, RK_EINVALID,
				"%s is refused, since its %s would unpack to over %s. Do not "
				"unpack it; ask for the zip as 'rekern report' wrote it",
				zip->path, rk_size_label(packed).text,
				rk_size_label(FREE_BYTES + MAX_EXPANSION * packed).text);
		room -= member.size;
	}
	return 0;
}

int rk_zip_open(struct rk_zip *zip, const char *path, struct rk_error *err)
{
	struct stat status;
	zip_error_t error;
	int code = 0;
	int rc;

	*zip = (struct rk_zip){zip_open(path, ZIP_RDONLY, &code), path};
	if (zip->archive && stat(path, &status) == 0)
		return check_members(zip, status.st_size, err);
	zip_error_init_with_code(&error, code);
	rc = damaged(zip, zip_error_strerror(&error), err);
	zip_error_fini(&error);
	return rc;
}

/* The size that a zip states is not trusted either. */
static int copy_out(int fd, const struct rk_zip *zip, zip_file_t *file, uint64_t stated,
		    struct rk_error *err)
{
	uint8_t block[RK_CHUNK_SIZE];
	zip_int64_t size;

	while ((size = zip_fread(file, block, sizeof block)) > 0) {
		if ((uint64_t)size > stated)
			return rk_fail(
				err, RK_EINVALID,
				"%s is refused, since it unpacks to more than it says. Do not "
				"unpack it; ask for the zip as 'rekern report' wrote it",
				zip->path);
		stated -= size;
		if (!rk_write_all(fd, block, size))
			return rk_fail(err, RK_EIO,
				       "cannot unpack %s: %s. Set TMPDIR to a folder with room",
				       zip->path, strerror(errno));
	}
	return size < 0 ? damaged(zip, zip_file_strerror(file), err) : 0;
}

int rk_zip_extract(const struct rk_zip *zip, const char *name, struct rk_error *err)
{
	zip_stat_t member;
	zip_file_t *file;
	int fd;
	int rc;

	if (zip_stat(zip->archive, name, 0, &member) < 0)
		return rk_fail(
			err, RK_EINVALID,
			"%s has no %s, so it is no reproducer. If it holds a trace, unpack it",
			zip->path, name);
	if (!(file = zip_fopen_index(zip->archive, member.index, 0)))
		return damaged(zip, zip_strerror(zip->archive), err);
	rc = fd = rk_scratch_file(err);
	if (fd >= 0 && (rc = copy_out(fd, zip, file, member.size, err)) < 0)
		close(fd);
	zip_fclose(file);
	return rc < 0 ? rc : fd;
}

void rk_zip_close(struct rk_zip *zip)
{
	if (zip->archive)
		zip_discard(zip->archive);
	zip->archive = NULL;
}

static zip_source_t *source_of(zip_t *archive, const struct rk_zip_member *member)
{
	zip_source_t *source;
	FILE *file;

	if (member->text)
		return zip_source_buffer(archive, member->text, strlen(member->text), 0);
	if (!(file = fdopen(fcntl(rk_trace_descriptor(member->trace), F_DUPFD_CLOEXEC, 0), "r")))
		return NULL;
	rewind(file);
	source = zip_source_filep(archive, file, 0,
				  (zip_int64_t)rk_trace_summary(member->trace)->bytes);
	if (!source)
		fclose(file);
	return source;
}

static bool add_member(zip_t *archive, const struct rk_zip_member *member)
{
	zip_source_t *source = source_of(archive, member);
	zip_int64_t index = source ? zip_file_add(archive, member->name, source, 0) : -1;

	if (index < 0)
		zip_source_free(source);
	return index >= 0 &&
	       zip_file_set_external_attributes(archive, index, 0, ZIP_OPSYS_UNIX,
						(zip_uint32_t)(S_IFREG | 0644) << 16) == 0;
}

int rk_zip_write(const char *path, const struct rk_zip_member *members, size_t count,
		 struct rk_error *err)
{
	zip_t *archive = zip_open(path, ZIP_CREATE | ZIP_TRUNCATE, NULL);
	bool ok = archive;

	for (size_t i = 0; ok && i < count; i++)
		ok = add_member(archive, &members[i]);
	if (ok && zip_close(archive) == 0)
		return 0;
	rk_error_set(err, "cannot write %s: %s", path,
		     archive ? zip_strerror(archive) : strerror(errno));
	if (archive)
		zip_discard(archive);
	return RK_EIO;
}
