#include "api/memory.h"

#include "trace/summary.h"
#include "trace/tensor.h"

#include <stdio.h>

#define MAX_GPUS 64
#define KNOWN_SUMMARIES 4096
#define MAX_KEPT_SCRATCH (64 * RK_MIB)
#define TRAITS                                                                                \
	(REKERN_ON_DEVICE | REKERN_UNREAD | REKERN_OPAQUE | REKERN_GENERATOR | REKERN_DRAWN | \
	 REKERN_RECALLED)

/* Devices */

static int device_error(const struct rk_driver *driver, const char *what, CUresult result,
			struct rk_error *err)
{
	return rk_fail(err, RK_EDEVICE, "%s: %s", what, rk_driver_error(driver, result).message);
}

/* The thread's own context is used where it is on that GPU. */
static CUresult make_current(const struct rk_visit *visit, CUdevice device)
{
	static CUcontext primaries[MAX_GPUS];
	const struct rk_driver *driver = visit->driver;
	CUcontext *primary = &primaries[(unsigned)device % MAX_GPUS];
	CUdevice own;
	CUresult result;

	if (!driver->cuCtxSetCurrent(visit->before) && !driver->cuCtxGetDevice(&own) &&
	    own == device)
		return CUDA_SUCCESS;
	if (!*primary && (result = driver->cuDevicePrimaryCtxRetain(primary, device)))
		return result;
	return driver->cuCtxSetCurrent(*primary);
}

static int begin_visit(struct rk_visit *visit, struct rk_error *err)
{
	const struct rk_driver *driver;
	CUresult result;
	int rc;

	if (visit->driver)
		return 0;
	if ((rc = rk_sink_driver(&driver, err)) < 0)
		return rc;
	if ((result = driver->cuCtxGetCurrent(&visit->before)))
		return device_error(driver, "it is marked as on a GPU, but CUDA is not running",
				    result, err);
	visit->driver = driver;
	return 0;
}

static int settle(struct rk_visit *visit, CUdevice device, struct rk_error *err)
{
	CUresult result = make_current(visit, device);
	int rc;

	if (result)
		return device_error(visit->driver, "its GPU cannot be reached", result, err);
	if ((rc = rk_sink_await(device, err)) < 0)
		return rc;
	if ((visit->fault = visit->driver->cuCtxSynchronize()))
		return device_error(visit->driver, "the device has failed", visit->fault, err);
	return 0;
}

static int find_device(CUdevice *device, struct rk_visit *visit, const void *data,
		       struct rk_error *err)
{
	int rc = begin_visit(visit, err);
	CUresult result;

	if (rc < 0)
		return rc;
	result = visit->driver->cuPointerGetAttribute(device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
						      (uintptr_t)data);
	if (result)
		return device_error(visit->driver, "a tensor is not in CUDA memory", result, err);
	return 0;
}

int rk_visit_devices(struct rk_visit *visit, struct rk_given given, bool needs_gpu,
		     struct rk_error *err)
{
	CUdevice device = 0;
	CUdevice settled = -1;
	int rc = 0;

	for (size_t i = given.count; rc == 0 && i-- > 0;) {
		const struct rekern_tensor *tensor = &given.tensors[i];

		if (!(tensor->flags & REKERN_ON_DEVICE) || !tensor->data)
			continue;
		if ((rc = find_device(&device, visit, tensor->data, err)) == 0 && device != settled)
			rc = settle(visit, settled = device, err);
	}
	if (rc < 0 || settled >= 0 || !needs_gpu || (rc = begin_visit(visit, err)) < 0)
		return rc;
	if (visit->before)
		visit->driver->cuCtxGetDevice(&device);
	return settle(visit, device, err);
}

void rk_end_visit(const struct rk_visit *visit)
{
	if (visit->driver)
		visit->driver->cuCtxSetCurrent(visit->before);
}

/* Layouts */

static void take_layout(struct rk_tensor *tensor, const struct rekern_tensor *given)
{
	uint32_t parts = tensor->form == RK_FORM_COMPLEX ? 2 : 1;

	tensor->shape.rank = given->rank;
	for (uint32_t d = 0; d < given->rank; d++) {
		tensor->shape.sizes[d] = given->shape[d];
		tensor->strides[d] = parts * (uint64_t)given->strides[d];
	}
	if (parts > 1) {
		tensor->strides[given->rank] = 1;
		tensor->shape.sizes[tensor->shape.rank++] = parts;
	}
	if (!(given->flags & REKERN_STRIDED))
		rk_set_row_major(tensor);
}

static const char *flaw_of(struct rk_tensor *tensor, const struct rekern_tensor *given)
{
	if (given->rank > REKERN_MAX_DIMS)
		return "has more than 12 dimensions";
	if (!tensor->dtype || tensor->dtype >= RK_DTYPE_COUNT || tensor->form > RK_FORM_COMPLEX)
		return "has no dtype that rekern knows";
	take_layout(tensor, given);
	if (!rk_tensor_is_valid(tensor))
		return "has a size or a stride that is negative or too large";
	if (!given->data && rk_has_contents(tensor) && rk_shape_count(&tensor->shape))
		return "has elements, but its data is NULL";
	return NULL;
}

int rk_describe_tensors(struct rk_tensors *out, struct rk_arena *arena, struct rk_given given,
			struct rk_error *err)
{
	for (size_t i = 0; i < given.count; i++) {
		const struct rekern_tensor *from = &given.tensors[i];
		struct rk_tensor tensor = {from->name, from->dtype & UINT8_MAX, from->dtype >> 8,
					   from->flags & TRAITS, .address = (uintptr_t)from->data};
		struct rk_label name;
		const char *flaw;

		if (!rk_has_text(tensor.name)) {
			snprintf(name.text, sizeof name.text, "%s[%zu]", given.prefix, i);
			tensor.name = rk_arena_copy(arena, name.text, strlen(name.text));
		}
		if (tensor.name && (flaw = flaw_of(&tensor, from)))
			return rk_fail(err, RK_EINVALID, "its tensor %s %s", tensor.name, flaw);
		if (!tensor.name || !rk_vec_push(&out->list, tensor))
			return rk_no_memory(err);
	}
	return 0;
}

/* Contents */

static struct rk_buf downloaded;
static struct rk_buf packed;

static uint8_t *room_in(struct rk_buf *scratch, size_t size)
{
	if (scratch->failed)
		rk_buf_free(scratch);
	rk_buf_clear(scratch);
	return rk_buf_extend(scratch, size);
}

static int fetch(const uint8_t **contents, const struct rk_tensor *tensor,
		 const struct rk_visit *visit, struct rk_error *err)
{
	const uint8_t *span = (const uint8_t *)(uintptr_t)tensor->address;
	CUresult result;

	if (tensor->traits & RK_TENSOR_ON_DEVICE) {
		if (!(span = room_in(&downloaded, rk_tensor_span(tensor))))
			return rk_no_memory(err);
		if ((result = rk_download(visit->driver, downloaded.data, tensor->address,
					  downloaded.size)))
			return device_error(visit->driver, "a tensor cannot be read", result, err);
	}
	*contents = span;
	if (rk_tensor_is_dense(tensor))
		return 0;
	if (!(*contents = room_in(&packed, rk_packed_size(tensor))))
		return rk_no_memory(err);
	rk_tensor_pack(packed.data, tensor, span);
	return 0;
}

/* Most inputs were an output a moment ago, and a hash costs less than a summary. */
static void summarize(struct rk_tensor *tensor, const uint8_t *contents)
{
	static struct known {
		struct rk_hash root;
		uint32_t dtype;
		struct rk_summary summary;
	} table[KNOWN_SUMMARIES];
	struct known *known = &table[tensor->contents.root.low % KNOWN_SUMMARIES];

	if (known->dtype != tensor->dtype || !rk_hash_equal(known->root, tensor->contents.root)) {
		*known = (struct known){tensor->contents.root, tensor->dtype};
		rk_summarize_contents(&known->summary, tensor->dtype, 0, contents,
				      tensor->contents.size);
	}
	tensor->summary = known->summary;
	tensor->has_summary = true;
}

static int store(struct rk_tensor *tensor, struct rk_writer *writer, bool is_summary,
		 const struct rk_visit *visit, struct rk_error *err)
{
	const uint8_t *contents = (const uint8_t *)"";
	uint64_t size = rk_packed_size(tensor);
	int rc;

	if (size && (rc = fetch(&contents, tensor, visit, err)) < 0)
		return rc;
	if (rk_is_stored(tensor, is_summary))
		tensor->contents = rk_write_blob(writer, contents, size);
	else if (!rk_name_blob(&tensor->contents, contents, size))
		return rk_no_memory(err);
	if (is_summary && !(tensor->traits & RK_TENSOR_GENERATOR))
		summarize(tensor, contents);
	return 0;
}

int rk_store_tensors(struct rk_tensors *tensors, struct rk_writer *writer, bool is_summary,
		     const struct rk_visit *visit, struct rk_error *err)
{
	int rc = 0;

	RK_EACH(tensor, &tensors->list)
		if (rc == 0 && rk_has_contents(tensor))
			rc = store(tensor, writer, is_summary, visit, err);
	if (downloaded.capacity + packed.capacity > MAX_KEPT_SCRATCH) {
		rk_buf_free(&downloaded);
		rk_buf_free(&packed);
	}
	return rc;
}
