/* Finds the losses in what programs print: "Epoch 3 - loss: 0.21", "val_loss=nan" and the like. */
#include "report/dossier.h"

#include <ctype.h>
#include <math.h>

#define MAX_CURVES 4
#define MAX_STRETCHES 400
/* What may stand between a name and its value. */
#define SEPARATORS " \t:='\"([]"

/* The first that grows from line to line in both runs is the axis. */
static const char *const counters[] = {"epoch", "step", "iteration", "iter", "batch"};
#define COUNTERS RK_COUNT(counters)

struct point {
	double value;
	double counts[COUNTERS]; /* NaN where the line has none */
};

struct curve {
	struct rk_label name;
	RK_VEC(struct point) points[RK_SIDES];
};

struct curves {
	struct curve list[MAX_CURVES];
	size_t count;
	bool failed;
};

static bool is_in_a_name(char sign)
{
	return isalnum((unsigned char)sign) || sign == '_' || sign == '/';
}

/* NaN counts as a value, since that is what reporters see. */
static bool read_value(double *value, const char *text)
{
	static const char *const fillers[] = {"is ", "of ", "tensor", "array"};
	char *end;

	text += strspn(text, SEPARATORS);
	for (size_t i = 0; i < RK_COUNT(fillers); i++)
		if (rk_starts_with(text, fillers[i]))
			text += strlen(fillers[i]) + strspn(text + strlen(fillers[i]), SEPARATORS);
	*value = strtod(text, &end);
	return end > text && !isalpha((unsigned char)*end);
}

/* As a part of its own: "val_loss" and "trainLoss", but not "gloss" or "lossless". */
static bool has_part(const char *name, const char *part)
{
	for (const char *at = name; (at = strcasestr(at, part)); at++)
		if ((at == name || !isalpha((unsigned char)at[-1]) ||
		     isupper((unsigned char)*at)) &&
		    !islower((unsigned char)at[strlen(part)]))
			return true;
	return false;
}

static bool names_a_loss(const char *name)
{
	return has_part(name, "loss") && !has_part(name, "scale") && !has_part(name, "weight");
}

static bool qualifies(const char *word)
{
	static const char *const words[] = {"train",	  "training", "val",  "valid",
					    "validation", "eval",     "test", "best"};

	for (size_t i = 0; i < RK_COUNT(words); i++)
		if (strcasecmp(word, words[i]) == 0)
			return true;
	return false;
}

/* Moves past the next word, and copies it. False at the end. */
static bool next_word(struct rk_label *word, const char **at)
{
	const char *start;

	while (**at && !is_in_a_name(**at))
		++*at;
	for (start = *at; is_in_a_name(**at);)
		++*at;
	snprintf(word->text, sizeof word->text, "%.*s", (int)(*at - start), start);
	return *at > start;
}

static void read_counts(struct point *point, const char *line)
{
	struct rk_label word;

	for (size_t i = 0; i < COUNTERS; i++)
		point->counts[i] = NAN;
	while (next_word(&word, &line))
		for (size_t i = 0; i < COUNTERS; i++)
			if (isnan(point->counts[i]) && has_part(word.text, counters[i]) &&
			    !read_value(&point->counts[i], line))
				point->counts[i] = NAN;
}

static void add_point(struct curves *c, enum rk_side_name side, struct rk_label name,
		      struct point point)
{
	struct curve *curve = c->list;

	while (curve < c->list + c->count && strcasecmp(curve->name.text, name.text) != 0)
		curve++;
	if (curve == c->list + MAX_CURVES)
		return;
	if (curve == c->list + c->count)
		c->list[c->count++].name = name;
	c->failed |= !rk_vec_push(&curve->points[side], point);
}

static void read_line(struct curves *c, enum rk_side_name side, const char *line)
{
	struct rk_label last = {""};
	struct rk_label word;
	struct point point;

	if (!strcasestr(line, "loss"))
		return;
	read_counts(&point, line);
	for (; next_word(&word, &line); last = word) {
		struct rk_label name = word;

		if (!names_a_loss(word.text) || !read_value(&point.value, line))
			continue;
		if (qualifies(last.text))
			snprintf(name.text, sizeof name.text, "%.12s %.32s", last.text, word.text);
		add_point(c, side, name, point);
	}
}

static bool grows(const struct curve *curve, size_t counter)
{
	RK_EACH_SIDE(side) {
		double last = -INFINITY;

		RK_EACH(point, &curve->points[side]) {
			if (!isfinite(point->counts[counter]) || point->counts[counter] <= last)
				return false;
			last = point->counts[counter];
		}
	}
	return true;
}

/* The lowest and the highest of each stretch stand for it, with the first that is not finite. */
static void mark_extremes(bool *is_kept, const struct point *points, size_t count)
{
	size_t lowest = 0;
	size_t highest = 0;
	bool has_odd = false;

	for (size_t i = 0; i < count; i++) {
		if (!isfinite(points[i].value)) {
			is_kept[i] = !has_odd;
			has_odd = true;
			continue;
		}
		lowest = points[i].value >= points[lowest].value ? lowest : i;
		highest = points[i].value <= points[highest].value ? highest : i;
	}
	is_kept[lowest] = is_kept[highest] = true;
}

/* [x, value], with null for a value that is not finite. */
static json_t *points_of(const struct point *points, size_t count, size_t counter)
{
	size_t stretch = rk_divide_up(count, MAX_STRETCHES);
	bool *is_kept = calloc(count + 1, sizeof *is_kept);
	json_t *list = is_kept ? json_array() : NULL;

	for (size_t i = 0; list && i < count; i++) {
		if (i % stretch == 0)
			mark_extremes(is_kept + i, points + i, RK_MIN(stretch, count - i));
		if (is_kept[i] || i == 0 || i == count - 1)
			json_array_append_new(list, json_pack("[fo?]",
							      counter < COUNTERS
								      ? points[i].counts[counter]
								      : (double)i,
							      json_real(points[i].value)));
	}
	free(is_kept);
	return list;
}

static json_t *curve_json(const struct curve *curve)
{
	size_t counter = 0;

	while (counter < COUNTERS && !grows(curve, counter))
		counter++;
	return json_pack(
		"{so ss s[oo]}", "name", rk_json_text(curve->name.text), "axis",
		counter < COUNTERS ? counters[counter] : "reading", "runs",
		points_of(curve->points[RK_REF].items, curve->points[RK_REF].count, counter),
		points_of(curve->points[RK_RUN].items, curve->points[RK_RUN].count, counter));
}

json_t *rk_chart_losses(const struct rk_journal outputs[RK_SIDES])
{
	json_t *list = json_array();
	struct curves c = {0};

	RK_EACH_SIDE(side)
		RK_EACH(entry, &outputs[side].entries)
			read_line(&c, side, rk_plain_start(entry->data, SIZE_MAX).message);
	for (size_t i = 0; i < c.count; i++) {
		c.failed |= json_array_append_new(list, curve_json(&c.list[i])) < 0;
		RK_EACH_SIDE(side)
			rk_vec_free(&c.list[i].points[side]);
	}
	if (!c.failed)
		return list;
	json_decref(list);
	return NULL;
}
