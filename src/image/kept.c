#include "image/kept.h"

#include "base/io.h"
#include "base/text.h"
#include "image/cubin.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Triton names its files after the kernel, and cuts the name to this length. */
#define TRITON_NAME_LENGTH 150

/* Without the padding that a fatbin or a reader of files may have added. */
static struct rk_hash hash_of(const uint8_t *cubin, size_t size)
{
	return rk_hash_bytes(cubin, rk_cubin_size(cubin, size));
}

static bool kept_path(struct rk_path *path, const uint8_t *cubin, size_t size)
{
	const char *folder = getenv(RK_KEPT_PTX_VARIABLE);
	struct rk_hash hash;

	if (!folder || !rk_cubin_arch(cubin, size))
		return false;
	hash = hash_of(cubin, size);
	*path = rk_path_of("%s/%016" PRIx64 "%016" PRIx64 ".ptx", folder, hash.high, hash.low);
	return true;
}

/* Several ranks may compile the same kernel at once, so each writes a draft of its own. */
void rk_keep_ptx(const uint8_t *cubin, size_t size, const char *ptx)
{
	struct rk_path draft;
	struct rk_path path;
	int fd;

	if (!kept_path(&path, cubin, size) || !rk_may_grow_to(strlen(ptx)))
		return;
	draft = rk_path_of("%s.XXXXXX", path.text);
	if ((fd = mkostemp(draft.text, O_CLOEXEC)) < 0)
		return;
	if (!rk_write_all(fd, ptx, strlen(ptx)) || rename(draft.text, path.text) < 0)
		unlink(draft.text);
	close(fd);
}

static bool read_or_clear(struct rk_buf *out, struct rk_path path)
{
	if (rk_read_file(out, path.text, NULL) == 0)
		return true;
	rk_buf_clear(out);
	return false;
}

bool rk_read_kept_ptx(struct rk_buf *out, const struct rk_buf *cubin)
{
	struct rk_path path;

	return kept_path(&path, cubin->data, cubin->size) && read_or_clear(out, path);
}

static struct rk_path triton_cache(void)
{
	const char *folder = getenv("TRITON_CACHE_DIR");
	const char *home = getenv("TRITON_HOME") ? getenv("TRITON_HOME") : getenv("HOME");

	return folder ? rk_path_of("%s", folder) : rk_path_of("%s/.triton/cache", home ? home : "");
}

/* Stops at a second kernel. */
static bool note_only_kernel(void *data, const char *name)
{
	const char **only = data;
	bool is_first = !*only;

	*only = name;
	return is_first;
}

static bool holds_cubin(struct rk_path path, struct rk_hash hash)
{
	struct rk_buf file = {0};
	bool is_same =
		read_or_clear(&file, path) && rk_hash_equal(hash_of(file.data, file.size), hash);

	rk_buf_free(&file);
	return is_same;
}

/* The cache has a folder for each compilation, and each of its cubins has one kernel. */
bool rk_read_triton_ptx(struct rk_buf *out, const struct rk_buf *cubin)
{
	struct rk_path cache = triton_cache();
	const char *kernel = NULL;
	bool found = false;
	struct rk_hash hash;
	DIR *folders;

	if (!rk_cubin_each_kernel(cubin->data, cubin->size, note_only_kernel, &kernel) || !kernel ||
	    strchr(kernel, '/') || !(folders = opendir(cache.text)))
		return false;
	hash = hash_of(cubin->data, cubin->size);
	for (const struct dirent *folder; !found && (folder = readdir(folders));) {
		struct rk_path stem = rk_path_of("%s/%s/%.*s", cache.text, folder->d_name,
						 TRITON_NAME_LENGTH, kernel);

		found = holds_cubin(rk_path_of("%s.cubin", stem.text), hash) &&
			read_or_clear(out, rk_path_of("%s.ptx", stem.text));
	}
	closedir(folders);
	return found;
}
