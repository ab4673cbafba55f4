/* Puts a guard before a kernel's first instruction, so that any driver runs only some blocks. */
#include "image/ptx_reach.h"

#include <inttypes.h>

/* It adds no line, so that the others keep their numbers. */
static const char numbering[] = " { "
				".reg .b32 %rk_id, %rk_size; "
				".reg .b64 %rk_block, %rk_rest; "
				".reg .pred %rk_runs, %rk_fits; "
				"mov.u32 %rk_id, %ctaid.y; "
				"cvt.u64.u32 %rk_rest, %rk_id; "
				"mov.u32 %rk_id, %ctaid.z; "
				"mov.u32 %rk_size, %nctaid.y; "
				"mad.wide.u32 %rk_block, %rk_id, %rk_size, %rk_rest; "
				"mov.u32 %rk_size, %nctaid.x; "
				"cvt.u64.u32 %rk_rest, %rk_size; "
				"mul.lo.u64 %rk_block, %rk_block, %rk_rest; "
				"mov.u32 %rk_id, %ctaid.x; "
				"cvt.u64.u32 %rk_rest, %rk_id; "
				"add.u64 %rk_block, %rk_block, %rk_rest; ";

static void add_test(struct rk_buf *out, const char *result, uint64_t first, uint64_t count)
{
	rk_buf_printf(out,
		      "sub.u64 %%rk_rest, %%rk_block, %" PRIu64 "; "
		      "setp.lt.u64 %s, %%rk_rest, %" PRIu64 "; ",
		      first, result, count);
}

/* Most blocks lie outside of all the ranges, and leave after one test. */
static void add_guard(struct rk_buf *out, const struct rk_range *ranges, size_t count)
{
	const struct rk_range *last = &ranges[count - 1];

	rk_buf_printf(out, "%s", numbering);
	add_test(out, "%rk_runs", ranges->start, last->start + last->size - ranges->start);
	rk_buf_printf(out, "@!%%rk_runs exit; ");
	add_test(out, "%rk_runs", ranges->start, ranges->size);
	for (const struct rk_range *range = ranges + 1; range <= last; range++) {
		add_test(out, "%rk_fits", range->start, range->size);
		rk_buf_printf(out, "or.pred %%rk_runs, %%rk_runs, %%rk_fits; ");
	}
	rk_buf_printf(out, "@!%%rk_runs exit; } ");
}

int rk_ptx_keep_blocks(struct rk_buf *module, const char *kernel, const struct rk_range *ranges,
		       size_t count, struct rk_error *err)
{
	struct rk_ptx_function *function;
	struct rk_ptx *ptx = NULL;
	int rc;

	if ((rc = rk_ptx_parse(&ptx, rk_buf_text(module), module->size, err)) == 0 &&
	    (rc = rk_ptx_find_kernel(&function, ptx, kernel, err)) == 0) {
		const char *text = rk_buf_text(&ptx->text);
		const char *inside = function->body.start + 1;

		rk_buf_clear(module);
		rk_buf_add(module, text, inside - text);
		add_guard(module, ranges, count);
		rk_buf_add(module, inside, strlen(inside));
	}
	rk_ptx_free(ptx);
	return module->failed ? rk_no_memory(err) : rc;
}
