#include "tests/packages/pages.h"

#include <glob.h>

#define MAN_PAGE_AS_MARKDOWN                                    \
	"sed -e 's/\\\\-/-/g' -e '/^\\.nf/,/^\\.fi/s/^/    /' " \
	"-e 's/^\\.B \\(rekern .*\\)/`\\1`/'"

static const glob_t *all_pages(void)
{
	static glob_t found;

	if (!found.gl_pathc)
		glob(SOURCE_FOLDER "/{README.md,doc/*.md,doc/rekern.1}", GLOB_BRACE, NULL, &found);
	return &found;
}

int page_count(void)
{
	return (int)all_pages()->gl_pathc;
}

const char *page_path(int index)
{
	return all_pages()->gl_pathv[index];
}

struct page open_page(const char *path)
{
	struct page page = {path};

	if (rk_ends_with(path, ".1"))
		rk_buf_printf(&page.text, "%s", sh(0, MAN_PAGE_AS_MARKDOWN " %s", path).out);
	else
		page.text = read_whole(path);
	page.rest = (char *)page.text.data;
	return page;
}

bool next_line(struct page *page)
{
	page->line = strsep(&page->rest, "\n");
	page->number++;
	if (page->line && rk_starts_with(page->line, "```"))
		page->fence = page->fence ? NULL : page->line + strlen("```");
	return page->line;
}

void close_page(struct page *page)
{
	rk_buf_free(&page->text);
}
