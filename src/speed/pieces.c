/*
 * For each of a ladder of prices for a piece, dynamic programming finds the best cuts. The winner
 * among those is the one that an information criterion likes best, which lets the noise be white or
 * autoregressive.
 */
#include "speed/pieces.h"

#include "base/util.h"

#include <math.h>

#define MEDIAN_WINDOW 5
#define CLIP_DEVIATIONS 3
#define LEAST_VARIANCE 1e-7
#define LADDER_RATIO 1.6

/* In twice the log likelihood. They are tuned on the series of tests/speed/drift.c. */
#define BASE_PRICE 5.0
#define CORRELATION_PRICE 5.0
/* In pieces. It is above 1, so that in doubt a change is sudden. */
#define SLOPE_PRICE 1.1

struct blocks {
	size_t count;
	double values[RK_MOST_BLOCKS];
	/* Over the values before each index: of them, their squares, and each times its index. */
	double sums[RK_MOST_BLOCKS + 1];
	double squares[RK_MOST_BLOCKS + 1];
	double moments[RK_MOST_BLOCKS + 1];
};

static size_t block_start(struct rk_series series, size_t blocks, size_t index)
{
	return index * series.count / blocks;
}

/* Outliers are pulled towards a running median, which keeps edges where they are. */
static void make_blocks(struct blocks *blocks, struct rk_series series, double *scratch)
{
	size_t count = RK_MIN(series.count, RK_MOST_BLOCKS);
	size_t window = RK_MIN(count, MEDIAN_WINDOW);
	double levels[RK_MOST_BLOCKS];
	struct rk_series raw = {levels, count};
	double reach;

	*blocks = (struct blocks){.count = count};
	for (size_t i = 0; i < count; i++)
		levels[i] = rk_series_level(rk_series_part(series, block_start(series, count, i),
							   block_start(series, count, i + 1)),
					    scratch);
	reach = CLIP_DEVIATIONS * rk_series_noise(raw, scratch);
	for (size_t i = 0; i < count; i++) {
		size_t first = RK_MIN(i - RK_MIN(i, window / 2), count - window);
		double median =
			rk_series_median(rk_series_part(raw, first, first + window), scratch);
		double value = fmin(fmax(levels[i], median - reach), median + reach);

		blocks->values[i] = value;
		blocks->sums[i + 1] = blocks->sums[i] + value;
		blocks->squares[i + 1] = blocks->squares[i] + value * value;
		blocks->moments[i + 1] = blocks->moments[i] + value * (double)i;
	}
}

/* Returns its squared error, with the price of a slope if one is worth that. */
static double fit_piece(struct rk_piece *piece, const struct blocks *blocks, size_t first,
			size_t end, double price)
{
	double count = (double)(end - first);
	double sum = blocks->sums[end] - blocks->sums[first];
	double mean = sum / count;
	double error = blocks->squares[end] - blocks->squares[first] - sum * mean;
	double middle = (double)(first + end - 1) / 2;
	double moment = blocks->moments[end] - blocks->moments[first] - sum * middle;
	double slope = moment / (count * (count * count - 1) / 12);
	double saving = slope * moment - SLOPE_PRICE * price;
	double rise = slope * (count - 1);

	if (saving <= 0 || end - first < 2 * RK_SHORTEST_PIECE)
		rise = saving = 0;
	*piece = (struct rk_piece){first, end, mean - rise / 2, mean + rise / 2};
	return error - saving;
}

static void cut(struct rk_pieces *pieces, const struct blocks *blocks, double price)
{
	struct rk_piece last[RK_MOST_BLOCKS + 1] = {0};
	double costs[RK_MOST_BLOCKS + 1] = {0};
	size_t count = 0;

	for (size_t end = 1; end <= blocks->count; end++) {
		costs[end] = INFINITY;
		for (size_t first = 0; first + RK_SHORTEST_PIECE <= end; first++) {
			struct rk_piece piece;
			double error = fit_piece(&piece, blocks, first, end, price);

			if (costs[first] + error + price < costs[end]) {
				costs[end] = costs[first] + error + price;
				last[end] = piece;
			}
		}
	}
	for (size_t end = blocks->count; end > 0; end = last[end].first)
		count++;
	pieces->count = count;
	for (size_t end = blocks->count; end > 0; end = last[end].first)
		pieces->items[--count] = last[end];
}

static double level_at(const struct rk_piece *piece, size_t index)
{
	double share = (double)(index - piece->first) / (double)(piece->end - piece->first - 1);

	return piece->from + share * (piece->to - piece->from);
}

/* Lower is better. */
static double score(const struct rk_pieces *pieces, const struct blocks *blocks)
{
	double count = (double)blocks->count;
	double squares = LEAST_VARIANCE * count;
	double products = 0, previous = 0, terms = 0;
	double correlation, white, correlated;

	RK_EACH(piece, pieces) {
		terms += piece->from == piece->to ? 1 : 1 + SLOPE_PRICE;
		for (size_t i = piece->first; i < piece->end; i++) {
			double residual = blocks->values[i] - level_at(piece, i);

			squares += residual * residual;
			products += residual * previous;
			previous = residual;
		}
	}
	/* Taking 3 off makes up for what a fit gains by chance in a short series. */
	correlation = fmax(products / squares, 0);
	white = (count - 3) * log(squares);
	correlated = white + (count - 3) * log1p(-correlation * correlation) + CORRELATION_PRICE;
	return fmin(white, correlated) + terms * (BASE_PRICE + 2 * log(count));
}

/* The place in [first, end] where the values pass from nearer one level to nearer the other. */
static size_t find_edge(struct rk_series series, size_t first, size_t end, double before,
			double after)
{
	double cost = 0, lowest = 0;
	size_t best = first;

	for (size_t i = first; i < end; i++) {
		cost += fabs(series.values[i] - before) - fabs(series.values[i] - after);
		if (cost < lowest) {
			lowest = cost;
			best = i + 1;
		}
	}
	return best;
}

/* Turns the numbers of blocks into those of values. */
static void place_edges(struct rk_pieces *pieces, struct rk_series series, size_t blocks)
{
	for (size_t i = 1; i < pieces->count && blocks < series.count; i++) {
		struct rk_piece *piece = &pieces->items[i], *before = piece - 1;

		piece->first = find_edge(series, block_start(series, blocks, piece->first - 1),
					 block_start(series, blocks, piece->first + 1), before->to,
					 piece->from);
		before->end = piece->first;
	}
	pieces->items[pieces->count - 1].end = series.count;
}

void rk_find_pieces(struct rk_pieces *pieces, struct rk_series series, double *scratch)
{
	struct blocks blocks;
	struct rk_pieces other = {0};
	double noise, price, best = INFINITY;

	make_blocks(&blocks, series, scratch);
	noise = rk_series_noise((struct rk_series){blocks.values, blocks.count}, scratch);
	price = BASE_PRICE * fmax(noise * noise, LEAST_VARIANCE);
	do {
		double value;

		cut(&other, &blocks, price);
		if ((value = score(&other, &blocks)) < best) {
			best = value;
			*pieces = other;
		}
		price *= LADDER_RATIO;
	} while (other.count > 1 || other.items[0].from != other.items[0].to);
	place_edges(pieces, series, blocks.count);
}
