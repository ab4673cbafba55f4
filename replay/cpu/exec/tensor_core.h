/* How tensor cores multiply matrices of floats that are narrower than f64. */
#ifndef RK_EXEC_TENSOR_CORE_H
#define RK_EXEC_TENSOR_CORE_H

#include "cpu/exec/fragment.h"

/* Cells by rows. */
struct rk_matrix {
	const struct rk_element *element;
	uint64_t *cells;
};

/* D may share its cells with C. */
struct rk_product {
	struct rk_shape shape;
	struct rk_matrix a;
	struct rk_matrix b;
	struct rk_matrix c;
	struct rk_matrix d;
};

/* Rounds as a card of this architecture does, or as the op's random rounding says. */
void rk_tensor_core_multiply(const struct rk_product *product, const struct rk_op *op,
			     unsigned arch);

#endif
