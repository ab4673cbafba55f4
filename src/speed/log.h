/* The numbers in a plain training log. doc/speed-drift.md says which forms are read. */
#ifndef RK_SPEED_LOG_H
#define RK_SPEED_LOG_H

#include "base/buf.h"
#include "speed/log_names.h"
#include "speed/log_numbers.h"
#include "speed/pace.h"

/* The name of the field that dates the lines of a log that is followed. */
#define RK_LOG_ARRIVAL "arrival"

/* Where a line stands in a progress bar. */
struct rk_progress_bar {
	double count;
	double total;	/* 0 when it is unknown */
	double elapsed; /* in whole seconds; negative when it is not shown */
};

struct rk_log_value {
	size_t row;
	struct rk_log_number number; /* a time is in seconds */
	struct rk_progress_bar bar;
};

/* One quantity, over all the lines that have it. */
struct rk_log_field {
	struct rk_label name; /* printable */
	struct rk_label key;  /* what its lines have in common */
	struct rk_meaning meaning;
	bool is_of_bar;
	double total; /* of that bar */
	RK_VEC(struct rk_log_value) values;
};

/* A line, or one state of a line that is drawn over. */
struct rk_log_row {
	size_t line;
	uint64_t arrival; /* in nanoseconds since 1970; 0 when it is unknown */
};

struct rk_log_table {
	struct rk_buf candidate; /* the line before, if that may be a header */
	char delimiter;
	RK_VEC(struct rk_label) columns;
};

/* A zeroed one is empty. */
struct rk_log {
	RK_VEC(struct rk_log_row) rows;
	RK_VEC(struct rk_log_field) fields;
	struct rk_log_table table;
	long comma_votes; /* numbers that need a decimal comma, less those that need a point */
	bool failed;	  /* for lack of memory */
};

/* log.c */

/* `text` has no control codes but tabs. It is overwritten. */
void rk_log_add_line(struct rk_log *log, char *text, struct rk_log_row row);
void rk_log_free(struct rk_log *log);

/* What the two below find in a line. `unit` may be empty, and `bar` NULL. */
struct rk_log_entry {
	const char *name;
	const char *unit;
	struct rk_log_number number;
	const struct rk_progress_bar *bar;
	bool is_aside; /* on a line of a validation or the like */
};

void rk_log_add_entry(struct rk_log *log, struct rk_log_entry entry);
void rk_log_add_stamp(struct rk_log *log, double time_of_day);

/* log_line.c */

void rk_log_read_line(struct rk_log *log, char *text);

/* log_table.c */

/* False when the line is no row of a table. */
bool rk_log_read_row(struct rk_log *log, const char *text);

/* log_choice.c */

struct rk_log_choice {
	const struct rk_log_field *field;
	enum rk_quantity quantity; /* a rate, a time, a clock or a stamp */
};

/* `wanted` is NAME, NAME:rate or NAME:time; or NULL for the best. */
int rk_log_choose(struct rk_log_choice *choice, const struct rk_log *log, const char *wanted,
		  struct rk_error *err);
/* Whether it has enough values to be told to the user. */
bool rk_log_is_offered(const struct rk_log_field *field);
/* The names of all but `taken`, which may be NULL. */
struct rk_line rk_log_field_list(const struct rk_log *log, const struct rk_log_field *taken);
/* Whether the field's numbers are to be read with a decimal comma. */
bool rk_log_has_commas(const struct rk_log *log, const struct rk_log_field *field);

/* log_pace.c */

/* How the beats were made, for the user. */
struct rk_log_method {
	const char *how; /* may be empty */
	bool has_restarts;
	size_t standstill; /* the line from which a rate stays at 0; 0 without one */
};

/* Fills the beats and the names of an empty pace. */
int rk_log_pace(struct rk_pace *pace, struct rk_log_method *method, const struct rk_log *log,
		struct rk_log_choice choice, struct rk_error *err);

#endif
