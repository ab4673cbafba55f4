/* Code that is made to be too long, too deep or too large. */
#include "tests/support/cpu.h"

#include "image/linker.h"
#include "image/ptx_flow.h"
#include "image/signature.h"

#define HEADER ".version 8.0 .target sm_80\n"
#define KERNEL ".entry k(.param .b64 given) { .reg .pred p; .reg .b64 r<1048576>;"

/* A piece of text that is repeated. `#` is the number of the repeat, and `^` the next one. */
struct piece {
	const char *text;
	unsigned count;
};

#define PIECES 5

static void add_piece(struct rk_buf *out, const char *text, unsigned number)
{
	while (*text) {
		size_t length = strcspn(text, "#^");

		rk_buf_add(out, text, length);
		text += length;
		if (*text)
			rk_buf_printf(out, "%u", number + (*text++ == '^'));
	}
}

static struct rk_buf text_of(const struct piece pieces[PIECES])
{
	struct rk_buf text = {0};

	rk_buf_printf(&text, HEADER);
	for (const struct piece *piece = pieces; piece < pieces + PIECES && piece->text; piece++)
		for (unsigned i = 0; i < RK_MAX(piece->count, 1); i++)
			add_piece(&text, piece->text, i);
	return text;
}

static int build(struct rk_program **program, const struct piece pieces[PIECES],
		 struct rk_error *err)
{
	struct rk_buf text = text_of(pieces);
	struct rk_switches switches = {.fmad = true};
	struct rk_ptx *ptx = NULL;
	int rc = rk_ptx_parse(&ptx, rk_buf_text(&text), text.size, err);

	if (rc == 0)
		rc = rk_program_build(program, ptx, "k", &(struct rk_map){0}, &switches, err);
	rk_ptx_free(ptx);
	rk_buf_free(&text);
	return rc;
}

static const struct {
	const char *message; /* NULL for code that is taken */
	struct piece pieces[PIECES];
} modules[] = {
	{"at most 256 nested scopes", {{KERNEL}, {"{", 300}, {"}", 301}}},
	{"a count of at most 1048576", {{KERNEL ".reg .b32 s<1048577>; }"}}},
	{"at most 1048576 registers", {{KERNEL ".reg .v4 .b32 a"}, {",a", 1 << 18}, {"; }"}}},
	{"at most 1048576 targets",
	 {{KERNEL "t: .branchtargets e"}, {", e", 1024}, {"; brx.idx r0, t", 1024}, {"; e: }"}}},
	{"a count of at most 68719476736", {{".global .b8 v[68719476737];"}}},
	{"a count of at most 1048576", {{".global .align 2097152 .b8 v;"}}},
	{"32.0 KiB of param memory", {{".entry k(.param .b8 all[32765]) { }"}}},
	{"512 KiB of local memory", {{KERNEL ".local .b8 l[524288]; }"}}},
	{"1 MiB of shared memory", {{KERNEL ".shared .b8 s[1048577]; }"}}},
	{"at most 256 nested loops",
	 {{KERNEL "L0: mov.b64 r0, 0;"}, {"L^: @p bra L#;", 300}, {"}"}}},
	{"at most 1024 functions",
	 {{".func f0 { }"}, {".func f^ { call f#; }", 1100}, {KERNEL "P: .callprototype _ (); }"}}},
	{"64 MiB of distinct constants",
	 {{KERNEL}, {"st.v4.b64 [r0], {1#, 2#1, 3#2, 4#3};", 80000}, {"}"}}},
	{"64 MiB of registers",
	 {{KERNEL "L:"}, {"st.v4.b64 [r0], {r#1, r#2, r#3, r#4};", 70000}, {"bra L; }"}}},

	/* These have no limit, and must cost little time, memory and stack. */
	{NULL,
	 {{".func f# { .reg .b32 r<1048576>; }", 1000}, {KERNEL "P: .callprototype _ (); }"}}},
	{NULL, {{KERNEL}, {"L#: bra L^;", 200000}, {"L200000: }"}}},
	{NULL, {{KERNEL}, {"L#: st.b64 [r#], r^; @p bra L#;", 20000}, {"}"}}},
	{NULL, {{KERNEL}, {"mul.f64 r^, r0, r0;", 20000}, {"add.f64 r0, r^, r0;", 20000}, {"}"}}},
	{NULL, {{".global .b8 v[1] = "}, {"{", 100000}, {"1"}, {"}", 100000}, {";" KERNEL "}"}}},
};

START_TEST(a_module_beyond_a_limit_is_refused)
{
	struct rk_program *program = NULL;
	struct rk_error err = {""};
	int rc = build(&program, modules[_i].pieces, &err);

	ck_assert_msg((rc < 0) == (modules[_i].message != NULL), "%d: %s", rc, err.message);
	assert_has(err.message, modules[_i].message ? modules[_i].message : "");
	rk_program_free(program);
}
END_TEST

static struct rk_span no_memory(uint64_t address)
{
	return (struct rk_span){0};
}

/* One thread's first turn. */
static enum rk_grid_state run(struct rk_buf *text, const struct piece pieces[PIECES])
{
	struct rk_exec_launch launch = {
		.grid = {1, 1, 1}, .block = {1, 1, 1}, .find_memory = no_memory, .output = text};
	struct rk_program *program;
	struct rk_device_spec spec;
	enum rk_grid_state state;
	struct rk_grid *grid;
	struct rk_error err;

	assert_ok(rk_device_spec_parse(&spec, "cpu", &err), err);
	assert_ok(build(&program, pieces, &err), err);
	launch.program = program;
	launch.device = &spec;
	grid = rk_grid_new(&launch);
	state = rk_grid_run(grid);
	rk_buf_printf(text, "%s", rk_grid_fault(grid));
	rk_grid_free(grid);
	rk_program_free(program);
	return state;
}

static const struct {
	enum rk_grid_state state;
	const char *ending; /* of what it prints, and its fault */
	struct piece pieces[PIECES];
} runs[] = {
	/* It makes 2^64 calls and has no loop. The driver must get a turn, to end it. */
	{RK_GRID_RUNNING,
	 "",
	 {{".func f0 { }"}, {".func f^ { call f#; call f#; }", 64}, {KERNEL "call f64; }"}}},
	/* The frames add up to just over 2^32 bytes. */
	{RK_GRID_BAD_ADDRESS,
	 "overflows its stack of 589824 bytes (call, PTX line 2)",
	 {{".func f# { .local .b8 l[524272]; call g; }", 8192},
	  {".func g { .local .b8 l[524272]; }" KERNEL},
	  {"call f#;", 8192},
	  {"}"}}},
	/* It prints "%4096c" in a loop. */
	{RK_GRID_RUNNING,
	 "drops what is printed beyond 64 MiB)\n",
	 {{".extern .func vprintf (.param .b64 a, .param .b64 b);" KERNEL
	   ".shared .b64 s; .param .b64 a; st.shared.b64 [s], 0x633639303425;"
	   "cvta.shared.u64 r0, s; st.param.b64 [a], r0; L:"},
	  {"call vprintf, (a, a);", 8},
	  {"bra L; }"}}},
};

START_TEST(a_run_stays_within_bounds)
{
	struct rk_buf text = {0};

	ck_assert_int_eq(run(&text, runs[_i].pieces), runs[_i].state);
	ck_assert_uint_lt(text.size, 65 * RK_MIB);
	ck_assert_msg(rk_ends_with(rk_buf_text(&text), runs[_i].ending), "%.200s", text.data);
	rk_buf_free(&text);
}
END_TEST

static struct rk_ptx_flow flow_of(const struct piece pieces[PIECES])
{
	struct rk_buf text = text_of(pieces);
	struct rk_ptx_flow flow;
	struct rk_error err;
	struct rk_ptx *ptx;

	assert_ok(rk_ptx_parse(&ptx, rk_buf_text(&text), text.size, &err), err);
	assert_ok(rk_ptx_flow(&flow, ptx, "k", &err), err);
	rk_ptx_free(ptx);
	rk_buf_free(&text);
	return flow;
}

/* Each pass takes the loaded value one register further. */
START_TEST(an_analysis_that_does_not_settle_assumes_the_worst)
{
	struct piece moves[PIECES] = {
		{KERNEL}, {"mov.b64 r#, r^;", 300}, {"ld.b64 r300, [r1000]; }"}};
	struct piece calls[PIECES] = {
		{".extern .func f;" KERNEL ".param .b8 a[32768]; ld.param.b64 r0, [given];"},
		{"call f, (a);", 1},
		{"txq.width.b32 r1, [r0]; }"}};

	ck_assert(flow_of(moves).follows_stored_pointers);
	moves[1].count = 200;
	ck_assert(!flow_of(moves).follows_stored_pointers);
	ck_assert(!flow_of(calls).has_loose_handles);
	calls[1].count = 10000;
	ck_assert(flow_of(calls).has_loose_handles);
}
END_TEST

START_TEST(a_long_chain_of_pointers_is_not_linked)
{
	struct rk_buf text = text_of((struct piece[PIECES]){{".global .b64 v# = v^;", 1100}});
	struct rk_link link = {80};
	struct rk_buf out = {0};
	struct rk_error err;

	assert_ok(rk_link_add(&link, text.data, text.size, &err), err);
	ck_assert_int_eq(rk_link_finish(&out, &link, &err), RK_EUNSUPPORTED);
	assert_has(err.message, "at most 1024 variables");
	rk_link_free(&link);
	rk_buf_free(&text);
}
END_TEST

/* Its entries are compressed PTX, have no bytes, and claim this size. */
static struct rk_buf empty_fatbin(unsigned entries, uint64_t size)
{
	const uint64_t header[] = {0x00100001ba55ed50, entries * 64};
	const uint64_t entry[8] = {0x0000004001010001, [3] = 80ULL << 32, [5] = 0x8011, [7] = size};
	struct rk_buf fatbin = {0};

	rk_buf_add(&fatbin, header, sizeof header);
	while (entries--)
		rk_buf_add(&fatbin, entry, sizeof entry);
	return fatbin;
}

START_TEST(a_fatbin_cannot_unpack_without_bounds)
{
	struct rk_buf one = empty_fatbin(1, RK_GIB + 1);
	struct rk_buf many = empty_fatbin(17, RK_GIB);
	struct rk_buf code = {0};
	struct rk_image image;
	struct rk_error err;

	assert_ok(rk_image_parse(&image, one.data, one.size, &err), err);
	ck_assert_int_eq(rk_image_unpack(&code, image.entries.items, &err), RK_EUNSUPPORTED);
	assert_has(err.message, "larger than 1 GiB");
	rk_image_free(&image);
	ck_assert_int_eq(rk_image_parse(&image, many.data, many.size, &err), RK_EUNSUPPORTED);
	assert_has(err.message, "more than 16 GiB");
	rk_buf_free(&one);
	rk_buf_free(&many);
}
END_TEST

#define FIVE(text) text text text text text

static void assert_stays_mangled(struct rk_buf *symbol)
{
	char *name = rk_demangle(rk_buf_text(symbol));

	ck_assert(rk_streq(name, rk_buf_text(symbol)));
	free(name);
	rk_buf_free(symbol);
}

/* Each parameter is a pair of the one before. In the pattern of a pack, none is ever printed. */
START_TEST(a_name_that_is_too_long_stays_mangled)
{
	char *usual = rk_demangle("_Z1kIJifEEvDpPT_" FIVE("S_S_S_S_S_S_"));
	struct rk_buf nested = {0};
	struct rk_buf pattern = {0};
	struct rk_buf plain = {0};

	assert_has(usual, "void k<int, float>(int*, float*, k, k");
	free(usual);
	rk_buf_printf(&plain, "_Z9000k%0*dv", 8999, 0);
	assert_stays_mangled(&plain);
	rk_buf_printf(&nested, "_Z1k1pIiiE");
	rk_buf_printf(&pattern, "_Z1kDp1qI1pIiiE");
	for (const char *last = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; last[1]; last++) {
		rk_buf_printf(&nested, "S_IS%c_S%c_E", last[0], last[0]);
		rk_buf_printf(&pattern, "S0_IS%c_S%c_E", last[1], last[1]);
	}
	rk_buf_printf(&pattern, "E");
	assert_stays_mangled(&nested);
	assert_stays_mangled(&pattern);
}
END_TEST

void add_code_limits(SRunner *runner)
{
	TCase *tests = new_suite(runner, "code_limits");

	ADD_ROWS(tests, a_module_beyond_a_limit_is_refused, modules);
	ADD_ROWS(tests, a_run_stays_within_bounds, runs);
	add_long_test(tests, an_analysis_that_does_not_settle_assumes_the_worst);
	tcase_add_test(tests, a_long_chain_of_pointers_is_not_linked);
	tcase_add_test(tests, a_fatbin_cannot_unpack_without_bounds);
	tcase_add_test(tests, a_name_that_is_too_long_stays_mangled);
}
