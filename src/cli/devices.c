#include "cli/cli.h"

static struct rk_device_info info_of(const struct rk_profile *profile)
{
	struct rk_device_info info = {
		.emulated = true,
		.arch = profile->arch,
		.sms = profile->sms,
		.shared_per_block = profile->shared_per_block_kib * RK_KIB,
		.memory = profile->memory_gib * RK_GIB,
	};

	snprintf(info.name, sizeof info.name, "cpu:%s", profile->name);
	snprintf(info.card, sizeof info.card, "%s (emulated)", profile->card);
	return info;
}

static void list(json_t *json, const struct rk_device_info *info)
{
	if (json)
		json_array_append_new(json, rk_json_device(info));
	else
		printf("%-12s %-30s sm_%-4u %4u  %-8s %s\n", info->name, info->card, info->arch,
		       info->sms, rk_size_label(info->shared_per_block).text,
		       rk_size_label(info->memory).text);
}

static int run(const struct rk_args *args, struct rk_error *err)
{
	json_t *json = rk_arg(args, "json") ? json_array() : NULL;
	struct rk_gpus gpus;

	if (!json && rk_arg(args, "json"))
		return rk_no_memory(err);
	rk_find_gpus(&gpus);
	if (!json)
		printf("%-12s %-30s %-7s %4s  %-8s %s\n", "DEVICE", "CARD", "ARCH", "SMS", "SHARED",
		       "MEMORY");
	for (unsigned i = 0; i < gpus.count; i++)
		list(json, &gpus.list[i]);
	for (size_t i = 0; i < rk_profile_count; i++) {
		struct rk_device_info info = info_of(&rk_profiles[i]);

		list(json, &info);
	}
	if (json)
		return rk_json_print(
			stdout, json_pack("{si so}", "schema", RK_JSON_SCHEMA, "devices", json),
			err);
	if (!gpus.count)
		printf("\nThere is no GPU here: %s\n", gpus.why_none.message);
	return 0;
}

const struct rk_verb rk_devices_verb = {
	"devices",
	"list the GPUs, and the cards that the CPU device emulates",
	"Lists what --device takes. SHARED is the most shared memory that a block can\n"
	"opt in to. The CPU device also takes switches, as in cpu:a100,seed=3,fmad=off;\n"
	"'man rekern' lists them.",
	RK_TAKES_NOTHING,
	(const struct rk_option[]){RK_JSON_OPTION, {0}},
	run,
};
