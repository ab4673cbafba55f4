/* A process's hold on the session, its journal, and the seeds of the reference. */
#include "record/host/host.h"

#include "base/environment.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define CELLS 4096
/* Arguments only tell siblings apart. So few bits of them say nothing about a password. */
#define ARGUMENT_BITS 12

static atomic_bool started;
static char folder[PATH_MAX];
static char journal_path[PATH_MAX]; /* a hook may run on a small stack */
static struct rk_session *_Atomic session;
static struct rk_seed_table *seed_table;

static struct {
	atomic_uint serial;
	atomic_size_t counterpart; /* in the seed table, plus one */
	uint64_t lineage;	   /* which fork of which fork, since the last exec */
	atomic_uint forks;
	struct {
		atomic_uint_least64_t key;
		atomic_uint_least64_t value;
	} cells[CELLS];
} self;

long rk_system_call(long number, long a, long b, long c, long d, long e, long f)
{
	register long r10 __asm__("r10") = d;
	register long r8 __asm__("r8") = e;
	register long r9 __asm__("r9") = f;
	long result;

	__asm__ volatile("syscall"
			 : "=a"(result)
			 : "a"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	if ((unsigned long)result < -4095UL)
		return result;
	errno = (int)-result;
	return -1;
}

static int open_plainly(const char *path, int flags)
{
	return (int)rk_system_call(SYS_open, (long)path, flags | O_CLOEXEC, 0, 0, 0, 0);
}

static void close_plainly(int fd)
{
	rk_system_call(SYS_close, fd, 0, 0, 0, 0, 0);
}

void *rk_next(void *_Atomic *cache, const char *symbol)
{
	if (!*cache)
		*cache = dlsym(RTLD_NEXT, symbol);
	return *cache;
}

/* dlsym may allocate, and an allocator that is starting reads files and clocks. */
void *rk_next_if_started(void *_Atomic *cache, const char *symbol)
{
	return started ? rk_next(cache, symbol) : NULL;
}

void rk_session_path(char path[PATH_MAX], const char *name)
{
	stpcpy(stpcpy(path, folder), name);
}

static void *map_file(const char *name)
{
	char path[PATH_MAX];
	void *pages;
	int fd;

	rk_session_path(path, name);
	if ((fd = open_plainly(path, O_RDWR)) < 0)
		return NULL;
	pages = mmap(NULL, lseek(fd, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close_plainly(fd);
	return pages == MAP_FAILED ? NULL : pages;
}

static void join(void)
{
	int before = errno;
	Dl_info own;

	if (!dladdr(&self, &own) || strlen(own.dli_fname) > PATH_MAX / 2 + NAME_MAX)
		return;
	memcpy(folder, own.dli_fname, basename(own.dli_fname) - own.dli_fname);
	rk_session_path(journal_path, RK_JOURNAL_FILE);
	seed_table = map_file(RK_SEEDS_FILE);
	session = map_file(RK_SESSION_FILE);
	errno = before;
}

struct rk_session *rk_host_session(void)
{
	static atomic_bool tried;

	if (!tried && !atomic_exchange(&tried, true))
		join();
	return session;
}

static void count_fork(void)
{
	self.forks++;
}

static void become_child(void)
{
	uint64_t lineage = rk_mix(self.lineage, self.forks);

	memset(&self, 0, sizeof self);
	self.lineage = lineage;
}

__attribute__((constructor)) static void start_host(void)
{
	if (rk_host_session())
		pthread_atfork(count_fork, NULL, become_child);
	started = true;
}

atomic_uint_least64_t *rk_host_cell(uint64_t key)
{
	key = rk_mix(0, key) | 1;
	for (size_t tries = 0; tries < CELLS / 8; tries++) {
		size_t i = (key / 2 + tries) % CELLS;
		uint64_t found = self.cells[i].key;

		if (!found && atomic_compare_exchange_strong(&self.cells[i].key, &found, key))
			found = key;
		if (found == key)
			return &self.cells[i].value;
	}
	return NULL;
}

static uint64_t hash_arguments(void)
{
	char words[512];
	int fd = open_plainly("/proc/self/cmdline", O_RDONLY);
	long size = rk_system_call(SYS_read, fd, (long)words, sizeof words, 0, 0, 0);
	size_t name = size > 0 ? strnlen(words, size) : 0;

	close_plainly(fd);
	return rk_hash_bytes(words + name, RK_MAX(size, 0) - name).low & rk_low_bits(ARGUMENT_BITS);
}

static bool has_room(size_t size)
{
	uint64_t end = atomic_fetch_add(&session->journal_size, size) + size;

	return end <= RK_MAX_JOURNAL_SIZE && rk_may_grow_to(end);
}

/* The file is opened each time, because programs close descriptors that they do not know. */
static void append(struct rk_entry entry)
{
	struct rk_raw_entry raw = {entry.kind,	   self.serial, rk_session_time(session),
				   entry.number,   entry.hash,	strlen(entry.name) + 1,
				   entry.data.size};
	struct iovec parts[] = {{&raw, sizeof raw},
				{(void *)entry.name, raw.name_size},
				{(void *)entry.data.data, raw.data_size}};
	long size = (long)(sizeof raw + raw.name_size + raw.data_size);
	int fd = has_room(size) ? open_plainly(journal_path, O_WRONLY | O_APPEND) : -1;
	long written = rk_system_call(SYS_writev, fd, (long)parts, RK_COUNT(parts), 0, 0, 0);

	if (written != size)
		session->journal_is_short = true;
	/* Later entries would be read as the rest of this one. */
	if (written > 0 && written < size)
		session->journal_size += RK_MAX_JOURNAL_SIZE;
	close_plainly(fd);
}

void rk_host_note(struct rk_entry entry)
{
	int before = errno;
	unsigned none = 0;

	if (!self.serial &&
	    atomic_compare_exchange_strong(&self.serial, &none, ++session->processes))
		append((struct rk_entry){RK_ENTRY_PROCESS, .name = program_invocation_short_name,
					 .number = rk_own_rank().rank + 1,
					 .hash = {hash_arguments(), self.lineage}});
	append(entry);
	errno = before;
}

enum likeness {
	LAUNCHES,  /* a program that has been renamed still gets its seeds */
	SAME_NAME, /* of several, the one that started first */
	SAME_ARGUMENTS,
};

static bool is_like(struct rk_recorded_process *other, const struct rk_recorded_process *own,
		    enum likeness likeness)
{
	if (other->rank != own->rank || other->lineage != own->lineage)
		return false;
	if (likeness == LAUNCHES)
		return other->launches;
	return rk_hash_equal(other->program, own->program) &&
	       (likeness == SAME_NAME || other->arguments == own->arguments) &&
	       !atomic_exchange(&other->taken, true);
}

/* The number of processes when there is none. */
static size_t find_counterpart(void)
{
	int before = errno;
	struct rk_recorded_process own = {rk_own_rank().rank,
					  rk_hash_text(program_invocation_short_name),
					  hash_arguments(), self.lineage};

	errno = before;
	for (int likeness = SAME_ARGUMENTS; likeness >= LAUNCHES; likeness--)
		for (size_t i = 0; i < seed_table->process_count; i++)
			if (is_like(&seed_table->processes[i], &own, likeness))
				return i;
	return seed_table->process_count;
}

bool rk_recall_seed(void *value, size_t size, uint64_t series, uint64_t place)
{
	struct rk_map offsets;
	uint64_t offset;
	size_t none = 0;

	if (!seed_table)
		return false;
	if (!self.counterpart)
		atomic_compare_exchange_strong(&self.counterpart, &none, find_counterpart() + 1);
	offsets = (struct rk_map){(void *)&seed_table->processes[seed_table->process_count],
				  seed_table->capacity, seed_table->capacity};
	offset = rk_map_get(&offsets, rk_seed_key(self.counterpart - 1, series, place, size));
	if (offset)
		memcpy(value, (const uint8_t *)seed_table + offset, size);
	return offset;
}
