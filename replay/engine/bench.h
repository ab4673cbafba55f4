/* The inside of a worker's child: one device, with the code and the memory that steps need. */
#ifndef RK_ENGINE_BENCH_H
#define RK_ENGINE_BENCH_H

#include "base/ranges.h"
#include "device/fingerprint.h"
#include "device/textures.h"
#include "engine/worker.h"

/* It lives until its process ends, and frees nothing that it keeps. */
struct rk_bench {
	int socket;
	struct rk_catalog *catalog;
	struct rk_build *build;
	bool watches;
	struct rk_probe probe; /* of the current step; it has no checks when there is none */
	bool is_timing;	       /* the current step */
	CUevent started;       /* these two are made for the first that is timed */
	CUevent ended;
	uint8_t fill;
	struct rk_driver driver;
	struct rk_device_info device;
	CUdevice ordinal;
	struct rk_fingerprinter fingerprinter;
	struct rk_map modules;
	struct rk_ranges blocks; /* of device memory, by recorded address */
	uint64_t page; /* in which addresses are asked for; 0 when the driver has no virtual memory
			*/
};

enum rk_message_kind {
	RK_MESSAGE_LAUNCHING, /* a struct rk_run follows, as far as it is known */
	RK_MESSAGE_FINISHED,
	RK_MESSAGE_PATCH, /* the chunk's bytes follow */
	RK_MESSAGE_BLOCK, /* these two are sightings. `chunk` counts blocks, or lines */
	RK_MESSAGE_LINE,
	RK_MESSAGE_HAZARD, /* a struct rk_hazard follows */
	RK_MESSAGE_TOUCH,  /* the three spans of a buffer follow */
	RK_MESSAGE_DONE,   /* a struct rk_run follows */
	RK_MESSAGE_ERROR,  /* a struct rk_error follows */
};

struct rk_message {
	enum rk_message_kind kind;
	uint32_t buffer;
	uint64_t chunk;
};

/* Sends a message, and the bytes that follow it. */
static inline bool rk_tell(const struct rk_bench *bench, struct rk_message message,
			   const void *data, size_t size)
{
	return rk_send(bench->socket, &message, sizeof message) &&
	       rk_send(bench->socket, data, size);
}

/* A variable of the build that the replay neither restores nor compares. */
static inline bool rk_is_only_read(const struct rk_buffer *buffer)
{
	return buffer->kind == RK_BUFFER_AS_LOADED && rk_hash_equal(buffer->before, buffer->after);
}

/* RK_EUNSUPPORTED and RK_EDEVICE from the functions below make the step a gap. */

/* code.c */

struct rk_loaded {
	CUmodule module;
	CUfunction function;
};

int rk_load_kernel(struct rk_loaded *loaded, struct rk_run *run, struct rk_bench *bench,
		   const struct rk_known_kernel *kernel, const struct rk_excerpt *excerpt,
		   enum rk_code_choice choice, struct rk_error *err);

/* space.c */

/* What is known to be in one buffer on the device. */
struct rk_contents {
	uint64_t address; /* as recorded */
	uint64_t size;
	uint64_t actual;
	bool has_prints;
	struct rk_hash *prints;
	struct rk_hash names[]; /* of the chunks as they are there; zero where unknown */
};

/* Where a step's buffers are. */
struct rk_placement {
	struct rk_contents **buffers;
	size_t count;
	bool moved;	/* some buffer is not at its recorded address */
	bool relocated; /* and not only a variable, whose address is the driver's choice */
	struct rk_ranges recorded; /* the buffers, by each of their two addresses */
	struct rk_ranges actual;
	RK_VEC(struct rk_contents *) variables;
};

void rk_space_start(struct rk_bench *bench);
int rk_place(struct rk_placement *placement, struct rk_bench *bench, const struct rk_event *event,
	     CUmodule module, struct rk_error *err);
void rk_placement_free(struct rk_placement *placement);

/* transfer.c */

/* Turns the recorded pointers among these bytes into actual ones. */
void rk_relocate(const struct rk_placement *placement, uint8_t *data, size_t size);
int rk_restore_inputs(struct rk_bench *bench, const struct rk_event *event,
		      const struct rk_placement *placement, struct rk_error *err);
/* Sends the chunks that differ from the recording, with pointers as they would have been there. */
int rk_send_outputs(struct rk_bench *bench, const struct rk_event *event,
		    const struct rk_placement *placement, struct rk_error *err);

/* textures.c */

struct rk_made_texture {
	uint64_t address; /* the actual one of its record */
	struct rk_texture_record record;
	uint64_t handle;
	CUarray array;
	bool owns_array;
};

/* A zeroed one is empty. */
struct rk_textures {
	struct rk_texture_calls calls;
	RK_VEC(struct rk_made_texture) made;
};

int rk_make_textures(struct rk_textures *textures, const struct rk_bench *bench,
		     const struct rk_event *event, const struct rk_placement *placement,
		     struct rk_error *err);
/* In a parameter that has been relocated, turns pointers to records into handles. */
void rk_insert_handles(const struct rk_textures *textures, uint8_t *param, size_t size);
int rk_read_surfaces(const struct rk_textures *textures, const struct rk_bench *bench,
		     struct rk_error *err);
void rk_textures_free(struct rk_textures *textures);

/* watch.c */

struct rk_watch {
	struct rk_bench *bench;
	const struct rk_event *event;
	const struct rk_placement *placement;
	struct rk_ranges focus; /* at its actual addresses */
	struct rk_map seen;
	uint64_t last_block;
};

/* These go around a launch, and send its sightings if the bench watches. */
void rk_start_watching(struct rk_watch *watch);
void rk_stop_watching(struct rk_watch *watch, const struct rk_run *run);

/* probe.c */

/* In the parent. `probe` may be NULL. */
bool rk_send_probe(int socket, const struct rk_probe *probe);
int rk_take_finding(struct rk_probe *probe, int socket, struct rk_message message);
/* In the child. The last two go around a launch. */
int rk_receive_probe(struct rk_bench *bench, const struct rk_event *event, struct rk_error *err);
int rk_start_probing(struct rk_bench *bench, const struct rk_placement *placement,
		     struct rk_error *err);
int rk_stop_probing(struct rk_bench *bench, const struct rk_placement *placement,
		    struct rk_error *err);

/* limits.c */

/* Names the limit that a refused launch is over. Leaves `out` alone when it finds none. */
void rk_find_limit(struct rk_error *out, const struct rk_bench *bench,
		   const struct rk_launch *launch, const struct rk_kernel *kernel);

/* bench.c */

/* Sends everything up to, but without, the message that says it is done. */
int rk_bench_run(struct rk_run *run, struct rk_bench *bench, const struct rk_event *event,
		 enum rk_code_choice choice, struct rk_error *err);

#endif
