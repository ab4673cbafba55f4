/* Keeps the trees busy with the commits that the search asks for. */
#include "bisect/hunt.h"

#include "bisect/timing.h"

#include <sys/wait.h>

/* A fault that is too rare to pin down leaves a list of candidates. */
#define MAX_RUNS 5000

/* RK_EBUSY on a signal. */
static int await_slot(struct rk_slot **done, struct rk_hunt *h)
{
	for (;;) {
		int number;

		for (struct rk_slot *slot = h->slots; slot < h->slots + h->options->jobs; slot++) {
			if (slot->pid && waitpid(slot->pid, NULL, WNOHANG) != 0) {
				slot->pid = 0;
				*done = slot;
				return 0;
			}
		}
		if ((number = sigwaitinfo(&h->signals, NULL)) > 0 && number != SIGCHLD)
			return rk_fail(h->err, RK_EBUSY,
				       "the search was interrupted. The same command resumes it");
	}
}

static int collect(enum rk_finding *finding, struct rk_slot **slot, struct rk_hunt *h)
{
	int rc = await_slot(slot, h);

	if (rc == 0 && (rc = rk_take_result(finding, h, (*slot)->attempt)) == RK_ENOTFOUND)
		return rk_fail(h->err, RK_EBUSY,
			       "the test of %s left no result. If the disk of %s is full, make "
			       "room; the same command resumes",
			       rk_short_id(&(*slot)->attempt.id).text, h->result->work.text);
	return rc;
}

/* One in which that commit is built already, if there is one. -1 when all are busy. */
static int free_slot(const struct rk_hunt *h, const git_oid *id)
{
	int found = -1;

	for (int i = (int)h->options->jobs - 1; i >= 0; i--) {
		if (!h->slots[i].pid && git_oid_equal(&h->slots[i].attempt.id, id))
			return i;
		found = h->slots[i].pid ? found : i;
	}
	return found;
}

int rk_test_commit(enum rk_finding *finding, struct rk_hunt *h, const git_oid *id)
{
	struct rk_attempt attempt = rk_next_attempt(h, id);
	int rc = rk_take_result(finding, h, attempt);
	struct rk_slot *slot;

	if (rc != RK_ENOTFOUND || (rc = rk_start_attempt(h, free_slot(h, id), attempt)) < 0)
		return rc;
	return collect(finding, &slot, h);
}

static void enter(struct rk_hunt *h, uint32_t node, enum rk_finding finding)
{
	h->search.nodes.items[node].is_pending = false;
	if (finding == RK_SKIPPED_COMMIT)
		h->search.nodes.items[node].is_skipped = true;
	else
		rk_search_enter(&h->search, node, finding == RK_BAD);
}

/* From the newest down, in which order no result contradicts one that came after it. */
static int take_earlier_results(struct rk_hunt *h)
{
	enum rk_finding finding;
	int rc = RK_ENOTFOUND;

	for (uint32_t node = h->search.nodes.count; rc == RK_ENOTFOUND && node-- > 0;)
		while (!h->search.nodes.items[node].is_left_out &&
		       (rc = rk_take_result(&finding, h,
					    rk_next_attempt(h, &h->range.ids.list.items[node]))) ==
			       0)
			enter(h, node, finding);
	return rc == RK_ENOTFOUND ? 0 : rc;
}

static int fill_slots(struct rk_hunt *h)
{
	uint32_t node;
	int slot;
	int rc;

	while ((node = rk_search_next(&h->search)) != RK_NO_TEST &&
	       (slot = free_slot(h, &h->range.ids.list.items[node])) >= 0) {
		if ((rc = rk_start_attempt(h, slot,
					   rk_next_attempt(h, &h->range.ids.list.items[node]))) < 0)
			return rc;
		h->slots[slot].node = node;
		h->search.nodes.items[node].is_pending = true;
	}
	return 0;
}

static void show_progress(struct rk_hunt *h, const git_oid *id, enum rk_finding finding)
{
	static const char *const words[] = {
		[RK_GOOD] = "passes", [RK_BAD] = "fails", [RK_SKIPPED_COMMIT] = "is skipped: "};
	const struct rk_tested *tested = rk_tested_for(h, id);
	size_t left = rk_search_candidates(h->candidates, &(double){0}, &h->search);

	if (tested->slowdown.pairs && finding != RK_SKIPPED_COMMIT) {
		h->options->say("%s %s: it takes %s. %zu commit%s left", rk_short_id(id).text,
				words[finding], rk_ratio_line(tested->slowdown.ratio).text, left,
				rk_plural(left));
		return;
	}
	h->options->say("%s %s%s. %zu commit%s left", rk_short_id(id).text, words[finding],
			finding == RK_SKIPPED_COMMIT ? tested->why_skipped : "", left,
			rk_plural(left));
}

int rk_narrow_down(struct rk_hunt *h)
{
	int rc = take_earlier_results(h);

	for (unsigned runs = 0; rc == 0 && runs < MAX_RUNS && rk_search_goes_on(&h->search);
	     runs++) {
		enum rk_finding finding;
		struct rk_slot *slot;

		if ((rc = rk_write_git_log(h)) < 0 || (rc = fill_slots(h)) < 0 ||
		    (rc = collect(&finding, &slot, h)) < 0)
			break;
		enter(h, slot->node, finding);
		show_progress(h, &slot->attempt.id, finding);
		rk_prune_evidence(h);
	}
	rk_stop_slots(h);
	rk_search_goes_on(&h->search);
	return rc < 0 ? rc : rk_write_git_log(h);
}

void rk_stop_slots(struct rk_hunt *h)
{
	for (unsigned i = 0; i < h->options->jobs; i++)
		if (h->slots[i].pid)
			kill(h->slots[i].pid, SIGTERM);
	for (unsigned i = 0; i < h->options->jobs; i++) {
		if (h->slots[i].pid)
			waitpid(h->slots[i].pid, NULL, 0);
		h->slots[i].pid = 0;
	}
}
