/*
 * A PTX module: its variables and functions. Bodies are only located here; ptx_body.h parses one
 * when it is needed, so that a module with hundreds of kernels opens quickly.
 */
#ifndef RK_IMAGE_PTX_H
#define RK_IMAGE_PTX_H

#include "base/arena.h"
#include "base/buf.h"
#include "base/map.h"
#include "image/image.h"
#include "image/kernel.h"

enum rk_ptx_type {
	RK_PTX_NO_TYPE,
	RK_PTX_PRED,
	RK_PTX_B8,
	RK_PTX_B16,
	RK_PTX_B32,
	RK_PTX_B64,
	RK_PTX_B128,
	RK_PTX_U8,
	RK_PTX_U16,
	RK_PTX_U32,
	RK_PTX_U64,
	RK_PTX_S8,
	RK_PTX_S16,
	RK_PTX_S32,
	RK_PTX_S64,
	RK_PTX_F16,
	RK_PTX_F16X2,
	RK_PTX_BF16,
	RK_PTX_BF16X2,
	RK_PTX_TF32,
	RK_PTX_F32,
	RK_PTX_F64,
	RK_PTX_TYPE_COUNT
};

enum rk_ptx_space {
	RK_PTX_GENERIC,
	RK_PTX_GLOBAL,
	RK_PTX_CONST,
	RK_PTX_SHARED,
	RK_PTX_LOCAL,
	RK_PTX_PARAM,
	RK_PTX_REG,
	RK_PTX_SPACE_COUNT
};

/* A part of the module's text. */
struct rk_ptx_span {
	const char *start;
	size_t size;
};

/* An initial value that is the address of a variable or function, or one byte of it. */
struct rk_ptx_address_init {
	uint64_t offset;
	unsigned size;
	unsigned shift;
	const char *symbol;
	int64_t addend;
};

struct rk_ptx_variable {
	const char *name;
	enum rk_ptx_space space;
	enum rk_ptx_type type;
	unsigned vector; /* 1, 2 or 4 */
	uint64_t size;	 /* 0 for dynamic shared memory */
	uint64_t align;
	bool is_extern;
	bool is_managed;
	size_t position;    /* of a parameter, among those of its function */
	struct rk_buf init; /* the first bytes; the rest are zero */
	RK_VEC(struct rk_ptx_address_init) address_inits;
	struct rk_ptx_span text;
	struct rk_ptx_variable *next_owned;
};

struct rk_ptx_function {
	const char *name;
	bool is_kernel;
	RK_VEC(struct rk_ptx_variable *) params;
	RK_VEC(struct rk_ptx_variable *) results;
	uint64_t max_threads;	      /* from .maxntid; 0 when there is no bound */
	uint32_t required_threads[3]; /* from .reqntid; 0 when there is no such rule */
	struct rk_ptx_span head;
	struct rk_ptx_span body; /* with its braces; empty for an external function */
	unsigned body_line;
};

struct rk_ptx {
	unsigned version; /* 78 for 7.8 */
	unsigned target;  /* 80 for sm_80 */
	RK_VEC(struct rk_ptx_variable *) variables;
	RK_VEC(struct rk_ptx_function *) functions;

	struct rk_buf text;
	struct rk_arena arena;
	struct rk_map variables_by_name;
	struct rk_map functions_by_name;
	struct rk_ptx_variable *owned;		 /* every variable, in any scope */
	struct rk_ptx_variable *reserved_shared; /* NULL until a body uses it */
};

/* Copies the text. */
int rk_ptx_parse(struct rk_ptx **out, const char *text, size_t size, struct rk_error *err);
int rk_ptx_from_entry(struct rk_ptx **out, const struct rk_image_entry *entry,
		      struct rk_error *err);
void rk_ptx_free(struct rk_ptx *ptx);

/* The architecture in the text's header; 0 when this is not PTX. */
unsigned rk_ptx_target(const char *text, size_t size);

struct rk_ptx_function *rk_ptx_function(const struct rk_ptx *ptx, const char *name);
struct rk_ptx_variable *rk_ptx_variable(const struct rk_ptx *ptx, const char *name);
/* Fails with RK_ENOTFOUND unless the module defines a kernel of this name. */
int rk_ptx_find_kernel(struct rk_ptx_function **out, const struct rk_ptx *ptx, const char *name,
		       struct rk_error *err);

/* Which of the function's parameters the variable is, or -1. */
static inline int rk_ptx_param_index(const struct rk_ptx_function *function,
				     const struct rk_ptx_variable *variable)
{
	size_t at = variable->position;

	return at < function->params.count && function->params.items[at] == variable ? (int)at : -1;
}

/* Names are given without the dot. An unknown one gives RK_PTX_NO_TYPE or RK_PTX_GENERIC. */
enum rk_ptx_type rk_ptx_type_named(const char *name, size_t length);
enum rk_ptx_space rk_ptx_space_named(const char *name, size_t length);
const char *rk_ptx_space_name(enum rk_ptx_space space);

static inline unsigned rk_ptx_type_bits(enum rk_ptx_type type)
{
	static const uint8_t bits[RK_PTX_TYPE_COUNT] = {
		[RK_PTX_PRED] = 1,  [RK_PTX_B8] = 8,	  [RK_PTX_B16] = 16,  [RK_PTX_B32] = 32,
		[RK_PTX_B64] = 64,  [RK_PTX_B128] = 128,  [RK_PTX_U8] = 8,    [RK_PTX_U16] = 16,
		[RK_PTX_U32] = 32,  [RK_PTX_U64] = 64,	  [RK_PTX_S8] = 8,    [RK_PTX_S16] = 16,
		[RK_PTX_S32] = 32,  [RK_PTX_S64] = 64,	  [RK_PTX_F16] = 16,  [RK_PTX_F16X2] = 32,
		[RK_PTX_BF16] = 16, [RK_PTX_BF16X2] = 32, [RK_PTX_TF32] = 32, [RK_PTX_F32] = 32,
		[RK_PTX_F64] = 64,
	};

	return bits[type];
}

static inline bool rk_ptx_type_is_signed(enum rk_ptx_type type)
{
	return type >= RK_PTX_S8 && type <= RK_PTX_S64;
}

static inline bool rk_ptx_type_is_float(enum rk_ptx_type type)
{
	return type >= RK_PTX_F16;
}

#endif
