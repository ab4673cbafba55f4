/* Sorts what the lines hold into fields. */
#include "speed/log.h"

#include "base/util.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

#define MOST_FIELDS 512

static struct rk_label printable(struct rk_label label)
{
	rk_make_utf8(label.text);
	rk_make_printable(label.text, "");
	return label;
}

static struct rk_label label_of(const char *prefix, const char *text)
{
	struct rk_label label;

	snprintf(label.text, sizeof label.text, "%.6s%.41s", prefix, text);
	return label;
}

/* NULL when there is no room. Free text makes fields of one value, and those give way first. */
static struct rk_log_field *new_field(struct rk_log *log)
{
	if (log->fields.count < MOST_FIELDS) {
		if (rk_vec_push(&log->fields, (struct rk_log_field){0}))
			return &log->fields.items[log->fields.count - 1];
		log->failed = true;
		return NULL;
	}
	for (size_t i = 0; i < log->fields.count; i++) {
		if (log->fields.items[i].values.count <= 1) {
			rk_vec_free(&log->fields.items[i].values);
			rk_vec_remove(&log->fields, i);
			return new_field(log);
		}
	}
	return NULL;
}

static struct rk_log_field *find_field(struct rk_log *log, const char *key, double total)
{
	RK_EACH(field, &log->fields)
		if (rk_streq(field->key.text, key) && field->total == total)
			return field;
	return NULL;
}

/* A line's first number of a name counts. */
static void add_value(struct rk_log *log, struct rk_log_field *field, struct rk_log_value value)
{
	value.row = log->rows.count - 1;
	if (field->values.count && field->values.items[field->values.count - 1].row == value.row)
		return;
	log->failed |= !rk_vec_push(&field->values, value);
}

static bool is_speed(enum rk_quantity quantity)
{
	return quantity == RK_QUANTITY_RATE || quantity == RK_QUANTITY_TIME;
}

/* Spells a unit so that "ms/step" and "s/step" are one. */
static const char *unit_key(const char *unit, const struct rk_meaning *meaning)
{
	return meaning->quantity == RK_QUANTITY_TIME ? unit + strcspn(unit, "/ ") : unit;
}

/* Says what a number with a unit is, and returns the key of its field. */
static struct rk_label describe(struct rk_log_field *field, const struct rk_log_entry *entry)
{
	struct rk_meaning named = rk_meaning_of(entry->name);
	const char *prefix = entry->is_aside && !named.is_minor ? "eval " : "";
	bool is_bare = !strpbrk(entry->unit, "/ ");
	struct rk_label key;

	field->meaning = rk_meaning_of(entry->unit);
	field->meaning.unit = label_of("", entry->unit);
	field->meaning.is_minor = named.is_minor || entry->is_aside;
	if (is_bare && named.quantity == RK_QUANTITY_CLOCK)
		field->meaning.quantity = RK_QUANTITY_CLOCK;
	if (named.quantity == RK_QUANTITY_SCORE || rk_names_forecast(entry->name))
		field->meaning.quantity = named.quantity;
	else if (!entry->name[0] || (!is_bare && !is_speed(named.quantity) && !named.is_minor))
		field->name = label_of(prefix, entry->unit);
	snprintf(key.text, sizeof key.text, "%s%.26s|%.15s", prefix,
		 field->name.text[0] ? "" : entry->name, unit_key(entry->unit, &field->meaning));
	if (!field->name.text[0])
		field->name = label_of(prefix, entry->name);
	return key;
}

/* The field of an entry, which is added if it is new, and the seconds in the entry's unit. */
static struct rk_log_field *field_of(struct rk_log *log, const struct rk_log_entry *entry,
				     double *scale)
{
	struct rk_log_field fresh = {.is_of_bar = entry->bar != NULL};
	struct rk_log_field *field;

	fresh.total = entry->bar ? entry->bar->total : 0;
	if (entry->unit[0])
		fresh.key = describe(&fresh, entry);
	else
		fresh.key = fresh.name = label_of(entry->is_aside ? "eval " : "", entry->name);
	if (!(field = find_field(log, fresh.key.text, fresh.total))) {
		if (!entry->unit[0])
			fresh.meaning = rk_meaning_of(fresh.name.text);
		fresh.name = printable(fresh.name);
		fresh.meaning.unit = printable(fresh.meaning.unit);
		if (!(field = new_field(log)))
			return NULL;
		*field = fresh;
	}
	/* Of several units of time, the finest names the field. */
	if (entry->unit[0] && fresh.meaning.scale < field->meaning.scale) {
		field->name = printable(fresh.name);
		field->meaning.unit = printable(fresh.meaning.unit);
		field->meaning.scale = fresh.meaning.scale;
	}
	*scale = entry->unit[0] ? fresh.meaning.scale : field->meaning.scale;
	return field;
}

void rk_log_add_entry(struct rk_log *log, struct rk_log_entry entry)
{
	struct rk_log_number number = entry.number;
	struct rk_log_value value = {0};
	struct rk_log_field *field;
	double scale;

	if (isnan(number.with_point) && isnan(number.with_comma))
		return;
	log->comma_votes += !!isnan(number.with_point) - !!isnan(number.with_comma);
	if (!(field = field_of(log, &entry, &scale)))
		return;
	value.number = (struct rk_log_number){number.with_point * scale, number.with_comma * scale};
	if (entry.bar)
		value.bar = *entry.bar;
	add_value(log, field, value);
}

static void add_time(struct rk_log *log, const struct rk_log_field *kind, double time_of_day)
{
	struct rk_log_field *field = find_field(log, kind->key.text, 0);

	if (!field && (field = new_field(log)))
		*field = *kind;
	if (field)
		add_value(log, field, (struct rk_log_value){.number = {time_of_day, time_of_day}});
}

void rk_log_add_stamp(struct rk_log *log, double time_of_day)
{
	static const struct rk_log_field stamps = {
		{"timestamps"}, {":stamps"}, {RK_QUANTITY_STAMP, .scale = 1}};

	add_time(log, &stamps, time_of_day);
}

/* It stands in for a timestamp, to the tenth of a second in which a log is polled. */
static void add_arrival(struct rk_log *log, uint64_t arrival)
{
	static const struct rk_log_field arrivals = {
		{RK_LOG_ARRIVAL}, {":arrivals"}, {RK_QUANTITY_STAMP, .scale = 1}};
	uint64_t tenths = arrival / 100000000 % 864000;

	add_time(log, &arrivals, (double)tenths / 10);
}

/* A no-break space becomes a plain one, unless it stands within a number. */
static void plain_spaces(char *text)
{
	for (char *at = text; (at = strstr(at, "\u00a0")); at++) {
		if (at > text && isdigit((unsigned char)at[-1]) &&
		    strspn(at + 2, "0123456789") == 3)
			continue;
		memmove(at, at + 1, strlen(at));
		*at = ' ';
	}
}

void rk_log_add_line(struct rk_log *log, char *text, struct rk_log_row row)
{
	if (!rk_vec_push(&log->rows, row)) {
		log->failed = true;
		return;
	}
	plain_spaces(text);
	if (!rk_log_read_row(log, text))
		rk_log_read_line(log, text);
	if (row.arrival)
		add_arrival(log, row.arrival);
}

void rk_log_free(struct rk_log *log)
{
	RK_EACH(field, &log->fields)
		rk_vec_free(&field->values);
	rk_vec_free(&log->fields);
	rk_vec_free(&log->rows);
	rk_vec_free(&log->table.columns);
	rk_buf_free(&log->table.candidate);
}
