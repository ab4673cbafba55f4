/*
 * nvJitLink gives either a cubin or PTX. So the options and inputs of each link are copied. When
 * the program takes the cubin, we join the inputs' PTX or, if some are LTO IR, have them linked
 * again.
 */
#include "record/compilers/compilers.h"

#include "base/io.h"
#include "image/cubin.h"
#include "image/kept.h"
#include "image/linker.h"

#include <pthread.h>

/* The toolkit may lack nvJitLink.h. */
#define INTERNAL_ERROR 6 /* NVJITLINK_ERROR_INTERNAL */

typedef int create_fn(void **handle, uint32_t count, const char **options);
typedef int destroy_fn(void **handle);
typedef int add_data_fn(void *handle, int type, const void *data, size_t size, const char *name);
typedef int add_file_fn(void *handle, int type, const char *path);
typedef int complete_fn(void *handle);
typedef int get_size_fn(void *handle, size_t *size);
typedef int get_code_fn(void *handle, void *code);

struct input {
	int type;
	struct rk_buf bytes;
};

struct link {
	RK_VEC(char *) options;
	RK_VEC(struct input) inputs;
};

/* The lock guards the map. A link itself is used by one thread at a time, as nvJitLink demands. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct rk_map links;

static void free_link(struct link *link)
{
	if (!link)
		return;
	RK_EACH(option, &link->options)
		free(*option);
	RK_EACH(input, &link->inputs)
		rk_buf_free(&input->bytes);
	rk_vec_free(&link->options);
	rk_vec_free(&link->inputs);
	free(link);
}

/* NULL for a link of which something could not be copied. */
static struct link *link_of(const void *handle)
{
	struct link *link;

	pthread_mutex_lock(&lock);
	link = rk_map_get_pointer(&links, rk_key(0, (uintptr_t)handle));
	pthread_mutex_unlock(&lock);
	return link;
}

static void drop_link(const void *handle)
{
	struct link *link = link_of(handle);

	pthread_mutex_lock(&lock);
	rk_map_remove(&links, rk_key(0, (uintptr_t)handle));
	pthread_mutex_unlock(&lock);
	free_link(link);
}

static void note_link(const void *handle, uint32_t count, const char **options)
{
	struct link *link = calloc(1, sizeof *link);
	bool ok = link;

	drop_link(handle);
	for (uint32_t i = 0; ok && i < count; i++)
		ok = rk_vec_push(&link->options, NULL) &&
		     (link->options.items[i] = strdup(options[i]));
	pthread_mutex_lock(&lock);
	ok = ok && rk_map_put_pointer(&links, rk_key(0, (uintptr_t)handle), link);
	pthread_mutex_unlock(&lock);
	if (!ok)
		free_link(link);
}

/* Takes the bytes over. */
static void note_input(const void *handle, struct input input)
{
	struct link *link = link_of(handle);

	if (link && !input.bytes.failed && rk_vec_push(&link->inputs, input))
		return;
	rk_buf_free(&input.bytes);
	drop_link(handle);
}

/* Before 12.3 the calls had no plain names. */
static void *call_beside(const void *real, const char *name)
{
	void *function = rk_function_beside(real, rk_path_of("nvJitLink%s", name).text);

	return function ? function
			: rk_function_beside(real, rk_path_of("__nvJitLink%s_12_0", name).text);
}

/* A second link, and what to take from it. */
struct rerun {
	const char *option;
	const char *get_size;
	const char *get_code;
};

static void *create_with(const void *real, const struct link *link, const char *option)
{
	create_fn *create = call_beside(real, "Create");
	RK_VEC(const char *) options = {0};
	void *handle = NULL;
	bool ok = create && rk_vec_push(&options, option);

	RK_EACH(given, &link->options)
		ok = ok && rk_vec_push(&options, *given);
	if (ok)
		create(&handle, options.count, options.items);
	rk_vec_free(&options);
	return handle;
}

static bool link_again(struct rk_buf *out, const void *real, const struct link *link,
		       struct rerun rerun)
{
	add_data_fn *add_data = call_beside(real, "AddData");
	complete_fn *complete = call_beside(real, "Complete");
	get_size_fn *get_size = call_beside(real, rerun.get_size);
	get_code_fn *get_code = call_beside(real, rerun.get_code);
	destroy_fn *destroy = call_beside(real, "Destroy");
	void *handle;
	size_t size;
	bool ok = true;

	if (!add_data || !complete || !get_size || !get_code || !destroy ||
	    !(handle = create_with(real, link, rerun.option)))
		return false;
	RK_EACH(input, &link->inputs)
		ok = ok && add_data(handle, input->type, input->bytes.data, input->bytes.size,
				    "input") == RK_COMPILER_SUCCESS;
	ok = ok && complete(handle) == RK_COMPILER_SUCCESS &&
	     get_size(handle, &size) == RK_COMPILER_SUCCESS && rk_buf_extend(out, size) &&
	     get_code(handle, out->data) == RK_COMPILER_SUCCESS;
	destroy(&handle);
	if (!ok)
		rk_buf_clear(out);
	return ok;
}

/*
 * Adds the PTX that link-time optimization leads to. -ptx spares the assembler, but refuses PTX as
 * an input. With -lineinfo any mix gives a cubin that holds its PTX.
 */
static bool add_optimized(struct rk_link *joined, const void *real, const struct link *link)
{
	static const struct rerun to_ptx = {"-ptx", "GetLinkedPtxSize", "GetLinkedPtx"};
	static const struct rerun to_cubin = {"-lineinfo", "GetLinkedCubinSize", "GetLinkedCubin"};
	struct rk_buf code = {0};
	bool ok = (link_again(&code, real, link, to_ptx) ||
		   link_again(&code, real, link, to_cubin)) &&
		  rk_link_add(joined, code.data, code.size, NULL) == 0;

	rk_buf_free(&code);
	return ok;
}

static bool optimizes(const struct link *link)
{
	RK_EACH(option, &link->options)
		if (rk_streq(*option, "-lto") || rk_streq(*option, "-dlto"))
			return true;
	return false;
}

/* The optimizer takes in every input but those that are machine code already. */
static bool add_inputs(struct rk_link *joined, const void *real, const struct link *link)
{
	bool is_optimized = optimizes(link) && add_optimized(joined, real, link);

	RK_EACH(input, &link->inputs) {
		const struct rk_buf *bytes = &input->bytes;

		if ((!is_optimized || rk_cubin_arch(bytes->data, bytes->size)) &&
		    rk_link_add(joined, bytes->data, bytes->size, NULL) < 0)
			return false;
	}
	return true;
}

static void keep_ptx(const void *real, const struct link *link, const void *result)
{
	size_t size;
	const uint8_t *cubin = rk_image_locate(result, &size);
	struct rk_link joined = {rk_cubin_arch(cubin, size)};
	struct rk_buf ptx = {0};

	if (add_inputs(&joined, real, link) && rk_link_finish(&ptx, &joined, NULL) == 0)
		rk_keep_ptx(cubin, size, rk_buf_text(&ptx));
	rk_link_free(&joined);
	rk_buf_free(&ptx);
}

static int on_nvJitLinkCreate(create_fn *real, void **handle, uint32_t count, const char **options)
{
	int result = real(handle, count, options);

	if (result == RK_COMPILER_SUCCESS)
		note_link(*handle, count, options);
	return result;
}

static int on_nvJitLinkAddData(add_data_fn *real, void *handle, int type, const void *data,
			       size_t size, const char *name)
{
	int result = real(handle, type, data, size, name);
	struct input input = {type};

	if (result == RK_COMPILER_SUCCESS) {
		rk_buf_add(&input.bytes, data, size);
		note_input(handle, input);
	}
	return result;
}

static int on_nvJitLinkAddFile(add_file_fn *real, void *handle, int type, const char *path)
{
	int result = real(handle, type, path);
	struct input input = {type};

	if (result == RK_COMPILER_SUCCESS) {
		input.bytes.failed = rk_read_file(&input.bytes, path, NULL) < 0;
		note_input(handle, input);
	}
	return result;
}

static int on_nvJitLinkGetLinkedCubin(get_code_fn *real, void *handle, void *cubin)
{
	int result = real(handle, cubin);
	const struct link *link = link_of(handle);

	if (result == RK_COMPILER_SUCCESS && link) {
		keep_ptx(real, link, cubin);
		drop_link(handle);
	}
	return result;
}

static int on_nvJitLinkDestroy(destroy_fn *real, void **handle)
{
	if (handle)
		drop_link(*handle);
	return real(handle);
}

/* clang-format off */
#define CALLS(X, major, minor)                                                                        \
	X(nvJitLinkCreate, major, minor, (void **handle, uint32_t count, const char **options),       \
	  (handle, count, options))                                                                   \
	X(nvJitLinkAddData, major, minor,                                                             \
	  (void *handle, int type, const void *data, size_t size, const char *name),                  \
	  (handle, type, data, size, name))                                                           \
	X(nvJitLinkAddFile, major, minor, (void *handle, int type, const char *path),                 \
	  (handle, type, path))                                                                       \
	X(nvJitLinkGetLinkedCubin, major, minor, (void *handle, void *cubin), (handle, cubin))        \
	X(nvJitLinkDestroy, major, minor, (void **handle), (handle))

#define WATCH(call, major, minor, params, args) RK_WATCH(call, params, args)
#define PLAIN(call, major, minor, params, args) \
	RK_EXPORT_AS(rk_##call##_##major, call, #call, "libnvJitLink.so." #major, params, args)
/* nvJitLink.h turns each call into one that is named after the toolkit's release. */
#define NUMBERED(call, major, minor, params, args)                                          \
	RK_EXPORT_AS(rk_##call##_##major##_##minor, call, "__" #call "_" #major "_" #minor, \
		     "libnvJitLink.so." #major, params, args)
#define EXPORT_RELEASES(major)                                                          \
	CALLS(PLAIN, major, ) CALLS(NUMBERED, major, 0) CALLS(NUMBERED, major, 1)       \
	CALLS(NUMBERED, major, 2) CALLS(NUMBERED, major, 3) CALLS(NUMBERED, major, 4)   \
	CALLS(NUMBERED, major, 5) CALLS(NUMBERED, major, 6) CALLS(NUMBERED, major, 7)   \
	CALLS(NUMBERED, major, 8) CALLS(NUMBERED, major, 9)

CALLS(WATCH, , )
EXPORT_RELEASES(12)
EXPORT_RELEASES(13)
/* clang-format on */
