#include "cpu/exec/fragment.h"

static const struct rk_element elements[] = {
	{"b1", 1},
	{"u4", 4},
	{"s4", 4, true},
	{"u8", 8},
	{"s8", 8, true},
	{"s32", 32, true},
	{"e4m3", 8, .format = {4, 3}},
	{"e5m2", 8, .format = {5, 2}},
	{"f16", 16, .format = {5, 10}},
	{"bf16", 16, .format = {8, 7}},
	{"tf32", 32, .format = {8, 10}},
	{"f32", 32, .format = {8, 23}},
	{"f64", 64, .format = {11, 52}},
};

const struct rk_product_kind rk_mma_kinds[] = {
	{"m8n8k4", "f16", "f16 f32", 70},
	{"m16n8k8", "f16", "f16 f32", 75},
	{"m16n8k16", "f16", "f16 f32", 80},
	{"m16n8k8 m16n8k16", "bf16", "f32", 80},
	{"m16n8k4 m16n8k8", "tf32", "f32", 80},
	{"m16n8k16 m16n8k32", "e4m3 e5m2", "f16 f32", 89},
	{"m8n8k4", "f64", "f64", 80},
	{"m16n8k4 m16n8k8 m16n8k16", "f64", "f64", 90},
	{"m8n8k16", "s8 u8", "s32", 75},
	{"m16n8k16 m16n8k32", "s8 u8", "s32", 80},
	{"m8n8k32", "s4 u4", "s32", 75},
	{"m16n8k32 m16n8k64", "s4 u4", "s32", 80},
	{"m8n8k128", "b1", "s32", 75},
	{"m16n8k128 m16n8k256", "b1", "s32", 80},
	{0},
};

const struct rk_product_kind rk_wmma_kinds[] = {
	{"m16n16k16 m8n32k16 m32n8k16", "f16", "f16 f32", 70},
	{"m16n16k16 m8n32k16 m32n8k16", "bf16", "f32", 80},
	{"m16n16k16 m8n32k16 m32n8k16", "s8 u8", "s32", 72},
	{"m16n16k8", "tf32", "f32", 80},
	{"m8n8k4", "f64", "f64", 80},
	{"m8n8k32", "s4 u4", "s32", 75},
	{"m8n8k128", "b1", "s32", 75},
	{0},
};

const struct rk_element *rk_element_named(const char *name, size_t length)
{
	for (size_t i = 0; i < RK_COUNT(elements); i++)
		if (rk_word_in(elements[i].name, ' ', name, length))
			return &elements[i];
	return NULL;
}

bool rk_element_in(const struct rk_element *element, const char *names)
{
	return rk_word_in(names, ' ', element->name, strlen(element->name));
}

/* The form has checked that the word is like m16n8k8. */
static struct rk_shape shape_named(const char *word)
{
	return (struct rk_shape){strtoul(word + 1, NULL, 10),
				 strtoul(strchr(word, 'n') + 1, NULL, 10),
				 strtoul(strchr(word, 'k') + 1, NULL, 10)};
}

static bool read_word(struct rk_matrix_words *words, const char *word, size_t length)
{
	const struct rk_element *element = rk_element_named(word, length);

	if (element) {
		if (words->element_count == RK_COUNT(words->elements))
			return false;
		words->elements[words->element_count++] = element;
	} else if (rk_word_in("row col", ' ', word, length)) {
		if (words->layout_count == RK_COUNT(words->by_columns))
			return false;
		words->by_columns[words->layout_count++] = word[0] == 'c';
	} else if (word[0] == 'm' && word[1] != 'm') {
		if (words->shape.m)
			return false;
		words->shape = shape_named(word);
	}
	return true;
}

bool rk_read_matrix_words(struct rk_matrix_words *words, const char *opcode)
{
	*words = (struct rk_matrix_words){0};
	for (const char *dot = strchr(opcode, '.'); dot; dot = strchr(dot + 1, '.'))
		if (!read_word(words, dot + 1, strcspn(dot + 1, ".")))
			return false;
	return true;
}

/* Layouts */

static unsigned per_register(const struct rk_fragment *fragment)
{
	return RK_MAX(32 / fragment->element->bits, 1);
}

static bool measure(struct rk_fragment *f, struct rk_shape shape, unsigned products,
		    struct rk_arena *arena)
{
	f->rows = f->role == MATRIX_B ? shape.k : shape.m;
	f->columns = f->role == MATRIX_A ? shape.k : shape.n;
	f->per_lane = products * f->rows * f->columns / LANES;
	f->registers = f->per_lane / per_register(f);
	f->places = rk_arena_alloc(arena, f->per_lane, sizeof *f->places);
	return f->places;
}

static unsigned cell_at(const struct rk_fragment *f, unsigned row, unsigned column)
{
	return f->by_columns ? column * f->rows + row : row * f->columns + column;
}

/*
 * All of the manual's layouts are made of tiles with 8 lines, in which four lanes share a line and
 * each has a run of neighbours. A line is a row, or in B a column. The tiles go across the lines
 * first, and then along them. The manual leaves wmma's layouts open, and they follow the same rule.
 */
static unsigned tiled_place(const struct rk_fragment *f, unsigned lane, unsigned index)
{
	unsigned run = f->role == MATRIX_C ? 2 : per_register(f);
	unsigned tiles_across = (f->role == MATRIX_B ? f->columns : f->rows) / 8;
	unsigned tile = index / run;
	unsigned line = tile % tiles_across * 8 + lane / 4;
	unsigned along = (tile / tiles_across * 4 + lane % 4) * run + index % run;

	return f->role == MATRIX_B ? cell_at(f, along, line) : cell_at(f, line, along);
}

bool rk_fragment_lay_out(struct rk_fragment *fragment, struct rk_shape shape,
			 struct rk_arena *arena)
{
	if (!measure(fragment, shape, 1, arena))
		return false;
	if (fragment->is_wmma && fragment->role != MATRIX_C &&
	    rk_element_in(fragment->element, "f16"))
		fragment->registers = 8;
	for (unsigned i = 0; i < fragment->per_lane; i++)
		FOR_ALL_LANES(lane)
			fragment->places[i][lane] = tiled_place(fragment, lane, i);
	return true;
}

static unsigned quad_place(const struct rk_fragment *f, bool held_by_columns, unsigned lane,
			   unsigned i)
{
	unsigned half = lane / 16 * 4;
	unsigned own = lane % 4;

	if (f->role == MATRIX_A)
		return held_by_columns ? cell_at(f, half + i, own) : cell_at(f, half + own, i);
	if (f->role == MATRIX_B)
		return held_by_columns ? cell_at(f, i, half + own) : cell_at(f, own, half + i);
	if (f->element->bits == 16)
		return cell_at(f, half + own, i);
	return cell_at(f, half + (lane & 1) + (i & 2), (i & 4) + (lane & 2) + (i & 1));
}

bool rk_fragment_lay_out_quads(struct rk_fragment *fragment, bool held_by_columns,
			       struct rk_arena *arena)
{
	if (!measure(fragment, (struct rk_shape){8, 8, 4}, QUAD_PRODUCTS, arena))
		return false;
	for (unsigned i = 0; i < fragment->per_lane; i++)
		FOR_ALL_LANES(lane)
			fragment->places[i][lane] =
				lane / 4 % QUAD_PRODUCTS * fragment->rows * fragment->columns +
				quad_place(fragment, held_by_columns, lane, i);
	return true;
}

/* Registers */

void rk_fragment_read(uint64_t *cells, const struct rk_warp *warp,
		      const struct rk_fragment *fragment, const rk_ref *registers)
{
	unsigned bits = fragment->element->bits;
	uint32_t kept = rk_low_bits(bits);

	for (unsigned i = 0; i < fragment->per_lane; i++) {
		const void *row = rk_row(warp, registers[bits == 64 ? i : i * bits / 32]);
		const uint16_t *places = fragment->places[i];
		unsigned shift = i * bits % 32;

		if (bits == 64)
			FOR_ALL_LANES(lane)
				cells[places[lane]] = ((const uint64_t *)row)[lane];
		else
			FOR_ALL_LANES(lane)
				cells[places[lane]] = ((const uint32_t *)row)[lane] >> shift & kept;
	}
}

static void write_part(void *row, const uint64_t *cells, const uint16_t *places, unsigned bits,
		       unsigned shift)
{
	if (bits == 64)
		FOR_ALL_LANES(lane)
			((uint64_t *)row)[lane] = cells[places[lane]];
	else if (shift == 0)
		FOR_ALL_LANES(lane)
			((uint32_t *)row)[lane] = cells[places[lane]];
	else
		FOR_ALL_LANES(lane)
			((uint32_t *)row)[lane] |= cells[places[lane]] << shift;
}

void rk_fragment_write(struct rk_warp *warp, const struct rk_fragment *fragment,
		       const rk_ref *registers, const uint64_t *cells)
{
	unsigned bits = fragment->element->bits;
	unsigned count = per_register(fragment);

	for (unsigned r = 0; r < fragment->registers; r++)
		for (unsigned i = 0; i < count; i++)
			write_part(rk_row(warp, registers[r]), cells,
				   fragment->places[(r * count + i) % fragment->per_lane], bits,
				   i * bits);
}

bool rk_has_whole_warp(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	if (mask != ALL_LANES)
		rk_fault(warp, op, __builtin_ctz(mask), RK_GRID_TRAP,
			 "needs all 32 lanes of its warp, and has %d", __builtin_popcount(mask));
	return mask == ALL_LANES;
}
