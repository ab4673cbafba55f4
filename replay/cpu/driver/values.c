/* Streams that write a word of memory, or wait until one has some value. */
#include "cpu/driver/driver.h"

#define CONDITION_BITS 3

struct wait {
	struct rk_work work;
	CUdeviceptr address;
	uint32_t value;
	unsigned condition;
};

static bool holds(const struct wait *wait, uint32_t word)
{
	switch (wait->condition) {
	case CU_STREAM_WAIT_VALUE_GEQ:
		return (int32_t)(word - wait->value) >= 0;
	case CU_STREAM_WAIT_VALUE_EQ:
		return word == wait->value;
	case CU_STREAM_WAIT_VALUE_AND:
		return word & wait->value;
	default:
		return ~(word | wait->value);
	}
}

/* NULL unless an aligned word is there, and not in managed memory. */
static const volatile uint32_t *word_at(CUdeviceptr address)
{
	struct rk_span span = rk_memory_span(address);

	if (address % sizeof(uint32_t) ||
	    !rk_fits(address - span.start, sizeof(uint32_t), span.size) ||
	    rk_memory_at(address)->kind == MEMORY_MANAGED)
		return NULL;
	return (uint32_t *)(span.host + (address - span.start));
}

static CUresult run_wait(struct rk_work *work)
{
	const struct wait *wait = (struct wait *)work;
	const volatile uint32_t *word = word_at(wait->address);

	if (!word)
		return rk_explain(CUDA_ERROR_ILLEGAL_ADDRESS,
				  "memory was freed while a stream waited on it");
	return holds(wait, *word) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags)
{
	struct wait *wait;

	ENTER(NEED_CONTEXT);
	if (flags & ~CONDITION_BITS || !word_at(address))
		return CUDA_ERROR_INVALID_VALUE;
	if (!(wait = rk_work_new(sizeof *wait, run_wait)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	*wait = (struct wait){wait->work, address, value, flags & CONDITION_BITS};
	wait->work.type = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP;
	return rk_submit(stream, &wait->work, NULL);
}

CUresult cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value,
				unsigned flags)
{
	return cuStreamWaitValue32(stream, address, value, flags);
}

static CUresult check_word(CUdeviceptr address)
{
	ENTER(NEED_CONTEXT);
	return word_at(address) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr address, cuuint32_t value,
			      unsigned flags)
{
	CUresult result = check_word(address);

	return result ? result : cuMemsetD32Async(address, value, 1, stream);
}

CUresult cuStreamWriteValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value,
				 unsigned flags)
{
	return cuStreamWriteValue32(stream, address, value, flags);
}
