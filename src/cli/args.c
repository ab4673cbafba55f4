/* Options and help, both from a verb's table. */
#include "cli/cli.h"

#include <ctype.h>
#include <getopt.h>
#include <math.h>

#define MAX_OPTIONS 32
#define FIRST_CODE 256

static const struct rk_option help_option = {"help", NULL, "print this help", 'h'};

/* The verb's options, then --help, then NULL. */
static const struct rk_option *option_at(const struct rk_verb *verb, size_t index)
{
	size_t count = 0;

	while (verb->options[count].name)
		count++;
	if (index == count)
		return &help_option;
	return index < count ? &verb->options[index] : NULL;
}

struct getopt_tables {
	struct option longs[MAX_OPTIONS + 1];
	char shorts[2 * MAX_OPTIONS + 3];
};

/* A command's own options must not be taken for ours, so "+" stops at its name. */
static void build_tables(struct getopt_tables *t, const struct rk_verb *verb)
{
	char *shorts = stpcpy(t->shorts, verb->operands == RK_TAKES_COMMAND ? "+:" : ":");
	const struct rk_option *option;

	for (int i = 0; i < MAX_OPTIONS && (option = option_at(verb, i)); i++) {
		t->longs[i] = (struct option){option->name, option->value != NULL, NULL,
					      option->letter ? option->letter : FIRST_CODE + i};
		if (option->letter)
			*shorts++ = option->letter;
		if (option->letter && option->value)
			*shorts++ = ':';
	}
}

static int misuse(const struct rk_verb *verb, struct rk_error *err)
{
	return rk_fail(err, RK_EINVALID, "%s. See 'rekern %s --help'", err->message, verb->name);
}

static const struct {
	const char *usage;
	size_t fewest;
	size_t most;
	const char *need;
} shapes[] = {
	[RK_TAKES_NOTHING] = {"[OPTION]...", 0, 0},
	[RK_TAKES_TRACE] = {"TRACE [OPTION]...", 1, 1, "a trace file"},
	[RK_TAKES_COMMAND] = {"[OPTION]... -- COMMAND...", 1, SIZE_MAX},
	[RK_TAKES_ONE_OR_TWO_TRACES] = {"TRACE [TRACE] [OPTION]...", 1, 2,
					"a trace file, or two with the good one first"},
	[RK_TAKES_UP_TO_TWO_TRACES] = {"[TRACE [TRACE]] [OPTION]...", 0, 2},
	[RK_TAKES_TRACE_AND_COMMAND] = {"TRACE [OPTION]... [-- COMMAND...]", 1, SIZE_MAX,
					"a trace file"},
};

static int check_operands(const struct rk_args *args, struct rk_error *err)
{
	const struct rk_verb *verb = args->verb;
	size_t count = 0;

	while (args->operands[count])
		count++;
	if (verb->operands == RK_TAKES_COMMAND && !count)
		rk_error_set(err, "%s needs a command, as in 'rekern %s -- ./train'", verb->name,
			     verb->name);
	else if (count < shapes[verb->operands].fewest)
		rk_error_set(err, "%s needs %s", verb->name, shapes[verb->operands].need);
	else if (count > shapes[verb->operands].most)
		rk_error_set(err, "%s has no use for '%s'", verb->name,
			     args->operands[shapes[verb->operands].most]);
	else
		return 0;
	return misuse(verb, err);
}

static int bad_option(const struct rk_verb *verb, int code, const char *word, struct rk_error *err)
{
	char letter[] = {'-', (char)optopt, '\0'};

	if (code == ':')
		rk_error_set(err, "%s needs a value", word);
	else if (optopt && rk_starts_with(word, "--") && strchr(word, '='))
		rk_error_set(err, "%.*s takes no value", (int)strcspn(word, "="), word);
	else
		rk_error_set(err, "%s has no option %s", verb->name, optopt ? letter : word);
	return misuse(verb, err);
}

int rk_parse_args(struct rk_args *args, const struct rk_verb *verb, int argc, char **argv,
		  struct rk_error *err)
{
	struct getopt_tables tables = {0};
	int code;

	*args = (struct rk_args){verb};
	build_tables(&tables, verb);
	optind = 0;
	while ((code = getopt_long(argc, argv, tables.shorts, tables.longs, NULL)) != -1) {
		const struct option *option = tables.longs;

		while (option->name && option->val != code)
			option++;
		if (!option->name)
			return bad_option(verb, code, argv[optind - 1], err);
		if (option->has_arg && !optarg[0])
			return rk_fail(err, RK_EINVALID, "--%s needs a value, and got an empty one",
				       option->name);
		if (!rk_vec_push(&args->given,
				 (struct rk_given){option->name, option->has_arg ? optarg : ""}))
			return rk_no_memory(err);
	}
	args->operands = argv + optind;
	return rk_arg(args, "help") ? 0 : check_operands(args, err);
}

void rk_print_help(const struct rk_verb *verb)
{
	const struct rk_option *option;

	printf("Usage: rekern %s %s\n\n%s\n\n", verb->name, shapes[verb->operands].usage,
	       verb->description);
	for (size_t i = 0; (option = option_at(verb, i)); i++) {
		char letter[] = {'-', option->letter, ',', '\0'};
		struct rk_label spelled;

		snprintf(spelled.text, sizeof spelled.text, "%s %s", option->name,
			 option->value ? option->value : "");
		printf("  %-3s --%-16s %s\n", option->letter ? letter : "", spelled.text,
		       option->help);
	}
}

const char *rk_arg(const struct rk_args *args, const char *name)
{
	const char *value = NULL;

	RK_EACH(given, &args->given)
		if (rk_streq(given->name, name))
			value = given->value;
	return value;
}

int rk_arg_number(uint64_t *number, const struct rk_args *args, const char *name,
		  struct rk_error *err)
{
	const char *text = rk_arg(args, name);

	if (text && !rk_parse_u64(text, number))
		return rk_fail(err, RK_EINVALID, "--%s takes a whole number, not '%s'", name, text);
	return 0;
}

int rk_arg_amount(double *amount, const struct rk_args *args, const char *name,
		  struct rk_error *err)
{
	const char *text = rk_arg(args, name);

	if (text && !rk_parse_amount(text, amount))
		return rk_fail(err, RK_EINVALID,
			       "--%s takes a number that is not negative, not '%s'", name, text);
	return 0;
}

/* "", "G", "GB" or "GiB", in any case. 0 for anything else. */
static double bytes_in(const char *unit)
{
	static const char prefixes[] = "kmgt";
	const char *prefix = strchr(prefixes, tolower((unsigned char)unit[0]));

	if (!unit[0])
		return 1e6;
	if (prefix && strcasecmp(unit + 1, "ib") == 0)
		return pow(1024, (double)(prefix - prefixes + 1));
	if (prefix && (!unit[1] || strcasecmp(unit + 1, "b") == 0))
		return pow(1000, (double)(prefix - prefixes + 1));
	return 0;
}

int rk_arg_size(uint64_t *bytes, const struct rk_args *args, const char *name, struct rk_error *err)
{
	const char *text = rk_arg(args, name);
	char *unit;
	double size;

	if (!text)
		return 0;
	size = strtod(text, &unit);
	size *= bytes_in(unit + strspn(unit, " "));
	if (!(size >= 1 && size < (double)INT64_MAX))
		return rk_fail(err, RK_EINVALID,
			       "--%s takes a size above 0, such as 500MB or 20GB, not '%s'", name,
			       text);
	*bytes = (uint64_t)size;
	return 0;
}

int rk_arg_steps(uint64_t *first, uint64_t *end, const struct rk_args *args, struct rk_error *err)
{
	const char *text = rk_arg(args, "steps");

	*first = 0;
	*end = UINT64_MAX;
	if (text && !rk_parse_range(text, first, end))
		return rk_fail(
			err, RK_EINVALID,
			"--steps takes N, or A:B for the steps from A up to but without B, not "
			"'%s'",
			text);
	return 0;
}

static int take_reporters_card(struct rk_target *target, const struct rk_repro *repro,
			       struct rk_error *err)
{
	struct rk_device_info card = rk_first_device(rk_repro_trace(repro, RK_RUN));
	int rc = rk_target_like(target, &card, err);

	if (rc == 0)
		rk_say("the device is %s, which emulates the reporter's card",
		       rk_device_spec_name(&target->spec).text);
	return rc;
}

int rk_arg_device(struct rk_target *target, const struct rk_args *args, struct rk_error *err)
{
	int rc;

	if (args->repro && !rk_arg(args, "device"))
		return take_reporters_card(target, args->repro, err);
	rc = rk_target_find(target, rk_arg(args, "device"), err);

	if (rc == 0 && target->chosen_by_default && target->spec.is_cpu)
		rk_say("there is no GPU, so the device is %s (emulated), and ops run on the "
		       "processor",
		       rk_device_spec_name(&target->spec).text);
	else if (rc == 0 && target->chosen_by_default)
		rk_say("the device is cuda:0");
	return rc;
}

void rk_add_option_words(struct rk_buf *out, const struct rk_given *given)
{
	rk_shell_word(out, rk_path_of("--%s", given->name).text);
	if (given->value[0])
		rk_shell_word(out, given->value);
}
