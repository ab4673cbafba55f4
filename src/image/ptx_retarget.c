/* Cuts a module down to one kernel, for an older device or driver. */
#include "image/ptx_reach.h"

#include "image/ptx_lex.h"

/*
 * CUDA 11.x reads ISA 7.x and 12.x reads 8.x, but 10.0 began at 6.3, and 12.6 to 12.9 lag by one.
 */
unsigned rk_ptx_newest_isa(unsigned driver_version)
{
	unsigned major = RK_MAX(driver_version / 1000, 10);
	unsigned minor = driver_version % 1000 / 10;

	if (major == 10)
		minor += 3;
	if (major == 12 && minor >= 6)
		minor--;
	return (major - 4) * 10 + minor;
}

/* Leaves out .loc lines, since the tables that they refer to are not kept. */
static void add_body(struct rk_buf *out, struct rk_ptx_span body)
{
	const char *copied = body.start;
	struct rk_lexer lex;

	for (rk_lex_start(&lex, body, 1, NULL); !rk_lex_done(&lex);) {
		struct rk_token token = rk_lex_next(&lex);

		if (!rk_token_is(token, ".loc"))
			continue;
		rk_buf_add(out, copied, token.text - copied);
		rk_lex_skip_line(&lex, token);
		copied = lex.consumed_end;
	}
	rk_buf_add(out, copied, body.start + body.size - copied);
}

/* Appends the text on one line, without its comments. */
static void add_flat(struct rk_buf *out, struct rk_ptx_span text, const char *ending)
{
	struct rk_lexer lex;

	for (rk_lex_start(&lex, text, 1, NULL); !rk_lex_done(&lex);) {
		const char *last_end = lex.consumed_end;
		struct rk_token token = rk_lex_next(&lex);

		if (token.text != last_end)
			rk_buf_add(out, " ", 1);
		rk_buf_add(out, token.text, lex.consumed_end - token.text);
	}
	rk_buf_printf(out, "%s", ending);
}

/* How far the lines of a text have been counted. */
struct position {
	size_t size;
	unsigned line;
};

static void go_to_line(struct rk_buf *out, struct position *at, unsigned line)
{
	for (; at->size < out->size; at->size++)
		at->line += out->data[at->size] == '\n';
	for (unsigned next = at->line; next < line; next++)
		rk_buf_add(out, "\n", 1);
}

/* Each instruction keeps the number of its line, so that what a driver says of it holds. */
static void add_reached(struct rk_buf *out, const struct rk_ptx *ptx,
			const struct rk_ptx_reach *reach)
{
	const char *last_declaration = NULL;
	struct position at = {0, 1};

	RK_EACH(function, &reach->functions)
		if (!(*function)->is_kernel)
			add_flat(out, (*function)->head, ";");
	/* In the module's order, in which an initial value names only earlier variables. */
	RK_EACH(variable, &ptx->variables) {
		if (rk_ptx_reaches(reach, *variable) &&
		    (*variable)->text.start != last_declaration) {
			add_flat(out, (*variable)->text, "");
			last_declaration = (*variable)->text.start;
		}
	}
	RK_EACH(function, &ptx->functions) {
		if (rk_ptx_reaches(reach, *function) && (*function)->body.size) {
			go_to_line(out, &at, (*function)->body_line);
			add_flat(out, (*function)->head, " ");
			add_body(out, (*function)->body);
		}
	}
	rk_buf_add(out, "\n", 1);
}

int rk_ptx_retarget(struct rk_buf *out, const struct rk_ptx *ptx, const char *kernel, unsigned arch,
		    unsigned driver_version, struct rk_error *err)
{
	unsigned version = RK_MIN(ptx->version, rk_ptx_newest_isa(driver_version));
	struct rk_ptx_reach reach;
	int rc;

	if ((rc = rk_ptx_reach(&reach, ptx, kernel, err)) < 0)
		return rc;
	rk_buf_printf(out, ".version %u.%u\n.target sm_%u\n.address_size 64\n", version / 10,
		      version % 10, RK_MIN(ptx->target, arch));
	add_reached(out, ptx, &reach);
	rk_ptx_reach_free(&reach);
	return out->failed ? rk_no_memory(err) : 0;
}
