/*
 * A fatbin is a 16-byte header and a run of entries. NVIDIA does not document it; the offsets below
 * hold for nvcc 11.8 to 13.0.
 */
#include "image/image.h"

#include "image/cubin.h"
#include "image/ptx.h"

#include <lz4.h>
#include <zstd.h>

#define WRAPPER_MAGIC 0x466243b1
#define FATBIN_MAGIC 0xba55ed50
#define FATBIN_ALIGNMENT 8
#define FATBIN_VERSION 1
#define FATBIN_HEADER_BYTES 16
#define MAX_CODE_SIZE RK_GIB

enum {
	WRAPPER_POINTER = 8,
	FATBIN_HEADER_SIZE = 6,
	FATBIN_ENTRIES_SIZE = 8,
	ENTRY_KIND = 0,
	ENTRY_HEADER_SIZE = 4,
	ENTRY_PADDED_SIZE = 8,
	ENTRY_PACKED_SIZE = 16,
	ENTRY_ARCH = 28,
	ENTRY_FLAGS = 40,
	ENTRY_UNPACKED_SIZE = 56,
	ENTRY_MIN_HEADER_SIZE = 64,
};

enum {
	KIND_PTX = 1,
	KIND_CUBIN = 2,
	FLAG_LZ4 = 0x2000,
	FLAG_ZSTD = 0x8000,
	FLAG_ARCH_SPECIFIC = 0x100000,
};

/* Stops at the first byte that differs, so it does not read past the end of a short string. */
static bool starts_with_magic(const uint8_t *data, uint32_t magic)
{
	for (int i = 0; i < 4; i++)
		if (data[i] != (uint8_t)(magic >> (8 * i)))
			return false;
	return true;
}

const uint8_t *rk_image_locate(const void *loaded, size_t *size)
{
	const uint8_t *data = loaded;

	if (starts_with_magic(data, WRAPPER_MAGIC))
		memcpy(&data, data + WRAPPER_POINTER, sizeof data);
	if (starts_with_magic(data, FATBIN_MAGIC))
		*size = rk_load(data + FATBIN_HEADER_SIZE, 2) +
			rk_load(data + FATBIN_ENTRIES_SIZE, 8);
	else if (starts_with_magic(data, RK_ELF_MAGIC))
		*size = rk_cubin_loaded_size(data);
	else
		*size = strlen((const char *)data) + 1;
	return data;
}

/* The linker pads between the fatbins of different object files. */
const uint8_t *rk_image_next_fatbin(struct rk_cursor *section, size_t *size)
{
	for (size_t at = rk_round_up(section->pos, FATBIN_ALIGNMENT); !section->failed;
	     at += FATBIN_ALIGNMENT) {
		if (rk_number_at(section, at, 4) != FATBIN_MAGIC)
			continue;
		*size = rk_number_at(section, at + FATBIN_HEADER_SIZE, 2) +
			rk_number_at(section, at + FATBIN_ENTRIES_SIZE, 8);
		if (*size)
			return rk_cursor_part(section, at, *size).data;
	}
	return NULL;
}

static int add_entry(struct rk_image *image, struct rk_image_entry entry, struct rk_error *err)
{
	return rk_vec_push(&image->entries, entry) ? 0 : rk_no_memory(err);
}

/* Reads the entry at the cursor, and leaves the cursor on the next one. */
static int parse_entry(struct rk_image *image, struct rk_cursor *c, struct rk_error *err)
{
	size_t start = c->pos;
	uint64_t header_size = rk_number_at(c, start + ENTRY_HEADER_SIZE, 4);
	struct rk_cursor header = rk_cursor_part(c, start, header_size);
	uint64_t kind = rk_number_at(&header, ENTRY_KIND, 2);
	uint64_t flags = rk_number_at(&header, ENTRY_FLAGS, 8);
	uint64_t padded = rk_number_at(&header, ENTRY_PADDED_SIZE, 8);
	struct rk_image_entry entry = {
		.kind = kind == KIND_PTX ? RK_CODE_PTX : RK_CODE_CUBIN,
		.arch = rk_number_at(&header, ENTRY_ARCH, 4),
		.arch_specific = flags & FLAG_ARCH_SPECIFIC,
		.header_size = header_size,
		.stored = rk_take(c, padded),
		.stored_size = padded,
		.size = padded,
	};

	if (flags & (FLAG_LZ4 | FLAG_ZSTD)) {
		entry.packing = flags & FLAG_LZ4 ? RK_PACKED_LZ4 : RK_PACKED_ZSTD;
		entry.stored_size = rk_number_at(&header, ENTRY_PACKED_SIZE, 4);
		entry.size = rk_number_at(&header, ENTRY_UNPACKED_SIZE, 8);
	}
	if (c->failed || header_size < ENTRY_MIN_HEADER_SIZE || entry.stored_size > padded)
		return rk_fail(err, RK_EINVALID, "the fatbin entry at byte %zu is malformed",
			       start);
	if (kind != KIND_PTX && kind != KIND_CUBIN)
		return 0;
	return add_entry(image, entry, err);
}

static int parse_fatbin(struct rk_image *image, struct rk_cursor *c, struct rk_error *err)
{
	uint64_t start = rk_number_at(c, FATBIN_HEADER_SIZE, 2);
	uint64_t size = rk_number_at(c, FATBIN_ENTRIES_SIZE, 8);
	struct rk_cursor entries = rk_cursor_part(c, start, size);
	int rc = 0;

	if (c->failed)
		return rk_fail(err, RK_EINVALID, "the fatbin is cut short");
	while (rc == 0 && rk_cursor_left(&entries))
		rc = parse_entry(image, &entries, err);
	return rc;
}

int rk_image_parse(struct rk_image *image, const uint8_t *data, size_t size, struct rk_error *err)
{
	struct rk_cursor c = rk_cursor_on(data, size);
	struct rk_image_entry bare = {.stored = data, .stored_size = size, .size = size};
	uint64_t magic = rk_take_number(&c, 4);
	int rc;

	*image = (struct rk_image){0};
	if (magic == FATBIN_MAGIC) {
		if ((rc = parse_fatbin(image, &c, err)) < 0)
			rk_image_free(image);
		return rc;
	}
	if (magic == RK_ELF_MAGIC) {
		bare.kind = RK_CODE_CUBIN;
		bare.arch = rk_cubin_arch(data, size);
	} else {
		bare.kind = RK_CODE_PTX;
		bare.arch = rk_ptx_target((const char *)data, size);
	}
	if (!bare.arch)
		return rk_fail(err, RK_EINVALID, "the image is not a fatbin, a cubin or PTX");
	return add_entry(image, bare, err);
}

void rk_image_free(struct rk_image *image)
{
	rk_vec_free(&image->entries);
}

static bool unpack(uint8_t *code, const struct rk_image_entry *entry)
{
	switch (entry->packing) {
	case RK_PACKED_LZ4:
		return LZ4_decompress_safe((const char *)entry->stored, (char *)code,
					   (int)entry->stored_size,
					   (int)entry->size) == (int)entry->size;
	case RK_PACKED_ZSTD:
		return ZSTD_decompress(code, entry->size, entry->stored, entry->stored_size) ==
		       entry->size;
	default:
		memcpy(code, entry->stored, entry->size);
		return true;
	}
}

int rk_image_unpack(struct rk_buf *out, const struct rk_image_entry *entry, struct rk_error *err)
{
	uint8_t *code;

	if (entry->size > MAX_CODE_SIZE || entry->stored_size > MAX_CODE_SIZE)
		return rk_fail(err, RK_EUNSUPPORTED, "the code for sm_%u is larger than 1 GiB",
			       entry->arch);
	code = rk_buf_extend(out, entry->size);
	if (!code)
		return rk_no_memory(err);
	if (!unpack(code, entry))
		return rk_fail(err, RK_EINVALID, "the code for sm_%u does not decompress",
			       entry->arch);
	return 0;
}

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

int rk_image_rebuild(struct rk_buf *out, const struct rk_image *entries, rk_edit_fn *edit,
		     void *data, struct rk_error *err)
{
	bool is_fatbin = entries->entries.count && entries->entries.items[0].header_size;
	size_t start = out->size;
	int rc = 0;

	if (is_fatbin) {
		rk_buf_number(out, FATBIN_MAGIC, 4);
		rk_buf_number(out, FATBIN_VERSION, 2);
		rk_buf_number(out, FATBIN_HEADER_BYTES, 2);
		rk_buf_number(out, 0, 8);
	}
	RK_EACH(entry, &entries->entries)
		if (rc == 0)
			rc = rebuild_entry(out, entry, edit, data, err);
	if (is_fatbin)
		set_field(out, start + FATBIN_ENTRIES_SIZE, out->size - start - FATBIN_HEADER_BYTES,
			  8);
	return out->failed ? rk_no_memory(err) : rc;
}

/* PTX runs on anything newer. Machine code runs on later minor versions of its own major. */
bool rk_image_loads_on(const struct rk_image_entry *entry, unsigned arch)
{
	if (entry->arch_specific)
		return entry->arch == arch;
	if (entry->kind == RK_CODE_CUBIN && entry->arch / 10 != arch / 10)
		return false;
	return entry->arch <= arch;
}

const struct rk_image_entry *rk_image_best(const struct rk_image *image, enum rk_code_kind kind,
					   unsigned arch)
{
	const struct rk_image_entry *best = NULL;

	RK_EACH(entry, &image->entries)
		if (entry->kind == kind && rk_image_loads_on(entry, arch) &&
		    (!best || entry->arch > best->arch))
			best = entry;
	return best;
}

const struct rk_image_entry *rk_image_choice(const struct rk_image *image, unsigned arch)
{
	const struct rk_image_entry *cubin = rk_image_best(image, RK_CODE_CUBIN, arch);

	return cubin ? cubin : rk_image_best(image, RK_CODE_PTX, arch);
}

const struct rk_image_entry *rk_image_nearest_ptx(const struct rk_image *image, unsigned arch)
{
	const struct rk_image_entry *best = rk_image_best(image, RK_CODE_PTX, arch);

	if (best)
		return best;
	RK_EACH(entry, &image->entries)
		if (entry->kind == RK_CODE_PTX && (!best || entry->arch < best->arch))
			best = entry;
	return best;
}

void rk_image_describe(struct rk_buf *out, const struct rk_image *image)
{
	if (!image->entries.count)
		rk_buf_printf(out, "no code");
	RK_EACH(entry, &image->entries)
		rk_buf_printf(out, "%s%s_%u%s", entry == image->entries.items ? "" : ", ",
			      entry->kind == RK_CODE_PTX ? "compute" : "sm", entry->arch,
			      entry->arch_specific ? "a" : "");
}
