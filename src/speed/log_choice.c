/* Picks the field of a log that tells its speed. */
#include "speed/log.h"

#include "base/util.h"

#include <math.h>
#include <stdio.h>
#include <strings.h>

#define FEWEST_VALUES 8
#define LONGEST_STEP 10000 /* in seconds */

bool rk_log_has_commas(const struct rk_log *log, const struct rk_log_field *field)
{
	long votes = 0;

	RK_EACH(value, &field->values)
		votes += !!isnan(value->number.with_point) - !!isnan(value->number.with_comma);
	return (votes ? votes : log->comma_votes) > 0;
}

/* Whether a time only ever adds up, and so is no time of one step. */
static bool is_running(const struct rk_log *log, const struct rk_log_field *field)
{
	bool has_commas = rk_log_has_commas(log, field);
	size_t count = field->values.count, rises = 0, falls = 0;
	double lowest = INFINITY, highest = 0, previous = NAN;

	RK_EACH(value, &field->values) {
		double now = has_commas ? value->number.with_comma : value->number.with_point;

		rises += now > previous;
		falls += now < previous;
		lowest = fmin(lowest, now);
		highest = fmax(highest, now);
		previous = now;
	}
	if (lowest > 1e9 || (lowest > LONGEST_STEP && falls == 0))
		return true;
	return !field->is_of_bar && 2 * rises > count && 8 * falls < rises && highest >= 5 * lowest;
}

static enum rk_quantity quantity_of(const struct rk_log *log, const struct rk_log_field *field)
{
	enum rk_quantity named = field->meaning.quantity;
	size_t count = field->values.count, falls = 0;

	if (named == RK_QUANTITY_TIME && is_running(log, field))
		return RK_QUANTITY_CLOCK;
	if (named != RK_QUANTITY_CLOCK || is_running(log, field))
		return named;
	/* "elapsed" is as often the time since the line before. */
	for (size_t i = 1; i < count; i++)
		falls += field->values.items[i].number.with_point <
				 field->values.items[i - 1].number.with_point ||
			 field->values.items[i].number.with_comma <
				 field->values.items[i - 1].number.with_comma;
	return 5 * falls > count ? RK_QUANTITY_TIME : named;
}

static bool has_counter(const struct rk_log *log)
{
	RK_EACH(field, &log->fields)
		if (field->meaning.quantity == RK_QUANTITY_COUNTER && field->values.count > 1)
			return true;
	return false;
}

/* 0 for what is no speed. Enough values count most, then the whole step, then a stated speed. */
static int rank_of(const struct rk_log *log, const struct rk_log_field *field, size_t most)
{
	enum rk_quantity quantity = quantity_of(log, field);
	bool is_stated = quantity >= RK_QUANTITY_TIME;
	int rank = 1;

	if (quantity < RK_QUANTITY_STAMP || (!is_stated && !has_counter(log)))
		return 0;
	rank = 2 * rank + (field->values.count >= FEWEST_VALUES);
	rank = 2 * rank + !field->meaning.is_minor;
	rank = 2 * rank + is_stated;
	rank = 2 * rank + (!is_stated || 2 * field->values.count > most);
	/* A log's own times are finer than those of its lines' arrival. */
	return 8 * rank + (int)quantity - rk_streq(field->name.text, RK_LOG_ARRIVAL);
}

static bool is_better(const struct rk_log *log, const struct rk_log_field *field,
		      const struct rk_log_field *best)
{
	size_t most = RK_MAX(field->values.count, best ? best->values.count : 0);

	return rank_of(log, field, most) > (best ? rank_of(log, best, most) : 0);
}

bool rk_log_is_offered(const struct rk_log_field *field)
{
	return field->values.count >= 3 || field->meaning.quantity >= RK_QUANTITY_TIME;
}

/* Speeds come first, since the line may have no room for all. */
struct rk_line rk_log_field_list(const struct rk_log *log, const struct rk_log_field *taken)
{
	struct rk_line list = {""};
	size_t length = 0;

	for (int quantity = RK_QUANTITY_RATE; quantity >= 0; quantity--) {
		RK_EACH(field, &log->fields) {
			if (field == taken || (int)field->meaning.quantity != quantity ||
			    !rk_log_is_offered(field) ||
			    length + sizeof field->name + 2 > sizeof list.text)
				continue;
			length += (size_t)snprintf(list.text + length, sizeof list.text - length,
						   "%s%s", length ? ", " : "", field->name.text);
		}
	}
	return list;
}

/* 2 for its name, 1 for its unit. */
static int match(const struct rk_log_field *field, const char *name)
{
	if (strcasecmp(field->name.text, name) == 0)
		return 2;
	return name[0] && strcasecmp(field->meaning.unit.text, name) == 0;
}

static const struct rk_log_field *find_named(const struct rk_log *log, const char *name)
{
	const struct rk_log_field *best = NULL;

	RK_EACH(field, &log->fields) {
		int order = match(field, name) - (best ? match(best, name) : 0);

		if (order > 0 || (order == 0 && best && field->values.count > best->values.count))
			best = field;
	}
	return best;
}

static int fail_with_list(const struct rk_log *log, const char *problem, struct rk_error *err)
{
	struct rk_line list = rk_log_field_list(log, NULL);

	if (!list.text[0])
		return rk_fail(err, RK_ENOTFOUND, "%s; a table needs a header", problem);
	return rk_fail(err, RK_ENOTFOUND, "%s; its numbers are: %s", problem, list.text);
}

static int choose_named(struct rk_log_choice *choice, const struct rk_log *log, const char *wanted,
			struct rk_error *err)
{
	bool is_rate = rk_ends_with(wanted, ":rate"), is_time = rk_ends_with(wanted, ":time");
	size_t length = strlen(wanted) - (is_rate || is_time ? strlen(":rate") : 0);
	struct rk_label name;
	struct rk_line problem;

	snprintf(name.text, sizeof name.text, "%.*s", (int)length, wanted);
	if (!(choice->field = find_named(log, name.text))) {
		snprintf(problem.text, sizeof problem.text, "the log has no field \"%s\"",
			 name.text);
		return fail_with_list(log, problem.text, err);
	}
	choice->quantity = quantity_of(log, choice->field);
	if (choice->quantity == RK_QUANTITY_SCORE) {
		snprintf(problem.text, sizeof problem.text, "\"%s\" is no speed of the run",
			 name.text);
		return fail_with_list(log, problem.text, err);
	}
	if (is_rate || is_time)
		choice->quantity = is_rate ? RK_QUANTITY_RATE : RK_QUANTITY_TIME;
	if (choice->quantity < RK_QUANTITY_STAMP)
		return rk_fail(err, RK_EINVALID,
			       "nothing says that \"%s\" is a speed; if it is, give --field "
			       "\"%s:rate\" or \"%s:time\"",
			       name.text, name.text, name.text);
	return 0;
}

int rk_log_choose(struct rk_log_choice *choice, const struct rk_log *log, const char *wanted,
		  struct rk_error *err)
{
	*choice = (struct rk_log_choice){0};
	if (wanted)
		return choose_named(choice, log, wanted, err);
	RK_EACH(field, &log->fields)
		if (is_better(log, field, choice->field))
			choice->field = field;
	if (!choice->field)
		return fail_with_list(
			log,
			"the log has no rate, no time per step, and no timestamps with a counter",
			err);
	choice->quantity = quantity_of(log, choice->field);
	return 0;
}
