/* NVIDIA's own libcuda behind the recorder, as far as it goes without a GPU. */
#include "tests/support/support.h"

#include "base/vec.h"
#include "record/session.h"

#include <dlfcn.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const drivers[] = {"driver-575/cuda-compat/libcuda.so.1",
				      "driver-595/cuda-compat/libcuda.so.1"};

/* The calls that write device memory or start work, by their names in cuda.h. */
#define WORKERS "^cu(Memcpy|Memset|Launch|GraphLaunch|Stream(WriteValue|BatchMemOp|AddCallback))"

#define CALL(library, name) ((__typeof__(name) *)dlsym(library, #name))

struct request {
	char name[128];
	int version;
	int flags;
};

static RK_VEC(struct request) requests;
static void *shim;
static void *real;

static void read_requests(void)
{
	FILE *file = fopen(SOURCE_FOLDER "/tests/nvidia/requests.txt", "r");
	char line[256];

	ck_assert(file);
	while (fgets(line, sizeof line, file)) {
		struct request request;
		char *rest = line;

		snprintf(request.name, sizeof request.name, "%s", strsep(&rest, " "));
		request.version = (int)strtol(rest, &rest, 10);
		request.flags = (int)strtol(rest, NULL, 10);
		ck_assert(line[0] == '#' || rk_vec_push(&requests, request));
	}
	fclose(file);
	ck_assert_uint_gt(requests.count, 450);
}

/*
 * Lays the folders direct/ and shim/ out as `rekern record` would, which refuses a driver with no
 * GPU.
 */
static void stage(const char *driver)
{
	static struct rk_session session; /* too large for the stack */

	session.end_step = UINT64_MAX;
	session.max_steps = UINT64_MAX;
	sh(0,
	   "mkdir direct shim; cp $BUILD/lib/rekern/record/libcuda.so.1 shim; ln -s %s direct;"
	   "ln -s ../direct/libcuda.so.1 shim/" RK_REAL_DRIVER,
	   optional_tool(driver).text);
	write_whole("shim/" RK_SESSION_FILE, &session, sizeof session);
	/* So that a machine with a GPU gives the same answers. */
	setenv("CUDA_VISIBLE_DEVICES", "", true);
}

/* Valid until the next call. */
static const struct rk_session *read_session(void)
{
	static struct rk_buf file;

	rk_buf_free(&file);
	file = read_whole("shim/" RK_SESSION_FILE);
	return (const struct rk_session *)file.data;
}

static void load(const char *driver)
{
	stage(driver);
	read_requests();
	ck_assert_msg((shim = dlopen("shim/libcuda.so.1", RTLD_NOW)), "%s", dlerror());
	ck_assert((real = dlopen("direct/libcuda.so.1", RTLD_NOW)) && real != shim);
}

struct answer {
	CUresult result;
	CUdriverProcAddressQueryResult status;
	void *address;
};

static struct answer ask(void *library, const struct request *request, bool as_cuda_11)
{
	struct answer answer = {0};

	if (!request->version)
		answer.address = dlsym(library, request->name);
	else if (as_cuda_11)
		answer.result = CALL(library, cuGetProcAddress)(request->name, &answer.address,
								request->version, request->flags);
	else
		answer.result = CALL(library, cuGetProcAddress_v2)(request->name, &answer.address,
								   request->version, request->flags,
								   &answer.status);
	return answer;
}

/* The name under which the driver exports its answer, or NULL. That name fixes the signature. */
static const char *export_for(const struct request *request)
{
	void *address = ask(real, request, false).address;
	Dl_info symbol;

	if (!address)
		return NULL;
	ck_assert_msg(dladdr(address, &symbol) && symbol.dli_saddr == address, "%s", request->name);
	return symbol.dli_sname;
}

static bool is_wrapped(const char *name)
{
	return name && dlsym(shim, name) != dlsym(real, name);
}

START_TEST(each_request_gets_the_wrapper_of_the_export_that_the_driver_chose)
{
	unsigned wrapped = 0;

	load(drivers[_i]);
	for (int as_cuda_11 = 0; as_cuda_11 < 2; as_cuda_11++) {
		RK_EACH(request, &requests) {
			struct answer direct = ask(real, request, as_cuda_11);
			struct answer ours = ask(shim, request, as_cuda_11);
			const char *name = export_for(request);

			ck_assert_msg(ours.result == direct.result &&
					      ours.status == direct.status &&
					      ours.address == (name ? dlsym(shim, name) : NULL),
				      "%s", request->name);
			wrapped += ours.address != direct.address;
		}
		CALL(shim, cuInit)(0);
	}
	ck_assert_uint_gt(wrapped, 2 * 100);
	ck_assert_uint_eq(read_session()->missed + read_session()->gaps, 0);
}
END_TEST

/* The compiler compares a wrapper with its declaration, so each must have one. */
START_TEST(cuda_h_declares_each_wrapper)
{
	struct rk_buf source = {0};

	load(drivers[_i]);
	rk_buf_printf(&source, "#define __CUDA_API_VERSION_INTERNAL\n#include <cuda.h>\n");
	RK_EACH(request, &requests)
		if (request->version <= CUDA_VERSION && is_wrapped(export_for(request)))
			rk_buf_printf(&source, "extern __typeof__(%s) %s;\n", export_for(request),
				      export_for(request));
	write_whole("all.c", source.data, source.size);
	rk_buf_free(&source);
	sh(0, "$CC -fsyntax-only -w -I" CUDA_INCLUDE " all.c");
}
END_TEST

typedef CUresult any_call(long, long, long, long, long, long, long, long, long, long, long);

/* The driver reads the struct of one call before it checks anything, so that one gets a struct. */
static CUresult call_with_zeros(void *library, const char *name)
{
	static const CUDA_MEMCPY3D_PEER zeros;
	long first = rk_starts_with(name, "cuMemcpy3DPeer") ? (long)&zeros : 0;

	return ((any_call *)dlsym(library, name))(first, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
}

START_TEST(each_wrapper_returns_what_the_driver_does)
{
	load(drivers[_i]);
	RK_EACH(request, &requests) {
		const char *name = export_for(request);

		if (is_wrapped(name) && !rk_starts_with(name, "cuGetProcAddress"))
			ck_assert_msg(call_with_zeros(shim, name) == call_with_zeros(real, name),
				      "%s", name);
	}
	ck_assert(read_session()->initialized);
	ck_assert_uint_eq(read_session()->members[0].next_step, 0);
}
END_TEST

static const char *const runtimes[] = {"cuda-11/nvidia/cuda_runtime/lib/libcudart.so.11.0",
				       "cuda-12/lib/libcudart.so.12"};

static int start_runtime(const char *driver, const char *library)
{
	int status;

	if (fork() == 0) {
		void *runtime = dlopen(driver, RTLD_NOW) ? dlopen(library, RTLD_NOW) : NULL;

		_exit(runtime ? ((int (*)(int *))dlsym(runtime, "cudaGetDeviceCount"))(&status)
			      : 255);
	}
	ck_assert(wait(&status) > 0 && WIFEXITED(status));
	return WEXITSTATUS(status);
}

START_TEST(shared_runtimes_get_as_far_with_the_recorder_as_without)
{
	struct rk_path library = optional_tool(runtimes[_i / RK_COUNT(drivers)]);
	int direct;

	stage(drivers[_i % RK_COUNT(drivers)]);
	direct = start_runtime("direct/libcuda.so.1", library.text);
	ck_assert(direct == CUDA_ERROR_NO_DEVICE && !read_session()->initialized);
	ck_assert_int_eq(start_runtime("shim/libcuda.so.1", library.text), direct);
	ck_assert(read_session()->initialized);
}
END_TEST

#define THROUGH_SHIM \
	"LD_PRELOAD=\"$SANITIZER_RUNTIME $PWD/shim/libcuda.so.1\" LD_LIBRARY_PATH=shim "

/* CUDA 13's runtime turns the older driver down before it starts it. */
START_TEST(the_static_runtime_gets_as_far_with_the_recorder_as_without)
{
	bool starts = CUDA_MAJOR == 12 || _i > 0;

	stage(drivers[_i]);
	sh(2, "LD_LIBRARY_PATH=direct plumbing-static idle 2>plain");
	sh(2, THROUGH_SHIM "plumbing-static idle 2>recorded");
	assert_has(sh(0, "cmp plain recorded && cat plain").out,
		   starts ? "cudaErrorNoDevice" : "cudaErrorInsufficientDriver");
	sh(0, THROUGH_SHIM "/bin/true");
	ck_assert(read_session()->initialized == starts);
	ck_assert_str_eq(read_session()->bypass.message, "");
}
END_TEST

/* Lists the exports that do work, one on each line, and returns how many there are. */
static size_t list_workers(const char *path)
{
	struct rk_buf list = {0};
	size_t count = 0;
	regex_t pattern;

	ck_assert_int_eq(regcomp(&pattern, WORKERS, REG_EXTENDED | REG_NOSUB), 0);
	RK_EACH(request, &requests) {
		if (export_for(request) && regexec(&pattern, request->name, 0, NULL, 0) == 0) {
			rk_buf_printf(&list, "%s\n", export_for(request));
			count++;
		}
	}
	write_whole(path, list.data, list.size);
	rk_buf_free(&list);
	regfree(&pattern);
	return count;
}

/*
 * For this they go to a driver that accepts them all and does nothing. The rest is the CPU device.
 */
START_TEST(each_call_that_does_work_leaves_an_event)
{
	size_t count;

	load(drivers[_i]);
	ck_assert_uint_gt(count = list_workers("workers"), 50);
	sh(0, "mkdir idle; cd idle; sort -u ../workers | sed 's/.*/int &() { return 0; }/' >idle.c;"
	      "echo 'int cuInit(int f) { return ((int (*)(int))dlsym(dlopen(\"libcpu.so\", 2), "
	      "\"cuInit\"))(f); }' >>idle.c;"
	      "$CC -shared -o libcpu.so -xc /dev/null && $CC -shared -fPIC -include dlfcn.h -o "
	      "libcuda.so.1 idle.c"
	      " -Wl,--no-as-needed,-rpath,$PWD -L. -lcpu -ldl && ln -sf "
	      "$BUILD/lib/rekern/cpu/libcuda.so.1 libcpu.so");
	sh(0, "LD_LIBRARY_PATH=$PWD/idle rekern record --device cuda:0 -o t.rekern every-call "
	      "$(cat workers)");
	ck_assert_uint_eq(json_array_size(at(sh(0, "rekern show t.rekern --json"), "events")),
			  count);
	sh(125, "rekern replay t.rekern --device cpu >verdict");
	ck_assert_str_eq(sh(0, "sed -n 's/^  step.*, \\(cu[A-Za-z]*\\):.*/\\1/p' verdict").out,
			 "cuGraphLaunch\ncuLaunchCooperativeKernelMultiDevice\n");
}
END_TEST

void add_nvidia_driver(SRunner *runner)
{
	TCase *tests = new_suite(runner, "nvidia_driver");

	ADD_ROWS(tests, each_request_gets_the_wrapper_of_the_export_that_the_driver_chose, drivers);
	ADD_ROWS(tests, cuda_h_declares_each_wrapper, drivers);
	ADD_ROWS(tests, each_wrapper_returns_what_the_driver_does, drivers);
	tcase_add_loop_test(tests, shared_runtimes_get_as_far_with_the_recorder_as_without, 0,
			    RK_COUNT(runtimes) * RK_COUNT(drivers));
	ADD_ROWS(tests, the_static_runtime_gets_as_far_with_the_recorder_as_without, drivers);
	ADD_ROWS(tests, each_call_that_does_work_leaves_an_event, drivers);
}
