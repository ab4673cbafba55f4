#include "report/document.h"

#include <stdarg.h>

#define MAX_CELL 500
#define MAX_PARAGRAPH 1200
#define ENVIRONMENT_ROOM 9000
#define CUT_MARK " [...]"

/* Names are taken out first, so that no cut leaves a part of one. */
static const char *clean(struct rk_buf *copy, struct rk_document *doc, const char *text,
			 size_t most, const char *allowed)
{
	text = rk_redact(doc->privacy, text ? text : "");
	rk_buf_printf(copy, "%.*s%s", (int)RK_MIN(most, INT_MAX), text,
		      strnlen(text, most + 1) > most ? CUT_MARK : "");
	doc->out.failed |= copy->failed;
	if (copy->size) {
		rk_make_utf8((char *)copy->data);
		rk_make_printable((char *)copy->data, allowed);
	}
	return rk_buf_text(copy);
}

static size_t room_left(const struct rk_document *doc)
{
	return doc->limit ? doc->limit - RK_MIN(doc->out.size, doc->limit) : INT_MAX;
}

void rk_make_room(struct rk_document *doc, size_t room)
{
	doc->limit = doc->out.size + room;
}

void rk_section(struct rk_document *doc, unsigned level, size_t room, const char *title)
{
	struct rk_buf copy = {0};

	rk_make_room(doc, room);
	doc->markup->heading(&doc->out, level, clean(&copy, doc, title, MAX_CELL, ""));
	rk_buf_free(&copy);
}

void rk_paragraph(struct rk_document *doc, const char *format, ...)
{
	char text[2 * MAX_PARAGRAPH];
	struct rk_buf copy = {0};
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	doc->markup->paragraph(&doc->out, clean(&copy, doc, text, MAX_PARAGRAPH, ""));
	rk_buf_free(&copy);
}

void rk_code_block(struct rk_document *doc, const char *language, const char *text)
{
	struct rk_buf copy = {0};

	doc->markup->code(&doc->out, language, clean(&copy, doc, text, room_left(doc), "\n\t"));
	rk_buf_free(&copy);
}

void rk_table_row(struct rk_document *doc, enum rk_row_style style, const char *const *cells,
		  size_t count)
{
	struct rk_buf copies[RK_MAX_CELLS] = {0};
	const char *cleaned[RK_MAX_CELLS] = {NULL};
	size_t size = doc->out.size;

	if (doc->rows_left_out) {
		doc->rows_left_out++;
		return;
	}
	for (size_t i = 0; i < count; i++)
		cleaned[i] = clean(&copies[i], doc, cells[i], MAX_CELL, "");
	doc->markup->row(&doc->out, style, cleaned, count);
	if (!room_left(doc) && style != RK_ROW_HEAD && !doc->out.failed) {
		doc->out.data[doc->out.size = size] = '\0';
		doc->rows_left_out++;
	}
	for (size_t i = 0; i < count; i++)
		rk_buf_free(&copies[i]);
}

void rk_table_end(struct rk_document *doc)
{
	rk_buf_printf(&doc->out, "%s", doc->markup->table_end);
	if (doc->rows_left_out)
		rk_paragraph(doc, "There is no room for %zu more row%s.", doc->rows_left_out,
			     rk_plural(doc->rows_left_out));
	doc->rows_left_out = 0;
}

static void add_setting(struct rk_document *doc, const struct rk_environment *columns, size_t count,
			const char *name, bool wants_difference)
{
	const char *cells[RK_MAX_CELLS] = {name, rk_environment_value(&columns[0], name),
					   rk_environment_value(&columns[count - 1], name)};
	bool differs = !cells[1] || !cells[2] || !rk_streq(cells[1], cells[2]);

	if (differs == wants_difference)
		rk_table_row(doc, differs ? RK_ROW_MARKED : RK_ROW_PLAIN, cells, count + 1);
}

void rk_environment_table(struct rk_document *doc, const struct rk_environment *columns,
			  const char *const *titles, size_t count)
{
	const char *heads[RK_MAX_CELLS] = {"", titles[0], titles[count - 1]};

	rk_table_row(doc, RK_ROW_HEAD, heads, count + 1);
	for (int differences = 1; differences >= 0; differences--)
		for (size_t i = 0; i < count; i++)
			RK_EACH(row, &columns[i].rows.list)
				if (i == 0 || !rk_environment_value(&columns[0], row->name))
					add_setting(doc, columns, count, row->name, differences);
	rk_table_end(doc);
}

void rk_write_environments(struct rk_document *doc, struct rk_trace *const *traces,
			   const char *const *titles, size_t count)
{
	struct rk_environment columns[2] = {0};

	for (size_t i = 0; i < count; i++)
		rk_environment_of(&columns[i], traces[i]);
	rk_section(doc, 2, ENVIRONMENT_ROOM,
		   count > 1 ? "Environments, with the differences first" : "Environment");
	rk_environment_table(doc, columns, titles, count);
	for (size_t i = 0; i < count; i++) {
		doc->out.failed |= columns[i].arena.failed;
		rk_environment_free(&columns[i]);
	}
}
