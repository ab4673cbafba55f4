/* Markdown as GitHub reads it. */
#include "report/document.h"

#include <ctype.h>

/* A longer run of backticks in a block is broken by a space, so that fences stay short. */
#define MAX_BACKTICKS 16
/* It does not show, and keeps GitHub from taking @name for a mention and #1 for an issue. */
#define WORD_JOINER "&#8288;"

static bool is_within_a_word(const char *text, const char *at)
{
	return at > text && isalnum((unsigned char)at[-1]) && isalnum((unsigned char)at[1]);
}

/* GitHub makes a link of "http://a" and of "www.a". */
static bool starts_a_link(const char *text, const char *at)
{
	return rk_starts_with(at, "://") ||
	       (*at == '.' && at - text >= 3 && strncasecmp(at - 3, "www", 3) == 0);
}

static void add_text(struct rk_buf *out, const char *text)
{
	for (const char *at = text; *at; at++) {
		if (strchr("\\`*[]<>|&~$#", *at) || (*at == '_' && !is_within_a_word(text, at)) ||
		    starts_a_link(text, at))
			rk_buf_printf(out, "\\");
		rk_buf_add(out, at, 1);
		if (strchr("@#", *at) && isalnum((unsigned char)at[1]))
			rk_buf_printf(out, WORD_JOINER);
	}
}

static void heading(struct rk_buf *out, unsigned level, const char *text)
{
	rk_buf_printf(out, "%.*s ", (int)level + 1, "####");
	add_text(out, text);
	rk_buf_printf(out, "\n\n");
}

/* Each starts with words of ours, so none can start a list or a quote. */
static void paragraph(struct rk_buf *out, const char *text)
{
	add_text(out, text);
	rk_buf_printf(out, "\n\n");
}

static void add_fence(struct rk_buf *out, size_t length)
{
	while (length--)
		rk_buf_printf(out, "`");
}

static void code(struct rk_buf *out, const char *language, const char *text)
{
	size_t fence = 3;
	size_t run = 0;

	for (const char *at = text; (at = strchr(at, '`')); at += strspn(at, "`"))
		fence = RK_MAX(fence, RK_MIN(strspn(at, "`"), MAX_BACKTICKS) + 1);
	add_fence(out, fence);
	rk_buf_printf(out, "%s\n", language);
	for (const char *at = text; *at; at++) {
		if (run == MAX_BACKTICKS && *at == '`') {
			rk_buf_printf(out, " ");
			run = 0;
		}
		run = *at == '`' ? run + 1 : 0;
		rk_buf_add(out, at, 1);
	}
	rk_buf_printf(out, "%s", rk_ends_with(text, "\n") ? "" : "\n");
	add_fence(out, fence);
	rk_buf_printf(out, "\n\n");
}

static void row(struct rk_buf *out, enum rk_row_style style, const char *const *cells, size_t count)
{
	rk_buf_printf(out, "|");
	for (size_t i = 0; i < count; i++) {
		const char *bold = style == RK_ROW_MARKED && i == 0 ? "**" : "";

		rk_buf_printf(out, "%s%s", i || cells[i][0] ? " " : "", bold);
		add_text(out, cells[i]);
		rk_buf_printf(out, "%s |", bold);
	}
	rk_buf_printf(out, "\n");
	if (style != RK_ROW_HEAD)
		return;
	for (size_t i = 0; i < count; i++)
		rk_buf_printf(out, "|---");
	rk_buf_printf(out, "|\n");
}

const struct rk_markup rk_markdown = {heading, paragraph, code, row, "\n"};
