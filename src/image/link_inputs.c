/* Finds the PTX behind each kind of input. */
#include "image/linker.h"

#include "image/cubin.h"
#include "image/kept.h"

#include <ar.h>

/* With -lineinfo or -G, a cubin has such a section for each module that went into it. */
#define EMBEDDED_PTX ".nv_debug_ptx_txt"
/* Where nvcc -rdc puts the device code of a host object. */
#define OBJECT_FATBINS "__nv_relfatbin"

static int take_module(struct rk_link *link, struct rk_ptx *ptx, struct rk_error *err)
{
	if (rk_vec_push(&link->modules, ptx))
		return 0;
	rk_ptx_free(ptx);
	return rk_no_memory(err);
}

static int add_text(struct rk_link *link, const struct rk_buf *text, struct rk_error *err)
{
	struct rk_ptx *ptx;
	int rc = text->failed ? rk_no_memory(err)
			      : rk_ptx_parse(&ptx, rk_buf_text(text), text->size, err);

	return rc < 0 ? rc : take_module(link, ptx, err);
}

/* Each line of the section ends with a NUL. */
static int add_section(struct rk_link *link, struct rk_cursor lines, struct rk_error *err)
{
	struct rk_buf text = {0};
	int rc;

	rk_buf_add(&text, lines.data, lines.size);
	for (size_t i = 0; i < text.size; i++)
		if (!text.data[i])
			text.data[i] = '\n';
	rc = add_text(link, &text, err);
	rk_buf_free(&text);
	return rc;
}

static int add_embedded(struct rk_link *link, const struct rk_buf *cubin, struct rk_error *err)
{
	struct rk_elf elf = rk_elf_open(cubin->data, cubin->size);
	uint64_t total = 0;
	int rc = RK_ENOTFOUND;

	for (unsigned i = 0; i < elf.section_count; i++) {
		struct rk_section section = rk_elf_section(&elf, i);

		if (!rk_starts_with(section.name, EMBEDDED_PTX))
			continue;
		if (!rk_fits(total, section.size, cubin->size))
			return rk_fail(err, RK_EINVALID, "the cubin's sections of PTX overlap");
		total += section.size;
		if ((rc = add_section(link, rk_elf_contents(&elf, section), err)) < 0)
			break;
	}
	return rc;
}

static int add_cubin(struct rk_link *link, const struct rk_buf *cubin, struct rk_error *err)
{
	struct rk_buf text = {0};
	int rc = rk_read_kept_ptx(&text, cubin) ? add_text(link, &text, err)
						: add_embedded(link, cubin, err);

	if (rc == RK_ENOTFOUND && rk_read_triton_ptx(&text, cubin))
		rc = add_text(link, &text, err);
	if (rc == RK_ENOTFOUND)
		rk_error_set(err, "the machine code for sm_%u came without its PTX",
			     rk_cubin_arch(cubin->data, cubin->size));
	rk_buf_free(&text);
	return rc;
}

static int add_entry(struct rk_link *link, const struct rk_image_entry *entry, struct rk_error *err)
{
	struct rk_buf code = {0};
	int rc = rk_image_unpack(&code, entry, err);

	if (rc == 0)
		rc = entry->kind == RK_CODE_PTX ? add_text(link, &code, err)
						: add_cubin(link, &code, err);
	rk_buf_free(&code);
	return rc;
}

static int add_image(struct rk_link *link, const uint8_t *data, size_t size, struct rk_error *err)
{
	const struct rk_image_entry *choice;
	const struct rk_image_entry *ptx;
	struct rk_image image;
	int rc = rk_image_parse(&image, data, size, err);

	if (rc < 0)
		return rc;
	choice = rk_image_choice(&image, link->arch);
	ptx = choice ? rk_image_best(&image, RK_CODE_PTX, choice->arch) : NULL;
	rc = choice ? add_entry(link, ptx ? ptx : choice, err)
		    : rk_fail(err, RK_EUNSUPPORTED, "an input has no code for sm_%u", link->arch);
	rk_image_free(&image);
	return rc;
}

static int add_object(struct rk_link *link, const uint8_t *data, size_t size, struct rk_error *err)
{
	struct rk_elf elf = rk_elf_open(data, size);
	struct rk_cursor section = rk_elf_find(&elf, "", OBJECT_FATBINS);
	const uint8_t *fatbin;
	int rc = 0;

	while (rc == 0 && (fatbin = rk_image_next_fatbin(&section, &size)))
		rc = add_image(link, fatbin, size, err);
	return rc;
}

int rk_link_add(struct rk_link *link, const uint8_t *data, size_t size, struct rk_error *err)
{
	if (size >= SARMAG && memcmp(data, ARMAG, SARMAG) == 0)
		return 0;
	if (size >= SELFMAG && memcmp(data, ELFMAG, SELFMAG) == 0 && !rk_cubin_arch(data, size))
		return add_object(link, data, size, err);
	return add_image(link, data, size, err);
}

void rk_link_free(struct rk_link *link)
{
	RK_EACH(module, &link->modules)
		rk_ptx_free(*module);
	rk_vec_free(&link->modules);
}

/* A part without PTX is left out. If the others need it, the link fails. */
static int add_parts(struct rk_link *link, const void *const *parts, struct rk_error *err)
{
	for (; *parts; parts++) {
		size_t size;
		const uint8_t *data = rk_image_locate(*parts, &size);
		int rc = add_image(link, data, size, err);

		if (rc < 0 && rc != RK_ENOTFOUND && rc != RK_EUNSUPPORTED)
			return rc;
	}
	return 0;
}

/* Where the linked code does not fit the device, the driver links the parts again. */
int rk_find_ptx(struct rk_buf *out, const struct rk_image *image, const void *const *parts,
		unsigned arch, struct rk_error *err)
{
	const struct rk_image_entry *choice = rk_image_choice(image, arch);
	struct rk_link link = {choice ? choice->arch : arch};
	int rc = parts ? add_parts(&link, parts, err) : 0;

	if (rc == 0 && !link.modules.count && choice)
		rc = add_entry(&link, choice, err);
	if (rc == 0)
		rc = rk_link_finish(out, &link, err);
	rk_link_free(&link);
	return rc;
}
