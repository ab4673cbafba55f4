/* Who is asking. That tells a program's seed from the entropy of TLS, MPI or mktemp. */
#include "record/host/host.h"

#include <errno.h>
#include <link.h>
#include <sys/auxv.h>
#include <unistd.h>
#include <unwind.h>

#define KIND_BITS 3
#define MAX_FRAMES 64

/* clang-format off */
static const char *const wrappers[] = {"libstdc++", "libc++", "libasan", "libtsan", "libgfortran", NULL};
static const char *const system_folders[] = {"/bin/", "/sbin/", "/lib/", "/lib64/", "/usr/bin/", "/usr/sbin/",
					     "/usr/lib", NULL};
/* These also come with conda environments and wheels. */
static const char *const system_libraries[] = {
	"libcrypto", "libssl", "libgnutls", "libgcrypt", "libnettle", "libnss", "libfreebl",
	"libsodium", "libmbed", "libwolfssl", "libkrb5", "libk5crypto", "libgssapi", "libuuid",
	"libssh", "libcurl", "libcares", "libexpat", "libsqlite", "libzmq", "libgrpc", "libglib",
	"cygrpc", "_rust", "_ssl", "_hashlib", "_sodium", "_uuid", "pyexpat",
	"librekern", "libcuda", "libcublas", "libcudnn", "libcufft", "libcupti", "libcurand",
	"libcusolver", "libcusparse", "libnv", "libnccl", "libgloo", "libmpi", "libopen-", "libpmi",
	"mca_", "libucp", "libucs", "libuct", "libfabric", "libevent", "libhwloc", "libgomp",
	"libiomp", "libomp", "libtcmalloc", "libjemalloc", "libc.so", NULL};
static const char *const system_programs[] = {
	"bash", "curl", "date", "git", "gpg", "mktemp", "mpiexec", "mpirun", "openssl", "orted",
	"prte", "prterun", "sh", "srun", "ssh", "ssh-keygen", "uuidgen", NULL};
/* clang-format on */

struct search {
	uintptr_t address;
	const char *path;
};

static int find_object(struct dl_phdr_info *object, size_t size, void *data)
{
	struct search *search = data;

	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *part = &object->dlpi_phdr[i];

		if (part->p_type == PT_LOAD &&
		    search->address - object->dlpi_addr - part->p_vaddr < part->p_memsz) {
			search->path = object->dlpi_name;
			return 1;
		}
	}
	return 0;
}

/* dladdr would wait for every constructor that is running, and one may be waiting for our lock. */
const char *rk_file_at(uintptr_t address)
{
	struct search search = {address};

	dl_iterate_phdr(find_object, &search);
	return search.path;
}

static bool starts_with_any(const char *text, const char *const *starts)
{
	for (; *starts; starts++)
		if (rk_starts_with(text, *starts))
			return true;
	return false;
}

static bool is_system_program(const char *name)
{
	for (const char *const *each = system_programs; *each; each++)
		if (rk_streq(name, *each))
			return true;
	return false;
}

static enum rk_caller_kind kind_of(const char *path, bool is_library)
{
	const char *name = basename(path);

	if (starts_with_any(name, wrappers))
		return RK_CALLER_WRAPPER;
	if (rk_starts_with(name, is_library ? "libpython" : "python") ||
	    strstr(path, "/lib-dynload/"))
		return RK_CALLER_PYTHON;
	if (strstr(path, "/numpy/random/"))
		return RK_CALLER_NUMPY;
	if ((is_library ? starts_with_any(name, system_libraries) : is_system_program(name)) ||
	    (starts_with_any(path, system_folders) && !strstr(path, "-packages/")))
		return RK_CALLER_SYSTEM;
	return RK_CALLER_PROGRAM;
}

/* The kind, below a hash of the name. A script's own name would hide its interpreter's. */
static uint64_t describe(uintptr_t address)
{
	const char *path = rk_file_at(address);
	char program[PATH_MAX / 4] = "";
	const char *name;

	if (!path)
		return RK_CALLER_SYSTEM;
	if (!path[0]) {
		int before = errno;

		if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
			errno = before;
		return kind_of(program, false);
	}
	name = basename(path);
	return rk_hash_bytes(name, strcspn(name, ".")).low << KIND_BITS | kind_of(path, true);
}

static struct rk_caller caller_at(uintptr_t address)
{
	atomic_uint_least64_t *known = rk_host_cell(address);
	uint64_t description = known && *known ? *known : describe(address);

	if (known)
		*known = description;
	return (struct rk_caller){description & rk_low_bits(KIND_BITS), description >> KIND_BITS,
				  address};
}

/* Looks for the first frame of another kind, after a run of frames of the kind `passed`. */
struct climb {
	enum rk_caller_kind passed;
	bool has_met;
	unsigned frames;
	struct rk_caller found;
};

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *data)
{
	struct climb *climb = data;
	struct rk_caller caller = caller_at(_Unwind_GetIP(frame));

	if (caller.kind == climb->passed) {
		climb->has_met = true;
	} else if (climb->has_met) {
		climb->found = caller;
		return _URC_END_OF_STACK;
	}
	return ++climb->frames < MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static struct rk_caller caller_beyond(enum rk_caller_kind passed)
{
	struct climb climb = {passed, .found = {RK_CALLER_SYSTEM}};

	_Unwind_Backtrace(visit_frame, &climb);
	return climb.found;
}

struct rk_caller rk_find_caller(const void *return_address)
{
	struct rk_caller caller = caller_at((uintptr_t)return_address);

	return caller.kind == RK_CALLER_WRAPPER ? caller_beyond(RK_CALLER_WRAPPER) : caller;
}

bool rk_numpy_is_seeding(void)
{
	return caller_beyond(RK_CALLER_PYTHON).kind == RK_CALLER_NUMPY;
}

/* The loader is smaller than this, and nothing but the stack and the vDSO lies right above it. */
bool rk_is_in_loader(uintptr_t address)
{
	return address - getauxval(AT_BASE) < 256 * RK_KIB;
}

static int note_library(struct dl_phdr_info *object, size_t size, void *data)
{
	static unsigned long long known_loads;
	bool *is_first = data;
	atomic_uint_least64_t *noted;

	if (*is_first && object->dlpi_adds == known_loads)
		return 1;
	*is_first = false;
	known_loads = object->dlpi_adds;
	if (!rk_starts_with(basename(object->dlpi_name), "libcu") &&
	    !rk_starts_with(basename(object->dlpi_name), "libn"))
		return 0;
	noted = rk_host_cell(rk_hash_text(object->dlpi_name).low);
	if (noted && !atomic_exchange(noted, true))
		rk_host_note((struct rk_entry){RK_ENTRY_LIBRARY, .name = object->dlpi_name});
	return 0;
}

void rk_note_libraries(void)
{
	dl_iterate_phdr(note_library, &(bool){true});
}
