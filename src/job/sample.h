/* One reading of the host, a thread or a GPU. All numbers here go to disk. */
#ifndef RK_JOB_SAMPLE_H
#define RK_JOB_SAMPLE_H

#include "base/buf.h"
#include "base/map.h"
#include "trace/journal.h"

#define RK_SAMPLE_VALUES 16
#define RK_MOST_SAMPLES 131072

enum rk_sample_subject {
	RK_OF_HOST = 0,
	RK_OF_THREAD = 1, /* its values are the host's first two */
	RK_OF_GPU = 2,
	RK_OF_NVML = 3, /* no values: it only says that NVML has started */
};

/* Amounts over the sample's span, for all of the job's processes. Times are in microseconds. */
enum rk_host_value {
	RK_HOST_CPU_TIME,
	RK_HOST_QUEUE_TIME, /* ready to run, but with no core */
	RK_HOST_IO_TIME,    /* the span, if some thread is in an uninterruptible wait at its end */
	RK_HOST_READ_BYTES, /* from storage */
	RK_HOST_MAJOR_FAULTS,
	RK_HOST_SWAPPED_PAGES, /* read from swap, on the whole machine */
	RK_HOST_PERIODS,       /* of the cgroup's quota */
	RK_HOST_THROTTLED_PERIODS,
	/* From here on they are levels. */
	RK_HOST_CORES,
	RK_HOST_QUOTA, /* in thousandths of a core */
};

/* Levels at the sample's time. Clocks are in MHz, power in mW and memory in MiB. */
enum rk_gpu_value {
	RK_GPU_SM_CLOCK,
	RK_GPU_MAX_SM_CLOCK,
	RK_GPU_MEMORY_CLOCK,
	RK_GPU_MAX_MEMORY_CLOCK,
	RK_GPU_TEMPERATURE,
	RK_GPU_POWER,
	RK_GPU_POWER_LIMIT,
	RK_GPU_REASONS, /* NVML's bits */
	RK_GPU_UTILIZATION,
	RK_GPU_USED_MEMORY,
	RK_GPU_TOTAL_MEMORY,
	RK_GPU_LINK_GENERATION,
	RK_GPU_MAX_LINK_GENERATION,
	RK_GPU_LINK_WIDTH,
	RK_GPU_MAX_LINK_WIDTH,
	RK_GPU_OTHER_PROCESSES,
};

struct rk_sample {
	uint64_t time; /* as in an event */
	uint64_t span; /* the nanoseconds before that, which its amounts cover */
	uint32_t subject;
	uint32_t id;	/* of the thread or the GPU */
	uint32_t known; /* a bit for each value that was read */
	uint64_t values[RK_SAMPLE_VALUES];
};

static inline bool rk_sample_has(const struct rk_sample *sample, unsigned which)
{
	return sample->known >> which & 1;
}

static inline void rk_sample_set(struct rk_sample *sample, unsigned which, uint64_t value)
{
	sample->known |= 1U << which;
	sample->values[which] = value;
}

/* Each subject's samples are in the order of time. A zeroed one is empty. */
struct rk_samples {
	RK_VEC(struct rk_sample) list;
	uint64_t grain;	      /* a subject has one sample for so many nanoseconds; 0 for all */
	struct rk_map latest; /* of each subject: its index plus one */
};

/*
 * At RK_MOST_SAMPLES the grain grows: amounts add up, and of levels the last reading stays. False
 * when out of memory.
 */
bool rk_samples_add(struct rk_samples *samples, const struct rk_sample *sample);
void rk_samples_free(struct rk_samples *samples);

/* Appends it as an entry. False when out of memory. */
bool rk_pack_sample(struct rk_journal *journal, const struct rk_sample *sample);
/* False when the entry is damaged. */
bool rk_unpack_sample(struct rk_sample *sample, const struct rk_entry *entry);

#endif
