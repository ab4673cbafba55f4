/* Instructions that move fragments: wmma.load, wmma.store, ldmatrix, stmatrix and movmatrix. */
#include "cpu/exec/fragment.h"

#define MAX_MATRIX_BYTES 1024
/* CUDA asks for lines that start at a multiple of this. */
#define LINE_ALIGNMENT 16
#define TILE_SIDE 8
#define TILE_LINE_BYTES (TILE_SIDE * sizeof(uint16_t))

/* wmma. The first source is the address, and the last perhaps a stride. */

static bool is_uniform(const struct rk_warp *warp, rk_ref ref)
{
	uint64_t first = rk_get(warp, ref, 0);
	uint64_t differences = 0;

	FOR_ALL_LANES(lane)
		differences |= rk_get(warp, ref, lane) ^ first;
	return !differences;
}

/* Copies the matrix between memory and `bytes`, where its lines have no gaps. */
static bool transfer(struct rk_warp *warp, const struct rk_op *op, uint8_t *bytes, bool stores)
{
	const struct rk_fragment *f = op->details;
	const rk_ref *sources = op->listed->sources;
	rk_ref stride = sources[1 + (stores ? f->registers : 0)];
	unsigned length = f->by_columns ? f->rows : f->columns;
	unsigned line_bytes = length * f->element->bits / 8;
	unsigned piece = RK_MIN(line_bytes, LINE_ALIGNMENT);
	uint64_t pitch = (stride ? rk_get(warp, stride, 0) : length) * f->element->bits / 8;
	uint64_t line = rk_get(warp, sources[0], 0) + op->offset;

	if (!is_uniform(warp, sources[0]) || (stride && !is_uniform(warp, stride))) {
		rk_fault(warp, op, 0, RK_GRID_TRAP,
			 "has another address or stride than other lanes of its warp");
		return false;
	}
	for (unsigned i = 0; i < f->rows * f->columns / length; i++, line += pitch)
		for (unsigned at = 0; at < line_bytes; at += piece, bytes += piece) {
			uint8_t *host = rk_translate(warp, op, 0, op->space, line + at, piece,
						     stores ? "writes" : "reads");

			if (!host)
				return false;
			memcpy(stores ? host : bytes, stores ? bytes : host, piece);
		}
	return true;
}

static void run_load_fragment(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	const struct rk_fragment *f = op->details;
	unsigned bits = f->element->bits;
	uint64_t kept = rk_low_bits(bits);
	uint64_t words[MAX_MATRIX_BYTES / sizeof(uint64_t)] = {0};
	uint64_t cells[MAX_FACTOR_CELLS];

	if (!rk_has_whole_warp(warp, op, mask) || !transfer(warp, op, (uint8_t *)words, false))
		return;
	for (unsigned i = 0; i < f->rows * f->columns; i++)
		cells[i] = words[i * bits / 64] >> i * bits % 64 & kept;
	rk_fragment_write(warp, f, op->listed->results, cells);
}

static void run_store_fragment(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	const struct rk_fragment *f = op->details;
	unsigned bits = f->element->bits;
	uint64_t words[MAX_MATRIX_BYTES / sizeof(uint64_t)] = {0};
	uint64_t cells[MAX_CELLS];

	if (!rk_has_whole_warp(warp, op, mask))
		return;
	rk_fragment_read(cells, warp, f, op->listed->sources + 1);
	for (unsigned i = 0; i < f->rows * f->columns; i++)
		words[i * bits / 64] |= cells[i] << i * bits % 64;
	transfer(warp, op, (uint8_t *)words, true);
}

static const struct rk_product_kind *kind_with(const struct rk_fragment *f, const struct rk_op *op)
{
	for (const struct rk_product_kind *kind = rk_wmma_kinds; kind->shapes; kind++)
		if (rk_op_has(op, kind->shapes) &&
		    rk_element_in(f->element, f->role == MATRIX_C ? kind->sums : kind->factors))
			return kind;
	return NULL;
}

static bool refine_wmma(struct rk_opcode *opcode, struct rk_arena *arena)
{
	struct rk_fragment *f = rk_arena_alloc(arena, 1, sizeof *f);
	struct rk_op *op = &opcode->op;
	bool stores = op->run == run_store_fragment;
	int role = stores ? MATRIX_C : rk_op_choice(op, "a b c");
	const struct rk_product_kind *kind;
	struct rk_matrix_words words;

	if (!f || role < 0 || !rk_read_matrix_words(&words, op->opcode) ||
	    words.layout_count != 1 || words.element_count != 1)
		return false;
	*f = (struct rk_fragment){words.elements[0], role, words.by_columns[0], true};
	/* Elements of less than a byte must follow each other along k. */
	if (f->element->bits < 8 && f->by_columns != (role == MATRIX_B))
		return false;
	if (!(kind = kind_with(f, op)) || !rk_fragment_lay_out(f, words.shape, arena))
		return false;
	op->details = f;
	opcode->min_arch = kind->min_arch;
	opcode->lengths[stores] = f->registers;
	if (f->element->bits == 64)
		opcode->operands = stores ? "=aD?r" : "D=a?r";
	else if (stores && op->type == RK_PTX_F32)
		opcode->operands = "=aF?r";
	return true;
}

/*
 * Tiles of 8 by 8 halves. A register of a warp is such a tile, with a line in each four lanes. In
 * memory, the lines of the tiles are where the lanes point, the first at lane 0.
 */

struct tile {
	uint16_t lines[TILE_SIDE][TILE_SIDE];
};

static struct tile transposed(const struct tile *tile)
{
	struct tile turned;

	for (unsigned i = 0; i < TILE_SIDE; i++)
		for (unsigned j = 0; j < TILE_SIDE; j++)
			turned.lines[i][j] = tile->lines[j][i];
	return turned;
}

static bool find_lines(uint8_t *hosts[LANES], struct rk_warp *warp, const struct rk_op *op,
		       rk_mask mask, unsigned tiles, const char *verb)
{
	return rk_has_whole_warp(warp, op, mask) &&
	       rk_translate_all(hosts, warp, op, rk_low_bits(tiles * TILE_SIDE), TILE_LINE_BYTES,
				verb);
}

static void run_load_tiles(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	const bool *transposes = op->details;
	uint8_t *hosts[LANES];

	if (!find_lines(hosts, warp, op, mask, op->result_count, "reads"))
		return;
	for (unsigned i = 0; i < op->result_count; i++) {
		struct tile tile;

		for (unsigned line = 0; line < TILE_SIDE; line++)
			memcpy(tile.lines[line], hosts[i * TILE_SIDE + line], TILE_LINE_BYTES);
		if (*transposes)
			tile = transposed(&tile);
		memcpy(rk_row(warp, op->results[i]), &tile, sizeof tile);
	}
}

static void run_store_tiles(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	const bool *transposes = op->details;
	unsigned count = op->source_count - 1;
	uint8_t *hosts[LANES];

	if (!find_lines(hosts, warp, op, mask, count, "writes"))
		return;
	for (unsigned i = 0; i < count; i++) {
		const struct tile *held = rk_row(warp, op->sources[i + 1]);
		struct tile tile = *transposes ? transposed(held) : *held;

		for (unsigned line = 0; line < TILE_SIDE; line++)
			memcpy(hosts[i * TILE_SIDE + line], tile.lines[line], TILE_LINE_BYTES);
	}
}

static void run_transpose(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	struct tile tile = transposed(rk_row(warp, op->sources[0]));

	if (rk_has_whole_warp(warp, op, mask))
		memcpy(rk_row(warp, op->results[0]), &tile, sizeof tile);
}

static bool refine_tiles(struct rk_opcode *opcode, struct rk_arena *arena)
{
	bool transposes = rk_op_has(&opcode->op, "trans");
	int doublings = rk_op_choice(&opcode->op, "x1 x2 x4");

	if (doublings < 0)
		return false;
	opcode->lengths[opcode->op.run == run_store_tiles] = 1 << doublings;
	return (opcode->op.details = rk_arena_copy(arena, &transposes, sizeof transposes));
}

#define WMMA_WORDS WMMA_SHAPES ELEMENT_WORDS "aligned row col global shared shared::cta"
#define TILE_WORDS "x1 x2 x4 trans shared shared::cta"
#define ANY_TYPE UINT32_MAX

const struct rk_form rk_fragment_forms[] = {
	{"wmma.load.sync", "a b c " WMMA_WORDS, ANY_TYPE, "R=a?r", NULL, run_load_fragment,
	 .flags = FORM_LISTED | FORM_WHOLE_WARP, refine_wmma},
	{"wmma.store.d.sync", WMMA_WORDS, ANY_TYPE, "=aR?r", NULL, run_store_fragment,
	 .flags = FORM_LISTED | FORM_WHOLE_WARP, refine_wmma},
	{"ldmatrix.sync.aligned.m8n8", TILE_WORDS, TYPE(B16), "R=a", NULL, run_load_tiles,
	 .min_arch = 75, FORM_WHOLE_WARP, refine_tiles},
	{"stmatrix.sync.aligned.m8n8", TILE_WORDS, TYPE(B16), "=aR", NULL, run_store_tiles,
	 .min_arch = 90, FORM_WHOLE_WARP, refine_tiles},
	{"movmatrix.sync.aligned.m8n8.trans", "", TYPE(B16), "r=r", NULL, run_transpose,
	 .min_arch = 75, FORM_WHOLE_WARP},
	{0},
};
