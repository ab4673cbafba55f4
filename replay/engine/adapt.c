#include "engine/adapt.h"

#include "image/signature.h"

bool rk_note_writes(struct rk_writes *writes, const struct rk_event *event)
{
	bool ok = true;

	writes->may_miss_some |= rk_has_text(event->gap) || rk_has_text(event->ending.gap);
	RK_EACH(view, &event->views)
		if (view->role == RK_VIEW_DESTINATION)
			ok = ok &&
			     rk_map_put(&writes->allocations,
					rk_key(0, event->buffers.items[view->buffer].allocation),
					1);
	RK_EACH(buffer, &event->buffers)
		if (rk_has_text(buffer->symbol) && !rk_hash_equal(buffer->before, buffer->after))
			ok = ok &&
			     rk_map_put(&writes->allocations, rk_key(0, buffer->allocation), 1);
	return ok;
}

/* NULL when the recorded code does not show its first value. */
static const struct rk_ptx_variable *definition_of(const struct rk_known_kernel *kernel,
						   const char *symbol)
{
	const struct rk_ptx_variable *variable;
	struct rk_ptx *ptx;

	if (!kernel->ptx_entry || rk_stored_ptx(&ptx, kernel->code, kernel->ptx_entry, NULL) < 0 ||
	    !(variable = rk_ptx_variable(ptx, symbol)))
		return NULL;
	return variable->address_inits.count ? NULL : variable;
}

static bool has_first_value(struct rk_trace *trace, const struct rk_buffer *buffer,
			    const struct rk_ptx_variable *variable)
{
	struct rk_buf data = {0};
	bool same = rk_trace_blob(&data, trace, (struct rk_blob){buffer->before, buffer->size},
				  NULL) == 0;

	for (size_t at = 0; same && at < data.size; at++)
		same = data.data[at] == (at < variable->init.size ? variable->init.data[at] : 0);
	rk_buf_free(&data);
	return same;
}

/* The host can write a managed variable without a copy, and a trace may lack steps. */
static bool is_as_loaded(struct rk_trace *trace, const struct rk_known_kernel *kernel,
			 const struct rk_buffer *buffer, const struct rk_writes *writes)
{
	const struct rk_ptx_variable *variable;

	if (rk_map_get(&writes->allocations, rk_key(0, buffer->allocation)))
		return false;
	variable = definition_of(kernel, buffer->symbol);
	return variable ? has_first_value(trace, buffer, variable) : !writes->may_miss_some;
}

static const char *symbol_in(const struct rk_substitute *substitute, const char *recorded)
{
	char *wanted = rk_stable_name(recorded);
	const char *found = recorded;

	RK_EACH(symbol, &substitute->info.globals) {
		char *name = rk_stable_name(*symbol);

		if (name && wanted && rk_streq(name, wanted))
			found = *symbol;
		free(name);
	}
	free(wanted);
	return found;
}

static bool takes_parameters(const struct rk_kernel_info *info, const struct rk_launch *launch)
{
	for (size_t i = 0; info->params.count == launch->params.count && i < info->params.count;
	     i++)
		if (info->params.items[i].size != launch->params.items[i].size)
			return false;
	return info->params.count == launch->params.count;
}

int rk_adapt_step(struct rk_event *adapted, const struct rk_event *event,
		  struct rk_catalog *catalog, struct rk_build *build,
		  const struct rk_writes *writes, struct rk_error *err)
{
	const struct rk_substitute *substitute;
	const struct rk_known_kernel *kernel;
	int rc;

	*adapted = *event;
	memset(&adapted->buffers, 0, sizeof adapted->buffers);
	if ((rc = rk_catalog_kernel(&kernel, catalog, event->launch.kernel, err)) < 0 ||
	    (rc = rk_find_substitute(&substitute, build, kernel, err)) < 0)
		return rc;
	if (!substitute->kernel || !takes_parameters(&substitute->info, &event->launch))
		return rk_fail(err, RK_EUNSUPPORTED, "%s",
			       substitute->kernel ? RK_OTHER_PARAMETERS : substitute->why_none);
	RK_EACH(recorded, &event->buffers) {
		struct rk_buffer buffer = *recorded;

		if (recorded->kind == RK_BUFFER_GLOBAL) {
			buffer.symbol = symbol_in(substitute, recorded->symbol);
			if (is_as_loaded(catalog->trace, kernel, recorded, writes))
				buffer.kind = RK_BUFFER_AS_LOADED;
		}
		if (!rk_vec_push(&adapted->buffers, buffer))
			return rk_no_memory(err);
	}
	return 0;
}
