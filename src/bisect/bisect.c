#include "bisect/hunt.h"

#include "bisect/timing.h"
#include "image/signature.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

/* For a fault that does not always show. */
#define CONFIRMING_RUNS 20

static void forget_fault(struct rk_bisection *b)
{
	b->fault = (struct rk_fault){0};
	json_decref(b->verdict);
	json_decref(b->gaps);
	b->verdict = b->gaps = NULL;
}

static void announce_fault(const struct rk_hunt *h, size_t count)
{
	const struct rk_bisection *b = h->result;
	size_t length;
	const char *name = rk_signature_name(b->fault.name, &length);

	if (h->options->slower_than)
		h->options->say("--bad takes %s. %zu commit%s left",
				rk_ratio_line(b->slowdown.ratio).text, count, rk_plural(count));
	else
		h->options->say("the fault is at step %" PRIu64 ", %.*s. %zu commit%s left",
				b->fault.step, (int)length, name, count, rk_plural(count));
}

static int search(size_t *count, struct rk_hunt *h)
{
	struct rk_bisection *b = h->result;
	int rc;

	forget_fault(b);
	h->test_seconds = h->options->test_seconds;
	if (!rk_search_start(&h->search))
		return rk_no_memory(h->err);
	if ((rc = rk_test_ends(h)) < 0)
		return rc;
	*count = rk_search_candidates(h->candidates, &b->probability, &h->search);
	announce_fault(h, *count);
	if ((rc = rk_narrow_down(h)) < 0)
		return rc;
	*count = rk_search_candidates(h->candidates, &b->probability, &h->search);
	b->used_code = h->uses_code;
	b->is_confirmed = !h->uses_code;
	b->is_flaky = h->search.is_flaky;
	b->rate = h->search.rate;
	if (*count && h->candidates[0] != RK_OLD_END)
		return 0;
	return rk_fail(h->err, RK_EINVALID, "no commit explains the results. %s",
		       *count ? "The fault also shows at --good, though not in every run"
			      : "Drop --path");
}

static int has_finding(bool *has, struct rk_hunt *h, const git_oid *id, bool is_faulty)
{
	unsigned runs = h->search.is_flaky ? CONFIRMING_RUNS : 1;
	enum rk_finding finding = RK_GOOD;
	int rc = 0;

	for (unsigned i = 0; rc == 0 && finding == RK_GOOD && i < runs; i++)
		rc = rk_test_commit(&finding, h, id);
	*has = *has && finding == (is_faulty ? RK_BAD : RK_GOOD);
	return rc;
}

/* A replay cannot see host code, which may have changed to suit the kernel. */
static int confirm(struct rk_hunt *h, const git_oid *id)
{
	bool *holds = &h->result->is_confirmed;
	git_commit *commit;
	int rc;

	if (git_commit_lookup(&commit, h->repo, id) < 0)
		return rk_git_fail(h->err, "cannot read the commit");
	h->options->say("confirming %s and its parent with the command", rk_short_id(id).text);
	h->uses_code = false;
	*holds = true;
	rc = has_finding(holds, h, id, !h->options->seeks_fix);
	for (unsigned i = 0; rc == 0 && *holds && i < git_commit_parentcount(commit); i++)
		if (i == 0 || !(h->options->range.first_parent || h->result->leaves_out_branches))
			rc = has_finding(holds, h, git_commit_parent_id(commit, i),
					 h->options->seeks_fix);
	git_commit_free(commit);
	return rc;
}

/* Results stay in their files, and are judged again. */
static void forget_tests(struct rk_hunt *h)
{
	struct rk_bisection *b = h->result;

	while (b->tested.count && b->tested.items[b->tested.count - 1].used_code == h->uses_code)
		json_decref(b->tested.items[--b->tested.count].divergence);
}

/* Whether a test shows that the commit is on the other side than the search took it to be. */
static int is_misplaced(bool *misplaced, struct rk_hunt *h, const git_oid *id, bool is_new)
{
	bool is_faulty = is_new != h->options->seeks_fix;
	enum rk_finding finding = RK_SKIPPED_COMMIT;
	int rc = rk_tested_for(h, id) ? 0 : rk_test_commit(&finding, h, id);

	*misplaced |= is_faulty ? finding == RK_GOOD && !h->search.is_flaky : finding == RK_BAD;
	return rc;
}

/* The search has only assumed things of the commits that --path passes over. */
static int check_path_filter(struct rk_hunt *h, uint32_t culprit)
{
	bool misplaced = false;
	int rc = is_misplaced(&misplaced, h, &h->range.ids.list.items[culprit], true);

	RK_EACH(parent, &h->search.nodes.items[culprit].parents)
		if (rc == 0 && !h->search.nodes.items[*parent].is_left_out)
			rc = is_misplaced(&misplaced, h, &h->range.ids.list.items[*parent], false);
	if (rc == 0 && misplaced)
		return rk_fail(
			h->err, RK_EINVALID,
			"the change is in a commit that does not touch --path. Drop that option");
	return rc;
}

/* A branch from before the old end may differ from the trace for a reason that is long gone. */
static int search_soundly(size_t *count, struct rk_hunt *h)
{
	bool misplaced = false;
	int rc = search(count, h);

	RK_EACH(fork, &h->range.forks)
		for (size_t i = 0; rc == 0 && i < *count; i++)
			if (fork->child == h->candidates[i] && !rk_is_start(&h->range, &fork->id))
				rc = is_misplaced(&misplaced, h, &fork->id, false);
	if (rc == 0 && misplaced) {
		h->options->say("that branch forked from a commit that is like it, so the search "
				"starts again without the branches that lack %s",
				h->options->range.old_end);
		h->result->leaves_out_branches = true;
		rk_leave_out_old_branches(&h->range, &h->search);
		forget_tests(h);
		rc = search(count, h);
	}
	if (rc == 0 && *count == 1 && h->options->range.paths.list.count)
		rc = check_path_filter(h, h->candidates[0]);
	return rc;
}

static int search_with_command(size_t *count, struct rk_hunt *h, const git_oid *refuted)
{
	int rc;

	h->options->say(
		"the command does not confirm that, so the search starts again with the command");
	forget_tests(h);
	if ((rc = search_soundly(count, h)) == RK_EINVALID || rc == RK_ENOTFOUND)
		rk_error_set(h->err, "--code named %s, but the command does not confirm that: %s",
			     rk_short_id(refuted).text, h->err->message);
	if (rc == 0 && (*count > 1 || refuted != &h->range.ids.list.items[h->candidates[0]]))
		h->result->refuted = rk_keep(h->result, rk_id_text(refuted).text);
	return rc;
}

static int describe(struct rk_hunt *h, size_t count)
{
	struct rk_bisection *b = h->result;
	int rc = 0;

	b->divergence = json_object_get(b->verdict, "first_divergence");
	b->shown = b->fault;
	RK_EACH(tested, &b->tested) {
		if (count > 1 || !tested->fault.name ||
		    !git_oid_equal(&tested->id, &h->range.ids.list.items[h->candidates[0]]))
			continue;
		b->divergence = tested->divergence;
		b->shown = tested->fault;
		b->slowdown = tested->slowdown;
	}
	/* The hunks are those of the kernel that the culprit slowed down. */
	if (h->options->slower_than)
		b->fault = b->shown;
	for (size_t i = 0; rc == 0 && i < count; i++) {
		if (!rk_vec_push(&b->candidates, (struct rk_commit_facts){0}))
			return rk_no_memory(h->err);
		rc = rk_describe_commit(&b->candidates.items[i], h,
					&h->range.ids.list.items[h->candidates[i]], count == 1);
	}
	return rc == 0 && b->arena.failed ? rk_no_memory(h->err) : rc;
}

static int hunt(struct rk_hunt *h)
{
	const git_oid *culprit;
	size_t count;
	int rc;

	h->uses_code = h->options->code.list.count;
	rc = search_soundly(&count, h);
	if (rc == RK_ENOTFOUND && h->uses_code && h->options->command[0]) {
		h->options->say(
			"the kernels of --bad pass, so the search starts again with the command");
		h->uses_code = false;
		rc = search_soundly(&count, h);
	}
	if (rc < 0)
		return rc;
	culprit = &h->range.ids.list.items[h->candidates[0]];
	if (count == 1 && h->uses_code && h->options->command[0] &&
	    (rc = confirm(h, culprit)) == 0 && !h->result->is_confirmed)
		rc = search_with_command(&count, h, culprit);
	if (rc < 0)
		return rc;
	rk_choose_evidence(h, count == 1 ? &h->range.ids.list.items[h->candidates[0]] : NULL);
	return describe(h, count);
}

static int check_links(const struct rk_hunt *h)
{
	const char *top = git_repository_workdir(h->repo);

	RK_EACH(link, &h->options->links.list)
		if (!top || **link == '/' || strstr(rk_path_of("/%s/", *link).text, "/../") ||
		    access(rk_path_of("%s%s", top, *link).text, F_OK) < 0)
			return rk_fail(h->err, RK_EINVALID,
				       "--link takes a path from the top of the checkout, and that "
				       "has no '%s'",
				       *link);
	return 0;
}

static int prepare(struct rk_hunt *h)
{
	const struct rk_bisect_options *o = h->options;
	struct rk_path folder;
	int rc;

	if (git_repository_open_ext(&h->repo, o->repo, 0, NULL) < 0)
		return rk_git_fail(h->err, "--repo must name a git repository, or a folder in one");
	if (!realpath("/proc/self/exe", h->program.text) ||
	    !getcwd(folder.text, sizeof folder.text))
		return rk_fail(h->err, RK_EIO, "cannot find rekern or the working folder: %s",
			       strerror(errno));
	h->trace = o->trace[0] == '/' ? rk_path_of("%s", o->trace)
				      : rk_path_of("%s/%s", folder.text, o->trace);
	h->search.seeks_fix = o->seeks_fix;
	h->search.confidence = o->confidence;
	if ((rc = check_links(h)) < 0 ||
	    (rc = rk_read_range(&h->range, &h->search, h->repo, &o->range, h->err)) < 0)
		return rc;
	if (!(h->candidates = calloc(h->search.nodes.count, sizeof *h->candidates)))
		return rk_no_memory(h->err);
	return rk_open_work(h);
}

static int hunt_with_signals_held(struct rk_hunt *h)
{
	static const int signals[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP};
	int rc;

	sigemptyset(&h->signals);
	for (size_t i = 0; i < RK_COUNT(signals); i++)
		sigaddset(&h->signals, signals[i]);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &h->signals, &h->old_mask);
	rc = hunt(h);
	rk_stop_slots(h);
	if (rc != RK_EBUSY)
		rk_finish_work(h);
	sigprocmask(SIG_SETMASK, &h->old_mask, NULL);
	return rc;
}

int rk_bisect(struct rk_bisection *result, const struct rk_bisect_options *options,
	      struct rk_error *err)
{
	struct rk_hunt h = {options, result, .lock = -1, .err = err};
	int rc;

	*result = (struct rk_bisection){options};
	git_libgit2_init();
	if ((rc = prepare(&h)) == 0)
		rc = hunt_with_signals_held(&h);
	if (h.lock >= 0)
		close(h.lock);
	free(h.candidates);
	rk_search_free(&h.search);
	rk_commit_range_free(&h.range);
	git_repository_free(h.repo);
	git_libgit2_shutdown();
	return rc;
}

void rk_bisection_free(struct rk_bisection *b)
{
	forget_fault(b);
	RK_EACH(tested, &b->tested)
		json_decref(tested->divergence);
	RK_EACH(candidate, &b->candidates) {
		rk_vec_free(&candidate->files.list);
		rk_vec_free(&candidate->hunks.list);
	}
	rk_vec_free(&b->tested);
	rk_vec_free(&b->candidates);
	rk_arena_free(&b->arena);
}
