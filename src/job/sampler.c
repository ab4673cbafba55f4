#include "job/sampler.h"

#include "base/io.h"
#include "job/host_probe.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define INTERVAL_SECONDS 0.1
/* With very many threads a look is slow, and then they get rarer. */
#define MOST_OF_A_CORE 0.1
#define DYING_SECONDS 1
#define INHERITED_DESCRIPTORS 1024

struct message {
	struct rk_sample sample;
	struct rk_gpu_identity gpu;
};

struct orders {
	pid_t pid;
	uint64_t boot_time; /* turns the monotonic clock into nanoseconds since 1970 */
};

/* The children */

struct rounds {
	int socket;
	const struct orders *orders;
	double due;
	double cpu_seconds;
	struct rk_family family;
	uint64_t time;
};

/* A pipe that stayed open here would keep its other end waiting. */
static void drop_descriptors(int socket)
{
	int nowhere = open("/dev/null", O_RDWR);

	for (int fd = 0; fd < INHERITED_DESCRIPTORS; fd++) {
		if (fd == socket || fd == nowhere)
			continue;
		if (fd <= STDERR_FILENO)
			dup2(nowhere, fd);
		else
			close(fd);
	}
}

/* The first round starts at once. */
static void await_round(struct rounds *r)
{
	double cpu_seconds = (double)rk_nanoseconds(CLOCK_PROCESS_CPUTIME_ID) / 1e9;
	double cost = r->time ? cpu_seconds - r->cpu_seconds : 0;
	double now = rk_now();

	r->due = RK_MAX(r->due + RK_MAX(INTERVAL_SECONDS, cost / MOST_OF_A_CORE), now);
	r->cpu_seconds = cpu_seconds;
	poll(NULL, 0, (int)((r->due - now) * 1000));
	r->family.list.count = 0;
	rk_list_family(&r->family, r->orders->pid);
	r->time = r->orders->boot_time + rk_nanoseconds(CLOCK_MONOTONIC);
}

static void post(const struct rounds *r, struct message message)
{
	if (!rk_send(r->socket, &message, sizeof message))
		_exit(0);
}

static void sample_host(int socket, void *orders)
{
	struct rounds r = {socket, orders};
	struct rk_host_probe probe = {.root = ""};

	drop_descriptors(socket);
	for (;;) {
		await_round(&r);
		rk_probe_host(&probe, &r.family, r.time);
		if (probe.host.known)
			post(&r, (struct message){probe.host});
		RK_EACH(thread, &probe.threads)
			post(&r, (struct message){*thread});
	}
}

static void sample_gpus(int socket, void *orders)
{
	struct rounds r = {socket, orders};
	struct rk_gpu_probe probe;

	drop_descriptors(socket);
	if (!rk_gpu_probe_start(&probe))
		return;
	await_round(&r);
	post(&r, (struct message){{.time = r.time, .subject = RK_OF_NVML}});
	for (;; await_round(&r))
		for (unsigned i = 0; i < probe.count; i++) {
			struct rk_sample sample = {.time = r.time, .subject = RK_OF_GPU, .id = i};

			rk_probe_gpu(&sample, &probe, i, &r.family);
			if (sample.known)
				post(&r, (struct message){sample, probe.identities[i]});
		}
}

/* The parent */

int rk_sampler_start(struct rk_sampler *sampler, pid_t pid, struct rk_error *err)
{
	struct orders orders = {pid,
				rk_nanoseconds(CLOCK_REALTIME) - rk_nanoseconds(CLOCK_MONOTONIC)};
	int rc = rk_child_start(&sampler->children[0].process, sample_host, &orders, err);

	if (rc < 0)
		return rc;
	return rk_child_start(&sampler->children[1].process, sample_gpus, &orders, err);
}

void rk_end_reader(struct rk_child *child)
{
	double deadline = rk_now() + DYING_SECONDS;

	kill(child->pid, SIGKILL);
	close(child->socket);
	while (waitpid(child->pid, NULL, WNOHANG) == 0 && rk_now() < deadline)
		poll(NULL, 0, 1);
	*child = (struct rk_child){0};
}

/* A sample for which there is no memory is lost. */
static void accept_message(struct rk_sampler *sampler, const uint8_t *bytes)
{
	struct message message;

	memcpy(&message, bytes, sizeof message);
	if (message.sample.subject == RK_OF_GPU) {
		if (message.sample.id >= RK_MAX_GPUS)
			return;
		sampler->gpus[message.sample.id] = message.gpu;
	}
	rk_samples_add(&sampler->samples, &message.sample);
}

static void drain(struct rk_sampler *sampler, struct rk_sampler_child *child)
{
	uint8_t bytes[sizeof(struct message)];
	struct rk_buf *inbox = &child->inbox;
	ssize_t count = 0;

	while (!inbox->failed && (count = recv(child->process.socket, bytes,
					       sizeof bytes - inbox->size, MSG_DONTWAIT)) > 0) {
		rk_buf_add(inbox, bytes, count);
		if (inbox->size == sizeof bytes) {
			accept_message(sampler, inbox->data);
			rk_buf_clear(inbox);
		}
	}
	if (count == 0 || inbox->failed)
		rk_end_reader(&child->process);
}

void rk_sampler_collect(struct rk_sampler *sampler, double seconds)
{
	struct pollfd sockets[RK_COUNT(sampler->children)];

	for (size_t i = 0; i < RK_COUNT(sockets); i++) {
		const struct rk_child *process = &sampler->children[i].process;

		sockets[i] = (struct pollfd){process->pid ? process->socket : -1, POLLIN};
	}
	poll(sockets, RK_COUNT(sockets), (int)(seconds * 1000));
	for (size_t i = 0; i < RK_COUNT(sockets); i++)
		if (sockets[i].revents)
			drain(sampler, &sampler->children[i]);
}

void rk_sampler_stop(struct rk_sampler *sampler)
{
	rk_sampler_collect(sampler, 0);
	for (size_t i = 0; i < RK_COUNT(sampler->children); i++) {
		if (sampler->children[i].process.pid)
			rk_end_reader(&sampler->children[i].process);
		rk_buf_free(&sampler->children[i].inbox);
	}
}

void rk_sampler_free(struct rk_sampler *sampler)
{
	rk_sampler_stop(sampler);
	rk_samples_free(&sampler->samples);
}
