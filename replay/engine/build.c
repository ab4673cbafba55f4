#include "engine/build.h"

#include "base/io.h"
#include "image/cubin.h"
#include "image/linker.h"
#include "image/ptx_reach.h"
#include "image/signature.h"

/* One image's kernel of some name. */
struct place {
	struct rk_stored_image *code;
	const char *symbol;
	const struct place *next;
};

struct visit {
	struct rk_build *build;
	struct rk_stored_image *code;
	size_t shared; /* kernels that `code` has too */
};

static struct rk_hash key_of(const char *symbol, bool by_own_name)
{
	char *name = rk_stable_name(symbol);
	const char *start = name ? name : symbol;
	size_t length = strlen(start);
	struct rk_hash key;

	if (by_own_name)
		start = rk_signature_name(start, &length);
	key = rk_hash_bytes(start, length);
	key.high += by_own_name;
	free(name);
	return key;
}

/* Any entry will do, since each has the same kernels. */
static void each_kernel(struct rk_stored_image *code, rk_name_fn *visit, void *data)
{
	const struct rk_image_entry *entry = code->image.entries.items;
	struct rk_buf cubin = {0};
	struct rk_ptx *ptx;

	if (!code->image.entries.count)
		return;
	if (entry->kind == RK_CODE_CUBIN && rk_image_unpack(&cubin, entry, NULL) == 0)
		rk_cubin_each_kernel(cubin.data, cubin.size, visit, data);
	else if (entry->kind == RK_CODE_PTX && rk_stored_ptx(&ptx, code, entry, NULL) == 0)
		RK_EACH(function, &ptx->functions)
			if ((*function)->is_kernel && (*function)->body.size)
				visit(data, (*function)->name);
	rk_buf_free(&cubin);
}

static bool index_kernel(void *data, const char *symbol)
{
	struct visit *v = data;
	struct rk_arena *arena = &v->build->arena;
	struct place *place = rk_arena_alloc(arena, 1, sizeof *place);
	struct rk_hash key = key_of(symbol, false);

	if (!place)
		return false;
	*place = (struct place){v->code, rk_arena_copy(arena, symbol, strlen(symbol)),
				rk_map_get_pointer(&v->build->places, key)};
	arena->failed |= !rk_map_put_pointer(&v->build->places, key, place) ||
			 !rk_map_put_pointer(&v->build->places, key_of(symbol, true), place);
	return true;
}

int rk_build_add_image(struct rk_build *build, const uint8_t *data, size_t size,
		       struct rk_error *err)
{
	struct rk_stored_image *code = calloc(1, sizeof *code);

	if (!code)
		return rk_no_memory(err);
	rk_buf_add(&code->bytes, data, size);
	if (!rk_parse_stored_image(code) || !rk_vec_push(&build->images, code)) {
		rk_stored_image_free(code);
		return rk_no_memory(err);
	}
	each_kernel(code, index_kernel, &(struct visit){build, code});
	return build->arena.failed ? rk_no_memory(err) : 0;
}

static int add_section(struct rk_build *build, struct rk_cursor section, struct rk_error *err)
{
	const uint8_t *image;
	size_t size;
	int rc = 0;

	while (rc == 0 && (image = rk_image_next_fatbin(&section, &size)))
		rc = rk_build_add_image(build, image, size, err);
	return rc;
}

/* Copies of the section's fatbins, listed as rk_image_parts does. NULL when out of memory. */
static const void **copy_parts(struct rk_arena *arena, struct rk_cursor section)
{
	const void **parts;
	size_t count = 0;
	size_t size;

	for (struct rk_cursor rest = section; rk_image_next_fatbin(&rest, &size);)
		count++;
	parts = (const void **)rk_arena_alloc(arena, count + 1, sizeof *parts);
	for (size_t i = 0; parts && i < count; i++) {
		const uint8_t *part = rk_image_next_fatbin(&section, &size);

		parts[i] = rk_arena_copy(arena, part, size);
	}
	return arena->failed ? NULL : parts;
}

/* Notes them for each image from `first` on. */
static int note_parts(struct rk_build *build, size_t first, struct rk_cursor section,
		      struct rk_error *err)
{
	const void **parts = copy_parts(&build->arena, section);
	bool ok = parts;

	for (size_t i = first; ok && i < build->images.count; i++)
		ok = rk_map_put_pointer(&build->parts, rk_key(0, (uintptr_t)build->images.items[i]),
					(const void *)parts);
	return ok ? 0 : rk_no_memory(err);
}

static int add_images(struct rk_build *build, const struct rk_buf *file, struct rk_error *err)
{
	struct rk_elf elf = rk_elf_open(file->data, file->size);
	size_t first = build->images.count;
	struct rk_cursor whole;
	struct rk_cursor parts;
	int rc;

	if (file->size < SELFMAG || memcmp(file->data, ELFMAG, SELFMAG) != 0 ||
	    rk_cubin_arch(file->data, file->size))
		return rk_build_add_image(build, file->data, file->size, err);
	whole = rk_elf_find(&elf, "", ".nv_fatbin");
	parts = rk_elf_find(&elf, "", "__nv_relfatbin");
	rc = add_section(build, whole.size ? whole : parts, err);
	return rc == 0 && whole.size && parts.size ? note_parts(build, first, parts, err) : rc;
}

int rk_build_add(struct rk_build *build, const char *path, struct rk_error *err)
{
	size_t known = build->images.count;
	struct rk_buf file = {0};
	int rc = rk_read_file(&file, path, err);
	bool has_code = false;

	if (rc == 0 && file.size)
		rc = add_images(build, &file, err);
	rk_buf_free(&file);
	for (size_t i = known; i < build->images.count; i++)
		has_code |= build->images.items[i]->image.entries.count > 0;
	if (rc < 0 || has_code)
		return rc;
	return rk_fail(
		err, RK_EINVALID,
		"%s holds no device code. --code takes the executable, shared library, object, "
		"fatbin, cubin or PTX that has the kernels",
		path);
}

static bool count_shared(void *data, const char *symbol)
{
	struct visit *v = data;
	const struct place *place = rk_map_get_pointer(&v->build->places, key_of(symbol, false));

	while (place && place->code != v->code)
		place = place->next;
	v->shared += place != NULL;
	return true;
}

/* Reads its parameters and variables, and gives a hash of its code. */
static struct rk_hash describe(struct rk_kernel_info *info, struct rk_build *build,
			       const struct place *place, unsigned arch)
{
	const struct rk_image_entry *entry = rk_image_nearest_ptx(&place->code->image, arch);
	struct rk_buf cubin = {0};
	const uint8_t *kept;
	struct rk_ptx *ptx;
	size_t size;

	if (entry && rk_stored_ptx(&ptx, place->code, entry, NULL) == 0 &&
	    rk_ptx_kernel(info, ptx, place->symbol, NULL) == 0)
		return rk_ptx_code_hash(ptx, place->symbol);
	entry = rk_image_best(&place->code->image, RK_CODE_CUBIN, arch);
	rk_image_unpack(&cubin, entry ? entry : place->code->image.entries.items, NULL);
	kept = rk_arena_copy(&build->arena, rk_buf_text(&cubin), size = cubin.size);
	rk_buf_free(&cubin);
	if (!kept || rk_cubin_kernel(info, kept, size, place->symbol, NULL) < 0)
		return (struct rk_hash){0};
	return rk_cubin_code_hash(kept, size, place->symbol);
}

static bool have_same_code(struct rk_build *build, const struct place *a, const struct place *b,
			   unsigned arch)
{
	struct rk_kernel_info infos[2] = {0};
	bool same = rk_hash_equal(describe(&infos[0], build, a, arch),
				  describe(&infos[1], build, b, arch));

	rk_kernel_info_free(&infos[0]);
	rk_kernel_info_free(&infos[1]);
	return same;
}

/* Several files may have a kernel of one name. The one with the recorded kernel's neighbours wins.
 */
static const struct place *choose(const char **why_none, struct rk_build *build,
				  const struct rk_known_kernel *recorded)
{
	const char *symbol = recorded->record->symbol;
	const struct place *first = rk_map_get_pointer(&build->places, key_of(symbol, false));
	const struct place *best = NULL;
	bool is_tied = false;
	size_t most = 0;

	for (const struct place *place = first; place; place = place->next) {
		struct visit v = {build, place->code};

		if (first->next)
			each_kernel(recorded->code, count_shared, &v);
		v.shared = RK_SAME_SYMBOL * v.shared + rk_symbol_likeness(place->symbol, symbol);
		if (!best || v.shared > most) {
			best = place;
			most = v.shared;
			is_tied = false;
		} else if (v.shared == most) {
			is_tied |= !have_same_code(build, best, place, recorded->record->ptx_arch);
		}
	}
	if (is_tied)
		*why_none = "the build has several kernels of this name; give --code the one "
			    "object that has it";
	else if (!best && rk_map_get(&build->places, key_of(symbol, true)))
		*why_none = RK_OTHER_PARAMETERS;
	else if (!best)
		*why_none = "the build has no such kernel; add its file with another --code, or "
			    "--ignore it";
	return is_tied ? NULL : best;
}

static bool has_kernel(const struct rk_buf *text, const char *symbol)
{
	struct rk_ptx *ptx;
	bool found;

	if (rk_ptx_parse(&ptx, (const char *)text->data, text->size, NULL) < 0)
		return false;
	found = rk_ptx_function(ptx, symbol);
	rk_ptx_free(ptx);
	return found;
}

/*
 * nvcc -rdc leaves the linked image without PTX. Like the recorder, this joins that of the parts,
 * for the architecture that was recorded. An image gets one try, before any kernel refers to it.
 */
static int add_missing_ptx(struct rk_build *build, const struct place *place, unsigned arch,
			   struct rk_error *err)
{
	struct rk_stored_image *code = place->code;
	struct rk_hash key = rk_key(0, (uintptr_t)code);
	const void *const *parts = (const void *const *)rk_map_get_pointer(&build->parts, key);
	struct rk_buf both = {0};
	struct rk_buf ptx = {0};
	bool is_found = parts && !rk_image_nearest_ptx(&code->image, arch) &&
			rk_find_ptx(&ptx, &code->image, parts, arch, NULL) == 0 &&
			has_kernel(&ptx, place->symbol) &&
			rk_image_with_ptx(&both, &code->image, &ptx, NULL) == 0;

	rk_map_remove(&build->parts, key);
	rk_buf_free(&ptx);
	if (!is_found) {
		rk_buf_free(&both);
		return 0;
	}
	free((void *)code->parsed);
	rk_image_free(&code->image);
	rk_buf_free(&code->bytes);
	*code = (struct rk_stored_image){both};
	return rk_parse_stored_image(code) ? 0 : rk_no_memory(err);
}

int rk_find_substitute(const struct rk_substitute **out, struct rk_build *build,
		       const struct rk_known_kernel *recorded, struct rk_error *err)
{
	struct rk_hash key = rk_key(recorded->record->image.root.low, recorded->record->id);
	struct rk_substitute *substitute = rk_map_get_pointer(&build->matches, key);
	struct rk_known_kernel *kernel;
	const struct place *place;
	int rc;

	if ((*out = substitute))
		return 0;
	if (!(substitute = rk_arena_alloc(&build->arena, 1, sizeof *substitute)) ||
	    !rk_map_put_pointer(&build->matches, key, substitute))
		return rk_no_memory(err);
	*out = substitute;
	if (!(place = choose(&substitute->why_none, build, recorded)))
		return 0;
	if ((rc = add_missing_ptx(build, place, recorded->record->binary_arch, err)) < 0)
		return rc;
	substitute->record = *recorded->record;
	substitute->record.symbol = place->symbol;
	describe(&substitute->info, build, place, recorded->record->ptx_arch);
	if (!(kernel = rk_know_kernel(&substitute->record, place->code)))
		return rk_no_memory(err);
	if (!rk_vec_push(&build->kernels, kernel)) {
		rk_known_kernel_free(kernel);
		return rk_no_memory(err);
	}
	substitute->kernel = kernel;
	return 0;
}

void rk_build_free(struct rk_build *build)
{
	for (size_t i = 0; i < build->matches.capacity; i++)
		if (build->matches.slots[i].value)
			rk_kernel_info_free(
				&((struct rk_substitute *)(uintptr_t)build->matches.slots[i].value)
					 ->info);
	RK_EACH(kernel, &build->kernels)
		rk_known_kernel_free(*kernel);
	RK_EACH(image, &build->images)
		rk_stored_image_free(*image);
	rk_vec_free(&build->kernels);
	rk_vec_free(&build->images);
	rk_map_free(&build->places);
	rk_map_free(&build->matches);
	rk_map_free(&build->parts);
	rk_arena_free(&build->arena);
}
