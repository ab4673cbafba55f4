/*
 * Most clients open a compiler by its path and ask dlsym for each function, which no export can
 * intercept. So dlsym itself is wrapped. It changes the answer only for the watched calls.
 */
#include "record/compilers/compilers.h"

#include "base/text.h"
#include "base/util.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>

/* A sanitizer calls dlsym before it can check anything. */
#define EARLY __attribute__((no_sanitize("address", "undefined")))

typedef void *dlsym_fn(void *handle, const char *symbol);

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker gives these names. */
extern const struct rk_watched_call __start_rk_watched[], __stop_rk_watched[];

EARLY __attribute__((used)) static dlsym_fn *real_dlsym(void)
{
	static dlsym_fn *_Atomic found;

	if (!found)
		found = (dlsym_fn *)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
	return found;
}

/* nvJitLink has each call under names such as __nvJitLinkCreate_12_4 as well. */
static const struct rk_watched_call *watched_call(const char *name)
{
	size_t length = strcspn(name, "_");

	for (const struct rk_watched_call *call = __start_rk_watched; call < __stop_rk_watched;
	     call++)
		if (strlen(call->name) == length && memcmp(call->name, name, length) == 0)
			return call;
	return NULL;
}

static void *hook_for(const struct rk_watched_call *call, void *function)
{
	for (size_t i = 0; function && i < RK_MAX_RELEASES; i++) {
		void *known = NULL;

		if (atomic_compare_exchange_strong(&call->functions[i], &known, function) ||
		    known == function)
			return call->hooks[i];
	}
	return NULL;
}

/* NULL leaves the question to the real dlsym. */
EARLY __attribute__((used)) static void *intercept(void *handle, const char *symbol)
{
	const char *name = symbol[0] == '_' && symbol[1] == '_' ? symbol + 2 : symbol;
	const struct rk_watched_call *call;

	if (handle == RTLD_NEXT || name[0] != 'n' || name[1] != 'v' || !(call = watched_call(name)))
		return NULL;
	return hook_for(call, real_dlsym()(handle, symbol));
}

/*
 * The real dlsym reads its return address to learn what RTLD_NEXT and RTLD_DEFAULT mean. So it must
 * be reached by a jump, which C cannot promise. The third push aligns the stack.
 */
__asm__(".pushsection .text\n"
	".globl dlsym\n"
	".type dlsym, @function\n"
	"dlsym:\n"
	"	endbr64\n"
	"	push %rdi\n"
	"	push %rsi\n"
	"	push %rax\n"
	"	call intercept\n"
	"	test %rax, %rax\n"
	"	jz 1f\n"
	"	add $24, %rsp\n"
	"	ret\n"
	"1:	call real_dlsym\n"
	"	pop %rsi\n"
	"	pop %rsi\n"
	"	pop %rdi\n"
	"	jmp *%rax\n"
	".size dlsym, . - dlsym\n"
	".popsection\n");

/* `version` may be NULL. The library stays loaded, since someone else has opened it. */
static void *function_in(const char *path, const char *symbol, const char *version)
{
	void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
	void *function;

	if (!library)
		return NULL;
	function = version ? dlvsym(library, symbol, version) : real_dlsym()(library, symbol);
	dlclose(library);
	return function;
}

void *rk_function_beside(const void *function, const char *symbol)
{
	Dl_info library;

	return dladdr(function, &library) ? function_in(library.dli_fname, symbol, NULL) : NULL;
}

struct cursor {
	size_t to_skip;
	struct rk_path path;
};

static int copy_path(struct dl_phdr_info *object, size_t size, void *data)
{
	struct cursor *cursor = data;

	if (cursor->to_skip--)
		return 0;
	cursor->path = rk_path_of("%s", object->dlpi_name);
	return 1;
}

/* The loader must not be entered from within its own walk, so each library gets another walk. */
static bool path_of_library(struct rk_path *path, size_t index)
{
	struct cursor cursor = {index};
	bool found = dl_iterate_phdr(copy_path, &cursor);

	*path = cursor.path;
	return found;
}

static bool is_ours(const void *function)
{
	Dl_info other;
	Dl_info own;

	return dladdr(function, &other) && dladdr((void *)is_ours, &own) &&
	       other.dli_fbase == own.dli_fbase;
}

/* RTLD_NEXT does not reach what a plug-in, such as a module of Python, has brought along. */
static void *function_anywhere(const char *symbol, const char *version)
{
	struct rk_path path;

	for (size_t i = 0; path_of_library(&path, i); i++) {
		void *function = function_in(path.text, symbol, version);

		if (function && !is_ours(function))
			return function;
	}
	return NULL;
}

/* The loader would also have taken a definition that has no version, which dlvsym does not. */
void *rk_linked_function(const char *symbol, const char *version)
{
	void *function = dlvsym(RTLD_NEXT, symbol, version);

	if (!function)
		function = function_anywhere(symbol, version);
	return function ? function : function_anywhere(symbol, NULL);
}
