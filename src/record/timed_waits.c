/* The time that threads spend waiting for the device. */
#include "record/timing.h"

/* Queries that are further apart are taken to have other work between them. */
#define MAX_POLLING_PAUSE 2000000

/* A run of queries that found the device busy. */
static _Thread_local struct polling {
	const char *call;
	uint64_t start;
	uint64_t end;
	uint64_t refusals;
} polling;

struct rk_label rk_call_name(const char *symbol)
{
	struct rk_label name = {""};

	memcpy(name.text, symbol, RK_MIN(strcspn(symbol, "_"), sizeof name.text - 1));
	return name;
}

/* One refusal is a look, and no wait. */
void rk_end_polling(void)
{
	if (polling.refusals > 1)
		rk_keep_host_span(RK_SPAN_WAIT, rk_call_name(polling.call).text, polling.start,
				  polling.end, 0);
	polling.refusals = 0;
}

void rk_keep_wait(const char *call, uint64_t called)
{
	uint64_t now = rk_span_time();

	rk_end_polling();
	rk_keep_host_span(RK_SPAN_WAIT, rk_call_name(call).text, called, now, 0);
	rk_read_timers();
}

void rk_time_wait(const char *call, uint64_t called)
{
	if (!rk_hook_begin())
		return;
	rk_keep_wait(call, called);
	rk_hook_end();
}

static void settle_polling(void)
{
	if (polling.refusals > 1 && rk_hook_begin()) {
		rk_end_polling();
		rk_read_timers();
		rk_hook_end();
	}
	polling.refusals = 0;
}

void rk_time_query(const char *call, uint64_t called, CUresult answer)
{
	uint64_t now = rk_span_time();

	if (called - polling.end > MAX_POLLING_PAUSE)
		settle_polling();
	if (!polling.refusals)
		polling = (struct polling){call, called};
	polling.end = now;
	if (answer == CUDA_ERROR_NOT_READY)
		polling.refusals++;
	else
		settle_polling();
}
