/*
 * Writes small modules of PTX into the current folder: one for each case of the selftest, for each
 * kernel in the programs that it is given, and for each line of its input, which is a test's body.
 */
#include "base/io.h"
#include "image/elf.h"
#include "image/ptx_reach.h"
#include "selftest/cases.h"

#include <stdio.h>

#define LARGEST_SEED 6000
#define NEWEST ((struct rk_needs){90, 80})
/* What the bodies in tests/cpu take for granted. */
#define PRELUDE                                                                        \
	".shared .align 16 .b8 s[2048]; .reg .b32 v<8>; mad.wide.u32 A, tid, 4, base;" \
	"shl.b32 d, c, 2;\n"

/* Frees the module. */
static void save(struct rk_buf *module)
{
	struct rk_path path =
		rk_path_of("%016llx", (long long)rk_hash_text(rk_buf_text(module)).low);
	struct rk_error err;

	if (module->size <= LARGEST_SEED &&
	    rk_replace_file(path.text, rk_buf_text(module), &err) < 0)
		fprintf(stderr, "%s\n", err.message);
	rk_buf_free(module);
}

/* Frees the body. */
static void save_body(struct rk_buf *body)
{
	struct rk_buf module = {0};

	rk_add_test_module(&module, rk_buf_text(body), NEWEST);
	rk_buf_free(body);
	save(&module);
}

/* Retargeting keeps the numbers of lines, which takes many empty ones. */
static void drop_empty_lines(struct rk_buf *text)
{
	size_t kept = 0;

	for (size_t i = 0; i < text->size; i++)
		if (text->data[i] != '\n' || text->data[i + 1] != '\n')
			text->data[kept++] = text->data[i];
	text->data[text->size = kept] = '\0';
}

static void save_kernels(const uint8_t *fatbin, size_t size)
{
	const struct rk_image_entry *entry;
	struct rk_image image;
	struct rk_ptx *ptx;

	if (rk_image_parse(&image, fatbin, size, NULL) < 0)
		return;
	entry = rk_image_nearest_ptx(&image, NEWEST.arch);
	if (entry && rk_ptx_from_entry(&ptx, entry, NULL) == 0) {
		RK_EACH(function, &ptx->functions) {
			struct rk_buf cut = {0};

			if (rk_ptx_retarget(&cut, ptx, (*function)->name, NEWEST.arch, 13000, NULL))
				continue;
			drop_empty_lines(&cut);
			save(&cut);
		}
		rk_ptx_free(ptx);
	}
	rk_image_free(&image);
}

static void save_program(const char *path)
{
	struct rk_buf file = {0};
	struct rk_cursor section;
	struct rk_elf elf;
	size_t size;

	rk_read_file(&file, path, NULL);
	elf = rk_elf_open(file.data, file.size);
	section = rk_elf_find(&elf, "", ".nv_fatbin");
	for (const uint8_t *fatbin; (fatbin = rk_image_next_fatbin(&section, &size));)
		save_kernels(fatbin, size);
	rk_buf_free(&file);
}

int main(int argc, char **argv)
{
	struct rk_buf body = {0};
	char line[LARGEST_SEED];

	for (size_t i = 0; i < rk_case_count; i++) {
		rk_buf_printf(&body, "ld.v4.u32 {a, b, c, d}, [base]; ld.v2.u64 {A, B}, [base];\n");
		rk_buf_printf(&body, "%s;\nst.v2.u32 [base], {r, hr}; @p st.u64 [base], R;",
			      rk_cases[i].code);
		save_body(&body);
	}
	while (fgets(line, sizeof line, stdin)) {
		rk_buf_printf(&body, "%s%s", PRELUDE, line);
		save_body(&body);
	}
	for (int i = 1; i < argc; i++)
		save_program(argv[i]);
	return 0;
}
