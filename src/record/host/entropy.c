/* Keeps the seeds that a program draws or sets, and hands them back, as doc/context.md says. */
#include "record/host/host.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define CALLER rk_find_caller(__builtin_return_address(0))

/* Keys and nonces have sizes between these. Above, it is a generator's state, or data. */
#define LARGEST_SEED 8
#define LARGEST_KEY 256
#define PYTHON_HASH_SEED 24
#define PYTHON_TWISTER 2496
#define NUMPY_SEED 16
#define MAX_FD 1024
#define MEMORY_DEVICES 1

enum stream_state {
	NOT_RANDOM,
	UNREAD,
	READ_ONCE,
	READ_MORE
};

/* The descriptors that were opened on /dev/urandom or /dev/random. They may have been closed. */
static struct {
	atomic_int state;
	struct rk_entry first_draw;
} devices[MAX_FD];

/* A draw is known by its place among those of the same call, size, library and kind of thread. */
static struct rk_entry next_draw(const char *call, size_t size, struct rk_caller caller)
{
	bool is_main = rk_system_call(SYS_gettid, 0, 0, 0, 0, 0, 0) == getpid();
	uint64_t series = rk_mix(rk_hash_text(call).low + is_main, rk_mix(caller.object, size));
	atomic_uint_least64_t *drawn = rk_host_cell(series);

	return (struct rk_entry){RK_ENTRY_SEED, .name = call, .hash = {series},
				 .number = drawn ? (*drawn)++ : 0};
}

static void keep(struct rk_entry draw, void *value, size_t size)
{
	rk_recall_seed(value, size, draw.hash.low, draw.number);
	draw.data = (struct rk_bytes){value, size};
	rk_host_note(draw);
}

static bool is_watching(void)
{
	const struct rk_session *session = rk_host_session();

	return session && session->seeds != RK_SEEDS_NONE && !session->stop;
}

static bool is_own_code(struct rk_caller caller)
{
	return caller.kind == RK_CALLER_PROGRAM || caller.kind == RK_CALLER_NUMPY;
}

/* For a value that is a seed beyond doubt. */
static void set_seed(const char *call, void *value, size_t size, struct rk_caller caller)
{
	rk_end_probe(RK_USE_OTHER);
	if (is_watching() && is_own_code(caller))
		keep(next_draw(call, size, caller), value, size);
}

/* The module `random` is seeded before `tempfile` makes a twister of its own. */
static void draw_for_python(void *value, size_t size, struct rk_caller caller)
{
	struct rk_entry draw =
		next_draw(size == NUMPY_SEED ? "os.urandom" : "Python", size, caller);
	bool is_starting =
		size == PYTHON_HASH_SEED && draw.number == 0 && !getenv("PYTHONHASHSEED");

	if (size == NUMPY_SEED && rk_numpy_is_seeding())
		keep(next_draw("NumPy", size, caller), value, size);
	else if (is_starting || (size == PYTHON_TWISTER && draw.number == 0))
		keep(draw, value, size);
}

/* For bytes that the kernel has just given. */
static void draw(const char *call, void *value, long size, struct rk_caller caller)
{
	if (size <= 0 || !is_watching())
		return;
	if (caller.kind == RK_CALLER_PYTHON)
		draw_for_python(value, size, caller);
	else if (!is_own_code(caller))
		return;
	else if (size <= LARGEST_SEED || size > LARGEST_KEY ||
		 rk_host_session()->seeds == RK_SEEDS_ALL)
		keep(next_draw(call, size, caller), value, size);
	else
		rk_host_note((struct rk_entry){RK_ENTRY_KEY, .name = call, .number = size});
}

/* The generators of libc */

#define SEEDS_WITH(symbol, Result, params, args)               \
	RK_EXPORT(Result, symbol, params)                      \
	{                                                      \
		set_seed(#symbol, &seed, sizeof seed, CALLER); \
		return RK_NEXT(symbol) args;                   \
	}

/* clang-format off */
SEEDS_WITH(srand, void, (unsigned seed), (seed))
SEEDS_WITH(srandom, void, (unsigned seed), (seed))
SEEDS_WITH(srand48, void, (long seed), (seed))
SEEDS_WITH(srandom_r, int, (unsigned seed, void *state), (seed, state))
SEEDS_WITH(srand48_r, int, (long seed, void *state), (seed, state))
SEEDS_WITH(initstate, char *, (unsigned seed, char *table, size_t size), (seed, table, size))
SEEDS_WITH(initstate_r, int, (unsigned seed, char *table, size_t size, void *state),
	   (seed, table, size, state))
/* clang-format on */

RK_EXPORT(unsigned short *, seed48, (const unsigned short given[3]))
{
	unsigned short seed[3];

	set_seed("seed48", memcpy(seed, given, sizeof seed), sizeof seed, CALLER);
	return RK_NEXT(seed48)(seed);
}

RK_EXPORT(void, lcong48, (const unsigned short given[7]))
{
	unsigned short seed[7];

	set_seed("lcong48", memcpy(seed, given, sizeof seed), sizeof seed, CALLER);
	RK_NEXT(lcong48)(seed);
}

/* A library that an extension module has loaded is out of RTLD_NEXT's sight. */
RK_EXPORT(int, curandSetPseudoRandomGeneratorSeed, (void *generator, unsigned long long seed))
{
	enum {
		CURAND_STATUS_INTERNAL_ERROR = 999
	};
	__typeof__(rk_hook_curandSetPseudoRandomGeneratorSeed) *real;
	void *library;

	set_seed("cuRAND", &seed, sizeof seed, CALLER);
	real = RK_NEXT(curandSetPseudoRandomGeneratorSeed);
	if (!real && (library = dlopen("libcurand.so.10", RTLD_LAZY | RTLD_NOLOAD)))
		real = dlsym(library, "curandSetPseudoRandomGeneratorSeed");
	return real ? real(generator, seed) : CURAND_STATUS_INTERNAL_ERROR;
}

/* std::random_device::_M_getval, which would use RDRAND. The kernel's entropy is as good. */
RK_EXPORT(unsigned, _ZNSt13random_device9_M_getvalEv, (void *device))
{
	unsigned value = (unsigned)rk_mix(getpid(), __builtin_ia32_rdtsc());
	int before = errno;

	rk_system_call(SYS_getrandom, (long)&value, sizeof value, 0, 0, 0, 0);
	errno = before;
	set_seed("std::random_device", &value, sizeof value, CALLER);
	return value;
}

/* The kernel's entropy. It is drawn in any case, so that errors and blocking stay as they are. */

RK_EXPORT(ssize_t, getrandom, (void *value, size_t size, unsigned flags))
{
	ssize_t count = rk_system_call(SYS_getrandom, (long)value, (long)size, flags, 0, 0, 0);

	draw("getrandom", value, count, CALLER);
	return count;
}

RK_EXPORT(int, getentropy, (void *value, size_t size))
{
	int result = RK_NEXT(getentropy)(value, size);

	draw("getentropy", value, result == 0 ? (long)size : 0, CALLER);
	return result;
}

/* Programs that were built for an old glibc have no other way to getrandom. */
RK_EXPORT(long, syscall, (long number, long a, long b, long c, long d, long e, long f))
{
	long result = rk_system_call(number, a, b, c, d, e, f);

	if (number == SYS_getrandom)
		draw("getrandom", (void *)a, result, CALLER);
	return result;
}

void rk_note_opened_device(int fd, const char *path)
{
	if (fd < MAX_FD)
		devices[fd].state = rk_streq(path, "/dev/urandom") || rk_streq(path, "/dev/random")
					    ? UNREAD
					    : NOT_RANDOM;
}

static bool is_random(int fd)
{
	struct stat status;
	int before = errno;

	if (fd < 0 || fd >= MAX_FD || devices[fd].state == NOT_RANDOM)
		return false;
	if (fstat(fd, &status) < 0 || !S_ISCHR(status.st_mode) ||
	    major(status.st_rdev) != MEMORY_DEVICES)
		devices[fd].state = NOT_RANDOM;
	errno = before;
	return devices[fd].state != NOT_RANDOM && is_watching();
}

static ssize_t read_next(int fd, void *data, size_t size)
{
	static void *_Atomic found;
	ssize_t (*real)(int, void *, size_t) = rk_next_if_started(&found, "read");

	return real ? real(fd, data, size)
		    : rk_system_call(SYS_read, fd, (long)data, (long)size, 0, 0, 0);
}

/*
 * A C++ stream fills its buffer, whatever the program wants. So it gets a seed's worth at first. If
 * it comes back for more, that was the start of a key, and is withdrawn.
 */
static ssize_t read_for_stream(int fd, void *data, struct rk_caller caller)
{
	struct rk_entry *first = &devices[fd].first_draw;
	int state = devices[fd].state;
	ssize_t count = read_next(fd, data, state == UNREAD ? LARGEST_SEED : BUFSIZ - 1);

	devices[fd].state = state == UNREAD ? READ_ONCE : READ_MORE;
	if (state == UNREAD && count == LARGEST_SEED) {
		*first = next_draw("/dev/urandom", count, caller);
		keep(*first, data, count);
	} else if (state == READ_ONCE) {
		rk_host_note((struct rk_entry){RK_ENTRY_WITHDRAWAL, .name = "", .hash = first->hash,
					       .number = first->number});
		rk_host_note((struct rk_entry){RK_ENTRY_KEY, .name = "/dev/urandom"});
	}
	return count;
}

static ssize_t read_for(const void *return_address, int fd, void *data, size_t size)
{
	struct rk_caller caller;
	ssize_t count;

	if (!is_random(fd))
		return read_next(fd, data, size);
	caller = rk_find_caller(return_address);
	if (size == BUFSIZ - 1 && is_own_code(caller) && rk_host_session()->seeds != RK_SEEDS_ALL)
		return read_for_stream(fd, data, caller);
	count = read_next(fd, data, size);
	draw("/dev/urandom", data, count, caller);
	return count;
}

RK_EXPORT(ssize_t, read, (int fd, void *data, size_t size))
{
	return read_for(__builtin_return_address(0), fd, data, size);
}

RK_EXPORT(ssize_t, __read_chk, (int fd, void *data, size_t size, size_t room))
{
	return size > room ? RK_NEXT(__read_chk)(fd, data, size, room)
			   : read_for(__builtin_return_address(0), fd, data, size);
}

#define READS_STREAM(symbol, params, args)                                        \
	RK_EXPORT(size_t, symbol, params)                                         \
	{                                                                         \
		size_t items = RK_NEXT(symbol) args;                              \
                                                                                  \
		if (is_random(file->_fileno))                                     \
			draw("/dev/urandom", data, (long)(items * size), CALLER); \
		return items;                                                     \
	}

/* clang-format off */
READS_STREAM(fread, (void *data, size_t size, size_t count, FILE *file), (data, size, count, file))
READS_STREAM(__fread_chk, (void *data, size_t room, size_t size, size_t count, FILE *file),
	     (data, room, size, count, file))
/* clang-format on */
