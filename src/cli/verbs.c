/* Finds the verb, and turns its outcome into an exit status. */
#include "cli/cli.h"

#include "repro/zip.h"

#include <errno.h>

static const struct rk_verb *const verbs[] = {
	&rk_record_verb, &rk_check_verb,  &rk_replay_verb, &rk_diff_verb,    &rk_explain_verb,
	&rk_speed_verb,	 &rk_bisect_verb, &rk_report_verb, &rk_env_verb,     &rk_run_verb,
	&rk_show_verb,	 &rk_export_verb, &rk_verify_verb, &rk_devices_verb, &rk_selftest_verb,
};

static void print_overview(FILE *out)
{
	fprintf(out, "Usage: rekern VERB [OPTION]...\n\n"
		     "Records a CUDA program on one device, runs it again or replays it kernel by\n"
		     "kernel on another, and names the first step that differs.\n\n");
	for (size_t i = 0; i < RK_COUNT(verbs); i++)
		fprintf(out, "  %-9s %s\n", verbs[i]->name, verbs[i]->summary);
	fprintf(out, "\nWith no GPU at all:\n"
		     "  rekern record --device cpu:a100 -o ref.rekern -- ./train\n"
		     "  rekern check ref.rekern --device cpu:titan-x -- ./train\n"
		     "  rekern replay ref.rekern --device cpu:titan-x\n\n"
		     "'rekern VERB --help' and 'man rekern' say more.\n");
}

static int run_on_operands(struct rk_args *args, struct rk_error *err)
{
	const char *first = args->operands[0];
	struct rk_repro repro;
	int status;

	if (args->verb->operands == RK_TAKES_COMMAND || !first || !rk_is_zip(first))
		return args->verb->run(args, err);
	args->repro = &repro;
	if ((status = rk_repro_open(&repro, first, err)) == 0)
		status = args->verb->run(args, err);
	args->repro = NULL;
	rk_repro_free(&repro);
	return status;
}

static int run_verb(const struct rk_verb *verb, int argc, char **argv, struct rk_error *err)
{
	struct rk_args args;
	int status = rk_parse_args(&args, verb, argc, argv, err);

	if (status == 0 && rk_arg(&args, "help"))
		rk_print_help(verb);
	else if (status == 0)
		status = run_on_operands(&args, err);
	if (status < 0)
		rk_save_junit(&args, RK_EXIT_ERROR, err->message, "", NULL);
	rk_vec_free(&args.given);
	return status;
}

static int dispatch(int argc, char **argv, struct rk_error *err)
{
	bool wants_help =
		rk_streq(argv[0], "help") || rk_streq(argv[0], "--help") || rk_streq(argv[0], "-h");

	if (rk_streq(argv[0], "--version")) {
		printf("rekern %s\n", PACKAGE_VERSION);
		return 0;
	}
	if (wants_help && argc == 1) {
		print_overview(stdout);
		return 0;
	}
	for (size_t i = 0; i < RK_COUNT(verbs); i++) {
		if (!rk_streq(argv[wants_help], verbs[i]->name))
			continue;
		if (!wants_help)
			return run_verb(verbs[i], argc, argv, err);
		rk_print_help(verbs[i]);
		return 0;
	}
	return rk_fail(err, RK_EINVALID, "there is no verb '%s'. 'rekern --help' lists them",
		       argv[wants_help]);
}

int rk_main(int argc, char **argv)
{
	struct rk_error err;
	int status;

	if (argc < 2) {
		print_overview(stderr);
		return RK_EXIT_ERROR;
	}
	status = dispatch(argc - 1, argv + 1, &err);
	if (status >= 0 && rk_hidden_failure(&err) < 0)
		status = RK_EIO;
	if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
		status = rk_fail(&err, RK_EIO, "cannot write the results: %s", strerror(errno));
	if (status >= 0)
		return status;
	rk_say("%s", err.message);
	return RK_EXIT_ERROR;
}
