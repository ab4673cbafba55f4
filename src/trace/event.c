#include "trace/event.h"

void rk_event_free(struct rk_event *event)
{
	rk_vec_free(&event->launch.params);
	rk_vec_free(&event->buffers);
	rk_vec_free(&event->views);
	rk_vec_free(&event->excerpt.focus);
	rk_vec_free(&event->excerpt.blocks);
	rk_vec_free(&event->sketches);
	rk_vec_free(&event->op.inputs.list);
	rk_vec_free(&event->op.outputs.list);
	rk_vec_free(&event->order.after.list);
	rk_vec_free(&event->order.finished.list);
	rk_arena_free(&event->arena);
}

static void renumber_places(struct rk_places *places, uint64_t first)
{
	size_t kept = 0;

	RK_EACH(place, &places->list)
		if (place->event >= first)
			places->list.items[kept++] =
				(struct rk_queue_place){place->queue, place->event - first};
	places->list.count = kept;
}

void rk_renumber_links(struct rk_event *event, uint64_t first)
{
	event->parent = event->parent > first ? event->parent - first : 0;
	renumber_places(&event->order.after, first);
	renumber_places(&event->order.finished, first);
}
