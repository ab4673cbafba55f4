/* The options of loading and linking. Those that steer the compiler have no effect here. */
#include "cpu/driver/jit.h"

#include <stdio.h>

static void set_capacity(struct rk_jit_log *log, void **value)
{
	log->capacity = (unsigned)(uintptr_t)*value;
	log->filled = value;
}

bool rk_read_jit_options(struct rk_jit_outputs *outputs, unsigned count,
			 const CUjit_option *options, void **values)
{
	*outputs = (struct rk_jit_outputs){0};
	if (count && (!options || !values))
		return false;
	for (unsigned i = 0; i < count; i++) {
		switch (options[i]) {
		case CU_JIT_INFO_LOG_BUFFER:
			outputs->info.text = values[i];
			break;
		case CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES:
			set_capacity(&outputs->info, &values[i]);
			break;
		case CU_JIT_ERROR_LOG_BUFFER:
			outputs->errors.text = values[i];
			break;
		case CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES:
			set_capacity(&outputs->errors, &values[i]);
			break;
		case CU_JIT_WALL_TIME:
			outputs->wall_time = &values[i];
			break;
		default:
			break;
		}
	}
	return true;
}

static void write_log(const struct rk_jit_log *log, const char *message)
{
	size_t length = 0;

	if (log->text && log->capacity) {
		snprintf(log->text, log->capacity, "%s", message);
		length = strlen(log->text);
	}
	if (log->filled)
		*log->filled = (void *)length;
}

/* No time goes into compiling, and the bits of a null pointer are those of 0.0F. */
CUresult rk_report_jit(const struct rk_jit_outputs *outputs, CUresult result)
{
	bool is_explained = result && result != CUDA_ERROR_OUT_OF_MEMORY;

	write_log(&outputs->info, "");
	write_log(&outputs->errors, is_explained ? rk_cpu.finding.message : "");
	if (outputs->wall_time)
		*outputs->wall_time = NULL;
	return result;
}
