#include "report/pace.h"

#include "report/pace_chart.h"

#include <math.h>

static const struct {
	const char *key;
	const char *title;
} kinds[] = {
	[RK_WARM_UP] = {"warm-up", "Warm-up"}, [RK_DROP] = {"drop", "Drop"},
	[RK_GAIN] = {"gain", "Gain"},	       [RK_DECAY] = {"decay", "Decay"},
	[RK_STALL] = {"stall", "Stall"},
};

static double usual_shown(const struct rk_pace *pace, const struct rk_episode *episode)
{
	return rk_typical_shown(pace, episode->usual_first, episode->usual_end);
}

/* For a decay, where it ends up. */
static double own_shown(const struct rk_pace *pace, const struct rk_episode *episode)
{
	size_t length = episode->end - episode->first;

	if (episode->kind == RK_DECAY)
		length = RK_MIN(length, RK_MAX(length / 10, 3));
	return rk_typical_shown(pace, episode->end - length, episode->end);
}

static void print_place(FILE *out, const struct rk_pace *pace, const struct rk_episode *episode)
{
	double first = pace->beats.items[episode->first].position;
	double last = pace->beats.items[episode->end - 1].position;

	if (episode->kind == RK_DROP || episode->end - episode->first == 1)
		fprintf(out, "at %s %.15g", pace->position_name.text, first);
	else
		fprintf(out, "from %s %.15g to %.15g", pace->position_name.text, first, last);
}

/* A large loss is easier to grasp as a factor. */
static void print_loss(FILE *out, struct rk_estimate loss)
{
	if (loss.value >= 0.5)
		fprintf(out, "%.1f times as slow (%.1f to %.1f)", 1 / (1 - loss.value),
			1 / (1 - loss.low), 1 / (1 - loss.high));
	else if (loss.value >= 0)
		fprintf(out, "%.1f%% slower (%.1f to %.1f)", 100 * loss.value, 100 * loss.low,
			100 * loss.high);
	else
		fprintf(out, "%.1f%% faster (%.1f to %.1f)", -100 * loss.value, -100 * loss.high,
			-100 * loss.low);
}

static void print_list(FILE *out, const char *prefix, const struct rk_observations *seen)
{
	RK_EACH(observation, &seen->list) {
		struct rk_line line = observation->text;

		rk_make_printable(line.text, "");
		fprintf(out, "  %s%s\n", prefix, line.text);
	}
}

static void print_circumstances(FILE *out, enum rk_episode_kind kind,
				const struct rk_circumstances *around)
{
	print_list(out, kind == RK_GAIN ? "Before it: " : "With it: ", &around->changes);
	if (around->changes.list.count || kind == RK_WARM_UP)
		return;
	if (around->coverage.text[0])
		fprintf(out, "  Nothing that was read changed with it: %s.\n",
			around->coverage.text);
	else
		fprintf(out, "  The machine was not read then.\n");
}

static void print_episode(FILE *out, const struct rk_pace *pace, size_t index)
{
	const struct rk_episode *episode = &pace->drift.episodes.items[index];

	fprintf(out, "%s ", kinds[episode->kind].title);
	print_place(out, pace, episode);
	fprintf(out, ": ");
	print_loss(out, episode->loss);
	fprintf(out, ", %s against %s %s\n", rk_shown_label(own_shown(pace, episode)).text,
		rk_shown_label(usual_shown(pace, episode)).text, pace->unit.text);
	if (pace->circumstances)
		print_circumstances(out, episode->kind, &pace->circumstances[index]);
}

void rk_print_pace(FILE *out, const struct rk_pace *pace)
{
	const struct rk_drift *drift = &pace->drift;
	size_t count = pace->beats.count;

	if (drift->is_too_short || count == 0) {
		fprintf(out,
			"With %zu reading%s, the run is too short to tell whether it drifts.\n",
			count, rk_plural(count));
		return;
	}
	rk_print_pace_chart(out, pace);
	fputc('\n', out);
	for (size_t i = 0; i < drift->episodes.count; i++)
		print_episode(out, pace, i);
	if (drift->episodes.count == (drift->steady_from > 0))
		fprintf(out, "The speed is steady at %s %s, with %.1f%% of noise in a reading.\n",
			rk_shown_label(rk_typical_shown(pace, drift->steady_from, count)).text,
			pace->unit.text, 100 * drift->noise);
}

/* Counters are whole numbers, but for fractions of an epoch. */
static json_t *position_json(double position)
{
	if (position == floor(position) && fabs(position) < 1e15)
		return json_integer((json_int_t)position);
	return rk_json_finite(position);
}

static json_t *episode_json(const struct rk_pace *pace, size_t index)
{
	static const struct rk_circumstances unknown;
	const struct rk_episode *episode = &pace->drift.episodes.items[index];
	const struct rk_circumstances *around =
		pace->circumstances ? &pace->circumstances[index] : &unknown;
	json_t *json = json_pack("{ss}", "kind", kinds[episode->kind].key);

	json_object_set_new(json, "counter", rk_json_text(pace->position_name.text));
	json_object_set_new(json, "from",
			    position_json(pace->beats.items[episode->first].position));
	json_object_set_new(json, "to",
			    position_json(pace->beats.items[episode->end - 1].position));
	json_object_set_new(json, "loss", rk_json_finite(episode->loss.value));
	json_object_set_new(json, "low", rk_json_finite(episode->loss.low));
	json_object_set_new(json, "high", rk_json_finite(episode->loss.high));
	json_object_set_new(json, "usual", rk_json_finite(usual_shown(pace, episode)));
	json_object_set_new(json, "value", rk_json_finite(own_shown(pace, episode)));
	json_object_set_new(json, "unit", rk_json_text(pace->unit.text));
	json_object_set_new(json, "changes", rk_observations_json(&around->changes));
	json_object_set_new(json, "coverage",
			    around->coverage.text[0] ? rk_json_text(around->coverage.text)
						     : json_null());
	return json;
}

json_t *rk_episodes_json(const struct rk_pace *pace)
{
	json_t *list = json_array();

	for (size_t i = 0; i < pace->drift.episodes.count; i++)
		json_array_append_new(list, episode_json(pace, i));
	return list;
}

void rk_print_observations(FILE *out, const char *heading, const struct rk_observations *seen)
{
	if (!seen->list.count)
		return;
	fprintf(out, "\n%s:\n", heading);
	print_list(out, "", seen);
}

json_t *rk_observations_json(const struct rk_observations *seen)
{
	json_t *list = json_array();

	RK_EACH(observation, &seen->list) {
		json_t *gpu = observation->gpu < 0 ? json_null() : json_integer(observation->gpu);

		json_array_append_new(list,
				      json_pack("{sssoso}", "kind", observation->kind, "gpu", gpu,
						"text", rk_json_text(observation->text.text)));
	}
	return list;
}
