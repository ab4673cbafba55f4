/* Our PTX and our readers, as NVIDIA's ptxas and cuobjdump judge them. */
#include "tests/support/support.h"

#include "compare/step.h"
#include "device/fingerprint.h"
#include "device/summarizer.h"
#include "image/cubin.h"
#include "image/ptx_reach.h"
#include "image/signature.h"
#include "selftest/cases.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The second is the compiler of driver 515. */
static const struct {
	const char *path;
	unsigned version;
} assemblers[] = {{"cuda-12/bin/ptxas", 12090}, {"cuda-11/nvidia/cuda_nvcc/bin/ptxas", 11070}};

static void assemble(int which, const void *text, size_t size, unsigned arch)
{
	write_whole("one.ptx", text, strnlen(text, size));
	sh(0, "%s -arch=sm_%u one.ptx", optional_tool(assemblers[which].path).text, arch);
}

/* The cursor points into `file`. */
static struct rk_cursor fatbins_of(struct rk_buf *file, const char *path)
{
	struct rk_elf elf;

	*file = read_whole(path);
	elf = rk_elf_open(file->data, file->size);
	return rk_elf_find(&elf, "", ".nv_fatbin");
}

typedef void entry_fn(const struct rk_image_entry *entry, const struct rk_buf *code, void *data);

static unsigned each_entry(const char *path, entry_fn *visit, void *data)
{
	struct rk_buf file;
	struct rk_cursor section = fatbins_of(&file, path);
	struct rk_buf code = {0};
	const uint8_t *fatbin;
	unsigned count = 0;
	struct rk_error err;
	size_t size;

	while ((fatbin = rk_image_next_fatbin(&section, &size))) {
		struct rk_image image;

		assert_ok(rk_image_parse(&image, fatbin, size, &err), err);
		RK_EACH(entry, &image.entries) {
			rk_buf_clear(&code);
			assert_ok(rk_image_unpack(&code, entry, &err), err);
			visit(entry, &code, data);
			count++;
		}
		rk_image_free(&image);
	}
	rk_buf_free(&code);
	rk_buf_free(&file);
	return count;
}

static void assemble_for_pascal(const struct rk_image_entry *entry, const struct rk_buf *code,
				void *which)
{
	if (entry->kind == RK_CODE_PTX) {
		assemble(*(int *)which, code->data, code->size, 60);
		assemble(*(int *)which, code->data, code->size, 61);
	}
}

START_TEST(our_own_kernels_assemble_for_pascal)
{
	static const char *const programs[] = {"faulty", "healthy", "plumbing", "timing",
					       "waiting"};
	struct rk_path path;
	int which = _i;

	assemble(which, rk_fingerprint_ptx, SIZE_MAX, 60);
	assemble(which, rk_fingerprint_ptx, SIZE_MAX, 61);
	assemble(which, rk_summary_ptx, SIZE_MAX, 60);
	assemble(which, rk_summary_ptx, SIZE_MAX, 61);
	sh(0, "%s -arch=sm_61 $KIT/module.ptx", optional_tool(assemblers[which].path).text);
	for (size_t i = 0; i < RK_COUNT(programs); i++) {
		snprintf(path.text, sizeof path.text, BUILD_FOLDER "/lib/rekern/selftest/%s",
			 programs[i]);
		ck_assert_uint_gt(each_entry(path.text, assemble_for_pascal, &which), 0);
	}
}
END_TEST

START_TEST(each_instruction_case_assembles_for_the_card_that_it_names)
{
	struct rk_buf body = {0};
	struct rk_buf text = {0};

	for (const struct rk_case *test = rk_cases; test < rk_cases + rk_case_count; test++) {
		if (rk_case_needs(test).isa > rk_ptx_newest_isa(assemblers[_i].version))
			continue;
		rk_buf_clear(&body);
		rk_buf_clear(&text);
		rk_add_case_body(&body, test->code);
		rk_add_test_module(&text, rk_buf_text(&body), rk_case_needs(test));
		assemble(_i, text.data, text.size, rk_case_needs(test).arch);
	}
	rk_buf_free(&body);
	rk_buf_free(&text);
}
END_TEST

START_TEST(kernels_retargeted_to_pascal_assemble)
{
	struct rk_ptx *ptx;
	struct rk_buf text;
	struct rk_error err;
	unsigned kernels = 0;

	sh(0, "$NVCC -std=c++17 -arch=compute_80 -lineinfo -ptx -o all.ptx "
	      "$SOURCE/fixtures/language.cu");
	text = read_whole("all.ptx");
	assert_ok(rk_ptx_parse(&ptx, rk_buf_text(&text), text.size, &err), err);
	RK_EACH(function, &ptx->functions) {
		const char *name = (*function)->name;

		if (!rk_name_matches("call", name, 0) && !rk_name_matches("gather", name, 0) &&
		    !rk_name_matches("speak", name, 0) && !rk_name_matches("evaluate_all", name, 0))
			continue;
		rk_buf_clear(&text);
		assert_ok(rk_ptx_retarget(&text, ptx, name, 61, assemblers[_i].version, &err), err);
		assemble(_i, text.data, text.size, 61);
		ck_assert_str_eq(sh(0, "grep -c '[.]entry' one.ptx").out, "1\n");
		kernels++;
	}
	ck_assert_uint_eq(kernels, 5);
	rk_ptx_free(ptx);
	rk_buf_free(&text);
}
END_TEST

/*
 * cuobjdump is slow to print a whole cubin, so parameters are compared for one small cubin in so
 * many.
 */
#define SAMPLE_STRIDE 23
#define SAMPLE_SIZE (2 * RK_MIB)

static const char *const libraries[] = {"libcublas", "libcurand"};

struct survey {
	const char *library;
	unsigned counts[2]; /* of each kind of code */
	const struct rk_buf *cubin;
	unsigned arch;
	FILE *kernels;
	FILE *params;
	FILE *samples;
	bool is_sample;
};

static bool list_kernel(void *data, const char *name)
{
	struct survey *survey = data;
	struct rk_kernel_info info;
	struct rk_error err;

	assert_ok(rk_cubin_kernel(&info, survey->cubin->data, survey->cubin->size, name, &err),
		  err);
	fprintf(survey->kernels, "sm_%u %s: REG:%u\n", survey->arch, name, info.registers);
	for (size_t i = 0; survey->is_sample && i < info.params.count; i++)
		fprintf(survey->params, ".nv.info.%s 0x%zx 0x%x 0x%x\n", name, i,
			info.params.items[i].offset, info.params.items[i].size);
	rk_kernel_info_free(&info);
	return true;
}

static void compare_with_extracted(const struct rk_image_entry *entry, const struct rk_buf *code,
				   void *data)
{
	struct survey *survey = data;
	bool is_ptx = entry->kind == RK_CODE_PTX;
	size_t size = is_ptx ? strnlen((char *)code->data, code->size)
			     : rk_cubin_size(code->data, PTRDIFF_MAX);
	struct rk_buf theirs;
	char path[128];

	snprintf(path, sizeof path, "%s.%u.sm_%u%s.%s", survey->library,
		 ++survey->counts[entry->kind], entry->arch, entry->arch_specific ? "a" : "",
		 is_ptx ? "ptx" : "cubin");
	theirs = read_whole(path);
	ck_assert_msg(theirs.size == size && memcmp(theirs.data, code->data, size) == 0, "%s",
		      path);
	rk_buf_free(&theirs);
	if (is_ptx)
		return;
	survey->cubin = code;
	survey->arch = rk_cubin_arch(code->data, code->size);
	survey->is_sample = survey->counts[entry->kind] % SAMPLE_STRIDE < 2 && size < SAMPLE_SIZE;
	if (survey->is_sample)
		fprintf(survey->samples, "%s\n", path);
	rk_cubin_each_kernel(code->data, code->size, list_kernel, survey);
}

static struct rk_path toolkit_library(const char *name)
{
	static const char *const folders[] = {CUDA_INCLUDE "/../lib", CUDA_INCLUDE "/../lib64",
					      "/usr/local/cuda/lib64"};
	struct rk_path path;

	for (size_t i = 0; i < RK_COUNT(folders); i++) {
		snprintf(path.text, sizeof path.text, "%s/%s.so", folders[i], name);
		if (access(path.text, R_OK) == 0)
			return path;
	}
	skip("the toolkit lacks this library");
	return path;
}

START_TEST(the_readers_agree_with_cuobjdump)
{
	struct rk_path tool = optional_tool("cuda-12/bin/cuobjdump");
	struct rk_path library = toolkit_library(libraries[_i]);
	struct survey survey = {libraries[_i], .kernels = fopen("kernels", "w"),
				fopen("params", "w"), fopen("samples", "w")};
	unsigned entries;

	sh(0, "%s -xelf all -xptx all %s >extracted", tool.text, library.text);
	entries = each_entry(library.text, compare_with_extracted, &survey);
	ck_assert(!fclose(survey.kernels) && !fclose(survey.params) && !fclose(survey.samples));
	sh(0, "test $(ls lib* | wc -l) = %u && test -s kernels && test -s params", entries);
	sh(0,
	   "%s -res-usage %s | awk '/^arch =/ {arch = $3} $1 == \"Function\" {name = $2}"
	   " $1 ~ /^REG:/ {print arch, name, $1}' | sort >theirs; sort kernels | diff - theirs",
	   tool.text, library.text);
	sh(0,
	   "xargs -n 1 %s -elf <samples | awk '/^.nv.info./ {name = $1} $5 == \"Ordinal\""
	   " {print name, $7, $10, $13}' | sort >theirs; sort params | diff - theirs",
	   tool.text);
	sh(0, "rm lib*");
}
END_TEST

START_TEST(a_kernel_that_keeps_to_some_blocks_assembles)
{
	static const struct rk_range blocks[] = {{3, 2}, {1ULL << 40, 1}};
	struct rk_buf text = read_whole(rk_path_of("%s/module.ptx", getenv("KIT")).text);
	struct rk_ptx *ptx;
	struct rk_error err;

	assert_ok(rk_ptx_parse(&ptx, rk_buf_text(&text), text.size, &err), err);
	rk_buf_clear(&text);
	assert_ok(rk_ptx_retarget(&text, ptx, "scale", 61, assemblers[_i].version, &err), err);
	assert_ok(rk_ptx_keep_blocks(&text, "scale", blocks, RK_COUNT(blocks), &err), err);
	assemble(_i, text.data, text.size, 61);
	rk_ptx_free(ptx);
	rk_buf_free(&text);
}
END_TEST

/* Whether the name is in the first step's machine code, in its PTX, or spelled out there. */
static const char *search_code_for_dmitri(const char *path)
{
	struct rk_open_step step;
	struct rk_trace *trace;
	struct rk_error err;

	assert_ok(rk_trace_open(&trace, path, &err), err);
	assert_ok(rk_step_open(&step, trace, 0, &err), err);
	write_whole("code.fatbin", step.kernel->code->bytes.data, step.kernel->code->bytes.size);
	rk_step_close(&step);
	rk_trace_free(trace);
	return sh(0,
		  "rm -rf x; mkdir x; cd x; %s -xelf all -xptx all ../code.fatbin >&2 &&"
		  "$NVCC -arch=sm_80 -cubin *.ptx -o again && for file in *.cubin *.ptx again; do"
		  " grep -q dmitri $file && printf y || printf n; done",
		  optional_tool("cuda-12/bin/cuobjdump").text)
		.out;
}

START_TEST(code_in_a_zip_loses_its_authors_name_and_stays_whole)
{
	sh(0, "file=$PWD/home/dmitri/my_dmitri-run/k.cu; mkdir -p ${file%%/*};"
	      "echo '#include <cassert>' >$file;"
	      "sed 's/launches++/assert(& < 9)/' $SOURCE/fixtures/module.cu >>$file;"
	      "$NVCC -arch=sm_80 -lineinfo -Xfatbin -compress-all -fatbin -o k.fatbin $file;"
	      "sed s/mul.f32/add.f32/ $FIXTURES/module.ptx >bad.ptx");
	record("driver-api k.fatbin");
	sh(0, "USER=dmitri rekern report t.rekern --device cpu --code bad.ptx -o r.zip && python3 "
	      "-m zipfile "
	      "-e r.zip .");
	ck_assert_str_eq(search_code_for_dmitri("t.rekern"), "yyy");
	ck_assert_str_eq(search_code_for_dmitri("reference.rekern"), "nnn");
	sh(1, "rekern replay r.zip");
	sh(0, "rekern replay reference.rekern --device cpu");
}
END_TEST

void add_nvidia_tools(SRunner *runner)
{
	TCase *tests = new_suite(runner, "nvidia_tools");

	ADD_ROWS(tests, our_own_kernels_assemble_for_pascal, assemblers);
	ADD_ROWS(tests, each_instruction_case_assembles_for_the_card_that_it_names, assemblers);
	ADD_ROWS(tests, kernels_retargeted_to_pascal_assemble, assemblers);
	ADD_ROWS(tests, the_readers_agree_with_cuobjdump, libraries);
	ADD_ROWS(tests, a_kernel_that_keeps_to_some_blocks_assembles, assemblers);
	tcase_add_test(tests, code_in_a_zip_loses_its_authors_name_and_stays_whole);
}
