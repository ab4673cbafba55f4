/* The reports that go with an issue. doc/reports.md says what each holds. */
#ifndef RK_REPORT_DOSSIER_H
#define RK_REPORT_DOSSIER_H

#include "report/document.h"
#include "repro/repro.h"

/* GitHub's limits for a comment and for an attachment. */
#define RK_MAX_ISSUE_BYTES 65536
#define RK_MAX_ZIP_BYTES 25000000

struct rk_dossier {
	struct rk_case subject;
	struct rk_privacy *privacy;
	bool omits_data;
	json_t *bisection;    /* as `bisect --json` prints it; or NULL */
	const char *options;  /* of the comparison, as a shell takes them */
	const char *zip_name; /* NULL when there is no zip */
	struct rk_error about_zip;
	bool zip_has_data;
	json_t *charts; /* once the page has been written */
};

/* Whether the second side ran no program, also where its saved trace is compared. */
static inline bool rk_is_of_a_replay(const struct rk_dossier *d)
{
	return d->subject.kind != RK_CASE_RUN || d->subject.verdict->run_is_a_replay;
}

/* sections.c */

/* The title and the step. */
void rk_write_finding(struct rk_document *doc, const struct rk_dossier *d);
/* All that follows those. */
void rk_write_circumstances(struct rk_document *doc, const struct rk_dossier *d);
int rk_write_issue(struct rk_buf *out, const struct rk_dossier *d, struct rk_error *err);

/* page.c */

int rk_write_page(struct rk_buf *out, struct rk_dossier *d, struct rk_error *err);
/* What any page has around its text. The second marks the place of the charts. */
void rk_start_page(struct rk_buf *out);
void rk_add_charts(struct rk_buf *out);
void rk_end_page(struct rk_buf *out, const json_t *data);

/* bundle.c */

/*
 * Fills in what the dossier says of the zip. `path` must be no pipe or device. An older file is
 * replaced only by a whole one.
 */
int rk_write_bundle(struct rk_repro *repro, const char *path, struct rk_dossier *d,
		    struct rk_shrinking *shrinking, struct rk_error *err);

/* The page's data. Each is NULL when out of memory. */

/* steps.c */
json_t *rk_chart_steps(const struct rk_verdict *verdict);

/* losses.c */
json_t *rk_chart_losses(const struct rk_journal outputs[RK_SIDES]);

/* picture.c: it is JSON's null where no array shows the divergence. */
int rk_chart_picture(json_t **picture, const struct rk_case *subject, struct rk_error *err);

#endif
