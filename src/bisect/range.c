/* libgit2 before 1.7 cannot walk a shallow clone, so the parents are followed here. */
#include "bisect/range.h"

#include "base/map.h"
#include "base/text.h"
#include "base/util.h"

enum {
	VISITING = 1,
	FIRST_NODE
};

struct reader {
	git_repository *repo;
	const struct rk_range_options *options;
	struct rk_commit_range *range;
	struct rk_search *search;
	struct rk_map old;	 /* the old end and its ancestors */
	struct rk_map numbers;	 /* of the nodes, plus FIRST_NODE */
	struct rk_commits edges; /* old commits that are parents of new ones */
	bool is_cut;		 /* a new commit lacks its parent */
	struct rk_error *err;
};

struct rk_id_text rk_id_text(const git_oid *id)
{
	struct rk_id_text text;

	git_oid_tostr(text.text, sizeof text.text, id);
	return text;
}

struct rk_id_text rk_short_id(const git_oid *id)
{
	struct rk_id_text text = rk_id_text(id);

	text.text[10] = '\0';
	return text;
}

int rk_git_fail(struct rk_error *err, const char *what)
{
	const git_error *last = git_error_last();

	return rk_fail(err, RK_EIO, "%s: %s", what,
		       last ? last->message : "libgit2 gives no reason");
}

static struct rk_hash key_of(const git_oid *id)
{
	return rk_key(rk_load(id->id, 8), rk_load(id->id + 8, 8));
}

static int resolve(git_oid *id, git_repository *repo, const char *name, struct rk_error *err)
{
	git_object *named = NULL;
	git_object *commit = NULL;
	bool found = git_revparse_single(&named, repo, name) == 0 &&
		     git_object_peel(&commit, named, GIT_OBJECT_COMMIT) == 0;

	if (found)
		*id = *git_object_id(commit);
	git_object_free(commit);
	git_object_free(named);
	if (found)
		return 0;
	return rk_fail(
		err, RK_ENOTFOUND, "'%s' names no commit in %s. %s", name,
		git_repository_path(repo),
		git_repository_is_shallow(repo)
			? "This clone is shallow; 'git fetch --unshallow --tags' completes it"
			: "Check the name, or fetch it");
}

/* `*commit` is NULL when the clone lacks it, as a shallow one may. */
static int look_up(git_commit **commit, const struct reader *r, const git_oid *id)
{
	int rc = git_commit_lookup(commit, r->repo, id);

	if (rc == 0)
		return 0;
	*commit = NULL;
	if (rc == GIT_ENOTFOUND)
		return 0;
	return rk_git_fail(r->err,
			   rk_path_of("cannot read the commit %s", rk_id_text(id).text).text);
}

static bool add_parents(struct rk_commits *commits, const git_commit *commit)
{
	for (unsigned i = 0; i < git_commit_parentcount(commit); i++)
		if (!rk_vec_push(&commits->list, *git_commit_parent_id(commit, i)))
			return false;
	return true;
}

/* Adds the commits in `pending` and their ancestors to `marked`, and empties it. */
static int mark_ancestors(struct rk_map *marked, struct rk_commits *pending, struct reader *r)
{
	int rc = 0;

	while (rc == 0 && pending->list.count) {
		git_oid id = pending->list.items[--pending->list.count];
		git_commit *commit;

		if (rk_map_get(marked, key_of(&id)) || (rc = look_up(&commit, r, &id)) < 0 ||
		    !commit)
			continue;
		if (!rk_map_put(marked, key_of(&id), 1) || !add_parents(pending, commit))
			rc = rk_no_memory(r->err);
		git_commit_free(commit);
	}
	rk_vec_free(&pending->list);
	return rc;
}

static unsigned parents_of(const struct reader *r, const git_commit *commit)
{
	return RK_MIN(git_commit_parentcount(commit), r->options->first_parent ? 1 : UINT32_MAX);
}

static bool differs_from(const struct reader *r, const git_commit *commit, unsigned parent_number)
{
	git_diff_options options = GIT_DIFF_OPTIONS_INIT;
	git_tree *trees[2] = {NULL};
	git_commit *parent = NULL;
	git_diff *diff = NULL;
	bool differs;

	options.pathspec =
		(git_strarray){(char **)r->options->paths.list.items, r->options->paths.list.count};
	if (git_commit_parent(&parent, commit, parent_number) == 0)
		git_commit_tree(&trees[0], parent);
	differs = git_commit_tree(&trees[1], commit) < 0 ||
		  git_diff_tree_to_tree(&diff, r->repo, trees[0], trees[1], &options) < 0 ||
		  git_diff_num_deltas(diff) > 0;
	git_diff_free(diff);
	git_tree_free(trees[0]);
	git_tree_free(trees[1]);
	git_commit_free(parent);
	return differs;
}

/* As in git, a merge touches the paths only if it differs there from every parent. */
static bool touches_paths(const struct reader *r, const git_commit *commit)
{
	for (unsigned i = 0; r->options->paths.list.count && i < RK_MAX(parents_of(r, commit), 1);
	     i++)
		if (!differs_from(r, commit, i))
			return false;
	return true;
}

static bool add_node(struct reader *r, const git_commit *commit)
{
	struct rk_node node = {.is_suspect = touches_paths(r, commit)};
	bool ok = true;

	for (unsigned i = 0; ok && i < parents_of(r, commit); i++) {
		const git_oid *parent = git_commit_parent_id(commit, i);
		uint64_t number = rk_map_get(&r->numbers, key_of(parent));

		if (rk_map_get(&r->old, key_of(parent)))
			ok = rk_vec_push(&r->edges.list, *parent) &&
			     rk_vec_push(&r->range->forks,
					 (struct rk_fork){r->search->nodes.count, *parent});
		else if (number >= FIRST_NODE)
			ok = rk_vec_push(&node.parents, number - FIRST_NODE);
	}
	ok = ok &&
	     rk_map_put(&r->numbers, key_of(git_commit_id(commit)),
			r->search->nodes.count + FIRST_NODE) &&
	     rk_vec_push(&r->range->ids.list, *git_commit_id(commit)) &&
	     rk_vec_push(&r->search->nodes, node);
	if (!ok)
		rk_vec_free(&node.parents);
	return ok;
}

/* A commit stays on the stack until its parents are done. */
static int add_new_commits(struct reader *r, git_oid new_end)
{
	struct rk_commits stack = {0};
	bool ok = rk_vec_push(&stack.list, new_end);
	int rc = 0;

	while (ok && stack.list.count) {
		git_oid id = stack.list.items[stack.list.count - 1];
		uint64_t state = rk_map_get(&r->numbers, key_of(&id));
		git_commit *commit = NULL;

		if (state >= FIRST_NODE || rk_map_get(&r->old, key_of(&id))) {
			stack.list.count--;
		} else if ((rc = look_up(&commit, r, &id)) < 0) {
			break;
		} else if (!commit) {
			r->is_cut = true;
			stack.list.count--;
		} else if (state == VISITING) {
			ok = add_node(r, commit);
		} else {
			ok = rk_map_put(&r->numbers, key_of(&id), VISITING);
			for (unsigned i = parents_of(r, commit); ok && i-- > 0;)
				ok = rk_vec_push(&stack.list, *git_commit_parent_id(commit, i));
		}
		git_commit_free(commit);
	}
	rk_vec_free(&stack.list);
	return ok ? rc : rk_no_memory(r->err);
}

/* The edges that are no ancestors of other edges. */
static int find_bases(struct reader *r, const git_oid *old_end)
{
	struct rk_commits parents = {0};
	struct rk_map below = {0};
	bool ok = true;
	int rc = 0;

	RK_EACH(edge, &r->edges.list)
		if (git_oid_equal(edge, old_end))
			return 0;
	RK_EACH(edge, &r->edges.list) {
		git_commit *commit = NULL;

		if (rc == 0 && (rc = look_up(&commit, r, edge)) == 0 && commit)
			ok = ok && add_parents(&parents, commit);
		git_commit_free(commit);
	}
	if (rc == 0)
		rc = mark_ancestors(&below, &parents, r);
	rk_vec_free(&parents.list);
	RK_EACH(edge, &r->edges.list)
		if (!rk_map_get(&below, key_of(edge)))
			ok = ok && rk_map_put(&below, key_of(edge), 1) &&
			     rk_vec_push(&r->range->bases.list, *edge);
	rk_map_free(&below);
	return ok ? rc : rk_no_memory(r->err);
}

static int check_range(const struct reader *r)
{
	const struct rk_range_options *o = r->options;
	bool has_suspect = false;

	RK_EACH(node, &r->search->nodes)
		has_suspect |= node->is_suspect;
	if (r->search->nodes.count == 1)
		return rk_fail(r->err, RK_EINVALID,
			       "'%s' has no commit that '%s' lacks. Swap them, or %s --fixed, "
			       "which looks for the commit that ended a fault",
			       o->new_end, o->old_end, r->search->seeks_fix ? "drop" : "add");
	if (r->is_cut)
		return rk_fail(r->err, RK_ENOTFOUND,
			       "this clone lacks some commits between '%s' and '%s'. 'git fetch "
			       "--unshallow' gets them",
			       o->old_end, o->new_end);
	if (!r->edges.list.count)
		return rk_fail(r->err, RK_EINVALID, "'%s' and '%s' have no history in common",
			       o->old_end, o->new_end);
	if (!has_suspect)
		return rk_fail(r->err, RK_EINVALID,
			       "no commit in the range touches --path, which starts at the top of "
			       "the repository");
	return 0;
}

static int read_range(struct reader *r)
{
	struct rk_commits pending = {0};
	git_oid old_end;
	git_oid new_end;
	int rc;

	if ((rc = resolve(&old_end, r->repo, r->options->old_end, r->err)) < 0 ||
	    (rc = resolve(&new_end, r->repo, r->options->new_end, r->err)) < 0)
		return rc;
	if (!rk_vec_push(&r->range->ids.list, old_end) ||
	    !rk_vec_push(&r->search->nodes, (struct rk_node){0}) ||
	    !rk_vec_push(&pending.list, old_end))
		return rk_no_memory(r->err);
	if ((rc = mark_ancestors(&r->old, &pending, r)) < 0 ||
	    (rc = add_new_commits(r, new_end)) < 0 || (rc = check_range(r)) < 0)
		return rc;
	return find_bases(r, &old_end);
}

int rk_read_range(struct rk_commit_range *range, struct rk_search *search, git_repository *repo,
		  const struct rk_range_options *options, struct rk_error *err)
{
	struct reader r = {repo, options, range, search, .err = err};
	int rc = read_range(&r);

	rk_map_free(&r.old);
	rk_map_free(&r.numbers);
	rk_vec_free(&r.edges.list);
	return rc;
}

bool rk_is_start(const struct rk_commit_range *range, const git_oid *id)
{
	RK_EACH(base, &range->bases.list)
		if (git_oid_equal(base, id))
			return true;
	return git_oid_equal(range->ids.list.items, id);
}

void rk_leave_out_old_branches(const struct rk_commit_range *range, struct rk_search *search)
{
	RK_EACH(node, &search->nodes)
		node->is_left_out = node > search->nodes.items;
	RK_EACH(fork, &range->forks)
		if (rk_is_start(range, &fork->id))
			search->nodes.items[fork->child].is_left_out = false;
	RK_EACH(node, &search->nodes) {
		RK_EACH(parent, &node->parents)
			node->is_left_out &= search->nodes.items[*parent].is_left_out;
		node->is_suspect &= !node->is_left_out;
	}
}

void rk_commit_range_free(struct rk_commit_range *range)
{
	rk_vec_free(&range->ids.list);
	rk_vec_free(&range->bases.list);
	rk_vec_free(&range->forks);
}
