/* PTX, and all that is worked out from it without running it. */
#include "tests/fuzz/fuzz.h"

#include "image/linker.h"
#include "image/ptx_body.h"
#include "image/ptx_flow.h"
#include "image/ptx_source.h"
#include "image/ptx_usage.h"
#include "image/signature.h"

#include <assert.h>

#define MOST_KERNELS 2

void fuzz_symbol(const char *symbol)
{
	char *name = rk_stable_name(symbol);
	size_t length;

	assert(name && rk_signature_stem(name) <= strlen(name));
	assert(rk_signature_name(name, &length) + length <= name + strlen(name));
	rk_signature_pointee(name, 0);
	rk_signature_pointee(name, 1);
	rk_symbol_likeness(symbol, "__nv_static_21__0123abcd_4_a_cu_k__Z1kv");
	rk_name_matches("*k?", symbol, 0);
	free(name);
}

static void retarget(const struct rk_ptx *ptx, const char *kernel)
{
	static const struct rk_range blocks[] = {{1, 2}, {7, 1}};
	struct rk_buf out = {0};

	if (rk_ptx_retarget(&out, ptx, kernel, 61, 11070, NULL) == 0)
		rk_ptx_keep_blocks(&out, kernel, blocks, RK_COUNT(blocks), NULL);
	rk_buf_free(&out);
}

static void analyze(struct rk_ptx *ptx, const struct rk_ptx_function *kernel)
{
	struct rk_kernel_info info;
	struct rk_ptx_usage usage;
	struct rk_ptx_flow flow;

	if (rk_ptx_kernel(&info, ptx, kernel->name, NULL) == 0)
		rk_kernel_info_free(&info);
	if (rk_ptx_usage(&usage, ptx, kernel->name, NULL) == 0) {
		RK_EACH(use, &usage.pointers)
			rk_ptx_usage_dtype(&usage, use->origin);
		rk_ptx_usage_free(&usage);
	}
	if (rk_ptx_flow(&flow, ptx, kernel->name, NULL) == 0)
		for (unsigned i = 0; i < flow.handle_count; i++)
			assert(flow.handles[i].param < kernel->params.count);
	rk_ptx_code_hash(ptx, kernel->name);
	rk_ptx_source(ptx, kernel->body_line + kernel->body.size / 32);
	retarget(ptx, kernel->name);
}

/* A second header starts a second module. Without one, the module meets itself. */
static void link_modules(const uint8_t *data, size_t size)
{
	static const char header[] = "\n.version";
	const uint8_t *second = memmem(data, size, header, strlen(header));
	struct rk_link link = {UINT32_MAX};
	struct rk_buf out = {0};

	rk_link_add(&link, data, second ? (size_t)(second - data) : size, NULL);
	second = second ? second : data;
	rk_link_add(&link, second, data + size - second, NULL);
	rk_link_finish(&out, &link, NULL);
	rk_link_free(&link);
	rk_buf_free(&out);
}

void fuzz_ptx(const uint8_t *data, size_t size)
{
	struct rk_error err = {""};
	unsigned kernels = 0;
	struct rk_ptx *ptx;

	link_modules(data, size);
	if (rk_ptx_parse(&ptx, (const char *)data, size, &err) < 0) {
		assert(err.message[0]);
		return;
	}
	RK_EACH(function, &ptx->functions) {
		fuzz_symbol((*function)->name);
		if ((*function)->is_kernel && kernels++ < MOST_KERNELS)
			analyze(ptx, *function);
	}
	rk_ptx_free(ptx);
}
