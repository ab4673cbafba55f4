/*
 * Gives a step's buffers a place on the device: their recorded addresses where the driver grants
 * them, else new ones. Buffers that touch or share a page stay together in one block, so that an
 * end pointer keeps its meaning. Blocks are kept for later steps, with what is known to be in them.
 */
#include "engine/bench.h"

/* What a texture's memory needs. A relocated buffer keeps its address modulo this. */
#define ALIGNMENT 512
/* A GPU's pages are at least this large. */
#define LARGE_PAGE (2 * RK_MIB)

struct block {
	uint64_t address; /* as recorded */
	uint64_t size;
	uint64_t actual;
	CUdeviceptr allocation; /* 0 when it is mapped at its recorded address */
	RK_VEC(struct rk_contents *) contents;
};

struct spans {
	RK_VEC(struct rk_range) list;
};

static CUmemAllocationProp device_memory(const struct rk_bench *bench)
{
	return (CUmemAllocationProp){
		.type = CU_MEM_ALLOCATION_TYPE_PINNED,
		.location = {CU_MEM_LOCATION_TYPE_DEVICE, bench->ordinal},
	};
}

void rk_space_start(struct rk_bench *bench)
{
	const struct rk_driver *driver = &bench->driver;
	CUmemAllocationProp prop;
	int supported = 0;
	size_t page;

	driver->cuCtxGetDevice(&bench->ordinal);
	driver->cuDeviceGetAttribute(&supported,
				     CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
				     bench->ordinal);
	prop = device_memory(bench);
	if (supported && driver->cuMemGetAllocationGranularity &&
	    !driver->cuMemGetAllocationGranularity(&page, &prop, CU_MEM_ALLOC_GRANULARITY_MINIMUM))
		bench->page = page >= LARGE_PAGE ? RK_MAX(page, RK_ADDRESS_BLOCK) : page;
}

static bool back_with_memory(const struct rk_bench *bench, uint64_t address, uint64_t size)
{
	const struct rk_driver *driver = &bench->driver;
	CUmemAllocationProp prop = device_memory(bench);
	CUmemAccessDesc access = {prop.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
	CUmemGenericAllocationHandle memory;
	CUresult result;

	if (driver->cuMemCreate(&memory, size, &prop, 0))
		return false;
	result = driver->cuMemMap(address, size, 0, memory, 0);
	driver->cuMemRelease(memory); /* the mapping keeps it alive */
	if (!result && (result = driver->cuMemSetAccess(address, size, &access, 1)))
		driver->cuMemUnmap(address, size);
	return result == CUDA_SUCCESS;
}

/* The driver takes the address only as a hint. */
static bool map_in_place(const struct rk_bench *bench, struct block *block)
{
	CUdeviceptr reserved;

	if (!bench->page ||
	    bench->driver.cuMemAddressReserve(&reserved, block->size, 0, block->address, 0))
		return false;
	block->actual = reserved;
	if (reserved == block->address && back_with_memory(bench, reserved, block->size))
		return true;
	bench->driver.cuMemAddressFree(reserved, block->size);
	return false;
}

static bool allocate_elsewhere(const struct rk_bench *bench, struct block *block)
{
	uint64_t lead = block->address % ALIGNMENT;

	if (bench->driver.cuMemAlloc_v2(&block->allocation, lead + block->size))
		return false;
	block->actual = block->allocation + lead;
	return true;
}

static void evict(struct rk_bench *bench, struct block *block)
{
	if (block->allocation) {
		bench->driver.cuMemFree_v2(block->allocation);
	} else {
		bench->driver.cuMemUnmap(block->actual, block->size);
		bench->driver.cuMemAddressFree(block->actual, block->size);
	}
	RK_EACH(contents, &block->contents)
		free(*contents);
	rk_vec_free(&block->contents);
	rk_ranges_remove(&bench->blocks, block->address);
	free(block);
}

static bool provide(struct rk_bench *bench, struct rk_range span)
{
	const struct rk_range *found;
	struct block *block;

	while ((found = rk_ranges_overlap(&bench->blocks, span.start, span.size))) {
		if (found->start == span.start && found->size == span.size)
			return true;
		evict(bench, found->owner);
	}
	if (!(block = calloc(1, sizeof *block)))
		return false;
	*block = (struct block){span.start, span.size};
	if (!map_in_place(bench, block) && !allocate_elsewhere(bench, block)) {
		free(block);
		return false;
	}
	if (rk_ranges_add(&bench->blocks, (struct rk_range){span.start, span.size, block}))
		return true;
	evict(bench, block);
	return false;
}

static int span_order(const void *a, const void *b)
{
	return RK_ORDER(((const struct rk_range *)a)->start, ((const struct rk_range *)b)->start);
}

static void merge(struct spans *spans)
{
	size_t kept = 0;

	rk_vec_sort(&spans->list, span_order);
	RK_EACH(span, &spans->list) {
		struct rk_range *last = kept ? &spans->list.items[kept - 1] : NULL;

		if (last && span->start <= last->start + last->size)
			last->size = RK_MAX(last->size, span->start + span->size - last->start);
		else
			spans->list.items[kept++] = *span;
	}
	spans->list.count = kept;
}

/* With pages, a span grows to the blocks that it meets, so that steps do not evict each other's. */
static bool add_span(struct spans *spans, const struct rk_bench *bench,
		     const struct rk_buffer *buffer)
{
	uint64_t page = RK_MAX(bench->page, 1);
	uint64_t start = buffer->address / page * page;
	uint64_t end = rk_round_up(buffer->address + buffer->size, page);
	const struct block *first = page > 1 ? rk_ranges_owner(&bench->blocks, start) : NULL;
	const struct block *last = page > 1 ? rk_ranges_owner(&bench->blocks, end - 1) : NULL;

	start = first ? first->address : start;
	end = last ? last->address + last->size : end;
	return rk_vec_push(&spans->list, (struct rk_range){start, end - start});
}

static bool provide_all(struct rk_bench *bench, const struct rk_event *event,
			const struct rk_placement *placement)
{
	struct spans spans = {0};
	bool ok = true;

	for (size_t i = 0; ok && i < event->buffers.count; i++)
		ok = placement->buffers[i] || add_span(&spans, bench, &event->buffers.items[i]);
	merge(&spans);
	RK_EACH(span, &spans.list)
		ok = ok && provide(bench, *span);
	rk_vec_free(&spans.list);
	return ok;
}

static struct rk_contents *new_contents(const struct rk_buffer *buffer, uint64_t actual)
{
	uint64_t chunks = rk_chunk_count(buffer->size);
	struct rk_contents *contents =
		calloc(1, sizeof *contents + 2 * chunks * sizeof(struct rk_hash));

	if (contents)
		*contents = (struct rk_contents){buffer->address, buffer->size, actual,
						 .prints = contents->names + chunks};
	return contents;
}

static struct rk_contents *contents_in_block(struct rk_bench *bench, const struct rk_buffer *buffer)
{
	struct block *block = rk_ranges_owner(&bench->blocks, buffer->address);
	struct rk_contents *contents;

	for (size_t i = block->contents.count; i-- > 0;) {
		contents = block->contents.items[i];
		if (contents->address == buffer->address && contents->size == buffer->size)
			return contents;
		if (contents->address < buffer->address + buffer->size &&
		    buffer->address < contents->address + contents->size) {
			rk_vec_remove(&block->contents, i);
			free(contents);
		}
	}
	contents = new_contents(buffer, block->actual + (buffer->address - block->address));
	if (contents && rk_vec_push(&block->contents, contents))
		return contents;
	free(contents);
	return NULL;
}

/*
 * A variable that this code lacks is one that the kernel cannot reach by name: plain memory will
 * do.
 */
static int place_variable(struct rk_placement *placement, size_t index,
			  const struct rk_bench *bench, const struct rk_buffer *buffer,
			  CUmodule module, struct rk_error *err)
{
	CUdeviceptr actual;
	size_t size;

	if ((buffer->kind != RK_BUFFER_GLOBAL && buffer->kind != RK_BUFFER_AS_LOADED) ||
	    bench->driver.cuModuleGetGlobal_v2(&actual, &size, module, buffer->symbol))
		return 0;
	if (size != buffer->size && rk_is_only_read(buffer))
		return 0;
	if (size != buffer->size)
		return rk_fail(err, RK_EUNSUPPORTED,
			       "the variable %s has another size in the code for this device",
			       buffer->symbol);
	placement->buffers[index] = new_contents(buffer, actual);
	if (placement->buffers[index] &&
	    rk_vec_push(&placement->variables, placement->buffers[index]))
		return 0;
	free(placement->buffers[index]);
	return rk_no_memory(err);
}

static int refuse_overlap(const struct rk_event *event, struct rk_error *err)
{
	struct rk_ranges seen = {0};
	int rc = 0;

	RK_EACH(buffer, &event->buffers) {
		if (rc == 0 && rk_ranges_overlap(&seen, buffer->address, buffer->size))
			rc = rk_fail(err, RK_EUNSUPPORTED,
				     "two of its buffers overlap in the trace");
		if (rc == 0 &&
		    !rk_ranges_add(&seen, (struct rk_range){buffer->address, buffer->size}))
			rc = rk_no_memory(err);
	}
	rk_ranges_free(&seen);
	return rc;
}

static int place_in_blocks(struct rk_placement *placement, struct rk_bench *bench,
			   const struct rk_event *event, struct rk_error *err)
{
	if (!provide_all(bench, event, placement)) {
		while (bench->blocks.sorted.count)
			evict(bench,
			      bench->blocks.sorted.items[bench->blocks.sorted.count - 1].owner);
		if (!provide_all(bench, event, placement))
			return rk_fail(err, RK_EDEVICE,
				       "its buffers do not fit into the device's memory");
	}
	for (size_t i = 0; i < placement->count; i++) {
		if (placement->buffers[i])
			continue;
		if (!(placement->buffers[i] = contents_in_block(bench, &event->buffers.items[i])))
			return rk_no_memory(err);
		placement->relocated |=
			placement->buffers[i]->actual != placement->buffers[i]->address;
	}
	return 0;
}

int rk_place(struct rk_placement *placement, struct rk_bench *bench, const struct rk_event *event,
	     CUmodule module, struct rk_error *err)
{
	int rc = refuse_overlap(event, err);

	if (rc < 0)
		return rc;
	*placement = (struct rk_placement){calloc(event->buffers.count + 1, sizeof(void *)),
					   event->buffers.count};
	if (!placement->buffers)
		return rk_no_memory(err);
	for (size_t i = 0; rc == 0 && i < placement->count; i++)
		rc = place_variable(placement, i, bench, &event->buffers.items[i], module, err);
	if (rc < 0 || (rc = place_in_blocks(placement, bench, event, err)) < 0)
		return rc;
	for (size_t i = 0; i < placement->count; i++) {
		struct rk_contents *buffer = placement->buffers[i];

		placement->moved |= buffer->actual != buffer->address;
		if (!rk_ranges_add(&placement->recorded,
				   (struct rk_range){buffer->address, buffer->size, buffer}) ||
		    !rk_ranges_add(&placement->actual,
				   (struct rk_range){buffer->actual, buffer->size, buffer}))
			return rk_no_memory(err);
	}
	return 0;
}

void rk_placement_free(struct rk_placement *placement)
{
	RK_EACH(variable, &placement->variables)
		free(*variable);
	rk_vec_free(&placement->variables);
	rk_ranges_free(&placement->recorded);
	rk_ranges_free(&placement->actual);
	free((void *)placement->buffers);
}
