#include "job/trace_samples.h"

#include "trace/reader.h"

#include <dlfcn.h>
#include <stdio.h>

#define DRIVER_SECONDS 30

/* These decide which GPU has which number. The command may have set them for itself. */
static const char *const variables[] = {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"};

struct question {
	const struct rk_target *target;
	const char *values[RK_COUNT(variables)];
};

static void spell_uuid(char *text, const CUuuid *uuid)
{
	text = stpcpy(text, "GPU");
	for (size_t i = 0; i < sizeof uuid->bytes; i++) {
		bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);

		text += sprintf(text, "%s%02x", starts_group ? "-" : "", (uint8_t)uuid->bytes[i]);
	}
}

static bool ask_uuid(CUuuid *uuid, void *driver, const char *name, CUdevice device)
{
	CUresult (*call)(CUuuid *, CUdevice) = dlsym(driver, name);

	return call && call(uuid, device) == CUDA_SUCCESS;
}

/* For a part of a GPU under MIG, the older call gives the whole card, which is what NVML lists. */
static void list_uuids(struct rk_gpu_view *view, void *driver)
{
	CUresult (*start)(unsigned) = dlsym(driver, "cuInit");
	CUresult (*get_device)(CUdevice *, int) = dlsym(driver, "cuDeviceGet");
	CUdevice device;
	CUuuid uuid;

	if (!start || !get_device || start(0))
		return;
	for (int i = 0; i < RK_MAX_GPUS && !get_device(&device, i); i++)
		if (ask_uuid(&uuid, driver, "cuDeviceGetUuid", device) ||
		    ask_uuid(&uuid, driver, "cuDeviceGetUuid_v2", device))
			spell_uuid(view->uuids[i], &uuid);
}

static void answer(int socket, void *data)
{
	const struct question *q = data;
	struct rk_gpu_view view = {0};
	void *driver;

	for (size_t i = 0; i < RK_COUNT(variables); i++) {
		if (q->values[i])
			setenv(variables[i], q->values[i], true);
		else
			unsetenv(variables[i]);
	}
	if (q->target->spec.is_cpu)
		setenv(RK_CPU_DEVICE_VARIABLE, rk_device_spec_name(&q->target->spec).text, true);
	if ((driver = dlopen(q->target->driver.text, RTLD_NOW)))
		list_uuids(&view, driver);
	rk_send(socket, view.uuids, sizeof view.uuids);
}

static void find_view(struct rk_gpu_view *view, const struct rk_trace *trace,
		      const struct rk_target *target)
{
	struct question question = {target};
	uint64_t key = 0;
	struct rk_child child;

	for (size_t i = 0; i < RK_COUNT(variables); i++) {
		const char *value =
			rk_trace_fact(trace, rk_path_of("variable %s", variables[i]).text);

		question.values[i] = value;
		key = rk_mix(key, value ? rk_hash_text(value).low : 0);
	}
	if (view->is_known && view->variables == key)
		return;
	*view = (struct rk_gpu_view){true, key};
	if (rk_child_start(&child, answer, &question, NULL) < 0)
		return;
	if (rk_receive(child.socket, view->uuids, sizeof view->uuids, DRIVER_SECONDS) < 0)
		memset(view->uuids, 0, sizeof view->uuids);
	rk_end_reader(&child);
}

static bool has_read_gpus(const struct rk_sampler *sampler)
{
	for (unsigned i = 0; i < RK_MAX_GPUS; i++)
		if (sampler->gpus[i].uuid[0])
			return true;
	return false;
}

/* Sets for each of NVML's GPUs its number in the trace plus one, or leaves it 0. */
static void match_gpus(unsigned *numbers, const struct rk_sampler *sampler, const char *path,
		       const struct rk_target *target, struct rk_gpu_view *view)
{
	const struct rk_device_info *device;
	struct rk_trace *trace;

	if (!has_read_gpus(sampler) || rk_trace_open(&trace, path, NULL) < 0)
		return;
	for (unsigned number = 0; number < RK_MAX_GPUS; number++) {
		if (rk_trace_device(&device, trace, number, NULL) < 0)
			continue;
		find_view(view, trace, target);
		for (unsigned i = 0; view->uuids[number][0] && i < RK_MAX_GPUS; i++)
			if (rk_streq(sampler->gpus[i].uuid, view->uuids[number]))
				numbers[i] = number + 1;
	}
	rk_trace_free(trace);
}

bool rk_pick_samples(struct rk_journal *journal, const struct rk_sampler *sampler, const char *path,
		     const struct rk_target *target, struct rk_gpu_view *view)
{
	unsigned numbers[RK_MAX_GPUS] = {0};

	match_gpus(numbers, sampler, path, target, view);
	RK_EACH(taken, &sampler->samples.list) {
		struct rk_sample sample = *taken;

		if (sample.subject == RK_OF_GPU) {
			if (!numbers[sample.id])
				continue;
			sample.id = numbers[sample.id] - 1;
		}
		if (!rk_pack_sample(journal, &sample))
			return false;
	}
	return true;
}
