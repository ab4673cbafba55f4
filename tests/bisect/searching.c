/* The choice of commits, against git's own bisection and against simulated faults. */
#include "tests/support/support.h"

#include "base/hash.h"
#include "bisect/range.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_COMMITS 120
/* $REKERN_TEST_HISTORIES sets another number. */
#define HISTORIES 25

struct history {
	unsigned count;
	int parents[MAX_COMMITS][2]; /* -1 for none */
	bool is_bad[MAX_COMMITS];
	bool is_broken[MAX_COMMITS];
};

/* The last commits merge every branch. A build stays broken for a while. */
static struct history random_history(uint64_t seed)
{
	struct history h = {1, {{-1, -1}}};
	unsigned length = 20 + rk_mix(seed, 0) % 90;
	int heads[4] = {0};
	unsigned culprit;

	for (unsigned turn = 0; turn < length + 3; turn++) {
		uint64_t chance = rk_mix(seed, turn + 1);
		unsigned branch = turn < length ? chance % 4 : 0;
		int other = heads[turn < length ? (chance >> 8) % 4 : turn - length + 1];
		bool merges = (turn >= length || (chance >> 16) % 7 == 0) && other != heads[branch];

		h.parents[h.count][0] = heads[branch];
		h.parents[h.count][1] = merges ? other : -1;
		h.is_broken[h.count] = turn < length &&
				       (chance >> 24) % 100 < (h.is_broken[heads[branch]] ? 50 : 6);
		heads[branch] = (int)h.count++;
	}
	culprit = 1 + rk_mix(seed, 1000) % (h.count - 1);
	for (unsigned i = 1; i < h.count; i++)
		h.is_bad[i] = i == culprit || h.is_bad[h.parents[i][0]] ||
			      (h.parents[i][1] >= 0 && h.is_bad[h.parents[i][1]]);
	return h;
}

/* A commit's subject is the status that a test of it exits with. */
static void make_repository(const struct history *h)
{
	struct rk_buf text = {0};

	for (unsigned i = 0; i < h->count; i++) {
		rk_buf_printf(&text,
			      "commit refs/heads/main\nmark :%u\ncommitter a <a@example.org> %u "
			      "+0000\ndata 3\n%03d\n",
			      i + 1, 1000000 + i, h->is_broken[i] ? 125 : h->is_bad[i]);
		for (int k = 0; k < 2 && h->parents[i][k] >= 0; k++)
			rk_buf_printf(&text, "%s :%d\n", k ? "merge" : "from",
				      h->parents[i][k] + 1);
	}
	rk_buf_printf(&text, "reset refs/tags/root\nfrom :1\n");
	write_whole("stream", text.data, text.size);
	sh(0, "rm -rf r runs; git init -q --bare --template= -b main r && git -C r fast-import "
	      "--quiet <stream");
	rk_buf_free(&text);
}

static long status_of(git_repository *repo, const git_oid *id)
{
	git_commit *commit;
	long status;

	ck_assert_int_eq(git_commit_lookup(&commit, repo, id), 0);
	status = strtol(git_commit_message(commit), NULL, 10);
	git_commit_free(commit);
	return status;
}

/* Returns the tests besides the ends. `answer` is empty when there are several candidates. */
static unsigned own_bisection(struct rk_id_text *answer)
{
	struct rk_range_options options = {"root", "main"};
	struct rk_commit_range range = {0};
	struct rk_search search = {0};
	uint32_t candidates[MAX_COMMITS];
	git_repository *repo;
	struct rk_error err;
	unsigned tests = 0;

	ck_assert_int_eq(git_repository_open(&repo, "r"), 0);
	assert_ok(rk_read_range(&range, &search, repo, &options, &err), err);
	ck_assert(rk_search_start(&search));
	rk_search_enter(&search, RK_OLD_END, false);
	rk_search_enter(&search, search.nodes.count - 1, true);
	for (uint32_t node; (node = rk_search_next(&search)) != RK_NO_TEST; tests++) {
		long status = status_of(repo, &range.ids.list.items[node]);

		search.nodes.items[node].is_skipped = status == 125;
		if (status != 125)
			rk_search_enter(&search, node, status);
	}
	*answer = (struct rk_id_text){""};
	if (rk_search_candidates(candidates, &(double){0}, &search) == 1)
		*answer = rk_id_text(&range.ids.list.items[candidates[0]]);
	rk_search_free(&search);
	rk_commit_range_free(&range);
	git_repository_free(repo);
	return tests;
}

START_TEST(it_agrees_with_git_and_tests_no_more)
{
	const char *given = getenv("REKERN_TEST_HISTORIES");
	long histories = given ? strtol(given, NULL, 10) : HISTORIES;
	long tests[2] = {0}; /* ours, and git's */
	long named = 0;

	git_libgit2_init();
	for (long seed = 0; seed < histories; seed++) {
		struct history history = random_history(seed);
		struct rk_id_text answer;
		char *gits;

		make_repository(&history);
		tests[0] += own_bisection(&answer);
		tests[1] += strtol(
			sh(0, "cd r; git bisect start --no-checkout main root >&2;"
			      "git bisect run sh -c 'echo >>../runs;"
			      "exit $(expr $(git log -1 --format=%%s BISECT_HEAD) + 0)' >../log;"
			      "wc -l <../runs; sed -n 's/ is the first bad commit//p' ../log")
				.out,
			&gits, 10);
		if (strlen(gits) < GIT_OID_HEXSZ)
			continue;
		ck_assert_msg(strncmp(gits + 1, answer.text, GIT_OID_HEXSZ) == 0, "history %ld",
			      seed);
		named++;
	}
	git_libgit2_shutdown();
	if (given)
		printf("git named %ld commits in %ld tests; we took %ld\n", named, tests[1],
		       tests[0]);
	ck_assert_int_gt(named, histories / 2);
	ck_assert_int_le(tests[0], tests[1]);
}
END_TEST

static struct rk_search line_of(uint32_t commits, bool seeks_fix)
{
	struct rk_search search = {.seeks_fix = seeks_fix, .confidence = 0.99};

	for (uint32_t i = 0; i <= commits; i++) {
		struct rk_node node = {.is_suspect = i != RK_OLD_END};

		ck_assert((i < 2 || rk_vec_push(&node.parents, i - 1)) &&
			  rk_vec_push(&search.nodes, node));
	}
	ck_assert(rk_search_start(&search));
	return search;
}

/* The faulty end runs four times, or until it fails. Nobody says that the fault is flaky. */
static bool pins_flaky_fault(uint64_t seed, bool seeks_fix)
{
	struct rk_search search = line_of(63, seeks_fix);
	uint32_t culprit = 1 + rk_mix(seed, 0) % 63;
	uint32_t faulty_end = seeks_fix ? RK_OLD_END : 63;
	uint32_t candidates[64];
	uint64_t runs = 0;
	bool is_pinned;

	while (runs < 4 || !search.nodes.items[faulty_end].fails)
		rk_search_enter(&search, faulty_end, rk_mix(seed, ++runs) % 100 < 30);
	rk_search_enter(&search, 63 - faulty_end, false);
	for (uint32_t node; (node = rk_search_next(&search)) != RK_NO_TEST;)
		rk_search_enter(&search, node,
				(node >= culprit) != seeks_fix && rk_mix(seed, ++runs) % 100 < 30);
	is_pinned = rk_search_candidates(candidates, &(double){0}, &search) == 1 &&
		    candidates[0] == culprit;
	rk_search_free(&search);
	return is_pinned;
}

START_TEST(a_fault_in_30_percent_of_runs_is_pinned)
{
	unsigned pinned = 0;

	for (uint64_t seed = 0; seed < 100; seed++)
		pinned += pins_flaky_fault(seed, _i);
	if (getenv("REKERN_TEST_HISTORIES"))
		printf("pinned in %u of 100 trials\n", pinned);
	ck_assert_uint_ge(pinned, 95);
}
END_TEST

START_TEST(three_jobs_take_the_quarters)
{
	struct rk_search search = line_of(64, false);
	uint32_t sum = 0;

	rk_search_enter(&search, RK_OLD_END, false);
	rk_search_enter(&search, 64, true);
	for (int job = 0; job < 3; job++) {
		uint32_t node = rk_search_next(&search);

		ck_assert_uint_eq(node % 16, 0);
		search.nodes.items[node].is_pending = true;
		sum += node;
	}
	ck_assert_uint_eq(sum, 16 + 32 + 48);
	rk_search_free(&search);
}
END_TEST

void add_searching(SRunner *runner)
{
	TCase *tests = new_suite(runner, "searching");

	tcase_add_test(tests, it_agrees_with_git_and_tests_no_more);
	tcase_add_loop_test(tests, a_fault_in_30_percent_of_runs_is_pinned, 0, 2);
	tcase_add_test(tests, three_jobs_take_the_quarters);
}
