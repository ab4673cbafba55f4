/* The manual's pages, and the tests on them. doc/testing-the-manual.md has the rules. */
#ifndef TESTS_PACKAGES_PAGES_H
#define TESTS_PACKAGES_PAGES_H

#include "base/text.h"
#include "tests/support/support.h"

/* The README, the pages in doc/, and the man page. */
int page_count(void);
const char *page_path(int index);

/* A page that is being read, line by line. The man page reads as Markdown too. */
struct page {
	const char *path;
	struct rk_buf text;
	char *rest;
	char *line;
	int number;
	const char *fence; /* the language of the fenced block that the line is in, or NULL */
};

struct page open_page(const char *path);
bool next_line(struct page *page);
void close_page(struct page *page);

#define assert_on(page, condition, format, ...) \
	ck_assert_msg(condition, "%s:%d: " format, (page)->path, (page)->number, __VA_ARGS__)

void add_command_tests(TCase *tests);
void add_link_tests(TCase *tests);

#endif
