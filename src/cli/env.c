/* Prints environments as a Markdown table, for pasting into an issue. */
#include "cli/cli.h"

#include "job/machine.h"

#define MAX_COLUMNS 2

struct table {
	struct rk_environment columns[MAX_COLUMNS];
	const char *titles[MAX_COLUMNS];
	size_t count;
};

static int describe_here(struct rk_environment *env, struct rk_error *err)
{
	struct rk_gpus *gpus = calloc(1, sizeof *gpus);
	struct rk_facts facts = {0};

	if (!gpus)
		return rk_no_memory(err);
	rk_find_gpus(gpus);
	for (unsigned i = 0; i < gpus->count; i++)
		rk_environment_add_gpu(env, &gpus->list[i]);
	if (!gpus->count)
		rk_add_fact(&env->rows, &env->arena, "", "GPU", "none");
	rk_describe_machine(&facts, &env->arena, gpus->count ? gpus->driver.text : NULL);
	rk_describe_installation(&facts, &env->arena);
	rk_add_fact(&facts, &env->arena, "", "rekern", PACKAGE_VERSION);
	rk_environment_add_facts(env, &facts);
	rk_vec_free(&facts.list);
	free(gpus);
	return 0;
}

static int describe_trace(struct rk_environment *env, const char *path, struct rk_error *err)
{
	struct rk_set set;
	int rc = rk_open_set(&set, path, err);

	RK_EACH(member, &set.members)
		rk_environment_of(env, member->trace);
	rk_set_free(&set);
	return rc;
}

static void print_cell(const char *text, bool is_bold)
{
	printf(" %s", is_bold ? "**" : "");
	for (; text && *text; text++)
		printf("%s%c", strchr("|*<`\\[", *text) ? "\\" : "", *text);
	printf("%s |", is_bold ? "**" : "");
}

/* The names of rows that differ are bold. */
static void print_row(const struct table *t, const char *name)
{
	const char *first = rk_environment_value(&t->columns[0], name);
	const char *last = rk_environment_value(&t->columns[t->count - 1], name);

	printf("|");
	print_cell(name, !first || !last || !rk_streq(first, last));
	for (size_t i = 0; i < t->count; i++)
		print_cell(rk_environment_value(&t->columns[i], name), false);
	printf("\n");
}

static void print_table(const struct table *t)
{
	printf("| |");
	for (size_t i = 0; i < t->count; i++)
		print_cell(t->titles[i], false);
	printf("\n|---|---|%s\n", t->count > 1 ? "---|" : "");
	for (size_t i = 0; i < t->count; i++)
		RK_EACH(row, &t->columns[i].rows.list)
			if (i == 0 || !rk_environment_value(&t->columns[0], row->name))
				print_row(t, row->name);
}

static json_t *table_json(const struct table *t)
{
	json_t *list = json_array();

	for (size_t i = 0; i < t->count; i++) {
		json_t *rows = json_object();

		RK_EACH(row, &t->columns[i].rows.list)
			json_object_set_new(rows, row->name, rk_json_text(row->value));
		json_array_append_new(list, rows);
	}
	return json_pack("{si so}", "schema", RK_JSON_SCHEMA, "environments", list);
}

static int run(const struct rk_args *args, struct rk_error *err)
{
	struct table t = {.titles = {"This machine"}, 1};
	int rc = args->operands[0] ? 0 : describe_here(&t.columns[0], err);

	for (size_t i = 0; rc == 0 && args->operands[i]; i++) {
		t.titles[i] = basename(args->operands[i]);
		t.count = i + 1;
		rc = describe_trace(&t.columns[i], args->operands[i], err);
	}
	if (rc == 0 && (t.columns[0].arena.failed || t.columns[1].arena.failed))
		rc = rk_no_memory(err);
	if (rc == 0 && rk_arg(args, "json"))
		rc = rk_json_print(stdout, table_json(&t), err);
	else if (rc == 0)
		print_table(&t);
	for (size_t i = 0; i < MAX_COLUMNS; i++)
		rk_environment_free(&t.columns[i]);
	return rc;
}

const struct rk_verb rk_env_verb = {
	"env",
	"print the GPU, the versions and the settings as Markdown, for an issue",
	"Prints a table of this machine, of the one that recorded TRACE, or of two\n"
	"side by side. It holds only the variables that can change results.",
	RK_TAKES_UP_TO_TWO_TRACES,
	(const struct rk_option[]){RK_JSON_OPTION, {0}},
	run,
};
