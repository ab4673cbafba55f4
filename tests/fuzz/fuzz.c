#include "tests/fuzz/fuzz.h"

#include "base/io.h"
#include "base/text.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define AS_ROW(name, mutate) {#name, fuzz_##name, mutate},

const struct fuzz_target *fuzz_target_named(const char *name)
{
	static const struct fuzz_target targets[] = {FUZZ_TARGETS(AS_ROW)};

	for (size_t i = 0; i < RK_COUNT(targets); i++)
		if (rk_streq(targets[i].name, name))
			return &targets[i];
	return NULL;
}

const char *fuzz_file(const uint8_t *data, size_t size)
{
	static struct rk_path path;
	static int fd = -1;

	if (fd >= 0)
		close(fd);
	fd = memfd_create("input", MFD_CLOEXEC);
	if (fd < 0 || !rk_write_all(fd, data, size))
		abort();
	path = rk_path_of("/proc/self/fd/%d", fd);
	return path.text;
}
