#include "diff/ledger.h"

#include <search.h>

struct rk_account *rk_account_of(struct rk_ledger *ledger, uint64_t allocation)
{
	struct rk_account *account = rk_map_get_pointer(&ledger->accounts, rk_key(0, allocation));

	if (account)
		return account;
	account = calloc(1, sizeof *account);
	if (account && rk_map_put_pointer(&ledger->accounts, rk_key(0, allocation), account))
		return account;
	free(account);
	ledger->failed = true;
	return &ledger->spare;
}

/* Marks never overlap, so one that overlaps the key counts as equal to it. */
static int mark_order(const void *first, const void *second)
{
	const struct rk_mark *a = first;
	const struct rk_mark *b = second;

	return (a->start >= b->end) - (a->end <= b->start);
}

static struct rk_mark *overlapping(const struct rk_account *account, uint64_t start, uint64_t end)
{
	struct rk_mark **node = tfind(&(struct rk_mark){start, end}, &account->marks, mark_order);

	return node ? *node : NULL;
}

/* Each mark that is found shortens the gap, and lies deeper in the tree than the one before. */
struct rk_mark rk_mark_at(const struct rk_account *account, uint64_t offset)
{
	const struct rk_mark *mark = overlapping(account, offset, offset + 1);
	struct rk_mark gap = {offset, UINT64_MAX};

	if (mark)
		return *mark;
	while ((mark = overlapping(account, offset, gap.end)))
		gap.end = mark->start;
	return gap;
}

static void insert(struct rk_ledger *ledger, struct rk_account *account, struct rk_mark mark)
{
	struct rk_mark *copy = malloc(sizeof *copy);

	if (copy)
		*copy = mark;
	if (copy && tsearch(copy, &account->marks, mark_order))
		return;
	free(copy);
	ledger->failed = true;
}

void rk_ledger_mark(struct rk_ledger *ledger, uint64_t allocation, struct rk_mark mark)
{
	struct rk_account *account = rk_account_of(ledger, allocation);
	struct rk_mark *old;

	if (mark.start >= mark.end)
		return;
	while ((old = overlapping(account, mark.start, mark.end))) {
		struct rk_mark rest = *old;

		rest.start = mark.end;
		if (old->start < mark.start) {
			old->end = mark.start;
		} else {
			tdelete(old, &account->marks, mark_order);
			free(old);
		}
		if (rest.start < rest.end)
			insert(ledger, account, rest);
	}
	insert(ledger, account, mark);
}

void rk_ledger_free(struct rk_ledger *ledger)
{
	for (size_t i = 0; i < ledger->accounts.capacity; i++) {
		struct rk_account *account = (void *)(uintptr_t)ledger->accounts.slots[i].value;

		if (account)
			tdestroy(account->marks, free);
		free(account);
	}
	tdestroy(ledger->spare.marks, free);
	rk_map_free(&ledger->accounts);
}
