/* The command line: a file and a row in verbs.c for each verb. Only this layer prints or exits. */
#ifndef RK_CLI_CLI_H
#define RK_CLI_CLI_H

#include "base/io.h"
#include "diff/diff.h"
#include "report/report.h"
#include "repro/repro.h"

/* Those of `git bisect run`. */
enum rk_exit {
	RK_EXIT_SAME = 0,
	RK_EXIT_DIVERGED = 1,
	RK_EXIT_INCONCLUSIVE = 125,
	RK_EXIT_ERROR = 128,
};

struct rk_option {
	const char *name;
	const char *value; /* what the help calls it; NULL for a switch */
	const char *help;
	char letter;
};

struct rk_given {
	const char *name;
	const char *value;
};

struct rk_args {
	const struct rk_verb *verb;
	RK_VEC(struct rk_given) given;
	char **operands;	/* ends with NULL */
	struct rk_repro *repro; /* when the first is a zip; else NULL */
};

enum rk_operands {
	RK_TAKES_NOTHING,
	RK_TAKES_TRACE,
	RK_TAKES_COMMAND,
	RK_TAKES_ONE_OR_TWO_TRACES,
	RK_TAKES_UP_TO_TWO_TRACES,
	RK_TAKES_TRACE_AND_COMMAND,
};

struct rk_verb {
	const char *name;
	const char *summary;
	const char *description;
	enum rk_operands operands;
	const struct rk_option *options; /* ends with an empty row */
	/* Returns the exit status, or a negative code with `err` set. */
	int (*run)(const struct rk_args *args, struct rk_error *err);
};

extern const struct rk_verb rk_record_verb, rk_replay_verb, rk_check_verb, rk_diff_verb,
	rk_explain_verb, rk_speed_verb, rk_bisect_verb, rk_report_verb, rk_env_verb, rk_run_verb,
	rk_show_verb, rk_export_verb, rk_verify_verb, rk_devices_verb, rk_selftest_verb;

#define RK_DEVICE_OPTION                                                                         \
	{                                                                                        \
		"device", "D",                                                                   \
			"cuda:N, cpu or cpu:PROFILE; by default cuda:0 if there is a GPU, else " \
			"cpu"                                                                    \
	}
#define RK_JSON_OPTION                                \
	{                                             \
		"json", NULL, "print one JSON object" \
	}

/* clang-format off */
#define RK_JUNIT_OPTION {"junit", "FILE", "also write the result as JUnit XML"}
#define RK_REPLAY_OPTIONS                                                                        \
	{"steps", "A:B", "only the steps from A up to but without B; or one step, N"},           \
	{"code", "FILE", "take the kernels from this build; may be repeated"},                   \
	{"first", NULL, "stop at the first divergence"}
/* What rk_read_judging reads. */
#define RK_JUDGING_OPTIONS                                                                       \
	{"ignore", "GLOB", "leave out steps whose name or library fits; may be repeated"},       \
	{"rules", "FILE", "tolerances, types and what to leave out, by step and buffer"},        \
	{"exact", NULL, "compare bit for bit"},                                                  \
	{"rtol", "X", "floats may be off by atol + rtol * |expected|"},                          \
	{"atol", "X", "see --rtol"},                                                             \
	{"ulps", "N", "floats may be off by N units in the last place"},                         \
	{"allow-gaps", NULL, "accept the gaps of the reference itself"},                         \
	{"timeout", "SECONDS", "for each step run alone; by default 60, more for a slow one"},  \
	{"python", "PATH", "the Python whose PyTorch runs ops; by default python3"},             \
	{"setting", "NAME=VALUE", "for that: threads=N; tf32, onednn, cudnn, deterministic=on|off"}, \
	{"allow-module", "NAME", "let the trace call this extension, by its name or its file"}
/* clang-format on */

/* verbs.c: the whole program. It may be called again. */
int rk_main(int argc, char **argv);

/* args.c */

/* `argv` starts with the verb. */
int rk_parse_args(struct rk_args *args, const struct rk_verb *verb, int argc, char **argv,
		  struct rk_error *err);
void rk_print_help(const struct rk_verb *verb);
/* The last value given; "" for a switch; NULL when the option is absent. */
const char *rk_arg(const struct rk_args *args, const char *name);
/* These three leave their result alone when the option is absent. */
int rk_arg_number(uint64_t *number, const struct rk_args *args, const char *name,
		  struct rk_error *err);
int rk_arg_amount(double *amount, const struct rk_args *args, const char *name,
		  struct rk_error *err);
/* A plain number is in MB. */
int rk_arg_size(uint64_t *bytes, const struct rk_args *args, const char *name,
		struct rk_error *err);
/* All steps, when it is absent. */
int rk_arg_steps(uint64_t *first, uint64_t *end, const struct rk_args *args, struct rk_error *err);
/* Says which device was picked, when the user named none. For a zip, it is like the reporter's. */
int rk_arg_device(struct rk_target *target, const struct rk_args *args, struct rk_error *err);

/* Appends an option as it was given, for a shell. */
void rk_add_option_words(struct rk_buf *out, const struct rk_given *given);

/* judging.c: what the verbs with a verdict share. */

/* The options point to the rules, which the caller frees even after an error. */
int rk_read_judging(struct rk_replay_options *options, struct rk_rules *rules,
		    const struct rk_args *args, struct rk_error *err);
void rk_start_judging(struct rk_verdict *verdict, const struct rk_rules *rules,
		      const struct rk_args *args);
/* The stand-in for the reference's card, in a comparison of two runs. */
int rk_read_stand_in(struct rk_diff_options *options, const struct rk_set *reference,
		     const struct rk_args *args, struct rk_error *err);
/* Adds the files of --code to the build, and points the options to it if there are any. */
int rk_read_build(struct rk_replay_options *options, struct rk_build *build,
		  const struct rk_args *args, struct rk_error *err);
/* These append options as a shell takes them: RK_JUDGING_OPTIONS, and RK_REPLAY_OPTIONS. */
void rk_add_judging_words(struct rk_buf *out, const struct rk_args *args);
void rk_add_replay_words(struct rk_buf *out, const struct rk_args *args);
/* The end of a command for a report. */
const char *rk_report_outputs(bool has_diverged, const struct rk_args *args);
/* Sets the verdict's command for a report. `device` may be NULL. */
void rk_offer_report(struct rk_verdict *verdict, const struct rk_args *args, const char *device);
/* Returns the exit status. */
int rk_print_verdict(struct rk_verdict *verdict, const struct rk_rules *rules,
		     const struct rk_args *args, struct rk_error *err);

/* Does nothing without --junit. `status` is the verb's exit status, and `text` what it prints. */
int rk_save_junit(const struct rk_args *args, int status, const char *summary, const char *text,
		  struct rk_error *err);

/* terminal.c */

/* A line on stderr. */
void rk_say(const char *format, ...) RK_PRINTF(1, 2);
/* Overwrites one line on stderr, if that is a terminal. */
void rk_progress(const char *format, ...) RK_PRINTF(1, 2);
void rk_progress_clear(void);

/* files.c */

/* Free the set even after an error. A zip stands for its reference, and ZIP/NAME for that trace. */
int rk_open_set(struct rk_set *set, const char *path, struct rk_error *err);
/* The same, where a zip stands for this side. */
int rk_open_side(struct rk_set *set, const char *path, enum rk_side_name side,
		 struct rk_error *err);
/* The same, where it stands for both. */
int rk_open_all(struct rk_set *set, const char *path, struct rk_error *err);
/* The first operand as the reference and the second as the run, or the two sides of a zip. */
int rk_open_pair(struct rk_set sets[RK_SIDES], const struct rk_args *args, struct rk_error *err);
/* Refuses a zip that has no steps. */
int rk_need_data(const struct rk_args *args, struct rk_error *err);
/* The same, where the name must stand for a single trace. */
int rk_open_single(struct rk_set *set, const char *path, struct rk_error *err);
/* Says so when a trace is cut short or missing. Returns the exit status for a verb that only reads.
 */
int rk_reading_status(const struct rk_set *set);
/* Whether writing a job's traces as `output` would replace one of the set. */
bool rk_would_replace(const char *output, const struct rk_set *set);
/* Refuses to replace anything but an older trace. */
int rk_check_trace_output(const char *path, struct rk_error *err);
/* For an output that is no trace, and so must not replace one. */
int rk_open_result(struct rk_output *output, const char *path, struct rk_error *err);
bool rk_same_file(const char *a, const char *b);

#endif
