/* Prints environments as a Markdown table, for pasting into an issue. */
#include "cli/comparison.h"

#include "report/document.h"

struct table {
	struct rk_environment columns[RK_SIDES];
	const char *titles[RK_SIDES];
	size_t count;
	struct rk_privacy privacy;
};

static int describe_here(struct rk_environment *env, struct rk_error *err)
{
	struct rk_gpus *gpus = calloc(1, sizeof *gpus);
	struct rk_machine here = {0};
	int rc;

	if (!gpus)
		return rk_no_memory(err);
	rk_find_gpus(gpus);
	for (unsigned i = 0; i < gpus->count; i++)
		rk_environment_add_gpu(env, &gpus->list[i]);
	if (!gpus->count)
		rk_add_fact(&env->rows, &env->arena, "", "GPU", "none");
	rc = rk_describe_here(&here, gpus->count ? gpus->driver.text : NULL, err);
	rk_environment_add_facts(env, &here.facts);
	rk_machine_free(&here);
	free(gpus);
	return rc;
}

static int add_column(struct table *t, const char *path, const char *title, struct rk_error *err)
{
	struct rk_set set;
	int rc = rk_open_side(&set, path, t->count, err);

	RK_EACH(member, &set.members) {
		rk_environment_of(&t->columns[t->count], member->trace);
		if (rc == 0)
			rc = rk_privacy_learn(&t->privacy, member->trace, err);
	}
	t->titles[t->count++] = title;
	rk_set_free(&set);
	return rc;
}

static int fill(struct table *t, const struct rk_args *args, struct rk_error *err)
{
	char **paths = args->operands;
	int rc = 0;

	if (!paths[0]) {
		t->titles[t->count++] = "This machine";
		return describe_here(&t->columns[0], err);
	}
	RK_EACH_SIDE(side) {
		if (rc == 0 && args->repro && !paths[1])
			rc = add_column(t, paths[0], rk_side_files[side], err);
		else if (rc == 0 && paths[side])
			rc = add_column(t, paths[side], basename(paths[side]), err);
	}
	return rc;
}

static int print_table(struct table *t, struct rk_error *err)
{
	struct rk_document doc = {&rk_markdown, &t->privacy};
	int rc = 0;

	rk_environment_table(&doc, t->columns, t->titles, t->count);
	if (doc.out.failed)
		rc = rk_no_memory(err);
	else
		printf("%.*s", (int)doc.out.size - 1, rk_buf_text(&doc.out));
	rk_buf_free(&doc.out);
	return rc;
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
	struct table t = {0};
	int rc;

	rk_privacy_start(&t.privacy);
	rc = fill(&t, args, err);
	if (rc == 0 && (t.columns[0].arena.failed || t.columns[1].arena.failed))
		rc = rk_no_memory(err);
	if (rc == 0 && rk_arg(args, "json"))
		rc = rk_json_print(stdout, table_json(&t), err);
	else if (rc == 0)
		rc = print_table(&t, err);
	rk_privacy_free(&t.privacy);
	for (size_t i = 0; i < RK_SIDES; i++)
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
