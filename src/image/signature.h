/* C++ names of kernels and variables, and the types that they reveal. */
#ifndef RK_IMAGE_SIGNATURE_H
#define RK_IMAGE_SIGNATURE_H

#include "base/dtype.h"

#include <stddef.h>

/* The readable form of a symbol, or a copy of one that is not mangled. NULL when out of memory. */
char *rk_demangle(const char *symbol);

/* The same without the hashes that nvcc gives a file's private names anew in each build. */
char *rk_stable_name(const char *symbol);

enum rk_likeness {
	RK_SAME_NAME = 1,
	RK_SAME_FILE, /* which only the private symbols of -rdc tell */
	RK_SAME_SYMBOL,
};

/* For two symbols of one stable name. */
enum rk_likeness rk_symbol_likeness(const char *a, const char *b);

/* The function's own name within a demangled one: "scale" for "void ns::scale<float>(float*)". */
const char *rk_signature_name(const char *demangled, size_t *length);

/* How much of a demangled name comes before its parameters. */
size_t rk_signature_stem(const char *demangled);

/* The element type that parameter `index` points to, where the signature says so. */
enum rk_dtype rk_signature_pointee(const char *demangled, size_t index);

/* Whether a shell pattern fits the symbol, its readable form, or the function's own name. */
bool rk_name_matches(const char *glob, const char *symbol, int fnmatch_flags);

#endif
