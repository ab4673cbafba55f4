#include "tests/support/cpu.h"

#include "base/map.h"
#include "device/fingerprint.h"
#include "kernels/fingerprint.h"

#define CHUNK 1024

static struct rk_driver driver;
static struct rk_fingerprinter fingerprinter;

static void take(struct rk_hash *prints, const uint8_t *data, size_t size)
{
	CUdeviceptr address;

	ck_assert(!driver.cuMemAlloc_v2(&address, size) &&
		  !driver.cuMemcpyHtoD_v2(address, data, size));
	ck_assert(rk_fingerprint(prints, &fingerprinter, &driver, address, size, CHUNK));
}

/* Every bit of a chunk is flipped in a chunk of its own, which also takes several launches. */
START_TEST(each_bit_counts_and_the_place_does_not)
{
	enum {
		FLIPS = 8 * CHUNK,
		COUNT = FLIPS + 2
	};
	static uint8_t data[COUNT][CHUNK];
	static struct rk_hash prints[COUNT];
	struct rk_map halves = {0};

	ck_assert_uint_gt(COUNT, RK_FINGERPRINT_BATCH);
	for (unsigned bit = 0; bit < FLIPS; bit++)
		data[1 + bit][bit / 8] = 1 << bit % 8;
	driver = start_driver("cpu:titan-x");
	take(prints, data[0], sizeof data);
	ck_assert(rk_hash_equal(prints[0], prints[COUNT - 1]));
	for (unsigned i = 0; i <= FLIPS; i++)
		ck_assert(rk_map_put(&halves, rk_key(0, prints[i].low), 1) &&
			  rk_map_put(&halves, rk_key(0, prints[i].high), 1));
	ck_assert_uint_eq(halves.count, 2 * (FLIPS + 1));
	rk_map_free(&halves);
}
END_TEST

START_TEST(order_and_odd_ends_count)
{
	static uint8_t data[5][CHUNK];
	struct rk_hash first[5];
	struct rk_hash second[5];

	data[0][0] = data[1][8] = data[2][16] = data[3][512] = 7;
	driver = start_driver("cpu");
	take(first, data[0], 4 * CHUNK + 19);
	for (int i = 0; i < 4; i++)
		for (int j = 0; j < i; j++)
			ck_assert(!rk_hash_equal(first[i], first[j]));
	take(second, data[0], 4 * CHUNK + 20);
	ck_assert(!rk_hash_equal(first[4], second[4]));
	data[4][18] = 1;
	take(second, data[0], 4 * CHUNK + 19);
	ck_assert(!rk_hash_equal(first[4], second[4]));
}
END_TEST

void add_fingerprints(SRunner *runner)
{
	TCase *tests = new_suite(runner, "fingerprints");

	tcase_add_test(tests, each_bit_counts_and_the_place_does_not);
	tcase_add_test(tests, order_and_odd_ends_count);
}
