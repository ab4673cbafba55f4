#include "image/signature.h"

#include "base/util.h"

#include <fnmatch.h>
#include <stdlib.h>

/* With -rdc, a private symbol gets this, the length of the file's id, and that id between two "_".
 */
static const char *without_file_prefix(const char *symbol)
{
	static const char prefix[] = "__nv_static_";
	char *rest;
	size_t length;

	if (!rk_starts_with(symbol, prefix))
		return symbol;
	length = strtoul(symbol + strlen(prefix), &rest, 10);
	return length < strlen(rest) && length + 2 < strlen(rest) ? rest + length + 2 : symbol;
}

/* The id is "_HASH_4_a_cu_" and more. This finds "4_a_cu"; NULL for another kind of symbol. */
static const char *file_in(const char *symbol, size_t *size)
{
	const char *end = without_file_prefix(symbol);
	const char *hash = end == symbol ? NULL : strstr(symbol + 1, "__");
	const char *start = hash ? strchr(hash + 2, '_') : NULL;
	char *name;
	size_t length;

	if (!start || start >= end)
		return NULL;
	length = strtoul(++start, &name, 10);
	if (name >= end || length >= (size_t)(end - name))
		return NULL;
	*size = name + 1 + length - start;
	return start;
}

enum rk_likeness rk_symbol_likeness(const char *a, const char *b)
{
	size_t size = 0;
	const char *first = file_in(a, &size);
	const char *second = file_in(b, &size);

	if (rk_streq(a, b))
		return RK_SAME_SYMBOL;
	return first && second && strncmp(first, second, size) == 0 ? RK_SAME_FILE : RK_SAME_NAME;
}

static void drop_private_scopes(char *name)
{
	const char *rest = name;

	for (const char *at, *end; (at = strstr(rest, "_INTERNAL_")) && (end = strstr(at, "::"));
	     rest = end + 2) {
		memmove(name, rest, at - rest);
		name += at - rest;
	}
	memmove(name, rest, strlen(rest) + 1);
}

char *rk_stable_name(const char *symbol)
{
	char *name = rk_demangle(without_file_prefix(symbol));

	if (name)
		drop_private_scopes(name);
	return name;
}

/* Where the bracket opens that closes just before `end`; `end` itself when there is none. */
static const char *opening(const char *start, const char *end, char open, char close)
{
	int depth = 0;

	if (end == start || end[-1] != close)
		return end;
	for (const char *p = end; p > start;) {
		p--;
		depth += (*p == close) - (*p == open);
		if (depth == 0)
			return p;
	}
	return end;
}

static const char *parameter_list(const char *demangled)
{
	return opening(demangled, demangled + strlen(demangled), '(', ')');
}

size_t rk_signature_stem(const char *demangled)
{
	return parameter_list(demangled) - demangled;
}

const char *rk_signature_name(const char *demangled, size_t *length)
{
	const char *end = opening(demangled, parameter_list(demangled), '<', '>');
	const char *start = end;

	while (start > demangled && start[-1] != ':' && start[-1] != ' ')
		start--;
	*length = end - start;
	return start;
}

/* Copies parameter `index` without its qualifiers: "float const*" gives "float*". */
static void copy_parameter(char *out, size_t size, const char *list, size_t index)
{
	static const char *const qualifiers[] = {" const", " volatile", " restrict"};
	size_t length = 0;
	int depth = 0;

	for (const char *p = list; *p; p++) {
		depth -= *p == ')' || *p == '>';
		if (depth == 1 && *p == ',')
			index--;
		else if (depth >= 1 && index == 0 && length + 1 < size && (length || *p != ' '))
			out[length++] = *p;
		depth += *p == '(' || *p == '<';
	}
	out[length] = '\0';
	for (size_t i = 0; i < RK_COUNT(qualifiers); i++) {
		size_t cut = strlen(qualifiers[i]);

		for (char *found; (found = strstr(out, qualifiers[i]));)
			memmove(found, found + cut, strlen(found + cut) + 1);
	}
}

/* Plain and unsigned char are absent: as often as not they are an arena of something else. */
static const struct {
	const char *name;
	enum rk_dtype dtype;
} element_types[] = {
	{"float", RK_F32},
	{"double", RK_F64},
	{"__half", RK_F16},
	{"c10::Half", RK_F16},
	{"__nv_bfloat16", RK_BF16},
	{"c10::BFloat16", RK_BF16},
	{"bool", RK_U8},
	{"signed char", RK_I8},
	{"uchar", RK_U8},
	{"short", RK_I16},
	{"unsigned short", RK_U16},
	{"ushort", RK_U16},
	{"int", RK_I32},
	{"unsigned int", RK_U32},
	{"uint", RK_U32},
	{"long", RK_I64},
	{"long long", RK_I64},
	{"longlong", RK_I64},
	{"unsigned long", RK_U64},
	{"unsigned long long", RK_U64},
	{"ulong", RK_U64},
	{"ulonglong", RK_U64},
};

enum rk_dtype rk_signature_pointee(const char *demangled, size_t index)
{
	char type[96];

	copy_parameter(type, sizeof type, parameter_list(demangled), index);
	for (size_t i = 0; i < RK_COUNT(element_types); i++) {
		const char *rest = type + strlen(element_types[i].name);

		if (!rk_starts_with(type, element_types[i].name))
			continue;
		/* float4 and __half2 are vectors of their element type. */
		if (*rest >= '1' && *rest <= '4')
			rest++;
		if (rk_streq(rest, "*"))
			return element_types[i].dtype;
	}
	return RK_DTYPE_UNKNOWN;
}

bool rk_name_matches(const char *glob, const char *symbol, int fnmatch_flags)
{
	char *demangled = rk_demangle(symbol);
	bool matches = fnmatch(glob, symbol, fnmatch_flags) == 0;
	size_t length;
	char *name;

	if (!demangled)
		return matches;
	matches |= fnmatch(glob, demangled, fnmatch_flags) == 0;
	name = (char *)rk_signature_name(demangled, &length);
	name[length] = '\0';
	matches |= fnmatch(glob, name, fnmatch_flags) == 0;
	free(demangled);
	return matches;
}
