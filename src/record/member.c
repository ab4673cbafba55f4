/* This process's place in the job: its trace, its step count, and where it is to stop. */
#include "record/recorder.h"

#include "base/environment.h"
#include "trace/reader.h"

#include <errno.h>
#include <sched.h>
#include <stdio_ext.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define START_TIME_FIELD 22
#define STOP_MICROSECONDS 300000
#define RELAY_SECONDS 0.1

static uint64_t own_birth(void)
{
	struct rk_buf text = {0};
	const char *field;
	uint64_t ticks;

	rk_read_file(&text, "/proc/self/stat", NULL);
	field = strrchr(rk_buf_text(&text), ')');
	for (int i = 2; field && i < START_TIME_FIELD; i++)
		field = strchr(field + 1, ' ');
	ticks = field ? strtoull(field, NULL, 10) : 0;
	rk_buf_free(&text);
	return ticks;
}

static unsigned count_elders(const struct rk_session *session, const struct rk_member *member)
{
	unsigned count = 0;

	for (const struct rk_member *other = session->members; other < member; other++)
		count += other->rank == member->rank && other->next_step > 0;
	return count;
}

/* With --last, each process of a reference has kept other steps. */
static uint64_t first_step_of(const struct rk_session *session, const struct rk_member *member)
{
	for (unsigned i = 0; !session->first_step && i < session->goal_count; i++)
		if (session->goals[i].rank == member->rank &&
		    session->goals[i].process == member->process)
			return session->goals[i].first_step;
	return session->first_step;
}

static struct rk_member *join_job(void)
{
	static struct rk_member one_too_many;
	struct rk_session *session = rk_recorder.session;
	uint64_t birth = own_birth();
	struct rk_member *member;
	unsigned index;

	EACH_MEMBER(i, session)
		if (session->members[i].pid == getpid() && session->members[i].birth == birth)
			return &session->members[i];
	if ((index = session->member_count++) >= RK_MAX_MEMBERS)
		return &one_too_many;
	member = &session->members[index];
	member->birth = birth;
	member->rank = rk_own_rank().rank;
	member->ranks = rk_own_rank().ranks;
	member->process = count_elders(session, member);
	member->first_step = first_step_of(session, member);
	member->pid = getpid();
	return member;
}

struct rk_member *rk_member(void)
{
	if (!rk_recorder.member)
		rk_recorder.member = join_job();
	return rk_recorder.member;
}

static bool add_number(struct rk_facts *facts, struct rk_arena *names, const char *name, int number)
{
	return rk_add_fact(facts, names, "", name, rk_path_of("%d", number).text);
}

/* A script may have set variables since the launcher started it, and that may not live to the end.
 */
static void write_own_facts(struct rk_writer *writer, const struct rk_member *member)
{
	struct rk_facts facts = {0};
	struct rk_arena names = {0};
	bool ok = rk_add_process_facts(&facts, &names);

	if (member->rank != RK_NO_RANK)
		ok = ok && add_number(&facts, &names, "rank", member->rank) &&
		     add_number(&facts, &names, "ranks", member->ranks);
	if (member->first_step != rk_recorder.session->first_step)
		ok = ok && rk_add_fact(&facts, &names, "", "steps",
				       rk_range_label(member->first_step, UINT64_MAX).text);
	if (ok)
		rk_write_facts(writer, &facts);
	else
		rk_give_up("out of memory");
	rk_vec_free(&facts.list);
	rk_arena_free(&names);
}

static int create_trace(const char *path, struct rk_error *err)
{
	struct rk_writer *writer = NULL;
	struct rk_trace *model = NULL;
	char model_path[PATH_MAX];
	int rc;

	rk_session_path(model_path, RK_FACTS_FILE);
	if ((rc = rk_trace_open(&model, model_path, err)) == 0)
		rc = rk_writer_create(&writer, path, &rk_trace_summary(model)->facts, err);
	rk_writer_free(writer);
	rk_trace_free(model);
	return rc;
}

/* The launcher has made the first trace already, to learn early that it can. */
int rk_open_own_trace(struct rk_error *err)
{
	struct rk_member *member = rk_member();
	struct rk_partial_path path;
	size_t index;
	int rc;

	if (!member->pid)
		return rk_fail(err, RK_EBUSY, "there are too many processes");
	index = member - rk_recorder.session->members;
	path = rk_partial_path(rk_recorder.session, index);
	if ((index && !member->has_trace && (rc = create_trace(path.text, err)) < 0) ||
	    (rc = rk_writer_resume(&rk_recorder.writer, path.text, true, err)) < 0)
		return rc;
	rk_writer_limit(rk_recorder.writer, &rk_recorder.session->quota);
	if (!atomic_exchange(&member->has_trace, true))
		write_own_facts(rk_recorder.writer, member);
	rk_host_note((struct rk_entry){RK_ENTRY_LAUNCHER, .name = ""});
	return 0;
}

/* Siblings without ranks are told apart by their first kernel. */
static unsigned take_goal(struct rk_hash first_kernel)
{
	struct rk_session *session = rk_recorder.session;

	for (int any_kernel = 0; any_kernel < 2; any_kernel++) {
		for (unsigned i = 0; i < session->goal_count; i++) {
			struct rk_goal *goal = &session->goals[i];

			if (goal->rank == rk_member()->rank &&
			    (!goal->is_alone || goal->process <= rk_member()->process) &&
			    (any_kernel || rk_hash_equal(goal->first_kernel, first_kernel)) &&
			    !atomic_exchange(&goal->taken, true))
				return i + 1;
		}
	}
	return 0;
}

/* This run may need more steps for the same work, so the last kernel's launches are counted too. */
static bool has_reached_goal(struct rk_member *member, struct rk_hash kernel)
{
	const struct rk_goal *goal;

	if (!member->goal && member->steps <= 1)
		member->goal = take_goal(kernel);
	if (!member->goal)
		return false;
	goal = &rk_recorder.session->goals[member->goal - 1];
	member->last_launches += rk_hash_equal(kernel, goal->last_kernel);
	return member->steps >= goal->most_steps ||
	       (goal->last_launches && member->last_launches >= goal->last_launches &&
		member->steps >= goal->steps);
}

void rk_count_step(struct rk_hash kernel)
{
	struct rk_member *member = rk_member();

	member->steps++;
	if (has_reached_goal(member, kernel) || member->steps >= rk_recorder.session->max_steps) {
		rk_await_sketches();
		member->full = true;
	}
}

/* The launcher ends the program during this wait, unless other processes have steps to make. */
void rk_pause_beyond_end(void)
{
	const struct rk_session *session = rk_recorder.session;
	struct rk_member *member = rk_recorder.member;

	if (member &&
	    (member->full || (session->goal_count && rk_is_past_window(session, member))) &&
	    !atomic_exchange(&member->overran, true))
		usleep(STOP_MICROSECONDS);
}

static bool is_unread(int fd)
{
	const uint64_t *pipes = rk_recorder.session->pipes;
	struct stat status;
	int bytes = 0;

	return ioctl(fd, FIONREAD, &bytes) == 0 && bytes > 0 && fstat(fd, &status) == 0 &&
	       S_ISFIFO(status.st_mode) && (status.st_ino == pipes[0] || status.st_ino == pipes[1]);
}

void rk_let_output_pass(void)
{
	double deadline = 0;

	if (!rk_recorder.session->pipes[0] && !rk_recorder.session->pipes[1])
		return;
	if (ftrylockfile(stdout) == 0) {
		if (__fpending(stdout))
			fflush_unlocked(stdout);
		funlockfile(stdout);
	}
	while (is_unread(STDOUT_FILENO) || is_unread(STDERR_FILENO) ||
	       rk_recorder.session->relaying) {
		if (deadline == 0)
			deadline = rk_now() + RELAY_SECONDS;
		if (rk_now() > deadline)
			return;
		sched_yield();
	}
}
