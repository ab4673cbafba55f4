/* Reads the chunks and blobs of a trace, and those that stand in for them. */
#include "trace/index.h"

#include <sys/sysinfo.h>

void rk_trace_borrow(struct rk_trace *trace, struct rk_trace *lender)
{
	trace->lender = lender;
}

struct draft {
	size_t size;
	uint8_t bytes[];
};

struct rk_hash rk_draft_chunk(struct rk_trace *trace, const void *data, size_t size)
{
	struct rk_hash name = rk_hash_bytes(data, size);
	struct draft *draft;
	bool has;

	if (rk_map_get(&trace->drafts, name) || (rk_index_has(&has, trace, name, NULL) == 0 && has))
		return name;
	if ((draft = rk_store_add(&trace->draft_memory, sizeof *draft + size))) {
		draft->size = size;
		memcpy(draft->bytes, data, size);
	}
	trace->has_lost_drafts |= !draft || !rk_map_put_pointer(&trace->drafts, name, draft);
	return name;
}

static struct rk_hash draft_node(void *trace, const void *data, size_t size)
{
	return rk_draft_chunk(trace, data, size);
}

int rk_draft_tree(struct rk_hash *root, struct rk_trace *trace, struct rk_hash *names, size_t count,
		  struct rk_error *err)
{
	*root = rk_build_tree(names, count, draft_node, trace);
	return trace->has_lost_drafts ? rk_no_memory(err) : 0;
}

void rk_trace_drop_drafts(struct rk_trace *trace)
{
	rk_map_free(&trace->drafts);
	rk_store_free(&trace->draft_memory);
	trace->has_lost_drafts = false;
}

int rk_trace_chunk(const uint8_t **data, struct rk_trace *trace, struct rk_hash hash, size_t size,
		   struct rk_error *err)
{
	const struct draft *draft =
		rk_store_use(&trace->draft_memory, rk_map_get_pointer(&trace->drafts, hash));
	bool has = true;
	int rc;

	if (draft && draft->size == size) {
		*data = draft->bytes;
		return 0;
	}
	if (trace->lender && (rc = rk_index_has(&has, trace, hash, err)) < 0)
		return rc;
	if (!has)
		return rk_trace_chunk(data, trace->lender, hash, size, err);
	rc = rk_index_read(trace, hash, RK_RECORD_CHUNK, err);
	*data = trace->payload.data;
	if (rc == 0 && trace->payload.size != size)
		return rk_damaged(&trace->last.file, err, "a chunk has %zu bytes where %zu belong",
				  trace->payload.size, size);
	return rc;
}

/* Fills `names` with the `count` chunks under `root`, whose children each cover `reach` chunks. */
static int expand(struct rk_hash *names, struct rk_trace *trace, struct rk_hash root,
		  uint64_t count, uint64_t reach, struct rk_error *err)
{
	struct rk_hash children[RK_TREE_FAN_OUT];
	const uint8_t *data;
	uint64_t child_count;
	int rc;

	if (reach == 0) {
		names[0] = root;
		return 0;
	}
	child_count = rk_divide_up(count, reach);
	if ((rc = rk_trace_chunk(&data, trace, root, child_count * sizeof root, err)) < 0)
		return rc;
	memcpy(children, data, child_count * sizeof root);
	for (uint64_t i = 0; i < child_count && rc == 0; i++)
		rc = expand(names + i * reach, trace, children[i], RK_MIN(reach, count - i * reach),
			    reach / RK_TREE_FAN_OUT, err);
	return rc;
}

int rk_trace_chunk_names(struct rk_hash **names, struct rk_trace *trace, struct rk_blob blob,
			 struct rk_error *err)
{
	uint64_t count = rk_chunk_count(blob.size);
	uint64_t covered = 1;
	int rc;

	while (covered < count)
		covered *= RK_TREE_FAN_OUT;
	if (!(*names = calloc(count + 1, sizeof **names)))
		return rk_no_memory(err);
	if ((rc = expand(*names, trace, blob.root, count, covered / RK_TREE_FAN_OUT, err)) < 0) {
		free(*names);
		*names = NULL;
	}
	return rc;
}

int rk_check_memory_for(uint64_t size, struct rk_error *err)
{
	struct sysinfo machine;

	if (size < RK_GIB || sysinfo(&machine) < 0 ||
	    size / machine.mem_unit < machine.totalram / 2)
		return 0;
	return rk_fail(err, RK_ENOMEM,
		       "%s of data must be held at once, which is over half of this machine's "
		       "memory. Use a larger machine, or leave that step out",
		       rk_size_label(size).text);
}

int rk_trace_blob(struct rk_buf *out, struct rk_trace *trace, struct rk_blob blob,
		  struct rk_error *err)
{
	struct rk_hash *names = NULL;
	const uint8_t *data;
	int rc = rk_check_memory_for(blob.size, err);

	/* An empty blob has an address too. */
	if (rc == 0 && !rk_buf_extend(out, 0))
		rc = rk_no_memory(err);
	if (rc == 0)
		rc = rk_trace_chunk_names(&names, trace, blob, err);
	for (uint64_t i = 0; rc == 0 && i < rk_chunk_count(blob.size); i++) {
		if ((rc = rk_trace_chunk(&data, trace, names[i], rk_chunk_size(blob.size, i),
					 err)) == 0)
			rk_buf_add(out, data, rk_chunk_size(blob.size, i));
		if (out->failed)
			rc = rk_no_memory(err);
	}
	free(names);
	return rc;
}
