#include "cli/cli.h"

#include "base/io.h"
#include "selftest/selftest.h"

#include <gnu/libc-version.h>
#include <stdarg.h>

#define DEFAULT_FOLDER "rekern-selftest"
#define ROW "%-21s %-7s %-7s %s\n"

struct table {
	struct rk_buf text;
	bool is_shown;
	json_t *checks;
	const struct rk_device_info *gpu; /* NULL when there is none */
	unsigned counts[RK_SKIPPED + 1];
};

/* Each line is shown as it comes, and kept for the file. */
RK_PRINTF(2, 3) static void add_line(struct table *table, const char *format, ...)
{
	char line[2 * RK_MESSAGE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof line, format, args);
	va_end(args);
	rk_buf_printf(&table->text, "%s", line);
	if (table->is_shown) {
		fputs(line, stdout);
		fflush(stdout);
	}
}

static void add_heading(struct table *table, const struct rk_error *why_no_gpu)
{
	const struct rk_device_info *gpu = table->gpu;

	add_line(table, "rekern %s, built with CUDA %d.%d, on glibc %s\n", PACKAGE_VERSION,
		 CUDA_VERSION / 1000, CUDA_VERSION % 1000 / 10, gnu_get_libc_version());
	if (gpu)
		add_line(table, "GPU: %s, %u SMs, with a driver for CUDA %u.%u\n",
			 rk_device_line(gpu).text, gpu->sms, gpu->driver_version / 1000,
			 gpu->driver_version % 1000 / 10);
	else
		add_line(table, "Only the CPU half runs: %s\n", why_no_gpu->message);
	add_line(table, "The device 'cpu' is emulated.\n\n" ROW, "CHECK", "DEVICE", "RESULT",
		 "DETAIL");
}

static void add_row(const struct rk_check *check, void *data)
{
	static const char *const outcomes[] = {
		[RK_PASSED] = "pass", [RK_FAILED] = "fail", [RK_SKIPPED] = "skip"};
	struct table *table = data;
	const char *device = check->on_gpu ? table->gpu->name : "cpu";
	json_t *row =
		json_pack("{ss ss ss so}", "check", check->name, "device", device, "result",
			  outcomes[check->outcome], "detail", rk_json_text(check->detail.message));

	table->counts[check->outcome]++;
	add_line(table, ROW, check->name, device, outcomes[check->outcome], check->detail.message);
	table->text.failed |= json_array_append_new(table->checks, row) < 0;
}

static int save(const struct table *table, const char *folder, struct rk_error *err)
{
	struct rk_path path = rk_path_of("%s/table.txt", folder);
	int rc;

	if (table->text.failed)
		return rk_no_memory(err);
	if ((rc = rk_replace_file(path.text, rk_buf_text(&table->text), err)) == 0)
		rk_say("the table is in %s, beside the traces and logs", path.text);
	return rc;
}

static int conclude(struct table *table, const char *folder, double seconds, struct rk_error *err)
{
	const unsigned *counts = table->counts;
	int rc;

	add_line(table, "\n%u passed, %u failed, %u skipped in %.0f s%s\n", counts[RK_PASSED],
		 counts[RK_FAILED], counts[RK_SKIPPED], seconds,
		 table->gpu ? "" : ", none of them on a GPU");
	if ((rc = save(table, folder, err)) == 0 && !table->is_shown)
		rc = rk_json_print(stdout,
				   json_pack("{si so sO si si si}", "schema", RK_JSON_SCHEMA, "gpu",
					     table->gpu ? rk_json_device(table->gpu) : json_null(),
					     "checks", table->checks, "passed", counts[RK_PASSED],
					     "failed", counts[RK_FAILED], "skipped",
					     counts[RK_SKIPPED]),
				   err);
	return rc < 0 ? rc : counts[RK_FAILED] > 0;
}

static int run(const struct rk_args *args, struct rk_error *err)
{
	const char *folder = rk_arg(args, "output") ? rk_arg(args, "output") : DEFAULT_FOLDER;
	struct table table = {.is_shown = !rk_arg(args, "json")};
	struct rk_selftest test = {folder, .start = rk_now(), .report = add_row, .data = &table};
	struct rk_target target;
	int rc;

	if ((rc = rk_target_find(&target, rk_arg(args, "device"), err)) < 0 ||
	    (rc = rk_selftest_prepare(&test, err)) < 0)
		return rc;
	if (target.spec.is_cpu && !target.chosen_by_default)
		rk_error_set(&target.why_no_gpu, "--device names no GPU");
	table.gpu = target.spec.is_cpu ? NULL : &target.info;
	table.checks = json_array();
	add_heading(&table, &target.why_no_gpu);
	rk_selftest_run(&test, table.gpu ? &target : NULL);
	rc = conclude(&table, folder, rk_now() - test.start, err);
	json_decref(table.checks);
	rk_buf_free(&table.text);
	return rc;
}

const struct rk_verb rk_selftest_verb = {
	"selftest",
	"check that rekern works on this machine's GPU",
	"Records and replays small programs on a GPU and on the CPU device, tests\n"
	"instructions and error codes on both, measures what recording costs, and prints\n"
	"a table. It ends within five minutes. Exit status: 0 all passed, 1 some failed.",
	RK_TAKES_NOTHING,
	(const struct rk_option[]){
		{"device", "D", "cuda:N, or cpu for the CPU half alone; by default cuda:0"},
		{"output", "FOLDER", "for the table, traces and logs; by default " DEFAULT_FOLDER,
		 'o'},
		RK_JSON_OPTION,
		{0},
	},
	run,
};
