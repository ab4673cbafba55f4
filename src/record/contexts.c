/* What the recorder keeps for each of the program's contexts. */
#include "record/order.h"
#include "record/timing.h"

static RK_VEC(struct rk_context *) contexts;
/* A runtime may get its primary context by a call that we do not see, so we note all the others. */
static struct rk_map created;

struct rk_context *rk_current_context(void)
{
	struct rk_context *context;
	CUcontext handle = NULL;
	CUdevice device;

	if (rk_recorder.driver.cuCtxGetCurrent(&handle) || !handle ||
	    rk_recorder.driver.cuCtxGetDevice(&device))
		return NULL;
	RK_EACH(known, &contexts)
		if ((*known)->handle == handle && (*known)->device == device)
			return *known;
	if (!(context = calloc(1, sizeof *context)) || !rk_vec_push(&contexts, context)) {
		free(context);
		rk_give_up("out of memory");
		return NULL;
	}
	*context = (struct rk_context){handle, device};
	return context;
}

CUresult rk_record_event(CUevent *event, struct rk_context *context, CUstream stream)
{
	CUresult result;

	if (context->spare_events.count)
		*event = context->spare_events.items[--context->spare_events.count];
	else if ((result = rk_recorder.driver.cuEventCreate(event, CU_EVENT_DISABLE_TIMING)))
		return result;
	result = rk_recorder.driver.cuEventRecord(*event, stream);
	if (result && !rk_vec_push(&context->spare_events, *event))
		rk_give_up("out of memory");
	return result;
}

/* The driver has freed its streams, events and modules. */
static void start_afresh(struct rk_context *context)
{
	for (size_t i = rk_recorder.captures.count; i-- > 0;)
		if (rk_recorder.captures.items[i].context == context)
			rk_vec_remove(&rk_recorder.captures, i);
	rk_drop_fences(context);
	rk_drop_timers(context);
	rk_forget_lanes_of(context);
	rk_remove_modules_of(context);
	rk_vec_free(&context->spare_events);
	*context = (struct rk_context){context->handle, context->device};
}

void rk_context_created(CUcontext handle)
{
	if (!rk_map_put(&created, rk_key(0, (uintptr_t)handle), 1))
		rk_give_up("out of memory");
}

static void settle(struct rk_context *context, bool ended)
{
	context->may_end = false;
	if (ended)
		start_afresh(context);
}

void rk_context_may_end(CUcontext handle)
{
	rk_await_sketches();
	rk_read_timers();
	RK_EACH(context, &contexts)
		(*context)->may_end |= (*context)->handle == handle;
}

void rk_context_ended(CUcontext handle, bool really)
{
	RK_EACH(context, &contexts)
		if ((*context)->handle == handle)
			settle(*context, really);
	if (really) {
		rk_order_barrier();
		rk_map_remove(&created, rk_key(0, (uintptr_t)handle));
		rk_prune_allocations();
	}
}

static bool is_primary(const struct rk_context *context, CUdevice device)
{
	return context->device == device &&
	       !rk_map_get(&created, rk_key(0, (uintptr_t)context->handle));
}

void rk_primary_may_end(CUdevice device)
{
	rk_await_sketches();
	rk_read_timers();
	RK_EACH(context, &contexts)
		(*context)->may_end |= is_primary(*context, device);
}

void rk_primary_ended(CUdevice device, bool really)
{
	RK_EACH(context, &contexts)
		if (is_primary(*context, device))
			settle(*context, really);
	if (really) {
		rk_order_barrier();
		rk_prune_allocations();
	}
}
