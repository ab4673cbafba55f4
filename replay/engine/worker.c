#include "engine/worker.h"

#include "engine/bench.h"
#include "trace/codec.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* The event and its ending follow, each as in a trace. It need not be one that the trace has. */
struct request {
	size_t sizes[2];
	enum rk_code_choice choice;
	bool is_timed;
};

struct greeting {
	int rc;
	struct rk_error error;
	struct rk_device_info device;
};

/* The child */

static int receive_event(struct rk_event *event, int socket, struct request request,
			 struct rk_error *err)
{
	struct rk_codec c = {.arena = &event->arena};

	for (int part = 0; part < 2; part++) {
		void *bytes = rk_arena_alloc(&event->arena, request.sizes[part] + 1, 1);

		if (!bytes || rk_receive(socket, bytes, request.sizes[part], 0) < 0)
			return rk_no_memory(err);
		c.in = rk_cursor_on(bytes, request.sizes[part]);
		(part ? rk_code_ending : rk_code_event)(&c, event);
	}
	return c.failed ? rk_no_memory(err) : 0;
}

static bool answer(struct rk_bench *bench, struct request request)
{
	struct rk_run run = {0};
	struct rk_event event = {0};
	struct rk_error err;
	int rc = receive_event(&event, bench->socket, request, &err);

	bench->is_timing = request.is_timed;
	if (rc == 0 && (rc = rk_receive_probe(bench, &event, &err)) == 0)
		rc = rk_bench_run(&run, bench, &event, request.choice, &err);
	if (rc == 0)
		rc = rk_hidden_failure(&err);
	rk_event_free(&event);
	if (rc == RK_EUNSUPPORTED || rc == RK_EDEVICE || rc == RK_ENOMEM) {
		run.state = RK_RUN_IMPOSSIBLE;
		run.text = err;
	} else if (rc < 0) {
		return rk_tell(bench, (struct rk_message){RK_MESSAGE_ERROR}, &err, sizeof err);
	}
	return rk_tell(bench, (struct rk_message){RK_MESSAGE_DONE}, &run, sizeof run);
}

static void serve(int socket, void *data)
{
	struct rk_worker *worker = data;
	struct rk_bench bench = {socket, worker->catalog, worker->build, worker->sightings,
				 .fill = worker->target.spec.switches.fill};
	struct greeting greeting = {0};
	struct request request;

	/* What kernels print must not end up among the results. */
	dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
	signal(SIGINT, SIG_IGN);
	greeting.rc =
		rk_target_start(&bench.driver, &bench.device, &worker->target, &greeting.error);
	greeting.device = bench.device;
	if (!rk_send(socket, &greeting, sizeof greeting) || greeting.rc < 0)
		return;
	rk_space_start(&bench);
	while (rk_receive(socket, &request, sizeof request, 0) == 0 && answer(&bench, request))
		continue;
}

/* The parent */

int rk_worker_start(struct rk_worker *worker, struct rk_error *err)
{
	struct greeting greeting;
	int rc;

	if (worker->child.pid)
		return 0;
	if ((rc = rk_child_start(&worker->child, serve, worker, err)) < 0)
		return rc;
	if (rk_receive(worker->child.socket, &greeting, sizeof greeting, 0) < 0)
		greeting.rc =
			rk_fail(&greeting.error, RK_EDEVICE, "the driver crashes when it starts");
	if (greeting.rc < 0) {
		rk_worker_stop(worker);
		return rk_fail(err, greeting.rc, "%s", greeting.error.message);
	}
	worker->device = greeting.device;
	return 0;
}

void rk_worker_stop(struct rk_worker *worker)
{
	rk_child_stop(&worker->child);
}

static int receive_patch(struct rk_outputs *outputs, int socket, const struct rk_event *event,
			 struct rk_message message)
{
	size_t size = rk_chunk_size(event->buffers.items[message.buffer].size, message.chunk);
	uint8_t *data = rk_outputs_add(outputs, message.buffer, message.chunk, size);

	return data ? rk_receive(socket, data, size, 0) : RK_ENOMEM;
}

static int take_sighting(struct rk_sightings *sightings, struct rk_message message)
{
	struct rk_view line = {message.buffer, message.chunk * RK_LINE_SIZE, RK_LINE_SIZE};
	bool ok = message.kind == RK_MESSAGE_BLOCK ? rk_vec_push(&sightings->blocks, message.chunk)
						   : rk_vec_push(&sightings->lines, line);

	return ok ? 0 : RK_ENOMEM;
}

/* The time limit is on the kernel alone, not on compiling it or on moving its data. */
static int follow(struct rk_run *run, struct rk_outputs *outputs, struct rk_worker *worker,
		  const struct rk_event *event, double seconds, struct rk_error *err)
{
	int socket = worker->child.socket;
	struct rk_message message = {RK_MESSAGE_FINISHED};
	int rc;

	do {
		rc = rk_receive(socket, &message, sizeof message,
				message.kind == RK_MESSAGE_LAUNCHING ? seconds : 0);
		if (rc < 0)
			return rc;
		if (message.kind == RK_MESSAGE_PATCH)
			rc = receive_patch(outputs, socket, event, message);
		else if (message.kind == RK_MESSAGE_BLOCK || message.kind == RK_MESSAGE_LINE)
			rc = take_sighting(worker->sightings, message);
		else if (message.kind == RK_MESSAGE_HAZARD || message.kind == RK_MESSAGE_TOUCH)
			rc = rk_take_finding(worker->probe, socket, message);
		else if (message.kind == RK_MESSAGE_ERROR)
			rc = rk_receive(socket, err, sizeof *err, 0) < 0 ? RK_EIO : RK_EDAMAGED;
		else if (message.kind != RK_MESSAGE_FINISHED)
			rc = rk_receive(socket, run, sizeof *run, 0);
	} while (rc == 0 && message.kind != RK_MESSAGE_DONE);
	return rc;
}

static void explain_loss(struct rk_run *run, int rc, int status, double seconds)
{
	run->state = rc == RK_ETIMEOUT ? RK_RUN_HUNG : RK_RUN_IMPOSSIBLE;
	if (rc == RK_ETIMEOUT)
		rk_error_set(&run->text, "it did not finish within %.3g s (--timeout sets that)",
			     seconds);
	else if (rc == RK_ENOMEM)
		rk_error_set(&run->text, "its outputs do not fit into this machine's memory");
	else if (WIFSIGNALED(status))
		rk_error_set(&run->text, "the process that replayed it died: %s",
			     strsignal(WTERMSIG(status)));
	else
		rk_error_set(&run->text, "the process that replayed it exited with status %d",
			     WEXITSTATUS(status));
}

static int send_request(const struct rk_worker *worker, const struct rk_event *event,
			enum rk_code_choice choice)
{
	int socket = worker->child.socket;
	struct request request = {.choice = choice, .is_timed = worker->is_timing};
	struct rk_buf bytes = {0};
	struct rk_codec c = {&bytes};
	int rc = 0;

	rk_code_event(&c, (struct rk_event *)event);
	request.sizes[0] = bytes.size;
	rk_code_ending(&c, (struct rk_event *)event);
	request.sizes[1] = bytes.size - request.sizes[0];
	if (c.failed || bytes.failed)
		rc = RK_ENOMEM;
	else if (!rk_send(socket, &request, sizeof request) ||
		 !rk_send(socket, bytes.data, bytes.size) || !rk_send_probe(socket, worker->probe))
		rc = RK_EIO;
	rk_buf_free(&bytes);
	return rc;
}

static int run_in_child(struct rk_run *run, struct rk_outputs *outputs, struct rk_worker *worker,
			const struct rk_event *event, enum rk_code_choice choice, double seconds,
			struct rk_error *err)
{
	int rc;

	if ((rc = rk_worker_start(worker, err)) < 0)
		return rc;
	if ((rc = send_request(worker, event, choice)) == 0)
		rc = follow(run, outputs, worker, event, seconds, err);
	if (rc == RK_EDAMAGED)
		return rc;
	if (rc < 0)
		explain_loss(run, rc, rk_child_stop(&worker->child), seconds);
	else if (run->spoiled)
		rk_worker_stop(worker);
	return 0;
}

int rk_worker_run(struct rk_run *run, struct rk_outputs *outputs, struct rk_worker *worker,
		  const struct rk_event *event, enum rk_code_choice choice, double seconds,
		  struct rk_error *err)
{
	struct rk_event adapted;
	int rc;

	*run = (struct rk_run){0};
	*outputs = (struct rk_outputs){0};
	if (!worker->build)
		return run_in_child(run, outputs, worker, event, choice, seconds, err);
	rc = rk_adapt_step(&adapted, event, worker->catalog, worker->build, &worker->writes,
			   &run->text);
	if (rc == 0) {
		rc = run_in_child(run, outputs, worker, &adapted, choice, seconds, err);
	} else if (rc == RK_EUNSUPPORTED) {
		run->state = RK_RUN_IMPOSSIBLE;
		rc = 0;
	} else {
		rk_error_set(err, "%s", run->text.message);
	}
	rk_vec_free(&adapted.buffers);
	return rc;
}
