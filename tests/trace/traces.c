#include "tests/support/support.h"

#include "trace/index.h"
#include "trace/writer.h"

#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define STEPS 3
#define BUFFER_SIZE (RK_CHUNK_SIZE + 10)

static struct rk_error err;

static struct rk_writer *start(void)
{
	struct rk_fact fact = {"command", "./train"};
	struct rk_writer *writer;

	assert_ok(rk_writer_create(&writer, "t.partial", &(struct rk_facts){{&fact, 1}}, &err),
		  err);
	return writer;
}

static void seal(struct rk_writer *writer)
{
	assert_ok(rk_writer_seal(writer, (struct rk_stop){RK_STOP_EXITED, 7}, "t.rekern", &err),
		  err);
	rk_writer_free(writer);
}

static struct rk_hash state_root(struct rk_writer *writer, uint8_t value)
{
	static uint8_t bytes[BUFFER_SIZE];

	bytes[BUFFER_SIZE - 1] = value;
	return rk_write_blob(writer, bytes, sizeof bytes).root;
}

/* Step 2 * i takes the last byte of its buffer from i to i + 1. */
static void write_steps(struct rk_writer *writer)
{
	struct rk_kernel kernel = {1, "k", rk_write_blob(writer, "code", 4), .max_threads = 1024};

	rk_write_device(writer, 0, &(struct rk_device_info){"cuda:0", "A card", .arch = 80});
	rk_write_kernel(writer, &kernel);
	for (uint8_t i = 0; i < STEPS; i++) {
		struct rk_buffer buffer = {2,	  .address = 1ULL << 45, BUFFER_SIZE, "",
					   false, state_root(writer, i)};
		struct rk_event event = {
			.kind = RK_EVENT_KERNEL,
			.step = 2 * i,
			.name = "k",
			.launch = {1, {4, 5, 6}, .params = {&(struct rk_bytes){&i, 1}, 1}},
			.buffers = {&buffer, 1},
			.views = {&(struct rk_view){.offset = 8, .length = 16}, 1},
		};

		rk_write_event(writer, &event);
		buffer.after = state_root(writer, i + 1);
		rk_write_ending(writer, &event);
	}
}

static struct rk_buf small_trace(void)
{
	struct rk_writer *writer = start();

	write_steps(writer);
	seal(writer);
	return read_whole("t.rekern");
}

static int last_byte(struct rk_trace *trace, struct rk_hash root)
{
	struct rk_buf bytes = {0};
	int rc = rk_trace_blob(&bytes, trace, (struct rk_blob){root, BUFFER_SIZE}, &err);
	int value = rc < 0 ? rc : bytes.data[BUFFER_SIZE - 1];

	rk_buf_free(&bytes);
	return value;
}

/* Whatever reads without an error must be what was written. Returns the steps that are whole. */
static int count_right_steps(struct rk_trace *trace)
{
	int whole = 0;

	for (int i = 0; i < STEPS; i++) {
		struct rk_event event;
		int after = -1;

		if (rk_trace_step(&event, trace, 2 * i, &err) < 0)
			continue;
		ck_assert(event.launch.grid[2] == 6 && event.launch.params.items[0].data[0] == i);
		ck_assert(event.buffers.items[0].address == 1ULL << 45 &&
			  event.views.items[0].offset == 8);
		if (event.ending.finished)
			after = last_byte(trace, event.buffers.items[0].after);
		ck_assert(after < 0 || after == i + 1);
		whole += after >= 0 && last_byte(trace, event.buffers.items[0].before) == i;
		rk_event_free(&event);
	}
	return whole;
}

static int check_all(struct rk_trace *trace)
{
	int rc = rk_trace_check_records(trace, &err);

	return rc < 0 ? rc : rk_trace_check_events(trace, &err);
}

START_TEST(what_is_written_reads_back)
{
	struct rk_buf file = small_trace();
	struct rk_trace *trace;

	assert_ok(rk_trace_open(&trace, "t.rekern", &err), err);
	assert_ok(check_all(trace), err);
	ck_assert_int_eq(count_right_steps(trace), STEPS);
	ck_assert(rk_trace_summary(trace)->complete && rk_trace_summary(trace)->stop.status == 7);
	ck_assert_str_eq(rk_trace_fact(trace, "command"), "./train");
	ck_assert_int_eq(rk_trace_step(&(struct rk_event){0}, trace, 1, &err), RK_ENOTFOUND);
	ck_assert_int_lt(access("t.partial", F_OK), 0);
	rk_trace_free(trace);
	rk_buf_free(&file);
}
END_TEST

START_TEST(a_cut_at_any_byte_leaves_a_prefix)
{
	struct rk_buf file = small_trace();
	int steps = 0;

	for (size_t size = 0; size < file.size; size++) {
		struct rk_trace *trace;
		int rc;

		write_whole("cut", file.data, size);
		rc = rk_trace_open(&trace, "cut", &err);
		ck_assert((rc < 0) == (size < RK_FILE_HEADER_SIZE));
		if (rc < 0)
			continue;
		ck_assert(!rk_trace_summary(trace)->complete);
		assert_ok(check_all(trace), err);
		ck_assert_int_ge(count_right_steps(trace), steps);
		steps = count_right_steps(trace);
		rk_trace_free(trace);
	}
	ck_assert_int_eq(steps, STEPS);
	rk_buf_free(&file);
}
END_TEST

START_TEST(any_flipped_bit_is_noticed)
{
	struct rk_buf file = small_trace();

	for (size_t at = 0; at < file.size; at++) {
		struct rk_trace *trace;

		file.data[at] ^= 1 << _i;
		write_whole("flipped", file.data, file.size);
		file.data[at] ^= 1 << _i;
		if (rk_trace_open(&trace, "flipped", &err) < 0)
			continue;
		count_right_steps(trace);
		ck_assert_msg(check_all(trace) == RK_EDAMAGED, "byte %zu", at);
		rk_trace_free(trace);
	}
	rk_buf_free(&file);
}
END_TEST

/* 65 chunks need a second level, and 4097 a third. The index then has more than one page. */
START_TEST(trees_hold_any_number_of_chunks)
{
	static const size_t counts[] = {1, 2, 64, 65, 4096, 4097};
	static struct rk_hash names[4097];
	struct rk_blob blobs[RK_COUNT(counts)];
	struct rk_writer *writer = start();
	struct rk_trace *trace;

	for (size_t i = 0; i < RK_COUNT(counts); i++) {
		for (size_t j = 0; j < counts[i]; j++)
			names[j] = rk_write_chunk(writer, &j, sizeof j);
		blobs[i] = (struct rk_blob){rk_write_tree(writer, names, counts[i]),
					    counts[i] * RK_CHUNK_SIZE};
	}
	seal(writer);
	assert_ok(rk_trace_open(&trace, "t.rekern", &err), err);
	assert_ok(check_all(trace), err);
	for (size_t i = 0; i < RK_COUNT(counts); i++) {
		struct rk_hash *read;

		assert_ok(rk_trace_chunk_names(&read, trace, blobs[i], &err), err);
		for (size_t j = 0; j < counts[i]; j++)
			ck_assert(rk_hash_equal(read[j], rk_hash_bytes(&j, sizeof j)));
		free(read);
	}
	rk_trace_free(trace);
}
END_TEST

static void append_unknown_record(uint16_t flags)
{
	struct rk_writer *writer = start();
	struct rk_container file;

	rk_writer_free(writer);
	assert_ok(rk_container_open(&file, "t.partial", true, &err), err);
	assert_ok(rk_container_append(&file, &(struct rk_record){.type = 40, .flags = flags}, "?",
				      1, &err),
		  err);
	rk_container_close(&file);
}

START_TEST(unknown_records_are_skipped_or_refused)
{
	struct rk_writer *writer;
	struct rk_trace *trace;

	append_unknown_record(RK_RECORD_REQUIRED);
	ck_assert_int_eq(rk_trace_open(&trace, "t.partial", &err), RK_EUNSUPPORTED);
	assert_has(err.message, "Use a newer rekern");
	append_unknown_record(0);
	assert_ok(rk_writer_resume(&writer, "t.partial", false, &err), err);
	write_steps(writer);
	seal(writer);
	assert_ok(rk_trace_open(&trace, "t.rekern", &err), err);
	assert_ok(check_all(trace), err);
	ck_assert_int_eq(count_right_steps(trace), STEPS);
	rk_trace_free(trace);
}
END_TEST

/* The offsets are those of doc/trace-format.md. */
START_TEST(a_newer_format_is_read_only_if_it_says_so)
{
	struct rk_buf file = small_trace();
	struct rk_trace *trace;

	ck_assert_mem_eq(file.data, "\x89rekern\r\n\x1a\n\0\1\0\0\0\1\0\0\0\1\0\0\0\0\0\1\0", 28);
	for (int oldest_reader = 1; oldest_reader <= 2; oldest_reader++) {
		file.data[12] = 2;
		file.data[16] = oldest_reader;
		memcpy(file.data + 44, &(uint32_t){crc32(0, file.data, 44)}, 4);
		write_whole("newer", file.data, file.size);
		ck_assert_int_eq(rk_trace_open(&trace, "newer", &err),
				 oldest_reader == 1 ? 0 : RK_EUNSUPPORTED);
		if (oldest_reader == 1)
			rk_trace_free(trace);
	}
	assert_has(err.message, "format version 2");
	rk_buf_free(&file);
}
END_TEST

START_TEST(one_process_writes_at_a_time_and_drops_a_torn_record)
{
	struct rk_writer *writer = start();
	struct rk_writer *second;
	struct rk_trace *trace;

	rk_write_chunk(writer, "torn", 4);
	ck_assert_int_eq(truncate("t.partial", (off_t)rk_writer_size(writer) - 1), 0);
	rk_writer_free(writer);
	assert_ok(rk_writer_resume(&writer, "t.partial", false, &err), err);
	ck_assert_int_eq(rk_writer_resume(&second, "t.partial", false, &err), RK_EBUSY);
	write_steps(writer);
	seal(writer);
	assert_ok(rk_trace_open(&trace, "t.rekern", &err), err);
	assert_ok(check_all(trace), err);
	rk_trace_free(trace);
}
END_TEST

/* The file has a hole, which only a scan would look into. */
START_TEST(records_may_lie_beyond_four_gibibytes)
{
	struct rk_writer *writer = start();
	struct rk_container *file = &rk_writer_peek(writer)->last.file;
	struct rk_trace *trace;

	file->size += 5ULL << 30;
	ck_assert_int_eq(ftruncate(file->fd, (off_t)file->size), 0);
	write_steps(writer);
	seal(writer);
	assert_ok(rk_trace_open(&trace, "t.rekern", &err), err);
	ck_assert_uint_gt(rk_trace_summary(trace)->bytes, 5ULL << 30);
	ck_assert_int_eq(count_right_steps(trace), STEPS);
	rk_trace_free(trace);
}
END_TEST

void add_traces(SRunner *runner)
{
	TCase *tests = new_suite(runner, "traces");

	tcase_add_test(tests, what_is_written_reads_back);
	tcase_add_test(tests, a_cut_at_any_byte_leaves_a_prefix);
	tcase_add_loop_test(tests, any_flipped_bit_is_noticed, 0, 8);
	tcase_add_test(tests, trees_hold_any_number_of_chunks);
	tcase_add_test(tests, unknown_records_are_skipped_or_refused);
	tcase_add_test(tests, a_newer_format_is_read_only_if_it_says_so);
	tcase_add_test(tests, records_may_lie_beyond_four_gibibytes);
	tcase_add_test(tests, one_process_writes_at_a_time_and_drops_a_torn_record);
}
