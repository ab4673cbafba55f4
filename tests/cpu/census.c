/*
 * Everything in a census of real PTX decodes and runs. Other suites check what it computes. The
 * census has a name, a number of files and a kind in each row.
 */
#include "tests/support/cpu.h"

#include "cpu/exec/form.h"

#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

#define CENSUS SOURCE_FOLDER "/../shared/data/cuda/ptx-census.tsv"

#define PROLOGUE                                                                   \
	".shared .align 32 .b8 tile[2048], gate[8]; .local .align 32 .b8 own[32];" \
	".param .align 32 .b8 argument[32]; mbarrier.init.shared.b64 [gate], 64;"  \
	"mov.b64 A, 0; mov.b32 a, 0; setp.eq.u32 p, a, 0;"
/* It ends the kernel, and leaves the brace of the last function open. */
#define EPILOGUE                                                                  \
	"; end: ret; }"                                                           \
	".extern .func (.param .b64 r) malloc(.param .b64 a);"                    \
	".extern .func free(.param .b64 a);"                                      \
	".extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);"    \
	".extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c," \
	"	.param .b64 d, .param .b64 e);"                                         \
	".func nothing() { ret;"

static const char *address_for(const struct rk_op *op, unsigned index)
{
	if (rk_op_has(op, "mbarrier") || index == 3)
		return "[gate]";
	if (rk_op_has(op, "cp") && index == 1)
		return "[base]";
	if (op->space == RK_PTX_SHARED)
		return "[tile]";
	if (op->space == RK_PTX_PARAM)
		return "[argument]";
	return op->space == RK_PTX_LOCAL ? "[own]" : "[base]";
}

static const char *register_for(enum rk_ptx_type type)
{
	if (type == RK_PTX_PRED)
		return "p";
	return rk_ptx_type_bits(type) == 64 ? "A" : "a";
}

/* A count or a mask that the instruction can live with. */
static const char *number_for(const struct rk_op *op)
{
	if (rk_op_has(op, "cp mbarrier"))
		return "16";
	return rk_op_has(op, "bar barrier") && !rk_op_has(op, "warp") ? "0" : "-1";
}

static const char *item_for(const struct rk_op *op, char letter, bool is_source)
{
	switch (tolower(letter)) {
	case 't':
		return register_for(op->type);
	case 's':
		return register_for(op->second);
	case 'w':
		return rk_bits_of(op) == 16 ? "a" : "A";
	case 'd':
		return "A";
	case 'p':
		return "p";
	case 'l':
		return "end";
	default:
		return letter == 'u' && is_source ? number_for(op) : "a";
	}
}

static void add_list(struct rk_buf *code, const char *item, unsigned length)
{
	for (unsigned i = 0; i < length; i++)
		rk_buf_printf(code, "%s%s%s", i ? "," : "{", item, i + 1 == length ? "}" : "");
}

/* The operands that the form asks for, without the optional ones. bar.red needs its vote. */
static void add_operands(struct rk_buf *code, const struct rk_opcode *opcode)
{
	const struct rk_op *op = &opcode->op;
	const char *letters = opcode->operands;
	unsigned count = strcspn(letters, "?") - 1;
	unsigned vector = 1 << (rk_op_choice(op, "v2 v4") + 1);
	unsigned results = strcspn(letters, "=");

	if (rk_starts_with(op->opcode, "bar") && rk_op_has(op, "red")) {
		rk_buf_printf(code, " %s, 0, p", register_for(op->type));
		return;
	}
	for (unsigned i = 0; i < count; i++) {
		char letter = letters[i < results ? i : i + 1];

		rk_buf_printf(code, i ? ", " : " ");
		if (letter == 'a' || letter == 'm')
			rk_buf_printf(code, "%s", address_for(op, i));
		else if (isupper(letter))
			add_list(code, item_for(op, letter, i >= results),
				 RK_MAX(opcode->lengths[i], vector));
		else
			rk_buf_printf(code, "%s", item_for(op, letter, i >= results));
	}
}

static void add_instruction(struct rk_buf *code, const char *name)
{
	struct rk_opcode opcode = {0};
	struct rk_arena arena = {0};

	rk_buf_printf(code, "%s", name);
	rk_form_match(&opcode, name, &arena);
	if (rk_starts_with(name, "call"))
		rk_buf_printf(code, " nothing");
	else if (opcode.form)
		add_operands(code, &opcode);
	rk_arena_free(&arena);
}

static void add_call(struct rk_buf *code, const char *name)
{
	unsigned count = rk_streq(name, "__assertfail") ? 5 : 1 + rk_streq(name, "vprintf");

	rk_buf_printf(code, "st.param.b64 [argument], 0; call %s, (argument", name);
	while (--count)
		rk_buf_printf(code, ", argument");
	rk_buf_printf(code, ")");
}

/* False for the kinds of rows that only sum up the others. */
static bool add_use(struct rk_buf *code, const char *name, const char *kind)
{
	if (rk_starts_with(kind, "form"))
		add_instruction(code, name);
	else if (rk_streq(kind, "extern"))
		add_call(code, name);
	else if (rk_streq(kind, "sreg"))
		rk_buf_printf(code, "mov.u32 a, %s%s", name,
			      rk_ends_with(name, "tid") || strstr(name, "cta") ? ".x" : "");
	else
		return false;
	return true;
}

static enum rk_grid_state ending_of(const char *name)
{
	if (rk_streq(name, "__assertfail"))
		return RK_GRID_ASSERTION;
	return rk_streq(name, "trap") ? RK_GRID_TRAP : RK_GRID_DONE;
}

START_TEST(every_row_runs)
{
	static struct trial trial = {"cpu:h100", 1, 32};
	FILE *census = fopen(CENSUS, "r");
	struct rk_buf failures = {0};
	unsigned tried = 0;
	char name[128];
	char kind[32];

	ck_assert_ptr_nonnull(census);
	while (fscanf(census, "%127s %*s %31s", name, kind) == 2) {
		struct rk_buf code = {0};

		rk_buf_printf(&code, "%s", PROLOGUE);
		if (add_use(&code, name, kind)) {
			rk_buf_printf(&code, EPILOGUE);
			if (run_kernel(&trial, rk_buf_text(&code)) != ending_of(name))
				rk_buf_printf(&failures, "%s: %s\n", name, trial.fault.message);
			tried++;
		}
		rk_buf_free(&code);
	}
	fclose(census);
	ck_assert_msg(!failures.size, "%.1500s", rk_buf_text(&failures));
	ck_assert_uint_ge(tried, 560);
}
END_TEST

void add_census(SRunner *runner)
{
	TCase *tests = new_suite(runner, "census");

	if (access(CENSUS, R_OK) == 0)
		tcase_add_test(tests, every_row_runs);
	else
		printf("census: it is not tried, since there is no " CENSUS "\n");
}
