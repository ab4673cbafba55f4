/* One verdict, for people or for programs. */
#ifndef RK_REPORT_REPORT_H
#define RK_REPORT_REPORT_H

#include "compare/context.h"

#include <jansson.h>
#include <stdio.h>

#define RK_JSON_SCHEMA 1

/* A new string that is safe for a terminal, or NULL. The brief one lacks files and environments. */
char *rk_report_text(const struct rk_verdict *verdict, bool is_brief);
/* The last lines of a verdict or a bisection. */
void rk_print_report_command(FILE *out, const char *command);
/* NULL when out of memory. */
json_t *rk_report_json(const struct rk_verdict *verdict);

/* junit.c */

struct rk_junit_case {
	const char *verb;
	const char *name;
	const char *problem; /* "failure" or "error"; NULL when it passed */
	const char *summary;
	const char *text;
};

/* A suite with this one case. */
void rk_report_junit(FILE *out, const struct rk_junit_case *result);

/* bisection.c */

struct rk_bisection;
void rk_bisection_text(FILE *out, const struct rk_bisection *b);
json_t *rk_bisection_json(const struct rk_bisection *b);

/* names.c: the words that both forms, and other verbs, use. */

const char *rk_conclusion_name(enum rk_conclusion conclusion);
/* "gives other values" and the like. */
const char *rk_divergence_phrase(enum rk_divergence_kind kind);
/* Empty for a hash that is not known. */
struct rk_label rk_hash_label(struct rk_hash hash);

/* "forward pass" and the like. */
const char *rk_phase_name(enum rk_phase phase);
/* Its module and its source line, each after two spaces. Empty when it has neither. */
struct rk_line rk_place_line(const struct rk_place *place);
/* The first divergence: which step it is, and where in the program or of what kind. */
struct rk_error rk_divergence_line(const struct rk_verdict *verdict);
/* What the referee says about that. */
struct rk_line rk_opinion_line(const struct rk_verdict *verdict);

/* "grid 4x2, block 256, 16 KiB of dynamic shared memory" */
struct rk_line rk_launch_line(const struct rk_launch *launch);

/* causes.c */

const char *rk_usual_fix(const char *cause);
void rk_print_causes(FILE *out, const struct rk_verdict *verdict);

/* text_runs.c: the parts of the text that are about the two runs as wholes. */

void rk_print_runs(FILE *out, const struct rk_verdict *verdict);
void rk_print_surroundings(FILE *out, const struct rk_verdict *verdict);
void rk_print_drift(FILE *out, const struct rk_verdict *verdict);
/* "rank 1, step 12", with the process only when there are several. */
struct rk_line rk_step_line(const struct rk_verdict *verdict, struct rk_role role, uint64_t step);

/* json.c */

/* Bytes that are not UTF-8 become question marks. */
json_t *rk_json_text(const char *text);
/* null for a NaN or an infinity, which JSON lacks. */
json_t *rk_json_finite(double value);
json_t *rk_json_device(const struct rk_device_info *device);
/* Adds "module", "source", "iteration" and "phase" to an object. */
void rk_json_add_place(json_t *json, const struct rk_place *place);
json_t *rk_json_shape(const struct rk_shape *shape);
/* null outside of a job with ranks. */
json_t *rk_json_rank(struct rk_role role);
/* Frees `json`. Ask for rk_hidden_failure before the whole is closed. */
void rk_json_print_part(FILE *out, json_t *json, size_t flags);
/* Prints and frees `json`, which may be NULL after a lack of memory. */
int rk_json_print(FILE *out, json_t *json, struct rk_error *err);

#endif
