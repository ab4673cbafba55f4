#include "report/pace_chart.h"

#include "base/util.h"
#include "speed/series.h"

#include <math.h>
#include <strings.h>

#define ROWS 5
#define COLUMNS 72
#define WIDEST_BAR 4
#define LABEL_WIDTH 10
#define MOST_SAMPLES 1001
/* The scale spans at least this share, so that a steady run looks flat. */
#define LEAST_SPAN 0.1

struct style {
	const char *axis;
	int steps; /* within a row */
	const char *cells[9];
};

static const struct style blocks = {"│", 8, {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}};
static const struct style ascii = {"|", 2, {" ", ".", "#"}};

struct chart {
	const struct style *style;
	size_t bars;
	size_t bar_width;
	double values[COLUMNS];
	double low;
	double high;
};

static bool is_locale_utf8(void)
{
	static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};

	for (size_t i = 0; i < RK_COUNT(names); i++) {
		const char *value = getenv(names[i]);

		if (value && *value)
			return strcasestr(value, "UTF-8") || strcasestr(value, "utf8");
	}
	return false;
}

struct rk_label rk_shown_label(double value)
{
	struct rk_label label;

	snprintf(label.text, sizeof label.text, value >= 1000 && value < 1e9 ? "%.0f" : "%.4g",
		 value);
	return label;
}

double rk_typical_shown(const struct rk_pace *pace, size_t first, size_t end)
{
	size_t count = RK_MIN(end - first, MOST_SAMPLES);
	double samples[MOST_SAMPLES];

	for (size_t i = 0; i < count; i++)
		samples[i] = pace->beats.items[first + i * (end - first) / count].shown;
	return rk_series_median((struct rk_series){samples, count}, samples);
}

/* The warm-up may leave the scale, or it would flatten all else. */
static void measure(struct chart *chart, const struct rk_pace *pace)
{
	size_t count = pace->beats.count;
	double lack;

	chart->bars = RK_MIN(count, COLUMNS);
	chart->bar_width = RK_MIN(COLUMNS / chart->bars, WIDEST_BAR);
	chart->low = INFINITY;
	for (size_t i = 0; i < chart->bars; i++) {
		size_t end = (i + 1) * count / chart->bars;

		chart->values[i] = rk_typical_shown(pace, i * count / chart->bars, end);
		if (end > pace->drift.steady_from) {
			chart->low = fmin(chart->low, chart->values[i]);
			chart->high = fmax(chart->high, chart->values[i]);
		}
	}
	lack = fmax(LEAST_SPAN * chart->high - (chart->high - chart->low), 0);
	chart->low -= lack / 2;
	chart->high += lack / 2;
}

/* Rows count from the bottom. */
static int filling(const struct chart *chart, size_t bar, int row)
{
	int steps = chart->style->steps;
	double share = (chart->values[bar] - chart->low) / (chart->high - chart->low);
	int height = 1 + (int)lround(fmin(fmax(share, 0), 1) * (ROWS * steps - 1));

	return RK_MIN(RK_MAX(height - row * steps, 0), steps);
}

static void print_row(FILE *out, const struct chart *chart, int row)
{
	struct rk_label label = {""};
	size_t bars = chart->bars;

	if (row == 0 || row == ROWS - 1)
		label = rk_shown_label(row ? chart->high : chart->low);
	fprintf(out, "%*s %s", LABEL_WIDTH, label.text, chart->style->axis);
	while (bars > 0 && filling(chart, bars - 1, row) == 0)
		bars--;
	for (size_t column = 0; column < bars * chart->bar_width; column++)
		fputs(chart->style->cells[filling(chart, column / chart->bar_width, row)], out);
	fputc('\n', out);
}

/* Points at the start of each episode but the warm-up. */
static void print_marks(FILE *out, const struct chart *chart, const struct rk_pace *pace)
{
	char marks[COLUMNS];
	size_t length = 0;

	memset(marks, ' ', sizeof marks);
	RK_EACH(episode, &pace->drift.episodes) {
		size_t bar = episode->first * chart->bars / pace->beats.count;

		if (episode->kind != RK_WARM_UP) {
			length = bar * chart->bar_width + 1;
			marks[length - 1] = '^';
		}
	}
	if (length)
		fprintf(out, "%*s  %.*s\n", LABEL_WIDTH, "", (int)length, marks);
}

void rk_print_pace_chart(FILE *out, const struct rk_pace *pace)
{
	struct chart chart = {.style = is_locale_utf8() ? &blocks : &ascii};
	struct rk_line start;
	int room;

	if (pace->beats.count < 2)
		return;
	measure(&chart, pace);
	fprintf(out, "%*s  %s\n", LABEL_WIDTH, "", pace->unit.text);
	for (int row = ROWS - 1; row >= 0; row--)
		print_row(out, &chart, row);
	print_marks(out, &chart, pace);
	room = (int)(chart.bars * chart.bar_width) - 1 -
	       snprintf(start.text, sizeof start.text, "%s %.15g", pace->position_name.text,
			pace->beats.items[0].position);
	fprintf(out, "%*s  %s %*.15g\n", LABEL_WIDTH, "", start.text, RK_MAX(room, 0),
		pace->beats.items[pace->beats.count - 1].position);
}
