/* The switches that make instructions compute something else than the PTX says. */
#ifndef RK_EXEC_VARIATION_H
#define RK_EXEC_VARIATION_H

#include "cpu/exec/form.h"

/* Changes an opcode that has been matched. Check the arena afterwards. */
void rk_vary(struct rk_opcode *opcode, const struct rk_switches *switches, struct rk_arena *arena);

#endif
