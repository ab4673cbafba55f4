/* Makes new images from the entries of others. */
#include "image/image.h"

#include "image/cubin.h"
#include "image/fatbin.h"
#include "image/ptx.h"

static void set_field(struct rk_buf *out, size_t at, uint64_t value, size_t size)
{
	if (!out->failed)
		memcpy(out->data + at, &value, size);
}

/* PTX must end with a NUL. */
static void add_plain_code(struct rk_buf *out, size_t header, const struct rk_buf *code)
{
	uint64_t flags = rk_load(out->data + header + ENTRY_FLAGS, 8);
	size_t padding = FATBIN_ALIGNMENT - code->size % FATBIN_ALIGNMENT;

	set_field(out, header + ENTRY_FLAGS, flags & ~(uint64_t)(FLAG_LZ4 | FLAG_ZSTD), 8);
	set_field(out, header + ENTRY_PADDED_SIZE, code->size + padding, 8);
	set_field(out, header + ENTRY_PACKED_SIZE, 0, 4);
	set_field(out, header + ENTRY_UNPACKED_SIZE, 0, 8);
	rk_buf_add(out, code->data, code->size);
	rk_buf_number(out, 0, padding);
}

static int rebuild_entry(struct rk_buf *out, const struct rk_image_entry *entry, rk_edit_fn *edit,
			 void *data, struct rk_error *err)
{
	const uint8_t *old = entry->stored - entry->header_size;
	size_t header = out->size;
	struct rk_buf code = {0};
	int rc = rk_image_unpack(&code, entry, err);
	bool is_changed = rc == 0 && edit(data, code.data, code.size);

	rk_buf_add(out, old, entry->header_size);
	if (!entry->header_size) {
		rk_buf_add(out, code.data, code.size);
	} else if (rc == 0 && !out->failed) {
		edit(data, out->data + header, entry->header_size);
		if (is_changed)
			add_plain_code(out, header, &code);
		else
			rk_buf_add(out, entry->stored, rk_load(old + ENTRY_PADDED_SIZE, 8));
	}
	rk_buf_free(&code);
	return rc;
}

static void start_fatbin(struct rk_buf *out)
{
	rk_buf_number(out, FATBIN_MAGIC, 4);
	rk_buf_number(out, FATBIN_VERSION, 2);
	rk_buf_number(out, FATBIN_HEADER_BYTES, 2);
	rk_buf_number(out, 0, 8);
}

static void end_fatbin(struct rk_buf *out, size_t start)
{
	set_field(out, start + FATBIN_ENTRIES_SIZE, out->size - start - FATBIN_HEADER_BYTES, 8);
}

int rk_image_rebuild(struct rk_buf *out, const struct rk_image *entries, rk_edit_fn *edit,
		     void *data, struct rk_error *err)
{
	bool is_fatbin = entries->entries.count && entries->entries.items[0].header_size;
	size_t start = out->size;
	int rc = 0;

	if (is_fatbin)
		start_fatbin(out);
	RK_EACH(entry, &entries->entries)
		if (rc == 0)
			rc = rebuild_entry(out, entry, edit, data, err);
	if (is_fatbin)
		end_fatbin(out, start);
	return out->failed ? rk_no_memory(err) : rc;
}

/* What tells the header of one uncompressed entry from another's. */
struct new_entry {
	unsigned kind;
	unsigned version; /* 78 for 7.8 */
	unsigned arch;
	uint64_t flags;
};

static void add_new_entry(struct rk_buf *out, struct new_entry entry, const uint8_t *code,
			  size_t size)
{
	bool is_ptx = entry.kind == KIND_PTX;
	size_t header_size = is_ptx ? PTX_HEADER_SIZE : ENTRY_MIN_HEADER_SIZE;
	size_t padded = rk_round_up(size, FATBIN_ALIGNMENT);
	size_t at = out->size;
	uint8_t *bytes = rk_buf_extend(out, header_size + padded);

	if (!bytes)
		return;
	memset(bytes, 0, header_size + padded);
	memcpy(bytes + header_size, code, size);
	set_field(out, at + ENTRY_KIND, entry.kind, 2);
	set_field(out, at + ENTRY_FORMAT_FIELD, ENTRY_FORMAT, 2);
	set_field(out, at + ENTRY_HEADER_SIZE, header_size, 4);
	set_field(out, at + ENTRY_PADDED_SIZE, padded, 8);
	set_field(out, at + ENTRY_MINOR_VERSION, entry.version % 10, 2);
	set_field(out, at + ENTRY_MAJOR_VERSION, entry.version / 10, 2);
	set_field(out, at + ENTRY_ARCH, entry.arch, 4);
	set_field(out, at + ENTRY_FLAGS, FLAGS_ALWAYS | entry.flags, 8);
	if (is_ptx) {
		set_field(out, at + ENTRY_OPTIONS, ENTRY_MIN_HEADER_SIZE, 4);
		set_field(out, at + ENTRY_MIN_HEADER_SIZE, PTX_OPTIONS_TEXT, 4);
	}
}

/* The version of a cubin is 1.N, where N is that of its ABI. */
static void add_bare_cubin(struct rk_buf *out, const struct rk_image_entry *cubin, uint64_t flags)
{
	struct new_entry entry = {KIND_CUBIN, 10 + cubin->stored[EI_ABIVERSION], cubin->arch,
				  flags};

	if (cubin->arch >= FIRST_MARKED_ARCH)
		entry.flags |= FLAG_NEW_CUBIN;
	add_new_entry(out, entry, cubin->stored, rk_cubin_size(cubin->stored, cubin->size));
}

int rk_image_with_ptx(struct rk_buf *out, const struct rk_image *image, const struct rk_buf *text,
		      struct rk_error *err)
{
	uint64_t flags = rk_is_arch_specific(text) ? FLAG_ARCH_SPECIFIC : 0;
	size_t start = out->size;
	struct rk_ptx *ptx;
	int rc = rk_ptx_parse(&ptx, rk_buf_text(text), text->size, err);

	if (rc < 0)
		return rc;
	start_fatbin(out);
	RK_EACH(entry, &image->entries) {
		const uint8_t *header = entry->stored - entry->header_size;

		if (entry->header_size)
			rk_buf_add(out, header,
				   entry->header_size + rk_load(header + ENTRY_PADDED_SIZE, 8));
		else
			add_bare_cubin(out, entry, flags);
	}
	add_new_entry(out, (struct new_entry){KIND_PTX, ptx->version, ptx->target, flags},
		      text->data, text->size + 1);
	end_fatbin(out, start);
	rk_ptx_free(ptx);
	return out->failed ? rk_no_memory(err) : 0;
}
