/* setp on whole rows. */
#include "cpu/exec/vectors.h"

#define ORDERED (IS_LESS | IS_EQUAL | IS_GREATER)

#define AS_IT_IS(element) (element)
#define SIGNED_16(element) ((s32)((element) << 16))
#define UNSIGNED_16(element) ((element) << 16)

#define WHEN(outcomes, value_of, expression)                \
	case outcomes:                                      \
		FOR_ALL_LANES(lane) {                       \
			__auto_type a = value_of(as[lane]); \
			__auto_type b = value_of(bs[lane]); \
                                                            \
			flags[lane] = -(s32)(expression);   \
		}                                           \
		holds = true_lanes(flags);                  \
		break;

/* A comparison that holds for NaN is the opposite of one that does not. */
#define COMPARE(name, T, value_of)                                                   \
	static void name(struct rk_warp *warp, const struct rk_op *op, rk_mask mask) \
	{                                                                            \
		const T *as = rk_row(warp, op->sources[0]);                          \
		const T *bs = rk_row(warp, op->sources[1]);                          \
		rk_mask flip = op->outcomes & IS_UNORDERED ? ALL_LANES : 0;          \
		rk_mask holds = 0;                                                   \
		s32 flags[LANES];                                                    \
                                                                                     \
		switch ((op->outcomes ^ flip) & ORDERED) {                           \
			WHEN(IS_LESS, value_of, a < b)                               \
			WHEN(IS_EQUAL, value_of, a == b)                             \
			WHEN(IS_GREATER, value_of, a > b)                            \
			WHEN(IS_LESS | IS_EQUAL, value_of, a <= b)                   \
			WHEN(IS_GREATER | IS_EQUAL, value_of, a >= b)                \
			WHEN(IS_LESS | IS_GREATER, value_of, (a < b) | (a > b))      \
			WHEN(ORDERED, value_of, (a < b) | (a >= b))                  \
		}                                                                    \
		rk_set_pred(warp, op->results[0], holds ^ flip, mask);               \
	}

/* clang-format off */
COMPARE(compare_s16, u32, SIGNED_16)
COMPARE(compare_u16, u32, UNSIGNED_16)
COMPARE(compare_s32, s32, AS_IT_IS)
COMPARE(compare_u32, u32, AS_IT_IS)
COMPARE(compare_s64, s64, AS_IT_IS)
COMPARE(compare_u64, u64, AS_IT_IS)
COMPARE(compare_f32, float, AS_IT_IS)
COMPARE(compare_f64, double, AS_IT_IS)
COMPARE(compare_flushed, float, flushed)
/* clang-format on */

rk_run_fn *IN_THIS_BUILD(rk_fast_compare)(const struct rk_op *op,
					  const struct rk_switches *switches)
{
	static rk_run_fn *const by_type[RK_PTX_TYPE_COUNT] = {
		[RK_PTX_B16] = compare_u16, [RK_PTX_U16] = compare_u16, [RK_PTX_S16] = compare_s16,
		[RK_PTX_B32] = compare_u32, [RK_PTX_U32] = compare_u32, [RK_PTX_S32] = compare_s32,
		[RK_PTX_B64] = compare_u64, [RK_PTX_U64] = compare_u64, [RK_PTX_S64] = compare_s64,
		[RK_PTX_F32] = compare_f32, [RK_PTX_F64] = compare_f64,
	};

	if (!rk_starts_with(op->opcode, "setp.") ||
	    op->modifiers & (MOD_PACKED | MOD_AND | MOD_OR | MOD_XOR) ||
	    !rk_has_rows(op, rk_bits_of(op) == 64 ? "p=ww" : "p=nn"))
		return NULL;
	return op->type == RK_PTX_F32 && op->modifiers & MOD_FTZ ? compare_flushed
								 : by_type[op->type];
}
