/* A study of speed for an issue. The page also gets the data that page.js plots. */
#include "report/dossier.h"
#include "report/speed.h"

#include <math.h>

#define MAX_POINTS 400
#define MAX_BARS 10

enum {
	TITLE_ROOM = 1000,
	TEXT_ROOM = 30000,
};

static json_t *point(double x, double y)
{
	return json_pack("[ff]", isfinite(x) ? x : 0, isfinite(y) ? y : 0);
}

static double seconds_into(const struct rk_studied_run *run, uint64_t time)
{
	return (double)(int64_t)(time - run->timed.timeline.origin) * 1e-9;
}

static json_t *pace_of(const struct rk_studied_run *run)
{
	json_t *points = json_array();

	RK_EACH(beat, &run->pace.beats)
		json_array_append_new(points,
				      point(seconds_into(run, beat->period.start), beat->shown));
	return points;
}

static json_t *episodes_of(const struct rk_studied_run *run)
{
	const struct rk_beat *beats = run->pace.beats.items;
	json_t *spans = json_array();

	RK_EACH(episode, &run->pace.drift.episodes)
		if (episode->kind != RK_WARM_UP && episode->kind != RK_GAIN)
			json_array_append_new(
				spans,
				point(seconds_into(run, beats[episode->first].period.start),
				      seconds_into(run, beats[episode->end - 1].period.end)));
	return spans;
}

static json_t *gauge_of(const struct rk_studied_run *run, const struct rk_gauge *gauge)
{
	size_t each = rk_divide_up(gauge->points.count, MAX_POINTS);
	json_t *points = json_array();

	for (size_t first = 0; first < gauge->points.count; first += each) {
		size_t end = RK_MIN(first + each, gauge->points.count);
		double sum = 0;

		for (size_t i = first; i < end; i++)
			sum += gauge->points.items[i].value;
		json_array_append_new(points,
				      point(seconds_into(run, gauge->points.items[first].time),
					    sum / (double)(end - first)));
	}
	return json_pack("{so ss si so}", "name", rk_json_text(gauge->name.text), "unit",
			 gauge->unit, "gpu", gauge->gpu, "points", points);
}

static json_t *bars_of(const struct rk_budget *budget)
{
	json_t *bars = json_array();

	for (size_t i = 0; i < RK_MIN(budget->parts.count, MAX_BARS); i++) {
		const struct rk_part *part = &budget->parts.items[i];

		json_array_append_new(bars, json_pack("[of]",
						      rk_json_text(rk_short_name(part->name).text),
						      part->seconds.value));
	}
	return bars;
}

static json_t *plots_of(const struct rk_studied_run *run)
{
	json_t *gauges = json_array();

	if (run->readings)
		RK_EACH(gauge, &rk_gauges_of(run->readings)->list)
			if (gauge->points.count)
				json_array_append_new(gauges, gauge_of(run, gauge));
	return json_pack("{so so so so}", "pace", pace_of(run), "episodes", episodes_of(run),
			 "bars", bars_of(&run->budget), "gauges", gauges);
}

static void write_environments(struct rk_document *doc, const struct rk_study *study)
{
	struct rk_trace *traces[] = {study->runs[0].trace, study->runs[1].trace};
	const char *titles[] = {study->run_count > 1 ? "First run" : "This run", "Second run"};

	rk_write_environments(doc, traces, titles, study->run_count);
}

static void finish_page(struct rk_document *doc, const struct rk_study *study)
{
	json_t *data = json_pack("{s[]}", "speed");

	for (size_t i = 0; i < study->run_count; i++)
		json_array_append_new(json_object_get(data, "speed"), plots_of(&study->runs[i]));
	rk_redact_json(doc->privacy, data);
	doc->out.failed |= !data;
	rk_end_page(&doc->out, data);
	json_decref(data);
}

int rk_write_speed_report(struct rk_buf *out, const struct rk_study *study,
			  const struct rk_markup *markup, struct rk_privacy *privacy,
			  struct rk_error *err)
{
	struct rk_document doc = {markup, privacy};
	bool is_page = markup == &rk_html;
	char *text = rk_speed_text(study);

	if (is_page)
		rk_start_page(&doc.out);
	rk_section(&doc, 1, TITLE_ROOM,
		   rk_path_of("rekern speed: %s", rk_speed_verdict_name(study->verdict)).text);
	rk_make_room(&doc, TEXT_ROOM);
	rk_code_block(&doc, "text", text);
	if (is_page)
		rk_add_charts(&doc.out);
	write_environments(&doc, study);
	if (is_page)
		finish_page(&doc, study);
	*out = doc.out;
	out->failed |= !text;
	free(text);
	return out->failed || privacy->arena.failed ? rk_no_memory(err) : 0;
}
