#include "diff/ledger.h"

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

static size_t first_ending_after(const struct rk_account *account, uint64_t offset)
{
	size_t low = 0;

	for (size_t high = account->marks.count; low < high;) {
		size_t middle = (low + high) / 2;

		if (account->marks.items[middle].end <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct rk_mark rk_mark_at(const struct rk_account *account, uint64_t offset)
{
	size_t index = first_ending_after(account, offset);

	if (index == account->marks.count)
		return (struct rk_mark){offset, UINT64_MAX};
	if (account->marks.items[index].start > offset)
		return (struct rk_mark){offset, account->marks.items[index].start};
	return account->marks.items[index];
}

void rk_ledger_mark(struct rk_ledger *ledger, uint64_t allocation, struct rk_mark mark)
{
	struct rk_account *account = rk_account_of(ledger, allocation);
	size_t count = account->marks.count;
	size_t first = first_ending_after(account, mark.start);
	size_t end = first;
	struct rk_mark pieces[3];
	struct rk_mark *marks;
	size_t used = 0;

	if (mark.start >= mark.end)
		return;
	if (!rk_vec_reserve(&account->marks.items, &account->marks.capacity, count + 2,
			    sizeof mark)) {
		ledger->failed = true;
		return;
	}
	marks = account->marks.items;
	while (end < count && marks[end].start < mark.end)
		end++;
	if (first < end && marks[first].start < mark.start) {
		pieces[used] = marks[first];
		pieces[used++].end = mark.start;
	}
	pieces[used++] = mark;
	if (first < end && marks[end - 1].end > mark.end) {
		pieces[used] = marks[end - 1];
		pieces[used++].start = mark.end;
	}
	memmove(marks + first + used, marks + end, (count - end) * sizeof mark);
	memcpy(marks + first, pieces, used * sizeof mark);
	account->marks.count = count + used - (end - first);
}

void rk_ledger_free(struct rk_ledger *ledger)
{
	for (size_t i = 0; i < ledger->accounts.capacity; i++) {
		struct rk_account *account = (void *)(uintptr_t)ledger->accounts.slots[i].value;

		if (account)
			rk_vec_free(&account->marks);
		free(account);
	}
	rk_vec_free(&ledger->spare.marks);
	rk_map_free(&ledger->accounts);
}
