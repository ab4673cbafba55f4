/* Fragments: how the elements of a matrix are spread over the registers of a warp. */
#ifndef RK_EXEC_FRAGMENT_H
#define RK_EXEC_FRAGMENT_H

#include "cpu/exec/form.h"

#define ELEMENT_WORDS "e4m3 e5m2 s4 u4 b1 " /* those that are no types of registers */
#define WMMA_SHAPES "m16n16k16 m8n32k16 m32n8k16 m16n16k8 m8n8k4 m8n8k32 m8n8k128 "

/* The most elements in a matrix of any shape: of integer factors, and of any other. */
#define MAX_FACTOR_CELLS 4096
#define MAX_CELLS 512
/* The matrices in each fragment of Volta's mma.m8n8k4. */
#define QUAD_PRODUCTS 4

struct rk_element {
	const char *name;
	unsigned bits;
	bool is_signed;		       /* of an integer */
	struct rk_float_format format; /* zeros for an integer; a tf32 has unused bits below it */
};

/* D = A * B + C, where A is m by k, and B is k by n. */
struct rk_shape {
	unsigned m;
	unsigned n;
	unsigned k;
};

enum rk_role {
	MATRIX_A,
	MATRIX_B,
	MATRIX_C, /* and D */
};

/* What the words of a matrix instruction name, in their order. */
struct rk_matrix_words {
	struct rk_shape shape;
	const struct rk_element *elements[4];
	unsigned element_count;
	bool by_columns[2];
	unsigned layout_count;
};

/* Instructions that exist: any of these shapes, with any of these types. */
struct rk_product_kind {
	const char *shapes;
	const char *factors;
	const char *sums;
	unsigned min_arch;
};

/* Each ends with an empty row. */
extern const struct rk_product_kind rk_mma_kinds[], rk_wmma_kinds[];

/* False when a word occurs too often. */
bool rk_read_matrix_words(struct rk_matrix_words *words, const char *opcode);
const struct rk_element *rk_element_named(const char *name, size_t length);
bool rk_element_in(const struct rk_element *element, const char *names);

/* The caller gives the first four fields, and rk_fragment_lay_out the rest. */
struct rk_fragment {
	const struct rk_element *element;
	enum rk_role role;
	bool by_columns; /* the order of the cells */
	bool is_wmma;

	unsigned rows;
	unsigned columns;
	unsigned registers;
	unsigned per_lane;	   /* distinct elements; further registers repeat them */
	uint16_t (*places)[LANES]; /* the cell of each of a lane's elements */
};

/* The shape must be that of a product kind with this element. False when out of memory. */
bool rk_fragment_lay_out(struct rk_fragment *fragment, struct rk_shape shape,
			 struct rk_arena *arena);
/*
 * The same for Volta's mma.m8n8k4, where each eight lanes have matrices of their own. The cells
 * hold the four by rows, one after the other. `held_by_columns` is the instruction's .col.
 */
bool rk_fragment_lay_out_quads(struct rk_fragment *fragment, bool held_by_columns,
			       struct rk_arena *arena);

/* A cell holds the bits of one element. */
void rk_fragment_read(uint64_t *cells, const struct rk_warp *warp,
		      const struct rk_fragment *fragment, const rk_ref *registers);
void rk_fragment_write(struct rk_warp *warp, const struct rk_fragment *fragment,
		       const rk_ref *registers, const uint64_t *cells);

/* False after a fault. */
bool rk_has_whole_warp(struct rk_warp *warp, const struct rk_op *op, rk_mask mask);

#endif
