/*
 * What a run did besides its device work: the entropy that it drew, the files that it read and what
 * it printed. All numbers here go to disk.
 */
#ifndef RK_TRACE_JOURNAL_H
#define RK_TRACE_JOURNAL_H

#include "trace/event.h"

enum rk_entry_kind {
	/* name: the program. number: its rank plus one. hash: its arguments and its lineage. */
	RK_ENTRY_PROCESS = 1,
	/* name: the call. hash.low: the series of draws. number: the place in it. data: the value.
	 */
	RK_ENTRY_SEED = 2,
	/* Entropy that was taken for a key, and is not kept. name: the call. number: its size. */
	RK_ENTRY_KEY = 3,
	/*
	 * name: the path, from the working folder or "~" if it is in one. number: the size. hash:
	 * of rk_hash_file. data: a byte if the run itself made the file.
	 */
	RK_ENTRY_FILE = 4,
	/* data: a line, without its end. number: counts the lines. */
	RK_ENTRY_OUTPUT = 5,
	/* The process writes a trace. */
	RK_ENTRY_LAUNCHER = 6,
	/* A reading of a clock that may be a seed, and is laid out as one. */
	RK_ENTRY_CLOCK = 7,
	/* The machine's state. number: what was read. data: as job/sample.h packs it. */
	RK_ENTRY_SAMPLE = 8,
	/* These are for the launcher, and never reach a trace. */
	RK_ENTRY_LIBRARY = 100,	   /* name: its path */
	RK_ENTRY_WITHDRAWAL = 101, /* the seed of that series and place is none after all */
};

struct rk_entry {
	uint32_t kind;
	uint32_t process; /* counts from 1 within a job; 0 for output */
	uint64_t time;	  /* as in an event */
	uint64_t number;
	struct rk_hash hash;
	const char *name;
	struct rk_bytes data;
};

/* A zeroed one is empty. */
struct rk_journal {
	RK_VEC(struct rk_entry) entries;
	struct rk_arena arena;
};

/* Copies the entry's name and data. False when out of memory. */
bool rk_journal_add(struct rk_journal *journal, struct rk_entry entry);
void rk_journal_free(struct rk_journal *journal);

#endif
