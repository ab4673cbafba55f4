/*
 * One run of one commit, in a process of its own. Builds and tests are commands, so that a launcher
 * can take them to another machine. When the search ends, however it does, they are ended too.
 */
#include "bisect/hunt.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define GRACE_SECONDS 10
#define CANNOT_RUN 127
#define KILLED 128 /* and more, from a shell or a launcher */

static const char *const cache_variables[] = {
	"CUDA_CACHE_PATH",	     "CUPY_CACHE_DIR",	 "NUMBA_CACHE_DIR",
	"PYTORCH_KERNEL_CACHE_PATH", "TRITON_CACHE_DIR", "TORCH_EXTENSIONS_DIR",
	"TORCHINDUCTOR_CACHE_DIR",
};

struct worker {
	struct rk_hunt *h;
	struct rk_attempt attempt;
	struct rk_path tree;
	struct rk_path
		state; /* names the commit that is built in the tree; "busy" while that changes */
	int log;
	json_t *result;
};

struct ending {
	int status;
	bool is_late;
};

static void exec_command(const struct worker *w, struct rk_words *words, int output)
{
	const char *launcher = w->h->options->launcher;
	struct rk_buf script = {0};

	setpgid(0, 0);
	sigprocmask(SIG_SETMASK, &w->h->old_mask, NULL);
	dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
	dup2(output, STDOUT_FILENO);
	dup2(w->log, STDERR_FILENO);
	rk_buf_printf(&script, "%s \"$@\"", launcher ? launcher : "exec");
	words->list.items[2] = rk_buf_text(&script);
	if (chdir(w->tree.text) == 0 && setenv("PWD", w->tree.text, true) == 0 &&
	    rk_vec_push(&words->list, NULL))
		execv("/bin/sh", (char **)words->list.items);
	_exit(CANNOT_RUN);
}

/* The first words are the shell's, which runs the rest behind the launcher. */
static struct rk_words start_words(void)
{
	static const char *const shell[] = {"sh", "-c", "", "sh"};
	struct rk_words words = {0};

	for (size_t i = 0; i < RK_COUNT(shell); i++)
		if (!rk_vec_push(&words.list, shell[i]))
			_exit(1);
	return words;
}

static void add_word(struct rk_words *words, const char *word)
{
	if (!rk_vec_push(&words->list, word))
		_exit(1);
}

/* A test that is late gets SIGTERM first, so that `check` still says how far it came. */
static struct ending run_command(const struct worker *w, struct rk_words *words, int output,
				 double seconds)
{
	double deadline = seconds > 0 ? rk_now() + seconds : INFINITY;
	struct ending ending = {-1};
	bool is_cancelled = false;
	pid_t pid = fork();
	int signals = 0;

	if (pid == 0)
		exec_command(w, words, output);
	if (pid < 0)
		_exit(1);
	setpgid(pid, pid);
	while (waitpid(pid, &ending.status, WNOHANG) == 0) {
		int number = sigtimedwait(&w->h->signals, NULL, &(struct timespec){0, 100000000});

		if (number > 0 && number != SIGCHLD && !is_cancelled) {
			is_cancelled = true;
			deadline = 0;
		}
		if (rk_now() < deadline)
			continue;
		kill(-pid, signals++ ? SIGKILL : SIGTERM);
		deadline = rk_now() + (is_cancelled ? 1 : GRACE_SECONDS);
		ending.is_late = true;
	}
	kill(-pid, SIGKILL);
	rk_vec_free(&words->list);
	if (is_cancelled)
		_exit(1);
	return ending;
}

static struct rk_path caches_of(const struct worker *w)
{
	return rk_path_of("%s/caches/%s", w->h->result->work.text,
			  rk_short_id(&w->attempt.id).text);
}

/* Python tells its cached code by whole seconds, in which several commits may be checked out. */
static void set_variables(const struct worker *w)
{
	static const char *const git_variables[] = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"};

	for (size_t i = 0; i < RK_COUNT(cache_variables); i++) {
		struct rk_path cache = rk_path_of("%s/%s", caches_of(w).text, cache_variables[i]);

		rk_make_folder(cache.text);
		setenv(cache_variables[i], cache.text, true);
	}
	for (size_t i = 0; i < RK_COUNT(git_variables); i++)
		unsetenv(git_variables[i]);
	setenv("PYTHONDONTWRITEBYTECODE", "1", true);
}

/* They are taken away first, so that a checkout cannot write through one. */
static void remove_links(const struct worker *w)
{
	struct rk_buf links = {0};
	struct stat status;

	rk_read_file(&links, rk_path_of("%s.links", w->tree.text).text, NULL);
	for (char *rest = (char *)links.data, *name; (name = strsep(&rest, "\n"));) {
		struct rk_path path = rk_path_of("%s/%s", w->tree.text, name);

		if (name[0] && lstat(path.text, &status) == 0 && S_ISLNK(status.st_mode))
			unlink(path.text);
	}
	rk_buf_free(&links);
}

/* A folder on the way that is itself a link could lead out of the tree. */
static int add_link(const struct worker *w, const char *name, struct rk_error *err)
{
	struct rk_path link = rk_path_of("%s/%s", w->tree.text, name);
	struct stat status;

	for (char *end = link.text + strlen(w->tree.text); (end = strchr(end + 1, '/'));
	     *end = '/') {
		*end = '\0';
		mkdir(link.text, 0777);
		if (lstat(link.text, &status) < 0 || !S_ISDIR(status.st_mode))
			return rk_fail(err, RK_EIO, "cannot link %s, since %s is no plain folder",
				       name, basename(link.text));
	}
	if (symlink(rk_path_of("%s%s", git_repository_workdir(w->h->repo), name).text, link.text) ==
	    0)
		return 0;
	return rk_fail(err, RK_EIO,
		       "cannot link %s: %s. If git tracks a part of it, link what lies inside",
		       name, strerror(errno));
}

static int add_links(const struct worker *w, struct rk_error *err)
{
	struct rk_buf names = {0};
	int rc;

	RK_EACH(name, &w->h->options->links.list)
		rk_buf_printf(&names, "%s\n", *name);
	rc = rk_replace_file(rk_path_of("%s.links", w->tree.text).text, rk_buf_text(&names), err);
	rk_buf_free(&names);
	RK_EACH(name, &w->h->options->links.list)
		if (rc == 0)
			rc = add_link(w, *name, err);
	return rc;
}

/* A build that was killed may have left half a file with a fresh date, so its tree is made anew. */
static int check_out(const struct worker *w, const char *state, struct rk_error *err)
{
	int rc = rk_replace_file(w->state.text, "busy", err);

	if (rk_streq(state, "busy"))
		rk_remove_folder(w->tree.text);
	remove_links(w);
	if (rc == 0 && (rc = rk_check_out(w->tree.text, w->h->repo, &w->attempt.id, err)) == 0)
		rc = add_links(w, err);
	return rc;
}

/* As waitpid gives it. */
static int run_build(const struct worker *w, struct rk_error *problem)
{
	struct rk_words words;

	if (!w->h->options->build)
		return 0;
	words = start_words();
	add_word(&words, "/bin/sh");
	add_word(&words, "-c");
	add_word(&words, w->h->options->build);
	dprintf(w->log, "$ %s\n", w->h->options->build);
	rk_error_set(problem, "it does not build");
	return run_command(w, &words, w->log, 0).status;
}

/* A commit's first run always builds it, since the last search may have had other links. */
static bool prepare_tree(struct worker *w, struct rk_error *problem)
{
	struct rk_id_text id = rk_id_text(&w->attempt.id);
	double start = rk_now();
	struct rk_buf state = {0};
	bool is_ready;

	rk_read_file(&state, w->state.text, NULL);
	is_ready = w->attempt.number > 0 && rk_streq(rk_buf_text(&state), id.text);
	if (!is_ready && check_out(w, rk_buf_text(&state), problem) == 0) {
		int status = run_build(w, problem);

		is_ready = status == 0;
		if (WIFEXITED(status) && WEXITSTATUS(status) < KILLED)
			rk_replace_file(w->state.text, is_ready ? id.text : "", NULL);
	}
	rk_buf_free(&state);
	json_object_set_new(w->result, "build_seconds", json_real(rk_now() - start));
	return is_ready;
}

static void add_replay_words(struct rk_words *words, struct rk_label *steps,
			     const struct rk_hunt *h)
{
	RK_EACH(file, &h->options->code.list) {
		add_word(words, "--code");
		add_word(words, *file);
	}
	snprintf(steps->text, sizeof steps->text, "--steps=:%" PRIu64, h->result->fault.step + 1);
	add_word(words, h->result->fault.name ? steps->text : "--first");
}

static void run_test(struct worker *w, const char *draft)
{
	const struct rk_hunt *h = w->h;
	struct rk_path verdict = rk_path_of("%s.json", w->tree.text);
	struct rk_path trace =
		rk_path_of("--output=%s", rk_evidence_file(draft, h->options, RK_NO_CODE).text);
	int output = open(verdict.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	struct rk_words words = start_words();
	double start = rk_now();
	struct rk_label steps;
	struct ending ending;

	add_word(&words, h->program.text);
	add_word(&words, w->attempt.uses_code ? "replay" : "check");
	add_word(&words, h->trace.text);
	add_word(&words, "--json");
	add_word(&words, "--allow-gaps");
	RK_EACH(word, &h->options->passed.list)
		add_word(&words, *word);
	if (w->attempt.uses_code) {
		add_replay_words(&words, &steps, h);
	} else {
		add_word(&words, trace.text);
		add_word(&words, "--");
		for (char **word = h->options->command; *word; word++)
			add_word(&words, *word);
	}
	dprintf(w->log, "$ rekern %s\n", w->attempt.uses_code ? "replay" : "check");
	ending = run_command(w, &words, output, h->test_seconds);
	close(output);
	json_object_set_new(w->result, "test_seconds", json_real(rk_now() - start));
	json_object_set_new(w->result, "late", json_boolean(ending.is_late));
	json_object_set_new(w->result, "verdict", json_load_file(verdict.text, 0, NULL));
}

static void test_and_keep(struct worker *w)
{
	struct rk_path draft = rk_path_of("%s.run", w->tree.text);

	rk_remove_folder(draft.text);
	rk_make_folder(draft.text);
	run_test(w, draft.text);
	if (json_is_object(
		    json_object_get(json_object_get(w->result, "verdict"), "first_divergence")) ||
	    json_is_true(json_object_get(w->result, "late")))
		rk_keep_evidence(w->h, w->attempt, w->tree.text, draft.text);
	rk_remove_folder(draft.text);
}

/* A worker of a search that was killed may still be ending its commands. The lock waits for it. */
static int work(struct worker *w)
{
	int lock =
		open(rk_path_of("%s.lock", w->tree.text).text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
	struct rk_error problem;

	flock(lock, LOCK_EX);
	w->log = open(rk_log_path(w->h->result, &w->attempt.id).text,
		      O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
	if (w->log < 0 || !(w->result = json_object()))
		return 1;
	set_variables(w);
	if (prepare_tree(w, &problem)) {
		test_and_keep(w);
	} else {
		dprintf(w->log, "rekern: %s\n", problem.message);
		json_object_set_new(w->result, "problem", json_string(problem.message));
	}
	return rk_replace_file(rk_result_path(w->h, w->attempt).text, json_dumps(w->result, 0),
			       NULL) < 0;
}

int rk_start_attempt(struct rk_hunt *h, unsigned slot, struct rk_attempt attempt)
{
	struct worker w = {h, attempt, rk_path_of("%s/tree%u", h->result->work.text, slot)};
	pid_t parent = getpid();
	pid_t pid = fork();

	if (pid < 0)
		return rk_fail(h->err, RK_EIO, "cannot start a process: %s", strerror(errno));
	if (pid > 0) {
		h->slots[slot] = (struct rk_slot){pid, attempt};
		return 0;
	}
	/* In a group of its own, it outlives a kill of the search for long enough to end its
	 * commands. */
	setpgid(0, 0);
	close(h->lock);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	w.state = rk_path_of("%s.state", w.tree.text);
	_exit(getppid() == parent ? work(&w) : 1);
}
