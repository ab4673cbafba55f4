/* The map, the ranges and the spans, against plain arrays; and the includes between layers. */
#include "tests/support/support.h"

#include "base/map.h"
#include "base/ranges.h"
#include "base/spans.h"

#include <stdio.h>

START_TEST(map_agrees_with_an_array)
{
	uint64_t model[500] = {0};
	struct rk_map map = {0};

	for (uint64_t turn = 1; turn < 20000; turn++) {
		uint64_t key = rk_mix(1, turn) % RK_COUNT(model);

		model[key] = rk_mix(2, turn) % 3 ? turn : 0;
		if (model[key])
			ck_assert(rk_map_put(&map, rk_key(key % 3, key), turn));
		else
			rk_map_remove(&map, rk_key(key % 3, key));
	}
	for (uint64_t key = 0; key < RK_COUNT(model); key++)
		ck_assert_uint_eq(rk_map_get(&map, rk_key(key % 3, key)), model[key]);
	rk_map_free(&map);
}
END_TEST

START_TEST(ranges_find_owners_and_end_pointers)
{
	struct rk_ranges ranges = {0};
	char a;
	char b;
	char c;

	ck_assert(rk_ranges_add(&ranges, (struct rk_range){200, 10, &c}));
	ck_assert(rk_ranges_add(&ranges, (struct rk_range){100, 10, &a}));
	ck_assert(rk_ranges_add(&ranges, (struct rk_range){110, 10, &b}));
	ck_assert_ptr_null(rk_ranges_owner(&ranges, 99));
	ck_assert_ptr_eq(rk_ranges_owner(&ranges, 109), &a);
	ck_assert_ptr_null(rk_ranges_owner(&ranges, 120));
	ck_assert_ptr_eq(rk_ranges_pointee(&ranges, 110), &b);
	ck_assert_ptr_eq(rk_ranges_pointee(&ranges, 120), &b);
	ck_assert_ptr_null(rk_ranges_overlap(&ranges, 120, 80));
	ck_assert_ptr_eq(rk_ranges_overlap(&ranges, 120, 81)->owner, &c);
	rk_ranges_remove(&ranges, 110);
	ck_assert_ptr_eq(rk_ranges_pointee(&ranges, 110), &a);
	rk_ranges_free(&ranges);
}
END_TEST

static struct rk_spans spans_of(uint64_t bits)
{
	struct rk_spans spans = {0};

	for (uint64_t at = 0; at < 64; at++)
		if (bits >> at & 1)
			ck_assert(rk_spans_append(&spans, (struct rk_interval){at, at + 1}));
	return spans;
}

static void assert_spans(struct rk_spans spans, uint64_t bits)
{
	uint64_t found = 0;

	RK_EACH(run, &spans.list)
		found |= rk_low_bits(run->end) - rk_low_bits(run->start);
	ck_assert_uint_eq(found, bits);
	ck_assert_uint_eq(spans.list.count, __builtin_popcountll(bits & ~(bits << 1)));
	ck_assert_uint_eq(rk_spans_size(&spans), __builtin_popcountll(bits));
	rk_spans_free(&spans);
}

START_TEST(spans_agree_with_bits)
{
	for (uint64_t turn = 0; turn < 300; turn++) {
		uint64_t a = turn % 7 ? rk_mix(1, turn) | rk_mix(2, turn) : 0;
		uint64_t b = turn % 5 ? rk_mix(3, turn) & rk_mix(4, turn) : 0;
		struct rk_spans results[] = {spans_of(a), spans_of(a), spans_of(a)};
		struct rk_spans other = spans_of(b);
		struct rk_interval overlap = rk_spans_overlap(&results[0], &other);

		ck_assert_uint_eq(overlap.start,
				  a & b ? (uint64_t)__builtin_ctzll(a & b) : overlap.end);
		ck_assert(rk_spans_add(&results[0], &other));
		ck_assert(rk_spans_remove(&results[1], &other));
		ck_assert(rk_spans_keep(&results[2], &other));
		assert_spans(results[0], a | b);
		assert_spans(results[1], a & ~b);
		assert_spans(results[2], a & b);
		rk_spans_free(&other);
	}
}
END_TEST

/* Layers */

#define TRACE "base image device trace "
#define ENGINE TRACE "compare engine "

/* The folders that a layer may include beside its own. doc/architecture.md has the same table. */
static const struct {
	const char *folder;
	const char *uses;
} layers[] = {
	{"src/base/", ""},
	{"src/image/", "base"},
	{"src/device/", "base kernels"},
	{"src/trace/", "base"},
	{"src/api/", TRACE "rekern.h"},
	{"src/record/", TRACE "api rekern.h"},
	{"src/job/", TRACE},
	{"src/compare/", TRACE},
	{"replay/engine/", TRACE "compare"},
	{"src/diff/", ENGINE},
	{"src/explain/", ENGINE},
	{"src/speed/", TRACE "job compare"},
	{"src/bisect/", TRACE "compare speed"},
	{"src/repro/", ENGINE "diff"},
	{"src/report/", TRACE "compare speed bisect repro"},
	{"src/selftest/", "base image device"},
	{"src/cli/", ENGINE "job diff explain speed bisect repro report selftest"},
	{"replay/cpu/", "base image device"},
};

/* Single headers of other layers. A place is a folder, or the start of a file's name. */
static const struct {
	const char *place;
	const char *header;
	const char *reason;
} exceptions[] = {
	{"src/trace/", "device/info.h", "a trace holds the description of a device"},
	{"src/trace/", "kernels/summary.h", "it holds summaries as the device makes them"},
	{"src/trace/region.", "image/ptx_usage.h", "a region's type may come from the PTX"},
	{"src/trace/region.", "image/signature.h", "or from the kernel's signature"},
	{"src/job/", "record/session.h", "the launcher shares that page with the recorder"},
};

static bool layer_may_use(size_t layer, const char *header)
{
	int length = (int)strcspn(header, "/");

	return rk_ends_with(layers[layer].folder, rk_path_of("/%.*s/", length, header).text) ||
	       strstr(rk_path_of(" %s ", layers[layer].uses).text,
		      rk_path_of(" %.*s ", length, header).text);
}

static bool may_include(const char *file, const char *header)
{
	for (size_t i = 0; i < RK_COUNT(exceptions); i++)
		if (rk_starts_with(file, exceptions[i].place) &&
		    rk_streq(header, exceptions[i].header))
			return true;
	for (size_t i = 0; i < RK_COUNT(layers); i++)
		if (rk_starts_with(file, layers[i].folder))
			return layer_may_use(i, header);
	return false;
}

START_TEST(includes_point_down_the_layers)
{
	const char *lines =
		sh(0, "cd \"$SOURCE\" && grep -r --include='*.[ch]' '^#include \"' src replay").out;
	char file[256];
	char header[256];
	int length;

	ck_assert(!may_include("src/base/io.c", "trace/reader.h"));
	ck_assert(!may_include("replay/cpu/exec/grid.c", "engine/worker.h"));
	for (;
	     sscanf(lines, "%255[^:]:#include \"%255[^\"]%*[^\n]\n%n", file, header, &length) == 2;
	     lines += length)
		ck_assert_msg(may_include(file, header), "%s includes %s, against the layers", file,
			      header);
	ck_assert_msg(!*lines, "this is no include: %.200s", lines);
}
END_TEST

void add_containers(SRunner *runner)
{
	TCase *tests = new_suite(runner, "containers");

	tcase_add_test(tests, map_agrees_with_an_array);
	tcase_add_test(tests, ranges_find_owners_and_end_pointers);
	tcase_add_test(tests, spans_agree_with_bits);
	tcase_add_test(tests, includes_point_down_the_layers);
}
