/*
 * A logbook has a bit for each byte that was read or written, by pages of host memory. It copies a
 * page before its first write there. Another core may have written to that page by then, so copies
 * are numbered as they finish: of the cores that wrote a byte, the one whose copy has the lowest
 * number has that byte as it was.
 */
#include "cpu/exec/logbook.h"

#define MAX_PAGES 8192
#define BYTES_PER_COUNTER (16 * LOGBOOK_PAGE)
/* Beyond so many allocations, lists of them cost more than exact notes do. */
#define MAX_SPANS 64
#define PAGE_WORDS (LOGBOOK_PAGE / WORD_BITS)

struct contents {
	uint64_t touched[2][PAGE_WORDS]; /* read, and written */
	uint8_t before[LOGBOOK_PAGE];
};

struct page {
	uint8_t *start; /* where the page begins, or the allocation if that is later */
	uint64_t copy;	/* its number, or 0 while the page has only been read */
	struct contents *contents;
	struct page *twin; /* in another logbook */
};

struct rk_logbook {
	struct rk_open_pages open; /* first, for rk_logbook_note_again */
	struct rk_ledger *ledger;
	struct rk_map index;
	rk_span_list unnoted; /* what it may have read without a note */
	rk_span_list written;
	bool wrote_too_many;
	size_t copies;
	size_t count;
	struct page pages[MAX_PAGES];
	struct page *copied[MAX_PAGES];
};

struct rk_logbook *rk_logbook_new(void)
{
	return calloc(1, sizeof(struct rk_logbook));
}

void rk_logbook_begin(struct rk_logbook *logbook, struct rk_ledger *ledger)
{
	logbook->ledger = ledger;
	memset(&logbook->open, 0, sizeof logbook->open);
	rk_map_clear(&logbook->index);
	logbook->unnoted.count = logbook->written.count = 0;
	logbook->count = logbook->copies = 0;
	logbook->wrote_too_many = false;
}

/* Two device addresses may map to the same host memory, so that is what counts. */
static bool overlaps_any(const rk_span_list *list, struct rk_span span)
{
	RK_EACH(known, list)
		if ((uintptr_t)known->host < (uintptr_t)span.host + span.size &&
		    (uintptr_t)span.host < (uintptr_t)known->host + known->size)
			return true;
	return false;
}

/* False when the list is full. */
static bool add_span(rk_span_list *list, struct rk_span span)
{
	RK_EACH(known, list)
		if (known->host == span.host && known->size == span.size)
			return true;
	return list->count < MAX_SPANS && rk_vec_push(list, span);
}

bool rk_logbook_wants_reads(struct rk_logbook *logbook, struct rk_span span)
{
	return logbook->ledger->notes_all || overlaps_any(&logbook->ledger->written, span) ||
	       !add_span(&logbook->unnoted, span);
}

static size_t offset_in_page(const uint8_t *host)
{
	return (uintptr_t)host % LOGBOOK_PAGE;
}

static struct page *page_at(struct rk_logbook *logbook, uint8_t *start)
{
	struct rk_hash key = rk_key(0, (uintptr_t)start);
	struct page *page = rk_map_get_pointer(&logbook->index, key);

	if (page || logbook->count == MAX_PAGES)
		return page;
	page = &logbook->pages[logbook->count];
	if (!page->contents)
		page->contents = aligned_alloc(WORD_BITS, sizeof *page->contents);
	if (!page->contents || !rk_map_put_pointer(&logbook->index, key, page))
		return NULL;
	logbook->count++;
	page->start = start;
	page->copy = 0;
	memset(page->contents->touched, 0, sizeof page->contents->touched);
	return page;
}

static bool open_page(struct rk_logbook *logbook, const struct rk_span *span, uint8_t *host,
		      bool writes)
{
	uint8_t *start = RK_MAX(host - offset_in_page(host), span->host);
	uint8_t *limit =
		RK_MIN(host - offset_in_page(host) + LOGBOOK_PAGE, span->host + span->size);
	struct page *page = page_at(logbook, start);

	if (!page)
		return false;
	if (writes && !page->copy) {
		if (!logbook->ledger->notes_all)
			logbook->wrote_too_many |= !add_span(&logbook->written, *span);
		memcpy(page->contents->before + offset_in_page(start), start, limit - start);
		page->copy =
			++logbook->ledger
				  ->counters[(uintptr_t)start / BYTES_PER_COUNTER % COPY_COUNTERS]
				  .value;
		logbook->copied[logbook->copies++] = page;
	}
	*rk_open_page_for(logbook, host, writes) =
		(struct rk_open_page){start, limit, page->contents->touched[writes]};
	return true;
}

bool rk_logbook_note(struct rk_logbook *logbook, const struct rk_span *span, uint8_t *host,
		     size_t size, bool writes)
{
	while (size) {
		size_t part = RK_MIN(size, LOGBOOK_PAGE - offset_in_page(host));

		while (!rk_logbook_note_again(logbook, host, part, writes))
			if (!open_page(logbook, span, host, writes))
				return false;
		host += part;
		size -= part;
	}
	return true;
}

size_t rk_logbook_copies(const struct rk_logbook *logbook)
{
	return logbook->copies;
}

static bool pages_clash(const struct page *a, const struct page *b)
{
	const struct contents *first = a->contents;
	const struct contents *second = b->contents;
	uint64_t both = 0;

	for (size_t i = 0; (a->copy || b->copy) && i < PAGE_WORDS; i++)
		both |= (first->touched[true][i] &
			 (second->touched[false][i] | second->touched[true][i])) |
			(first->touched[false][i] & second->touched[true][i]);
	return both;
}

/* The first logbook's index grows to hold all pages, each with a chain of its twins. */
static bool any_clash(struct rk_logbook **logbooks, size_t count)
{
	struct rk_map *index = &logbooks[0]->index;

	for (size_t i = 0; i < logbooks[0]->count; i++)
		logbooks[0]->pages[i].twin = NULL;
	for (size_t j = 1; j < count; j++) {
		for (struct page *page = logbooks[j]->pages;
		     page < logbooks[j]->pages + logbooks[j]->count; page++) {
			struct rk_hash key = rk_key(0, (uintptr_t)page->start);

			page->twin = rk_map_get_pointer(index, key);
			for (const struct page *twin = page->twin; twin; twin = twin->twin)
				if (pages_clash(page, twin))
					return true;
			if (j + 1 < count && !rk_map_put_pointer(index, key, page))
				return true;
		}
	}
	return false;
}

static bool is_unnoted_elsewhere(struct rk_logbook **logbooks, size_t count, size_t own,
				 struct rk_span span)
{
	for (size_t j = 0; j < count; j++)
		if (j != own && overlaps_any(&logbooks[j]->unnoted, span))
			return true;
	return false;
}

enum rk_stint rk_logbooks_check(struct rk_logbook **logbooks, size_t count)
{
	struct rk_ledger *ledger = logbooks[0]->ledger;
	bool is_unsure = false;

	for (size_t j = 0; j < count; j++) {
		RK_EACH(span, &logbooks[j]->written) {
			is_unsure |= is_unnoted_elsewhere(logbooks, count, j, *span);
			ledger->notes_all |= !add_span(&ledger->written, *span);
		}
		ledger->notes_all |= logbooks[j]->wrote_too_many;
		is_unsure |= logbooks[j]->wrote_too_many;
	}
	if (any_clash(logbooks, count))
		return STINT_CLASHES;
	return is_unsure ? STINT_UNSURE : STINT_STANDS;
}

static void restore(const struct page *page)
{
	const struct contents *contents = page->contents;

	for (size_t word = 0; word < PAGE_WORDS; word++) {
		for (uint64_t bits = contents->touched[true][word]; bits; bits &= bits - 1) {
			size_t at = word * WORD_BITS + __builtin_ctzll(bits);

			page->start[at - offset_in_page(page->start)] = contents->before[at];
		}
	}
}

static const struct page *last_copy(const struct rk_logbook *logbook)
{
	return logbook->copied[logbook->copies - 1];
}

static int by_copy(const void *a, const void *b)
{
	return RK_ORDER((*(struct page *const *)a)->copy, (*(struct page *const *)b)->copy);
}

/* The highest numbers go first, so that the lowest has the last word. */
void rk_logbooks_undo(struct rk_logbook **logbooks, size_t count)
{
	for (size_t j = 0; j < count; j++)
		qsort((void *)logbooks[j]->copied, logbooks[j]->copies, sizeof(void *), by_copy);
	for (;;) {
		struct rk_logbook *latest = NULL;

		for (size_t j = 0; j < count; j++) {
			struct rk_logbook *logbook = logbooks[j];

			if (logbook->copies &&
			    (!latest || last_copy(logbook)->copy > last_copy(latest)->copy))
				latest = logbook;
		}
		if (!latest)
			return;
		restore(last_copy(latest));
		latest->copies--;
	}
}
