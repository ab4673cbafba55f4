/*
 * A library to preload, which makes a chosen call fail. It counts every call of a process named
 * rekern. In any other it counts those from rekern's libraries, but for the CPU device.
 * With $FAULTS_FREE_BYTES, every disk has that much room.
 */
#include "tests/programs/faults.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's own names */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static struct fault_plan *plan;

__attribute__((constructor)) static void read_plan(void)
{
	const char *path = getenv("FAULTS_PLAN");
	int fd = path ? (int)syscall(SYS_openat, AT_FDCWD, path, O_RDWR) : -1;

	if (fd < 0)
		return;
	plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
}

/* The recorder is loaded through a link. */
static bool is_ours(const void *caller)
{
	char path[4096];
	Dl_info library;

	if (strcmp(program_invocation_short_name, "rekern") == 0)
		return true;
	if (!dladdr(caller, &library))
		return false;
	memset(path, 0, sizeof path);
	return strstr(library.dli_fname, "librekern.so") ||
	       (readlink(library.dli_fname, path, sizeof path - 1) > 0 && strstr(path, "/record/"));
}

static bool strikes(enum fault_kind kind, const void *caller, int error)
{
	int before = errno;
	bool counts = plan && plan->kind == kind && is_ours(caller);
	unsigned call = counts ? ++plan->calls : 0;
	bool fails = counts && plan->at && (plan->is_lasting ? call >= plan->at : call == plan->at);

	errno = fails ? error : before;
	return fails;
}

#define STRIKES(kind, error) strikes(kind, __builtin_return_address(0), error)
/* rekern's messages must get through. */
#define BREAKS(fd, error) \
	((fd) != STDERR_FILENO && (STRIKES(FAULT_IO, error) || STRIKES(FAULT_INTERRUPTION, EINTR)))
#define PART_OF(size) ((size) > 1 && STRIKES(FAULT_SHORT_COUNT, errno) ? (size) / 2 : (size))

/* rekern asks NVIDIA's libraries for their versions, and they allocate without end as they load. */
void *dlopen(const char *name, int flags)
{
	void *(*real)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");
	struct fault_plan *kept = plan;
	void *library;

	plan = name && strstr(name, "libcuda.so") ? plan : NULL;
	library = real(name, flags);
	plan = kept;
	return library;
}

/* glibc 2.36 crashes when an allocation fails while it first reads nsswitch.conf. */
struct passwd *getpwuid(uid_t user)
{
	struct passwd *(*real)(uid_t) = dlsym(RTLD_NEXT, "getpwuid");
	struct fault_plan *kept = plan;
	struct passwd *entry;

	plan = NULL;
	entry = real(user);
	plan = kept;
	return entry;
}

void *malloc(size_t size)
{
	return STRIKES(FAULT_MEMORY, ENOMEM) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	return STRIKES(FAULT_MEMORY, ENOMEM) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
	return STRIKES(FAULT_MEMORY, ENOMEM) ? NULL : __libc_realloc(old, size);
}

void *reallocarray(void *old, size_t count, size_t size)
{
	if (__builtin_mul_overflow(count, size, &size) || STRIKES(FAULT_MEMORY, ENOMEM))
		return NULL;
	return __libc_realloc(old, size);
}

char *strdup(const char *text)
{
	char *copy = STRIKES(FAULT_MEMORY, ENOMEM) ? NULL : __libc_malloc(strlen(text) + 1);

	return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

ssize_t read(int fd, void *to, size_t size)
{
	return BREAKS(fd, EIO) ? -1 : syscall(SYS_read, fd, to, size);
}

ssize_t pread(int fd, void *to, size_t size, off_t offset)
{
	return BREAKS(fd, EIO) ? -1 : syscall(SYS_pread64, fd, to, PART_OF(size), offset);
}

ssize_t write(int fd, const void *from, size_t size)
{
	return BREAKS(fd, ENOSPC) ? -1 : syscall(SYS_write, fd, from, PART_OF(size));
}

ssize_t writev(int fd, const struct iovec *parts, int count)
{
	if (BREAKS(fd, ENOSPC))
		return -1;
	if (STRIKES(FAULT_SHORT_COUNT, errno))
		return syscall(SYS_write, fd, parts[0].iov_base, parts[0].iov_len / 2);
	return syscall(SYS_writev, fd, parts, count);
}

int open(const char *path, int flags, ...)
{
	va_list args;
	mode_t mode;

	va_start(args, flags);
	mode = flags & O_CREAT ? va_arg(args, mode_t) : 0;
	va_end(args);
	return STRIKES(FAULT_IO, EIO) ? -1 : (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

FILE *fopen(const char *path, const char *mode)
{
	FILE *(*next)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen");

	return STRIKES(FAULT_IO, EIO) ? NULL : next(path, mode);
}

/* The writes of a stream cannot be reached. What they have lost shows here. */
int fclose(FILE *file)
{
	int (*next)(FILE *) = dlsym(RTLD_NEXT, "fclose");
	bool fails = fileno(file) >= 0 && STRIKES(FAULT_IO, ENOSPC);
	int result = next(file);

	errno = fails ? ENOSPC : errno;
	return fails ? EOF : result;
}

int fsync(int fd)
{
	return STRIKES(FAULT_IO, EIO) ? -1 : 0;
}

int ftruncate(int fd, off_t size)
{
	return STRIKES(FAULT_IO, EIO) ? -1 : (int)syscall(SYS_ftruncate, fd, size);
}

int posix_fallocate(int fd, off_t offset, off_t size)
{
	int (*next)(int, off_t, off_t) = dlsym(RTLD_NEXT, "posix_fallocate");

	return STRIKES(FAULT_IO, ENOSPC) ? ENOSPC : next(fd, offset, size);
}

int rename(const char *from, const char *to)
{
	return STRIKES(FAULT_IO, EIO) ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int statvfs(const char *path, struct statvfs *disk)
{
	int (*next)(const char *, struct statvfs *) = dlsym(RTLD_NEXT, "statvfs");
	const char *room = getenv("FAULTS_FREE_BYTES");
	int result = next(path, disk);

	if (result == 0 && room)
		disk->f_bavail = strtoull(room, NULL, 10) / disk->f_frsize;
	return result;
}
