/* Packs the reports and a reproducer into one zip. */
#include "report/dossier.h"

#include "base/io.h"
#include "repro/zip.h"

#include <sys/stat.h>
#include <zlib.h>

/* For the zip's own records, the manifest, and what the reports come to say of the traces. */
#define SPARE_BYTES (16 * RK_KIB)
/* Longer lists in the verdict are cut, and `steps` still has the counts. */
#define MAX_LISTED 1000

enum text {
	ISSUE,
	PAGE,
	VERDICT,
	MANIFEST,
	TEXTS
};

static const char *const text_names[] = {"issue.md", "report.html", "verdict.json", RK_MANIFEST};

static int add_bytes(const char *text, size_t size, void *out)
{
	rk_buf_add(out, text, size);
	return 0;
}

static int add_json(struct rk_buf *out, json_t *json, struct rk_error *err)
{
	int rc = json_dump_callback(json, add_bytes, out, JSON_INDENT(2) | JSON_ENSURE_ASCII);

	json_decref(json);
	rk_buf_printf(out, "\n");
	return rc < 0 || out->failed ? rk_no_memory(err) : 0;
}

static json_t *verdict_json(const struct rk_dossier *d)
{
	json_t *json = rk_report_json(d->subject.verdict);
	json_t *bisection = json_deep_copy(d->bisection);
	const char *key;
	json_t *value;

	json_object_foreach(json, key, value)
		while (json_array_size(value) > MAX_LISTED)
			json_array_remove(value, json_array_size(value) - 1);
	if (d->omits_data)
		json_object_del(json_object_get(bisection, "commit"), "hunks");
	json_object_set_new(json, "bisection", bisection ? bisection : json_null());
	rk_redact_json(d->privacy, json);
	return json;
}

static int write_texts(struct rk_buf texts[TEXTS], struct rk_dossier *d, struct rk_error *err)
{
	int rc;

	for (enum text i = 0; i < TEXTS; i++)
		rk_buf_free(&texts[i]);
	if ((rc = rk_write_issue(&texts[ISSUE], d, err)) < 0 ||
	    (rc = rk_write_page(&texts[PAGE], d, err)) < 0)
		return rc;
	return add_json(&texts[VERDICT], verdict_json(d), err);
}

static uint64_t packed_size(const struct rk_buf *text)
{
	uLongf size = compressBound(text->size);
	uint8_t *packed = malloc(size);

	if (packed)
		compress(packed, &size, text->data, text->size);
	free(packed);
	return size;
}

/* Deflating may add a little to data that does not shrink. */
static int find_room(uint64_t *room, const struct rk_buf texts[TEXTS], struct rk_error *err)
{
	uint64_t taken = SPARE_BYTES + *room / 1000;

	for (enum text i = 0; i < MANIFEST; i++)
		taken += packed_size(&texts[i]);
	if (taken + SPARE_BYTES > *room)
		return rk_fail(err, RK_EINVALID, "the reports alone need %s. Raise --max-size",
			       rk_size_label(taken + SPARE_BYTES).text);
	*room -= taken;
	return 0;
}

static void describe(struct rk_dossier *d, const struct rk_repro *repro,
		     const struct rk_shrinking *shrinking)
{
	d->zip_has_data = !repro->why_no_data.message[0];
	if (d->zip_has_data)
		rk_error_set(&d->about_zip, "The attached %s holds %s, from both sides. %s",
			     d->zip_name, rk_trace_fact(rk_repro_trace(repro, RK_REF), "cut-to"),
			     shrinking->checks.message);
	else
		rk_error_set(&d->about_zip, "The attached %s holds no step to replay, since %s.",
			     d->zip_name, repro->why_no_data.message);
}

static int pack(const char *path, const struct rk_buf texts[TEXTS], const struct rk_repro *repro,
		struct rk_error *err)
{
	struct rk_zip_member members[TEXTS + RK_SIDES];

	for (enum text i = 0; i < TEXTS; i++)
		members[i] = (struct rk_zip_member){text_names[i], rk_buf_text(&texts[i])};
	RK_EACH_SIDE(side)
		members[TEXTS + side] = (struct rk_zip_member){
			rk_side_files[side], .trace = rk_repro_trace(repro, side)};
	return rk_zip_write(path, members, RK_COUNT(members), err);
}

/* It is opened as a maintainer's rekern will open it. */
static int check_file(const char *path, uint64_t most, struct rk_error *err)
{
	struct rk_repro repro;
	struct stat status;
	int rc = rk_repro_open(&repro, path, err);

	RK_EACH_SIDE(side)
		if (rc == 0 &&
		    (rc = rk_trace_check_records(rk_repro_trace(&repro, side), err)) == 0)
			rc = rk_trace_check_events(rk_repro_trace(&repro, side), err);
	rk_repro_free(&repro);
	if (rc == 0 && stat(path, &status) == 0 && (uint64_t)status.st_size > most)
		return rk_fail(err, RK_EINVALID, "the zip would take %s. Raise --max-size",
			       rk_size_label(status.st_size).text);
	return rc;
}

/* libzip and the check both go by the draft's name. */
static int save(const char *path, const struct rk_buf texts[TEXTS], const struct rk_repro *repro,
		uint64_t most, struct rk_error *err)
{
	struct rk_output output;
	int rc = rk_output_open(&output, path, err);

	if (rc < 0)
		return rc;
	if ((rc = pack(output.draft.text, texts, repro, err)) == 0)
		rc = check_file(output.draft.text, most, err);
	return rk_output_close(&output, rc, err);
}

/* A pattern must still fit its kernel, whose name has no slash. */
static void redact_paths(struct rk_privacy *privacy, json_t *json)
{
	const char *key;
	json_t *value;
	size_t i;

	if (json_is_string(json) && strchr(json_string_value(json), '/'))
		rk_redact_json(privacy, json);
	json_array_foreach(json, i, value)
		redact_paths(privacy, value);
	json_object_foreach(json, key, value)
		redact_paths(privacy, value);
}

static int add_manifest(struct rk_buf *out, const struct rk_repro *repro,
			const struct rk_dossier *d, struct rk_error *err)
{
	json_t *manifest = rk_repro_manifest(repro, d->subject.options.rules);

	rk_redact_json(d->privacy, json_object_get(manifest, "why_no_data"));
	redact_paths(d->privacy, manifest);
	return add_json(out, manifest, err);
}

int rk_write_bundle(struct rk_repro *repro, const char *path, struct rk_dossier *d,
		    struct rk_shrinking *shrinking, struct rk_error *err)
{
	struct rk_buf texts[TEXTS] = {0};
	uint64_t most = shrinking->room;
	int rc;

	if ((rc = write_texts(texts, d, err)) == 0 &&
	    (rc = find_room(&shrinking->room, texts, err)) == 0 &&
	    (rc = rk_shrink(repro, shrinking, err)) == 0) {
		d->zip_name = basename(path);
		describe(d, repro, shrinking);
		if ((rc = write_texts(texts, d, err)) == 0 &&
		    (rc = add_manifest(&texts[MANIFEST], repro, d, err)) == 0)
			rc = save(path, texts, repro, most, err);
	}
	for (enum text i = 0; i < TEXTS; i++)
		rk_buf_free(&texts[i]);
	return rc;
}
