/* libiberty's demangler, held to bounds that suit a stranger's names. */
#include "image/signature.h"

#include "base/buf.h"
#include "base/util.h"

#include <libiberty/demangle.h>
#include <malloc.h>
#include <setjmp.h>
#include <stdlib.h>

#define OPTIONS (DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT)
/* The demangler's own limit stops at 1,024 characters, which Thrust's kernels exceed. */
#define MAX_SYMBOL_LENGTH 8192
/* A short symbol can expand without end. */
#define MAX_DEMANGLED_LENGTH RK_MIB
/* The demangler searches the pattern of a pack without printing it, so that needs its own limit. */
#define MAX_PATTERN_NODES 4096
/* So few references to earlier parts cannot make a pattern that takes long. */
#define FEW_SUBSTITUTIONS 24

/* A parsed symbol. Its nodes lie in one array, and may have several parents. */
struct tree {
	const struct demangle_component *nodes;
	size_t room;
	uint16_t *sizes; /* of each node's subtree, up to just over the limit; 0 before its visit */
	bool has_large_pattern;
};

static unsigned measure(struct tree *tree, const struct demangle_component *node);

static unsigned measure_children(struct tree *tree, const struct demangle_component *node)
{
	switch (node->type) {
	case DEMANGLE_COMPONENT_NAME:
	case DEMANGLE_COMPONENT_OPERATOR:
	case DEMANGLE_COMPONENT_BUILTIN_TYPE:
	case DEMANGLE_COMPONENT_FIXED_TYPE:
	case DEMANGLE_COMPONENT_SUB_STD:
	case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
	case DEMANGLE_COMPONENT_FUNCTION_PARAM:
	case DEMANGLE_COMPONENT_UNNAMED_TYPE:
	case DEMANGLE_COMPONENT_NUMBER:
	case DEMANGLE_COMPONENT_CHARACTER:
		return 0;
	case DEMANGLE_COMPONENT_CTOR:
	case DEMANGLE_COMPONENT_DTOR:
		return measure(tree, node->u.s_ctor.name);
	case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
		return measure(tree, node->u.s_extended_operator.name);
	case DEMANGLE_COMPONENT_LAMBDA:
	case DEMANGLE_COMPONENT_DEFAULT_ARG:
		return measure(tree, node->u.s_unary_num.sub);
	default:
		return measure(tree, node->u.s_binary.left) + measure(tree, node->u.s_binary.right);
	}
}

/* A newer libiberty has more kinds of leaves, whose fields point to no node. */
static unsigned measure(struct tree *tree, const struct demangle_component *node)
{
	size_t offset = (uintptr_t)node - (uintptr_t)tree->nodes;
	size_t index = offset / sizeof *node;
	unsigned size;

	if (index >= tree->room || offset % sizeof *node)
		return 0;
	if (tree->sizes[index])
		return tree->sizes[index];
	tree->sizes[index] = 1;
	size = 1 + measure_children(tree, node);
	/* sizeof... is a unary operator. */
	if (node->type == DEMANGLE_COMPONENT_PACK_EXPANSION ||
	    node->type == DEMANGLE_COMPONENT_UNARY)
		tree->has_large_pattern |= size > MAX_PATTERN_NODES;
	return tree->sizes[index] = RK_MIN(size, MAX_PATTERN_NODES + 1);
}

static bool may_have_pack(const char *symbol)
{
	return strstr(symbol, "Dp") || strstr(symbol, "sp") || strstr(symbol, "sZ") ||
	       strstr(symbol, "sP");
}

static size_t count_substitutions(const char *symbol)
{
	size_t count = 0;

	for (const char *at = symbol; (at = strchr(at, 'S')); count += *at == '_')
		at += strspn(at, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ");
	return count;
}

/* Such a name has two grammars, and libiberty's tree need not be the one that it prints. */
static bool may_have_unresolved_name(const char *symbol)
{
	for (const char *at = symbol; (at = strstr(at, "sr")); at += 2)
		if (strspn(at + 2, "0123456789abcdefghijklmnopqrstuvwxyzCUL"))
			return true;
	return false;
}

static bool has_small_patterns(const char *symbol)
{
	void *nodes = NULL;
	const struct demangle_component *root =
		cplus_demangle_v3_components(symbol, OPTIONS, &nodes);
	struct tree tree = {nodes, malloc_usable_size(nodes) / sizeof *root};
	bool is_small = false;

	if (root && (tree.sizes = calloc(tree.room, sizeof *tree.sizes))) {
		measure(&tree, root);
		is_small = !tree.has_large_pattern;
	}
	free(tree.sizes);
	free(nodes);
	return is_small;
}

struct sink {
	struct rk_buf text;
	jmp_buf too_long;
};

static void collect(const char *piece, size_t length, void *opaque)
{
	struct sink *sink = opaque;

	if (sink->text.size > MAX_DEMANGLED_LENGTH)
		longjmp(sink->too_long, 1);
	rk_buf_add(&sink->text, piece, length);
}

/* The callback form allocates nothing, so jumping out of it is safe. */
static bool demangle_into(struct sink *sink, const char *symbol)
{
	if (setjmp(sink->too_long))
		return false;
	return cplus_demangle_v3_callback(symbol, OPTIONS, collect, sink);
}

static bool is_within_limits(const char *symbol)
{
	if (strlen(symbol) > MAX_SYMBOL_LENGTH)
		return false;
	if (!may_have_pack(symbol) || count_substitutions(symbol) <= FEW_SUBSTITUTIONS)
		return true;
	return !may_have_unresolved_name(symbol) && has_small_patterns(symbol);
}

char *rk_demangle(const char *symbol)
{
	struct sink sink = {0};

	if (is_within_limits(symbol) && demangle_into(&sink, symbol) && sink.text.size &&
	    !sink.text.failed)
		return (char *)sink.text.data;
	rk_buf_free(&sink.text);
	return strdup(symbol);
}
