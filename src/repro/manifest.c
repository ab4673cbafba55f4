/* Says what a reproducer's zip holds, and opens one. */
#include "repro/repro.h"

#include "repro/zip.h"

#include <unistd.h>

#define FORMAT 1
#define MAX_MANIFEST_BYTES RK_MIB

const char *const rk_side_files[RK_SIDES] = {"reference.rekern", "failing.rekern"};

static const char *const kind_names[] = {
	[RK_CASE_DEVICE] = "device", [RK_CASE_BUILD] = "build", [RK_CASE_RUN] = "run"};

static json_t *text_json(const char *text)
{
	struct rk_error valid;

	rk_error_set(&valid, "%s", text);
	rk_make_utf8(valid.message);
	return json_string(valid.message);
}

static json_t *tolerance_json(const struct rk_tolerance *t)
{
	return json_pack("{sb sb sf sf sI}", "exact", t->exact, "explicit", t->is_explicit, "rtol",
			 t->rtol, "atol", t->atol, "ulps", (json_int_t)t->ulps);
}

static json_t *rule_json(const struct rk_rule *rule)
{
	return json_pack("{so sI sI so* so* si so*}", "step", text_json(rule->step), "first",
			 (json_int_t)rule->first_step, "end", (json_int_t)rule->end_step, "buffer",
			 rule->buffer ? text_json(rule->buffer) : NULL, "tolerance",
			 rule->sets_tolerance ? tolerance_json(&rule->tolerance) : NULL, "type",
			 rule->dtype, "ignore",
			 rule->sets_ignore ? json_boolean(rule->ignore) : NULL);
}

json_t *rk_repro_manifest(const struct rk_repro *repro, const struct rk_rules *rules)
{
	const struct rk_failure *f = &repro->failure;
	json_t *ignored = json_array();
	json_t *list = json_array();

	RK_EACH(glob, &rules->ignored)
		json_array_append_new(ignored, text_json(*glob));
	RK_EACH(rule, &rules->list)
		json_array_append_new(list, rule_json(rule));
	return json_pack("{si ss so s{sI sI ss so so} so so so}", "format", FORMAT, "failing_side",
			 kind_names[repro->kind], "why_no_data",
			 text_json(repro->why_no_data.message), "failure", "step",
			 (json_int_t)f->step, "run_step", (json_int_t)f->run_step, "kind",
			 rk_divergence_kind_name(f->kind), "buffer", text_json(f->buffer.text),
			 "name", text_json(f->name.text), "tolerance",
			 tolerance_json(&rules->tolerance), "ignore", ignored, "rules", list);
}

static bool read_tolerance(struct rk_tolerance *t, json_t *json)
{
	json_int_t ulps;
	int is_explicit;
	int exact;

	if (json_unpack(json, "{sb sb sF sF sI}", "exact", &exact, "explicit", &is_explicit, "rtol",
			&t->rtol, "atol", &t->atol, "ulps", &ulps) < 0)
		return false;
	t->exact = exact;
	t->is_explicit = is_explicit;
	t->ulps = ulps;
	return true;
}

static const char *keep(struct rk_rules *rules, const char *text)
{
	return text ? rk_arena_copy(&rules->arena, text, strlen(text)) : NULL;
}

/* Most rules fit only steps that were cut away, which is no mistake. */
static bool read_rule(struct rk_rules *rules, json_t *json)
{
	struct rk_rule rule = {.was_used = true};
	json_t *tolerance = NULL;
	json_t *ignore = NULL;
	json_int_t first;
	json_int_t end;
	int dtype;

	if (json_unpack(json, "{ss sI sI s?s s?o si s?o}", "step", &rule.step, "first", &first,
			"end", &end, "buffer", &rule.buffer, "tolerance", &tolerance, "type",
			&dtype, "ignore", &ignore) < 0 ||
	    dtype < 0 || dtype >= RK_DTYPE_COUNT ||
	    (tolerance && !read_tolerance(&rule.tolerance, tolerance)))
		return false;
	rule.step = keep(rules, rule.step);
	rule.buffer = keep(rules, rule.buffer);
	rule.first_step = first;
	rule.end_step = end;
	rule.sets_tolerance = tolerance;
	rule.dtype = dtype;
	rule.sets_ignore = ignore;
	rule.ignore = json_is_true(ignore);
	rules->path = "the reporter's";
	return rk_vec_push(&rules->list, rule);
}

static bool read_rules(struct rk_rules *rules, const json_t *manifest)
{
	bool ok = read_tolerance(&rules->tolerance, json_object_get(manifest, "tolerance"));
	json_t *item;
	size_t i;

	json_array_foreach(json_object_get(manifest, "ignore"), i, item)
		ok = ok && json_is_string(item) &&
		     rk_vec_push(&rules->ignored, keep(rules, json_string_value(item)));
	json_array_foreach(json_object_get(manifest, "rules"), i, item)
		ok = ok && read_rule(rules, item);
	return ok && !rules->arena.failed;
}

static bool read_failure(struct rk_failure *f, json_t *json)
{
	const char *buffer;
	const char *kind;
	const char *name;
	json_int_t run_step;
	json_int_t step;

	if (json_unpack(json, "{sI sI ss ss ss}", "step", &step, "run_step", &run_step, "kind",
			&kind, "buffer", &buffer, "name", &name) < 0)
		return false;
	f->step = step;
	f->run_step = run_step;
	snprintf(f->buffer.text, sizeof f->buffer.text, "%s", buffer);
	snprintf(f->name.text, sizeof f->name.text, "%s", name);
	rk_make_printable(f->name.text, "");
	while (f->kind < RK_DIVERGENCE_KINDS && !rk_streq(kind, rk_divergence_kind_name(f->kind)))
		f->kind++;
	return f->kind < RK_DIVERGENCE_KINDS;
}

static bool read_manifest(struct rk_repro *repro, json_t *manifest)
{
	const char *why_no_data;
	json_t *failure;
	const char *kind;

	if (json_unpack(manifest, "{ss ss so}", "failing_side", &kind, "why_no_data", &why_no_data,
			"failure", &failure) < 0)
		return false;
	rk_error_set(&repro->why_no_data, "%s", why_no_data);
	rk_make_printable(repro->why_no_data.message, "");
	while (repro->kind < RK_COUNT(kind_names) && !rk_streq(kind, kind_names[repro->kind]))
		repro->kind++;
	return repro->kind < RK_COUNT(kind_names) && read_failure(&repro->failure, failure) &&
	       read_rules(&repro->rules, manifest);
}

static int open_manifest(struct rk_repro *repro, const struct rk_zip *zip, struct rk_error *err)
{
	int fd = rk_zip_extract(zip, RK_MANIFEST, err);
	json_t *manifest = NULL;
	json_int_t format;
	int rc = 0;

	if (fd < 0)
		return fd;
	if (lseek(fd, 0, SEEK_END) <= (off_t)MAX_MANIFEST_BYTES && lseek(fd, 0, SEEK_SET) == 0)
		manifest = json_loadfd(fd, 0, NULL);
	close(fd);
	format = json_integer_value(json_object_get(manifest, "format"));
	if (format > FORMAT)
		rc = rk_fail(
			err, RK_EUNSUPPORTED,
			"%s has format %lld, and this rekern reads up to %d. Use a newer rekern",
			zip->path, (long long)format, FORMAT);
	else if (format < 1 || !read_manifest(repro, manifest))
		rc = rk_fail(err, RK_EDAMAGED,
			     "the %s in %s is not as rekern writes it. Ask for the zip as 'rekern "
			     "report' wrote it",
			     RK_MANIFEST, zip->path);
	json_decref(manifest);
	return rc;
}

static int open_side(struct rk_set *set, const struct rk_zip *zip, const char *name,
		     struct rk_error *err)
{
	struct rk_trace *trace;
	int fd = rk_zip_extract(zip, name, err);
	int rc =
		fd < 0 ? fd
		       : rk_trace_adopt(&trace, fd, rk_path_of("%s/%s", zip->path, name).text, err);

	if (rc < 0 || (rc = rk_set_take(set, trace, err)) < 0 || rk_trace_summary(trace)->complete)
		return rc;
	return rk_fail(err, RK_EDAMAGED,
		       "the %s in %s is cut short. Ask for the zip as 'rekern report' wrote it",
		       name, zip->path);
}

int rk_repro_open(struct rk_repro *repro, const char *path, struct rk_error *err)
{
	struct rk_zip zip;
	int rc;

	*repro = (struct rk_repro){0};
	if ((rc = rk_zip_open(&zip, path, err)) == 0)
		rc = open_manifest(repro, &zip, err);
	RK_EACH_SIDE(side)
		if (rc == 0)
			rc = open_side(&repro->sides[side], &zip, rk_side_files[side], err);
	rk_zip_close(&zip);
	return rc;
}

void rk_repro_free(struct rk_repro *repro)
{
	RK_EACH_SIDE(side)
		rk_set_free(&repro->sides[side]);
	rk_rules_free(&repro->rules);
	*repro = (struct rk_repro){0};
}
