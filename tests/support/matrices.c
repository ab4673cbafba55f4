#include "tests/support/matrices.h"

#define LANES RK_WARP_SIZE
/* Each matrix has a quarter of the memory. */
#define PART_WORDS (MEMORY_WORDS / 4)
#define PART_BYTES (PART_WORDS * 8)
/* The bytes from one line of a wmma matrix to the next. */
#define PITCH 256

enum {
	A,
	B,
	C,
	D
};

static struct trial trial;

unsigned element_bits(const char *type)
{
	return type[0] == 'e' ? 8 : strtoul(type + strcspn(type, "0123456789"), NULL, 10);
}

unsigned mma_product_count(const struct product *p)
{
	return p->m == 8 && rk_streq(p->types[A], "f16") ? 4 : 1;
}

static unsigned rows_of(const struct product *p, int matrix)
{
	return matrix == B ? p->k : p->m;
}

static unsigned columns_of(const struct product *p, int matrix)
{
	return matrix == A ? p->k : p->n;
}

static uint64_t *cells_of(struct matrices *m, int matrix)
{
	return (uint64_t *[]){m->a, m->b, m->c, m->d}[matrix];
}

/* Moves an element between a cell and the matrix's part of the memory. Only D comes back. */
static void exchange(uint64_t *cell, int matrix, size_t bit, unsigned bits)
{
	uint64_t *word = &trial.memory[matrix * PART_WORDS + bit / 64];

	if (matrix == D)
		*cell = *word >> bit % 64 & rk_low_bits(bits);
	else
		*word |= *cell << bit % 64;
}

static void add_list(struct rk_buf *text, int matrix, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		rk_buf_printf(text, "%sm%c%u", i ? ", " : "{", 'a' + matrix, i);
	rk_buf_printf(text, "}");
}

static void add_declarations(struct rk_buf *text, const struct product *p)
{
	rk_buf_printf(text, ".reg .b%u ma<8>, mb<8>, mc<8>, md<8>;\n",
		      RK_MAX(element_bits(p->types[A]), 32));
}

static void add_operands(struct rk_buf *text, const unsigned registers[4])
{
	add_list(text, D, registers[D]);
	for (int matrix = A; matrix <= C; matrix++) {
		rk_buf_printf(text, ", ");
		add_list(text, matrix, registers[matrix]);
	}
	rk_buf_printf(text, ";\n");
}

static void run(struct rk_buf *text)
{
	ck_assert_msg(run_kernel(&trial, rk_buf_text(text)) == RK_GRID_DONE, "%s",
		      trial.fault.message);
	rk_buf_free(text);
}

static const char *layout_name(bool by_columns)
{
	return by_columns ? "col" : "row";
}

/* mma. The places are those of the PTX manual's section 9.7.14.5. */

struct place {
	unsigned row;
	unsigned column;
};

static struct place place_in_a(unsigned bits, unsigned group, unsigned t, unsigned i)
{
	switch (bits) {
	case 1:
		return (struct place){group + (i & 32 ? 8 : 0), t * 32 + (i & 31) + (i & 64) * 2};
	case 4:
		return (struct place){group + (i & 8), t * 8 + (i & 7) + (i < 16 ? 0 : 32)};
	case 8:
		return (struct place){group + (i & 4 ? 8 : 0), t * 4 + (i & 3) + (i < 8 ? 0 : 16)};
	case 16:
		return (struct place){group + (i & 2 ? 8 : 0), t * 2 + (i & 1) + (i < 4 ? 0 : 8)};
	default:
		return (struct place){group + (i & 1 ? 8 : 0), t + (i - i % 2) * 2};
	}
}

static struct place place_in_b(unsigned bits, unsigned group, unsigned t, unsigned i)
{
	switch (bits) {
	case 1:
		return (struct place){t * 32 + (i & 31) + (i < 32 ? 0 : 128), group};
	case 4:
		return (struct place){t * 8 + (i & 7) + (i < 8 ? 0 : 32), group};
	case 8:
		return (struct place){t * 4 + (i & 3) + (i < 4 ? 0 : 16), group};
	case 16:
		return (struct place){t * 2 + (i & 1) + (i < 2 ? 0 : 8), group};
	default:
		return (struct place){t + i * 4, group};
	}
}

static struct place place_in_quad(const struct product *p, int matrix, unsigned lane, unsigned i)
{
	unsigned high = lane < 16 ? 0 : 4;

	if (matrix == A && p->by_columns[A])
		return (struct place){i + high, lane % 4};
	if (matrix == B && p->by_columns[B])
		return (struct place){i, lane % 4 + high};
	if (matrix == B)
		return (struct place){lane % 4, i + high};
	if (element_bits(p->types[matrix]) == 16)
		return (struct place){lane % 4 + high, i};
	return (struct place){(lane & 1) + (i & 2) + high, (i & 4) + (lane & 2) + (i & 1)};
}

static unsigned mma_cell(const struct product *p, int matrix, unsigned lane, unsigned i)
{
	unsigned bits = element_bits(p->types[matrix]);
	struct place place = {lane / 4 + (i < 2 ? 0 : 8), lane % 4 * 2 + (i & 1)};

	if (mma_product_count(p) > 1) {
		place = place_in_quad(p, matrix, lane, i);
		place.row += lane % 16 / 4 * rows_of(p, matrix);
	} else if (matrix <= B) {
		place = (matrix == A ? place_in_a : place_in_b)(bits, lane / 4, lane % 4, i);
	}
	return place.row * columns_of(p, matrix) + place.column;
}

/* In memory, each register of each lane has a word. Returns the number of registers. */
static unsigned exchange_fragment(struct matrices *m, const struct product *p, int matrix)
{
	unsigned bits = element_bits(p->types[matrix]);
	unsigned count = mma_product_count(p) * rows_of(p, matrix) * columns_of(p, matrix) / LANES;
	unsigned per_register = RK_MAX(32 / bits, 1);

	for (unsigned lane = 0; lane < LANES; lane++)
		for (unsigned i = 0; i < count; i++)
			exchange(&cells_of(m, matrix)[mma_cell(p, matrix, lane, i)], matrix,
				 (i / per_register * LANES + lane) * 64 + i % per_register * bits,
				 bits);
	return count / per_register;
}

void run_mma(struct matrices *m, const struct product *p, const char *device)
{
	unsigned width = RK_MAX(element_bits(p->types[A]), 32);
	bool has_choice = mma_product_count(p) > 1;
	struct rk_buf text = {0};
	unsigned registers[4];

	trial = (struct trial){device, 1, LANES};
	add_declarations(&text, p);
	rk_buf_printf(&text, "mad.wide.u32 A, tid, 8, base;\n");
	for (int matrix = A; matrix <= D; matrix++)
		registers[matrix] = exchange_fragment(m, p, matrix);
	for (int matrix = A; matrix <= C; matrix++)
		for (unsigned i = 0; i < registers[matrix]; i++)
			rk_buf_printf(&text, "ld.b%u m%c%u, [A + %u];\n", width, 'a' + matrix, i,
				      matrix * PART_BYTES + i * LANES * 8);
	rk_buf_printf(&text, "mma.sync.aligned.m%un%uk%u.%s.%s.%s.%s.%s.%s%s ", p->m, p->n, p->k,
		      layout_name(has_choice && p->by_columns[A]),
		      layout_name(!has_choice || p->by_columns[B]), p->types[D], p->types[A],
		      p->types[B], p->types[C], p->modifiers ? p->modifiers : "");
	add_operands(&text, registers);
	for (unsigned i = 0; i < registers[D]; i++)
		rk_buf_printf(&text, "st.b%u [A + %u], md%u;\n", width,
			      D * PART_BYTES + i * LANES * 8, i);
	run(&text);
	exchange_fragment(m, p, D);
}

/* wmma. C is laid out like A, and D like B. */

static void exchange_matrix(struct matrices *m, const struct product *p, int matrix)
{
	unsigned bits = element_bits(p->types[matrix]);
	unsigned columns = columns_of(p, matrix);

	for (unsigned i = 0; i < rows_of(p, matrix) * columns; i++) {
		unsigned line = p->by_columns[matrix % 2] ? i % columns : i / columns;
		unsigned along = p->by_columns[matrix % 2] ? i / columns : i % columns;

		exchange(&cells_of(m, matrix)[i], matrix, line * PITCH * 8 + along * bits, bits);
	}
}

static unsigned wmma_registers(const struct product *p, int matrix)
{
	unsigned bits = element_bits(p->types[matrix]);

	if (matrix <= B && rk_streq(p->types[matrix], "f16"))
		return 8;
	return rows_of(p, matrix) * columns_of(p, matrix) * RK_MIN(bits, 32) / 32 / LANES;
}

static void add_transfer(struct rk_buf *text, const struct product *p, int matrix)
{
	rk_buf_printf(text, "wmma.%s.%c.sync.aligned.%s.m%un%uk%u.%s ",
		      matrix == D ? "store" : "load", 'a' + matrix,
		      layout_name(p->by_columns[matrix % 2]), p->m, p->n, p->k, p->types[matrix]);
	if (matrix == D)
		rk_buf_printf(text, "[base + %u], ", matrix * PART_BYTES);
	add_list(text, matrix, wmma_registers(p, matrix));
	if (matrix != D)
		rk_buf_printf(text, ", [base + %u]", matrix * PART_BYTES);
	rk_buf_printf(text, ", %u;\n", PITCH * 8 / element_bits(p->types[matrix]));
}

void run_wmma(struct matrices *m, const struct product *p, const char *device)
{
	struct rk_buf text = {0};
	unsigned registers[4];

	trial = (struct trial){device, 1, LANES};
	add_declarations(&text, p);
	for (int matrix = A; matrix <= D; matrix++)
		registers[matrix] = wmma_registers(p, matrix);
	for (int matrix = A; matrix <= C; matrix++) {
		exchange_matrix(m, p, matrix);
		add_transfer(&text, p, matrix);
	}
	rk_buf_printf(&text, "wmma.mma.sync.aligned.%s.%s.m%un%uk%u.%s",
		      layout_name(p->by_columns[A]), layout_name(p->by_columns[B]), p->m, p->n,
		      p->k, p->types[D]);
	if (!rk_streq(p->types[A], "f16"))
		rk_buf_printf(&text, ".%s.%s", p->types[A], p->types[B]);
	rk_buf_printf(&text, ".%s%s ", p->types[C], p->modifiers ? p->modifiers : "");
	add_operands(&text, registers);
	add_transfer(&text, p, D);
	run(&text);
	exchange_matrix(m, p, D);
}
