/* Kernels that take texture and surface objects. The fixture checks its own results. */
#include "tests/support/support.h"

#include "image/ptx_flow.h"

static const char *const cases[] = {"linear",  "pitched",   "filtered", "volume",
				    "surface", "handed-on", "crowded"};

/* With $SPARE, every handle and address is another. */
START_TEST(a_texture_is_no_gap_and_its_handle_no_difference)
{
	sh(0, "SPARE=1 rekern record --device cpu --strict -o t.rekern textures %s", cases[_i]);
	assert_text(replay(0, "--device cpu"), "verdict", "identical");
	assert_text(replay(0, "--device cpu:rtx3080,vmm=off"), "verdict", "identical");
	sh(0, "rekern record --device cpu:seed=2 -o full.rekern textures %s", cases[_i]);
	assert_text(sh(0, "rekern diff t.rekern full.rekern --json"), "verdict", "identical");
	sh(0, "SPARE=1 rekern record --device cpu --level summary -o t.rekern textures %s",
	   cases[_i]);
	sh(0, "rekern record --device cpu --level summary -o s.rekern textures %s", cases[_i]);
	assert_text(sh(0, "rekern diff t.rekern s.rekern --json"), "verdict", "identical");
}
END_TEST

static void assert_wrong_texel(struct result result, const char *buffer, int index)
{
	assert_number(result, "first_divergence.step", 0);
	assert_text(result, "first_divergence.buffer", buffer);
	assert_text(result, "first_divergence.dtype", "f32");
	assert_number(result, "first_divergence.index", index);
}

START_TEST(a_wrong_write_to_a_surface_is_found)
{
	record("textures surface");
	assert_wrong_texel(replay(1, "--device cpu:t4"), "param0.texels", 11);
	sh(0, "rekern record --device cpu --level summary -o t.rekern textures surface");
	assert_number(sh(1, "rekern check t.rekern --device cpu:t4 --json textures surface"),
		      "first_divergence.step", 0);
}
END_TEST

START_TEST(other_texels_and_other_settings_are_other_inputs)
{
	struct result result;

	record("textures filtered");
	result = check(1, "TEXEL=1 SPARE=1", "textures filtered");
	assert_text(result, "first_divergence.kind", "input");
	assert_wrong_texel(result, "param1+8.texels", 20);
	result = check(1, "NEAREST=1", "textures filtered");
	assert_text(result, "first_divergence.kind", "input");
	assert_text(result, "first_divergence.buffer", "param1+8");
}
END_TEST

static const char *const gaps[][2] = {
	{"textures stored-handle", "pass the handle as a parameter"},
	{"textures freed-array", "whose array was destroyed"},
};

START_TEST(a_texture_that_cannot_be_captured_is_a_named_gap)
{
	struct result result;

	record(gaps[_i][0]);
	result = replay(125, "--device cpu");
	assert_has(result.out, gaps[_i][1]);
	assert_number(result, "steps.compared", 1);
}
END_TEST

#define FETCH "tex.1d.v4.s32.s32 {r, r, r, r}, [B, {r}];"
#define STACK ".local .align 8 .b8 stack[16]; .reg .b64 C2; cvta.local.u64 C, stack;"
#define CALL(argument, function)                                          \
	"{ .param .b64 in; .param .b64 out; st.param.b64 [in], " argument \
	"; call (out), " function ", (in); ld.param.b64 B, [out]; }"

static const struct {
	const char *body;
	unsigned handles;
	bool has_loose_handles;
	bool follows_stored_pointers;
} flows[] = {
	{"ld.param.u64 C, [s+8]; selp.b64 B, A, C, p;" FETCH, 2},
	{"ld.param.v2.u64 {C, B}, [s];" FETCH, 1},
	{"add.u64 B, A, 1;" FETCH, 0, true},
	{"mov.b64 B, A;" FETCH "st.global.u64 [C], B;", 1, true},
	{STACK "st.u64 [C+8], A; st.u64 [C], 5; add.u64 C2, C, 8; ld.u64 B, [C2];" FETCH, 1},
	{STACK "st.u64 [C], A; st.u32 [C+4], r; ld.u64 B, [C];" FETCH, 1, true},
	{STACK "st.u64 [C], A; ld.global.u64 B, [A]; add.u64 C2, C, A; st.u64 [C2], B;" FETCH, 0,
	 true},
	{STACK "ld.u64 C2, [C]; selp.b64 B, A, C2, p;" FETCH, 1, true},
	{CALL("A", "same") FETCH, 1},
	{CALL("A", "same") FETCH CALL("5", "same"), 1, true},
	{CALL("A", "elsewhere") FETCH, 0, true},
	{"ld.global.u32 r, [A]; mad.wide.u32 B, r, 4, A; st.global.u32 [B], r;"},
	{"ld.global.u64 B, [A]; add.u64 C, B, 4; st.u32 [C], r;", .follows_stored_pointers = true},
	{"ld.global.u32 r, [A]; mov.b64 B, {r, r}; red.global.add.u32 [B], 1;",
	 .follows_stored_pointers = true},
};

START_TEST(the_ptx_shows_where_handles_and_pointers_come_from)
{
	struct rk_buf text = {0};
	struct rk_ptx_flow flow;
	struct rk_error err;
	struct rk_ptx *ptx;

	rk_buf_printf(&text,
		      ".version 7.0\n.target sm_60\n"
		      ".extern .func (.param .b64 y) elsewhere(.param .b64 x);"
		      ".func (.param .b64 y) same(.param .b64 x) {"
		      ".reg .b64 X; ld.param.b64 X, [x]; st.param.b64 [y], X; }"
		      ".entry k(.param .u64 a, .param .align 16 .b8 s[16]) {"
		      ".reg .b64 A, B, C; .reg .b32 r; .reg .pred p; ld.param.u64 A, [a]; %s }",
		      flows[_i].body);
	assert_ok(rk_ptx_parse(&ptx, rk_buf_text(&text), text.size, &err), err);
	assert_ok(rk_ptx_flow(&flow, ptx, "k", &err), err);
	ck_assert_uint_eq(flow.handle_count, flows[_i].handles);
	ck_assert(flow.has_loose_handles == flows[_i].has_loose_handles);
	ck_assert(flow.follows_stored_pointers == flows[_i].follows_stored_pointers);
	for (unsigned i = 0; i < flow.handle_count; i++)
		ck_assert_uint_eq(flow.handles[i].offset, flow.handles[i].param ? 8 : 0);
	rk_ptx_free(ptx);
	rk_buf_free(&text);
}
END_TEST

void add_textures(SRunner *runner)
{
	TCase *tests = new_suite(runner, "textures");

	ADD_ROWS(tests, a_texture_is_no_gap_and_its_handle_no_difference, cases);
	tcase_add_test(tests, a_wrong_write_to_a_surface_is_found);
	tcase_add_test(tests, other_texels_and_other_settings_are_other_inputs);
	ADD_ROWS(tests, a_texture_that_cannot_be_captured_is_a_named_gap, gaps);
	ADD_ROWS(tests, the_ptx_shows_where_handles_and_pointers_come_from, flows);
}
