/* Images that nvcc built from fixtures/module.cu, and names. */
#include "tests/support/support.h"

#include "image/cubin.h"
#include "image/ptx_reach.h"
#include "image/signature.h"

static const struct {
	const char *file;
	const char *holds;
} images[] = {
	{"module.ptx", "compute_75"},
	{"module.cubin", "sm_80"},
	{"module.fatbin", "compute_80"},
	{"module-lz4.fatbin", "sm_80"},
};

static int read_kernel(struct rk_kernel_info *info, const struct rk_image_entry *entry)
{
	struct rk_buf code = {0};
	struct rk_ptx *ptx = NULL;
	bool is_ptx = entry->kind == RK_CODE_PTX;
	int rc =
		is_ptx ? rk_ptx_from_entry(&ptx, entry, NULL) : rk_image_unpack(&code, entry, NULL);

	if (rc == 0)
		rc = is_ptx ? rk_ptx_kernel(info, ptx, "scale", NULL)
			    : rk_cubin_kernel(info, code.data, code.size, "scale", NULL);
	rk_ptx_free(ptx);
	rk_buf_free(&code);
	return rc;
}

/* The layout of (float *, short, struct {char, double}) is C's. */
START_TEST(every_entry_gives_the_layout)
{
	static const struct rk_param_layout layout[] = {{0, 8}, {8, 2}, {16, 16}};
	struct rk_buf file = read_whole(fixture(images[_i].file));
	struct rk_buf described = {0};
	struct rk_image image;
	struct rk_error err;
	size_t size;

	rk_image_locate(file.data, &size);
	ck_assert_uint_eq(size, file.size + rk_ends_with(images[_i].file, ".ptx"));
	assert_ok(rk_image_parse(&image, file.data, file.size, &err), err);
	rk_image_describe(&described, &image);
	assert_has(rk_buf_text(&described), images[_i].holds);
	RK_EACH(entry, &image.entries) {
		struct rk_kernel_info info = {0};

		ck_assert_int_eq(read_kernel(&info, entry), 0);
		ck_assert_uint_eq(info.params.count, RK_COUNT(layout));
		ck_assert(memcmp(info.params.items, layout, sizeof layout) == 0);
		ck_assert_uint_eq(info.globals.count, 1);
		if (rk_streq(images[_i].file, "module-lz4.fatbin"))
			ck_assert_int_eq(entry->packing, RK_PACKED_LZ4);
		rk_kernel_info_free(&info);
	}
	rk_image_free(&image);
	rk_buf_free(&described);
	rk_buf_free(&file);
}
END_TEST

/* Under the sanitizers, this also shows that nothing is read out of bounds. */
START_TEST(changed_images_fail_cleanly)
{
	struct rk_buf file = read_whole(fixture(images[_i].file));
	unsigned refused = 0;

	for (size_t at = 0; at < file.size; at++) {
		struct rk_image image;

		file.data[at] ^= 0xa5;
		refused += rk_image_parse(&image, file.data, file.size, NULL) < 0;
		RK_EACH(entry, &image.entries) {
			struct rk_kernel_info info = {0};

			refused += entry->size > RK_MIB || read_kernel(&info, entry) < 0;
			rk_kernel_info_free(&info);
		}
		rk_image_free(&image);
		file.data[at] ^= 0xa5;
	}
	ck_assert_uint_gt(refused, 0);
	rk_buf_free(&file);
}
END_TEST

/* CUDA's rules: machine code runs within its major version, and PTX on anything newer. */
START_TEST(the_choice_follows_the_compatibility_rules)
{
	struct rk_buf file = read_whole(fixture("module.fatbin"));
	struct rk_image image;

	ck_assert_int_eq(rk_image_parse(&image, file.data, file.size, NULL), 0);
	ck_assert_ptr_null(rk_image_choice(&image, 61));
	ck_assert_uint_eq(rk_image_nearest_ptx(&image, 61)->arch, 75);
	ck_assert_uint_eq(rk_image_choice(&image, 75)->arch, 75);
	ck_assert_int_eq(rk_image_choice(&image, 86)->kind, RK_CODE_CUBIN);
	ck_assert_int_eq(rk_image_choice(&image, 90)->kind, RK_CODE_PTX);
	ck_assert_uint_eq(rk_image_choice(&image, 90)->arch, 80);
	rk_image_free(&image);
	rk_buf_free(&file);
}
END_TEST

static const struct {
	const char *signature;
	size_t index;
	enum rk_dtype dtype;
} pointees[] = {
	{"f(float const*, double*)", 1, RK_F64},
	{"void ns::f<int, pair<int, float> >(pair<int, float>*, __half2 const*)", 1, RK_F16},
	{"f(float4 volatile* restrict)", 0, RK_F32},
	{"f(unsigned long long*)", 0, RK_U64},
	{"f(float**)", 0, RK_DTYPE_UNKNOWN},
	{"f(floaty*)", 0, RK_DTYPE_UNKNOWN},
	{"f(char*)", 0, RK_DTYPE_UNKNOWN},
	{"f(int*)", 1, RK_DTYPE_UNKNOWN},
	{"extern_c_name", 0, RK_DTYPE_UNKNOWN},
};

START_TEST(signatures_give_element_types)
{
	ck_assert_int_eq(rk_signature_pointee(pointees[_i].signature, pointees[_i].index),
			 pointees[_i].dtype);
}
END_TEST

void add_images(SRunner *runner)
{
	TCase *tests = new_suite(runner, "images");

	ADD_ROWS(tests, every_entry_gives_the_layout, images);
	ADD_ROWS(tests, changed_images_fail_cleanly, images);
	tcase_add_test(tests, the_choice_follows_the_compatibility_rules);
	ADD_ROWS(tests, signatures_give_element_types, pointees);
}
