#include "job/orders.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* A run may need more steps for the same work. One that needs many more is not coming to an end. */
#define SLACK_IF_STOPPED 2
#define SLACK_IF_ENDED 10
#define EXTRA_STEPS 16
#define EXTRA_STEPS_IF_ENDED 1000

struct table {
	RK_VEC(struct rk_recorded_process) processes;
	struct rk_map offsets; /* into `values`, plus one */
	struct rk_buf values;
	bool has_clocks;
};

/* `indexes` leads from the journal's process numbers to the table's, plus one. */
static bool add_entry(struct table *t, struct rk_map *indexes, const struct rk_entry *entry)
{
	size_t index = rk_map_get(indexes, rk_key(0, entry->process));

	if (entry->kind == RK_ENTRY_PROCESS)
		return rk_vec_push(&t->processes,
				   (struct rk_recorded_process){
					   (int)entry->number - 1, rk_hash_text(entry->name),
					   entry->hash.low, entry->hash.high}) &&
		       rk_map_put(indexes, rk_key(0, entry->process), t->processes.count);
	if (!index || index > t->processes.count)
		return true;
	if (entry->kind == RK_ENTRY_LAUNCHER)
		t->processes.items[index - 1].launches = true;
	if (entry->kind != RK_ENTRY_SEED && (entry->kind != RK_ENTRY_CLOCK || !t->has_clocks))
		return true;
	rk_buf_add(&t->values, entry->data.data, entry->data.size);
	return !t->values.failed &&
	       rk_map_put(&t->offsets,
			  rk_seed_key(index - 1, entry->hash.low, entry->number, entry->data.size),
			  t->values.size - entry->data.size + 1);
}

static int add_trace(struct table *t, struct rk_trace *trace, struct rk_error *err)
{
	struct rk_journal journal = {0};
	struct rk_map indexes = {0};
	int rc = rk_trace_journal(&journal, trace, 0, err);

	RK_EACH(entry, &journal.entries)
		if (rc == 0 && !add_entry(t, &indexes, entry))
			rc = rk_no_memory(err);
	rk_map_free(&indexes);
	rk_journal_free(&journal);
	return rc;
}

static int write_table(const char *path, struct table *t, struct rk_error *err)
{
	struct rk_seed_table head = {t->processes.count, t->offsets.capacity};
	size_t processes = t->processes.count * sizeof *t->processes.items;
	size_t slots = t->offsets.capacity * sizeof *t->offsets.slots;
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	int rc = 0;

	for (size_t i = 0; i < t->offsets.capacity; i++)
		if (t->offsets.slots[i].value)
			t->offsets.slots[i].value += sizeof head + processes + slots - 1;
	if (fd < 0 || !rk_may_grow_to(sizeof head + processes + slots + t->values.size) ||
	    !rk_write_all(fd, &head, sizeof head) ||
	    !rk_write_all(fd, t->processes.items, processes) ||
	    !rk_write_all(fd, t->offsets.slots, slots) ||
	    !rk_write_all(fd, t->values.data, t->values.size))
		rc = rk_fail(err, RK_EIO, "cannot write %s: %s", path, strerror(errno));
	if (fd >= 0)
		close(fd);
	return rc;
}

int rk_write_seed_table(const char *path, const struct rk_set *reference, bool with_clocks,
			struct rk_error *err)
{
	struct table table = {.has_clocks = with_clocks};
	int rc = 0;

	RK_EACH(member, &reference->members)
		if (rc == 0)
			rc = add_trace(&table, member->trace, err);
	if (rc == 0 && table.offsets.count)
		rc = write_table(path, &table, err);
	rk_vec_free(&table.processes);
	rk_map_free(&table.offsets);
	rk_buf_free(&table.values);
	return rc;
}

/* Counts steps as the recorder does: those that it captured. */
static int survey(struct rk_goal *goal, struct rk_map *launches, struct rk_trace *trace,
		  struct rk_error *err)
{
	int rc = 0;

	for (uint64_t id = 0; rc == 0 && id < rk_trace_summary(trace)->events; id++) {
		struct rk_event event;

		if ((rc = rk_trace_event(&event, trace, id, err)) < 0)
			break;
		if (rk_event_is_step(&event) && event.ending.finished &&
		    !rk_has_text(event.ending.gap)) {
			goal->last_kernel = rk_hash_text(event.name);
			goal->last_launches = rk_map_get(launches, goal->last_kernel) + 1;
			if (goal->steps++ == 0)
				goal->first_kernel = goal->last_kernel;
			if (!rk_map_put(launches, goal->last_kernel, goal->last_launches))
				rc = rk_no_memory(err);
		}
		rk_event_free(&event);
	}
	return rc;
}

int rk_set_goals(struct rk_session *session, const struct rk_set *reference, struct rk_error *err)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < RK_MIN(reference->members.count, RK_MAX_MEMBERS); i++) {
		const struct rk_set_member *member = &reference->members.items[i];
		struct rk_goal *goal = &session->goals[session->goal_count++];
		struct rk_map launches = {0};

		rc = survey(goal, &launches, member->trace, err);
		rk_map_free(&launches);
		session->ends_at_goals |= rk_trace_fact(member->trace, "stopped") != NULL;
		goal->rank = member->role.rank;
		goal->process = member->role.process;
		goal->is_alone = reference->members.count == 1;
		goal->first_step = rk_selection_of(member->trace).first_step;
		snprintf(goal->path.text, sizeof goal->path.text, "/proc/%d/fd/%d", (int)getpid(),
			 rk_trace_descriptor(member->trace));
		goal->most_steps = SLACK_IF_STOPPED * goal->steps + EXTRA_STEPS;
		if (!rk_trace_was_stopped(member->trace)) {
			goal->last_launches = 0;
			goal->most_steps = SLACK_IF_ENDED * goal->steps + EXTRA_STEPS_IF_ENDED;
		}
	}
	return rc;
}
