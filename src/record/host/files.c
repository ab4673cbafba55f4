/* Notes each data file that a process opens for reading, with its hash at that moment. */
#include "record/host/host.h"

#include "base/environment.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* clang-format off */
static const char *const system_folders[] = {
	"/bin/", "/etc/", "/lib/", "/lib64/", "/proc/", "/run/user/", "/run/secrets/", "/sys/", "/usr/bin/", "/usr/include/",
	"/usr/lib/", "/usr/lib64/", "/usr/local/cuda", "/usr/local/lib/", "/usr/share/", "/var/cache/", NULL};
static const char *const code_folders[] = {"/site-packages/", "/dist-packages/", "/lib/python", "/share/locale/",
					   "/share/terminfo/", "/share/openmpi/", NULL};
/* Code, and what may hold a secret: the hash of a short one can be guessed. */
static const char *const other_names[] = {
	".a", ".cu", ".cubin", ".cuh", ".fatbin", ".h", ".o", ".ptx", ".py", ".pyc", ".sh", ".so",
	".rekern", ".partial", "pyvenv.cfg", "openssl.cnf", ".crt", ".env", ".key", ".pem", "token", "stored_tokens", NULL};
static const char *const secret_words[] = {"credential", "passw", "secret", "apikey", "api_key", NULL};
static const char *const hidden_data[] = {"../", "./", ".cache/", ".data/", ".keras/", ".local/", ".torch/", NULL};
/* clang-format on */

static bool contains(const char *text, const char *part)
{
	return strcasestr(text, part);
}

static bool fits_any(bool (*fits)(const char *, const char *), const char *text,
		     const char *const *parts)
{
	for (; *parts; parts++)
		if (fits(text, *parts))
			return true;
	return false;
}

/* Settings, keys and the caches of compilers are in hidden folders. */
static bool is_hidden(const char *path)
{
	for (const char *at = strstr(path, "/."); at; at = strstr(at + 1, "/."))
		if (!fits_any(rk_starts_with, at + 1, hidden_data))
			return true;
	return false;
}

/* Where the working folder itself lies does not matter. */
static bool is_data(const char *path, const struct rk_session *session)
{
	size_t length = strlen(session->folder);
	bool is_inside = strncmp(path, session->folder, length) == 0 && path[length] == '/';
	const char *rest = is_inside ? path + length : path;

	return (is_inside || !fits_any(rk_starts_with, path, system_folders)) && !is_hidden(rest) &&
	       !fits_any(contains, rest, code_folders) && !strstr(basename(path), ".so.") &&
	       !fits_any(rk_ends_with, path, other_names) &&
	       !fits_any(contains, basename(path), secret_words) &&
	       !rk_ends_with(path, "/" RK_FACTS_FILE) &&
	       !(rk_starts_with(path, session->trace_stem) && strstr(path, ".partial"));
}

/* As the program spelled it, with no link followed. */
static bool make_absolute(char whole[PATH_MAX], int folder_fd, const char *path)
{
	struct rk_label link;
	ssize_t length = 0;

	if (path[0] != '/' && folder_fd == AT_FDCWD) {
		length = getcwd(whole, PATH_MAX) ? (ssize_t)strlen(whole) : -1;
	} else if (path[0] != '/') {
		snprintf(link.text, sizeof link.text, "/proc/self/fd/%d", folder_fd);
		length = readlink(link.text, whole, PATH_MAX);
	}
	if (length < 0 || length + strlen(path) + 2 > PATH_MAX)
		return false;
	if (length > 1)
		whole[length++] = '/';
	stpcpy(whole + length, path);
	return true;
}

/* Once for a rank, however many workers read it in however many epochs. */
static bool is_new(const struct stat *file, struct rk_session *session)
{
	uint64_t facts[] = {file->st_dev,	  file->st_ino,		 file->st_size,
			    file->st_mtim.tv_sec, file->st_mtim.tv_nsec, rk_own_rank().rank};
	uint64_t key = rk_hash_bytes(facts, sizeof facts).low | 1;

	for (uint64_t i = key / 2; session->input_files < RK_MAX_INPUT_FILES; i++) {
		uint64_t found = 0;

		if (atomic_compare_exchange_strong(&session->seen_files[i % RK_FILE_SLOTS], &found,
						   key))
			return ++session->input_files;
		if (found == key)
			return false;
	}
	session->journal_is_short = true;
	return false;
}

static bool is_after(struct timespec a, struct timespec b)
{
	return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

static void note_input(struct rk_session *session, int fd, int folder_fd, const char *path,
		       bool can_write)
{
	struct rk_entry entry = {RK_ENTRY_FILE};
	char whole[PATH_MAX];
	struct stat file;
	bool is_made;

	if (!make_absolute(whole, folder_fd, path) || !is_data(whole, session) ||
	    fstat(fd, &file) < 0 || !S_ISREG(file.st_mode))
		return;
	is_made = is_after(file.st_ctim, session->started);
	if ((is_made && can_write) || !is_new(&file, session) ||
	    !rk_hash_file(&entry.hash, fd, file.st_size))
		return;
	entry.name = whole;
	entry.number = file.st_size;
	entry.data = (struct rk_bytes){(const uint8_t *)"w", is_made};
	rk_host_note(entry);
}

static int opened(int fd, int folder_fd, const char *path, int flags)
{
	struct rk_session *session = fd < 0 ? NULL : rk_host_session();
	int before = errno;

	if (!session || session->stop)
		return fd;
	rk_note_opened_device(fd, path);
	if (flags & O_CREAT)
		rk_note_new_file(path);
	/* Hashing a file would pass for the program's own wait for its input. */
	if (!session->is_timing && (flags & O_ACCMODE) != O_WRONLY &&
	    !(flags & (O_TRUNC | O_DIRECTORY | O_PATH)))
		note_input(session, fd, folder_fd, path, flags & O_RDWR);
	errno = before;
	return fd;
}

static int open_at(int folder_fd, const char *path, int flags, mode_t mode)
{
	static void *_Atomic found;
	int (*real)(int, const char *, int, ...) = rk_next_if_started(&found, "openat");
	long fd = real ? real(folder_fd, path, flags, mode)
		       : rk_system_call(SYS_openat, folder_fd, (long)path, flags, mode, 0, 0);

	return opened((int)fd, folder_fd, path, flags);
}

/* On x86-64 a variadic argument arrives as any other does, and is ignored when it was not given. */
#define OPENS(symbol, params, folder_fd, mode)                \
	RK_EXPORT(int, symbol, params)                        \
	{                                                     \
		return open_at(folder_fd, path, flags, mode); \
	}

/* clang-format off */
OPENS(open, (const char *path, int flags, mode_t mode), AT_FDCWD, mode)
OPENS(open64, (const char *path, int flags, mode_t mode), AT_FDCWD, mode)
OPENS(__open_2, (const char *path, int flags), AT_FDCWD, 0)
OPENS(__open64_2, (const char *path, int flags), AT_FDCWD, 0)
OPENS(openat, (int folder_fd, const char *path, int flags, mode_t mode), folder_fd, mode)
OPENS(openat64, (int folder_fd, const char *path, int flags, mode_t mode), folder_fd, mode)
OPENS(__openat_2, (int folder_fd, const char *path, int flags), folder_fd, 0)
OPENS(__openat64_2, (int folder_fd, const char *path, int flags), folder_fd, 0)
/* clang-format on */

static FILE *opened_stream(FILE *file, const char *path, const char *mode)
{
	int reading = strchr(mode, '+') ? O_RDWR : O_RDONLY;

	if (file && path)
		opened(file->_fileno, AT_FDCWD, path,
		       mode[0] == 'r' ? reading : O_WRONLY | O_CREAT);
	return file;
}

#define OPENS_STREAM(symbol, params, args)                              \
	RK_EXPORT(FILE *, symbol, params)                               \
	{                                                               \
		return opened_stream(RK_NEXT(symbol) args, path, mode); \
	}

/* clang-format off */
OPENS_STREAM(fopen, (const char *path, const char *mode), (path, mode))
OPENS_STREAM(fopen64, (const char *path, const char *mode), (path, mode))
OPENS_STREAM(freopen, (const char *path, const char *mode, FILE *file), (path, mode, file))
OPENS_STREAM(freopen64, (const char *path, const char *mode, FILE *file), (path, mode, file))
/* clang-format on */
