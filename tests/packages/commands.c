/* Runs the commands on the manual's pages. */
#include "tests/packages/pages.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define INDENT "    "
#define PROMPT "$ "
#define EXITS "# exits with "
#define SCENE "<!-- scene "
#define SCENES "$SOURCE/tests/packages/scenes.sh"

/* Makes a line fit for comparing: one space for many, and N for what varies between runs. */
#define WITHOUT_MEASUREMENTS                                                             \
	"sed -E 's/\\b[0-9a-f]{40}\\b/N/g; s/[0-9.]+ [KM]iB/N/g; s/[0-9]+\\.[0-9]+/N/g;" \
	" s/[[:space:]]+/ /g; s/^ //; s/ $//'"

/* A command with one of these is too dear to run, or would be judged by the host's clock. */
static const char *const only_parsed[] = {" selftest", " mpirun ",  " torchrun ",
					  " jupyter ", " --watch ", " --slower-than "};

struct reader {
	struct page page;
	struct rk_label scene;
	struct rk_label card;
	bool is_in_block;
};

static void enter_scene(struct reader *r, const char *words)
{
	struct rk_label card = {""};

	ck_assert_int_ge(sscanf(words, "%47s %47[a-z0-9:,=-]", r->scene.text, card.text), 1);
	if (rk_starts_with(card.text, "cpu"))
		r->card = card;
	if (rk_streq(r->scene.text, "pytorch")) {
		struct rk_path folder = optional_tool("pytorch-1.13.1/bin");

		setenv("PATH", rk_path_of("%s:%s", folder.text, getenv("PATH")).text, true);
	}
	sh(0, SCENES " %s", r->scene.text);
}

/* Returns the exit status, and leaves all that was printed in the file .printed. */
static long run(struct reader *r, const char *command)
{
	struct rk_buf script = {0};
	const char *out;

	if (!r->scene.text[0])
		enter_scene(r, "library");
	for (const char *gpu; (gpu = strstr(command, "cuda:0")); command = gpu + strlen("cuda:0"))
		rk_buf_printf(&script, "%.*s%s", (int)(gpu - command), command, r->card.text);
	out = sh(0, "(%s%s\n) >.printed 2>&1; echo $?", rk_buf_text(&script), command).out;
	rk_buf_free(&script);
	return strtol(out, NULL, 10);
}

static const char *printed(void)
{
	return sh(0, "tail -c 3000 .printed").out;
}

static struct rk_line as_pattern(const char *line)
{
	struct rk_line pattern = {""};
	char *end = pattern.text;

	ck_assert_uint_lt(2 * strlen(line), sizeof pattern.text);
	while (*line) {
		bool is_any = rk_starts_with(line, "...");

		if (!is_any)
			*end++ = '\\';
		*end++ = (char)(is_any ? '*' : *line);
		line += is_any ? strlen("...") : 1;
	}
	return pattern;
}

static struct rk_buf without_measurements(const char *path)
{
	struct rk_buf text = {0};

	rk_buf_printf(&text, "%s", sh(0, WITHOUT_MEASUREMENTS " %s", path).out);
	return text;
}

/* Whether .printed has the lines of .expected, in their order. */
static bool has_expected_lines(struct rk_line *missing)
{
	struct rk_buf expected = without_measurements(".expected");
	struct rk_buf actual = without_measurements(".printed");
	char *rest = (char *)actual.data;
	const char *line = "";

	for (char *wanted = (char *)expected.data; line && wanted && *wanted;) {
		snprintf(missing->text, sizeof missing->text, "%s", strsep(&wanted, "\n"));
		do
			line = strsep(&rest, "\n");
		while (line && fnmatch(as_pattern(missing->text).text, line, 0) != 0);
	}
	rk_buf_free(&expected);
	rk_buf_free(&actual);
	return line;
}

/* Takes a command after a prompt, and the lines below it. */
static void run_as_shown(struct reader *r)
{
	struct page *page = &r->page;
	const char *comment = strstr(page->line, EXITS);
	long status = run(r, page->line + strlen(PROMPT));
	struct rk_buf expected = {0};
	struct rk_line missing;

	assert_on(page, status == (comment ? strtol(comment + strlen(EXITS), NULL, 10) : 0),
		  "it exits with %ld:\n%s", status, printed());
	while (!rk_starts_with(page->rest, PROMPT) && !rk_starts_with(page->rest, "```") &&
	       next_line(page))
		rk_buf_printf(&expected, "%s\n", page->line);
	write_whole(".expected", rk_buf_text(&expected), expected.size);
	assert_on(page, !expected.size || has_expected_lines(&missing), "\"%s\" is not in:\n%s",
		  missing.text, printed());
	rk_buf_free(&expected);
}

static void run_for_a_verdict(struct reader *r, const char *command)
{
	long status;

	if (!r->is_in_block && rk_streq(r->scene.text, "library"))
		sh(0, SCENES " references");
	r->is_in_block = true;
	status = run(r, command);
	assert_on(&r->page, status == 0 || status == 1 || status == 125, "it exits with %ld:\n%s",
		  status, printed());
}

/* `words` start with the verb. Nothing in them is expanded, and a last option may lack its value.
 */
static void parse(const struct page *page, const char *words)
{
	struct rk_line line;
	const char *out;

	snprintf(line.text, sizeof line.text, "%.*s", (int)strcspn(words, "|#\\"), words);
	for (char *sign = line.text; (sign = strpbrk(sign, "$`;&<>()"));)
		*sign = '_';
	out = sh(0, "set -f -- %s; verb=$1; shift; rekern $verb --help \"$@\" value 2>&1 || true",
		 line.text)
		      .out;
	assert_on(page, rk_starts_with(out, "Usage: rekern "), "%s", out);
}

/* What follows the word, if that is a name. */
static const char *after(const char *text, const char *word)
{
	const char *found = strstr(text, word);

	if (!found || (found != text && !strchr(" /", found[-1])))
		return NULL;
	return islower((unsigned char)found[strlen(word)]) ? found + strlen(word) : NULL;
}

static bool can_run(const struct reader *r, const char *line)
{
	for (size_t i = 0; i < RK_COUNT(only_parsed); i++)
		if (strstr(line, only_parsed[i]))
			return false;
	return rk_starts_with(line, INDENT "rekern ") && after(line, "rekern ") &&
	       (!strstr(line, " python ") || rk_streq(r->scene.text, "pytorch"));
}

/* As in `replay --time`, where the program's name is left out. `env` is the system's. */
static bool starts_with_verb(const char *text)
{
	static struct rk_buf help;
	int size = (int)strspn(text, "abcdefghijklmnopqrstuvwxyz");

	if (!size || text[size] != ' ' || rk_starts_with(text, "rekern ") ||
	    rk_starts_with(text, "env "))
		return false;
	if (!help.size)
		rk_buf_printf(&help, "%s", sh(0, "rekern --help").out);
	return strstr(rk_buf_text(&help), rk_path_of("\n  %.*s ", size, text).text);
}

static void check_code(const struct page *page, const char *code)
{
	const char *words = after(code, "rekern ");
	const char *task = after(code, "./dev ");

	if (words || starts_with_verb(code))
		parse(page, words ? words : code);
	if (task)
		sh(0, "$SOURCE/dev help | grep -q '^  %.*s '", (int)strcspn(task, " "), task);
}

static void check_sentence(const struct page *page)
{
	for (char *rest = page->line; strsep(&rest, "`") && rest;)
		check_code(page, strsep(&rest, "`"));
}

static void take_line(struct reader *r)
{
	const char *line = r->page.line;
	const char *fence = r->page.fence;

	r->is_in_block &= rk_starts_with(line, INDENT);
	if (fence && rk_streq(fence, "console") && rk_starts_with(line, PROMPT))
		run_as_shown(r);
	else if (!fence && rk_starts_with(line, SCENE))
		enter_scene(r, line + strlen(SCENE));
	else if (!fence && can_run(r, line))
		run_for_a_verdict(r, line);
	else if (fence ? rk_streq(fence, "sh") : rk_starts_with(line, INDENT))
		check_code(&r->page, line);
	else if (!fence)
		check_sentence(&r->page);
}

START_TEST(the_commands_of_a_page_work)
{
	struct reader r = {open_page(page_path(_i)), .card = {"cpu:a100"}};
	struct rk_path here;

	ck_assert(getcwd(here.text, sizeof here.text));
	setenv("XDG_CACHE_HOME", rk_path_of("%s/.cache", here.text).text, true);
	while (next_line(&r.page))
		take_line(&r);
	close_page(&r.page);
}
END_TEST

void add_command_tests(TCase *tests)
{
	tcase_add_loop_test(tests, the_commands_of_a_page_work, 0, page_count());
}
