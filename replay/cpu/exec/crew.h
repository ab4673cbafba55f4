/* Threads that help the calling one with a short job. Only one thread may call at a time. */
#ifndef RK_EXEC_CREW_H
#define RK_EXEC_CREW_H

/*
 * Calls `job` as member 0, and in as many of the members from 1 to size - 1 as wake up before that
 * call returns. So member 0 must be ready to do all of the work. It returns when all have.
 */
void rk_crew_run(unsigned size, void (*job)(void *data, unsigned member), void *data);

#endif
