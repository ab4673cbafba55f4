/*
 * Fields are only ever added, at the end of a record or of a list's item. A reader skips those that
 * it does not know, and takes those that are missing as zero.
 */
#include "trace/codec.h"

#include "base/minifloat.h"
#include "trace/tensor.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_NUMBER_SIZE 10
/* A span may be one byte in the file, and is a hundred in memory. */
#define MAX_SPAN_PAGE_SIZE (1 << 17)

static bool is_missing(const struct rk_codec *c)
{
	return !c->out && (c->failed || rk_cursor_left(&c->in) == 0);
}

/* Seven bits a byte, the lowest first. The top bit says that more follow. */
static uint64_t code_number(struct rk_codec *c, uint64_t value)
{
	uint8_t bytes[MAX_NUMBER_SIZE];
	uint64_t rest = value;
	size_t size = 0;

	if (c->out) {
		for (; rest >= 0x80; rest >>= 7)
			bytes[size++] = rest | 0x80;
		bytes[size++] = rest;
		rk_buf_add(c->out, bytes, size);
		return value;
	}
	if (is_missing(c))
		return 0;
	value = 0;
	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint64_t byte = rk_take_number(&c->in, 1);

		value |= (byte & 0x7f) << shift;
		c->failed |= c->in.failed;
		if (byte < 0x80)
			return value;
	}
	c->failed = true;
	return 0;
}

#define NUMBER(c, field)                                 \
	do {                                             \
		uint64_t number = code_number(c, field); \
		if (!(c)->out)                           \
			(field) = number;                \
		(c)->failed |= (field) != number;        \
	} while (0)

static void code_hash(struct rk_codec *c, struct rk_hash *hash)
{
	if (c->out) {
		rk_buf_add(c->out, hash, sizeof *hash);
	} else if (!is_missing(c)) {
		hash->low = rk_take_number(&c->in, 8);
		hash->high = rk_take_number(&c->in, 8);
		c->failed |= c->in.failed;
	}
}

static void code_real(struct rk_codec *c, double *value)
{
	uint64_t bits = rk_f64_bits(*value);

	NUMBER(c, bits);
	*value = rk_f64_value(bits);
}

/* What is read points into the record. */
static struct rk_bytes code_sized(struct rk_codec *c, struct rk_bytes bytes)
{
	bytes.size = code_number(c, bytes.size);
	if (c->out) {
		if (bytes.size)
			rk_buf_add(c->out, bytes.data, bytes.size);
		return bytes;
	}
	bytes.data = rk_take(&c->in, bytes.size);
	c->failed |= c->in.failed;
	return c->failed ? (struct rk_bytes){(const uint8_t *)"", 0} : bytes;
}

static void code_bytes(struct rk_codec *c, struct rk_bytes *bytes)
{
	struct rk_bytes coded = code_sized(c, *bytes);

	if (c->out)
		return;
	bytes->data = rk_arena_copy(c->arena, coded.data, coded.size);
	bytes->size = bytes->data ? coded.size : 0;
	c->failed |= !bytes->data;
}

/* Keeps the bytes as they are. */
static void code_raw_text(struct rk_codec *c, const char **text)
{
	struct rk_bytes bytes = {(const uint8_t *)*text, *text ? strlen(*text) : 0};

	code_bytes(c, &bytes);
	if (!c->out)
		*text = bytes.data ? (const char *)bytes.data : "";
}

/* Traces come from strangers, and this text ends up on terminals, so control codes are dropped. */
static void code_text(struct rk_codec *c, const char **text)
{
	code_raw_text(c, text);
	if (!c->out)
		rk_make_printable((char *)*text, "");
}

static void code_fixed_text(struct rk_codec *c, char *text, size_t capacity)
{
	const char *coded = text;

	code_text(c, &coded);
	if (!c->out)
		snprintf(text, capacity, "%s", coded);
}

typedef void item_fn(struct rk_codec *c, void *item);

/* The length is known only afterwards, so it is written behind the item and moved to the front. */
static void write_item(struct rk_codec *c, item_fn *code, void *item)
{
	uint8_t length[MAX_NUMBER_SIZE];
	size_t start = c->out->size;
	size_t size;
	size_t extra;

	code(c, item);
	size = c->out->size - start;
	code_number(c, size);
	if (c->out->failed)
		return;
	extra = c->out->size - start - size;
	memcpy(length, c->out->data + start + size, extra);
	memmove(c->out->data + start + extra, c->out->data + start, size);
	memcpy(c->out->data + start, length, extra);
}

/* An item has its length in front, so that it can grow. */
static void code_item(struct rk_codec *c, item_fn *code, void *item)
{
	struct rk_codec inner = {.arena = c->arena};
	struct rk_bytes part;

	if (c->out) {
		write_item(c, code, item);
		return;
	}
	part = code_sized(c, (struct rk_bytes){0});
	inner.in = rk_cursor_on(part.data, part.size);
	code(&inner, item);
	if (inner.failed && !c->failed)
		c->excess = inner.excess;
	c->failed |= inner.failed;
}

static void check_limit(struct rk_codec *c, uint64_t value, uint64_t most, const char *unit)
{
	if (value <= most || c->failed)
		return;
	snprintf(c->excess.text, sizeof c->excess.text, "over %" PRIu64 " %s", most, unit);
	c->failed = true;
}

struct list_kind {
	item_fn *code;
	size_t most;
	const char *name;
};

/* Every item takes at least a byte, which bounds what a damaged count can make us allocate. */
static void *code_list(struct rk_codec *c, void *items, size_t *count, size_t size,
		       struct list_kind kind)
{
	uint64_t coded = code_number(c, *count);

	c->failed |= !c->out && coded > rk_cursor_left(&c->in);
	check_limit(c, coded, kind.most, kind.name);
	if (!c->out) {
		items = coded && !c->failed ? calloc(coded, size) : NULL;
		c->arena->failed |= coded && !c->failed && !items;
		c->failed |= c->arena->failed;
		*count = items ? coded : 0;
	}
	for (size_t i = 0; i < *count; i++)
		code_item(c, kind.code, (uint8_t *)items + i * size);
	return items;
}

#define LIMITED_LIST(c, vec, ...)                                                             \
	do {                                                                                  \
		void *items = code_list(c, (vec)->items, &(vec)->count, sizeof *(vec)->items, \
					(struct list_kind){__VA_ARGS__});                     \
		if (!(c)->out) {                                                              \
			(vec)->items = items;                                                 \
			(vec)->capacity = (vec)->count;                                       \
		}                                                                             \
	} while (0)
#define LIST(c, vec, code) LIMITED_LIST(c, vec, code, RK_MAX_OTHER_ITEMS, "items in a list")

static void code_blob(struct rk_codec *c, struct rk_blob *blob)
{
	NUMBER(c, blob->size);
	if (blob->size)
		code_hash(c, &blob->root);
	check_limit(c, blob->size, RK_MAX_BUFFER_SIZE, "bytes of data");
}

static void code_shape(struct rk_codec *c, uint32_t shape[3])
{
	for (int axis = 0; axis < 3; axis++)
		NUMBER(c, shape[axis]);
}

static void code_fact(struct rk_codec *c, void *item)
{
	struct rk_fact *fact = item;

	code_text(c, &fact->name);
	code_raw_text(c, &fact->value);
}

void rk_code_facts(struct rk_codec *c, struct rk_facts *facts)
{
	LIST(c, &facts->list, code_fact);
}

void rk_code_device(struct rk_codec *c, struct rk_device_info *device)
{
	code_fixed_text(c, device->name, sizeof device->name);
	code_fixed_text(c, device->card, sizeof device->card);
	NUMBER(c, device->emulated);
	NUMBER(c, device->arch);
	NUMBER(c, device->sms);
	NUMBER(c, device->driver_version);
	NUMBER(c, device->shared_per_block);
	NUMBER(c, device->memory);
}

void rk_code_kernel(struct rk_codec *c, struct rk_kernel *kernel)
{
	code_text(c, &kernel->symbol);
	code_blob(c, &kernel->image);
	check_limit(c, kernel->image.size, RK_MAX_IMAGE_SIZE, "bytes of code");
	NUMBER(c, kernel->ptx_arch);
	NUMBER(c, kernel->binary_arch);
	NUMBER(c, kernel->max_threads);
	NUMBER(c, kernel->static_shared);
	NUMBER(c, kernel->registers);
	code_text(c, &kernel->library);
	NUMBER(c, kernel->jit.registers);
	NUMBER(c, kernel->jit.threads);
}

static void code_param(struct rk_codec *c, void *item)
{
	code_bytes(c, item);
}

static void code_launch(struct rk_codec *c, void *item)
{
	struct rk_launch *launch = item;

	NUMBER(c, launch->kernel);
	code_shape(c, launch->grid);
	code_shape(c, launch->block);
	NUMBER(c, launch->shared);
	NUMBER(c, launch->cooperative);
	NUMBER(c, launch->shared_opt_in);
	code_shape(c, launch->cluster);
	LIMITED_LIST(c, &launch->params, code_param, RK_MAX_PARAMETERS, "parameters");
	NUMBER(c, launch->stack);
}

static void code_buffer(struct rk_codec *c, void *item)
{
	struct rk_buffer *buffer = item;

	NUMBER(c, buffer->allocation);
	NUMBER(c, buffer->kind);
	NUMBER(c, buffer->address);
	NUMBER(c, buffer->size);
	code_text(c, &buffer->symbol);
	NUMBER(c, buffer->holds_pointers);
	code_hash(c, &buffer->before);
	NUMBER(c, buffer->dtype);
	if (!c->out && buffer->dtype >= RK_DTYPE_COUNT)
		buffer->dtype = RK_DTYPE_UNKNOWN;
	check_limit(c, buffer->size, RK_MAX_BUFFER_SIZE, "bytes in a buffer");
	c->failed |= !buffer->size || !rk_fits(buffer->address, buffer->size, INT64_MAX);
}

static void code_view(struct rk_codec *c, void *item)
{
	struct rk_view *view = item;

	NUMBER(c, view->buffer);
	NUMBER(c, view->offset);
	NUMBER(c, view->length);
	NUMBER(c, view->dtype);
	NUMBER(c, view->role);
	NUMBER(c, view->param);
	NUMBER(c, view->param_offset);
	NUMBER(c, view->rows.width);
	if (view->rows.width) {
		NUMBER(c, view->rows.pitch);
		NUMBER(c, view->rows.height);
		NUMBER(c, view->rows.layer_pitch);
	}
	if (!c->out && view->dtype >= RK_DTYPE_COUNT)
		view->dtype = RK_DTYPE_UNKNOWN;
}

static void code_range(struct rk_codec *c, void *item)
{
	struct rk_range *range = item;

	NUMBER(c, range->start);
	NUMBER(c, range->size);
}

static void code_summary(struct rk_codec *c, void *item)
{
	struct rk_summary *summary = item;

	NUMBER(c, summary->print);
	NUMBER(c, summary->odd_places);
	NUMBER(c, summary->nans);
	NUMBER(c, summary->infinities);
	NUMBER(c, summary->lowest);
	NUMBER(c, summary->highest);
	code_real(c, &summary->magnitudes);
	code_real(c, &summary->squares);
	for (int i = 0; i < RK_PROJECTIONS; i++)
		code_real(c, &summary->projections[i]);
}

static void code_tensor(struct rk_codec *c, void *item)
{
	struct rk_tensor *tensor = item;

	code_text(c, &tensor->name);
	NUMBER(c, tensor->dtype);
	NUMBER(c, tensor->form);
	NUMBER(c, tensor->traits);
	NUMBER(c, tensor->shape.rank);
	for (uint32_t d = 0; d < RK_MIN(tensor->shape.rank, RK_MAX_DIMS); d++) {
		NUMBER(c, tensor->shape.sizes[d]);
		NUMBER(c, tensor->strides[d]);
	}
	NUMBER(c, tensor->address);
	code_blob(c, &tensor->contents);
	NUMBER(c, tensor->has_summary);
	if (tensor->has_summary)
		code_item(c, code_summary, &tensor->summary);
	if (!c->out)
		c->failed |= !rk_tensor_is_valid(tensor) ||
			     tensor->contents.size !=
				     (rk_has_contents(tensor) ? rk_packed_size(tensor) : 0);
}

static void code_op(struct rk_codec *c, void *item)
{
	struct rk_op *op = item;

	NUMBER(c, op->kind);
	code_text(c, &op->place.module);
	code_text(c, &op->place.source);
	NUMBER(c, op->place.phase);
	NUMBER(c, op->place.iteration);
	code_text(c, &op->call);
	NUMBER(c, op->draw_key);
	NUMBER(c, op->may_use_tf32);
	LIMITED_LIST(c, &op->inputs.list, code_tensor, RK_MAX_TENSORS, "tensors");
}

static void code_queue_place(struct rk_codec *c, void *item)
{
	struct rk_queue_place *place = item;

	NUMBER(c, place->queue);
	NUMBER(c, place->event);
	c->failed |= place->queue > RK_MAX_QUEUES;
}

static void code_order(struct rk_codec *c, void *item)
{
	struct rk_precedence *order = item;

	NUMBER(c, order->is_known);
	if (!order->is_known)
		return;
	NUMBER(c, order->queue);
	LIST(c, &order->after.list, code_queue_place);
	LIST(c, &order->finished.list, code_queue_place);
	NUMBER(c, order->traits);
	c->failed |= order->queue > RK_MAX_QUEUES;
}

static bool lies_in_a_buffer(const struct rk_view *view, const struct rk_event *event)
{
	return view->buffer < event->buffers.count &&
	       rk_fits(view->offset, view->length, event->buffers.items[view->buffer].size);
}

void rk_code_event(struct rk_codec *c, struct rk_event *event)
{
	NUMBER(c, event->kind);
	NUMBER(c, event->step);
	NUMBER(c, event->parent);
	NUMBER(c, event->thread);
	NUMBER(c, event->stream);
	NUMBER(c, event->device);
	code_text(c, &event->name);
	code_text(c, &event->gap);
	code_item(c, code_launch, &event->launch);
	code_blob(c, &event->data);
	NUMBER(c, event->fill);
	LIMITED_LIST(c, &event->buffers, code_buffer, RK_MAX_BUFFERS, "buffers");
	LIMITED_LIST(c, &event->views, code_view, RK_MAX_VIEWS, "pointers");
	NUMBER(c, event->time);
	NUMBER(c, event->is_summary);
	if (event->is_summary)
		code_hash(c, &event->data_hash);
	LIST(c, &event->excerpt.focus, code_view);
	LIST(c, &event->excerpt.blocks, code_range);
	code_item(c, code_op, &event->op);
	code_item(c, code_order, &event->order);
	RK_EACH(view, &event->views)
		c->failed |= !lies_in_a_buffer(view, event);
	RK_EACH(view, &event->excerpt.focus)
		c->failed |= !view->length || !lies_in_a_buffer(view, event);
}

static void code_sketch(struct rk_codec *c, void *item)
{
	struct rk_sketch *sketch = item;
	struct rk_region *region = &sketch->region;
	bool changed = sketch->before.print != sketch->after.print;

	code_fixed_text(c, region->name, sizeof region->name);
	NUMBER(c, region->buffer);
	NUMBER(c, region->offset);
	NUMBER(c, region->count);
	NUMBER(c, region->dtype);
	NUMBER(c, region->typed_by);
	code_item(c, code_summary, &sketch->before);
	NUMBER(c, changed);
	if (changed)
		code_item(c, code_summary, &sketch->after);
	else if (!c->out)
		sketch->after = sketch->before;
}

static bool lies_within(const struct rk_region *region, const struct rk_event *event)
{
	return region->buffer < event->buffers.count && region->dtype > RK_DTYPE_UNKNOWN &&
	       region->dtype < RK_DTYPE_COUNT && region->typed_by <= RK_TYPED_BY_RULE &&
	       region->count <= RK_MAX_BUFFER_SIZE &&
	       rk_fits(region->offset, region->count * rk_dtype_size(region->dtype),
		       event->buffers.items[region->buffer].size);
}

void rk_code_ending(struct rk_codec *c, struct rk_event *event)
{
	struct rk_ending *ending = &event->ending;

	NUMBER(c, ending->launch_error);
	NUMBER(c, ending->run_error);
	NUMBER(c, ending->nanoseconds);
	code_text(c, &ending->note);
	code_text(c, &ending->gap);
	c->failed |= code_number(c, event->buffers.count) != event->buffers.count;
	RK_EACH(buffer, &event->buffers)
		code_hash(c, &buffer->after);
	LIMITED_LIST(c, &event->sketches, code_sketch, RK_MAX_BUFFERS, "buffers");
	LIMITED_LIST(c, &event->op.outputs.list, code_tensor, RK_MAX_TENSORS, "tensors");
	RK_EACH(sketch, &event->sketches)
		c->failed |= !lies_within(&sketch->region, event);
}

static void code_entry(struct rk_codec *c, void *item)
{
	struct rk_entry *entry = item;

	NUMBER(c, entry->kind);
	NUMBER(c, entry->process);
	NUMBER(c, entry->time);
	NUMBER(c, entry->number);
	NUMBER(c, entry->hash.low);
	NUMBER(c, entry->hash.high);
	code_text(c, &entry->name);
	code_bytes(c, &entry->data);
}

void rk_code_journal(struct rk_codec *c, struct rk_journal *page)
{
	LIST(c, &page->entries, code_entry);
}

static void code_spread(struct rk_codec *c, void *item)
{
	struct rk_spread *spread = item;

	NUMBER(c, spread->buffer);
	NUMBER(c, spread->offset);
	code_real(c, &spread->distance);
	NUMBER(c, spread->is_own);
}

void rk_code_noise(struct rk_codec *c, struct rk_noise *noise)
{
	LIST(c, &noise->list, code_spread);
}

static void code_span(struct rk_codec *c, void *item)
{
	struct rk_span *span = item;

	NUMBER(c, span->kind);
	NUMBER(c, span->traits);
	NUMBER(c, span->name);
	NUMBER(c, span->step);
	NUMBER(c, span->iteration);
	NUMBER(c, span->thread);
	NUMBER(c, span->stream);
	NUMBER(c, span->device);
	NUMBER(c, span->called);
	NUMBER(c, span->host_time);
	NUMBER(c, span->delay);
	NUMBER(c, span->device_time);
	NUMBER(c, span->work);
	NUMBER(c, span->shape);
	c->failed |= span->called > INT64_MAX;
}

void rk_code_spans(struct rk_codec *c, struct rk_span_page *page)
{
	if (!c->out && rk_cursor_left(&c->in) > MAX_SPAN_PAGE_SIZE)
		c->failed = true;
	LIST(c, &page->list, code_span);
}

void rk_code_name(struct rk_codec *c, const char **name)
{
	code_text(c, name);
}

static void code_page(struct rk_codec *c, void *item)
{
	struct rk_index_page *page = item;

	code_hash(c, &page->first_key);
	NUMBER(c, page->offset);
}

void rk_code_footer(struct rk_codec *c, struct rk_footer *footer)
{
	NUMBER(c, footer->stop.reason);
	NUMBER(c, footer->stop.status);
	NUMBER(c, footer->events);
	NUMBER(c, footer->required_types);
	LIST(c, &footer->pages, code_page);
}
