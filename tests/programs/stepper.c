/*
 * Makes any number of steps of any size, as kernels or as ops of rekern.h. Each step fills the next
 * part of one buffer of floats, and starts again at its end. It can be told to go wrong.
 */
#include "tests/programs/stepper.h"

#include "base/io.h"
#include "base/util.h"
#include "device/driver.h"
#include "rekern.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define BLOCK 256
#define MAX_THREADS 16
#define DESCRIPTORS 64
#define NEVER UINT32_MAX

static const char usage[] =
	"stepper kernels|ops [OPTION]...\n"
	"  -n STEPS   for each thread       -t THREADS  each with its own buffer\n"
	"  -s BYTES   of the buffer         -c BYTES    that a step fills\n"
	"  -d SHARE   scale all values up   -w STEP     double the values of this step\n"
	"  -N STEP    write NaN there       -x STEP     crash in that op, or before that kernel\n"
	"  -p STEP    wait before it until a file named go exists\n"
	"  -a FILE    gets a byte for each finished step; - is stdout\n"
	"  -k STEP    before it, give every descriptor above stderr to that file\n"
	"  -e         put all steps into one more op\n"
	"  -f         start with other values than zeros\n"
	"  -r         give each kernel the values of step 0\n"
	"  -o TRACE   record by rekern_start\n";

/* The faults are in the code, as they would be in another build. */
static const char ptx_format[] =
	".version 7.0\n.target sm_60\n.address_size 64\n"
	".visible .entry fill(.param .u64 to, .param .u32 count, .param .u32 step) {\n"
	"  .reg .u32 i, n, s, b, t; .reg .u64 p, q; .reg .f32 v; .reg .pred c;\n"
	"  mov.u32 i, %%ctaid.x; mov.u32 t, %%tid.x; mad.lo.u32 i, i, 256, t;\n"
	"  ld.param.u32 n, [count]; setp.ge.u32 c, i, n; @c ret;\n"
	"  ld.param.u32 s, [step]; mul.lo.u32 t, s, 0x85ebca77;\n"
	"  add.u32 b, i, 1; mad.lo.u32 b, b, 0x9e3779b1, t;\n"
	"  shr.u32 t, b, 15; xor.b32 b, b, t; mul.lo.u32 b, b, 0x2c1b3c6d;\n"
	"  shr.u32 t, b, 13; xor.b32 b, b, t; add.u32 b, b, s; mul.lo.u32 b, b, 0x297a2d39;\n"
	"  cvt.rn.f32.s32 v, b; mul.rn.f32 v, v, 0f%08x;\n"
	"  setp.eq.u32 c, s, %u; @c add.rn.f32 v, v, v;\n"
	"  setp.eq.u32 c, s, %u; @c mov.f32 v, 0f7fc00000;\n"
	"  ld.param.u64 p, [to]; mul.wide.u32 q, i, 4; add.u64 p, p, q;\n"
	"  st.global.f32 [p], v; ret;\n"
	"}\n";

static struct {
	bool uses_kernels;
	bool is_enclosed;
	bool starts_full;
	bool repeats;
	uint32_t steps;
	uint32_t threads;
	size_t floats;
	uint32_t part; /* in floats */
	float scale;
	uint32_t wrong_step;
	uint32_t nan_step;
	uint32_t crash_step;
	uint32_t pause_step;
	uint32_t grab_step;
	int tally; /* a descriptor, or -1 */
	const char *trace;
} plan = {.steps = 4, 1, 256, 0, STEPPER_SCALE, NEVER, NEVER, NEVER, NEVER, NEVER, -1};

static struct rk_driver driver;
static CUcontext context;
static CUfunction kernel;

static void need(bool condition, const char *what)
{
	if (condition)
		return;
	fprintf(stderr, "stepper: cannot %s\n", what);
	exit(3);
}

static size_t start_of(uint32_t step)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): read_plan has refused a part of 0 */
	return step % (plan.floats / plan.part) * plan.part;
}

static void before_step(uint32_t step)
{
	while (step == plan.pause_step && access("go", F_OK) < 0)
		usleep(1000);
	for (int fd = STDERR_FILENO + 1; step == plan.grab_step && fd < DESCRIPTORS; fd++)
		need(dup2(plan.tally, fd) == fd, "take a descriptor");
}

static void after_step(void)
{
	need(plan.tally < 0 || rk_write_all(plan.tally, ".", 1) ||
		     (plan.tally == STDOUT_FILENO && errno == EBADF),
	     "count a step");
}

static void fill(float *to, uint32_t step)
{
	float scale = step == plan.wrong_step ? 2 * plan.scale : plan.scale;

	if (step == plan.crash_step)
		raise(SIGSEGV);
	for (uint32_t i = 0; i < plan.part; i++)
		to[i] = stepper_value(step, i, step == plan.nan_step ? NAN : scale);
}

static float *new_buffer(void)
{
	float *buffer = calloc(plan.floats, sizeof *buffer);

	need(buffer, "allocate");
	for (size_t i = 0; plan.starts_full && i < plan.floats; i++)
		buffer[i] = stepper_value(NEVER, i, plan.scale);
	return buffer;
}

static void *make_ops(void *unused)
{
	float *buffer = new_buffer();
	struct rekern_tensor tensor = {"buffer", buffer, REKERN_F32, 1, {(int64_t)plan.floats}};

	for (uint32_t step = 0; step < plan.steps; step++) {
		before_step(step);
		rekern_begin(&(struct rekern_op){"fill", REKERN_HERE}, &tensor,
			     rekern_state() != REKERN_OFF);
		fill(buffer + start_of(step), step);
		rekern_end(&tensor, 1);
		after_step();
	}
	free(buffer);
	return NULL;
}

static void *make_kernels(void *unused)
{
	float *values = plan.starts_full ? new_buffer() : NULL;
	size_t size = plan.floats * sizeof(float);
	CUdeviceptr buffer;

	need(!driver.cuCtxSetCurrent(context) && !driver.cuMemAlloc_v2(&buffer, size), "allocate");
	need(values ? !driver.cuMemcpyHtoD_v2(buffer, values, size)
		    : !driver.cuMemsetD8Async(buffer, 0, size, NULL),
	     "fill");
	free(values);
	for (uint32_t step = 0; step < plan.steps; step++) {
		CUdeviceptr to = buffer + start_of(step) * sizeof(float);
		void *parameters[] = {&to, &plan.part, plan.repeats ? &(uint32_t){0} : &step};

		before_step(step);
		if (step == plan.crash_step)
			raise(SIGSEGV);
		need(!driver.cuLaunchKernel(kernel, rk_divide_up(plan.part, BLOCK), 1, 1,
					    RK_MIN(plan.part, BLOCK), 1, 1, 0, NULL, parameters,
					    NULL),
		     "launch");
		after_step();
	}
	need(!driver.cuCtxSynchronize() && !driver.cuMemFree_v2(buffer), "finish");
	return NULL;
}

static void load_kernel(void)
{
	char ptx[sizeof ptx_format + 32];
	CUmodule module;

	snprintf(ptx, sizeof ptx, ptx_format, (unsigned)rk_load(&plan.scale, sizeof plan.scale),
		 plan.wrong_step, plan.nan_step);
	need(rk_driver_open(&driver, "libcuda.so.1", NULL) == 0 && !driver.cuInit(0) &&
		     !driver.cuDevicePrimaryCtxRetain(&context, 0) &&
		     !driver.cuCtxSetCurrent(context) && !driver.cuModuleLoadData(&module, ptx) &&
		     !driver.cuModuleGetFunction(&kernel, module, "fill"),
	     "start CUDA");
}

static bool take_option(int letter, const char *text)
{
	uint32_t *const counts[] = {
		['n'] = &plan.steps,	['t'] = &plan.threads,	  ['w'] = &plan.wrong_step,
		['N'] = &plan.nan_step, ['x'] = &plan.crash_step, ['p'] = &plan.pause_step,
		['k'] = &plan.grab_step};

	if (letter == 's')
		plan.floats = strtoull(text, NULL, 0) / sizeof(float);
	else if (letter == 'c')
		plan.part = strtoull(text, NULL, 0) / sizeof(float);
	else if (letter == 'd')
		plan.scale *= 1 + strtof(text, NULL);
	else if (letter == 'a' && rk_streq(text, "-"))
		plan.tally = STDOUT_FILENO;
	else if (letter == 'a')
		plan.tally = open(text, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0666);
	else if (letter == 'o')
		plan.trace = text;
	else if (letter == 'e')
		plan.is_enclosed = true;
	else if (letter == 'f')
		plan.starts_full = true;
	else if (letter == 'r')
		plan.repeats = true;
	else if (letter != '?')
		*counts[letter] = strtoul(text, NULL, 0);
	return letter != '?';
}

static bool read_plan(int argc, char **argv)
{
	for (int letter; (letter = getopt(argc, argv, "n:t:s:c:d:w:N:x:p:k:a:o:efr")) != -1;)
		if (!take_option(letter, optarg))
			return false;
	plan.part = plan.part ? plan.part : plan.floats;
	plan.uses_kernels = optind < argc && rk_streq(argv[optind], "kernels");
	return optind + 1 == argc && plan.part && plan.part <= plan.floats &&
	       plan.threads <= MAX_THREADS;
}

static void make_steps(void)
{
	void *(*make)(void *) = plan.uses_kernels ? make_kernels : make_ops;
	pthread_t threads[MAX_THREADS] = {0};

	if (plan.is_enclosed)
		rekern_begin(&(struct rekern_op){"all", REKERN_HERE}, NULL, 0);
	for (uint32_t i = 1; i < plan.threads; i++)
		need(pthread_create(&threads[i], NULL, make, NULL) == 0, "start a thread");
	make(NULL);
	for (uint32_t i = 1; i < plan.threads; i++)
		pthread_join(threads[i], NULL);
	if (plan.is_enclosed)
		rekern_end(NULL, 0);
}

int main(int argc, char **argv)
{
	bool is_recording;

	if (!read_plan(argc, argv)) {
		fputs(usage, stderr);
		return 2;
	}
	if (plan.uses_kernels)
		load_kernel();
	is_recording = plan.trace && rekern_start(plan.trace, REKERN_FULL) == 0;
	make_steps();
	if (plan.trace && (!is_recording || rekern_stop() != 0))
		fprintf(stderr, "stepper: %s\n", rekern_error());
	for (int fd = STDERR_FILENO + 1; plan.grab_step != NEVER && fd < DESCRIPTORS; fd++)
		need(fcntl(fd, F_GETFD) >= 0, "use a descriptor of its own");
	printf("made %u steps\n", plan.steps * plan.threads);
	return 0;
}
