#include "image/ptx_reach.h"

#include "base/util.h"
#include "image/ptx_lex.h"

static const struct {
	const char *prefix;
	enum rk_trait trait;
} trait_words[] = {
	{"atom.", RK_USES_ATOMICS},
	{"red.", RK_USES_ATOMICS},
	{"membar", RK_MAY_POLL},
	{"fence", RK_MAY_POLL},
	{"nanosleep", RK_MAY_POLL},
	{"%clock", RK_USES_CLOCK},
	{"%globaltimer", RK_USES_CLOCK},
	{"%smid", RK_USES_CLOCK},
	{"tex.", RK_USES_TEXTURES},
	{"tld4.", RK_USES_TEXTURES},
	{"txq.", RK_USES_TEXTURES},
	{"suld.", RK_USES_TEXTURES},
	{"sust.", RK_USES_TEXTURES},
	{"sured.", RK_USES_TEXTURES},
	{"suq.", RK_USES_TEXTURES},
	{"cp.async.bulk.tensor", RK_USES_TEXTURES},
	{".callprototype", RK_USES_FUNCTION_POINTERS},
	{".calltargets", RK_USES_FUNCTION_POINTERS},
};

static bool token_starts_with(struct rk_token token, const char *prefix)
{
	return token.length >= strlen(prefix) && memcmp(token.text, prefix, strlen(prefix)) == 0;
}

static bool token_contains(struct rk_token token, const char *part)
{
	return memmem(token.text, token.length, part, strlen(part));
}

/* Whether this instruction can see what others write while the kernel runs. */
static bool reads_fresh_memory(struct rk_token token)
{
	static const char *const kinds[] = {".volatile", ".relaxed", ".acquire", ".cg", ".cv"};
	bool fresh = token_starts_with(token, "atom.");

	for (size_t i = 0; token_starts_with(token, "ld.") && i < RK_COUNT(kinds); i++)
		fresh |= token_contains(token, kinds[i]);
	return fresh && !token_contains(token, ".shared");
}

static unsigned traits_of_token(struct rk_token token)
{
	unsigned traits = reads_fresh_memory(token) ? RK_MAY_POLL : 0;

	for (size_t i = 0; i < RK_COUNT(trait_words); i++)
		if (token.text[0] == trait_words[i].prefix[0] &&
		    token_starts_with(token, trait_words[i].prefix))
			traits |= trait_words[i].trait;
	if (token.text[0] != '%' &&
	    (token_contains(token, ".f16") || token_contains(token, ".bf16") ||
	     token_contains(token, ".f32") || token_contains(token, ".f64")))
		traits |= RK_USES_FLOATS;
	return traits;
}

static unsigned traits_of_external(const char *name)
{
	if (rk_streq(name, "malloc") || rk_streq(name, "free") ||
	    rk_streq(name, "__cuda_syscall_aligned_malloc") ||
	    rk_starts_with(name, "__nv_aligned_device_malloc"))
		return RK_USES_HEAP;
	return strstr(name, "LaunchDevice") ? RK_USES_DEVICE_LAUNCH : 0;
}

bool rk_ptx_reaches(const struct rk_ptx_reach *reach, const void *item)
{
	return rk_map_get(&reach->seen, rk_key(0, (uintptr_t)item));
}

/* Adds the function or variable of this name, if there is one. False when out of memory. */
static bool visit(struct rk_ptx_reach *reach, const struct rk_ptx *ptx, struct rk_hash name)
{
	struct rk_ptx_function *function = rk_map_get_pointer(&ptx->functions_by_name, name);
	struct rk_ptx_variable *variable = rk_map_get_pointer(&ptx->variables_by_name, name);
	const void *item = function ? (const void *)function : variable;
	size_t index = function ? reach->functions.count : reach->variables.count;

	if (!item || rk_ptx_reaches(reach, item))
		return true;
	if (!rk_map_put(&reach->seen, rk_key(0, (uintptr_t)item), index + 1))
		return false;
	return function ? rk_vec_push(&reach->functions, function)
			: rk_vec_push(&reach->variables, variable);
}

static bool scan_function(struct rk_ptx_reach *reach, const struct rk_ptx *ptx,
			  const struct rk_ptx_function *function)
{
	struct rk_lexer lex;

	if (!function->body.size) {
		reach->traits |= traits_of_external(function->name);
		return true;
	}
	for (rk_lex_start(&lex, function->body, 1, NULL); !rk_lex_done(&lex);) {
		struct rk_token token = rk_lex_next(&lex);

		if (token.kind != RK_TOKEN_WORD && token.kind != RK_TOKEN_DIRECTIVE)
			continue;
		reach->traits |= traits_of_token(token);
		if (!visit(reach, ptx, rk_hash_bytes(token.text, token.length)))
			return false;
	}
	return true;
}

static bool scan_variable(struct rk_ptx_reach *reach, const struct rk_ptx *ptx,
			  const struct rk_ptx_variable *variable)
{
	RK_EACH(init, &variable->address_inits)
		if (!visit(reach, ptx, rk_hash_text(init->symbol)))
			return false;
	return true;
}

/* A pointer made by another kernel may lead to any device function. */
static bool visit_device_functions(struct rk_ptx_reach *reach, const struct rk_ptx *ptx)
{
	RK_EACH(function, &ptx->functions)
		if (!(*function)->is_kernel && (*function)->body.size &&
		    !visit(reach, ptx, rk_hash_text((*function)->name)))
			return false;
	return true;
}

int rk_ptx_reach(struct rk_ptx_reach *reach, const struct rk_ptx *ptx, const char *kernel,
		 struct rk_error *err)
{
	struct rk_ptx_function *entry;
	size_t functions = 0;
	size_t variables = 0;
	bool widened = false;
	bool ok;
	int rc;

	*reach = (struct rk_ptx_reach){0};
	if ((rc = rk_ptx_find_kernel(&entry, ptx, kernel, err)) < 0)
		return rc;
	for (ok = visit(reach, ptx, rk_hash_text(kernel)); ok;) {
		if (functions < reach->functions.count) {
			ok = scan_function(reach, ptx, reach->functions.items[functions++]);
		} else if (variables < reach->variables.count) {
			ok = scan_variable(reach, ptx, reach->variables.items[variables++]);
		} else if (reach->traits & RK_USES_FUNCTION_POINTERS && !widened) {
			ok = visit_device_functions(reach, ptx);
			widened = true;
		} else {
			return 0;
		}
	}
	rk_ptx_reach_free(reach);
	return rk_no_memory(err);
}

void rk_ptx_reach_free(struct rk_ptx_reach *reach)
{
	rk_vec_free(&reach->functions);
	rk_vec_free(&reach->variables);
	rk_map_free(&reach->seen);
}

size_t rk_ptx_reach_index(const struct rk_ptx_reach *reach, const struct rk_ptx_function *function)
{
	uint64_t place = rk_map_get(&reach->seen, rk_key(0, (uintptr_t)function));

	return place ? place - 1 : 0;
}

static int lay_out_params(struct rk_kernel_info *info, const struct rk_ptx_function *kernel,
			  struct rk_error *err)
{
	uint64_t end = 0;

	RK_EACH(param, &kernel->params) {
		uint64_t offset = rk_round_up(end, (*param)->align);

		end = offset + (*param)->size;
		if (end > RK_MAX_PARAM_BYTES)
			return rk_fail(err, RK_EINVALID, "a kernel has over %d bytes of parameters",
				       RK_MAX_PARAM_BYTES);
		if (!rk_vec_push(&info->params, (struct rk_param_layout){offset, (*param)->size}))
			return rk_no_memory(err);
	}
	return 0;
}

int rk_ptx_kernel(struct rk_kernel_info *info, const struct rk_ptx *ptx, const char *name,
		  struct rk_error *err)
{
	struct rk_ptx_reach reach;
	int rc;

	*info = (struct rk_kernel_info){0};
	if ((rc = rk_ptx_reach(&reach, ptx, name, err)) < 0)
		return rc;
	info->traits = reach.traits;
	rc = lay_out_params(info, rk_ptx_function(ptx, name), err);
	RK_EACH(variable, &reach.variables)
		if ((*variable)->space != RK_PTX_SHARED &&
		    !rk_vec_push(&info->globals, (*variable)->name))
			rc = rk_no_memory(err);
	rk_ptx_reach_free(&reach);
	if (rc < 0)
		rk_kernel_info_free(info);
	return rc;
}

/* How much of a label's or a stack frame's name only gives its function's place in the module. */
static size_t numbering_of(struct rk_token token)
{
	if (token_starts_with(token, "$L__"))
		return (const char *)memrchr(token.text, '_', token.length) - token.text;
	return token_starts_with(token, "__local_depot") ? token.length : 0;
}

static struct rk_hash add_to_hash(struct rk_hash hash, struct rk_ptx_span body)
{
	struct rk_lexer lex;

	for (rk_lex_start(&lex, body, 1, NULL); !rk_lex_done(&lex);) {
		struct rk_token token = rk_lex_next(&lex);
		size_t skipped = numbering_of(token);
		struct rk_hash pair[] = {
			hash, rk_hash_bytes(token.text + skipped, token.length - skipped)};

		if (rk_token_is(token, ".loc"))
			rk_lex_skip_line(&lex, token);
		else
			hash = rk_hash_bytes(pair, sizeof pair);
	}
	return hash;
}

struct rk_hash rk_ptx_code_hash(const struct rk_ptx *ptx, const char *kernel)
{
	struct rk_hash hash = {0};
	struct rk_ptx_reach reach;

	if (rk_ptx_reach(&reach, ptx, kernel, NULL) < 0)
		return rk_hash_bytes(ptx->text.data, ptx->text.size);
	RK_EACH(function, &reach.functions)
		if ((*function)->body.size)
			hash = add_to_hash(hash, (*function)->body);
	rk_ptx_reach_free(&reach);
	return hash;
}
