/*
 * Runs a module's first kernel for a bounded time, without the hazard checks and with them. The
 * input's hash picks the device, the code and the shape of the grid.
 */
#include "tests/fuzz/fuzz.h"

#include "cpu/exec/exec.h"
#include "device/texels.h"
#include "device/tuning.h"

#include <assert.h>

/* Each is an allocation of the host, so that ASan guards its ends. */
#define BUFFERS 12
#define BUFFER_BYTES 4096
#define FIRST_ADDRESS ((uint64_t)1 << 40)
#define SPACING ((uint64_t)1 << 20)
#define HEAP_BUFFER 1
#define DYNAMIC_SHARED_BYTES 1024
/* A kernel that takes longer than this in all its blocks is not run a second time. */
#define SHORT_RUN 20000
/* With so many blocks, even a short kernel is shared among cores. */
#define TEAM_BLOCKS 1000
#define TEAM_ONCE_IN 256

static const char *const devices[] = {
	"cpu:h100",
	"cpu:h100",
	"cpu:a100,fmad=off,order=descending",
	"cpu:titan-x,fill=nan",
	"cpu:v100,seed=3,rounding=random",
	"cpu:t4,atomics=rounds,fmad=split,tf32=off",
	"cpu:rtx4090,lanes=apart,ftz=off,approx=off",
};

static const uint32_t shapes[][3] = {{32, 1, 1}, {32, 1, 1}, {64, 1, 1}, {5, 7, 1}, {1, 1, 1}};
static const char *const codes[] = {"best", "portable", "plain"};

static struct rk_span buffers[BUFFERS];
static size_t buffer_count;

static uint64_t add_buffer(uint64_t size, const struct rk_buf *first_bytes)
{
	struct rk_span span = {FIRST_ADDRESS + buffer_count * SPACING, size};

	if (buffer_count == BUFFERS || !size || size > BUFFER_BYTES)
		return 0;
	span.host = calloc(size, 1);
	assert(span.host);
	memcpy(span.host, rk_buf_text(first_bytes), first_bytes->size);
	buffers[buffer_count++] = span;
	return span.start;
}

static struct rk_span find_memory(uint64_t address)
{
	uint64_t index = (address - FIRST_ADDRESS) / SPACING;

	if (index < buffer_count && address - buffers[index].start < buffers[index].size)
		return buffers[index];
	return (struct rk_span){0};
}

/* Each fills the first buffer exactly. The bits of the handle choose its settings. */
static struct rk_texture find_texture(uint64_t handle)
{
	static const CUarray_format formats[] = {CU_AD_FORMAT_FLOAT, CU_AD_FORMAT_UNSIGNED_INT8,
						 CU_AD_FORMAT_HALF, CU_AD_FORMAT_SIGNED_INT16};
	struct rk_texture texture = {
		.texels = handle >> 16 && handle != FIRST_ADDRESS ? NULL : buffers[0].host,
		.bytes = BUFFER_BYTES,
		.size = {0, 4, handle & 2 ? 0 : 4},
		.layers = handle & 2 ? 4 : 0,
		.row_pitch = BUFFER_BYTES / 16,
		.format = formats[handle >> 2 & 3],
		.channels = handle & 16 ? 1 : 4,
		.is_surface = handle & 1,
		.sampling = {{handle >> 5 & 3, handle >> 5 & 3, handle >> 7 & 3},
			     handle >> 9 & 1,
			     handle >> 10 & 31},
	};
	unsigned texel = rk_texel_size(texture.format, texture.channels);

	assert(texel);
	texture.size[0] = texture.row_pitch / texel;
	return texture;
}

static uint64_t allocate(uint64_t size)
{
	return size <= BUFFER_BYTES ? buffers[HEAP_BUFFER].start : 0;
}

static bool release(uint64_t address)
{
	return address == buffers[HEAP_BUFFER].start;
}

/* The first buffer starts with floats of all classes. The rest is small numbers. */
static void set_up_memory(struct rk_map *addresses, const struct rk_ptx *ptx)
{
	static const uint32_t floats[] = {0x3f800000, 0x7f800000, 0x7fc00000, 0x80000001,
					  0x7f7fffff, 0x7c007bff, 0xffffffff, 0x7fefffff};
	struct rk_buf bytes = {0};

	rk_buf_add(&bytes, floats, sizeof floats);
	while (bytes.size < BUFFER_BYTES)
		rk_buf_number(&bytes, bytes.size % 29, 4);
	add_buffer(BUFFER_BYTES, &bytes);
	add_buffer(BUFFER_BYTES, &bytes);
	RK_EACH(item, &ptx->variables) {
		const struct rk_ptx_variable *variable = *item;
		uint64_t address = 0;

		if (variable->space == RK_PTX_GLOBAL || variable->space == RK_PTX_CONST)
			address = add_buffer(variable->size, &variable->init);
		if (address)
			rk_map_put(addresses, rk_variable_key(variable), address);
	}
	rk_buf_free(&bytes);
}

/* A parameter that has room for a pointer gets one, and any other a small count. */
static void set_params(struct rk_exec_launch *launch, const struct rk_ptx_function *kernel)
{
	struct rk_buf bytes = {0};

	RK_EACH(param, &kernel->params) {
		size_t start = rk_round_up(bytes.size, (*param)->align);

		while (bytes.size < start)
			rk_buf_number(&bytes, 0, 1);
		for (uint64_t left = (*param)->size; left; left -= RK_MIN(left, 8))
			rk_buf_number(&bytes, left >= 8 ? FIRST_ADDRESS : 20, RK_MIN(left, 8));
	}
	launch->param_bytes = bytes.size;
	launch->params = malloc(RK_MAX(bytes.size, 1));
	assert(launch->params);
	memcpy(launch->params, rk_buf_text(&bytes), bytes.size);
	rk_buf_free(&bytes);
}

/* Says whether the kernel ended soon. */
static bool run(struct rk_exec_launch launch)
{
	struct rk_buf output = {0};
	enum rk_grid_state state;
	struct rk_grid *grid;
	bool is_short;

	launch.output = &output;
	grid = rk_grid_new(&launch);
	assert(grid);
	state = rk_grid_run(grid);
	assert(state <= RK_GRID_DONE || rk_grid_fault(grid)[0]);
	is_short = state != RK_GRID_RUNNING && rk_grid_clock(grid) < SHORT_RUN;
	rk_grid_free(grid);
	rk_buf_free(&output);
	return is_short;
}

static void run_inspected(struct rk_exec_launch launch, unsigned checks)
{
	struct rk_inspection inspection = {checks};
	struct rk_area area = {FIRST_ADDRESS, BUFFER_BYTES};

	rk_spans_add(&area.unwritten, RK_SPAN(BUFFER_BYTES / 4, BUFFER_BYTES / 2));
	assert(rk_vec_push(&inspection.areas, area));
	launch.inspection = &inspection;
	run(launch);
	rk_inspection_free(&inspection);
}

static void run_program(const struct rk_program *program, const struct rk_ptx_function *kernel,
			const struct rk_device_spec *spec, uint64_t choice)
{
	struct rk_exec_launch launch = {
		.program = program,
		.device = spec,
		.grid = {1 + rk_mix(choice, 0) % 2, 1, 1},
		.dynamic_shared = rk_mix(choice, 1) % 2 * DYNAMIC_SHARED_BYTES,
		.find_memory = find_memory,
		.find_texture = find_texture,
		.allocate = allocate,
		.release = release,
	};

	memcpy(launch.block, shapes[rk_mix(choice, 2) % RK_COUNT(shapes)], sizeof launch.block);
	set_params(&launch, kernel);
	if (run(launch)) {
		run_inspected(launch, 1 + rk_mix(choice, 3) % (RK_CHECK_HAZARDS | RK_CHECK_FLOATS));
		launch.grid[0] = TEAM_BLOCKS;
		if (rk_mix(choice, 4) % TEAM_ONCE_IN == 0)
			run(launch);
	}
	free(launch.params);
}

static void run_kernel(struct rk_ptx *ptx, const struct rk_ptx_function *kernel, uint64_t choice)
{
	struct rk_map addresses = {0};
	struct rk_device_spec spec;
	struct rk_program *program;

	assert(rk_device_spec_parse(&spec, devices[choice % RK_COUNT(devices)], NULL) == 0);
	setenv(RK_CPU_CODE_VARIABLE, codes[choice / 64 % RK_COUNT(codes)], true);
	setenv(RK_CPU_CORES_VARIABLE, "2", true);
	set_up_memory(&addresses, ptx);
	if (rk_program_build(&program, ptx, kernel->name, &addresses, &spec.switches, NULL) == 0) {
		run_program(program, kernel, &spec, choice);
		rk_program_free(program);
	}
	while (buffer_count)
		free(buffers[--buffer_count].host);
	rk_map_free(&addresses);
}

void fuzz_executor(const uint8_t *data, size_t size)
{
	struct rk_ptx *ptx;

	if (rk_ptx_parse(&ptx, (const char *)data, size, NULL) < 0)
		return;
	RK_EACH(function, &ptx->functions) {
		if ((*function)->is_kernel) {
			run_kernel(ptx, *function, rk_hash_bytes(data, size).low);
			break;
		}
	}
	rk_ptx_free(ptx);
}
