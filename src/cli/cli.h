/* The command line. Each verb has a file, and a row in main.c. Only this layer prints and exits. */
#ifndef RK_CLI_CLI_H
#define RK_CLI_CLI_H

#include "device/target.h"
#include "report/report.h"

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
	char **operands; /* ends with NULL */
};

enum rk_operands {
	RK_TAKES_NOTHING,
	RK_TAKES_TRACE,
	RK_TAKES_COMMAND,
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

extern const struct rk_verb rk_record_verb, rk_replay_verb, rk_run_verb, rk_show_verb,
	rk_export_verb, rk_verify_verb, rk_devices_verb, rk_selftest_verb;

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

/* args.c */

/* `argv` starts with the verb. */
int rk_parse_args(struct rk_args *args, const struct rk_verb *verb, int argc, char **argv,
		  struct rk_error *err);
void rk_print_help(const struct rk_verb *verb);
/* The last value given; "" for a switch; NULL when the option is absent. */
const char *rk_arg(const struct rk_args *args, const char *name);
/* These two leave their result alone when the option is absent. */
int rk_arg_number(uint64_t *number, const struct rk_args *args, const char *name,
		  struct rk_error *err);
int rk_arg_amount(double *amount, const struct rk_args *args, const char *name,
		  struct rk_error *err);
/* All steps, when it is absent. */
int rk_arg_steps(uint64_t *first, uint64_t *end, const struct rk_args *args, struct rk_error *err);
/* Says which device was picked, when the user named none. */
int rk_arg_device(struct rk_target *target, const struct rk_args *args, struct rk_error *err);

/* terminal.c */

/* A line on stderr. */
void rk_say(const char *format, ...) RK_PRINTF(1, 2);
/* Overwrites one line on stderr, if that is a terminal. */
void rk_progress(const char *format, ...) RK_PRINTF(1, 2);
void rk_progress_clear(void);

/* files.c */

int rk_open_trace(struct rk_trace **trace, const char *path, struct rk_error *err);
/* Says so when the trace is cut short, and returns the exit status for a verb that only reads. */
int rk_reading_status(const struct rk_trace *trace);
/* Refuses to replace anything but an older trace. */
int rk_check_trace_output(const char *path, struct rk_error *err);
bool rk_same_file(const char *a, const char *b);

#endif
