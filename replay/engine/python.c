#include "engine/python.h"

#include "base/io.h"
#include "compare/context.h"
#include "device/processor.h"
#include "engine/python_wire.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define START_SECONDS 300
#define LEAST_SECONDS 60
/* What a GPU does in a second can take a processor this long, most of all in float64. */
#define SLOWDOWN 5000
#define LOG_TAIL 1024
/* The working folder is taken off the path, since a trace may have been unpacked into it. */
#define BOOTSTRAP                                                                                \
	"import sys; sys.path[:] = [sys.argv[1], *filter(None, sys.path)]; from rekern._replay " \
	"import worker; worker.main()"

struct launch {
	const char *program;
	const char *layer;
	int log;
	const char *capability;
};

static void become_python(int socket, void *data)
{
	const struct launch *launch = data;
	struct rk_label number;

	snprintf(number.text, sizeof number.text, "%d", fcntl(socket, F_DUPFD, STDERR_FILENO + 1));
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	dup2(launch->log, STDOUT_FILENO);
	dup2(launch->log, STDERR_FILENO);
	if (launch->capability)
		setenv("ATEN_CPU_CAPABILITY", launch->capability, 1);
	execlp(launch->program, launch->program, "-c", BOOTSTRAP, launch->layer, number.text, NULL);
	dprintf(STDERR_FILENO, "%s\n", strerror(errno));
}

static struct rk_error last_words(const struct rk_python *python)
{
	off_t end = lseek(python->log, 0, SEEK_END);
	char tail[LOG_TAIL + 1] = "";
	ssize_t size = pread(python->log, tail, LOG_TAIL, RK_MAX(end - LOG_TAIL, 0));
	const char *line;

	while (size > 0 && tail[size - 1] == '\n')
		tail[--size] = '\0';
	line = strrchr(tail, '\n');
	return rk_plain_text(line ? line + 1 : tail);
}

static void stop(struct rk_python *python)
{
	if (python->child.pid)
		close(python->log);
	rk_child_stop(&python->child);
	python->loaded_trace = NULL;
}

void rk_python_finish(struct rk_python *python, struct rk_verdict *verdict)
{
	if (python->description.text[0])
		verdict->interpreter = rk_verdict_text(verdict, python->description.text);
	stop(python);
	rk_vec_free(&python->facts.list);
	rk_arena_free(&python->arena);
}

/* For one that has closed its socket, which it does a moment before it has ended. */
static struct rk_error bury(struct rk_python *python)
{
	siginfo_t end = {0};
	struct rk_error words;
	struct rk_error text;

	for (double deadline = rk_now() + 1; !end.si_pid && rk_now() < deadline; usleep(1000))
		waitid(P_PID, python->child.pid, &end, WEXITED | WNOWAIT | WNOHANG);
	words = last_words(python);
	if (end.si_pid && end.si_code != CLD_EXITED)
		rk_error_set(&text, "%s%s%s", strsignal(end.si_status),
			     words.message[0] ? ", after " : "", words.message);
	else
		rk_error_set(&text, "%s", words.message[0] ? words.message : "it has ended");
	stop(python);
	return text;
}

/* Starting */

static bool is_on_gpu(const struct rk_python *python)
{
	return python->target && !python->target->spec.is_cpu;
}

static json_t *list_of(const char *const *words)
{
	json_t *list = json_array();

	for (; *words; words++)
		json_array_append_new(list, json_string(*words));
	return list;
}

static void take_greeting(struct rk_python *python, const json_t *reply, const char *device)
{
	struct rk_device_info *info = &python->device;
	const char *name;
	json_t *value;

	python->facts.list.count = 0;
	json_object_foreach(json_object_get(reply, "facts"), name, value)
		if (json_is_string(value))
			rk_add_fact(&python->facts, &python->arena, "library ", name,
				    json_string_value(value));
	*info = rk_describe_processor();
	if (is_on_gpu(python)) {
		info->arch = json_integer_value(json_object_get(reply, "arch"));
		info->sms = json_integer_value(json_object_get(reply, "sms"));
		snprintf(info->name, sizeof info->name, "%s", device);
		snprintf(info->card, sizeof info->card, "%s", rk_wire_text(reply, "card"));
	}
	snprintf(python->version.text, sizeof python->version.text, "%s",
		 rk_wire_text(reply, "version"));
	snprintf(python->description.text, sizeof python->description.text, "%s",
		 rk_wire_text(reply, "text"));
}

static int greet(struct rk_python *python, struct rk_error *err)
{
	struct rk_device_name device = {"cpu"};
	struct rk_op_run greeting = {0};
	json_t *reply = NULL;
	int rc;

	if (is_on_gpu(python))
		device = rk_device_spec_name(&python->target->spec);
	rc = rk_wire_send(python->child.socket,
			  json_pack("{ss so so}", "device", device.text, "modules",
				    list_of(python->options->modules), "settings",
				    list_of(python->options->settings)));
	if (rc == 0)
		rc = rk_wire_receive(&reply, &greeting, python->child.socket, START_SECONDS);
	if (rc < 0)
		*err = bury(python);
	else if (greeting.state != RK_OP_RAN)
		rc = rk_fail(err, RK_EUNSUPPORTED, "%s", greeting.text.message);
	else
		take_greeting(python, reply, device.text);
	json_decref(reply);
	rk_op_run_free(&greeting);
	return rc;
}

static int start_program(struct rk_python *python, const char *program, struct rk_error *err)
{
	struct rk_path layer;
	int rc = rk_own_library(&layer, "python", err);

	if (rc < 0 || (rc = python->log = rk_scratch_file(err)) < 0)
		return rc;
	rc = rk_child_start(&python->child, become_python,
			    &(struct launch){program, layer.text, python->log, python->capability},
			    err);
	if (rc < 0)
		close(python->log);
	else if ((rc = greet(python, err)) < 0)
		stop(python);
	return rc;
}

int rk_python_start(struct rk_python *python, struct rk_error *err)
{
	const char *program =
		python->options->path ? python->options->path : getenv("REKERN_PYTHON");
	struct rk_error why;

	if (python->child.pid || python->obstacle.message[0])
		return 0;
	if (start_program(python, rk_has_text(program) ? program : "python3", &why) == 0)
		return 0;
	rk_error_set(&python->obstacle, "%s cannot run ops: %s%s",
		     rk_has_text(program) ? program : "python3", why.message,
		     python->options->path ? "" : ". --python names a Python that has PyTorch");
	if (python->options->is_required)
		return rk_fail(err, RK_EINVALID, "%s", python->obstacle.message);
	return 0;
}

/* Running */

/* The ops of a run that used a GPU stay on the host if that is where they were. */
static bool moves_host_ops(struct rk_trace *trace)
{
	const struct rk_device_info *device;

	for (uint32_t number = 0; number < RK_HOST_DEVICE; number++)
		if (rk_trace_device(&device, trace, number, NULL) == 0 && !rk_is_processor(device))
			return false;
	return true;
}

bool rk_is_at_home(const struct rk_python *python, struct rk_recorded_op op)
{
	const struct rk_device_info *recorded;

	if (rk_trace_device(&recorded, op.trace, op.event->device, NULL) < 0)
		return false;
	if (rk_is_processor(recorded))
		return !is_on_gpu(python) || !moves_host_ops(op.trace);
	return rk_draw_alike(recorded, &python->device);
}

static int request(struct rk_python *python, struct rk_recorded_op op, struct rk_way way,
		   struct rk_error *err)
{
	static const char *const names[] = {"recorded", "contiguous", "double"};
	json_t *message =
		json_pack("{ss si sf ss}", "variant", names[way.variant], "number", (int)way.number,
			  "jitter", way.jitter, "settings", way.settings ? way.settings : "");

	if (python->loaded_trace == op.trace && python->loaded_event == op.event->id)
		return rk_wire_send(python->child.socket, message);
	python->loaded_trace = op.trace;
	python->loaded_event = op.event->id;
	json_object_set_new(message, "draws_alike", json_boolean(rk_is_at_home(python, op)));
	json_object_set_new(message, "moves_host",
			    json_boolean(is_on_gpu(python) && moves_host_ops(op.trace)));
	return rk_wire_send_op(python->child.socket, message, op, err);
}

static double time_limit(const struct rk_python *python, const struct rk_event *event)
{
	double derived = LEAST_SECONDS + SLOWDOWN * ((double)event->ending.nanoseconds / 1e9);

	return python->timeout > 0 ? python->timeout : RK_MIN(derived, RK_MOST_SECONDS);
}

int rk_python_run(struct rk_op_run *run, struct rk_python *python, struct rk_recorded_op op,
		  struct rk_way way, struct rk_error *err)
{
	double seconds = time_limit(python, op.event);
	json_t *reply = NULL;
	int rc = rk_python_start(python, err);

	*run = (struct rk_op_run){RK_OP_IMPOSSIBLE, python->obstacle};
	if (rc < 0 || !python->child.pid)
		return rc;
	if ((rc = request(python, op, way, err)) == 0)
		rc = rk_wire_receive(&reply, run, python->child.socket, seconds);
	json_decref(reply);
	if (rc == RK_EIO) {
		run->state = RK_OP_FAULTED;
		rk_error_set(&run->text, "it brought Python down: %s", bury(python).message);
	} else if (rc == RK_ETIMEOUT) {
		run->state = RK_OP_IMPOSSIBLE;
		rk_error_set(&run->text, "it did not finish in %g s; --timeout gives it more",
			     seconds);
	}
	if (rc < 0 || run->state == RK_OP_FAULTED)
		stop(python);
	if (rc == RK_ENOMEM)
		return rk_no_memory(err);
	return rc == RK_EIO || rc == RK_ETIMEOUT ? 0 : rc;
}

struct rk_op_output *rk_output_named(const struct rk_op_run *run, const char *name)
{
	RK_EACH(output, &run->outputs)
		if (rk_streq(output->tensor.name, name))
			return output;
	return NULL;
}

void rk_op_run_free(struct rk_op_run *run)
{
	RK_EACH(output, &run->outputs)
		rk_buf_free(&output->elements);
	rk_vec_free(&run->outputs);
	rk_arena_free(&run->arena);
}
