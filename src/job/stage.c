#include "job/stage.h"

#include "base/buf.h"
#include "base/text.h"
#include "base/util.h"
#include "image/kept.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define DRIVER "libcuda.so.1"
#define DRIVER_ALIAS "libcuda.so"
#define COMPILERS "librekern-compilers.so"
#define KEPT_PTX "ptx"
#define RUNTIME_11 "libcudart.so.11.0"
#define RUNTIME_12 "libcudart.so.12"
#define RUNTIME_13 "libcudart.so.13"

static const char *const runtimes[] = {RUNTIME_11, RUNTIME_12, RUNTIME_13};
static const char *const variables[RK_STAGE_VARIABLES] = {
	"LD_PRELOAD",	    "LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES", RK_CPU_DEVICE_VARIABLE,
	"PYTHONUNBUFFERED", "PYTHONPATH",      RK_KEPT_PTX_VARIABLE,   "CUPY_CACHE_IN_MEMORY"};

struct rk_path rk_stage_path(const struct rk_stage *stage, const char *name)
{
	struct rk_path path;

	snprintf(path.text, sizeof path.text, "%s/%s", stage->folder, name);
	return path;
}

static int make_folder(struct rk_stage *stage, struct rk_error *err)
{
	const char *parent = getenv("TMPDIR");

	/* The loader splits its lists at spaces and colons. */
	if (!parent || parent[0] != '/' || strpbrk(parent, " :;$") || strlen(parent) > PATH_MAX / 4)
		parent = "/tmp";
	snprintf(stage->folder, sizeof stage->folder, "%s/rekern-XXXXXX", parent);
	if (mkdtemp(stage->folder))
		return 0;
	stage->folder[0] = '\0';
	return rk_fail(err, RK_EIO,
		       "cannot make a folder in %s: %s. Set TMPDIR to one that is writable", parent,
		       strerror(errno));
}

static int set_list(const char *variable, const char *first, const char *second,
		    struct rk_error *err)
{
	bool both = first && first[0] && second && second[0];
	struct rk_buf list = {0};
	int rc = 0;

	rk_buf_printf(&list, "%s%s%s", first ? first : "", both ? ":" : "", second ? second : "");
	if (list.failed || setenv(variable, rk_buf_text(&list), true) < 0)
		rc = rk_no_memory(err);
	rk_buf_free(&list);
	return rc;
}

static int link_to(const struct rk_stage *stage, const char *name, const char *file,
		   struct rk_error *err)
{
	if (symlink(file, rk_stage_path(stage, name).text) < 0)
		return rk_fail(err, RK_EIO, "cannot make a link in %s: %s", stage->folder,
			       strerror(errno));
	return 0;
}

static int link_own(const struct rk_stage *stage, const char *folder, const char *name,
		    struct rk_error *err)
{
	struct rk_path library;
	struct rk_label own;
	int rc;

	snprintf(own.text, sizeof own.text, "%s/%s", folder, name);
	if ((rc = rk_own_library(&library, own.text, err)) < 0)
		return rc;
	return link_to(stage, name, library.text, err);
}

/* After the user's own preloads, since a sanitizer's runtime must come first. */
static int preload(const struct rk_stage *stage, const char *name, struct rk_error *err)
{
	return set_list("LD_PRELOAD", getenv("LD_PRELOAD"), rk_stage_path(stage, name).text, err);
}

static int make_ptx_folder(const struct rk_stage *stage, struct rk_error *err)
{
	struct rk_path path = rk_stage_path(stage, KEPT_PTX);

	if (mkdir(path.text, 0700) < 0)
		return rk_fail(err, RK_EIO, "cannot make %s: %s", path.text, strerror(errno));
	return 0;
}

static void remove_ptx_folder(const struct rk_stage *stage)
{
	struct rk_path path = rk_stage_path(stage, KEPT_PTX);
	DIR *folder = opendir(path.text);

	if (!folder)
		return;
	for (const struct dirent *file; (file = readdir(folder));)
		unlinkat(dirfd(folder), file->d_name, 0);
	closedir(folder);
	rmdir(path.text);
}

/* CuPy's cache on disk has cubins alone, so it is made to compile them again. */
static int watch_compilers(const struct rk_stage *stage, struct rk_error *err)
{
	int rc = set_list(RK_KEPT_PTX_VARIABLE, rk_stage_path(stage, KEPT_PTX).text, NULL, err);

	setenv("CUPY_CACHE_IN_MEMORY", "1", false);
	return rc < 0 ? rc : preload(stage, COMPILERS, err);
}

static int make_journal(const struct rk_stage *stage, struct rk_error *err)
{
	struct rk_path path = rk_stage_path(stage, RK_JOURNAL_FILE);
	int fd = open(path.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	if (fd < 0)
		return rk_fail(err, RK_EIO, "cannot write %s: %s", path.text, strerror(errno));
	close(fd);
	return 0;
}

static int share_session(struct rk_stage *stage, struct rk_error *err)
{
	struct rk_path path = rk_stage_path(stage, RK_SESSION_FILE);
	int fd = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	int error = fd < 0 || !rk_may_grow_to(sizeof *stage->session)
			    ? errno
			    : posix_fallocate(fd, 0, sizeof *stage->session);
	void *page = MAP_FAILED;

	if (!error && (page = mmap(NULL, sizeof *stage->session, PROT_READ | PROT_WRITE, MAP_SHARED,
				   fd, 0)) == MAP_FAILED)
		error = errno;
	if (fd >= 0)
		close(fd);
	if (error)
		return rk_fail(err, RK_EIO, "cannot write %s: %s", path.text, strerror(error));
	stage->session = page;
	return 0;
}

/* Its entry in the user's CUDA_VISIBLE_DEVICES, if there is one. */
static void add_gpu(struct rk_buf *list, unsigned ordinal)
{
	const char *visible = getenv("CUDA_VISIBLE_DEVICES");

	rk_buf_printf(list, "%s", list->size ? "," : "");
	for (unsigned i = 0; visible && i < ordinal; i++)
		visible += strcspn(visible, ",") + (strchr(visible, ',') != NULL);
	if (visible)
		rk_buf_add(list, visible, strcspn(visible, ","));
	else
		rk_buf_printf(list, "%u", ordinal);
}

/* Makes it the program's GPU 0. The others stay, since the program may need several. */
static int put_gpu_first(const struct rk_target *target, struct rk_error *err)
{
	struct rk_buf list = {0};
	int rc;

	if (target->spec.ordinal == 0)
		return 0;
	add_gpu(&list, target->spec.ordinal);
	for (unsigned i = 0; i < target->gpus; i++)
		if (i != target->spec.ordinal)
			add_gpu(&list, i);
	rc = list.failed ? rk_no_memory(err)
			 : set_list("CUDA_VISIBLE_DEVICES", rk_buf_text(&list), NULL, err);
	rk_buf_free(&list);
	return rc;
}

int rk_stage_open(struct rk_stage *stage, const struct rk_target *target, bool recording,
		  struct rk_error *err)
{
	int rc;

	*stage = (struct rk_stage){""};
	if (!recording && !target->spec.is_cpu)
		return 0;
	if ((rc = make_folder(stage, err)) < 0 ||
	    (rc = link_own(stage, recording ? "record" : "cpu", DRIVER, err)) < 0 ||
	    (rc = link_to(stage, DRIVER_ALIAS, DRIVER, err)) < 0 ||
	    (rc = link_own(stage, "record", COMPILERS, err)) < 0 ||
	    (rc = make_ptx_folder(stage, err)) < 0)
		return rc;
	for (size_t i = 0; rc == 0 && target->spec.is_cpu && i < RK_COUNT(runtimes); i++)
		rc = link_own(stage, "cpu", runtimes[i], err);
	if (rc < 0 || !recording ||
	    (rc = link_to(stage, RK_REAL_DRIVER, target->driver.text, err)) < 0 ||
	    (rc = make_journal(stage, err)) < 0)
		return rc;
	return share_session(stage, err);
}

static int choose_device(const struct rk_stage *stage, const struct rk_target *target,
			 struct rk_error *err)
{
	int rc;

	if (!target->spec.is_cpu)
		return put_gpu_first(target, err);
	for (size_t i = 0; i < RK_COUNT(runtimes); i++)
		if ((rc = preload(stage, runtimes[i], err)) < 0)
			return rc;
	return set_list(RK_CPU_DEVICE_VARIABLE, rk_device_spec_name(&target->spec).text, NULL, err);
}

/* Python would keep its output back until long after the step that it followed. */
int rk_stage_enter(struct rk_stage *stage, const struct rk_target *target, bool relays,
		   struct rk_error *err)
{
	int rc;

	for (size_t i = 0; i < RK_STAGE_VARIABLES; i++) {
		const char *value = getenv(variables[i]);

		if (value && !(stage->saved[i] = strdup(value)))
			return rk_no_memory(err);
	}
	if (relays)
		setenv("PYTHONUNBUFFERED", "1", false);
	if (stage->session && stage->session->python_path[0] &&
	    (rc = set_list("PYTHONPATH", stage->session->python_path, getenv("PYTHONPATH"), err)) <
		    0)
		return rc;
	if (stage->folder[0] &&
	    ((rc = preload(stage, DRIVER, err)) < 0 || (rc = watch_compilers(stage, err)) < 0 ||
	     (rc = set_list("LD_LIBRARY_PATH", stage->folder, getenv("LD_LIBRARY_PATH"), err)) < 0))
		return rc;
	return choose_device(stage, target, err);
}

void rk_stage_leave(struct rk_stage *stage)
{
	for (size_t i = 0; i < RK_STAGE_VARIABLES; i++) {
		if (stage->saved[i])
			setenv(variables[i], stage->saved[i], true);
		else
			unsetenv(variables[i]);
		free(stage->saved[i]);
		stage->saved[i] = NULL;
	}
}

void rk_stage_close(struct rk_stage *stage)
{
	static const char *const names[] = {DRIVER,	     DRIVER_ALIAS,  RUNTIME_11,
					    RUNTIME_12,	     RUNTIME_13,    RK_REAL_DRIVER,
					    RK_SESSION_FILE, RK_FACTS_FILE, RK_JOURNAL_FILE,
					    RK_SEEDS_FILE,   COMPILERS};

	if (!stage->folder[0])
		return;
	for (size_t i = 0; i < RK_COUNT(names); i++)
		unlink(rk_stage_path(stage, names[i]).text);
	remove_ptx_folder(stage);
	rmdir(stage->folder);
}

void rk_stage_free(struct rk_stage *stage)
{
	if (stage->session)
		munmap(stage->session, sizeof *stage->session);
	stage->session = NULL;
}
