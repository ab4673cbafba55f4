/* The few environment variables that rekern reads of a program. No other ever reaches a trace. */
#ifndef RK_BASE_ENVIRONMENT_H
#define RK_BASE_ENVIRONMENT_H

#define RK_NO_RANK (-1)

struct rk_rank {
	int rank;
	int ranks; /* 0 when unknown */
};

/* As torchrun, an MPI or Slurm's srun has told this process. */
struct rk_rank rk_own_rank(void);

/* Those that can change a result, or which code runs. It ends with NULL. */
extern const char *const rk_numeric_variables[];

#endif
