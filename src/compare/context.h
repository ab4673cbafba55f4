/* What a verdict says around the steps: input files, the two environments and the program's output.
 */
#ifndef RK_COMPARE_CONTEXT_H
#define RK_COMPARE_CONTEXT_H

#include "compare/rules.h"
#include "compare/verdict.h"

/* environment.c */

/* Named values, in the order in which people read them. A zeroed one is empty. */
struct rk_environment {
	struct rk_facts rows;
	struct rk_arena arena;
};

/* These note a lack of memory in the arena. */
void rk_environment_add_gpu(struct rk_environment *env, const struct rk_device_info *device);
void rk_environment_add_facts(struct rk_environment *env, const struct rk_facts *facts);
void rk_environment_of(struct rk_environment *env, struct rk_trace *trace);
/* NULL when it has no such row. */
const char *rk_environment_value(const struct rk_environment *env, const char *name);
void rk_environment_free(struct rk_environment *env);

/* Appends the recorded command, quoted for a shell, with control codes as question marks. */
void rk_command_text(struct rk_buf *out, const struct rk_facts *facts);
void rk_shell_word(struct rk_buf *out, const char *word);
/* The first GPU that the trace used, or else its processor. The name is empty for none. */
struct rk_device_info rk_first_device(struct rk_trace *trace);

void rk_compare_environments(struct rk_verdict *verdict, struct rk_trace *reference,
			     struct rk_trace *run);

/* inputs.c */

int rk_compare_input_files(struct rk_verdict *verdict, struct rk_trace *reference,
			   struct rk_trace *run, struct rk_error *err);
/* For a replay. Files that this machine lacks are not mentioned. */
int rk_compare_local_files(struct rk_verdict *verdict, struct rk_trace *reference,
			   struct rk_error *err);
/* The changed file that the current process read last before this time, or NULL. */
const struct rk_changed_input *rk_changed_before(const struct rk_verdict *verdict, uint64_t time);

/* context.c */

/* A line of output as plain text: no escape sequences, and no control codes. */
struct rk_error rk_plain_start(struct rk_bytes line, size_t most);
/* These two keep as much as is worth quoting. */
struct rk_error rk_plain_line(struct rk_bytes line);
struct rk_error rk_plain_text(const char *text);
/* A function's own name, without namespaces, template arguments or parameters. An op's stays. */
struct rk_line rk_short_name(const char *demangled);
/* "cpu:a100 (A100, sm_80, emulated)" */
struct rk_line rk_device_line(const struct rk_device_info *device);
/* Gives the first divergence the line that came before it, if that is in the current process. */
int rk_quote_output(struct rk_verdict *verdict, struct rk_trace *trace, struct rk_error *err);
void rk_mention_unused_rules(struct rk_verdict *verdict, const struct rk_rules *rules);
/* These two say what the traces lack, if anything. */
void rk_mention_selection(struct rk_verdict *verdict, const struct rk_trace *trace);
void rk_mention_missing(struct rk_verdict *verdict, const struct rk_set *set);

#endif
