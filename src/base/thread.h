/* Threads of our own inside a user's process. */
#ifndef RK_BASE_THREAD_H
#define RK_BASE_THREAD_H

#include <stdbool.h>

/* The thread is detached, and takes none of the program's signals. */
bool rk_start_thread(void *(*body)(void *data), void *data);

#endif
