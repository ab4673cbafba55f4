/*
 * Makes a step's texture and surface objects from their records, once its buffers are restored.
 * An array is filled from the buffer that stands for it, and a surface's is copied back there.
 */
#include "engine/bench.h"

static bool is_in_array(const struct rk_made_texture *made)
{
	return made->record.resource_type == CU_RESOURCE_TYPE_ARRAY;
}

static struct rk_extent extent_of(const struct rk_made_texture *made)
{
	CUDA_ARRAY3D_DESCRIPTOR shape = rk_array_shape(&made->record);

	return rk_array_extent(&shape);
}

/* Objects that shared an array do so again. */
static CUresult provide_array(struct rk_made_texture *made, const struct rk_textures *textures)
{
	CUDA_ARRAY3D_DESCRIPTOR shape = rk_array_shape(&made->record);
	CUresult result;

	RK_EACH(other, &textures->made) {
		if (other->array && other->record.texels == made->record.texels) {
			made->array = other->array;
			return CUDA_SUCCESS;
		}
	}
	if ((result = textures->calls.cuArray3DCreate_v2(&made->array, &shape)))
		return result;
	made->owns_array = true;
	return rk_write_array(&textures->calls, made->array, made->record.texels, extent_of(made),
			      NULL);
}

static int failed(const struct rk_bench *bench, CUresult result, struct rk_error *err)
{
	struct rk_cpu_finding finding = rk_driver_finding(&bench->driver);

	if (finding.is_limit)
		return rk_fail(err, RK_EUNSUPPORTED, "%s; replay it on a GPU", finding.text);
	return rk_fail(err, RK_EDEVICE, "one of its textures could not be made on this device: %s",
		       rk_driver_error(&bench->driver, result).message);
}

static int make_one(struct rk_textures *textures, const struct rk_bench *bench,
		    const struct rk_contents *buffer, struct rk_error *err)
{
	struct rk_made_texture *made;
	CUresult result;

	if (buffer->size < sizeof made->record)
		return rk_fail(err, RK_EUNSUPPORTED,
			       "one of its textures is cut short in the trace");
	if (!textures->made.count && !rk_load_texture_calls(&textures->calls, &bench->driver))
		return rk_fail(err, RK_EUNSUPPORTED, "this driver lacks texture objects");
	if (!rk_vec_push(&textures->made, (struct rk_made_texture){buffer->actual}))
		return rk_no_memory(err);
	made = &textures->made.items[textures->made.count - 1];
	if ((result = rk_download(&bench->driver, &made->record, made->address,
				  sizeof made->record)) ||
	    (is_in_array(made) && (result = provide_array(made, textures))) ||
	    (result = rk_create_texture(&made->handle, &textures->calls, &made->record,
					made->array)))
		return failed(bench, result, err);
	return 0;
}

int rk_make_textures(struct rk_textures *textures, const struct rk_bench *bench,
		     const struct rk_event *event, const struct rk_placement *placement,
		     struct rk_error *err)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < event->buffers.count; i++)
		if (event->buffers.items[i].kind == RK_BUFFER_TEXTURE)
			rc = make_one(textures, bench, placement->buffers[i], err);
	return rc;
}

void rk_insert_handles(const struct rk_textures *textures, uint8_t *param, size_t size)
{
	RK_EACH(made, &textures->made)
		for (size_t at = 0; at + sizeof made->handle <= size; at += sizeof made->handle)
			if (rk_load(param + at, sizeof made->handle) == made->address)
				memcpy(param + at, &made->handle, sizeof made->handle);
}

int rk_read_surfaces(const struct rk_textures *textures, const struct rk_bench *bench,
		     struct rk_error *err)
{
	CUresult result = CUDA_SUCCESS;

	RK_EACH(made, &textures->made)
		if (!result && made->record.is_surface)
			result = rk_read_array(&textures->calls, made->record.texels, made->array,
					       extent_of(made), NULL);
	return result ? failed(bench, result, err) : 0;
}

void rk_textures_free(struct rk_textures *textures)
{
	RK_EACH(made, &textures->made) {
		if (made->handle && made->record.is_surface)
			textures->calls.cuSurfObjectDestroy(made->handle);
		else if (made->handle)
			textures->calls.cuTexObjectDestroy(made->handle);
	}
	RK_EACH(made, &textures->made)
		if (made->owns_array)
			textures->calls.cuArrayDestroy(made->array);
	rk_vec_free(&textures->made);
}
