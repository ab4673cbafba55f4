/* Reads images, and chooses among their entries. */
#include "image/image.h"

#include "image/cubin.h"
#include "image/fatbin.h"
#include "image/ptx_lex.h"

#include <lz4.h>
#include <stdio.h>
#include <zstd.h>

#define MAX_CODE_SIZE RK_GIB
#define MAX_FATBIN_GIB 16 /* of all its entries, unpacked */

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
		*size = rk_cubin_size(data, PTRDIFF_MAX);
	else
		*size = strlen((const char *)data) + 1;
	return data;
}

const void *const *rk_image_parts(const void *loaded)
{
	const uint8_t *wrapper = loaded;

	if (!starts_with_magic(wrapper, WRAPPER_MAGIC) ||
	    rk_load(wrapper + WRAPPER_VERSION, 4) != LINKED_WRAPPER_VERSION)
		return NULL;
	return (const void *const *)rk_load(wrapper + WRAPPER_PARTS, 8);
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

static int check_total_size(const struct rk_image *image, struct rk_error *err)
{
	uint64_t total = 0;

	RK_EACH(entry, &image->entries)
		total += RK_MIN(entry->size, MAX_CODE_SIZE);
	if (total <= MAX_FATBIN_GIB * RK_GIB)
		return 0;
	return rk_fail(err, RK_EUNSUPPORTED, "the fatbin unpacks to more than %d GiB",
		       MAX_FATBIN_GIB);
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
	return rc < 0 ? rc : check_total_size(image, err);
}

static int malformed_cubin(const struct rk_image_entry *entry, struct rk_error *err)
{
	return rk_fail(err, RK_EINVALID, "the cubin for sm_%u is malformed or cut short",
		       entry->arch);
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
	if (bare.kind == RK_CODE_CUBIN && !rk_cubin_is_whole(data, size))
		return malformed_cubin(&bare, err);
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
	if (entry->kind == RK_CODE_CUBIN && !rk_cubin_is_whole(code, entry->size))
		return malformed_cubin(entry, err);
	return 0;
}

bool rk_is_arch_specific(const struct rk_buf *ptx)
{
	struct rk_lexer lex;
	struct rk_token target;

	rk_lex_start(&lex, (struct rk_ptx_span){rk_buf_text(ptx), ptx->size}, 1, NULL);
	while (!rk_lex_done(&lex) && !rk_lex_accept(&lex, ".target"))
		rk_lex_next(&lex);
	target = rk_lex_next(&lex);
	return target.length && target.text[target.length - 1] == 'a';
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

struct rk_line rk_ptx_advice(const struct rk_image *image, unsigned arch)
{
	struct rk_line advice = {
		"It was loaded as a bare cubin. Compile it with -lineinfo, which keeps the PTX "
		"inside; or, if NVRTC made it in an earlier run, empty the program's kernel cache"};

	if (!image->entries.count || image->entries.items[0].header_size)
		snprintf(advice.text, sizeof advice.text,
			 "Rebuild with -gencode arch=compute_%u,code=compute_%u", arch, arch);
	return advice;
}
