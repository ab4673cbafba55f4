/*
 * A CUDA 11 runtime loads its modules by a private call, so we learn only the names of their
 * kernels. Their images are in the .nv_fatbin sections of the program and its libraries, and are
 * found there.
 */
#include "record/recorder.h"

#include "image/cubin.h"
#include "image/ptx_reach.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Where some kernel's name was found. It points into a file that stays mapped. */
struct place {
	const uint8_t *image;
	size_t size;
	const char *library;
	const struct place *next; /* with the same name */
};

struct indexer {
	unsigned arch;
	struct place place;
};

/* The code that a device would take from an image. */
struct code {
	struct rk_buf cubin;
	struct rk_ptx *ptx;
};

static struct rk_map places;	    /* by name and architecture */
static struct rk_map indexed_files; /* by path and architecture */
static struct rk_arena arena;

static struct rk_hash key_of(const char *name, unsigned arch)
{
	struct rk_hash hash = rk_hash_text(name);

	return rk_key(hash.high + arch, hash.low);
}

static struct code unpack(const struct place *place, unsigned arch)
{
	const struct rk_image_entry *entry;
	struct code code = {0};
	struct rk_image image;

	if (rk_image_parse(&image, place->image, place->size, NULL) < 0)
		return code;
	if ((entry = rk_image_choice(&image, arch)) && entry->kind == RK_CODE_PTX)
		rk_ptx_from_entry(&code.ptx, entry, NULL);
	else if (entry && rk_image_unpack(&code.cubin, entry, NULL) < 0)
		rk_buf_free(&code.cubin);
	rk_image_free(&image);
	return code;
}

static void free_code(struct code *code)
{
	rk_buf_free(&code->cubin);
	rk_ptx_free(code->ptx);
}

static bool index_name(void *data, const char *name)
{
	const struct indexer *indexer = data;
	struct place *place = rk_arena_alloc(&arena, 1, sizeof *place);
	struct rk_hash key = key_of(name, indexer->arch);

	if (!place)
		return false;
	*place = indexer->place;
	place->next = rk_map_get_pointer(&places, key);
	arena.failed |= !rk_map_put_pointer(&places, key, place);
	return !arena.failed;
}

static void index_image(struct indexer *indexer)
{
	struct code code = unpack(&indexer->place, indexer->arch);

	if (code.ptx) {
		RK_EACH(function, &code.ptx->functions)
			if ((*function)->is_kernel)
				index_name(indexer, (*function)->name);
	} else {
		rk_cubin_each_kernel(code.cubin.data, code.cubin.size, index_name, indexer);
	}
	free_code(&code);
}

/* Section headers are not loaded, so they come from the file. */
static struct rk_cursor map_fatbins(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct rk_cursor section = {0};
	void *file = MAP_FAILED;
	struct stat status;
	struct rk_elf elf;

	if (fd >= 0 && fstat(fd, &status) == 0)
		file = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (fd >= 0)
		close(fd);
	if (file == MAP_FAILED)
		return section;
	elf = rk_elf_open(file, status.st_size);
	section = rk_elf_find(&elf, "", ".nv_fatbin");
	if (!section.size)
		munmap(file, status.st_size);
	return section;
}

/* The loader has an empty path for the program. */
static const char *name_of(const char *path)
{
	return path[0] ? basename(path) : program_invocation_short_name;
}

bool rk_name_file_at(char name[NAME_MAX + 1], const void *address)
{
	const char *path = rk_file_at((uintptr_t)address);

	return path && snprintf(name, NAME_MAX + 1, "%s", name_of(path));
}

static int index_object(struct dl_phdr_info *object, size_t size, void *arch)
{
	const char *name = name_of(object->dlpi_name);
	struct indexer indexer = {*(unsigned *)arch};
	struct rk_hash key = key_of(object->dlpi_name, indexer.arch);
	struct rk_cursor section;

	if (rk_map_get(&indexed_files, key) || !rk_map_put(&indexed_files, key, 1) ||
	    !(indexer.place.library = rk_arena_copy(&arena, name, strlen(name))))
		return 0;
	section = map_fatbins(object->dlpi_name[0] ? object->dlpi_name : "/proc/self/exe");
	while ((indexer.place.image = rk_image_next_fatbin(&section, &indexer.place.size)))
		index_image(&indexer);
	return 0;
}

static bool has_all_kernels(const struct place *place, const struct rk_module *module,
			    unsigned arch)
{
	RK_EACH(function, &module->functions) {
		const struct place *other =
			rk_map_get_pointer(&places, key_of((*function)->symbol, arch));

		while (other && other->image != place->image)
			other = other->next;
		if (!other)
			return false;
	}
	return true;
}

static struct rk_hash code_hash(const struct place *place, const char *symbol, unsigned arch)
{
	struct code code = unpack(place, arch);
	struct rk_hash hash =
		code.ptx ? rk_ptx_code_hash(code.ptx, symbol)
			 : rk_cubin_code_hash(code.cubin.data, code.cubin.size, symbol);

	free_code(&code);
	return hash;
}

int rk_search_image(struct rk_function *function, unsigned arch, struct rk_error *err)
{
	struct rk_module *module = function->module;
	const char *symbol = function->symbol;
	const struct place *found = NULL;

	dl_iterate_phdr(index_object, &arch);
	/* The copy that is missing from the index may be the one that was loaded. */
	if (arena.failed)
		return rk_no_memory(err);
	for (const struct place *place = rk_map_get_pointer(&places, key_of(symbol, arch)); place;
	     place = place->next) {
		if (!has_all_kernels(place, module, arch))
			continue;
		/*
		 * A template is compiled into every file that uses it, and then any copy will do.
		 */
		if (found &&
		    !rk_hash_equal(code_hash(found, symbol, arch), code_hash(place, symbol, arch)))
			return rk_fail(err, RK_EUNSUPPORTED,
				       "%s and %s hold different kernels of this name, and a CUDA "
				       "11 runtime does not show which it loaded; rename one, or "
				       "build with CUDA 12",
				       place->library, found->library);
		found = place;
	}
	if (!found)
		return rk_fail(err, RK_ENOTFOUND,
			       "its load was not seen, and it is not in the program or its "
			       "libraries; a CUDA 12 runtime shows its loads");
	rk_buf_add(&module->bytes, found->image, found->size);
	snprintf(module->library, sizeof module->library, "%s", found->library);
	return 0;
}
