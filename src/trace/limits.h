/* The most that a trace may hold. Each is far above real use, and doc/limits.md states it. */
#ifndef RK_TRACE_LIMITS_H
#define RK_TRACE_LIMITS_H

#include "base/util.h"

/* No card has this much. */
#define RK_MAX_BUFFER_SIZE (1024 * RK_GIB)
#define RK_MAX_IMAGE_SIZE (2 * RK_GIB)
#define RK_MAX_RECORD_SIZE (64 * RK_MIB)
/* How many times its stored size a record may unpack to, if it is larger than a chunk. */
#define RK_MAX_EXPANSION 256

/* The items of a list. A kernel's parameters have at most 32,764 bytes. */
#define RK_MAX_PARAMETERS 32768
#define RK_MAX_VIEWS 8192
#define RK_MAX_BUFFERS 131072
#define RK_MAX_TENSORS 65536
#define RK_MAX_OTHER_ITEMS 262144

/* Of all the records of a kind together, since those are loaded whole. */
#define RK_MAX_FACTS (1 << 20)
#define RK_MAX_JOURNAL_BYTES RK_GIB

/* For one step that is run again, whatever the trace says of its duration. */
#define RK_MOST_SECONDS 3600

#endif
