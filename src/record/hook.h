/* How a hook is defined. Both dlsym and cuGetProcAddress then lead to it. */
#ifndef RK_RECORD_HOOK_H
#define RK_RECORD_HOOK_H

#include "record/timing.h"

struct rk_hook {
	const char *name;
	void *function;
};

/* Makes it known to cuGetProcAddress. */
#define RK_LIST_HOOK(symbol)                      \
	static const struct rk_hook hook_##symbol \
		__attribute__((used, section("rk_hooks"))) = {#symbol, (void *)(symbol)};

/* Defines the export `symbol`. While recording, it runs `action`, which sets `result`. */
#define RK_HOOK_AS(symbol, is_twin, params, args, action)                         \
	CUresult symbol params                                                    \
	{                                                                         \
		static void *_Atomic found;                                       \
		__typeof__(symbol) *real = rk_real_cached(&found, #symbol);       \
		CUresult result;                                                  \
                                                                                  \
		if (!real)                                                        \
			return CUDA_ERROR_NOT_SUPPORTED;                          \
		if (!rk_hook_begin()) {                                           \
			if (strstr(#symbol, "Launch"))                            \
				rk_pause_beyond_end();                            \
			return real args;                                         \
		}                                                                 \
		rk_call = (struct rk_call){is_twin, __builtin_return_address(0)}; \
		action;                                                           \
		rk_hook_end();                                                    \
		return result;                                                    \
	}                                                                         \
	RK_LIST_HOOK(symbol)

/* Defines `name` and its twin for the per-thread default stream. */
#define RK_HOOK_BOTH(name, suffix, params, args, action) \
	RK_HOOK_AS(name, false, params, args, action)    \
	RK_HOOK_AS(name##_##suffix, true, params, args, action)

/* The program's own call. Other hooks may run during it, if it could wait for them. */
#define RK_FORWARD(args) RK_MAKING_ROOM(real args)

/* Hooks that make the call, and then run `statement` if that succeeded. */
#define RK_AFTER(name, params, args, statement) \
	RK_HOOK_AS(                             \
		name, false, params, args, if (!(result = RK_FORWARD(args))) { statement; })
#define RK_AFTER_BOTH(name, suffix, params, args, statement) \
	RK_HOOK_BOTH(                                        \
		name, suffix, params, args, if (!(result = RK_FORWARD(args))) { statement; })

/* A call that puts work into a stream, at --level timing. `begin` readies `work`. */
#define RK_TIMED(begin, args, statement)     \
	do {                                 \
		struct rk_timed_work work;   \
                                             \
		begin;                       \
		result = real args;          \
		rk_end_work(&work, result);  \
		if (!result) {               \
			statement;           \
			rk_keep_work(&work); \
		}                            \
	} while (0)

/* For a call that frees something. Once it has, another thread may be given the same address. */
#define RK_BEFORE(name, params, args, statement) \
	RK_HOOK_AS(name, false, params, args, statement; result = RK_FORWARD(args))

#endif
