/* The attributes of streams and of kernel nodes. Most are hints, which are only kept. */
#include "cpu/driver/driver.h"

size_t rk_max_window_bytes(void)
{
	return rk_cpu.spec.profile->arch >= 80 ? 128 * RK_MIB : 0;
}

static bool is_valid_window(const CUaccessPolicyWindow *window)
{
	return window->num_bytes <= rk_max_window_bytes() && window->hitRatio >= 0 &&
	       window->hitRatio <= 1 && window->hitProp <= CU_ACCESS_PROPERTY_PERSISTING &&
	       window->missProp < CU_ACCESS_PROPERTY_PERSISTING;
}

CUresult rk_get_attribute(CUlaunchAttributeValue *value, struct rk_attributes attributes,
			  CUlaunchAttributeID id)
{
	if (!value)
		return CUDA_ERROR_INVALID_VALUE;
	if (id == CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW)
		value->accessPolicyWindow = attributes.window;
	else if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
		value->cooperative = attributes.cooperative;
	else if (id == CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY)
		value->syncPolicy = attributes.waiting ? attributes.waiting : CU_SYNC_POLICY_AUTO;
	else if (id == CU_LAUNCH_ATTRIBUTE_PRIORITY)
		value->priority = attributes.priority;
	else
		return CUDA_ERROR_INVALID_VALUE;
	return CUDA_SUCCESS;
}

CUresult rk_set_attribute(struct rk_attributes *attributes, CUlaunchAttributeID id,
			  const CUlaunchAttributeValue *value)
{
	if (!value)
		return CUDA_ERROR_INVALID_VALUE;
	if (id == CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW &&
	    is_valid_window(&value->accessPolicyWindow))
		attributes->window = value->accessPolicyWindow;
	else if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
		attributes->cooperative = value->cooperative;
	else if (id == CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY &&
		 value->syncPolicy >= CU_SYNC_POLICY_AUTO &&
		 value->syncPolicy <= CU_SYNC_POLICY_BLOCKING_SYNC)
		attributes->waiting = value->syncPolicy;
	else if (id == CU_LAUNCH_ATTRIBUTE_PRIORITY)
		attributes->priority = rk_clamp_priority(value->priority);
	else
		return CUDA_ERROR_INVALID_VALUE;
	return CUDA_SUCCESS;
}

static CUresult find_stream(struct rk_stream **stream, CUstream handle, CUstreamAttrID id)
{
	if (!(*stream = rk_stream_find(handle)))
		return CUDA_ERROR_INVALID_HANDLE;
	return id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuStreamGetAttribute(CUstream handle, CUstreamAttrID id, CUstreamAttrValue *value)
{
	struct rk_stream *stream;
	CUresult result;

	ENTER(NEED_CONTEXT);
	result = find_stream(&stream, handle, id);
	return result ? result : rk_get_attribute(value, stream->attributes, id);
}

CUresult cuStreamSetAttribute(CUstream handle, CUstreamAttrID id, const CUstreamAttrValue *value)
{
	struct rk_stream *stream;
	CUresult result;

	ENTER(NEED_CONTEXT);
	result = find_stream(&stream, handle, id);
	return result ? result : rk_set_attribute(&stream->attributes, id, value);
}

/* No cache is emulated, so no line persists. */
CUresult cuCtxResetPersistingL2Cache(void)
{
	ENTER(NEED_CONTEXT);
	return CUDA_SUCCESS;
}
