/* The functions of rekern.h. */
#include "api/marks.h"
#include "api/solo.h"
#include "api/steps.h"

#include <dlfcn.h>
#include <inttypes.h>

struct rekern_trace {
	struct rk_trace *trace;
	struct rk_public_step *step;
	uint64_t next_id; /* of the event after that step */
};

static const struct rk_marks *marks = &rk_own_marks;
static _Thread_local struct rk_error last_error;

__attribute__((constructor)) static void find_recorder(void)
{
	const struct rk_marks *(*recorders)(void) = dlsym(RTLD_DEFAULT, RK_RECORDER_MARKS);

	if (recorders && recorders())
		marks = recorders();
}

static int public_code(int rc)
{
	if (rc == RK_ENOTFOUND)
		return REKERN_NOT_FOUND;
	if (rc == RK_EBUSY)
		return REKERN_BUSY;
	return rc < 0 ? REKERN_FAILED : 0;
}

const char *rekern_error(void)
{
	return last_error.message;
}

/* Marking */

enum rekern_state rekern_state(void)
{
	return marks->state();
}

enum rekern_state rekern_begin(const struct rekern_op *op, const struct rekern_tensor *inputs,
			       size_t count)
{
	return marks->begin(op, inputs, count);
}

void rekern_end(const struct rekern_tensor *outputs, size_t count)
{
	marks->end(outputs, count);
}

void rekern_fail(const char *message)
{
	marks->fail(message);
}

void rekern_abandon(const char *reason)
{
	marks->abandon(reason);
}

void rekern_iteration(uint64_t number)
{
	marks->iteration(number);
}

void rekern_note(enum rekern_note note, const struct rekern_tensor *tensors, size_t count)
{
	marks->note(note, tensors, count);
}

void rekern_setting(const char *name, const char *value)
{
	marks->setting(name, value);
}

void rekern_output(const char *line)
{
	marks->output(line);
}

void rekern_gap(const char *name, const char *reason)
{
	marks->gap(name, reason);
}

void rekern_interpreter(const char *path)
{
	marks->interpreter(path);
}

const struct rekern_step *rekern_recall(void)
{
	return marks->recall();
}

int rekern_draws_alike(void)
{
	return marks->draws_alike();
}

/* Recording */

int rekern_start(const char *path, enum rekern_level level)
{
	if (marks != &rk_own_marks)
		return rk_fail(&last_error, REKERN_BUSY,
			       "this process is being recorded already, by the rekern command");
	if (!rk_has_text(path) || (unsigned)level > REKERN_SUMMARY)
		return rk_fail(&last_error, REKERN_FAILED,
			       "a recording takes a file name, and a level of full or summary");
	return public_code(rk_solo_start(path, level == REKERN_SUMMARY, &last_error));
}

int rekern_stop(void)
{
	return public_code(rk_solo_stop(&last_error));
}

/* Reading */

int rekern_open(struct rekern_trace **trace, const char *path)
{
	struct rekern_trace *opened = calloc(1, sizeof *opened);
	int rc = opened ? rk_trace_open(&opened->trace, path ? path : "", &last_error)
			: rk_no_memory(&last_error);

	if (rc < 0)
		free(opened);
	*trace = rc < 0 ? NULL : opened;
	return public_code(rc);
}

void rekern_close(struct rekern_trace *trace)
{
	if (!trace)
		return;
	rk_public_step_free(trace->step);
	rk_trace_free(trace->trace);
	free(trace);
}

static int find_step(struct rk_event *event, struct rekern_trace *trace, uint64_t number)
{
	bool is_next = trace->step && trace->step->public.number + 1 == number;
	uint64_t id = trace->next_id;
	int rc = is_next ? 0 : rk_trace_seek(&id, trace->trace, number, &last_error);

	for (; rc == 0 && id < rk_trace_summary(trace->trace)->events; id++) {
		if ((rc = rk_trace_event(event, trace->trace, id, &last_error)) < 0)
			break;
		trace->next_id = id + 1;
		if (rk_event_is_step(event))
			return 0;
		rk_event_free(event);
	}
	if (rc < 0)
		return rc == RK_ENOTFOUND ? RK_EDAMAGED : rc;
	return rk_fail(&last_error, RK_ENOTFOUND, "%s has no step from %" PRIu64 " on",
		       rk_trace_summary(trace->trace)->path, number);
}

int rekern_step(const struct rekern_step **step, struct rekern_trace *trace, uint64_t number)
{
	struct rk_event event;
	int rc = find_step(&event, trace, number);

	rk_public_step_free(trace->step);
	trace->step = NULL;
	if (rc == 0)
		rc = rk_publish_step(&trace->step, trace->trace, &event, &last_error);
	*step = trace->step ? &trace->step->public : NULL;
	return public_code(rc);
}

size_t rekern_size(const struct rekern_tensor *tensor)
{
	return rk_public_size(tensor);
}

int rekern_read(void *to, const struct rekern_step *step, const struct rekern_tensor *tensor)
{
	const char *message = ((const struct rk_public_step *)step)->read(to, step, tensor);

	return message ? rk_fail(&last_error, REKERN_FAILED, "%s", message) : 0;
}

int rekern_fact(const char **name, const char **value, struct rekern_trace *trace, size_t index)
{
	const struct rk_facts *facts = &rk_trace_summary(trace->trace)->facts;

	if (index >= facts->list.count)
		return rk_fail(&last_error, REKERN_NOT_FOUND, "the trace has %zu facts",
			       facts->list.count);
	*name = facts->list.items[index].name;
	*value = facts->list.items[index].value;
	return 0;
}
