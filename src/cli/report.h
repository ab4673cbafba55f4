/* What the files of `report` share. */
#ifndef RK_CLI_REPORT_H
#define RK_CLI_REPORT_H

#include "cli/cli.h"
#include "report/dossier.h"

enum rk_report_form {
	RK_FORM_ZIP, /* It is written first, since the others tell of it. */
	RK_FORM_ISSUE,
	RK_FORM_PAGE,
	RK_FORMS
};

/* A path is NULL where that form was not asked for, and `repro` is empty without a zip. */
int rk_print_contents(const char *const paths[RK_FORMS], const struct rk_dossier *d,
		      const struct rk_repro *repro, bool as_json, struct rk_error *err);

/* report_speed.c */

/* Whether the first operand is of --level timing. */
bool rk_is_about_speed(const struct rk_args *args);
int rk_report_speed(const char *const paths[RK_FORMS], struct rk_privacy *privacy,
		    const struct rk_args *args, struct rk_error *err);

#endif
