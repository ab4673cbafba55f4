/* Tests the two ends. git believes what it is told about them, and then gives a wrong answer. */
#include "bisect/hunt.h"

#include "bisect/timing.h"
#include "image/signature.h"

#include <inttypes.h>

/* A fault that shows in 30% of runs looks steady in so many, less than once in a hundred. */
#define STEADY_RUNS 4
/* And it stays hidden in so many less than once in a thousand. */
#define PATIENT_RUNS 20
/* A test hangs when it takes this many times as long as at the sound end, and some more. */
#define SLOWER 10
#define SPARE_SECONDS 60

struct end {
	uint32_t node;
	const git_oid *id;
	const char *name; /* as the user gave it */
	const char *option;
};

static struct end end_of(const struct rk_hunt *h, bool is_faulty)
{
	bool is_new = is_faulty != h->options->seeks_fix;
	uint32_t node = is_new ? h->search.nodes.count - 1 : RK_OLD_END;

	return (struct end){node, &h->range.ids.list.items[node],
			    is_new ? h->options->range.new_end : h->options->range.old_end,
			    is_faulty ? "--bad" : "--good"};
}

static int test_end(enum rk_finding *finding, struct rk_hunt *h, struct end end)
{
	int rc;

	if (!rk_tested_for(h, end.id))
		h->options->say("testing %s %s (%s)", end.option, end.name,
				rk_short_id(end.id).text);
	if ((rc = rk_test_commit(finding, h, end.id)) < 0 || *finding != RK_SKIPPED_COMMIT)
		return rc;
	return rk_fail(h->err, RK_EINVALID, "%s %s cannot be tested: %s. See %s", end.option,
		       end.name, rk_tested_for(h, end.id)->why_skipped,
		       rk_log_path(h->result, end.id).text);
}

/* A replay on the emulator gives the same bits every time. */
static unsigned runs_for(const struct rk_hunt *h, unsigned usual)
{
	return h->uses_code && h->options->is_emulated ? 1 : usual;
}

static const char *advice_without_fault(struct rk_hunt *h, struct end end)
{
	if (rk_tested_for(h, end.id)->is_inexact)
		return "It differs within tolerance; --exact finds the commit that changed the "
		       "bits";
	if (h->uses_code)
		return "--code sees only the kernels in that file; for a fault in host code, give "
		       "the command too";
	return "Check the ends and --device; for a rare fault, raise --repeat";
}

static int test_faulty_end(struct rk_hunt *h)
{
	unsigned wanted = h->options->repeats ? h->options->repeats : runs_for(h, STEADY_RUNS);
	unsigned patience = wanted == 1 ? 1 : RK_MAX(wanted, PATIENT_RUNS);
	struct end end = end_of(h, true);
	enum rk_finding finding;
	unsigned fails = 0;
	unsigned runs = 0;
	int rc = 0;

	h->is_at_faulty_end = true;
	while (rc == 0 && runs < (fails ? wanted : patience) &&
	       (rc = test_end(&finding, h, end)) == 0) {
		runs++;
		fails += finding == RK_BAD;
	}
	h->is_at_faulty_end = false;
	if (rc < 0)
		return rc;
	if (!fails)
		return rk_fail(h->err, RK_ENOTFOUND,
			       "--bad %s does not diverge from the trace, in %u run%s. %s",
			       end.name, runs, rk_plural(runs), advice_without_fault(h, end));
	for (unsigned i = 0; i < runs; i++)
		rk_search_enter(&h->search, end.node, i < fails);
	if (fails < runs)
		h->options->say("the fault shows in %u of %u runs, so commits are tested until one "
				"is %g%% sure",
				fails, runs, 100 * h->options->confidence);
	return 0;
}

static int refuse_sound_end(struct rk_hunt *h, const struct rk_fault *fault)
{
	size_t length;
	const char *name = rk_signature_name(fault->name, &length);

	return rk_fail(h->err, RK_EINVALID,
		       "--good %s diverges from the trace too, at step %" PRIu64
		       ", %.*s. Name %s commit, or record the trace with that one on this device",
		       end_of(h, false).name, fault->step, (int)length, name,
		       h->options->seeks_fix ? "a later" : "an earlier");
}

static int test_sound_end(struct rk_hunt *h)
{
	struct end end = end_of(h, false);
	const struct rk_tested *tested;
	enum rk_finding finding;
	int rc = test_end(&finding, h, end);

	if (rc < 0)
		return rc;
	tested = rk_tested_for(h, end.id);
	if (finding == RK_BAD || (!h->uses_code && tested->other.name))
		return refuse_sound_end(h, finding == RK_BAD ? &h->result->fault : &tested->other);
	if (!h->options->test_seconds && !h->options->launcher && !h->uses_code)
		h->test_seconds = SLOWER * tested->test_seconds + SPARE_SECONDS;
	return 0;
}

/* The sound end goes first, since every other commit is timed against its build. */
static int time_ends(struct rk_hunt *h)
{
	const struct rk_bisect_options *o = h->options;
	struct end good = end_of(h, false);
	struct end bad = end_of(h, true);
	enum rk_finding finding;
	int rc = test_end(&finding, h, good);

	if (rc < 0)
		return rc;
	if (!o->test_seconds && !o->launcher && !h->uses_code)
		h->test_seconds =
			SLOWER * o->slower_than * rk_tested_for(h, good.id)->test_seconds +
			SPARE_SECONDS;
	h->is_at_faulty_end = true;
	rc = test_end(&finding, h, bad);
	h->is_at_faulty_end = false;
	if (rc < 0)
		return rc;
	if (finding != RK_BAD)
		return rk_fail(h->err, RK_ENOTFOUND,
			       "--bad %s is not slower than %g times --good: it takes %s. %s",
			       bad.name, o->slower_than,
			       rk_ratio_line(rk_tested_for(h, bad.id)->slowdown.ratio).text,
			       h->uses_code ? "--code sees only the kernels in that file; for host "
					      "code, give the command too"
					    : "Check the ends, or lower --slower-than");
	rk_search_enter(&h->search, bad.node, true);
	return 0;
}

static int test_bases(struct rk_hunt *h)
{
	enum rk_finding finding;
	int rc = 0;

	RK_EACH(base, &h->range.bases.list) {
		h->options->say("testing %s, where the histories of the two ends meet",
				rk_short_id(base).text);
		if ((rc = rk_test_commit(&finding, h, base)) < 0)
			break;
		if (finding == RK_SKIPPED_COMMIT)
			h->options->say(
				"it is skipped, so the change may also lie between it and %s",
				h->options->range.old_end);
		else if (h->options->seeks_fix ? finding == RK_GOOD && !h->search.is_flaky
					       : finding == RK_BAD)
			return rk_fail(h->err, RK_EINVALID,
				       "%s, where the histories of the two ends meet, is %s "
				       "already. So the change is on the way from there to %s: "
				       "search between those two, %s --fixed",
				       rk_id_text(base).text, finding == RK_BAD ? "bad" : "good",
				       h->options->range.old_end,
				       h->options->seeks_fix ? "without" : "with");
	}
	return rc;
}

/* A program goes through the sound end first, to time it. A replay needs the faulty step first. */
static int check_ends(struct rk_hunt *h)
{
	int rc = h->uses_code ? 0 : test_sound_end(h);

	if (rc < 0 || (rc = test_faulty_end(h)) < 0)
		return rc;
	return h->uses_code ? test_sound_end(h) : 0;
}

int rk_test_ends(struct rk_hunt *h)
{
	int rc = h->options->slower_than ? time_ends(h) : check_ends(h);

	if (rc < 0)
		return rc;
	rk_search_enter(&h->search, end_of(h, false).node, false);
	return test_bases(h);
}
