#include "image/elf.h"

struct rk_cursor rk_elf_strings(struct rk_cursor contents)
{
	while (contents.size && contents.data[contents.size - 1])
		contents.size--;
	return contents;
}

const char *rk_elf_string(const struct rk_cursor *table, uint64_t offset)
{
	return offset < table->size ? (const char *)table->data + offset : "";
}

struct rk_section rk_elf_section(struct rk_elf *elf, unsigned index)
{
	uint64_t base = elf->section_table + index * sizeof(Elf64_Shdr);

	return (struct rk_section){
		.name = rk_elf_string(&elf->section_names,
				      RK_ELF_FIELD(&elf->file, base, Elf64_Shdr, sh_name)),
		.type = RK_ELF_FIELD(&elf->file, base, Elf64_Shdr, sh_type),
		.link = RK_ELF_FIELD(&elf->file, base, Elf64_Shdr, sh_link),
		.offset = RK_ELF_FIELD(&elf->file, base, Elf64_Shdr, sh_offset),
		.size = RK_ELF_FIELD(&elf->file, base, Elf64_Shdr, sh_size),
	};
}

struct rk_cursor rk_elf_contents(struct rk_elf *elf, struct rk_section section)
{
	return rk_cursor_part(&elf->file, section.offset, section.size);
}

struct rk_elf rk_elf_open(const uint8_t *data, size_t size)
{
	struct rk_elf elf = {.file = rk_cursor_on(data, size)};
	unsigned names = RK_ELF_FIELD(&elf.file, 0, Elf64_Ehdr, e_shstrndx);

	elf.section_table = RK_ELF_FIELD(&elf.file, 0, Elf64_Ehdr, e_shoff);
	elf.section_count = RK_ELF_FIELD(&elf.file, 0, Elf64_Ehdr, e_shnum);
	if (!rk_fits(elf.section_table, elf.section_count * sizeof(Elf64_Shdr), size)) {
		elf.section_count = 0;
		elf.file.failed = true;
	}
	elf.section_names = rk_elf_strings(rk_elf_contents(&elf, rk_elf_section(&elf, names)));
	return elf;
}

struct rk_cursor rk_elf_find(struct rk_elf *elf, const char *prefix, const char *name)
{
	for (unsigned i = 0; i < elf->section_count; i++) {
		struct rk_section section = rk_elf_section(elf, i);

		if (rk_starts_with(section.name, prefix) &&
		    rk_streq(section.name + strlen(prefix), name))
			return rk_elf_contents(elf, section);
	}
	return (struct rk_cursor){0};
}
