#include "tests/support/verbs.h"

#include "cli/cli.h"

#include <stdarg.h>

#define MAX_WORDS 32

/* The descriptors are left alone, since the sanitizers report through them. */
static int run_into(char *texts[2], int argc, char **argv)
{
	FILE *own[] = {stdout, stderr};
	struct rk_printout printouts[2];
	int status;

	if (!rk_printout_open(&printouts[0]) || !rk_printout_open(&printouts[1]))
		abort();
	stdout = printouts[0].out;
	stderr = printouts[1].out;
	status = rk_main(argc, argv);
	stdout = own[0];
	stderr = own[1];
	for (int i = 0; i < 2; i++) {
		free(texts[i]);
		texts[i] = rk_printout_close(&printouts[i], "\n\t");
	}
	return status;
}

struct verb_result run_verb(const char *format, ...)
{
	static char *texts[2];
	char *words[MAX_WORDS + 1] = {"rekern"};
	struct rk_path line;
	int count = 1;
	va_list args;
	int status;

	va_start(args, format);
	vsnprintf(line.text, sizeof line.text, format, args);
	va_end(args);
	for (char *rest = line.text; rest && count < MAX_WORDS;)
		words[count++] = strsep(&rest, " ");
	status = run_into(texts, count, words);
	return (struct verb_result){status, texts[0], texts[1]};
}
