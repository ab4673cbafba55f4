/* Which entropy a check hands back, and which stays real. */
#include "tests/support/support.h"

#include <stdio.h>
#include <stdlib.h>

#define DREW "grep ^drew"

static const char *const sources[] = {
	"srand",     "srand48",	    "mt19937",	     "mt19937_64", "default-engine",
	"parameter", "own-formula", "getrandom",     "read",	   "fread",
	"stream",    "thread",	    "random-device",
};

START_TEST(a_program_without_a_seed_repeats)
{
	bool is_linked_in = system("ldd $FIXTURES/entropy | grep -q libstdc++") != 0;
	/* A libstdc++ that is linked in takes this from the processor, where no hook is. */
	int status = is_linked_in && rk_streq(sources[_i], "random-device");

	sh(0, "rekern record --device cpu -o t.rekern entropy %s | " DREW " >first", sources[_i]);
	sh(0, "rekern run --device cpu entropy %s | " DREW " >free; ! cmp -s first free",
	   sources[_i]);
	assert_text(sh(status, "rekern check t.rekern --device cpu --json entropy %s", sources[_i]),
		    "verdict", status ? "diverged" : "identical");
	sh(0, "rekern record --device cpu -o t.rekern --seeds none entropy %s", sources[_i]);
	sh(1, "rekern check t.rekern --device cpu entropy %s", sources[_i]);
}
END_TEST

START_TEST(a_seed_from_the_clock_takes_a_second_run_only_when_it_is_hidden)
{
	record("entropy own-formula");
	assert_has(check(0, "", "entropy own-formula").err, "runs once more");
	check(1, "", "--clocks real entropy own-formula");
	record("entropy mt19937");
	check(0, "", "--clocks real entropy mt19937");
	record("entropy lone-time");
	check(0, "sleep 1.1;", "--clocks real entropy lone-time");
}
END_TEST

START_TEST(a_date_stays_real_so_that_no_results_are_overwritten)
{
	record("entropy dated-results");
	check(0, "sleep 1.1;", "--clocks recorded entropy dated-results");
	ck_assert_str_eq(sh(0, "ls results-* | wc -l").out, "2\n");
}
END_TEST

static long long number_after(const char *text, const char *word, int skipped)
{
	char *at = strstr(text, word);

	ck_assert(at);
	at += strlen(word);
	for (; skipped; skipped--)
		strtoll(at, &at, 10);
	return strtoll(at, NULL, 10);
}

/* A sleep lasts at least as long as it is asked to, so these bounds hold on any machine. */
START_TEST(timers_measure_real_time)
{
	long long start = number_after(
		sh(0, "NAP=0 rekern record --device cpu -o t.rekern entropy timer").out, "clock ",
		0);
	struct result result = check(0, "NAP=200", "entropy timer");

	ck_assert_int_gt(number_after(result.err, "clock ", 0), start);
	ck_assert_int_ge(number_after(result.err, "slept ", 0), 199);
	ck_assert_int_ge(number_after(result.err, "slept ", 1), 199);
}
END_TEST

static bool trace_holds(const char *path)
{
	struct rk_buf secret = read_whole(path);
	struct rk_buf all = read_unpacked("t.rekern");
	bool holds = memmem(all.data, all.size, secret.data, 8);

	rk_buf_free(&secret);
	rk_buf_free(&all);
	return holds;
}

START_TEST(a_key_is_real_and_never_stored)
{
	record("entropy key");
	ck_assert(!trace_holds("key"));
	check(0, "mv key first;", "entropy key");
	sh(1, "cmp -s key first");
}
END_TEST

START_TEST(a_seed_of_a_keys_size_is_kept_on_request)
{
	sh(0, "KEY_IS_A_SEED=1 rekern record --device cpu -o t.rekern entropy key");
	assert_has(text_at(check(1, "KEY_IS_A_SEED=1", "entropy key"), "causes.0.evidence"),
		   "--seeds all");
	sh(0, "rekern record --device cpu -o t.rekern --seeds all entropy key");
	ck_assert(trace_holds("key"));
	sh(0, "mv key first; rekern check t.rekern --device cpu entropy key && cmp key first");
}
END_TEST

START_TEST(temporary_names_stay_random)
{
	record("sh -c 'mktemp -u >>names; entropy temporary-name'");
	check(0, "rm scratch-* -v >>names;",
	      "-- sh -c 'mktemp -u >>names; entropy temporary-name'");
	ck_assert_str_eq(sh(0, "rm scratch-* -v >>names; sort -u names | wc -l").out, "4\n");
}
END_TEST

static const char python[] = "import os, random, secrets, ssl, subprocess, tempfile, numpy\n"
			     "print('same', random.random(), hash('a'), numpy.random.rand(), "
			     "numpy.random.default_rng().random())\n"
			     "for real in secrets.token_hex(16), ssl.RAND_bytes(8).hex(), "
			     "tempfile.mktemp(), os.urandom(32).hex():\n"
			     "    print('real', real)\n"
			     "subprocess.run(['plumbing', 'simple'])\n";

START_TEST(python_repeats_but_for_tls_keys_and_names)
{
	if (system("/usr/bin/python3 -c 'import numpy' 2>/dev/null") != 0)
		skip("it needs python3-numpy, which './dev setup --all' installs");
	write_whole("p.py", python, strlen(python));
	sh(0, "rekern record --device cpu -o t.rekern /usr/bin/python3 p.py >out &&"
	      "rekern check t.rekern --device cpu /usr/bin/python3 p.py 2>>out");
	ck_assert_str_eq(sh(0, "grep -c ^same out; for kind in same real; do grep ^$kind out | "
			       "sort -u | wc -l; done")
				 .out,
			 "2\n1\n8\n");
}
END_TEST

/* A stand-in for NVIDIA's library, which does not run on the CPU device. */
static const char curand[] =
	"int printf(const char *, ...);\n"
	"int curandSetPseudoRandomGeneratorSeed(void *g, unsigned long long seed)\n"
	"{ return printf(\"drew %llu\\n\", seed) < 0; }\n";
static const char curand_user[] =
	"int getpid(void), curandSetPseudoRandomGeneratorSeed(void *, long);\n"
	"int main(void) { return curandSetPseudoRandomGeneratorSeed(0, getpid()); }\n";

START_TEST(curand_gets_the_recorded_seed)
{
	write_whole("curand.c", curand, strlen(curand));
	write_whole("user.c", curand_user, strlen(curand_user));
	sh(0,
	   "$CC -shared -fPIC -o libcurand.so.10 curand.c && $CC -o user user.c ./libcurand.so.10");
	sh(0, "rekern record --device cpu -o t.rekern sh -c './user; plumbing simple' | " DREW
	      " >first &&"
	      "rekern check t.rekern --device cpu -- sh -c './user; plumbing simple' 2>&1 | " DREW
	      " | cmp first");
}
END_TEST

void add_seeds(SRunner *runner)
{
	TCase *tests = new_suite(runner, "seeds");

	ADD_ROWS(tests, a_program_without_a_seed_repeats, sources);
	tcase_add_test(tests, a_seed_from_the_clock_takes_a_second_run_only_when_it_is_hidden);
	tcase_add_test(tests, a_date_stays_real_so_that_no_results_are_overwritten);
	tcase_add_test(tests, timers_measure_real_time);
	tcase_add_test(tests, a_key_is_real_and_never_stored);
	tcase_add_test(tests, a_seed_of_a_keys_size_is_kept_on_request);
	tcase_add_test(tests, temporary_names_stay_random);
	tcase_add_test(tests, python_repeats_but_for_tls_keys_and_names);
	tcase_add_test(tests, curand_gets_the_recorded_seed);
}
