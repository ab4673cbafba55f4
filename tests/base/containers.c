/* The map and the ranges, against plain arrays. */
#include "tests/support/support.h"

#include "base/map.h"
#include "base/ranges.h"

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

void add_containers(SRunner *runner)
{
	TCase *tests = new_suite(runner, "containers");

	tcase_add_test(tests, map_agrees_with_an_array);
	tcase_add_test(tests, ranges_find_owners_and_end_pointers);
}
