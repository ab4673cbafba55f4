/* The kernels of another build, which `replay --code` runs in place of the recorded ones. */
#ifndef RK_ENGINE_BUILD_H
#define RK_ENGINE_BUILD_H

#include "compare/catalog.h"

#define RK_OTHER_PARAMETERS \
	"its parameters have changed in the build, so the recorded ones do not fit"

/* A zeroed one is empty. */
struct rk_build {
	RK_VEC(struct rk_stored_image *) images;
	struct rk_map places;  /* by stable name, and by the function's own name */
	struct rk_map matches; /* by the recorded image and symbol */
	struct rk_map parts;   /* by an image that may have been linked from them */
	RK_VEC(struct rk_known_kernel *) kernels;
	struct rk_arena arena;
};

/* What the build has for a recorded kernel. */
struct rk_substitute {
	const struct rk_known_kernel *kernel; /* NULL when it has none */
	const char *why_none;
	struct rk_kernel record;
	struct rk_kernel_info info;
};

/* Takes an executable, a shared library, an object, a fatbin, a cubin or PTX. */
int rk_build_add(struct rk_build *build, const char *path, struct rk_error *err);
/* Takes a fatbin, a cubin or PTX, and copies it. */
int rk_build_add_image(struct rk_build *build, const uint8_t *data, size_t size,
		       struct rk_error *err);
/* The build owns the result. */
int rk_find_substitute(const struct rk_substitute **out, struct rk_build *build,
		       const struct rk_known_kernel *recorded, struct rk_error *err);
void rk_build_free(struct rk_build *build);

#endif
