#include "image/cubin.h"

#define FIRST_WIDE_FLAGS_ABI 8 /* from this ABI on, the architecture is in the second byte */
#define STT_CUDA_OBJECT 13
#define STO_CUDA_ENTRY 0x10
#define INFO_PREFIX ".nv.info."

/* Records of the .nv.info sections. */
enum {
	FORMAT_WITH_PAYLOAD = 4,
	ATTRIBUTE_PARAM = 0x17,
	ATTRIBUTE_REGISTERS = 0x2f,
	ATTRIBUTE_LARGE_PARAM = 0x45,
};

unsigned rk_cubin_arch(const uint8_t *data, size_t size)
{
	struct rk_cursor c = rk_cursor_on(data, size);
	uint64_t flags = RK_ELF_FIELD(&c, 0, Elf64_Ehdr, e_flags);

	if (RK_ELF_FIELD(&c, 0, Elf64_Ehdr, e_machine) != EM_CUDA)
		return 0;
	if (rk_number_at(&c, EI_ABIVERSION, 1) >= FIRST_WIDE_FLAGS_ABI)
		flags >>= 8;
	return flags & 0xff;
}

/* Shared memory and uninitialized globals have a size, but no bytes in the file. */
static bool takes_file_space(struct rk_section section)
{
	return section.type != SHT_NOBITS && !rk_streq(section.name, ".nv.global") &&
	       !rk_starts_with(section.name, ".nv.shared") &&
	       !rk_starts_with(section.name, ".nv.local");
}

static uint64_t end_of(uint64_t offset, uint64_t size)
{
	return offset > UINT64_MAX - size ? UINT64_MAX : offset + size;
}

static uint64_t claimed_size(struct rk_elf *elf)
{
	uint64_t end = end_of(elf->section_table, elf->section_count * sizeof(Elf64_Shdr));
	uint64_t programs_end =
		end_of(RK_ELF_FIELD(&elf->file, 0, Elf64_Ehdr, e_phoff),
		       RK_ELF_FIELD(&elf->file, 0, Elf64_Ehdr, e_phnum) * sizeof(Elf64_Phdr));

	for (unsigned i = 0; i < elf->section_count; i++) {
		struct rk_section section = rk_elf_section(elf, i);

		if (takes_file_space(section))
			end = RK_MAX(end, end_of(section.offset, section.size));
	}
	return RK_MAX(end, programs_end);
}

size_t rk_cubin_size(const uint8_t *data, size_t limit)
{
	struct rk_elf elf = rk_elf_open(data, limit);
	uint64_t size = claimed_size(&elf);

	return RK_MIN(size, limit);
}

bool rk_cubin_is_whole(const uint8_t *data, size_t size)
{
	struct rk_elf elf = rk_elf_open(data, size);

	return rk_number_at(&elf.file, 0, SELFMAG) == RK_ELF_MAGIC && claimed_size(&elf) <= size &&
	       !elf.file.failed;
}

/* Steps to the next record of an info section that has a payload. */
static bool next_record(struct rk_cursor *c, unsigned *attribute, struct rk_cursor *payload)
{
	while (rk_cursor_left(c)) {
		uint64_t format = rk_take_number(c, 1);
		uint64_t length;

		*attribute = rk_take_number(c, 1);
		length = rk_take_number(c, 2);
		if (format == FORMAT_WITH_PAYLOAD) {
			*payload = rk_cursor_part(c, c->pos, length);
			return !c->failed;
		}
	}
	return false;
}

static int by_offset(const void *left, const void *right)
{
	const struct rk_param_layout *a = left;
	const struct rk_param_layout *b = right;

	return RK_ORDER(a->offset, b->offset);
}

static int read_params(struct rk_kernel_info *info, struct rk_cursor records, struct rk_error *err)
{
	struct rk_cursor payload;
	unsigned attribute;

	while (next_record(&records, &attribute, &payload)) {
		uint32_t word = rk_number_at(&payload, 8, 4);
		struct rk_param_layout param = {.offset = rk_number_at(&payload, 6, 2)};

		if (attribute != ATTRIBUTE_PARAM && attribute != ATTRIBUTE_LARGE_PARAM)
			continue;
		param.size = attribute == ATTRIBUTE_PARAM ? word >> 18 : word & 0xffff;
		if (!rk_vec_push(&info->params, param))
			return rk_no_memory(err);
	}
	rk_vec_sort(&info->params, by_offset);
	return 0;
}

static unsigned read_registers(struct rk_cursor records, uint64_t symbol)
{
	struct rk_cursor payload;
	unsigned attribute;

	while (next_record(&records, &attribute, &payload))
		if (attribute == ATTRIBUTE_REGISTERS && rk_take_number(&payload, 4) == symbol)
			return rk_take_number(&payload, 4);
	return 0;
}

/* Bank 3 holds the program's __constant__ data. The others belong to the compiler. */
static bool holds_globals(const char *section)
{
	return rk_starts_with(section, ".nv.global") || rk_streq(section, ".nv.constant3");
}

/* Lists the globals, and finds the kernel's index in the symbol table. */
static int read_symbols(struct rk_kernel_info *info, uint64_t *kernel_symbol, struct rk_elf *elf,
			struct rk_section table, const char *kernel, struct rk_error *err)
{
	struct rk_cursor symbols = rk_elf_contents(elf, table);
	struct rk_cursor names =
		rk_elf_strings(rk_elf_contents(elf, rk_elf_section(elf, table.link)));

	for (uint64_t i = 0; i < symbols.size / sizeof(Elf64_Sym); i++) {
		uint64_t base = i * sizeof(Elf64_Sym);
		const char *name =
			rk_elf_string(&names, RK_ELF_FIELD(&symbols, base, Elf64_Sym, st_name));
		unsigned type = ELF64_ST_TYPE(RK_ELF_FIELD(&symbols, base, Elf64_Sym, st_info));
		unsigned home = RK_ELF_FIELD(&symbols, base, Elf64_Sym, st_shndx);

		if (type == STT_FUNC && rk_streq(name, kernel))
			*kernel_symbol = i;
		if ((type != STT_OBJECT && type != STT_CUDA_OBJECT) || home >= elf->section_count)
			continue;
		if (holds_globals(rk_elf_section(elf, home).name) &&
		    !rk_vec_push(&info->globals, name))
			return rk_no_memory(err);
	}
	return 0;
}

int rk_cubin_kernel(struct rk_kernel_info *info, const uint8_t *data, size_t size, const char *name,
		    struct rk_error *err)
{
	struct rk_elf elf = rk_elf_open(data, size);
	struct rk_cursor common_info = {0};
	struct rk_section symbols = {0};
	struct rk_cursor own_info = {0};
	uint64_t symbol = 0;
	int rc;

	*info = (struct rk_kernel_info){0};
	for (unsigned i = 0; i < elf.section_count; i++) {
		struct rk_section section = rk_elf_section(&elf, i);

		if (section.type == SHT_SYMTAB)
			symbols = section;
		else if (rk_streq(section.name, ".nv.info"))
			common_info = rk_elf_contents(&elf, section);
		else if (rk_starts_with(section.name, INFO_PREFIX) &&
			 rk_streq(section.name + strlen(INFO_PREFIX), name))
			own_info = rk_elf_contents(&elf, section);
	}
	if ((rc = read_symbols(info, &symbol, &elf, symbols, name, err)) == 0)
		rc = read_params(info, own_info, err);
	info->registers = read_registers(common_info, symbol);
	if (rc == 0 && elf.file.failed)
		rc = rk_fail(err, RK_EINVALID, "the cubin is malformed");
	if (rc == 0 && !symbol)
		rc = rk_fail(err, RK_ENOTFOUND, "the cubin has no kernel %s", name);
	if (rc < 0)
		rk_kernel_info_free(info);
	return rc;
}

bool rk_cubin_each_kernel(const uint8_t *data, size_t size, rk_name_fn *visit, void *context)
{
	struct rk_elf elf = rk_elf_open(data, size);
	struct rk_cursor symbols = rk_elf_find(&elf, "", ".symtab");
	struct rk_cursor names = rk_elf_strings(rk_elf_find(&elf, "", ".strtab"));

	for (uint64_t base = 0; base + sizeof(Elf64_Sym) <= symbols.size;
	     base += sizeof(Elf64_Sym)) {
		const char *name =
			rk_elf_string(&names, RK_ELF_FIELD(&symbols, base, Elf64_Sym, st_name));

		if (ELF64_ST_TYPE(RK_ELF_FIELD(&symbols, base, Elf64_Sym, st_info)) == STT_FUNC &&
		    RK_ELF_FIELD(&symbols, base, Elf64_Sym, st_other) & STO_CUDA_ENTRY &&
		    RK_ELF_FIELD(&symbols, base, Elf64_Sym, st_shndx) != SHN_UNDEF &&
		    !visit(context, name))
			return false;
	}
	return true;
}

struct rk_hash rk_cubin_code_hash(const uint8_t *data, size_t size, const char *kernel)
{
	struct rk_elf elf = rk_elf_open(data, size);
	struct rk_cursor code = rk_elf_find(&elf, ".text.", kernel);
	struct rk_cursor tables = rk_elf_find(&elf, ".nv.constant2.", kernel);
	struct rk_hash parts[] = {rk_hash_bytes(code.data, code.size),
				  rk_hash_bytes(tables.data, tables.size)};

	return rk_hash_bytes(parts, sizeof parts);
}
