#include "base/environment.h"

#include "base/text.h"
#include "base/util.h"

#include <limits.h>
#include <stdlib.h>

/* clang-format off */
const char *const rk_numeric_variables[] = {
	"ATEN_CPU_CAPABILITY", "CUBLAS_EMULATE_SINGLE_PRECISION", "CUBLAS_EMULATION_STRATEGY",
	"CUBLAS_WORKSPACE_CONFIG", "CUBLASLT_WORKSPACE_SIZE", "CUDA_DEVICE_MAX_CONNECTIONS",
	"CUDA_DEVICE_ORDER", "CUDA_DISABLE_PTX_JIT", "CUDA_FORCE_JIT", "CUDA_FORCE_PTX_JIT",
	"CUDA_LAUNCH_BLOCKING", "CUDA_MANAGED_FORCE_DEVICE_ALLOC", "CUDA_MODULE_LOADING",
	"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", "CUDA_VISIBLE_DEVICES", "CUDNN_CONV_WSCAP_DBG",
	"CUPY_ACCELERATORS", "CUPY_SEED", "CUPY_TF32", "DNNL_MAX_CPU_ISA",
	"JAX_DEFAULT_MATMUL_PRECISION", "JAX_ENABLE_X64", "LC_NUMERIC", "MKL_CBWR",
	"MKL_ENABLE_INSTRUCTIONS", "MKL_NUM_THREADS", "NCCL_ALGO", "NCCL_P2P_DISABLE", "NCCL_PROTO",
	"NVIDIA_TF32_OVERRIDE", "OMP_NUM_THREADS", "ONEDNN_DEFAULT_FPMATH_MODE", "ONEDNN_MAX_CPU_ISA",
	"OPENBLAS_CORETYPE", "OPENBLAS_NUM_THREADS", "PYTHONHASHSEED", "PYTORCH_ALLOC_CONF",
	"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_NO_CUDA_MEMORY_CACHING", "TF_CUDNN_DETERMINISTIC",
	"TF_DETERMINISTIC_OPS", "TF_ENABLE_ONEDNN_OPTS", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE",
	"TORCH_BLAS_PREFER_CUBLASLT", "TORCH_CUDA_ARCH_LIST", "TORCH_CUDNN_V8_API_DISABLED",
	"TORCHDYNAMO_DISABLE", "TRITON_F32_DEFAULT", "TRITON_INTERPRET", "XLA_FLAGS", NULL,
};
/* clang-format on */

static int number_in(const char *variable)
{
	const char *text = getenv(variable);
	uint64_t number;

	return text && rk_parse_u64(text, &number) && number < INT_MAX ? (int)number : -1;
}

/*
 * The innermost launcher comes first. A size is asked for too, since RANK alone may mean anything,
 * and a batch script has SLURM_PROCID without being a task.
 */
struct rk_rank rk_own_rank(void)
{
	static const char *const pairs[][2] = {
		{"RANK", "WORLD_SIZE"},
		{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
		{"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
		{"PMI_RANK", "PMI_SIZE"},
		{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
	};

	for (size_t i = 0; i < RK_COUNT(pairs); i++) {
		struct rk_rank own = {number_in(pairs[i][0]), number_in(pairs[i][1])};

		if (own.rank >= 0 && own.ranks > RK_MAX(own.rank, 1))
			return own;
	}
	return (struct rk_rank){RK_NO_RANK};
}
