/* Writes headings, tables and blocks as Markdown or as HTML. Whatever it is given stays text. */
#ifndef RK_REPORT_DOCUMENT_H
#define RK_REPORT_DOCUMENT_H

#include "report/report.h"
#include "repro/privacy.h"

enum rk_row_style {
	RK_ROW_PLAIN,
	RK_ROW_HEAD,
	RK_ROW_MARKED,
};

/* Each gets UTF-8 without control codes, and escapes it. */
struct rk_markup {
	void (*heading)(struct rk_buf *out, unsigned level, const char *text);
	void (*paragraph)(struct rk_buf *out, const char *text);
	void (*code)(struct rk_buf *out, const char *language, const char *text);
	void (*row)(struct rk_buf *out, enum rk_row_style style, const char *const *cells,
		    size_t count);
	const char *table_end;
};

extern const struct rk_markup rk_markdown, rk_html;

/* It starts as {markup, privacy}. */
struct rk_document {
	const struct rk_markup *markup;
	struct rk_privacy *privacy;
	struct rk_buf out;
	size_t limit; /* for the size of `out`, in this section; 0 for none */
	size_t rows_left_out;
};

/* Rows and blocks are cut so that the section takes about `room` bytes at most. */
void rk_section(struct rk_document *doc, unsigned level, size_t room, const char *title);
/* Gives what follows a room of its own. */
void rk_make_room(struct rk_document *doc, size_t room);
void rk_paragraph(struct rk_document *doc, const char *format, ...) RK_PRINTF(2, 3);
void rk_code_block(struct rk_document *doc, const char *language, const char *text);

#define RK_MAX_CELLS 5
/* A cell may be NULL. A table starts with its head. */
void rk_table_row(struct rk_document *doc, enum rk_row_style style, const char *const *cells,
		  size_t count);
void rk_table_end(struct rk_document *doc);

/* One or two columns. The rows that differ come first, and are marked. */
void rk_environment_table(struct rk_document *doc, const struct rk_environment *columns,
			  const char *const *titles, size_t count);
/* A section with that table, for one or two traces. */
void rk_write_environments(struct rk_document *doc, struct rk_trace *const *traces,
			   const char *const *titles, size_t count);

#endif
