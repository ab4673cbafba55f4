/* Cuts a series into the flat and sloping pieces that its noise cannot explain. */
#ifndef RK_SPEED_PIECES_H
#define RK_SPEED_PIECES_H

#include "speed/series.h"

/* A longer series is judged by so many blocks. */
#define RK_MOST_BLOCKS 256
#define RK_SHORTEST_PIECE 3

struct rk_piece {
	size_t first;
	size_t end;
	double from; /* the level at its start */
	double to;   /* the same, when it is flat */
};

struct rk_pieces {
	struct rk_piece items[RK_MOST_BLOCKS / RK_SHORTEST_PIECE];
	size_t count;
};

/* The series has at least RK_SHORTEST_PIECE values. */
void rk_find_pieces(struct rk_pieces *pieces, struct rk_series series, double *scratch);

#endif
