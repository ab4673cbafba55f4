/* Words the threads, the addresses and the lines of a hazard. */
#include "explain/findings.h"

#include "image/ptx_source.h"

#include <inttypes.h>
#include <stdio.h>

/* From further away, a buffer is no help in naming an address. */
#define NEAR_BYTES (64 * RK_KIB)
#define MAX_OTHERS 4

/* Whether a parameter points between a buffer's end and the address, and so to freed memory. */
static bool has_nearer_pointer(const struct rk_exhibit *s, const struct rk_buffer *buffer,
			       uint64_t address)
{
	RK_EACH(param, &s->event->launch.params) {
		uint64_t pointer =
			param->size == sizeof pointer ? rk_load(param->data, sizeof pointer) : 0;

		if (pointer > buffer->address + buffer->size && pointer <= address)
			return true;
	}
	return false;
}

const struct rk_buffer *rk_nearest_buffer(uint64_t *distance, const struct rk_exhibit *s,
					  uint64_t address)
{
	const struct rk_buffer *nearest = NULL;

	*distance = NEAR_BYTES;
	RK_EACH(buffer, &s->event->buffers) {
		if (rk_distance_to(address, buffer->address, buffer->size) < *distance) {
			*distance = rk_distance_to(address, buffer->address, buffer->size);
			nearest = buffer;
		}
	}
	return nearest && has_nearer_pointer(s, nearest, address) ? NULL : nearest;
}

/* The last that starts at or before the offset; else the buffer's first. */
static const struct rk_region *region_at(const struct rk_exhibit *s, uint32_t buffer,
					 int64_t offset)
{
	const struct rk_region *found = NULL;

	RK_EACH(region, &s->regions.list)
		if (region->buffer == buffer && (!found || (int64_t)region->offset <= offset))
			found = region;
	return found;
}

static struct rk_line global_line(const struct rk_exhibit *s, uint64_t address)
{
	uint64_t distance;
	const struct rk_buffer *buffer = rk_nearest_buffer(&distance, s, address);
	int64_t offset = buffer ? (int64_t)(address - buffer->address) : 0;
	const struct rk_region *region =
		buffer ? region_at(s, buffer - s->event->buffers.items, offset) : NULL;
	struct rk_line line;

	if (region)
		snprintf(line.text, sizeof line.text, "%s[%" PRId64 "] (at 0x%" PRIx64 ")",
			 region->name,
			 (offset - (int64_t)region->offset) / (int64_t)rk_dtype_size(region->dtype),
			 address);
	else
		snprintf(line.text, sizeof line.text, "the address 0x%" PRIx64, address);
	return line;
}

struct rk_line rk_address_line(const struct rk_exhibit *s, const struct rk_hazard *hazard)
{
	static const char *const spaces[] = {[RK_SHARED_MEMORY] = "shared memory",
					     [RK_LOCAL_MEMORY] = "local memory",
					     [RK_PARAM_MEMORY] = "the parameters"};
	struct rk_line line;

	if (hazard->space == RK_GLOBAL_MEMORY)
		return global_line(s, hazard->address);
	snprintf(line.text, sizeof line.text, "byte %" PRId32 " of %s", (int32_t)hazard->address,
		 spaces[hazard->space]);
	return line;
}

static struct rk_label place_label(const uint32_t id[3], const uint32_t shape[3])
{
	struct rk_label label;

	if (shape[1] == 1 && shape[2] == 1)
		snprintf(label.text, sizeof label.text, "%u", id[0]);
	else
		snprintf(label.text, sizeof label.text, "(%u,%u,%u)", id[0], id[1], id[2]);
	return label;
}

struct rk_line rk_thread_line(const struct rk_exhibit *s, const struct rk_actor *actor)
{
	struct rk_line line;

	snprintf(line.text, sizeof line.text, "thread %s of block %s",
		 place_label(actor->thread, s->event->launch.block).text,
		 place_label(actor->block, s->event->launch.grid).text);
	return line;
}

struct rk_line rk_code_line(const struct rk_exhibit *s, const struct rk_actor *actor)
{
	struct rk_line source = rk_ptx_source(s->ptx, actor->line);
	struct rk_line line;

	snprintf(line.text, sizeof line.text, "%s, PTX line %u%s%.400s", actor->opcode, actor->line,
		 source.text[0] ? ", " : "", source.text);
	return line;
}

static const char *verb_of(const struct rk_actor *actor)
{
	static const char *const verbs[] = {"reaches", "reads", "writes", "atomically updates"};

	return verbs[actor->action];
}

struct rk_error rk_access_text(const struct rk_exhibit *s, const struct rk_hazard *hazard)
{
	const struct rk_actor *first = &hazard->actors[0];
	const struct rk_actor *second = &hazard->actors[1];
	struct rk_error text;

	rk_error_set(&text, "%s %s %s (%s)", rk_thread_line(s, first).text, verb_of(first),
		     rk_address_line(s, hazard).text, rk_code_line(s, first).text);
	if (second->line)
		rk_error_set(&text, "%s, and %s %s it (%s)", text.message,
			     rk_thread_line(s, second).text, verb_of(second),
			     rk_code_line(s, second).text);
	return text;
}

/* With source lines, the instructions of one statement are one place. */
static struct rk_line place_line(const struct rk_exhibit *s, const struct rk_hazard *hazard)
{
	struct rk_line line = {""};

	for (const struct rk_actor *actor = hazard->actors;
	     actor < hazard->actors + 2 && actor->line; actor++) {
		struct rk_line source = rk_ptx_source(s->ptx, actor->line);
		size_t used = strlen(line.text);

		if (!source.text[0])
			snprintf(source.text, sizeof source.text, "PTX line %u", actor->line);
		snprintf(line.text + used, sizeof line.text - used, "%s%.100s",
			 used ? " with " : "", source.text);
	}
	return line;
}

struct rk_error rk_others_text(const struct rk_exhibit *s, const struct rk_result *checked,
			       const struct rk_hazard *named)
{
	struct rk_error text = {""};
	struct rk_map seen = {0};
	bool ok = rk_map_put(&seen, rk_hash_text(place_line(s, named).text), 1);

	RK_EACH(hazard, &checked->probe.inspection.hazards) {
		struct rk_line place =
			hazard->kind == named->kind ? place_line(s, hazard) : (struct rk_line){""};

		if (!place.text[0] || rk_map_get(&seen, rk_hash_text(place.text)) ||
		    seen.count > MAX_OTHERS + 1)
			continue;
		rk_error_set(&text, "%s%s%s", text.message,
			     text.message[0] ? "; " : ". That may also come of the same hazard at ",
			     seen.count > MAX_OTHERS ? "and more" : place.text);
		ok &= rk_map_put(&seen, rk_hash_text(place.text), 1);
	}
	s->q->verdict->failed |= !ok;
	rk_map_free(&seen);
	return text;
}
