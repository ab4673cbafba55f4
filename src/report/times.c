#include "report/times.h"

#include "speed/median.h"

#include <inttypes.h>
#include <math.h>

#define CONFIDENCE 0.95
#define MAX_ROWS 30
#define MAX_UNTIMED_NAMES 10

struct row {
	const char *name;
	uint64_t launches;
	uint64_t timed;
	struct rk_median seconds;
	double share;
};

struct table {
	RK_VEC(struct row) rows; /* the longest first */
	struct row total;
};

static int longest_first(const void *first, const void *second)
{
	const struct row *a = first;
	const struct row *b = second;
	int order = RK_ORDER(b->seconds.value, a->seconds.value);

	return order ? order : strcmp(a->name, b->name);
}

/* `scratch` has room for all repeats. */
static bool add_row(struct table *table, const struct rk_step_times *times, unsigned repeats,
		    double *scratch)
{
	struct row row = {times->name, times->launches, times->timed};

	memcpy(scratch, times->seconds, repeats * sizeof *scratch);
	row.seconds = rk_fixed_median(scratch, repeats, CONFIDENCE);
	table->total.launches += row.launches;
	table->total.timed += row.timed;
	return rk_vec_push(&table->rows, row);
}

static void add_total(struct table *table, const struct rk_verdict *verdict, double *scratch)
{
	double sum_of_medians = 0;

	memset(scratch, 0, verdict->repeats * sizeof *scratch);
	RK_EACH(times, &verdict->times)
		for (unsigned i = 0; i < verdict->repeats; i++)
			scratch[i] += times->seconds[i];
	table->total.seconds = rk_fixed_median(scratch, verdict->repeats, CONFIDENCE);
	RK_EACH(row, &table->rows)
		sum_of_medians += row->seconds.value;
	RK_EACH(row, &table->rows)
		row->share = sum_of_medians > 0 ? row->seconds.value / sum_of_medians : 0;
}

/* False when out of memory. The caller frees the rows even then. */
static bool make_table(struct table *table, const struct rk_verdict *verdict)
{
	double *scratch = calloc(verdict->repeats, sizeof *scratch);
	bool ok = scratch;

	*table = (struct table){.total = {"all", .share = 1}};
	RK_EACH(times, &verdict->times)
		ok = ok && (!times->launches || add_row(table, times, verdict->repeats, scratch));
	if (ok)
		add_total(table, verdict, scratch);
	rk_vec_sort(&table->rows, longest_first);
	free(scratch);
	return ok;
}

static void print_row(FILE *out, const struct row *row)
{
	struct rk_line interval = {"-"};

	if (isfinite(row->seconds.high))
		snprintf(interval.text, sizeof interval.text, "%s to %s",
			 rk_seconds_label(row->seconds.low).text,
			 rk_seconds_label(row->seconds.high).text);
	fprintf(out, "  %8" PRIu64 "%c %8s  %-18s  %5.1f%%  %s\n", row->launches,
		row->timed < row->launches ? '*' : ' ', rk_seconds_label(row->seconds.value).text,
		interval.text, 100 * row->share, rk_short_name(row->name).text);
}

static void print_table(FILE *out, const struct table *table, const struct rk_verdict *verdict)
{
	size_t count = table->rows.count;

	fprintf(out, "\nKernel times on %s, as the median of %u repeat%s after a warm-up:\n",
		verdict->device.name, verdict->repeats, rk_plural(verdict->repeats));
	fprintf(out, "  %8s  %8s  %-18s  %6s  %s\n", "launches", "total", "95% interval", "share",
		"kernel");
	for (size_t i = 0; i < RK_MIN(count, MAX_ROWS); i++)
		print_row(out, &table->rows.items[i]);
	if (count > MAX_ROWS)
		fprintf(out, "  and %zu more, which --json lists\n", count - MAX_ROWS);
	if (count > 1)
		print_row(out, &table->total);
	if (table->total.timed < table->total.launches)
		fprintf(out,
			"  * From a sample: %" PRIu64 " of all %" PRIu64
			" launches were timed, and stand for the like ones.\n",
			table->total.timed, table->total.launches);
	if (!isfinite(table->total.seconds.high))
		fprintf(out, "  An interval needs more repeats.\n");
	if (verdict->device.emulated)
		fprintf(out,
			"  These times are the emulator's own, and say nothing about a GPU's.\n");
}

static void print_untimed(FILE *out, const struct rk_verdict *verdict)
{
	size_t names = 0;

	RK_EACH(times, &verdict->times) {
		if (!times->untimed)
			continue;
		if (names++ == 0)
			fprintf(out, "\nNot timed, since they are ops, gaps or failures:\n");
		if (names <= MAX_UNTIMED_NAMES)
			fprintf(out, "  %8" PRIu64 "  %s\n", times->untimed,
				rk_short_name(times->name).text);
	}
	if (names > MAX_UNTIMED_NAMES)
		fprintf(out, "  and %zu more, which --json lists\n", names - MAX_UNTIMED_NAMES);
}

void rk_print_times(FILE *out, const struct rk_verdict *verdict)
{
	struct table table;

	if (!verdict->repeats)
		return;
	if (!make_table(&table, verdict))
		fprintf(out, "\nThe kernel times are left out, for lack of memory.\n");
	else if (table.rows.count)
		print_table(out, &table, verdict);
	print_untimed(out, verdict);
	rk_vec_free(&table.rows);
}

static json_t *figures_of(const struct row *row)
{
	return json_pack("{sI sI sf so so}", "launches", (json_int_t)row->launches, "timed",
			 (json_int_t)row->timed, "seconds", row->seconds.value, "low",
			 rk_json_finite(row->seconds.low), "high",
			 rk_json_finite(row->seconds.high));
}

static json_t *kernels_of(const struct table *table)
{
	json_t *list = json_array();

	RK_EACH(row, &table->rows) {
		json_t *kernel =
			json_pack("{so sf}", "name", rk_json_text(row->name), "share", row->share);

		json_object_update_new(kernel, figures_of(row));
		json_array_append_new(list, kernel);
	}
	return list;
}

static json_t *untimed_of(const struct rk_verdict *verdict)
{
	json_t *list = json_array();

	RK_EACH(times, &verdict->times)
		if (times->untimed)
			json_array_append_new(list, json_pack("{so sI}", "name",
							      rk_json_text(times->name), "count",
							      (json_int_t)times->untimed));
	return list;
}

json_t *rk_json_times(const struct rk_verdict *verdict)
{
	struct table table;
	json_t *json = NULL;

	if (!verdict->repeats)
		return json_null();
	if (make_table(&table, verdict) && (json = figures_of(&table.total)))
		json_object_update_new(json, json_pack("{si sb so so}", "repeats", verdict->repeats,
						       "emulated", verdict->device.emulated,
						       "kernels", kernels_of(&table), "untimed",
						       untimed_of(verdict)));
	rk_vec_free(&table.rows);
	return json;
}
