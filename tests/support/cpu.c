#include "tests/support/cpu.h"

#include "device/target.h"

#define ROW_WORDS (RK_OPERANDS + 1)

static struct rk_span allocation;

struct rk_driver start_driver(const char *device)
{
	struct rk_target target = {.driver = {BUILD_FOLDER "/lib/rekern/cpu/libcuda.so.1"}};
	struct rk_device_info info;
	struct rk_driver driver;
	struct rk_error err;

	assert_ok(rk_device_spec_parse(&target.spec, device, &err), err);
	assert_ok(rk_target_start(&driver, &info, &target, &err), err);
	return driver;
}

static struct rk_span find_memory(uint64_t address)
{
	return address - allocation.start < allocation.size ? allocation : (struct rk_span){0};
}

static struct rk_ptx *wrap(const char *body)
{
	struct rk_buf text = {0};
	struct rk_error err;
	struct rk_ptx *ptx;

	rk_add_test_module(&text, body, (struct rk_needs){90, 80});
	assert_ok(rk_ptx_parse(&ptx, rk_buf_text(&text), text.size, &err), err);
	rk_buf_free(&text);
	return ptx;
}

enum rk_grid_state run_kernel(struct trial *trial, const char *body)
{
	struct rk_ptx *ptx = wrap(body);
	struct rk_device_spec spec;
	struct rk_program *program;
	enum rk_grid_state state;
	struct rk_grid *grid;
	struct rk_error err;

	allocation = (struct rk_span){trial->is_managed ? (uintptr_t)trial->memory : TRIAL_BASE,
				      sizeof trial->memory, (uint8_t *)trial->memory};
	assert_ok(rk_device_spec_parse(&spec, trial->device, &err), err);
	assert_ok(rk_program_build(&program, ptx, "k", &(struct rk_map){0}, &spec.switches, &err),
		  err);
	grid = rk_grid_new(&(struct rk_exec_launch){
		.program = program,
		.device = &spec,
		.grid = {trial->blocks, 1, 1},
		.block = {trial->threads, 1, 1},
		.params = (uint8_t *)&allocation.start,
		.param_bytes = sizeof allocation.start,
		.find_memory = find_memory,
		.inspection = trial->inspection,
	});
	/* A kernel that spins for good is left running. */
	for (int turn = 0; (state = rk_grid_run(grid)) == RK_GRID_RUNNING && turn < 50; turn++)
		continue;
	rk_error_set(&trial->fault, "%s", rk_grid_fault(grid));
	trial->progress = rk_grid_progress(grid);
	trial->blocks_shared = rk_grid_blocks_shared(grid);
	rk_grid_free(grid);
	rk_program_free(program);
	rk_ptx_free(ptx);
	return state;
}

void run_rows(uint64_t *results, const char *device, const char *code,
	      const uint64_t (*rows)[RK_OPERANDS], size_t count)
{
	static struct trial trial;
	struct rk_buf body = {0};

	ck_assert_uint_le(count, RK_MAX_BLOCK_THREADS);
	trial = (struct trial){device, 1, count};
	for (size_t i = 0; i < count; i++)
		memcpy(&trial.memory[i * ROW_WORDS], rows[i], sizeof rows[i]);
	rk_add_case_body(&body, code);
	ck_assert_msg(run_kernel(&trial, rk_buf_text(&body)) == RK_GRID_DONE, "%s",
		      trial.fault.message);
	for (size_t i = 0; i < count; i++)
		results[i] = trial.memory[i * ROW_WORDS + RK_OPERANDS];
	rk_buf_free(&body);
}
