/* Seeded property tests: any trace reads back as written, and the fast comparison is the plain one.
 */
#include "tests/support/support.h"

#include "base/minifloat.h"
#include "compare/arrays.h"
#include "trace/copy.h"
#include "trace/recover.h"
#include "trace/tensor.h"

#include <float.h>

#define MAX_EVENTS 12
#define SEEDS 40

static struct rk_error err;
static struct rk_arena arena;
static uint64_t draws;

static uint64_t any_below(uint64_t end)
{
	return rk_mix(0, draws++) % end;
}

/* Of any length in bits, since that is what the file's numbers differ in. */
static uint64_t any_number(unsigned most_bits)
{
	return rk_mix(1, draws++) & rk_low_bits(any_below(most_bits + 1));
}

static const char *any_text(void)
{
	size_t length = any_number(9);
	char *text = rk_arena_alloc(&arena, length + 1, 1);

	for (size_t i = 0; i < length; i++)
		text[i] = (char)(' ' + any_below('~' - ' '));
	return text;
}

/* Random, sparse or repeating, for each way in which a chunk is stored. */
static struct rk_bytes any_bytes(size_t size)
{
	uint8_t *bytes = rk_arena_alloc(&arena, size + 1, 1);
	uint64_t kind = any_below(3);

	for (size_t i = 0; i < size; i++)
		bytes[i] = kind == 2			       ? i % 7
			   : kind == 1 && rk_mix(2, i / 4) % 2 ? 0
							       : any_below(256);
	return (struct rk_bytes){bytes, size};
}

/* Round trips */

/* What was written is kept here as it was given, by the root that the writer made for it. */
static struct rk_map contents;

static struct rk_blob any_blob(struct rk_writer *writer, size_t size)
{
	struct rk_bytes bytes = any_bytes(size);
	struct rk_blob blob = rk_write_blob(writer, bytes.data, size);

	ck_assert(!size || rk_map_put_pointer(&contents, blob.root, bytes.data));
	return blob;
}

static size_t any_size(void)
{
	return any_below(4) ? 1 + any_number(12)
			    : (1 + any_below(2)) * RK_CHUNK_SIZE - 1 + any_below(3);
}

static void add_tensors(struct rk_tensors *tensors, struct rk_writer *writer)
{
	for (uint64_t count = any_below(3); count > 0; count--) {
		struct rk_tensor tensor = {any_text(), 1 + any_below(RK_DTYPE_COUNT - 1)};

		tensor.shape.rank = any_below(4);
		tensor.address = any_number(47);
		for (uint32_t d = 0; d < tensor.shape.rank; d++)
			tensor.shape.sizes[d] = any_number(5);
		rk_set_row_major(&tensor);
		tensor.contents = any_blob(writer, rk_packed_size(&tensor));
		ck_assert(rk_vec_push(&tensors->list, tensor));
	}
}

static void add_launch(struct rk_event *event, struct rk_writer *writer)
{
	event->launch.kernel = 1 + any_number(40);
	rk_write_kernel(writer, &(struct rk_kernel){event->launch.kernel, "k",
						    any_blob(writer, any_size())});
	for (int axis = 0; axis < 3; axis++)
		event->launch.grid[axis] = any_number(32);
	for (uint64_t count = any_below(4); count > 0; count--)
		ck_assert(rk_vec_push(&event->launch.params, any_bytes(any_number(6))));
	for (uint64_t count = any_below(3); count > 0; count--) {
		struct rk_buffer buffer = {any_number(64), .address = any_number(60), any_size(),
					   any_text()};

		buffer.before = any_blob(writer, buffer.size).root;
		buffer.after = any_below(2) ? buffer.before : any_blob(writer, buffer.size).root;
		ck_assert(rk_vec_push(&event->buffers, buffer));
	}
}

static struct rk_event write_any_event(struct rk_writer *writer, uint64_t step)
{
	struct rk_event event = {.kind = RK_EVENT_KERNEL + any_below(3), step};

	event.name = any_text();
	event.time = any_number(64);
	event.stream = any_number(32);
	event.parent = any_below(rk_writer_events(writer) + 1);
	event.ending = (struct rk_ending){rk_event_is_step(&event) && any_below(8), .note = ""};
	if (event.kind == RK_EVENT_KERNEL)
		add_launch(&event, writer);
	else if (event.kind == RK_EVENT_OP)
		add_tensors(&event.op.inputs, writer);
	else
		event.data = any_blob(writer, any_size());
	rk_write_event(writer, &event);
	if (!event.ending.finished)
		return event;
	event.ending.nanoseconds = any_number(64);
	event.ending.note = any_text();
	if (event.kind == RK_EVENT_OP)
		add_tensors(&event.op.outputs, writer);
	rk_write_ending(writer, &event);
	return event;
}

static void assert_blob(struct rk_trace *trace, struct rk_blob read, struct rk_blob written)
{
	struct rk_buf bytes = {0};

	assert_ok(rk_trace_blob(&bytes, trace, read, &err), err);
	ck_assert_uint_eq(bytes.size, written.size);
	ck_assert(!bytes.size ||
		  memcmp(bytes.data, rk_map_get_pointer(&contents, written.root), bytes.size) == 0);
	rk_buf_free(&bytes);
}

static void assert_tensors(struct rk_trace *trace, const struct rk_tensors *read,
			   const struct rk_tensors *written)
{
	ck_assert_uint_eq(read->list.count, written->list.count);
	for (size_t i = 0; i < read->list.count; i++) {
		const struct rk_tensor *a = &read->list.items[i];
		const struct rk_tensor *b = &written->list.items[i];

		ck_assert(rk_streq(a->name, b->name) && a->dtype == b->dtype &&
			  a->address == b->address);
		ck_assert(rk_shapes_equal(&a->shape, &b->shape));
		ck_assert_mem_eq(a->strides, b->strides, sizeof a->strides);
		assert_blob(trace, a->contents, b->contents);
	}
}

static void assert_launch(struct rk_trace *trace, const struct rk_event *read,
			  const struct rk_event *written)
{
	ck_assert_uint_eq(read->launch.kernel, written->launch.kernel);
	ck_assert_mem_eq(read->launch.grid, written->launch.grid, sizeof read->launch.grid);
	ck_assert_uint_eq(read->launch.params.count, written->launch.params.count);
	for (size_t i = 0; i < read->launch.params.count; i++) {
		struct rk_bytes a = read->launch.params.items[i];
		struct rk_bytes b = written->launch.params.items[i];

		ck_assert(a.size == b.size && memcmp(a.data, b.data, a.size) == 0);
	}
	ck_assert_uint_eq(read->buffers.count, written->buffers.count);
	for (size_t i = 0; i < read->buffers.count; i++) {
		const struct rk_buffer *a = &read->buffers.items[i];
		const struct rk_buffer *b = &written->buffers.items[i];

		ck_assert(a->allocation == b->allocation && a->address == b->address &&
			  rk_streq(a->symbol, b->symbol));
		assert_blob(trace, (struct rk_blob){a->before, a->size},
			    (struct rk_blob){b->before, b->size});
		if (written->ending.finished)
			assert_blob(trace, (struct rk_blob){a->after, a->size},
				    (struct rk_blob){b->after, b->size});
	}
}

static void assert_events(const char *path, const struct rk_event *events, size_t count)
{
	struct rk_trace *trace;

	assert_ok(rk_trace_open(&trace, path, &err), err);
	assert_ok(rk_trace_check_records(trace, &err), err);
	assert_ok(rk_trace_check_events(trace, &err), err);
	ck_assert_uint_eq(rk_trace_summary(trace)->events, count);
	for (const struct rk_event *e = events; e < events + count; e++) {
		struct rk_event read;

		if (rk_trace_event(&read, trace, e - events, &err) < 0)
			ck_abort_msg("%s", err.message);
		ck_assert(read.kind == e->kind && read.step == e->step && read.parent == e->parent);
		ck_assert(rk_streq(read.name, e->name) && read.time == e->time &&
			  read.stream == e->stream);
		ck_assert(read.ending.finished == e->ending.finished &&
			  rk_streq(read.ending.note, e->ending.note));
		ck_assert_uint_eq(read.ending.nanoseconds, e->ending.nanoseconds);
		assert_launch(trace, &read, e);
		assert_blob(trace, read.data, e->data);
		assert_tensors(trace, &read.op.inputs, &e->op.inputs);
		assert_tensors(trace, &read.op.outputs, &e->op.outputs);
		rk_event_free(&read);
	}
	rk_trace_free(trace);
}

/* By a scan, by the index, and after a recovery. */
START_TEST(any_trace_reads_back_as_written)
{
	struct rk_event events[MAX_EVENTS];
	struct rk_writer *writer;
	uint64_t step = 0;
	size_t count;

	draws = rk_mix(3, _i);
	count = any_below(MAX_EVENTS + 1);
	assert_ok(rk_writer_create(&writer, "scanned", &(struct rk_facts){0}, &err), err);
	rk_write_device(writer, 0, &(struct rk_device_info){"cuda:0"});
	for (size_t i = 0; i < count; i++)
		events[i] = write_any_event(writer, step += any_number(33));
	assert_events("scanned", events, count);
	assert_ok(rk_writer_seal(writer, (struct rk_stop){0}, "indexed", &err), err);
	assert_events("indexed", events, count);
	assert_ok(rk_recover(&(struct rk_recovery){0}, "indexed", "recovered", NULL, &err), err);
	assert_events("recovered", events, count);
	for (size_t i = 0; i < count; i++)
		rk_event_free(&events[i]);
	rk_writer_free(writer);
}
END_TEST

/* Comparison */

static uint64_t bits_of(enum rk_dtype dtype, double value)
{
	if (dtype == RK_F16 || dtype == RK_BF16)
		return rk_float_encode(dtype == RK_F16 ? RK_HALF : RK_BFLOAT, value,
				       RK_ROUND_NEAREST);
	return dtype == RK_F32 ? rk_f32_bits((float)value) : rk_f64_bits(value);
}

static double any_fraction(void)
{
	return (double)any_below(1 << 30) / (1 << 29) - 1;
}

/* Errors lie around the tolerance, where a fast version is most likely to slip. */
static struct rk_pair any_pair(void)
{
	static const enum rk_dtype dtypes[] = {RK_F32, RK_F32, RK_F16, RK_BF16, RK_F64};
	static const double odd[] = {NAN, INFINITY, -INFINITY, 0, -0.0, 1e-40, FLT_MAX, -FLT_MAX};
	enum rk_dtype dtype = dtypes[any_below(RK_COUNT(dtypes))];
	struct rk_pair pair = {{.count = 1 + any_below(40000), dtype}};
	double scale = dtype == RK_F16 || any_below(2) ? 1 : ldexp(1, (int)any_below(250) - 130);
	double error = rk_quick_share(dtype) * ldexp(1, (int)any_below(6) - 3);
	uint64_t odd_period = any_below(2) ? 3000 : UINT64_MAX;
	uint64_t period = 1 + any_number(12);

	for (uint64_t i = 0; i < pair.region.count; i++) {
		double values[2] = {scale * any_fraction()};

		values[1] = values[0] + (i % period ? 0 : error * scale * any_fraction());
		for (int side = 0; side < 2; side++)
			rk_buf_number(side ? &pair.actual : &pair.expected,
				      bits_of(dtype, any_below(odd_period)
							     ? values[side]
							     : odd[any_below(RK_COUNT(odd))]),
				      rk_dtype_size(dtype));
	}
	return pair;
}

static double value_at(const struct rk_pair *pair, const struct rk_buf *array, uint64_t index)
{
	unsigned size = rk_dtype_size(pair->region.dtype);

	return rk_dtype_value(pair->region.dtype, rk_load(array->data + index * size, size));
}

static int size_order(const void *a, const void *b)
{
	return RK_ORDER(*(const double *)a, *(const double *)b);
}

/* The lower quartile of the sizes that are neither 0 nor infinite, cut to three bits. */
static double plain_floor(const struct rk_pair *pair)
{
	double *sizes = rk_arena_alloc(&arena, pair->region.count, sizeof *sizes);
	size_t count = 0;
	int exponent;
	double leading;

	for (uint64_t i = 0; i < pair->region.count; i++) {
		sizes[count] = fabs(value_at(pair, &pair->expected, i));
		count += isfinite(sizes[count]) && sizes[count] > 0;
	}
	if (!count)
		return 0;
	qsort(sizes, count, sizeof *sizes, size_order);
	leading = floor(8 * frexp(sizes[(count + 3) / 4 - 1], &exponent));
	return ldexp(leading / 8, exponent);
}

/* The quick rule of doc/pytorch-judging.md. */
static bool plainly_fails(enum rk_dtype dtype, double x, double y, double floor)
{
	double share = rk_quick_share(dtype);
	double least = rk_dtype_smallest_normal(dtype) * (dtype == RK_F16 ? 0x1p-10 : 1);

	if (isnan(x) || isnan(y))
		return isnan(x) != isnan(y);
	if (isinf(x) || isinf(y))
		return x != y && !(x * y > 0 &&
				   fmin(fabs(x), fabs(y)) * (1 + share) >= rk_dtype_largest(dtype));
	return fabs(x - y) > least && fabs(x - y) > share * (fabs(x) + floor);
}

static void assert_near(double a, double b)
{
	ck_assert_msg(a == b || fabs(a - b) <= 1e-9 * fabs(b), "%g is not %g", a, b);
}

START_TEST(the_quick_rule_is_the_plain_one)
{
	struct rk_tally tally = {0};
	uint64_t mismatches = 0;
	uint64_t first = 0;
	struct rk_pair pair;
	struct rk_batch all;
	double floor;

	draws = rk_mix(4, _i);
	pair = any_pair();
	floor = plain_floor(&pair);
	all = (struct rk_batch){pair.region.dtype, pair.expected.data, pair.actual.data};
	for (uint64_t i = 0; i < pair.region.count; i++) {
		rk_tally_add(&tally, all.dtype, rk_batch_element(&all, i));
		if (plainly_fails(all.dtype, value_at(&pair, &pair.expected, i),
				  value_at(&pair, &pair.actual, i), floor))
			first = mismatches++ ? first : i;
	}
	rk_rule_quickly(&pair);
	ck_assert_uint_eq(pair.difference.mismatches, mismatches);
	ck_assert_uint_eq(pair.difference.first.index, first);
	ck_assert_int_eq(pair.ruling, mismatches ? RK_WRONG : tally.count ? RK_CLOSE : RK_EQUAL);
	ck_assert(pair.tally.count == tally.count && pair.tally.bag == tally.bag);
	ck_assert(pair.tally.first.index == tally.first.index &&
		  pair.tally.worst.index == tally.worst.index);
	assert_near(pair.tally.errors, tally.errors);
	assert_near(tally.count ? pair.tally.expected : tally.expected, tally.expected);
	assert_near(tally.count ? pair.tally.actual : tally.actual, tally.actual);
	rk_pair_free(&pair);
}
END_TEST

/* The rule for kernels in doc/comparison.md. Its floor is a power of two, of the elements that
 * differ. */
static uint64_t plain_mismatches(const struct rk_pair *pair)
{
	enum rk_dtype dtype = pair->region.dtype;
	struct rk_batch all = {dtype, pair->expected.data, pair->actual.data};
	double *sizes = rk_arena_alloc(&arena, pair->region.count, sizeof *sizes);
	uint64_t mismatches = 0;
	size_t count = 0;
	double floor;

	for (uint64_t i = 0; i < pair->region.count; i++) {
		sizes[count] = fabs(value_at(pair, &pair->expected, i));
		count += isnormal(sizes[count]) &&
			 rk_batch_element(&all, i).expected != rk_batch_element(&all, i).actual;
	}
	qsort(sizes, count, sizeof *sizes, size_order);
	floor = count ? ldexp(1, ilogb(sizes[count / 4])) : 0;
	for (uint64_t i = 0; i < pair->region.count; i++) {
		double x = value_at(pair, &pair->expected, i);
		double y = value_at(pair, &pair->actual, i);

		if (!isfinite(x) || !isfinite(y))
			mismatches += x != y && !(isnan(x) && isnan(y));
		else if (dtype == RK_F16 || fabs(x - y) >= rk_dtype_smallest_normal(dtype))
			mismatches += fabs(x - y) > rk_quick_share(dtype) * (fabs(x) + floor);
	}
	return mismatches;
}

static struct rk_difference compare_as_kernel(struct rk_pair *pair)
{
	struct rk_buffer buffer = {.size = pair->expected.size};
	struct rk_event event = {.buffers = {&buffer, 1}};
	struct rk_regions regions = {{&pair->region, 1}};
	struct rk_compared_step step = {NULL, &event, &regions, &pair->allowance};
	struct rk_difference found = {0};
	struct rk_outputs outputs = {0};
	struct rk_comparison comparison;
	struct rk_writer *writer;

	assert_ok(rk_writer_scratch(&writer, "t", &(struct rk_facts){0}, &err), err);
	buffer.after = rk_write_blob(writer, pair->expected.data, buffer.size).root;
	assert_ok(rk_writer_reopen(&step.trace, writer, (struct rk_stop){0}, &err), err);
	for (uint64_t i = 0; i < rk_chunk_count(buffer.size); i++)
		memcpy(rk_outputs_add(&outputs, 0, i, rk_chunk_size(buffer.size, i)),
		       pair->actual.data + i * RK_CHUNK_SIZE, rk_chunk_size(buffer.size, i));
	assert_ok(rk_compare(&comparison, &step, &outputs, &err), err);
	if (rk_first_mismatch(&comparison))
		found = *rk_first_mismatch(&comparison);
	rk_comparison_free(&comparison);
	rk_outputs_free(&outputs);
	rk_trace_free(step.trace);
	rk_writer_free(writer);
	return found;
}

START_TEST(the_rule_for_kernels_is_the_plain_one)
{
	struct rk_pair pair;

	draws = rk_mix(5, _i);
	pair = any_pair();
	ck_assert_uint_eq(compare_as_kernel(&pair).mismatches, plain_mismatches(&pair));
	rk_pair_free(&pair);
}
END_TEST

/* The noise of the good machine explains all but one element, which comes after five million. */
START_TEST(a_fault_is_found_behind_any_amount_of_noise)
{
	struct rk_pair pair = {{.count = 5 * RK_MIB, RK_F32}, {.own_noise = 0.1}};
	float *expected = (float *)rk_buf_extend(&pair.expected, rk_region_size(&pair.region));
	float *actual = (float *)rk_buf_extend(&pair.actual, rk_region_size(&pair.region));
	struct rk_difference found;

	for (uint64_t i = 0; i < pair.region.count; i++) {
		expected[i] = 1;
		actual[i] = i == 5000000 ? 2 : 1.01F;
	}
	found = compare_as_kernel(&pair);
	ck_assert(found.mismatches == 1 && found.first.index == 5000000);
	rk_pair_free(&pair);
}
END_TEST

void add_properties(SRunner *runner)
{
	TCase *tests = new_suite(runner, "properties");
	int seeds = (int)by_effort(SEEDS, 50 * SEEDS);

	tcase_add_loop_test(tests, any_trace_reads_back_as_written, 0, seeds);
	tcase_add_loop_test(tests, the_quick_rule_is_the_plain_one, 0, seeds);
	tcase_add_loop_test(tests, the_rule_for_kernels_is_the_plain_one, 0, seeds);
	tcase_add_test(tests, a_fault_is_found_behind_any_amount_of_noise);
}
