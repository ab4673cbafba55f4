/* Parses the top level of a PTX module. */
#include "image/ptx.h"

#include "base/util.h"
#include "image/ptx_decl.h"

#include <stdio.h>

struct header {
	unsigned version;
	unsigned target;
};

/* header: .version N.N .target sm_NN, option, ... */
static struct header parse_header(struct rk_lexer *lex)
{
	struct header header = {0};
	struct rk_token token;

	rk_lex_expect(lex, ".version");
	token = rk_lex_next(lex);
	if (token.length == 3 && token.kind == RK_TOKEN_NUMBER)
		header.version = (token.text[0] - '0') * 10 + (token.text[2] - '0');
	rk_lex_expect(lex, ".target");
	do {
		char name[32];
		const char *digits;

		token = rk_lex_word(lex);
		snprintf(name, sizeof name, "%.*s", (int)RK_MIN(token.length, 16), token.text);
		digits = strchr(name, '_');
		if (digits && (rk_starts_with(name, "sm_") || rk_starts_with(name, "compute_")))
			header.target = strtoul(digits + 1, NULL, 10);
	} while (rk_lex_accept(lex, ","));
	if (!header.target)
		rk_lex_expected(lex, "a target such as sm_80 before this");
	return header;
}

unsigned rk_ptx_target(const char *text, size_t size)
{
	struct rk_lexer lex;

	rk_lex_start(&lex, (struct rk_ptx_span){text, size}, 1, NULL);
	return parse_header(&lex).target;
}

static struct rk_ptx_span span_from(const char *start, const struct rk_lexer *lex)
{
	return (struct rk_ptx_span){start, lex->rc == 0 ? (size_t)(lex->consumed_end - start) : 0};
}

/* variables: qualifiers declarator, ... ; */
static void parse_variables(struct rk_ptx *ptx, struct rk_lexer *lex, const char *start,
			    bool is_extern)
{
	struct rk_ptx_variable qualifiers = rk_ptx_parse_qualifiers(lex);
	size_t first = ptx->variables.count;

	qualifiers.is_extern = is_extern;
	do {
		struct rk_ptx_variable *variable = rk_ptx_parse_declarator(ptx, lex, &qualifiers);

		if (!variable || (is_extern && rk_ptx_variable(ptx, variable->name)))
			continue;
		if (!rk_vec_push(&ptx->variables, variable) ||
		    !rk_map_put_pointer(&ptx->variables_by_name, rk_hash_text(variable->name),
					variable))
			rk_lex_no_memory(lex);
	} while (rk_lex_accept(lex, ","));
	rk_lex_expect(lex, ";");
	for (size_t i = first; i < ptx->variables.count; i++)
		ptx->variables.items[i]->text = span_from(start, lex);
}

/* params: ( qualifiers declarator, ... ), or nothing */
static void parse_params(struct rk_ptx *ptx, struct rk_lexer *lex, struct rk_ptx_function *function,
			 bool are_results)
{
	if (!rk_lex_accept(lex, "(") || rk_lex_accept(lex, ")"))
		return;
	do {
		struct rk_ptx_variable qualifiers = rk_ptx_parse_qualifiers(lex);
		struct rk_ptx_variable *param = rk_ptx_parse_declarator(ptx, lex, &qualifiers);

		if (!param)
			return;
		param->position = function->params.count;
		if (!(are_results ? rk_vec_push(&function->results, param)
				  : rk_vec_push(&function->params, param)))
			rk_lex_no_memory(lex);
	} while (rk_lex_accept(lex, ","));
	rk_lex_expect(lex, ")");
}

/* tuning: .maxntid X, Y, Z | .reqntid X, Y, Z | any other directive with its numbers */
static void parse_tuning(struct rk_lexer *lex, struct rk_ptx_function *function)
{
	struct rk_token directive = rk_lex_next(lex);
	uint32_t dims[3] = {1, 1, 1};

	if (rk_token_is(directive, ".pragma"))
		rk_lex_skip_statement(lex);
	for (int i = 0; i < 3 && lex->token.kind == RK_TOKEN_NUMBER; i++) {
		dims[i] = rk_lex_count(lex, RK_MIB);
		rk_lex_accept(lex, ",");
	}
	if (rk_token_is(directive, ".maxntid") || rk_token_is(directive, ".reqntid"))
		function->max_threads = (uint64_t)dims[0] * dims[1] * dims[2];
	if (rk_token_is(directive, ".reqntid"))
		memcpy(function->required_threads, dims, sizeof dims);
}

static void free_function(struct rk_ptx_function *function)
{
	rk_vec_free(&function->params);
	rk_vec_free(&function->results);
}

/* A definition takes the place of an earlier declaration. Takes over what `function` holds. */
static void add_function(struct rk_ptx *ptx, struct rk_lexer *lex, struct rk_ptx_function *function)
{
	struct rk_ptx_function *known = rk_ptx_function(ptx, function->name);

	if (known) {
		free_function(function->body.size ? known : function);
		if (function->body.size)
			*known = *function;
		return;
	}
	known = rk_arena_copy(&ptx->arena, function, sizeof *function);
	if (!known || !rk_vec_push(&ptx->functions, known)) {
		free_function(function);
		rk_lex_no_memory(lex);
	} else if (!rk_map_put_pointer(&ptx->functions_by_name, rk_hash_text(known->name), known)) {
		rk_lex_no_memory(lex);
	}
}

/* function: (.entry | .func params) name params tuning... (; | { body }) */
static void parse_function(struct rk_ptx *ptx, struct rk_lexer *lex, const char *start)
{
	struct rk_ptx_function function = {.is_kernel = rk_token_is(rk_lex_next(lex), ".entry")};
	struct rk_token name;

	parse_params(ptx, lex, &function, true);
	name = rk_lex_word(lex);
	parse_params(ptx, lex, &function, false);
	while (lex->token.kind == RK_TOKEN_DIRECTIVE)
		parse_tuning(lex, &function);
	function.head = span_from(start, lex);
	if (!rk_lex_accept(lex, ";")) {
		struct rk_token brace = lex->token;

		rk_lex_skip_braces(lex);
		function.body = span_from(brace.text, lex);
		function.body_line = brace.line;
	}
	function.name = rk_arena_copy(&ptx->arena, name.text, name.length);
	if (!function.name)
		rk_lex_no_memory(lex);
	if (function.name && lex->rc == 0)
		add_function(ptx, lex, &function);
	else
		free_function(&function);
}

static void parse_item(struct rk_ptx *ptx, struct rk_lexer *lex)
{
	const char *start = lex->token.text;
	bool is_extern = rk_lex_accept(lex, ".extern");

	while (rk_lex_accept(lex, ".visible") || rk_lex_accept(lex, ".weak") ||
	       rk_lex_accept(lex, ".common"))
		continue;
	if (rk_token_is(lex->token, ".entry") || rk_token_is(lex->token, ".func")) {
		parse_function(ptx, lex, start);
	} else if (rk_ptx_at_declaration(lex)) {
		parse_variables(ptx, lex, start, is_extern);
	} else if (rk_lex_accept(lex, ".address_size")) {
		rk_lex_expect(lex, "64");
	} else if (rk_token_is(lex->token, ".file") || rk_token_is(lex->token, ".loc")) {
		rk_lex_skip_line(lex, lex->token);
	} else if (rk_lex_accept(lex, ".section")) {
		rk_lex_next(lex);
		rk_lex_skip_braces(lex);
	} else if (rk_lex_accept(lex, ".pragma") || rk_lex_accept(lex, ".alias")) {
		rk_lex_skip_statement(lex);
	} else {
		rk_lex_expected(lex, "a variable or a function");
	}
}

/* Takes over `text`. */
static int parse_module(struct rk_ptx **out, struct rk_buf *text, struct rk_error *err)
{
	struct rk_ptx *ptx = calloc(1, sizeof *ptx);
	struct rk_lexer lex;
	struct header header;

	if (!ptx || text->failed) {
		rk_buf_free(text);
		free(ptx);
		return rk_no_memory(err);
	}
	ptx->text = *text;
	rk_lex_start(&lex, (struct rk_ptx_span){rk_buf_text(text), text->size}, 1, err);
	header = parse_header(&lex);
	ptx->version = header.version;
	ptx->target = header.target;
	while (!rk_lex_done(&lex))
		parse_item(ptx, &lex);
	if (lex.rc < 0) {
		rk_ptx_free(ptx);
		return lex.rc;
	}
	*out = ptx;
	return 0;
}

int rk_ptx_parse(struct rk_ptx **out, const char *text, size_t size, struct rk_error *err)
{
	struct rk_buf copy = {0};

	rk_buf_add(&copy, text, size);
	return parse_module(out, &copy, err);
}

int rk_ptx_from_entry(struct rk_ptx **out, const struct rk_image_entry *entry, struct rk_error *err)
{
	struct rk_buf text = {0};
	int rc = rk_image_unpack(&text, entry, err);

	if (rc < 0) {
		rk_buf_free(&text);
		return rc;
	}
	return parse_module(out, &text, err);
}

void rk_ptx_free(struct rk_ptx *ptx)
{
	if (!ptx)
		return;
	for (struct rk_ptx_variable *each = ptx->owned; each; each = each->next_owned) {
		rk_buf_free(&each->init);
		rk_vec_free(&each->address_inits);
	}
	RK_EACH(function, &ptx->functions)
		free_function(*function);
	rk_vec_free(&ptx->variables);
	rk_vec_free(&ptx->functions);
	rk_map_free(&ptx->variables_by_name);
	rk_map_free(&ptx->functions_by_name);
	rk_arena_free(&ptx->arena);
	rk_buf_free(&ptx->text);
	free(ptx);
}

struct rk_ptx_function *rk_ptx_function(const struct rk_ptx *ptx, const char *name)
{
	return rk_map_get_pointer(&ptx->functions_by_name, rk_hash_text(name));
}

struct rk_ptx_variable *rk_ptx_variable(const struct rk_ptx *ptx, const char *name)
{
	return rk_map_get_pointer(&ptx->variables_by_name, rk_hash_text(name));
}

int rk_ptx_find_kernel(struct rk_ptx_function **out, const struct rk_ptx *ptx, const char *name,
		       struct rk_error *err)
{
	*out = rk_ptx_function(ptx, name);
	if (!*out || !(*out)->is_kernel || !(*out)->body.size)
		return rk_fail(err, RK_ENOTFOUND, "the PTX has no kernel %s", name);
	return 0;
}
