/* Carries a probe to the CPU device, and what that finds back. */
#include "engine/bench.h"

/* An address that is further from every buffer is taken to have nothing to do with one. */
#define MAX_OVERRUN RK_MIB

struct header {
	unsigned checks;
	bool fills;
};

static bool send_spans(int socket, const struct rk_spans *spans)
{
	return rk_send(socket, &spans->list.count, sizeof spans->list.count) &&
	       rk_send(socket, spans->list.items, spans->list.count * sizeof *spans->list.items);
}

static int receive_spans(struct rk_spans *spans, int socket)
{
	size_t count;
	int rc = rk_receive(socket, &count, sizeof count, 0);

	if (rc < 0 || !count)
		return rc;
	if (!rk_vec_reserve(&spans->list.items, &spans->list.capacity, count,
			    sizeof *spans->list.items))
		return RK_ENOMEM;
	spans->list.count = count;
	return rk_receive(socket, spans->list.items, count * sizeof *spans->list.items, 0);
}

/* The parent */

bool rk_send_probe(int socket, const struct rk_probe *probe)
{
	struct header header = {probe ? probe->inspection.checks : 0, probe && probe->fills};
	bool ok = rk_send(socket, &header, sizeof header);

	if (header.checks)
		RK_EACH(area, &probe->inspection.areas)
			ok = ok && send_spans(socket, &area->unwritten);
	return ok;
}

int rk_take_finding(struct rk_probe *probe, int socket, struct rk_message message)
{
	struct rk_hazard hazard;
	struct rk_touch *touch;
	int rc;

	if (message.kind == RK_MESSAGE_HAZARD) {
		rc = rk_receive(socket, &hazard, sizeof hazard, 0);
		return rc < 0 || rk_vec_push(&probe->inspection.hazards, hazard) ? rc : RK_ENOMEM;
	}
	touch = &probe->inspection.areas.items[message.buffer].touch;
	if ((rc = receive_spans(&touch->reads, socket)) < 0 ||
	    (rc = receive_spans(&touch->writes, socket)) < 0)
		return rc;
	return receive_spans(&touch->updates, socket);
}

/* The child */

int rk_receive_probe(struct rk_bench *bench, const struct rk_event *event, struct rk_error *err)
{
	struct rk_inspection *inspection = &bench->probe.inspection;
	struct header header = {0};
	int rc = rk_receive(bench->socket, &header, sizeof header, 0);

	rk_inspection_free(inspection);
	bench->probe = (struct rk_probe){{header.checks}, header.fills};
	for (size_t i = 0; rc == 0 && header.checks && i < event->buffers.count; i++)
		rc = rk_vec_push(&inspection->areas,
				 (struct rk_area){.size = event->buffers.items[i].size})
			     ? receive_spans(&inspection->areas.items[i].unwritten, bench->socket)
			     : RK_ENOMEM;
	return rc < 0 ? rk_fail(err, RK_EIO, "out of memory") : 0;
}

static bool fill_unwritten(const struct rk_bench *bench, const struct rk_area *area)
{
	RK_EACH(run, &area->unwritten.list)
		if (bench->driver.cuMemsetD8Async(area->address + run->start, bench->fill,
						  run->end - run->start, NULL))
			return false;
	return true;
}

int rk_start_probing(struct rk_bench *bench, const struct rk_placement *placement,
		     struct rk_error *err)
{
	struct rk_inspection *inspection = &bench->probe.inspection;

	if (!inspection->checks)
		return 0;
	if (!bench->driver.rekernCpuInspect)
		return rk_fail(err, RK_EUNSUPPORTED, "only the CPU device can check a kernel");
	for (size_t i = 0; i < inspection->areas.count; i++) {
		inspection->areas.items[i].address = placement->buffers[i]->actual;
		if (bench->probe.fills && !fill_unwritten(bench, &inspection->areas.items[i]))
			return rk_fail(err, RK_EDEVICE, "its unwritten memory could not be filled");
	}
	bench->driver.rekernCpuInspect(inspection);
	return 0;
}

static uint64_t as_recorded(const struct rk_placement *placement, uint64_t address)
{
	uint64_t nearest = MAX_OVERRUN;
	uint64_t recorded = address;

	for (size_t i = 0; i < placement->count; i++) {
		const struct rk_contents *buffer = placement->buffers[i];
		uint64_t distance = rk_distance_to(address, buffer->actual, buffer->size);

		if (distance < nearest) {
			nearest = distance;
			recorded = address - buffer->actual + buffer->address;
		}
	}
	return recorded;
}

int rk_stop_probing(struct rk_bench *bench, const struct rk_placement *placement,
		    struct rk_error *err)
{
	struct rk_inspection *inspection = &bench->probe.inspection;
	bool ok = true;

	if (!inspection->checks)
		return 0;
	bench->driver.rekernCpuInspect(NULL);
	if (inspection->failed)
		return rk_fail(err, RK_ENOMEM, "this machine has too little memory to check it");
	RK_EACH(hazard, &inspection->hazards) {
		if (hazard->space == RK_GLOBAL_MEMORY)
			hazard->address = as_recorded(placement, hazard->address);
		ok = ok &&
		     rk_tell(bench, (struct rk_message){RK_MESSAGE_HAZARD}, hazard, sizeof *hazard);
	}
	for (uint32_t i = 0; ok && i < inspection->areas.count; i++) {
		const struct rk_touch *touch = &inspection->areas.items[i].touch;

		ok = rk_tell(bench, (struct rk_message){RK_MESSAGE_TOUCH, i}, NULL, 0) &&
		     send_spans(bench->socket, &touch->reads) &&
		     send_spans(bench->socket, &touch->writes) &&
		     send_spans(bench->socket, &touch->updates);
	}
	return ok ? 0 : rk_fail(err, RK_EIO, "rekern has gone away");
}
