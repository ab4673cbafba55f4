/* Stores the contents of buffers. Only chunks with a new fingerprint are copied from the device. */
#include "record/recorder.h"

#define CHUNKS_PER_COPY 64
#define PAGE_SIZE (2 * RK_MIB)
/* Words that look like pointers but lead nowhere yet. A chunk of random data may have a few. */
#define MAX_LOOSE_POINTERS 64

/* What is remembered of a chunk, so that it need not be read again. */
struct known_chunk {
	struct rk_hash name;
	size_t pointer_count;
	uint64_t pointers[]; /* one into each allocation that it refers to */
};

struct reading {
	const struct rk_buffer *buffer;
	struct rk_hash *prints; /* NULL when every chunk is copied */
	struct rk_hash *names;
	struct rk_pointers *pointers;
};

static struct rk_map known_chunks; /* by fingerprint */
static struct rk_arena known_memory;
static struct rk_buf staging;

/* The last query fails for mapped memory to which this device has no access. */
static bool lies_in(const struct rk_context *context, uint64_t address)
{
	const struct rk_driver *driver = &rk_recorder.driver;
	CUcontext owner = NULL;
	CUdeviceptr seen = 0;
	int device = -1;

	driver->cuPointerGetAttribute(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address);
	driver->cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, address);
	driver->cuPointerGetAttribute(&seen, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address);
	return device == context->device && (!owner || owner == context->handle) && seen == address;
}

/* If our kernel read memory out of its reach, the fault would end the program. */
bool rk_is_within_reach(const struct rk_context *context, const struct rk_buffer *buffer)
{
	const struct rk_allocation *allocation = rk_allocation_at(buffer->address);
	int devices = 0;

	if (buffer->kind == RK_BUFFER_HOST)
		return true;
	if (buffer->kind == RK_BUFFER_MANAGED) {
		int shares_managed = false;

		rk_recorder.driver.cuDeviceGetAttribute(
			&shares_managed, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
			context->device);
		if (!shares_managed)
			return false;
	}
	rk_recorder.driver.cuDeviceGetCount(&devices);
	if (devices == 1 || !allocation || !allocation->is_mapping)
		return lies_in(context, buffer->address);
	for (uint64_t offset = 0; offset < buffer->size; offset += PAGE_SIZE)
		if (!lies_in(context, buffer->address + offset))
			return false;
	return true;
}

static bool take_fingerprints(struct rk_hash *prints, const struct rk_buffer *buffer)
{
	struct rk_context *context = rk_current_context();

	/* The host may write to its own memory between a fingerprint and the copy. */
	if (buffer->kind == RK_BUFFER_HOST || buffer->size <= RK_CHUNK_SIZE || !context ||
	    !rk_is_within_reach(context, buffer))
		return false;
	return rk_fingerprint(prints, &context->fingerprinter, &rk_recorder.driver, buffer->address,
			      buffer->size, RK_CHUNK_SIZE);
}

bool rk_find_pointers(struct rk_pointers *found, const uint8_t *data, size_t size)
{
	struct rk_map seen = {0};
	unsigned loose = 0;
	bool ok = true;

	for (size_t at = 0; ok && at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
		uint64_t word = rk_load(data + at, sizeof word);
		const struct rk_allocation *target;

		if (!rk_may_be_pointer(word))
			continue;
		target = rk_allocation_at(word);
		if (!target && loose++ < MAX_LOOSE_POINTERS)
			ok = rk_vec_push(&found->list, word);
		else if (target && !rk_map_get(&seen, rk_key(0, target->id)))
			ok = rk_map_put(&seen, rk_key(0, target->id), 1) &&
			     rk_vec_push(&found->list, word);
	}
	rk_map_free(&seen);
	return ok;
}

static bool pass_on(struct reading *r, const uint64_t *pointers, size_t count)
{
	for (size_t i = 0; r->pointers && i < count; i++)
		if (!rk_vec_push(&r->pointers->list, pointers[i]))
			return false;
	return true;
}

static bool remember(struct rk_hash print, struct rk_hash name, const struct rk_pointers *pointers)
{
	size_t size = pointers->list.count * sizeof(uint64_t);
	struct known_chunk *known = rk_arena_alloc(&known_memory, 1, sizeof *known + size);

	if (!known)
		return false;
	*known = (struct known_chunk){name, pointers->list.count};
	if (size)
		memcpy(known->pointers, pointers->list.items, size);
	return rk_map_put_pointer(&known_chunks, print, known);
}

static bool store(struct reading *r, uint64_t index, const uint8_t *data)
{
	size_t size = rk_chunk_size(r->buffer->size, index);
	struct rk_pointers found = {0};
	bool ok;

	r->names[index] = rk_write_chunk(rk_recorder.writer, data, size);
	ok = rk_find_pointers(&found, data, size) &&
	     pass_on(r, found.list.items, found.list.count) &&
	     (!r->prints || remember(r->prints[index], r->names[index], &found));
	rk_vec_free(&found.list);
	return ok;
}

static const struct known_chunk *known_at(const struct reading *r, uint64_t index)
{
	return r->prints ? rk_map_get_pointer(&known_chunks, r->prints[index]) : NULL;
}

/* How many chunks from `first` on are worth one copy. A run of equal chunks is read once. */
static uint64_t new_chunks_from(const struct reading *r, uint64_t first)
{
	uint64_t limit = RK_MIN(rk_chunk_count(r->buffer->size), first + CHUNKS_PER_COPY);
	uint64_t end = first + 1;

	while (end < limit && !known_at(r, end) &&
	       !(r->prints && rk_hash_equal(r->prints[end], r->prints[end - 1])))
		end++;
	return end - first;
}

static int copy_chunks(struct reading *r, uint64_t first, uint64_t count, struct rk_error *err)
{
	uint64_t offset = first * RK_CHUNK_SIZE;
	size_t size = RK_MIN(r->buffer->size - offset, count * RK_CHUNK_SIZE);
	CUresult result;

	rk_buf_clear(&staging);
	if (!rk_buf_extend(&staging, size))
		return rk_no_memory(err);
	if ((result = rk_download(&rk_recorder.driver, staging.data, r->buffer->address + offset,
				  size)))
		return rk_fail(err, RK_EDEVICE, "one of its buffers could not be read: %s",
			       rk_driver_error(&rk_recorder.driver, result).message);
	rk_recorder.session->copied_bytes += size;
	for (uint64_t i = 0; i < count; i++)
		if (!store(r, first + i, staging.data + i * RK_CHUNK_SIZE))
			return rk_no_memory(err);
	return 0;
}

static int read_chunks(struct reading *r, struct rk_error *err)
{
	int rc = 0;

	for (uint64_t i = 0, done; rc == 0 && i < rk_chunk_count(r->buffer->size); i += done) {
		const struct known_chunk *known = known_at(r, i);

		done = known ? 1 : new_chunks_from(r, i);
		if (!known)
			rc = copy_chunks(r, i, done, err);
		else if (pass_on(r, known->pointers, known->pointer_count))
			r->names[i] = known->name;
		else
			rc = rk_no_memory(err);
	}
	return rc;
}

int rk_snapshot(struct rk_hash *root, struct rk_pointers *pointers, const struct rk_buffer *buffer,
		struct rk_error *err)
{
	uint64_t count = rk_chunk_count(buffer->size);
	struct reading r = {buffer, .names = calloc(2 * count, sizeof *r.names), pointers};
	int rc;

	if (!r.names)
		return rk_no_memory(err);
	if (take_fingerprints(r.names + count, buffer))
		r.prints = r.names + count;
	if ((rc = read_chunks(&r, err)) == 0)
		*root = rk_write_tree(rk_recorder.writer, r.names, count);
	free(r.names);
	return rc;
}

void rk_forget_chunks(void)
{
	rk_map_free(&known_chunks);
	rk_arena_free(&known_memory);
}
