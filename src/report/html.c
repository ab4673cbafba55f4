#include "report/document.h"

static void add_element(struct rk_buf *out, const char *tag, const char *text)
{
	rk_buf_printf(out, "<%s>", tag);
	for (const char *at = text; *at; at++) {
		if (strchr("<>&\"'", *at))
			rk_buf_printf(out, "&#%d;", *at);
		else
			rk_buf_add(out, at, 1);
	}
	rk_buf_printf(out, "</%s>\n", tag);
}

static void heading(struct rk_buf *out, unsigned level, const char *text)
{
	add_element(out, level == 1 ? "h1" : "h2", text);
}

static void paragraph(struct rk_buf *out, const char *text)
{
	add_element(out, "p", text);
}

static void code(struct rk_buf *out, const char *language, const char *text)
{
	add_element(out, "pre", text);
}

static void row(struct rk_buf *out, enum rk_row_style style, const char *const *cells, size_t count)
{
	rk_buf_printf(out, "%s<tr%s>", style == RK_ROW_HEAD ? "<table>\n" : "",
		      style == RK_ROW_MARKED ? " class=\"marked\"" : "");
	for (size_t i = 0; i < count; i++)
		add_element(out, style == RK_ROW_HEAD ? "th" : "td", cells[i]);
	rk_buf_printf(out, "</tr>\n");
}

const struct rk_markup rk_html = {heading, paragraph, code, row, "</table>\n"};
