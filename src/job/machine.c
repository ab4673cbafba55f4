#include "job/machine.h"

#include "base/child.h"
#include "base/environment.h"
#include "base/io.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#define LOAD_SECONDS 20
#define NEWEST_SONAME 14

enum numbering {
	BY_PROPERTY, /* int (int part, int *number) */
	AS_RUNTIME,  /* int (int *), 12040 for 12.4 */
	AS_NCCL,     /* int (int *), 22105 for 2.21.5 */
	AS_CUDNN,    /* size_t (void), 8907 for 8.9.7 and 90100 for 9.1.0 */
	AS_NVRTC,    /* int (int *major, int *minor) */
};

static const struct library {
	const char *file;
	const char *name;
	const char *call;
	enum numbering numbering;
} libraries[] = {
	{"libcudart", "CUDA runtime", "cudaRuntimeGetVersion", AS_RUNTIME},
	{"libcublas", "cuBLAS", "cublasGetProperty", BY_PROPERTY},
	{"libcublasLt", "cuBLASLt", "cublasLtGetProperty", BY_PROPERTY},
	{"libcudnn", "cuDNN", "cudnnGetVersion", AS_CUDNN},
	{"libcufft", "cuFFT", "cufftGetProperty", BY_PROPERTY},
	{"libcurand", "cuRAND", "curandGetProperty", BY_PROPERTY},
	{"libcusolver", "cuSOLVER", "cusolverGetProperty", BY_PROPERTY},
	{"libcusparse", "cuSPARSE", "cusparseGetProperty", BY_PROPERTY},
	{"libnccl", "NCCL", "ncclGetVersion", AS_NCCL},
	{"libnvrtc", "NVRTC", "nvrtcVersion", AS_NVRTC},
};

struct inquiry {
	const struct library *library;
	const char *path;
};

static void add(struct rk_facts *facts, struct rk_arena *arena, const char *prefix,
		const char *name, const char *value)
{
	if (rk_has_text(value))
		arena->failed |= !rk_add_fact(facts, arena, prefix, name, value);
}

struct value {
	char text[256];
};

/* The rest of the line after `key`, without the separators and quotes around it. */
static struct value value_after(const struct rk_buf *text, const char *key)
{
	const char *at = strstr(rk_buf_text(text), key);
	struct value value = {""};

	if (at) {
		at += strlen(key);
		at += strspn(at, " \t:=\"");
		snprintf(value.text, sizeof value.text, "%.*s", (int)strcspn(at, "\"\n"), at);
	}
	return value;
}

static struct value value_in_file(const char *path, const char *key)
{
	struct rk_buf text = {0};
	struct value value;

	rk_read_file(&text, path, NULL);
	value = value_after(&text, key);
	rk_buf_free(&text);
	return value;
}

/* The commands are our own constants. */
static struct rk_buf output_of(const char *command)
{
	FILE *pipe = popen(command, "re");
	struct rk_buf text = {0};
	char block[4096];

	for (size_t count; pipe && (count = fread(block, 1, sizeof block, pipe));)
		rk_buf_add(&text, block, count);
	if (pipe)
		pclose(pipe);
	return text;
}

/* This takes no lock and writes no index. Changed files are the lines that are not headers. */
static struct value git_state(void)
{
	struct rk_buf status = output_of("git --no-optional-locks -c core.fsmonitor= status "
					 "--porcelain=v2 --branch -uno </dev/null 2>/dev/null");
	struct value state = value_after(&status, "# branch.oid");
	size_t length = strlen(state.text);
	size_t changed = 0;

	for (const char *at = rk_buf_text(&status); (at = strchr(at, '\n')) && *++at;)
		changed += *at != '#';
	if (length && changed)
		snprintf(state.text + length, sizeof state.text - length,
			 ", dirty (%zu changed file%s)", changed, rk_plural(changed));
	rk_buf_free(&status);
	return state;
}

static struct value processor(void)
{
	struct value value;

	snprintf(value.text, sizeof value.text, "%.200s, %ld cores%s%s",
		 value_in_file("/proc/cpuinfo", "model name").text, sysconf(_SC_NPROCESSORS_ONLN),
		 __builtin_cpu_supports("avx2") ? ", AVX2" : "",
		 __builtin_cpu_supports("avx512f") ? ", AVX-512" : "");
	return value;
}

static struct value driver_release(const char *driver)
{
	struct value value = value_in_file("/sys/module/nvidia/version", "");
	const char *suffix = strstr(basename(driver), ".so.");

	if (suffix && strchr(suffix + 4, '.'))
		snprintf(value.text, sizeof value.text, "%s", suffix + 4);
	return value;
}

void rk_describe_machine(struct rk_facts *facts, struct rk_arena *arena, const char *driver)
{
	struct utsname system = {0};

	uname(&system);
	if (driver)
		add(facts, arena, "system ", "NVIDIA driver", driver_release(driver).text);
	add(facts, arena, "system ", "OS", value_in_file("/etc/os-release", "PRETTY_NAME").text);
	add(facts, arena, "system ", "Linux", system.release);
	add(facts, arena, "system ", "glibc", gnu_get_libc_version());
	add(facts, arena, "system ", "CPU", processor().text);
	add(facts, arena, "system ", "Git commit", git_state().text);
}

static void ask_version(int parts[3], void *call, enum numbering numbering)
{
	int number = 0;
	int unit;

	if (numbering == BY_PROPERTY) {
		for (int part = 0; part < 3; part++)
			((int (*)(int, int *))call)(part, &parts[part]);
		return;
	}
	if (numbering == AS_NVRTC) {
		((int (*)(int *, int *))call)(&parts[0], &parts[1]);
		return;
	}
	if (numbering == AS_CUDNN)
		number = (int)((size_t(*)(void))call)();
	else
		((int (*)(int *))call)(&number);
	unit = numbering == AS_RUNTIME || number < 10000 ? 1000 : 10000;
	parts[0] = number / unit;
	parts[1] = number % unit / (numbering == AS_RUNTIME ? 10 : 100);
	parts[2] = numbering == AS_RUNTIME ? -1 : number % 100;
}

static void inquire(int socket, void *data)
{
	const struct inquiry *inquiry = data;
	void *handle = dlopen(inquiry->path, RTLD_LAZY);
	void *call = handle ? dlsym(handle, inquiry->library->call) : NULL;
	int parts[3] = {0, 0, -1};

	if (call)
		ask_version(parts, call, inquiry->library->numbering);
	rk_send(socket, parts, sizeof parts);
}

/* A wheel's files have only the major version in their names, so the library itself is asked. */
static struct value version_of(const struct library *library, const char *path)
{
	struct rk_child child = {0};
	struct value value = {""};
	int parts[3];

	if (rk_child_start(&child, inquire, &(struct inquiry){library, path}, NULL) == 0 &&
	    rk_receive(child.socket, parts, sizeof parts, LOAD_SECONDS) == 0 && parts[0])
		snprintf(value.text, sizeof value.text, parts[2] < 0 ? "%d.%d" : "%d.%d.%d",
			 parts[0], parts[1], parts[2]);
	rk_child_stop(&child);
	return value;
}

void rk_describe_library(struct rk_facts *facts, struct rk_arena *arena, const char *path)
{
	const char *file = basename(path);

	for (const struct library *l = libraries; l < libraries + RK_COUNT(libraries); l++) {
		struct value version;

		if (!rk_starts_with(file, l->file) || !strchr(".-", file[strlen(l->file)]) ||
		    strstr(file, "-builtins"))
			continue;
		version = version_of(l, path);
		add(facts, arena, "library ", l->name, version.text[0] ? version.text : file);
	}
}

void rk_describe_installation(struct rk_facts *facts, struct rk_arena *arena)
{
	struct rk_buf compiler = output_of("nvcc --version </dev/null 2>/dev/null");

	add(facts, arena, "library ", "nvcc", value_after(&compiler, ", V").text);
	rk_buf_free(&compiler);
	for (const struct library *l = libraries; l < libraries + RK_COUNT(libraries); l++) {
		struct value version = {""};
		struct rk_label soname;

		for (int major = NEWEST_SONAME; major > 0 && !version.text[0]; major--) {
			snprintf(soname.text, sizeof soname.text, "%s.so.%d%s", l->file, major,
				 l->numbering == AS_RUNTIME && major == 11 ? ".0" : "");
			version = version_of(l, soname.text);
		}
		add(facts, arena, "library ", l->name, version.text);
	}
	for (const char *const *variable = rk_numeric_variables; *variable; variable++)
		add(facts, arena, "variable ", *variable, getenv(*variable));
}
