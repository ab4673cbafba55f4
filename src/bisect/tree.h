/* The separate tree in which commits are built. */
#ifndef RK_BISECT_TREE_H
#define RK_BISECT_TREE_H

#include "base/text.h"
#include "bisect/range.h"

/* With its parents. False with errno set. */
bool rk_make_folder(const char *path);
/* It follows no link. */
void rk_remove_folder(const char *path);

/*
 * Makes `folder` a checkout of the commit, with its submodules. It is a repository of its own,
 * which borrows the objects of `source`. Only files that differ are written, and build products
 * stay.
 */
int rk_check_out(const char *folder, git_repository *source, const git_oid *commit,
		 struct rk_error *err);

#endif
