/* The links between the manual's pages. */
#include "tests/packages/pages.h"

#include <ctype.h>
#include <unistd.h>

/* As GitHub makes it of a heading. */
static struct rk_line anchor_of(const char *heading)
{
	struct rk_line anchor = {""};
	size_t size = 0;

	for (heading += strspn(heading, "# "); *heading && size + 1 < sizeof anchor.text; heading++)
		if (isalnum((unsigned char)*heading) || strchr(" -_", *heading))
			anchor.text[size++] = (char)(*heading == ' ' ? '-' : tolower(*heading));
	return anchor;
}

static bool has_anchor(const char *path, const char *anchor)
{
	struct page page = open_page(path);
	bool is_found = false;

	while (!is_found && next_line(&page))
		is_found = !page.fence && page.line[0] == '#' &&
			   rk_streq(anchor_of(page.line).text, anchor);
	close_page(&page);
	return is_found;
}

static void follow(const struct page *page, const char *link)
{
	int folder = (int)(strrchr(page->path, '/') - page->path);
	int name = (int)strcspn(link, "#");
	struct rk_path path = name ? rk_path_of("%.*s/%.*s", folder, page->path, name, link)
				   : rk_path_of("%s", page->path);

	assert_on(page, access(path.text, R_OK) == 0, "there is no %s", path.text);
	assert_on(page, !link[name] || has_anchor(path.text, link + name + 1), "no heading is %s",
		  link);
}

START_TEST(every_link_leads_somewhere)
{
	struct page page = open_page(page_path(_i));

	while (next_line(&page))
		for (char *rest = page.line; !page.fence && rest && (rest = strstr(rest, "]("));) {
			const char *link = strsep(&rest, ")") + strlen("](");

			if (!strstr(link, "://"))
				follow(&page, link);
		}
	close_page(&page);
}
END_TEST

START_TEST(the_readme_lists_every_page)
{
	ck_assert_int_gt(page_count(), 30);
	ck_assert_str_eq(sh(0, "cd $SOURCE; for page in doc/*.md; do"
			       " grep -qF \"]($page) |\" README.md || echo $page; done")
				 .out,
			 "");
}
END_TEST

void add_link_tests(TCase *tests)
{
	tcase_add_loop_test(tests, every_link_leads_somewhere, 0, page_count());
	tcase_add_test(tests, the_readme_lists_every_page);
}
