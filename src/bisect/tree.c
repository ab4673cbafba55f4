#include "bisect/tree.h"

#include "base/io.h"
#include "base/util.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUBMODULE "submodule."
#define PATH_KEY ".path"

struct checkout {
	const char *folder;
	git_repository *source;
	git_repository *own;
	git_tree *tree;
	struct rk_error *err;
};

bool rk_make_folder(const char *path)
{
	struct rk_path part = rk_path_of("%s/", path);

	for (char *end = part.text; (end = strchr(end + 1, '/')); *end = '/') {
		*end = '\0';
		if (mkdir(part.text, 0777) < 0 && errno != EEXIST)
			return false;
	}
	return true;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	remove(path);
	return 0;
}

void rk_remove_folder(const char *path)
{
	nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static int write_own_file(const struct checkout *c, const char *name, const char *text)
{
	return rk_replace_file(rk_path_of("%s/.git/%s", c->folder, name).text, text, c->err);
}

/* Builds ask `git describe` for their version. */
static int add_tag(const char *name, git_oid *id, void *data)
{
	rk_buf_printf(data, "%s %s\n", rk_id_text(id).text, name);
	return 0;
}

static int open_own(struct checkout *c)
{
	const char *common = git_repository_commondir(c->source);
	struct rk_buf shallow = {0};
	struct rk_buf tags = {0};
	git_repository *made;
	int rc;

	if (git_repository_init(&made, c->folder, false) < 0)
		return rk_git_fail(c->err, "cannot make the tree to build in");
	git_repository_free(made);
	git_tag_foreach(c->source, add_tag, &tags);
	rc = write_own_file(c, "objects/info/alternates", rk_path_of("%sobjects\n", common).text);
	if (rc == 0)
		rc = tags.failed ? rk_no_memory(c->err)
				 : write_own_file(c, "packed-refs", rk_buf_text(&tags));
	if (rc == 0 && rk_read_file(&shallow, rk_path_of("%sshallow", common).text, NULL) == 0)
		rc = write_own_file(c, "shallow", rk_buf_text(&shallow));
	if (rc == 0 &&
	    git_repository_open_ext(&c->own, c->folder, GIT_REPOSITORY_OPEN_NO_SEARCH, NULL) < 0)
		rc = rk_git_fail(c->err, "cannot open the tree to build in");
	rk_buf_free(&shallow);
	rk_buf_free(&tags);
	return rc;
}

/* By its name, since it may have moved. An older clone has it only in the work tree. */
static git_repository *open_submodule(git_repository *source, const char *name, const char *path)
{
	const char *work = git_repository_workdir(source);
	struct rk_path places[] = {
		rk_path_of("%smodules/%s", git_repository_path(source), name),
		rk_path_of("%smodules/%s", git_repository_commondir(source), name),
		rk_path_of("%s%s", work ? work : git_repository_path(source), path)};
	git_repository *repo = NULL;

	for (size_t i = 0; !repo && i < RK_COUNT(places); i++)
		git_repository_open_ext(&repo, places[i].text, GIT_REPOSITORY_OPEN_NO_SEARCH, NULL);
	return repo;
}

/* One that the user has not cloned may not be needed, so the build decides. */
static int check_out_submodule(const git_config_entry *entry, void *data)
{
	const struct checkout *c = data;
	struct rk_path name =
		rk_path_of("%.*s", (int)(strlen(entry->name) - strlen(SUBMODULE PATH_KEY)),
			   entry->name + strlen(SUBMODULE));
	git_tree_entry *link = NULL;
	git_repository *source;
	int rc = 0;

	if (!entry->value || git_tree_entry_bypath(&link, c->tree, entry->value) < 0)
		return 0;
	source = git_tree_entry_type(link) == GIT_OBJECT_COMMIT
			 ? open_submodule(c->source, name.text, entry->value)
			 : NULL;
	if (source)
		rc = rk_check_out(rk_path_of("%s/%s", c->folder, entry->value).text, source,
				  git_tree_entry_id(link), c->err);
	if (rc == RK_ENOTFOUND)
		rk_error_set(c->err, "the submodule %s lacks %s; fetch it there", entry->value,
			     rk_id_text(git_tree_entry_id(link)).text);
	git_repository_free(source);
	git_tree_entry_free(link);
	return rc;
}

static int check_out_submodules(struct checkout *c)
{
	struct rk_path list = rk_path_of("%s/.gitmodules", c->folder);
	git_config *config;
	int rc;

	if (access(list.text, F_OK) < 0 || git_config_open_ondisk(&config, list.text) < 0)
		return 0;
	rc = git_config_foreach_match(config, "^submodule\\..*\\.path$", check_out_submodule, c);
	git_config_free(config);
	return rc;
}

int rk_check_out(const char *folder, git_repository *source, const git_oid *commit,
		 struct rk_error *err)
{
	git_checkout_options options = GIT_CHECKOUT_OPTIONS_INIT;
	struct checkout c = {folder, source, .err = err};
	git_commit *target = NULL;
	int rc = open_own(&c);

	options.checkout_strategy = GIT_CHECKOUT_FORCE;
	if (rc == 0 &&
	    (git_commit_lookup(&target, c.own, commit) < 0 || git_commit_tree(&c.tree, target) < 0))
		rc = rk_fail(err, RK_ENOTFOUND, "the repository lacks %s", rk_id_text(commit).text);
	if (rc == 0 && (git_checkout_tree(c.own, (git_object *)c.tree, &options) < 0 ||
			git_repository_set_head_detached(c.own, commit) < 0))
		rc = rk_git_fail(
			err,
			"cannot check it out; a partial clone needs all of its objects fetched");
	if (rc == 0)
		rc = check_out_submodules(&c);
	git_tree_free(c.tree);
	git_commit_free(target);
	git_repository_free(c.own);
	return rc;
}
