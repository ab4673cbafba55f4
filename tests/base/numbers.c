#include "tests/support/support.h"

#include "base/dtype.h"
#include "base/minifloat.h"

#include <stdlib.h>

static const struct {
	const char *text;
	bool valid;
	uint64_t first;
	uint64_t end;
} ranges[] = {
	{"3", true, 3, 4},
	{"2:5", true, 2, 5},
	{":5", true, 0, 5},
	{"2:", true, 2, UINT64_MAX},
	{"010:011", true, 10, 11},
	{"5:5"},
	{"5:2"},
	{"-1:2"},
	{"1-3"},
	{"1:2:3"},
	{""},
	{"99999999999999999999"},
};

START_TEST(ranges_parse)
{
	uint64_t first = 0;
	uint64_t end = 0;

	ck_assert(rk_parse_range(ranges[_i].text, &first, &end) == ranges[_i].valid);
	if (ranges[_i].valid)
		ck_assert(first == ranges[_i].first && end == ranges[_i].end);
}
END_TEST

/* The values are those of IEEE 754's binary16, and of the upper half of binary32. */
START_TEST(narrow_floats_decode)
{
	ck_assert(rk_dtype_value(RK_F16, 0x3c00) == 1);
	ck_assert(rk_dtype_value(RK_F16, 0xfbff) == -65504);
	ck_assert(rk_dtype_value(RK_F16, 0x0001) == 0x1p-24);
	for (uint32_t bits = 0; bits <= 0x7f80; bits++)
		ck_assert(rk_dtype_value(RK_BF16, bits) == rk_f32_value(bits << 16));
}
END_TEST

START_TEST(ranks_count_across_zero)
{
	ck_assert_uint_eq(rk_dtype_rank(RK_F32, 0x00000001) - rk_dtype_rank(RK_F32, 0x80000001), 2);
	ck_assert_uint_eq(rk_dtype_rank(RK_I8, 0x01) - rk_dtype_rank(RK_I8, 0xff), 2);
}
END_TEST

START_TEST(counts_and_seconds_have_labels)
{
	ck_assert(rk_streq(rk_count_label(999).text, "999"));
	ck_assert(rk_streq(rk_count_label(1002003).text, "1,002,003"));
	ck_assert(rk_streq(rk_count_label(UINT64_MAX).text, "18,446,744,073,709,551,615"));
	ck_assert(rk_streq(rk_seconds_label(0).text, "0 s"));
	ck_assert(rk_streq(rk_seconds_label(-0.01234).text, "-12.3 ms"));
	ck_assert(rk_streq(rk_seconds_label(0.9997).text, "1 s"));
	ck_assert(rk_streq(rk_seconds_label(1234.4).text, "1234 s"));
}
END_TEST

START_TEST(a_printout_is_printable_and_whole_or_absent)
{
	struct rk_printout printout;
	char *text;

	ck_assert(rk_printout_open(&printout));
	fputs("a\033\n", printout.out);
	text = rk_printout_close(&printout, "\n");
	ck_assert_str_eq(text, "a?\n");
	free(text);

	ck_assert(rk_printout_open(&printout));
	fputs("a", printout.out);
	ck_assert_ptr_null(rk_buf_extend(&printout.text, SIZE_MAX));
	ck_assert_ptr_null(rk_printout_close(&printout, ""));
}
END_TEST

void add_numbers(SRunner *runner)
{
	TCase *tests = new_suite(runner, "numbers");

	ADD_ROWS(tests, ranges_parse, ranges);
	tcase_add_test(tests, narrow_floats_decode);
	tcase_add_test(tests, ranks_count_across_zero);
	tcase_add_test(tests, counts_and_seconds_have_labels);
	tcase_add_test(tests, a_printout_is_printable_and_whole_or_absent);
}
