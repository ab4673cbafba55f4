/* The pairing of two runs' steps. A letter is a kernel, and a capital one runs on a second stream.
 */
#include "tests/support/support.h"

#include "base/hash.h"
#include "compare/align.h"

#include <ctype.h>

static struct rk_items run_of(const char *letters)
{
	struct rk_items run = {0};

	for (; *letters; letters++)
		ck_assert(rk_vec_push(&run.list,
				      (struct rk_item){tolower(*letters), tolower(*letters),
						       .stream = isupper(*letters) != 0}));
	return run;
}

static void align(struct rk_items *a, struct rk_items *b)
{
	struct rk_error err;

	assert_ok(rk_align(a, b, &err), err);
	RK_EACH(item, &a->list)
		if (item->partner != RK_UNPAIRED)
			ck_assert_ptr_eq(&a->list.items[b->list.items[item->partner].partner],
					 item);
}

static const struct {
	const char *a;
	const char *b;
	const char *partners; /* of a's steps, as places in b */
} pairs[] = {
	{"abcabc", "abcabc", "012345"},
	{"abcd", "abxcd", "0134"},
	{"abxcd", "abcd", "01-23"},
	{"abcd", "axcd", "0123"},
	{"abcd", "axyzd", "0--4"},
	{"abab", "abababab", "0123"},
	{"ababab", "ab", "01----"},
	{"aCbDaC", "CaDCba", "104253"},
	{"", "ab", ""},
	{"ab", "", "--"},
};

START_TEST(steps_are_paired_across_edits)
{
	struct rk_items a = run_of(pairs[_i].a);
	struct rk_items b = run_of(pairs[_i].b);
	char partners[16] = "";

	align(&a, &b);
	for (size_t i = 0; i < a.list.count; i++)
		partners[i] = a.list.items[i].partner == RK_UNPAIRED
				      ? '-'
				      : (char)('0' + a.list.items[i].partner);
	ck_assert_str_eq(partners, pairs[_i].partners);
	rk_vec_free(&a.list);
	rk_vec_free(&b.list);
}
END_TEST

/* By the textbook's table. */
static size_t longest_common(const char *a, const char *b)
{
	size_t table[64][64] = {0};

	for (size_t i = 0; a[i]; i++)
		for (size_t k = 0; b[k]; k++)
			table[i + 1][k + 1] = a[i] == b[k]
						      ? table[i][k] + 1
						      : RK_MAX(table[i][k + 1], table[i + 1][k]);
	return table[strlen(a)][strlen(b)];
}

/* Both end with the same unique step, since a run that is merely longer costs no edits. */
START_TEST(as_many_are_paired_as_can_be)
{
	for (uint64_t seed = 0; seed < 300; seed++) {
		char texts[2][64] = {0};
		struct rk_items runs[2];
		size_t paired = 0;

		for (int side = 0; side < 2; side++) {
			size_t length = 30 + rk_mix(seed, side) % 20;

			for (size_t i = 0; i < length; i++)
				texts[side][i] = (char)('a' + rk_mix(seed, 2 + 2 * i + side) % 3);
			texts[side][length] = 'z';
			runs[side] = run_of(texts[side]);
		}
		align(&runs[0], &runs[1]);
		RK_EACH(item, &runs[0].list)
			paired += item->partner != RK_UNPAIRED &&
				  runs[1].list.items[item->partner].name == item->name;
		ck_assert_uint_eq(paired, longest_common(texts[0], texts[1]));
		rk_vec_free(&runs[0].list);
		rk_vec_free(&runs[1].list);
	}
}
END_TEST

/* Names alone would pair each iteration with the one before. */
START_TEST(data_finds_the_place_of_a_long_insertion)
{
	struct rk_items runs[2] = {0};

	for (uint64_t i = 0; i < 9000; i++) {
		struct rk_item item = {i % 3, rk_mix(0, i)};

		ck_assert(rk_vec_push(&runs[1].list, item));
		ck_assert((i >= 3000 && i < 6000) || rk_vec_push(&runs[0].list, item));
	}
	align(&runs[0], &runs[1]);
	for (uint32_t i = 0; i < 6000; i++)
		ck_assert_uint_eq(runs[0].list.items[i].partner, i < 3000 ? i : i + 3000);
	rk_vec_free(&runs[0].list);
	rk_vec_free(&runs[1].list);
}
END_TEST

void add_alignment(SRunner *runner)
{
	TCase *tests = new_suite(runner, "alignment");

	ADD_ROWS(tests, steps_are_paired_across_edits, pairs);
	tcase_add_test(tests, as_many_are_paired_as_can_be);
	tcase_add_test(tests, data_finds_the_place_of_a_long_insertion);
}
