/* The functions that the driver provides to kernels: printf, assert, malloc and free. */
#include "cpu/exec/machine.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#define MAX_STRING RK_MIB
#define MAX_FIELD_WIDTH 4096
/* Of what kernels have printed since the host last waited for them. */
#define MAX_OUTPUT_MIB 64

/* One lane's call. After a fault, reads give zero. */
struct caller {
	struct rk_warp *warp;
	const struct rk_op *op;
	unsigned lane;
	uint64_t next_value; /* the address of what printf formats next */
};

static uint64_t argument(const struct caller *c, size_t index)
{
	struct rk_slot slot = c->op->call->args[index];

	return rk_load(rk_frame(c->warp, c->lane, slot.offset), RK_MIN(slot.size, 8));
}

static void give_back(const struct caller *c, uint64_t value)
{
	struct rk_slot slot = c->op->call->result;

	memcpy(rk_frame(c->warp, c->lane, slot.offset), &value, RK_MIN(slot.size, sizeof value));
}

static uint64_t read_number(const struct caller *c, uint64_t address, unsigned size)
{
	const uint8_t *host =
		rk_translate(c->warp, c->op, c->lane, RK_PTX_GENERIC, address, size, "prints");

	return host ? rk_load(host, size) : 0;
}

static const char *read_string(struct rk_buf *out, const struct caller *c, uint64_t address,
			       size_t limit)
{
	uint8_t byte;

	if (!address)
		return "(null)";
	while (out->size < limit && !out->failed && (byte = read_number(c, address++, 1)))
		rk_buf_add(out, &byte, 1);
	return rk_buf_text(out);
}

static uint64_t next_value(struct caller *c, unsigned size)
{
	c->next_value = rk_round_up(c->next_value, size) + size;
	return read_number(c, c->next_value - size, size);
}

/* A width or precision: digits, or a star that takes it from the values. */
static int parse_field(struct caller *c, const char **format)
{
	long value;

	if (**format == '*') {
		++*format;
		value = (int32_t)next_value(c, 4);
	} else {
		value = isdigit((unsigned char)**format) ? strtol(*format, (char **)format, 10) : 0;
	}
	return (int)RK_MIN(RK_MAX(value, -MAX_FIELD_WIDTH), MAX_FIELD_WIDTH);
}

struct conversion {
	char flags[8];
	int width;
	int precision; /* negative when there is none */
	unsigned bits;
	char letter;
};

static struct conversion parse_conversion(struct caller *c, const char **format)
{
	struct conversion spec = {.precision = -1, .bits = 32};
	size_t flags = strspn(*format, "-+ #0");

	memcpy(spec.flags, *format, RK_MIN(flags, sizeof spec.flags - 1));
	*format += flags;
	spec.width = parse_field(c, format);
	if (**format == '.') {
		++*format;
		spec.precision = parse_field(c, format);
	}
	for (; **format && strchr("hlzjtL", **format); ++*format)
		spec.bits = **format == 'h' ? RK_MAX(spec.bits / 2, 8) : 64;
	spec.letter = **format;
	return spec;
}

/* The host's printf gets a format that we built, never the kernel's own. */
static bool print_value(struct rk_buf *out, struct caller *c, struct conversion spec)
{
	struct rk_buf string = {0};
	bool is_integer = strchr("diouxX", spec.letter);
	char format[24];
	uint64_t value;

	if (!spec.letter || !strchr("diouxXeEfFgGaAcsp", spec.letter))
		return false;
	value = next_value(c, spec.letter == 'c' || (is_integer && spec.bits < 64) ? 4 : 8);
	snprintf(format, sizeof format, "%%%s*.*%s%c", spec.flags, is_integer ? "ll" : "",
		 spec.letter);
	if (strchr("di", spec.letter))
		rk_buf_printf(out, format, spec.width, spec.precision,
			      (long long)rk_sign_extend(value, spec.bits));
	else if (is_integer)
		rk_buf_printf(out, format, spec.width, spec.precision,
			      (unsigned long long)(value & rk_low_bits(spec.bits)));
	else if (spec.letter == 'c')
		rk_buf_printf(out, format, spec.width, -1, (int)value);
	else if (spec.letter == 'p')
		rk_buf_printf(out, format, spec.width, -1, (void *)(uintptr_t)value);
	else if (spec.letter == 's')
		rk_buf_printf(
			out, format, spec.width, spec.precision,
			read_string(&string, c, value,
				    spec.precision < 0 ? MAX_STRING : (size_t)spec.precision));
	else
		rk_buf_printf(out, format, spec.width, spec.precision, rk_f64_value(value));
	rk_buf_free(&string);
	return true;
}

static bool has_room(const struct rk_buf *out)
{
	return out->size < MAX_OUTPUT_MIB * RK_MIB;
}

/* Returns the number of values printed, as CUDA's printf does. */
static int print(struct rk_buf *out, struct caller *c, const char *format)
{
	int count = 0;

	if (!has_room(out))
		return 0;
	for (; *format && has_room(out) && c->warp->active; format++) {
		const char *rest = format + 1;

		if (*format == '%' && *rest == '%') {
			rk_buf_add(out, format++, 1);
		} else if (*format == '%' && print_value(out, c, parse_conversion(c, &rest))) {
			format = rest;
			count++;
		} else {
			rk_buf_add(out, format, 1);
		}
	}
	if (!has_room(out))
		rk_buf_printf(out, "\n(the CPU device drops what is printed beyond %d MiB)\n",
			      MAX_OUTPUT_MIB);
	return count;
}

static void run_printf(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	if (!rk_claim_order(warp))
		return;
	FOR_LANES(lane, mask) {
		struct caller c = {warp, op, lane};
		struct rk_buf format = {0};
		int64_t count = -1;

		c.next_value = argument(&c, 1);
		if (argument(&c, 0))
			count = print(warp->grid->launch.output, &c,
				      read_string(&format, &c, argument(&c, 0), MAX_STRING));
		give_back(&c, count);
		rk_buf_free(&format);
	}
}

static void run_failed_assertion(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	struct caller c = {warp, op, __builtin_ctz(mask)};
	struct rk_buf condition = {0};
	struct rk_buf file = {0};

	if (!rk_claim_order(warp))
		return;
	read_string(&condition, &c, argument(&c, 0), MAX_STRING);
	read_string(&file, &c, argument(&c, 1), MAX_STRING);
	rk_fault(warp, op, c.lane, RK_GRID_ASSERTION, "fails the assertion `%s` at %s:%u",
		 rk_buf_text(&condition), rk_buf_text(&file), (unsigned)argument(&c, 2));
	rk_buf_free(&condition);
	rk_buf_free(&file);
}

static void run_malloc(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	const struct rk_exec_launch *launch = &warp->grid->launch;

	if (!rk_claim_order(warp))
		return;
	FOR_LANES(lane, mask) {
		struct caller c = {warp, op, lane};

		give_back(&c, launch->allocate ? launch->allocate(argument(&c, 0)) : 0);
	}
}

static void run_free(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	const struct rk_exec_launch *launch = &warp->grid->launch;

	if (!rk_claim_order(warp))
		return;
	FOR_LANES(lane, mask) {
		uint64_t address = argument(&(struct caller){warp, op, lane}, 0);

		if (address && !(launch->release && launch->release(address)))
			rk_fault(warp, op, lane, RK_GRID_BAD_ADDRESS,
				 "frees 0x%" PRIx64 ", which is no block of the heap", address);
	}
	rk_forget_regions(warp->grid);
}

rk_run_fn *rk_external_named(const char *name, size_t arg_count)
{
	if (rk_streq(name, "vprintf") && arg_count == 2)
		return run_printf;
	if (rk_streq(name, "__assertfail") && arg_count == 5)
		return run_failed_assertion;
	if (rk_streq(name, "malloc") && arg_count == 1)
		return run_malloc;
	if (rk_streq(name, "free") && arg_count == 1)
		return run_free;
	return NULL;
}
