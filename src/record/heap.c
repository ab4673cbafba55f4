/*
 * No documented call reads the heap behind malloc in kernels, or says where it lies. So once it is
 * in use, every step that could reach it is a gap.
 */
#include "record/recorder.h"

static bool is_in_use;

/* The code of a launch that is left out, or in a gap, may never be read, but its module is. */
static bool may_have_missed_a_user(const struct rk_function *function)
{
	const struct rk_session *session = rk_recorder.session;

	return (rk_member()->first_step || session->first_iteration || session->only[0] ||
		rk_member()->gaps) &&
	       function->has_ptx && rk_ptx_function(function->module->ptx, "malloc");
}

static bool is_given_a_stray_address(const struct rk_launch *launch)
{
	RK_EACH(param, &launch->params) {
		for (size_t at = 0; at + sizeof(uint64_t) <= param->size; at += sizeof(uint64_t)) {
			uint64_t word = rk_load(param->data + at, sizeof word);

			if (rk_looks_like_address(word) && !rk_discover_allocation(word))
				return true;
		}
	}
	return false;
}

const char *rk_heap_obstacle(struct rk_function *function, const struct rk_launch *launch)
{
	is_in_use |= function->info.traits & RK_USES_HEAP || may_have_missed_a_user(function);
	if (function->info.traits & RK_USES_HEAP)
		return "it calls malloc or free on the device, whose heap is not captured";
	if (is_in_use && (is_given_a_stray_address(launch) ||
			  (function->has_ptx && rk_flow_of(function)->follows_stored_pointers)))
		return "it follows a pointer that may lead into the heap of malloc on the device, "
		       "which is not captured";
	return NULL;
}
