#include "engine/adapt.h"

#include "image/signature.h"

enum extent {
	PARTLY = 1,
	WHOLLY
};

static bool note(struct rk_writes *writes, const struct rk_buffer *buffer, enum extent extent)
{
	struct rk_hash key = rk_key(0, buffer->allocation);

	return rk_map_put(&writes->allocations, key,
			  RK_MAX(extent, rk_map_get(&writes->allocations, key)));
}

bool rk_note_writes(struct rk_writes *writes, const struct rk_event *event)
{
	bool ok = true;

	writes->may_miss_some |= rk_has_text(event->gap) || rk_has_text(event->ending.gap);
	RK_EACH(view, &event->views) {
		const struct rk_buffer *buffer = &event->buffers.items[view->buffer];

		if (view->role == RK_VIEW_DESTINATION)
			ok = ok &&
			     note(writes, buffer, view->length == buffer->size ? WHOLLY : PARTLY);
	}
	RK_EACH(buffer, &event->buffers)
		if (rk_has_text(buffer->symbol) && !rk_hash_equal(buffer->before, buffer->after))
			ok = ok && note(writes, buffer, PARTLY);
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

static uint8_t first_byte(const struct rk_ptx_variable *variable, size_t at)
{
	return at < variable->init.size ? variable->init.data[at] : 0;
}

/* Counts the bytes that still have their first value. With `other`, only where that has another. */
static uint64_t count_unwritten(struct rk_trace *trace, const struct rk_buffer *buffer,
				const struct rk_ptx_variable *variable,
				const struct rk_ptx_variable *other)
{
	struct rk_buf data = {0};
	uint64_t count = 0;

	rk_trace_blob(&data, trace, (struct rk_blob){buffer->before, buffer->size}, NULL);
	for (size_t at = 0; at < data.size; at++)
		count += data.data[at] == first_byte(variable, at) &&
			 (!other || data.data[at] != first_byte(other, at));
	rk_buf_free(&data);
	return count;
}

/* The host can write a managed variable without a copy, and a trace may lack steps. */
static bool is_as_loaded(struct rk_trace *trace, const struct rk_known_kernel *kernel,
			 const struct rk_buffer *buffer, const struct rk_writes *writes)
{
	const struct rk_ptx_variable *variable;

	if (rk_map_get(&writes->allocations, rk_key(0, buffer->allocation)))
		return false;
	variable = definition_of(kernel, buffer->symbol);
	return variable ? count_unwritten(trace, buffer, variable, NULL) == buffer->size
			: !writes->may_miss_some;
}

/* With -rdc, several files may have a variable of one name. NULL for none, and for a tie. */
static const char *symbol_in(const struct rk_substitute *substitute, const char *recorded)
{
	char *wanted = rk_stable_name(recorded);
	const char *found = NULL;
	size_t best = 0;

	RK_EACH(symbol, &substitute->info.globals) {
		size_t likeness = rk_symbol_likeness(*symbol, recorded);
		char *name = rk_stable_name(*symbol);

		if (name && wanted && rk_streq(name, wanted) && likeness >= best) {
			found = likeness > best ? *symbol : NULL;
			best = likeness;
		}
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

static bool have_same_first_value(const struct rk_ptx_variable *a, const struct rk_ptx_variable *b)
{
	return a->init.size == b->init.size &&
	       (!a->init.size || memcmp(a->init.data, b->init.data, a->init.size) == 0);
}

static int adapt_variable(struct rk_buffer *buffer, struct rk_trace *trace,
			  const struct rk_known_kernel *kernel,
			  const struct rk_substitute *substitute, const struct rk_writes *writes,
			  struct rk_error *err)
{
	const char *symbol = symbol_in(substitute, buffer->symbol);
	const struct rk_ptx_variable *old = definition_of(kernel, buffer->symbol);
	const struct rk_ptx_variable *built =
		symbol ? definition_of(substitute->kernel, symbol) : NULL;
	bool is_loaded = is_as_loaded(trace, kernel, buffer, writes);

	if (!symbol && !(is_loaded && rk_hash_equal(buffer->before, buffer->after)))
		return rk_fail(err, RK_EUNSUPPORTED,
			       "the build's kernel lacks the variable %s, which gets written, or "
			       "has several of that name",
			       buffer->symbol);
	if (!is_loaded && old && built && !have_same_first_value(old, built) &&
	    rk_map_get(&writes->allocations, rk_key(0, buffer->allocation)) != WHOLLY &&
	    count_unwritten(trace, buffer, old, built))
		return rk_fail(err, RK_EUNSUPPORTED,
			       "the first value of %s has changed, and the recording has "
			       "overwritten only a part of it; 'rekern check' tells",
			       buffer->symbol);
	buffer->symbol = symbol ? symbol : buffer->symbol;
	buffer->kind = is_loaded ? RK_BUFFER_AS_LOADED : buffer->kind;
	return 0;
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

		if (recorded->kind == RK_BUFFER_GLOBAL &&
		    (rc = adapt_variable(&buffer, catalog->trace, kernel, substitute, writes,
					 err)) < 0)
			return rc;
		if (!rk_vec_push(&adapted->buffers, buffer))
			return rk_no_memory(err);
	}
	return 0;
}
