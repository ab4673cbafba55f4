/*
 * A preloaded library that watches NVRTC and nvJitLink, and keeps the PTX of each cubin that they
 * hand out (image/kept.h). It is apart from the recorder because the CPU device needs that PTX too.
 * The program's calls go through as they are, and get the compiler's own results.
 */
#ifndef RK_RECORD_COMPILERS_COMPILERS_H
#define RK_RECORD_COMPILERS_COMPILERS_H

#include <stddef.h>

/* Both compilers return this for success. */
#define RK_COMPILER_SUCCESS 0

/* A process may hold several releases of a compiler, and each needs a hook of its own. */
#define RK_MAX_RELEASES 4

/* A call that dlsym answers with a hook. Each hook forwards to the function at its own index. */
struct rk_watched_call {
	const char *name;
	void *hooks[RK_MAX_RELEASES];
	void *_Atomic *functions;
};

/* The hook for `call` is the function `on_call`. It takes the real function, and then `args`. */
#define RK_WATCH(call, params, args)                                                      \
	static void *_Atomic call##_functions[RK_MAX_RELEASES];                           \
	RK_FORWARDER(static, call##_0, call, call##_functions[0], params, args)           \
	RK_FORWARDER(static, call##_1, call, call##_functions[1], params, args)           \
	RK_FORWARDER(static, call##_2, call, call##_functions[2], params, args)           \
	RK_FORWARDER(static, call##_3, call, call##_functions[3], params, args)           \
	static const struct rk_watched_call watched_##call                                \
		__attribute__((used, section("rk_watched"), aligned(sizeof(void *)))) = { \
			#call, {call##_0, call##_1, call##_2, call##_3}, call##_functions};

/*
 * Exports a hook for programs that are linked to the compiler. `version` is NVIDIA's symbol
 * version, which exports.map lists too. It is not the default one, so dlsym does not find the hook,
 * and a client that probes for the compiler in that way still loads it.
 */
#define RK_EXPORT_AS(c_name, call, symbol, version, params, args)                       \
	RK_FORWARDER(, c_name, call, rk_linked_function(symbol, version), params, args) \
	__asm__(".symver " #c_name "," symbol "@" version);

/* Each compiler's file defines INTERNAL_ERROR, its result for a call that has nowhere to go. */
#define RK_FORWARDER(storage, c_name, call, real, params, args)                         \
	storage int c_name params                                                       \
	{                                                                               \
		void *function = real;                                                  \
                                                                                        \
		return function ? on_##call(function, RK_UNPACK args) : INTERNAL_ERROR; \
	}
#define RK_UNPACK(...) __VA_ARGS__

/* lookup.c */

/* The function that an export of ours hides, or NULL. */
void *rk_linked_function(const char *symbol, const char *version);
/* Another function of the library that holds `function`, or NULL. It is never a hook. */
void *rk_function_beside(const void *function, const char *symbol);

#endif
