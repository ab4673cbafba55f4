/* Describes the machine, as facts whose names start with "system " or "library ". */
#ifndef RK_JOB_MACHINE_H
#define RK_JOB_MACHINE_H

#include "trace/event.h"

/* What cannot be found out is left out. A lack of memory shows in the arena. */

/* `driver` is the file of NVIDIA's, or NULL. */
void rk_describe_machine(struct rk_facts *facts, struct rk_arena *arena, const char *driver);
/* Does nothing for a library that is not one of CUDA's. */
void rk_describe_library(struct rk_facts *facts, struct rk_arena *arena, const char *path);
/* The libraries that the loader finds here, the compiler, and the variables of this process. */
void rk_describe_installation(struct rk_facts *facts, struct rk_arena *arena);

#endif
