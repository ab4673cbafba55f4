/* The work folder. Its marker holds the identity of the trees, and that of an unfinished search. */
#include "bisect/hunt.h"

#include "base/io.h"
#include "compare/context.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

#define MARKER "rekern-search"

/* As the marker holds it. A finished search leaves only the first. */
struct identity {
	uint64_t trees;
	uint64_t results;
};

static void add_words(struct rk_buf *text, const struct rk_words *words)
{
	RK_EACH(word, &words->list)
		rk_buf_add(text, *word, strlen(*word) + 1);
	rk_buf_add(text, "\n", 1);
}

static void add_contents(struct rk_buf *text, int fd)
{
	struct rk_hash hash = {0};

	if (!rk_hash_file(&hash, fd, lseek(fd, 0, SEEK_END)))
		text->failed = true;
	rk_buf_add(text, &hash, sizeof hash);
}

/* All that a result depends on, beyond the trees. */
static void add_search(struct rk_buf *text, const struct rk_hunt *h)
{
	const struct rk_bisect_options *o = h->options;
	const struct rk_commits *ids = &h->range.ids;

	rk_buf_printf(text, "%s %s %d\n", rk_id_text(ids->list.items).text,
		      rk_id_text(&ids->list.items[ids->list.count - 1]).text, o->seeks_fix);
	rk_buf_printf(text, "%g %s\n", o->test_seconds, o->launcher ? o->launcher : "");
	if (o->slower_than)
		rk_buf_printf(text, "%a %a %u\n", o->slower_than, o->confidence, o->max_pairs);
	add_words(text, &o->code);
	add_words(text, &o->links);
	add_words(text, &o->passed);
	for (char **word = o->command; *word; word++)
		rk_buf_add(text, *word, strlen(*word) + 1);
	for (size_t i = 1; i < o->passed.list.count; i++)
		if (rk_streq(o->passed.list.items[i - 1], "--rules") &&
		    rk_read_file(text, o->passed.list.items[i], NULL) < 0)
			text->failed = true;
	RK_EACH(member, &o->reference->members)
		add_contents(text, rk_trace_descriptor(member->trace));
}

/* The trees depend only on the repository, and on how it is built. */
static int identify(struct identity *identity, const struct rk_hunt *h)
{
	const char *build = h->options->build;
	struct rk_buf text = {0};
	int rc = 0;

	rk_buf_printf(&text, "%s\n%s\n", git_repository_path(h->repo), build ? build : "");
	identity->trees = rk_hash_bytes(text.data, text.size).low;
	add_search(&text, h);
	identity->results = rk_hash_bytes(text.data, text.size).low;
	if (text.failed)
		rc = rk_fail(h->err, RK_EIO,
			     "cannot read the trace or the rules, or memory ran out");
	rk_buf_free(&text);
	return rc;
}

static struct rk_path default_folder(struct identity identity)
{
	const char *cache = getenv("XDG_CACHE_HOME");
	const char *home = getenv("HOME");
	struct rk_path base = rk_has_text(cache) ? rk_path_of("%s", cache)
						 : rk_path_of("%s/.cache", home ? home : ".");

	return rk_path_of("%s/rekern/bisect-%08" PRIx64, base.text, identity.trees >> 32);
}

/* Things in it get removed, so it must not be anybody else's. */
static bool is_ours_or_empty(const char *folder)
{
	DIR *listing = opendir(folder);
	unsigned entries = 0;

	while (listing && readdir(listing))
		entries++;
	if (listing)
		closedir(listing);
	return entries <= 2 || access(rk_path_of("%s/" MARKER, folder).text, F_OK) == 0;
}

static int lock_folder(struct rk_hunt *h, struct identity identity)
{
	struct rk_path folder =
		h->options->work ? rk_path_of("%s", h->options->work) : default_folder(identity);
	char *work = h->result->work.text;

	if (!rk_make_folder(folder.text) || !realpath(folder.text, work))
		return rk_fail(h->err, RK_EIO, "cannot make %s: %s. Name another with --work",
			       folder.text, strerror(errno));
	if (!is_ours_or_empty(work))
		return rk_fail(h->err, RK_EINVALID,
			       "%s holds other files. Give --work a new folder", work);
	if ((h->lock = open(rk_path_of("%s/" MARKER, work).text, O_RDWR | O_CREAT | O_CLOEXEC,
			    0666)) < 0)
		return rk_fail(h->err, RK_EIO, "cannot write in %s: %s", work, strerror(errno));
	if (flock(h->lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return rk_fail(h->err, RK_EINVALID,
			       "another search is using %s. Give --work another folder", work);
	return 0;
}

static void remove_trees(const char *work)
{
	for (unsigned i = 0; i < RK_MAX_JOBS; i++)
		rk_remove_folder(rk_path_of("%s/tree%u", work, i).text);
	rk_remove_folder(rk_path_of("%s/" RK_GOOD_TREE, work).text);
}

int rk_open_work(struct rk_hunt *h)
{
	static const char *const folders[] = {"results", "logs", "caches", "evidence"};
	const char *work = h->result->work.text;
	struct identity last = {0};
	struct identity own;
	int rc;

	if ((rc = identify(&own, h)) < 0 || (rc = lock_folder(h, own)) < 0)
		return rc;
	rk_read_at(h->lock, &last, sizeof last, 0);
	if (last.trees != own.trees)
		remove_trees(work);
	if (last.results == own.results)
		h->options->say("resuming the search in %s", work);
	for (size_t i = 0; i < RK_COUNT(folders); i++) {
		struct rk_path path = rk_path_of("%s/%s", work, folders[i]);

		if (last.results != own.results)
			rk_remove_folder(path.text);
		if (!rk_make_folder(path.text))
			return rk_fail(h->err, RK_EIO, "cannot make %s: %s", path.text,
				       strerror(errno));
	}
	if (pwrite(h->lock, &own, sizeof own, 0) != sizeof own)
		return rk_fail(h->err, RK_EIO, "cannot write in %s: %s", work, strerror(errno));
	return 0;
}

void rk_finish_work(struct rk_hunt *h)
{
	if (ftruncate(h->lock, offsetof(struct identity, results)) == 0)
		rk_remove_folder(rk_path_of("%s/caches", h->result->work.text).text);
}

struct rk_path rk_result_path(const struct rk_hunt *h, struct rk_attempt attempt)
{
	return rk_path_of("%s/results/%s.%s.%u", h->result->work.text, rk_id_text(&attempt.id).text,
			  rk_test_verb(h->options, attempt.uses_code), attempt.number);
}

struct rk_path rk_log_path(const struct rk_bisection *result, const git_oid *id)
{
	return rk_path_of("%s/logs/%s.log", result->work.text, rk_short_id(id).text);
}

/* With the ends on this line, git would stop at a merge base before it had read the rest. */
static void add_start(struct rk_buf *log, const struct rk_hunt *h)
{
	rk_buf_printf(log, "git bisect start%s%s",
		      h->options->seeks_fix ? " '--term-old=broken' '--term-new=fixed'" : "",
		      h->options->range.first_parent ? " '--first-parent'" : "");
	if (h->options->range.paths.list.count)
		rk_buf_printf(log, " '--'");
	RK_EACH(path, &h->options->range.paths.list) {
		rk_buf_printf(log, " '");
		for (const char *at = *path; *at; at++)
			rk_buf_printf(log, *at == '\'' ? "'\\''" : "%c", *at);
		rk_buf_printf(log, "'");
	}
	rk_buf_printf(log, "\n");
}

/* git takes the last new commit for the oldest one, so they go from the newest down. */
static void add_results(struct rk_buf *log, const struct rk_hunt *h)
{
	const char *const terms[2][2] = {{"good", "bad"}, {"fixed", "broken"}};
	bool seeks_fix = h->options->seeks_fix;

	RK_EACH(base, &h->range.bases.list)
		rk_buf_printf(log, "git bisect %s %s\n", terms[seeks_fix][seeks_fix],
			      rk_id_text(base).text);
	for (size_t i = h->search.nodes.count; i-- > 0;) {
		const struct rk_node *node = &h->search.nodes.items[i];
		bool is_known = node->fails + node->passes || node->weight > 1 - 1e-9;
		bool is_faulty = node->fails || rk_chance_of_fault(&h->search, i) > 0.5;

		if (is_known || node->is_skipped)
			rk_buf_printf(log, "git bisect %s %s\n",
				      is_known ? terms[seeks_fix][is_faulty] : "skip",
				      rk_id_text(&h->range.ids.list.items[i]).text);
	}
}

/* git wants each merge base tested, and does not see that a later result has settled one. */
static void add_parents_of_culprit(struct rk_buf *log, const struct rk_hunt *h)
{
	const char *term = h->options->seeks_fix ? "broken" : "good";

	RK_EACH(node, &h->search.nodes) {
		if (node->weight <= 0.5)
			continue;
		RK_EACH(parent, &node->parents)
			rk_buf_printf(log, "git bisect %s %s\n", term,
				      rk_id_text(&h->range.ids.list.items[*parent]).text);
		RK_EACH(fork, &h->range.forks)
			if (&h->search.nodes.items[fork->child] == node)
				rk_buf_printf(log, "git bisect %s %s\n", term,
					      rk_id_text(&fork->id).text);
	}
}

int rk_write_git_log(const struct rk_hunt *h)
{
	struct rk_path path = rk_path_of("%s/git-bisect.log", h->result->work.text);
	struct rk_buf log = {0};
	int rc;

	add_start(&log, h);
	add_results(&log, h);
	add_parents_of_culprit(&log, h);
	rc = log.failed ? rk_no_memory(h->err)
			: rk_replace_file(path.text, rk_buf_text(&log), h->err);
	rk_buf_free(&log);
	return rc;
}
