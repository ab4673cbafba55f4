#include "compare/catalog.h"

#include "image/ptx_reach.h"
#include "image/signature.h"

void rk_stored_image_free(struct rk_stored_image *code)
{
	for (size_t i = 0; code->parsed && i < code->image.entries.count; i++)
		rk_ptx_free(code->parsed[i]);
	free((void *)code->parsed);
	rk_image_free(&code->image);
	rk_buf_free(&code->bytes);
	free(code);
}

void rk_known_kernel_free(struct rk_known_kernel *kernel)
{
	rk_ptx_usage_free(&kernel->usage);
	free(kernel->name);
	free(kernel);
}

bool rk_parse_stored_image(struct rk_stored_image *code)
{
	rk_image_parse(&code->image, code->bytes.data, code->bytes.size, NULL);
	code->parsed = calloc(code->image.entries.count + 1, sizeof(void *));
	return code->parsed && !code->bytes.failed;
}

/* The steps of an image that does not parse become gaps. */
static int find_image(struct rk_stored_image **out, struct rk_catalog *catalog, struct rk_blob blob,
		      struct rk_error *err)
{
	struct rk_stored_image *code;
	int rc;

	if ((*out = rk_map_get_pointer(&catalog->images, blob.root)))
		return 0;
	if (!(code = calloc(1, sizeof *code)))
		return rk_no_memory(err);
	if ((rc = rk_trace_blob(&code->bytes, catalog->trace, blob, err)) == 0 &&
	    (!rk_parse_stored_image(code) ||
	     !rk_map_put_pointer(&catalog->images, blob.root, code)))
		rc = rk_no_memory(err);
	if (rc < 0)
		rk_stored_image_free(code);
	else
		*out = code;
	return rc;
}

int rk_stored_ptx(struct rk_ptx **out, struct rk_stored_image *code,
		  const struct rk_image_entry *entry, struct rk_error *err)
{
	struct rk_ptx **slot = &code->parsed[entry - code->image.entries.items];
	int rc = *slot ? 0 : rk_ptx_from_entry(slot, entry, err);

	*out = *slot;
	return rc;
}

static void inspect(struct rk_known_kernel *kernel)
{
	const struct rk_image_entry *entry =
		rk_image_nearest_ptx(&kernel->code->image, kernel->record->ptx_arch);
	struct rk_ptx_reach reach;
	struct rk_ptx *ptx;

	if (!entry || rk_stored_ptx(&ptx, kernel->code, entry, NULL) < 0 ||
	    rk_ptx_reach(&reach, ptx, kernel->record->symbol, NULL) < 0)
		return;
	kernel->ptx_entry = entry;
	kernel->traits = reach.traits;
	rk_ptx_reach_free(&reach);
	rk_ptx_usage(&kernel->usage, ptx, kernel->record->symbol, NULL);
}

struct rk_known_kernel *rk_know_kernel(const struct rk_kernel *record, struct rk_stored_image *code)
{
	struct rk_known_kernel *kernel = calloc(1, sizeof *kernel);

	if (kernel)
		*kernel = (struct rk_known_kernel){record, rk_demangle(record->symbol), code};
	if (!kernel || !kernel->name) {
		free(kernel);
		return NULL;
	}
	inspect(kernel);
	return kernel;
}

int rk_catalog_kernel(const struct rk_known_kernel **out, struct rk_catalog *catalog, uint64_t id,
		      struct rk_error *err)
{
	const struct rk_kernel *record;
	struct rk_stored_image *code;
	struct rk_known_kernel *kernel;
	int rc;

	if ((*out = rk_map_get_pointer(&catalog->kernels, rk_key(0, id))))
		return 0;
	if ((rc = rk_trace_kernel(&record, catalog->trace, id, err)) < 0 ||
	    (rc = find_image(&code, catalog, record->image, err)) < 0)
		return rc;
	if (!(kernel = rk_know_kernel(record, code)))
		return rk_no_memory(err);
	if (!rk_map_put_pointer(&catalog->kernels, rk_key(0, id), kernel)) {
		rk_known_kernel_free(kernel);
		return rk_no_memory(err);
	}
	*out = kernel;
	return 0;
}

void rk_catalog_free(struct rk_catalog *catalog)
{
	for (size_t i = 0; i < catalog->kernels.capacity; i++)
		if (catalog->kernels.slots[i].value)
			rk_known_kernel_free((void *)(uintptr_t)catalog->kernels.slots[i].value);
	for (size_t i = 0; i < catalog->images.capacity; i++)
		if (catalog->images.slots[i].value)
			rk_stored_image_free((void *)(uintptr_t)catalog->images.slots[i].value);
	rk_map_free(&catalog->kernels);
	rk_map_free(&catalog->images);
}
