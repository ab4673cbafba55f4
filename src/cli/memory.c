/*
 * The linker sends the program's allocations here, for rk_hidden_failure. A large one may fail on a
 * sound machine, and its caller then makes that one step a gap.
 */
#include "base/error.h"
#include "base/util.h"

#define LARGE (16 * RK_MIB)

static void *noted(void *memory, size_t count, size_t size)
{
	if (!memory && count && size && count < LARGE / size)
		rk_note_no_memory();
	return memory;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_reallocarray(void *old, size_t count, size_t size);
char *__real_strdup(const char *text);

void *__wrap_malloc(size_t size)
{
	return noted(__real_malloc(size), 1, size);
}

void *__wrap_calloc(size_t count, size_t size)
{
	return noted(__real_calloc(count, size), count, size);
}

void *__wrap_reallocarray(void *old, size_t count, size_t size)
{
	return noted(__real_reallocarray(old, count, size), count, size);
}

char *__wrap_strdup(const char *text)
{
	return noted(__real_strdup(text), 1, 1);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
