/* What is shown of a commit: who wrote it, and what it did to the kernel. */
#include "bisect/hunt.h"

#include "image/signature.h"

#include <time.h>

enum side {
	BEFORE,
	AFTER,
	SIDES
};

struct reading {
	struct rk_hunt *h;
	struct rk_commit_facts *facts;
	git_tree *trees[SIDES];
	git_diff *diff;
	struct rk_sources sources[SIDES];
	enum side side; /* that is being read */
	struct rk_path kernel;
};

static bool is_changed(const struct reading *r, const char *path)
{
	RK_EACH(file, &r->facts->files.list)
		if (rk_streq(*file, path))
			return true;
	return false;
}

/* The kernel may be in a file that did not change, and use one that did. */
static int read_file(const char *folder, const git_tree_entry *entry, void *data)
{
	struct reading *r = data;
	struct rk_path path = rk_path_of("%s%s", folder, git_tree_entry_name(entry));
	git_blob *blob;

	if (!rk_is_source_file(path.text) ||
	    git_blob_lookup(&blob, r->h->repo, git_tree_entry_id(entry)) < 0)
		return 0;
	if (is_changed(r, path.text) || memmem(git_blob_rawcontent(blob), git_blob_rawsize(blob),
					       r->kernel.text, strlen(r->kernel.text)))
		rk_add_source(&r->sources[r->side], path.text, git_blob_rawcontent(blob),
			      git_blob_rawsize(blob));
	git_blob_free(blob);
	return 0;
}

/* A line that names the kernel may be its launch. */
static bool touches_kernel(const struct reading *r, const git_diff_delta *delta,
			   const git_diff_line *line)
{
	if (line->origin != GIT_DIFF_LINE_ADDITION && line->origin != GIT_DIFF_LINE_DELETION)
		return false;
	if (rk_is_source_file(delta->new_file.path) && r->kernel.text[0] &&
	    memmem(line->content, line->content_len, r->kernel.text, strlen(r->kernel.text)))
		return true;
	if (line->origin == GIT_DIFF_LINE_ADDITION)
		return rk_is_line_used(&r->sources[AFTER], delta->new_file.path, line->new_lineno);
	return rk_is_line_used(&r->sources[BEFORE], delta->old_file.path, line->old_lineno);
}

static void read_hunk(struct reading *r, git_patch *patch, size_t number)
{
	const git_diff_delta *delta = git_patch_get_delta(patch);
	struct rk_bisection *b = r->h->result;
	struct rk_buf text = {0};
	const git_diff_hunk *hunk;
	const git_diff_line *line;
	bool is_wanted = false;
	size_t lines;

	if (git_patch_get_hunk(&hunk, &lines, patch, number) < 0)
		return;
	rk_buf_printf(&text, "%s %.*s", delta->new_file.path, (int)hunk->header_len, hunk->header);
	for (size_t i = 0; i < lines && git_patch_get_line_in_hunk(&line, patch, number, i) == 0;
	     i++) {
		is_wanted |= touches_kernel(r, delta, line);
		if (strchr(" +-", line->origin))
			rk_buf_printf(&text, "%c%.*s\n", line->origin,
				      (int)(line->content_len -
					    (line->content_len &&
					     line->content[line->content_len - 1] == '\n')),
				      line->content);
	}
	if (is_wanted)
		b->arena.failed |=
			!rk_vec_push(&r->facts->hunks.list, rk_keep(b, rk_buf_text(&text)));
	b->arena.failed |= text.failed;
	rk_buf_free(&text);
}

static void read_changes(struct reading *r)
{
	struct rk_bisection *b = r->h->result;
	size_t count = git_diff_num_deltas(r->diff);

	for (size_t i = 0; i < count; i++)
		b->arena.failed |=
			!rk_vec_push(&r->facts->files.list,
				     rk_keep(b, git_diff_get_delta(r->diff, i)->new_file.path));
	for (r->side = BEFORE; r->side < SIDES && r->kernel.text[0]; r->side++) {
		if (r->trees[r->side])
			git_tree_walk(r->trees[r->side], GIT_TREEWALK_PRE, read_file, r);
		rk_mark_used(&r->sources[r->side], r->kernel.text);
	}
	for (size_t i = 0; i < count; i++) {
		git_patch *patch = NULL;

		git_patch_from_diff(&patch, r->diff, i);
		for (size_t k = 0; patch && k < git_patch_num_hunks(patch); k++)
			read_hunk(r, patch, k);
		git_patch_free(patch);
	}
}

/* A merge is compared with its first parent. */
static int describe_changes(struct rk_commit_facts *facts, struct rk_hunt *h,
			    const git_commit *commit)
{
	size_t length;
	const char *name = rk_signature_name(h->result->fault.name, &length);
	struct reading r = {h, facts, .kernel = rk_path_of("%.*s", (int)length, name)};
	git_commit *parent = NULL;
	int rc = 0;

	if (git_commit_parent(&parent, commit, 0) == 0)
		git_commit_tree(&r.trees[BEFORE], parent);
	if (git_commit_tree(&r.trees[AFTER], commit) < 0 ||
	    git_diff_tree_to_tree(&r.diff, h->repo, r.trees[BEFORE], r.trees[AFTER], NULL) < 0)
		rc = rk_git_fail(h->err, "cannot read the changes of the commit");
	else
		read_changes(&r);
	for (enum side side = BEFORE; side < SIDES; side++) {
		h->result->arena.failed |= r.sources[side].arena.failed;
		rk_sources_free(&r.sources[side]);
		git_tree_free(r.trees[side]);
	}
	git_diff_free(r.diff);
	git_commit_free(parent);
	return rc;
}

int rk_describe_commit(struct rk_commit_facts *facts, struct rk_hunt *h, const git_oid *id,
		       bool in_full)
{
	const git_signature *author;
	git_commit *commit;
	char date[32];
	time_t local;
	int rc;

	if (git_commit_lookup(&commit, h->repo, id) < 0)
		return rk_git_fail(h->err, "cannot read the commit");
	author = git_commit_author(commit);
	local = author->when.time + 60L * author->when.offset;
	if (!gmtime(&local) || !strftime(date, sizeof date, "%F", gmtime(&local)))
		date[0] = '\0';
	*facts = (struct rk_commit_facts){
		*id, rk_keep(h->result, rk_path_of("%s <%s>", author->name, author->email).text),
		rk_keep(h->result, date), rk_keep(h->result, git_commit_summary(commit))};
	rc = in_full ? describe_changes(facts, h, commit) : 0;
	git_commit_free(commit);
	return rc;
}
