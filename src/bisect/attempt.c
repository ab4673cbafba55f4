/*
 * One run of one commit, in a process of its own. Builds and tests are commands, so that a launcher
 * can take them to another machine. When the search ends, however it does, they are ended too.
 */
#include "bisect/attempt.h"

#include "base/child.h"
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
/* Within one replay. Their median passes over a disturbance. */
#define REPEATS "--repeat=5"

static const char *const cache_variables[] = {
	"CUDA_CACHE_PATH",	     "CUPY_CACHE_DIR",	 "NUMBA_CACHE_DIR",
	"PYTORCH_KERNEL_CACHE_PATH", "TRITON_CACHE_DIR", "TORCH_EXTENSIONS_DIR",
	"TORCHINDUCTOR_CACHE_DIR",
};

/* With no result the search stops, and can resume. A wrong one would be believed, and kept. */
static void require(bool has_worked)
{
	if (!has_worked)
		_exit(1);
}

static void *allocate_or_exit(size_t size)
{
	void *memory = malloc(size);

	require(memory);
	return memory;
}

static void exec_command(const struct rk_tester *w, struct rk_words *words, int output)
{
	const char *launcher = w->h->options->launcher;
	struct rk_buf script = {0};

	sigprocmask(SIG_SETMASK, &w->h->old_mask, NULL);
	rk_buf_printf(&script, "%s \"$@\"", launcher ? launcher : "exec");
	words->list.items[2] = rk_buf_text(&script);
	if (!script.failed && rk_detach(output, w->log) && chdir(w->tree.text) == 0 &&
	    setenv("PWD", w->tree.text, true) == 0 && rk_vec_push(&words->list, NULL))
		execv("/bin/sh", (char **)words->list.items);
	_exit(RK_STATUS_CANNOT_RUN);
}

static void add_word(struct rk_words *words, const char *word)
{
	require(rk_vec_push(&words->list, word));
}

/* The first words are the shell's, which runs the rest behind the launcher. */
static struct rk_words start_words(void)
{
	static const char *const shell[] = {"sh", "-c", "", "sh"};
	struct rk_words words = {0};

	for (size_t i = 0; i < RK_COUNT(shell); i++)
		add_word(&words, shell[i]);
	return words;
}

/* A test that is late gets SIGTERM first, so that `check` still says how far it came. */
static struct rk_outcome run_command(const struct rk_tester *w, struct rk_words *words, int output,
				     double seconds)
{
	double deadline = seconds > 0 ? rk_now() + seconds : INFINITY;
	struct rk_outcome outcome = {-1};
	bool is_cancelled = false;
	pid_t pid = fork();
	int signals = 0;

	if (pid == 0)
		exec_command(w, words, output);
	require(pid > 0);
	setpgid(pid, pid);
	while (waitpid(pid, &outcome.status, WNOHANG) == 0) {
		int number = sigtimedwait(&w->h->signals, NULL, &(struct timespec){0, 100000000});

		if (number > 0 && number != SIGCHLD && !is_cancelled) {
			is_cancelled = true;
			deadline = 0;
		}
		if (rk_now() < deadline)
			continue;
		kill(-pid, signals++ ? SIGKILL : SIGTERM);
		deadline = rk_now() + (is_cancelled ? 1 : GRACE_SECONDS);
		outcome.is_late = true;
	}
	kill(-pid, SIGKILL);
	rk_vec_free(&words->list);
	require(!is_cancelled);
	return outcome;
}

static struct rk_path caches_of(const struct rk_tester *w)
{
	return rk_path_of("%s/caches/%s", w->h->result->work.text,
			  rk_short_id(&w->attempt.id).text);
}

/* Python tells its cached code by whole seconds, in which several commits may be checked out. */
void rk_set_variables(const struct rk_tester *w)
{
	static const char *const git_variables[] = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"};

	for (size_t i = 0; i < RK_COUNT(cache_variables); i++) {
		struct rk_path cache = rk_path_of("%s/%s", caches_of(w).text, cache_variables[i]);

		require(rk_make_folder(cache.text) &&
			setenv(cache_variables[i], cache.text, true) == 0);
	}
	for (size_t i = 0; i < RK_COUNT(git_variables); i++)
		unsetenv(git_variables[i]);
	require(setenv("PYTHONDONTWRITEBYTECODE", "1", true) == 0);
}

/* A new tree has none of its notes yet. */
static struct rk_buf read_note(const char *path)
{
	struct rk_buf text = {0};

	require(rk_read_file(&text, path, NULL) == 0 || access(path, F_OK) < 0);
	return text;
}

/* They are taken away first, so that a checkout cannot write through one. */
static void remove_links(const struct rk_tester *w)
{
	struct rk_buf links = read_note(rk_path_of("%s.links", w->tree.text).text);
	struct stat status;

	for (char *rest = (char *)links.data, *name; (name = strsep(&rest, "\n"));) {
		struct rk_path path = rk_path_of("%s/%s", w->tree.text, name);

		if (name[0] && lstat(path.text, &status) == 0 && S_ISLNK(status.st_mode))
			unlink(path.text);
	}
	rk_buf_free(&links);
}

/* A folder on the way that is itself a link could lead out of the tree. */
static int add_link(const struct rk_tester *w, const char *name, struct rk_error *err)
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

static int add_links(const struct rk_tester *w, struct rk_error *err)
{
	struct rk_buf names = {0};
	int rc;

	RK_EACH(name, &w->h->options->links.list)
		rk_buf_printf(&names, "%s\n", *name);
	require(!names.failed);
	rc = rk_replace_file(rk_path_of("%s.links", w->tree.text).text, rk_buf_text(&names), err);
	rk_buf_free(&names);
	RK_EACH(name, &w->h->options->links.list)
		if (rc == 0)
			rc = add_link(w, *name, err);
	return rc;
}

/* A build that was killed may have left half a file with a fresh date, so its tree is made anew. */
static int check_out(const struct rk_tester *w, const char *state, struct rk_error *err)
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
static int run_build(const struct rk_tester *w, struct rk_error *problem)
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
bool rk_prepare_tree(struct rk_tester *w, struct rk_error *problem)
{
	struct rk_id_text id = rk_id_text(&w->attempt.id);
	double start = rk_now();
	struct rk_buf state = read_note(w->state.text);
	bool is_ready = w->attempt.number > 0 && rk_streq(rk_buf_text(&state), id.text);

	if (!is_ready && check_out(w, rk_buf_text(&state), problem) == 0) {
		int status = run_build(w, problem);

		is_ready = status == 0;
		if (WIFEXITED(status) && WEXITSTATUS(status) < RK_STATUS_SIGNALED)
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
	if (h->options->slower_than) {
		add_word(words, "--time");
		add_word(words, REPEATS);
		return;
	}
	snprintf(steps->text, sizeof steps->text, "--steps=:%" PRIu64, h->result->fault.step + 1);
	add_word(words, h->result->fault.name ? steps->text : "--first");
}

static void add_judging_words(struct rk_words *words, const struct rk_hunt *h)
{
	add_word(words, h->trace.text);
	add_word(words, "--json");
	add_word(words, "--allow-gaps");
	RK_EACH(word, &h->options->passed.list)
		add_word(words, *word);
}

/* With the seeds of the trace, every run does the same work. */
static void add_recording_words(struct rk_words *words, const struct rk_hunt *h)
{
	add_word(words, "--level=timing");
	add_word(words, "--seeds-from");
	add_word(words, h->trace.text);
	if (h->options->device) {
		add_word(words, "--device");
		add_word(words, h->options->device);
	}
}

struct rk_path rk_verdict_path(const struct rk_tester *w)
{
	return rk_path_of("%s.json", w->tree.text);
}

struct rk_outcome rk_run_test(const struct rk_tester *w, const char *draft)
{
	const struct rk_hunt *h = w->h;
	const char *verb = rk_test_verb(h->options, w->attempt.uses_code);
	bool records = rk_streq(verb, "record");
	struct rk_path trace =
		rk_path_of("--output=%s", rk_evidence_file(draft, h->options, RK_NO_CODE).text);
	int output = open(rk_verdict_path(w).text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	struct rk_words words = start_words();
	struct rk_label steps;
	struct rk_outcome outcome;

	require(output >= 0);
	add_word(&words, h->program.text);
	add_word(&words, verb);
	(records ? add_recording_words : add_judging_words)(&words, h);
	if (w->attempt.uses_code) {
		add_replay_words(&words, &steps, h);
	} else {
		add_word(&words, trace.text);
		add_word(&words, "--");
		for (char **word = h->options->command; *word; word++)
			add_word(&words, *word);
	}
	dprintf(w->log, "$ rekern %s\n", verb);
	outcome = run_command(w, &words, records ? w->log : output, h->test_seconds);
	close(output);
	return outcome;
}

struct rk_path rk_new_draft(const struct rk_tester *w)
{
	struct rk_path draft = rk_path_of("%s.run", w->tree.text);

	rk_remove_folder(draft.text);
	require(rk_make_folder(draft.text));
	return draft;
}

static void test_and_keep(struct rk_tester *w)
{
	struct rk_path draft = rk_new_draft(w);
	double start = rk_now();
	bool is_late = rk_run_test(w, draft.text).is_late;
	json_t *verdict = json_load_file(rk_verdict_path(w).text, 0, NULL);

	json_object_set_new(w->result, "test_seconds", json_real(rk_now() - start));
	json_object_set_new(w->result, "late", json_boolean(is_late));
	if (is_late || json_is_object(json_object_get(verdict, "first_divergence")))
		rk_keep_evidence(w->h, w->attempt, w->tree.text, draft.text);
	json_object_set_new(w->result, "verdict", verdict);
	rk_remove_folder(draft.text);
}

bool rk_equip_tester(struct rk_tester *w)
{
	w->log = open(rk_log_path(w->h->result, &w->attempt.id).text,
		      O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
	w->result = json_object();
	return w->log >= 0 && w->result;
}

struct rk_tester rk_tester_in(struct rk_hunt *h, struct rk_attempt attempt, const char *tree)
{
	return (struct rk_tester){h, attempt, rk_path_of("%s/%s", h->result->work.text, tree),
				  rk_path_of("%s/%s.state", h->result->work.text, tree)};
}

int rk_open_lock(const char *name)
{
	int lock = open(rk_path_of("%s.lock", name).text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);

	require(lock >= 0);
	return lock;
}

static bool build_and_test(struct rk_tester *w, struct rk_error *problem)
{
	if (!rk_prepare_tree(w, problem))
		return false;
	test_and_keep(w);
	return true;
}

/* A worker of a search that was killed may still be ending its commands. The lock waits for it. */
static int work(struct rk_tester *w)
{
	struct rk_error problem;

	json_set_alloc_funcs(allocate_or_exit, free);
	flock(rk_open_lock(w->tree.text), LOCK_EX);
	if (!rk_equip_tester(w))
		return 1;
	rk_set_variables(w);
	if (!(w->h->options->slower_than ? rk_build_and_time : build_and_test)(w, &problem)) {
		dprintf(w->log, "rekern: %s\n", problem.message);
		rk_make_utf8(problem.message);
		json_object_del(w->result, "verdict");
		json_object_set_new(w->result, "problem", json_string(problem.message));
	}
	return rk_replace_file(rk_result_path(w->h, w->attempt).text, json_dumps(w->result, 0),
			       NULL) < 0;
}

int rk_start_attempt(struct rk_hunt *h, unsigned slot, struct rk_attempt attempt)
{
	struct rk_path tree = rk_is_good_build(h, attempt) ? rk_path_of(RK_GOOD_TREE)
							   : rk_path_of("tree%u", slot);
	struct rk_tester w = rk_tester_in(h, attempt, tree.text);
	pid_t parent = getpid();
	pid_t pid = fork();

	if (pid < 0)
		return rk_fail(h->err, RK_EIO, "cannot start a process: %s", strerror(errno));
	if (pid > 0) {
		h->slots[slot] = (struct rk_slot){pid, attempt};
		return 0;
	}
	/* In its own group, it outlives a kill of the search long enough to end its commands. */
	setpgid(0, 0);
	close(h->lock);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	_exit(getppid() == parent ? work(&w) : 1);
}
