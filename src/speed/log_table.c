/* Tables: a line of names, and right below it rows of numbers with the same delimiter. */
#include "speed/log.h"

#include "base/util.h"

#include <ctype.h>
#include <stdio.h>

#define MOST_COLUMNS 256
/* By rank. A space stands for any run of them, and a newline for a table of one column. */
#define DELIMITERS "\t;|, \n"

struct cells {
	struct rk_label items[MOST_COLUMNS];
	size_t count;
};

/* Returns where it ends. Quotes and the spaces around it are dropped. */
static const char *read_cell(struct rk_label *cell, const char *at, char delimiter)
{
	bool is_quoted = false;
	size_t length = 0;

	for (at += strspn(at, " "); *at && (is_quoted || *at != delimiter); at++) {
		if (*at == '"')
			is_quoted = !is_quoted;
		else if (length < sizeof cell->text - 1)
			cell->text[length++] = *at;
	}
	while (length && cell->text[length - 1] == ' ')
		length--;
	cell->text[length] = '\0';
	return at;
}

/* Empty cells at the end are left out. */
static void split(struct cells *cells, const char *text, char delimiter)
{
	cells->count = 0;
	do
		text = read_cell(&cells->items[cells->count++], text, delimiter);
	while (*text++ && cells->count < MOST_COLUMNS);
	while (cells->count && !cells->items[cells->count - 1].text[0])
		cells->count--;
}

/* The whole cell must be a number, with or without a unit. */
static bool read_number(struct rk_log_entry *entry, const char *cell)
{
	size_t length;

	cell += *cell == '\''; /* a spreadsheet's mark for text */
	length = rk_scan_number(&entry->number, cell, true);
	entry->unit = cell + length + strspn(cell + length, " ");
	return length && rk_unit_length(entry->unit) == strlen(entry->unit);
}

static size_t count_numbers(const struct cells *cells)
{
	struct rk_log_entry entry;
	size_t count = 0;

	for (size_t i = 0; i < cells->count; i++)
		count += read_number(&entry, cells->items[i].text);
	return count;
}

/* Free text has spaces too, so there every cell must be a number. */
static bool is_row(const struct cells *row, size_t columns, char delimiter)
{
	size_t numbers = count_numbers(row);

	if (delimiter == ' ')
		return numbers == columns && row->count == columns;
	return numbers > 0 && row->count <= columns;
}

/* As "Speed: 201,07 samples/sec" is, which a comma cuts into cells too. */
static bool is_free_text(const struct cells *row)
{
	for (size_t i = 0; i < row->count; i++) {
		const char *cell = row->items[i].text;

		if ((strstr(cell, ": ") || strchr(cell, '=')) &&
		    isdigit((unsigned char)cell[strlen(cell) - 1]))
			return true;
	}
	return false;
}

static bool start_table(struct rk_log *log, const char *text, char delimiter)
{
	struct rk_log_table *table = &log->table;
	const char *names = rk_buf_text(&table->candidate);
	struct cells header, row;

	if (delimiter != '\n' && (!strchr(names, delimiter) || !strchr(text, delimiter)))
		return false;
	split(&header, names, delimiter);
	split(&row, text, delimiter);
	if (count_numbers(&header) || !is_row(&row, header.count, delimiter))
		return false;
	if (delimiter == ',' && count_numbers(&row) == 1 && is_free_text(&row))
		return false;
	table->delimiter = delimiter;
	table->columns.count = 0;
	for (size_t i = 0; i < header.count; i++)
		log->failed |= !rk_vec_push(&table->columns, header.items[i]);
	return true;
}

static bool add_row(struct rk_log *log, const char *text)
{
	struct cells row;

	split(&row, text, log->table.delimiter);
	if (!is_row(&row, log->table.columns.count, log->table.delimiter))
		return false;
	for (size_t i = 0; i < row.count; i++) {
		struct rk_log_entry entry = {.name = log->table.columns.items[i].text};
		double seconds;
		size_t length;

		entry.name += strspn(entry.name, "# ");
		if (entry.name[0] && read_number(&entry, row.items[i].text))
			rk_log_add_entry(log, entry);
		else if (rk_find_time_of_day(&seconds, &length, row.items[i].text) &&
			 !rk_names_forecast(entry.name))
			rk_log_add_stamp(log, seconds);
	}
	return true;
}

/* A rule, or a row of empty cells, has none. */
static bool has_content(const char *text)
{
	while (*text && !isalnum((unsigned char)*text))
		text++;
	return *text;
}

/* A name has no number standing alone, and assigns none. */
static bool may_be_header(const char *text)
{
	for (const char *at = text; *at; at++)
		if (isdigit((unsigned char)*at) && (at == text || strchr(":=[", at[-1])))
			return false;
	return true;
}

bool rk_log_read_row(struct rk_log *log, const char *text)
{
	struct rk_log_table *table = &log->table;

	if (!has_content(text))
		return false;
	if (table->columns.count && add_row(log, text)) {
		rk_buf_clear(&table->candidate);
		return true;
	}
	for (const char *delimiter = DELIMITERS; table->candidate.size && *delimiter; delimiter++) {
		if (start_table(log, text, *delimiter)) {
			rk_buf_clear(&table->candidate);
			return add_row(log, text);
		}
	}
	rk_buf_clear(&table->candidate);
	if (may_be_header(text))
		rk_buf_printf(&table->candidate, "%s", text);
	return false;
}
