#include "device/spec.h"

#include "base/buf.h"
#include "base/text.h"
#include "base/util.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

static const char *const order_names[] = {"ascending", "descending", "shuffled"};

/* NVIDIA's driver branches, each with the CUDA version that it reports. */
static const struct {
	unsigned number;
	unsigned version;
} branches[] = {
	{418, 10010}, {440, 10020}, {450, 11000}, {460, 11020}, {470, 11040},
	{510, 11060}, {515, 11070}, {520, 11080}, {525, 12000}, {535, 12020},
	{550, 12040}, {560, 12060}, {570, 12080}, {575, 12090}, {580, RK_NEWEST_DRIVER},
};

struct rk_device_spec rk_device_spec_cpu(const struct rk_profile *profile)
{
	return (struct rk_device_spec){
		.is_cpu = true,
		.profile = profile,
		.switches = {.fmad = true,
			     .fill = RK_FILL_GARBAGE,
			     .sms = profile->sms,
			     .address_hints = true,
			     .vmm = true,
			     .gpus = 1,
			     .driver_version = RK_NEWEST_DRIVER},
	};
}

static enum rk_order order_for_seed(uint64_t seed)
{
	return seed ? RK_ORDER_SHUFFLED : RK_ORDER_ASCENDING;
}

static bool parse_choice(const char *value, const char *no, const char *yes, bool *out)
{
	*out = strcasecmp(value, yes) == 0;
	return *out || strcasecmp(value, no) == 0;
}

static bool parse_fusion(const char *value, struct rk_switches *s)
{
	s->splits_fma = strcasecmp(value, "split") == 0;
	return parse_choice(value, "off", "on", &s->fmad) || s->splits_fma;
}

static bool parse_fill(const char *value, int *out)
{
	uint64_t byte;

	if (strcasecmp(value, "garbage") == 0)
		*out = RK_FILL_GARBAGE;
	else if (strcasecmp(value, "zero") == 0)
		*out = 0;
	else if (strcasecmp(value, "nan") == 0)
		*out = UINT8_MAX;
	else if (rk_parse_u64(value, &byte) && byte <= UINT8_MAX)
		*out = (int)byte;
	else
		return false;
	return true;
}

static bool parse_order(const char *value, enum rk_order *out)
{
	for (size_t i = 0; i < RK_COUNT(order_names); i++) {
		if (strcasecmp(value, order_names[i]) == 0) {
			*out = i;
			return true;
		}
	}
	return false;
}

static bool parse_count(const char *value, unsigned most, unsigned *out)
{
	uint64_t count = 0;
	bool valid = rk_parse_u64(value, &count) && count >= 1 && count <= most;

	*out = count;
	return valid;
}

/* A number between two branches means the older one. */
static bool parse_driver(const char *value, unsigned *version)
{
	unsigned number;

	if (!parse_count(value, 999, &number) || number < branches[0].number)
		return false;
	for (size_t i = 0; i < RK_COUNT(branches) && branches[i].number <= number; i++)
		*version = branches[i].version;
	return true;
}

static bool parse_page(const char *value, uint64_t *out)
{
	return rk_parse_u64(value, out) && __builtin_popcountll(*out) == 1 && *out <= RK_GIB;
}

/* Returns NULL, or what the switch takes when the value is wrong. */
static const char *set_switch(struct rk_switches *s, const char *name, const char *value)
{
	if (strcasecmp(name, "seed") == 0)
		return rk_parse_u64(value, &s->seed) ? NULL : "a whole number";
	if (strcasecmp(name, "fmad") == 0)
		return parse_fusion(value, s) ? NULL : "on, off or split";
	if (strcasecmp(name, "ftz") == 0)
		return parse_choice(value, "on", "off", &s->keeps_subnormals) ? NULL : "on or off";
	if (strcasecmp(name, "approx") == 0)
		return parse_choice(value, "on", "off", &s->is_exact) ? NULL : "on or off";
	if (strcasecmp(name, "tf32") == 0)
		return parse_choice(value, "on", "off", &s->widens_tf32) ? NULL : "on or off";
	if (strcasecmp(name, "fill") == 0)
		return parse_fill(value, &s->fill) ? NULL : "garbage, zero, nan or a byte";
	if (strcasecmp(name, "order") == 0)
		return parse_order(value, &s->order) ? NULL : "ascending, descending or shuffled";
	if (strcasecmp(name, "rounding") == 0)
		return parse_choice(value, "nearest", "random", &s->random_rounding)
			       ? NULL
			       : "nearest or random";
	if (strcasecmp(name, "atomics") == 0)
		return parse_choice(value, "free", "rounds", &s->atomics_in_rounds)
			       ? NULL
			       : "free or rounds";
	if (strcasecmp(name, "lanes") == 0)
		return parse_choice(value, "together", "apart", &s->lanes_apart)
			       ? NULL
			       : "together or apart";
	if (strcasecmp(name, "timer") == 0)
		return parse_choice(value, "host", "instructions", &s->counts_work)
			       ? NULL
			       : "host or instructions";
	if (strcasecmp(name, "sms") == 0)
		return parse_count(value, RK_MAX_SMS, &s->sms) ? NULL : "a number from 1 to 1024";
	if (strcasecmp(name, "page") == 0)
		return parse_page(value, &s->page) ? NULL : "a power of two, in bytes";
	if (strcasecmp(name, "hints") == 0)
		return parse_choice(value, "off", "on", &s->address_hints) ? NULL : "on or off";
	if (strcasecmp(name, "vmm") == 0)
		return parse_choice(value, "off", "on", &s->vmm) ? NULL : "on or off";
	if (strcasecmp(name, "gpus") == 0)
		return parse_count(value, RK_MAX_EMULATED_GPUS, &s->gpus) ? NULL
									  : "a number from 1 to 8";
	if (strcasecmp(name, "driver") == 0)
		return parse_driver(value, &s->driver_version)
			       ? NULL
			       : "a driver branch from 418 on, such as 515";
	return "";
}

static int parse_switches(struct rk_switches *switches, char *list, struct rk_error *err)
{
	bool order_given = false;

	for (char *value; (value = strsep(&list, ","));) {
		const char *name = strsep(&value, "=");
		const char *wanted = set_switch(switches, name, value ? value : "");

		if (wanted && wanted[0])
			return rk_fail(err, RK_EINVALID, "the switch '%s' takes %s", name, wanted);
		if (wanted)
			return rk_fail(
				err, RK_EINVALID,
				"the CPU device has no switch '%s'; it has seed, fmad, ftz, "
				"approx, tf32, fill, order, rounding, atomics, lanes, timer, sms, "
				"page, hints, vmm, gpus and driver",
				name);
		order_given |= strcasecmp(name, "order") == 0;
	}
	if (!order_given)
		switches->order = order_for_seed(switches->seed);
	return 0;
}

static int no_such_profile(const char *name, struct rk_error *err)
{
	struct rk_buf names = {0};

	for (size_t i = 0; i < rk_profile_count; i++)
		rk_buf_printf(&names, "%s%s", i ? ", " : "", rk_profiles[i].name);
	rk_error_set(err, "the CPU device has no profile '%s'; it has %s", name,
		     rk_buf_text(&names));
	rk_buf_free(&names);
	return RK_EINVALID;
}

/* `rest` is "PROFILE", "PROFILE,switches", "switches" or NULL. */
static int parse_cpu(struct rk_device_spec *spec, char *rest, struct rk_error *err)
{
	const struct rk_profile *profile = &rk_profiles[0];

	if (rest && rest[strcspn(rest, ",=")] != '=') {
		const char *name = strsep(&rest, ",");

		if (!(profile = rk_profile_named(name)))
			return no_such_profile(name, err);
	}
	*spec = rk_device_spec_cpu(profile);
	return parse_switches(&spec->switches, rest, err);
}

int rk_device_spec_parse(struct rk_device_spec *spec, const char *text, struct rk_error *err)
{
	struct rk_device_name copy;
	char *rest = copy.text;
	uint64_t ordinal = 0;
	const char *kind;

	if (snprintf(copy.text, sizeof copy.text, "%s", text) >= (int)sizeof copy.text)
		return rk_fail(err, RK_EINVALID, "the device name is too long");
	kind = strsep(&rest, ":,");
	if (strcasecmp(kind, "cpu") == 0)
		return parse_cpu(spec, rest, err);
	if (strcasecmp(kind, "cuda") != 0 ||
	    (rest && (!rk_parse_u64(rest, &ordinal) || ordinal > INT32_MAX)))
		return rk_fail(err, RK_EINVALID,
			       "'%s' is not a device; give cuda:N, cpu or cpu:PROFILE "
			       "('rekern devices' lists them)",
			       text);
	*spec = (struct rk_device_spec){.ordinal = ordinal};
	return 0;
}

RK_PRINTF(2, 3) static void append(struct rk_device_name *name, const char *format, ...)
{
	size_t used = strlen(name->text);
	va_list args;

	va_start(args, format);
	vsnprintf(name->text + used, sizeof name->text - used, format, args);
	va_end(args);
}

struct rk_device_name rk_device_spec_name(const struct rk_device_spec *spec)
{
	const struct rk_switches *s = &spec->switches;
	struct rk_device_name name = {""};

	if (!spec->is_cpu) {
		append(&name, "cuda:%u", spec->ordinal);
		return name;
	}
	append(&name, "cpu:%s", spec->profile->name);
	if (s->seed)
		append(&name, ",seed=%" PRIu64, s->seed);
	if (!s->fmad)
		append(&name, ",fmad=%s", s->splits_fma ? "split" : "off");
	if (s->keeps_subnormals)
		append(&name, ",ftz=off");
	if (s->is_exact)
		append(&name, ",approx=off");
	if (s->widens_tf32)
		append(&name, ",tf32=off");
	if (s->fill != RK_FILL_GARBAGE)
		append(&name, ",fill=%d", s->fill);
	if (s->order != order_for_seed(s->seed))
		append(&name, ",order=%s", order_names[s->order]);
	if (s->random_rounding)
		append(&name, ",rounding=random");
	if (s->atomics_in_rounds)
		append(&name, ",atomics=rounds");
	if (s->lanes_apart)
		append(&name, ",lanes=apart");
	if (s->counts_work)
		append(&name, ",timer=instructions");
	if (s->sms != spec->profile->sms)
		append(&name, ",sms=%u", s->sms);
	if (s->page)
		append(&name, ",page=%" PRIu64, s->page);
	if (!s->address_hints)
		append(&name, ",hints=off");
	if (!s->vmm)
		append(&name, ",vmm=off");
	if (s->gpus > 1)
		append(&name, ",gpus=%u", s->gpus);
	for (size_t i = 0; i < RK_COUNT(branches) - 1; i++)
		if (branches[i].version == s->driver_version)
			append(&name, ",driver=%u", branches[i].number);
	return name;
}
