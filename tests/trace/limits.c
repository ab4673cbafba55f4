/* The figures are those of doc/limits.md. */
#include "tests/support/support.h"

#include "trace/codec.h"
#include "trace/container.h"
#include "trace/reader.h"
#include "trace/writer.h"

static struct rk_error err;

enum list {
	PARAMETERS,
	POINTERS,
	BUFFERS,
	TENSORS,
	OTHERS
};

static const struct {
	size_t most;
	const char *message;
} lists[] = {
	[PARAMETERS] = {32768, "over 32768 parameters"},
	[POINTERS] = {8192, "over 8192 pointers"},
	[BUFFERS] = {131072, "over 131072 buffers"},
	[TENSORS] = {65536, "over 65536 tensors"},
	[OTHERS] = {262144, "over 262144 items in a list"},
};

#define FILL(vec, wanted, ...)          \
	while ((vec)->count < (wanted)) \
	ck_assert(rk_vec_push(vec, __VA_ARGS__))

static struct rk_event event_with(enum list list, size_t count)
{
	struct rk_event event = {.kind = RK_EVENT_MARKER};

	FILL(&event.buffers, list == BUFFERS ? count : 1, (struct rk_buffer){.size = 1});
	if (list == PARAMETERS)
		FILL(&event.launch.params, count, (struct rk_bytes){0});
	if (list == POINTERS)
		FILL(&event.views, count, (struct rk_view){0});
	if (list == TENSORS)
		FILL(&event.op.inputs.list, count,
		     (struct rk_tensor){.dtype = RK_F32, .traits = RK_TENSOR_OPAQUE});
	if (list == OTHERS)
		FILL(&event.excerpt.blocks, count, (struct rk_range){0, 1});
	return event;
}

static struct rk_writer *start(void)
{
	struct rk_writer *writer;

	assert_ok(rk_writer_create(&writer, "t.partial", &(struct rk_facts){0}, &err), err);
	return writer;
}

/* It frees the event. */
static int write_event(struct rk_event event)
{
	struct rk_writer *writer = start();
	int rc;

	rk_write_event(writer, &event);
	rc = rk_writer_seal(writer, (struct rk_stop){RK_STOP_EXITED}, "t.rekern", &err);
	rk_writer_free(writer);
	rk_event_free(&event);
	return rc;
}

static int read_event(const char *path)
{
	struct rk_trace *trace;
	struct rk_event event;
	int rc;

	assert_ok(rk_trace_open(&trace, path, &err), err);
	rc = rk_trace_event(&event, trace, 0, &err);
	if (rc == 0)
		rk_event_free(&event);
	rk_trace_free(trace);
	return rc;
}

START_TEST(a_list_is_written_up_to_its_limit)
{
	assert_ok(write_event(event_with(_i, lists[_i].most)), err);
	assert_ok(read_event("t.rekern"), err);
	ck_assert_int_lt(write_event(event_with(_i, lists[_i].most + 1)), 0);
	assert_has(err.message, lists[_i].message);
}
END_TEST

/* Each limit is a multiple of 128, so one more changes only the first byte of its LEB128. */
static void raise_count(struct rk_buf *payload, size_t count)
{
	uint8_t coded[8];
	size_t size = 0;
	uint8_t *found;

	for (; count; count >>= 7)
		coded[size++] = (count & 0x7f) | (count > 0x7f ? 0x80 : 0);
	found = memmem(payload->data, payload->size, coded, size);
	ck_assert_ptr_nonnull(found);
	found[0]++;
}

START_TEST(a_longer_list_is_refused_though_its_checksums_hold)
{
	struct rk_record record = {.type = RK_RECORD_EVENT, .key = rk_key(RK_RECORD_EVENT, 0)};
	struct rk_event event = event_with(_i, lists[_i].most);
	struct rk_buf payload = {0};
	struct rk_container file;

	rk_code_event(&(struct rk_codec){.out = &payload}, &event);
	raise_count(&payload, lists[_i].most);
	rk_writer_free(start());
	assert_ok(rk_container_open(&file, "t.partial", true, &err), err);
	assert_ok(rk_container_append(&file, &record, payload.data, payload.size, &err), err);
	rk_container_close(&file);

	ck_assert_int_lt(read_event("t.partial"), 0);
	assert_has(err.message, lists[_i].message);
	rk_buf_free(&payload);
	rk_event_free(&event);
}
END_TEST

START_TEST(a_buffer_has_at_most_a_tebibyte)
{
	for (uint64_t more = 0; more <= 1; more++) {
		struct rk_event event = event_with(BUFFERS, 1);

		event.buffers.items[0].size = (1ULL << 40) + more;
		ck_assert_int_eq(write_event(event), more ? RK_EINVALID : 0);
	}
	assert_has(err.message, "over 1099511627776 bytes in a buffer");
}
END_TEST

/* Zeros would pack far beyond what a reader takes, so they must be stored as they are. */
START_TEST(a_record_has_at_most_64_mebibytes)
{
	size_t most = 64 << 20;
	uint8_t *zeros = calloc(most + 1, 1);
	struct rk_record record = {.type = 40};
	struct rk_container file;

	rk_writer_free(start());
	assert_ok(rk_container_open(&file, "t.partial", true, &err), err);
	assert_ok(rk_container_append(&file, &record, zeros, most, &err), err);
	ck_assert_uint_ge(record.stored_size, most / 256);
	ck_assert_int_lt(rk_container_append(&file, &record, zeros, most + 1, &err), 0);
	assert_has(err.message, "over the limit of 64 MiB");
	rk_container_close(&file);
	free(zeros);
}
END_TEST

START_TEST(facts_are_counted_across_records)
{
	struct rk_writer *writer = start();
	struct rk_facts facts = {0};
	struct rk_trace *trace;

	FILL(&facts.list, 262144, (struct rk_fact){"a", "b"});
	for (int i = 0; i < 4 + _i; i++)
		rk_write_facts(writer, &facts);
	rk_writer_free(writer);
	rk_vec_free(&facts.list);
	ck_assert_int_eq(rk_trace_open(&trace, "t.partial", &err) < 0, _i);
	if (_i)
		assert_has(err.message, "over 1048576 facts");
	else
		rk_trace_free(trace);
}
END_TEST

void add_trace_limits(SRunner *runner)
{
	TCase *tests = new_suite(runner, "trace_limits");

	tcase_add_loop_test(tests, a_list_is_written_up_to_its_limit, 0, RK_COUNT(lists));
	tcase_add_loop_test(tests, a_longer_list_is_refused_though_its_checksums_hold, 0,
			    RK_COUNT(lists));
	tcase_add_loop_test(tests, facts_are_counted_across_records, 0, 2);
	tcase_add_test(tests, a_buffer_has_at_most_a_tebibyte);
	tcase_add_test(tests, a_record_has_at_most_64_mebibytes);
}
