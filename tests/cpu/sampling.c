/*
 * What kernels get from the driver: textures, surfaces and the heap. The expected samples follow
 * from the formulas in the CUDA programming guide's chapter on texture fetching.
 */
#include "tests/support/cpu.h"

#include "base/minifloat.h"
#include "device/texels.h"

#include <dlfcn.h>
#include <math.h>

#define CALL(name) ((__typeof__(name) *)dlsym(driver.library, #name))
#define OK(call) ck_assert_int_eq(call, CUDA_SUCCESS)

#define WRAP CU_TR_ADDRESS_MODE_WRAP
#define CLAMP CU_TR_ADDRESS_MODE_CLAMP
#define MIRROR CU_TR_ADDRESS_MODE_MIRROR
#define BORDER CU_TR_ADDRESS_MODE_BORDER
#define LINEAR CU_TR_FILTER_MODE_LINEAR
#define POINT CU_TR_FILTER_MODE_POINT
#define NORMALIZED CU_TRSF_NORMALIZED_COORDINATES
#define BORDER_VALUE (-8)

static struct rk_driver driver;
/* What the last kernel left in a, b, c and d. */
static uint32_t got[4];

/* `code` has the handle in A, and may call malloc and free. */
static CUresult run(const char *code, uint64_t handle)
{
	struct rk_buf text = {0};
	CUfunction function;
	CUdeviceptr memory;
	CUmodule module;
	CUresult result;

	rk_add_test_module(&text,
			   rk_path_of("ld.u64 A, [base]; mov.b64 {a, b}, 0; mov.b64 {c, d}, 0; %s;"
				      "st.v4.b32 [base], {a, b, c, d};",
				      code)
				   .text,
			   (struct rk_needs){80, 70});
	rk_buf_printf(&text, ".extern .func (.param .b64 r) malloc(.param .b64 size);"
			     ".extern .func free(.param .b64 address);");
	OK(driver.cuModuleLoadData(&module, rk_buf_text(&text)));
	OK(driver.cuModuleGetFunction(&function, module, "k"));
	OK(driver.cuMemAlloc_v2(&memory, sizeof got));
	OK(driver.cuMemcpyHtoD_v2(memory, &handle, sizeof handle));
	OK(driver.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&memory}, NULL));
	if (!(result = driver.cuCtxSynchronize()))
		OK(rk_download(&driver, got, memory, sizeof got));
	rk_buf_free(&text);
	return result;
}

static CUDA_RESOURCE_DESC new_array(CUDA_ARRAY3D_DESCRIPTOR shape, const void *texels)
{
	CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_ARRAY};
	struct rk_extent extent = rk_array_extent(&shape);

	shape.Flags |= CUDA_ARRAY3D_SURFACE_LDST;
	OK(CALL(cuArray3DCreate_v2)(&resource.res.array.hArray, &shape));
	OK(CALL(cuMemcpy3D_v2)(&(CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_HOST,
						.srcHost = texels,
						.srcPitch = extent.width,
						.srcHeight = extent.height,
						.dstMemoryType = CU_MEMORYTYPE_ARRAY,
						.dstArray = resource.res.array.hArray,
						.WidthInBytes = extent.width,
						.Height = extent.height,
						.Depth = extent.depth}));
	return resource;
}

/* 4 by 3 by 2 floats, of which the one at (x, y, z) is 1 + x + 10 y + 100 z. */
static CUDA_RESOURCE_DESC new_ramp(bool is_layered)
{
	float texels[2][3][4];

	for (int z = 0; z < 2; z++)
		for (int y = 0; y < 3; y++)
			for (int x = 0; x < 4; x++)
				texels[z][y][x] = (float)(1 + x + 10 * y + 100 * z);
	return new_array((CUDA_ARRAY3D_DESCRIPTOR){4, 3, 2, CU_AD_FORMAT_FLOAT, 1,
						   is_layered ? CUDA_ARRAY3D_LAYERED : 0},
			 texels);
}

static uint64_t new_texture(CUDA_RESOURCE_DESC resource, CUaddress_mode mode, CUfilter_mode filter,
			    unsigned flags)
{
	CUDA_TEXTURE_DESC sampling = {
		{mode, mode, mode}, filter, flags, .borderColor = {BORDER_VALUE}};
	CUtexObject texture;

	OK(CALL(cuTexObjectCreate)(&texture, &resource, &sampling, NULL));
	return texture;
}

static uint64_t new_surface(CUDA_RESOURCE_DESC resource)
{
	CUsurfObject surface;

	OK(CALL(cuSurfObjectCreate)(&surface, &resource));
	return surface;
}

#define TEX(geometry, place) "tex." geometry ".v4.f32.f32 {a, b, c, d}, [A, {" place "}]"

static const struct {
	const char *code;
	CUaddress_mode mode;
	CUfilter_mode filter;
	unsigned flags;
	float expected[4];
} samples[] = {
	{TEX("1d", "2.99"), CLAMP, POINT, 0, {3}},
	{TEX("2d", "1.0, 2.5"), CLAMP, POINT, 0, {22}},
	{TEX("3d", "3.0, 1.0, 1.0, 0"), CLAMP, POINT, 0, {114}},
	{TEX("a1d", "1, 2.0"), CLAMP, POINT, 0, {103}},
	{TEX("a2d", "9, 2.0, 1.0, 0"), CLAMP, POINT, 0, {113}},
	{"tex.2d.v4.f32.s32 {a, b, c, d}, [A, {3, 1}]", CLAMP, LINEAR, 0, {14}},
	{TEX("level.2d", "1.0, 2.5") ", 3.0", CLAMP, POINT, 0, {22}},
	{TEX("grad.2d", "1.0, 2.5") ", {a, b}, {c, d}", CLAMP, POINT, 0, {22}},

	{TEX("2d", "-3.0, 1e30"), CLAMP, POINT, 0, {21}},
	{TEX("2d", "0f7fc00000, 0fff800000"), CLAMP, POINT, 0, {1}},
	{TEX("1d", "5.0"), WRAP, POINT, 0, {4}},
	{TEX("1d", "-0.01"), BORDER, POINT, 0, {BORDER_VALUE}},
	{TEX("2d", "0.5, 0.7"), CLAMP, POINT, NORMALIZED, {23}},
	{TEX("1d", "1.0"), CLAMP, POINT, NORMALIZED, {4}},
	{TEX("2d", "2.3, -0.2"), WRAP, POINT, NORMALIZED, {22}},
	{TEX("2d", "1.3, -0.2"), MIRROR, POINT, NORMALIZED, {3}},

	{TEX("1d", "1.75"), CLAMP, LINEAR, 0, {2.25F}},
	{TEX("1d", "0.6"), CLAMP, LINEAR, 0, {1 + 26 / 256.0F}},
	{TEX("2d", "1.0, 1.25"), CLAMP, LINEAR, 0, {9}},
	{TEX("3d", "2.0, 2.0, 0.75, 0"), CLAMP, LINEAR, 0, {42.5F}},
	{TEX("a2d", "1, 1.0, 1.25, 0"), CLAMP, LINEAR, 0, {109}},
	{TEX("1d", "0.25"), CLAMP, LINEAR, 0, {1}},
	{TEX("1d", "0.25"), BORDER, LINEAR, 0, {0.75F + 0.25F * BORDER_VALUE}},
	{TEX("1d", "0.0"), WRAP, LINEAR, NORMALIZED, {2.5F}},
	{"tld4.r.2d.v4.f32.f32 {a, b, c, d}, [A, {2.0, 1.0}]", CLAMP, POINT, 0, {12, 13, 3, 2}},
};

START_TEST(samples_follow_the_guide)
{
	bool is_layered = strstr(samples[_i].code, "tex.a");

	driver = start_driver("cpu");
	OK(run(samples[_i].code, new_texture(new_ramp(is_layered), samples[_i].mode,
					     samples[_i].filter, samples[_i].flags)));
	for (int i = 0; i < 4; i++)
		ck_assert_float_eq(rk_f32_value(got[i]), samples[_i].expected[i]);
}
END_TEST

/* The guide does not say how a weight is rounded, so the referee must see both ways. */
START_TEST(random_rounding_moves_the_weights)
{
	uint64_t texture;
	unsigned up = 0;

	driver = start_driver("cpu:rounding=random,seed=1");
	texture = new_texture(new_ramp(false), CLAMP, LINEAR, 0);
	for (int step = 0; step < 32; step++) {
		OK(run(rk_path_of(TEX("1d", "%.9f"), 0.5 + (step + 0.25) / 256).text, texture));
		ck_assert_float_eq_tol((rk_f32_value(got[0]) - 1) * 256, step + 0.5, 0.501);
		up += (rk_f32_value(got[0]) - 1) * 256 > (float)step;
	}
	ck_assert(up > 4 && up < 28);
}
END_TEST

/* The second texel of these bytes, with its channels as floats or as integers. */
static const uint8_t bytes[] = {0,    0,    0,	  0,	0x80, 0xff, 0x7f, 0x33,
				0x00, 0x3c, 0x00, 0xc0, 0xff, 0xff, 0x01, 0x00};

static const struct {
	CUarray_format format;
	unsigned channels;
	unsigned flags;
	const char *type;
	double expected[4];
} formats[] = {
	{CU_AD_FORMAT_UNSIGNED_INT8, 4, 0, "f32", {128 / 255.0, 1, 127 / 255.0, 0.2}},
	{CU_AD_FORMAT_SIGNED_INT8, 4, 0, "f32", {-1, -1 / 127.0, 1, 51 / 127.0}},
	{CU_AD_FORMAT_SIGNED_INT8, 4, CU_TRSF_READ_AS_INTEGER, "s32", {-128, -1, 127, 51}},
	{CU_AD_FORMAT_UNSIGNED_INT16, 2, 0, "f32", {0xff80 / 65535.0, 0x337f / 65535.0}},
	{CU_AD_FORMAT_UNSIGNED_INT16, 2, CU_TRSF_READ_AS_INTEGER, "u32", {0xff80, 0x337f}},
	{CU_AD_FORMAT_SIGNED_INT32, 1, 0, "s32", {0x337fff80}},
	{CU_AD_FORMAT_HALF, 4, 0, "f32", {1, -2, NAN, 0x1p-24}},
};

START_TEST(texels_are_converted_from_their_format)
{
	CUDA_ARRAY3D_DESCRIPTOR shape = {2, 0, 0, formats[_i].format, formats[_i].channels};

	driver = start_driver("cpu");
	OK(run(rk_path_of("tex.1d.v4.%s.f32 {a, b, c, d}, [A, {1.5}]", formats[_i].type).text,
	       new_texture(new_array(shape, bytes), CLAMP, POINT, formats[_i].flags)));
	for (unsigned i = 0; i < formats[_i].channels; i++) {
		if (formats[_i].type[0] != 'f')
			ck_assert_int_eq((int32_t)got[i], formats[_i].expected[i]);
		else if (isnan(formats[_i].expected[i]))
			ck_assert_float_nan(rk_f32_value(got[i]));
		else
			ck_assert_float_eq(rk_f32_value(got[i]), formats[_i].expected[i]);
	}
}
END_TEST

START_TEST(plain_memory_has_zeros_around_it)
{
	CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_LINEAR,
				       .res.linear = {0, CU_AD_FORMAT_UNSIGNED_INT32, 1, 16}};

	driver = start_driver("cpu");
	OK(driver.cuMemAlloc_v2(&resource.res.linear.devPtr, sizeof bytes));
	OK(driver.cuMemcpyHtoD_v2(resource.res.linear.devPtr, bytes, sizeof bytes));
	OK(run("tex.1d.v4.u32.s32 {a, _, _, _}, [A, {3}]; tex.1d.v4.u32.s32 {b, _, _, _}, [A, 4]",
	       new_texture(resource, CLAMP, LINEAR, 0)));
	ck_assert_uint_eq(got[0], 0x1ffff);
	ck_assert_uint_eq(got[1], 0);
}
END_TEST

START_TEST(queries_describe_the_object)
{
	driver = start_driver("cpu");
	OK(run("txq.height.b32 a, [A]; txq.array_size.b32 b, [A]; txq.addr_mode_1.b32 c, [A];"
	       "txq.normalized_coords.b32 d, [A]",
	       new_texture(new_ramp(true), BORDER, POINT, NORMALIZED)));
	ck_assert_mem_eq(got, ((uint32_t[]){3, 2, 4, 1}), sizeof got);
	OK(run("suq.width.b32 a, [A]; suq.depth.b32 b, [A]", new_surface(new_ramp(false))));
	ck_assert_mem_eq(got, ((uint32_t[]){4, 2, 0, 0}), sizeof got);
}
END_TEST

static const struct {
	const char *code;
	float expected[4];
} surface_uses[] = {
	{"suld.b.2d.v2.b32.trap {a, b}, [A, {8, 1}]", {13, 14}},
	{"suld.b.3d.v4.b32.trap {a, b, c, d}, [A, {0, 2, 1, 0}]", {121, 122, 123, 124}},
	{"suld.b.a2d.b32.clamp {a}, [A, {5, 400, -1, 0}]", {104}},
	{"mov.b32 a, 1; suld.b.1d.b32.zero {a}, [A, {16}]", {0}},
	{"mov.b16 ha, 0x4040; sust.b.2d.b16.trap [A, {6, 0}], {ha};"
	 "sust.b.2d.b32.zero [A, {16, 0}], {0}; sust.b.2d.v2.b32.clamp [A, {80, -2}], {0, "
	 "0f3f000000};"
	 "suld.b.2d.v4.b32.trap {a, b, c, d}, [A, {0, 0}]",
	 {1, 3, 0, 0.5F}},
};

START_TEST(surfaces_are_read_and_written_by_bytes)
{
	driver = start_driver("cpu");
	OK(run(surface_uses[_i].code, new_surface(new_ramp(strstr(surface_uses[_i].code, "a2d")))));
	ck_assert_mem_eq(got, surface_uses[_i].expected, sizeof got);
}
END_TEST

#define MALLOC(into, size)                                \
	"{ .param .b64 n, m; st.param.b64 [n], " size ";" \
	"call (m), malloc, (n); ld.param.b64 " into ", [m]; }"
#define FREE(address) "{ .param .b64 n; st.param.b64 [n], " address "; call free, (n); }"
#define USE_BOTH "st.u32 [B], 5; st.u32 [C], 6; ld.u32 a, [B]; ld.u32 b, [C];"

START_TEST(the_heap_gives_blocks_until_it_is_full)
{
	driver = start_driver("cpu");
	OK(run(MALLOC("B", "4") MALLOC("C", "4") USE_BOTH FREE("B") FREE("0"), 0));
	ck_assert_mem_eq(got, ((uint32_t[]){5, 6, 0, 0}), sizeof got);
	OK(run(MALLOC("B", "0x10000000") "not.b64 B, B; mov.b64 {a, b}, B", 0));
	ck_assert_mem_eq(got, ((uint32_t[]){-1, -1, 0, 0}), sizeof got);
}
END_TEST

/* A is a surface. */
static const struct {
	const char *code;
	CUresult result;
	const char *message;
} mistakes[] = {
	{TEX("1d", "0.0"), CUDA_ERROR_ILLEGAL_ADDRESS, "no texture object"},
	{"suld.b.1d.b32.zero {a}, [base, {0}]", CUDA_ERROR_ILLEGAL_ADDRESS, "no surface object"},
	{"sust.b.2d.b32.trap [A, {0, 3}], {a}", CUDA_ERROR_ILLEGAL_ADDRESS, "byte 0 of row 3"},
	{"suld.b.1d.v4.b64.trap {A, B, C, D}, [A, {0}]", CUDA_ERROR_ILLEGAL_ADDRESS, "outside"},
	{"suld.b.1d.b32.zero {a}, [A, {2}]", CUDA_ERROR_MISALIGNED_ADDRESS, "no multiple"},
	{TEX("3d", "0.0"), CUDA_ERROR_NOT_SUPPORTED, "with these operands"},
	{TEX("cube", "a, b, c, d"), CUDA_ERROR_NOT_SUPPORTED, "tex.cube"},
	{MALLOC("B", "4") "st.u32 [B + 4], 0", CUDA_ERROR_ILLEGAL_ADDRESS, "offset 4 of 4 bytes"},
	{MALLOC("B", "4") "st.u32 [B], 0;" FREE("B") "ld.u32 a, [B]", CUDA_ERROR_ILLEGAL_ADDRESS,
	 "in no allocation"},
	{MALLOC("B", "4") FREE("B") FREE("B"), CUDA_ERROR_ILLEGAL_ADDRESS, "no block of the heap"},
};

START_TEST(mistakes_are_named)
{
	driver = start_driver("cpu");
	ck_assert_int_eq(run(mistakes[_i].code, new_surface(new_ramp(false))), mistakes[_i].result);
	assert_has(rk_driver_finding(&driver).text, mistakes[_i].message);
}
END_TEST

void add_sampling(SRunner *runner)
{
	TCase *tests = new_suite(runner, "sampling");

	ADD_ROWS(tests, samples_follow_the_guide, samples);
	tcase_add_test(tests, random_rounding_moves_the_weights);
	ADD_ROWS(tests, texels_are_converted_from_their_format, formats);
	tcase_add_test(tests, plain_memory_has_zeros_around_it);
	tcase_add_test(tests, queries_describe_the_object);
	ADD_ROWS(tests, surfaces_are_read_and_written_by_bytes, surface_uses);
	tcase_add_test(tests, the_heap_gives_blocks_until_it_is_full);
	ADD_ROWS(tests, mistakes_are_named, mistakes);
}
