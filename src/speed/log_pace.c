/* Turns one field of a log into beats. */
#include "speed/log.h"

#include "base/util.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

#define DAY 86400.0
/* A stretch between two readings of a clock is this many times as long as their error. */
#define LEAST_TICKS 20
#define FEWEST_STRETCHES 20
#define FEWEST_BARS 8
/* One or two rates of 0 may be a pause, or the line that ends an epoch. */
#define FEWEST_ZEROS 3

struct point {
	size_t row;
	double value;
	double clock;
	double position;
	bool is_restart; /* of the counter */
	bool ends_bar;
};

struct course {
	const struct rk_log *log;
	struct rk_log_choice choice;
	RK_VEC(struct point) points;
	struct rk_pace *pace;
	struct rk_log_method *method;
};

static double value_of(const struct rk_log_value *value, bool has_commas)
{
	double usual = has_commas ? value->number.with_comma : value->number.with_point;

	return isnan(usual) ? fmax(value->number.with_comma, value->number.with_point) : usual;
}

/* A rate of 0 has no time, so it cannot be a beat. */
static void find_standstill(struct course *c)
{
	const struct rk_log_field *field = c->choice.field;
	const struct rk_log_value *values = field->values.items;
	bool has_commas = rk_log_has_commas(c->log, field), has_run = false;
	size_t zeros = 0;

	for (size_t i = 0; i < field->values.count; i++) {
		double rate = value_of(&values[i], has_commas);

		has_run |= rate > 0;
		zeros = has_run && rate == 0 ? zeros + 1 : 0;
		if (zeros == FEWEST_ZEROS) {
			c->method->standstill = c->log->rows.items[values[i + 1 - zeros].row].line;
			return;
		}
	}
}

static bool collect(struct course *c)
{
	const struct rk_log_field *field = c->choice.field;
	bool has_commas = rk_log_has_commas(c->log, field);
	bool is_clock = c->choice.quantity < RK_QUANTITY_TIME;

	RK_EACH(value, &field->values) {
		struct point point = {value->row, value_of(value, has_commas), value->bar.elapsed,
				      value->bar.count};

		point.ends_bar = value->bar.count == value->bar.total;
		if (is_clock)
			point.clock = point.value;
		if (isfinite(point.value) && (is_clock || point.value > 0) &&
		    !rk_vec_push(&c->points, point))
			return false;
	}
	return true;
}

/* Gives each point the counter's latest value, and returns how often that changes. */
static size_t apply_counter(struct course *c, const struct rk_log_field *counter)
{
	bool has_commas = rk_log_has_commas(c->log, counter);
	size_t latest = 0, changes = 0;

	RK_EACH(point, &c->points) {
		while (latest + 1 < counter->values.count &&
		       counter->values.items[latest + 1].row <= point->row)
			latest++;
		point->position = value_of(&counter->values.items[latest], has_commas);
		changes += point > c->points.items && point->position != point[-1].position;
	}
	return changes;
}

static void name_positions(struct rk_pace *pace, const char *name)
{
	snprintf(pace->position_name.text, sizeof pace->position_name.text, "%s", name);
	for (char *at = pace->position_name.text; *at; at++)
		*at = (char)tolower((unsigned char)*at);
}

/* The times of lines before the first step say nothing about it. One point always stays. */
static void drop_points_before(struct course *c, size_t row)
{
	size_t first = 0;

	while (first + 1 < c->points.count && c->points.items[first].row < row)
		first++;
	c->points.count -= first;
	memmove(c->points.items, c->points.items + first,
		c->points.count * sizeof *c->points.items);
}

/* Takes the counter that changes most often. A stated speed needs one that does so mostly. */
static void find_positions(struct course *c)
{
	size_t most = c->choice.quantity >= RK_QUANTITY_TIME ? c->points.count / 2 : 0;
	const struct rk_log_field *best = NULL;

	RK_EACH(field, &c->log->fields) {
		size_t changes;

		if (field->meaning.quantity != RK_QUANTITY_COUNTER || !field->values.count)
			continue;
		changes = apply_counter(c, field);
		/* A fraction of an epoch is the worse name for a step. */
		if (changes > most ||
		    (best && changes == most && strcasestr(best->name.text, "epoch"))) {
			most = changes;
			best = field;
		}
	}
	name_positions(c->pace, best ? best->name.text : "line");
	if (!best) {
		RK_EACH(point, &c->points)
			point->position = (double)c->log->rows.items[point->row].line;
		return;
	}
	if (c->choice.quantity < RK_QUANTITY_TIME)
		drop_points_before(c, best->values.items[0].row);
	apply_counter(c, best);
}

/* An export may have the newest row first. */
static void put_in_order(struct course *c)
{
	struct point *points = c->points.items;
	size_t count = c->points.count, falls = 0;

	for (size_t i = 1; i < count; i++)
		falls += points[i].position < points[i - 1].position;
	for (size_t i = 0; 4 * falls > 3 * count && i < count / 2; i++) {
		struct point other = points[i];

		points[i] = points[count - 1 - i];
		points[count - 1 - i] = other;
	}
}

/* Makes a counter go on where an epoch starts it again. */
static void count_on(struct course *c)
{
	double offset = 0, previous = -INFINITY, stride = 1;

	RK_EACH(point, &c->points) {
		if (point->position < previous) {
			offset += previous + (point->position == 0 ? stride : 0);
			point->is_restart = c->method->has_restarts = true;
		} else if (point->position > previous && isfinite(previous)) {
			stride = point->position - previous;
		}
		previous = point->position;
		point->position += offset;
	}
}

/* Dates are not read, so their spelling cannot mislead; a clock that falls far has passed midnight.
 */
static void pass_midnights(struct course *c)
{
	RK_EACH(point, &c->points)
		if (point > c->points.items)
			point->clock += DAY * ceil((point[-1].clock - point->clock) / DAY - 0.5);
}

/* Knows milliseconds since 1970, and a spreadsheet's days since 1900, by their size. */
static void convert_clock(struct course *c)
{
	double first = c->points.items[0].clock, last = c->points.items[c->points.count - 1].clock;
	bool is_in_days = first > 36500 && first < 73000 && last - first < 30;

	RK_EACH(point, &c->points)
		point->clock *= is_in_days ? DAY : first > 1e11 ? 0.001 : 1;
}

static struct rk_period period_between(const struct course *c, const struct point *from,
				       const struct point *to)
{
	uint64_t start = c->log->rows.items[from->row].arrival;
	uint64_t end = c->log->rows.items[to->row].arrival;

	return start && end >= start ? (struct rk_period){start, end} : (struct rk_period){0};
}

/* The unit of the clock's last digit. */
static double tick_of(const struct course *c)
{
	double tick = 1;

	RK_EACH(point, &c->points)
		while (tick > 0.002 && fabs(remainder(point->clock, tick)) > 1e-4)
			tick /= 10;
	return tick;
}

/* Where lines come faster than the clock ticks, the first line after a tick dates it better. */
static double clock_error(const struct course *c)
{
	double tick = tick_of(c), span = 0, lines = 0;

	for (size_t i = 1; i < c->points.count; i++) {
		const struct point *point = &c->points.items[i];

		if (point->clock >= point[-1].clock && point->position > point[-1].position) {
			span += fmin(point->clock - point[-1].clock, tick);
			lines++;
		}
	}
	return span > 0 ? span / lines : tick;
}

/* Beats from the counter and the clock. None spans a restart, where other work is done. */
static bool add_stretches(struct course *c)
{
	double error = clock_error(c);
	bool needs_tick = error < 0.9 * tick_of(c);
	const struct point *start = NULL, *previous = NULL;

	RK_EACH(point, &c->points) {
		bool is_tick = previous && point->clock > previous->clock;

		if (previous && point->position == previous->position)
			continue;
		if (point->is_restart || (previous && point->clock < previous->clock))
			start = NULL;
		previous = point;
		if (!start) {
			start = is_tick || !needs_tick ? point : NULL;
		} else if (point->clock - start->clock >= LEAST_TICKS * error) {
			double seconds =
				(point->clock - start->clock) / (point->position - start->position);
			struct rk_beat beat = {point->position, seconds, 1 / seconds,
					       period_between(c, start, point)};

			if (!rk_vec_push(&c->pace->beats, beat))
				return false;
			start = point;
		}
	}
	return true;
}

static bool add_stated(struct course *c)
{
	const struct rk_log_field *field = c->choice.field;
	bool is_rate = c->choice.quantity == RK_QUANTITY_RATE;

	RK_EACH(point, &c->points) {
		struct rk_beat beat = {point->position, is_rate ? 1 / point->value : point->value,
				       point->value / field->meaning.scale};

		if (point > c->points.items) {
			/* A bar is drawn again, with the same speed, when its text changes. */
			if (field->is_of_bar && point->position == point[-1].position)
				continue;
			beat.period = period_between(c, point - 1, point);
		}
		if (!rk_vec_push(&c->pace->beats, beat))
			return false;
	}
	return true;
}

/* Marks only the last state of each finished bar, and counts those. */
static size_t count_finished_bars(struct course *c)
{
	struct point *points = c->points.items;
	size_t count = 0;

	for (size_t i = 1; i + 1 < c->points.count; i++)
		/* tqdm draws a full bar again when it closes it, with the mean speed. */
		if (points[i].clock >= 0 && points[i + 1].ends_bar && !points[i - 1].ends_bar)
			points[i].ends_bar = false;
	RK_EACH(point, &c->points)
		count += point->ends_bar;
	return count;
}

static void keep_finished_bars(struct course *c)
{
	size_t count = 0;

	RK_EACH(point, &c->points)
		if (point->ends_bar)
			c->points.items[count++] = *point;
	c->points.count = count;
}

/* Keras shows the mean since the bar's start. So does Lightning, which its clock then confirms. */
static bool shows_means(const struct course *c)
{
	RK_EACH(point, &c->points)
		if (point->clock >= 0 && fabs(point->position / point->value - point->clock - 0.5) >
						 0.5 + 0.01 * point->clock)
			return false;
	return true;
}

/* What a bar shows is smoothed, or a mean. Its count and its clock are neither. */
static bool add_bars(struct course *c)
{
	bool has_means = shows_means(c);

	name_positions(c->pace, "step");
	count_on(c);
	if (c->points.items[0].clock >= 0 && !add_stretches(c))
		return false;
	if (c->pace->beats.count >= (has_means ? FEWEST_BARS : FEWEST_STRETCHES)) {
		c->method->how = "from the bar's counts and elapsed time";
		return true;
	}
	c->pace->beats.count = 0;
	/* A mean that starts afresh with each bar would look like a drop each time. */
	if (count_finished_bars(c) >= FEWEST_BARS || (has_means && c->method->has_restarts)) {
		*c->method = (struct rk_log_method){.how = "at the end of each bar"};
		keep_finished_bars(c);
		find_positions(c);
		count_on(c);
	} else {
		c->method->how = "as the bar shows it, which is smoothed";
	}
	return add_stated(c);
}

static bool add_beats(struct course *c)
{
	const struct rk_log_field *field = c->choice.field;
	struct rk_pace *pace = c->pace;

	pace->unit = field->meaning.unit.text[0] ? field->meaning.unit : field->name;
	if (!c->points.count)
		return true;
	if (field->is_of_bar)
		return add_bars(c);
	find_positions(c);
	put_in_order(c);
	count_on(c);
	if (c->choice.quantity >= RK_QUANTITY_TIME)
		return add_stated(c);
	if (c->choice.quantity == RK_QUANTITY_STAMP)
		pass_midnights(c);
	else
		convert_clock(c);
	snprintf(pace->unit.text, sizeof pace->unit.text, "%.45s/s", pace->position_name.text);
	c->method->how = "against the counter";
	return add_stretches(c);
}

int rk_log_pace(struct rk_pace *pace, struct rk_log_method *method, const struct rk_log *log,
		struct rk_log_choice choice, struct rk_error *err)
{
	struct course c = {.log = log, .choice = choice, .pace = pace, .method = method};
	bool ok;

	*method = (struct rk_log_method){.how = ""};
	ok = collect(&c) && add_beats(&c);
	if (choice.quantity == RK_QUANTITY_RATE)
		find_standstill(&c);
	rk_vec_free(&c.points);
	return ok ? 0 : rk_no_memory(err);
}
