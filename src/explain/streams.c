#include "explain/streams.h"

struct rk_streams *rk_streams_new(struct rk_inquiry *q, struct rk_trace *trace)
{
	return malloc(1);
}

int rk_streams_take(struct rk_streams *streams, const struct rk_event *event,
		    const struct rk_touch *touches)
{
	return 0;
}

void rk_streams_free(struct rk_streams *streams)
{
	free(streams);
}
