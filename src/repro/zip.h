/* A reproducer's zip. One that is read comes from a stranger, and is never unpacked by name. */
#ifndef RK_REPRO_ZIP_H
#define RK_REPRO_ZIP_H

#include "trace/reader.h"

#include <zip.h>

struct rk_zip {
	zip_t *archive;
	const char *path;
};

/* A file to be packed: a text, or else a trace. */
struct rk_zip_member {
	const char *name;
	const char *text;
	const struct rk_trace *trace;
};

/* By its first bytes. */
bool rk_is_zip(const char *path);

/* Refuses one that would harm whoever unpacks it. Close it even after an error. */
int rk_zip_open(struct rk_zip *zip, const char *path, struct rk_error *err);
/* Unpacks a member into a temporary file, and returns the descriptor. */
int rk_zip_extract(const struct rk_zip *zip, const char *name, struct rk_error *err);
void rk_zip_close(struct rk_zip *zip);

int rk_zip_write(const char *path, const struct rk_zip_member *members, size_t count,
		 struct rk_error *err);

#endif
