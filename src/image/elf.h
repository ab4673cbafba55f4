/* The sections of a 64-bit ELF file: a cubin, or a program or library of the host. */
#ifndef RK_IMAGE_ELF_H
#define RK_IMAGE_ELF_H

#include "base/cursor.h"

#include <elf.h>

#define RK_ELF_MAGIC 0x464c457f

/* Reads a member of one of the structs in <elf.h>, which lies at `base`. */
#define RK_ELF_FIELD(cursor, base, type, member) \
	rk_number_at(cursor, (base) + offsetof(type, member), sizeof((type){0}.member))

/* `file.failed` says that something read so far was malformed. */
struct rk_elf {
	struct rk_cursor file;
	uint64_t section_table;
	unsigned section_count;
	struct rk_cursor section_names;
};

struct rk_section {
	const char *name;
	uint32_t type;
	uint32_t link;
	uint64_t offset;
	uint64_t size;
};

struct rk_elf rk_elf_open(const uint8_t *data, size_t size);
struct rk_section rk_elf_section(struct rk_elf *elf, unsigned index);
struct rk_cursor rk_elf_contents(struct rk_elf *elf, struct rk_section section);
/* The contents of the section whose name is these two parts. Empty when there is none. */
struct rk_cursor rk_elf_find(struct rk_elf *elf, const char *prefix, const char *name);
/* A section's contents as a table of strings, without a last one that has no end. */
struct rk_cursor rk_elf_strings(struct rk_cursor contents);
/* From such a table. Empty when the offset is bad. */
const char *rk_elf_string(const struct rk_cursor *table, uint64_t offset);

#endif
