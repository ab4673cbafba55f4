/*
 * A target hands any bytes to one of rekern's parsers, and aborts when a promise is broken.
 * libFuzzer runs it through main.c, and the suite `corpus` on the files in corpus/NAME.
 */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include "base/util.h"

/* A row has the name, and a mutator or NULL. fuzz_NAME is in NAME.c, or in trace.c. */
#define FUZZ_TARGETS(X)              \
	X(cubin, NULL)               \
	X(executor, fuzz_mutate_ptx) \
	X(fatbin, NULL)              \
	X(logs, NULL)                \
	X(ptx, fuzz_mutate_ptx)      \
	X(rules, NULL)               \
	X(trace, NULL)               \
	X(verdict, NULL)

/* Changes an input in place, and returns its new size; 0 leaves the change to libFuzzer. */
typedef size_t fuzz_mutate_fn(uint8_t *data, size_t size, size_t room, unsigned seed);
fuzz_mutate_fn fuzz_mutate_ptx;

#define DECLARE_TARGET(name, mutate) void fuzz_##name(const uint8_t *data, size_t size);
FUZZ_TARGETS(DECLARE_TARGET)

struct fuzz_target {
	const char *name;
	void (*run)(const uint8_t *data, size_t size);
	fuzz_mutate_fn *mutate;
};

/* NULL when there is none of this name. */
const struct fuzz_target *fuzz_target_named(const char *name);

/* The path of a file in memory that holds these bytes until the next call. */
const char *fuzz_file(const uint8_t *data, size_t size);

/* A driver, which is given no length, must find the image's end within these bytes. */
void fuzz_assert_bounded(const uint8_t *image, size_t size);
/* Works out all that rekern wants to know of a kernel's name. */
void fuzz_symbol(const char *symbol);

#endif
