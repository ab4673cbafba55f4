/* Runs a grid's blocks on several cores, with the very results that one core gives. */
#ifndef RK_EXEC_TEAM_H
#define RK_EXEC_TEAM_H

#include "cpu/exec/machine.h"

/*
 * Runs the next blocks in the grid's order to their ends. No block may be resident. After false,
 * nothing has happened, and the caller runs the next block itself.
 */
bool rk_run_as_team(struct rk_grid *grid);
void rk_team_free(struct rk_team *team);

#endif
