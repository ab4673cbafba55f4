/* mma and wmma.mma: a warp computes D = A * B + C. */
#include "cpu/exec/tensor_core.h"

#include <math.h>

struct multiplication {
	struct rk_shape shape;
	unsigned count; /* of independent products */
	struct rk_fragment a;
	struct rk_fragment b;
	struct rk_fragment c;
	struct rk_fragment d;
};

INLINE int32_t sign_bit_of(struct rk_matrix matrix)
{
	return matrix.element->is_signed ? 1 << (matrix.element->bits - 1) : 0;
}

/* For single bits, .and is the product, and .xor takes its place. */
VECTORIZED static void multiply_integers(const struct rk_product *p, const struct rk_op *op)
{
	struct rk_shape s = p->shape;
	int32_t a_sign = sign_bit_of(p->a);
	int32_t b_sign = sign_bit_of(p->b);
	int32_t dots[MAX_CELLS] = {0};

	for (size_t row = 0; row < s.m; row++)
		for (size_t k = 0; k < s.k; k++)
			for (size_t column = 0; column < s.n; column++) {
				int32_t a = ((int32_t)p->a.cells[row * s.k + k] ^ a_sign) - a_sign;
				int32_t b =
					((int32_t)p->b.cells[k * s.n + column] ^ b_sign) - b_sign;

				dots[row * s.n + column] += op->modifiers & MOD_XOR ? a ^ b : a * b;
			}
	for (size_t i = 0; i < s.m * s.n; i++) {
		int64_t sum = (int64_t)(int32_t)p->c.cells[i] + dots[i];

		if (op->modifiers & MOD_FINITE)
			sum = RK_MIN(RK_MAX(sum, INT32_MIN), INT32_MAX);
		p->d.cells[i] = (uint32_t)sum;
	}
}

VECTORIZED static void multiply_doubles(const struct rk_product *p, const struct rk_op *op)
{
	bool is_plain = op->rounding == RK_ROUND_NEAREST && !(op->modifiers & MOD_RANDOM_ROUNDING);
	struct rk_shape s = p->shape;

	for (size_t row = 0; row < s.m; row++)
		for (size_t column = 0; column < s.n; column++) {
			double sum = rk_f64_value(p->c.cells[row * s.n + column]);

			for (size_t k = 0; k < s.k; k++) {
				double a = rk_f64_value(p->a.cells[row * s.k + k]);
				double b = rk_f64_value(p->b.cells[k * s.n + column]);

				sum = is_plain ? fma(a, b, sum)
					       : rk_f64_value(rk_fused(op, a, b, sum));
			}
			p->d.cells[row * s.n + column] = rk_f64_bits(sum);
		}
}

/* What a card without TF32 makes of the same floats. */
static void multiply_singles(const struct rk_product *p)
{
	struct rk_shape s = p->shape;

	for (size_t i = 0; i < s.m * s.n; i++) {
		float sum = rk_f32_value(p->c.cells[i]);

		for (size_t k = 0; k < s.k; k++)
			sum = fmaf(rk_f32_value(p->a.cells[i / s.n * s.k + k]),
				   rk_f32_value(p->b.cells[k * s.n + i % s.n]), sum);
		p->d.cells[i] = rk_f32_bits(sum);
	}
}

static struct rk_matrix nth_matrix(const struct rk_fragment *fragment, uint64_t *cells, unsigned n)
{
	return (struct rk_matrix){fragment->element,
				  cells + n * fragment->rows * fragment->columns};
}

static void run_multiply(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	const struct multiplication *m = op->details;
	const rk_ref *sources = op->listed->sources;
	uint64_t a[MAX_FACTOR_CELLS];
	uint64_t b[MAX_FACTOR_CELLS];
	uint64_t sums[MAX_CELLS];

	if (!rk_has_whole_warp(warp, op, mask))
		return;
	rk_fragment_read(a, warp, &m->a, sources);
	rk_fragment_read(b, warp, &m->b, sources + m->a.registers);
	rk_fragment_read(sums, warp, &m->c, sources + m->a.registers + m->b.registers);
	for (unsigned i = 0; i < m->count; i++) {
		struct rk_product product = {m->shape, nth_matrix(&m->a, a, i),
					     nth_matrix(&m->b, b, i), nth_matrix(&m->c, sums, i),
					     nth_matrix(&m->d, sums, i)};

		if (op->type == RK_PTX_S32)
			multiply_integers(&product, op);
		else if (op->type == RK_PTX_F64)
			multiply_doubles(&product, op);
		else if (warp->grid->switches->widens_tf32 && rk_element_in(m->a.element, "tf32"))
			multiply_singles(&product);
		else
			rk_tensor_core_multiply(&product, op,
						warp->grid->launch.device->profile->arch);
	}
	rk_fragment_write(warp, &m->d, op->listed->results, sums);
}

/* Reading the opcode */

static const struct rk_product_kind *kind_of(const struct multiplication *m, const struct rk_op *op)
{
	const struct rk_product_kind *kind = m->a.is_wmma ? rk_wmma_kinds : rk_mma_kinds;

	for (; kind->shapes; kind++)
		if (rk_op_has(op, kind->shapes) && rk_element_in(m->a.element, kind->factors) &&
		    rk_element_in(m->b.element, kind->factors) &&
		    rk_element_in(m->c.element, kind->sums) &&
		    rk_element_in(m->d.element, kind->sums))
			return kind;
	return NULL;
}

/* The opcode names the types of D, A, B and C. wmma leaves those of A and B out for f16. */
static bool read_types(struct multiplication *m, const struct rk_matrix_words *words, bool is_wmma)
{
	const struct rk_element *const *named = words->elements;
	const struct rk_element *half = rk_element_named("f16", 3);
	bool is_short = is_wmma && words->element_count == 2;

	m->d = (struct rk_fragment){named[0], MATRIX_C, .is_wmma = is_wmma};
	m->a = (struct rk_fragment){is_short ? half : named[1], MATRIX_A, .is_wmma = is_wmma};
	m->b = (struct rk_fragment){is_short ? half : named[2], MATRIX_B, .is_wmma = is_wmma};
	m->c = (struct rk_fragment){named[is_short ? 1 : 3], MATRIX_C, .is_wmma = is_wmma};
	return is_short || words->element_count == 4;
}

static bool has_fitting_modifiers(const struct multiplication *m, const struct rk_op *op)
{
	bool is_bits = m->a.element->bits == 1;

	return rk_op_has(op, "and xor") == is_bits && rk_op_has(op, "popc") == is_bits &&
	       (op->type == RK_PTX_S32 || !(op->modifiers & MOD_FINITE)) &&
	       (op->type == RK_PTX_F64 || op->rounding == RK_ROUND_NEAREST);
}

/* wmma's .row and .col only repeat how the fragments were loaded, which leaves no trace here. */
static bool lay_out(struct multiplication *m, const bool by_columns[2], struct rk_arena *arena)
{
	if (!m->a.is_wmma && m->shape.k == 4 && m->a.element->bits == 16) {
		m->count = QUAD_PRODUCTS;
		return rk_fragment_lay_out_quads(&m->a, by_columns[0], arena) &&
		       rk_fragment_lay_out_quads(&m->b, by_columns[1], arena) &&
		       rk_fragment_lay_out_quads(&m->c, false, arena) &&
		       rk_fragment_lay_out_quads(&m->d, false, arena);
	}
	m->count = 1;
	return (m->a.is_wmma || (!by_columns[0] && by_columns[1])) &&
	       rk_fragment_lay_out(&m->a, m->shape, arena) &&
	       rk_fragment_lay_out(&m->b, m->shape, arena) &&
	       rk_fragment_lay_out(&m->c, m->shape, arena) &&
	       rk_fragment_lay_out(&m->d, m->shape, arena);
}

static bool refine(struct rk_opcode *opcode, struct rk_arena *arena)
{
	struct multiplication *m = rk_arena_alloc(arena, 1, sizeof *m);
	struct rk_op *op = &opcode->op;
	const struct rk_product_kind *kind;
	struct rk_matrix_words words;

	if (!m || !rk_read_matrix_words(&words, op->opcode) || words.layout_count != 2 ||
	    !read_types(m, &words, rk_op_has(op, "wmma")) || !(kind = kind_of(m, op)))
		return false;
	m->shape = words.shape;
	if (!has_fitting_modifiers(m, op) || !lay_out(m, words.by_columns, arena))
		return false;
	op->details = m;
	opcode->min_arch = RK_MAX(kind->min_arch, op->modifiers & MOD_AND ? 80 : 0);
	if (op->type == RK_PTX_F64)
		opcode->operands = "D=DDD";
	else if (rk_element_in(m->c.element, "f32"))
		opcode->operands = "R=RRF";
	opcode->lengths[0] = m->d.registers;
	opcode->lengths[1] = m->a.registers;
	opcode->lengths[2] = m->b.registers;
	opcode->lengths[3] = m->c.registers;
	return true;
}

#define MMA_SHAPES                                                                    \
	"m8n8k4 m8n8k16 m8n8k32 m8n8k128 m16n8k4 m16n8k8 m16n8k16 m16n8k32 m16n8k64 " \
	"m16n8k128 m16n8k256 "
#define WORDS_OF_BOTH ELEMENT_WORDS ROUNDINGS "aligned row col satfinite and xor popc"
#define SUMS (TYPE(F16) | FLOATS | TYPE(S32))

const struct rk_form rk_matrix_forms[] = {
	{"mma.sync", MMA_SHAPES WORDS_OF_BOTH, SUMS, "R=RRR", NULL, run_multiply,
	 .flags = FORM_LISTED | FORM_WHOLE_WARP, refine},
	{"wmma.mma.sync", WMMA_SHAPES WORDS_OF_BOTH, SUMS, "R=RRR", NULL, run_multiply,
	 .flags = FORM_LISTED | FORM_WHOLE_WARP, refine},
	{0},
};
