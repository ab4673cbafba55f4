/*
 * The recorder's hooks on libc: entropy, clocks and files. They run in every process of the job,
 * and may be called before any constructor, inside an allocator or in a signal handler. So they
 * take no lock, allocate nothing, and keep errno.
 */
#ifndef RK_RECORD_HOST_HOST_H
#define RK_RECORD_HOST_HOST_H

#include "record/session.h"
#include "trace/journal.h"

/* Defines the export `symbol` under a C name of its own, which libc's headers know nothing of. */
#define RK_EXPORT(type, symbol, params)                \
	type rk_hook_##symbol params __asm__(#symbol); \
	type rk_hook_##symbol params

/* The function that a hook hides. Use it only in that hook. */
#define RK_NEXT(symbol)                                                   \
	({                                                                \
		static void *_Atomic found;                               \
		(__typeof__(rk_hook_##symbol) *)rk_next(&found, #symbol); \
	})

/* host.c */

void *rk_next(void *_Atomic *cache, const char *symbol);
/* The same while that is safe. Else NULL, and the hook makes the system call itself. */
void *rk_next_if_started(void *_Atomic *cache, const char *symbol);
long rk_system_call(long number, long a, long b, long c, long d, long e, long f);

/* NULL when nothing is being recorded. */
struct rk_session *rk_host_session(void);
/* The path of one of the session's files. */
void rk_session_path(char path[PATH_MAX], const char *name);
/* A number of this process, which is 0 at first and after a fork. NULL when there are too many. */
atomic_uint_least64_t *rk_host_cell(uint64_t key);
/* Fills in the process and the time. */
void rk_host_note(struct rk_entry entry);
/* Replaces a value with the one that the reference drew at this point, if there is one. */
bool rk_recall_seed(void *value, size_t size, uint64_t series, uint64_t place);

/* callers.c */

enum rk_caller_kind {
	RK_CALLER_PROGRAM = 1, /* or one of its own libraries */
	RK_CALLER_PYTHON,
	RK_CALLER_NUMPY,
	RK_CALLER_SYSTEM,  /* its entropy is for keys, names and protocols */
	RK_CALLER_WRAPPER, /* it calls on behalf of another */
};

struct rk_caller {
	enum rk_caller_kind kind;
	uint64_t object; /* stands for its file's name, without the version */
	uintptr_t site;
};

/* The path of the library that holds it. Empty for the program, and NULL when no file does. */
const char *rk_file_at(uintptr_t address);
/* The code that wants something, given a hook's return address. Never a wrapper. */
struct rk_caller rk_find_caller(const void *return_address);
/* Whether the interpreter that is calling has been called by NumPy's generators. */
bool rk_numpy_is_seeding(void);
bool rk_is_in_loader(uintptr_t address);
/* Notes the libraries that have been loaded since the last call. */
void rk_note_libraries(void);

/* entropy.c */

void rk_note_opened_device(int fd, const char *path);

/* clocks.c */

/* One answer of a clock. */
struct rk_reading {
	const char *clock;
	uint64_t series;
	uint64_t place;
	struct timespec value;
	atomic_uint_least64_t *doubts; /* readings of that call that were no seed */
};

enum rk_clock_use {
	RK_USE_UNKNOWN,
	RK_USE_SEED,
	RK_USE_OTHER, /* a date, a deadline, or a seed that is kept by another hook */
};

void rk_settle_reading(const struct rk_reading *reading, enum rk_clock_use use);
#define RK_READING_FORMS 10
/* The numbers that a program is likely to make of a reading. Those that are too common are 0. */
void rk_reading_forms(uint64_t forms[RK_READING_FORMS], struct timespec value);
/* A recent reading that is a kernel's parameter is a seed. */
void rk_note_parameter(struct rk_bytes param);
/* One that is part of the name of a new file is none. */
void rk_note_new_file(const char *path);

/* probe.c */

/* Watches what the caller does with a reading, and settles it. False when that is not possible. */
bool rk_probe(const struct rk_reading *reading);
bool rk_is_probing(void);
void rk_end_probe(enum rk_clock_use use);

#endif
